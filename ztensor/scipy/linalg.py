"""scipy.linalg's functions, which differentiate on Tensors. `__all__` lists ztensor's own.

All take stacks of matrices. None overwrites an argument, and the choice of a LAPACK driver or of a
workspace has no effect.

>>> from ztensor.scipy import linalg
>>> zt.grad(lambda a: linalg.sqrtm(a).trace())(np.eye(2)).tolist()
[[0.5, 0.0], [0.0, 0.5]]
"""

import functools
from collections.abc import Callable
from typing import Any, Literal

from .. import _composites  # noqa: F401 (see _namespaces.py)
from .. import _ops as zt
from .. import linalg as _linalg
from .._composites import factorisations as _factorisations
from .._composites.composite import as_op
from .._composites.lengths import positions, require
from .._composites.linear_systems import default_rtol
from .._composites.matrix_arguments import (
    as_columns,
    as_inexact,
    as_matrices,
    chosen,
    narrowed,
    widened,
)
from .._composites.numpy_linalg import is_readable
from .._composites.operands import array_of, as_integers, as_operand
from .._composites.precision import as_double
from .._core.devices import device_among, move
from .._core.levels import as_tensor, is_complex
from .._core.tracking import stop_gradient
from .._primitives import pivots, triangular_factors
from .._primitives.checks import require_all, require_shape
from .._primitives.derivatives import complex_dtype, conjugated, rounded
from .._primitives.factorisation import epsilon_of
from .._primitives.matrix_parts import adjoint, identity_like, mirrored, padded
from .._primitives.matrix_square_root import square_root
from .._ztensor import tracers_in
from ._forwarding import forwarding_to, from_scipy

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "circulant", "det", "eigh", "eigvalsh",
    "expm", "inv", "lstsq", "lu", "lu_factor", "lu_solve", "norm", "pinv", "qr", "solve",
    "solve_triangular", "sqrtm", "svd", "svdvals", "toeplitz",
]  # fmt: skip
__path__: list[str] = []  # so that SciPy's submodules can be imported through this one
__getattr__ = forwarding_to("scipy.linalg")

Function = Callable[..., Any]


def _with_operands(count: int) -> Callable[[Function], Function]:
    """The function gets its first arguments as Tensors, and gives arrays for arrays."""
    return functools.partial(as_op, operand_count=count)


def _checked(x: Any, check_finite: bool, rank: int = 2) -> Any:
    """A floating Tensor of at least this rank."""
    x = as_inexact(x)
    if check_finite:
        require_all(zt.isfinite(x), message="array must not contain infs or NaNs")
    return x if x.ndim >= rank else zt.expand_dims(x, range(rank - x.ndim))


def _beside(vectors: Any, matrices: Any) -> Any:
    """One for each matrix, as a column of the matrices' rank."""
    return zt.expand_dims(vectors[..., None], range(matrices.ndim - vectors.ndim - 1))


# Cholesky's and the LU factorisation


@_with_operands(1)
def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    """The upper triangular U with adjoint(U) @ U = a, or with `lower` its adjoint."""
    return _linalg.cholesky(_checked(a, check_finite), upper=not lower)


def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, bool]:
    """The pair (factor, lower) for `cho_solve`. The factor's other triangle is zeros."""
    return cholesky(a, lower, check_finite=check_finite), lower


