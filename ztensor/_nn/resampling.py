"""The private resampling of an array's last axes, one axis at a time (csrc/cpu/resampling.h).

The op is linear, and its gradient is the same op transposed, so it has all derivatives in itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import rank_of, shape_of
from .._core.record import define, ignores_all
from .._primitives.masks import Call, Mask
from .._primitives.routines import routine
from .._ztensor import resample_axes
from .windows import frame_of, framed

# In the order of zt_filter.
_FILTERS = ("linear", "cubic", "smooth linear", "smooth cubic", "lanczos")


def _step(old: int, new: int, scale: float | None, aligns_corners: bool) -> float:
    if aligns_corners:
        return (old - 1) / (new - 1) if new > 1 else 0.0
    return old / new if scale is None else 1 / scale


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
    axes = []
    for given, length, scale in zip(x.shape[-len(scales) :], frame.shape[1:], scales, strict=True):
        old, new = (length, given) if is_transposed else (given, length)
        axes.append((length, _step(old, new, scale, aligns_corners)))
    return resample_axes(x, tuple(axes), _FILTERS.index(filter), aligns_corners, is_transposed)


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
