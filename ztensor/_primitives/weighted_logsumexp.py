"""logsumexp with weights, log(sum(b exp(x))), and its gradient, in terms of other ops.

Written as logsumexp(x + log(b)) its gradient at b = 0 would be zero times infinity.
"""

import math
from typing import Any

from .. import _ops as zt
from .. import backward
from .._ztensor import Tracked

# exp overflows beyond this in every dtype.
_OVERFLOWING = 1e4


def _detached(x: Any) -> Any:
    return x.detach() if hasattr(x, "requires_grad") else x


def _peak(x: Any, b: Any, axis: Any) -> Any:
    """The greatest x that has a weight, or 0 if that is not finite."""
    peak = zt.max(zt.where(zt.equal(b, 0), -math.inf, x), axis, keepdims=True, empty=0)
    return zt.where(zt.isfinite(peak), peak, 0)


def weighted_logsumexp(x: Any, b: Any, /, *, axis: Any, keepdims: bool) -> Any:
    """Of one shape and floating dtype. It defers to a Tensor like an op.

    The terms of each sign are summed by logsumexp, so that a weight of any size is in range. The
    error is a few ULP of the largest of the result and the terms' logarithms.
    """
    for operand in (x, b):
        if isinstance(operand, Tracked):
            return operand._apply(weighted_logsumexp, (x, b), {"axis": axis, "keepdims": keepdims})
    logs = zt.add(x, zt.log(zt.abs(b)))
    gain = zt.logsumexp(zt.where(zt.less_equal(b, 0), -math.inf, logs), axis, keepdims=keepdims)
    loss = zt.logsumexp(zt.where(zt.less(b, 0), logs, -math.inf), axis, keepdims=keepdims)
    gap = zt.where(zt.equal(loss, -math.inf), -math.inf, zt.subtract(loss, gain))
    is_small = zt.less(gap, -1)
    rest = zt.where(
        is_small, zt.log1p(zt.negative(zt.exp(gap))), zt.log(zt.negative(zt.expm1(gap)))
    )
    return zt.add(gain, rest)


def weighted_gradient(dout: Any, x: Any, b: Any, /, *, axis: Any, keepdims: bool, wrt: int) -> Any:
    """db = dout exp(x - y) and dx = b db, for the result y."""
    constant_x, constant_b = _detached(x), _detached(b)
    shifted = zt.subtract(x, _peak(constant_x, constant_b, axis))
    gap = zt.subtract(shifted, weighted_logsumexp(shifted, b, axis=axis, keepdims=True))
    spread = backward.sum(dout, constant_x, axis, keepdims=keepdims)
    if wrt == 1:
        # The kernel reports a zero dout that meets an overflow only if its operand is finite.
        return backward.exp(spread, zt.minimum(gap, _OVERFLOWING))
    # In halves, since exp(gap) can overflow where b is tiny. A weight of 0 drops its term.
    half = zt.exp(zt.multiply(gap, 0.5))
    share = backward.multiply(backward.multiply(b, b, half, wrt=0), b, half, wrt=0)
    return backward.multiply(spread, constant_x, share, wrt=0)


def _in_common(x: Any, b: Any) -> tuple[Any, Any, Any]:
    """Both in the shape that they broadcast to and in their working dtype; the result's dtype."""
    try:
        zeros = zt.zeros_like(zt.logaddexp(_detached(x), _detached(b)))
    except (TypeError, ValueError) as error:
        message = str(error).replace("logaddexp", "logsumexp").replace(" y ", " b ")
        raise type(error)(message) from None
    working = zeros if zeros.dtype.itemsize >= 4 else zt.astype(zeros, "float32")
    return zt.subtract(x, working), zt.subtract(b, working), zeros.dtype


def _forward(x: Any, /, axis: Any = None, *, keepdims: bool = False, b: Any) -> Any:
    x, b, dtype = _in_common(x, b)
    y = weighted_logsumexp(x, b, axis=axis, keepdims=keepdims)
    return y if y.dtype == dtype else zt.astype(y, dtype)


def _backward(
    dout: Any, x: Any, /, axis: Any = None, *, keepdims: bool = False, b: Any, wrt: Any = None
) -> Any:
    if wrt not in (None, 0, 1):
        raise ValueError(f"backward.logsumexp: wrt is {wrt}, but the operands are numbered 0 to 1")
    common = _in_common(x, b)[:2]

    def gradient(i: int) -> Any:
        full = weighted_gradient(dout, *common, axis=axis, keepdims=keepdims, wrt=i)
        return backward.add(full, _detached((x, b)[i]), _detached(full), wrt=0)

    return (gradient(0), gradient(1)) if wrt is None else gradient(wrt)


zt.logsumexp._delegate("b", _forward)  # type: ignore[attr-defined]
backward.logsumexp._delegate("b", _backward)  # type: ignore[attr-defined]
