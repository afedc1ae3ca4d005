"""The private resampling of an array's last axes, one axis at a time (csrc/cpu/resampling.h).

The op is linear, and its gradient is the same op transposed, so it has all derivatives in itself.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.levels import rank_of, shape_of
from .._core.record import define, ignores_all
from .._primitives.masks import Call, Mask
from .._primitives.routines import launch, routine
from .._ztensor import resample_axes
from .windows import frame_of, framed, real_option

# In the order of zt_filter.
_FILTERS = ("linear", "cubic", "smooth linear", "smooth cubic", "lanczos")


def _step(old: int, new: int, scale: float | None, aligns_corners: bool) -> float:
    if aligns_corners:
        return (old - 1) / (new - 1) if new > 1 else 0.0
    return old / new if scale is None else 1 / scale


def _axes(
    x: Any, frame: Any, scales: Sequence[float | None], aligns_corners: bool, is_transposed: bool
) -> tuple[tuple[int, float], ...]:
    """For each, the result's length and the step between the new samples."""
    axes = []
    for given, length, scale in zip(x.shape[-len(scales) :], frame.shape[1:], scales, strict=True):
        old, new = (length, given) if is_transposed else (given, length)
        axes.append((length, _step(old, new, scale, aligns_corners)))
    return tuple(axes)


@routine("interpolate", shapes=framed)
def resampled(
    x: Any,
    frame: Any,
    /,
    *,
    filter: str,
    scales: Sequence[float | None],
    aligns_corners: bool,
    is_transposed: bool,
) -> Any:
    """x is float32 or float64. A scale of None is the ratio of the lengths."""
    shape = *x.shape[: -len(scales)], *frame.shape[1:]
    if 0 in shape or not x.size:
        return np.zeros(shape, x.dtype)
    if shape == x.shape:
        return x.copy()
    axes = _axes(x, frame, scales, aligns_corners, is_transposed)
    return resample_axes(x, axes, _FILTERS.index(filter), aligns_corners, is_transposed)


@resampled.on_cuda
def _resampled_on_cuda(x: Any, frame: Any, /, *, filter: str, **options: Any) -> Any:
    shape = framed(x, frame).shape
    if 0 in shape or not x.size:
        return zt.zeros_like(x, shape=shape)
    if shape == x.shape:
        return +x
    how = _FILTERS.index(filter), options["aligns_corners"], options["is_transposed"]
    axes = dict(enumerate(_axes(x, frame, **options), x.ndim - frame.ndim + 1))
    # In the CPU's order: those that shrink, and then from the last one those that grow.
    shrinking = [a for a in axes if shape[a] < x.shape[a]]
    for a in shrinking + [a for a in reversed(axes) if shape[a] > x.shape[a]]:
        (length, step), before, after = axes[a], x.shape[:a], x.shape[a + 1 :]
        outer, inner = math.prod(before), math.prod(after)
        lines, y = zt.reshape(x, (outer, -1, inner)), Variable((outer, length, inner), x.dtype)
        (y,) = launch("resample", [lines], [y], *how, real_option(step))
        x = zt.reshape(y, (*before, length, *after))
    return x


def _vjp(dout: Any, wanted: Sequence[int], x: Any, frame: Any, /, **options: Any) -> list[Any]:
    options.pop("is_unread", None)
    back = frame_of(shape_of(x)[-len(options["scales"]) :])
    return [resampled(dout, back, **options | {"is_transposed": not options["is_transposed"]})]


def _mask(live: Mask, i: int, call: Call) -> Mask:
    """The elements that have a weight in a live one."""
    x, frame = call.operands
    shape = *shape_of(x)[: 1 - rank_of(frame)], *shape_of(frame)[1:]
    # NaN marks the live elements, since weights of both signs could cancel in a sum of numbers.
    marks = zt.where(live, zt.full_like(x, np.nan, shape=shape, dtype="float32"), 0)
    return zt.isnan(*_vjp(marks, (0,), x, frame, **call.parameters))


define(
    resampled,
    **resampled.fields,
    key="nn.resampled",
    vjp=_vjp,
    jvp=lambda tangents, x, frame, **options: resampled(tangents[0], frame, **options),
    is_piecewise_linear=True,
    ignores=ignores_all,
    mask=_mask,
    batch=lambda batch, op, x, frame, **options: batch.wrap(op(batch.data(x), frame, **options)),
)
