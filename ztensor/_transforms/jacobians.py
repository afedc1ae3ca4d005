"""Jacobians and Hessians. The function runs once, and each pass takes a batch of unit vectors."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.devices import device_of
from .._core.levels import bare, innermost, is_floating, known_shape, shape_of
from .._primitives.indexing import view
from .calls import Function, Transformed
from .gradients import Argnums, TapedCall, gradient_of
from .vmap import Batch

# A batch is cut so that no one value in a pass has more elements than this, unless the batch is 1.
LARGEST_BATCHED_VALUE = 2**19


def _size(x: Any) -> Any:
    return math.prod(shape_of(x)) if is_floating(x.dtype) else 0


def _known_size(arrays: Sequence[Any]) -> float:
    shapes = [known_shape(x) for x in arrays if is_floating(x.dtype)]
    return sum(math.inf if None in shape else math.prod(shape) for shape in shapes)


def _batch_size(call: TapedCall) -> int:
    """An outer batch counts, and an unknown length is taken to be 1."""
    saved = (x for node in call.recording.forward_pass.nodes for x in node.operands)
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
    one_pass: Callable[[list[Any]], list[Any]],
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

    parts: list[list[Any]] = [[] for _ in targets]
    for start, count in spans:
        with Batch(count) as batch:
            seeds = [
                _unit_vectors(batch, x, start - first) if is_floating(x.dtype) else None
                for x, first in zip(sources, ends, strict=False)
            ]
            for part, found, target in zip(parts, one_pass(seeds), targets, strict=True):
                part.append(batch.data(zt.zeros_like(target) if found is None else found))
    wholes = [part[0] if len(part) == 1 else zt.concat(part) for part in parts]
    return [
        [whole if len(sources) == 1 else view(whole, key=(slice(first, end),)) for whole in wholes]
        for first, end in itertools.pairwise(ends)
    ]


def _block(rows: Any, y: Any, x: Any) -> Any:
    """In C order, and in the dtype of x, as a gradient is."""
    shape = (*shape_of(y), *shape_of(x))
    if not is_floating(y.dtype):
        return zt.zeros_like(x, shape=shape)
    block = zt.reshape(rows, shape, copy=True)
    return block if block.dtype == x.dtype else zt.astype(block, x.dtype)


def _by_rows(call: TapedCall) -> list[list[Any]]:
    inputs, outputs = call.inputs, call.recording.outputs
    found = _sweep(call, lambda seeds: call.recording.pull(seeds, False), outputs, inputs)
    return [
        [_block(found[k][i], y, x) for i, x in enumerate(inputs)] for k, y in enumerate(outputs)
    ]


def _by_columns(call: TapedCall) -> list[list[Any]]:
    inputs, outputs = call.inputs, call.recording.outputs
    found = _sweep(call, call.recording.push, inputs, outputs)
    return [
        [_block(zt.moveaxis(found[i][k], 0, -1), y, x) for i, x in enumerate(inputs)]
        for k, y in enumerate(outputs)
    ]


def _has_nan(arrays: Any) -> bool:
    values = map(innermost, trees.leaves_of(arrays))
    return any(isinstance(x, np.ndarray | np.generic) and zt.any(zt.isnan(x)) for x in values)


def _by_shape(call: TapedCall) -> list[list[Any]]:
    recording = call.recording
    if _known_size(call.inputs) >= _known_size(recording.outputs):
        return _by_rows(call)
    if any(node.record.prefers_reverse for node in recording.forward_pass.nodes):
        return _by_rows(call)
    blocks = _by_columns(call)
    # An infinite tangent gives NaN in a matrix product, even where reverse mode has a plain zero.
    return _by_rows(call) if _has_nan(blocks) and not _has_nan(recording.outputs) else blocks


def _with(blocks_of: Callable[[TapedCall], list[list[Any]]]) -> Function:
    def run(*arguments: Any) -> Any:
        call = TapedCall(*arguments)
        blocks = map(call.like_inputs, blocks_of(call))
        return call.with_aux(trees.with_leaves(call.recording.value, blocks))

    return run


_jacobian = _with(_by_shape)


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives the Jacobian of `f`, of shape `f(x).shape + x.shape`.

    It is `jacfwd` if x has fewer elements than `f(x)`, and else `jacrev`. Either shape may be
    empty. Where `f` returns a tree, each of its arrays is replaced by the structure of the
    argument. With `has_aux`, `f` returns `(value, aux)` and the result is `(jacobian, aux)`.

    >>> zt.jacobian(lambda p: p[0] * np.arange(3.0) + p[1])(np.zeros(2)).tolist()
    [[0.0, 1.0], [1.0, 1.0], [2.0, 1.0]]
    """
    return Transformed(jacobian, _jacobian, f, argnums, has_aux)


def jacfwd(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """`jacobian` in forward mode, whose time grows with the size of x, which may be 0."""
    return Transformed(jacfwd, _with(_by_columns), f, argnums, has_aux)


def jacrev(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """`jacobian` in reverse mode, whose time grows with the size of `f(x)`, which may be 0."""
    return Transformed(jacrev, _with(_by_rows), f, argnums, has_aux)


def _hessian(
    name: str, f: Function, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any
) -> Any:
    def gradient(*args: Any, **kwargs: Any) -> Any:
        return gradient_of(name, f, argnums, has_aux, args, kwargs)

    return _jacobian(name, gradient, argnums, has_aux, args, kwargs)


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives the second derivatives of `f`, of shape `x.shape + x.shape`.

    They are zeros where `f` meets only empty arrays, and an empty `x` gives an empty result.

    >>> zt.hessian(zt.prod)(np.array([2.0, 3.0])).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    return Transformed(hessian, _hessian, f, argnums, has_aux)
