"""Works out the values of a graph that is still being traced, on the data of one call."""

from collections import OrderedDict
from typing import Any

from .._core.abstract import Variable
from .._core.devices import Device
from .graph import Node, Values, variables_in
from .stages import on_cuda

# Past this many bytes, the values that have gone unread for longest are dropped.
MOST_BYTES = 2**28
# So many stay whatever their size, since the next step of a loop is likely to read them.
FEWEST_VALUES = 64


class Evaluation:
    """Runs the nodes in their order, as far as they have been traced when a value is asked for.

    Any value may be read by a node to come, but to keep all would take a loop's every array. So
    old ones are dropped or overwritten. One that is needed after all is computed again and then
    kept, so that no node runs more than twice.
    """

    def __init__(self, nodes: list[Node], constants: Values, device: Device) -> None:
        self._device = device
        self._nodes, self._constants, self._done = nodes, constants, 0
        self._positions: dict[Variable, int] = {}
        self._recent: OrderedDict[Variable, Any] = OrderedDict()
        self._bytes = 0
        # With the arguments and the results of callbacks, which are given from outside.
        self.kept: Values = {}

    def value_of(self, variable: Variable) -> Any:
        while not self._has(variable) and self._done < len(self._nodes):
            self._advance()
        return self._get(variable)

    def _has(self, x: Variable) -> bool:
        return x in self._recent or x in self.kept or x in self._constants

    def _get(self, x: Variable) -> Any:
        if x in self._recent:
            self._recent.move_to_end(x)
            return self._recent[x]
        if not self._has(x):
            self._restore(x)
        return self.kept[x] if x in self.kept else self._constants[x]

    def _advance(self) -> None:
        node = self._nodes[self._done]
        # A check has no result, and is left to the Program.
        if node.writes and not self._has(node.writes[0]):
            self._positions.update(dict.fromkeys(node.writes, self._done))
            for y, value in self._results_of(node, may_overwrite=True).items():
                self._recent[y] = value
                self._bytes += getattr(value, "nbytes", 0)
        self._done += 1
        while self._bytes > MOST_BYTES and len(self._recent) > FEWEST_VALUES:
            self._drop(next(iter(self._recent)))

    def _drop(self, x: Variable) -> None:
        self._bytes -= getattr(self._recent.pop(x), "nbytes", 0)

    def _results_of(self, node: Node, may_overwrite: bool) -> Values:
        record = node.record
        if record and record.is_identity:
            sources = map(self._get, variables_in(node.operands[0]))
            return dict(zip(node.writes, sources, strict=True))
        values = {x: self._get(x) for x in node.reads}
        values = on_cuda(values) if self._device == "cuda" else values
        target: Any = node.operands[0] if may_overwrite and record and record.overwrites else None
        if target in self._recent and node.reads.count(target) == 1:
            self._drop(target)
            node.run_last(values)
        else:
            node.run(values)
        return {y: values[y] for y in node.writes}

    def _restore(self, variable: Variable) -> None:
        positions, missing = set(), [variable]
        while missing:
            if (position := self._positions[missing.pop()]) not in positions:
                positions.add(position)
                missing += [x for x in self._nodes[position].reads if not self._has(x)]
        for position in sorted(positions):
            self.kept |= self._results_of(self._nodes[position], may_overwrite=False)
