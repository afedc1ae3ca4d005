"""Reductions over the rows that share an id."""

from typing import Any

from .. import _ops as zt
from .._core.abstract import is_abstract
from .._core.devices import device_of, move
from .._core.record import define, ignores_all
from . import masks
from .derivatives import linear
from .reductions import by_shares


def _batch(batch: Any, op: Any, x: Any, /, ids: Any, num_segments: Any, **options: Any) -> Any:
    if not batch.holds(ids):
        rows = zt.moveaxis(batch.data(x), 0, 1)
        return batch.wrap(zt.moveaxis(op(rows, batch.below(ids), num_segments, **options), 1, 0))

    # The examples are laid end to end, and each gets segments of its own.
    ids, size = zt.astype(batch.data(ids), "int64"), batch.size
    if not is_abstract(ids):  # so that an error names the id as it was given
        zt.segment_sum(zt.reshape(ids, -1), zt.reshape(ids, -1), num_segments)
    starts = zt.multiply(zt.expand_dims(zt.arange(size, device=device_of(ids)), 1), num_segments)
    is_valid = zt.logical_and(zt.greater_equal(ids, 0), zt.less(ids, num_segments))
    ids = move(zt.reshape(zt.where(is_valid, zt.add(ids, starts), -1), -1), to=device_of(x))
    rows = zt.reshape(batch.data(x), (size * x.shape[0], *x.shape[1:]))
    totals = op(rows, ids, size * num_segments, **options)
    return batch.wrap(zt.reshape(totals, (size, num_segments, *x.shape[1:])))


_COMMON = {"is_piecewise_linear": True, "batch": _batch}
_LINEAR = {"ignores": ignores_all, "mask": masks.routed_in_full, **_COMMON}
_EXTREME = {"selects": True, "mask": masks.routed, **_COMMON}

define(
    zt.segment_sum,
    jvp=linear(zt.segment_sum),
    **_LINEAR,
    formula="dx = dout[ids]",
    example="""
    >>> zt.segment_sum([1.0, 2.0, 4.0], ids=[2, 0, 2], num_segments=4)
    array([2., 0., 5., 0.])
    """,
)
define(
    zt.segment_mean,
    jvp=linear(zt.segment_mean, empty=0),
    **_LINEAR,
    formula="dx = dout[ids] / segment_sum(ones_like(x), ids, num_segments)[ids]",
    example="""
    >>> zt.segment_mean([1.0, 2.0, 4.0], [2, 0, 2], 3, empty=0.0)
    array([2. , 0. , 2.5])
    """,
)
define(
    zt.segment_max,
    jvp=by_shares(zt.segment_max, zt.segment_sum),
    **_EXTREME,
    formula="wins = x == segment_max(x, ids, num_segments)[ids]; "
    "dx = dout[ids] * wins / segment_sum(wins, ids, num_segments)[ids]",
    example="""
    >>> zt.segment_max([1.0, 2.0, 4.0], [2, 0, 2], 3)
    array([  2., -inf,   4.])
    """,
)
define(
    zt.segment_min,
    jvp=by_shares(zt.segment_min, zt.segment_sum),
    **_EXTREME,
    formula="wins = x == segment_min(x, ids, num_segments)[ids]; "
    "dx = dout[ids] * wins / segment_sum(wins, ids, num_segments)[ids]",
)
