"""scipy.signal's convolutions, which differentiate on Tensors. `__all__` lists ztensor's own.

>>> from ztensor.scipy import signal
>>> signal.convolve([[1, 2], [3, 4]], [[1, -1]])
array([[ 1,  1, -2],
       [ 3,  1, -4]])
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import (
    _composites,  # noqa: F401 (see _namespaces.py)
    fft,
)
from .. import _ops as zt
from .._composites.composite import call_as_op
from .._composites.lengths import holds, require
from .._composites.matrix_arguments import as_inexact, chosen, common_dtype, widened
from .._composites.operands import array_of
from .._composites.precision import as_double, working_dtype
from .._core.levels import is_complex, is_inexact
from .._primitives.derivatives import conjugated, rounded
from .._primitives.matrix_parts import padded
from ._forwarding import forwarding_to

__all__ = ["convolve", "correlate", "fftconvolve"]
__path__: list[str] = []  # so that SciPy's submodules can be imported through this one
__getattr__ = forwarding_to("scipy.signal")

# The FFT is the faster once the direct sum takes more products than this, in all and an element.
_MOST_PRODUCTS, _MOST_PRODUCTS_AN_ELEMENT = 2**21, 128


def _full_lengths(x: Any, y: Any, axes: Sequence[int]) -> list[Any]:
    return [x.shape[axis] + y.shape[axis] - 1 for axis in axes]


def _by_sums(x: Any, y: Any) -> Any:
    """With margins for the result, x is one long vector, which each row of y convolves."""
    if x.ndim == 1:
        return np.convolve(x, y)
    x, y = (y, x) if holds(x.size < y.size) else (x, y)
    shape = _full_lengths(x, y, range(x.ndim))
    for axis, length in enumerate(shape):
        x = padded(x, length, axis)
    flat, strides = zt.reshape(x, -1), [math.prod(shape[i:]) for i in range(1, x.ndim)]

    def term(row: tuple[int, ...]) -> Any:
        shift = sum(i * stride for i, stride in zip(row, strides, strict=True))
        return zt.roll(np.convolve(flat, y[row])[: flat.shape[0]], shift)

    rows = itertools.product(*map(range, y.shape[:-1]))
    return zt.reshape(functools.reduce(zt.add, map(term, rows)), shape)


def _fast_length(n: Any) -> Any:
    """The least 2**k or 3 * 2**k that is at least n. A trace without data keeps n itself."""
    if not holds(n > 0):
        return n
    candidates = (factor << k for k in itertools.count() for factor in (2, 3))
    return next(length for length in candidates if length >= n)


def _by_fft(x: Any, y: Any, axes: Sequence[int]) -> Any:
    if not axes:
        return x * y
    lengths = _full_lengths(x, y, axes)
    fast = [*map(_fast_length, lengths)]
    there, back = (fft.fftn, fft.ifftn) if is_complex(x) else (fft.rfftn, fft.irfftn)
    key = [slice(None)] * x.ndim
    for axis, length in zip(axes, lengths, strict=True):
        key[axis] = slice(length)
    return back(there(x, fast, axes) * there(y, fast, axes), fast, axes)[tuple(key)]


def _cropped(full: Any, x: Any, y: Any, mode: str, axes: Sequence[int]) -> Any:
    if mode == "full":
        return full
    if mode == "same":
        lengths = x.shape
    else:
        gaps = [x.shape[axis] - y.shape[axis] for axis in axes]
        message = "in mode 'valid' one operand must be at least as long as the other in every axis"
        require(sum(map(abs, gaps)) == abs(sum(gaps)), message)
        lengths = [*full.shape]
        for axis in axes:
            lengths[axis] = abs(x.shape[axis] - y.shape[axis]) + 1
    starts = ((whole - length) // 2 for whole, length in zip(full.shape, lengths, strict=True))
    return full[tuple(slice(i, i + length) for i, length in zip(starts, lengths, strict=True))]


def _operands(in1: Any, in2: Any, mode: str) -> list[Any]:
    chosen("mode", mode, dict.fromkeys(["full", "same", "valid"]))
    x, y = array_of(in1), array_of(in2)
    if x.ndim != y.ndim:
        raise ValueError(f"in1 has rank {x.ndim} and in2 has rank {y.ndim}, and they must agree")
    return [rounded(z, common_dtype(x, y)) for z in (x, y)]


def _convolved(in1: Any, in2: Any, mode: str, method: str) -> Any:
    x, y = _operands(in1, in2, mode)
    chosen("method", method, dict.fromkeys(["auto", "direct", "fft"]))
    if not x.ndim:
        return x * y
    require(x.size * y.size > 0, "neither in1 nor in2 may be empty")
    dtype, axes = x.dtype, range(x.ndim)
    if method == "auto" and is_inexact(dtype):
        most = _MOST_PRODUCTS + _MOST_PRODUCTS_AN_ELEMENT * (x.size + y.size)
        method = "fft" if holds(x.size * y.size > most) else "direct"
    if method != "fft":
        full = _by_sums(*(rounded(z, working_dtype(dtype)) for z in (x, y)))
    elif is_inexact(dtype):
        full = _by_fft(widened(x), widened(y), axes)
    else:
        full = zt.round(_by_fft(as_double(x), as_double(y), axes))
    return rounded(_cropped(full, x, y, mode, axes), dtype)


def convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    """The convolution of two arrays of one rank.

    Mode "same" keeps the middle, in the shape of in1, and "valid" what needs no padding. The method
    is "direct" or "fft", which spreads any NaN over the whole result; "auto" takes that for large
    floating operands.
    """
    formula = functools.partial(_convolved, mode=mode, method=method)
    return call_as_op("convolve", formula, {"in1": in1, "in2": in2})


def correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    """The cross-correlation: `convolve` with in2 reversed and conjugated."""

    def formula(x: Any, y: Any) -> Any:
        return _convolved(x, conjugated(zt.flip(array_of(y))), mode, method)

    return call_as_op("correlate", formula, {"in1": in1, "in2": in2})


def fftconvolve(in1: Any, in2: Any, mode: str = "full", axes: Any = None) -> Any:
    """`convolve` by the FFT, over these axes or all. The others broadcast."""

    def formula(in1: Any, in2: Any) -> Any:
        x, y = map(as_inexact, _operands(in1, in2, mode))
        if holds(x.size * y.size == 0):
            return zt.reshape(x, -1)[:0]
        named = range(x.ndim) if axes is None else normalize_axis_tuple(axes, x.ndim)
        # Along a length of 1, convolving is broadcasting.
        long = [i for i in named if not (holds(x.shape[i] == 1) or holds(y.shape[i] == 1))]
        return _cropped(_by_fft(widened(x), widened(y), long), x, y, mode, long)

    return call_as_op("fftconvolve", formula, {"in1": in1, "in2": in2})
