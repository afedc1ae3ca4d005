"""NumPy's elementwise functions that take several ops.

They use the ops and not the operators, since an operand may be an ndarray or a number.
"""

import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.dispatch import as_one_array
from .._core.levels import is_complex, is_inexact
from .._core.tracking import stop_gradient
from .._primitives.derivatives import rounded
from .numpy_arguments import operand, require_one_example
from .precision import Function, as_double, floating_dtype, in_double, require_real, result_dtype


def _exp2(x: Any) -> Any:
    if x.dtype.kind == "c":
        return zt.pow(2, x)
    return zt.ldexp(1, x) if x.dtype.kind != "f" else zt.ldexp(zt.ones_like(x), x)


def _odd(function: Function, x: Any) -> Any:
    """Extends a function of x >= 0. Unlike `abs` and `copysign`, this keeps its slope at 0."""
    sign = zt.copysign(1, stop_gradient(x))
    return zt.multiply(sign, function(zt.multiply(sign, x)))


def _cube_root(x: Any) -> Any:
    """A step of Newton's method makes up for the rounding of the exponent."""
    root = zt.pow(x, 1 / 3)
    x, guess = stop_gradient((x, root))
    step = (x / (guess * guess) - guess) / 3
    return root + zt.where(zt.isfinite(step), step, 0)


def _fmod(x: Any, y: Any) -> Any:
    dtype = result_dtype(zt.remainder, x, y)
    if is_inexact(dtype):
        size = zt.abs(zt.astype(y, dtype))
        return _odd(lambda x: zt.remainder(x, size), zt.astype(x, dtype))
    rest = zt.remainder(x, y)
    return zt.where((rest != 0) & ((rest < 0) != zt.less(x, 0)), rest - y, rest)


def _modf(x: Any) -> Any:
    x = rounded(x, floating_dtype(x))
    return _odd(lambda x: zt.where(zt.isinf(x), 0, x - zt.trunc(x)), x), zt.trunc(x)


def _frexp(x: Any) -> Any:
    x = rounded(x, floating_dtype(x))
    size = zt.abs(as_double(stop_gradient(x)))
    is_regular = zt.isfinite(size) & (size != 0)
    guess = zt.astype(zt.where(is_regular, zt.floor(zt.log2(size)), 0), "int32")
    # Just below a power of two the logarithm rounds up.
    exponent = guess + (is_regular & (zt.ldexp(size, -guess) >= 1))
    return zt.ldexp(x, -exponent), exponent


def _ignoring_nan(op: Function) -> Function:
    return lambda x, y: op(zt.where(zt.isnan(x), y, x), zt.where(zt.isnan(y), x, y))


def _heaviside(x: Any, at_zero: Any) -> Any:
    require_real(x=x)
    return zt.where(zt.equal(x, 0), at_zero, zt.maximum(zt.sign(x), 0))


def _logaddexp2(x: Any, y: Any) -> Any:
    """The formula holds whichever is taken for the larger, so it is smooth at a tie."""
    is_first = zt.greater(x, y)
    high, low = zt.where(is_first, x, y), zt.where(is_first, y, x)
    gap = zt.where(zt.isinf(high) & (high == low), 0, low - high)
    return high + zt.log1p(_exp2(gap)) / math.log(2)


def _sinc(x: Any) -> Any:
    """Where |pi x| < 1 it is the series to the 20th power, whose derivatives do not cancel."""
    angle = x * math.pi
    is_near = zt.abs(stop_gradient(angle)) < 1
    square, far = zt.square(zt.where(is_near, angle, 0)), zt.where(is_near, 1, angle)
    series: Any = 1
    for k in range(20, 0, -2):
        series = 1 - series * square / (k * (k + 1))
    return zt.where(is_near, series, zt.sin(far) / far)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return zt.clip(x, min if a_min is None else a_min, max if a_max is None else a_max)


def _of_arrays(function: Function) -> Function:
    return lambda *operands: function(*map(as_one_array, operands))


UFUNCS: dict[np.ufunc, Function] = {
    np.fabs: lambda x: zt.copysign(x, 1),
    np.positive: lambda x: +x,
    np.float_power: lambda x, y: zt.pow(as_double(x), y),
    np.exp2: _exp2,
    **dict.fromkeys([np.deg2rad, np.radians], in_double(lambda x: x * (math.pi / 180))),
    **dict.fromkeys([np.rad2deg, np.degrees], in_double(lambda x: x * (180 / math.pi))),
    np.cbrt: in_double(lambda x: _odd(_cube_root, x)),
    np.divmod: lambda x, y: (zt.floor_divide(x, y), zt.remainder(x, y)),
    np.fmod: _of_arrays(_fmod),
    np.modf: _modf,
    np.frexp: _frexp,
    np.fmax: _ignoring_nan(zt.maximum),
    np.fmin: _ignoring_nan(zt.minimum),
    np.heaviside: _of_arrays(in_double(_heaviside)),
    np.logaddexp2: _of_arrays(in_double(_logaddexp2)),
}

# np.emath, whose results are complex if any element is outside the real domain.


def _widened_if(is_outside: Any, x: Any) -> Any:
    if is_complex(x):
        return x
    require_one_example(is_outside)
    if not zt.any(is_outside):
        return x
    return zt.astype(x, "complex64" if x.dtype.char in "bBhHf" else "complex128")


def _of_any_sign(op: Function) -> Function:
    return lambda x: op(_widened_if(operand(x).real < 0, operand(x)))


def _of_any_size(op: Function) -> Function:
    return lambda x: op(_widened_if(abs(x) > 1, x))


def _power(x: Any, p: Any) -> Any:
    p = operand(p)
    if p.dtype.kind == "i":
        require_one_example(p)
        p = p * 1.0 if zt.any(p < 0) else p
    return _of_any_sign(lambda x: zt.pow(x, p))(x)


_log = _of_any_sign(zt.log)

FUNCTIONS: dict[Any, Function] = {
    np.clip: _clip,
    np.fix: lambda x: zt.trunc(x),
    np.sinc: in_double(_sinc),
    np.emath.sqrt: _of_any_sign(zt.sqrt),
    np.emath.log: _log,
    np.emath.log2: _of_any_sign(zt.log2),
    np.emath.log10: _of_any_sign(zt.log10),
    np.emath.logn: lambda n, x: _log(x) / _log(n),
    np.emath.power: _power,
    np.emath.arccos: _of_any_size(zt.acos),
    np.emath.arcsin: _of_any_size(zt.asin),
    np.emath.arctanh: _of_any_size(zt.atanh),
}
