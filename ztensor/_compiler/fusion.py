"""Orders a graph's nodes so that the elementwise ones stand together, in fusion groups.

For `sum(relu(2 * x + 1))` the first three nodes make one group, which stores only relu's result.
The executor fuses neighbouring nodes, once their sizes are known: see csrc/exec/fusion.c.
"""

import functools
from collections.abc import Collection, Sequence

from .._core.abstract import Variable
from .._core.saving import placeholder
from .._primitives.arithmetic import add_gradient
from .graph import Graph, Node, Routine, Unit, Values

LARGEST_GROUP = 64
# A group keeps its operands, and the terms of the gradients that are sums, until it has ended.
MOST_HELD = 4
# A forward node that is repeated comes with about three members of gradients and placeholders.
MOST_REPEATED = LARGEST_GROUP // 4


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

    def __init__(self, node: Node, shape: tuple[int | None, ...]) -> None:
        self.nodes, self.shape, self.is_open = {node}, shape, True

    @property
    def room(self) -> int:
        return LARGEST_GROUP - len(self.nodes)

    @property
    def sums(self) -> int:
        return sum(node.result.shape != self.shape for node in self.nodes)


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
            self.stored.update(variable for variable in node.reads if variable.shape != joins)
        latest = None
        for node in graph.nodes:
            self._place(node)
            # The terms of a summed gradient stay in memory until its group has run. So a group with
            # such a sum is closed as soon as a node on arrays does not join it.
            if node.op is not placeholder and any(
                variable.shape for variable in (*node.reads, *node.writes)
            ):
                waiting = latest and self.home[latest]
                latest = node.result if node.member else None
                if waiting and waiting.sums and node not in waiting.nodes:
                    self._close(waiting)
        for group in self.home.values():
            self._close(group)

    def results_of(self, group: _Draft) -> set[Variable]:
        """Those that it is the first to compute."""
        return {node.result for node in group.nodes if self.home.get(node.result) is group}

    def _close(self, group: _Draft) -> None:
        if group.is_open:
            group.is_open = False
            self.order.append(group)

    def _place(self, node: Node) -> None:
        homes = {variable: self.home[variable] for variable in node.reads if variable in self.home}
        # A sum is not ready until its group has ended.
        for variable, home in homes.items():
            if variable.shape != home.shape:
                self._close(home)
        sources = list(dict.fromkeys(homes.values()))
        if node.member and node.op is not placeholder:
            self._start_group(node, _Draft(node, node.member.shape), sources)
        elif node.member and sources and sources[0].room and sources[0].shape == node.member.shape:
            # Even a closed group can say what shape it had.
            sources[0].nodes.add(node)
            self.home[node.result] = sources[0]
        else:
            for source in sources:
                self._close(source)
            self.order.append(node)

    def _start_group(self, node: Node, group: _Draft, sources: Sequence[_Draft]) -> None:
        self.home[node.result] = group
        for source in sources:
            if source.is_open and source.shape == group.shape and self._fit(group, source):
                group.nodes |= source.nodes
                self.home.update(dict.fromkeys(self.results_of(source), group))
            else:
                self._close(source)
        for variable in node.reads if _is_gradient(node) else ():
            self._repeat(variable, group)

    def _fit(self, group: _Draft, other: _Draft) -> bool:
        nodes = group.nodes | other.nodes
        held = sum(
            variable.shape == group.shape and self.last_readers[variable] in nodes
            for variable in _read_from_outside(nodes)
            if variable.shape
            and variable in self.makers
            and self.makers[variable].op is not placeholder
        )
        has_room = len(nodes) + 2 <= LARGEST_GROUP  # for the placeholders of the latest operands
        return has_room and held + group.sums + other.sums <= MOST_HELD

    def _repeat(self, wanted: Variable, group: _Draft) -> None:
        """Has a group of gradients compute a forward value again, rather than have it stored. It
        starts as far back as cheap nodes reach while one stored array, or none, will do."""

        def is_missing(variable: Variable) -> bool:
            is_made_elsewhere = variable in self.makers and self.makers[variable] not in group.nodes
            return is_made_elsewhere and variable.shape == group.shape != ()

        if not is_missing(wanted):
            return
        if (maker := self.makers[wanted]).op is placeholder:
            if maker.member and group.room and self.makers.get(maker.reads[0]) in group.nodes:
                group.nodes.add(maker)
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
        group.nodes.update(repeated[:count])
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
            nodes = sorted(item.nodes, key=planner.rank)
            kept = planner.results_of(item) & needed
            if not kept:
                continue
            units.append(FusionGroup(nodes, kept) if len(nodes) > 1 else nodes[0])
        needed.update(units[-1].reads)
    return units[::-1]
