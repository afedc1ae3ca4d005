"""The trace of a Program, which puts off the checks of its derivatives until they are needed.

The masks of `_transforms/singularities.py` take several times the nodes of the pass itself, and
most Programs never run them. So a pass is traced without them, and its tape is kept. The first call
that meets an infinite derivative has the pass traced again, in full.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

from .._core import trees
from .._core.abstract import Variable
from .._core.diagnostics import transforming
from .._core.levels import bare
from .._core.tracking import tracking
from .._primitives.markers import choose_if_checked
from .._ztensor import TensorBase, is_tracking
from .graph import Graph, Node
from .tracing import Trace, finished


def _mark(source: Variable, result: Variable) -> Node:
    """It is a check, so that a Program knows that it has some."""
    return Node(choose_if_checked, (source, source), {}, result)


class DeferringTrace(Trace):
    def __init__(self) -> None:
        super().__init__()
        # That of the function itself. Deeper down, other transforms follow the pass.
        self._depth = transforming.depth + 1
        self._is_in_pass = self._is_skipping = self._has_skipped = False
        # By the node that marks a pass's first result: the pass, and the marks of all its results.
        self._deferred: dict[Node, tuple[Callable[[], Any], list[Node]]] = {}
        self._lock = threading.Lock()
        self._rest: list[Node] | None = None

    def wants_checks(self) -> bool:
        self._has_skipped |= self._is_skipping
        return not self._is_skipping

    def run_pass(self, compute: Callable[[], Any]) -> Any:
        if self._is_in_pass or not self.may_defer or transforming.depth != self._depth:
            return compute()
        self._is_in_pass, self._is_skipping, self._has_skipped = True, True, False
        try:
            result = compute()
            self._is_skipping = False
            if not self._has_skipped:
                return result
            leaves = [*map(bare, trees.leaves_of(result))]
            is_ours = all(self.holds(y) or not isinstance(y, TensorBase) for y in leaves)
            if not (leaves and is_ours and self.may_defer):
                return compute()
        finally:
            self._is_in_pass = self._is_skipping = False
        marks = [_mark(y, Variable(y.shape, y.dtype)) for y in map(self.variable_of, leaves)]
        self._deferred[marks[0]] = _tracking_as_now(compute), marks
        return trees.with_leaves(result, map(self._append, marks))

    def completion_of(self, graph: Graph) -> Callable[[], Graph]:
        """What gives this trace's graph with each deferred pass traced in full."""
        return functools.partial(self._completed, graph) if self._deferred else lambda: graph

    def _completed(self, graph: Graph) -> Graph:
        with self._lock:
            if self._rest is None:
                self._rest, self.nodes = self.nodes[::-1], []
            self.is_open = self._is_in_pass = True
            try:
                while self._rest:
                    self._take_next(self._rest)
            finally:
                self.is_open = False
            return finished(graph._replace(constants=self.constants, nodes=self.nodes))

    def _take_next(self, rest: list[Node]) -> None:
        """If it is interrupted, it can be called again."""
        if rest[-1] not in self._deferred:
            self.nodes.append(rest.pop())
            return
        compute, marks = self._deferred[rest[-1]]
        self._lengths = {}  # some of which are measured only further on
        found = map(self.variable_of, trees.leaves_of(compute()))
        rest[-len(marks) :] = [_mark(y, mark.result) for y, mark in zip(found, marks, strict=True)]


def _tracking_as_now(compute: Callable[[], Any]) -> Callable[[], Any]:
    is_on = is_tracking()

    def later() -> Any:
        with tracking(is_on):
            return compute()

    return later
