"""The functions of np.linalg that differ from zt.linalg's in their parameters, signs or results."""

import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.abstract import is_abstract
from .._core.levels import is_batched, is_complex, known_shape, rank_of, trace_with_data
from .._core.spec import Spec
from .._primitives.derivatives import real_dtype, rounded
from .._primitives.matrix_parts import mirrored
from . import factorisations, linear_systems
from .composite import as_op
from .matrix_arguments import as_inexact, as_matrices, common_dtype
from .precision import Function, as_double


def is_readable(x: Any) -> bool:
    """Whether Python may branch on its values, as NumPy does to choose a shape or a dtype."""
    return not (isinstance(x, Spec) or is_batched(x) or (is_abstract(x) and not trace_with_data(x)))


def _if_hermitian(label: str, x: Any, hermitian: bool) -> Any:
    return mirrored(as_matrices(label, x, is_square=True), lower=True) if hermitian else x


@as_op
def eigh(x: Any, /, UPLO: Any = "L") -> Any:
    return factorisations.hermitian_eigensystem(x, UPLO, True)


def _real_if_possible(x: Any, values: Any, *others: Any) -> list[Any]:
    """Some versions of NumPy give real results if a real x has only real eigenvalues."""
    is_optional = np.linalg.eigvals(np.ones((1, 1))).dtype.kind == "f"
    if is_optional and not is_complex(x) and is_readable(values) and not zt.any(zt.imag(values)):
        return [*map(zt.real, (values, *others))]
    return [values, *others]


@as_op
def eig(x: Any, /) -> Any:
    return factorisations.EigResult(*_real_if_possible(x, *factorisations.eigensystem(x, True)))


@as_op
def eigvals(x: Any, /) -> Any:
    return _real_if_possible(x, factorisations.eigvals(x))[0]


@as_op
def svd(
    x: Any, /, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False
) -> Any:
    if hermitian and not compute_uv:
        return zt.sort(abs(factorisations.eigvalsh(x)), descending=True)
    if hermitian:
        values, vectors = factorisations.hermitian_eigensystem(x, "L", True)
        order = zt.argsort(abs(values))[..., ::-1]
        values = zt.take_along_axis(values, order)
        u = zt.take_along_axis(vectors, order[..., None, :])
        vh = (u * zt.copysign(1, values)[..., None, :]).mT.conj()
        return factorisations.SVDResult(u, abs(values), vh)
    if not compute_uv:
        return factorisations.svdvals(x)
    return factorisations.singular_system(x, bool(full_matrices), True)


def _qr(x: Any, mode: Any = "reduced") -> Any:
    return linalg.qr(x, mode=mode) if mode in ("reduced", "complete", "r") else NotImplemented


_UNSET: Any = object()


@as_op
def pinv(x: Any, /, rcond: Any = None, hermitian: bool = False, rtol: Any = _UNSET) -> Any:
    if rtol is _UNSET:
        rtol = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("rtol and rcond mean the same, so give only one")
    x = as_matrices("pinv", _if_hermitian("pinv", x, hermitian))
    if rtol is None:
        return linalg.pinv(x)
    # NumPy computes in double precision, and its default cutoff counts on that.
    return rounded(linalg.pinv(as_double(x), rtol=rtol), x.dtype)


def _lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    return lstsq(a, b, rcond) if rank_of(a) == 2 and rank_of(b) <= 2 else NotImplemented


@as_op
def lstsq(a: Any, b: Any, /, rcond: Any) -> Any:
    """In double precision, as NumPy's is."""
    if isinstance(rcond, int | float) and not 0 < rcond < 1:  # which LAPACK takes for its default
        rcond = np.finfo(float).eps / 2
    dtype = common_dtype(as_inexact(a), as_inexact(b))
    x, residuals, rank, values = linalg.lstsq(as_double(a), as_double(b), rcond=rcond)
    x, residuals, values = (
        rounded(x, dtype),
        *(rounded(y, real_dtype(dtype)) for y in (residuals, values)),
    )
    rows, columns = np.shape(a)
    # NumPy has no residuals unless the system is overdetermined and of full rank.
    if is_readable(rank) and (rows <= columns or rank < columns):
        residuals = residuals[:0]
    return x, residuals, zt.astype(rank, "int32"), values


@as_op
def matrix_rank(x: Any, /, tol: Any = None, hermitian: bool = False, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("give only one of tol and rtol")
    if rank_of(x) < 2:
        return zt.astype(zt.any(x), "int64")
    return linear_systems.rank_above(_if_hermitian("matrix_rank", x, hermitian), rtol=rtol, tol=tol)


@as_op
def cond(x: Any, /, p: Any = None) -> Any:
    """A singular matrix has an infinite one."""
    x = as_matrices("cond", x, is_square=p not in (None, 2, -2))
    if 0 in known_shape(x)[-2:]:
        raise np.linalg.LinAlgError("an empty matrix has no condition number")
    if p in (None, 2, -2):
        values = factorisations.svdvals(x)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        ratio = linalg.matrix_norm(x, ord=p) * linalg.matrix_norm(
            linalg.inv(x, singular="nan"), ord=p
        )
    return zt.where(zt.isnan(ratio) & ~zt.any(zt.isnan(x), (-2, -1)), np.inf, ratio)


@as_op
def tensorinv(x: Any, /, ind: int = 2) -> Any:
    if ind <= 0:
        raise ValueError(f"ind must be positive, but is {ind}")
    rows, columns = x.shape[:ind], x.shape[ind:]
    inverse = linalg.inv(zt.reshape(x, (math.prod(rows), math.prod(columns))))
    return zt.reshape(inverse, columns + rows)


@as_op
def tensorsolve(a: Any, b: Any, /, axes: Any = None) -> Any:
    a = a if axes is None else zt.moveaxis(a, axes, range(-len(axes), 0))
    rows, columns = a.shape[: rank_of(b)], a.shape[rank_of(b) :]
    x = linalg.solve(zt.reshape(a, (math.prod(rows), math.prod(columns))), zt.reshape(b, -1))
    return zt.reshape(x, columns)


FUNCTIONS: dict[Any, Function] = {
    np.linalg.eig: eig,
    np.linalg.eigvals: eigvals,
    np.linalg.eigh: eigh,
    np.linalg.svd: svd,
    np.linalg.qr: _qr,
    np.linalg.pinv: pinv,
    np.linalg.lstsq: _lstsq,
    np.linalg.matrix_rank: matrix_rank,
    np.linalg.cond: cond,
    np.linalg.tensorinv: tensorinv,
    np.linalg.tensorsolve: tensorsolve,
}
