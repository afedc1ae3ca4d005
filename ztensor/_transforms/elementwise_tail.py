"""Spares forward mode the elementwise ops in which a function ends.

Each element of their result depends on one element of each value that goes into them. So a single
backward pass, with nothing summed, gives those derivatives for all directions at once. The
residuals `a * exp(-b * t) - y` are all tail but for `a = p[0]` and `b = p[1]`:

    d residuals = exp(-b * t) * da - a * t * exp(-b * t) * db
"""

import functools
import itertools
import math
from collections import Counter
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import bare, known_shape, rank_of, shape_of
from .._ztensor import Node, tracers_in
from .forward import ForwardPass
from .vmap import Batch


class ElementwiseTail:
    def __init__(self, nodes: list[Node], y: Any) -> None:
        """`nodes` are those behind the one result y, the earliest first."""
        self._y, self._shape = y, known_shape(y)
        unread = Counter(parent for node in nodes for parent in node.parents)
        # The derivative of y in each value that goes into the tail, in the shape of y.
        self._slopes = {nodes[-1]: bare(zt.ones_like(y))}
        self._ranks: dict[Node, int] = {}
        self._head_nodes: list[Node] = []
        for node in reversed(nodes):
            # A value that is also read outside the tail needs its tangent anyway.
            if node in self._slopes and not unread[node] and self._can_join(node):
                self._pull_back(node)
                for parent in node.parents:
                    unread[parent] -= 1
            else:
                self._head_nodes.append(node)
        self.length = len(nodes) - len(self._head_nodes)

    @functools.cached_property
    def _head(self) -> ForwardPass:
        return ForwardPass([*self._slopes])

    def _can_join(self, node: Node) -> bool:
        record, operands = node.record, node.operands
        is_op = record.is_elementwise and record.kernel and isinstance(operands, tuple)
        return bool(is_op) and {operands[i].dtype for i in node.wanted} == {self._y.dtype}

    def _pull_back(self, node: Node) -> None:
        slopes, operands, op = self._slopes, node.operands, node.record.op
        slope, ignores = slopes.pop(node), node.record.ignores
        for i, parent in zip(node.wanted, node.parents, strict=True):
            x, shape = operands[i], known_shape(operands[i])
            self._ranks[parent] = len(shape)
            if op is zt.add or (op is zt.subtract and i == 0):
                term = slope
            else:
                if ignores and ignores(i, (i,)):  # the kernel reads only its shape and dtype
                    x = slope
                elif shape != self._shape or None in shape:
                    x = zt.broadcast_to(x, slope.shape)
                point = (*operands[:i], x, *operands[i + 1 :])
                term = node.record.kernel(slope, *point, wrt=i, **node.parameters)
            slopes[parent] = zt.add(slopes[parent], term) if parent in slopes else term

    def columns(self, leaves: list[Node], inputs: list[Any]) -> list[Any] | None:
        """The Jacobian in each input, if only single elements of those go into the tail. Else None.

        Each slope is then a column. The ops before the tail only pick elements, so sending the
        elements' numbers through them tells which.
        """
        shapes = [known_shape(x) for x in inputs]
        if any(self._ranks[node] for node in self._slopes) or any(None in s for s in shapes):
            return None
        if not all(y.record.picks and not tracers_in(y.parameters) for y in self._head_nodes):
            return None
        if any(x.dtype != self._y.dtype for x in inputs):
            return None
        ends = [0, *itertools.accumulate(map(math.prod, shapes))]
        spans = list(itertools.pairwise(ends))
        triples = zip(leaves, spans, shapes, strict=True)
        numbers = {leaf: np.arange(*span).reshape(shape) for leaf, span, shape in triples}
        for node in reversed(self._head_nodes):
            numbers[node] = node.record.jvp({0: numbers[node.parents[0]]}, None, **node.parameters)
        columns: dict[int, Any] = {}
        for node, slope in self._slopes.items():
            k = int(numbers[node])
            columns[k] = zt.add(columns[k], slope) if k in columns else slope
        zeros = zt.zeros_like(self._y) if len(columns) < ends[-1] else None

        def block(span: tuple[int, int], shape: tuple[int, ...]) -> Any:
            shape, own = (*shape_of(self._y), *shape), [columns.get(k, zeros) for k in range(*span)]
            if not own:
                return zt.zeros_like(self._y, shape=shape)
            stack = zt.stack(own, -1)  # as it is if possible, since a view would be copied again
            return stack if rank_of(stack) == len(shape) else zt.reshape(stack, shape)

        return [*map(block, spans, shapes)]

    @functools.cached_property
    def _slopes_in_scalars(self) -> tuple[list[Node], Any]:
        """As the rows of a matrix."""
        nodes = [node for node in self._slopes if self._ranks[node] == 0]
        if not nodes:
            return nodes, None
        rows = zt.stack([self._slopes[node] for node in nodes])
        return nodes, zt.reshape(rows, (len(nodes), math.prod(shape_of(self._y))))

    def push(self, batch: Batch, seeds: dict[Node, Any]) -> Any:
        """The batched tangent of y, or None, from those of some leaves."""
        found = dict(zip(self._slopes, self._head.push(seeds), strict=True))
        terms = [
            zt.multiply(tangent, self._slopes[node])
            for node, tangent in found.items()
            if tangent is not None and self._ranks[node] > 0
        ]
        nodes, slopes = self._slopes_in_scalars
        if any(found[node] is not None for node in nodes):
            zero = self._y.dtype.type(0)
            tangents = [batch.data(zero if found[node] is None else found[node]) for node in nodes]
            rates = zt.matmul(zt.stack(tangents, 1), slopes)
            terms.append(batch.wrap(zt.reshape(rates, (batch.size, *shape_of(self._y)))))
        return functools.reduce(zt.add, terms) if terms else None
