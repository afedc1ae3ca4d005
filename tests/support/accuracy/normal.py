import functools

import numpy as np
from mpmath import mp
from scipy import special

from .sweep import Case, with_derivative

# Second derivatives are products of three or four rounded factors.
SECOND_DERIVATIVE_BOUND = 24


def laplace_fraction(x, first):
    """The part first / (x + (first + 1) / (x + ...)) of the fraction for the hazard, at x > 10."""
    return functools.reduce(lambda rest, k: k / (x + rest), range(60, first - 1, -1), 0)


def density(x):
    """Beyond 100 it is 0 in any dtype, and mpmath is slow."""
    return mp.npdf(min(abs(x), 100))


def ndtr(x):
    return mp.ncdf(max(-100, min(100, x)))


def mean_excess(x):
    return laplace_fraction(x, 1) if x > 10 else density(x) / ndtr(-x) - x


def hazard(x):
    return x + mean_excess(x) if x > 10 else density(x) / ndtr(-x)


def log_ndtr(x):
    if x > 0:
        return mp.log1p(-ndtr(-x))
    return -(x**2) / 2 - mp.log(mp.sqrt(2 * mp.pi) * hazard(-x))


def erfcx(x):
    return mp.sqrt(2 / mp.pi) / hazard(mp.sqrt(2) * x)


def erfcx_slope(x):
    return -mp.sqrt(2) * mean_excess(mp.sqrt(2) * x) * erfcx(x)


def erfcx_curvature(x):
    t = mp.sqrt(2) * x
    if t > 10:
        return 2 * erfcx(x) * laplace_fraction(t, 1) * laplace_fraction(t, 2)
    return 2 * erfcx(x) + 2 * x * erfcx_slope(x)


def erfcinv(c):
    """Two steps of Newton's method on the logarithm, from SciPy's estimate."""
    if not 0 < c < 2:
        return {0: mp.inf, 2: -mp.inf}.get(c, mp.nan)
    if c >= 1:
        return -erfcinv(2 - c) if c > 1 else mp.zero
    x = -special.ndtri_exp(float(mp.log(c / 2))) / mp.sqrt(2)
    for _ in range(2):
        tail = mp.erfc(x)
        x += mp.log(tail / c) * tail * mp.exp(x**2) * mp.sqrt(mp.pi) / 2
    return x


def erfinv(y):
    return erfcinv(1 - y) if abs(y) > 1e-20 else y * mp.sqrt(mp.pi) / 2


def cases(op, value, slope, curvature, sample):
    second = Case(op, curvature, sample, SECOND_DERIVATIVE_BOUND, 0, order=2)
    return [*with_derivative(op, value, slope, sample, 4), second]


def quantile_cases(op, quantile, rate, scale, sample):
    """For the inverse of a function whose slope is exp(-rate x^2 / 2) / scale()."""

    def slope(y):
        return scale() * mp.exp(rate * quantile(y) ** 2 / 2)

    return cases(op, quantile, slope, lambda y: rate * quantile(y) * slope(y) ** 2, sample)


def deviations(s):
    edges = np.sqrt(-2 * np.log([s.tiny, float(s.info.smallest_normal), float(s.info.eps)]))
    joins = s.around(0.5449, 20, 55, 2.0**13, 2.0**28, *edges, np.sqrt(s.huge)) * s.signs()
    wide = s.uniform(-1.5 * edges[0], 1.5 * edges[0])
    return s.mix(
        s.anywhere(), s.anywhere(1e-3, 1e9), s.uniform(-2, 2), s.uniform(-9, 9), wide, joins
    )


def probabilities(s):
    near_one = 1 - s.positive(float(s.info.eps) / 4, 1)
    joins = s.around(0.25, 0.5, 1, 0.00062, 0.99938)
    return s.mix(s.uniform(0, 1), s.positive(high=1), s.positive(1e-9, 1), near_one, joins)


def erfinv_arguments(s):
    return s.mix(1 - probabilities(s), s.uniform(0, 1), s.positive(high=2)) * s.signs()


def erfcinv_arguments(s):
    return s.mix(probabilities(s), 2 * probabilities(s))


CASES = [
    *cases("ndtr", ndtr, density, lambda x: -min(max(x, -100), 100) * density(x), deviations),
    *cases(
        "log_ndtr",
        log_ndtr,
        lambda x: hazard(-x),
        lambda x: -hazard(-x) * mean_excess(-min(x, 100)),
        deviations,
    ),
    *cases("erfcx", erfcx, erfcx_slope, erfcx_curvature, deviations),
    *quantile_cases(
        "ndtri",
        lambda p: -mp.sqrt(2) * erfcinv(2 * p),
        1,
        lambda: mp.sqrt(2 * mp.pi),
        probabilities,
    ),
    *quantile_cases("erfinv", erfinv, 2, lambda: mp.sqrt(mp.pi) / 2, erfinv_arguments),
    *quantile_cases("erfcinv", erfcinv, 2, lambda: -mp.sqrt(mp.pi) / 2, erfcinv_arguments),
]
