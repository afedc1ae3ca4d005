"""A Program as text."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._core.saving import stand_in
from .._primitives import indexing as _indexing
from .._primitives.checks import compare_lengths
from .fusion import Chain
from .graph import Recording, Slot, Step, Unit, replaced
from .inference import label_of
from .tracing import length_of

_SIGNS = {
    getattr(operator, name): sign
    for name, sign in zip(
        [
            "add",
            "sub",
            "mul",
            "truediv",
            "floordiv",
            "mod",
            "pow",
            "lt",
            "le",
            "gt",
            "ge",
            "eq",
            "ne",
        ],
        ["+", "-", "*", "/", "//", "%", "**", "<", "<=", ">", ">=", "==", "!="],
        strict=True,
    )
}
# Comments line up at this column, unless the code is longer.
_MARGIN = 56


class _Verbatim(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _type_of(slot: Slot) -> str:
    if slot.is_number:
        return type(slot.dtype.type(0).item()).__name__
    return f"{slot.shape} {slot.dtype.name}"


class _Writer:
    def __init__(self, names: dict[Slot, str]) -> None:
        self.names, self.count = names, 0

    def text(self, tree: Any) -> str:
        tree = replaced(Slot, lambda slot: _Verbatim(self.names[slot]), tree)
        return repr(replaced(np.dtype | type, lambda dtype: np.dtype(dtype).name, tree))

    def _index(self, item: Any) -> str:
        if not isinstance(item, slice):
            return "..." if item is ... else self.text(item)
        parts = ("" if x is None else self.text(x) for x in (item.start, item.stop, item.step))
        return "{}:{}:{}".format(*parts).removesuffix(":")

    def _expression(self, step: Step) -> str:
        operands, parameters = [*map(self.text, step.operands)], step.parameters
        if step.op in _SIGNS:
            return f" {_SIGNS[step.op]} ".join(operands)
        if step.op is length_of:
            return f"{operands[0]}.shape[{parameters['axis']}]"
        if step.op in (_indexing.view, _indexing.embed):
            picked = f"{operands[-1]}[{', '.join(map(self._index, parameters['key'])) or ()}]"
            return picked if len(operands) == 1 else f"backward.index({operands[0]}, {picked})"
        keywords = (f"{name}={self.text(value)}" for name, value in parameters.items())
        return f"{label_of(step.op)}({', '.join([*operands, *keywords])})"

    def lines(self, steps: Sequence[Step], indent: str) -> Iterator[tuple[str, str]]:
        for step in steps:
            if step.op is stand_in:
                self.names[step.result] = self.names[step.operands[0]]
                continue
            if step.op is compare_lengths:
                lengths, rank = step.operands, len(step.operands) // 2
                shapes = (self.text(lengths[:rank]), self.text(lengths[rank:]))
                yield "{}check that {} matches {}".format(indent, *shapes), ""
                continue
            for slot in step.writes:
                if slot not in self.names:  # else it is being computed again
                    self.names[slot], self.count = f"%{self.count}", self.count + 1
            types = ", ".join(dict.fromkeys(map(_type_of, step.writes)))
            yield f"{indent}{self.text(step.result)} = {self._expression(step)}", types


def listing(
    name: str, arguments: Mapping[Slot, str], recording: Recording, units: Sequence[Unit]
) -> str:
    writer = _Writer(dict(arguments))
    lines = [(f"program {name}:", "")]
    lines += [(f"    argument {text}", _type_of(slot)) for slot, text in arguments.items()]
    for slot, value in recording.constants.items():
        if np.ndim(value) == 0:
            writer.names[slot] = repr(value) if slot.is_number else f"{slot.dtype.name}({value})"
        else:
            writer.names[slot], writer.count = f"%{writer.count}", writer.count + 1
            lines.append((f"    constant {writer.names[slot]}", _type_of(slot)))
    for unit in units:
        if isinstance(unit, Step):
            lines += writer.lines([unit], " " * 4)
        elif isinstance(unit, Chain):
            body = list(writer.lines(unit.steps, " " * 8))
            shown = (step.result for step in unit.steps if step.op is not stand_in)
            stored = ", ".join(writer.names[slot] for slot in shown if slot in unit.writes)
            lines += [(f"    fused, storing {stored or 'nothing'}:", ""), *body]
    lines.append((f"    return {writer.text(recording.result)}", ""))
    width = min(_MARGIN, max((len(code) for code, note in lines if note), default=0))
    return "\n".join(f"{code:{width}}  # {note}" if note else code for code, note in lines)
