"""`pad`, which puts a margin at both ends of each axis in turn.

A mode is a function that makes one margin: `mode(side, option)`, with its option's value there.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .._core.devices import device_of, move
from .._core.levels import as_tensor, is_inexact, rank_of
from .._primitives.derivatives import rounded
from . import quantiles
from .composite import composite
from .lengths import (
    along,
    as_length,
    emptied,
    is_empty,
    is_zero,
    larger,
    positions,
    require,
    with_length,
)
from .operands import array_of
from .precision import double_dtype
from .ramps import ramp, rounded_down


class _Side(NamedTuple):
    """One end of an axis of x, and the width of its margin."""

    x: Any
    axis: int
    width: Any
    is_end: bool

    @property
    def length(self) -> Any:
        return self.x.shape[self.axis]

    @property
    def shape(self) -> tuple[Any, ...]:
        return with_length(self.x.shape, self.axis, self.width)

    def nearest(self, count: Any) -> Any:
        """So many of x's elements, or all, from the edge inwards."""
        inwards = zt.flip(self.x, self.axis) if self.is_end else self.x
        return inwards[(*[slice(None)] * self.axis, slice(count))]

    def at_depths(self, depths: Any) -> Any:
        """x's elements at these distances from the edge."""
        return zt.take(self.x, -1 - depths if self.is_end else depths, self.axis)

    def distances(self) -> Any:
        """Those of the margin's elements from the edge, which are 1 or more."""
        outwards = positions(1, self.width + 1, self.x)
        return outwards if self.is_end else zt.flip(outwards)

    def spread(self, vector: Any) -> Any:
        return along(vector, self.axis, self.x.ndim)


def _constant(side: _Side, value: Any) -> Any:
    if (
        isinstance(value, float | np.floating)
        and side.x.dtype.kind in "iu"
        and not np.isfinite(value)
    ):
        raise ValueError(f"x is {side.x.dtype}, which cannot hold the constant {value}")
    return zt.full_like(side.x, 0 if value is None else value, shape=side.shape)


def _edge(side: _Side, _: None) -> Any:
    return zt.broadcast_to(side.nearest(1), side.shape)


def _wrap(side: _Side, _: None) -> Any:
    return side.at_depths(-side.distances() % larger(side.length, 1))


