"""The permutations of pivoted factorisations, as LAPACK gives them. They have no derivatives."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.record import define
from .cuda_factors import in_c_order, largest_entry
from .derivatives import conjugated, rounded
from .routines import launch, routine


@routine("lu_factor", shapes=lambda order: order)
def swaps_for(order: Any, /) -> Any:
    """The s for which exchanging rows i and s[i], for i = 0, 1, ..., puts them in this order."""
    swaps = np.empty_like(order)
    for index in np.ndindex(order.shape[:-1]):
        row_at, place_of = [*range(order.shape[-1])], [*range(order.shape[-1])]
        for i, row in enumerate(order[index].tolist()):
            swaps[(*index, i)] = place = place_of[row]
            row_at[place], place_of[row_at[i]] = row_at[i], place
    return swaps


@routine("lu_solve", shapes=lambda swaps: swaps)
def order_after(swaps: Any, /) -> Any:
    """The inverse of `swaps_for`."""
    side = swaps.shape[-1]
    order = np.empty_like(swaps)
    for index in np.ndindex(swaps.shape[:-1]):
        rows = [*range(side)]
        for i, place in enumerate(swaps[index].tolist()):
            rows[i], rows[place] = rows[place], rows[i]
        order[index] = rows
    return order


@routine("qr", shapes=lambda x: Variable((*x.shape[:-2], x.shape[-1]), np.dtype("int32")))
def column_order(x: Any, /) -> Any:
    """Each next column is the one farthest from the span of the earlier ones."""
    order = np.zeros((*x.shape[:-2], 1), "int32") + np.arange(x.shape[-1], dtype="int32")
    for index in np.ndindex(x.shape[:-2]) if x.size else ():
        columns, places = x[index].T / (abs(x[index]).max() or 1), order[index]
        for i in range(min(columns.shape)):
            lengths = np.linalg.norm(columns[i:], axis=1)
            pair = [i, i + lengths.argmax()]
            columns[pair], places[pair] = columns[pair[::-1]], places[pair[::-1]]
            unit = columns[i] / (lengths.max() or 1)
            columns[i:] -= np.outer(columns[i:] @ unit.conj(), unit)
    return order


def _in_int64(name: str, rows: Any) -> Any:
    wide = rounded(rows, np.dtype("int64"))
    return rounded(launch(name, [wide], [wide])[0], rows.dtype)


@swaps_for.on_cuda
def _swaps_on_cuda(order: Any, /) -> Any:
    return _in_int64("swaps_for", order)


@order_after.on_cuda
def _order_on_cuda(swaps: Any, /) -> Any:
    """A Program runs on past a check that has failed, so even wrong swaps must be harmless."""
    return _in_int64("order_after", zt.clip(swaps, 0, swaps.shape[-1] - 1))


@column_order.on_cuda
def _column_order_on_cuda(x: Any, /) -> Any:
    """The columns stay where they are, and `places` says where the exchanges have put each."""
    count = x.shape[-1]
    indices = zt.arange(count, dtype="int32", device="cuda")
    places = zt.broadcast_to(indices, (*x.shape[:-2], 1, count))
    if 0 in x.shape:
        return in_c_order(places[..., 0, :])
    size = largest_entry(x)
    x = x / zt.where(size == 0, 1, size)
    for i in range(min(x.shape[-2:])):
        lengths = zt.sqrt(zt.sum(zt.square(zt.abs(x)), -2, keepdims=True))
        lengths = zt.where(places < i, -1, zt.where(zt.isnan(lengths), np.inf, lengths))
        longest = zt.max(lengths, -1, keepdims=True)
        chosen = zt.min(zt.where(lengths == longest, places, count), -1, keepdims=True)
        is_chosen = places == chosen
        places = zt.where(is_chosen, i, zt.where(places == i, chosen, places))
        unit = zt.sum(zt.where(is_chosen, x, 0), -1, keepdims=True)
        unit = unit / zt.where(longest == 0, 1, longest)
        x = x - unit * (conjugated(unit).mT @ x)
    return zt.astype(zt.argmax(places == indices[:, None], -1), "int32")


for _op in (swaps_for, order_after, column_order):
    define(
        _op,
        **_op.fields,
        key=f"linalg._{_op.__name__}",
        batch=lambda batch, op, x: batch.wrap(op(batch.data(x))),
    )
