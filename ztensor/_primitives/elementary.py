"""Powers, exponentials, logarithms, and the trigonometric, hyperbolic and error functions."""

import math
from typing import Any

from .. import _ops as zt
from .._core.levels import is_complex
from .._core.record import Rule
from .derivatives import times
from .elementwise import GUARD, OVERFLOW, d, elementwise

LN2, LN10 = math.log(2), math.log(10)

# Powers

_ROOT = (
    "use the square itself rather than the square of its root, hypot or np.linalg.norm for a "
    "length, or leave the element out with where"
)


def _unless_vanished(second: Rule) -> Rule:
    """Where an infinite operand makes x**y zero, its derivatives are zero too."""
    return lambda x, y: zt.where((zt.isinf(x) | zt.isinf(y)) & (x**y == 0), 0, second(x, y))


def _over_hypot(numerator: Rule) -> Rule:
    """The numerator is at most 1 in size, even at two infinities, where it has no limit."""
    return lambda x, y: zt.where(zt.isinf(zt.hypot(x, y)), 0, numerator(x, y) / zt.hypot(x, y))


def _is_origin(x: Any, y: Any) -> Any:
    return zt.equal(zt.hypot(x, y), 0)


elementwise(
    zt.sqrt,
    lambda x: -2 * d(zt.sqrt, x) ** 3,
    advice=_ROOT,
    formula="dx = dout / (2 * sqrt(x))",
    kernel_example="""
    >>> zt.backward.sqrt([1.0, 0.0], [0.0, 0.0])  # a zero dout wins over an infinite slope
    array([inf,  0.])
    """,
)
elementwise(
    zt.rsqrt,
    lambda x: -1.5 * d(zt.rsqrt, x) / (x if is_complex(x) else abs(x)),
    advice=GUARD,
    formula="dx = -dout / (2 * x * sqrt(x))",
)
elementwise(
    zt.reciprocal, lambda x: -2 * d(zt.reciprocal, x) / x, advice=GUARD, formula="dx = -dout / x**2"
)
elementwise(
    zt.pow,
    (
        _unless_vanished(lambda x, y: times(y, d(zt.pow, x, y - 1))),
        _unless_vanished(lambda x, y: x ** (y - 1) + times(y, d(zt.pow, x, y - 1, wrt=1))),
        _unless_vanished(lambda x, y: times(d(zt.pow, x, y, wrt=1), zt.log(x))),
    ),
    advice=_ROOT,
    formula="dx = dout * y * x**(y - 1); dy = dout * x**y * log(x)",
    note="dx is 0 where y = 0, and dy is 0 where x = 0 and y >= 0.",
    example="""
    >>> zt.pow([2, 3], 2), zt.pow([4, 9], 0.5)
    (array([4, 9]), array([2., 3.]))
    """,
)
elementwise(
    zt.ldexp,
    (None, lambda x, y: zt.ldexp(LN2, y), lambda x, y: LN2 * d(zt.ldexp, x, y, wrt=1)),
    advice=OVERFLOW,
    formula="dx = ldexp(dout, y); dy = dout * ldexp(x, y) * log(2)",
    example="""
    >>> zt.ldexp([1e-300, 3.0], [1100, 0.5])
    array([1.35829853e+31, 4.24264069e+00])
    >>> zt.ldexp(np.ones((1, 3)), np.ones((0, 3))).shape
    (0, 3)
    """,
)
elementwise(
    zt.hypot,
    (
        _over_hypot(lambda x, y: zt.square(d(zt.hypot, x, y, wrt=1))),
        _over_hypot(lambda x, y: -d(zt.hypot, x, y) * d(zt.hypot, x, y, wrt=1)),
        _over_hypot(lambda x, y: zt.square(d(zt.hypot, x, y))),
    ),
    tip=_is_origin,
    formula="dx = dout * x / hypot(x, y); dy = dout * y / hypot(x, y)",
    example="""
    >>> zt.hypot([3.0, 3e300], [4.0, 4e300])
    array([5.e+000, 5.e+300])
    """,
)

# Exponentials and logarithms

_LOGARITHM = (
    "write a mixture as zt.logsumexp(x, b=weights), w * log(w) as xlogy(w, w), and "
    "exp(k * log(w)) as w**k"
)


def _both_shares(x: Any, y: Any) -> Any:
    """The product of logaddexp's derivatives, which are defined at equal infinities."""
    return d(zt.logaddexp, x, y) * d(zt.logaddexp, x, y, wrt=1)


