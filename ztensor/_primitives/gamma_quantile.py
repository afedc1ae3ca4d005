"""The inverses of the incomplete gamma functions."""

from .. import _ops as zt
from .elementwise import GUARD, elementwise, hessian_kernel

_IN_A = "da follows from the implicit function theorem, and holds also where the result underflows."

elementwise(
    zt.gammaincinv,
    hessian_kernel(zt.gammaincinv),
    advice=GUARD,
    note=_IN_A,
    scipy=("gammaincinv",),
    formula="x = gammaincinv(a, p); dp = dout * x**(1 - a) * exp(x + lgamma(a))",
    example="""
    >>> zt.gammaincinv(0.2, [0.0, 1e-8, 0.5, 1.0])
    array([0.00000000e+00, 6.52548084e-41, 2.07463392e-02,            inf])
    """,
)
elementwise(
    zt.gammainccinv,
    hessian_kernel(zt.gammainccinv),
    advice=GUARD,
    note=_IN_A,
    scipy=("gammainccinv",),
    formula="x = gammainccinv(a, q); dq = -dout * x**(1 - a) * exp(x + lgamma(a))",
)
