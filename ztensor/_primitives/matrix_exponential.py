"""The exponential of real matrices. csrc/math/matrix_exponential.h has the method."""

from typing import Any

from .. import _ops as zt
from .._core.levels import known_shape
from .._core.record import define
from .._core.tracking import stop_gradient
from .._ztensor import namespaces
from . import masks, sparing
from .derivatives import by_operand, with_tensors
from .factorisation import epsilon_of, with_report
from .masks import Call, Mask
from .matrices import by_matrix

real_exponential = namespaces["ztensor.linalg"]["_expm"]


def _exponent_of_largest(x: Any, floor: float) -> Any:
    sizes = zt.abs(stop_gradient(x))
    exponent = zt.floor(zt.log2(zt.max(sizes, (-2, -1), keepdims=True, empty=0) + floor))
    return zt.where(zt.isfinite(exponent), exponent, 0)


def _derivative(x: Any, v: Any) -> Any:
    """The upper right block of the exponential of [[x, v], [0, x]] (Mathias, 1996).

    v is scaled exactly, to an eighth of x or so. A larger one would cost squarings, and beside a
    rate matrix a much smaller one would pass for a rounding error.
    """
    if 0 in known_shape(x):
        return zt.zeros_like(v)
    shift = _exponent_of_largest(x, 1) - _exponent_of_largest(v, 0) - 3
    rows = [zt.concat([x, zt.ldexp(v, shift)], axis=-1), zt.concat([zt.zeros_like(x), x], axis=-1)]
    side = x.shape[-1]
    return zt.ldexp(real_exponential(zt.concat(rows, axis=-2))[..., :side, side:], -shift)


def _is_too_large(x: Any) -> Any:
    """A derivative's relative error is about eps |x|, even where the value keeps all its digits."""
    return zt.abs(stop_gradient(x)) > 1e-3 / epsilon_of(x)


def _reported_derivative(x: Any, v: Any) -> Any:
    return with_report(_derivative(x, v), [_is_too_large(x)])


def _unreliable(live: Mask, i: int, call: Call) -> Mask:
    is_large = zt.any(with_tensors(_is_too_large)(call.operands[0]), (-2, -1), keepdims=True)
    return by_matrix(2)(masks.both(live, masks.simplified(is_large)), i, call)


define(
    real_exponential,
    name="expm",
    vjp=with_tensors(lambda dout, wanted, x: [_reported_derivative(x.mT, dout)]),
    jvp=by_operand(lambda v, i, x: _reported_derivative(x, v)),
    mask=by_matrix(2),
    spare=sparing.in_stack,
    undetermined=_unreliable,
    advice="the matrix is so large that its derivative may have fewer than three right digits. Use "
    "float64, or for a rate matrix cap the time where the chain has mixed",
    batch=lambda batch, op, x: batch.wrap(op(batch.data(x))),
)