elementwise(zt.exp, zt.exp, advice=OVERFLOW, formula="dx = dout * exp(x)")
elementwise(zt.expm1, zt.exp, advice=OVERFLOW, scipy=("expm1",), formula="dx = dout * exp(x)")
elementwise(zt.log, lambda x: -zt.square(d(zt.log, x)), advice=_LOGARITHM, formula="dx = dout / x")
elementwise(
    zt.log1p,
    lambda x: -zt.square(d(zt.log1p, x)),
    advice=_LOGARITHM,
    scipy=("log1p",),
    formula="dx = dout / (1 + x)",
)
elementwise(
    zt.log2,
    lambda x: -LN2 * zt.square(d(zt.log2, x)),
    advice=_LOGARITHM,
    formula="dx = dout / (x * log(2))",
)
elementwise(
    zt.log10,
    lambda x: -LN10 * zt.square(d(zt.log10, x)),
    advice=_LOGARITHM,
    formula="dx = dout / (x * log(10))",
)
elementwise(
    zt.logit,
    lambda x: (2 * x - 1) * zt.square(d(zt.logit, x)),
    advice=GUARD,
    scipy=("logit",),
    formula="dx = dout / (x * (1 - x))",
)
elementwise(
    zt.logaddexp,
    (_both_shares, lambda x, y: -_both_shares(x, y), _both_shares),
    formula="dx = dout * sigmoid(x - y); dy = dout * sigmoid(y - x)",
    example="""
    >>> zt.logaddexp([-1000.0, 1000.0], [-1000.0, 1000.0])
    array([-999.30685282, 1000.69314718])
    """,
)
elementwise(
    zt.xlogy,
    (None, lambda x, y: d(zt.log, y), lambda x, y: -times(d(zt.xlogy, x, y, wrt=1), d(zt.log, y))),
    advice=GUARD,
    scipy=("xlogy",),
    formula="dx = dout * log(y); dy = dout * x / y",
    note="dy is 0 where x = 0.",
    example="""
    >>> zt.xlogy([0.0, 2.0], [0.0, np.e])
    array([0., 2.])
    """,
)
elementwise(
    zt.xlog1py,
    (
        None,
        lambda x, y: d(zt.log1p, y),
        lambda x, y: -times(d(zt.xlog1py, x, y, wrt=1), d(zt.log1p, y)),
    ),
    advice=GUARD,
    scipy=("xlog1py",),
    formula="dx = dout * log1p(y); dy = dout * x / (1 + y)",
    note="dy is 0 where x = 0.",
    example="""
    >>> zt.xlog1py([0.0, 2.0], [-1.0, 1e-20])
    array([0.e+00, 2.e-20])
    """,
)

# Trigonometric functions


def _except_at_origin(second: Rule) -> Rule:
    return lambda y, x: zt.where((y == 0) & (x == 0), math.nan, second(y, x))


elementwise(zt.sin, lambda x: -zt.sin(x), formula="dx = dout * cos(x)")
elementwise(zt.cos, lambda x: -zt.cos(x), formula="dx = -dout * sin(x)")
elementwise(zt.tan, lambda x: 2 * zt.tan(x) * d(zt.tan, x), formula="dx = dout / cos(x)**2")
elementwise(
    zt.asin, lambda x: x * d(zt.asin, x) ** 3, advice=GUARD, formula="dx = dout / sqrt(1 - x**2)"
)
elementwise(
    zt.acos, lambda x: x * d(zt.acos, x) ** 3, advice=GUARD, formula="dx = -dout / sqrt(1 - x**2)"
)
elementwise(
    zt.atan,
    lambda x: -2 * times(d(zt.atan, x), x) * d(zt.atan, x),
    formula="dx = dout / (1 + x**2)",
)
elementwise(
    zt.atan2,
    (
        _except_at_origin(lambda y, x: 2 * d(zt.atan2, y, x) * d(zt.atan2, y, x, wrt=1)),
        _except_at_origin(
            lambda y, x: zt.square(d(zt.atan2, y, x, wrt=1)) - zt.square(d(zt.atan2, y, x))
        ),
        _except_at_origin(lambda y, x: -2 * d(zt.atan2, y, x) * d(zt.atan2, y, x, wrt=1)),
    ),
    tip=_is_origin,
    formula="dy = dout * x / (x**2 + y**2); dx = -dout * y / (x**2 + y**2)",
)

# Hyperbolic functions

elementwise(zt.sinh, zt.sinh, advice=OVERFLOW, formula="dx = dout * cosh(x)")
elementwise(zt.cosh, zt.cosh, advice=OVERFLOW, formula="dx = dout * sinh(x)")
elementwise(
    zt.tanh,
    lambda x: -2 * zt.tanh(x) * d(zt.tanh, x),
    formula="dx = dout / cosh(x)**2",
    kernel_example="""
    >>> zt.backward.tanh(1.0, [10.0, 100.0])  # 1 - tanh(x)**2 has half the digits, then none
    array([8.24461446e-09, 5.53558611e-87])
    """,
)
elementwise(
    zt.asinh,
    lambda x: -times(d(zt.asinh, x), x) * zt.square(d(zt.asinh, x)),
    formula="dx = dout / sqrt(x**2 + 1)",
)
elementwise(
    zt.acosh,
    lambda x: -times(d(zt.acosh, x), x) * zt.square(d(zt.acosh, x)),
    advice=GUARD,
    formula="dx = dout / sqrt(x**2 - 1)",
)
elementwise(
    zt.atanh,
    lambda x: 2 * x * zt.square(d(zt.atanh, x)),
    advice=GUARD,
    formula="dx = dout / (1 - x**2)",
)

# The error function

elementwise(
    zt.erf,
    lambda x: -2 * times(d(zt.erf, x), x),
    scipy=("erf",),
    formula="dx = dout * 2 / sqrt(pi) * exp(-x**2)",
)
elementwise(
    zt.erfc,
    lambda x: -2 * times(d(zt.erfc, x), x),
    scipy=("erfc",),
    formula="dx = -dout * 2 / sqrt(pi) * exp(-x**2)",
)
