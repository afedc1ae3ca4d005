"""The keys of NumPy's indexing: reading them, and joining two basic ones into one."""

import operator
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import labels
from .._core.devices import device_of, move
from .._core.levels import bare, known_shape
from .._core.reading import as_ndarray
from .._ztensor import DeviceArray, TensorBase, tracers_in

Key = tuple[Any, ...]


def is_basic(item: Any) -> bool:
    return type(item) in (int, slice) or item is None or item is ...


def is_whole(item: Any) -> bool:
    return isinstance(item, slice) and item.start is item.stop is item.step is None


def is_mask(item: Any) -> bool:
    return not is_basic(item) and item.dtype.kind == "b"


def axes_used(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return len(known_shape(item)) if is_mask(item) else 1


def _bound(part: Any) -> Any:
    """An integer or None. One that a transform follows has no one value, and stays as it is."""
    if part is None or type(part) is int:
        return part
    return value if isinstance(value := bare(part), TensorBase) else operator.index(part)


def _normalized(item: Any, x: Any) -> Any:
    if isinstance(item, slice):
        return slice(_bound(item.start), _bound(item.stop), _bound(item.step))
    if is_basic(item):
        return item
    if isinstance(item, list | tuple) and tracers_in(item):
        item = zt.stack(item)
    if getattr(getattr(item, "dtype", None), "kind", "") == "b":
        labels.check_mask(x, item)  # pandas aligns a mask
    is_array = isinstance(item, TensorBase | DeviceArray)
    array: Any = item if is_array else as_ndarray(item, "indexing", "the index")
    is_literal = isinstance(item, list | tuple | range | int | np.generic)
    if is_literal and array.size == 0:
        array = array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError(
            f"an index must be an integer, a slice or a mask, not of dtype {array.dtype}"
        )
    is_at_hand = isinstance(bare(array), np.ndarray | np.generic)
    if is_at_hand and array.ndim == 0 and array.dtype.kind != "b":
        return int(array)
    return move(array, to=device_of(x)) if is_literal else array


def normalized(key: Any, x: Any) -> Key:
    """A tuple of basic items and of arrays of integers or bool."""
    return tuple(_normalized(item, x) for item in (key if isinstance(key, tuple) else (key,)))


def _spelled_out(key: Key, rank: int) -> list[Any] | None:
    """With whole slices for the Ellipsis, or for the axes left out. None if the key is at fault."""
    spare = rank - sum(map(axes_used, key))
    places = [k for k, item in enumerate(key) if item is ...] or [len(key)]
    if spare < 0 or len(places) > 1:
        return None
    return [*key[: places[0]], *[slice(None)] * spare, *key[places[0] + 1 :]]


def _as_slice(positions: range) -> slice:
    if not positions:
        return slice(0, 0)
    return slice(positions.start, positions.stop if positions.stop >= 0 else None, positions.step)


def joined(shape: tuple[Any, ...], first: Key, second: Key) -> Key | None:
    """The basic key that gives `x[first][second]` for an x of this shape.

    None if there is none, if it depends on what is not known yet, or if `second` is at fault.
    """
    if None in shape or tracers_in(first, second) or any(item is None for item in first):
        return None
    pairs = zip(shape, _spelled_out(first, len(shape)) or (), strict=True)
    # For each axis of x, the position or the range of positions that `first` picks.
    picked = [range(length)[item] for length, item in pairs]
    items = _spelled_out(second, sum(isinstance(part, range) for part in picked))
    if items is None:
        return None
    key: list[Any] = []
    for part in picked:
        if isinstance(part, range):
            while (item := items.pop(0)) is None:
                key.append(None)
            try:
                part = part[item]
            except (IndexError, ValueError):
                return None
        key.append(_as_slice(part) if isinstance(part, range) else part)
    # With an Ellipsis one element is a view too.
    return (*key, *items, *(item for item in second if item is ...))
