"""NumPy's and SciPy's ufuncs that take several ops. Those that are one op are in its record.

An answer gives NotImplemented for a call that it cannot honour exactly.
"""

import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import is_inexact
from . import special_functions
from .precision import Function, as_double, in_double
from .scans import cumulative_logsumexp, cumulative_max, cumulative_prod


def _exp2(x: Any) -> Any:
    if x.dtype.kind == "c":
        return zt.pow(2, x)
    return zt.ldexp(1, x) if x.dtype.kind != "f" else zt.ldexp(zt.ones_like(x), x)


NUMPY: dict[np.ufunc, Function] = {
    np.fabs: lambda x: zt.copysign(x, 1),
    np.positive: lambda x: +x,
    np.float_power: lambda x, y: zt.pow(as_double(x), y),
    np.exp2: _exp2,
    **dict.fromkeys([np.deg2rad, np.radians], in_double(lambda x: x * (math.pi / 180))),
    **dict.fromkeys([np.rad2deg, np.degrees], in_double(lambda x: x * (180 / math.pi))),
}

# By name, since SciPy need not be installed.
SCIPY: dict[str, Function] = {
    **special_functions.UFUNCS,
}

# What a ufunc's `reduce` is.
REDUCTIONS: dict[np.ufunc, Function] = {
    np.add: zt.sum,
    np.multiply: zt.prod,
    np.maximum: zt.max,
    np.minimum: zt.min,
    np.logaddexp: zt.logsumexp,
    np.logical_or: zt.any,
    np.logical_and: zt.all,
}


def _cumulative_min(x: Any, axis: Any) -> Any:
    mirrored = zt.negative if is_inexact(x.dtype) else zt.bitwise_not
    return mirrored(cumulative_max(mirrored(x), axis))


def _with_dtype(scan: Function) -> Function:
    return lambda x, axis, dtype=None: scan(x if dtype is None else zt.astype(x, dtype), axis)


# What a ufunc's `accumulate` is.
ACCUMULATIONS: dict[np.ufunc, Function] = {
    np.add: zt.cumulative_sum,
    np.multiply: cumulative_prod,
    np.maximum: _with_dtype(cumulative_max),
    np.minimum: _with_dtype(_cumulative_min),
    np.logaddexp: _with_dtype(cumulative_logsumexp),
}
