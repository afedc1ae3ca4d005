"""The beta function, the incomplete beta functions and Student's t, with their quantiles."""

import math
from typing import Any

from .. import _ops as zt
from .._ztensor import namespaces
from .derivatives import by_operand, rounded, sum_like, times, with_tensors
from .elementwise import GUARD, d, elementwise, hessian_kernel, without_gradient

# A kernel, since polygamma(a, 1) - polygamma(a + b, 1) cancels where b is small beside a.
_betaln_aa = namespaces["ztensor"]["_betaln_aa"]

# Gauss's rule of three points on [0, 1], as (node, weight).
_GAUSS = [(0.5 - math.sqrt(0.15), 5 / 18), (0.5, 8 / 18), (0.5 + math.sqrt(0.15), 5 / 18)]


def _betaln_aaa(a: Any, b: Any) -> Any:
    """polygamma(a, 2) - polygamma(a + b, 2), by an integral where that cancels. Error 1e-13."""
    is_short = abs(b) < a / 100
    step = zt.where(is_short, b, 0)
    mean = sum(weight * zt.polygamma(a + node * step, 3) for node, weight in _GAUSS)
    return zt.where(is_short, -step * mean, zt.polygamma(a, 2) - zt.polygamma(a + b, 2))


def _rate_of_betaln_aa(v: Any, i: int, a: Any, b: Any) -> Any:
    dtype, a, b = a.dtype, rounded(a, "float64"), rounded(b, "float64")
    return times(v, rounded(-zt.polygamma(a + b, 2) if i else _betaln_aaa(a, b), dtype))


@with_tensors
def _betaln_aa_vjp(dout: Any, wanted: Any, *operands: Any) -> Any:
    return [sum_like(_rate_of_betaln_aa(dout, i, *operands), operands[i]) for i in wanted]


without_gradient(_betaln_aa, vjp=_betaln_aa_vjp, jvp=by_operand(_rate_of_betaln_aa))


def _betaln_ab(a: Any, b: Any) -> Any:
    return -zt.polygamma(a + b, 1)


def _beta_aa(a: Any, b: Any) -> Any:
    inside = _unless_vanished(a, b, d(zt.betaln, a, b) ** 2 + _betaln_aa(a, b))
    return zt.where((a == math.inf) & (b > -2), 0, inside)  # a multiple of a**(-b - 2)


def _beta_ab(a: Any, b: Any) -> Any:
    slopes = d(zt.betaln, a, b) * d(zt.betaln, a, b, wrt=1)
    return _unless_vanished(a, b, slopes + _betaln_ab(a, b))


def _unless_vanished(a: Any, b: Any, factor: Any) -> Any:
    """The beta function times a factor that is infinite where an infinite operand makes it 0."""
    value = zt.beta(a, b)
    return value * zt.where((value == 0) & (a + b > 0), 0, factor)


elementwise(
    zt.betaln,
    [_betaln_aa, _betaln_ab, lambda a, b: _betaln_aa(b, a)],
    advice=GUARD,
    scipy=("betaln",),
    formula="da = dout * (digamma(a) - digamma(a + b))\ndb = dout * (digamma(b) - digamma(a + b))",
    example="""
    >>> zt.betaln([1.0, 1e10], 0.5)
    array([  0.69314718, -10.94056052])
    """,
)
elementwise(
    zt.beta,
    [_beta_aa, _beta_ab, lambda a, b: _beta_aa(b, a)],
    advice=GUARD,
    scipy=("beta",),
    formula="da = dout * beta(a, b) * (digamma(a) - digamma(a + b))",
)

_DENSITY = "x**(a - 1) * (1 - x)**(b - 1) / beta(a, b)"
_IN_SHAPES = "da and db have no elementary form; the kernel differentiates the value's method."
_IMPLICIT = "The gradients in the shapes follow from the implicit function theorem."
_T_DENSITY = "(1 + t**2 / df)**(-(df + 1) / 2) / (sqrt(df) * beta(df / 2, 0.5))"
_IN_FREEDOM = "ddf has no elementary form; the kernel differentiates the value's method."


def _define(op: Any, note: str, formula: str, **fields: Any) -> None:
    names = () if op.__name__.startswith("log_") else (op.__name__,)
    second = hessian_kernel(op)
    elementwise(op, second, advice=GUARD, note=note, formula=formula, scipy=names, **fields)


_define(
    zt.betainc,
    _IN_SHAPES,
    f"dx = dout * {_DENSITY}",
    kernel_example="""
    >>> zt.backward.betainc(1.0, [2.0], [1.0], [0.5])
    (array([-0.1732868]), array([0.26986039]), array([1.]))
    """,
)
_define(zt.betaincc, _IN_SHAPES, f"dx = -dout * {_DENSITY}")
_define(zt.log_betainc, _IN_SHAPES, f"dx = dout * {_DENSITY} / betainc(a, b, x)")
_define(
    zt.log_betaincc,
    _IN_SHAPES,
    f"dx = -dout * {_DENSITY} / betaincc(a, b, x)",
    example="""
    >>> zt.betaincc(1.0, 2000.0, [0.5]), zt.log_betaincc(1.0, 2000.0, [0.5])
    (array([0.]), array([-1386.29436112]))
    """,
)
_define(
    zt.betaincinv,
    _IMPLICIT,
    "dp = dout / backward.betainc(1, a, b, betaincinv(a, b, p), wrt=2)",
    example="""
    >>> zt.betaincinv(2.0, 1.0, [0.0, 0.25, 1.0])
    array([0. , 0.5, 1. ])
    """,
)
_define(
    zt.betainccinv,
    _IMPLICIT,
    "dq = dout / backward.betaincc(1, a, b, betainccinv(a, b, q), wrt=2)",
)
_define(
    zt.stdtr,
    _IN_FREEDOM,
    f"dt = dout * {_T_DENSITY}",
    example="""
    >>> zt.stdtr([1.0, 5.0, np.inf], 1.0)
    array([0.75      , 0.81839127, 0.84134475])
    """,
)
_define(zt.log_stdtr, _IN_FREEDOM, f"dt = dout * {_T_DENSITY} / stdtr(df, t)")
_define(
    zt.stdtrit,
    "ddf follows from the implicit function theorem.",
    "dp = dout / backward.stdtr(1, df, stdtrit(df, p), wrt=1)",
)
