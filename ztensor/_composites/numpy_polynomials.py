"""NumPy's polynomials as vectors of coefficients, of which the highest power's comes first."""

import functools
import warnings
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.levels import is_complex
from .._core.tracking import stop_gradient
from .._primitives.checks import require_shape
from .._primitives.markers import with_doubtful_derivative
from .lengths import along, larger, positions, require
from .numpy_arguments import (
    NotNumbers,
    inexact,
    operand,
    placed,
    promoted,
    require_one_example,
    vector,
    viewable,
)
from .numpy_calculus import convolve
from .numpy_linalg import is_readable
from .numpy_shapes import trim_zeros
from .precision import Function


def _coefficients(label: str, p: Any) -> Any:
    if isinstance(p, np.poly1d):
        raise NotNumbers  # since the result would be one too
    return vector(operand(p), label, "a polynomial")


def _lowest_terms(label: str, p: Any, count: int, advice: str) -> Any:
    """NumPy drops leading zeros, and with them goes the derivative in those coefficients."""
    if count == len(p):
        return p
    reason = f"{label} drops a leading coefficient that is zero, and so its derivative; {advice}"
    return with_doubtful_derivative(p, reason=reason)[len(p) - count :]


def _polyval(p: Any, x: Any) -> Any:
    if isinstance(x, np.poly1d):
        raise NotNumbers
    x = operand(x)
    return functools.reduce(lambda y, term: y * x + term, operand(p), zt.zeros_like(x))


def _on_grid(x: Any, y: Any, c: Any) -> Any:
    """np.polynomial's, in which c[i, j] is the coefficient of x**i y**j."""
    for point in map(operand, (x, y)):
        c = inexact(operand(c))
        c = _polyval(zt.expand_dims(c[::-1], range(-point.ndim, 0)), point)
    return c


def _at_points(x: Any, y: Any, c: Any) -> Any:
    x, y = operand(x), operand(y)
    require_shape(x.shape, y.shape, ValueError, "polyval2d: x has the shape {}, and y {}")
    return _polyval(
        _polyval(zt.expand_dims(inexact(operand(c))[::-1, ::-1], range(-x.ndim, 0)), x), y
    )


def _vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    if x.ndim != 1:
        raise ValueError(f"vander: x must be a vector, and has rank {x.ndim}")
    x, count = operand(x, np.promote_types(x.dtype, int)), x.shape[0] if N is None else N
    factors = zt.broadcast_to(x[:, None], (x.shape[0], count))
    powers = zt.cumulative_prod(factors, 1, include_initial=True)[:, :-1]
    return powers if increasing else powers[:, ::-1]


# Arithmetic


def _termwise(op: Function, label: str, p: Any, q: Any) -> Any:
    p, q = _coefficients(label, p), _coefficients(label, q)
    count = larger(p.size, q.size)
    return op(*(zt.concat([zt.zeros_like(x, shape=count - x.size), x]) for x in (p, q)))


def _polymul(p: Any, q: Any) -> Any:
    def factor(x: Any) -> Any:
        x = _coefficients("polymul", x)
        if len(x) == 0:
            return zt.zeros_like(x, shape=1)
        return _lowest_terms("polymul", x, len(trim_zeros(x[:-1], "f")) + 1, "use np.convolve")

    return convolve(factor(p), factor(q))


def _polydiv(p: Any, q: Any) -> Any:
    p, q = map(inexact, promoted(_coefficients("polydiv", p), _coefficients("polydiv", q)))
    require_one_example(p, q)
    count = len(p) - len(q) + 1
    quotient = zt.zeros_like(p, shape=max(count, 1))
    for k in range(count):
        quotient[k] = p[k] / q[0]
        p[k : k + len(q)] -= quotient[k] * q
    # NumPy drops the remainder's leading terms that are close to zero.
    kept = len(p)
    while kept > 1 and abs(p[-kept]) <= 1e-8:
        kept -= 1
    # The terms that the division has cancelled are zero for any p and q.
    remainder = p[-max(kept, len(q) - 1) :]
    advice = "take the remainder as np.polysub(p, np.convolve(quotient, q))"
    return quotient, _lowest_terms("polydiv", remainder, kept, advice)


def _polyder(p: Any, m: int = 1) -> Any:
    require(m >= 0, "polyder: m must not be negative")
    p = _coefficients("polyder", p) if m else viewable(p)
    for _ in range(int(m)):
        p = p[:-1] * positions(1, p.size, p)[::-1]
    return p


