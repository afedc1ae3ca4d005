"""The gamma function itself, its reciprocal and its sign."""

from typing import Any

from .. import _ops as zt
from .._ztensor import namespaces
from .derivatives import times, with_tensors
from .elementwise import ZERO, d, elementwise, second_derivative_kernels, without_gradient

# A kernel, since Gamma underflows beside its far poles where this does not.
_gamma_xx = namespaces["ztensor"]["_gamma_xx"]


@with_tensors
def _times_third_derivative(v: Any, x: Any) -> Any:
    """By Leibniz's rule on Gamma' = Gamma digamma."""
    rest = 2 * d(zt.gamma, x) * zt.polygamma(x, 1) + zt.gamma(x) * zt.polygamma(x, 2)
    return times(v, _gamma_xx(x) * zt.digamma(x) + rest)


without_gradient(
    _gamma_xx,
    vjp=lambda dout, wanted, x: [_times_third_derivative(dout, x)],
    jvp=lambda tangents, x: _times_third_derivative(tangents[0], x),
)

_LOGARITHM = "use lgamma, which cannot overflow there, or keep the operand away from the poles"

elementwise(
    zt.gamma,
    _gamma_xx,
    advice=_LOGARITHM,
    scipy=("gamma",),
    formula="dx = dout * gamma(x) * digamma(x)",
    example="""
    >>> zt.gamma([5.0, 0.5, 0.0, -1.0])
    array([24.        ,  1.77245385,         inf,         nan])
    """,
)
elementwise(
    zt.rgamma,
    second_derivative_kernels(zt.rgamma, "xx"),
    advice=_LOGARITHM,
    scipy=("rgamma",),
    note="dx is -dout * rgamma(x) * digamma(x), and at the poles of gamma the limit of that.",
    kernel_example="""
    >>> zt.backward.rgamma(1.0, [0.0, -1.0, -2.0, -3.0])
    array([ 1., -1.,  2., -6.])
    """,
)
elementwise(zt.gammasgn, ZERO, selects=True, scipy=("gammasgn",), formula="dx = 0")
