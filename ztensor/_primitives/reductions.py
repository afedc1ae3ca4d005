"""Reductions over axes, the softmaxes and the cumulative sum."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _ops as zt
from .. import backward
from .._core.levels import is_tracked, rank_of
from .._core.record import Rule, define, ignores_all
from .._core.tracking import untracked
from . import batching, masks
from .derivatives import by_operand, conjugated, linear, times
from .masks import Call, Mask

_ALONG_AXIS = "That is for each vector along `axis`."


def along_axes(live: Mask, i: int, call: Call) -> Mask:
    """The mask rule by which an element is live if the result that it goes into is."""
    if live is True:
        return True
    axis, keepdims = call.parameters.get("axis"), call.parameters.get("keepdims", False)
    return masks.nonzero(backward.sum(live, masks.ones(call.operands[0]), axis, keepdims=keepdims))


# Sums

_LINEAR = {"is_piecewise_linear": True, "ignores": ignores_all, "mask": masks.routed_in_full}


def _batch_cumulative_sum(batch: Any, op: Any, x: Any, /, axis: Any = None, **options: Any) -> Any:
    data = batch.aligned(x, max(rank_of(x), 1))
    return batch.wrap(op(data, 1 if axis is None else batching.shifted(axis), **options))


define(
    zt.sum,
    jvp=linear(zt.sum),
    **_LINEAR,
    **batching.OVER_AXES,
    note=_ALONG_AXIS,
    numpy=(np.sum,),
    formula="dx = dout",
    example="""
    >>> zt.sum(np.ones((2, 0)), axis=1)
    array([0., 0.])
    """,
)
define(
    zt.mean,
    jvp=linear(zt.mean, empty=0),
    **_LINEAR,
    **batching.OVER_AXES,
    note=_ALONG_AXIS,
    numpy=(np.mean,),
    formula="dx = dout / len(x)",
    example="""
    >>> zt.mean(np.ones((2, 0)), axis=1), zt.mean(np.ones((2, 0)), axis=1, empty=0.0)
    (array([nan, nan]), array([0., 0.]))
    """,
)
define(
    zt.cumulative_sum,
    jvp=linear(zt.cumulative_sum),
    **_LINEAR,
    batch=_batch_cumulative_sum,
    note=_ALONG_AXIS,
    numpy=(np.cumulative_sum,),
    formula="dx = flip(cumulative_sum(flip(dout)))",
    example="""
    >>> zt.cumulative_sum([1, 2, 3], include_initial=True)
    array([0, 1, 3, 6])
    """,
)

# Extremes and truths


def by_shares(op: Any, total: Any) -> Rule:
    """The JVP rule of an extreme: a sum, weighted by the shares that the gradient gives."""

    def jvp(tangents: dict[int, Any], x: Any, /, **parameters: Any) -> Any:
        shares = op._record.kernel(1.0, untracked(x), **parameters)
        parameters.pop("empty", None)
        return total(times(shares, tangents[0]), **parameters)

    return jvp


def _batch_position(batch: Any, op: Any, x: Any, /, axis: Any = None, **options: Any) -> Any:
    if axis is not None and rank_of(x):
        return batch.wrap(op(batch.data(x), batching.shifted(axis), **options))
    keepdims = options.pop("keepdims", False)
    position = op(zt.reshape(x, -1), 0, **options)
    return zt.reshape(position, (1,) * rank_of(x)) if keepdims else position


_EXTREME = {"is_piecewise_linear": True, "selects": True, "mask": masks.routed, "note": _ALONG_AXIS}

define(
    zt.max,
    jvp=by_shares(zt.max, zt.sum),
    **_EXTREME,
    **batching.OVER_AXES,
    numpy=(np.max, np.amax),
    formula="dx = dout * (x == max(x)) / sum(x == max(x))",
    example="""
    >>> zt.max([[-5.0, -3.0]], axis=1, empty=0.0), zt.max(np.ones((1, 0)), axis=1, empty=0.0)
    (array([-3.]), array([0.]))
    """,
    kernel_example="""
    >>> zt.backward.max(1.0, [3.0, 1.0, 3.0])
    array([0.5, 0. , 0.5])
    """,
)
define(
    zt.min,
    jvp=by_shares(zt.min, zt.sum),
    **_EXTREME,
    **batching.OVER_AXES,
    numpy=(np.min, np.amin),
    formula="dx = dout * (x == min(x)) / sum(x == min(x))",
)
define(
    zt.argmax,
    batch=_batch_position,
    numpy=(np.argmax,),
    example="""
    >>> zt.argmax(np.ones((2, 0)), axis=1, empty=-1)
    array([-1, -1])
    """,
)
define(zt.argmin, batch=_batch_position, numpy=(np.argmin,))
define(zt.any, batch=batching.OVER_AXES["batch"], numpy=(np.any,))
define(zt.all, batch=batching.OVER_AXES["batch"], numpy=(np.all,))

# Products and moments


def _prod(
    v: Any, i: int, x: Any, axis: Any = None, keepdims: bool = False, dtype: Any = None
) -> Any:
    if not is_tracked(x):
        return zt.sum(times(v, conjugated(backward.prod(1.0, x, axis))), axis, keepdims=keepdims)
    # The kernel's own derivative comes from this rule. It is the product rule on halves of the
    # elements, so that nothing is divided by a zero.
    axes = normalize_axis_tuple(range(x.ndim) if axis is None or not x.ndim else axis, x.ndim)
    count = math.prod(x.shape[k] for k in axes)
    if count == 0:
        return zt.sum(v, axis, keepdims=keepdims)
    x, v = (zt.moveaxis(y, axes, range(len(axes))) for y in (x, v))
    x, v = (zt.reshape(y, (count, *y.shape[len(axes) :])) for y in (x, v))
    while count > 1:
        low, high, odd = slice(count // 2), slice(count // 2, count & ~1), slice(count & ~1, None)
        v = zt.concat([v[low] * x[high] + x[low] * v[high], v[odd]])
        x = zt.concat([x[low] * x[high], x[odd]])
        count -= count // 2
    return zt.expand_dims(v[0], axes) if keepdims else v[0]


def _var(v: Any, i: int, x: Any, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
    correction = options.get("correction") or options.get("ddof") or 0
    x, v = (zt.astype(y, "float32") if y.dtype.itemsize < 4 else y for y in (x, v))
    count = zt.sum(zt.ones_like(x), axis, keepdims=keepdims)
    deviations = x - zt.mean(x, axis, keepdims=True)
    spread = 2 * zt.sum(deviations * v, axis, keepdims=keepdims)
    return zt.where(count > 0, spread / zt.maximum(count - correction, 0), 0)


def _std(v: Any, i: int, x: Any, **parameters: Any) -> Any:
    axis, keepdims = parameters.get("axis"), parameters.get("keepdims", False)
    if not is_tracked(x):  # the kernel keeps the squares in range
        return zt.sum(times(v, backward.std(1.0, x, **parameters)), axis, keepdims=keepdims)
    parameters["empty"] = 0
    deviation = zt.std(x, **parameters)
    rate = zt.where(deviation == 0, 0, _var(v, i, x, **parameters) / (2 * deviation))
    # At the tip of the cone, a zero that has no derivative unless v moves the elements together.
    is_spread = zt.std(v.detach(), axis, keepdims=True, empty=0) != 0
    at_tip = is_spread & (zt.std(x.detach(), axis, keepdims=True, empty=0) == 0)
    zeros = backward.hypot(at_tip, x - x.detach(), 0.0, wrt=0)
    return rate + zt.sum(zeros, axis, keepdims=keepdims)


define(
    zt.prod,
    jvp=by_operand(_prod),
    mask=along_axes,
    **batching.OVER_AXES,
    note=_ALONG_AXIS + " Where x is 0 it is the product of the others.",
    numpy=(np.prod,),
    formula="dx = dout * prod(x) / x",
)
define(
    zt.var,
    jvp=by_operand(_var),
    mask=along_axes,
    **batching.OVER_AXES,
    note=_ALONG_AXIS,
    numpy=(np.var,),
    formula="dx = dout * 2 * (x - mean(x)) / (len(x) - correction)",
    example="""
    >>> zt.var([[1.0, 2.0, 3.0]], axis=1, correction=1)
    array([1.])
    """,
)
define(
    zt.std,
    jvp=by_operand(_std),
    mask=along_axes,
    tip=lambda x, **parameters: zt.equal(zt.std(x, **parameters), 0),
    **batching.OVER_AXES,
    note=_ALONG_AXIS + " Where std(x) is 0, so is dx.",
    numpy=(np.std,),
    formula="dx = dout * (x - mean(x)) / ((len(x) - correction) * std(x, correction=correction))",
)

# Sums of exponentials


def _logsumexp(v: Any, i: int, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return zt.sum(zt.softmax(x, axis) * v, axis, keepdims=keepdims)


def _log_softmax(v: Any, i: int, x: Any, axis: Any = -1) -> Any:
    return v - _logsumexp(v, i, x, axis, keepdims=True)


def _softmax(v: Any, i: int, x: Any, axis: Any = -1) -> Any:
    return zt.softmax(x, axis) * _log_softmax(v, i, x, axis)


def _whole_vectors(live: Mask, i: int, call: Call) -> Mask:
    if live is True:
        return True
    spread = zt.logical_and(live, masks.ones(call.operands[0]))
    return masks.simplified(zt.any(spread, call.parameters.get("axis", -1), keepdims=True))


_NORMALIZING = {"mask": _whole_vectors, "note": _ALONG_AXIS, **batching.OVER_LAST_AXIS}

define(
    zt.logsumexp,
    jvp=by_operand(_logsumexp),
    mask=along_axes,
    **batching.OVER_AXES,
    note=_ALONG_AXIS,
    formula="dx = dout * softmax(x)",
    example="""
    >>> zt.logsumexp([[1000.0, 1000.0]], axis=1), zt.logsumexp(np.ones((1, 0)), axis=1)
    (array([1000.69314718]), array([-inf]))
    """,
)
define(
    zt.softmax,
    jvp=by_operand(_softmax),
    **_NORMALIZING,
    formula="dx = softmax(x) * (dout - sum(dout * softmax(x)))",
    example="""
    >>> zt.softmax([1000.0, 1000.0, -np.inf])
    array([0.5, 0.5, 0. ])
    """,
)
define(
    zt.log_softmax,
    jvp=by_operand(_log_softmax),
    **_NORMALIZING,
    formula="dx = dout - softmax(x) * sum(dout)",
)
