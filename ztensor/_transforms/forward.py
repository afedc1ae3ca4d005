"""Forward mode: sends tangents along a tape, in the order in which it was recorded.

The function runs once, however many directions follow, and a pass can ask what lies downstream of
an infinite derivative. The price is the memory of the tape, as in reverse mode.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _ops as zt
from .._core.levels import bare
from .._core.tracking import untracked
from .._primitives import masks
from .._ztensor import Node, holds_alone, indeterminate_count
from .liveness import History
from .singularities import Inspector


def nodes_behind(roots: Sequence[Node]) -> list[Node]:
    """The ops that these depend on, the earliest first."""
    seen, stack = set(), [*roots]
    while stack:
        if (node := stack.pop()) not in seen and node.vjp is not None:
            seen.add(node)
            stack += node.parents
    return sorted(seen, key=lambda node: node.order)


class ForwardPass:
    def __init__(self, roots: Sequence[Node]) -> None:
        self.nodes, self._roots = nodes_behind(roots), roots

    @functools.cached_property
    def _last_readers(self) -> dict[Node, Node]:
        readers = {parent: node for node in self.nodes for parent in node.parents}
        for root in self._roots:
            readers.pop(root, None)
        return readers

    @functools.cached_property
    def history(self) -> History:
        history = History()
        for node in reversed(self.nodes):
            history.fields += [node, node.operands, node.parameters, node.parents]
        return history

    def push(
        self, seeds: dict[Node, Any], make_inspector: Callable[..., Inspector] = Inspector
    ) -> list[Any]:
        """The tangent of each root, or None where it does not move, from those of some leaves."""
        inspector = make_inspector(self.history, lambda: ((root, True) for root in self._roots))
        tangents = dict(seeds)
        for node in self.nodes:
            if any(parent in tangents for parent in node.parents):
                tangent = self._visit(node, tangents, inspector)
                if tangent is not None:
                    tangents[node] = tangent
                del tangent
            for parent in node.parents:
                if self._last_readers.get(parent) is node:
                    tangents.pop(parent, None)
        moving = seeds.items()
        inspector.report(lambda: ((x, masks.nonzero(untracked(v))) for x, v in moving), "tangent")
        return [tangents.get(root) for root in self._roots]

    def _visit(self, node: Node, tangents: dict[Node, Any], inspector: Inspector) -> Any:
        record, parents, parameters = node.record, node.parents, node.parameters
        if record.overwrites and node.wanted[0] == 0 and parents.count(parents[0]) == 1:
            is_last = self._last_readers.get(parents[0]) is node
            parameters = parameters | {"in_place": is_last and holds_alone(tangents, parents[0])}
        operands = tuple(node.operands)
        moving = {
            i: in_dtype_of(operands[i], tangents[parent])
            for i, parent in zip(node.wanted, parents, strict=True)
            if parent in tangents
        }
        count = indeterminate_count()
        tangent = record.jvp(moving, *operands, **parameters)
        if record.inspect:
            call, is_suspect = (node, operands, parameters), indeterminate_count() != count
            tangent = inspector.through_loop(*call, node.parents, moving, tangent, is_suspect, True)
        if record.undetermined:
            is_suspect = indeterminate_count() != count
            inspector.note_undetermined(node, operands, parameters, parents, tangent, is_suspect)
        if isinstance(tangent, list | tuple | dict):  # which a later node picks from by position
            return [*map(bare, tangent if isinstance(tangent, list | tuple) else tangent.values())]
        if tangent is not None and (record.advice or inspector.is_careful):
            is_suspect = indeterminate_count() != count
            tangent = inspector.forward(node, operands, moving, tangent, is_suspect)
        return bare(tangent)


def in_dtype_of(x: Any, tangent: Any) -> Any:
    """A rule may work in a wider dtype than that of its op's result."""
    return tangent if x is None or tangent.dtype == x.dtype else zt.astype(tangent, x.dtype)
