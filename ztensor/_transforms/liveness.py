"""Which elements of a value the output of a backward pass depends on.

An element is *live* unless selection cuts every path from it to the output: `where`, indexing, the
flat side of `relu`, a constant factor of 0. A zero gradient in an element that is not live is
exact. In a live one it was computed, and may only be the limit of something small.

The masks flow backwards as the gradients do, but are worked out only on demand, from the pass's
history. A mask is None for no element, True for all, or bool that broadcasts to the value's shape.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core import trees
from .._core.abstract import Blank, known_shape
from .._core.devices import payload_of
from .._core.record import KERNELS, LINEAR, OPS, SELECTING, Rule, is_elementwise
from .._primitives.elementwise import PIECEWISE_LINEAR
from .._ztensor import Node, gradients_of

Mask = Any

# Nothing special happens to any op at this operand.
_ORDINARY = 0.75


class Visit(NamedTuple):
    """One step of a pass. The operands in `wanted` are tracked, and the rest are constants.

    Unless the op selects by their values, the tracked ones may have no more than a shape.
    """

    node: Node
    operands: Sequence[Any]
    parameters: dict[str, Any]
    wanted: tuple[int, ...]
    parents: tuple[Node, ...]


def _simplified(mask: Any) -> Mask:
    return (bool(mask) or None) if isinstance(mask, bool | np.bool_) else mask


def nonzero(x: Any) -> Mask:
    return None if x is None else _simplified(zt.not_equal(x, 0))


def both(a: Mask, b: Mask) -> Mask:
    if a is None or b is None:
        return None
    return a if b is True else b if a is True else _simplified(zt.logical_and(a, b))


def _either(a: Mask, b: Mask) -> Mask:
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, dict):  # of an op's several results, by position
        return {k: _either(a.get(k), b.get(k)) for k in a | b}
    return True if a is True or b is True else zt.logical_or(a, b)


def _ones(x: Any) -> Any:
    """Ones in the shape of x, whose values are not read."""
    if isinstance(x, Blank):
        return zt.ones_like(x, dtype="float32")
    return zt.broadcast_to(zt.ones_like(x, shape=(), dtype="float32"), np.shape(x))


def _fitted(live: Mask, x: Any, others: Sequence[Any]) -> Mask:
    """The mask of x, from that of the shape to which it broadcasts with the others."""
    shape = known_shape(x)
    others = [y for y in others if known_shape(y) and (None in shape or known_shape(y) != shape)]
    may_be_empty = any({0, None} & {*known_shape(y)} for y in others)
    if live is None or not (may_be_empty or (others and known_shape(live))):
        return live
    frame = functools.reduce(zt.add, map(_ones, others))
    return nonzero(backward.add(live, _ones(x), frame, wrt=0))


def varies(name: str, operands: Sequence[Any], parameters: Any, i: int) -> Mask:
    """Where a binary op's result moves with operand i, if the other one is constant.

    A constant 0 or infinity can pin it: 0 * x, 0 / x, x / 0, x + inf, x**0.
    """
    constant = operands[1 - i]
    is_extreme = _simplified(zt.logical_or(zt.equal(constant, 0), zt.isinf(constant)))
    if is_extreme is None or (isinstance(is_extreme, np.ndarray) and not is_extreme.any()):
        return True
    probe = zt.full_like(constant, _ORDINARY, dtype="float64")
    pair = (constant, probe) if i else (probe, constant)
    is_flat = zt.equal(KERNELS[name](1.0, *pair, wrt=i, **parameters), 0)
    is_pinned = zt.logical_or(is_flat, zt.isinf(OPS[name](*pair, **parameters)))
    return _simplified(zt.logical_not(both(is_extreme, is_pinned)))


# The rules. Each takes the mask of an op's result to that of operand i.


def _by_kernel(live: Mask, visit: Visit, i: int) -> Mask:
    """For a gradient that only routes dout, so that nothing in it can cancel."""
    operands = visit.operands
    if not (visit.node.rule and visit.node.rule.selects):
        operands = [_ones(x) if k in visit.wanted else x for k, x in enumerate(operands)]
    dout = trees.map_leaves(lambda mask: 1.0 if mask is True else mask, live)
    dout = {k: x for k, x in dout.items() if x is not None} if isinstance(dout, dict) else dout
    return nonzero(gradients_of(visit.node.vjp, dout, tuple(operands), visit.parameters, (i,))[0])


def _by_kernel_unless_all(live: Mask, visit: Visit, i: int) -> Mask:
    return True if live is True else _by_kernel(live, visit, i)


def _elementwise(live: Mask, visit: Visit, i: int, name: str) -> Mask:
    operands = visit.operands
    if name == "where":
        chosen = nonzero(operands[0]) if i == 1 else _simplified(zt.logical_not(operands[0]))
        live = both(live, chosen) if i else None
    elif name == "hardswish":  # whose slope is also 0 at its minimum
        live = both(live, _simplified(zt.greater(operands[0], -3)))
    elif name == "copysign" and i == 1:
        live = None
    elif name in SELECTING:
        dout = 1.0 if live is True else live
        return nonzero(KERNELS[name](dout, *operands, wrt=i, **visit.parameters))
    elif len(operands) == 2 and len(visit.wanted) == 1:
        live = both(live, varies(name, operands, visit.parameters, i))
    return _fitted(live, operands[i], [*operands[:i], *operands[i + 1 :]])


def _product(live: Mask, visit: Visit, i: int, name: str) -> Mask:
    factors = [
        _ones(x) if k in visit.wanted else zt.not_equal(x, 0) for k, x in enumerate(visit.operands)
    ]
    dout = 1.0 if live is True else live
    return nonzero(KERNELS[name](dout, *factors, wrt=i, **visit.parameters))


def _along_axes(live: Mask, visit: Visit, i: int, name: str) -> Mask:
    x, parameters = _ones(visit.operands[0]), visit.parameters
    axis, keepdims = parameters.get("axis"), parameters.get("keepdims", False)
    if name in ("softmax", "log_softmax") and live is not True:
        axis, keepdims = parameters.get("axis", -1), True
        live = zt.any(zt.logical_and(live, x), axis, keepdims=True)
    if live is not True:
        live = nonzero(backward.sum(live, x, axis, keepdims=keepdims))
    has_constant_weights = name == "weighted_logsumexp" and visit.wanted == (0,)
    return both(live, nonzero(visit.operands[1])) if has_constant_weights else live


def _by_matrix(live: Mask, visit: Visit, i: int, name: str) -> Mask:
    """An element of a matrix is live if any of its result is."""
    live = functools.reduce(_either, live.values()) if isinstance(live, dict) else live
    if live is None or live is True:
        return live
    is_vector = name == "solve" and len(known_shape(visit.operands[1])) == 1
    if is_vector and i == 1:
        return _anywhere(live)
    rank = 0 if name in ("det", "slogdet") else 1 if is_vector else 2
    axes = tuple(range(-min(rank, len(known_shape(live))), 0))
    live = zt.expand_dims(zt.any(live, axes), (-2, -1))
    return _fitted(live, visit.operands[i], [live])


def _cholesky(live: Mask, visit: Visit, i: int, name: str) -> Mask:
    """It reads one triangle."""
    live = _by_matrix(live, visit, i, name)
    triangle = zt.triu if visit.parameters.get("upper") else zt.tril
    return live if live is None else triangle(zt.logical_and(live, _ones(visit.operands[0])))


def _anywhere(live: Mask) -> Mask:
    masks = live.values() if isinstance(live, dict) else [live]
    found = (mask if mask is None or mask is True else _simplified(zt.any(mask)) for mask in masks)
    return functools.reduce(_either, found)


_BY_NAME: dict[str, Callable[[Mask, Visit, int, str], Mask]] = {
    **dict.fromkeys(["matmul", "tensordot"], _product),
    **dict.fromkeys(["prod", "var", "std", "softmax", "log_softmax"], _along_axes),
    **dict.fromkeys(["logsumexp", "weighted_logsumexp"], _along_axes),
    **dict.fromkeys(["matrix_power", "inv", "solve", "det", "slogdet"], _by_matrix),
    "cholesky": _cholesky,
}
# The linear ops that may leave elements out.
_PARTIAL = frozenset(
    ["tril", "triu", "take", "take_along_axis", "diagonal", "trace", "view", "broadcast_to", "tile"]
)


def operand_mask(live: Mask, visit: Visit, i: int, name: str) -> Mask:
    """For the op of this name. All of an operand counts for one that is not known."""
    if live is None:
        return None
    if is_elementwise(name):
        return _elementwise(live, visit, i, name)
    if name in _BY_NAME:
        return _BY_NAME[name](live, visit, i, name)
    if name in SELECTING or name in _PARTIAL:
        return _by_kernel(live, visit, i)
    return _by_kernel_unless_all(live, visit, i) if name in {*LINEAR, "move"} else _anywhere(live)


def _through_kernel(live: Mask, visit: Visit, k: int, rule: Rule) -> Mask:
    """For a gradient kernel, in a second derivative. Its operands are dout and then the op's."""
    if k > 0 and (rule.name in LINEAR or rule.name in PIECEWISE_LINEAR) and not rule.is_flattened:
        return None
    if rule.is_flattened or rule.takes_sequences:
        return _anywhere(live)
    dout, *operands = visit.operands
    weighted = rule.live_dout() if rule.live_dout else True if 0 in visit.wanted else nonzero(dout)
    weighted = both(weighted, live if is_elementwise(rule.name) else _anywhere(live))
    if k == 0:
        return _fitted(weighted, dout, [weighted])
    if rule.name in SELECTING or rule.name in _PARTIAL:
        return None
    parameters = {name: x for name, x in visit.parameters.items() if name != "wrt"}
    wanted = tuple(j - 1 for j in visit.wanted if j > 0)
    # The operand that the kernel differentiates in is no constant to the op.
    wanted = tuple({*wanted, visit.parameters.get("wrt") or 0})
    return operand_mask(
        weighted, Visit(visit.node, operands, parameters, wanted, ()), k - 1, rule.name
    )


