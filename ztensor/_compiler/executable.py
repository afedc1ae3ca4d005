"""The forms in which a graph runs: in the executor, or node by node, as under a transform."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from .._core import trees
from .._core.abstract import Variable
from .._core.devices import Device
from .fusion import fused
from .graph import Graph, Node, Routine, Unit, substituted, variables_in
from .stages import Stage, on_cuda, staged, with_moves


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


def node_by_node_on_cuda(graph: Graph) -> Executable:
    return node_by_node(
        graph._replace(constants=on_cuda(graph.constants), nodes=with_moves(graph.nodes))
    )


def in_stages(graph: Graph, device: Device, with_checks: bool) -> Executable:
    graph = simplified(graph, with_checks)
    units = fused(graph)
    order = staged(graph, units, device)
    if device == "cuda":  # a stage sees to its own constants
        read = {x for unit in order for x in unit.reads if x in graph.constants}
        moved = on_cuda({x: graph.constants[x] for x in read})
        graph = graph._replace(constants=graph.constants | moved)
    return Executable(graph, Routine(order, graph.outputs), units)
