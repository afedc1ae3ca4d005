"""Where zt.nn works in another way on a GPU: slabs, blocks, and special cases in ops."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from ztensor._nn import attention_on_cuda, convolution_on_cuda

pytestmark = pytest.mark.usefixtures("cuda")


def assert_as_on_the_cpu(lib, name, dout, *operands, ulps=0, **options):
    def outcome(own):
        op, kernel = (getattr(module, name) for module in (own.nn, own.backward))
        return op(*operands, **options), kernel(dout, *operands, **options)

    assert_same(outcome(lib), outcome(zt), ulps)


@pytest.mark.parametrize("size", [1, 100, 500, 2000])
@pytest.mark.parametrize(
    ("x", "weight", "options"),
    [
        ((3, 4, 5, 4), (6, 2, 3, 2), {"stride": (2, 1), "padding": (1, 0), "groups": 2}),
        ((2, 3, 7), (3, 1, 2), {"dilation": 2, "padding": 5, "stride": 2, "groups": 3}),
        ((1, 2, 3, 2, 4), (2, 2, 2, 1, 3), {"padding": "same"}),
        ((2, 9, 3, 2), (4, 9, 1, 1), {}),
    ],
)
def test_a_convolution_in_slabs(lib, monkeypatch, rng, size, x, weight, options):
    monkeypatch.setattr(convolution_on_cuda, "SLAB_SIZE", size)
    name = f"conv{len(x) - 2}d"
    operands = [rng.integers(-4, 5, shape).astype("float32") for shape in (x, weight, weight[0])]
    dout = rng.integers(-4, 5, getattr(zt.nn, name)(*operands, **options).shape).astype("float32")
    assert_as_on_the_cpu(lib, name, dout, *operands, **options)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("mask_shape", [None, (2, 8, 7), (7,), (8, 1)], ids=str)
def test_attention_in_blocks(lib, monkeypatch, rng, mask_shape, is_causal):
    monkeypatch.setattr(attention_on_cuda, "BLOCK_SIZE", 2 * 3 * 7)
    monkeypatch.setattr(attention_on_cuda, "FEWEST_QUERIES", 1)
    dout, *operands = (rng.normal(size=s) for s in [(2, 8, 3), (8, 4), (7, 4), (2, 7, 3)])
    if mask_shape:
        operands.append(np.where(rng.random(mask_shape) < 0.3, -np.inf, rng.random(mask_shape)))
    name, options = "scaled_dot_product_attention", {"is_causal": is_causal}
    got, want = (
        (
            getattr(own.nn, name)(*operands, **options),
            *getattr(own.backward, name)(dout, *operands, **options)[: len(operands)],
        )
        for own in (lib, zt)
    )
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, 0, 1e-14, strict=True)


@pytest.mark.parametrize("junk", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("spoiled", range(4))
def test_what_attention_hides_may_hold_anything(lib, rng, junk, spoiled):
    arrays, mask = rng.normal(size=(4, 5, 3)), np.ones((5, 5), bool)
    mask[2] = mask[:, 2] = False
    arrays[spoiled, 2] = junk
    assert_as_on_the_cpu(lib, "scaled_dot_product_attention", *arrays, mask, ulps=16)


def test_infinite_values_reach_the_queries_that_see_them(lib):
    q, v = np.ones((3, 1)), np.array([[1, 1], [np.inf, -np.inf], [-np.inf, 1]])
    y = lib.nn.scaled_dot_product_attention(q, q, v, is_causal=True)
    assert_same(y, np.array([[1, 1], [np.inf, -np.inf], [np.nan, -np.inf]]))


@pytest.mark.parametrize(
    ("dtype", "mean", "exponent"),
    [("float32", 1e5, 0), ("float32", 2, 120), ("float64", 2, 1000), ("float64", 1e9, -900)],
)
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm", "normalize"])
def test_norms_of_extreme_sets_and_an_unused_one(lib, rng, name, dtype, mean, exponent):
    x, dout = rng.normal(size=(2, 3, 20)).astype(dtype)
    x = np.ldexp(x + mean, exponent)
    x[1, 2], dout[1] = np.nan, 0
    weighted = {"normalized_shape": 20, "weight": dout[0]}
    options = {} if name == "normalize" else weighted
    assert_as_on_the_cpu(lib, name, dout, x, ulps=16, eps=0.0, **options)


def test_normalize_below_eps(lib, rng):
    assert_as_on_the_cpu(lib, "normalize", *rng.random((2, 3, 4)), ulps=1, eps=4.0)


def test_ignored_and_unused_samples_may_hold_anything(lib, rng):
    x, labels, dout = rng.normal(size=(3, 4)), np.array([-100, 1, 2]), np.array([1.0, 0, 1])
    x[:2] = np.nan
    assert_as_on_the_cpu(lib, "cross_entropy", dout, x, labels, ulps=8, reduction="none")


LAYERS = {
    "conv1d": lambda x, w: zt.nn.conv1d(x, w, w[:, 0, 0], stride=2),
    "conv_transpose1d": lambda x, w: zt.nn.conv_transpose1d(x, w, stride=2),
    "pools": lambda x, w: zt.nn.avg_pool1d(zt.nn.max_pool1d(x, 2, 1), 2) * w[0, 0, 0],
    "interpolate": lambda x, w: zt.nn.interpolate(x, 7, mode="linear") * w[0, 0, 0],
    "group_norm": lambda x, w: zt.nn.group_norm(x, 1, w[0, 0]),
    "cross_entropy": lambda x, w: zt.nn.cross_entropy(x, x * x, w[0, 0] ** 2, label_smoothing=0.1),
    "attention": lambda x, w: zt.nn.scaled_dot_product_attention(w, w, x, is_causal=True),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("wrap", [lambda f: f, zt.jit], ids=["eager", "jit"])
def test_batches_of_gradients_and_tangents(rng, name, wrap):
    gradient = zt.grad(lambda x, w: zt.sum(zt.sin(LAYERS[name](x, w))), (0, 1))

    def step(x, w):
        return *gradient(x, w), zt.jvp(LAYERS[name], (x, w), (x * x, w * w))[1]

    x, w = rng.normal(size=(3, 2, 2, 5)), rng.normal(size=(3, 2, 2, 2))
    got = wrap(zt.vmap(step))(*(zt.tensor(y, device="cuda") for y in (x, w)))
    for ours, theirs in zip(got, zt.vmap(step)(x, w), strict=True):
        assert ours.device == "cuda"
        np.testing.assert_allclose(ours.numpy(), theirs, 1e-11, 1e-12)
