"""The Bessel functions."""

import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .elementwise import GUARD, d, elementwise

_SCALE = "use the scaled function, such as i0e for i0, or log_iv"


def _order_one_curvature(x: Any, sign: int, order_zero: Any, order_one: Any) -> Any:
    """The second derivative of I1 (a sign of 1) or J1 (-1). Bessel's equation cancels near 0, where
    the power series takes over."""
    near = abs(x) < 1
    small, large = zt.where(near, x, 0), zt.where(near, 1, x)
    square, series = sign * small * small / 4, 0.0
    for k in range(9, 0, -1):
        series = series * square + k * (2 * k + 1) / (math.factorial(k) * math.factorial(k + 1))
    one = order_one(large)
    equation = sign * one + (2 * one / large - order_zero(large)) / large
    return zt.where(near, sign * small * series / 4, equation)


def _y1_curvature(x: Any) -> Any:
    y1 = zt.y1(x)
    return zt.where(zt.isinf(y1), y1, (2 * y1 / x - zt.y0(x)) / x - y1)


elementwise(
    zt.i0,
    lambda x: d(zt.i1, x),
    advice=_SCALE,
    numpy=(np.i0,),
    scipy=("i0",),
    formula="dx = dout * i1(x)",
)
elementwise(
    zt.i1,
    lambda x: _order_one_curvature(x, 1, zt.i0, zt.i1),
    advice=_SCALE,
    scipy=("i1",),
    formula="dx = dout * (i0(x) - i1(x) / x)",
)
elementwise(
    zt.i0e,
    lambda x: d(zt.i1e, x) - d(zt.i0e, abs(x)) + (x == 0),
    note="The gradient at the kink, x = 0, is 0.",
    scipy=("i0e",),
    formula="dx = dout * (i1e(x) - sign(x) * i0e(x))",
    example="""
    >>> zt.i0([1000.0]), zt.i0e([1000.0])
    (array([inf]), array([0.01261724]))
    """,
)
elementwise(
    zt.i1e,
    lambda x: (
        _order_one_curvature(x, 1, zt.i0, zt.i1) * zt.exp(-abs(x))
        - 2 * zt.sign(x) * d(zt.i1e, x)
        - zt.i1e(x)
    ),
    scipy=("i1e",),
    formula="dx = dout * (i0e(x) - i1e(x) / x - sign(x) * i1e(x))",
)
elementwise(
    zt.k0, lambda x: -d(zt.k1, x), advice=GUARD, scipy=("k0",), formula="dx = -dout * k1(x)"
)
elementwise(
    zt.k1,
    lambda x: zt.k1(x) + (zt.k1(x) / abs(x) - d(zt.k1, x)) / abs(x),
    advice=GUARD,
    scipy=("k1",),
    formula="dx = -dout * (k0(x) + k1(x) / x)",
)
elementwise(
    zt.k0e,
    lambda x: d(zt.k0e, x) - d(zt.k1e, x),
    advice=GUARD,
    scipy=("k0e",),
    formula="dx = dout * (k0e(x) - k1e(x))",
)
elementwise(
    zt.k1e,
    lambda x: d(zt.k1e, x) * (1 - 1 / x) - d(zt.k0e, x) + zt.k1e(x) / x / x,
    advice=GUARD,
    scipy=("k1e",),
    formula="dx = dout * (k1e(x) - k0e(x) - k1e(x) / x)",
)
elementwise(zt.j0, lambda x: -d(zt.j1, x), scipy=("j0",), formula="dx = -dout * j1(x)")
elementwise(
    zt.j1,
    lambda x: _order_one_curvature(x, -1, zt.j0, zt.j1),
    scipy=("j1",),
    formula="dx = dout * (j0(x) - j1(x) / x)",
)
elementwise(
    zt.y0, lambda x: -d(zt.y1, x), advice=GUARD, scipy=("y0",), formula="dx = -dout * y1(x)"
)
elementwise(
    zt.y1, _y1_curvature, advice=GUARD, scipy=("y1",), formula="dx = dout * (y0(x) - y1(x) / x)"
)
