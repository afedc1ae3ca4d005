"""The gamma function's logarithm and derivatives, and the incomplete gamma functions."""

from .. import _ops as zt
from .elementwise import GUARD, d, elementwise, second_derivative_kernels

elementwise(
    zt.lgamma,
    lambda x: d(zt.digamma, x),
    advice=GUARD,
    scipy=("gammaln",),
    formula="dx = dout * digamma(x)",
)
elementwise(
    zt.digamma,
    lambda x: d(zt.polygamma, x, n=1),
    advice=GUARD,
    scipy=("psi",),
    formula="dx = dout * polygamma(x, 1)",
)
elementwise(
    zt.polygamma,
    lambda x, n: d(zt.polygamma, x, n=n + 1),
    advice=GUARD,
    formula="dx = dout * polygamma(x, n + 1)",
    example="""
    >>> zt.polygamma([1.0, 0.5], 1) / np.pi**2
    array([0.16666667, 0.5       ])
    """,
)

_OF_GAMMAINC = second_derivative_kernels(zt.gammainc, "aa ax xx", zt.gammaincc)
_OF_GAMMAINCC = [lambda a, x, kernel=kernel: -kernel(a, x) for kernel in _OF_GAMMAINC]
_IN_A = "da has no elementary form; the kernel differentiates the method that gives the value."

elementwise(
    zt.gammainc,
    _OF_GAMMAINC,
    advice=GUARD,
    note=_IN_A,
    scipy=("gammainc",),
    formula="dx = dout * x**(a - 1) * exp(-x - lgamma(a))",
)
elementwise(
    zt.gammaincc,
    _OF_GAMMAINCC,
    advice=GUARD,
    note=_IN_A,
    scipy=("gammaincc",),
    formula="dx = -dout * x**(a - 1) * exp(-x - lgamma(a))",
    example="""
    >>> zt.gammaincc(2.0, [0.0, 1.0, np.inf])
    array([1.        , 0.73575888, 0.        ])
    """,
    kernel_example="""
    >>> zt.backward.gammaincc(1.0, [2.0], [1.0])
    (array([0.27619605]), array([-0.36787944]))
    """,
)
elementwise(
    zt.log_gammainc,
    second_derivative_kernels(zt.log_gammainc, "aa ax xx"),
    advice=GUARD,
    note=_IN_A,
    formula="dx = dout * x**(a - 1) * exp(-x - lgamma(a)) / gammainc(a, x)",
    example="""
    >>> zt.gammainc(500.0, [1.0]), zt.log_gammainc(500.0, [1.0])
    (array([0.]), array([-2612.32846047]))
    """,
)
elementwise(
    zt.log_gammaincc,
    second_derivative_kernels(zt.log_gammaincc, "aa ax xx"),
    advice=GUARD,
    note=_IN_A,
    formula="dx = -dout * x**(a - 1) * exp(-x - lgamma(a)) / gammaincc(a, x)",
    example="""
    >>> zt.gammaincc(2.5, [800.0]), zt.log_gammaincc(2.5, [800.0])
    (array([0.]), array([-790.25589087]))
    """,
)
