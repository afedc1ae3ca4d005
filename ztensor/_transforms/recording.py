"""One run of a function on a tape of its own, which can then be differentiated in either mode."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._core import trees
from .._core.levels import bare
from .._core.tape import Tape
from .._core.tracking import tracking
from .._ztensor import TensorBase
from .forward import ForwardPass, in_dtype_of
from .reverse import borrowed_seed_for, pull_back, seed_for


class Recording:
    """Runs `function(*tracked)`, with a tracked Tensor for each of the floating `inputs`.

    `value` is what it returned, without this tape's layer, and `outputs` are the leaves of that.
    """

    def __init__(self, function: Callable[..., Any], inputs: Sequence[Any]) -> None:
        tape = Tape()
        tracked = [*map(tape.track, inputs)]
        self.leaves = [x._node for x in tracked]
        try:
            with tracking(True):
                value = function(*tracked)
                self.roots = [_node_on(tape, y) for y in trees.leaves_of(value)]
        finally:
            tape.is_open = False
        self.value = trees.map_leaves(bare, value)
        self.outputs = trees.leaves_of(self.value)

    def pull(self, douts: Sequence[Any], releases: bool, borrows: bool = False) -> list[Any]:
        """The gradient of each input, from a dout for each output. In both, None is zeros.

        If it `borrows` the douts they are not copied, and a gradient may be a view of one.
        """
        seed_of = borrowed_seed_for if borrows else seed_for
        triples = zip(self.roots, self.outputs, douts, strict=True)
        seeds = [(root, seed_of(y, dout)) for root, y, dout in triples if root and dout is not None]
        reached = pull_back([root for root, _ in seeds], [seed for _, seed in seeds], releases)
        return [reached.get(leaf) for leaf in self.leaves]

    @functools.cached_property
    def forward_pass(self) -> ForwardPass:
        return ForwardPass([*filter(None, self.roots)])

    def push(self, tangents: Sequence[Any]) -> list[Any]:
        """The tangent of each output, from one like each input. In both, None is zeros."""
        pairs = zip(self.leaves, tangents, strict=True)
        found = iter(self.forward_pass.push({leaf: bare(v) for leaf, v in pairs if v is not None}))
        rates = (next(found) if root else None for root in self.roots)
        return [
            None if rate is None else in_dtype_of(y, rate)
            for y, rate in zip(self.outputs, rates, strict=True)
        ]


def _node_on(tape: Tape, y: Any) -> Any:
    """A Tensor that outlived an inner transform still has that one's layer on top."""
    while isinstance(y, TensorBase) and y._level is not None and y._level.order > tape.order:
        if not y._level.is_tape:
            y._level.check_readable(y, "a derivative", "")
        y = y._payload
    return y._node if tape.holds(y) else None
