"""The reductions of complex numbers that are no sums or products."""

import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.tracking import stop_gradient
from .._primitives.derivatives import from_parts
from .composite import complex_version

# Moments


@complex_version(zt.var)
def _var(z: Any, /, axis: Any = None, *, empty: Any = None, **options: Any) -> Any:
    real = zt.var(zt.real(z), axis, empty=empty, **options)
    return real + zt.var(zt.imag(z), axis, empty=None if empty is None else 0, **options)


@complex_version(zt.std)
def _std(z: Any, /, axis: Any = None, *, empty: Any = None, **options: Any) -> Any:
    """hypot keeps the range, but has no second derivative where one part is constant."""
    real = zt.std(zt.real(z), axis, empty=empty, **options)
    far = zt.hypot(real, zt.std(zt.imag(z), axis, **options))
    variance, limits = zt.var(z, axis, **options), np.finfo(far.dtype)
    is_near = (variance > limits.tiny / limits.eps) & (variance <= limits.max)
    y = zt.where(is_near, zt.sqrt(zt.where(is_near, variance, 1)), far)
    is_filled = zt.any(zt.ones_like(z, dtype=bool), axis, keepdims=options.get("keepdims", False))
    return zt.where(is_filled, y, real)


# Extremes, in NumPy's order: by the real parts, and then by the imaginary ones.


def _is_extreme(z: Any, axis: Any, extreme: Any, loser: float) -> Any:
    """NaN wins."""
    z = stop_gradient(z)
    is_nan = zt.isnan(z)
    real = zt.where(is_nan, math.nan, zt.real(z))
    is_tied = real == extreme(real, axis, keepdims=True, empty=0)
    imaginary = zt.where(is_tied, zt.imag(z), loser)
    return is_nan | (is_tied & (imaginary == extreme(imaginary, axis, keepdims=True, empty=0)))


def _declare_extreme(extreme: Any, position: Any, loser: float) -> None:
    @complex_version(extreme)
    def value(z: Any, /, axis: Any = None, *, keepdims: bool = False, empty: Any = None) -> Any:
        wins = _is_extreme(z, axis, extreme, loser)

        def part(of: Any) -> Any:
            nothing = None if empty is None else of(empty)
            return extreme(zt.where(wins, of(z), loser), axis, keepdims=keepdims, empty=nothing)

        return from_parts(part(zt.real), part(zt.imag))

    @complex_version(position)
    def place(z: Any, /, axis: Any = None, **options: Any) -> Any:
        wins = _is_extreme(z, axis, extreme, loser)
        return position(wins if loser < 0 else ~wins, axis, **options)


_declare_extreme(zt.max, zt.argmax, -math.inf)
_declare_extreme(zt.min, zt.argmin, math.inf)

# Sums of exponentials


def _shift(z: Any, axis: Any) -> Any:
    greatest = zt.max(stop_gradient(z), axis, keepdims=True, empty=0)
    return zt.where(zt.isfinite(greatest), greatest, 0)


@complex_version(zt.logsumexp)
def _logsumexp(z: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
    shift = _shift(zt.real(z), axis)
    total = zt.sum(zt.exp(z - shift), axis, keepdims=keepdims)
    return zt.log(total) + zt.sum(shift, axis, keepdims=keepdims)


@complex_version(zt.softmax)
def _softmax(z: Any, /, axis: Any = -1) -> Any:
    terms = zt.exp(z - _shift(z, axis))
    return terms / zt.sum(terms, axis, keepdims=True)


@complex_version(zt.log_softmax)
def _log_softmax(z: Any, /, axis: Any = -1) -> Any:
    """As in SciPy, the greatest element decides the branch."""
    shifted = z - _shift(z, axis)
    return shifted - zt.log(zt.sum(zt.exp(shifted), axis, keepdims=True))
