"""The graph that tracked Tensors leave behind them."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

# Nodes and scopes are stamped with the time of their birth, so a node is younger than its parents.
clock = itertools.count(1).__next__


class Scope:
    """The extent of one call of `grad` or its like. What it tracked is let go when it closes."""

    __slots__ = ("birth", "is_open")

    def __init__(self, birth: int) -> None:
        self.birth = birth
        self.is_open = True


# The scope of Tensors made with requires_grad=True, which never closes.
FOREVER = Scope(0)

# vjp(dout, operands, parameters, wanted) gives the gradient of each operand in `wanted`, where
# None is a gradient known to be zero.
Vjp = Callable[[Any, Sequence[Any], dict[str, Any], Sequence[int]], Sequence[Any]]


class Node:
    """How one value came about. A leaf has no `vjp`; a node that was released has no `parents`.

    `parents[k]` made operand `wanted[k]`, and `scope` is the oldest among their scopes.
    """

    __slots__ = ("birth", "grad", "operands", "parameters", "parents", "scope", "vjp", "wanted")

    birth: int
    scope: Scope
    vjp: Vjp | None
    operands: Sequence[Any]
    parameters: dict[str, Any]
    wanted: Sequence[int]
    parents: "Sequence[Node]"
    grad: Any


def new_node(scope: Scope, vjp: Vjp | None = None, parent: Node | None = None) -> Node:
    """A node that saves nothing."""
    node = Node()
    node.birth, node.scope, node.vjp = clock(), scope, vjp
    node.operands, node.parameters, node.grad = (None,), {}, None
    node.wanted, node.parents = ((0,), (parent,)) if parent else ((), ())
    return node


class _Mode(threading.local):
    is_tracking = True


mode = _Mode()


@contextlib.contextmanager
def tracking(is_on: bool) -> Iterator[None]:
    previous, mode.is_tracking = mode.is_tracking, is_on
    try:
        yield
    finally:
        mode.is_tracking = previous


@contextlib.contextmanager
def no_grad() -> Iterator[None]:
    """A block, or as a decorator a function, in which this thread's ops are not tracked."""
    with tracking(False):
        yield
