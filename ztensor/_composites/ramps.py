"""Evenly spaced values between two ends."""

from typing import Any, SupportsIndex

from .. import _ops as zt
from .._core.devices import device_among, move
from .._core.levels import innermost, known_shape
from .._primitives.derivatives import rounded
from .composite import composite
from .lengths import along, as_length, emptied, is_empty, larger, positions
from .operands import array_of
from .precision import as_double, double_dtype, floating_dtype, has_values


def ramp(start: Any, stop: Any, steps: Any, count: Any) -> Any:
    """In float64, the values after so many `steps`, if `count` of them lead from start to stop.

    The roundings are NumPy's, since they decide on which side of an integer a value falls.
    """
    start, stop = as_double(start), as_double(stop)
    span, count = stop - start, larger(count, 1)
    if has_values(step := span / count):
        data = innermost(step)
        if zt.all(zt.logical_and(zt.isfinite(data), zt.not_equal(data, 0))):
            return steps * step + start
    scale = zt.where(zt.isinf(span), 2.0, 1.0)  # half of the span cannot overflow
    start, stop = start / scale, stop / scale
    span = stop - start
    step = span / count
    # A step that underflows is never formed.
    rise = zt.where(step == 0, steps / count, steps) * zt.where(step == 0, span, step)
    return (rise + start) * scale


def rounded_down(x: Any, dtype: Any) -> Any:
    """Down to an integer dtype, and to the nearest in any other."""
    return rounded(zt.floor(x) if dtype.kind in "iu" else x, dtype)


@composite(
    "ztensor",
    note="A value that is the fraction t of the way gives start 1 - t of its dout, and stop t.",
)
def linspace(
    start: Any,
    stop: Any,
    /,
    num: SupportsIndex = 50,
    *,
    dtype: Any = None,
    device: Any = None,
    endpoint: bool = True,
    axis: SupportsIndex = 0,
) -> Any:
    """`num` evenly spaced values from start to exactly stop, or without `endpoint` a step short.

    The ends broadcast, and the values lie along the new `axis`. A `num` of 0 gives an empty result.
    They are NumPy's in float64, and are then rounded to `dtype`, downwards if that is an integer.
    By default it is that of the ends, or float64 if those are integers.

    >>> zt.linspace(0, 1, 5)
    array([0.  , 0.25, 0.5 , 0.75, 1.  ])
    """
    num = as_length(num, "num")
    device = device_among(start, stop) if device is None else device
    ends = [move(array_of(x, device, double_dtype(x)), to=device) for x in (start, stop)]
    usual = floating_dtype(start, stop)
    dtype = usual if dtype is None else zt.zeros(0, dtype=dtype).dtype
    rank = 1 + max(x.ndim for x in ends)
    if is_empty([num, *known_shape(ends[0]), *known_shape(ends[1])]):
        nothing = zt.add(*(zt.expand_dims(x, range(rank - x.ndim))[:0] for x in ends))
        values = emptied(nothing, (num, *nothing.shape[1:]))
    else:
        steps = along(positions(0, num, ends[0], "float64"), 0, rank)
        values = ramp(ends[0], ends[1], steps, num - bool(endpoint))
        if endpoint:  # unless it is also the first
            values[larger(num - 1, 1) :] = ends[1]
    return rounded_down(zt.moveaxis(values, 0, axis), dtype)
