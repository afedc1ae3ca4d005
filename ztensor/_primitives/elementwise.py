"""The second derivatives of the elementwise ops, in terms of ops, which gives the higher orders.

A unary op has a function and a binary one three: for xx, xy and yy, or None where that is zero.
Their operands are Tensors of one shape, all float32 or all float64.
"""

import math
from typing import Any

from .. import _ops as zt
from .. import backward
from .._core.record import KERNELS, OPS

LN2, LN10 = math.log(2), math.log(10)

PIECEWISE_LINEAR = frozenset(
    """add subtract negative abs sign copysign floor ceil round trunc remainder floor_divide maximum
    minimum clip where relu relu6 leaky_relu hardshrink softshrink hardsigmoid hardtanh
    thresholded_relu""".split()  # noqa: SIM905
)


def d(name: str, *operands: Any, wrt: int = 0, **parameters: Any) -> Any:
    """A first derivative, from the op's kernel, which is accurate in the tails."""
    return KERNELS[name](1.0, *operands, wrt=wrt, **parameters)


def times(a: Any, b: Any) -> Any:
    """a b, which is zero wherever a is, even if b is infinite."""
    return backward.multiply(a, a, b, wrt=0)


def _mish(x: Any) -> Any:
    softplus, sigmoid = zt.softplus(x), zt.sigmoid(x)
    bracket = 2 + x * (zt.sigmoid(-x) - 2 * zt.tanh(softplus) * sigmoid)
    return times(d("tanh", softplus) * sigmoid, bracket)


def _gelu(x: Any, approximate: bool = False) -> Any:
    if not approximate:
        return times(zt.exp(-0.5 * x * x) / math.sqrt(2 * math.pi), 2 - x * x)
    # x sigmoid(w), where w is a cubic.
    scale, cubic = math.sqrt(8 / math.pi), 0.044715
    w, slope = scale * x * (1 + cubic * x * x), scale * (1 + 3 * cubic * x * x)
    bracket = 2 * slope + x * (6 * scale * cubic * x - slope * slope * zt.tanh(w / 2))
    return times(d("sigmoid", w), bracket)


def _logaddexp(x: Any, y: Any) -> Any:
    """The product of the two shares, which unlike x - y are defined at equal infinities."""
    return d("logaddexp", x, y) * d("logaddexp", x, y, wrt=1)


def _softplus(x: Any, beta: float = 1.0, threshold: float | None = None) -> Any:
    smooth = beta * d("sigmoid", beta * x)
    return smooth if threshold is None else zt.where(beta * x > threshold, 0, smooth)


def _stanh(x: Any, scale_a: float = 0.67, scale_b: float = 1.7159) -> Any:
    slope = d("stanh", x, scale_a=scale_a, scale_b=scale_b)
    return times(slope, -2 * scale_a * zt.tanh(scale_a * x))


def _unless_vanished(curvature: Any) -> Any:
    """Where an infinite operand makes x**y zero, its derivatives are zero too."""
    return lambda x, y: zt.where((zt.isinf(x) | zt.isinf(y)) & (x**y == 0), 0, curvature(x, y))


def _over_hypot(numerator: Any) -> Any:
    """The numerator is at most 1 in size, even at two infinities, where it has no limit."""
    return lambda x, y: zt.where(zt.isinf(zt.hypot(x, y)), 0, numerator(x, y) / zt.hypot(x, y))


def _except_at_origin(curvature: Any) -> Any:
    return lambda y, x: zt.where((y == 0) & (x == 0), math.nan, curvature(y, x))


def _incomplete_gamma(name: str, sign: int = 1) -> tuple[Any, ...]:
    kernels = (OPS[f"_{name}_{suffix}"] for suffix in ("aa", "ax", "xx"))
    return tuple(k if sign > 0 else lambda a, x, k=k: -k(a, x) for k in kernels)


