"""The pooling of zt.nn over many geometries, and its ties, infinities and errors."""

import numpy as np
import pytest

import ztensor as zt
from support import ISAS, assert_same, using_isa, windows


def check(lib, name, x, **options):
    """The value against the reference, and the gradient by the identity of adjoints."""
    rank, rng = x.ndim - 2, np.random.default_rng(0)
    op, backward = (getattr(module, f"{name}{rank}d") for module in (lib.nn, lib.backward))
    want = getattr(windows, name)(rank, x, **options).astype(x.dtype)
    dout = rng.integers(1, 5, want.shape).astype(x.dtype)
    for isa in ISAS if lib is zt else ISAS[:1]:
        with using_isa(isa):
            assert_same(op(x, **options), want, 0 if "max" in name else 1)
            if "max" in name:
                both = getattr(windows, name)(rank, x, return_indices=True, **options)
                assert_same(op(x, return_indices=True, **options), both)
    gradient = backward(dout, x, **options)
    if "max" in name:
        planes = np.zeros((*x.shape[:2], x[0, 0].size), x.dtype)
        np.add.at(planes, (*np.indices(want.shape)[:2], both[1]), dout)
        assert_same(gradient, planes.reshape(x.shape))
    else:
        dx = rng.random(x.shape)
        slope = np.vdot(dout, getattr(windows, name)(rank, dx, **options))
        np.testing.assert_allclose(np.vdot(gradient, dx), slope, rtol=1e-6)


@pytest.mark.parametrize("name", ["max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool"])
def test_random_geometries_with_many_ties(lib, name):
    rng = np.random.default_rng(len(name))
    for _ in range(60):
        rank = rng.integers(1, 4)
        taps, stride, dilation = rng.integers(1, 4, (3, rank))
        lengths = (taps - 1) * dilation + rng.integers(1, [60, 18, 4][rank - 1], rank)
        options = {"kernel_size": taps, "stride": stride, "padding": rng.integers(taps // 2 + 1)}
        options["ceil_mode"] = rng.random() < 0.5
        if name == "max_pool":
            options["dilation"] = dilation
        elif name == "avg_pool":
            options["count_include_pad"] = rng.random() < 0.5
            options["divisor_override"] = 3 if rng.random() < 0.2 else None
        else:
            options = {"output_size": rng.integers(1, 7, rank)}
        x = rng.integers(-9, 0, (2, 3, *lengths)).astype(rng.choice(["float32", "float64"]))
        check(lib, name, x, **options)


@pytest.mark.parametrize("shape", [(1, 2, 4500), (1, 1, 75, 70), (9, 11, 10, 10)])
def test_maxima_in_several_tiles(shape):
    x = np.random.default_rng(0).normal(size=shape).astype("float32")
    check(zt, "max_pool", x, kernel_size=3, stride=2, padding=1)


@pytest.mark.parametrize("length", [2, 40])
def test_padding_loses_even_to_minus_infinity(lib, length):
    check(lib, "max_pool", np.full((1, 1, 3, length), -np.inf), kernel_size=3, stride=1, padding=1)


@pytest.mark.parametrize("length", [4, 40])
def test_nan_is_the_maximum_wherever_it_stands(lib, length):
    x = np.arange(2.0 * length).reshape(2, 1, length)
    x[0, 0, 0] = x[1, 0, 3] = np.nan
    check(lib, "max_pool", x, kernel_size=2)


@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
@pytest.mark.parametrize("width", [8, 37, 150])
def test_wide_windows(lib, rng, name, width):
    x = rng.integers(-9, 0, (1, 3, 3, 160)).astype("float32")
    check(lib, name, x, kernel_size=(2, width), stride=(1, 29), padding=(1, 3))
    x[0, 0, 0, [5, 6]] = np.nan
    assert_same(*(own.nn.adaptive_max_pool2d(x, 1, True) for own in (lib, zt)))


def test_a_mean_neither_overflows_nor_drifts(lib):
    x = np.full((1, 500, 500), 3e38, "float32")
    assert_same(lib.nn.adaptive_avg_pool2d(x, 1), x[:, :1, :1])


def test_windows_over_an_empty_axis(lib):
    x = np.ones((2, 0))
    assert_same(lib.nn.adaptive_avg_pool1d(x, 1), np.full((2, 1), np.nan))
    assert_same(lib.nn.avg_pool1d(x, 2, padding=1), np.zeros((2, 1)))
    assert_same(lib.nn.adaptive_max_pool1d(x, 0), x)


def test_an_element_that_loses_cannot_poison_the_gradient():
    gradient = zt.grad(lambda x: zt.sum(zt.nn.max_pool1d(zt.sqrt(x), 2)))
    assert gradient(np.array([[0.0, 4.0]])).tolist() == [[0, 0.25]]


X = np.ones((0, 2, 4, 4))


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("max_pool2d", (X, 5), ValueError, "span 5 does not fit axis 2"),
        ("max_pool2d", (X, 2, 1, 2), ValueError, "at most half"),
        ("max_pool2d", (X, 2, 1, 1, 5), ValueError, "only the padding"),
        ("max_pool2d", (X[..., :0], 2, 1, 1), ValueError, "only the padding"),
        ("max_pool2d", (X, 0), ValueError, "kernel_size must be at least 1"),
        ("max_pool1d", (X, 2), ValueError, "input must have 3 axes"),
        ("avg_pool2d", (X, 2, 2, 0, False, True, 0), ValueError, "divisor_override"),
        ("avg_pool2d", (X * 1j, 2), TypeError, "must be real"),
        ("adaptive_max_pool2d", (X[..., :0], 1), ValueError, "no maximum"),
        ("adaptive_avg_pool2d", (X, -1), ValueError, "output_size must not be negative"),
        ("adaptive_avg_pool2d", (X, (1, 2, 3)), ValueError, "one number or have 2"),
    ],
)
def test_bad_arguments_are_refused_on_an_empty_batch_too(name, arguments, error, message):
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        getattr(zt.nn, name)(*arguments)
