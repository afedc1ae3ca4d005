"""The densities of the multinomial, the Dirichlet and the multivariate normal distribution."""

import functools
import math
from typing import Any

import numpy as np

from ... import _ops as zt
from ... import linalg
from ..._composites.lengths import holds
from ..._composites.piecewise import nan_unless, rarely, replaced
from ..._core.tracking import stop_gradient
from ..._primitives.checks import require_all, require_shape
from ..._primitives.matrix_parts import identity_like, mirrored
from .densities import LOG_2PI, log_gamma_density, log_poisson, vanishing_mass
from .distribution import Distribution, Frozen, Function, is_count


def _exp_of(log_density: Function) -> Function:
    return lambda *operands: zt.exp(log_density(*operands))


def _sums_to_one(total: Any, slack: float) -> Any:
    return zt.logical_not(abs(total - 1) > slack)


def _drift(total: Any) -> Any:
    """0, with the derivatives of a sum that is 1 but for rounding."""
    return total - stop_gradient(total)


# Both of these are independent variables given their sum. Written so, they take their accuracy at
# large parameters from Poisson's and the gamma distribution.


def _are_counts(x: Any, n: Any) -> Any:
    return zt.all(is_count(x), -1) & (zt.sum(x, -1) == n)


def _log_multinomial(x: Any, n: Any, p: Any, slack: float) -> Any:
    if not (x.ndim and p.ndim):
        raise ValueError("x and p must have the categories along their last axes")
    require_shape(x.shape[-1:], p.shape[-1:], ValueError, "x has {0[0]} categories, and p {1[0]}")
    x, n = stop_gradient((x, n))
    is_outside = ~_are_counts(x, n)
    terms = log_poisson(replaced(x, is_outside[..., None], 0), n[..., None] * p)
    value = zt.sum(terms, -1) - log_poisson(n, n) + n * _drift(zt.sum(p, -1))
    is_valid = is_count(n) & zt.all(p >= 0, -1) & _sums_to_one(zt.sum(p, -1), slack)
    return nan_unless(is_valid, replaced(value, is_outside, -math.inf))


def _multinomial(x: Any, n: Any, p: Any, slack: float) -> Any:
    """Where a probability of 0 makes it 0, its logarithm has lost the derivatives."""
    value = _log_multinomial(x, n, p, slack)
    x, n = stop_gradient((x, n))

    def vanishing() -> Any:
        return vanishing_mass(zt.lgamma(n + 1) - zt.sum(zt.lgamma(x + 1), -1), zt.prod(p**x, -1))

    return rarely((value == -math.inf) & _are_counts(x, n), vanishing, lambda: zt.exp(value))


class multinomial(Distribution):
    """The counts of n trials by category, along the last axis. Unless p sums to 1 it gives NaN."""

    def __call__(self, n: Any, p: Any, seed: Any = None) -> Frozen:
        return Frozen(self, (n, p), {}, seed=seed)

    def pmf(self, x: Any, n: Any, p: Any) -> Any:
        """The probability of the counts x."""
        return self._evaluate("pmf", _multinomial, {"x": x, "n": n, "p": p}, shares="p")

    def logpmf(self, x: Any, n: Any, p: Any) -> Any:
        """The logarithm of `pmf`. Outside the support it is -inf, and its gradient is 0."""
        return self._evaluate("logpmf", _log_multinomial, {"x": x, "n": n, "p": p}, shares="p")


def _log_dirichlet(x: Any, alpha: Any, slack: float) -> Any:
    if alpha.ndim != 1 or not x.ndim:
        raise ValueError("alpha must be a vector, and x have the components along its first axis")
    count = alpha.shape[0]
    if holds(x.shape[0] + 1 == count):
        x = zt.concat([x, 1 - zt.sum(x, 0, keepdims=True)])
    require_shape(x.shape[:1], [count], ValueError, "x has {0[0]} components, and alpha {1[0]}")
    x, total = zt.moveaxis(x, 0, -1), zt.sum(alpha)
    is_outside = zt.any(x < 0, -1) | ~_sums_to_one(zt.sum(x, -1), slack)
    terms = log_gamma_density(alpha, total * replaced(x, is_outside[..., None], 1))
    constant = (count - 1) * zt.log(total) - log_gamma_density(total, total)
    value = zt.sum(terms, -1) + total * _drift(zt.sum(x, -1)) + constant
    value = replaced(value, is_outside | (value == -math.inf), -math.inf)
    return _squeezed(nan_unless(zt.all(alpha > 0), value))


class dirichlet(Distribution):
    """Dirichlet's distribution. x has a row for each component, and may lack the last."""

    def __call__(self, alpha: Any, seed: Any = None) -> Frozen:
        return Frozen(self, (alpha,), {}, seed=seed)

    def pdf(self, x: Any, alpha: Any) -> Any:
        """The density at x."""
        return self._evaluate("pdf", _exp_of(_log_dirichlet), {"x": x, "alpha": alpha}, shares="x")

    def logpdf(self, x: Any, alpha: Any) -> Any:
        """The logarithm of the density. Off the simplex it is -inf, and its gradient is 0."""
        return self._evaluate("logpdf", _log_dirichlet, {"x": x, "alpha": alpha}, shares="x")


