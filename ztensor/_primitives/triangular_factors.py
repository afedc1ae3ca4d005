"""The QR and LU factorisations of m x n matrices, with k = min(m, n).

Both rules split a k x k matrix into its triangles, one of which moves each factor (Walter and
Lehmann, Algorithmic differentiation of linear algebra functions, 2010). A column that depends on
the earlier ones leaves the factors undetermined from there on.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.abstract import Variable
from .._core.devices import device_of
from .._core.levels import as_tensor, bare, is_complex
from .._core.tracking import stop_gradient
from .._ztensor import unblocked_lu
from .cuda_factors import are_finite, by_columns, doubled, kept
from .factorisation import (
    Arrays,
    basis_gradients,
    basis_tangent,
    define_factorisation,
    factorisation,
    factors_on_cuda,
    rounding_level,
    shorter_side,
    stack_like,
    where_finite,
)
from .matrix_parts import adjoint, divided, half_triangle, identity_like, padded, substitute
from .routines import launch

# Wider matrices are halved, so that most of the work is in products.
MOST_UNBLOCKED_COLUMNS = 64


def _is_dependent(square: Any) -> Any:
    """Whether each column of an upper triangle has only a rounding error on the diagonal."""
    sizes = zt.abs(stop_gradient(square))
    return linalg.diagonal(sizes) <= rounding_level(zt.max(sizes, -2, empty=0), square.shape[-1])


def _invertible(square: Any) -> Any:
    """The triangle with 1 for each such entry, which changes only what is undetermined."""
    return zt.where(identity_like(square, bool) & _is_dependent(square)[..., None, :], 1, square)


def _from_first_dependent(square: Any, rows: Any) -> Any:
    """Only the first `rows` columns count: there is no choice left for a last row."""
    counts = _is_dependent(square) & (zt.arange(square.shape[-1], device=device_of(square)) < rows)
    return zt.cumulative_sum(counts, -1) > 0


# QR


def _qr_shapes(x: Variable, is_full: bool) -> tuple[Variable, Variable]:
    rows, columns = x.shape[-2:]
    inner = rows if is_full else shorter_side(x)
    return stack_like(x, rows, inner), stack_like(x, inner, columns)


@factorisation("qr", shapes=_qr_shapes)
def qr(x: Any, /, *, is_full: bool) -> Arrays:
    return where_finite(
        lambda finite: np.linalg.qr(finite, "complete" if is_full else "reduced"), x
    )


@factors_on_cuda(qr)
def _qr_on_cuda(x: Any, /, *, is_full: bool) -> Arrays:
    is_finite = are_finite(x)
    x = doubled(kept(is_finite, x, 0))
    packed, q = by_columns("qr", [x], [x, _qr_shapes(x, is_full)[0]])
    return kept(is_finite, q), kept(is_finite, zt.triu(packed[..., : q.shape[-1], :]))


def _leading_square(r: Any) -> Any:
    k = linalg.diagonal(r).shape[-1]
    return r[..., :k, :k]


def _qr_jvp(dx: Any, x: Any, q: Any, r: Any, **_: Any) -> Iterator[Any]:
    square = _leading_square(r)
    k = square.shape[-1]
    push = divided(dx[..., :k], _invertible(square), lower=False)
    half = half_triangle(adjoint(q[..., :k]) @ push, lower=True)
    spin = half - adjoint(half)
    yield basis_tangent(q, spin, push)
    yield padded(zt.triu(adjoint(q[..., :k]) @ dx - spin @ r[..., :k, :]), r.shape[-2], -2)


def _qr_vjp(douts: dict[int, Any], x: Any, q: Any, r: Any, **_: Any) -> Any:
    square = _leading_square(r)
    k = square.shape[-1]
    spin, push = basis_gradients(douts[0], q, k) if 0 in douts else (0, 0)
    direct = 0
    if 1 in douts:
        dr = zt.triu(douts[1][..., :k, :])
        spin, direct = spin - dr @ adjoint(r[..., :k, :]), q[..., :k] @ dr
    push = push + q[..., :k] @ half_triangle(spin - adjoint(spin), lower=True)
    first = divided(push, adjoint(_invertible(square)), lower=True)
    return padded(first, x.shape[-1], -1) + direct


def _qr_undetermined(position: int, x: Any, q: Any, r: Any, **_: Any) -> Any:
    square, (rows, columns) = _leading_square(r), q.shape[-2:]
    k, choices = square.shape[-1], 0 if is_complex(x) else 1  # a complex column has a phase
    first = _from_first_dependent(square, rows - choices)
    # The rows that "complete" adds to R are zeros, whatever happens.
    rest = (zt.any(first, -1, keepdims=True) | (columns - k > choices)) & (position == 0)
    mask = zt.concat([first, zt.broadcast_to(rest, (*rest.shape[:-1], columns - k))], axis=-1)
    return mask[..., None] if position else mask[..., None, :]


define_factorisation(
    qr,
    ranks=(2, 2),
    vjp=_qr_vjp,
    jvp=_qr_jvp,
    undetermined=_qr_undetermined,
    advice="the derivative needs a part of the factors that the matrix does not determine: one "
    'from a dependent column on, or among the columns that mode="complete" adds. It may be wrong '
    "there. Drop the dependent columns, or use lstsq",
)

# LU


def _lu_shapes(x: Variable) -> tuple[Variable, ...]:
    (rows, columns), k = x.shape[-2:], shorter_side(x)
    return stack_like(x, rows, k), stack_like(x, k, columns), stack_like(x, rows, dtype="int64")


def _rows_in(x: Any, order: Any) -> Any:
    return np.take_along_axis(x, order[..., None], -2)


def _eliminate_column(x: Any) -> tuple[Any, Any]:
    """The kernel's first step, for complex numbers, which LAPACK sizes by |re| + |im|."""
    chosen = (abs(x[..., 0].real) + abs(x[..., 0].imag)).argmax(-1, keepdims=True)
    order = np.arange(x.shape[-2])
    order = np.where(order == 0, chosen, np.where(order == chosen, 0, order))
    packed = _rows_in(x, order)
    packed[..., 1:, :1] /= np.where(packed[..., :1, :1] == 0, 1, packed[..., :1, :1])
    return packed, order


