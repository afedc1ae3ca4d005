"""Determinants of complex matrices, from NumPy's LAPACK. A real embedding would lose the phase."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.abstract import Variable
from .._core.record import define
from . import batching, sparing
from .derivatives import by_operand, times, with_tensors
from .matrices import by_matrix
from .routines import routine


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
