"""Orders a graph's nodes so that the elementwise ones stand together, in fusion groups.

For `sum(relu(2 * x + 1))` the first three nodes make one group, which stores only relu's result.
The executor fuses neighbouring nodes, once their sizes are known: see csrc/exec/fusion.c.
"""

import functools
import operator
from collections.abc import Collection, Sequence

from .._core.abstract import Variable
from .._core.saving import placeholder
from .._primitives.arithmetic import add_gradient
from .graph import Graph, Node, Routine, Shape, Unit, Values

LARGEST_GROUP = 64
# A group keeps its operands, and the terms of the gradients that are sums, until it has ended.
MOST_HELD = 4
# A forward node that is repeated comes with about three members of gradients and placeholders.
MOST_REPEATED = LARGEST_GROUP // 4

_shape_of = operator.attrgetter("shape")


class FusionGroup:
    """Nodes that give one shape. Of their results only those in `writes` are ever stored whole."""

    def __init__(self, nodes: Sequence[Node], kept: Collection[Variable]) -> None:
        self.nodes, self.reads = nodes, _read_from_outside(nodes)
        self.writes = tuple(node.result for node in nodes if node.result in kept)

    def run(self, values: Values) -> None:
        """One by one."""
        own = {variable: values[variable] for variable in self.reads}
        self._routine.run(own)
        values.update((variable, own[variable]) for variable in self.writes)

    @functools.cached_property
    def _routine(self) -> Routine:
        return Routine(self.nodes, self.writes)


def _read_from_outside(nodes: Collection[Node]) -> tuple[Variable, ...]:
    inside = {variable for node in nodes for variable in node.writes}
    return tuple(
        {variable: None for node in nodes for variable in node.reads if variable not in inside}
    )


class _Draft:
    """A group in the making. It is open until something outside it needs one of its results."""

    __slots__ = ("is_open", "nodes", "results", "shape", "spent", "sums")

    def __init__(self, node: Node, shape: Shape) -> None:
        self.nodes, self.shape, self.is_open = {node}, shape, True
        # Those that it is the first to compute.
        self.results = [node.result]
        self.sums = int(node.result.shape != shape)
        # The arrays of its shape that it is the last to read. It holds those made elsewhere.
        self.spent: list[Variable] = []

    @property
    def room(self) -> int:
        return LARGEST_GROUP - len(self.nodes)


