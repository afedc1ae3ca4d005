"""Reads another library's array as an ndarray, unless that drops a mask or computes a lazy one."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._ztensor import has_strangers


def is_masked_array(x: Any) -> bool:
    # NumPy imports np.ma on first use, which takes longer than importing ztensor.
    return "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray)


def is_lazy(x: Any) -> bool:
    """Dask's protocol, which an xarray object answers with None if its data is in memory."""
    return hasattr(type(x), "__dask_graph__") and x.__dask_graph__() is not None


def holds_na(x: Any) -> bool:
    """Whether pandas has masked an element. It has no mask under a NumPy dtype, only NaN."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(x, pandas.DataFrame):
        nullable = [not isinstance(dtype, np.dtype) for dtype in x.dtypes]
        return any(nullable) and bool(x.loc[:, nullable].isna().any(axis=None))
    is_nullable = hasattr(getattr(x, "dtype", None), "na_value") and not is_lazy(x)
    return is_nullable and bool(x.isna().any())


def check_readable(x: Any, label: str, name: str) -> None:
    """Raises if `x`, the argument `name` of `label`, holds what an ndarray cannot stand for."""
    if not has_strangers(x):
        return
    if isinstance(x, list | tuple):
        for item in x:
            check_readable(item, label, f"an item of {name.removeprefix('an item of ')}")
    elif is_lazy(x):
        raise TypeError(
            f"{label}: {name} is a lazy {type(x).__name__}, and this call would compute all of "
            "it; call .compute() first, or work chunk by chunk with map_blocks"
        )
    elif is_masked_array(x) and np.ma.is_masked(x):
        raise TypeError(
            f"{label}: {name} has masked elements, and this call cannot honour a mask; "
            "use .filled(value) or .compressed() first"
        )
    elif holds_na(x):
        raise TypeError(
            f"{label}: {name} has missing values, and this call cannot honour a mask; "
            "use .fillna(value) or .dropna() first"
        )


def as_ndarray(x: Any, label: str, name: str, dtype: DTypeLike | None = None) -> NDArray[Any]:
    check_readable(x, label, name)
    return np.asarray(x, dtype)


def plain_operands(label: str, operands: Sequence[Any], parameters: dict[str, Any]) -> list[Any]:
    """The operands of a call that also holds a Tensor, whose result keeps no other type."""
    for name, value in parameters.items():
        check_readable(value, label, name)
    for x in operands:
        check_readable(x, label, "an operand beside a Tensor")
    return [np.asarray(x) if hasattr(x, "__array__") and has_strangers(x) else x for x in operands]