def _parent_mask(live: Mask, visit: Visit, i: int) -> Mask:
    rule = visit.node.rule
    if live is None:
        return None
    if rule is None:  # a node that hands dout on
        return gradients_of(visit.node.vjp, live, (), {}, (i,))[0]
    visit = visit._replace(operands=[*map(payload_of, visit.operands)])
    if 0 in known_shape(visit.operands[i]):
        return None
    if rule.is_kernel:
        return _through_kernel(live, visit, i, rule)
    return operand_mask(live, visit, i, rule.name)


class Liveness:
    """The masks of one pass, which appends the fields of each visit to `history`."""

    def __init__(self, roots: Sequence[Node], seeds: Sequence[Any]) -> None:
        self.history: list[Any] = []
        self._roots, self._seeds = roots, seeds
        self._masks: dict[Node, Mask] = {}
        self._readers: dict[Node, list[tuple[Visit, int]]] = defaultdict(list)
        self._indexed = 0

    def of(self, node: Node) -> Mask:
        """For a node that the pass has reached."""
        fields = [iter(self.history[self._indexed :])] * len(Visit._fields)
        for visit in map(Visit, *fields):
            for i, parent in zip(visit.wanted, visit.parents, strict=True):
                self._readers[parent].append((visit, i))
        self._indexed = len(self.history)

        missing, stack = set(), [node]
        while stack:
            if (later := stack.pop()) not in missing and later not in self._masks:
                missing.add(later)
                stack += [visit.node for visit, _ in self._readers[later]]
        for later in sorted(missing, key=lambda node: -node.birth):
            seeds = zip(self._roots, self._seeds, strict=True)
            masks = [nonzero(payload_of(seed)) for root, seed in seeds if root is later]
            masks += [_parent_mask(self._masks[v.node], v, i) for v, i in self._readers[later]]
            self._masks[later] = functools.reduce(_either, masks, None)
        return self._masks[node]
