"""The convolutions of zt.nn over many geometries, and what the generic tests cannot know."""

import functools

import numpy as np
import pytest

import ztensor as zt
from support import ISAS, assert_same, using_isa, using_threads, windows


def whole_numbers(rng, shape, dtype):
    """Sums of their products are exact, so that one misplaced term shows."""
    return rng.integers(-4, 5, shape).astype(dtype)


def check(lib, rng, x_shape, w_shape, dtype, **options):
    """The value against the reference, and each gradient by the identity of adjoints."""
    op = f"conv{len(x_shape) - 2}d"
    x, w, dx, dw = (whole_numbers(rng, shape, dtype) for shape in (x_shape, w_shape) * 2)
    bias = whole_numbers(rng, w_shape[0], dtype)
    want = windows.convolution(x, w, bias, **options).astype(dtype)
    dout = whole_numbers(rng, want.shape, dtype)
    slopes = [np.vdot(dout, windows.convolution(*pair, **options)) for pair in ((dx, w), (x, dw))]
    for isa in ISAS if lib is zt else ISAS[:1]:
        with using_isa(isa):
            assert_same(getattr(lib.nn, op)(x, w, bias, **options), want)
            gradients = getattr(lib.backward, op)(dout, x, w, **options)
        pairs = zip(gradients[:2], (dx, dw), strict=True)
        assert [np.vdot(g, d.astype(float)) for g, d in pairs] == slopes, (
            x_shape,
            w_shape,
            options,
        )


def random_geometry(rng):
    rank = rng.integers(1, 4)
    taps, stride, dilation = rng.choice([1, 1, 2, 2, 3, 4], (3, rank))
    padding = rng.choice([0, 0, 1, 2, 5], rank)
    lengths = np.maximum((taps - 1) * dilation + 1 - 2 * padding, 1)
    lengths += rng.integers(0, [70, 20, 6][rank - 1], rank) * (rng.random(rank) < 0.8)
    images, groups, channels, filters = rng.integers(1, 4), *rng.choice([1, 1, 2, 3, 5], 3)
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    options = {name: value.tolist() for name, value in options.items()}
    return (images, groups * channels, *lengths), (groups * filters, channels, *taps), options


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_random_geometries(lib, dtype):
    rng = np.random.default_rng(len(dtype) + np.dtype(dtype).itemsize)
    for _ in range(150 if lib is zt else 30):
        x_shape, w_shape, options = random_geometry(rng)
        check(lib, rng, x_shape, w_shape, dtype, **options)


def test_random_transposed_geometries(lib):
    rng = np.random.default_rng(2)
    for _ in range(150 if lib is zt else 30):
        x_shape, w_shape, options = random_geometry(rng)
        rank, limits = len(x_shape) - 2, np.maximum(options["stride"], options["dilation"])
        options |= {"output_padding": rng.integers(limits), "padding": rng.integers(0, 2, rank)}
        y = whole_numbers(rng, (x_shape[0], w_shape[0], *rng.integers(2, 9, rank)), float)
        w, bias = whole_numbers(rng, w_shape, float), whole_numbers(rng, x_shape[1], float)
        got = getattr(lib.nn, f"conv_transpose{rank}d")(y, w, bias, **options)
        assert_same(got, windows.transposed(y, w, bias, **options))


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "options"),
    [
        ((2, 35, 5, 5), (270, 35, 3, 3), {}),  # several blocks of filters and of terms
        ((2, 270, 3, 4), (5, 270, 2, 1), {"padding": 1}),
        ((23, 2, 7, 7), (4, 2, 3, 3), {"padding": 1}),  # tiles of several images, the last short
        ((19, 3, 7, 7), (3, 1, 3, 3), {"padding": 1, "groups": 3}),
        ((3, 2, 67, 61), (4, 2, 3, 3), {"padding": "same"}),  # bands, and several subtotals
        ((2, 2, 101, 97), (4, 1, 4, 4), {"padding": "same", "groups": 2}),
        ((1, 1, 3, 3701), (4, 1, 2, 3), {"stride": (1, 2)}),  # rows in pieces
        ((1, 1, 20011), (1, 1, 33), {"padding": 40}),
        ((1, 2, 5, 50, 45), (4, 2, 2, 2, 2), {"stride": (2, 1, 1)}),
        ((1, 1, 30, 30), (5, 1, 21, 21), {"padding": "valid"}),  # a block within one channel
        ((2, 4, 9, 6), (5, 4, 3, 1), {"padding": (1, 0)}),  # axes that merge
        ((1, 2, 1003), (4, 2, 3), {"dilation": 500}),
        ((1, 3, 32, 32), (8, 3, 16, 16), {"stride": 16}),
    ],
)
def test_every_way_of_cutting_the_work(x_shape, w_shape, options):
    check(zt, np.random.default_rng(0), x_shape, w_shape, "float32", **options)


