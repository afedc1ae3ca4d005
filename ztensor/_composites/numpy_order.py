"""NumPy's functions that sort, select and search, whose options and defaults are not the ops'.

An answer gives NotImplemented for a call that it cannot honour exactly.
"""

import functools
import itertools
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.array import Array
from .._core.dispatch import as_one_array
from . import order, quantiles, unique
from .operands import is_batched
from .precision import Function


def _dtype_of(x: Any) -> np.dtype[Any]:
    x = as_one_array(x)
    return x.dtype if isinstance(x, Array) else np.asarray(x).dtype


def _is_numeric(x: Any) -> bool:
    """NumPy also orders dates, strings, objects and long doubles."""
    dtype = _dtype_of(x)
    return (dtype.kind in "biufc" and dtype.char not in "gG") or dtype.name == "bfloat16"


def _of_numbers(answer: Function, count: int = 1) -> Function:
    @functools.wraps(answer)
    def checked(*args: Any, **options: Any) -> Any:
        return answer(*args, **options) if all(map(_is_numeric, args[:count])) else NotImplemented

    return checked


def _is_stable(kind: Any, stable: Any) -> bool:
    np.empty(0).sort(kind=kind, stable=stable)  # which checks the two
    return bool(stable) or (kind is not None and kind[0] in "smSM")


def _sort(
    x: Any, axis: Any = -1, kind: Any = None, stable: Any = None, descending: Any = None
) -> Any:
    return order.sort(x, axis, descending=descending, stable=_is_stable(kind, stable))


def _argsort(
    x: Any, axis: Any = -1, kind: Any = None, stable: Any = None, descending: Any = None
) -> Any:
    x = x if x.ndim else x[None]
    return order.argsort(x, axis, descending=descending, stable=_is_stable(kind, stable))


def _argpartition(x: Any, kth: Any, axis: Any = -1) -> Any:
    return order.argpartition(x if np.ndim(x) else x[None], kth, axis)


def _searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    return order.searchsorted(a, v, side=side, sorter=sorter)


def _isin(
    x1: Any, x2: Any, assume_unique: bool = False, invert: bool = False, kind: Any = None
) -> Any:
    return order.isin(x1, x2, invert=invert) if kind in (None, "sort", "table") else NotImplemented


def _median(op: Function) -> Function:
    def answer(x: Any, axis: Any = None, overwrite_input: Any = None, keepdims: Any = False) -> Any:
        return op(x, axis, keepdims=keepdims)

    return _of_numbers(answer)


def _quantile(op: Function, in_percent: bool = False) -> Function:
    def answer(
        x: Any,
        q: Any,
        axis: Any = None,
        overwrite_input: Any = None,
        method: Any = "linear",
        keepdims: Any = False,
    ) -> Any:
        if in_percent:
            q = q / 100 if np.ndim(q) == 0 else zt.divide(q, 100)
        dtype = _dtype_of(q)
        if dtype.kind in "biu" and method == "linear":
            method = "lower"  # as NumPy then keeps the dtype of x
        elif dtype.kind in "fV" and dtype.itemsize < 8 and method not in quantiles.CONTINUOUS_RANKS:
            return NotImplemented  # NumPy rounds the rank to that dtype, and may land past a step
        return op(x, q, axis, method=method, keepdims=keepdims)

    return _of_numbers(answer, 2)


def _unique(
    x: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    if is_batched(x) or not (axis is None or (x.ndim == 1 and axis in (0, -1))):
        return NotImplemented
    flags = (True, return_index, return_inverse, return_counts)
    fields = tuple(itertools.compress(unique.UniqueAllResult._fields, flags))
    found = unique.distinct("unique", x, fields, equal_nan)
    return tuple(found) if len(found) > 1 else found[0]


def _unless_batched(op: Function) -> Function:
    """A loop over the examples can still serve, if they have equally many values."""
    return _of_numbers(lambda x: NotImplemented if is_batched(x) else op(x))


FUNCTIONS: dict[Any, Function] = {
    np.sort: _sort,
    np.argsort: _argsort,
    np.partition: _of_numbers(order.partition),
    np.argpartition: _of_numbers(_argpartition),
    np.searchsorted: _of_numbers(_searchsorted, 2),
    np.isin: _of_numbers(_isin, 2),
    np.median: _median(quantiles.median),
    np.nanmedian: _median(quantiles.nanmedian),
    np.quantile: _quantile(quantiles.quantile),
    np.nanquantile: _quantile(quantiles.nanquantile),
    np.percentile: _quantile(quantiles.quantile, in_percent=True),
    np.nanpercentile: _quantile(quantiles.nanquantile, in_percent=True),
    np.unique: _of_numbers(_unique),
    np.unique_all: _unless_batched(unique.unique_all),
    np.unique_counts: _unless_batched(unique.unique_counts),
    np.unique_inverse: _unless_batched(unique.unique_inverse),
    np.unique_values: _unless_batched(unique.unique_values),
}
