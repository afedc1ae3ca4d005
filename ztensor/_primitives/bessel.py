"""The Bessel functions."""

import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.record import Rule
from .elementwise import GUARD, d, elementwise, hessian_kernel

_SCALE = "use the scaled function, i0e or i1e, which cannot overflow"
_LOGARITHM = "log_iv and log_kv do not overflow"


def _j1_curvature(x: Any) -> Any:
    """From Bessel's equation, and from the power series near 0, where that cancels."""
    near = abs(x) < 1
    small, large = zt.where(near, x, 0), zt.where(near, 1, x)
    square, series = -small * small / 4, 0.0
    for k in range(9, 0, -1):
        series = series * square + k * (2 * k + 1) / (math.factorial(k) * math.factorial(k + 1))
    j1 = zt.j1(large)
    return zt.where(near, -small * series / 4, (2 * j1 / large - zt.j0(large)) / large - j1)


def _y1_curvature(x: Any) -> Any:
    y1 = zt.y1(x)
    return zt.where(zt.isinf(y1), y1, (2 * y1 / x - zt.y0(x)) / x - y1)


def _of_real_order(op: Any, formula: str, *relatives: Any, **fields: Any) -> Rule:
    """Defines an op of (v, x), and gives its second derivative in x."""
    second = hessian_kernel(op, *relatives)
    note = "dv has no elementary form; the kernel differentiates the method that gives the value."
    elementwise(op, second, advice=f"{GUARD}; {_LOGARITHM}", note=note, formula=formula, **fields)
    return second[-1]


_of_real_order(zt.iv, "dx = dout * (iv(v + 1, x) + v / x * iv(v, x))", scipy=("iv",))
_ive_xx = _of_real_order(
    zt.ive,
    "dx = dout * (ive(v + 1, x) + (v / x - sign(x)) * ive(v, x))",
    zt.i0e,
    zt.i1e,
    scipy=("ive",),
)
_of_real_order(
    zt.log_iv,
    "dx = dout * (iv(v + 1, x) / iv(v, x) + v / x)",
    example="""
    >>> zt.iv(500.0, [1.0]), zt.log_iv(500.0, [1.0])
    (array([0.]), array([-2957.90354974]))
    """,
)
_of_real_order(zt.kv, "dx = -dout * (kv(v - 1, x) + v / x * kv(v, x))", scipy=("kv",))
_kve_xx = _of_real_order(
    zt.kve, "dx = -dout * (kve(v - 1, x) + (v / x - 1) * kve(v, x))", zt.k0e, zt.k1e, scipy=("kve",)
)
_of_real_order(
    zt.log_kv,
    "dx = -dout * (kv(v - 1, x) / kv(v, x) + v / x)",
    kernel_example="""
    >>> zt.backward.log_kv(1.0, [0.5], [2.0])
    (array([0.20634565]), array([-1.25]))
    """,
)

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
    lambda x: 0.75 * zt.i1(x) + 0.25 * zt.iv(3, x),
    advice=_SCALE,
    scipy=("i1",),
    formula="dx = dout * (i0(x) - i1(x) / x)",
)
elementwise(
    zt.i0e,
    lambda x: _ive_xx(0, x),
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
    lambda x: _ive_xx(1, x),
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
    lambda x: _kve_xx(0, x),
    advice=GUARD,
    scipy=("k0e",),
    formula="dx = dout * (k0e(x) - k1e(x))",
)
elementwise(
    zt.k1e,
    lambda x: _kve_xx(1, x),
    advice=GUARD,
    scipy=("k1e",),
    formula="dx = dout * (k1e(x) - k0e(x) - k1e(x) / x)",
)
elementwise(zt.j0, lambda x: -d(zt.j1, x), scipy=("j0",), formula="dx = -dout * j1(x)")
elementwise(
    zt.j1,
    _j1_curvature,
    scipy=("j1",),
    formula="dx = dout * (j0(x) - j1(x) / x)",
)
elementwise(
    zt.y0, lambda x: -d(zt.y1, x), advice=GUARD, scipy=("y0",), formula="dx = -dout * y1(x)"
)
elementwise(
    zt.y1, _y1_curvature, advice=GUARD, scipy=("y1",), formula="dx = dout * (y0(x) - y1(x) / x)"
)
