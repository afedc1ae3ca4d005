"""Keeps the intermediates of a formula in range, and rounds only its result."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import sample_of
from .._core.levels import innermost, is_complex, is_floating
from .._core.number import Number
from .._primitives.derivatives import from_parts, rounded
from .._ztensor import Tracer

Function = Callable[..., Any]


def double_dtype(x: Any) -> str:
    return "complex128" if is_complex(x) else "float64"


def as_double(x: Any) -> Any:
    """There integers cannot wrap, nor the products of narrower floats leave the range."""
    dtype = double_dtype(x)
    return x if getattr(x, "dtype", None) == dtype else zt.astype(x, dtype)


def require_real(**operands: Any) -> None:
    for name, x in operands.items():
        if is_complex(x):
            raise TypeError(f"{name} must be real, but is {getattr(x, 'dtype', 'complex')}")


def floating_dtype(*operands: Any) -> Any:
    """That of an op on these which makes float64 of integers."""
    first, *others = (getattr(x, "dtype", None) for x in operands)
    if first is not None and first.kind == "f" and all(first is other for other in others):
        return first.newbyteorder("=")
    return result_dtype(zt.xlogy, *operands)


def result_dtype(op: Function, *operands: Any) -> Any:
    """That of a binary op which is folded over these. It raises what the op would for them."""

    def sample(x: Any) -> Any:
        if isinstance(x, Number):
            return sample_of(x._payload)
        return x if isinstance(x, int | float | complex) else np.zeros((), as_shaped(x).dtype)

    samples = [*map(sample, operands)]
    return functools.reduce(op, samples[1:] or samples, samples[0]).dtype


def working_dtype(dtype: Any) -> Any:
    """The 16-bit floats compute in float32."""
    return np.dtype("float32") if is_floating(dtype) and dtype.itemsize < 4 else dtype


def has_values(x: Any) -> bool:
    """Whether they are on the host now, so that a formula can see if it needs its safeguards."""
    return isinstance(innermost(x), np.ndarray | np.generic)


def as_shaped(x: Any) -> Any:
    return x if isinstance(x, Tracer) else zt.reshape(x, np.shape(x))


def in_double(formula: Function) -> Function:
    """A formula of several steps, with only its result rounded to the operands' dtype."""
    return lambda *xs: rounded(formula(*map(as_double, xs)), floating_dtype(*xs))


def exponent_of(size: Any) -> Any:
    """A power of two near a constant, or 0 if that is not positive and finite."""
    exponent = zt.ceil(zt.log2(size))
    return zt.where(zt.isfinite(exponent), exponent, 0)


def scaled(x: Any, exponent: Any) -> Any:
    """x 2**exponent in x's dtype, which is exact unless it leaves the range."""
    if is_complex(x):
        return from_parts(*(scaled(part(x), exponent) for part in (zt.real, zt.imag)))
    return zt.ldexp(x, zt.astype(exponent, "int32"))
