"""Attention on a GPU, in ops: a block of queries at a time, for all heads together.

It has the results and special cases of csrc/cpu/kernels/float/attention.c, and like that computes
the scores again for the gradients. The mask may be None, and `scale` is a number.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._composites.lengths import positions
from .._core.levels import as_tensor
from .._primitives.derivatives import sum_like

# A block has this many scores, unless that would leave it too few queries for a fast product.
BLOCK_SIZE, FEWEST_QUERIES = 2**25, 32


def _blocks(query: Any, key: Any, value: Any, is_causal: bool) -> list[tuple[slice, slice]]:
    """The queries of each, and the keys that they may see."""
    heads = math.prod(np.broadcast_shapes(*(x.shape[:-2] for x in (query, key, value))))
    queries, keys = query.shape[-2], key.shape[-2]
    step = max(BLOCK_SIZE // (heads * keys), FEWEST_QUERIES)
    bounds = ((first, min(first + step, queries)) for first in range(0, queries, step))
    return [(slice(a, b), slice(0, min(b, keys) if is_causal else keys)) for a, b in bounds]


def _in_mask(mask: Any, rows: slice, keys: slice) -> tuple[Any, ...]:
    return ..., rows if mask.shape[-2] > 1 else slice(None), keys


def _scores(
    query: Any, key: Any, mask: Any, rows: slice, keys: slice, is_causal: bool, scale: float
) -> Any:
    """With -inf where a key is hidden."""
    scores = query[..., rows, :] * scale @ key[..., keys, :].mT
    is_seen = None
    if mask is not None:
        is_seen = part = mask[_in_mask(mask, rows, keys)]
        if mask.dtype != bool:
            is_seen, scores = part != -math.inf, scores + part
    if is_causal:
        is_past = positions(0, keys.stop, key) <= positions(rows.start, rows.stop, key)[:, None]
        is_seen = is_past if is_seen is None else is_seen & is_past
    return scores if is_seen is None else zt.where(is_seen, scores, -math.inf)


def _terms(scores: Any, peaks: Any) -> Any:
    return zt.exp(scores - zt.where(peaks == -math.inf, 0, peaks))


def _finite_part(x: Any) -> Any:
    return zt.where(zt.isfinite(x), x, 0)


def _signs_of_the_rest(x: Any) -> Any:
    """Ones for +inf, and beside those for -inf. NaN is both."""
    return zt.astype(zt.concat([~(x < math.inf), ~(x > -math.inf)], -1), x.dtype)


def _seen_rest(scores: Any, signs: Any) -> Any:
    """The sum of the non-finite values that each query sees, or 0."""
    limits = zt.where(zt.astype(scores != -math.inf, signs.dtype) @ signs > 0, math.inf, 0)
    width = signs.shape[-1] // 2
    return zt.astype(limits[..., :width] - limits[..., width:], signs.dtype)


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 else zt.concat(parts, -2)


def values(
    query: Any, key: Any, value: Any, mask: Any, is_causal: bool, scale: float
) -> tuple[Any, ...]:
    """The result, and each query's greatest score and sum(exp(score - peak))."""
    signs = None
    if mask is not None or is_causal:  # a weight of 0 would not hide a NaN or an infinity
        value, signs = _finite_part(value), _signs_of_the_rest(value)
    found = []
    for rows, keys in _blocks(query, key, value, is_causal):
        scores = _scores(query, key, mask, rows, keys, is_causal, scale)
        peaks = zt.max(scores, -1, keepdims=True)
        terms = _terms(scores, peaks)
        totals = zt.sum(terms, -1, keepdims=True)
        y = zt.where(totals == 0, 0, terms @ value[..., keys, :] / totals)
        y = y if signs is None else y + _seen_rest(scores, signs[..., keys, :])
        shape = (*y.shape[:-1], 1)
        found.append(
            [y, *(x if x.shape == shape else +zt.broadcast_to(x, shape) for x in (peaks, totals))]
        )
    return tuple(map(_joined, zip(*found, strict=True)))


def gradients(
    dout: Any, saved: Any, wanted: Sequence[int], operands: Any, is_causal: bool, scale: float
) -> list[Any]:
    """With p the probabilities, and dp = dout value', dscores = p dp - p sum(p dp)."""
    query, key, value, mask = operands
    _, peaks, totals = saved
    # Not even the NaNs of a query reach a gradient if it sees no key, or its dout is 0.
    is_idle = zt.all(dout == 0, -1, keepdims=True) | (totals == 0)
    dout, active = zt.where(is_idle, 0, dout), zt.where(is_idle, 0, query * scale)
    # A key that is not finite is either hidden from a query, or has made its dscores NaN.
    finite_keys = _finite_part(key) * scale
    found = {i: zt.zeros_like(operands[i]) for i in wanted}

    def add(i: int, index: Any, terms: Any) -> None:
        old = found[i][index]
        found[i][index] = old + (
            terms if terms.shape == old.shape else as_tensor(sum_like(terms, old))
        )

    for rows, keys in _blocks(query, key, value, is_causal):
        own, seen = (..., rows, slice(None)), (..., keys, slice(None))
        scores = _scores(query, key, mask, rows, keys, is_causal, scale)
        is_out = is_idle[own] | (scores == -math.inf)
        p = zt.where(is_out, 0, _terms(scores, peaks[own]) / totals[own])
        if 2 in wanted:
            add(2, seen, p.mT @ dout[own])
        if {*wanted} == {2}:
            continue
        dscores = zt.where(is_out, 0, p * (dout[own] @ value[seen].mT))
        dscores = zt.where(is_out, 0, dscores - p * zt.sum(dscores, -1, keepdims=True))
        if 0 in wanted:
            add(0, own, dscores @ finite_keys[seen])
        if 1 in wanted:
            add(1, seen, dscores.mT @ active[own])
        if 3 in wanted:
            add(3, _in_mask(mask, rows, keys), dscores)
    return [found[i] for i in wanted]
