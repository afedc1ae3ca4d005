"""Attention across the edges of its tiles, with queries that see nothing, and in little memory."""

import tracemalloc

import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from support.specs.attention import attention as reference

attend = zt.nn.scaled_dot_product_attention
gradients = zt.backward.scaled_dot_product_attention


def in_ops(q, k, v, bias, is_causal):
    scores = q @ k.mT / np.sqrt(q.shape[-1]) + bias
    is_seen = np.tri(*scores.shape[-2:], dtype=bool) | (not is_causal)
    return zt.softmax(zt.where(is_seen, scores, -np.inf)) @ v


@pytest.mark.parametrize(("queries", "keys"), [(1, 200), (49, 97), (100, 5), (150, 193)])
@pytest.mark.parametrize("mask_axes", ["hqk", "qk", "k", "hq1"])
@pytest.mark.parametrize("is_causal", [False, True])
def test_values_and_gradients(rng, queries, keys, mask_axes, is_causal):
    mask_shape = [{"h": 2, "q": queries, "k": keys, "1": 1}[axis] for axis in mask_axes]
    shapes = (2, queries, 5), (keys, 5), (2, keys, 19), mask_shape
    operands = [rng.normal(size=shape) for shape in shapes]
    want, pull = zt.vjp(lambda *xs: in_ops(*xs, is_causal), *operands)
    dout = rng.normal(size=want.shape)
    for dtype, tolerance in [("float64", 1e-13), ("float32", 5e-5)]:
        narrow = [x.astype(dtype) for x in operands]
        got = attend(*narrow, is_causal=is_causal), *gradients(dout, *narrow, is_causal=is_causal)
        for ours, theirs in zip(got, (want, *pull(dout)), strict=True):
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance)


def test_masks_that_hide_whole_tiles(isa, rng):
    q, k, v, dout = rng.normal(size=(4, 250, 4))
    causal, window = (
        np.tri(250, dtype=bool),
        np.tri(250, dtype=bool) & ~np.tri(250, k=-9, dtype=bool),
    )
    assert_same(attend(q, k, v, causal), attend(q, k, v, is_causal=True))
    assert_same(gradients(dout, q, k, v, causal), gradients(dout, q, k, v, is_causal=True))
    for mask in (window, window.T, np.where(window, 0, -np.inf)):
        assert_same(attend(q, k, v, mask), reference(q, k, v, mask), 16)


@pytest.mark.parametrize("is_additive", [False, True])
def test_a_query_that_sees_nothing_gives_zeros_and_adds_nothing(rng, is_additive):
    q, k, v, dout = rng.normal(size=(4, 6, 3))
    sees = np.arange(6) != 2
    mask = sees[:, None] & np.ones(6, bool)
    mask = np.where(mask, 0, -np.inf) if is_additive else mask
    tangent = zt.jvp(lambda q: attend(q, k, v, mask), (q,), (dout,))[1]
    hessian = zt.hessian(lambda q: zt.sum(attend(q, k, v, mask) ** 2))(q)
    assert np.isfinite(hessian).all()
    q[2] = dout[2] = np.nan
    dq, dk, dv, _ = gradients(dout, q, k, v, mask)
    assert not np.any([attend(q, k, v, mask)[2], dq[2], tangent[2]])
    assert_same((dq[sees], dk, dv, None), gradients(dout[sees], q[sees], k, v), 4)


def test_a_nan_reaches_only_the_queries_that_see_it(lib, rng):
    q, k, v = rng.normal(size=(3, 5, 2))
    k[3] = np.nan
    assert np.isnan(lib.nn.scaled_dot_product_attention(q, k, v, is_causal=True)).all(
        -1
    ).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("junk", [np.nan, np.inf])
@pytest.mark.parametrize("spoiled", [[1], [2], [1, 2]])
@pytest.mark.parametrize("hiding", ["bool", "additive", "causal", "both"])
def test_keys_and_values_that_no_query_sees_may_hold_anything(rng, junk, spoiled, hiding):
    clean = [rng.normal(size=(2, length, 3)) for length in (4, 6, 6)]
    is_real = np.arange(6) < np.array([4, 4 if hiding == "causal" else 2])[:, None, None]
    options = {
        "bool": {"attn_mask": is_real},
        "additive": {"attn_mask": np.where(is_real, 0, -np.inf)},
        "causal": {"is_causal": True},
        "both": {"attn_mask": is_real | ~np.tri(4, 6, dtype=bool), "is_causal": True},
    }[hiding]
    padded = [np.where(is_real.mT, x, junk) if i in spoiled else x for i, x in enumerate(clean)]

    def loss(*operands):
        return zt.sum(attend(*operands, **options) ** 2)

    def with_derivatives(*operands):
        return zt.jvp(zt.grad(loss, (0, 1, 2)), operands, tuple(clean))

    assert_same(attend(*padded, **options), attend(*clean, **options))
    assert_same(gradients(1.0, *padded, **options), gradients(1.0, *clean, **options))
    assert_same(with_derivatives(*padded), with_derivatives(*clean))


