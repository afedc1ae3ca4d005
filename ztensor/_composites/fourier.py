"""`zt.fft`. A transform over several axes is one along each, in the order that NumPy takes."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _ops as zt
from .. import fft as namespace
from .._core.levels import known_shape
from .._primitives.batching import lengths
from .._primitives.derivatives import rounded
from .._primitives.fourier import frame_of, half_spectrum, real_signal, transform
from .composite import composite
from .lengths import as_length, require, with_length
from .operands import as_operand
from .precision import Function

Length = SupportsIndex | None
Integers = SupportsIndex | Sequence[SupportsIndex] | None
Norm = Literal["backward", "ortho", "forward"] | None

# The power of n by which a forward transform is divided. The inverse has the rest of 1.
_POWERS = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}


def _resized(x: Any, axis: int, n: Any) -> Any:
    """x cropped, or padded with zeros, at the end of the axis."""
    length = x.shape[axis]
    if (n == length) is True:
        return x
    shape = with_length(x.shape, axis, n)
    x = x[(*[slice(None)] * axis, slice(n))]
    if (n < length) is True:
        return x
    zeros = zt.zeros_like(x, shape=with_length(shape, axis, n - x.shape[axis]))
    return zt.reshape(zt.concat([x, zeros], axis=axis), shape)  # which tells a trace the length


class _Plan:
    """A call's checked arguments: the operand, and each axis with its number of points or None."""

    def __init__(self, x: Any, s: Any, axes: Any, norm: Any, inverse: bool) -> None:
        self._x = x = as_operand(x)
        if not isinstance(norm, str | None) or norm not in _POWERS:
            raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
        self._scaling = {"inverse": inverse, "power": abs(inverse - _POWERS[norm])}
        if axes is None:
            axes = range(-(x.ndim if s is None else len(lengths(s))), 0)
        self._axes = [normalize_axis_index(axis, x.ndim) for axis in lengths(axes)]
        s = [None] * len(self._axes) if s is None else lengths(s)
        if len(s) != len(self._axes):
            raise ValueError(f"s has {len(s)} lengths, but there are {len(self._axes)} axes")
        self._steps = [(k, self._given(k, n)) for k, n in zip(self._axes, s, strict=True)]
        is_single = x.dtype.kind in "fVc" and x.dtype.char not in "dD"
        self._real, self._complex = map(np.dtype, "fF" if is_single else "dD")

    def _given(self, axis: int, n: Any) -> Any:
        if type(n) is int or isinstance(n, np.integer):
            n = self._x.shape[axis] if n == -1 else n
        return None if n is None else as_length(n, "each length in s")

    def _about(self, axis: int) -> str:
        return f"axis {axis} of shape {known_shape(self._x)}"

    def _points(self, axis: int, n: Any) -> Any:
        n = self._x.shape[axis] if n is None else n
        require(n >= 1, f"a transform along {self._about(axis)} needs at least 1 point, and has 0")
        return n

    def _fitted(self, z: Any, axis: int, length: Any, is_default: bool, dtype: Any) -> Any:
        """A trace cannot tell that a default length is the one that z has, and would copy z."""
        is_as_it_came = is_default and self._axes.count(axis) == 1
        return rounded(z if is_as_it_came else _resized(z, axis, length), dtype)

    def _last_step(self) -> tuple[int, Any]:
        if not self._steps:
            raise ValueError("a transform from or to a real signal needs an axis, and has none")
        return self._steps[-1]

    def _along_each(self, z: Any, steps: Sequence[tuple[int, Any]]) -> Any:
        for axis, n in steps:
            z = self._fitted(z, axis, self._points(axis, n), n is None, self._complex)
            z = transform(z, axis=axis - z.ndim, **self._scaling)
        return z

    def between_complex(self) -> Any:
        if not self._steps:
            return zt.astype(self._x, self._complex)
        return self._along_each(self._x, self._steps[::-1])

    def from_real(self) -> Any:
        x, (axis, n) = self._x, self._last_step()
        if x.dtype.kind == "c":
            raise TypeError(f"x must be real, but has dtype {x.dtype}")
        x = self._fitted(x, axis, self._points(axis, n), n is None, self._real)
        y = half_spectrum(x, axis=axis - x.ndim, doubles=False, **self._scaling)
        return self._along_each(y, self._steps[-2::-1])

    def to_real(self) -> Any:
        axis, given = self._last_step()
        if given is None:
            message = f"{self._about(axis)} needs 2 frequencies to imply a number of points"
            require(self._x.shape[axis] >= 2, message)
        n = 2 * (self._x.shape[axis] - 1) if given is None else self._points(axis, given)
        y = self._along_each(self._x, self._steps[:-1])
        y = self._fitted(y, axis, n // 2 + 1, given is None, self._complex)
        return real_signal(y, frame_of(n), axis=axis - y.ndim, doubles=True, **self._scaling)


def _along(x: Any, n: Any, axis: Any, norm: Any, inverse: bool) -> _Plan:
    return _Plan(x, [None if n is None else as_length(n, "n")], [axis], norm, inverse)


def _declare(function: Function) -> Function:
    note = "The op is linear, and this is its adjoint. A real x gets the real part."
    same = getattr(np.fft, function.__name__)
    return composite(namespace.__name__, note=note, numpy=(same,))(function)


# Along one axis


@_declare
def fft(x: Any, /, n: Length = None, axis: SupportsIndex = -1, *, norm: Norm = "backward") -> Any:
    """The discrete Fourier transform along `axis`: y[k] is the sum of x[j] * exp(-2j*pi*j*k / n).

    x is first cropped, or padded with zeros, to n points. The batch may be empty, but n must be at
    least 1. `norm` says which direction is divided by n, or with "ortho" each by sqrt(n). The
    result is complex64 for floats of up to 32 bits and for complex64, and else complex128.

    >>> zt.fft.fft([1.0, 2.0], n=4)
    array([ 3.+0.j,  1.-2.j, -1.+0.j,  1.+2.j])
    """
    return _along(x, n, axis, norm, inverse=False).between_complex()


@_declare
def ifft(x: Any, /, n: Length = None, axis: SupportsIndex = -1, *, norm: Norm = "backward") -> Any:
    """The inverse of `fft`, with the same parameters. The batch may be empty.

    >>> zt.fft.ifft([3, 1 - 2j, -1, 1 + 2j])
    array([1.+0.j, 2.+0.j, 0.+0.j, 0.+0.j])
    """
    return _along(x, n, axis, norm, inverse=True).between_complex()


@_declare
def rfft(x: Any, /, n: Length = None, axis: SupportsIndex = -1, *, norm: Norm = "backward") -> Any:
    """The first n // 2 + 1 frequencies of the `fft` of a real x. The batch may be empty.

    The others are their conjugates.

    >>> zt.fft.rfft([1.0, 2.0, 0.0, 0.0])
    array([ 3.+0.j,  1.-2.j, -1.+0.j])
    """
    return _along(x, n, axis, norm, inverse=False).from_real()


@_declare
def irfft(x: Any, /, n: Length = None, axis: SupportsIndex = -1, *, norm: Norm = "backward") -> Any:
    """The real signal of n points whose `rfft` is x. The batch may be empty.

    For m frequencies n is 2 * (m - 1) by default, so an odd one must be given. x is cropped or
    padded to n // 2 + 1. The imaginary parts at frequencies 0 and n / 2 are ignored.

    >>> zt.fft.irfft([3, 1 - 2j, -1])
    array([1., 2., 0., 0.])
    """
    return _along(x, n, axis, norm, inverse=True).to_real()


@_declare
def hfft(x: Any, /, n: Length = None, axis: SupportsIndex = -1, *, norm: Norm = "backward") -> Any:
    """The real `fft` of the Hermitian signal whose first half is x. The batch may be empty.

    n is as in `irfft`.

    >>> zt.fft.hfft([1, 1j, 0])
    array([ 1.,  3.,  1., -1.])
    """
    return _along(x, n, axis, norm, inverse=False).to_real()


@_declare
def ihfft(x: Any, /, n: Length = None, axis: SupportsIndex = -1, *, norm: Norm = "backward") -> Any:
    """The inverse of `hfft`: the first n // 2 + 1 of the `ifft` of a real x, or an empty batch."""
    return _along(x, n, axis, norm, inverse=True).from_real()


# Over several axes


@_declare
def fftn(x: Any, /, s: Integers = None, axes: Integers = None, *, norm: Norm = "backward") -> Any:
    """`fft` along each of `axes`, at the numbers of points in s. The batch may be empty.

    -1 in s is the length of that axis. The axes are by default all, or the last len(s).

    >>> zt.fft.fftn([[1, 2], [3, 4]]).real.tolist()
    [[10.0, -2.0], [-4.0, 0.0]]
    """
    return _Plan(x, s, axes, norm, inverse=False).between_complex()


@_declare
def ifftn(x: Any, /, s: Integers = None, axes: Integers = None, *, norm: Norm = "backward") -> Any:
    """The inverse of `fftn`, with the same parameters. The batch may be empty."""
    return _Plan(x, s, axes, norm, inverse=True).between_complex()


@_declare
def rfftn(x: Any, /, s: Integers = None, axes: Integers = None, *, norm: Norm = "backward") -> Any:
    """`fftn` of a real x, with the last of `axes` halved as in `rfft`. The batch may be empty."""
    return _Plan(x, s, axes, norm, inverse=False).from_real()


@_declare
def irfftn(x: Any, /, s: Integers = None, axes: Integers = None, *, norm: Norm = "backward") -> Any:
    """The inverse of `rfftn`, where s has the lengths of the result. The batch may be empty."""
    return _Plan(x, s, axes, norm, inverse=True).to_real()


@_declare
def fft2(
    x: Any, /, s: Integers = None, axes: Integers = (-2, -1), *, norm: Norm = "backward"
) -> Any:
    """`fftn`, by default over the last two axes. The batch may be empty."""
    return _Plan(x, s, axes, norm, inverse=False).between_complex()


@_declare
def ifft2(
    x: Any, /, s: Integers = None, axes: Integers = (-2, -1), *, norm: Norm = "backward"
) -> Any:
    """`ifftn`, by default over the last two axes. The batch may be empty."""
    return _Plan(x, s, axes, norm, inverse=True).between_complex()


@_declare
def rfft2(
    x: Any, /, s: Integers = None, axes: Integers = (-2, -1), *, norm: Norm = "backward"
) -> Any:
    """`rfftn`, by default over the last two axes. The batch may be empty."""
    return _Plan(x, s, axes, norm, inverse=False).from_real()


@_declare
def irfft2(
    x: Any, /, s: Integers = None, axes: Integers = (-2, -1), *, norm: Norm = "backward"
) -> Any:
    """`irfftn`, by default over the last two axes. The batch may be empty."""
    return _Plan(x, s, axes, norm, inverse=True).to_real()
