"""Determinants of complex matrices, from NumPy's LAPACK. A real embedding would lose the phase."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.abstract import Variable
from .._core.record import define
from . import batching, sparing
from .cuda_factors import are_finite, doubled, in_c_order, kept
from .derivatives import by_operand, rounded, times, with_tensors
from .matrices import by_matrix
from .matrix_parts import identity_like
from .routines import routine
from .singular_values import by_cusolver
from .triangular_factors import packed_lu_on_cuda


def _as_matrices(numbers: Any) -> Any:
    return zt.expand_dims(numbers, (-2, -1))


def _dot(x: Any, y: Any) -> Any:
    return zt.sum(zt.multiply(x, y), (-2, -1))


@routine("det", shapes=lambda x: Variable(x.shape[:-2], x.dtype))
def determinant(x: Any, /) -> Any:
    return np.linalg.det(x)


@routine("det", shapes=lambda x: x)
def _cofactors(x: Any, /) -> Any:
    """det(x) inv(x).mT, or where that is out of range or singular, the same of x's SVD factors."""
    det = np.asarray(np.linalg.det(x))
    cofactors = np.full_like(x, np.nan)
    is_finite = np.isfinite(x).all((-2, -1))
    is_regular = is_finite & np.isfinite(det) & (abs(det) >= np.finfo(x.dtype).tiny)
    cofactors[is_regular] = det[is_regular, None, None] * np.linalg.inv(x[is_regular]).mT
    u, s, vh = np.linalg.svd(x[is_finite & ~is_regular])
    others = np.prod(np.where(np.eye(x.shape[-1], dtype=bool), 1, s[:, None, :]), -1)
    phase = np.linalg.det(u @ vh)[:, None, None]
    cofactors[is_finite & ~is_regular] = phase * np.conj(u * others[:, None, :] @ vh)
    return cofactors


def _polar_on_cuda(x: Any) -> tuple[Any, Any]:
    """The phase and the logarithm of the size, in double precision as NumPy has them."""
    if 0 in x.shape:
        logarithm = zt.zeros(x.shape[:-2], device="cuda")
        return zt.ones_like(logarithm, dtype="complex128"), logarithm
    packed, swaps = packed_lu_on_cuda(doubled(x))
    pivots = linalg.diagonal(packed)
    is_exchange = swaps != zt.arange(x.shape[-1], device="cuda")
    phase = zt.prod(zt.sign(zt.where(is_exchange, -pivots, pivots)), -1)
    return phase, zt.sum(zt.log(zt.abs(pivots)), -1)


def _double_determinant(x: Any) -> Any:
    phase, logarithm = _polar_on_cuda(x)
    return phase * zt.exp(logarithm)


@determinant.on_cuda
def _determinant_on_cuda(x: Any, /) -> Any:
    return rounded(_double_determinant(x), x.dtype)


@_cofactors.on_cuda
def _cofactors_on_cuda(x: Any, /) -> Any:
    if 0 in x.shape:
        return zt.zeros_like(x)
    wide = doubled(x)
    det, is_finite = _double_determinant(wide), are_finite(x)
    regular = _as_matrices(det) * linalg.inv(wide, singular="nan").mT
    is_regular = is_finite & are_finite(regular) & (zt.abs(det) >= np.finfo(float).tiny)
    s, u, vh = by_cusolver(wide, is_finite & ~is_regular)
    others = zt.prod(zt.where(identity_like(x, bool), 1, s[..., None, :]), -1)
    phase = _as_matrices(_polar_on_cuda(u @ vh)[0])
    singular = phase * zt.conj(u * others[..., None, :] @ vh)
    return in_c_order(rounded(kept(is_regular, regular, singular), x.dtype))


def _cofactors_tangent(v: Any, i: int, x: Any) -> Any:
    """NaN for a singular x."""
    c = _cofactors(x)
    return (_as_matrices(_dot(c, v)) * c - c @ v.mT @ c) / _as_matrices(determinant(x))


@with_tensors
def _cofactors_vjp(dout: Any, wanted: Sequence[int], x: Any, /) -> list[Any]:
    """The tangent is det's second derivative, which is symmetric."""
    return [zt.conj(_cofactors_tangent(zt.conj(dout), 0, x))]


define(
    determinant,
    **determinant.fields,
    key="complex_det",
    vjp=lambda dout, wanted, x: [zt.multiply(_as_matrices(dout), zt.conj(_cofactors(x)))],
    jvp=by_operand(lambda v, i, x: _dot(_cofactors(x), v)),
    mask=by_matrix(0),
    spare=sparing.in_stack,
    batch=batching.STACKED["batch"],
)
define(
    _cofactors,
    **_cofactors.fields,
    key="complex_cofactors",
    vjp=_cofactors_vjp,
    jvp=by_operand(_cofactors_tangent),
    mask=by_matrix(2),
    batch=batching.STACKED["batch"],
)


def _phase_and_logarithm(x: Variable) -> tuple[Variable, Variable]:
    return Variable(x.shape[:-2], x.dtype), Variable(x.shape[:-2], np.finfo(x.dtype).dtype)


@routine("slogdet", shapes=_phase_and_logarithm)
def log_determinant(x: Any, /) -> Any:
    return tuple(np.linalg.slogdet(x))


@log_determinant.on_cuda
def _log_determinant_on_cuda(x: Any, /) -> Any:
    phase, logarithm = _polar_on_cuda(x)
    return rounded(phase, x.dtype), rounded(logarithm, np.finfo(x.dtype).dtype)


# The two results are the parts of log det x, whose derivative is inv(x).mT.


def _keep_phase(x: Any, /) -> tuple[Any, tuple[Any]]:
    results = log_determinant(x)
    return results, (results[0],)


@with_tensors
def _log_jvp(tangents: dict[int, Any], x: Any, phase: Any, /) -> Any:
    rate = _dot(linalg.inv(x, singular="nan").mT, tangents[0])
    return 1j * phase * zt.imag(rate), zt.real(rate)


@with_tensors
def _log_vjp(dout: Any, wanted: Sequence[int], x: Any, phase: Any, /) -> list[Any]:
    weight = _as_matrices(dout[1] + 1j * zt.imag(dout[0] * zt.conj(phase)))
    return [times(weight + zt.zeros_like(x), zt.conj(linalg.inv(x, singular="nan").mT))]


define(
    log_determinant,
    **log_determinant.fields,
    key="complex_slogdet",
    gives_sequence=True,
    forward=_keep_phase,
    vjp=_log_vjp,
    jvp=_log_jvp,
    mask=by_matrix(0),
    spare=sparing.in_stack,
    batch=batching.STACKED["batch"],
)