def _mirror(side: _Side, reflect_type: str | None, *, repeats_edge: bool) -> Any:
    """A margin is made of stretches, which are by turns x reversed and x as it is."""
    skipped = int(not repeats_edge)
    stretch = larger(side.length - skipped, 1)
    passed, into = (side.distances() - 1) // stretch, (side.distances() - 1) % stretch
    is_reversed = passed % 2 == 0
    depths = zt.where(is_reversed, into + skipped, stretch - 1 - into)
    mirrored = side.at_depths(zt.minimum(depths, side.length - 1))
    if reflect_type != "odd":
        return mirrored
    # A reversed stretch is turned about the edge. Two turns shift x by twice its whole rise.
    dtype = side.x.dtype
    wide = double_dtype(side.x) if is_inexact(dtype) else dtype
    opposite = side._replace(is_end=not side.is_end)
    near, far, mirrored = (
        rounded(y, wide) for y in (side.nearest(1), opposite.nearest(1), mirrored)
    )
    turned = zt.where(side.spread(is_reversed), 2 * near - mirrored, mirrored)
    turns = side.spread((passed + 1) // 2 * 2)
    shifted = turned + zt.astype(turns, wide) * zt.where(turns > 0, near - far, 0)
    return rounded(shifted, dtype)


def _linear_ramp(side: _Side, end_value: Any) -> Any:
    end = as_tensor(zt.astype(0 if end_value is None else end_value, double_dtype(side.x)))
    steps = side.spread(zt.astype(side.width - side.distances(), "float64"))
    values = ramp(move(end, to=device_of(side.x)), side.nearest(1), steps, side.width)
    return rounded_down(values, side.x.dtype)


def _statistic(reduce: Callable[..., Any], side: _Side, count: Any) -> Any:
    if count is not None:
        count = as_length(count, "stat_length")
        require(count > 0, "stat_length must not be 0")
    value, dtype = reduce(side.nearest(count), axis=side.axis, keepdims=True, empty=0), side.x.dtype
    if dtype.kind in "iu" and value.dtype != dtype:
        value = zt.round(value)
    return zt.broadcast_to(rounded(value, dtype), side.shape)


# Each mode's function, and the name of its option.
MODES: dict[str, tuple[Callable[..., Any], str | None]] = {
    "constant": (_constant, "constant_values"),
    "empty": (_constant, None),
    "edge": (_edge, None),
    "wrap": (_wrap, None),
    "reflect": (functools.partial(_mirror, repeats_edge=False), "reflect_type"),
    "symmetric": (functools.partial(_mirror, repeats_edge=True), "reflect_type"),
    "linear_ramp": (_linear_ramp, "end_values"),
    "maximum": (functools.partial(_statistic, zt.max), "stat_length"),
    "minimum": (functools.partial(_statistic, zt.min), "stat_length"),
    "mean": (functools.partial(_statistic, zt.mean), "stat_length"),
    "median": (functools.partial(_statistic, quantiles.median), "stat_length"),
}


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _pairs(value: Any, rank: int, name: str) -> list[list[Any]]:
    """The value for each end of each axis, from any that broadcasts to the shape (rank, 2)."""
    message = f"{name} must broadcast to the shape ({rank}, 2)"

    def spread(items: Any, count: int) -> list[Any]:
        if not _is_sequence(items):
            return [items] * count
        if len(items) not in (1, count):
            raise ValueError(message)
        return [*items] * (count if len(items) == 1 else 1)

    is_by_axis = _is_sequence(value) and (not len(value) or _is_sequence(next(iter(value))))
    pairs = [spread(row, 2) for row in spread(value if is_by_axis else [value], rank)]
    if any(_is_sequence(item) for pair in pairs for item in pair):
        raise ValueError(message)
    return pairs


def _widths(pad_width: Any, rank: int) -> list[list[Any]]:
    if isinstance(pad_width, dict):
        by_axis = {normalize_axis_index(operator.index(k), rank): v for k, v in pad_width.items()}
        pad_width = [_pairs(by_axis.get(axis, 0), 1, "pad_width")[0] for axis in range(rank)]
    pairs = _pairs(pad_width, rank, "pad_width")
    return [[as_length(width, "pad_width") for width in pair] for pair in pairs]


@composite("ztensor", note="Each element of dx is the sum of dout times its share in each result.")
def pad(
    x: Any,
    /,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = None,
    end_values: Any = None,
    stat_length: Any = None,
    reflect_type: str | None = None,
) -> Any:
    """x with a margin before and after each axis. A margin may be wider than the axis is long.

    `pad_width` is one width, one pair (before, after), a pair for each axis, or a dict by axis.

    "constant" fills with `constant_values`, by default 0, and "empty" with 0. "edge" repeats the
    nearest element, and "wrap" the whole axis. "reflect" mirrors about the nearest element, and
    "symmetric" about the boundary; `reflect_type="odd"` mirrors the values about that element's
    too. "linear_ramp" runs to `end_values`, by default 0. "maximum", "minimum", "mean" and
    "median" are those of the nearest `stat_length` elements, by default all.

    The values and lengths may be pairs, as the widths may. The values may be Tensors, which then
    get gradients. Only "constant" and "empty" can extend an empty axis.

    >>> zt.pad([1, 2, 3], (2, 3), "reflect")
    array([3, 2, 1, 2, 3, 2, 1, 2])
    """
    x = array_of(x)
    if not (isinstance(mode, str) and mode in MODES):
        raise ValueError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
    margin_of, option = MODES[mode]
    given = {
        "constant_values": constant_values,
        "end_values": end_values,
        "stat_length": stat_length,
        "reflect_type": reflect_type,
    }
    for name, value in given.items():
        if value is not None and name != option:
            raise ValueError(f"the mode {mode!r} takes no {name}")
    if reflect_type not in (None, "even", "odd"):
        raise ValueError(f"reflect_type must be 'even' or 'odd', not {reflect_type!r}")
    if reflect_type == "odd" and x.dtype == bool:
        raise TypeError("an odd reflection subtracts, and x is bool")
    widths = _widths(pad_width, rank_of(x))
    values = _pairs(given[option] if option else None, rank_of(x), option or "")

    shape = [n + before + after for n, (before, after) in zip(x.shape, widths, strict=True)]
    for axis, n in enumerate(x.shape if margin_of is not _constant else ()):
        message = f"axis {axis} is empty, so the mode {mode!r} has nothing to extend it with"
        require((n == 0) * shape[axis] == 0, message)
    if is_empty(shape):
        return emptied(x, shape)
    if all(is_zero(width) for pair in widths for width in pair):
        return +x
    for axis in range(x.ndim):
        before, after = (
            [] if is_zero(width) else [margin_of(_Side(x, axis, width, is_end), value)]
            for width, value, is_end in zip(widths[axis], values[axis], (False, True), strict=True)
        )
        x = zt.concat([*before, x, *after], axis) if before or after else x
    return x
