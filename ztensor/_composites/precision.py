"""Keeps the intermediates of a formula in range, and rounds only its result."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _ops as zt
from .._ztensor import Tracer

Function = Callable[..., Any]


def as_float64(x: Any) -> Any:
    """There integers cannot wrap, nor the products of narrower floats leave the range."""
    return x if getattr(x, "dtype", None) == "float64" else zt.astype(x, "float64")


def floating_dtype(*operands: Any) -> Any:
    """That of an op on these which makes float64 of integers."""
    if len(operands) == 1 and operands[0].dtype.kind == "f":
        return operands[0].dtype.newbyteorder("=")
    samples: list[Any] = [
        x if isinstance(x, int | float) else np.zeros((), as_array(x).dtype) for x in operands
    ]
    return functools.reduce(zt.copysign, samples, samples[0]).dtype


def as_array(x: Any) -> Any:
    return x if isinstance(x, Tracer) else zt.reshape(x, np.shape(x))


def rounded(x: Any, dtype: Any) -> Any:
    return x if x.dtype == dtype else zt.astype(x, dtype)


def in_float64(formula: Function) -> Function:
    """A formula of several steps, with only its result rounded to the operands' dtype."""
    return lambda *xs: rounded(formula(*map(as_float64, xs)), floating_dtype(*xs))


def exponent_of(size: Any) -> Any:
    """A power of two near a constant, or 0 if that is not positive and finite."""
    exponent = zt.ceil(zt.log2(size))
    return zt.where(zt.isfinite(exponent), exponent, 0)
