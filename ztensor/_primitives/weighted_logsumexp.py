"""logsumexp with weights, log(sum(b exp(x))), and its derivatives, in terms of other ops.

Written as logsumexp(x + log(b)) its gradient at b = 0 would be zero times infinity.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core.abstract import Variable, infer, variable_like
from .._core.levels import is_complex, rank_of
from .._core.record import define, primitive
from .._core.tracking import stop_gradient, untracked
from . import batching, masks
from .derivatives import Tangents, sum_like, times
from .elementwise import GUARD
from .masks import Call, Mask
from .reductions import along_axes

# exp overflows beyond this in every dtype.
_OVERFLOWING = 1e4


def _greatest(x: Any, axis: Any) -> Any:
    return zt.max(x, axis, keepdims=True, empty=-math.inf)


def _finite(x: Any) -> Any:
    return zt.where(zt.isfinite(x), x, 0)


@primitive()
def weighted_logsumexp(x: Any, b: Any, /, *, axis: Any, keepdims: bool) -> Any:
    """x and b have the same shape and floating dtype.

    The largest term, b0 exp(x0), is taken out: the result is x0 + log|b0| + log(sum of the terms
    over that one), with the terms at x0 summed apart, since nothing in them is rounded. The error
    is a few ULP of the largest of the result, x0 and log|b0|, unless terms of both signs cancel.
    """
    x = zt.where(zt.equal(b, 0), -math.inf, x)
    size = zt.log(zt.abs(b))
    logs = zt.add(zt.subtract(x, _finite(_greatest(x, axis))), size)
    is_largest = zt.equal(logs, _greatest(logs, axis))
    x0 = _finite(_greatest(zt.where(is_largest, x, -math.inf), axis))
    # Weights are scaled by a power of two, which is exact.
    exponent = _finite(zt.floor(zt.log2(_greatest(zt.where(is_largest, zt.abs(b), 0), axis))))
    gap = zt.subtract(x, x0)
    is_at_x0 = zt.equal(gap, 0)
    scaled = zt.ldexp(b, zt.negative(exponent))
    # exp(gap) alone can leave the range where b brings the term back. Then logarithms serve.
    log_term = zt.subtract(zt.add(gap, size), zt.multiply(exponent, math.log(2)))
    is_near = zt.less(zt.abs(gap), 40)
    terms = zt.where(is_near, zt.multiply(scaled, zt.exp(gap)), zt.copysign(zt.exp(log_term), b))
    main = zt.sum(zt.where(is_at_x0, scaled, 0), axis, keepdims=True)
    rest = zt.sum(zt.where(is_at_x0, 0, terms), axis, keepdims=True)
    # The scale goes back in before the logarithm if it can, since the sum may have cancelled.
    is_small = zt.less(zt.abs(rest), zt.multiply(main, 0.5))
    total = zt.where(is_small, main, zt.add(main, rest))
    back = zt.clip(exponent, -64, 64)
    logarithm = zt.add(
        zt.log(zt.ldexp(total, back)), zt.multiply(zt.subtract(exponent, back), math.log(2))
    )
    y = zt.add(zt.add(logarithm, zt.where(is_small, zt.log1p(zt.divide(rest, main)), 0)), x0)
    return y if keepdims else zt.max(y, axis, empty=-math.inf)


def _gradient(dout: Any, x: Any, b: Any, /, *, axis: Any, keepdims: bool, wrt: int) -> Any:
    """db = dout exp(x - y) and dx = b db, for the result y."""
    constant_x, constant_b = stop_gradient((x, b))
    peak = _greatest(zt.where(zt.equal(constant_b, 0), -math.inf, constant_x), axis)
    shifted = zt.subtract(x, _finite(peak))
    gap = zt.subtract(shifted, weighted_logsumexp(shifted, b, axis=axis, keepdims=True))
    spread = backward.sum(dout, constant_x, axis, keepdims=keepdims)
    if wrt == 1:
        # The kernel reports a zero dout that meets an overflow only if its operand is finite.
        return backward.exp(spread, zt.minimum(gap, _OVERFLOWING))
    # In halves, since exp(gap) can overflow where b is tiny. A weight of 0 drops its term.
    half = zt.exp(zt.multiply(gap, 0.5))
    return times(spread, times(times(b, half), half))


def _of_complex(x: Any, b: Any, /, *, axis: Any, keepdims: bool) -> Any:
    """Plainly in ops, which the transforms follow."""
    peak = _finite(_greatest(zt.real(stop_gradient(x)), axis))
    total = zt.sum(zt.multiply(b, zt.exp(zt.subtract(x, peak))), axis, keepdims=keepdims)
    return zt.add(zt.log(total), zt.sum(peak, axis, keepdims=keepdims))


def _complex_gradient(dout: Any, x: Any, b: Any, /, *, axis: Any, keepdims: bool, wrt: int) -> Any:
    shares = zt.exp(zt.subtract(x, _of_complex(x, b, axis=axis, keepdims=True)))
    spread = backward.sum(dout, stop_gradient(x), axis, keepdims=keepdims)
    return times(spread, zt.conj(shares if wrt else zt.multiply(b, shares)))


def _vjp(dout: Any, wanted: Sequence[int], /, *operands: Any, **parameters: Any) -> list[Any]:
    return [_gradient(dout, *operands, **parameters, wrt=i) for i in wanted]


def _jvp(tangents: Tangents, x: Any, b: Any, /, **parameters: Any) -> Any:
    terms = [times(v, _gradient(1.0, x, b, **parameters, wrt=i)) for i, v in tangents.items()]
    return zt.sum(terms[0] if len(terms) == 1 else zt.add(*terms), **parameters)


def _batch(batch: Any, op: Any, x: Any, b: Any, /, axis: Any, keepdims: bool) -> Any:
    batch.infer(zt.sum, x, axis=axis, keepdims=keepdims)
    rank = rank_of(x)
    axes = tuple(range(1, rank + 1)) if axis is None or not rank else batching.shifted(axis)
    return batch.wrap(op(batch.data(x), batch.data(b), axis=axes, keepdims=keepdims))


def _mask(live: Mask, i: int, call: Call) -> Mask:
    """A constant weight of 0 selects."""
    live = along_axes(live, i, call)
    return masks.both(live, masks.nonzero(call.operands[1])) if call.wanted == (0,) else live


define(
    weighted_logsumexp,
    name="logsumexp",
    key="weighted_logsumexp",
    kernel=_gradient,
    vjp=_vjp,
    jvp=_jvp,
    batch=_batch,
    mask=_mask,
    advice=GUARD,
)


def in_common(x: Any, b: Any) -> tuple[Any, Any, Any]:
    """Both in the shape that they broadcast to and in their working dtype; the result's dtype."""
    try:
        zeros = zt.zeros_like(zt.xlogy(untracked(x), untracked(b)))
    except (TypeError, ValueError) as error:
        message = str(error).replace("xlogy", "logsumexp").replace(" y ", " b ")
        raise type(error)(message) from None
    working = zeros if zeros.dtype.itemsize >= 4 else zt.astype(zeros, "float32")
    return zt.subtract(x, working), zt.subtract(b, working), zeros.dtype


