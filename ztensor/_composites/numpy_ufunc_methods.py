"""The methods `reduce`, `accumulate`, `reduceat` and `outer` of NumPy's ufuncs.

Each takes the ufunc and the op that answers it. Where no op does the whole method, that one is
applied once for each element along the axis.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _ops as zt
from .._core.dispatch import as_one_array
from .._core.levels import is_inexact
from .._primitives.checks import require_all
from .._primitives.derivatives import rounded
from .initial_values import starting_from
from .lengths import positions
from .numpy_arguments import operand, placed, require_one_example
from .operands import as_integers
from .precision import Function
from .scans import cumulative_logsumexp, cumulative_max, cumulative_prod

_REDUCTIONS: dict[np.ufunc, Function] = {
    np.add: zt.sum,
    np.multiply: zt.prod,
    np.maximum: zt.max,
    np.minimum: zt.min,
    np.logaddexp: zt.logsumexp,
    np.logical_or: zt.any,
    np.logical_and: zt.all,
}
SEGMENT_OPS: dict[np.ufunc, Function] = {
    np.add: zt.segment_sum,
    np.maximum: zt.segment_max,
    np.minimum: zt.segment_min,
}


def _cumulative_min(x: Any, axis: Any) -> Any:
    mirrored = zt.negative if is_inexact(x.dtype) else zt.bitwise_not
    return mirrored(cumulative_max(mirrored(x), axis))


def _with_dtype(scan: Function) -> Function:
    return lambda x, axis, dtype=None: scan(x if dtype is None else zt.astype(x, dtype), axis)


_ACCUMULATIONS: dict[np.ufunc, Function] = {
    np.add: zt.cumulative_sum,
    np.multiply: cumulative_prod,
    np.maximum: _with_dtype(cumulative_max),
    np.minimum: _with_dtype(_cumulative_min),
    np.logaddexp: _with_dtype(cumulative_logsumexp),
}


def _in_working_dtype(ufunc: np.ufunc, x: Any, axis: Any, dtype: Any) -> Any:
    """NumPy reduces one element, to check the axes and to choose the dtype."""
    sample = np.ones((1,) * x.ndim, x.dtype)
    return operand(x, ufunc.reduce(sample, axis, dtype).dtype)


def reduce(
    ufunc: np.ufunc,
    op: Function,
    x: Any,
    axis: Any = 0,
    initial: Any = None,
    **options: Any,
) -> Any:
    x, reduction = as_one_array(x), _REDUCTIONS.get(ufunc)
    if reduction:
        if ufunc not in (np.add, np.multiply) and "dtype" in options:
            x = zt.astype(x, options.pop("dtype"))
        return starting_from(initial, reduction, x, axis, **options)
    x = _in_working_dtype(ufunc, operand(x), axis, options.get("dtype"))
    axes = range(x.ndim) if axis is None or not x.ndim else normalize_axis_tuple(axis, x.ndim)

    def rows_of(y: Any) -> list[Any]:
        y = zt.moveaxis(zt.broadcast_to(y, x.shape), axes, range(len(axes)))
        return [*zt.reshape(y, (math.prod(y.shape[: len(axes)]), *y.shape[len(axes) :]))]

    rows, initial = rows_of(x), ufunc.identity if initial is None else initial
    if initial is None and (not rows or "where" in options):
        raise ValueError(f"{ufunc.__name__}.reduce has no identity, so this call needs initial=")
    shape = [length for k, length in enumerate(x.shape) if k not in axes]
    result = (
        rows.pop(0).copy() if initial is None else zt.full_like(x, operand(initial), shape=shape)
    )
    masks = rows_of(operand(options["where"])) if "where" in options else [None] * len(rows)
    for row, mask in zip(rows, masks, strict=True):
        result = op(result, row) if mask is None else zt.where(mask, op(result, row), result)
    return zt.expand_dims(result, axes) if options.get("keepdims") else result


def accumulate(ufunc: np.ufunc, op: Function, x: Any, axis: Any = 0, dtype: Any = None) -> Any:
    if scan := _ACCUMULATIONS.get(ufunc):
        return scan(x, axis, dtype=dtype)
    x = _in_working_dtype(ufunc, x, axis, dtype)
    results = [*itertools.accumulate(zt.moveaxis(x, axis, 0), op)]
    return zt.stack(results, axis) if results else x


def reduceat(
    ufunc: np.ufunc, op: Function, x: Any, indices: Any, axis: int = 0, dtype: Any = None
) -> Any:
    x = _in_working_dtype(ufunc, operand(x), axis, dtype)
    rows, starts = zt.moveaxis(x, axis, 0), placed(as_integers(indices, "reduceat", "indices"))
    require_one_example(starts)
    if starts.ndim != 1:
        raise ValueError(f"reduceat: indices must be a vector, and has rank {starts.ndim}")
    require_all(starts >= 0, message="reduceat: an index is negative")
    # A slice that would be empty has its first element.
    counts = zt.maximum(
        zt.concat([starts[1:], zt.full_like(starts[:1], rows.shape[0])]) - starts, 1
    )
    if ufunc in SEGMENT_OPS and x.dtype != bool:
        ids = zt.repeat(positions(0, starts.size, x), counts)
        shifts = starts + counts - zt.cumulative_sum(counts)
        picked = rows[positions(0, ids.size, x) + shifts[ids]]
        result = rounded(SEGMENT_OPS[ufunc](picked, ids, starts.size), x.dtype)
    else:
        spans = zip(starts.tolist(), counts.tolist(), strict=True)
        results = [reduce(ufunc, op, rows[positions(i, i + count, x)]) for i, count in spans]
        result = rounded(zt.stack(results), x.dtype) if results else rows[:0]
    return zt.moveaxis(result, 0, axis)


def outer_operands(x: Any, y: Any) -> tuple[Any, Any]:
    """Those for which the ufunc's plain call is its `outer`."""
    y = as_one_array(y)
    return zt.expand_dims(x, range(-np.ndim(y), 0)), y


METHODS: dict[str, Function] = {"reduce": reduce, "accumulate": accumulate, "reduceat": reduceat}