def _packed_lu(x: Any) -> tuple[Any, Any]:
    """L and U in one matrix, and the order in which L @ U has the rows of x (Toledo, 1997)."""
    k = min(x.shape[-2:])
    if is_complex(x) and k == 1:
        return _eliminate_column(x)
    if not is_complex(x) and k <= MOST_UNBLOCKED_COLUMNS:
        return unblocked_lu(x)
    half = k // 2
    left, order = _packed_lu(x[..., :half])
    right = _rows_in(x[..., half:], order)
    unit = np.where(np.eye(half, dtype=bool), 1, left[..., :half, :])
    top = bare(substitute(as_tensor(unit), as_tensor(right[..., :half, :]), lower=True))
    corner, later = _packed_lu(right[..., half:, :] - left[..., half:, :] @ top)
    order[..., half:] = np.take_along_axis(order[..., half:], later, -1)
    packed = np.block([[left[..., :half, :], top], [_rows_in(left[..., half:, :], later), corner]])
    return packed, order


@factorisation("lu", shapes=_lu_shapes)
def lu(x: Any, /) -> Arrays:
    """L, U, and the order in which their product has the rows of x."""
    packed, order = _packed_lu(x)
    rows, k = x.shape[-2], min(x.shape[-2:])
    lower = np.where(np.eye(rows, k, dtype=bool), 1, zt.tril(packed[..., :k]))
    upper = zt.triu(packed[..., :k, :])
    is_spoilt = ~np.isfinite(x).all((-2, -1))
    lower[is_spoilt] = upper[is_spoilt] = np.nan
    return lower, upper, order


def packed_lu_on_cuda(x: Any) -> tuple[Any, Any]:
    """L and U in one matrix, and the row that each step exchanged with its own."""
    packed, swaps = by_columns("lu", [x], [x, stack_like(x, shorter_side(x), dtype="int64")])
    return packed, swaps - 1


@factors_on_cuda(lu)
def _lu_on_cuda(x: Any, /) -> Arrays:
    (packed, swaps), is_finite = packed_lu_on_cuda(x), are_finite(x)
    left, top = packed[..., : swaps.shape[-1]], packed[..., : swaps.shape[-1], :]
    lower = zt.where(identity_like(left, bool), 1, zt.tril(left))
    (order,) = launch("order_after", [swaps], _lu_shapes(x)[2:])
    return kept(is_finite, lower), kept(is_finite, zt.triu(top)), order


def _lu_jvp(dx: Any, x: Any, lower: Any, upper: Any, order: Any) -> Iterator[Any]:
    k = lower.shape[-1]
    moved = zt.take_along_axis(dx, order[..., None], -2)
    left = divided(moved[..., :k], _invertible(upper[..., :k]), lower=False)
    inner = substitute(lower[..., :k, :], left[..., :k, :], lower=True)
    yield zt.tril(left - lower @ zt.triu(inner), k=-1)
    right = substitute(lower[..., :k, :], moved[..., :k, :], lower=True)
    yield zt.triu(right - zt.tril(inner, k=-1) @ upper)
    yield None


def _lu_vjp(douts: dict[int, Any], x: Any, lower: Any, upper: Any, order: Any) -> Any:
    (rows, k), columns = lower.shape[-2:], upper.shape[-1]
    dl = zt.tril(douts[0], k=-1) if 0 in douts else zt.zeros_like(lower)
    du = zt.triu(douts[1]) if 1 in douts else zt.zeros_like(upper)
    inner = zt.triu(adjoint(lower) @ dl) + zt.tril(du @ adjoint(upper), k=-1)
    unit = adjoint(lower[..., :k, :])
    left = dl - padded(substitute(unit, inner, lower=False), rows, -2)
    left = divided(left, adjoint(_invertible(upper[..., :k])), lower=True)
    moved = padded(left, columns, -1) + padded(substitute(unit, du, lower=False), rows, -2)
    return zt.take_along_axis(moved, zt.argsort(order)[..., None], -2)


def _lu_undetermined(position: int, x: Any, lower: Any, upper: Any, order: Any) -> Any:
    if position == 2:
        return None
    rows, k = lower.shape[-2:]
    mask = _from_first_dependent(upper[..., :k], rows - 1)
    return mask[..., None] if position else mask[..., None, :]


define_factorisation(
    lu,
    ranks=(2, 2, 1),
    vjp=_lu_vjp,
    jvp=_lu_jvp,
    undetermined=_lu_undetermined,
    advice="the derivative needs a part of the factors that the matrix does not determine, from a "
    "pivot of 0 on. It may be wrong there. Drop the dependent columns, or use det, solve or lstsq",
)
