"""Sets up backward passes, whose loop is in csrc/python/backpropagation.c."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from .. import _ops as zt
from .. import backward
from .._core.tensor import Tensor, wrap
from .._core.tracking import FOREVER, tracking
from .._ztensor import Node, Scope, backpropagate, is_tracking
from .liveness import Liveness
from .singularities import inspect


def data_of(value: Any) -> Any:
    return value._payload if type(value) is Tensor else value


def as_tensor(value: Any) -> Tensor:
    return value if type(value) is Tensor else wrap(value)


def is_tracked(value: Any) -> bool:
    return type(value) is Tensor and value.requires_grad


def _descendants(roots: Iterable[Node], scope: Scope, leaves: Sequence[Node]) -> set[Node]:
    """The nodes behind `roots` that depend on one of the scope's leaves."""
    seen, stack = set(), list(roots)
    while stack:
        node = stack.pop()
        if node not in seen and node.birth > scope.birth:
            seen.add(node)
            if node.vjp and node.parents is None:
                raise ValueError(
                    "backward: an earlier pass released this part of the graph; compute it again, "
                    "or give that pass retain_graph=True"
                )
            stack += node.parents or ()
    found = set(leaves)
    for node in sorted(seen, key=lambda node: node.birth):
        if not found.isdisjoint(node.parents or ()):
            found.add(node)
    return found


def _prepare(relevant: set[Node] | None, records: bool, node: Node) -> tuple[Any, Any, Any]:
    """A node's operands, as Tensors if the pass is to be tracked too, and its relevant parents."""
    parents, operands = dict(zip(node.wanted, node.parents, strict=True)), node.operands
    if records:
        saved = enumerate(operands)
        operands = tuple(wrap(x, parents.get(i)) if hasattr(x, "shape") else x for i, x in saved)
    if relevant is not None:
        parents = {i: parent for i, parent in parents.items() if parent in relevant}
    return operands, tuple(parents), tuple(parents.values())


def _run(
    scope: Scope, roots: Any, douts: Any, stops: set[Node], prepare: Any, releases: bool
) -> dict[Node, Any]:
    liveness = Liveness(roots, douts)
    watch = (liveness.history, functools.partial(inspect, liveness))
    with tracking(True):
        return backpropagate(scope, roots, douts, stops, zt.add, prepare, releases, *watch)


def pull_back(
    scope: Scope, leaves: Sequence[Node], seeds: Sequence[tuple[Node, Any]], releases: bool
) -> list[Any]:
    """The gradients of a closed scope's leaves, or None. Tracked if an outer scope has a stake."""
    is_nested = any(node.scope is not scope for node, _ in seeds)
    records = is_tracking() and (is_nested or any(is_tracked(dout) for _, dout in seeds))
    relevant = _descendants([node for node, _ in seeds], scope, leaves) if is_nested else None
    seeds = [seed for seed in seeds if relevant is None or seed[0] in relevant]
    roots = tuple(node for node, _ in seeds)
    douts = tuple(as_tensor(dout) if records else data_of(dout) for _, dout in seeds)
    prepare = functools.partial(_prepare, relevant, records) if is_nested or records else None
    reached = _run(scope, roots, douts, set(leaves), prepare, releases and not is_nested)
    return [reached.get(leaf) for leaf in leaves]


def seed_for(output: Tensor, dout: Any) -> Any:
    """`dout` in the shape and dtype of the output, in memory of its own."""
    try:
        return backward.astype(dout, output._payload, output.dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("backward.astype", "backward", 1)) from None


def accumulate(output: Tensor, dout: Any, retain_graph: bool) -> None:
    node = output._node
    if node is None or node.scope is not FOREVER:
        raise ValueError("backward needs a Tensor that depends on one made with requires_grad=True")
    if dout is None and output.size != 1:
        raise ValueError(f"backward needs a dout for a Tensor of shape {output.shape}; or sum it")
    seed = data_of(seed_for(output, 1.0 if dout is None else dout))
    reached = _run(FOREVER, (node,), (seed,), set(), None, not retain_graph)
    for leaf, gradient in reached.items():
        while True:  # until no other thread gets in between
            earlier = leaf.grad
            if leaf.replace_grad(
                earlier, gradient if earlier is None else zt.add(earlier, gradient)
            ):
                break
