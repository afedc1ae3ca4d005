"""The CUDA versions of the routines of `order.py`. Partitions and selections are whole sorts."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable
from .derivatives import rounded
from .last_axis import along_last_axis
from .routines import launch

_INDEX = np.dtype(np.int64)


def sort(x: Any, /, *_: Any, axis: int, descending: bool = False) -> Any:
    return along_last_axis(lambda y: launch("sort", [y], [y], descending, False)[0], x, axis)


def argsort(x: Any, /, *_: Any, axis: int, descending: bool = False, stable: bool = True) -> Any:
    def order_of(rows: Any) -> Any:
        return launch("sort", [rows], [Variable(rows.shape, _INDEX)], descending, True)[0]

    return along_last_axis(order_of, x, axis)


def _answers_shape(rows: Any, queries: Any) -> tuple[int, ...]:
    return np.broadcast_shapes((*rows.shape[:-1], 1), queries.shape)


def argsort_at(x: Any, ranks: Any, /, *, descending: bool = False) -> Any:
    shape = _answers_shape(x, ranks)
    if not (x.size and ranks.size):
        return zt.zeros_like(ranks, shape=shape, dtype=_INDEX)
    order = zt.broadcast_to(argsort(x, axis=-1, descending=descending), (*shape[:-1], x.shape[-1]))
    return zt.take_along_axis(order, zt.broadcast_to(ranks, shape), -1)


def _common_dtype(*operands: Any) -> Any:
    if operands[0].dtype == operands[1].dtype:
        return operands[0].dtype
    is_half = [x.dtype.kind in "fV" and x.dtype.itemsize < 4 for x in operands]
    return np.result_type(*("f" if k else x.dtype for k, x in zip(is_half, operands, strict=True)))


def search_rows(rows: Any, values: Any, /, *, side: str) -> Any:
    dtype, shape, n = _common_dtype(rows, values), _answers_shape(rows, values), rows.shape[-1]
    if 0 in shape:
        return zt.zeros_like(values, shape=shape, dtype=_INDEX)
    if dtype.kind == "f" and {rows.dtype.kind, values.dtype.kind} == {"i", "u"}:
        # No dtype holds both. A value that the rows' cannot hold lies beyond one of their ends.
        is_signed = rows.dtype.kind == "i"
        found = search_rows(rows, zt.astype(values, "int64" if is_signed else "uint64"), side=side)
        return zt.where(zt.astype(values, "int64") < 0, n if is_signed else 0, found)
    rows, values = rounded(rows, dtype), zt.broadcast_to(rounded(values, dtype), shape)
    rows = zt.broadcast_to(rows, (*shape[:-1], n)) if rows.ndim > 1 else rows
    return launch("search", [rows, values], [Variable(shape, _INDEX)], side == "right")[0]


def rows_contain(rows: Any, values: Any, /) -> Any:
    if 0 in (shape := _answers_shape(rows, values)):
        return zt.zeros_like(values, shape=shape, dtype=bool)
    rows = sort(rows, axis=-1)
    left, right = (search_rows(rows, values, side=side) for side in ("left", "right"))
    return (left < right) & ~zt.isnan(values)
