"""Matrix products and contractions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import as_tensor, bare, have_one_shape, is_differentiable, rank_of
from .._core.record import Rule, define
from . import masks, sparing
from .batching import lengths
from .derivatives import by_operand, ignores_itself
from .masks import Call, Mask
from .sparse import sparse_product


def _bilinear(op: Any) -> Rule:
    return by_operand(lambda v, i, a, b, **parameters: op(*(a, v) if i else (v, b), **parameters))


def _mask(live: Mask, i: int, call: Call) -> Mask:
    """The zeros of a constant factor select."""
    factors = [
        masks.ones(x) if k in call.wanted else zt.not_equal(x, 0)
        for k, x in enumerate(call.operands)
    ]
    return masks.nonzero(
        call.record.kernel(masks.as_dout(live), *factors, wrt=i, **call.parameters)
    )


def _needed(live: Mask, k: int, call: Call) -> Mask:
    """The rows or columns of factor k that go into a live result, whatever the other factor is."""
    factors = [*map(masks.ones, call.operands)]
    if call.record.op is zt.matmul:  # one element of the summed axis stands for all
        a, b = map(as_tensor, factors)
        factors = [bare(a[..., :1]), bare(b[:1] if b.ndim == 1 else b[..., :1, :])]
    return masks.nonzero(call.record.kernel(live, *factors, wrt=k, **call.parameters))


def _spare(live: Mask, call: Call, saved: Sequence[Any], gradients: Any) -> list[Any]:
    return [
        sparing.keeping(x, live if live is None else _needed(live, k, call), sparing.is_finite(x))
        if 1 - k in call.wanted and is_differentiable(x) and rank_of(x)
        else x
        for k, x in enumerate(saved)
    ]


def transposed(x: Any) -> Any:
    return zt.moveaxis(x, -1, -2)


def _batch_matmul(batch: Any, op: Any, a: Any, b: Any, /) -> Any:
    # A batch of vectors is a matrix, which makes one large product of many small ones.
    if not batch.holds(b) and rank_of(b) <= 2:
        return batch.wrap(op(batch.data(a), batch.below(b)))
    if not batch.holds(a) and rank_of(a) <= 2 and rank_of(b) == 1:
        return batch.wrap(op(batch.data(b), zt.permute_dims(batch.below(a))))
    added = [-2] * (rank_of(a) == 1) + [-1] * (rank_of(b) == 1)
    a = zt.expand_dims(a, 0) if rank_of(a) == 1 else a
    b = zt.expand_dims(b, 1) if rank_of(b) == 1 else b
    rank = max(rank_of(a), rank_of(b))
    return batch.wrap(zt.squeeze(op(batch.aligned(a, rank), batch.aligned(b, rank)), added))


def _batch_matmul_kernel(batch: Any, kernel: Any, dout: Any, a: Any, b: Any, /, wrt: int) -> Any:
    """The usual cases are products. NotImplemented leaves the rest to the general rule."""
    ranks = rank_of(a), rank_of(b)
    is_usual = max(ranks) <= 2 and have_one_shape(dout, batch.infer(zt.matmul, a, b))
    if not (
        is_usual and getattr(dout, "dtype", None) == a.dtype == b.dtype and a.dtype.kind == "f"
    ):
        return NotImplemented
    if ranks[1 - wrt] == 1:
        if ranks[wrt] == 1:
            return zt.multiply(dout, (b, a)[wrt])
        column, row = (a, dout) if wrt else (dout, b)
        return zt.multiply(zt.expand_dims(column, 1), row)
    if wrt == 0:
        return zt.matmul(dout, transposed(b))
    return zt.matmul(dout, a) if ranks[1] == 1 else zt.matmul(transposed(a), dout)


def _as_matrix(x: Any, summed: list[int], is_first: bool) -> tuple[Any, list[Any]]:
    """x with its summed axes merged and its other axes too, and the lengths of those others."""
    kept = [k for k in range(rank_of(x)) if k not in summed]
    groups = (kept, summed) if is_first else (summed, kept)
    shape = [math.prod(x.shape[k] for k in group) for group in groups]
    return zt.reshape(zt.permute_dims(x, groups[0] + groups[1]), shape), [x.shape[k] for k in kept]


def _batch_tensordot(batch: Any, op: Any, a: Any, b: Any, /, axes: Any = 2) -> Any:
    dtype = batch.infer(op, a, b, axes=axes).dtype
    a, b = (x if hasattr(x, "shape") else np.asarray(x, dtype) for x in (a, b))
    pair = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    summed = [
        [int(k) % rank_of(x) for k in lengths(own)] for x, own in zip((a, b), pair, strict=True)
    ]
    (a, rows), (b, columns) = _as_matrix(a, summed[0], True), _as_matrix(b, summed[1], False)
    return zt.reshape(zt.matmul(a, b), rows + columns)


define(
    zt.matmul,
    jvp=_bilinear(zt.matmul),
    spare=_spare,
    is_bilinear=True,
    with_sparse=sparse_product,
    ignores=ignores_itself,
    mask=_mask,
    batch=_batch_matmul,
    batch_kernel=_batch_matmul_kernel,
    numpy=(np.linalg.matmul,),
    formula="da = dout @ b.mT; db = a.mT @ dout",
    example="""
    >>> zt.matmul(np.ones((2, 0)), np.ones(0))
    array([0., 0.])
    """,
)
define(
    zt.tensordot,
    jvp=_bilinear(zt.tensordot),
    spare=_spare,
    is_bilinear=True,
    ignores=ignores_itself,
    mask=_mask,
    batch=_batch_tensordot,
    numpy=(np.tensordot,),
    note="Each gradient is dout contracted with the other operand over its remaining axes.",
    example="""
    >>> zt.tensordot(np.ones((2, 3, 4)), np.ones((4, 5, 3)), axes=([1, 2], [2, 0])).shape
    (2, 5)
    """,
)
