"""The Box-Cox and Yeo-Johnson transforms, and the log-likelihoods of their parameter.

Both are made of (exp(p t) - 1) / p, for a power p and a logarithm t. SciPy treats p = 0 as a case
of its own, which has no slope in p. Here one formula holds for every p.
"""

import math
from collections.abc import Callable
from typing import Any

from ... import _ops as zt
from ..._composites.piecewise import piecewise, rarely, replaced
from ..._composites.special_functions import boxcox as _boxcox
from ..._composites.special_functions import expm1_quotient
from ..._core.reading import is_masked_array
from ..._core.tracking import stop_gradient
from .._forwarding import from_scipy
from .distribution import evaluate


def _yeo_johnson_parts(x: Any, lmbda: Any) -> tuple[Any, Any, Any]:
    """The sign, p and t. abs(x) would have no slope at 0, where the transform is smooth."""
    is_negative = x < 0
    sign = zt.where(is_negative, -1.0, 1.0)
    return sign, zt.where(is_negative, 2 - lmbda, lmbda), zt.log1p(sign * x)


def _box_cox_parts(x: Any, lmbda: Any) -> tuple[Any, Any, Any]:
    return zt.ones_like(x), lmbda, zt.log(x)


def _log_likelihood(
    name: str,
    parts: Callable[..., Any],
    lmb: Any,
    data: Any,
    axis: Any,
    keepdims: bool,
    nan_policy: str,
) -> Any:
    if nan_policy != "propagate" or is_masked_array(data):
        scipys = from_scipy("scipy.stats", name)
        return scipys(lmb, data, axis=axis, keepdims=keepdims, nan_policy=nan_policy)

    def formula(lmb: Any, data: Any) -> Any:
        sign, p, t = parts(data, zt.reshape(lmb, ()))

        def greatest(x: Any) -> Any:
            return zt.max(stop_gradient(x), axis, keepdims=True, empty=0)

        # If the data have one sign, a shift of t only scales the variance. With p t <= 0 the
        # powers cannot overflow, nor all vanish beside the 1.
        extreme = zt.where(p > 0, greatest(t), -greatest(-t))
        shifted = t - zt.where(greatest(sign) == -greatest(-sign), extreme, 0)
        exponent = p * shifted
        # It keeps its slope, or the second derivative in p would be a difference of squares of t.
        peak = zt.max(exponent, axis, keepdims=True, empty=0)

        def log_spread(y: Any) -> Any:
            return zt.log(zt.var(sign * y, axis, keepdims=True)) / 2

        def scaled_down() -> Any:
            """Data of both signs have no such shift, so their powers are divided by the largest."""
            y = piecewise(
                exponent > 1,
                lambda: (zt.exp(exponent - peak) - zt.exp(-peak)) / p,
                lambda: expm1_quotient(p, shifted) * zt.exp(-peak),
            )
            return log_spread(y) + peak

        spread = rarely(peak > 100, scaled_down, lambda: log_spread(expm1_quotient(p, shifted)))
        total = zt.sum(exponent - t - spread, axis, keepdims=True)
        total = replaced(total, zt.isnan(spread), math.nan)  # as for no data
        return total if keepdims else zt.squeeze(total, axis)

    return evaluate(name, formula, {"lmb": lmb, "data": data})


def boxcox_llf(
    lmb: Any, data: Any, *, axis: Any = 0, keepdims: bool = False, nan_policy: str = "propagate"
) -> Any:
    """The log-likelihood of the scalar `lmb`, if `boxcox(data, lmb)` is normal."""
    return _log_likelihood("boxcox_llf", _box_cox_parts, lmb, data, axis, keepdims, nan_policy)


def yeojohnson_llf(
    lmb: Any, data: Any, *, axis: Any = 0, keepdims: bool = False, nan_policy: str = "propagate"
) -> Any:
    """The log-likelihood of the scalar `lmb`, if `yeojohnson(data, lmb)` is normal."""
    parts = _yeo_johnson_parts
    return _log_likelihood("yeojohnson_llf", parts, lmb, data, axis, keepdims, nan_policy)


def boxcox(
    x: Any, lmbda: Any = None, alpha: Any = None, optimizer: Any = None, **options: Any
) -> Any:
    """(x**lmbda - 1) / lmbda, or log(x) at 0.

    A call without `lmbda`, which searches for the best, is SciPy's. So is one with further options.
    """
    if lmbda is None or options or is_masked_array(x):
        return from_scipy("scipy.stats", "boxcox")(x, lmbda, alpha, optimizer, **options)
    return evaluate("boxcox", _boxcox, {"x": x, "lmbda": lmbda})


def yeojohnson(x: Any, lmbda: Any = None, **options: Any) -> Any:
    """boxcox(1 + x, lmbda), or -boxcox(1 - x, 2 - lmbda) where x is negative.

    A call without `lmbda`, which searches for the best, is SciPy's. So is one with further options.
    """
    if lmbda is None or options or is_masked_array(x):
        return from_scipy("scipy.stats", "yeojohnson")(x, lmbda, **options)

    def formula(x: Any, lmbda: Any) -> Any:
        sign, p, t = _yeo_johnson_parts(x, lmbda)
        return sign * expm1_quotient(p, t)

    return evaluate("yeojohnson", formula, {"x": x, "lmbda": lmbda})
