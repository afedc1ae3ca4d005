"""NumPy's differences, integrals, interpolation and convolutions of sampled functions."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .. import _ops as zt
from .._core.levels import trace_with_data
from .._primitives.checks import always_warn_if_any, require_all, require_shape
from .._primitives.convolution import convolution
from .._primitives.derivatives import conjugated, rounded
from .lengths import larger, require, with_length
from .numpy_arguments import cast, inexact, operand, part, promoted, vector, weak
from .operands import require_one_device
from .precision import Function, as_double, require_real, working_dtype

# Differences


def _diff(x: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n < 0:
        raise ValueError(f"diff: n must not be negative, but is {n}")
    if n == 0:
        return x
    x = operand(x)
    axis = normalize_axis_index(axis, x.ndim, "diff")
    if prepend is not None or append is not None:
        edge = with_length(x.shape, axis, 1)
        pieces = [operand(y) for y in (prepend, x, append) if y is not None]
        x = zt.concat([y if y.ndim else zt.broadcast_to(y, edge) for y in pieces], axis=axis)
    difference = zt.not_equal if x.dtype == bool else zt.subtract
    for _ in range(n):
        x = difference(part(x, axis, 1), part(x, axis, 0, -1))
    return x


def _ediff1d(x: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    x = operand(x).ravel()
    pieces = [operand(y) for y in (to_begin, x[1:] - x[:-1], to_end) if y is not None]
    return zt.concat([cast(y, x.dtype, "same_kind", "ediff1d") for y in pieces], axis=None)


def _slopes(f: Any, spacing: Any, edge_order: int) -> Any:
    """Along the last axis, those of the parabola through each point and its two neighbours."""
    require(f.shape[-1] > edge_order, f"gradient: an axis needs {edge_order + 1} elements or more")
    if np.ndim(spacing) == 0:
        chords, inner = _diff(f) / spacing, (f[..., 2:] - f[..., :-2]) / (2.0 * spacing)
        first = last = 0.5
    else:
        message = "gradient: the coordinates have the shape {}, and their axis {}"
        require_shape(spacing.shape, f.shape[-1:], ValueError, message)
        widths = _diff(inexact(spacing))
        chords, shares = _diff(f) / widths, widths[:-1] / (widths[:-1] + widths[1:])
        inner = shares * chords[..., 1:] + (1 - shares) * chords[..., :-1]
        first, last = shares[:1], 1 - shares[-1:]
    start, end = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        start = start + first * (start - chords[..., 1:2])
        end = end + last * (end - chords[..., -2:-1])
    return rounded(zt.concat([start, inner, end], axis=-1), f.dtype)


def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f, steps = inexact(operand(f)), [*map(weak, spacings)] or [1.0]
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim, "gradient")
    if len(steps) == 1 and np.ndim(steps[0]) == 0:
        steps *= len(axes)
    if len(steps) != len(axes):
        raise TypeError(f"gradient: there are {len(steps)} spacings for {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ValueError(f"gradient: edge_order must be 1 or 2, not {edge_order}")
    slopes = tuple(
        zt.moveaxis(_slopes(zt.moveaxis(f, k, -1), step, edge_order), -1, k)
        for k, step in zip(axes, steps, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _unwrap(x: Any, discont: Any = None, axis: int = -1, period: Any = 2 * math.pi) -> Any:
    x, period = zt.moveaxis(operand(x), axis, -1), weak(period)
    steps = _diff(x)
    is_whole = (steps * period).dtype.kind in "iu"
    half = period // 2 if is_whole else period / 2
    wrapped = (steps + half) % period - half
    # A step of just half a period keeps its direction.
    wrapped = zt.where((wrapped == -period / 2) & (steps > 0), wrapped + period, wrapped)
    jumps = zt.where(abs(steps) < (period / 2 if discont is None else discont), 0, wrapped - steps)
    shifts = zt.cumulative_sum(jumps, -1, dtype=jumps.dtype)
    return zt.moveaxis(zt.concat([x[..., :1], x[..., 1:] + shifts], axis=-1), -1, axis)


# Integrals and interpolation


def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y, widths = operand(y), weak(dx)
    k = normalize_axis_index(axis, y.ndim, "trapezoid")
    if x is not None and (x := operand(x)).ndim == 1:
        widths = zt.expand_dims(_diff(x), range(1, y.ndim - k))
    elif x is not None:
        widths = _diff(x, axis=axis)
    return zt.sum(widths * (part(y, k, 1) + part(y, k, 0, -1)) / 2.0, axis)


def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    """At a knot the slope is that on its right, and at the last knot that on its left."""
    x, xp, fp = (as_double(operand(y)) for y in (x, xp, fp))
    require_real(x=x, xp=xp)
    require_shape(xp.shape, [fp.size], ValueError, "interp: xp has the shape {}, and fp {}")
    require((xp.size > 0) | (x.size == 0), "interp: there are no knots")
    fp = vector(fp, "interp", "fp")
    if period is not None:
        period, left, right = abs(weak(period)), None, None
        require_all(operand(period) != 0, message="interp: the period is zero")
        order = zt.argsort(xp := xp % period)
        x, xp, fp = x % period, xp[order], fp[order]
        xp = zt.concat([xp[-1:] - period, xp, xp[:1] + period])
        fp = zt.concat([fp[-1:], fp, fp[:1]])
    message = "interp: xp decreases, so the result has no meaning"
    always_warn_if_any(xp[1:] < xp[:-1], message=message)
    upper = zt.minimum(zt.maximum(zt.searchsorted(xp, x, side="right"), 1), xp.size - 1)
    lower = zt.maximum(upper - 1, 0)
    x0, x1, y0, y1 = xp[lower], xp[upper], fp[lower], fp[upper]
    is_line = zt.isfinite(y0) & zt.isfinite(y1) & (x0 != x1)
    slope = zt.where(is_line, y1 - y0, 0) / zt.where(is_line, x1 - x0, 1)
    from_upper = (x >= x1) | (zt.isinf(x0) & (x != x0))
    knot, height = zt.where(from_upper, x1, x0), zt.where(from_upper, y1, y0)
    rise = slope * zt.where(zt.isinf(x), 0, x - knot)
    # Beside an infinite value the whole interval has it.
    y = zt.where(is_line | (x == knot) | zt.isnan(x), height + rise, y0 + y1)
    y = zt.where(x < x0, y0 if left is None else operand(left, y.dtype), y)
    return zt.where(x > x1, y1 if right is None else operand(right, y.dtype), y)


# Convolutions


def _convolved(label: str, a: Any, v: Any, mode: Any, is_correlation: bool) -> Any:
    np.convolve([1], [1], mode)  # which checks it
    mode = ["valid", "same", "full"][mode] if isinstance(mode, int) else mode
    a, v = promoted(vector(operand(a), label, "a"), vector(operand(v), label, "v"))
    require_one_device(label, a, v)
    dtype, n, m = a.dtype, a.shape[0], v.shape[0]
    require(n * m > 0, f"{label}: neither a nor v may be empty")
    a, v = (rounded(x, working_dtype(dtype)) for x in (a, v))
    v = conjugated(v[::-1]) if is_correlation else v
    if mode == "valid" and (type(is_longer := n >= m) is bool or trace_with_data(is_longer)):
        return rounded(convolution(*(a, v) if is_longer else (v, a), full=False), dtype)
    y, longer = rounded(convolution(a, v, full=True), dtype), larger(n, m)
    margin = n + m - longer - 1
    if mode == "same":  # of an odd margin, NumPy's swap of the operands decides the side
        start = (margin + (m > n) * is_correlation) // 2
        return y[start : start + longer]
    return y[margin:longer] if mode == "valid" else y


def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    return _convolved("convolve", a, v, mode, is_correlation=False)


def _correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    return _convolved("correlate", a, v, mode, is_correlation=True)


FUNCTIONS: dict[Any, Function] = {
    np.diff: _diff,
    np.ediff1d: _ediff1d,
    np.gradient: _gradient,
    np.unwrap: _unwrap,
    np.trapezoid: _trapezoid,
    np.interp: _interp,
    np.convolve: convolve,
    np.correlate: _correlate,
}
