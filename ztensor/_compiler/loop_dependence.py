"""What depends on what in a loop, across its steps. Inputs and outputs go by their positions."""

from collections.abc import Collection, Iterable
from typing import Any

from .._core.abstract import Variable
from .._core.levels import is_inexact
from .._core.record import Record
from .graph import Graph, Node


def _passes_derivatives(node: Node) -> bool:
    record = node.record
    return bool(
        node.is_tracked
        and record
        and (record.vjp or record.is_composite or record.with_array_as_operand)
    )


def _can_vary(x: Variable) -> bool:
    return is_inexact(x.dtype) and not x.is_number


def varying(
    body: Graph, constants: int, carries: int, moving: Iterable[int]
) -> tuple[set[int], set[int]]:
    """The inputs and the outputs that may have a derivative in these operands, at any step."""
    inputs, nodes = set(moving), [*filter(_passes_derivatives, body.nodes)]
    while True:
        reached = {body.inputs[i] for i in inputs}
        for node in nodes:
            if not reached.isdisjoint(node.reads):
                reached.update(filter(_can_vary, node.writes))
        outputs = {k for k, y in enumerate(body.outputs) if y in reached}
        fed = {constants + k for k in outputs if k < carries}
        if fed <= inputs:
            return inputs, outputs | {k for k in range(carries) if constants + k in inputs}
        inputs |= fed


def influencing(body: Graph, constants: int, carries: int, results: Iterable[int]) -> set[int]:
    """The inputs in which these results may have a derivative, with the carries among them."""
    outputs, nodes = set(results), [*filter(_passes_derivatives, reversed(body.nodes))]
    while True:
        reached = {body.outputs[k] for k in outputs}
        for node in nodes:
            if not reached.isdisjoint(node.writes):
                reached.update(filter(_can_vary, node.reads))
        inputs = {i for i, x in enumerate(body.inputs) if x in reached}
        fed = {k for k in range(carries) if constants + k in inputs}
        if fed <= outputs:
            return inputs | {constants + k for k in outputs if k < carries}
        outputs |= fed


def records_in(*, body: Graph, **_: Any) -> list[Record]:
    """Those of the ops through which a derivative of the loop passes, inner loops' included."""
    found: list[Record] = []
    for node in filter(_passes_derivatives, body.nodes):
        assert node.record
        if node.record.contents:
            found += node.record.contents(**node.parameters)
        elif not node.record.primal:
            found.append(node.record)
    return [*dict.fromkeys(found)]


def _inputs_read(graph: Graph) -> set[int]:
    read = {*graph.outputs, *(x for node in graph.nodes for x in node.reads)}
    return {i for i, x in enumerate(graph.inputs) if x in read}


def _picked(items: Any, positions: Collection[int]) -> Any:
    return tuple(items[i] for i in sorted(positions))


def narrowed(node: Node, needed: Collection[Variable]) -> Node:
    """The loop without the carries, ys and operands that the needed results can do without."""
    parameters = node.parameters
    whole, constants = parameters["body"], parameters["constants"]
    condition = parameters.get("condition")
    carried = range(constants, constants + parameters.get("carries", len(node.writes)))
    outputs = {k for k, y in enumerate(node.writes) if y in needed}
    tested = _inputs_read(condition) if condition else set()
    body = whole
    while True:
        if len(outputs) != len(body.outputs):
            body = whole._replace(outputs=_picked(whole.outputs, outputs)).pruned()
        inputs = tested | _inputs_read(body)
        fed = {i - constants for i in inputs if i in carried}
        if fed <= outputs:
            break
        outputs |= fed
        body = whole if len(outputs) == len(whole.outputs) else body
    inputs |= {constants + k for k in outputs if k < len(carried)}
    if body is whole and len(inputs) == len(node.operands):
        return node

    changes = {
        "body": body._replace(inputs=_picked(body.inputs, inputs)),
        "constants": sum(i < constants for i in inputs),
    }
    if condition:
        changes["condition"] = condition._replace(inputs=_picked(condition.inputs, inputs))
    else:
        changes["carries"] = sum(i in carried for i in inputs)
    operands, results = _picked(node.operands, inputs), [*_picked(node.writes, outputs)]
    return Node(node.op, operands, parameters | changes, results, None, node.is_tracked)
