"""The private ops that sort, select and search. `_composites/order.py` checks their arguments.

An `axis` is negative, and the ops without one work along the last, so a batch is one more axis.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core.abstract import Variable, infer
from .._core.record import Rule, define
from . import batching, masks, order_on_cuda, ranking
from .derivatives import Tangents
from .ranking import Array
from .routines import routine

_INDEX = np.dtype(np.int64)


def _widened(x: Array) -> Array:
    """NumPy does not order a bfloat16 NaN, and few processors have vector sorts of float16."""
    return x.astype(np.float32) if x.dtype.kind in "fV" and x.itemsize < 4 else x


def _keys(x: Array, descending: bool) -> Array:
    return ranking.order_reversed(_widened(x)) if descending else _widened(x)


def _comparable(a: Array, b: Array) -> tuple[Array, Array]:
    """NumPy would round uint64 and a signed integer to float64."""
    if {a.dtype.kind, b.dtype.kind} != {"i", "u"} or np.result_type(a, b).kind != "f":
        return _widened(a), _widened(b)
    dtype = object if any(x.min(initial=0) < 0 for x in (a, b)) else np.uint64
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)


def _same(x: Variable, *_: Any, **__: Any) -> Variable:
    return x


def _indices(x: Variable, *_: Any, **__: Any) -> Variable:
    return Variable(x.shape, _INDEX)


def _answers(dtype: Any) -> Rule:
    """The shape rule of an op that answers each of some queries from a row."""

    def shapes(rows: Variable, queries: Variable, **_: Any) -> Variable:
        frames = (Variable(shape, _INDEX) for shape in ((*rows.shape[:-1], 1), queries.shape))
        return Variable(infer(zt.add, *frames)[0].shape, np.dtype(dtype))

    return shapes


# Sorting and partitioning


@routine("sort", shapes=_same)
def sort_along(x: Array, /, *, axis: int, descending: bool = False) -> Array:
    keys = _keys(x, descending)
    y = ranking.with_zeros_of(keys, np.sort(keys, axis, stable=x.dtype.kind == "c"), axis)
    return _keys(y, descending).astype(x.dtype, copy=False)


@routine("argsort", shapes=_indices)
def argsort_along(
    x: Array, /, *, axis: int, descending: bool = False, stable: bool = True
) -> Array:
    order_of = ranking.stable_order if stable else np.argsort
    order = order_of(np.swapaxes(_keys(x, descending), axis, -1))
    return order if axis == -1 else np.swapaxes(order, axis, -1)


@routine("partition", shapes=_same)
def partition_along(x: Array, kth: Array, /, *, axis: int) -> Array:
    wide = _widened(x)
    y = np.partition(wide, kth, axis)
    return ranking.with_zeros_of(wide, y, axis).astype(x.dtype, copy=False)


@routine("argpartition", shapes=_indices)
def argpartition_along(x: Array, kth: Array, /, *, axis: int) -> Array:
    return np.argpartition(_widened(x), kth, axis)


def _sort_keeping_order(x: Any, /, *, axis: int, descending: bool = False) -> tuple[Any, Any]:
    order = argsort_along(x, axis=axis, descending=descending)
    return zt.take_along_axis(x, order, axis), (order,)


def _partition_keeping_order(x: Any, kth: Any, /, *, axis: int) -> tuple[Any, Any]:
    """`np.argpartition` arranges the two sides otherwise, so the elements are matched by rank."""
    y = partition_along(x, kth, axis=axis)
    ranks = argsort_along(argsort_along(y, axis=axis), axis=axis)
    return y, (zt.take_along_axis(argsort_along(x, axis=axis), ranks, axis),)


def _vjp(dout: Any, wanted: Sequence[int], x: Any, /, *saved: Any, axis: int, **_: Any) -> Any:
    return [backward.take_along_axis(dout, x, saved[-1], axis)]


def _jvp(tangents: Tangents, /, *saved: Any, axis: int, **_: Any) -> Any:
    return zt.take_along_axis(tangents[0], saved[-1], axis)


def _batch(batch: Any, op: Any, x: Any, /, *kth: Any, **parameters: Any) -> Any:
    if any(map(batch.holds, kth)):
        return batch.loop(op, (x, *kth), parameters)
    return batch.wrap(op(batch.data(x), *kth, **parameters))


# The last residual is the permutation.
_PERMUTING: dict[str, Any] = {
    "vjp": _vjp,
    "jvp": _jvp,
    "is_piecewise_linear": True,
    "ignores": lambda i, wanted: i == 0,
    "mask": masks.routed_in_full,
    "batch": _batch,
}

define(sort_along, **sort_along.fields, key="order.sort", forward=_sort_keeping_order, **_PERMUTING)
define(
    partition_along,
    **partition_along.fields,
    key="order.partition",
    forward=_partition_keeping_order,
    **_PERMUTING,
)
define(argsort_along, **argsort_along.fields, key="order.argsort", batch=_batch)
define(argpartition_along, **argpartition_along.fields, key="order.argpartition", batch=_batch)


# Queries of a row. The leading axes of the two operands broadcast.


@routine("select", shapes=_answers(_INDEX))
def argsort_at(x: Array, ranks: Array, /, *, descending: bool = False) -> Array:
    """The stable `argsort(x)[..., ranks]`, by selection if that pays. An empty row gives 0."""
    if not (x.size and ranks.size):
        return np.zeros(np.broadcast_shapes((*x.shape[:-1], 1), ranks.shape), _INDEX)
    return ranking.order_at(_keys(x, descending), ranks)


@routine("searchsorted", shapes=_answers(_INDEX))
def search_rows(rows: Array, values: Array, /, *, side: str) -> Array:
    return ranking.insertion_points(*_comparable(rows, values), side)


@routine("isin", shapes=_answers(bool))
def rows_contain(rows: Array, values: Array, /) -> Array:
    rows, values = _comparable(rows, values)
    if rows.ndim == 1:
        return np.isin(values, rows)
    rows = np.sort(rows)
    left, right = (ranking.insertion_points(rows, values, side) for side in ("left", "right"))
    found: Array = (left < right) & (values == values)
    return found


define(argsort_at, **argsort_at.fields, key="order.select", batch=batching.elementwise)
define(search_rows, **search_rows.fields, key="order.searchsorted", batch=batching.elementwise)
define(rows_contain, **rows_contain.fields, key="order.isin", batch=batching.elementwise)

sort_along.on_cuda(order_on_cuda.sort)
partition_along.on_cuda(order_on_cuda.sort)
argsort_along.on_cuda(order_on_cuda.argsort)
argpartition_along.on_cuda(order_on_cuda.argsort)
argsort_at.on_cuda(order_on_cuda.argsort_at)
search_rows.on_cuda(order_on_cuda.search_rows)
rows_contain.on_cuda(order_on_cuda.rows_contain)
