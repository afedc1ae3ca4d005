"""Sends masks (see `_primitives/masks.py`) backwards along a tape, as a pass sends gradients.

A zero gradient in an element that is not live is exact. In a live one it was computed, and may only
be the limit of something small. The masks are worked out only on demand, from the pass's history.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .._core.levels import known_shape
from .._core.tracking import untracked
from .._primitives import masks
from .._primitives.masks import Call, Mask
from .._ztensor import Node


def call_of(node: Node, operands: Sequence[Any], parameters: dict[str, Any]) -> Call:
    return Call(node.record, node.vjp, [*map(untracked, operands)], parameters, node.wanted)


def _through_kernel(live: Mask, k: int, call: Call, node: Node) -> Mask:
    """For a gradient kernel, in a second derivative. Its operands are dout and then the op's."""
    primal = call.record.primal
    assert primal
    if k > 0 and primal.is_piecewise_linear:
        return None
    dout, *operands = call.operands
    if node.live_dout:
        weighted = node.live_dout()
    else:
        weighted = True if 0 in call.wanted else masks.nonzero(dout)
    weighted = masks.both(weighted, live if primal.is_elementwise else masks.anywhere(live))
    if k == 0:
        return masks.fitted(weighted, dout, [weighted])
    if primal.selects or weighted is None:
        return None
    parameters = {name: x for name, x in call.parameters.items() if name != "wrt"}
    # The operand that the kernel differentiates in is no constant to the op.
    wanted = (*{*(j - 1 for j in call.wanted if j > 0), call.parameters.get("wrt") or 0},)
    assert primal.mask
    return primal.mask(weighted, k - 1, Call(primal, primal.kernel, operands, parameters, wanted))


class History:
    """The visits of a pass. Each adds its node, operands, parameters and parents to `fields`."""

    def __init__(self) -> None:
        self.fields: list[Any] = []
        self._readers: dict[Node, list[tuple[Node, int]]] = defaultdict(list)
        self._saved: dict[Node, tuple[Any, dict[str, Any]]] = {}
        self._indexed = 0

    def readers(self) -> dict[Node, list[tuple[Node, int]]]:
        """For each node, those that have it as an operand, and at which position."""
        fields = [iter(self.fields[self._indexed :])] * 4
        for node, operands, parameters, parents in zip(*fields, strict=True):
            self._saved[node] = operands, parameters
            for i, parent in zip(node.wanted, parents, strict=True):
                self._readers[parent].append((node, i))
        self._indexed = len(self.fields)
        return self._readers

    def operand_mask(self, live: Mask, node: Node, i: int) -> Mask:
        if live is None:
            return None
        call = call_of(node, *self._saved[node])
        if 0 in known_shape(call.operands[i]):
            return None
        if call.record.primal:
            return _through_kernel(live, i, call, node)
        return (call.record.mask or masks.anywhere)(live, i, call)


class Liveness:
    """The masks that follow from those of some nodes, which `seeds()` gives on demand."""

    def __init__(self, history: History, seeds: Any) -> None:
        self._history, self._seeds = history, seeds
        self._masks: dict[Node, Mask] = {}

    @functools.cached_property
    def _starts(self) -> dict[Node, Mask]:
        starts: dict[Node, Mask] = {}
        for node, mask in self._seeds():
            starts[node] = masks.either(starts.get(node), mask)
        return starts

    def of(self, node: Node) -> Mask:
        """For a node whose readers are all in the history."""
        readers = self._history.readers()
        missing, stack = set(), [node]
        while stack:
            if (later := stack.pop()) not in missing and later not in self._masks:
                missing.add(later)
                stack += [reader for reader, _ in readers.get(later, ())]
        for later in sorted(missing, key=lambda node: -node.order):
            found = (
                self._history.operand_mask(self._masks[reader], reader, i)
                for reader, i in readers.get(later, ())
            )
            self._masks[later] = functools.reduce(masks.either, found, self._starts.get(later))
        return self._masks[node]
