"""What a call on slots gives. For an op, its own binding answers, without data."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import _ztensor, backward
from .._core import devices as _devices
from .._core.saving import add_gradient, stand_in
from .._primitives import indexing as _indexing
from .._primitives.checks import compare_lengths
from .._transforms.singularities import check_zeros
from .graph import Link, Slot, replaced, slots_in

# The kinds of integer parameter that may be unknown.
OPEN_INTEGERS = ("length", "shape", "offset", "offsets")

# A pass or None, the pass for large arrays, and the cost of an element.
Passes = tuple[object, object, int]


def label_of(op: Any) -> str:
    op = backward.add if op is add_gradient else op
    name: str = op.__name__
    return f"backward.{name}" if op.__module__ == "ztensor.backward" else name


def kind_of(op: Any, parameter: str) -> str:
    """The functions that defer like ops, but are written in Python, declare no kinds."""
    kinds: dict[str, str] = getattr(op, "_kinds", {})
    return kinds.get(parameter, "any")


def takes_array(op: Any, parameter: str) -> bool:
    return kind_of(op, parameter) in ("indices", "array")


def sample_of(slot: Slot) -> Any:
    """No op's shape or dtype depends on the value of a number, so any of its type will do."""
    return slot.dtype.type(1).item() if slot.is_number else slot


def _infer_op(op: Any, operands: Any, parameters: dict[str, Any]) -> tuple[Any, Passes]:
    # A number among the arrays has to stay weak in promotion.
    parameters = {
        name: replaced(Slot, sample_of, value) if kind_of(op, name) == "array" else value
        for name, value in parameters.items()
    }
    result, regular, cost = _ztensor.infer(
        op, replaced(Slot, sample_of, operands), parameters, Slot
    )
    # An op can give back its operand, and answers a small call on constants and numbers in full.
    fresh = replaced(Slot | np.ndarray, lambda y: Slot(y.shape, y.dtype), result)
    return fresh, (regular, regular, cost)


def _copy_pass(x: Any) -> object:
    return (
        _ztensor.infer(zt.astype, (x,), {"dtype": x.dtype}, Slot)[1]
        if x.dtype.kind != "c"
        else None
    )


def _stand_in(x: Slot) -> tuple[Slot, Passes]:
    return Slot(x.shape, x.dtype), (_copy_pass(x), None, 0)


def _add_gradient(dout: Any, x: Any, y: Any, wrt: int) -> tuple[Slot, Passes]:
    result, (regular, _, cost) = _infer_op(backward.add, (dout, x, y), {"wrt": wrt})
    return result, (regular, _copy_pass(dout) if dout.dtype == result.dtype else regular, cost)


def _sliced(length: int | None, part: slice) -> int | None:
    known = replaced(Slot, lambda _: None, part).indices(length or 0)  # refuses a step of 0
    return len(range(*known)) if length == 0 or not (length is None or slots_in(part)) else None


def _view(x: Slot, key: tuple[Any, ...]) -> tuple[Slot, None]:
    # NumPy refuses too many indices, and a second Ellipsis.
    np.empty((0,) * len(x.shape))[tuple(k if k is None or k is ... else slice(None) for k in key)]
    spare = len(x.shape) - sum(item is not None and item is not ... for item in key)
    shape: list[int | None] = []
    axis = 0
    for item in key:
        if item is None:
            shape.append(1)
        elif item is ...:
            shape += x.shape[axis : axis + spare]
        elif isinstance(item, slice):
            shape.append(_sliced(x.shape[axis], item))
        elif (length := x.shape[axis]) is not None and not -length <= item < length:
            raise IndexError(f"index {item} is out of bounds for axis {axis} with size {length}")
        axis += 0 if item is None else spare if item is ... else 1
    return _infer_op(zt.zeros_like, (Slot((*shape, *x.shape[axis:]), x.dtype),), {})[0], None


def _embed(dout: Any, x: Any, key: tuple[Any, ...]) -> tuple[Slot, None]:
    return Slot(x.shape, x.dtype), None


def _move(x: Slot, to: str) -> tuple[Slot, None]:
    raise TypeError(f"a Program runs where its arguments are, so move those to {to} instead")


def _check(*_: Any, **__: Any) -> tuple[list[Slot], None]:
    return [], None


# The functions that defer like ops, but are written in Python.
_RULES: dict[Any, Callable[..., tuple[Any, Passes | None]]] = {
    stand_in: _stand_in,
    add_gradient: _add_gradient,
    _indexing.view: _view,
    _indexing.embed: _embed,
    _devices.move: _move,
    compare_lengths: _check,
    check_zeros: _check,
}


def infer(op: Any, operands: Any, parameters: dict[str, Any]) -> tuple[Any, Passes | None]:
    """The result, in new slots, of a call on slots and constants. Raises what the call would."""
    if op in _RULES:
        result, passes = _RULES[op](*operands, **parameters)
    else:
        result, passes = _infer_op(op, operands, parameters)
    is_one_pass = passes is not None and passes[0] is not None and isinstance(result, Slot)
    return result, passes if is_one_pass else None


def _broadcast(x: Slot, y: Slot) -> Any:
    return _ztensor.infer(zt.logical_or, (x, y), {}, Slot)[0]


def link_of(op: Any, operands: Any, parameters: dict[str, Any], passes: Passes) -> Link:
    """The pass of an op like `zeros_like` spreads a value, which is not an operand, over x."""
    fills = op in (zt.zeros_like, zt.ones_like, zt.full_like)
    inputs = (parameters.get("fill_value"), *operands) if fills else operands
    shape = functools.reduce(_broadcast, [Slot(x.shape, np.dtype(bool)) for x in operands]).shape
    return Link(passes[0], passes[1], inputs, shape, passes[2])
