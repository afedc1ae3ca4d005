"""Stages: the stretches of a graph that the executor runs without Python.

Most graphs are one stage. Between two stand the nodes that must show Python their data, because a
length or a callback depends on it.
"""

import functools
import itertools
import traceback
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .._core.abstract import Variable
from .._core.devices import Device, move
from .._ztensor import DeviceArray, Prepared
from .fusion import FusionGroup
from .graph import Graph, Node, Routine, Unit, Values
from .lowering import ON_FLOATS, plain, prepared

# On CUDA each has its own copy of the constants.
MOST_LAYOUTS = {"cpu": 256, "cuda": 16}
# After this many, a layout is prepared only when it comes again, or if its arrays are large. To
# prepare takes several times as long as to call the ops on small arrays.
PREPARED_AT_ONCE = 8
WORK_WORTH_PREPARING = 200_000  # for each node, with a float32 addition as 1
LARGE = 1 << 16

REFUSALS = (ValueError, TypeError, IndexError, ArithmeticError, RuntimeError)


def nodes_in(units: Sequence[Unit]) -> list[Node]:
    return [
        node
        for unit in units
        for node in (unit.nodes if isinstance(unit, FusionGroup) else [unit])
        if isinstance(node, Node)
    ]


def _layout_of(x: Any) -> object:
    if isinstance(x, np.ndarray | DeviceArray):
        return x.shape, x.strides
    return type(x) if isinstance(x, float | complex | np.generic) else x


def _as_argument_on_cuda(x: Any) -> Any:
    return move(x, to="cuda") if isinstance(x, np.ndarray) else x


def _as_result(y: Variable, value: Any) -> Any:
    """Of an executable for CUDA, which leaves even a Python number there."""
    return move(value, to="cpu").item() if y.is_number and type(value) is DeviceArray else value


def with_moves(nodes: Sequence[Node]) -> list[Node]:
    """For nodes that run one by one on CUDA. An array made from scalars alone is copied there."""
    moved = []
    for node in nodes:
        moved.append(node)
        if not any(x.shape for x in node.reads):
            moved += [Node(move, (y,), {"to": "cuda"}, y) for y in node.writes if y.shape]
    return moved


def on_cuda(values: Values) -> Values:
    return {x: _as_argument_on_cuda(value) for x, value in values.items()}


def _execute(executable: Prepared, arguments: Sequence[Any]) -> Any:
    return executable.run(*arguments)


def is_interruption(error: BaseException) -> bool:
    """The executor raises no op's error. What comes out of it is mostly a signal handler's."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_code is _execute.__code__ for frame, _ in frames)


class Stage:
    """It is prepared once for each layout of its arrays, and for each value of its integers."""

    def __init__(
        self,
        units: Sequence[Unit],
        reads: tuple[Variable, ...],
        writes: tuple[Variable, ...],
        constants: Values,
        device: Device,
    ) -> None:
        self.reads, self.writes, self._units, self._device = reads, writes, units, device
        self._nodes = nodes_in(units)
        used = {x for node in self._nodes for x in node.reads} | {*writes}
        self._constants = {x: constants[x] for x in used if x in constants}
        self._has_loops = any(node.record and node.record.contents for node in self._nodes)
        # None for a layout that has come once, and False if it cannot be prepared.
        self._by_layout: dict[Hashable, Any] = {}
        self.latest: Prepared | None = None

    def _is_worth_preparing(self, arguments: Sequence[Any]) -> bool:
        return (
            self._has_loops
            or len(self._by_layout) < PREPARED_AT_ONCE
            or any(getattr(x, "size", 0) >= LARGE for x in arguments)
            or bool(self.latest and self.latest.work > WORK_WORTH_PREPARING * len(self._nodes))
        )

    def _prepared_for(self, layout: Hashable, arguments: Sequence[Any]) -> Any:
        found: Any = None
        if layout in self._by_layout or self._is_worth_preparing(arguments):
            try:
                given = dict(zip(self.reads, arguments, strict=True))
                found = prepared(self._nodes, self._constants, given, self.writes, self._device)
            except REFUSALS:  # if the arguments are at fault, the ops will say how
                found = False
        if len(self._by_layout) >= (most := MOST_LAYOUTS[self._device]):
            # It is replaced and not changed, since another thread may be reading it.
            newer = [*self._by_layout.copy().items()][most // 2 :]
            self._by_layout = dict(newer)
        self._by_layout[layout] = found
        return found

    def results_for(self, arguments: Sequence[Any]) -> list[Any] | None:
        """None if the ops have to be called one by one, be it only to raise their error."""
        arguments = [*map(plain if self._device == "cpu" else _as_argument_on_cuda, arguments)]
        layout = tuple(map(_layout_of, arguments))
        found = self._by_layout.get(layout)
        if found is None or (found and not found[0].is_current):
            found = self._prepared_for(layout, arguments)
        if not found:
            return None
        self.latest, errors = found
        results = _execute(found[0], arguments)
        if type(results) is list:
            return results if self._device == "cpu" else [*map(_as_result, self.writes, results)]
        if results >= 0:
            raise errors[results][0](errors[results][1])
        return None

    @functools.cached_property
    def _one_by_one(self) -> tuple[Routine, Values]:
        if self._device == "cpu":
            return Routine(self._units, self.writes), self._constants
        return Routine(with_moves(self._nodes), self.writes), on_cuda(self._constants)

    def run(self, values: Values) -> None:
        results = self.results_for([values[x] for x in self.reads])
        if results is None:
            routine, constants = self._one_by_one
            own = constants | {x: values[x] for x in self.reads}
            routine.run(own)
            results = [own[y] for y in self.writes]
        values.update(zip(self.writes, results, strict=True))


def needs_python(unit: Unit, constants: Values) -> bool:
    if not isinstance(unit, Node):
        return False
    if not unit.record:
        # A bool may come of comparing floats. An int made of one must be Python's own, and so must
        # complex arithmetic, whose bits are not the ops'.
        is_captured = any(x.dtype.kind in "fbc" and x not in constants for x in unit.reads)
        is_complex = any(x.dtype.kind == "c" for x in unit.reads)
        is_own = unit.op not in ON_FLOATS or unit.writes[0].dtype.kind == "i" or is_complex
        return is_captured and is_own
    reads_data: bool | Callable[..., bool] = unit.record.reads_data
    return reads_data(*unit.operands, **unit.parameters) if callable(reads_data) else reads_data


def staged(graph: Graph, units: Sequence[Unit], device: Device) -> list[Unit]:
    """The units, with a stage in place of each stretch that needs no Python."""
    by_need = itertools.groupby(units, lambda unit: needs_python(unit, graph.constants))
    stretches = [(in_python, [*stretch]) for in_python, stretch in by_need]
    if len(stretches) <= 1 and not any(in_python for in_python, _ in stretches):
        return [Stage(units, graph.inputs, graph.outputs, graph.constants, device)]
    order: list[Unit] = []
    later = {*graph.outputs}
    for in_python, stretch in reversed(stretches):
        if in_python:
            order += (stretch if device == "cpu" else with_moves(nodes_in(stretch)))[::-1]
        else:
            made = {y: None for unit in stretch for y in unit.writes}
            reads = {x: None for unit in stretch for x in unit.reads if x not in made}
            order.append(
                Stage(
                    stretch,
                    tuple(x for x in reads if x not in graph.constants),
                    tuple(y for y in made if y in later),
                    graph.constants,
                    device,
                )
            )
        later.update(x for unit in stretch for x in unit.reads)
    return order[::-1]
