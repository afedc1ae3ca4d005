"""The gamma function's logarithm and derivatives, and the incomplete gamma functions."""

import functools
from typing import Any, NoReturn

from .. import _ops as zt
from .._core.record import Rule
from .._ztensor import namespaces
from .elementwise import GUARD, d, elementwise, without_gradient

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


def _refuse(name: str, *_: Any) -> NoReturn:
    raise NotImplementedError(f"ztensor has no derivative of {name}, which would be a third one")


def _second_derivatives(op: Any) -> list[Rule]:
    """These are private ops with kernels of their own, and have no derivative in turn."""

    kernels = [namespaces["ztensor"][f"_{op.__name__}_{pair}"] for pair in ("aa", "ax", "xx")]
    for kernel in kernels:
        refuse = functools.partial(_refuse, kernel.__name__.lstrip("_"))
        without_gradient(kernel, vjp=refuse, jvp=refuse)
    return kernels


_OF_GAMMAINC = _second_derivatives(zt.gammainc)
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
    _second_derivatives(zt.log_gammainc),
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
    _second_derivatives(zt.log_gammaincc),
    advice=GUARD,
    note=_IN_A,
    formula="dx = -dout * x**(a - 1) * exp(-x - lgamma(a)) / gammaincc(a, x)",
    example="""
    >>> zt.gammaincc(2.5, [800.0]), zt.log_gammaincc(2.5, [800.0])
    (array([0.]), array([-790.25589087]))
    """,
)
