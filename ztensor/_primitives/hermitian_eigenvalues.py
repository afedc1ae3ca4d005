"""The eigenvalues and eigenvectors of Hermitian matrices.

With P = V' dx V, the values move by P's diagonal, and dV = V (P / (w[j] - w[i])) off it (Giles, An
extended collection of matrix derivative results, 2008). The rules leave a complex vector's phase as
it is: the composite that calls them sees to the convention.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.levels import is_complex
from .._ztensor import longest_small_side, small_eigh
from .cuda_factors import are_finite, by_columns, kept, normalised, peaks_of, phase_of
from .derivatives import conjugated, real_dtype
from .factorisation import (
    Arrays,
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
    side_of,
    stack_like,
    where_finite,
)
from .matrix_parts import adjoint, half_triangle, mirrored, real_part, triangle
from .routines import launch


def _shapes(x: Variable, **_: Any) -> tuple[Variable, Variable]:
    side = side_of(x)
    return stack_like(x, side, dtype=real_dtype(x.dtype)), stack_like(x, side, side)


def _suits_kernel(x: Any) -> bool:
    return not is_complex(x) and x.shape[-1] <= longest_small_side


def _by_lapack(function: Any, x: Any, lower: bool) -> Arrays:
    read = np.tril(x) if lower else np.triu(x)
    return where_finite(lambda finite: function(finite, "L" if lower else "U"), read)


@factorisation("eigh", shapes=_shapes)
def eigh(x: Any, /, *, lower: bool, has_lapack_signs: bool = False) -> Arrays:
    if has_lapack_signs:
        return _by_lapack(np.linalg.eigh, x, lower)
    if _suits_kernel(x):
        return small_eigh(x if lower else x.mT, True)
    values, vectors = _by_lapack(np.linalg.eigh, x, lower)
    return values, vectors * phases_of_peaks(vectors, -2).conj()


@factorisation("eigvalsh", shapes=lambda x, lower: _shapes(x)[:1])
def eigvalsh(x: Any, /, *, lower: bool) -> Arrays:
    if _suits_kernel(x):
        return small_eigh(x if lower else x.mT, False)
    return _by_lapack(lambda *arguments: [np.linalg.eigvalsh(*arguments)], x, lower)


def lapack_anchors(vectors: Any, lower: bool) -> Any:
    """The row that LAPACK's reflections leave real."""
    return zt.sum(vectors[..., :1, :] if lower else vectors[..., -1:, :], -2, keepdims=True)


def _by_cusolver(x: Any, lower: bool, has_vectors: bool) -> tuple[Any, Any, Any]:
    is_finite = are_finite(triangle(x, lower))
    x, unit = normalised(mirrored(x, lower), is_finite)
    values, vectors = by_columns("eigh", [x, is_finite], _shapes(x), has_vectors)
    return kept(is_finite, values * unit[..., 0]), vectors, is_finite


@factors_on_cuda(eigh)
def _eigh_on_cuda(x: Any, /, *, lower: bool, has_lapack_signs: bool = False) -> Any:
    """Of LAPACK's signs it keeps what the derivatives depend on: which entry is real."""
    if _suits_kernel(x):
        return launch(f"eigh_{x.dtype}", [x if lower else x.mT], _shapes(x), True)
    values, v, is_finite = _by_cusolver(x, lower, True)
    anchors = lapack_anchors(v, lower) if has_lapack_signs and is_complex(x) else peaks_of(v)
    return values, kept(is_finite, v * conjugated(phase_of(anchors)))


@factors_on_cuda(eigvalsh)
def _eigvalsh_on_cuda(x: Any, /, *, lower: bool) -> Any:
    if _suits_kernel(x):
        return launch(f"eigh_{x.dtype}", [x if lower else x.mT], _shapes(x)[:1], False)
    return _by_cusolver(x, lower, False)[:1]


def _level(w: Any) -> Any:
    norm = zt.maximum(-w[..., None, :1], w[..., None, -1:])
    return rounding_level(norm, w.shape[-1])


def _vjp(douts: dict[int, Any], x: Any, w: Any, v: Any, lower: bool, **_: Any) -> Any:
    terms = [v * shared_by_ties(douts[0], w)[..., None, :]] if 0 in douts else []
    if 1 in douts:
        terms.append(v @ ((adjoint(v) @ douts[1]) * reciprocal_above(gaps_of(w), _level(w))))
    gradient = functools.reduce(zt.add, terms) @ adjoint(v)
    return half_triangle(gradient + adjoint(gradient), lower)


def _jvp(dx: Any, x: Any, w: Any, v: Any, lower: bool, **_: Any) -> Iterator[Any]:
    moved = mirrored(dx, lower) @ v
    yield shared_by_ties(real_part(zt.sum(conjugated(v) * moved, -2)), w)
    yield v @ ((adjoint(v) @ moved) * reciprocal_above(gaps_of(w), _level(w)))


def _undetermined(
    k: int, x: Any, w: Any, v: Any, lower: bool, has_lapack_signs: bool = False
) -> Any:
    if k == 0:
        return None
    columns = is_repeated(w, _level(w))[..., None, :]
    if has_lapack_signs and is_complex(v):
        return columns | has_no_phase(lapack_anchors(v, lower))
    return columns


_RULES: dict[str, Any] = {
    "vjp": _vjp,
    "jvp": _jvp,
    "undetermined": _undetermined,
    "advice": "the derivative needs an eigenvector that the matrix does not determine, as at a "
    "repeated eigenvalue. Its turning among its equals was left out. Use only the eigenvalues and "
    "the other vectors, or write a function of the matrix with expm, cholesky or solve",
}
define_factorisation(eigh, ranks=(1, 2), **_RULES)
define_factorisation(eigvalsh, ranks=(1,), whole=eigh, **_RULES)