def _polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    require(m >= 0, "polyint: m must not be negative")
    p = _coefficients("polyint", p) if m else viewable(p)
    constants = _coefficients("polyint", 0.0 if k is None else k)
    if len(constants) != 1 and len(constants) < m:
        raise ValueError(f"polyint: k must be one constant or {m}, and has {len(constants)}")
    for j in range(int(m)):
        p = zt.concat([p / positions(1, p.size + 1, p)[::-1], constants[j % len(constants), None]])
    return p


# Roots


def _roots_of(p: Any) -> Any:
    """The eigenvalues of the companion matrix."""
    companion = zt.zeros_like(p, shape=(len(p) - 1,) * 2)
    companion[:1] = -p[1:] / p[0]
    return linalg.eigvals(companion + placed(np.eye(len(p) - 1, k=-1, dtype=p.dtype)))


def _roots(p: Any) -> Any:
    p = inexact(vector(operand(p), "roots", "p"))
    p = _lowest_terms("roots", p, len(trim_zeros(p, "f")), "leave it out, or move it from zero")
    if len(p) < 2:
        return zt.zeros_like(p, shape=0, dtype=float)
    roots, known = _roots_of(p), trim_zeros(stop_gradient(p), "b")
    if len(known) < len(p):
        # NumPy puts the roots at 0 last and does not compute them, but they have derivatives too.
        wanted = zt.pad(_roots_of(known), (0, len(p) - len(known)))
        roots = roots[zt.argmin(abs(wanted[:, None] - roots), 1)]
    return roots if is_complex(p) or zt.any(roots.imag) else roots.real.copy()


def _poly(x: Any) -> Any:
    x = inexact(operand(x))
    roots = linalg.eigvals(x) if x.ndim == 2 else vector(x, "poly", "the roots")
    if len(roots) == 0:
        return 1.0
    p = zt.ones_like(roots, shape=1)
    for root in roots:
        p = zt.concat([p[:1], zt.pad(p[1:], (0, 1)) - root * p])
    if is_complex(x):  # NumPy's result is real if the roots come in conjugate pairs
        require_one_example(x)
        if not zt.all(zt.sort(roots) == zt.sort(roots.conj())):
            return p
    return p.real.copy()


# Fitting


def _polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    x, y, count = inexact(operand(x)), inexact(operand(y)), int(deg) + 1
    if x.ndim != 1 or y.ndim not in (1, 2):
        raise TypeError("polyfit: x must be a vector, and y a vector or a matrix")
    require(count > 0, "polyfit: deg must not be negative")
    require(x.size > 0, "polyfit: x is empty")
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    design = _vander(x, count)
    if w is not None:
        w = vector(operand(w), "polyfit", "w")
        require_shape(w.shape, x.shape, ValueError, "polyfit: w has the shape {}, and x {}")
        design, y = design * w[:, None], y * along(w, 0, y.ndim)
    scales = zt.sqrt(zt.sum(design * design, 0))  # columns of one size are better conditioned
    design = design / scales
    p, residuals, rank, singular_values = np.linalg.lstsq(design, y, rcond)
    p = p / along(scales, 0, y.ndim)
    if full:
        return p, residuals, rank, singular_values, rcond
    if is_readable(rank) and rank != count:
        warnings.warn("polyfit: the fit is ill-conditioned", np.exceptions.RankWarning, 6)
    if not cov:
        return p
    spread = linalg.inv(design.T @ design) / linalg.outer(scales, scales)
    spread = spread if y.ndim == 1 else spread[..., None]
    if cov == "unscaled":
        return p, spread
    require(x.size > count, "polyfit: a scaled covariance needs more points than coefficients")
    return p, spread * residuals / (x.size - count)


FUNCTIONS: dict[Any, Function] = {
    np.polyval: _polyval,
    np.polynomial.polynomial.polyval2d: _at_points,
    np.polynomial.polynomial.polygrid2d: _on_grid,
    np.vander: _vander,
    np.polyadd: functools.partial(_termwise, zt.add, "polyadd"),
    np.polysub: functools.partial(_termwise, zt.subtract, "polysub"),
    np.polymul: _polymul,
    np.polydiv: _polydiv,
    np.polyder: _polyder,
    np.polyint: _polyint,
    np.roots: _roots,
    np.poly: _poly,
    np.polyfit: _polyfit,
}
