"""The tape: the level that records ops so that they can be differentiated.

csrc/python/dispatch.c records the usual call by itself, in the same way.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from .. import _ops as zt
from .._ztensor import Node, TensorBase, gradients_of, is_tracking, tracers_in, wrap
from . import trees
from .abstract import SHAPES
from .devices import with_scalars_placed
from .levels import Level, Operands, Parameters, bare, is_inexact
from .record import Record, Rule, kind_of
from .refusals import refused_call
from .saving import frozen, placeholder, save
from .tracking import untracked


class _Checkpoint(threading.local):
    """While `zt.checkpoint` runs a function, `segment_of(tape)` gives what that tape saves into."""

    segment_of: Callable[["Tape"], Any] | None = None


checkpoint_state = _Checkpoint()


class Tape(Level):
    def __init__(self) -> None:
        self.is_tape = True

    def track(self, x: Any) -> Any:
        """A Tensor with the value of x and a new leaf."""
        return wrap(bare(x), self, Node())

    def check_readable(self, x: Any, action: str, advice: str) -> None:
        if self.is_open:
            action, advice = refused_call(action, advice)
            raise TypeError(
                f"{action} would lose the gradient of a tracked Tensor; "
                f"{advice}{advice and ', or '}call .detach() first if that is meant"
            )

    def apply(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        if not (self.is_open and is_tracking()):
            return super().apply(record, operands, parameters)
        for name, value in parameters.items():
            if any(map(self.holds, tracers_in(value))):
                return _with_tracked_parameter(record, operands, parameters, name)
        if record.vjp is None or not any(map(self.holds, tracers_in(operands))):
            return super().apply(record, operands, parameters)
        if record.sequence_operand is not None:
            return self._record(_flattened(record, operands), trees.leaves_of(operands), parameters)
        return self._record(record, operands, parameters)

    def _record(self, record: Record, operands: Sequence[Any], parameters: Parameters) -> Any:
        segment = checkpoint_state.segment_of and checkpoint_state.segment_of(self)
        values = [*map(self.below, operands)]
        wanted = tuple(i for i, x in enumerate(operands) if self.holds(x))
        parents = tuple(operands[i]._node for i in wanted)
        parameters = frozen(parameters)
        in_place = record.overwrites and parameters.pop("in_place", False)
        # A checkpoint keeps what comes from outside it, to compute this again.
        in_place = in_place and (not segment or segment.has_made(operands[0]))
        result, residuals = run(
            record, values, parameters | {"in_place": True} if in_place else parameters
        )
        self.check_below(record.name, result)
        if result is None:
            return None
        if segment:
            vjp, saved = record.vjp, segment.add(record, operands, values, parameters, wanted)
        else:
            vjp, saved = save(record, operands, values, wanted)
            saved += residuals
        if trees.is_leaf(result):
            results = self._wrap(result, Node(record, vjp, saved, parameters, wanted, parents))
        else:
            results = self._wrap_each(record, result, vjp, saved, parameters, wanted, parents)
        if segment:
            segment.note_results(results)
        return results

    def _wrap(self, y: Any, node: Node) -> Any:
        return wrap(y, self, node) if is_inexact(y.dtype) else wrap(y)

    def _wrap_each(self, record: Record, results: Any, vjp: Any, *fields: Any) -> Any:
        """The results share one node, to which their gradients come as a dict by position."""
        if not record.takes_some_douts:
            shapes = trees.map_leaves(lambda y: bare(placeholder(y)), results)
            vjp = functools.partial(_vjp_of_several, vjp, shapes)
        node = Node(record, vjp, *fields)
        wrapped = (
            self._wrap(y, Node(PICK, PICK.vjp, (None,), {"position": k}, (0,), (node,)))
            for k, y in enumerate(trees.leaves_of(results))
        )
        return trees.with_leaves(results, wrapped)


def run(record: Record, values: Sequence[Any], parameters: Parameters) -> tuple[Any, Operands]:
    """The op's result, and the residuals that its rules take after the operands."""
    if record.forward is None:
        return record.op(*values, **parameters), ()
    result, residuals = record.forward(*values, **parameters)
    return result, residuals


def _vjp_of_several(
    vjp: Rule, shapes: Any, douts: dict[int, Any], wanted: Any, /, *saved: Any, **parameters: Any
) -> Sequence[Any]:
    parts = enumerate(trees.leaves_of(shapes))
    filled = (douts[k] if k in douts else bare(zt.zeros_like(y)) for k, y in parts)
    return gradients_of(vjp, trees.with_leaves(shapes, filled), wanted, saved, parameters)


# The step from an op's several results to one of them. Their tangents come as a flat sequence.
PICK = Record(
    op=None,
    name="pick",
    picks=True,
    vjp=lambda dout, wanted, _, position: [{position: dout}],
    jvp=lambda tangents, _, position: tangents[0][position],
    mask=lambda live, i, call: {call.parameters["position"]: live},
)


def _with_tracked_parameter(record: Record, operands: Any, parameters: Any, name: str) -> Any:
    if record.with_array_as_operand and kind_of(record.op, name) == "array":
        return record.with_array_as_operand(record.op, *operands, **parameters)
    constants = trees.replaced(TensorBase, untracked, (operands, parameters))
    record.op(*constants[0], **constants[1])  # which may have a better complaint
    raise TypeError(
        f"{record.name}: the parameter {name} has no gradient, so it cannot be a tracked "
        "Tensor; call .detach() first if that is meant"
    )


def _flattened(record: Record, operands: Operands) -> Record:
    """The record of the same call with each piece of its list as an operand of its own."""
    layout = trees.map_leaves(lambda _: 0, operands)
    owners = [i for i, part in enumerate(layout) for _ in trees.leaves_of(part)]

    def flat_op(*leaves: Any, **parameters: Any) -> Any:
        return record.op(*trees.with_leaves(layout, leaves), **parameters)

    def vjp(dout: Any, wanted: Sequence[int], /, *leaves: Any, **parameters: Any) -> list[Any]:
        groups = tuple(sorted({owners[k] for k in wanted}))
        found = gradients_of(
            record.vjp, dout, groups, trees.with_leaves(layout, leaves), parameters
        )
        flat: dict[int, Any] = {}
        for i, gradient in zip(groups, found, strict=True):
            if gradient is not None:
                parts = trees.leaves_along(layout[i], gradient, "a gradient")
                flat.update(enumerate(parts, owners.index(i)))
        return [flat.get(k) for k in wanted]

    def jvp(tangents: dict[int, Any], /, *leaves: Any, **parameters: Any) -> Any:
        placed = enumerate(with_scalars_placed([*leaves]))
        filled = (tangents[k] if k in tangents else zt.zeros_like(x) for k, x in placed)
        grouped = trees.with_leaves(layout, filled)
        assert record.jvp
        moving = {owners[k]: grouped[owners[k]] for k in tangents}
        return record.jvp(moving, *trees.with_leaves(layout, leaves), **parameters)

    return Record(
        op=flat_op, name=record.name, vjp=vjp, jvp=jvp, mask=record.mask, ignores=record.ignores
    )


# The tape of the Tensors made with requires_grad=True. It lies below every transform's, and never
# closes.
GLOBAL_TAPE = Tape()
assert GLOBAL_TAPE.order > SHAPES.order


def is_leaf(x: Any) -> bool:
    return x._level is GLOBAL_TAPE and x._node.vjp is None
