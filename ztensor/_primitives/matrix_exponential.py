"""The exponential of real matrices. csrc/math/matrix_exponential.h has the method."""

from typing import Any

from .. import _ops as zt
from .._core.levels import known_shape
from .._core.record import define
from .._core.tracking import stop_gradient
from .._ztensor import namespaces
from .derivatives import by_operand, with_tensors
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


define(
    real_exponential,
    vjp=with_tensors(lambda dout, wanted, x: [_derivative(x.mT, dout)]),
    jvp=by_operand(lambda v, i, x: _derivative(x, v)),
    mask=by_matrix(2),
    batch=lambda batch, op, x: batch.wrap(op(batch.data(x))),
)
