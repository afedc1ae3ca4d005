"""Gathers elementwise steps into chains, which the extension runs a tile at a time."""

from collections.abc import Collection, Sequence

from .._core.saving import stand_in
from .._ztensor import longest_chain, run_chain
from .graph import Recording, Routine, Slot, Step, Unit, Values, slots_in
from .inference import label_of

# A chain keeps its operands, and the terms of the gradients that are sums, until it has ended.
MOST_HELD = 4
# A forward step that is repeated comes with about three links of gradients and stand-ins.
MOST_REPEATED = longest_chain // 4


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


def _read_from_outside(steps: Collection[Step]) -> tuple[Slot, ...]:
    inside = {slot for step in steps for slot in step.writes}
    return tuple({slot: None for step in steps for slot in step.reads if slot not in inside})


class _Group:
    """A chain in the making. It is open until something outside it needs one of its results."""

    def __init__(self, step: Step, shape: tuple[int | None, ...]) -> None:
        self.steps, self.shape, self.is_open = {step}, shape, True

    @property
    def room(self) -> int:
        return longest_chain - len(self.steps)

    @property
    def sums(self) -> int:
        return sum(step.result.shape != self.shape for step in self.steps)


class _Planner:
    """Takes the steps in their order, so that little more is alive at once than in eager calls."""

    def __init__(self, recording: Recording) -> None:
        self.order: list[Step | _Group] = []
        self.home: dict[Slot, _Group] = {}
        self.makers = {slot: step for step in recording.steps for slot in step.writes}
        self.rank = {step: i for i, step in enumerate(recording.steps)}.__getitem__
        self.last_readers = {slot: step for step in recording.steps for slot in step.reads}
        # The values that have to be stored however the chains fall.
        self.stored = set(slots_in(recording.result))
        for step in recording.steps:
            joins = step.link and step.link.shape
            self.stored.update(slot for slot in step.reads if slot.shape != joins)
        latest = None
        for step in recording.steps:
            self._place(step)
            # Sums let go of what they are made from, so they wait only while their chain grows.
            if step.op is not stand_in and any(slot.shape for slot in (*step.reads, *step.writes)):
                waiting = latest and self.home[latest]
                latest = step.result if step.link else None
                if waiting and waiting.sums and step not in waiting.steps:
                    self._close(waiting)
        for group in self.home.values():
            self._close(group)

    def results_of(self, group: _Group) -> set[Slot]:
        """Those that it is the first to compute."""
        return {step.result for step in group.steps if self.home.get(step.result) is group}

    def _close(self, group: _Group) -> None:
        if group.is_open:
            group.is_open = False
            self.order.append(group)

    def _place(self, step: Step) -> None:
        homes = {slot: self.home[slot] for slot in step.reads if slot in self.home}
        # A sum is not ready until its chain has ended.
        for slot, home in homes.items():
            if slot.shape != home.shape:
                self._close(home)
        sources = list(dict.fromkeys(homes.values()))
        if step.link and step.op is not stand_in:
            self._start_group(step, _Group(step, step.link.shape), sources)
        elif step.link and sources and sources[0].room and sources[0].shape == step.link.shape:
            # Even a closed chain can say what shape it had.
            sources[0].steps.add(step)
            self.home[step.result] = sources[0]
        else:
            for source in sources:
                self._close(source)
            self.order.append(step)

    def _start_group(self, step: Step, group: _Group, sources: Sequence[_Group]) -> None:
        self.home[step.result] = group
        for source in sources:
            if source.is_open and source.shape == group.shape and self._fit(group, source):
                group.steps |= source.steps
                self.home.update(dict.fromkeys(self.results_of(source), group))
            else:
                self._close(source)
        for slot in step.reads if _is_gradient(step) else ():
            self._repeat(slot, group)

    def _fit(self, group: _Group, other: _Group) -> bool:
        steps = group.steps | other.steps
        held = sum(
            slot.shape == group.shape and self.last_readers[slot] in steps
            for slot in _read_from_outside(steps)
            if slot.shape and slot in self.makers and self.makers[slot].op is not stand_in
        )
        has_room = len(steps) + 2 <= longest_chain  # for the stand-ins of the latest operands
        return has_room and held + group.sums + other.sums <= MOST_HELD

    def _repeat(self, wanted: Slot, group: _Group) -> None:
        """Has a chain of gradients compute a forward value again, rather than have it stored. It
        starts as far back as cheap steps reach while one stored array, or none, will do."""

        def is_missing(slot: Slot) -> bool:
            is_made_elsewhere = slot in self.makers and self.makers[slot] not in group.steps
            return is_made_elsewhere and slot.shape == group.shape != ()

        if not is_missing(wanted):
            return
        if (maker := self.makers[wanted]).op is stand_in:
            if maker.link and group.room and self.makers.get(maker.reads[0]) in group.steps:
                group.steps.add(maker)
            return
        repeated: list[Step] = []
        needed, count, start = {wanted}, 0, {wanted}
        while len(repeated) < min(MOST_REPEATED, group.room):
            choices = [self.makers[slot] for slot in needed - self.stored]
            latest = max(filter(_is_worth_repeating, choices), key=self.rank, default=None)
            if latest is None:
                break
            repeated.append(latest)
            needed = needed - {latest.result} | set(filter(is_missing, latest.reads))
            if len(needed) <= 1:
                count, start = len(repeated), needed
        group.steps.update(repeated[:count])
        self.stored |= start


def _is_worth_repeating(step: Step) -> bool:
    return step.link is not None and step.link.is_cheap and not _is_gradient(step)


def _is_gradient(step: Step) -> bool:
    return step.op is stand_in or label_of(step.op).startswith("backward.")


def fused(recording: Recording) -> list[Unit]:
    """The steps in an order that can be run, with chains in place of those that join."""
    planner = _Planner(recording)
    units: list[Unit] = []
    needed = set(slots_in(recording.result))
    for item in reversed(planner.order):
        if isinstance(item, Step):
            units.append(item)
        else:
            steps = sorted(item.steps, key=planner.rank)
            kept = planner.results_of(item) & needed
            if not kept:
                continue
            units.append(Chain(steps, kept, recording.constants) if len(steps) > 1 else steps[0])
        needed.update(units[-1].reads)
    return units[::-1]
