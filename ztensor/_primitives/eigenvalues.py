"""The eigenvalues and eigenvectors of any square matrices, from NumPy's LAPACK.

With P = inv(V) dx V, the values move by P's diagonal, and V by V (P / (w[j] - w[i])) off it, less
what would change the length of a vector (Boeddeker et al., On the computation of complex-valued
gradients, 2017). The rules leave a vector's phase as it is: the composite that calls them sees to
the convention.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.abstract import Variable
from .._core.levels import is_complex
from .._core.tracking import stop_gradient
from .cuda_factors import are_finite, by_columns, is_peak, kept, normalised, phase_of
from .derivatives import complex_dtype, from_parts
from .factorisation import (
    Arrays,
    define_factorisation,
    epsilon_of,
    factorisation,
    factors_on_cuda,
    gaps_of,
    is_repeated,
    reciprocal_above,
    rounding_level,
    shared_by_ties,
    side_of,
    stack_like,
    where_finite,
)
from .matrix_parts import adjoint


def _shapes(x: Variable, **_: Any) -> tuple[Variable, Variable]:
    side, dtype = side_of(x), complex_dtype(x.dtype)
    return stack_like(x, side, dtype=dtype), stack_like(x, side, side, dtype=dtype)


@factorisation("eig", shapes=_shapes)
def eig(x: Any, /, *, has_lapack_signs: bool = False) -> Arrays:
    values, vectors = (y.astype(complex_dtype(x.dtype)) for y in where_finite(np.linalg.eig, x))
    if has_lapack_signs:
        return values, vectors
    # LAPACK has made the largest entry real.
    peaks = np.take_along_axis(vectors.real, abs(vectors.real).argmax(-2, keepdims=True), -2)
    return values, np.where(peaks < 0, -vectors, vectors)


@factorisation("eigvals", shapes=lambda x: _shapes(x)[:1])
def eigvals(x: Any, /) -> Arrays:
    """Without the vectors LAPACK may find the values in another order than the rules expect."""
    return tuple(eig(x)[:1])


def _unpacked(values: Any, packed: Any) -> Any:
    """A real matrix's conjugate vectors share two columns: the first one's two parts."""
    side = zt.imag(values)[..., None, :]
    real = zt.where(side < 0, zt.roll(packed, 1, axis=-1), packed)
    imaginary = zt.where(side > 0, zt.roll(packed, -1, axis=-1), zt.where(side < 0, -packed, 0))
    return from_parts(real, imaginary)


@factors_on_cuda(eig)
def _eig_on_cuda(x: Any, /, *, has_lapack_signs: bool = False) -> Arrays:
    is_finite = are_finite(x)
    x, unit = normalised(x, is_finite)
    values, v = by_columns("eig", [x, is_finite], [_shapes(x)[0], x])
    v = v if is_complex(x) else _unpacked(values, v)
    peaks, sizes = is_peak(v), zt.abs(v)
    turn = zt.conj(phase_of(zt.sum(zt.where(peaks, v, 0), -2, keepdims=True)))
    v = zt.where(peaks, sizes, v * turn) / zt.sqrt(zt.sum(sizes * sizes, -2, keepdims=True))
    return kept(is_finite, values * unit[..., 0]), kept(is_finite, v)


@factors_on_cuda(eigvals)
def _eigvals_on_cuda(x: Any, /) -> Arrays:
    return tuple(_eig_on_cuda(x)[:1])


def _inverse(v: Any) -> Any:
    return linalg.inv(v, singular="nan")


def _conditions(inverse: Any) -> Any:
    """The factor by which each value magnifies a change of the matrix, within sqrt(n)."""
    sizes = zt.max(zt.abs(stop_gradient(inverse)), -1, empty=0)
    return zt.where(zt.isnan(sizes), math.inf, sizes)


def _level(x: Any, conditions: Any) -> Any:
    """What rounding can do to the gap between each two values."""
    size = zt.max(zt.abs(stop_gradient(x)), (-2, -1), keepdims=True, empty=0)
    return rounding_level(size, x.shape[-1]) * (conditions[..., None] + conditions[..., None, :])


def _weights(x: Any, w: Any, inverse: Any) -> Any:
    return reciprocal_above(gaps_of(w), _level(x, _conditions(inverse)))


def _across(v: Any, moved: Any) -> Any:
    """What is left of each column's motion if its length stays 1. The map is its own transpose."""
    return moved - v * zt.real(zt.sum(zt.conj(v) * moved, -2, keepdims=True))


def _vjp(douts: dict[int, Any], x: Any, w: Any, v: Any, **_: Any) -> Any:
    inverse = _inverse(v)
    terms = [adjoint(v) * shared_by_ties(douts[0], w)[..., None]] if 0 in douts else []
    if 1 in douts:
        turning = (adjoint(v) @ _across(v, douts[1])) * zt.conj(_weights(x, w, inverse))
        terms.append(turning @ adjoint(v))
    gradient = adjoint(inverse) @ functools.reduce(zt.add, terms)
    return gradient if is_complex(x) else zt.real(gradient)


def _jvp(dx: Any, x: Any, w: Any, v: Any, **_: Any) -> Iterator[Any]:
    inverse = _inverse(v)
    moved = inverse @ dx @ v
    yield shared_by_ties(linalg.diagonal(moved), w)
    yield _across(v, v @ (moved * _weights(x, w, inverse)))


def _undetermined(position: int, x: Any, w: Any, v: Any, **_: Any) -> Any:
    """A repeated value whose vectors nearly coincide is defective, and spoils all of inv(V)."""
    conditions = _conditions(_inverse(v))
    repeats = is_repeated(w, _level(x, conditions))
    is_defective = zt.any(repeats & (conditions > epsilon_of(x) ** -0.25), -1, keepdims=True)
    return (repeats | is_defective)[..., None, :] if position else is_defective


_RULES: dict[str, Any] = {
    "vjp": _vjp,
    "jvp": _jvp,
    "undetermined": _undetermined,
    "advice": "the derivative needs an eigenvector of a repeated eigenvalue, which the matrix does "
    "not determine, or the matrix lacks a full set of eigenvectors. It may be wrong there. Write a "
    "function of the matrix with expm, matrix_power, det or solve",
}
define_factorisation(eig, ranks=(1, 2), **_RULES)
define_factorisation(eigvals, ranks=(1,), whole=eig, **_RULES)
