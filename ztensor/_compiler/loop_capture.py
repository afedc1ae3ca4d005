"""Loops in the executor: the body is captured once, between the marks that make it repeat."""

from collections.abc import Sequence
from typing import Any

from .. import _ops as zt
from .._core.abstract import NUMBERS, Variable
from .._core.devices import Device, copy_of
from .._core.levels import dtype_of
from .._core.record import Primitive
from .._ztensor import is_capturing
from . import executable
from .bodies import remembered
from .fusion import fused
from .graph import Graph, Node, Values
from .lowering import Lowering
from .stages import Stage, needs_python, nodes_in


def _lean(graph: Graph) -> Graph:
    lean: Graph = remembered(graph, "lean", lambda: executable.simplified(graph, with_checks=True))
    return lean


def reads_data(*_: Any, **parameters: Any) -> bool:
    """An assignment by arrays of indices is quicker in NumPy, but not worth leaving a loop for."""
    return any(
        needs_python(node, graph.constants) and not (node.record and node.record.overwrites)
        for graph in parameters.values()
        if isinstance(graph, Graph)
        for node in graph.nodes
    )


class _Body:
    """Making one captures the nodes that give the same in every turn, ahead of the loop."""

    def __init__(self, lowering: Lowering, graph: Graph, constants: Sequence[Any]) -> None:
        self._lowering, self._graph = lowering, _lean(graph)
        graph = self._graph
        self._fixed: Values = graph.constants | dict(zip(graph.inputs, constants, strict=False))
        known = {*self._fixed}
        before: list[Node] = []
        inside: list[Node] = []
        for node in graph.nodes:
            is_invariant = known.issuperset(node.reads)
            (before if is_invariant else inside).append(node)
            known.update(node.writes if is_invariant else ())
        self._varying = graph.inputs[len(constants) :]
        self._nodes = nodes_in(fused(graph._replace(nodes=inside)))
        held = self._fixed.copy()  # so that nothing is overwritten
        lowering.run(before, self._fixed, known)
        del held

    def __call__(self, inputs: list[Any]) -> list[Any]:
        """Empties the list, so that an assignment can overwrite a carry."""
        values = self._fixed | dict(zip(self._varying, inputs, strict=True))
        inputs.clear()
        self._lowering.run(self._nodes, values, self._graph.outputs)
        return [self._lowering.captured(values[y]) for y in self._graph.outputs]


def _new_state(lowering: Lowering, values: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The carries, for the body to own, and aliases of them that do not count as users."""
    carries = [copy_of(lowering.captured(x)) for x in values]
    return carries, [*map(lowering.capture.alias, carries)]


def _advance(lowering: Lowering, state: Sequence[Any], results: Sequence[Any]) -> None:
    if any(x.shape != y.shape for x, y in zip(state, results, strict=True)):
        raise ValueError("a carry changes its shape")
    lowering.capture.assign(tuple(state), tuple(results))


def capture_steps(
    lowering: Lowering,
    /,
    *operands: Any,
    body: Graph,
    constants: int,
    carries: int,
    length: int,
    reverse: bool,
) -> list[Any]:
    """A scan of at least one step."""
    capture, first_x = lowering.capture, constants + carries
    inputs, state = _new_state(lowering, operands[constants:first_x])
    step = _Body(lowering, body, operands[:constants])
    capture.begin_loop(length)
    inputs += [capture.row_of(x, reverse) for x in operands[first_x:]]
    results = step(inputs)
    ys = [capture.stack(y, reverse) for y in results[carries:]]
    _advance(lowering, state, results[:carries])
    capture.end_loop()
    return [*state, *ys]


def capture_while(
    lowering: Lowering, /, *operands: Any, condition: Graph, body: Graph, constants: int
) -> list[Any]:
    inputs, state = _new_state(lowering, operands[constants:])
    goes_on, step = (_Body(lowering, graph, operands[:constants]) for graph in (condition, body))
    lowering.capture.begin_loop(-1)
    lowering.capture.break_unless(zt.reshape(goes_on([*state])[0], ()))
    _advance(lowering, state, step(inputs))
    lowering.capture.end_loop()
    return [*state]


def in_executor(
    op: Primitive,
    operands: Sequence[Any],
    parameters: dict[str, Any],
    device: Device,
    **varying: int,
) -> list[Any] | None:
    """A call of a loop outside any Program. None if it has to go step by step in Python."""
    if reads_data(**parameters) or (device == "cuda" and is_capturing()):
        return None
    body, given = parameters["body"], [*operands, *varying.values()]

    def stage() -> Stage:
        inputs = tuple(Variable((), dtype_of(x), type(x) in NUMBERS) for x in given)
        named = dict(zip(varying, inputs[len(operands) :], strict=True))
        outputs = [Variable(y.shape, y.dtype) for y in body.outputs]
        node = Node(op, inputs[: len(operands)], parameters | named, outputs)
        return Stage([node], inputs, tuple(outputs), {}, device)

    kinds: tuple[Any, ...] = tuple(getattr(x, "dtype", type(x)) for x in given)
    key = op, device, kinds, *(x for x in parameters.values() if x is not body)
    found: list[Any] | None = remembered(body, key, stage).results_for(given)
    return found
