"""The batching rules that families share.

A rule is `rule(batch, op, *operands, **parameters)`. Its operands have the shapes of one example,
and `batch` (see `_transforms/vmap.py`) gives their data, in which the batch is the first axis. The
call has already been checked for one example, unless the op is elementwise.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.devices import is_on_a_gpu, move
from .._core.levels import MAX_RANK, rank_of
from .._core.number import is_number
from .._core.record import Rule


def elementwise(batch: Any, op: Any, /, *operands: Any, **parameters: Any) -> Any:
    rank = max(map(rank_of, operands))
    # A list, since CPython 3.11 leaks the keywords of a call whose generator of arguments raises.
    return batch.wrap(op(*[batch.aligned(x, rank) for x in operands], **parameters))


def elementwise_kernel(
    batch: Any, kernel: Any, dout: Any, /, *operands: Any, **options: Any
) -> Any:
    """A kernel sums over broadcast axes, so its operand needs the batch even if it had none."""
    i, rank = options.get("wrt") or 0, max(map(rank_of, operands))
    if rank_of(dout) > rank or not 0 <= i < len(operands):
        batch.infer(kernel, dout, *operands, **options)
    if operands[i] is None:
        return None
    data = [batch.aligned(x, rank, broadcasts=k == i) for k, x in enumerate(operands)]
    is_scalar = is_number(operands[i]) or isinstance(operands[i], np.generic)
    if is_scalar and any(map(is_on_a_gpu, (dout, *operands))):  # it was on no device until now
        data[i] = move(data[i], to="cuda")
    gradient = kernel(batch.aligned(dout, rank), *data, **options)
    added = range(1, 1 + rank - rank_of(operands[i]))
    return batch.wrap(zt.squeeze(gradient, added) if added and gradient is not None else gradient)


def with_parameters(adapt: Callable[..., dict[str, Any]]) -> dict[str, Rule]:
    """For an op of one operand that takes a whole batch if `adapt` changes its parameters.

    `adapt(batch, x, **parameters)` gives the changes. The same serve the op's kernel.
    """

    def forward(batch: Any, op: Any, x: Any, /, **parameters: Any) -> Any:
        return batch.wrap(op(batch.data(x), **parameters | adapt(batch, x, **parameters)))

    def backward(batch: Any, kernel: Any, dout: Any, x: Any, /, **parameters: Any) -> Any:
        parameters.pop("wrt", None)
        result = batch.infer(kernel._record.primal.op, x, **parameters)
        douts = zip(trees.leaves_along(result, dout, "dout"), trees.leaves_of(result), strict=True)
        dout = trees.with_leaves(result, (batch.aligned(part, rank_of(y)) for part, y in douts))
        return batch.wrap(kernel(dout, batch.data(x), **parameters | adapt(batch, x, **parameters)))

    return {"batch": forward, "batch_kernel": backward}


def shifted(axes: Any) -> Any:
    """An axis or several, once the batch has come in front."""
    axes = np.asarray(axes, np.int64)
    return (axes + (axes >= 0)).tolist()


def _every_axis_by_default(default: Any) -> dict[str, Rule]:
    def adapt(batch: Any, x: Any, axis: Any = default, **_: Any) -> dict[str, Any]:
        rank = rank_of(x)
        return {"axis": tuple(range(1, rank + 1)) if axis is None or not rank else shifted(axis)}

    return with_parameters(adapt)


# `axis=None` means all of an example's axes.
OVER_AXES = _every_axis_by_default(None)
OVER_LAST_AXIS = _every_axis_by_default(-1)
# For an op on the last axes of a stack, to which the batch is one more axis of the stack.
STACKED = with_parameters(lambda batch, x, **_: {})


def lengths(shape: Any) -> tuple[Any, ...]:
    """A parameter that is one length or several, as a tuple."""
    is_several = isinstance(shape, list | tuple | range) or rank_of(shape)
    if is_several and (count := len(shape)) > MAX_RANK:
        raise ValueError(f"{count} lengths or axes were given, and the limit is {MAX_RANK}")
    return tuple(shape) if is_several else (shape,)
