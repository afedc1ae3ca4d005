"""The activations that take complex numbers. Pieces are chosen by the real part."""

from typing import Any

from .. import _ops as zt
from .composite import complex_version


def _folded(z: Any) -> tuple[Any, Any]:
    """Whether z is in the left half-plane, and the one of exp(z) and exp(-z) that is at most 1."""
    is_left = zt.real(z) < 0
    return is_left, zt.exp(zt.where(is_left, z, -z))


@complex_version(zt.sigmoid)
def _sigmoid(z: Any, /) -> Any:
    is_left, small = _folded(z)
    return zt.where(is_left, small, 1) / (1 + small)


@complex_version(zt.silu)
def _silu(z: Any, /) -> Any:
    is_left, small = _folded(z)
    return zt.where(is_left & zt.isinf(z) & (small == 0), 0, z) * zt.sigmoid(z)


def _log1p_exp(z: Any) -> Any:
    """On the right it is z + log1p(exp(-z)), with whole turns taken off for the principal value."""
    is_left, small = _folded(z)
    x, y = zt.real(z), zt.imag(z)
    return zt.where(is_left, 0, x + 1j * zt.atan2(zt.sin(y), zt.cos(y))) + zt.log1p(small)


@complex_version(zt.softplus)
def _softplus(z: Any, /, beta: float = 1.0, threshold: float | None = None) -> Any:
    zt.softplus(0.0, beta, threshold)  # for its errors
    beta = float(beta)
    y = _log1p_exp(z) if beta == 1 else _log1p_exp(beta * z) / beta
    return y if threshold is None else zt.where(beta * zt.real(z) > threshold, z, y)


@complex_version(zt.log_sigmoid)
def _log_sigmoid(z: Any, /) -> Any:
    return -_log1p_exp(-z)


@complex_version(zt.stanh)
def _stanh(z: Any, /, scale_a: float = 0.67, scale_b: float = 1.7159) -> Any:
    zt.stanh(0.0, scale_a, scale_b)  # for its errors
    return float(scale_b) * zt.tanh(float(scale_a) * z)


@complex_version(zt.softsign)
def _softsign(z: Any, /) -> Any:
    size = zt.abs(z)
    is_far = zt.isinf(size)
    near = zt.where(is_far, 0, z) / (1 + size)
    return zt.where(is_far, zt.sign(zt.where(is_far, z, 1)), near)


@complex_version(zt.hardswish)
def _hardswish(z: Any, /) -> Any:
    x = zt.real(z)
    return zt.where(x <= -3, 0, zt.where(x >= 3, z, z * (z + 3) / 6))
