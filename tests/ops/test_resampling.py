"""zt.nn's interpolate, grid_sample and their relatives, beyond what their specs show."""

import functools
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from support.specs import resampling as reference
from ztensor import nn

close = functools.partial(np.testing.assert_allclose, rtol=0, atol=1e-11)
IMAGE = np.ones((1, 1, 2, 3))
FILTERS = [
    *({"mode": mode} for mode in ("nearest", "nearest-exact", "area")),
    *(
        {"mode": mode} | {option: True}
        for mode in ("bilinear", "bicubic")
        for option in ("align_corners", "antialias", "recompute_scale_factor")
    ),
    {"mode": "bilinear"},
    {"mode": "bicubic"},
    {"mode": "lanczos", "antialias": True},
]


@pytest.mark.parametrize("options", FILTERS, ids=str)
def test_interpolate_and_its_adjoint_at_random_sizes(lib, options, rng):
    for _ in range(12):
        x = rng.normal(size=(2, 1, *rng.integers(2, 40, 2)))
        how = {"scale_factor": rng.uniform(0.5, 3, 2)}
        if rng.random() < 0.5 and "recompute_scale_factor" not in options:
            how = {"size": rng.integers(2, 40, 2)}
        y = lib.nn.interpolate(x, **how, **options)
        if 1 not in y.shape[2:]:
            close(y, reference.interpolate(x, **how, **options))
        dout = rng.normal(size=y.shape)
        close(np.vdot(lib.backward.interpolate(dout, x, **how, **options), x), np.vdot(dout, y))


@pytest.mark.parametrize(("old", "new"), [(700, 2), (2, 1100), (1, 3), (3, 1), (333, 131)])
def test_filters_wider_than_the_cached_columns(lib, old, new, isa, rng):
    x, dout = rng.normal(size=(19, 1, old)), rng.normal(size=(19, 1, new))
    matrix = reference.resizing_matrix(old, new, None, "linear", False, True)
    close(lib.nn.interpolate(x, new, mode="linear", antialias=True), x @ matrix.T)
    close(lib.backward.interpolate(dout, x, new, mode="linear", antialias=True), dout @ matrix)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("planes", "old", "new"),
    [
        (37, (9, 13), (20, 139)),  # a few planes at a time, and fewer at the end
        (3, (61, 30), (29, 47)),
        (2, (290, 130), (300, 270)),  # too large for the cache
        (11, (5, 6, 7), (9, 4, 18)),
        (5, (5, 6, 7), (5, 9, 7)),
    ],
)
def test_all_axes_at_once_are_each_axis_in_turn(planes, old, new, dtype, isa, rng):
    x, dout = (rng.normal(size=(planes, 1, *shape)).astype(dtype) for shape in (old, new))
    y, dx = x, dout
    for axis, (n, m) in enumerate(zip(old, new, strict=True), 2):
        matrix = reference.resizing_matrix(n, m, None, "linear", False, False)
        y = np.moveaxis(np.moveaxis(y, axis, -1) @ matrix.T, -1, axis)
        dx = np.moveaxis(np.moveaxis(dx, axis, -1) @ matrix, -1, axis)
    mode, atol = "bilinear" if len(old) == 2 else "trilinear", 1e-11 if dtype == "float64" else 2e-5
    close(nn.interpolate(x, new, mode=mode), y, atol=atol)
    close(zt.backward.interpolate(dout, x, new, mode=mode), dx, atol=atol)


def test_values_from_pytorch(lib):
    x = np.array([[[[0.0, 1.0, 4.0, 9.0]]]])
    close(lib.nn.interpolate(x, (1, 2), mode="bicubic").ravel(), [0.21875, 6.78125])
    close(lib.nn.interpolate(x, (1, 2), mode="bilinear", antialias=True).ravel(), [1, 40 / 7])
    close(lib.nn.interpolate(x, (1, 1), mode="bilinear", align_corners=True).ravel(), [0])
    close(lib.nn.interpolate(x, (1, 3), mode="nearest-exact").ravel(), [0, 4, 9])
    for mode in ("nearest", "bilinear"):
        assert_same(lib.nn.interpolate(x, scale_factor=1.2, mode=mode), x)