def _forward(x: Any, /, axis: Any = None, *, keepdims: bool = False, b: Any) -> Any:
    x, b, dtype = in_common(x, b)
    infer(
        zt.logsumexp,
        Variable(variable_like(x).shape, np.dtype(float)),
        axis=axis,
        keepdims=keepdims,
    )  # for its errors
    y = (_of_complex if is_complex(x) else weighted_logsumexp)(x, b, axis=axis, keepdims=keepdims)
    return y if y.dtype == dtype else zt.astype(y, dtype)


def _backward(
    dout: Any, x: Any, /, axis: Any = None, *, keepdims: bool = False, b: Any, wrt: Any = None
) -> Any:
    if wrt not in (None, 0, 1):
        raise ValueError(f"backward.logsumexp: wrt is {wrt}, but the operands are numbered 0 to 1")
    common = in_common(x, b)[:2]
    terms = _complex_gradient if is_complex(common[0]) else _gradient

    def gradient(i: int) -> Any:
        return sum_like(terms(dout, *common, axis=axis, keepdims=keepdims, wrt=i), (x, b)[i])

    return (gradient(0), gradient(1)) if wrt is None else gradient(wrt)


zt.logsumexp._delegate("b", _forward)  # type: ignore[attr-defined]
backward.logsumexp._delegate("b", _backward)  # type: ignore[attr-defined]
