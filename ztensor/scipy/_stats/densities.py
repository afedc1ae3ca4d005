"""The log-densities that several distributions share, of Tensors of float64.

With large parameters the usual formulas are small differences of large terms. There these take
Stirling's series and the deviance out by hand (Loader, Fast and accurate computation of binomial
probabilities, 2000). Relative to the larger of 1 and the result, the error is about 1e-13 for
parameters up to 1e4. At 1e12 it is 2e-11, which is less than the effect of rounding a parameter.
"""

import math
from typing import Any

from ... import _ops as zt
from ..._composites.piecewise import polynomial, rarely, replaced
from ..._composites.special_functions import log_ratio

LOG_2, LOG_2PI = math.log(2), math.log(2 * math.pi)

# From here on a parameter counts as large.
LARGE = 200


def _stirling_remainder(x: Any) -> Any:
    """lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2, for a large x."""
    return polynomial([1 / 12, -1 / 360, 1 / 1260], zt.square(1 / x)) / x


def _log_peak(a: Any) -> Any:
    """log(a**a exp(-a) / Gamma(a)), for a large a."""
    return (zt.log(a) - LOG_2PI) / 2 - _stirling_remainder(a)


def log_gamma_kernel(a: Any, x: Any) -> Any:
    """log(x**a exp(-x) / Gamma(a)), for a large a."""
    return _log_peak(a) - (a * log_ratio(a, x) - (a - x))


def log_beta_kernel(a: Any, b: Any, x: Any, y: Any) -> Any:
    """log(x**a y**b / B(a, b)), for large a and b and y = 1 - x."""
    n, gap = a + b, a * y - b * x
    deviance = a * log_ratio(a, n * x, gap) + b * log_ratio(b, n * y, -gap)
    return _log_peak(a) + _log_peak(b) - _log_peak(n) - deviance


def are_large(a: Any, b: Any) -> Any:
    return (a >= LARGE) & (b >= LARGE)


def log_gamma_density(a: Any, x: Any) -> Any:
    return rarely(
        a >= LARGE,
        lambda: replaced(log_gamma_kernel(a, x) - zt.log(x), x == 0, -math.inf),
        lambda: zt.xlogy(a - 1, x) - x - zt.lgamma(a),
    )


def log_poisson(k: Any, mean: Any) -> Any:
    return rarely(
        k >= LARGE,
        lambda: log_gamma_kernel(k, mean) - zt.log(k),
        lambda: zt.xlogy(k, mean) - mean - zt.lgamma(k + 1),
    )


def log_multisets(a: Any, k: Any) -> Any:
    """log(Gamma(a + k) / (Gamma(a) k!)), for a count k."""
    is_zero = k == 0
    k = replaced(k, is_zero, 1)
    return replaced(-zt.log(k) - zt.betaln(a, k), is_zero, 0)


def log_beta_density(a: Any, b: Any, x: Any) -> Any:
    def peaked() -> Any:
        spread = x * (1 - x)
        return replaced(log_beta_kernel(a, b, x, 1 - x) - zt.log(spread), spread == 0, -math.inf)

    def usual() -> Any:
        return zt.xlogy(a - 1, x) + zt.xlog1py(b - 1, -x) - zt.betaln(a, b)

    return rarely(are_large(a, b), peaked, usual)


def vanishing_mass(log_factor: Any, powers: Any) -> Any:
    """exp(log_factor) times powers that are 0, where the factor must not overflow."""
    return zt.exp(replaced(log_factor, log_factor > 700, 700)) * powers


def log_binomial(k: Any, failures: Any, p: Any) -> Any:
    fewer, more = zt.minimum(k, failures), zt.maximum(k, failures)
    return rarely(
        are_large(k, failures),
        lambda: log_beta_kernel(k, failures, p, 1 - p) + zt.log(1 / k + 1 / failures),
        lambda: log_multisets(more + 1, fewer) + zt.xlogy(k, p) + zt.xlog1py(failures, -p),
    )


def log1p_square(x: Any) -> Any:
    """log(1 + x**2), also where the square overflows."""
    return rarely(abs(x) > 1e9, lambda: 2 * zt.log(abs(x)), lambda: zt.log1p(zt.square(x)))
