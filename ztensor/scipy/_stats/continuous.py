"""The continuous distributions, for loc = 0 and scale = 1. `Univariate` explains the methods."""

import functools
import math
from typing import Any

from ... import _ops as zt
from ..._composites.piecewise import piecewise, polynomial, rarely, replaced
from ..._composites.special_functions import f_quantile, f_tail, of_f_variable
from ..._core.tracking import stop_gradient
from .densities import (
    LARGE,
    LOG_2,
    LOG_2PI,
    are_large,
    log1p_square,
    log_beta_density,
    log_beta_kernel,
    log_gamma_density,
    log_gamma_kernel,
)
from .tails import Tail, beta_quantile, exponential_quantile, gamma_quantile, normal_quantile
from .univariate import Continuous

_LOG_PI, _SQRT_2 = math.log(math.pi), math.sqrt(2)


def _mirrored(is_upper: bool, z: Any) -> Any:
    return -z if is_upper else z


# The normal distribution and its relatives


class norm(Continuous):
    """The normal distribution."""

    def _log_density(self, z: Any) -> Any:
        return z * (z * -0.5) - LOG_2PI / 2

    def _tail(self, tail: Tail, z: Any) -> Any:
        return tail.of_normal(z)

    def _quantile(self, is_upper: bool, q: Any) -> Any:
        return normal_quantile(is_upper, q)


class lognorm(Continuous):
    """The distribution of exp(s z), for a standard normal z."""

    _low, _is_open = 0, True

    def _log_density(self, z: Any, s: Any) -> Any:
        log_z = zt.log(z)
        return zt.square(log_z / s) * -0.5 - log_z - (zt.log(s) + LOG_2PI / 2)

    def _tail(self, tail: Tail, z: Any, s: Any) -> Any:
        return tail.of_normal(zt.log(z) / s)

    def _quantile(self, is_upper: bool, q: Any, s: Any) -> Any:
        return zt.exp(s * normal_quantile(is_upper, q))


class halfnorm(Continuous):
    """The distribution of |z|, for a standard normal z."""

    _low = 0

    def _log_density(self, z: Any) -> Any:
        return z * (z * -0.5) + (LOG_2 - _LOG_PI) / 2

    def _tail(self, tail: Tail, z: Any) -> Any:
        def usual() -> Any:
            return tail.of_pair(zt.erf(z / _SQRT_2), 2 * zt.ndtr(-z))

        if tail.is_upper and tail.is_log:
            return piecewise(z > 1, lambda: zt.log_ndtr(-z) + LOG_2, usual)
        return usual()

    def _quantile(self, is_upper: bool, q: Any) -> Any:
        return _SQRT_2 * (zt.erfcinv if is_upper else zt.erfinv)(q)


# Other symmetric distributions

# log(Gamma(h + 1/2) / (Gamma(h) sqrt(h))) for h = df / 2, in the odd powers of 1 / df.
_LOG_PEAK_OF_T = [-1 / 4, 1 / 24, -1 / 20, 17 / 112]


class t(Continuous):
    """Student's t distribution with df degrees of freedom, which may be infinite."""

    def _log_density(self, z: Any, df: Any) -> Any:
        scaled = z * zt.rsqrt(df)
        half_log = rarely(
            abs(scaled) > 1e9,  # where it may have overflowed
            lambda: zt.log(abs(z)) - zt.log(df) / 2,
            lambda: zt.log1p(zt.square(scaled)) / 2,
        )

        def near_normal() -> Any:
            # df half_log, as terms whose derivatives in df do not cancel: w = tanh(w) + the rest.
            finite = replaced(df, df == math.inf, 0)  # there the first term is all of it
            product = piecewise(
                half_log < 1,
                lambda: z * (z / (2 + zt.square(scaled))) + finite * zt.tanhshrink(half_log),
                lambda: finite * half_log,
            )
            peak = polynomial(_LOG_PEAK_OF_T, zt.square(1 / df)) / df - LOG_2PI / 2
            return peak - product - half_log

        def usual() -> Any:
            return -(zt.betaln(df / 2, 0.5) + zt.log(df) / 2) - (df + 1) * half_log

        return rarely(df >= LARGE, near_normal, usual)

    def _tail(self, tail: Tail, z: Any, df: Any) -> Any:
        cdf = zt.log_stdtr if tail.is_log else zt.stdtr
        return cdf(df, _mirrored(tail.is_upper, z))

    def _quantile(self, is_upper: bool, q: Any, df: Any) -> Any:
        return _mirrored(is_upper, zt.stdtrit(df, q))


class cauchy(Continuous):
    """Cauchy's distribution."""

    def _log_density(self, z: Any) -> Any:
        return -_LOG_PI - log1p_square(z)

    def _tail(self, tail: Tail, z: Any) -> Any:
        return tail.of_pair(zt.atan2(1, -z) / math.pi, zt.atan2(1, z) / math.pi)

    def _quantile(self, is_upper: bool, q: Any) -> Any:
        cosine = zt.sin(math.pi * zt.where(q < 0.5, q, 1 - q))
        return _mirrored(is_upper, zt.sin(math.pi * (q - 0.5)) / cosine)


