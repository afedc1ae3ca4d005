"""The normal distribution's functions, and the error functions that share their methods."""

import math
from typing import Any

from .. import _ops as zt
from .. import backward
from .._core.record import Rule
from .._ztensor import namespaces
from .derivatives import times
from .elementwise import GUARD, d, elementwise

# With the hazard h(x) = phi(x) / ndtr(-x), this is h(x) - x, and h' = h (h - x).
_excess = namespaces["ztensor"]["_normal_mean_excess"]


def _excess_curvature(x: Any) -> Any:
    r = _excess(x)
    return zt.where(zt.isinf(x), 0, times(d(zt.log_ndtr, -x), r * r + d(_excess, x)))


def _ndtr_curvature(x: Any) -> Any:
    """The factor goes in as dout, since the density underflows first. Beyond 100 it is 0."""
    return backward.ndtr(-zt.clip(x, -100, 100), x)


def _log_ndtr_curvature(x: Any) -> Any:
    """Beyond these bounds it is -1 and 0."""
    held = zt.clip(x, -1e10, 100)
    return backward.log_ndtr(-_excess(-held), held)


def _erfcx_curvature(x: Any) -> Any:
    """erfcx(x) is a multiple of 1 / h(sqrt(2) x)."""
    t = math.sqrt(2) * x
    return 2 * (zt.square(_excess(t)) - d(_excess, t)) * zt.erfcx(x)


def _quantile_curvature(op: Any, rate: float) -> Rule:
    """For the inverse of a function whose slope is a multiple of exp(-rate x**2 / 2)."""
    return lambda y: rate * op(y) * zt.square(d(op, y))


elementwise(_excess, _excess_curvature)
elementwise(
    zt.ndtr,
    _ndtr_curvature,
    scipy=("ndtr",),
    formula="dx = dout * exp(-x**2 / 2) / sqrt(2 * pi)",
)
elementwise(
    zt.log_ndtr,
    _log_ndtr_curvature,
    scipy=("log_ndtr",),
    formula="dx = dout * sqrt(2 / pi) / erfcx(-x / sqrt(2))",
    example="""
    >>> zt.log_ndtr([-1e5, 10.0])
    array([-5.00000001e+09, -7.61985302e-24])
    """,
)
elementwise(
    zt.ndtri,
    _quantile_curvature(zt.ndtri, 1),
    advice=GUARD,
    scipy=("ndtri",),
    formula="dp = dout * sqrt(2 * pi) * exp(ndtri(p)**2 / 2)",
    example="""
    >>> zt.ndtri([0.0, 1e-300, 0.975])
    array([        -inf, -37.0470963 ,   1.95996398])
    """,
)
elementwise(
    zt.erfcx,
    _erfcx_curvature,
    advice="use log_ndtr, which cannot overflow there",
    scipy=("erfcx",),
    formula="dx = dout * (2 * x * erfcx(x) - 2 / sqrt(pi))",
)
elementwise(
    zt.erfinv,
    _quantile_curvature(zt.erfinv, 2),
    advice=GUARD,
    scipy=("erfinv",),
    formula="dy = dout * sqrt(pi) / 2 * exp(erfinv(y)**2)",
)
elementwise(
    zt.erfcinv,
    _quantile_curvature(zt.erfcinv, 2),
    advice=GUARD,
    scipy=("erfcinv",),
    formula="dy = -dout * sqrt(pi) / 2 * exp(erfcinv(y)**2)",
)
