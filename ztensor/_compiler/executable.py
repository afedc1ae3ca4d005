"""The forms in which a graph runs: in the executor, op by op on a GPU, or under a transform."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core import trees
from .._core.abstract import Variable
from .._core.devices import move
from .fusion import fused
from .graph import Graph, Node, Routine, Unit, substituted, variables_in
from .stages import Stage, staged


class Executable(NamedTuple):
    graph: Graph
    routine: Routine
    # What the routine is made of, before any is joined into stages.
    units: Sequence[Unit]

    @property
    def sole_stage(self) -> Stage | None:
        units = self.routine.units
        return units[0] if len(units) == 1 and isinstance(units[0], Stage) else None

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        values = self.graph.constants.copy()
        values.update(zip(self.graph.inputs, arguments, strict=True))
        self.routine.run(values)
        return [values[y] for y in self.graph.outputs]


def _simplified_body(body: Graph) -> Graph:
    found: Graph | None = body.derived.get("without checks")
    if found is None:
        found = body.derived["without checks"] = simplified(body, with_checks=False)
    return found


def _expression_of(node: Node, constants: dict[Variable, Any]) -> Hashable:
    """The same for elementwise nodes that compute the same."""
    operands = [repr(constants[x]) if x.is_number and x in constants else x for x in node.operands]
    return node.op, repr(node.parameters), *operands


def simplified(graph: Graph, with_checks: bool) -> Graph:
    """Without what is computed twice or is there only for a later derivative, and without the
    checks unless they are wanted."""
    substitutes: dict[Variable, Variable] = {}
    known: dict[Hashable, Variable] = {}
    nodes = []
    for node in graph.nodes:
        node = node.reading(substitutes)
        record = node.record
        if record and (record.is_identity or (record.is_check and not with_checks)):
            substitutes.update(zip(node.writes, variables_in(node.operands[0]), strict=False))
            continue
        if record and record.contents and not with_checks:
            parameters = trees.replaced(Graph, _simplified_body, node.parameters)
            node = Node(node.op, node.operands, parameters, node.result, None, node.is_tracked)
        if record and record.is_elementwise and node.member and node.reads == node.operands:
            first = known.setdefault(_expression_of(node, graph.constants), node.result)
            if first is not node.result:
                substitutes[node.result] = first
                continue
        nodes.append(node)
    return graph._replace(nodes=nodes, outputs=substituted(graph.outputs, substitutes)).pruned()


def node_by_node(graph: Graph) -> Executable:
    """It calls the ops as the function did, so tracers among the arguments see each of them."""
    return Executable(graph, Routine(graph.nodes, graph.outputs), graph.nodes)


def on_cpu(graph: Graph, with_checks: bool) -> Executable:
    graph = simplified(graph, with_checks)
    units = fused(graph)
    return Executable(graph, Routine(staged(graph, units), graph.outputs), units)


def on_cuda(graph: Graph) -> Executable:
    """The constants are copied there once, and an array made from scalars alone each time."""
    nodes = []
    for node in graph.nodes:
        nodes.append(node)
        if not any(x.shape for x in node.reads):
            nodes += [Node(move, (y,), {"to": "cuda"}, y) for y in node.writes if y.shape]
    constants = trees.replaced(np.ndarray, lambda x: move(x, to="cuda"), graph.constants)
    return node_by_node(graph._replace(constants=constants, nodes=nodes))
