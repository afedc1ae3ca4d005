"""The forward pass, where a call needs more than `record` in csrc/python/recording.c does."""

import ctypes
import functools
import itertools
import mmap
from collections.abc import Callable, MutableSequence, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._transforms.reverse import data_of, is_tracked
from .._ztensor import (
    Deferred,
    DeviceArray,
    Node,
    gradients_of,
    has_strangers,
    is_tracking,
    is_watched,
    record,
    set_recording_hooks,
)
from . import labels, trees
from . import updates as _aliasing
from .abstract import Blank
from .reading import as_ndarray, plain_operands
from .record import RULES, Rule, is_elementwise
from .saving import stand_in
from .tensor import Tensor, is_floating, wrap

# What NumPy reads as an array although it does not say that it is one.
_BUFFERS = (MutableSequence, memoryview, ctypes.Array)
# What needs no copy, whether or not it looks like an array.
_IMMUTABLE = (int, np.generic, type, Deferred, DeviceArray)


def _is_read_only(array: np.ndarray[Any, Any]) -> bool:
    """Whether the memory's owner is, and each view between it and this one."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        if owner.flags.writeable:
            return False
        owner = owner.base
    return owner is None or (isinstance(owner, bytes | mmap.mmap) and memoryview(owner).readonly)


def frozen(value: Any) -> Any:
    """`value` as the caller cannot change it afterwards."""
    if isinstance(value, Tensor):
        return value._payload
    if isinstance(value, _IMMUTABLE):
        return value
    if isinstance(value, list | tuple | dict):
        return trees.map_leaves(frozen, value)
    is_array = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    if not (is_array or isinstance(value, _BUFFERS)):
        return value
    array = as_ndarray(value, "ztensor", "a parameter")
    if isinstance(value, np.ndarray) and _is_read_only(array):
        return array
    # What a broadcast repeats is copied once.
    repeats = 0 in array.strides
    once = tuple(slice(None if stride else 1) for stride in array.strides) if repeats else ...
    copy = np.array(array[once])
    copy.flags.writeable = False
    return np.broadcast_to(copy, array.shape) if repeats else copy


def _refuse_tracked_parameters(op: Any, operands: Any, parameters: dict[str, Any]) -> None:
    for name, value in parameters.items():
        if any(map(is_tracked, trees.leaves_of(value))):
            op(*map(frozen, operands), **frozen(parameters))  # which may have a better complaint
            raise TypeError(
                f"{op.__name__}: the parameter {name} has no gradient, so it cannot be a tracked "
                "Tensor; call .detach() first if that is meant"
            )


def _pick(position: int, dout: Any, *_: Any) -> Sequence[Any]:
    return [{position: dout}]


def _wrap_each(results: Any, node: Node) -> Any:
    """The results share `node`, to which their gradients come as a dict by position."""
    arrays = trees.leaves_of(results)
    vjp, shapes = node.vjp, trees.map_leaves(stand_in, results)

    def gather(douts: dict[int, Any], *saved: Any) -> Sequence[Any]:
        parts = enumerate(trees.leaves_of(shapes))
        filled = (douts[k] if k in douts else zt.zeros_like(x) for k, x in parts)
        return gradients_of(vjp, trees.with_leaves(shapes, filled), *saved)

    node.vjp = gather
    picks = (Node(node.scope, functools.partial(_pick, k), node) for k in range(len(arrays)))
    floats = (pick if is_floating(x.dtype) else None for x, pick in zip(arrays, picks, strict=True))
    return trees.with_leaves(results, map(wrap, arrays, floats))


def _apply_to_sequences(op: Any, operands: Sequence[Any], parameters: dict[str, Any]) -> Any:
    rule = RULES[op]
    if not rule.takes_sequences:
        return _apply(op, [as_one_array(operand) for operand in operands], parameters)
    groups = [list(x) if isinstance(x, list | tuple) else x for x in operands]
    pieces = [[as_one_array(piece) for piece in x] if isinstance(x, list) else x for x in groups]
    layout = trees.map_leaves(lambda _: 0, pieces)

    def flat_op(*leaves: Any, **parameters: Any) -> Any:
        return op(*trees.with_leaves(layout, leaves), **parameters)

    flat_op.__name__ = op.__name__
    return _apply(flat_op, trees.leaves_of(pieces), parameters, rule.flattened(layout))


def as_one_array(operand: Any) -> Any:
    if not isinstance(operand, list | tuple):
        return operand
    if any(isinstance(leaf, Deferred) for leaf in trees.leaves_of(operand)):
        return zt.stack([as_one_array(part) for part in operand])
    return as_ndarray(operand, "ztensor", "a list")


def _apply_into(op: Any, operands: Sequence[Any], parameters: dict[str, Any]) -> Any:
    tracks = is_tracking() and any(map(is_tracked, operands))
    if tracks or isinstance(parameters["out"], Tensor):
        cause = "lose the gradient of a tracked Tensor" if tracks else "write into a Tensor"
        raise TypeError(
            f"{op.__name__}: out= would {cause}; write y = f(x), and y = y + x for y += x"
        )
    return op(*map(data_of, operands), **parameters)


def _fill(op: Any, operands: Sequence[Any], parameters: dict[str, Any]) -> Any:
    """`full` and `full_like` of a tracked value are that value, broadcast."""
    value = parameters["fill_value"]
    filled = op(*operands, **parameters | {"fill_value": value.detach()})
    return zt.astype(zt.where(True, value, filled), filled.dtype, copy=False)


def apply(op: Any, operands: Any, parameters: dict[str, Any], rule: Rule | None = None) -> Any:
    """`op(*operands, **parameters)` with Tensors among them, in whatever form they came."""
    if not (has_strangers(given := [*operands, *parameters.values()]) or is_watched(given)):
        return _apply(op, operands, parameters, rule)
    return watched(op, operands, parameters, functools.partial(_apply, rule=rule))


def watched(op: Any, operands: Any, parameters: dict[str, Any], call: Callable[..., Any]) -> Any:
    """`call(op, operands, parameters)`, with a warning where NumPy or pandas would differ."""
    rule = RULES.get(op, Rule(_pick))
    aligns = is_elementwise(rule.name) or rule.name == "matmul"
    found = labels.combined(op.__name__, operands if aligns else operands[:1])
    result = call(op, operands, parameters)
    labels.hand_on(found, result)
    # A view reads nothing yet, and the `_like` ops read only a shape.
    for x in trees.leaves_of([operands[rule.is_view or rule.vjp is None :], parameters]):
        _aliasing.check_read(x)
    if rule.is_view and getattr(result, "_base", None) is None:
        _aliasing.check_read(operands[0], (operands[0], op, frozen(parameters)))
    return result


def _apply(op: Any, operands: Any, parameters: dict[str, Any], rule: Rule | None = None) -> Any:
    if has_strangers([*operands, *parameters.values()]):
        operands = plain_operands(op.__name__, operands, parameters)
    if any(isinstance(operand, list | tuple) for operand in operands):
        return _apply_to_sequences(op, operands, parameters)
    if parameters.get("out") is not None:
        return _apply_into(op, operands, parameters)
    if is_tracked(parameters.get("fill_value")):
        return _fill(op, operands, parameters)
    _refuse_tracked_parameters(op, operands, parameters)
    parameters = frozen(parameters)
    # Beside a Spec, an untracked Tensor is a constant. A creation op gives one on cuda by itself.
    is_blank = any(isinstance(x, Blank) for x in (*operands, *parameters.values()))
    if (is_blank and not any(map(is_tracked, operands))) or parameters.get("device") == "cuda":
        return op(*map(data_of, operands), **parameters)
    rule = rule or RULES[op]
    if rule.is_view:  # of the caller's array, if the Tensor is among the parameters
        operands = [x if isinstance(x, Tensor) else frozen(x) for x in operands]
    if rule.takes_sequences and not rule.is_kernel:  # one Tensor, whose rows are the pieces
        return _apply_to_sequences(op, [list(*operands)], parameters)
    has_several_results = rule.is_kernel and len(operands) > 2 and parameters.get("wrt") is None
    if has_several_results and not rule.is_flattened and any(map(is_tracked, operands)):
        return tuple(op(*operands, **parameters | {"wrt": i}) for i in range(len(operands) - 1))

    result = record(op, tuple(operands), parameters, rule)
    value, node = result._payload, result._node
    if isinstance(value, list | tuple | dict) and node is not None:
        return _wrap_each(value, node)
    if node is not None and value is not None and is_floating(value.dtype):
        return result
    if node is not None and value is not None and value.dtype.kind == "c":
        raise TypeError(
            f"{op.__name__}: a complex result would lose the gradient of a tracked Tensor"
        )
    return trees.map_leaves(wrap, value)


def _save(node: Node, operands: Sequence[Any], rule: Rule) -> None:
    """Settles what a node keeps of its operands' data, unless all of that is small."""

    def kept(i: int, data: Any) -> Any:
        if rule.ignores and rule.ignores(i, node.wanted):
            return stand_in(data)
        return frozen(data) if data is operands[i] else data

    node.operands = tuple(itertools.starmap(kept, enumerate(node.operands)))
    node.vjp = rule.frugal_vjp or rule.vjp


# The extension calls `record` itself for a plain op on Tensors, arrays and numbers.
set_recording_hooks(Tensor, {op: rule for op, rule in RULES.items() if rule.is_plain}, apply, _save)
