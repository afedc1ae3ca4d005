"""Ops that make arrays. An operand gives them only a shape, a dtype and a device."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import shape_of
from .._core.record import define
from .._ztensor import TensorBase


def _spread_value(op: Any, /, *operands: Any, fill_value: Any, **parameters: Any) -> Any:
    """`full` and `full_like` of a value that a transform follows are that value, broadcast."""
    zeros = zt.zeros_like(fill_value)
    filled = op(*operands, fill_value=zeros, **parameters)
    return zt.astype(zt.where(True, fill_value, filled), filled.dtype, copy=False)


def _same_for_all(batch: Any, op: Any, x: TensorBase, /, **parameters: Any) -> Any:
    shape = shape_of(x) if parameters.get("shape") is None else parameters["shape"]
    return batch.unbatched(op(batch.below(x), **parameters | {"shape": shape}))


def _one_by_one(batch: Any, op: Any, /, **parameters: Any) -> Any:
    """Only a length or a bound can differ between the examples, and there is no operand."""
    return batch.loop(op, (), parameters)


define(zt.zeros, batch=_one_by_one)
define(zt.ones, batch=_one_by_one)
define(zt.eye, batch=_one_by_one)
define(
    zt.arange,
    batch=_one_by_one,
    example="""
    >>> zt.arange(0, 1, 0.25), zt.arange(3, 0)
    (array([0.  , 0.25, 0.5 , 0.75]), array([], dtype=int64))
    """,
)
define(zt.full, batch=_one_by_one, with_array_as_operand=_spread_value)
define(zt.zeros_like, batch=_same_for_all, fills=True, numpy=(np.zeros_like, np.empty_like))
define(zt.ones_like, batch=_same_for_all, fills=True, numpy=(np.ones_like,))
define(
    zt.full_like,
    batch=_same_for_all,
    fills=True,
    with_array_as_operand=_spread_value,
    numpy=(np.full_like,),
)
