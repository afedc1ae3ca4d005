"""One run of a function with some of its arguments tracked."""

from collections.abc import Callable, Sequence
from typing import Any

from .._core import trees
from .._core.diagnostics import transforming
from .._core.tensor import Tensor, wrap
from .._core.tracking import tracking
from .._ztensor import Node, Scope, is_tracking
from . import reverse as engine


def _identity(dout: Any, *_: Any) -> Sequence[Any]:
    return (dout,)


class Trace:
    """Runs `function(*args)`, tracking the Tensors in the arguments at `positions`.

    Those get leaves of their own even if an outer scope tracks them, so that nested derivatives
    are never confused with one another.
    """

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], positions: Sequence[int]
    ) -> None:
        self._scope = Scope()
        self._leaves: list[Node] = []
        args = list(args)
        for position in positions:
            args[position] = trees.map_leaves(self._track, args[position])
        transforming.depth += 1
        try:
            with tracking(True):
                self.value = function(*args)
            outputs = trees.leaves_of(self.value)
            self._roots = [y._node if engine.is_tracked(y) else None for y in outputs]
        finally:
            transforming.depth -= 1
            self._scope.is_open = False

    def _track(self, x: Tensor) -> Tensor:
        outer = x._node if x.requires_grad and is_tracking() else None
        leaf = Node(outer.scope, _identity, outer) if outer else Node(self._scope)
        self._leaves.append(leaf)
        tracked = wrap(x._payload, leaf)
        tracked._labels = x._labels
        return tracked

    def pull(self, douts: Any, releases: bool) -> list[Any]:
        """The gradient of each tracked Tensor in turn, or None where the value does not depend on
        it. `douts` has the value's structure, and None in it stands for zeros."""
        outputs = trees.leaves_of(self.value)
        pairs = zip(
            self._roots, outputs, trees.leaves_along(self.value, douts, "dout"), strict=True
        )
        seeds = [
            (root, engine.seed_for(y, dout)) for root, y, dout in pairs if root and dout is not None
        ]
        return engine.pull_back(self._scope, self._leaves, seeds, releases)
