"""Warns when `y += x`, which rebinds y here, would in NumPy have changed something that is read.

Each array knows the array that it is a view of (`_view_of`: that array, the op and its parameters)
and the first one in that chain (`_base`). An update marks elements of the base, in its `_updates`:

    row = y[0]      # row._base is y
    row += 1        # marks y[0]; the name `row` now holds a new array
    y[1].sum()      # reads no marked element
    y.sum()         # warns
"""

from typing import Any

import numpy as np

from .._ztensor import Deferred
from .diagnostics import transforming, warn

ViewOf = tuple[Any, Any, dict[str, Any]]


def base_of(x: Any) -> Any:
    return x if x._base is None else x._base


def link(view: Any, view_of: ViewOf) -> None:
    """Notes that NumPy would give `view` without a copy, unless it is a scalar."""
    if view.ndim and not view_of[2].get("copy"):
        view._base, view._view_of = base_of(view_of[0]), view_of


def _is_known(value: Any) -> bool:
    if isinstance(value, slice):
        value = (value.start, value.stop, value.step)
    if isinstance(value, list | tuple):
        return all(map(_is_known, value))
    return not isinstance(value, Deferred)


class _Updates:
    """The elements of a base that have been updated. Where a length is unknown, all count."""

    def __init__(self, is_whole: bool = False) -> None:
        self._is_whole = is_whole
        self._positions: Any = None
        self._is_marked: Any = None

    def _positions_in(self, view_of: ViewOf | None) -> Any:
        """The place in the base of each element of a view, or None for all of the base."""
        steps = []
        while view_of is not None:
            base, op, parameters = view_of
            steps.append((op, {name: x for name, x in parameters.items() if name != "copy"}))
            view_of = base._view_of
        if not (steps and _is_known([base.shape, *([*p.values()] for _, p in steps)])):
            return None
        if self._positions is None:
            self._positions = np.arange(base.size).reshape(base.shape)
            self._is_marked = np.zeros(base.size, bool)
        positions = self._positions
        for op, parameters in reversed(steps):
            positions = op(positions, **parameters)
        return positions

    def mark(self, view_of: ViewOf | None) -> None:
        positions = self._positions_in(view_of)
        if positions is None:
            self._is_whole = True
        else:
            self._is_marked[positions] = True

    def meet(self, view_of: ViewOf | None) -> bool:
        if self._is_whole:
            return True
        positions = self._positions_in(view_of)
        return bool(self._is_marked[... if positions is None else positions].any())


_ALL = _Updates(is_whole=True)


def note_update(x: Any) -> None:
    """NumPy would have written into x. A scalar is rebound there too."""
    if not (transforming.depth and x.shape):
        return
    if x._base is None:
        x._updates = _ALL
    elif x._base._updates is not _ALL:
        x._base._updates = x._base._updates or _Updates()
        x._base._updates.mark(x._view_of)


def _is_empty(x: Any) -> bool:
    return any(type(length) is int and length == 0 for length in x.shape)


def check_read(x: Any, part: ViewOf | None = None) -> None:
    """Warns if NumPy would read updated values in x, or in that part of it."""
    updates = base_of(x)._updates if hasattr(x, "_updates") else None
    if updates is not None and not _is_empty(x) and updates.meet(part or x._view_of):
        warn(
            "an array is read after `+=` or a like operator was applied to another name or view of "
            "it. NumPy would see that update, but here `y += x` means `y = y + x`; return the new "
            "value and use it, or update a copy if the old one is meant"
        )
