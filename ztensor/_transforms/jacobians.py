"""Jacobians and Hessians. The function runs once, and each pass takes a batch of unit vectors."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.devices import device_of
from .._core.levels import (
    bare,
    innermost,
    is_complex,
    is_inexact,
    is_tracked,
    known_shape,
    shape_of,
    trace_with_data,
)
from .._primitives.derivatives import complex_dtype, from_parts
from .._primitives.indexing import view
from .._primitives.markers import if_checked
from .._ztensor import Node, indeterminate_count
from .calls import Function, Transformed, zeros_where_none
from .elementwise_tail import ElementwiseTail
from .gradients import Argnums, TapedCall
from .singularities import traces_checks
from .vmap import Batch

# For each array of the result, its Jacobian in each input.
Blocks = list[list[Any]]

# A batch is cut so that no one value in a pass has more elements than this, unless the batch is 1.
LARGEST_BATCHED_VALUE = 2**19


def _size(x: Any) -> Any:
    return math.prod(shape_of(x)) if is_inexact(x.dtype) else 0


def _known_size(arrays: Sequence[Any]) -> float:
    shapes = [known_shape(x) for x in arrays if is_inexact(x.dtype)]
    return sum(math.inf if None in shape else math.prod(shape) for shape in shapes)


def _batched_operands(node: Node) -> Sequence[Any]:
    """Those whose size a value may have for each example. All share a product's constant factor."""
    operands = [*node.operands]
    is_product = (node.record.primal or node.record).op is zt.matmul
    return [operands[i] for i in node.wanted] if is_product else operands


