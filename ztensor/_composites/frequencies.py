"""The frequencies of a Fourier transform's result, and their order. All of it runs on CUDA too."""

from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .. import fft
from .._core.devices import device_among
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor, is_floating, known_shape
from .._core.number import is_number
from .._primitives.batching import lengths
from .._primitives.derivatives import rounded
from .._transforms.calls import as_array
from .composite import composite
from .lengths import as_length
from .operands import array_of

Axes = SupportsIndex | Sequence[SupportsIndex] | None


def _in_cycles(label: str, first: Any, stop: Any, n: Any, d: Any, dtype: Any, device: Any) -> Any:
    """k / (n d) for k from `first` up to `stop`: in float64, within 1 ULP, and then rounded."""
    d = d if is_number(d) else as_array(as_one_array(d), label, "d")
    device = device_among(d) if device is None else device
    spacing = as_tensor(array_of(d, device, "float64"))
    if spacing.ndim or spacing.dtype.kind == "c":
        raise TypeError(f"d must be one real number, not {spacing.dtype} of {known_shape(spacing)}")
    dtype = zt.zeros(0, dtype=dtype).dtype
    if not is_floating(dtype):
        raise TypeError(f"dtype must be a real floating type, not {dtype}")
    period = rounded(spacing, "float64") * n
    return rounded(zt.arange(first, stop, dtype="float64", device=device) / period, dtype)


@composite(fft.__name__)
def fftfreq(n: SupportsIndex, d: Any = 1.0, *, dtype: Any = None, device: Any = None) -> Any:
    """The frequencies of the `fft` of n samples that are d apart, in cycles per unit of d.

    They go up from 0, and then up from the most negative. An n of 0 gives an empty result.

    >>> zt.fft.fftfreq(4, 0.5)
    array([ 0. ,  0.5, -1. , -0.5])
    """
    count = as_length(n, "n")
    ascending = _in_cycles("fftfreq", -(count // 2), (count + 1) // 2, count, d, dtype, device)
    return zt.roll(ascending, -(count // 2))


@composite(fft.__name__)
def rfftfreq(n: SupportsIndex, d: Any = 1.0, *, dtype: Any = None, device: Any = None) -> Any:
    """The n // 2 + 1 frequencies of the `rfft` of n samples that are d apart, or none for 0.

    >>> zt.fft.rfftfreq(4, 0.5)
    array([0. , 0.5, 1. ])
    """
    count = as_length(n, "n")
    return _in_cycles("rfftfreq", 0, count // 2 + (count > 0), count, d, dtype, device)


def _shifted(x: Any, axes: Any, direction: int) -> Any:
    x = array_of(x)
    axes = [
        normalize_axis_index(k, x.ndim) for k in lengths(range(x.ndim) if axes is None else axes)
    ]
    return zt.roll(x, [direction * (x.shape[k] // 2) for k in axes], axes)


@composite(fft.__name__, note="That is `ifftshift` of dout.", numpy=(np.fft.fftshift,))
def fftshift(x: Any, /, axes: Axes = None) -> Any:
    """x rolled so that frequency 0 is in the middle of `axes`, by default all. x may be empty.

    >>> zt.fft.fftshift([0, 1, 2, -2, -1])
    array([-2, -1,  0,  1,  2])
    """
    return _shifted(x, axes, 1)


@composite(fft.__name__, note="That is `fftshift` of dout.", numpy=(np.fft.ifftshift,))
def ifftshift(x: Any, /, axes: Axes = None) -> Any:
    """The inverse of `fftshift`, from which it differs at odd lengths. x may be empty."""
    return _shifted(x, axes, -1)
