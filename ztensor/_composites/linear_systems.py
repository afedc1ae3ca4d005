"""Triangular systems, least squares and the rank."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _ops as zt
from .._core.devices import device_of, move
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor, known_shape
from .._core.tracking import stop_gradient
from .._primitives.derivatives import conjugated
from .._primitives.factorisation import epsilon_of
from .._primitives.matrix_parts import adjoint, identity_like, real_part, substitute
from .._primitives.pseudoinverse import as_pseudoinverse, finite_values
from .._primitives.singular_values import svd, svdvals
from .composite import composite
from .matrix_arguments import (
    as_columns,
    as_flag,
    as_inexact,
    as_matrices,
    chosen,
    common_dtype,
    narrowed,
    widened,
)
from .precision import exponent_of, scaled

# Triangular systems


class _System(NamedTuple):
    """The matrices and the right-hand sides as columns, both in the working precision."""

    a: Any
    b: Any
    dtype: Any
    is_vector: bool

    def result(self, x: Any) -> Any:
        return narrowed(x[..., 0] if self.is_vector else x, self.dtype)


def _system(label: str, a: Any, b: Any) -> _System:
    b = as_inexact(b)
    dtype, columns = common_dtype(a, b), as_columns(label, b, a)
    return _System(widened(a, dtype), widened(columns, dtype), dtype, b.ndim == 1)


@composite(
    "ztensor.linalg",
    note="Without `trans`, db solves the transposed system for dout, and da is the part of\n"
    "-db @ x.mT that was read.",
)
def solve_triangular(
    a: Any,
    b: Any,
    /,
    *,
    trans: Literal[0, 1, 2, "N", "T", "C"] = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
) -> Any:
    """The x with a @ x = b, for the upper or the lower triangle of a, by substitution.

    `trans` 1 or "T" solves with that triangle's transpose, and 2 or "C" with its adjoint.
    `unit_diagonal` takes the diagonal for ones; otherwise a 0 on it is a LinAlgError. b is read as
    in `solve`, and a 0 x 0 system has an empty solution.

    >>> zt.linalg.solve_triangular([[2.0, 0.0], [1.0, 1.0]], [4.0, 5.0], lower=True)
    array([2., 3.])
    """
    trans = chosen("trans", trans, {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2})
    lower = as_flag("lower", lower) != bool(trans)
    system = _system("solve_triangular", as_matrices("solve_triangular", a, "a", is_square=True), b)
    a = system.a if trans == 0 else system.a.mT if trans == 1 else adjoint(system.a)
    if as_flag("unit_diagonal", unit_diagonal):
        a = zt.where(identity_like(a, bool), 1, a)
    return system.result(substitute(a, system.b, lower=lower, singular="raise"))


def _without_pair(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """SciPy's first argument is the pair (c, lower)."""
    pair = args[0] if args and isinstance(args[0], tuple | list) else ()
    if len(pair) == 2 and isinstance(pair[1], int | np.bool_) and "lower" not in kwargs:
        return (pair[0], *args[1:]), kwargs | {"lower": pair[1]}
    return args, kwargs


@composite(
    "ztensor.linalg",
    rewrite=_without_pair,
    note="It is that of the two triangular systems, in the triangle of c that was read.",
)
def cho_solve(c: Any, b: Any, /, *, lower: bool) -> Any:
    """The x with a @ x = b, from Cholesky's lower or upper factor c of a.

    SciPy's `cho_solve((c, lower), b)` means the same. b is read as in `solve`, and a 0 x 0 system
    has an empty solution.

    >>> zt.linalg.cho_solve((zt.linalg.cholesky([[4.0, 2.0], [2.0, 2.0]]), True), [8.0, 6.0])
    array([1., 2.])
    """
    system = _system("cho_solve", as_matrices("cho_solve", c, "c", is_square=True), b)
    factor = system.a if as_flag("lower", lower) else adjoint(system.a)
    halfway = substitute(factor, system.b, lower=True, singular="raise")
    return system.result(substitute(adjoint(factor), halfway, lower=False, singular="raise"))


# Least squares


def default_rtol(x: Any) -> Any:
    rows, columns = x.shape[-2:]
    return (rows + columns + abs(rows - columns)) // 2 * epsilon_of(x)


def _as_tolerance(name: str, value: Any, values: Any) -> Any:
    """One for each matrix, as a column beside its singular values."""
    if type(value) is float:
        return value
    array = as_tensor(zt.expand_dims(as_one_array(value), -1))
    if isinstance(value, int | np.generic | list | tuple):  # which are on no device
        array = move(array, to=device_of(values))
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, not {array.dtype}")
    return zt.astype(stop_gradient(array), values.dtype)


