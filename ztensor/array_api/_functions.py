"""The standard's functions on Tensors that no op matches."""

import functools
import itertools
from typing import Any

import numpy as np

from .. import _ops as zt
from .._composites.lengths import along, as_length, broadcast_length, require
from .._primitives.indexing import rows
from ._creation import asarray

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "count_nonzero",
    "diff",
    "meshgrid",
    "positive",
    "unstack",
]


def broadcast_shapes(*shapes: tuple[Any, ...]) -> tuple[Any, ...]:
    """The shape to which these broadcast, which is () for none."""
    result = []
    for lengths in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        checked = [as_length(n, "broadcast_shapes: a length") for n in lengths]
        result.append(common := functools.reduce(broadcast_length, checked))
        for n in checked:
            require((n - 1) * (n - common) == 0, f"the shapes {shapes} do not broadcast")
    return tuple(reversed(result))


def _are_known_equal(shape: tuple[Any, ...], other: tuple[Any, ...]) -> bool:
    pairs = itertools.zip_longest(shape, other)
    return all(type(m) is type(n) is int and m == n for m, n in pairs)


def broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    """The arrays in their common shape: as they are if they have it, else as read-only views."""
    tensors = [*map(asarray, arrays)]
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(
        x if _are_known_equal(x.shape, shape) else zt.broadcast_to(x, shape) for x in tensors
    )


def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[Any, ...]:
    """Each vector along an axis of its own, repeated along the others. "xy" swaps the first two."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = [*range(len(arrays))]
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = (along(asarray(x).ravel(), k, len(axes)) for x, k in zip(arrays, axes, strict=True))
    return tuple(grid.copy() for grid in broadcast_arrays(*lines))


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Any, ...]:
    """A tuple of x at each index along `axis`."""
    return tuple(rows(asarray(x), axis))


def positive(x: Any, /) -> Any:
    """A copy of x."""
    return asarray(x, copy=True)


def count_nonzero(x: Any, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    """The number of elements over `axis` that are not zero."""
    return zt.sum(asarray(x) != 0, axis, keepdims=keepdims)


def diff(x: Any, /, *, axis: int = -1, n: int = 1, prepend: Any = None, append: Any = None) -> Any:
    """The nth differences along `axis`, after x has been joined to `prepend` and `append`."""
    parts = [asarray(part) for part in (prepend, x, append) if part is not None]
    return np.diff(zt.concat(parts, axis) if len(parts) > 1 else parts[0], n, axis)
