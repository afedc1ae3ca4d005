"""NumPy's indexing, from a slice and `take`."""

import functools
import operator
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import labels
from .._core import updates as _aliasing
from .._core.devices import device_of, move, payload_of
from .._core.reading import as_ndarray
from .._ztensor import Deferred, Tracked
from .checks import require_shape


def view(x: Any, /, *, key: tuple[Any, ...]) -> Any:
    """x[key], for a key of integers, slices, None and Ellipsis. It defers like an op."""
    return x._apply(view, (x,), {"key": key}) if isinstance(x, Deferred) else x[key]


def embed(dout: Any, x: Any, /, *, key: tuple[Any, ...], wrt: int = 0) -> Any:
    """The gradient of `view`: zeros like x, with dout at the key."""
    for operand in (dout, x):
        if isinstance(operand, Deferred):
            return operand._apply(embed, (dout, x), {"key": key})
    gradient = zt.zeros_like(x)
    zt.add(dout, False, out=gradient[key if ... in key else (*key, ...)])
    return gradient


def unstack_as_views(x: Any, /, axis: int = 0, num: int | None = None) -> list[Any]:
    """The pieces are copies, but an update of one is reported as that of NumPy's view would be."""
    pieces: list[Any] = zt.unstack(x, axis, num)
    before = (slice(None),) * (axis % x.ndim)
    for i, piece in enumerate(pieces if x.ndim > 1 and hasattr(x, "_base") else ()):
        _aliasing.link(piece, (x, view, {"key": (*before, i)}))
    return pieces


def _is_basic(item: Any) -> bool:
    return type(item) in (int, slice) or item is None or item is ...


def _bound(part: Any) -> Any:
    """An integer or None. One that is being traced has no value yet, and stays as it is."""
    is_traced = isinstance(part, Deferred) and not isinstance(part, Tracked)
    return part if part is None or is_traced else operator.index(part)


def _is_whole(item: Any) -> bool:
    return isinstance(item, slice) and item.start is item.stop is item.step is None


def _normalized(item: Any, x: Any) -> Any:
    """A basic index, or an array of integers or bool."""
    if isinstance(item, slice):
        parts = (item.start, item.stop, item.step)
        return slice(*map(_bound, parts))
    if _is_basic(item):
        return item
    if isinstance(item, list | tuple) and any(isinstance(part, Deferred) for part in item):
        item = zt.stack(item)
    if getattr(getattr(item, "dtype", None), "kind", "") == "b":
        labels.combined("indexing", (x, item))  # pandas aligns a mask
    array: Any = item if isinstance(item, Deferred) else as_ndarray(item, "indexing", "the index")
    is_literal = isinstance(item, list | tuple | range | int | np.generic)
    if is_literal and array.size == 0:
        array = array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError(
            f"an index must be an integer, a slice or a mask, not of dtype {array.dtype}"
        )
    is_integer = isinstance(array, np.ndarray) and array.ndim == 0 and array.dtype.kind != "b"
    return int(array) if is_integer else move(array, to=device_of(x)) if is_literal else array


def _axes_used(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return 1 if _is_basic(item) or item.dtype.kind != "b" else int(item.ndim)


def _positions_in_mask(mask: Any, lengths: tuple[Any, ...]) -> Any:
    # As in NumPy, a mask's axis of length 0 fits any.
    message = "a mask of shape {} cannot index axes of lengths {}"
    require_shape(mask.shape, lengths, IndexError, message, also=0)
    return zt.nonzero(mask if mask.ndim else zt.reshape(mask, 1))


def _broadcast_together(indices: list[Any]) -> list[Any]:
    if all(isinstance(x, np.ndarray) and x.shape == indices[0].shape for x in indices):
        return indices
    try:
        zeros = functools.reduce(zt.add, [zt.zeros_like(index, dtype=bool) for index in indices])
    except ValueError:
        shapes = ", ".join(str(index.shape) for index in indices)
        raise IndexError(f"index arrays of shapes {shapes} do not broadcast together") from None
    return [zt.add(index, zeros) for index in indices]


def _take_jointly(x: Any, axes: list[int], indices: list[Any]) -> Any:
    """Picks along several axes at once. The indices' common shape comes first in the result."""
    if axes[-1] >= len(axes):
        x = zt.moveaxis(x, axes, range(len(axes)))
    indices = _broadcast_together(indices)
    data = payload_of(x)  # nothing about the offsets needs recording
    flat, size = None, 1
    for index, length in zip(indices[::-1], x.shape[len(axes) - 1 :: -1], strict=True):
        # Taking from 0, size, 2 size ... checks the index and resolves negative entries.
        steps = zt.full_like(data, size, dtype="int64", shape=length)
        steps = zt.cumulative_sum(steps, include_initial=True)
        offsets = zt.take(view(steps, key=(slice(-1),)), index)
        flat = offsets if flat is None else zt.add(flat, offsets)
        size *= length
    if isinstance(flat, np.ndarray):
        flat.flags.writeable = False  # so that it is saved without a copy
    return zt.take(zt.reshape(x, (size, *x.shape[len(axes) :])), flat, axis=0)


def index(x: Any, key: Any) -> Any:
    items = [_normalized(item, x) for item in (key if isinstance(key, tuple) else (key,))]
    if all(map(_is_basic, items)):
        return view(x, key=tuple(items))

    spare = x.ndim - sum(map(_axes_used, items))
    if spare < 0:
        raise IndexError(f"too many indices for rank {x.ndim}")
    # The basic items are applied first. `axis` counts the axes of that view, `source` those of x.
    basic: list[Any] = []
    axes: list[int] = []
    indices: list[Any] = []
    places = []
    axis = source = 0
    for place, item in enumerate(items):
        used = spare if item is ... else _axes_used(item)
        if item is None or item is ... or isinstance(item, slice):
            basic.append(item)
            axis += used if item is ... else 1
        elif isinstance(item, int):
            basic.append(item)
            places.append(place)
        else:
            is_mask = item.dtype.kind == "b"
            found = _positions_in_mask(item, x.shape[source : source + used]) if is_mask else [item]
            basic += [slice(None)] * used if used else [None]
            axes += range(axis, axis + len(found))
            indices += found
            places.append(place)
            axis += len(found)
        source += used
    if not all(map(_is_whole, basic)):
        x = view(x, key=tuple(basic))

    # The picked axes stand where the indices stood if those were adjacent, and first if not.
    first = axes[0] if places[-1] - places[0] == len(places) - 1 else 0
    if len(axes) == 1:
        picked, start = zt.take(x, indices[0], axis=axes[0]), axes[0]
    else:
        picked, start = _take_jointly(x, axes, indices), 0
    if start == first:
        return picked
    count = picked.ndim - x.ndim + len(axes)
    return zt.moveaxis(picked, range(start, start + count), range(first, first + count))