class halfcauchy(Continuous):
    """The distribution of |z|, for a z from Cauchy's."""

    _low = 0

    def _log_density(self, z: Any) -> Any:
        return LOG_2 - _LOG_PI - log1p_square(z)

    def _tail(self, tail: Tail, z: Any) -> Any:
        return tail.of_pair(zt.atan(z) / (math.pi / 2), zt.atan2(1, z) / (math.pi / 2))

    def _quantile(self, is_upper: bool, q: Any) -> Any:
        own, other = zt.sin(math.pi / 2 * q), zt.sin(math.pi / 2 * (1 - q))
        return other / own if is_upper else own / other


class logistic(Continuous):
    """The logistic distribution."""

    def _log_density(self, z: Any) -> Any:
        return zt.log_sigmoid(z) + zt.log_sigmoid(-z)

    def _tail(self, tail: Tail, z: Any) -> Any:
        return (zt.log_sigmoid if tail.is_log else zt.sigmoid)(_mirrored(tail.is_upper, z))

    def _quantile(self, is_upper: bool, q: Any) -> Any:
        return _mirrored(is_upper, zt.logit(q))


class laplace(Continuous):
    """Laplace's distribution. At its kink the log-density has the derivative 0."""

    def _log_density(self, z: Any) -> Any:
        return -LOG_2 - abs(z)

    def _tail(self, tail: Tail, z: Any) -> Any:
        z = _mirrored(tail.is_upper, z)
        is_small = z < 0
        half = zt.exp(zt.where(is_small, z, -z)) / 2  # abs would have no slope at 0
        if tail.is_log:
            return zt.where(is_small, z - LOG_2, zt.log1p(-half))
        return zt.where(is_small, half, 1 - half)

    def _quantile(self, is_upper: bool, q: Any) -> Any:
        depth = zt.log(2 * zt.where(q < 0.5, q, 1 - q))
        return _mirrored(is_upper, zt.where(q < 0.5, depth, -depth))


class uniform(Continuous):
    """The uniform distribution from loc to loc + scale."""

    _low, _high = 0, 1

    def _log_density(self, z: Any) -> Any:
        return z * 0

    def _tail(self, tail: Tail, z: Any) -> Any:
        return tail.of_pair(z, 1 - z)

    def _quantile(self, is_upper: bool, q: Any) -> Any:
        return 1 - q if is_upper else q


class vonmises(Continuous):
    """Von Mises' distribution of an angle. Only its density is ztensor's."""

    def _is_valid(self, kappa: Any) -> Any:
        return kappa >= 0

    def _log_density(self, z: Any, kappa: Any) -> Any:
        # i0e has a kink at 0.
        log_i0e = piecewise(
            kappa < 1, lambda: zt.log(zt.i0(kappa)) - kappa, lambda: zt.log(zt.i0e(kappa))
        )
        return -2 * kappa * zt.square(zt.sin(z / 2)) - (log_i0e + LOG_2PI)


# Functions of an exponential variable


class expon(Continuous):
    """The exponential distribution, whose rate is 1 / scale."""

    _low = 0

    def _log_density(self, z: Any) -> Any:
        return -z

    def _tail(self, tail: Tail, z: Any) -> Any:
        return tail.of_exponential(z)

    def _quantile(self, is_upper: bool, q: Any) -> Any:
        return exponential_quantile(is_upper, q)


class weibull_min(Continuous):
    """Weibull's distribution with the shape c."""

    _low = 0

    def _log_density(self, z: Any, c: Any) -> Any:
        return zt.log(c) + zt.xlogy(c - 1, z) - z**c

    def _tail(self, tail: Tail, z: Any, c: Any) -> Any:
        return tail.of_exponential(z**c, lambda: c * zt.log(z))

    def _quantile(self, is_upper: bool, q: Any, c: Any) -> Any:
        return exponential_quantile(is_upper, q) ** (1 / c)


class gumbel_r(Continuous):
    """Gumbel's distribution of a maximum."""

    def _log_density(self, z: Any) -> Any:
        return -z - zt.exp(-z)

    def _tail(self, tail: Tail, z: Any) -> Any:
        return tail.opposite.of_exponential(zt.exp(-z), lambda: -z)

    def _quantile(self, is_upper: bool, q: Any) -> Any:
        return -zt.log(exponential_quantile(not is_upper, q))


class pareto(Continuous):
    """Pareto's distribution from 1 on, with the exponent b."""

    _low, _inner = 1, 2

    def _log_density(self, z: Any, b: Any) -> Any:
        return zt.log(b) - (b + 1) * zt.log(z)

    def _tail(self, tail: Tail, z: Any, b: Any) -> Any:
        return tail.of_exponential(b * zt.log(z))

    def _quantile(self, is_upper: bool, q: Any, b: Any) -> Any:
        return zt.exp(exponential_quantile(is_upper, q) / b)


# The gamma and beta families


