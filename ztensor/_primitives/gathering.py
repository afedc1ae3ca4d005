"""Ops that pick elements by arrays of indices, and `nonzero`, which makes such arrays."""

import math
from typing import Any, NoReturn

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core.devices import device_of, move
from .._core.levels import rank_of, shape_of
from .._core.reading import as_ndarray
from .._core.record import define
from .._core.tracking import untracked
from .._ztensor import tracers_in
from . import masks
from .shapes import define_linear


def _as_indices(indices: Any, x: Any) -> Any:
    """A list or a number is on no device, but an array made from it has to be on x's."""
    if hasattr(indices, "shape") and not isinstance(indices, np.generic):
        return indices
    array = as_ndarray(indices, "take", "indices")
    return move(array if array.size else array.astype(np.int64), to=device_of(x))


def _batch_take(batch: Any, op: Any, x: Any, /, indices: Any, axis: Any = None) -> Any:
    if axis is None or not rank_of(x):
        x, axis = zt.reshape(x, -1), 0
    axis = int(axis) % rank_of(x)
    if not batch.holds(indices):
        return batch.wrap(op(batch.data(x), batch.below(indices), axis + 1))
    if not batch.holds(x):
        return batch.wrap(zt.moveaxis(op(batch.below(x), batch.data(indices), axis), axis, 0))
    column = [math.prod(indices.shape) if k == axis else 1 for k in range(rank_of(x))]
    taken = zt.take_along_axis(x, zt.reshape(indices, column), axis)
    return zt.reshape(taken, (*x.shape[:axis], *shape_of(indices), *x.shape[axis + 1 :]))


def _batch_take_along(batch: Any, op: Any, x: Any, /, indices: Any, axis: Any = -1) -> Any:
    if axis is None:
        x, axis = zt.reshape(x, -1), 0
    axis = int(axis) % rank_of(x) + 1
    return batch.wrap(op(batch.data(x), batch.data(_as_indices(indices, x)), axis))


def _add_taken(
    total: Any, dout: Any, /, indices: Any, axis: Any = None, in_place: bool = False
) -> Any:
    """Adds take's gradient to a total. For a few rows of a large array it touches only those."""
    is_at_hand = in_place and axis is not None and not tracers_in(total, dout, indices)
    if not (
        is_at_hand
        and type(total) is np.ndarray
        and total.ndim
        and 8 * np.size(indices) < total.shape[axis]
    ):
        return zt.add(total, backward.take(dout, untracked(total), indices, axis))
    rows, places = np.unique(np.asarray(indices, np.int64) % total.shape[axis], return_inverse=True)
    key: Any = (*[slice(None)] * (axis % total.ndim), rows)
    total[key] = zt.add(total[key], backward.take(dout, total[key], places, axis))
    return total


def _refuse_batch(batch: Any, op: Any, x: Any, /) -> NoReturn:
    raise TypeError(
        "vmap: nonzero, or indexing by a mask, would give each example a length of its own; keep "
        "the shape, and choose with zt.where"
    )


_NOTE = "Each element of dx is the sum of dout over the places to which that element was taken."

define_linear(
    zt.take,
    mask=masks.routed,
    batch=_batch_take,
    accumulate=_add_taken,
    note=_NOTE,
    numpy=(np.take,),
    example="""
    >>> zt.take([10, 20, 30], [-1, 0, 0])
    array([30, 10, 10])
    """,
    kernel_example="""
    >>> zt.backward.take([1.0, 2.0, 4.0], np.zeros(3), [0, 2, 0])
    array([5., 0., 2.])
    """,
)
define_linear(
    zt.take_along_axis,
    mask=masks.routed,
    batch=_batch_take_along,
    note=_NOTE,
    numpy=(np.take_along_axis,),
    example="""
    >>> zt.take_along_axis([[10, 20], [30, 40]], [[1], [0]]).tolist()
    [[20], [30]]
    """,
)
define(
    zt.nonzero,
    gives_sequence=True,
    batch=_refuse_batch,
    reads_data=True,
    numpy=(np.nonzero,),
    example="""
    >>> zt.nonzero([[0, 7], [8, 0]])
    (array([0, 1]), array([1, 0]))
    """,
)
