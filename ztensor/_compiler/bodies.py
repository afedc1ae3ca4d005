"""Traces the body of a loop, on a level above all those that are open."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._core import trees
from .._core.abstract import NUMBERS, Variable, variable_like
from .._core.diagnostics import transforming
from .._core.levels import (
    Operands,
    Parameters,
    bare,
    have_one_shape,
    is_batched,
    is_tracked,
    known_shape,
)
from .._core.record import Record
from .._core.refusals import refused_call
from .._core.saving import placeholder
from .._core.tracking import tracking
from .._primitives.arithmetic import add_gradient
from .._ztensor import DeviceArray, TensorBase, wrap
from .executable import node_by_node
from .graph import Graph
from .tracing import Trace

# How many things that were made from one body it remembers.
MOST_DERIVED = 32


class BodyTrace(Trace):
    """It *lifts* what the body takes from an outer level or a GPU: that becomes another input."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self.lifted: dict[Variable, Any] = {}
        self._by_identity: dict[tuple[int, ...], Variable] = {}
        # The user's op whose forward function is being traced.
        self._opaque: str | None = None

    def _refuse_leak(self) -> NoReturn:
        raise TypeError(
            f"a value from the body of zt.{self._name} has outlived it; return it, and assign "
            "into no array that the body closes over"
        )

    def check_readable(self, x: Any, action: str, advice: str) -> NoReturn:
        if not self.is_open:
            self._refuse_leak()
        action, advice = refused_call(action, advice)
        raise TypeError(
            f"{action} needs the data behind {x!r}, but zt.{self._name} runs a function once, "
            f"without data, for all steps{advice and '; '}{advice}"
        )

    def variable_of(self, value: Any) -> Variable:
        if not self.is_open:
            self._refuse_leak()
        value = bare(value)
        if self.holds(value) or not isinstance(value, TensorBase | DeviceArray):
            return super().variable_of(value)
        if isinstance(value, DeviceArray):
            identity: tuple[int, ...] = (id(value),)
        else:
            if value._level.order > self.order:
                value._level.check_readable(value, "a result", "")
            if self._opaque and (is_tracked(value) or is_batched(value)):
                kind = "tracked" if is_tracked(value) else "batched"
                raise TypeError(
                    f"{self._opaque} uses a {kind} Tensor that is not among its operands"
                )
            identity = id(value._level), id(value._node), id(value._payload)
        if identity not in self._by_identity:
            variable = self._by_identity[identity] = variable_like(value)
            self.lifted[variable] = value
        return self._by_identity[identity]

    def call(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        # A gradient then has no step compute or store an array for its shape alone.
        if record.op is placeholder and (shape := known_shape(operands[0])) and None not in shape:
            return np.broadcast_to(np.zeros((), operands[0].dtype), shape)
        # However small dout is, a copy of it in each step would count.
        if record.op is add_gradient:
            dout, term = operands[0], operands[1 + parameters["wrt"]]
            if have_one_shape(dout, term) and dout.dtype == term.dtype:
                return wrap(dout)
        return super().call(record, operands, parameters)

    def trace_through(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        """A user's rule knows only the op's operands, so a transform may follow nothing else."""
        operands = trees.replaced(TensorBase, self._own, operands)
        earlier, self._opaque = self._opaque, record.name
        try:
            return super().trace_through(record, operands, parameters)
        finally:
            self._opaque = earlier

    def _own(self, x: Any) -> Any:
        return self.wrap(self.variable_of(x)) if is_tracked(x) or is_batched(x) else x


class Body(NamedTuple):
    """The graph's first inputs stand for the `lifted` values. `structure` is its result's."""

    graph: Graph
    lifted: list[Any]
    structure: Any


def traced_body(function: Callable[..., Any], arguments: Sequence[Any], name: str) -> Body:
    """The function on these trees of variables."""
    with BodyTrace(name) as level, tracking(True), transforming:
        result = function(*trees.map_leaves(level.wrap, arguments))
        outputs = tuple(map(level.variable_of, trees.leaves_of(result)))
    graph = Graph((), level.constants, level.nodes, outputs).pruned()
    read = {*outputs, *(x for node in graph.nodes for x in node.reads)}
    lifted = {x: value for x, value in level.lifted.items() if x in read}
    graph = graph._replace(inputs=(*lifted, *trees.leaves_of(arguments)))
    return Body(graph, [*lifted.values()], trees.map_leaves(lambda _: 0, result))


def variable_for(x: Any) -> Variable:
    if type(x) in NUMBERS:
        return Variable((), np.dtype(type(x)), is_number=True)
    return variable_like(x)


def replay(graph: Graph, arguments: Iterable[Any]) -> list[Any]:
    return node_by_node(graph).run([*arguments])


def remembered(source: Graph, key: Hashable, make: Callable[[], Any]) -> Any:
    """`make()`, which must follow from the graph and the key alone."""
    if (made := source.derived.get(key)) is None:
        made = make()
        if not (isinstance(made, Body) and made.lifted):
            if len(source.derived) >= MOST_DERIVED:
                source.derived.clear()
            source.derived[key] = made
    return made


def derived_body(
    source: Graph, key: Hashable, function: Callable[..., Any], arguments: Sequence[Any]
) -> Body:
    """`traced_body` of a function that replays `source`, in the way that the key stands for."""
    signature = repr(trees.map_leaves(lambda x: (x.shape, x.dtype.char, x.is_number), arguments))
    made: Body = remembered(
        source, (key, signature), lambda: traced_body(function, arguments, "scan")
    )
    return made
