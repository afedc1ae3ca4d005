"""A Program as text."""

import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._core import trees
from .._core.abstract import Variable
from .._core.saving import placeholder
from .fusion import FusionGroup
from .graph import Graph, Node, Unit

_SIGNS = {
    **{operator.add: "+", operator.sub: "-", operator.mul: "*", operator.truediv: "/"},
    **{operator.floordiv: "//", operator.mod: "%", operator.pow: "**"},
    **{operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="},
    **{operator.eq: "==", operator.ne: "!="},
}
# Comments line up at this column, unless the code is longer.
_MARGIN = 56


class _Verbatim(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _type_of(variable: Variable) -> str:
    if variable.is_number:
        return type(variable.dtype.type(0).item()).__name__
    return f"{variable.shape} {variable.dtype.name}"


class _Writer:
    def __init__(self, names: dict[Variable, str]) -> None:
        self.names, self.count = names, 0

    def text(self, tree: Any) -> str:
        named = functools.partial(trees.replaced, Variable, lambda x: _Verbatim(self.names[x]))
        tree = trees.map_leaves(named, tree)
        return repr(trees.replaced(np.dtype | type, lambda dtype: np.dtype(dtype).name, tree))

    def _expression(self, node: Node) -> str:
        record = node.record
        if record and record.show:
            return str(record.show(self, *node.operands, **node.parameters))
        operands = [*map(self.text, node.operands)]
        if node.op in _SIGNS:
            return f" {_SIGNS[node.op]} ".join(operands)
        keywords = (
            f"{name}={self.text(value)}"
            for name, value in node.parameters.items()
            if not isinstance(value, Graph)
        )
        label = "backward." * bool(record.primal) + record.name if record else node.op.__name__
        return f"{label}({', '.join([*operands, *keywords])})"

    def lines(self, nodes: Sequence[Node], indent: str) -> Iterator[tuple[str, str]]:
        for node in nodes:
            if node.op is placeholder:
                self.names[node.result] = self.names[node.operands[0]]
                continue
            if node.result == [] and node.record and node.record.show:
                yield indent + self._expression(node), ""
                continue
            for variable in node.writes:
                if variable not in self.names:  # else it is being computed again
                    self._number(variable)
            types = ", ".join(dict.fromkeys(map(_type_of, node.writes)))
            yield f"{indent}{self.text(node.result)} = {self._expression(node)}", types
            for name, value in node.parameters.items():
                if isinstance(value, Graph):
                    yield from self._body(name, value, node, indent + " " * 4)

    def _number(self, variable: Variable) -> str:
        self.names[variable], self.count = f"%{self.count}", self.count + 1
        return self.names[variable]

    def constants(self, graph: Graph, indent: str) -> Iterator[tuple[str, str]]:
        """A scalar has no line, and is shown where it is used."""
        for variable, value in graph.constants.items():
            if np.ndim(value) == 0:
                self.names[variable] = (
                    repr(value) if variable.is_number else f"{variable.dtype.name}({value})"
                )
            else:
                yield f"{indent}constant {self._number(variable)}", _type_of(variable)

    def _body(self, name: str, body: Graph, loop: Node, indent: str) -> Iterator[tuple[str, str]]:
        """What every step reads keeps the name that it has outside."""
        fixed = loop.parameters["constants"]
        own = _Writer(dict(zip(body.inputs[:fixed], map(self.text, loop.operands), strict=False)))
        own.count, inner = self.count, indent + " " * 4
        yield f"{indent}{name}({', '.join(map(own._number, body.inputs[fixed:]))}):", ""
        yield from own.constants(body, inner)
        yield from own.lines(body.nodes, inner)
        yield f"{inner}return {', '.join(map(own.text, body.outputs))}", ""
        self.count = own.count


def listing(
    name: str,
    arguments: Mapping[Variable, str],
    graph: Graph,
    units: Sequence[Unit],
    structure: Any,
) -> str:
    writer = _Writer(dict(arguments))
    lines = [(f"program {name}:", "")]
    lines += [(f"    argument {text}", _type_of(variable)) for variable, text in arguments.items()]
    lines += writer.constants(graph, " " * 4)
    for unit in units:
        if isinstance(unit, Node):
            lines += writer.lines([unit], " " * 4)
        elif isinstance(unit, FusionGroup):
            body = list(writer.lines(unit.nodes, " " * 8))
            shown = (node.result for node in unit.nodes if node.op is not placeholder)
            stored = ", ".join(
                writer.names[variable] for variable in shown if variable in unit.writes
            )
            lines += [(f"    fused, storing {stored or 'nothing'}:", ""), *body]
    lines.append((f"    return {writer.text(trees.with_leaves(structure, graph.outputs))}", ""))
    width = min(_MARGIN, max((len(code) for code, note in lines if note), default=0))
    return "\n".join(f"{code:{width}}  # {note}" if note else code for code, note in lines)