CURVATURES: dict[str, Any] = {
    "square": lambda x: zt.zeros_like(x) + 2,
    "sqrt": lambda x: -2 * d("sqrt", x) ** 3,
    "rsqrt": lambda x: -1.5 * d("rsqrt", x) / abs(x),
    "reciprocal": lambda x: -2 * d("reciprocal", x) / x,
    "exp": zt.exp,
    "expm1": zt.exp,
    "log": lambda x: -zt.square(d("log", x)),
    "log1p": lambda x: -zt.square(d("log1p", x)),
    "log2": lambda x: -LN2 * zt.square(d("log2", x)),
    "log10": lambda x: -LN10 * zt.square(d("log10", x)),
    "logit": lambda x: (2 * x - 1) * zt.square(d("logit", x)),
    "sin": lambda x: -zt.sin(x),
    "cos": lambda x: -zt.cos(x),
    "tan": lambda x: 2 * zt.tan(x) * d("tan", x),
    "asin": lambda x: x * d("asin", x) ** 3,
    "acos": lambda x: x * d("acos", x) ** 3,
    "atan": lambda x: -2 * times(d("atan", x), x) * d("atan", x),
    "sinh": zt.sinh,
    "cosh": zt.cosh,
    "tanh": lambda x: -2 * zt.tanh(x) * d("tanh", x),
    "asinh": lambda x: -times(d("asinh", x), x) * zt.square(d("asinh", x)),
    "acosh": lambda x: -times(d("acosh", x), x) * zt.square(d("acosh", x)),
    "atanh": lambda x: 2 * x * zt.square(d("atanh", x)),
    "erf": lambda x: -2 * times(d("erf", x), x),
    "erfc": lambda x: -2 * times(d("erfc", x), x),
    "sigmoid": lambda x: -d("sigmoid", x) * zt.tanh(x / 2),
    "log_sigmoid": lambda x: -d("sigmoid", x),
    "silu": lambda x: times(d("sigmoid", x), 2 - x * zt.tanh(x / 2)),
    "mish": _mish,
    "gelu": _gelu,
    "softplus": _softplus,
    "stanh": _stanh,
    "softsign": lambda x: -2 * zt.sign(x) * d("softsign", x) / (1 + abs(x)),
    "tanhshrink": lambda x: 2 * zt.tanh(x) * d("tanh", x),
    "hardswish": lambda x: (zt.zeros_like(x) + (abs(x) < 3)) / 3,
    "selu": lambda x: zt.where(x > 0, 0, d("selu", x)),
    "elu": lambda x, alpha=1.0: zt.where(x > 0, 0, d("elu", x, alpha=alpha)),
    "celu": lambda x, alpha=1.0: zt.where(x > 0, 0, d("celu", x, alpha=alpha) / alpha),
    "lgamma": lambda x: d("digamma", x),
    "digamma": lambda x: d("polygamma", x, n=1),
    "polygamma": lambda x, n: d("polygamma", x, n=n + 1),
    "multiply": (None, lambda x, y: zt.ones_like(x), None),
    "divide": (
        None,
        lambda x, y: d("reciprocal", y),
        lambda x, y: -2 * d("divide", x, y, wrt=1) / y,
    ),
    "pow": (
        _unless_vanished(lambda x, y: times(y, d("pow", x, y - 1))),
        _unless_vanished(lambda x, y: x ** (y - 1) + times(y, d("pow", x, y - 1, wrt=1))),
        _unless_vanished(lambda x, y: times(d("pow", x, y, wrt=1), zt.log(x))),
    ),
    "ldexp": (None, lambda x, y: zt.ldexp(LN2, y), lambda x, y: LN2 * d("ldexp", x, y, wrt=1)),
    "xlogy": (
        None,
        lambda x, y: d("log", y),
        lambda x, y: -times(d("xlogy", x, y, wrt=1), d("log", y)),
    ),
    "logaddexp": (_logaddexp, lambda x, y: -_logaddexp(x, y), _logaddexp),
    "hypot": (
        _over_hypot(lambda x, y: zt.square(d("hypot", x, y, wrt=1))),
        _over_hypot(lambda x, y: -d("hypot", x, y) * d("hypot", x, y, wrt=1)),
        _over_hypot(lambda x, y: zt.square(d("hypot", x, y))),
    ),
    "atan2": (
        _except_at_origin(lambda y, x: 2 * d("atan2", y, x) * d("atan2", y, x, wrt=1)),
        _except_at_origin(
            lambda y, x: zt.square(d("atan2", y, x, wrt=1)) - zt.square(d("atan2", y, x))
        ),
        _except_at_origin(lambda y, x: -2 * d("atan2", y, x) * d("atan2", y, x, wrt=1)),
    ),
    "gammainc": _incomplete_gamma("gammainc"),
    "gammaincc": _incomplete_gamma("gammainc", sign=-1),
    "log_gammainc": _incomplete_gamma("log_gammainc"),
    "log_gammaincc": _incomplete_gamma("log_gammaincc"),
}
