"""The singular value decomposition.

With P = U' dx V, the values move by P's diagonal. P's Hermitian part over s[j] - s[i] turns U and V
alike, and its skew part over s[j] + s[i] turns them against each other (Townsend, Differentiating
the singular value decomposition, 2016). The rules leave the phase that a pair of complex vectors
shares as it is: the composite that calls them sees to the convention.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.levels import is_complex
from .._ztensor import longest_small_side, small_svd
from .cuda_factors import are_finite, by_columns, kept, normalised, peaks_of, phase_of
from .derivatives import conjugated, real_dtype
from .factorisation import (
    Arrays,
    basis_gradients,
    basis_tangent,
    define_factorisation,
    factorisation,
    factors_on_cuda,
    gaps_of,
    has_no_phase,
    is_repeated,
    phases_of_peaks,
    reciprocal_above,
    rounding_level,
    shared_by_ties,
    shorter_side,
    stack_like,
    where_finite,
)
from .matrix_parts import adjoint, real_part
from .routines import launch


def _shapes(x: Variable, is_full: bool = False, **_: Any) -> tuple[Variable, ...]:
    (rows, columns), k = x.shape[-2:], shorter_side(x)
    return (
        stack_like(x, k, dtype=real_dtype(x.dtype)),
        stack_like(x, rows, rows if is_full else k),
        stack_like(x, columns if is_full else k, columns),
    )


def _suits_kernel(x: Any) -> bool:
    return not is_complex(x) and max(x.shape[-2:]) <= longest_small_side


@factorisation("svd", shapes=_shapes)
def svd(x: Any, /, *, is_full: bool = False, has_lapack_signs: bool = False) -> Arrays:
    """The values come first, as they do from `svdvals`."""
    if _suits_kernel(x) and not has_lapack_signs:
        return small_svd(x, True, is_full)
    u, s, vh = where_finite(lambda finite: np.linalg.svd(finite, is_full), x)
    if not has_lapack_signs:
        k, phases = s.shape[-1], phases_of_peaks(vh, -1)
        vh *= phases.conj()
        u[..., :k] *= phases[..., :k, :].mT
        u[..., k:] *= phases_of_peaks(u[..., k:], -2).conj()
    return s, u, vh


@factorisation("svdvals", shapes=lambda x: _shapes(x)[:1])
def svdvals(x: Any, /) -> Arrays:
    if _suits_kernel(x):
        return small_svd(x, False, False)
    return where_finite(lambda finite: [np.linalg.svdvals(finite)], x)


def lapack_anchors(u: Any, v: Any, k: Any) -> Any:
    """The row that LAPACK's reflections leave real: the first of the shorter vectors."""
    of_u, of_v = (zt.sum(basis[..., :1, :k], -2, keepdims=True) for basis in (u, v))
    return zt.where(u.shape[-2] < v.shape[-2], of_u, of_v)


def by_cusolver(x: Any, is_wanted: Any, *, is_full: bool = False, has_vectors: bool = True) -> Any:
    """In double precision, with any signs. The wanted are finite, and the others give NaN."""
    if x.shape[-2] < x.shape[-1]:
        s, u, vh = by_cusolver(x.mT, is_wanted, is_full=is_full, has_vectors=has_vectors)
        return s, vh.mT, u.mT
    x, unit = normalised(x, is_wanted)
    s, u, vh = _shapes(x, is_full)
    if not has_vectors:
        u = vh = stack_like(x, 0, 0)
    s, u, vh = by_columns("svd", [x, is_wanted], [s, u, vh])
    return [kept(is_wanted, y) for y in (s * unit[..., 0], u, vh)]


@factors_on_cuda(svd)
def _svd_on_cuda(x: Any, /, *, is_full: bool = False, has_lapack_signs: bool = False) -> Any:
    """Of LAPACK's signs it keeps what the derivatives depend on: which entry is real."""
    if _suits_kernel(x):
        return launch(f"svd_{x.dtype}", [x], _shapes(x, is_full), True, is_full)
    s, u, vh = by_cusolver(x, are_finite(x), is_full=is_full)
    k, v = s.shape[-1], adjoint(vh)
    shared = lapack_anchors(u, v, k) if has_lapack_signs and is_complex(x) else peaks_of(v[..., :k])
    of_u, of_v = (phase_of(zt.concat([shared, peaks_of(y[..., k:])], axis=-1)) for y in (u, v))
    return s, u * conjugated(of_u), vh * of_v.mT


