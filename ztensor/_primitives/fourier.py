"""The private Fourier transforms along one axis, which are NumPy's pocketfft, or cuFFT.

An `axis` is negative, so a batch is one more axis. A sum's terms have the factor
exp(-2 pi i jk / n), or with `inverse` its conjugate, and the sum is divided by n**power.
`_composites/fourier.py` checks the arguments, and gives the operands their lengths and dtypes.

Each op is linear, and its gradient is its adjoint: the op from its result back to its operand, with
the other sign and the same power. So the three have all their derivatives among themselves.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.levels import rank_of, shape_of
from .._core.record import Rule, define, ignores_all
from . import masks
from .last_axis import along_last_axis
from .routines import Routine, launch, routine

Array = np.ndarray[Any, Any]

# By power, the norm at which np.fft.fft divides by n to that power. np.fft.ifft takes 1 - power.
_NORMS: dict[float, Any] = {0: "backward", 0.5: "ortho", 1: "forward"}


def _with_length(x: Variable, axis: int, length: int | None, dtype: Any) -> Variable:
    shape = list(x.shape)
    shape[axis] = length
    return Variable(tuple(shape), np.dtype(dtype))


def _spectrum_shape(x: Variable, *, axis: int, **_: Any) -> Variable:
    n = x.shape[axis]
    return _with_length(x, axis, None if n is None else n // 2 + 1, np.result_type(x.dtype, 1j))


def _signal_shape(y: Variable, frame: Variable, *, axis: int, **_: Any) -> Variable:
    return _with_length(y, axis, frame.shape[1], np.finfo(y.dtype).dtype)


def _scale_paired(y: Array, axis: int, n: int, factor: float) -> None:
    """Scales the frequencies whose negatives a half spectrum leaves out: all but 0 and n / 2."""
    np.moveaxis(y, axis, 0)[1 : (n + 1) // 2] *= factor


def frame_of(n: Any) -> Any:
    """A routine's parameters cannot be traced, so a length comes as that of an empty operand."""
    return zt.zeros((0, n), dtype=bool)


@routine("fft", shapes=lambda x, **_: x)
def transform(x: Array, /, *, axis: int, inverse: bool, power: float) -> Array:
    if inverse:
        return np.fft.ifft(x, axis=axis, norm=_NORMS[1 - power])
    return np.fft.fft(x, axis=axis, norm=_NORMS[power])


@routine("rfft", shapes=_spectrum_shape)
def half_spectrum(x: Array, /, *, axis: int, inverse: bool, power: float, doubles: bool) -> Array:
    """Frequencies 0 to n // 2 of a real x. If it `doubles`, each counts for its negative too."""
    y = np.fft.rfft(x, axis=axis, norm=_NORMS[power])
    if doubles:
        _scale_paired(y, axis, x.shape[axis], 2)
    return np.conjugate(y, out=y) if inverse else y


@routine("irfft", shapes=_signal_shape)
def real_signal(
    y: Array, frame: Array, /, *, axis: int, inverse: bool, power: float, doubles: bool
) -> Array:
    """The real parts of the n sums over a half spectrum. `doubles` is as in `half_spectrum`."""
    n = frame.shape[1]
    if not (inverse and doubles):
        y = y.copy() if inverse else np.conjugate(y)
    if not doubles:
        _scale_paired(y, axis, n, 0.5)
    return np.fft.irfft(y, n, axis, _NORMS[1 - power])


def _by_cufft(
    x: Any, y: Variable, *, axis: int, inverse: bool, power: float, doubles: bool = False
) -> Any:
    """y describes the result."""

    def transformed(rows: Any) -> Any:
        result = _with_length(rows, -1, y.shape[axis], y.dtype)
        return launch("fourier", [rows], [result], inverse, round(2 * power), doubles)[0]

    if x.shape[axis] == y.shape[axis] == 1:  # a sum of one term needs no plan
        return zt.astype(x if y.dtype.kind == "c" else zt.real(x), y.dtype).copy()
    return along_last_axis(transformed, x, axis)


transform.on_cuda(lambda x, **options: _by_cufft(x, x, **options))
half_spectrum.on_cuda(lambda x, **options: _by_cufft(x, _spectrum_shape(x, **options), **options))
real_signal.on_cuda(
    lambda y, frame, **options: _by_cufft(y, _signal_shape(y, frame, **options), **options)
)


def _mask(live: masks.Mask, i: int, call: masks.Call) -> masks.Mask:
    """Each element of a row depends on all of that row, and on no other."""
    axis = call.parameters["axis"]
    return live if live is True or rank_of(live) < -axis else zt.any(live, axis, keepdims=True)


def _batch(batch: Any, op: Any, x: Any, /, *frame: Any, **parameters: Any) -> Any:
    return batch.wrap(op(batch.data(x), *frame, **parameters))


def _define(op: Routine, adjoint: Rule) -> None:
    def vjp(dout: Any, wanted: Sequence[int], x: Any, /, *_: Any, **parameters: Any) -> list[Any]:
        return [adjoint(dout, x, **parameters | {"inverse": not parameters["inverse"]})]

    define(
        op,
        **op.fields,
        key=f"fourier.{op.__name__}",
        vjp=vjp,
        jvp=lambda tangents, x, *frame, **parameters: op(tangents[0], *frame, **parameters),
        is_piecewise_linear=True,
        ignores=ignores_all,
        mask=_mask,
        batch=_batch,
    )


def _half_spectrum_adjoint(dout: Any, x: Any, *, axis: int, **parameters: Any) -> Any:
    return real_signal(dout, frame_of(shape_of(x)[axis]), axis=axis, **parameters)


_define(transform, lambda dout, x, **parameters: transform(dout, **parameters))
_define(half_spectrum, _half_spectrum_adjoint)
_define(real_signal, lambda dout, y, **parameters: half_spectrum(dout, **parameters))
