"""A traced function as data: nodes that read and write variables, and the loop that runs them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from .._core import trees
from .._core.abstract import Variable
from .._core.tracking import tracking
from .._ztensor import holds_alone, tracers_in

Values = dict[Variable, Any]
Shape = tuple[int | None, ...]

_ONLY_VARIABLES = frozenset([Variable])


def variables_in(*items: Any) -> tuple[Variable, ...]:
    return tuple(tracers_in(*items))


def _broadcast_shape(operands: Iterable[Variable]) -> Shape:
    """Of operands that inference has accepted. An unknown length yields to any but 1."""
    shape: Shape = ()
    for x in operands:
        if not shape:
            shape = x.shape
        elif x.shape and x.shape != shape:
            pairs = itertools.zip_longest(shape[::-1], x.shape[::-1], fillvalue=1)
            shape = tuple(n if m == 1 or (m is None and n != 1) else m for m, n in pairs)[::-1]
    return shape


class Member(NamedTuple):
    """A node as one elementwise pass of a fusion group."""

    # That of the pass. The gradient of a broadcast operand is smaller, and is summed after it.
    shape: Shape
    # The time of an element, with a float32 addition as 1.
    cost: int

    @property
    def is_cheap(self) -> bool:
        """Whether to compute it again takes little longer than to store and load its result."""
        return self.cost <= 16


class Unit(Protocol):
    reads: tuple[Variable, ...]
    writes: tuple[Variable, ...]

    def run(self, values: Values) -> None: ...


class Node:
    """`result = op(*operands, **parameters)`, with variables in place of the arrays and numbers."""

    # An unrolled loop makes nodes by the hundred thousand, and the garbage collector visits them.
    __slots__ = (
        *("op", "operands", "parameters", "result", "record", "member", "is_tracked"),
        *("reads", "writes", "_varying", "_is_flat"),
    )

    def __init__(
        self,
        op: Any,
        operands: tuple[Any, ...],
        parameters: dict[str, Any],
        result: Any,
        cost: int | None = None,
        is_tracked: bool = True,
    ) -> None:
        self.op, self.operands, self.parameters, self.result = op, operands, parameters, result
        # Python's operators on numbers have no record.
        self.record = getattr(op, "_record", None)
        # With a cost, the node is one elementwise pass.
        self.member = None if cost is None else Member(_broadcast_shape(operands), cost)
        # False under no_grad, which matters if the graph is differentiated later.
        self.is_tracked = is_tracked
        self._is_flat = _ONLY_VARIABLES.issuperset(map(type, operands))
        self._varying: dict[str, Any] = {}
        if parameters and tracers_in(parameters):
            self._varying = {name: x for name, x in parameters.items() if tracers_in(x)}
        is_plain = self._is_flat and not self._varying
        self.reads = operands if is_plain else variables_in(operands, parameters)
        self.writes = (result,) if type(result) is Variable else variables_in(result)

    def reading(self, substitutes: dict[Variable, Variable]) -> "Node":
        """The same node with other variables for some that it reads."""
        if substitutes.keys().isdisjoint(self.reads):
            return self
        operands, parameters = substituted((self.operands, self.parameters), substitutes)
        cost = self.member.cost if self.member else None
        return Node(self.op, operands, parameters, self.result, cost, self.is_tracked)

    def run(self, values: Values, **options: Any) -> None:
        read, parameters = values.__getitem__, self.parameters
        operands = map(read, self.operands) if self._is_flat else filled(self.operands, values)
        if self._varying or options:
            parameters = parameters | filled(self._varying, values) | options
        if self.is_tracked:
            result = self.op(*operands, **parameters)
        else:
            with tracking(False):
                result = self.op(*operands, **parameters)
        if isinstance(self.result, Variable):
            values[self.result] = result
        else:
            values.update(zip(self.writes, trees.leaves_of(result), strict=True))

    def run_last(self, values: Values) -> None:
        """For an op that can overwrite its first operand, which nothing reads later."""
        self.run(values, in_place=holds_alone(values, self.operands[0]))


def filled(item: Any, values: Values) -> Any:
    return trees.replaced(Variable, values.__getitem__, item)


def substituted(item: Any, substitutes: dict[Variable, Variable]) -> Any:
    return trees.replaced(Variable, lambda x: substitutes.get(x, x), item)


class Graph:
    """It is no tuple, so that as a loop's parameter it hides its variables from the outer trace."""

    def __init__(
        self,
        inputs: tuple[Variable, ...],
        constants: Values,
        nodes: list[Node],
        outputs: tuple[Variable, ...],
    ) -> None:
        # The outputs are the leaves of what the function returned.
        self.inputs, self.constants, self.nodes, self.outputs = inputs, constants, nodes, outputs
        # What has been made from a loop's body, such as that of its gradient, for later calls.
        self.derived: dict[Any, Any] = {}

    def _replace(self, **changes: Any) -> "Graph":
        names = ("inputs", "constants", "nodes", "outputs")
        return Graph(**{name: getattr(self, name) for name in names} | changes)

    def pruned(self) -> "Graph":
        """Without the nodes and constants that no output or check needs."""
        needed, alive = set(self.outputs), []
        for node in reversed(self.nodes):
            # A check has no result, and an `unstack` that gives nothing checks that length.
            if node.result == [] or not needed.isdisjoint(node.writes):
                if node.record and node.record.narrow:
                    node = node.record.narrow(node, needed)
                needed.update(node.reads)
                alive.append(node)
        constants = {x: value for x, value in self.constants.items() if x in needed}
        return self._replace(constants=constants, nodes=alive[::-1])


class Routine:
    """Runs units in order, and lets go of each value but the outputs once it has been read last."""

    def __init__(self, units: Sequence[Unit], outputs: Iterable[Variable]) -> None:
        self.units = units
        later, order = set(outputs), []
        for unit in reversed(units):
            spent = {*unit.reads, *unit.writes} - later
            run = unit.run
            if isinstance(unit, Node) and unit.record and unit.record.overwrites:
                target = unit.operands[0]
                run = unit.run_last if target in spent and unit.reads.count(target) == 1 else run
            order.append((run, tuple(spent)))
            later.update(unit.reads)
        self._order = order[::-1]

    def run(self, values: Values) -> None:
        for run, spent in self._order:
            run(values)
            for variable in spent:
                del values[variable]