@pytest.mark.parametrize("groups", [1, 6])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bits_depend_on_no_instruction_set_or_thread_count(dtype, groups):
    rng = np.random.default_rng(0)
    shapes = (5, 6, 45, 43), (5, 6, 45, 43), (6, 6 // groups, 3, 3)
    dout, x, w = (rng.normal(size=shape).astype(dtype) for shape in shapes)

    def outcome():
        options = {"padding": 1, "groups": groups}
        return zt.nn.conv2d(x, w, **options), zt.backward.conv2d(dout, x, w, **options)[:2]

    want = outcome()
    for threads, isa in enumerate(ISAS, 2):
        with using_isa(isa), using_threads(threads):
            assert_same(outcome(), want)


@pytest.mark.parametrize("filters", [1, 4])
def test_nan_reaches_only_what_depends_on_it(lib, filters):
    x, w = np.ones((2, 1, 5, 5)), np.ones((filters, 1, 3, 3))
    x[0, 0, 4, 4] = np.nan
    y = lib.nn.conv2d(x, w)
    assert_same(y, windows.convolution(x, w))
    dw = lib.backward.conv2d(np.ones_like(y), x, w, wrt=1)
    assert np.argwhere(np.isnan(dw[0, 0])).tolist() == [[2, 2]]


@pytest.mark.parametrize("transform", [lambda f: f, zt.jit])
def test_an_image_that_is_left_out_cannot_poison_the_gradient(transform):
    x, w = np.arange(12.0).reshape(3, 1, 4), np.ones((2, 1, 2))
    gradient = transform(zt.grad(lambda w, x: zt.sum(zt.nn.conv1d(x, w, w[:, 0, 0])[:2])))
    want = gradient(w, x)
    x[2] = np.nan
    assert_same(gradient(w, x), want)


def test_a_long_sum_for_the_weights_keeps_its_digits():
    x = np.full((16, 1, 256, 256), 0.1, "float32")
    for filters in (1, 4):
        dw = zt.backward.conv2d(1.0, x, np.ones((filters, 1, 1, 1), "float32"), wrt=1)
        np.testing.assert_allclose(dw, x.sum(dtype=float), rtol=1e-5)


def test_gradients_by_example_in_nested_batches():
    rng = np.random.default_rng(0)
    x, w = whole_numbers(rng, (2, 3, 2, 5), float), whole_numbers(rng, (2, 4, 2, 2), float)
    gradient = zt.grad(lambda w, x: zt.sum(zt.nn.conv1d(x, w, stride=2) ** 2))
    want = [[gradient(own, example) for example in part] for own, part in zip(w, x, strict=True)]
    assert_same(zt.vmap(zt.vmap(gradient, (None, 0)))(w, x), np.array(want))


def test_unknown_lengths_stay_unknown():
    x, w = zt.Spec((None, 4, None, 9), "float32"), zt.Spec((6, 2, 3, 3), "float32")
    assert zt.nn.conv2d(x, w, stride=2, groups=2) == zt.Spec((None, 6, None, 4), "float32")
    layer = functools.partial(zt.nn.conv2d, stride=2, groups=2)
    program, weight = zt.program(layer, x, w), np.ones(w.shape, "float32")
    for shape in [(0, 4, 3, 9), (2, 4, 8, 9)]:
        images = np.ones(shape, "float32")
        assert_same(program(images, weight), layer(images, weight))
    with pytest.raises(ValueError, match="does not fit axis 2"):
        program(np.ones((1, 4, 2, 9), "float32"), weight)


X, W = np.ones((0, 4, 5, 5)), np.ones((4, 4, 3, 3))


@pytest.mark.parametrize(
    ("name", "operands", "options", "error", "message"),
    [
        ("conv2d", (X[:, :3], W), {}, ValueError, "input has 3 channels, but .* takes 4"),
        ("conv2d", (X, W[:, :1]), {"groups": 3}, ValueError, "groups does not divide"),
        ("conv2d", (X, W, np.ones(3)), {}, ValueError, r"bias has the shape \(3,\)"),
        ("conv2d", (X, W), {"dilation": 3}, ValueError, "span 7 does not fit axis 2"),
        ("conv2d", (X, W[..., :0]), {}, ValueError, "empty window"),
        ("conv2d", (X, W), {"stride": 0}, ValueError, "stride must be at least 1"),
        ("conv2d", (X, W), {"stride": 1.0}, TypeError, "stride must be an integer"),
        ("conv2d", (X, W), {"padding": (1, 1, 1)}, ValueError, "one number or have 2"),
        ("conv2d", (X, W), {"padding": "full"}, ValueError, "'same' or 'valid'"),
        ("conv2d", (X, W), {"padding": "same", "stride": 2}, ValueError, "a stride of 1"),
        ("conv2d", (X, W * 1j), {}, TypeError, "weight must be real"),
        ("conv1d", (X, W), {}, ValueError, "input must have 3 axes, or 2"),
        ("conv3d", (X, W), {}, ValueError, "weight must have 5 axes"),
        ("conv_transpose2d", (X, W), {"output_padding": 1}, ValueError, "below the stride"),
        ("conv_transpose2d", (X, W), {"padding": 4}, ValueError, "negative length"),
        ("linear", (X, np.ones((2, 4))), {}, ValueError, r"are not \(..., n\) and \(m, n\)"),
        ("linear", (X, np.ones((2, 5)), np.ones(3)), {}, ValueError, "bias has the shape"),
        ("unfold", (X,), {"kernel_size": 6}, ValueError, "does not fit"),
    ],
)
def test_bad_arguments_are_refused_on_an_empty_batch_too(name, operands, options, error, message):
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        getattr(zt.nn, name)(*operands, **options)