@factors_on_cuda(svdvals)
def _svdvals_on_cuda(x: Any, /) -> Any:
    if _suits_kernel(x):
        return launch(f"svd_{x.dtype}", [x], _shapes(x)[:1], False)
    return by_cusolver(x, are_finite(x), has_vectors=False)[:1]


def _level(s: Any) -> Any:
    return rounding_level(s[..., None, :1], s.shape[-1])


def _of_values(rates: Any, s: Any) -> Any:
    """A value of 0 is at a kink, as `abs` is there."""
    return zt.where(s == 0, 0, shared_by_ties(rates, s))


def _weights(s: Any) -> tuple[Any, Any, Any]:
    """The reciprocals of twice the differences, of twice the sums, and of the values as a row."""
    row, level = s[..., None, :], _level(s)
    apart, together = (reciprocal_above(y, level) / 2 for y in (gaps_of(s), row + row.mT))
    return apart, together, reciprocal_above(row, level)


def _vjp(douts: dict[int, Any], x: Any, s: Any, u: Any, vh: Any, **_: Any) -> Any:
    k, v = s.shape[-1], adjoint(vh)
    left, right = u[..., :k], vh[..., :k, :]
    terms = [(left * _of_values(douts[0], s)[..., None, :]) @ right] if 0 in douts else []
    if douts.keys() & {1, 2}:
        apart, together, inverse = _weights(s)

    def gradient(dout: Any, own: Any) -> Any:
        """Through `own` basis, in the coordinates of the other."""
        spin, push = basis_gradients(dout, own, k)
        skew = spin - adjoint(spin)
        return own[..., :k] @ (skew * (apart + together)) + push * inverse

    if 1 in douts:
        terms.append(gradient(douts[1], u) @ right)
    if 2 in douts:
        terms.append(left @ adjoint(gradient(adjoint(douts[2]), v)))
    return functools.reduce(zt.add, terms)


def _jvp(dx: Any, x: Any, s: Any, u: Any, vh: Any, **_: Any) -> Iterator[Any]:
    k, v = s.shape[-1], adjoint(vh)
    moved = dx @ v[..., :k]
    yield _of_values(real_part(zt.sum(conjugated(u[..., :k]) * moved, -2)), s)
    apart, together, inverse = _weights(s)
    inner = adjoint(u[..., :k]) @ moved
    alike, against = (inner + adjoint(inner)) * apart, (inner - adjoint(inner)) * together
    yield basis_tangent(u, alike + against, moved * inverse)
    yield adjoint(basis_tangent(v, alike - against, (adjoint(dx) @ u[..., :k]) * inverse))


def _undetermined(
    position: int, x: Any, s: Any, u: Any, vh: Any, has_lapack_signs: bool = False, **_: Any
) -> Any:
    if position == 0:
        return None
    basis, k, level = u if position == 1 else vh.mT, s.shape[-1], _level(s)
    rows, columns = basis.shape[-2:]
    is_zero = s[..., None, :] <= level
    # As a value passes through 0 its left vector changes sign, even if no other could replace it.
    first = is_repeated(s, level)[..., None, :] | (is_zero & (position == 1 or rows > k))
    is_free = columns - k > 1
    if has_lapack_signs and is_complex(x):
        first, is_free = first | has_no_phase(lapack_anchors(u, vh.mT, k)), True
    rest = zt.any(is_zero, -1, keepdims=True) | is_free
    mask = zt.concat([first, zt.broadcast_to(rest, (*rest.shape[:-1], columns - k))], axis=-1)
    return mask if position == 1 else mask.mT


_RULES: dict[str, Any] = {
    "vjp": _vjp,
    "jvp": _jvp,
    "undetermined": _undetermined,
    "advice": "the derivative needs a singular vector that the matrix does not determine, as at a "
    "value that is repeated or 0, or among those that full_matrices adds. Its turning among its "
    "equals was left out. Use only the values and the other vectors, or pinv or lstsq",
}
define_factorisation(svd, ranks=(1, 2, 2), **_RULES)
define_factorisation(svdvals, ranks=(1,), whole=svd, **_RULES)