def cho_solve(
    c_and_lower: tuple[Any, bool], b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    """The x with a @ x = b, from `cho_factor(a)`."""
    c, lower = c_and_lower

    @as_op
    def cho_solve(c: Any, b: Any, /) -> Any:
        c, b = _checked(c, check_finite, 0), _checked(b, check_finite, 0)
        return _linalg.cho_solve(c, b, lower=bool(lower))

    return cho_solve(c, b)


@_with_operands(1)
def lu(
    a: Any,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> Any:
    """(P, L, U) with a = P @ L @ U, as from `zt.linalg.lu`."""
    first, *rest = _linalg.lu(_checked(a, check_finite), permute_l=permute_l, p_indices=p_indices)
    return zt.astype(first, "int32") if first.dtype.kind == "i" else first, *rest


@_with_operands(1)
def lu_factor(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    """L and U in one matrix, and for each row the one that it was exchanged with."""
    a = as_operand(_checked(a, check_finite))
    lower, upper, order = triangular_factors.lu(widened(a))
    packed = padded(zt.tril(lower, k=-1), a.shape[-1], -1) + padded(upper, a.shape[-2], -2)
    swaps = pivots.swaps_for(zt.astype(order, "int32"))
    return narrowed(packed, a.dtype), swaps[..., : lower.shape[-1]]


def lu_solve(
    lu_and_piv: tuple[Any, Any],
    b: Any,
    trans: Literal[0, 1, 2] = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """The x with a @ x = b, from `lu_factor(a)`. `trans` 1 transposes a, and 2 conjugates too."""

    @as_op
    def lu_solve(packed: Any, swaps: Any, b: Any, /) -> Any:
        packed = as_matrices("lu_solve", packed, "lu", is_square=True)
        b, swaps = _checked(b, check_finite, 0), as_integers(swaps, "lu_solve", "piv")
        if isinstance(lu_and_piv[1], list | tuple):  # which is on no device
            swaps = move(swaps, to=device_among(packed))
        message = "lu_solve: lu has shape {0} less its columns, and piv has {1}"
        require_shape(packed.shape[:-1], swaps.shape, ValueError, message)
        side = packed.shape[-1]
        last = side - 1 if type(side) is int else "the last row"
        message = f"lu_solve: the pivots must be from 0 to {last}"
        require_all((swaps >= 0) & (swaps < side), message=message)
        x, order = as_columns("lu_solve", b, packed), pivots.order_after(swaps)
        by_upper = functools.partial(_linalg.solve_triangular, packed, trans=trans)
        by_lower = functools.partial(by_upper, lower=True, unit_diagonal=True)
        if chosen("trans", trans, {0: False, 1: True, 2: True}):
            x = by_lower(by_upper(x))
            x = zt.take_along_axis(x, _beside(zt.argsort(order), x), -2)
        else:
            x = _checked(x, False, packed.ndim)
            x = by_upper(by_lower(zt.take_along_axis(x, _beside(order, x), -2)))
        return x[..., 0] if b.ndim == 1 else x

    return lu_solve(*lu_and_piv, b)


# Linear systems


def _symmetric(a: Any, lower: bool) -> Any:
    return zt.tril(a) + zt.tril(a, k=-1).mT if lower else zt.triu(a) + zt.triu(a, k=1).mT


# The matrix that is meant, from the entries that an assumption lets SciPy read.
_STRUCTURES: dict[str, Function] = {
    **dict.fromkeys(["gen", "general", "banded"], lambda a, lower: a),
    **dict.fromkeys(["sym", "symmetric"], _symmetric),
    **dict.fromkeys(
        ["her", "hermitian", "pos", "positive definite"], lambda a, lower: mirrored(a, lower)
    ),
    "diagonal": lambda a, lower: zt.tril(zt.triu(a)),
    "tridiagonal": lambda a, lower: zt.tril(zt.triu(a, k=-1), k=1),
    "lower triangular": lambda a, lower: zt.tril(a),
    "upper triangular": lambda a, lower: zt.triu(a),
}


def _solved(label: str, a: Any, b: Any, assume_a: str | None, lower: bool, transposed: bool) -> Any:
    """Without b, the inverse."""
    structure = chosen("assume_a", assume_a or "general", _STRUCTURES)
    a = structure(as_matrices(label, a, "a", is_square=True), lower)
    a = a.mT if transposed else a
    if assume_a in ("pos", "positive definite"):
        b = identity_like(a) if b is None else b
        return _linalg.cho_solve(_linalg.cholesky(a), b, lower=True)
    return _linalg.inv(a) if b is None else _linalg.solve(a, b)


@_with_operands(2)
def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Any:
    """The x with a @ x = b. Only the entries of a that `assume_a` and `lower` call for are read."""
    a, b = _checked(a, check_finite), _checked(b, check_finite, 1)
    return _solved("solve", a, b, assume_a, lower, transposed)


@_with_operands(2)
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """The x with a @ x = b, for the upper or the lower triangle of a."""
    a, b = _checked(a, check_finite, 0), _checked(b, check_finite, 0)
    return _linalg.solve_triangular(a, b, trans=trans, lower=lower, unit_diagonal=unit_diagonal)


@_with_operands(1)
def inv(
    a: Any,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Any:
    """The inverse. Only the entries that `assume_a` and `lower` call for are read."""
    return _solved("inv", _checked(a, check_finite, 0), None, assume_a, lower, False)


@_with_operands(1)
def det(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    """The determinant, in double precision."""
    return _linalg.det(as_double(_checked(a, check_finite, 0)))


@_with_operands(1)
def pinv(
    a: Any,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    """The pseudoinverse. Singular values up to atol + rtol times the largest count as 0."""
    a = _checked(a, check_finite, 0)
    if atol:
        largest = zt.max(_linalg.svdvals(stop_gradient(a)), -1, empty=0)
        rtol = atol / largest + (default_rtol(widened(a)) if rtol is None else rtol)
    inverse = _linalg.pinv(a, rtol=rtol)
    return (inverse, _linalg.matrix_rank(a, rtol=rtol)) if return_rank else inverse


@_with_operands(2)
def lstsq(
    a: Any,
    b: Any,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> Any:
    """(x, residuals, rank, singular values), for the shortest x that minimises |a @ x - b|.

    The residuals are empty unless a is one matrix of full rank with more rows than columns.
    """
    a, b = _checked(a, check_finite, 0), _checked(b, check_finite, 0)
    cond = epsilon_of(widened(a)) if cond is None else cond
    x, residuals, rank, values = _linalg.lstsq(a, b, rcond=cond)
    rows, columns = a.shape[-2:]
    if a.ndim == 2 and is_readable(rank) and (rows <= columns or rank < columns):
        return x, zt.reshape(x, -1)[:0], rank, values
    return x, residuals[..., 0] if b.ndim == 1 else residuals, rank, values


@_with_operands(1)
def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True
) -> Any:
    """A norm of vectors or of matrices, as from `zt.linalg.norm`."""
    return _linalg.norm(_checked(a, check_finite, 0), ord, axis, keepdims)


# Orthogonal factorisations


@_with_operands(2)
def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Any:
    """The values w and vectors v of a Hermitian a, for a positive definite b or the identity.

    By `type`, a @ v = w b @ v, or a @ b @ v = w v, or b @ a @ v = w v. The vectors' signs are those
    of NumPy and of the driver "evd".
    """
    kind = chosen("type", type, {1: 1, 2: 2, 3: 3})
    a = _checked(a, check_finite, 0)
    triangle: Literal["L", "U"] = "L" if lower else "U"
    if b is not None:
        factor = _linalg.cholesky(_checked(b, check_finite, 0), upper=not lower)
        factor = factor if lower else adjoint(factor)
        divided = functools.partial(_linalg.solve_triangular, factor, lower=True)
        a = mirrored(as_matrices("eigh", a, "a", is_square=True), lower)
        a = divided(adjoint(divided(a))) if kind == 1 else adjoint(factor) @ a @ factor
    if eigvals_only:
        values = _linalg.eigvalsh(a, UPLO=triangle)
        return values[..., _subset(values, subset_by_index, subset_by_value)]
    values, vectors = _factorisations.hermitian_eigensystem(a, triangle, True)
    kept = _subset(values, subset_by_index, subset_by_value)
    values, vectors = values[..., kept], vectors[..., kept]
    if b is not None:
        vectors = factor @ vectors if kind == 3 else divided(vectors, trans="C")
    return values, vectors


def _subset(values: Any, by_index: Any, by_value: Any) -> Any:
    if by_value is not None:
        if by_index is not None or values.ndim > 1:
            raise ValueError("subset_by_value takes one matrix, and no subset_by_index")
        low, high = by_value
        require(low < high, f"subset_by_value must be an interval, not {by_value}")
        return (values > low) & (values <= high)
    if by_index is None:
        return slice(None)
    first, last = map(int, by_index)
    message = f"subset_by_index must ascend within the matrix's side, and is {[first, last]}"
    require(0 <= first <= last and last < values.shape[-1], message)
    return slice(first, last + 1)


def eigvalsh(
    a: Any,
    b: Any = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Any:
    """The eigenvalues of `eigh` alone."""
    subset = {"subset_by_index": subset_by_index, "subset_by_value": subset_by_value}
    return eigh(
        a, b, lower=lower, eigvals_only=True, type=type, check_finite=check_finite, **subset
    )


@_with_operands(1)
def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """(U, s, Vh) with a = (U * s) @ Vh over the first min(m, n) vectors, or s alone."""
    a = _checked(a, check_finite, 0)
    if not compute_uv:
        return _linalg.svdvals(a)
    return (*_factorisations.singular_system(a, bool(full_matrices), True),)


def svdvals(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    """The singular values, descending."""
    return svd(a, compute_uv=False, check_finite=check_finite)


def qr(
    a: Any,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> Any:
    """(Q, R) with a = Q @ R, or (R,) in mode "r". With `pivoting`, also the P of a[:, P] = Q @ R.

    Mode "raw" is left to SciPy, and takes no Tensor.
    """
    if mode == "raw" and not tracers_in(a):
        return from_scipy("scipy.linalg", "qr")(
            a, mode=mode, pivoting=pivoting, check_finite=check_finite
        )

    @as_op
    def qr(a: Any, /) -> Any:
        is_economic = chosen("mode", mode, {"full": 0, "qr": 0, "r": 0, "economic": 1})
        a, orders = as_matrices("qr", _checked(a, check_finite, 0), "a"), []
        if pivoting:
            orders = [pivots.column_order(as_double(stop_gradient(a)))]
            a = zt.take_along_axis(a, orders[0][..., None, :], -1)
        if mode == "r":
            return padded(_linalg.qr(a, mode="r"), a.shape[-2], -2), *orders
        return *_linalg.qr(a, mode="reduced" if is_economic else "complete"), *orders

    return qr(a)


# Functions of matrices


@_with_operands(1)
def expm(A: Any) -> Any:
    """The exponential, as from `zt.linalg.expm`."""
    return _linalg.expm(_checked(A, False))


@_with_operands(1)
def sqrtm(A: Any) -> Any:
    """The principal square root. It is complex if A is, or if A has a negative eigenvalue.

    An eigenvalue that is negative only by rounding does not count. `vmap` and `zt.program` cannot
    choose a dtype by the data, so there a real A with a complex root is a ValueError.
    """
    a = as_matrices("sqrtm", _checked(A, False), "A", is_square=True)
    (root,) = square_root(zt.astype(a, complex_dtype(a.dtype), copy=False))
    if is_complex(a):
        return root
    is_real = zt.logical_not(abs(zt.imag(root)) > 0)
    if is_readable(root) and not zt.all(is_real):
        return root
    require_all(is_real, message="sqrtm: the root is complex, so make the matrix complex first")
    return rounded(zt.real(root), a.dtype)


# Special matrices


@as_op
def block_diag(*arrs: Any) -> Any:
    """The matrix with these blocks along its diagonal. A vector counts as a row."""
    arrays = [array_of(x, device_among(*arrs)) for x in arrs] or [as_tensor(zt.zeros(0))]
    blocks = [zt.expand_dims(x, range(2 - x.ndim)) for x in arrays]
    # Empty slices add up to the shape of the whole stack.
    stack = functools.reduce(zt.add, (stop_gradient(x)[..., :0, :0] for x in blocks)).shape[:-2]
    rows, before, width = [], 0, sum(x.shape[-1] for x in blocks)
    for x in blocks:
        x = zt.broadcast_to(x, (*stack, *x.shape[-2:]))
        left = zt.zeros_like(x, shape=(*x.shape[:-1], before))
        rows.append(padded(zt.concat([left, x], axis=-1), width, -1))
        before = before + x.shape[-1]
    return zt.concat(rows, axis=-2)


def _as_vectors(x: Any) -> Any:
    x = array_of(x)
    return x if x.ndim else x[None]


@_with_operands(2)
def toeplitz(c: Any, r: Any = None) -> Any:
    """The matrix with constant diagonals whose first column is c, and first row r but for r[0].

    Without r it is Hermitian.
    """
    c = _as_vectors(c)
    r = conjugated(c) if r is None else _as_vectors(r)
    stack = (stop_gradient(c)[..., :0] + stop_gradient(r)[..., :0]).shape[:-1]
    parts = [zt.broadcast_to(x, (*stack, x.shape[-1])) for x in (zt.flip(c, -1), r[..., 1:])]
    rows, columns = c.shape[-1], r.shape[-1]
    places = positions(0, columns, c) + zt.flip(positions(0, rows, c))[:, None]
    return zt.take(zt.concat(parts, axis=-1), places, axis=-1)


@_with_operands(1)
def circulant(c: Any) -> Any:
    """The matrix whose columns are c, rolled down by 0, 1, ... places."""
    c = _as_vectors(c)
    return toeplitz(c, zt.roll(zt.flip(c, -1), 1, axis=-1))