class _Planner:
    """Takes the nodes in their order, so that little more is alive at once than in eager calls."""

    def __init__(self, graph: Graph) -> None:
        self.order: list[Node | _Draft] = []
        self.home: dict[Variable, _Draft] = {}
        self.makers = {variable: node for node in graph.nodes for variable in node.writes}
        self.rank = {node: i for i, node in enumerate(graph.nodes)}.__getitem__
        self.last_readers = {variable: node for node in graph.nodes for variable in node.reads}
        # The values that have to be stored however the groups fall.
        self.stored = set(graph.outputs)
        for node in graph.nodes:
            joins = node.member and node.member.shape
            for variable in node.reads:
                if variable.shape != joins:
                    self.stored.add(variable)
        latest = None
        for node in graph.nodes:
            self._place(node)
            # The terms of a summed gradient stay in memory until its group has run. So a group with
            # such a sum is closed as soon as a node on arrays does not join it.
            if node.op is not placeholder and any(map(_shape_of, node.reads + node.writes)):
                waiting = latest and self.home[latest]
                latest = node.result if node.member else None
                if waiting and waiting.sums and node not in waiting.nodes:
                    self._close(waiting)
        for group in self.home.values():
            self._close(group)

    def _close(self, group: _Draft) -> None:
        if group.is_open:
            group.is_open = False
            self.order.append(group)

    def _place(self, node: Node) -> None:
        sources: dict[_Draft, None] = {}
        for variable in node.reads:
            if home := self.home.get(variable):
                # A sum is not ready until its group has ended.
                if variable.shape != home.shape:
                    self._close(home)
                sources[home] = None
        first = next(iter(sources), None)
        if node.member and node.op is not placeholder:
            self._start_group(node, _Draft(node, node.member.shape), sources)
        elif node.member and first and first.room and first.shape == node.member.shape:
            # Even a closed group can say what shape it had.
            self._add(first, [node])
            first.results.append(node.result)
            self.home[node.result] = first
        else:
            for source in sources:
                self._close(source)
            self.order.append(node)

    def _start_group(self, node: Node, group: _Draft, sources: Collection[_Draft]) -> None:
        self.home[node.result] = group
        group.spent = self._spent_by(node, group.shape)
        for source in sources:
            may_join = source.is_open and source.shape == group.shape
            if may_join and (merged := self._merged(group, source)):
                group = merged
            else:
                self._close(source)
        for variable in node.reads if group.shape and _is_gradient(node) else ():
            self._repeat(variable, group)

    def _spent_by(self, node: Node, shape: Shape) -> list[Variable]:
        """The computed arrays of this shape that no later node reads."""
        return [
            variable
            for variable in (node.reads if shape else ())
            if variable.shape == shape
            and self.last_readers[variable] is node
            and variable in self.makers
            and self.makers[variable].op is not placeholder
        ]

    def _merged(self, group: _Draft, other: _Draft) -> _Draft | None:
        """None if they would be too long together, or hold too much."""
        count = len(group.nodes) + len(other.nodes) - len(group.nodes & other.nodes)
        held = [
            variable
            for variable in {*group.spent, *other.spent}
            if (maker := self.makers[variable]) not in group.nodes and maker not in other.nodes
        ]
        has_room = count + 2 <= LARGEST_GROUP  # for the placeholders of the latest operands
        if not has_room or len(held) + group.sums + other.sums > MOST_HELD:
            return None
        # The larger takes in the smaller, so that a chain is not copied for each of its nodes.
        if len(group.nodes) < len(other.nodes):
            group, other = other, group
        group.spent = held
        group.nodes |= other.nodes
        group.results += other.results
        group.sums += other.sums
        for variable in other.results:
            self.home[variable] = group
        return group

    def _add(self, group: _Draft, nodes: Sequence[Node]) -> None:
        """For nodes whose results have the group's shape."""
        group.nodes.update(nodes)
        for node in nodes:
            group.spent += self._spent_by(node, group.shape)

    def _repeat(self, wanted: Variable, group: _Draft) -> None:
        """Has a group of gradients compute a forward value again, rather than have it stored. It
        starts as far back as cheap nodes reach while one stored array, or none, will do."""

        def is_missing(variable: Variable) -> bool:
            is_made_elsewhere = variable in self.makers and self.makers[variable] not in group.nodes
            return is_made_elsewhere and variable.shape == group.shape

        if not is_missing(wanted):
            return
        if (maker := self.makers[wanted]).op is placeholder:
            if maker.member and group.room and self.makers.get(maker.reads[0]) in group.nodes:
                self._add(group, [maker])
            return
        repeated: list[Node] = []
        needed, count, start = {wanted}, 0, {wanted}
        while len(repeated) < min(MOST_REPEATED, group.room):
            choices = [self.makers[variable] for variable in needed - self.stored]
            latest = max(filter(_is_worth_repeating, choices), key=self.rank, default=None)
            if latest is None:
                break
            repeated.append(latest)
            needed = needed - {latest.result} | set(filter(is_missing, latest.reads))
            if len(needed) <= 1:
                count, start = len(repeated), needed
        self._add(group, repeated[:count])
        self.stored |= start


def _is_worth_repeating(node: Node) -> bool:
    return node.member is not None and node.member.is_cheap and not _is_gradient(node)


def _is_gradient(node: Node) -> bool:
    return node.op in (placeholder, add_gradient) or bool(node.record and node.record.primal)


def fused(graph: Graph) -> list[Unit]:
    """The nodes in an order that can be run, with groups in place of those that join."""
    planner = _Planner(graph)
    units: list[Unit] = []
    needed = set(graph.outputs)
    for item in reversed(planner.order):
        if isinstance(item, Node):
            units.append(item)
        else:
            if not (kept := needed.intersection(item.results)):
                continue
            nodes = sorted(item.nodes, key=planner.rank)
            units.append(FusionGroup(nodes, kept) if len(nodes) > 1 else nodes[0])
        needed.update(units[-1].reads)
    return units[::-1]
