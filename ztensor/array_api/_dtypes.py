"""Questions about dtypes, which are NumPy's own objects."""

import dataclasses
import sys
from typing import Any

import numpy as np

from .. import _ops as zt
from .._composites.precision import result_dtype
from .._core.number import is_number

__all__ = ["can_cast", "finfo", "iinfo", "isdtype", "result_type"]

# In the letters of `dtype.kind`, where bfloat16 is V.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "fV",
    "complex floating": "c",
    "numeric": "iufVc",
}


@dataclasses.dataclass(frozen=True)
class FloatLimits:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: np.dtype[Any]


def _dtype_of(x: Any) -> np.dtype[Any]:
    """Of an array, or of anything that names one."""
    return np.dtype(x if isinstance(x, type) else getattr(x, "dtype", x))


def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether an array or a dtype is promoted to `to` when it meets that."""
    return result_type(from_, to) == _dtype_of(to)


def finfo(type: Any, /) -> FloatLimits:
    """The limits of a floating dtype or array, or of a complex one's parts, as Python's numbers."""
    dtype = _dtype_of(type)
    info = (sys.modules["ml_dtypes"] if dtype.name == "bfloat16" else np).finfo(dtype)
    limits = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatLimits(info.bits, *limits, info.dtype)  # type: ignore[call-arg, arg-type]


def iinfo(type: Any, /) -> "np.iinfo[Any]":
    """The limits of an integer dtype or array."""
    return np.iinfo(_dtype_of(type))


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether `dtype` is of a kind such as "real floating", is a dtype, or fits any of a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return bool(np.dtype(dtype) == kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: kind must be a dtype or one of {[*_KINDS]}, not {kind!r}")
    return np.dtype(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """The dtype to which ops promote these arrays, dtypes and Python numbers."""
    if not arrays_and_dtypes:
        raise ValueError("result_type: at least one array or dtype is needed")
    # The numbers come last, since two that met first would no longer be weak.
    arrays = [np.zeros((), _dtype_of(x)) for x in arrays_and_dtypes if not is_number(x)]
    dtype: np.dtype[Any] = result_dtype(zt.add, *arrays, *filter(is_number, arrays_and_dtypes))
    return dtype
