"""The standard's functions on Tensors that no op matches.

On Tensors, NumPy's functions are ztensor's composites.
"""

import functools
import itertools
from typing import Any, Literal

import numpy as np

from .. import _ops as zt
from .._composites.lengths import as_length, broadcast_length, require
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


def broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    """The arrays in their common shape: as they are if they have it, else as read-only views."""
    return np.broadcast_arrays(*map(asarray, arrays))


def meshgrid(*arrays: Any, indexing: Literal["xy", "ij"] = "xy") -> tuple[Any, ...]:
    """Each vector along an axis of its own, repeated along the others. "xy" swaps the first two."""
    return np.meshgrid(*map(asarray, arrays), indexing=indexing)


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
    ends = {"prepend": prepend, "append": append}
    return np.diff(asarray(x), n, axis, **{k: end for k, end in ends.items() if end is not None})