def _batch_size(call: TapedCall) -> int:
    """An outer batch counts, and an unknown length is taken to be 1."""
    saved = (x for node in call.recording.forward_pass.nodes for x in _batched_operands(node))
    values = map(innermost, itertools.chain(saved, call.inputs, call.recording.outputs))
    sizes = (math.prod(filter(None, getattr(x, "shape", ()))) for x in values)
    return max(LARGEST_BATCHED_VALUE // max(sizes, default=1), 1)


def _unit_vectors(batch: Batch, x: Any, offset: Any) -> Any:
    """Example k has a 1 in element k + offset of x, if there is such an element."""
    size = _size(x)
    if type(size) is type(offset) is type(batch.size) is int and not max(offset, 0) < min(
        offset + batch.size, size
    ):
        return None
    rows = zt.eye(batch.size, size, k=offset, dtype=x.dtype, device=device_of(x))
    return batch.wrap(bare(zt.reshape(rows, (batch.size, *shape_of(x)))))


def _sweep(
    call: TapedCall,
    one_pass: Callable[[Batch, list[Any]], list[Any]],
    sources: Sequence[Any],
    targets: Sequence[Any],
) -> list[list[Any]]:
    """For each source and target, an array of shape (size of the source, *shape of the target)."""
    ends = [0, *itertools.accumulate(map(_size, sources))]
    total = ends[-1]
    if isinstance(total, int):
        step = _batch_size(call)
        spans = [(start, min(step, total - start)) for start in range(0, total, step)] or [(0, 0)]
    else:
        spans = [(0, total)]

    def in_full(batch: Batch, seeds: list[Any]) -> list[Any]:
        """A complex source also has an imaginary direction, whose result is the imaginary part."""
        found = zeros_where_none(one_pass(batch, seeds), targets)
        turned = [zt.multiply(v, 1j) if is_complex(v) else None for v in seeds]
        if not any(map(is_complex, sources)) or any(map(is_complex, targets)):
            return found
        others = zeros_where_none(one_pass(batch, turned), targets)
        return [
            from_parts(*y) if is_inexact(y[0].dtype) else y[0]
            for y in zip(found, others, strict=True)
        ]

    parts: list[list[Any]] = [[] for _ in targets]
    for start, count in spans:
        with Batch(count) as batch:
            seeds = [
                _unit_vectors(batch, x, start - first) if is_inexact(x.dtype) else None
                for x, first in zip(sources, ends, strict=False)
            ]
            for part, found in zip(parts, in_full(batch, seeds), strict=True):
                part.append(batch.data(found))
    wholes = [part[0] if len(part) == 1 else zt.concat(part) for part in parts]
    return [
        [whole if len(sources) == 1 else view(whole, key=(slice(first, end),)) for whole in wholes]
        for first, end in itertools.pairwise(ends)
    ]


def _block(rows: Any, y: Any, x: Any) -> Any:
    """In C order, and in the dtype of x, as a gradient is, unless only y is complex."""
    shape = (*shape_of(y), *shape_of(x))
    if not is_inexact(y.dtype):
        return zt.zeros_like(x, shape=shape)
    dtype = complex_dtype(x.dtype) if is_complex(y) else x.dtype
    block = zt.reshape(
        zt.real(rows) if is_complex(rows) and dtype.kind != "c" else rows, shape, copy=True
    )
    return block if block.dtype == dtype else zt.astype(block, dtype)


def _by_rows(call: TapedCall) -> Blocks:
    inputs, outputs = call.inputs, call.recording.outputs
    found = _sweep(call, lambda _, seeds: call.recording.pull(seeds, False), outputs, inputs)
    if any(map(is_complex, inputs)) and any(map(is_complex, outputs)):
        found = trees.map_leaves(zt.conj, found)  # a gradient has the derivative's conjugate
    return [
        [_block(found[k][i], y, x) for i, x in enumerate(inputs)] for k, y in enumerate(outputs)
    ]


def _has_nan(arrays: Any) -> bool:
    values = map(innermost, trees.leaves_of(arrays))
    at_hand = (x for x in values if isinstance(x, np.ndarray | np.generic))
    return any(np.isnan(zt.sum(x) if is_complex(x) else zt.max(x, empty=0)) for x in at_hand)


def _forwards(call: TapedCall, one_pass: Callable[[Batch, list[Any]], list[Any]]) -> Blocks:
    inputs, outputs = call.inputs, call.recording.outputs
    found = _sweep(call, one_pass, inputs, outputs)
    return [
        [_block(zt.moveaxis(found[i][k], 0, -1), y, x) for i, x in enumerate(inputs)]
        for k, y in enumerate(outputs)
    ]


def _by_tail(call: TapedCall) -> Blocks | None:
    """None if the function has no elementwise tail, or if that meets an infinite derivative.

    The tail makes no checks of its own, so it needs the CPU's kernels to report one.
    """
    recording, count = call.recording, indeterminate_count()
    nodes = recording.forward_pass.nodes
    if len(recording.outputs) != 1 or not nodes:
        return None
    (y,) = recording.outputs
    if device_of(y) != "cpu" or is_tracked(y) or y.dtype.itemsize < 4:
        return None
    if any(map(is_complex, [y, *call.inputs])):
        return None
    tail = ElementwiseTail(nodes, y)
    if not tail.length or indeterminate_count() != count:
        return None
    if (columns := tail.columns(recording.leaves, call.inputs)) is not None:
        return [columns]

    def one_pass(batch: Batch, seeds: list[Any]) -> list[Any]:
        pairs = zip(recording.leaves, seeds, strict=True)
        return [tail.push(batch, {leaf: seed for leaf, seed in pairs if seed is not None})]

    blocks = _forwards(call, one_pass)
    return None if _has_nan(blocks) else blocks


def _by_columns(call: TapedCall, if_nan: Callable[[TapedCall], Blocks] | None = None) -> Blocks:
    quick = _by_tail(call)
    if quick and not traces_checks(call.recording.outputs[0]):
        return quick
    blocks = _forwards(call, lambda _, seeds: call.recording.push(seeds))
    if quick:
        return [[*map(if_checked, quick[0], blocks[0])]]
    is_spoilt = if_nan and _has_nan(blocks) and not _has_nan(call.recording.outputs)
    return if_nan(call) if if_nan and is_spoilt else blocks


def _by_shape(call: TapedCall) -> Blocks:
    if _known_size(call.inputs) >= _known_size(call.recording.outputs):
        return _by_rows(call)
    if any(node.record.prefers_reverse for node in call.recording.forward_pass.nodes):
        return _by_rows(call)
    # An infinite tangent gives NaN in a matrix product, even where reverse mode has a plain zero.
    return _by_columns(call, if_nan=_by_rows)


def _check_complex(call: TapedCall, holomorphic: bool) -> None:
    inputs, outputs = ([*map(is_complex, x)] for x in (call.inputs, call.recording.outputs))
    if holomorphic and not (all(inputs) and all(outputs)):
        raise TypeError(
            f"{call.name}: with holomorphic=True the argument and result must be complex"
        )
    if not holomorphic and any(inputs) and any(outputs):
        hint = "use zt.hvp" if call.name == "hessian" else "give holomorphic=True if it is that"
        raise TypeError(
            f"{call.name}: a complex function of a complex argument has four real derivatives for "
            f"each entry; take the argument's real and imaginary parts apart, or {hint}"
        )


def _finished(
    call: TapedCall, blocks_of: Callable[[TapedCall], Blocks], holomorphic: bool = False
) -> Any:
    _check_complex(call, holomorphic)
    # The direction and the size of a batch are chosen from the lengths.
    for trace in filter(None, map(trace_with_data, [*call.inputs, *call.recording.outputs])):
        trace.require_lengths()
    blocks = map(call.like_inputs, call.run_pass(lambda: blocks_of(call)))
    return call.with_aux(trees.with_leaves(call.recording.value, blocks))


def _with(blocks_of: Callable[[TapedCall], Blocks]) -> Function:
    def run(
        name: str, f: Function, argnums: Argnums, has_aux: bool, holomorphic: bool, *given: Any
    ) -> Any:
        return _finished(TapedCall(name, f, argnums, has_aux, *given), blocks_of, holomorphic)

    return run


_jacobian = _with(_by_shape)


def jacobian(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The function that gives the Jacobian of `f`, of shape `f(x).shape + x.shape`.

    It is `jacfwd` if x has fewer elements than `f(x)`, and else `jacrev`. Either shape may be
    empty. Where `f` returns a tree, each of its arrays is replaced by the structure of the
    argument. With `has_aux`, `f` returns `(value, aux)` and the result is `(jacobian, aux)`.

    Either x or `f(x)` may be complex. If both are, `holomorphic` must promise that `f` is.

    >>> zt.jacobian(lambda p: p[0] * np.arange(3.0) + p[1])(np.zeros(2)).tolist()
    [[0.0, 1.0], [1.0, 1.0], [2.0, 1.0]]
    """
    return Transformed(jacobian, _jacobian, f, argnums, has_aux, holomorphic)


def jacfwd(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """`jacobian` in forward mode, whose time grows with the size of x, which may be 0."""
    return Transformed(jacfwd, _with(_by_columns), f, argnums, has_aux, holomorphic)


def jacrev(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """`jacobian` in reverse mode, whose time grows with the size of `f(x)`, which may be 0."""
    return Transformed(jacrev, _with(_by_rows), f, argnums, has_aux, holomorphic)


def _hessian(
    name: str, f: Function, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any
) -> Any:
    def gradient(*args: Any, **kwargs: Any) -> Any:
        call = TapedCall(name, f, argnums, has_aux, args, kwargs)
        value = call.recording.value
        is_one_number = trees.is_leaf(value) and all(n == 1 for n in known_shape(value))
        is_one_number = is_one_number and not is_complex(value)
        return call.with_aux(call.gradient()) if is_one_number else _finished(call, _by_rows)

    return _jacobian(name, gradient, argnums, has_aux, False, args, kwargs)


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives the second derivatives of `f`, of shape `x.shape + x.shape`.

    If `f` gives more than one number, their shape comes first. The derivatives are zeros where `f`
    meets only empty arrays, and an empty `x` gives an empty result.

    >>> zt.hessian(zt.prod)(np.array([2.0, 3.0])).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    return Transformed(hessian, _hessian, f, argnums, has_aux)
