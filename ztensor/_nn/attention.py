"""Attention. csrc/cpu/kernels/float/attention.c has the method.

The private op takes a query, a key, a value and perhaps a mask. They have one rank, and their axes
before the last two broadcast, so that no operand is ever repeated in memory.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

from .. import _ops as zt
from .._composites.composite import composite
from .._composites.lengths import broadcast_length, larger, positions, require, with_length
from .._composites.numpy_shapes import at_least
from .._composites.operands import array_of
from .._core.abstract import Variable
from .._core.levels import as_tensor, bare, is_floating, known_shape, shape_of
from .._primitives.checks import require_shape
from .._primitives.derivatives import rounded, sum_like
from .._primitives.masks import Mask
from .._ztensor import fused_attention
from . import attention_on_cuda
from .arguments import as_real, in_working_precision
from .fusing import Arrays, fused


def _heads(*operands: Any) -> tuple[Any, ...]:
    """The shape that their leading axes broadcast to, in which None is an unknown length."""

    def common(lengths: Sequence[int | None]) -> int | None:
        return next((n for n in lengths if n not in (1, None)), None if None in lengths else 1)

    return tuple(map(common, zip(*(x.shape[:-2] for x in operands), strict=True)))


def _shapes(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> Arrays:
    """The result, and each query's peak and total, which are as empty as the result is."""
    rows, width = (*_heads(query, key, value), query.shape[-2]), value.shape[-1]
    return tuple(Variable((*rows, n), query.dtype) for n in [width, width and 1, width and 1])


def _is_empty(query: Any, key: Any, value: Any, *_: Any) -> bool:
    return 0 in (*known_shape(query)[:-1], *known_shape(key)[:-1], *known_shape(value))


def _scale_for(query: Any, scale: float | None) -> Any:
    return larger(query.shape[-1], 1) ** -0.5 if scale is None else scale


def _is_allowed(mask: Any) -> Any:
    return mask if mask.dtype == bool else mask != -math.inf


def _without_padding(query: Any, key: Any, value: Any, mask: Any, is_causal: bool) -> list[Any]:
    """The keys and values, with zeros for those that no query sees, since 0 * NaN is NaN."""
    if mask is None and not is_causal:
        return [key, value]
    is_seen = True if mask is None else _is_allowed(mask)
    if is_causal:  # where one row of the mask serves all queries, the last one sees the most
        rows, count = 1 if mask is None else mask.shape[-2], query.shape[-2]
        queries, keys = positions(count - rows, count, query), positions(0, key.shape[-2], key)
        is_seen = zt.logical_and(is_seen, keys <= queries[:, None])
    is_used = zt.expand_dims(zt.any(is_seen, -2), -1)
    return [zt.where(is_used, x, 0) for x in (key, value)]


def _values(
    query: Any, key: Any, value: Any, mask: Any = None, *rest: Any, is_causal: bool, scale: Any
) -> Arrays:
    heads = _heads(query, key, value)
    matrices = [zt.broadcast_to(bare(x), heads + x.shape[-2:]) for x in (query, key, value)]
    return fused_attention(is_causal, _scale_for(query, scale), *matrices, mask, *rest)


def _gradients(dout: Any, saved: Any, wanted: Sequence[int], *operands: Any, **options: Any) -> Any:
    found = _values(*(*operands, None)[:4], dout, *saved, 3 in wanted, **options)
    pairs = ((found[i], operands[i]) for i in wanted)
    return [full if full.shape == x.shape else sum_like(full, x) for full, x in pairs]


def _values_on_cuda(
    query: Any, key: Any, value: Any, mask: Any = None, *, is_causal: bool, scale: Any
) -> Arrays:
    return attention_on_cuda.values(query, key, value, mask, is_causal, _scale_for(query, scale))


def _gradients_on_cuda(
    dout: Any, saved: Any, wanted: Sequence[int], *operands: Any, is_causal: bool, scale: Any
) -> Any:
    operands, scale = (*operands, None)[:4], _scale_for(operands[0], scale)
    return attention_on_cuda.gradients(dout, saved, wanted, operands, is_causal, scale)


def _is_seen(query: Any, key: Any, mask: Any, is_causal: bool) -> Any:
    """For each query and key."""
    queries, keys = (positions(0, x.shape[-2], x) for x in (query, key))
    is_seen = (keys <= queries[:, None]) | (not is_causal)
    return is_seen if mask is None else is_seen & _is_allowed(mask)


def _formula(
    query: Any, key: Any, value: Any, mask: Any = None, *, is_causal: bool, scale: Any
) -> list[Any]:
    key, value = map(as_tensor, _without_padding(query, key, value, mask, is_causal))
    scores = query * _scale_for(query, scale) @ key.mT
    scores = scores if mask is None or mask.dtype == bool else scores + mask
    scores = zt.where(_is_seen(query, key, mask, is_causal), scores, -math.inf)
    sees_nothing = zt.all(scores == -math.inf, -1, keepdims=True)
    return [zt.where(sees_nothing, 0, zt.softmax(zt.where(sees_nothing, 0, scores)) @ value)]


def _mask(
    live: Mask, i: int, query: Any, key: Any, value: Any, mask: Any = None, **options: Any
) -> Any:
    rows = zt.any(zt.logical_and(live, zt.ones_like(query, shape=(1, 1))), -1, keepdims=True)
    pairs = zt.logical_and(rows, _is_seen(query, key, mask, options["is_causal"]))
    if i != 2:  # a query that sees one key gets its value, whatever the score
        pairs = zt.logical_and(pairs, zt.greater(zt.sum(pairs, -1, keepdims=True), 1))
    return pairs if i == 3 else zt.expand_dims(zt.any(pairs, -2 if i else -1), -1)