def test_nearest_keeps_labels_exactly():
    labels = np.array([[[2**62 + 1, -1]]])
    assert_same(nn.interpolate(labels, 4), labels.repeat(2, -1))


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_an_infinity_reaches_only_what_it_has_a_weight_in(lib, mode):
    y = lib.nn.interpolate([[[[1.0, np.inf, 3.0]]]], (1, 5), mode=mode, align_corners=True)
    assert y.ravel().tolist() == [1, np.inf, np.inf, np.inf, 3]


def test_an_element_without_a_weight_is_not_selected():
    def f(x):
        return nn.interpolate(zt.sqrt(x), 8, mode="linear")[0, 0, 0]

    assert zt.grad(f)(np.array([[[4.0, 0, 0, 0]]])).ravel().tolist() == [0.25, 0, 0, 0]


@pytest.mark.parametrize("options", [{"mode": m} for m in ("nearest", "bicubic", "area")], ids=str)
def test_one_program_serves_every_size(options, rng):
    def f(x, like):
        y = nn.interpolate(x, like.shape, **options)
        return zt.sum(nn.interpolate(y, scale_factor=1.5, **options) ** 2)

    f = zt.value_and_grad(f)
    program = zt.program(f, zt.Spec((None,) * 4, "float64"), zt.Spec((None, None), "float64"))
    for shape, size in [((2, 1, 3, 9), (5, 4)), ((0, 2, 1, 1), (1, 3)), ((1, 1, 0, 2), (0, 1))]:
        arguments = rng.normal(size=shape), np.empty(size)
        assert_same(program(*arguments), f(*arguments))
    with pytest.raises(ValueError, match="is empty, and cannot grow"):
        program(np.ones((1, 1, 0, 2)), np.ones((1, 1)))


def test_a_pickled_program_loads_the_namespace():
    program = zt.program(
        lambda x: nn.interpolate(x, 3, mode="linear"), zt.Spec((1, 1, None), "float64")
    )
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)([[[0.0, 2.0]]]))"
    output = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(program))
    assert output.strip() == b"[[[0. 1. 2.]]]"


SAMPLINGS = [
    {"mode": mode, "padding_mode": padding, "align_corners": aligns}
    for mode, padding, aligns in itertools.product(
        ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"], [False, True]
    )
]


@pytest.mark.parametrize("options", SAMPLINGS, ids=lambda options: str([*options.values()]))
class TestGridSample:
    @pytest.mark.parametrize("lengths", [(3, 4), (1, 2), (2, 1, 3)])
    def test_values_and_slopes(self, options, lengths, rng):
        x = rng.normal(size=(2, 2, *lengths))
        grid = rng.normal(0, 1.5, (2, *[2] * len(lengths), len(lengths)))
        close(y := nn.grid_sample(x, grid, **options), reference.grid_sample(x, grid, **options))
        dout, step = rng.normal(size=y.shape), 1e-7 * rng.normal(size=grid.shape)
        dx, dgrid = zt.backward.grid_sample(dout, x, grid, **options)
        close(np.vdot(dx, x), np.vdot(dout, y))
        above, below = (reference.grid_sample(x, grid + s, **options) for s in (step, -step))
        close(np.vdot(dgrid, step), np.vdot(dout, above - below) / 2, atol=1e-13)

    def test_points_that_are_not_finite(self, options):
        grid = [[[[np.nan, 0], [np.inf, 0], [0, -np.inf]]]]
        far = {"zeros": 0, "border": 1, "reflection": np.nan}[options["padding_mode"]]
        close(nn.grid_sample(IMAGE, grid, **options).ravel(), [np.nan, far, far])

    def test_the_identity_map_gives_the_image(self, options, rng):
        def f(x, theta):
            grid = nn.affine_grid(theta, x.shape, options["align_corners"])
            return nn.grid_sample(x, grid, **options)

        x = rng.normal(size=(1, 2, 3, 5))
        program = zt.program(f, zt.Spec((1, 2, None, None), "float64"), zt.Spec((1, 2, 3), "f8"))
        close(program(x, np.eye(2, 3)[None]), x)


