"""Warns when `y += x`, which rebinds y here, would in NumPy have changed something that is read.

An update marks elements of the root of y's group (see `views.py`), in the group's `updates`:

    row = y[0]
    row += 1        # marks y[0]; the name `row` now holds a new array
    y[1].sum()      # reads no marked element
    y.sum()         # warns

`y[0] += 1` assigns the new array back at once, which takes the mark off.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._ztensor import TensorBase, tracers_in
from .diagnostics import transforming, warn
from .levels import known_shape, layers_of
from .tape import GLOBAL_TAPE
from .views import path_to

# The view ops, each with its parameters, that lead from a root to a part of it.
Steps = list[tuple[Any, dict[str, Any]]]


def steps_to(x: Any, *further: tuple[Any, dict[str, Any]]) -> Steps:
    if x._link is None and not further:
        return []
    steps = [(op, parameters) for _, op, parameters, _ in path_to(x)[1]] + [*further]
    return [
        (op, {name: value for name, value in parameters.items() if name != "copy"})
        for op, parameters in steps
        if op is not zt.astype
    ]


def _are_same(a: Any, b: Any) -> bool:
    """`==`, which a traced number would refuse."""
    if type(a) is not type(b) or a is b:
        return a is b
    if isinstance(a, slice):
        return _are_same((a.start, a.stop, a.step), (b.start, b.stop, b.step))
    if isinstance(a, dict):
        return _are_same([*a.items()], [*b.items()])
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_are_same, a, b))
    if isinstance(a, TensorBase):
        return a._payload is b._payload
    return isinstance(a, int | str | range) and a == b


class _Updates:
    """The elements of a root that have been updated. Where a length is unknown, all count."""

    def __init__(self, shape: tuple[Any, ...]) -> None:
        self._shape, self._is_whole = shape, False
        self._positions: Any = None
        self._is_marked: Any = None
        # The latest update and the data of its result. It is marked only once something asks.
        self.pending: tuple[Steps, Any] | None = None

    @property
    def has_marks(self) -> bool:
        return self._is_whole or self._is_marked is not None

    def _positions_in(self, steps: Steps) -> Any:
        """The place in the root of each element of a view, or None for all of the root."""
        if not steps or None in self._shape or tracers_in(steps):
            return None
        if self._positions is None:
            self._positions = np.arange(np.prod(self._shape, dtype=int)).reshape(self._shape)
        positions = self._positions
        for op, parameters in steps:
            positions = op(positions, **parameters)
        return positions

    def mark_pending(self) -> None:
        if self.pending and not self._is_whole:
            positions = self._positions_in(self.pending[0])
            if positions is None:
                self._is_whole = True
            else:
                if self._is_marked is None:
                    self._is_marked = np.zeros(self._positions.size, bool)
                self._is_marked[positions] = True
        self.pending = None

    def meet(self, steps: Steps) -> bool:
        self.mark_pending()
        if self._is_whole or self._is_marked is None:
            return self._is_whole
        positions = self._positions_in(steps)
        return bool(self._is_marked[... if positions is None else positions].any())


def _is_transformed(x: Any) -> bool:
    """A transform's function may hand its Tensors to another thread."""
    if transforming.depth:
        return True
    levels = (layer._level for layer in layers_of(x))
    return any(y.is_open and y.order > GLOBAL_TAPE.order for y in levels)


def note_update(x: Any, result: Any) -> None:
    """NumPy would have written `result` into x. A scalar is rebound there too."""
    if not ((x._link or known_shape(x)) and isinstance(result, TensorBase) and _is_transformed(x)):
        return
    group = x._own_group()
    if group.updates is None:
        group.updates = _Updates(known_shape(path_to(x)[0]))
    group.updates.mark_pending()
    group.updates.pending = steps_to(x), result._payload


def settle_update(x: Any, places: Sequence[tuple[Any, Any]], value: Any) -> bool:
    """Takes the mark off if `value` is the latest update's result, going back to its place."""
    updates = x._group and x._group.updates
    if not (updates and updates.pending and updates.pending[1] is getattr(value, "_payload", None)):
        return False
    if not any(_are_same(updates.pending[0], steps_to(*place)) for place in places):
        return False
    updates.pending = None
    if not updates.has_marks:
        x._group.updates = None
    return True


def check_read(x: Any, *further: tuple[Any, dict[str, Any]]) -> None:
    """Warns if NumPy would read updated values in x, or in the part that these view ops give."""
    updates = isinstance(x, TensorBase) and x._group and x._group.updates
    if updates and 0 not in known_shape(x) and updates.meet(steps_to(x, *further)):
        warn(
            "an array is read after `+=` or a like operator was applied to another name or view of "
            "it. NumPy would see that update, but here `y += x` means `y = y + x`; write "
            "`y[...] += x` to update it in place, or update a copy if the old one is meant"
        )