_attention = fused(
    "scaled_dot_product_attention",
    shapes=_shapes,
    values=_values,
    gradients=_gradients,
    values_on_cuda=_values_on_cuda,
    gradients_on_cuda=_gradients_on_cuda,
    formula=_formula,
    mask=_mask,
    covered=(0, 1, 2, 3),
    kept=(0, 1, 2),
    residuals=2,
    is_empty=_is_empty,
)


def _in_groups(x: Any, groups: Any, size: Any) -> Any:
    """With two axes for that of the heads."""
    return zt.reshape(x, (*x.shape[:-3], groups, size, *x.shape[-2:]))


def _require_matrices(query: Any, key: Any, value: Any, least_rank: int) -> None:
    for name, x in {"query": query, "key": key, "value": value}.items():
        if x.ndim < least_rank:
            raise ValueError(
                f"{name} must have at least {least_rank} axes, but has shape {known_shape(x)}"
            )
    message = "a query has {0[0]} elements, but a key has {1[0]}"
    require_shape(shape_of(query)[-1:], shape_of(key)[-1:], ValueError, message)
    message = "there are {0[0]} keys, but {1[0]} values"
    require_shape(shape_of(key)[-2:-1], shape_of(value)[-2:-1], ValueError, message)


def _common_axes(operands: Sequence[Any], own_axes: int, message: str) -> tuple[Any, ...]:
    shapes = [shape_of(x)[:-own_axes] for x in operands]
    common = tuple(functools.reduce(broadcast_length, ns) for ns in zip(*shapes, strict=True))
    for shape in shapes:
        require_shape(shape, common, ValueError, message, also=1)
    return common


@composite(
    "ztensor.nn",
    operands=("query", "key", "value", "attn_mask"),
    note="The scores are computed again, a tile at a time. A query that sees no key has a zero "
    "gradient, and adds nothing to the others.",
)
def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """softmax(scale * query @ key.mT + attn_mask) @ value, without storing all the scores.

    The shapes are (..., L, E), (..., S, E) and (..., S, F), and the leading axes broadcast.
    `attn_mask` broadcasts to (..., L, S), and is either added or, if it is bool, true where a query
    may see a key. With `is_causal`, query i sees no key after key i. `scale` defaults to
    1 / sqrt(E). With `enable_gqa`, each head of `key` and `value`, on the third axis from the end,
    serves a group of adjacent heads of `query`. `dropout_p` must be 0.

    A query that sees no key, because all are masked or `key` is empty, gives zeros. A key and a
    value that no query sees may hold NaN.

    >>> mask = [[True, True], [False, False]]
    >>> zt.nn.scaled_dot_product_attention([[0.0], [1.0]], [[1.0], [2.0]], [[10.0], [20.0]], mask)
    array([[15.],
           [ 0.]])
    """
    if as_real(dropout_p, "dropout_p"):
        raise ValueError(f"dropout_p is {dropout_p}, but must be 0, since there is no random state")
    mask = attn_mask if attn_mask is None else array_of(attn_mask)
    if mask is not None and mask.dtype != bool and not is_floating(mask.dtype):
        raise TypeError(f"attn_mask must be bool or floating, but is {mask.dtype}")
    dtype, operands = in_working_precision({"query": query, "key": key, "value": value})
    _require_matrices(*operands, 3 if enable_gqa else 2)  # type: ignore[call-arg]
    shapes = "query, key and value have shapes {}, {} and {}".format(*map(known_shape, operands))
    q, k, v = (at_least(max(y.ndim for y in operands), x) for x in operands)
    message = f"{shapes}, whose leading axes do not broadcast"
    if enable_gqa:
        groups = _common_axes([k, v], 2, message)[-1]
        heads = (*_common_axes([q, k, v], 3, message), q.shape[-3])
        size = heads[-1] // larger(groups, 1)
        require(groups * size == heads[-1], f"{shapes}: the key's heads must divide the query's")
    else:
        heads = _common_axes([q, k, v], 2, f"{message}; fewer key heads need enable_gqa=True")
    if mask is not None:
        message = f"attn_mask of shape {known_shape(mask)} does not broadcast to the scores' {{1}}"
        mask = at_least(q.ndim, mask if mask.dtype == bool else rounded(mask, q.dtype))
        require_shape(shape_of(mask), (*heads, q.shape[-2], k.shape[-2]), ValueError, message, 1)
    result_shape = (*heads, q.shape[-2], v.shape[-1])
    if enable_gqa:
        q, k, v = _in_groups(q, groups, size), zt.expand_dims(k, -3), zt.expand_dims(v, -3)
        if mask is not None and known_shape(mask)[-3] == 1:
            mask = zt.expand_dims(mask, -3)
        elif mask is not None:
            mask = zt.broadcast_to(mask, with_length(shape_of(mask), mask.ndim - 3, heads[-1]))
            mask = _in_groups(mask, groups, size)
    scale = scale if scale is None else as_real(scale, "scale")
    y = _attention(q, k, v, *[mask] * (mask is not None), is_causal=bool(is_causal), scale=scale)[0]
    return rounded(zt.reshape(y, result_shape) if enable_gqa else y, dtype)
