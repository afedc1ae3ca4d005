"""The trace: the level that keeps a function's ops, as the nodes of a graph."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from .. import backward
from .._core import trees
from .._core.abstract import NUMBERS, SHAPES, Inference, Variable, infer, length_of
from .._core.devices import move, transfer
from .._core.diagnostics import transforming
from .._core.levels import Operands, Parameters, bare, is_tracked, known_shape, layers_of
from .._core.record import Record, define, kind_of
from .._core.refusals import refused_call
from .._core.saving import frozen, placeholder
from .._core.tracking import constant, tracking, untracked
from .._core.updates import check_read
from .._primitives.keys import is_basic
from .._primitives.markers import without_derivative
from .._ztensor import DeviceArray, TensorBase, Tracer, is_tracking, wrap
from .graph import Graph, Node, Values

_FLOAT = np.dtype(float)


def traced_through(results: Sequence[Any], *operands: Any, op: Any, options: Parameters) -> Any:
    """Notes that these results are those of an op that was traced as the ops inside it.

    A Program skips the node. A transform of the Program calls the op, whose rules then serve.
    """
    if isinstance(op, str):  # a user's op, whose rules were not pickled
        reason = f"the rule of {op} was lost when this Program was pickled; trace it again"
        return [without_derivative(y, reason=reason) for y in results]
    return trees.leaves_of(op(*operands, **options))


define(traced_through, key="traced_through", is_composite=True, is_identity=True)


class Trace(Inference):
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: Values = {}
        self._lengths: dict[tuple[Variable, int], Variable] = {}
        self._copies: dict[int, Variable] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.is_open = False

    def wants_checks(self) -> bool:
        return True

    def describe(self, x: Any) -> str:
        return f"<traced {x.dtype} array of shape {known_shape(x)}>"

    def check_readable(self, x: Any, action: str, advice: str) -> NoReturn:
        action, advice = refused_call(action, advice)
        raise TypeError(
            f"{action} needs the data behind {x!r}, but zt.program runs a function once, "
            f"without data, for all later calls{advice and '; '}{advice}"
        )

    # Values

    def variable_of(self, value: Any) -> Variable:
        """That of a traced value, or one for a constant."""
        if self.holds(value := bare(value)) and self.is_open:
            return value._payload  # type: ignore[no-any-return]
        if type(value) in NUMBERS or isinstance(value, np.generic):
            return self._constant(value)
        if SHAPES.holds(value):
            raise TypeError(
                "a Spec has no data, so it cannot be combined with a traced value; make it an "
                "argument"
            )
        if isinstance(value, Tracer) and not _is_only_tracked(value):
            raise TypeError(
                f"{value!r} is not from the function that is being traced; make it an argument, "
                "and keep no traced value beyond the trace"
            )
        if not isinstance(value, np.ndarray | DeviceArray):
            return self._constant(value)
        array = frozen(move(value, to="cpu"), shared_from=1)
        if id(array) not in self._copies:
            self._copies[id(array)] = self._constant(array)
        return self._copies[id(array)]

    def _constant(self, value: Any) -> Variable:
        is_number = value is None or type(value) in NUMBERS
        dtype = getattr(value, "dtype", np.dtype(complex) if type(value) is complex else _FLOAT)
        variable = Variable(getattr(value, "shape", ()), dtype, is_number)
        self.constants[variable] = value
        return variable

    def length(self, variable: Variable, axis: int) -> Any:
        if (variable, axis) not in self._lengths:
            shape_only = placeholder(self.wrap(variable))
            self._lengths[variable, axis] = self.number(
                length_of, (shape_only,), {"axis": axis}, int
            )._payload
        return self.wrap(self._lengths[variable, axis])

    def number(self, function: Any, operands: Operands, parameters: Parameters, kind: type) -> Any:
        result = Variable((), np.dtype(kind), is_number=True)
        return self._append(
            Node(function, tuple(map(self.variable_of, operands)), parameters, result)
        )

    # Calls

    def call(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        op = record.op
        # A scalar whose shape alone is needed need not be computed: a loss, for its gradient.
        if op is placeholder and not known_shape(x := operands[0]):
            return x if x._payload.is_number else x.dtype.type(0)
        is_seed = op is backward.astype and self.holds(x := operands[1]) and not known_shape(x)
        if is_seed and not x._payload.is_number:
            return trees.map_leaves(wrap, op(operands[0], placeholder(x), **parameters))
        if op is constant and self.holds(x := operands[0]) and x._payload.is_number:
            return x
        if op is transfer and parameters["to"] == transforming.traced_device == "cuda":
            return wrap(operands[0])

        node = self._node(op, operands, parameters)
        if record.primal and isinstance(node.result, tuple):
            # Apart, the gradients can be fused. Together they share work, if there is much.
            choices = (parameters | {"wrt": i} for i in range(len(node.result)))
            parts = [self._node(op, operands, choice) for choice in choices]
            if any(part.member and part.member.is_cheap for part in parts):
                return tuple(map(self._append, parts))
        return self._append(node)

    def trace_through(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        result = super().trace_through(record, operands, parameters)
        if any(map(is_tracked, trees.leaves_of(result))):
            return result
        inner = [*map(self.variable_of, trees.leaves_of(result))]
        fresh = [Variable(y.shape, y.dtype) for y in inner]
        options = trees.replaced(TensorBase, self.variable_of, frozen(parameters))
        arguments = (inner, *map(self.variable_of, operands))
        node = Node(
            traced_through,
            arguments,
            {"op": record.op, "options": options},
            fresh,
            None,
            is_tracking(),
        )
        return trees.with_leaves(result, self._append(node))

    def _append(self, node: Node) -> Any:
        self.nodes.append(node)
        return trees.replaced(Variable, self.wrap, node.result)

    def _node(self, op: Any, operands: Operands, parameters: Parameters) -> Node:
        # Inference gets the constants themselves, and so can check indices.
        operands, parameters = trees.replaced(TensorBase, self.variable_of, (operands, parameters))
        result, cost = infer(op, *operands, **parameters)
        stored: Parameters = {}
        for name, value in parameters.items():
            kind = kind_of(op, name)
            if kind == "key":
                stored[name] = tuple(x if is_basic(x) else self._stored(x) for x in value)
            elif kind != "device":
                stored[name] = (
                    self._stored(value) if kind in ("indices", "array") else frozen(value)
                )
        return Node(op, tuple(map(self._stored, operands)), stored, result, cost, is_tracking())

    def _stored(self, operand: Any) -> Any:
        if type(operand) is Variable:
            return operand
        if isinstance(operand, list):
            return [*map(self._stored, operand)]
        return self.variable_of(operand)


def _is_only_tracked(x: Any) -> bool:
    """Whether x has data, and only tapes follow it."""
    return isinstance(x, TensorBase) and all(y._level.is_tape for y in layers_of(x))


def _without_tracked_constants(graph: Graph) -> Graph:
    """A tracked Tensor may be a constant only where no derivative passes."""
    tainted = {x for x, value in graph.constants.items() if isinstance(value, TensorBase)}
    if not tainted:
        return graph
    constants = graph.constants | {
        x: frozen(move(untracked(graph.constants[x]), to="cpu")) for x in tainted
    }
    for node in graph.nodes:
        passes_on = (
            node.is_tracked and node.record and (node.record.vjp or node.record.is_composite)
        )
        if passes_on and not tainted.isdisjoint(node.reads):
            tainted.update(y for y in node.writes if not y.is_number and y.dtype.kind in "fVc")
    if not tainted.isdisjoint(graph.outputs):
        raise TypeError(
            "program: f uses a tracked Tensor that is not among its arguments, and would lose "
            "its gradient and its updates; make it an argument, or call .detach()"
        )
    return graph._replace(constants=constants)


def finished(graph: Graph) -> Graph:
    return _without_tracked_constants(graph.pruned())


def _input_like(spec: Any) -> Variable:
    if isinstance(spec, type):
        return Variable((), np.dtype(spec), is_number=True)
    return Variable(spec.shape, spec.dtype)


def trace(f: Callable[..., Any], specs: tuple[Any, ...], level: Trace) -> tuple[Graph, Any]:
    """The graph of f on arguments like these trees of Specs, and the structure of its result."""

    def output(y: Any) -> Variable:
        check_read(y)
        if not (isinstance(y, Tracer | np.ndarray | np.generic) or type(y) in NUMBERS):
            raise TypeError(
                "program: f must return arrays and numbers, or lists, tuples and dicts of them, "
                f"not {type(y).__name__}"
            )
        return level.variable_of(y)

    inputs = tuple(map(_input_like, trees.leaves_of(specs)))
    with level, tracking(True), transforming:
        result = f(*trees.with_leaves(specs, map(level.wrap, inputs)))
        outputs = tuple(map(output, trees.leaves_of(result)))
    graph = finished(Graph(inputs, level.constants, level.nodes, outputs))
    return graph, trees.map_leaves(lambda _: 0, result)
