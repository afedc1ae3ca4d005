"""cdf, sf, logcdf and logsf as one function of which tail is meant, and in which form."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _ops as zt
from ..._composites.piecewise import piecewise, replaced
from .densities import LOG_2

Function = Callable[..., Any]


class Tail(NamedTuple):
    """Its methods give this tail of the standard distributions, to which most others reduce."""

    is_upper: bool
    is_log: bool

    @property
    def opposite(self) -> "Tail":
        return Tail(not self.is_upper, self.is_log)

    def _among(self, cdf: Function, sf: Function, logcdf: Function, logsf: Function) -> Function:
        return (cdf, sf, logcdf, logsf)[self.is_upper + 2 * self.is_log]

    def of_normal(self, z: Any) -> Any:
        return (zt.log_ndtr if self.is_log else zt.ndtr)(-z if self.is_upper else z)

    def of_gamma(self, a: Any, x: Any) -> Any:
        return self._among(zt.gammainc, zt.gammaincc, zt.log_gammainc, zt.log_gammaincc)(a, x)

    def of_beta(self, a: Any, b: Any, x: Any) -> Any:
        return self._among(zt.betainc, zt.betaincc, zt.log_betainc, zt.log_betaincc)(a, b, x)

    def of_pair(self, lower: Any, upper: Any) -> Any:
        """From both probabilities, if neither underflows."""
        own, other = (upper, lower) if self.is_upper else (lower, upper)
        if not self.is_log:
            return own
        return piecewise(own < 0.5, lambda: zt.log(own), lambda: zt.log1p(-other))

    def of_exponential(self, x: Any, log_x: Callable[[], Any] | None = None) -> Any:
        """`log_x` gives log(x), if x may have underflowed."""
        if self.is_upper and self.is_log:
            return -x
        x = replaced(x, x > 1000, 1000)  # which changes nothing, and hides an overflow in x
        if not self.is_log:
            return zt.exp(-x) if self.is_upper else -zt.expm1(-x)

        def usual() -> Any:
            return piecewise(
                x < LOG_2, lambda: zt.log(-zt.expm1(-x)), lambda: zt.log1p(-zt.exp(-x))
            )

        if log_x is None:
            return usual()
        return piecewise(x < 1e-4, lambda: log_x() - x * (1 / 2 - x / 24), usual)


# Quantiles, of the upper tail or of the lower


def normal_quantile(is_upper: bool, q: Any) -> Any:
    return -zt.ndtri(q) if is_upper else zt.ndtri(q)


def exponential_quantile(is_upper: bool, q: Any) -> Any:
    return -(zt.log(q) if is_upper else zt.log1p(-q))


def gamma_quantile(is_upper: bool, a: Any, q: Any) -> Any:
    return (zt.gammainccinv if is_upper else zt.gammaincinv)(a, q)


def beta_quantile(is_upper: bool, a: Any, b: Any, q: Any) -> Any:
    return (zt.betainccinv if is_upper else zt.betaincinv)(a, b, q)
