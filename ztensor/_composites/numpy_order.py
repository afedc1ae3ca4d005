"""NumPy's functions that sort, select and search, whose options and defaults are not the ops'.

An answer gives NotImplemented for a call that it cannot honour exactly.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _ops as zt
from .._core.array import Array
from .._core.devices import is_on_a_gpu
from .._core.dispatch import as_one_array
from .._core.tracking import stop_gradient
from .._primitives.checks import require_all, require_shape
from . import order, quantiles, unique
from .numpy_arguments import numeric, operand, require_one_example
from .operands import beside
from .precision import Function


def _dtype_of(x: Any) -> np.dtype[Any]:
    x = as_one_array(x)
    return x.dtype if isinstance(x, Array) else np.asarray(x).dtype


def _of_numbers(answer: Function, count: int = 1) -> Function:
    @functools.wraps(answer)
    def checked(*args: Any, **options: Any) -> Any:
        for x in args[:count]:
            numeric(_dtype_of(x))  # NumPy also orders dates, strings, objects and long doubles
        return answer(*args, **options)

    return checked


def _is_stable(kind: Any, stable: Any) -> bool:
    np.empty(0, bool).sort(kind=kind, stable=stable)  # which checks the two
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


def _weighted_quantile(
    x: Any, q: Any, weights: Any, axis: Any, keepdims: bool, skips_nan: bool
) -> Any:
    """The least element up to which a share q of the weight lies, and some weight."""
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    last = range(-len(axes), 0)
    rows = zt.moveaxis(x, axes, last)
    weights = zt.moveaxis(weights, axes, last) if weights.ndim == x.ndim else weights
    message = "quantile: weights of shape {} do not fit {}"
    require_shape(weights.shape, rows.shape[-weights.ndim :], ValueError, message)
    require_all((q >= 0) & (q <= 1), message="quantile: q must be from 0 to 1")
    shape = (*rows.shape[: -len(axes)], math.prod(rows.shape[-len(axes) :]))
    rows, weights = (zt.reshape(zt.broadcast_to(y, rows.shape), shape) for y in (rows, weights))
    by_size = zt.argsort(rows)
    rows, weights = (zt.take_along_axis(y, by_size) for y in (rows, stop_gradient(weights)))
    is_nan = zt.isnan(rows)
    sums = zt.cumulative_sum(zt.where(is_nan & skips_nan, 0, weights), -1, dtype="float64")
    is_valid = (weights >= 0) & zt.isfinite(sums) & (sums[..., -1:] > 0) | is_nan[..., :1]
    require_all(is_valid, message="quantile: weights must be finite, not negative and not all 0")
    shares = zt.astype(sums / sums[..., -1:], q.dtype if q.dtype.kind == "f" else float)
    is_short = (shares < zt.expand_dims(q, range(-rows.ndim, 0))) | (shares == 0)
    places = zt.where(is_nan[..., -1] & (not skips_nan), -1, zt.sum(is_short, -1))
    found = zt.take_along_axis(zt.expand_dims(rows, range(q.ndim)), places[..., None])[..., 0]
    return zt.expand_dims(found, [q.ndim + k for k in axes]) if keepdims else found


def _quantile(op: Function, in_percent: bool = False) -> Function:
    def answer(
        x: Any,
        q: Any,
        axis: Any = None,
        overwrite_input: Any = None,
        method: Any = "linear",
        keepdims: Any = False,
        weights: Any = None,
    ) -> Any:
        if in_percent:
            q = q / 100 if np.ndim(q) == 0 else zt.divide(q, 100)
        if weights is not None:
            if method != "inverted_cdf":
                raise ValueError(f"only the method 'inverted_cdf' takes weights, not {method!r}")
            x, q, weights = map(operand, (x, q, weights))
            q = beside(x, q)
            return _weighted_quantile(x, q, weights, axis, keepdims, op is quantiles.nanquantile)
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
    require_one_example(x)
    if not (axis is None or (x.ndim == 1 and axis in (0, -1))):
        if is_on_a_gpu(x):
            ranks = unique.ranks_of_slices(stop_gradient(x), axis)
            _, *found = unique.unique_all(ranks)
        else:  # NumPy says which slices there are, and they are then taken from x
            _, *found = np.unique(stop_gradient(x).numpy(), True, True, True, axis)
        wanted = itertools.compress(found, (return_index, return_inverse, return_counts))
        results = zt.take(x, found[0], axis), *wanted
        return results if len(results) > 1 else results[0]
    flags = (True, return_index, return_inverse, return_counts)
    fields = tuple(itertools.compress(unique.UniqueAllResult._fields, flags))
    found = unique.distinct("unique", x, fields, equal_nan)
    return tuple(found) if len(found) > 1 else found[0]


def _unless_batched(op: Function) -> Function:
    def answer(x: Any) -> Any:
        require_one_example(x)
        return op(x)

    return _of_numbers(answer)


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
