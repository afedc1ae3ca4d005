"""cross_entropy in each of its kernel's forms, at its limits, and with nothing to average."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from support.specs import classification as reference

# Few classes and many; positions that are too few to be strided, and classes that are too many.
SHAPES = [(37, 3), (37, 64), (5, 65), (3, 1100), (2, 5, 3), (2, 5, 37), (2, 256, 9), (2, 257, 9)]
EACH_FORM = pytest.mark.parametrize("shape", [(20, 5), (3, 100), (3, 5, 20)], ids=str)


def labels_for(x, label=0):
    return np.full((len(x), *x.shape[2:]), label)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_values_and_gradients(isa, rng, dtype, shape):
    x, weight = rng.normal(size=shape).astype(dtype), rng.uniform(1, 2, shape[1]).astype(dtype)
    labels = rng.integers(-1, shape[1], labels_for(x).shape)
    dout = rng.normal(size=labels.shape).astype(dtype)
    options = {"reduction": "none", "ignore_index": -1}
    for target, smoothing in [(labels, 0), (labels, 0.25), (rng.random(shape).astype(dtype), 0.25)]:

        def loss(x, target=target, smoothing=smoothing):
            return zt.nn.cross_entropy(x, target, weight, **options, label_smoothing=smoothing)

        wide = x.astype(np.longdouble)
        want = reference.cross_entropy(wide, target, weight, **options, label_smoothing=smoothing)
        assert_same(loss(x), want.astype(dtype), 8)
        # Forward mode does not use the kernel.
        v = rng.normal(size=shape).astype(dtype)
        terms = zt.vjp(loss, x)[1](dout)[0] * v
        error = abs(terms.sum(1) - dout * zt.jvp(loss, (x,), (v,))[1])
        assert error.max() < 32 * np.finfo(dtype).eps * abs(terms).sum(1).max()


@EACH_FORM
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_confident_sample_keeps_its_tiny_loss_and_gradient(lib, shape, dtype):
    x = np.full(shape, 1000, dtype)
    x[:, 0] += 60
    tiny = np.array((shape[1] - 1) * np.exp(-60.0), dtype)
    assert_same(lib.nn.cross_entropy(x, labels_for(x)), tiny, 4)
    dx = lib.backward.cross_entropy(1.0, x, labels_for(x), reduction="sum", wrt=0)
    assert_same(dx[:, 0], np.full_like(x[:, 0], -tiny), 4)


@EACH_FORM
def test_infinite_logits(lib, shape):
    x = np.zeros(shape)
    x[:, 2:] = -np.inf
    soft = (x == 0) / 2
    for target in (labels_for(x), soft):
        assert lib.nn.cross_entropy(x, target) == pytest.approx(np.log(2), rel=1e-15)
        assert not lib.backward.cross_entropy(1.0, x, target, wrt=0)[:, 2:].any()
    assert lib.nn.cross_entropy(x, labels_for(x, 2)) == np.inf
    x[:, 0] = np.inf
    assert lib.nn.cross_entropy(x, labels_for(x)) == 0
    for spoilt in (np.full(shape, np.inf), np.full(shape, -np.inf), np.where(x, 0, np.nan)):
        assert np.isnan(lib.nn.cross_entropy(spoilt, labels_for(x), reduction="none")).all()


@EACH_FORM
@pytest.mark.parametrize("name", ["cross_entropy", "nll_loss"])
def test_an_ignored_sample_may_hold_anything(rng, name, shape):
    loss, x = getattr(zt.nn, name), rng.normal(size=shape)
    labels = labels_for(x)
    x[0], labels[0] = np.nan, -100
    value, dx = zt.value_and_grad(loss)(x, labels)
    assert not dx[0].any()
    assert_same((value, dx[1:]), zt.value_and_grad(loss)(x[1:], labels[1:]), 4)


@pytest.mark.parametrize("name", ["cross_entropy", "nll_loss"])
@pytest.mark.parametrize("samples", [0, 2])
def test_a_mean_over_no_labels(name, samples):
    x, labels, weight = np.ones((samples, 3)), np.full(samples, -100), np.ones(3)
    assert np.isnan(getattr(zt.nn, name)(x, labels))
    assert getattr(zt.nn, name)(x, labels, weight, empty=7) == 7
    gradients = getattr(zt.backward, name)(1.0, x, labels, weight)
    assert_same(gradients, (0 * x, None, 0 * weight))


@pytest.mark.parametrize("label", [-1, 3, 2**40])
@pytest.mark.parametrize("wrap", [lambda f: f, zt.jit, zt.grad])
def test_a_label_out_of_range(label, wrap):
    loss = wrap(lambda x, labels: zt.nn.cross_entropy(x, labels))
    loss(np.ones((2, 3)), np.array([0, 1]))
    with pytest.raises(IndexError, match="out of range"):
        loss(np.ones((2, 3)), np.array([0, label]))


@pytest.mark.parametrize(
    ("target", "options", "error", "message"),
    [
        ([0, 1, 2], {}, ValueError, r"target has shape \(3,\).*\(2,\)"),
        ([0.0, 1.0], {}, TypeError, "target must be made of integers"),
        (np.ones((2, 1)), {}, ValueError, "as probabilities must have the input's"),
        ([0, 1], {"weight": [1.0]}, ValueError, "one element for each class"),
        ([0, 1], {"label_smoothing": 1.5}, ValueError, "from 0 to 1"),
        ([0, 1], {"reduction": "avg"}, ValueError, "reduction"),
    ],
)
def test_bad_arguments_are_named(target, options, error, message):
    with pytest.raises(error, match=f"cross_entropy: .*{message}"):
        zt.nn.cross_entropy(np.ones((2, 3)), target, **options)
