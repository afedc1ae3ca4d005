"""A traced function as data: steps that read and write slots, and the loop that runs them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._core import trees
from .._ztensor import Deferred


class Slot(Deferred):
    """The place of one value. It is also the abstract value in shape inference."""

    __slots__ = ("dtype", "is_number", "shape")

    def __init__(
        self, shape: tuple[int | None, ...], dtype: np.dtype[Any], is_number: bool = False
    ) -> None:
        # A number is a bool, int or float of Python's, and so is weak in promotion.
        self.shape, self.dtype, self.is_number = shape, dtype, is_number


Values = dict[Slot, Any]


def replaced(kind: Any, function: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with `function` applied to each instance of `kind` in it, those in slices too."""

    def replace(leaf: Any) -> Any:
        if isinstance(leaf, slice):
            return slice(*map(replace, (leaf.start, leaf.stop, leaf.step)))
        return function(leaf) if isinstance(leaf, kind) else leaf

    return trees.map_leaves(replace, tree)


def slots_in(tree: Any) -> tuple[Slot, ...]:
    leaves = (
        (x.start, x.stop, x.step) if isinstance(x, slice) else (x,) for x in trees.leaves_of(tree)
    )
    return tuple(part for parts in leaves for part in parts if isinstance(part, Slot))


class Link(NamedTuple):
    """A step as one elementwise pass, in the terms of the extension's `run_chain`."""

    regular: object
    if_large: object
    inputs: tuple[Slot | None, ...]
    # That of the pass. The gradient of a broadcast operand is smaller, and is summed after it.
    shape: tuple[int | None, ...]
    # The time of an element, with a float32 addition as 1.
    cost: int

    @property
    def is_cheap(self) -> bool:
        """Whether to compute it again takes little longer than to store and load its result."""
        return self.cost <= 16


class Unit(Protocol):
    reads: tuple[Slot, ...]
    writes: tuple[Slot, ...]

    def run(self, values: Values) -> None: ...


class Step:
    """`result = op(*operands, **parameters)`, with slots in place of the arrays and numbers."""

    def __init__(
        self,
        op: Any,
        operands: tuple[Any, ...],
        parameters: dict[str, Any],
        result: Any,
        link: Link | None = None,
    ) -> None:
        self.op, self.operands, self.parameters, self.result = op, operands, parameters, result
        self.link = link
        self.reads, self.writes = slots_in([operands, parameters]), slots_in(result)
        self._varying = {name: value for name, value in parameters.items() if slots_in(value)}
        self._is_flat = all(isinstance(operand, Slot) for operand in operands)

    def __reduce__(self) -> tuple[Any, ...]:
        return Step, (self.op, self.operands, self.parameters, self.result)

    def run(self, values: Values) -> None:
        read, parameters = values.__getitem__, self.parameters
        operands = map(read, self.operands) if self._is_flat else _filled(self.operands, values)
        if self._varying:
            parameters = parameters | {k: _filled(v, values) for k, v in self._varying.items()}
        result = self.op(*operands, **parameters)
        if isinstance(self.result, Slot):
            values[self.result] = result
        else:
            values.update(zip(self.writes, trees.leaves_of(result), strict=True))


def _filled(tree: Any, values: Values) -> Any:
    return values[tree] if isinstance(tree, Slot) else replaced(Slot, values.__getitem__, tree)


def without_dead(steps: Sequence[Step], outputs: Iterable[Slot]) -> list[Step]:
    needed, alive = set(outputs), []
    for step in reversed(steps):
        # A check has no result, and an `unstack` that gives nothing checks that length.
        if step.result == [] or not needed.isdisjoint(step.writes):
            needed.update(step.reads)
            alive.append(step)
    return alive[::-1]


class Routine:
    """Runs units in order, and lets go of each value but the outputs once it has been read last."""

    def __init__(self, units: Sequence[Unit], outputs: Iterable[Slot]) -> None:
        self.units = units
        later, spent = set(outputs), []
        for unit in reversed(units):
            spent.append(tuple({*unit.reads, *unit.writes} - later))
            later.update(unit.reads)
        self._order = [(unit.run, slots) for unit, slots in zip(units, spent[::-1], strict=True)]

    def run(self, values: Values) -> None:
        for run, spent in self._order:
            run(values)
            for slot in spent:
                del values[slot]


class Recording:
    """All that is known of a traced function."""

    def __init__(
        self, inputs: tuple[Slot, ...], constants: Values, steps: list[Step], result: Any
    ) -> None:
        self.inputs, self.constants, self.steps = inputs, constants, steps
        # What the function returned, with slots in place of its arrays and numbers.
        self.result = result