class gamma(Continuous):
    """The gamma distribution with the shape a, whose rate is 1 / scale."""

    _low = 0

    def _log_density(self, z: Any, a: Any) -> Any:
        return log_gamma_density(a, z)

    def _tail(self, tail: Tail, z: Any, a: Any) -> Any:
        return tail.of_gamma(a, z)

    def _quantile(self, is_upper: bool, q: Any, a: Any) -> Any:
        return gamma_quantile(is_upper, a, q)


class invgamma(Continuous):
    """The distribution of 1 / z, for a z from the gamma distribution with the shape a."""

    _low, _is_open = 0, True

    def _log_density(self, z: Any, a: Any) -> Any:
        return rarely(
            a >= LARGE,
            lambda: log_gamma_kernel(a, 1 / z) - zt.log(z),
            lambda: -(a + 1) * zt.log(z) - 1 / z - zt.lgamma(a),
        )

    def _tail(self, tail: Tail, z: Any, a: Any) -> Any:
        if tail.is_upper or not tail.is_log:
            # Below this they are 0 or 1, and the slope of 1 / z would overflow.
            least = stop_gradient(1e-20 / (1 + a))
            z = replaced(z, z < least, least)
        return tail.opposite.of_gamma(a, 1 / z)

    def _quantile(self, is_upper: bool, q: Any, a: Any) -> Any:
        return 1 / gamma_quantile(not is_upper, a, q)


class chi2(Continuous):
    """The chi-squared distribution with df degrees of freedom."""

    _low = 0

    def _log_density(self, z: Any, df: Any) -> Any:
        return log_gamma_density(df / 2, z / 2) - LOG_2

    def _tail(self, tail: Tail, z: Any, df: Any) -> Any:
        return tail.of_gamma(df / 2, z / 2)

    def _quantile(self, is_upper: bool, q: Any, df: Any) -> Any:
        return 2 * gamma_quantile(is_upper, df / 2, q)


class beta(Continuous):
    """The beta distribution with the shapes a and b."""

    _low, _high = 0, 1

    def _log_density(self, z: Any, a: Any, b: Any) -> Any:
        return log_beta_density(a, b, z)

    def _tail(self, tail: Tail, z: Any, a: Any, b: Any) -> Any:
        return tail.of_beta(a, b, z)

    def _quantile(self, is_upper: bool, q: Any, a: Any, b: Any) -> Any:
        return beta_quantile(is_upper, a, b, q)


def _log_f_density(z: Any, a: Any, b: Any) -> Any:
    """For finite a and b, which are half the degrees of freedom."""
    odds = z * (a / b)  # of the beta variable

    def peaked() -> Any:
        value = log_beta_kernel(a, b, odds / (1 + odds), 1 / (1 + odds)) - zt.log(z)
        return replaced(value, z == 0, -math.inf)

    def usual() -> Any:
        powers = piecewise(
            odds < 1,
            lambda: zt.xlogy(a - 1, odds) - (a + b) * zt.log1p(odds),
            lambda: -(b + 1) * zt.log(odds) - (a + b) * zt.log1p(1 / odds),
        )
        return powers + (zt.log(a / b) - zt.betaln(a, b))

    def by_log_odds() -> Any:
        log_odds = zt.log(z) + (zt.log(a) - zt.log(b))
        powers = a * zt.log_sigmoid(log_odds) + b * zt.log_sigmoid(-log_odds)
        return powers - zt.betaln(a, b) - zt.log(z)

    is_out_of_range = (z > 0) & (z < math.inf) & ((odds < 1e-307) | (odds > 1e307))
    return rarely(is_out_of_range, by_log_odds, lambda: rarely(are_large(a, b), peaked, usual))


class f(Continuous):
    """The F distribution with dfn and dfd degrees of freedom. Either may be infinite."""

    _low = 0

    def _log_density(self, z: Any, dfn: Any, dfd: Any) -> Any:
        def by_gamma(a: Any) -> Any:
            value = replaced(log_gamma_density(a, a * z), a * z == math.inf, -math.inf) + zt.log(a)
            is_point_mass = (dfn == math.inf) & ~zt.isnan(z)
            return replaced(value, is_point_mass, zt.where(z == 1, math.inf, -math.inf))

        def by_inverse_gamma(b: Any) -> Any:
            value = log_gamma_density(b, b / z) + zt.log(b) - 2 * zt.log(z)
            return replaced(value, zt.isinf(b / z), -math.inf)

        by_beta = functools.partial(_log_f_density, z)
        return of_f_variable(dfn, dfd, by_beta, by_gamma, by_inverse_gamma)

    def _tail(self, tail: Tail, z: Any, dfn: Any, dfd: Any) -> Any:
        other = tail.opposite
        return f_tail((tail.of_beta, other.of_beta), (tail.of_gamma, other.of_gamma), dfn, dfd, z)

    def _quantile(self, is_upper: bool, q: Any, dfn: Any, dfd: Any) -> Any:
        def sides(quantile: Any) -> Any:
            return functools.partial(quantile, is_upper), functools.partial(quantile, not is_upper)

        return f_quantile(sides(beta_quantile), sides(gamma_quantile), dfn, dfd, q)
