"""The truncated normal distribution, whose interval may be narrow, infinite or far in a tail."""

import math
from typing import Any, NamedTuple

import numpy as np

from ... import _ops as zt
from ..._composites.piecewise import piecewise, rarely, replaced
from ..._composites.special_functions import ndtri_exp
from ..._core.tracking import stop_gradient
from .densities import LOG_2
from .tails import Tail
from .univariate import Continuous

_SQRT_2, _SQRT_HALF_PI = math.sqrt(2), math.sqrt(math.pi / 2)

# Gauss's rule integrates the density to 1 ULP if its logarithm changes by less than this.
_NARROW = 0.25
_NODES, _WEIGHTS = (x.tolist() for x in np.polynomial.legendre.leggauss(6))


def _mode(a: Any, b: Any) -> Any:
    return zt.clip(zt.zeros_like(a), *stop_gradient((a, b)))


def _finite(a: Any, b: Any) -> tuple[Any, Any]:
    """A distant bound moves in to where it still cuts off less than any float can show."""
    far = 40 + 2 * abs(_mode(a, b))
    return replaced(a, a < -far, -far), replaced(b, b > far, far)


def _drop(z: Any, start: Any) -> Any:
    """By how much the log-density at z is below that at `start`."""
    return (z - start) * ((z + start) / 2)


class _Mass(NamedTuple):
    """The integral of exp(-z**2 / 2) over an interval: exp(log_width - anchor**2 / 2).

    The anchor is where the density is about its greatest, so the squares cancel before rounding.
    """

    anchor: Any
    log_width: Any


def _mass(a: Any, b: Any) -> _Mass:
    a, b = _finite(a, b)
    is_mirrored = a + b < 0
    a, b = zt.where(is_mirrored, -b, a), zt.where(is_mirrored, -a, b)
    is_narrow, is_in_tail = (b - a) * zt.maximum(b, 1) < _NARROW, a > 0

    def by_quadrature() -> Any:
        radius = (b - a) / 2
        steps = (radius * (1 + node) for node in _NODES)
        heights = (zt.exp(-step * (a + step / 2)) for step in steps)
        return radius * sum(w * height for w, height in zip(_WEIGHTS, heights, strict=True))

    def in_tail() -> Any:
        beyond = zt.exp(-_drop(b, a)) * zt.erfcx(b / _SQRT_2)
        return _SQRT_HALF_PI * (zt.erfcx(a / _SQRT_2) - beyond)

    def across_zero() -> Any:
        return _SQRT_HALF_PI * (zt.erf(b / _SQRT_2) - zt.erf(a / _SQRT_2))

    width = rarely(is_narrow, by_quadrature, lambda: piecewise(is_in_tail, in_tail, across_zero))
    return _Mass(zt.where(is_narrow | is_in_tail, a, 0), zt.log(width))


def _lower_quantile(a: Any, b: Any, below: Any, above: Any) -> Any:
    """The z < 0 with ndtr(z) = above ndtr(a) + below ndtr(b)."""
    log_a, log_b = zt.log_ndtr(a), zt.log_ndtr(b)
    return ndtri_exp(log_b + zt.log(below + above * zt.exp(log_a - log_b)))


class truncnorm(Continuous):
    """The standard normal distribution, given that a <= z <= b. Either bound may be infinite."""

    def _is_valid(self, a: Any, b: Any) -> Any:
        return a < b

    def _support(self, a: Any, b: Any) -> tuple[Any, Any]:
        return a, b

    def _log_density(self, z: Any, a: Any, b: Any) -> Any:
        whole = _mass(a, b)
        return -_drop(z, whole.anchor) - whole.log_width

    def _tail(self, tail: Tail, z: Any, a: Any, b: Any) -> Any:
        whole = _mass(a, b)

        def log_share(is_upper: bool) -> Any:
            part = _mass(z, b) if is_upper else _mass(a, z)
            return part.log_width - whole.log_width - _drop(part.anchor, whole.anchor)

        def from_other() -> Any:
            other = zt.exp(log_share(not tail.is_upper))
            return zt.log1p(-other) if tail.is_log else 1 - other

        own = log_share(tail.is_upper)
        return piecewise(own < -LOG_2, lambda: own if tail.is_log else zt.exp(own), from_other)

    def _quantile(self, is_upper: bool, q: Any, a: Any, b: Any) -> Any:
        below, above = (1 - q, q) if is_upper else (q, 1 - q)
        end = zt.where(below == 0, a, b)
        # The density at such an end is too small for the formulas.
        is_remote_end = ((below == 0) | (above == 0)) & (_drop(end, _mode(a, b)) > 200)
        a, b = _finite(a, b)
        erf = above * zt.erf(a / _SQRT_2) + below * zt.erf(b / _SQRT_2)

        def in_tail() -> Any:
            return piecewise(
                erf < 0,
                lambda: _lower_quantile(a, b, below, above),
                lambda: -_lower_quantile(-b, -a, above, below),
            )

        z = piecewise(abs(erf) < 0.5, lambda: _SQRT_2 * zt.erfinv(erf), in_tail)
        # Rounding must not take z out of the interval.
        inside = zt.where(below == 0, a, zt.where(above == 0, b, zt.clip(z, a, b)))
        return replaced(stop_gradient(inside) + (z - stop_gradient(z)), is_remote_end, end)
