"""The distributions of counts, for loc = 0. `Univariate` explains the methods."""

from typing import Any

from ... import _ops as zt
from ..._composites.piecewise import rarely
from ..._core.levels import as_tensor
from ..._core.tracking import stop_gradient
from .densities import (
    LARGE,
    are_large,
    log_beta_density,
    log_beta_kernel,
    log_binomial,
    log_multisets,
    log_poisson,
    vanishing_mass,
)
from .distribution import is_count
from .tails import Tail
from .univariate import Discrete


def _is_probability(p: Any) -> Any:
    return (p >= 0) & (p <= 1)


class poisson(Discrete):
    """Poisson's distribution with the mean mu."""

    def _is_valid(self, mu: Any) -> Any:
        return mu >= 0

    def _log_density(self, k: Any, mu: Any) -> Any:
        return log_poisson(k, mu)

    def _vanishing(self, k: Any, mu: Any) -> Any:
        return zt.exp(-mu) * zt.rgamma(k + 1) * mu**k

    def _tail(self, tail: Tail, k: Any, mu: Any) -> Any:
        return tail.opposite.of_gamma(k + 1, mu)


class bernoulli(Discrete):
    """1 with the probability p, and otherwise 0."""

    _high = 1

    def _is_valid(self, p: Any) -> Any:
        return _is_probability(p)

    def _log_density(self, k: Any, p: Any) -> Any:
        return zt.xlogy(k, p) + zt.xlog1py(1 - k, -p)

    def _vanishing(self, k: Any, p: Any) -> Any:
        return zt.where(k == 1, p, 1 - p)

    def _tail(self, tail: Tail, k: Any, p: Any) -> Any:
        return tail.of_pair(1 - p, p) + k  # which is 0 or NaN


class binom(Discrete):
    """The number of successes in n trials, each with the probability p."""

    def _is_valid(self, n: Any, p: Any) -> Any:
        return is_count(n) & _is_probability(p)

    def _support(self, n: Any, p: Any) -> tuple[Any, Any]:
        return 0, n

    def _log_density(self, k: Any, n: Any, p: Any) -> Any:
        return log_binomial(k, stop_gradient(n) - k, p)

    def _vanishing(self, k: Any, n: Any, p: Any) -> Any:
        failures = stop_gradient(n) - k
        return vanishing_mass(log_multisets(failures + 1, k), p**k * (1 - p) ** failures)

    def _tail(self, tail: Tail, k: Any, n: Any, p: Any) -> Any:
        return tail.opposite.of_beta(k + 1, stop_gradient(n) - k, p)


class nbinom(Discrete):
    """The number of failures before n successes with the probability p. n need not be whole."""

    def _is_valid(self, n: Any, p: Any) -> Any:
        return (n > 0) & (p > 0) & (p <= 1)

    def _log_density(self, k: Any, n: Any, p: Any) -> Any:
        return rarely(
            are_large(k, n),
            lambda: log_beta_kernel(n, k, p, 1 - p) - zt.log(k),
            lambda: log_multisets(n, k) + n * zt.log(p) + zt.xlog1py(k, -p),
        )

    def _vanishing(self, k: Any, n: Any, p: Any) -> Any:
        return vanishing_mass(log_multisets(n, k), p**n * (1 - p) ** k)

    def _tail(self, tail: Tail, k: Any, n: Any, p: Any) -> Any:
        return tail.of_beta(n, k + 1, p)


class betabinom(Discrete):
    """The binomial distribution whose p has a beta distribution. Only its pmf is ztensor's."""

    def _is_valid(self, n: Any, a: Any, b: Any) -> Any:
        return is_count(n) & (a > 0) & (b > 0)

    def _support(self, n: Any, a: Any, b: Any) -> tuple[Any, Any]:
        return 0, n

    def _log_density(self, k: Any, n: Any, a: Any, b: Any) -> Any:
        # A quotient of beta functions would cancel, for a large n and near the binomial limit.
        n = stop_gradient(n)

        def by_bayes_rule(k: Any, rest: Any, a: Any, b: Any) -> Any:
            """It holds at any p, and no term is large at the posterior mean."""
            p = zt.maximum(stop_gradient((a + k) / (a + b + n)), 1e-307)
            update = log_beta_density(a, b, p) - log_beta_density(a + k, b + rest, p)
            return log_binomial(k, rest, p) + update

        def by_rarer_outcome() -> Any:
            """The mean of the other may round to 1."""
            is_swapped = a + k > b + (n - k)
            pairs = [(k, n - k), (n - k, k), (a, b), (b, a)]
            return by_bayes_rule(*(as_tensor(zt.where(is_swapped, y, x)) for x, y in pairs))

        def usual() -> Any:
            return log_multisets(a, k) + log_multisets(b, n - k) - log_multisets(a + b, n)

        return rarely(n >= LARGE, by_rarer_outcome, usual)
