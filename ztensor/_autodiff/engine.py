"""The backward pass: visits nodes from the youngest to the oldest, without recursion."""

from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from typing import Any

from .. import _ops as zt
from .. import backward
from .._tensor import Tensor, wrap
from .graph import FOREVER, Node, Scope, mode, tracking


def data_of(value: Any) -> Any:
    return value._data if type(value) is Tensor else value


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
            stack += node.parents
    found = set(leaves)
    for node in sorted(seen, key=lambda node: node.birth):
        if not found.isdisjoint(node.parents):
            found.add(node)
    return found


def _tracked_operands(node: Node) -> list[Any]:
    parents = dict(zip(node.wanted, node.parents, strict=True))
    saved = enumerate(node.operands)
    return [wrap(x, parents.get(i)) if hasattr(x, "shape") else x for i, x in saved]


def _backpropagate(
    scope: Scope,
    seeds: Iterable[tuple[Node, Any]],
    leaves: Sequence[Node],
    matters: Callable[[Node], bool] | None,
    records: bool,
    releases: bool,
) -> dict[Node, Any]:
    """The gradient of each leaf reached. If `records`, the pass is itself made of tracked ops."""
    queue: list[tuple[int, Node]] = []
    douts: dict[Node, Any] = {}
    reached: dict[Node, Any] = {}
    stops = set(leaves)
    arrivals = seeds
    while True:
        for parent, gradient in arrivals:
            if gradient is None or parent.scope.birth > scope.birth:
                continue
            earlier = douts.get(parent)
            if earlier is None:
                douts[parent] = gradient
                heappush(queue, (-parent.birth, parent))
            elif type(earlier) is dict:
                earlier.update(gradient)
            else:
                douts[parent] = zt.add(earlier, gradient)
        if not queue:
            return reached

        node = heappop(queue)[1]
        vjp, wanted, parents = node.vjp, node.wanted, node.parents
        if vjp is None or node in stops:
            reached[node] = douts.pop(node)
            arrivals = ()
            continue
        if not parents:
            raise ValueError(
                "an earlier backward pass released this part of the graph; compute it again, or "
                "give that pass retain_graph=True"
            )
        if matters is not None:
            wanted = [i for i, parent in zip(wanted, parents, strict=True) if matters(parent)]
            parents = [parent for parent in parents if matters(parent)]
        operands = _tracked_operands(node) if records else node.operands
        arrivals = zip(parents, vjp(douts.pop(node), operands, node.parameters, wanted))  # noqa: B905
        if releases:
            node.operands = node.parents = ()
            node.parameters = {}


def pull_back(
    scope: Scope, leaves: Sequence[Node], seeds: Sequence[tuple[Node, Any]], releases: bool
) -> list[Any]:
    """The gradients of a closed scope's leaves, or None. Tracked if an outer scope has a stake."""
    roots = [node for node, _ in seeds]
    is_nested = any(node.scope is not scope for node in roots)
    records = mode.is_tracking and (is_nested or any(is_tracked(dout) for _, dout in seeds))
    matters = None
    if is_nested:
        matters = _descendants(roots, scope, leaves).__contains__
        seeds = [(node, dout) for node, dout in seeds if matters(node)]
    seeds = [(node, as_tensor(dout) if records else data_of(dout)) for node, dout in seeds]
    with tracking(True):
        reached = _backpropagate(scope, seeds, leaves, matters, records, releases and not is_nested)
    return [reached.get(leaf) for leaf in leaves]


def seed_for(output: Tensor, dout: Any) -> Any:
    """`dout` in the shape and dtype of the output, in memory of its own."""
    return backward.astype(dout, output._data, output.dtype)


def accumulate(output: Tensor, dout: Any, retain_graph: bool) -> None:
    node = output._node
    if node is None or node.scope is not FOREVER:
        raise ValueError("backward needs a Tensor that depends on one made with requires_grad=True")
    if dout is None and output.size != 1:
        raise ValueError(f"backward needs a dout for a Tensor of shape {output.shape}; or sum it")
    seed = data_of(seed_for(output, 1.0 if dout is None else dout))
    with tracking(True):
        reached = _backpropagate(FOREVER, [(node, seed)], (), None, False, not retain_graph)
    for leaf, gradient in reached.items():
        leaf.grad = gradient if leaf.grad is None else zt.add(leaf.grad, gradient)
