"""Rules that say which elements of an operand the live elements of a result depend on.

An element is *live* unless selection cuts every path from it to the output: `where`, indexing, the
flat side of `relu`, a constant factor of 0. A mask is None for no element, True for all, or an
array of bool that broadcasts to the value's shape. `_transforms/liveness.py` applies the rules.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core import trees
from .._core.abstract import is_abstract
from .._core.levels import bare, known_shape, shape_of
from .._core.record import Record
from .._ztensor import gradients_of

Mask = Any

# Nothing special happens to any op at this operand.
_ORDINARY = 0.75


class Call(NamedTuple):
    """A call on a tape. The operands in `wanted` are tracked, and the rest are constants.

    Unless the op selects by their values, the tracked ones may have no more than a shape.
    """

    record: Record
    vjp: Any
    operands: Sequence[Any]
    parameters: dict[str, Any]
    wanted: tuple[int, ...]


def simplified(mask: Any) -> Mask:
    mask = bare(mask)
    return (bool(mask) or None) if isinstance(mask, bool | np.bool_) else mask


def nonzero(x: Any) -> Mask:
    return None if x is None else simplified(zt.not_equal(x, 0))


def both(a: Mask, b: Mask) -> Mask:
    if a is None or b is None:
        return None
    return a if b is True else b if a is True else simplified(zt.logical_and(a, b))


def either(a: Mask, b: Mask) -> Mask:
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, dict):  # of an op's several results, by position
        return {k: either(a.get(k), b.get(k)) for k in a | b}
    return True if a is True or b is True else simplified(zt.logical_or(a, b))


def anywhere(live: Mask, *_: Any) -> Mask:
    """All of the operand, if any of the result is live. It is the rule for an op without one."""
    masks = live.values() if isinstance(live, dict) else [live]
    found = (mask if mask is None or mask is True else simplified(zt.any(mask)) for mask in masks)
    return functools.reduce(either, found)


def ones(x: Any) -> Any:
    """Ones in the shape of x, whose values are not read."""
    if is_abstract(x):
        return bare(zt.ones_like(x, dtype="float32"))
    return bare(zt.broadcast_to(zt.ones_like(x, shape=(), dtype="float32"), shape_of(x)))


def as_dout(live: Mask) -> Any:
    return 1.0 if live is True else live


def fitted(live: Mask, x: Any, others: Sequence[Any]) -> Mask:
    """The mask of x, from that of the shape to which it broadcasts with the others."""
    shape = known_shape(x)
    others = [y for y in others if known_shape(y) and (None in shape or known_shape(y) != shape)]
    may_be_empty = any({0, None} & {*known_shape(y)} for y in others)
    if live is None or not (may_be_empty or (others and known_shape(live))):
        return live
    frame = functools.reduce(zt.add, map(ones, others))
    return nonzero(backward.add(live, ones(x), frame, wrt=0))


def _probed(call: Call, i: int) -> tuple[Mask, Any]:
    """Where a binary op's other operand is 0 or infinite, and the operands with i made ordinary."""
    constant = call.operands[1 - i]
    is_extreme = simplified(zt.logical_or(zt.equal(constant, 0), zt.isinf(constant)))
    if is_extreme is None or (isinstance(is_extreme, np.ndarray) and not is_extreme.any()):
        return None, None
    probe = zt.full_like(constant, _ORDINARY, dtype="float64")
    return is_extreme, (constant, probe) if i else (probe, constant)


def is_flat(call: Call, i: int) -> Mask:
    """Where a constant makes a binary op's derivative in operand i zero: 0 * x, 0 / x, x**0."""
    is_extreme, pair = _probed(call, i)
    if is_extreme is None:
        return None
    is_level = zt.equal(call.record.kernel(1.0, *pair, wrt=i, **call.parameters), 0)
    return both(is_extreme, simplified(is_level))


def varies(call: Call, i: int) -> Mask:
    """Where a binary op's result moves with operand i, if the other one is constant.

    A constant can pin it at a finite value, as in `is_flat`, or at infinity: x / 0, x + inf.
    """
    is_extreme, pair = _probed(call, i)
    if is_extreme is None:
        return True
    is_level = zt.equal(call.record.kernel(1.0, *pair, wrt=i, **call.parameters), 0)
    is_pinned = zt.logical_or(is_level, zt.isinf(call.record.op(*pair, **call.parameters)))
    return simplified(zt.logical_not(zt.logical_and(is_extreme, is_pinned)))


# The rules. Each takes the mask of an op's result to that of operand i.


def routed(live: Mask, i: int, call: Call) -> Mask:
    """For a gradient that only routes dout, so that nothing in it can cancel."""
    operands = call.operands
    if not call.record.selects:
        operands = [ones(x) if k in call.wanted else x for k, x in enumerate(operands)]
    dout = trees.map_leaves(as_dout, live)
    dout = {k: x for k, x in dout.items() if x is not None} if isinstance(dout, dict) else dout
    return nonzero(gradients_of(call.vjp, dout, (i,), tuple(operands), call.parameters)[0])


def routed_in_full(live: Mask, i: int, call: Call) -> Mask:
    """The same for an op that leaves no element out."""
    return True if live is True else routed(live, i, call)


def unbroadcast(live: Mask, i: int, call: Call) -> Mask:
    return fitted(live, call.operands[i], [x for k, x in enumerate(call.operands) if k != i])


def elementwise(live: Mask, i: int, call: Call) -> Mask:
    if call.record.selects:
        return nonzero(call.record.kernel(as_dout(live), *call.operands, wrt=i, **call.parameters))
    if len(call.operands) == 2 and len(call.wanted) == 1:
        live = both(live, varies(call, i))
    return unbroadcast(live, i, call)
