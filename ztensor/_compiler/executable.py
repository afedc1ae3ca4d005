"""The forms in which a graph runs: fused on the CPU, op by op on a GPU, or under a transform."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core import trees
from .._core.abstract import Variable
from .._core.devices import move
from .fusion import fused
from .graph import Graph, Node, Routine, substituted, variables_in


class Executable(NamedTuple):
    graph: Graph
    routine: Routine

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        values = self.graph.constants.copy()
        values.update(zip(self.graph.inputs, arguments, strict=True))
        self.routine.run(values)
        return [values[y] for y in self.graph.outputs]


def simplified(graph: Graph, with_checks: bool) -> Graph:
    """Without what is there only for a later derivative and, unless they are wanted, the checks."""
    substitutes: dict[Variable, Variable] = {}
    nodes = []
    for node in graph.nodes:
        node = node.reading(substitutes)
        if node.record and (node.record.is_identity or (node.record.is_check and not with_checks)):
            substitutes.update(zip(node.writes, variables_in(node.operands[0]), strict=False))
        else:
            nodes.append(node)
    return graph._replace(nodes=nodes, outputs=substituted(graph.outputs, substitutes)).pruned()


def node_by_node(graph: Graph) -> Executable:
    """It calls the ops as the function did, so tracers among the arguments see each of them."""
    return Executable(graph, Routine(graph.nodes, graph.outputs))


def on_cpu(graph: Graph, with_checks: bool) -> Executable:
    graph = simplified(graph, with_checks)
    return Executable(graph, Routine(fused(graph), graph.outputs))


def on_cuda(graph: Graph) -> Executable:
    """The constants are copied there once, and an array made from scalars alone each time."""
    nodes = []
    for node in graph.nodes:
        nodes.append(node)
        if not any(x.shape for x in node.reads):
            nodes += [Node(move, (y,), {"to": "cuda"}, y) for y in node.writes if y.shape]
    constants = trees.replaced(np.ndarray, lambda x: move(x, to="cuda"), graph.constants)
    return node_by_node(graph._replace(constants=constants, nodes=nodes))
