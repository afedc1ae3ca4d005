"""Gathers elementwise steps into chains, which the extension runs a tile at a time."""

from collections.abc import Collection, Sequence

from .._autodiff.frugal import stand_in
from .._ztensor import longest_chain, run_chain
from .inference import label_of
from .steps import Recording, Routine, Slot, Step, Unit, Values, slots_in


class Chain:
    """Steps that give one shape. Of their results only those in `writes` are ever stored whole."""

    def __init__(self, steps: Sequence[Step], kept: Collection[Slot], constants: Values) -> None:
        self.steps, self.reads = steps, _read_from_outside(steps)
        self.writes = tuple(step.result for step in steps if step.result in kept)
        # A constant number is part of its pass, which saves converting it in every call.
        self._arrays = [x for x in self.reads if not (x.is_number and x in constants)]
        numbers = {x: i for i, x in enumerate([*self._arrays, *(step.result for step in steps)])}
        self._links = tuple(
            (
                step.link.regular,
                step.link.if_large,
                step.result in kept,
                *(numbers.get(x, -1) for x in step.link.inputs),
            )
            for step in steps
            if step.link
        )
        self._one_by_one = Routine(steps, self.writes)

    def run(self, values: Values) -> None:
        results = run_chain(self._links, tuple(map(values.__getitem__, self._arrays)))
        # Unknown lengths may turn out to differ, and either broadcast or be refused.
        if results is None:
            own = {slot: values[slot] for slot in self.reads}
            self._one_by_one.run(own)
            results = [own[slot] for slot in self.writes]
        values.update(zip(self.writes, results, strict=True))


def _read_from_outside(steps: Sequence[Step]) -> tuple[Slot, ...]:
    inside = {slot for step in steps for slot in step.writes}
    return tuple({slot: None for step in steps for slot in step.reads if slot not in inside})


class _Group:
    """A chain in the making. It is open until something outside it needs one of its results."""

    def __init__(self, step: Step) -> None:
        self.steps, self.shape, self.is_open = {step}, step.result.shape, True


class _Planner:
    """Takes the steps in their order, so that no more is stored at once than in the eager calls."""

    def __init__(self, recording: Recording) -> None:
        self.order: list[Step | _Group] = []
        self.home: dict[Slot, _Group] = {}
        self.makers = {slot: step for step in recording.steps for slot in step.writes}
        # The values that have to be stored however the chains fall.
        self.stored = set(slots_in(recording.result))
        for step in recording.steps:
            joins = step.link and step.result.shape
            self.stored.update(slot for slot in step.reads if slot.shape != joins)
        for step in recording.steps:
            self._place(step)
        for group in self.home.values():
            self._close(group)

    def _close(self, group: _Group) -> None:
        if group.is_open:
            group.is_open = False
            self.order.append(group)

    def _place(self, step: Step) -> None:
        sources = list({self.home[slot]: None for slot in step.reads if slot in self.home})
        if step.op is stand_in and step.link and sources and len(sources[0].steps) < longest_chain:
            # Even a closed chain can say what shape it had.
            sources[0].steps.add(step)
            self.home[step.result] = sources[0]
        elif step.link and step.op is not stand_in:
            self._start_group(step, sources)
        else:
            for source in sources:
                self._close(source)
            self.order.append(step)

    def _start_group(self, step: Step, sources: Sequence[_Group]) -> None:
        group = self.home[step.result] = _Group(step)
        for source in sources:
            has_room = len(group.steps | source.steps) <= longest_chain
            if source.is_open and source.shape == group.shape and has_room:
                group.steps |= source.steps
                moved = (each.result for each in source.steps if self.home[each.result] is source)
                self.home.update(dict.fromkeys(moved, group))
            else:
                self._close(source)
        for slot in step.reads if _is_gradient(step) else ():
            if not self._repeat(slot, group):
                self.stored.add(slot)

    def _repeat(self, wanted: Slot, group: _Group) -> bool:
        """Has a chain of gradients compute a forward value again, if that is cheaper than storing
        it, and keeps no more than one other intermediate alive."""
        repeated, held, pending = set(), set(), [wanted]
        while pending:
            slot = pending.pop()
            maker = self.makers.get(slot)
            if maker is None or maker in repeated or maker in group.steps or not slot.shape:
                continue
            is_light = maker.link and maker.link.is_cheap and not _is_gradient(maker)
            if is_light and slot.shape == group.shape and slot not in self.stored:
                repeated.add(maker)
                pending += maker.reads
            elif slot.shape == group.shape:
                held.add(slot)
            if len(held) > 1 or len(repeated) > min(longest_chain // 2, _room_in(group)):
                return False
        group.steps |= repeated
        return True


def _room_in(group: _Group) -> int:
    return longest_chain - len(group.steps)


def _is_gradient(step: Step) -> bool:
    return step.op is stand_in or label_of(step.op).startswith("backward.")


def fused(recording: Recording) -> list[Unit]:
    """The steps in an order that can be run, with chains in place of those that join."""
    planner = _Planner(recording)
    position = {step: i for i, step in enumerate(recording.steps)}
    units: list[Unit] = []
    needed = set(slots_in(recording.result))
    for item in reversed(planner.order):
        if isinstance(item, Step):
            units.append(item)
        else:
            steps = sorted(item.steps, key=position.__getitem__)
            kept = {x for step in steps for x in step.writes if planner.home[x] is item} & needed
            if not kept:
                continue
            units.append(Chain(steps, kept, recording.constants) if len(steps) > 1 else steps[0])
        needed.update(units[-1].reads)
    return units[::-1]