def _squeezed(x: Any) -> Any:
    """SciPy drops every axis of length 1 from these results."""
    return zt.squeeze(x, [i for i, length in enumerate(x.shape) if holds(length == 1)])


# The multivariate normal distribution. Each of these gives -2 times the log-density of the rows.

# SciPy takes an eigenvalue below this share of the largest for 0.
_RANK_TOLERANCE = 1e6 * np.finfo(float).eps


def _deviance_if_diagonal(rows: Any, variances: Any) -> Any:
    require_all(~(variances <= 0), message="the variances in cov must be positive")
    return zt.sum(zt.square(rows) / variances, -1) + zt.sum(zt.log(variances) + LOG_2PI)


def _deviance_if_definite(rows: Any, cov: Any) -> Any:
    try:
        factor = linalg.cholesky(cov)
    except np.linalg.LinAlgError:  # whose message calls the matrix x
        message = "cov must be positive definite, or semidefinite with allow_singular=True"
        raise np.linalg.LinAlgError(message) from None
    whitened = linalg.solve_triangular(factor, rows.mT, lower=True)
    return zt.sum(zt.square(whitened), 0) + zt.sum(2 * zt.log(linalg.diagonal(factor)) + LOG_2PI)


def _deviance_if_singular(rows: Any, cov: Any) -> Any:
    """On the range of cov. It takes no eigenvectors, which equal variances would not determine."""
    cov = mirrored(cov, lower=True)
    values = linalg.eigvalsh(stop_gradient(cov))
    largest = zt.max(abs(values), empty=0)
    cutoff = _RANK_TOLERANCE * largest
    require_all(~(values < -cutoff), message="cov must be positive semidefinite")
    inverse, rank = linalg.pinv(cov, rtol=_RANK_TOLERANCE), zt.sum(values > cutoff)
    onto_kernel, filler = identity_like(cov) - cov @ inverse, zt.where(largest > 0, largest, 1)
    log_determinant = linalg.slogdet(cov / filler + onto_kernel).logabsdet + rank * zt.log(filler)
    deviance = zt.sum((rows @ inverse) * rows, -1) + (log_determinant + rank * LOG_2PI)
    is_off = linalg.vector_norm(stop_gradient(rows @ onto_kernel), -1) > 1e3 * cutoff
    return replaced(deviance, is_off & (rank < cov.shape[0]), math.inf)


def _log_multivariate_normal(allow_singular: bool, x: Any, cov: Any, mean: Any = None) -> Any:
    if cov.ndim > 2:
        raise ValueError(f"cov must be a number, a vector or a matrix, but has rank {cov.ndim}")
    size = mean.size if mean is not None else cov.shape[0] if cov.ndim else 1
    message = "cov has shape {0}, and must have {1} to match the mean"
    require_shape(cov.shape, [size] * cov.ndim, ValueError, message)
    if x.ndim < 2:
        x = zt.reshape(x, (-1, 1) if holds(size == 1) else (1, -1))
    require_shape(x.shape[-1:], [size], ValueError, "x has {0[0]} components, and not {1[0]}")
    rows = zt.reshape(x, (math.prod(x.shape[:-1]), size))
    is_far = zt.any(zt.isinf(rows), -1)
    rows = replaced(rows, is_far[:, None], 0)
    if mean is not None:
        if mean.ndim > 1 and not holds(size == 1):
            raise ValueError(f"mean must be a vector, but has rank {mean.ndim}")
        rows = rows - zt.reshape(mean, -1)
    if cov.ndim < 2:
        cov = zt.broadcast_to(cov, (size,))
    if allow_singular:
        diagonal = identity_like(zt.broadcast_to(cov, (size, size)), bool)
        deviance = _deviance_if_singular(rows, cov if cov.ndim == 2 else zt.where(diagonal, cov, 0))
    else:
        deviance = (_deviance_if_definite if cov.ndim == 2 else _deviance_if_diagonal)(rows, cov)
    return _squeezed(zt.reshape(replaced(deviance / -2, is_far, -math.inf), x.shape[:-1]))


class multivariate_normal(Distribution):
    """The normal distribution of the vectors along x's last axis.

    `cov` is one variance, a vector of them, a matrix of which the lower triangle is read, or a
    `Covariance` of SciPy's. As in SciPy, the result has no axes of length 1.
    """

    def __call__(
        self,
        mean: Any = None,
        cov: Any = 1,
        allow_singular: bool = False,
        seed: Any = None,
        **kwds: Any,
    ) -> Frozen:
        return Frozen(self, (mean, cov, allow_singular), {}, seed=seed, **kwds)

    def _density(self, method: str, x: Any, mean: Any, cov: Any, allow_singular: bool) -> Any:
        if hasattr(cov, "covariance"):
            cov, allow_singular = cov.covariance, cov.rank < cov.shape[-1]
        formula: Function = functools.partial(_log_multivariate_normal, allow_singular)
        operands = {"x": x, "cov": 1 if cov is None else cov}
        operands |= {} if mean is None else {"mean": mean}
        return self._evaluate(method, _exp_of(formula) if method == "pdf" else formula, operands)

    def pdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        """The density at x."""
        return self._density("pdf", x, mean, cov, allow_singular)

    def logpdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        """The logarithm of the density. With `allow_singular`, it is -inf off cov's range."""
        return self._density("logpdf", x, mean, cov, allow_singular)
