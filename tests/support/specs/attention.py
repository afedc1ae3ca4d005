import numpy as np

from .base import call
from .losses import layer


def attention(q, k, v, mask=None, is_causal=False, scale=None, enable_gqa=False):
    if enable_gqa:
        k, v = (np.repeat(x, q.shape[-3] // max(x.shape[-3], 1), -3) for x in (k, v))
    scores = q @ k.mT * (max(q.shape[-1], 1) ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    terms = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return terms / np.maximum(terms.sum(-1, keepdims=True), 1) @ v


def operands(make, *shapes):
    return [make(shape, -1, 1) for shape in shapes[:2]] + [
        make(shape, 1, 2) for shape in shapes[2:]
    ]


def calls(make):
    yield call(*operands(make, (3, 2), (4, 2), (4, 3)))
    yield call(*operands(make, (2, 1, 3, 2), (2, 4, 2), (4, 3), (3, 4)), is_causal=True, scale=0.5)
    mask = (make.rng.random((4, 3, 3)) < 0.7) & (np.arange(3) != 1)[:, None]
    yield call(*operands(make, (4, 3, 2), (2, 3, 2), (2, 3, 1)), mask, enable_gqa=True)
    yield call(*operands(make, (0, 5, 2), (1, 4, 2), (1, 4, 3)))
    yield call(*operands(make, (0, 2), (4, 2), (4, 3)))
    yield call(*operands(make, (3, 2), (0, 2), (0, 3), (3, 0)))
    yield call(*operands(make, (3, 0), (4, 0), (4, 3)))
    yield call(*operands(make, (3, 2), (4, 2), (4, 0)))


def large_calls(make):
    shapes = (2, 3, 110, 19), (2, 1, 205, 19), (2, 3, 205, 35)
    yield call(*operands(make, *shapes), is_causal=True)
    yield call(*operands(make, *shapes, (3, 110, 205)))


SPECS = [
    layer(
        "scaled_dot_product_attention",
        attention,
        calls,
        large_calls=large_calls,
        emulates_large_calls=False,
        has_cancelling_gradient=True,
    )
]
