"""The principal square root of complex matrices, from their Schur form.

The root of the triangle comes by halving (Deadman, Higham and Ralha, Blocked Schur algorithms for
computing the matrix square root, 2013). Its tangent d solves root @ d + d @ root = dx, which needs
no eigenvectors, so repeated and defective eigenvalues do no harm.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.record import define
from .._core.tracking import stop_gradient
from .cuda_factors import are_finite, by_columns, in_c_order, kept, largest_entry, normalised
from .derivatives import by_operand, rounded, with_tensors
from .eigenvalues import eigvals
from .factorisation import (
    Arrays,
    define_factorisation,
    epsilon_of,
    factorisation,
    factors_on_cuda,
    rounding_level,
)
from .matrices import by_matrix
from .matrix_parts import adjoint, identity_like
from .routines import routine

# Sylvester's equation is solved as one linear system if its solution has no more entries than this.
_MOST_UNKNOWNS = 64


def _rounding_level(x: Any) -> Any:
    return 8 * epsilon_of(x) * len(x) ** 0.5 * abs(x).max()


def _schur(x: Any) -> tuple[Any, Any]:
    """A unitary q and an upper triangle t with x = q @ t @ adjoint(q). NumPy has no such routine.

    Orthonormal eigenvectors make x triangular up to the first that nearly depends on earlier ones,
    and the rest of the matrix is then treated in the same way.
    """
    if np.array_equal(x, x.conj().T):
        values, q = np.linalg.eigh(x)
        return q, np.diag(values).astype(x.dtype)
    q, t, level, done = np.eye(len(x), dtype=x.dtype), x.copy(), _rounding_level(x), 0
    while len(unfinished := np.flatnonzero((abs(np.tril(t, -1)) > level).any(0)[done:])):
        done += unfinished[0]
        rest = t[done:, done:]
        turn = np.linalg.qr(np.linalg.eig(rest if rest.imag.any() else rest.real).eigenvectors).Q
        q[:, done:], t[:, done:] = q[:, done:] @ turn, t[:, done:] @ turn
        t[done:] = turn.conj().T @ t[done:]
        done += 1
    return q, np.triu(t)


def _solve_sylvester(a: Any, b: Any, c: Any, level: Any) -> Any:
    """The y with a @ y + y @ b = c, for upper triangles a and b.

    A quotient by 0 is infinite, unless its numerator is within the level of rounding errors.
    """
    rows, columns = c.shape
    if c.size <= _MOST_UNKNOWNS:  # With y's columns reversed the system is triangular too.
        system = np.kron(a, np.eye(columns)) + np.kron(np.eye(rows), b[::-1, ::-1].T)
        is_singular = system.diagonal() == 0
        y = np.linalg.solve(system + np.diag(is_singular), c[:, ::-1].ravel())
        y[is_singular] = np.where(abs(y[is_singular]) > level, np.inf, 0)
        return y.reshape(c.shape)[:, ::-1]
    if rows > columns:
        k = rows // 2
        bottom = _solve_sylvester(a[k:, k:], b, c[k:], level)
        top = _solve_sylvester(a[:k, :k], b, c[:k] - a[:k, k:] @ bottom, level)
        return np.vstack([top, bottom])
    k = columns // 2
    left = _solve_sylvester(a, b[:k, :k], c[:, :k], level)
    return np.hstack([left, _solve_sylvester(a, b[k:, k:], c[:, k:] - left @ b[:k, k:], level)])


def _root_of_triangle(t: Any, level: Any) -> Any:
    if not np.triu(t, 1).any():
        return np.sqrt(t)
    k = len(t) // 2
    top, bottom = _root_of_triangle(t[:k, :k], level), _root_of_triangle(t[k:, k:], level)
    return np.block([[top, _solve_sylvester(top, bottom, t[:k, k:], level)], [t[k:, :k], bottom]])


def _root(x: Any) -> Any:
    q, t = _schur(x)
    values, level = t.diagonal(), _rounding_level(x)
    # Rounding must not choose the side of the branch cut, or make a semidefinite x indefinite.
    is_on_cut = (values.real < 0) & (abs(values.imag) <= level)
    is_negative = is_on_cut & (values.real < -level)
    np.fill_diagonal(t, np.where(is_negative, values.real, np.where(is_on_cut, -values, values)))
    root = q @ _root_of_triangle(t, level) @ q.conj().T
    return root if is_negative.any() or x.imag.any() else root.real


def _for_each(function: Callable[..., Any], *stacks: Any) -> Any:
    """NaN for the matrices that are not finite."""
    result = np.full_like(stacks[0], np.nan)
    for index in np.ndindex(result.shape[:-2]) if result.size else ():
        matrices = [x[index] for x in stacks]
        if all(np.isfinite(x).all() for x in matrices):
            result[index] = function(*matrices)
    return result


@factorisation("sqrtm", shapes=lambda x: (x,))
def square_root(x: Any, /) -> Arrays:
    """The root of a real matrix without negative eigenvalues has no imaginary part at all."""
    return (_for_each(_root, x),)


@routine("sqrtm", shapes=lambda root, c: root)
def _root_tangent(root: Any, c: Any, /) -> Any:
    """The y with root @ y + y @ root = c. Both have one shape."""

    def solve(root: Any, c: Any) -> Any:
        q, t = _schur(root)
        return q @ _solve_sylvester(t, t, q.conj().T @ c @ q, _rounding_level(c)) @ q.conj().T

    return _for_each(solve, root, c)


def _schur_on_cuda(x: Any, is_finite: Any) -> tuple[Any, Any]:
    x, unit = normalised(x, is_finite)
    q, t = by_columns("schur", [x], [x, x])
    is_hermitian = zt.all(x == adjoint(x), (-2, -1))
    return q, kept(is_hermitian, zt.real(t) * identity_like(t, float), t) * unit


def _levels_on_cuda(x: Any) -> Any:
    return rounded(rounding_level(largest_entry(x), x.shape[-1]), np.dtype(float))[..., 0]


@factors_on_cuda(square_root)
def _square_root_on_cuda(x: Any, /) -> Arrays:
    """As `_root`."""
    is_finite, level = are_finite(x), _levels_on_cuda(x)
    q, t = _schur_on_cuda(x, is_finite)
    values = linalg.diagonal(t)
    is_on_cut = (zt.real(values) < 0) & (zt.abs(zt.imag(values)) <= level)
    is_negative = is_on_cut & (zt.real(values) < -level)
    values = zt.where(is_negative, zt.real(values), zt.where(is_on_cut, -values, values))
    t = zt.where(identity_like(t, bool), zt.sqrt(values)[..., None], t)
    root = q @ by_columns("root_of_triangle", [t, level], [t])[0] @ adjoint(q)
    is_complex = zt.any(is_negative, -1) | zt.any(zt.imag(x) != 0, (-2, -1))
    return (kept(is_finite, kept(is_complex, root, zt.real(root))),)


@_root_tangent.on_cuda
def _root_tangent_on_cuda(root: Any, c: Any, /) -> Any:
    if 0 in root.shape:
        return zt.zeros_like(root)
    is_finite = are_finite(root) & are_finite(c)
    q, t = _schur_on_cuda(root, is_finite)
    (y,) = by_columns("solve_sylvester", [t, adjoint(q) @ c @ q, _levels_on_cuda(c)], [t])
    return in_c_order(rounded(kept(is_finite, q @ y @ adjoint(q)), root.dtype))


def _tangent_vjp(dout: Any, wanted: Sequence[int], root: Any, c: Any) -> list[Any]:
    dc = _root_tangent(adjoint(root), dout)
    y = adjoint(_root_tangent(root, c)) if 0 in wanted else None
    return [dc if i else -(dc @ y + y @ dc) for i in wanted]


def _tangent_jvp(v: Any, i: int, root: Any, c: Any) -> Any:
    if i == 1:
        return _root_tangent(root, v)
    y = _root_tangent(root, c)
    return _root_tangent(root, -(v @ y + y @ v))


define(
    _root_tangent,
    **_root_tangent.fields,
    key="linalg._sqrtm_tangent",
    vjp=with_tensors(_tangent_vjp),
    jvp=by_operand(_tangent_jvp),
    mask=by_matrix(2),
    batch=lambda batch, op, root, c: batch.wrap(op(batch.data(root), batch.data(c))),
)


def _jvp(dx: Any, x: Any, root: Any) -> Iterator[Any]:
    yield _root_tangent(root, dx)


def _is_singular(position: int, x: Any, root: Any) -> Any:
    sizes = zt.abs(eigvals(stop_gradient(x))[0])
    level = rounding_level(zt.max(zt.abs(x), (-2, -1), empty=0), x.shape[-1])
    return zt.expand_dims(zt.any(sizes <= level[..., None], -1), (-2, -1))


define_factorisation(
    square_root,
    ranks=(2,),
    vjp=lambda douts, x, root: _root_tangent(adjoint(root), douts[0]),
    jvp=_jvp,
    undetermined=_is_singular,
    advice="the matrix is singular, where its root has an infinite derivative. Add a small "
    "multiple of the identity",
)
