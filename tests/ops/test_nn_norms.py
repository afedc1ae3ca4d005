"""What the norms promise beyond their specs: accuracy, range, statistics and errors."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from support.specs import normalization as reference

DTYPES = pytest.mark.parametrize("dtype", ["float32", "float64"])


def exact_scores(x, axes):
    deviations = x.astype(np.longdouble) - x.flat[0]
    deviations -= deviations.mean(axes, keepdims=True)
    return deviations / np.sqrt((deviations**2).mean(axes, keepdims=True))


@DTYPES
@pytest.mark.parametrize("length", [3, 33, 1025, 100_003])
@pytest.mark.parametrize("mean", [0, 0.9, 3, 1e5])
def test_a_large_mean_costs_no_digits(isa, rng, dtype, length, mean):
    x = (mean + rng.normal(size=(2, length))).astype(dtype)
    assert_same(zt.nn.layer_norm(x, length, eps=0), exact_scores(x, -1).astype(dtype), 4)


@DTYPES
@pytest.mark.parametrize("shape", [(3000, 3), (300, 3, 5), (40, 3, 70)])
def test_batch_norm_and_its_gradients_over_many_samples(rng, dtype, shape):
    x, dout = (rng.normal(mean, 1, shape).astype(dtype) for mean in (1e4, 1))
    weight, axes = np.array([1, 2, 3], dtype), (0, *range(2, x.ndim))
    z, column = exact_scores(x, axes), reference.by_channel(weight, x, 1)
    arguments = (x, None, None, weight, 0 * weight, True, 0.1, 0.0)
    assert_same(zt.nn.batch_norm(*arguments), (z * column).astype(dtype), 4)
    dx, _, _, dweight, dbias = zt.backward.batch_norm(dout, *arguments)
    g = dout.astype(np.longdouble) * column
    want = g - g.mean(axes, keepdims=True) - z * (g * z).mean(axes, keepdims=True)
    assert_same(dx, (want / x.astype(np.longdouble).std(axes, keepdims=True)).astype(dtype), 8)
    assert_same(dbias, dout.sum(axes, np.longdouble).astype(dtype), 4)
    error = abs(dweight - (dout * z).sum(axes)) / abs(dout * z).sum(axes)
    assert error.max() < np.finfo(dtype).eps


@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [("float32", 125), ("float32", -120), ("float64", 1020), ("float64", -1000)],
)
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm", "normalize"])
def test_squares_may_leave_the_range(rng, name, dtype, exponent):
    x, dout = rng.uniform(1, 3, (2, 2, 50)).astype(dtype)
    options = {"eps": 0.0} | ({} if name == "normalize" else {"normalized_shape": 50})

    def norm(x):
        return getattr(zt.nn, name)(x, **options)

    def derivatives(x, unit):
        return zt.vjp(norm, x)[1](dout)[0] * unit, zt.jvp(norm, (x,), (dout * unit,))[1]

    unit = np.ldexp(np.ones((), dtype), exponent)
    assert_same(norm(x * unit), norm(x), 2)
    assert_same(derivatives(x * unit, unit), derivatives(x, 1), 32)


@DTYPES
def test_a_constant_gives_the_bias_exactly(lib, dtype):
    for value in (0, 0.1, 12345.678, 1e30):
        x, bias = np.full((2, 77), value, dtype), np.arange(77, dtype=dtype)
        assert_same(lib.nn.layer_norm(x, 77, None, bias), np.stack([bias, bias]))


@pytest.mark.parametrize("spoiler", [np.nan, np.inf])
def test_an_unused_row_spoils_nothing(rng, spoiler):
    x, weight = rng.normal(size=(3, 5)), rng.normal(size=5)
    x[1, 2] = spoiler
    assert np.isnan(zt.nn.layer_norm(x, 5)).all(-1).tolist() == [False, True, False]

    def loss(x, weight):
        return zt.sum(zt.nn.layer_norm(x, 5, weight)[[0, -1]] ** 3)

    dx, dweight = zt.grad(loss, (0, 1))(x, weight)
    assert not dx[1].any()
    assert_same((dx[::2], dweight), zt.grad(loss, (0, 1))(x[::2], weight), 4)


def test_running_statistics_are_returned_and_not_changed(lib, rng):
    x, mean, variance = rng.normal(size=(6, 2)), np.zeros(2), np.ones(2)
    _, *new = lib.nn.batch_norm(x, mean, variance, training=True)
    np.testing.assert_allclose(new, [0.1 * x.mean(0), 0.9 + 0.1 * x.var(0, ddof=1)], 0, 4e-16)
    assert (mean.tolist(), variance.tolist()) == ([0, 0], [1, 1])


def test_one_program_serves_empty_and_full_batches(rng):
    def step(x, mean, variance):
        return zt.nn.batch_norm(x, mean, variance, training=True)

    statistics = rng.uniform(1, 2, (2, 3))
    program = zt.program(step, zt.Spec((None, 3, None), "float64"), *[zt.Spec((3,), "float64")] * 2)
    for shape in [(0, 3, 4), (2, 3, 0), (2, 3, 4), (2, 3, 40)]:
        x = rng.normal(size=shape)
        assert_same(program(x, *statistics), step(x, *statistics))
        assert x.size or np.array_equal(program(x, *statistics)[1:], statistics)


def test_hessians_agree_with_the_formula(rng):
    x, weight = rng.normal(size=(2, 4)), rng.normal(size=4)

    def plain(x):
        deviations = x - x.mean(-1, keepdims=True)
        return deviations / zt.sqrt((deviations**2).mean(-1, keepdims=True) + 1e-5) * weight

    got = zt.hessian(lambda x: zt.sum(zt.nn.layer_norm(x, 4, weight) ** 3))(x)
    assert_same(got, zt.hessian(lambda x: zt.sum(plain(x) ** 3))(x), 256)


@pytest.mark.parametrize("dim", [0, 1])
def test_normalize_is_linear_below_eps(dim):
    zeros, ones = np.zeros((2, 3)), np.ones((2, 3))
    assert_same(zt.nn.normalize(zeros, dim=dim), zeros)
    assert_same(zt.backward.normalize(ones, zeros, dim=dim, eps=0.25), 4 * ones)
    assert_same(zt.jvp(lambda x: zt.nn.normalize(x, 2, dim, 0.25), (zeros,), (ones,))[1], 4 * ones)


X = np.ones((2, 4, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: zt.nn.layer_norm(X, 4), r"layer_norm: .*ends in \(3,\).*\(4,\)"),
        (lambda: zt.nn.layer_norm(X[:0], (1, 2, 4, 3)), "must end in normalized_shape"),
        (lambda: zt.nn.layer_norm(X, ()), "at least one length"),
        (lambda: zt.nn.rms_norm(X, 3, np.ones(1)), r"rms_norm: weight has shape \(1,\)"),
        (lambda: zt.nn.layer_norm(X, 3, eps=-1), "eps must not be negative"),
        (lambda: zt.nn.group_norm(X[:0], 3), "does not divide the channels"),
        (lambda: zt.nn.normalize(X[:0], np.nan), "p must be finite"),
        (lambda: zt.nn.group_norm(X, 0), "num_groups must be positive"),
        (lambda: zt.nn.instance_norm(X[0]), "samples, channels, positions"),
        (lambda: zt.nn.batch_norm(X, None, None), "needed unless training"),
        (lambda: zt.nn.batch_norm(X, np.ones(4), None, training=True), "both be given"),
        (lambda: zt.nn.batch_norm(X[:1, :, 0], None, None, training=True), "more than one value"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