def test_a_point_outside_sees_nothing_of_the_image():
    assert nn.grid_sample(IMAGE * np.inf, [[[[3.0, 0.0]]]]).item() == 0


def test_flatten_gives_a_view_and_follows_unknown_lengths():
    x = np.ones((2, 3, 4))
    assert np.shares_memory(zt.flatten(x, 1), x)
    assert zt.flatten(zt.Spec((None, 3, 4), "int8"), 1) == zt.Spec((None, 12), "int8")
    assert zt.flatten([[1], [2]]).tolist() == [1, 2]
    assert zt.flatten(3).tolist() == [3]
    with pytest.raises(ValueError, match="flatten: start_axis 2 comes after stop_axis 1"):
        zt.flatten(x, 2, 1)


@pytest.mark.parametrize(
    ("op", "arguments", "message"),
    [
        (nn.interpolate, [IMAGE], "exactly one of size and scale_factor"),
        (nn.interpolate, [IMAGE, 2, 2], "exactly one of size and scale_factor"),
        (nn.interpolate, [IMAGE, (1, 2, 3)], "size has 3 entries"),
        (nn.interpolate, [IMAGE, None, [2.0]], "scale_factor has 1 entries"),
        (nn.interpolate, [IMAGE, -1], "size must not be negative"),
        (nn.interpolate, [IMAGE, None, 0], "scale_factor must be positive"),
        (nn.interpolate, [IMAGE, None, np.inf], "scale_factor must be finite"),
        (nn.interpolate, [IMAGE, 2, None, "cubic"], "mode must be one of"),
        (nn.interpolate, [IMAGE, 2, None, "linear"], "mode 'linear' takes an input of 3 axes"),
        (nn.interpolate, [IMAGE[0, 0], 2], "mode 'nearest' takes an input of 3 to 5 axes"),
        (nn.interpolate, [IMAGE, 2, None, "area", True], "mode 'area' takes neither"),
        (nn.interpolate, [IMAGE, 2, None, "lanczos"], "mode 'lanczos' needs antialias"),
        (nn.interpolate, [IMAGE, 2, None, "nearest", None, True], "recompute_scale_factor needs"),
        (nn.interpolate, [np.ones((0, 1, 0)), 2], "axis 2 .* is empty, and cannot grow"),
        (nn.grid_sample, [IMAGE, np.ones((1, 1, 1, 3))], "input and grid must have the shapes"),
        (nn.grid_sample, [IMAGE, np.ones((0, 1, 1, 2))], "input and grid must have the shapes"),
        (nn.grid_sample, [IMAGE[..., :0], IMAGE[..., :2], "nearest", "border"], "an empty input"),
        (nn.affine_grid, [np.ones((1, 2, 3)), (2, 1, 1, 1)], r"theta .* needs \(2, 2, 3\)"),
        (nn.affine_grid, [np.ones((1, 2, 3)), (1, 1)], "size must be"),
        (nn.pixel_shuffle, [IMAGE, 2], "the channels .* multiple of upscale_factor squared"),
        (nn.pixel_shuffle, [IMAGE, 0], "upscale_factor must be positive"),
        (nn.pixel_unshuffle, [IMAGE, 2], "the last two lengths"),
        (nn.pixel_unshuffle, [IMAGE[0, 0], 1], "input must end in"),
    ],
)
def test_refusals(op, arguments, message):
    with pytest.raises(ValueError, match=f"^{op.__name__}: {message}"):
        op(*arguments)
