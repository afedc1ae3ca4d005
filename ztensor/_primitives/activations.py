"""The activations of neural networks."""

import math
from typing import Any

from .. import _ops as zt
from . import masks
from .derivatives import times
from .elementwise import OVERFLOW, ZERO, d, elementwise
from .masks import Call, Mask

# Piecewise polynomials


def _hardswish_mask(live: Mask, i: int, call: Call) -> Mask:
    """Its slope is also 0 at its minimum, which is no selection."""
    return masks.both(live, masks.simplified(zt.greater(call.operands[0], -3)))


elementwise(
    zt.relu,
    ZERO,
    selects=True,
    formula="dx = dout * (x > 0)",
    example="""
    >>> zt.relu([-1.0, 2.0, np.nan])
    array([ 0.,  2., nan])
    """,
)
elementwise(zt.relu6, ZERO, selects=True, formula="dx = dout * ((0 < x) & (x < 6))")
elementwise(
    zt.leaky_relu,
    ZERO,
    selects=True,
    formula="dx = dout * where(x > 0, 1, negative_slope)",
    example="""
    >>> zt.leaky_relu([-2.0, 3.0], negative_slope=0.1)
    array([-0.2,  3. ])
    """,
)
elementwise(zt.thresholded_relu, ZERO, selects=True, formula="dx = dout * (x > threshold)")
elementwise(zt.hardtanh, ZERO, selects=True, formula="dx = dout * ((min < x) & (x < max))")
elementwise(
    zt.hardsigmoid,
    ZERO,
    selects=True,
    formula="dx = dout * slope * (abs(slope * x + offset - 1 / 2) < 1 / 2)",
)
elementwise(zt.hardshrink, ZERO, selects=True, formula="dx = dout * (abs(x) > threshold)")
elementwise(zt.softshrink, ZERO, selects=True, formula="dx = dout * (abs(x) > threshold)")
elementwise(
    zt.hardswish,
    lambda x: (zt.zeros_like(x) + (abs(x) < 3)) / 3,
    selects=True,
    mask=_hardswish_mask,
    formula="dx = dout * where(x <= -3, 0, where(x >= 3, 1, x / 3 + 1 / 2))",
)

# Smooth ones


def _mish(x: Any) -> Any:
    softplus, sigmoid = zt.softplus(x), zt.sigmoid(x)
    bracket = 2 + x * (zt.sigmoid(-x) - 2 * zt.tanh(softplus) * sigmoid)
    return times(d(zt.tanh, softplus) * sigmoid, bracket)


def _gelu(x: Any, approximate: bool = False) -> Any:
    if not approximate:
        return times(zt.exp(-0.5 * x * x) / math.sqrt(2 * math.pi), 2 - x * x)
    # x sigmoid(w), where w is a cubic.
    scale, cubic = math.sqrt(8 / math.pi), 0.044715
    w, slope = scale * x * (1 + cubic * x * x), scale * (1 + 3 * cubic * x * x)
    bracket = 2 * slope + x * (6 * scale * cubic * x - slope * slope * zt.tanh(w / 2))
    return times(d(zt.sigmoid, w), bracket)


def _softplus(x: Any, beta: float = 1.0, threshold: float | None = None) -> Any:
    smooth = beta * d(zt.sigmoid, beta * x)
    return smooth if threshold is None else zt.where(beta * x > threshold, 0, smooth)


def _stanh(x: Any, scale_a: float = 0.67, scale_b: float = 1.7159) -> Any:
    slope = d(zt.stanh, x, scale_a=scale_a, scale_b=scale_b)
    return times(slope, -2 * scale_a * zt.tanh(scale_a * x))


elementwise(
    zt.sigmoid,
    lambda x: -d(zt.sigmoid, x) * zt.tanh(x / 2),
    scipy=("expit",),
    formula="dx = dout * sigmoid(x) * sigmoid(-x)",
)
elementwise(
    zt.log_sigmoid,
    lambda x: -d(zt.sigmoid, x),
    scipy=("log_expit",),
    formula="dx = dout * sigmoid(-x)",
)
elementwise(
    zt.silu,
    lambda x: times(d(zt.sigmoid, x), 2 - x * zt.tanh(x / 2)),
    formula="dx = dout * sigmoid(x) * (1 + x * sigmoid(-x))",
    example="""
    >>> zt.silu([-np.inf, 0.0, 1.0])
    array([-0.        ,  0.        ,  0.73105858])
    """,
)
elementwise(
    zt.mish,
    _mish,
    formula="dx = dout * (tanh(softplus(x)) + x * sigmoid(x) / cosh(softplus(x))**2)",
)
elementwise(
    zt.gelu,
    _gelu,
    formula="dx = dout * (erfc(-x / sqrt(2)) / 2 + x * exp(-x**2 / 2) / sqrt(2 * pi))",
    note="With `approximate` it is the derivative of that approximation.",
    example="""
    >>> zt.gelu([-1.0, 1.0]), zt.gelu([-1.0, 1.0], approximate=True)
    (array([-0.15865525,  0.84134475]), array([-0.15880801,  0.84119199]))
    """,
)
elementwise(
    zt.softplus,
    _softplus,
    formula="dx = dout * sigmoid(beta * x)",
    note="Where beta * x is above a given `threshold`, dx = dout.",
    example="""
    >>> zt.softplus([-700.0, 0.0, 700.0])
    array([9.85967654e-305, 6.93147181e-001, 7.00000000e+002])
    """,
)
elementwise(zt.stanh, _stanh, formula="dx = dout * scale_a * scale_b / cosh(scale_a * x)**2")
elementwise(
    zt.softsign,
    lambda x: -2 * zt.sign(x) * d(zt.softsign, x) / (1 + abs(x)),
    formula="dx = dout / (1 + abs(x))**2",
)
elementwise(
    zt.tanhshrink,
    lambda x: 2 * zt.tanh(x) * d(zt.tanh, x),
    formula="dx = dout * tanh(x)**2",
    example="""
    >>> zt.tanhshrink([3e-10])  # x - np.tanh(x) is 0
    array([9.e-30])
    """,
)
elementwise(
    zt.selu,
    lambda x: zt.where(x > 0, 0, d(zt.selu, x)),
    formula="dx = dout * 1.0507009873554805 * where(x > 0, 1, 1.6732632423543772 * exp(x))",
)
elementwise(
    zt.elu,
    lambda x, alpha=1.0: zt.where(x > 0, 0, d(zt.elu, x, alpha=alpha)),
    formula="dx = dout * where(x > 0, 1, alpha * exp(x))",
)
elementwise(
    zt.celu,
    lambda x, alpha=1.0: zt.where(x > 0, 0, d(zt.celu, x, alpha=alpha) / alpha),
    advice=OVERFLOW,
    formula="dx = dout * where(x > 0, 1, exp(x / alpha))",
)