def _cutoff(x: Any, values: Any, rtol: Any) -> Any:
    factor = default_rtol(x) if rtol is None else _as_tolerance("rtol", rtol, values)
    return values[..., :1] * factor


class _Inversion(NamedTuple):
    """pinv(x), which is right @ left. Only `inverse` has derivatives."""

    inverse: Any
    right: Any
    left: Any
    is_kept: Any


def _inverted(x: Any, factors: Any, rtol: Any) -> _Inversion:
    s, u, vh = stop_gradient(factors)
    is_kept = (s > _cutoff(x, s, rtol)) & (s > 0)
    right = adjoint(vh) * zt.where(is_kept, 1 / s, 0)[..., None, :]
    dropped = zt.where(is_kept | (s <= _cutoff(x, s, None)), 0, s)[..., None, :]
    # The rules multiply up to four inverses, so they get a matrix of a size near 1.
    is_empty = 0 in known_shape(s)
    exponent = 0 if is_empty else exponent_of(zt.max(s[..., None], -2, keepdims=True, empty=0))
    x, dropped = scaled(x, -exponent), scaled(dropped, -exponent)
    inverse = as_pseudoinverse(scaled(right @ adjoint(u), exponent), x, dropped)
    return _Inversion(scaled(inverse, -exponent), right, adjoint(u), is_kept)


@composite(
    "ztensor.linalg",
    note="With Y = pinv(x), and at a constant rank, dx = -Y.mT @ dout @ Y.mT\n"
    "+ (I - x @ Y) @ dout.mT @ Y @ Y.mT + Y.mT @ Y @ dout.mT @ (I - Y @ x).",
)
def pinv(x: Any, /, *, rtol: Any = None) -> Any:
    """The pseudoinverse of each matrix. That of an empty m x n one is n x m.

    Singular values up to `rtol` times the largest count as 0. It may be an array that broadcasts
    against the batch, and is max(m, n) times the working precision's epsilon by default.

    >>> zt.linalg.pinv([[2.0, 0.0], [0.0, 0.0], [0.0, 0.0]]).tolist()
    [[0.5, 0.0, 0.0], [0.0, 0.0, 0.0]]
    """
    x = as_matrices("pinv", x)
    wide = widened(x)
    return narrowed(_inverted(wide, svd(stop_gradient(wide)), rtol).inverse, x.dtype)


@composite(
    "ztensor.linalg",
    note="`dout` has four parts, like the result. The solution's gradient is that of pinv(a) @ b.",
)
def lstsq(a: Any, b: Any, /, *, rcond: Any = None) -> Any:
    """(x, residuals, rank, singular values), for the shortest x that minimises |a @ x - b|.

    `rcond` is `pinv`'s rtol, and b is read as in `solve`. The residuals are the sums of squares,
    one for each right-hand side, at any rank. An empty a gives zeros for x.

    >>> zt.linalg.lstsq([[1.0], [1.0]], [1.0, 3.0])[0].round(12)
    array([2.])
    """
    system = _system("lstsq", as_matrices("lstsq", a, "a"), b)
    a, b = system.a, system.b
    factors = svd(a)
    inverse, right, left, is_kept = _inverted(a, factors, rcond)
    rank = zt.sum(is_kept, -1)
    x = right @ (left @ stop_gradient(b))
    # pinv(a) @ b has the derivatives, but would round far more. Those of its part in the misfit
    # lose only what the problem does, and at full rank the other part is the constant x.
    fitted = a @ x
    is_full = zt.expand_dims(rank == a.shape[-1], (-2, -1))
    product = inverse @ (b - fitted) + zt.where(is_full, 0, inverse @ fitted)
    x = x + (product - stop_gradient(product))
    misfit = b - a @ x
    residuals = zt.sum(real_part(conjugated(misfit) * misfit), -2)
    residuals, values = (narrowed(y, system.dtype) for y in (residuals, factors[0]))
    return system.result(x), residuals, rank, values


def rank_above(x: Any, *, rtol: Any = None, tol: Any = None) -> Any:
    x = stop_gradient(widened(as_matrices("matrix_rank", x)))
    values = finite_values(svdvals(x)[0])
    cutoff = _cutoff(x, values, rtol) if tol is None else _as_tolerance("tol", tol, values)
    return zt.sum(values > cutoff, -1)


@composite("ztensor.linalg", note="The rank is a count, so that is zeros.")
def matrix_rank(x: Any, /, *, rtol: Any = None) -> Any:
    """The number of singular values that `pinv` keeps, which is 0 for an empty matrix.

    A matrix that is not finite is a LinAlgError.

    >>> zt.linalg.matrix_rank([np.eye(2), np.ones((2, 2))])
    array([2, 1])
    """
    return rank_above(x, rtol=rtol)
