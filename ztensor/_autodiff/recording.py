"""The forward pass: runs an op on the data in its Tensors and leaves a node behind."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._tensor import Tensor, is_floating, wrap
from .._ztensor import Deferred
from . import trees
from .engine import is_tracked
from .graph import Node, clock, mode, new_node
from .rules import RULES, Rule

# Smaller arrays are saved even if only their shape is needed, which is quicker than a stand-in.
WORTH_A_STAND_IN = 4096

_new_tensor = Tensor.__new__


def frozen(value: Any) -> Any:
    """`value` as the caller cannot change it afterwards."""
    if isinstance(value, Tensor):
        if value.requires_grad:
            raise TypeError("a parameter has no gradient, so it cannot be a tracked Tensor")
        return value._data
    if isinstance(value, list | tuple):
        return trees.like(value, map(frozen, value))
    if not hasattr(value, "__array__") or isinstance(value, np.generic | type | Deferred):
        return value
    if isinstance(value, np.ndarray) and not value.flags.writeable:
        return value
    copy = np.array(value)
    copy.flags.writeable = False
    return copy


def stand_in(data: Any) -> Any:
    """Something of the same shape and dtype that holds on to little memory."""
    if isinstance(data, Deferred) or getattr(data, "size", 0) < WORTH_A_STAND_IN:
        return data
    return zt.broadcast_to(zt.zeros_like(data, shape=()), data.shape)


def _pick(position: int, dout: Any, *_: Any) -> Sequence[Any]:
    return [{position: dout}]


def _wrap_each(results: Any, node: Node) -> Any:
    """The results share `node`, to which their gradients come as a dict by position."""
    vjp, shapes = node.vjp, [stand_in(result) for result in results]
    assert vjp is not None

    def gather(douts: dict[int, Any], *saved: Any) -> Sequence[Any]:
        filled = (douts[k] if k in douts else zt.zeros_like(x) for k, x in enumerate(shapes))
        return vjp(list(filled), *saved)

    node.vjp = gather
    picks = (new_node(node.scope, functools.partial(_pick, k), node) for k in range(len(results)))
    floats = (
        pick if is_floating(x.dtype) else None for x, pick in zip(results, picks, strict=True)
    )
    return trees.like(results, map(wrap, results, floats))


def _apply_to_sequences(op: Any, operands: Sequence[Any], parameters: dict[str, Any]) -> Any:
    rule = RULES[op]
    if not rule.takes_sequences:
        return apply(None, op, [as_one_array(operand) for operand in operands], parameters)
    groups = [list(x) if isinstance(x, list | tuple) else x for x in operands]
    pieces = [[as_one_array(piece) for piece in x] if isinstance(x, list) else x for x in groups]
    layout = trees.map_leaves(lambda _: 0, pieces)

    def flat_op(*leaves: Any, **parameters: Any) -> Any:
        return op(*trees.with_leaves(layout, leaves), **parameters)

    return apply(None, flat_op, trees.leaves_of(pieces), parameters, rule.flattened(layout))


def as_one_array(operand: Any) -> Any:
    if not isinstance(operand, list | tuple):
        return operand
    if any(isinstance(leaf, Deferred) for leaf in trees.leaves_of(operand)):
        return zt.stack([as_one_array(part) for part in operand])
    return np.array(operand)


def _apply_into(op: Any, data: list[Any], parameters: dict[str, Any], tracks: bool) -> Any:
    out = parameters["out"]
    if tracks or isinstance(out, Tensor):
        cause = "lose the gradient of a tracked Tensor" if tracks else "write into a Tensor"
        raise TypeError(
            f"{op.__name__}: out= would {cause}; write y = f(x), and y = y + x for y += x"
        )
    return op(*data, **parameters)


def _fill(op: Any, data: list[Any], parameters: dict[str, Any]) -> Any:
    """`full` and `full_like` of a tracked value are that value, broadcast."""
    value = parameters["fill_value"]
    filled = op(*data, **parameters | {"fill_value": value._data})
    return zt.astype(zt.where(True, value, filled), filled.dtype, copy=False)


def apply(
    _: Any,
    op: Callable[..., Any],
    operands: Sequence[Any],
    parameters: dict[str, Any],
    rule: Rule | None = None,
) -> Any:
    """`op(*operands, **parameters)`, where some of them are Tensors. This is the hot path."""
    data = list(operands)
    wanted, parents = [], []
    scope = None
    has_loose_arrays = False
    for i, operand in enumerate(operands):
        if type(operand) is Tensor:
            data[i] = operand._data
            parent = operand._node
            if parent is not None and parent.scope.is_open:
                wanted.append(i)
                parents.append(parent)
                if scope is None or parent.scope.birth < scope.birth:
                    scope = parent.scope
        elif type(operand) is not float and type(operand) is not int:
            if isinstance(operand, (list, tuple)):
                return _apply_to_sequences(op, operands, parameters)
            has_loose_arrays = True

    if scope is not None and not mode.is_tracking:
        scope = None
    rule = rule or RULES[op]
    if parameters:
        if parameters.get("out") is not None:
            return _apply_into(op, data, parameters, scope is not None)
        if is_tracked(parameters.get("fill_value")):
            return _fill(op, data, parameters)
        parameters = {name: frozen(value) for name, value in parameters.items()}
    if scope is None or rule.vjp is None:
        return trees.map_leaves(wrap, op(*data, **parameters))
    if rule.is_kernel and len(operands) > 2 and parameters.get("wrt") is None:
        each = range(len(operands) - 1)
        return tuple(op(*operands, **(parameters | {"wrt": i})) for i in each)

    value = op(*data, **parameters)
    if rule.may_not_be_floating and not any(is_floating(x.dtype) for x in trees.leaves_of(value)):
        return trees.map_leaves(wrap, value)
    if has_loose_arrays or rule.ignores:
        for i, saved in enumerate(data):
            if rule.ignores and rule.ignores(i, wanted):
                data[i] = stand_in(saved)
            elif saved is operands[i]:
                data[i] = frozen(saved)

    node = Node()
    node.birth = clock()
    node.scope = scope
    node.vjp = rule.vjp
    node.operands = data
    node.parameters = parameters
    node.wanted = wanted
    node.parents = parents
    if isinstance(value, (list, tuple)):
        return _wrap_each(value, node)
    result = _new_tensor(Tensor)
    result._data = value
    result._node = node
    return result


Tensor._apply = apply  # type: ignore[method-assign, assignment]
