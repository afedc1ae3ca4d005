"""Reads another library's array as an ndarray, unless that drops a mask or computes a lazy one."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._ztensor import Tracer, has_foreign_arrays


def is_masked_array(x: Any) -> bool:
    # NumPy imports np.ma on first use, which takes longer than importing ztensor.
    return "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray)


def is_frame(x: Any) -> bool:
    return "pandas" in sys.modules and isinstance(x, sys.modules["pandas"].DataFrame)


def is_sparse(x: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(x))


def is_unreadable(kind: type) -> bool:
    return not (hasattr(kind, "__array__") or hasattr(kind, "__array_interface__"))


def wants_the_call(x: Any) -> bool:
    """Whether x opts out of ufuncs, or overrides them and is no array to us (NEP 13)."""
    override = getattr(type(x), "__array_ufunc__", False)
    if isinstance(x, Tracer) or override is False:
        return False
    return override is None or is_unreadable(type(x))


def is_lazy(x: Any) -> bool:
    """Dask's protocol, which an xarray object answers with None if its data is in memory."""
    return hasattr(type(x), "__dask_graph__") and x.__dask_graph__() is not None


def holds_na(x: Any) -> bool:
    """Whether pandas has masked an element. It has no mask under a NumPy dtype, only NaN."""
    if is_frame(x):
        nullable = [not isinstance(dtype, np.dtype) for dtype in x.dtypes]
        return any(nullable) and bool(x.loc[:, nullable].isna().any(axis=None))
    is_nullable = hasattr(getattr(x, "dtype", None), "na_value") and not is_lazy(x)
    return is_nullable and bool(x.isna().any())


def check_readable(x: Any, label: str, name: str) -> None:
    """Raises if `x`, the argument `name` of `label`, holds what an ndarray cannot stand for."""
    if not has_foreign_arrays(x):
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
    # pandas makes objects of nullable columns, and of bool beside numbers.
    if is_frame(x) and not all(isinstance(t, np.dtype) and t.kind != "b" for t in x.dtypes):
        x = np.stack([np.asarray(column) for _, column in x.items()]).T
    return np.asarray(x, dtype)


def plain_operands(label: str, operands: Sequence[Any], parameters: dict[str, Any]) -> list[Any]:
    """The operands of a call that also holds a Tensor, whose result keeps no other type."""
    for name, value in parameters.items():
        check_readable(value, label, name)
    name = "an operand beside a Tensor"
    for x in operands:
        check_readable(x, label, name)
    return [
        as_ndarray(x, label, name) if hasattr(x, "__array__") and has_foreign_arrays(x) else x
        for x in operands
    ]