def test_fewer_key_heads_suggest_grouping():
    with pytest.raises(ValueError, match="need enable_gqa=True"):
        attend(np.ones((4, 3, 2)), np.ones((2, 3, 2)), np.ones((2, 3, 2)))


@pytest.mark.parametrize("filler", [np.nan, np.inf])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_key_and_a_value_change_no_bit_for_the_queries_that_do_not_see_them(
    lib, isa, rng, dtype, filler
):
    q, k, v = rng.normal(size=(3, 2, 110, 19)).astype(dtype)

    def outcome():
        op, kernel = (module.scaled_dot_product_attention for module in (lib.nn, lib.backward))
        return op(q, k, v, is_causal=True)[:, :100], kernel(q, q, k, v, is_causal=True)[0][:, :100]

    want = outcome()
    k[:, 100] = v[:, 100] = filler
    assert_same(outcome(), want)


def test_a_value_reaches_just_the_queries_that_see_it_however_small_its_weight(lib):
    q, k, v = np.ones((3, 60, 1))
    k[5], v[5] = -1e4, np.nan
    y = lib.nn.scaled_dot_product_attention(q, k, v, is_causal=True)
    assert np.isnan(y[:, 0]).tolist() == [i >= 5 for i in range(60)]


def test_huge_scores_and_masks(lib, rng):
    q, k, v = rng.normal(size=(3, 120, 4)).astype("float32")
    assert_same(lib.nn.scaled_dot_product_attention(q, k, v, scale=1e9), v[np.argmax(q @ k.T, -1)])
    lowest = np.full((120, 120), np.finfo("float32").min)
    np.testing.assert_allclose(
        lib.nn.scaled_dot_product_attention(q, k, v, lowest),
        np.tile(v.mean(0), (120, 1)),
        atol=1e-6,
    )
    np.testing.assert_allclose(
        lib.backward.scaled_dot_product_attention(1.0, q, k, v, lowest, wrt=2), 1, rtol=1e-5
    )


@pytest.mark.parametrize("wrap", [lambda f: f, zt.jit])
def test_no_array_of_all_scores_is_made(wrap):
    q, bias = np.ones((8, 600, 2), "float32"), np.zeros(600, "float32")
    step = wrap(zt.grad(lambda q, bias: zt.sum(attend(q, q, q, bias, is_causal=True)), (0, 1)))
    step(q[:, :5], bias[:5])
    tracemalloc.start()
    try:
        step(q, bias)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 600 * 600 * 4


def test_the_result_may_be_changed_before_the_backward_pass(rng):
    q, k, v = rng.normal(size=(3, 4, 2))
    y, pull = zt.vjp(attend, q, k, v)
    y[...] = 0
    assert_same(tuple(pull(v)), gradients(v, q, k, v)[:3])


def test_an_enormous_empty_result_costs_nothing():
    x = np.empty((2**40, 3, 0))
    assert attend(x, x, x).shape == gradients(1.0, x, x, x, wrt=0).shape == x.shape


X = np.ones((4, 3, 2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: attend(X, X, X, dropout_p=0.1), ValueError, "no random state"),
        (lambda: attend(X[0, 0], X, X), ValueError, "query must have at least 2 axes"),
        (lambda: attend(X[:0], X[:0, :, :1], X[:0]), ValueError, "2 elements, but a key has 1"),
        (lambda: attend(X, X, X[:, :2]), ValueError, "3 keys, but 2 values"),
        (lambda: attend(X, X[:2], X[:2]), ValueError, "leading axes do not broadcast"),
        (lambda: attend(X, X[:3], X[:3], enable_gqa=True), ValueError, "heads must divide"),
        (lambda: attend(X, X, X, np.ones((3, 2))), ValueError, r"attn_mask of shape \(3, 2\)"),
        (lambda: attend(X, X, X, np.ones((3, 3), int)), TypeError, "bool or floating"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=f"scaled_dot_product_attention: .*{message}"):
        call()
