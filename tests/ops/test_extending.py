"""pad, repeat, sliding_window_view, linspace, scatter_add and bincount."""

import itertools

import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from support.tracing import as_program, eagerly, vague
from ztensor.testing import assert_close, check_grads

each_mode = pytest.mark.parametrize("mode", [eagerly, as_program])
PADDINGS = [
    {"mode": "constant", "constant_values": ((1, 2), (3, 4))},
    {"mode": "edge"},
    {"mode": "wrap"},
    {"mode": "reflect"},
    {"mode": "symmetric"},
    {"mode": "reflect", "reflect_type": "odd"},
    {"mode": "symmetric", "reflect_type": "odd"},
    {"mode": "linear_ramp", "end_values": (5, -3)},
    {"mode": "maximum", "stat_length": 2},
    {"mode": "minimum"},
    {"mode": "mean", "stat_length": ((1, 3), (9, 2))},
    {"mode": "median", "stat_length": (2, 3)},
]
each_padding = pytest.mark.parametrize("options", PADDINGS, ids=lambda o: str([*o.values()]))


@each_padding
@pytest.mark.parametrize("dtype", ["float64", "int16", "uint8"])
def test_margins_of_any_width_are_numpys(lib, options, dtype, rng):
    if dtype == "uint8" and "end_values" in options:
        options = options | {"end_values": (5, 200)}
    for shape, widths in itertools.product([(1, 2), (3, 4)], [1, ((0, 11), (9, 2)), (7, 0)]):
        x = rng.uniform(0, 99, shape).astype(dtype)
        assert_same(lib.pad(x, widths, **options), np.pad(x, widths, **options), ulps=4)


@each_padding
def test_pad_under_transforms(options, rng):
    def f(x):
        return zt.pad(x, ((1, 0), (4, 2)), **options)

    x = rng.normal(size=(2, 2, 3))
    check_grads(f, x[0], rtol=1e-5)
    assert_same(zt.vmap(f)(x), np.stack([*map(f, x)]))
    program = zt.program(lambda x: zt.pad(x, (x.shape[0], x.shape[0] * 2), **options), vague(x[0]))
    assert_same(program(x[0]), zt.pad(x[0], (2, 4), **options))
    assert program(np.empty((0, 0))).shape == (0, 0)


def test_the_ways_to_give_widths():
    x = np.ones((1, 1))
    shapes = [
        zt.pad(x, w).shape for w in (np.int8(1), [1], [[1], [2]], np.eye(2, dtype=int), {-1: 2})
    ]
    assert shapes == [(3, 3), (3, 3), (3, 5), (2, 2), (1, 5)]
    assert zt.pad([1.0], 1, "empty").shape == (3,)
    assert_same(zt.pad(2.0, 1), np.float64(2))
    assert not np.shares_memory(zt.pad(x, 0), x)


def test_the_values_of_a_margin_have_gradients():
    def total(v, mode, option):
        return zt.sum(zt.pad(np.ones(2), (2, 4), mode, **{option: v}))

    assert zt.grad(total)(np.zeros(2), "constant", "constant_values").tolist() == [2, 4]
    assert zt.grad(total)(np.zeros(2), "linear_ramp", "end_values").tolist() == [1.5, 2.5]


def test_an_odd_reflection_is_not_spoilt_by_the_far_end():
    assert zt.pad([1, 2, np.inf], (1, 0), "reflect", reflect_type="odd")[0] == 0


@each_mode
@pytest.mark.parametrize(
    ("f", "x", "message"),
    [
        (lambda x: zt.pad(x, 1, "wrap"), np.empty(0), "axis 0 is empty"),
        (lambda x: zt.pad(x, x.shape[0] - 3, "edge"), np.ones(2), "must not be negative"),
        (lambda x: zt.pad(x, (1, 2, 3)), np.ones(2), r"must broadcast to the shape \(1, 2\)"),
        (lambda x: zt.pad(x, 1, "edge", end_values=1), np.ones(2), "takes no end_values"),
        (lambda x: zt.pad(x, 1, "mirror"), np.ones(2), "mode must be one of constant"),
        (lambda x: zt.pad(x, 1, "maximum", stat_length=0), np.ones(2), "must not be 0"),
        (lambda x: zt.pad(x, 1, constant_values=np.nan), np.arange(2), "cannot hold the constant"),
        (lambda x: zt.scatter_add(x, [0, 1], [1, 2, 3]), np.ones(2), r"values has the shape \(3,"),
        (lambda x: zt.scatter_add(x, 0, 1), np.ones(2), "must have rank 1"),
        (lambda x: zt.repeat(x, x), np.full(4, 2**62), "past the limit"),
        (lambda x: zt.repeat(x, -1), np.ones(2), "must not be negative"),
        (lambda x: zt.repeat(x, x), np.array([2, -1]), "must not be negative"),
        (lambda x: zt.repeat(x, [1, 2, 3]), np.ones(2), r"repeats has the shape \(3,\)"),
        (lambda x: zt.sliding_window_view(x, 3), np.ones(2), "longer than axis 0"),
        (lambda x: zt.sliding_window_view(x, 1), np.ones((2, 2)), "1 lengths for 2 axes"),
        (lambda x: zt.linspace(x, 1, -1), np.ones(2), "num must not be negative"),
        (zt.bincount, np.array([1, -1]), "x must not be negative"),
        (lambda x: zt.bincount([0, 1], x), np.ones(3), r"weights has the shape \(3,\)"),
    ],
)
def test_bad_values(f, x, message, mode):
    with pytest.raises(ValueError, match=message):
        mode(f)(x)


@pytest.mark.parametrize(
    "call",
    [
        lambda: zt.pad([1], 1.0),
        lambda: zt.repeat([1], [1.5]),
        lambda: zt.linspace(0, 1, 2.0),
        lambda: zt.bincount([0.5]),
        lambda: zt.scatter_add([1], [0.0], [1]),
        lambda: zt.scatter_add([1, 2], [True, False], 1),
    ],
)
def test_counts_and_indices_are_integers(call):
    with pytest.raises(TypeError, match=r"^\w+: \w+ must be .*integer"):
        call()


def test_counts_that_are_data():
    def f(x, counts):
        return zt.value_and_grad(lambda x: zt.sum(zt.repeat(x, counts) ** 2))(x)

    x, specs = np.array([1.0, 2.0, 3.0]), (zt.Spec((None,), float), zt.Spec((None,), "uint8"))
    for run in (f, zt.program(f, *specs), zt.jit(f)):
        for counts in map(np.uint8, ([200, 0, 100], [0, 0, 0], [2], [0, 0, 1])):
            assert_same(run(x, counts), (np.sum(counts * x**2), 2 * x * counts))
    assert zt.repeat(x, zt.Spec(3, int)) == zt.Spec((None,), float)
    assert zt.repeat(specs[0], [1, 2]) == zt.Spec(3, float)
    assert zt.repeat([], []).shape == (0,)
    with pytest.raises(TypeError, match="length of its own"):
        zt.vmap(zt.repeat)(np.ones((2, 2)), np.eye(2, dtype=int))


def test_the_windows_of_an_array_are_its_memory():
    x = np.arange(12.0).reshape(3, 4)
    want = np.lib.stride_tricks.sliding_window_view(x, (2, 2, 1), (1, -1, 0))
    windows = zt.sliding_window_view(x, (2, 2, 1), (1, -1, 0))
    assert np.shares_memory(windows, x)
    assert not windows.flags.writeable
    assert_same(windows, want)
    assert_same(zt.sliding_window_view(zt.tensor(x), (2, 2, 1), (1, -1, 0)).numpy(), want)


@each_mode
def test_the_windows_of_a_tensor_see_an_assignment_and_refuse_one(mode):
    def f(x):
        y = x * 2
        windows = np.lib.stride_tricks.sliding_window_view(y, 2)
        y[1] = 0
        with pytest.raises(ValueError, match="read-only"):
            windows[0, 0] = 1
        return windows.sum()

    x = np.array([1.0, 2.0, 3.0])
    assert_same(mode(zt.value_and_grad(f))(x), (f(x), np.array([2.0, 0, 2])))


@pytest.mark.parametrize("dtype", [None, "float32", "int32"])
@pytest.mark.parametrize("endpoint", [True, False])
def test_linspace_has_numpys_bits(dtype, endpoint):
    ends = [(0, 1), (0.1, -7.3), (-30, 19), (0, 1.5e-323), (2, 2), ([0, 3], [49, 4])]
    for (start, stop), num in itertools.product(ends, [0, 1, 2, 50]):
        options = {"dtype": dtype, "endpoint": endpoint}
        got, want = (lib.linspace(start, stop, num, **options) for lib in (zt, np))
        assert_same(got, want)


@each_mode
def test_a_ramp_does_not_depend_on_its_neighbour(mode):
    """NumPy rounds all of them otherwise if one is flat."""
    both = mode(lambda start, stop: zt.linspace(start, stop))(np.zeros(2), np.array([49.0, 0]))
    assert_same(both[:, 0], np.arange(50.0))


def test_a_span_that_overflows():
    assert zt.linspace(-1.5e308, 1.5e308, 3).tolist() == [-1.5e308, 0, 1.5e308]


def test_linspace_in_a_trace():
    def f(start, stop, x):
        return zt.linspace(start, stop, x.shape[0])

    for run in (zt.program(f, float, zt.Spec((), "float32"), zt.Spec((None,), int)), zt.jit(f)):
        for n in (0, 1, 5):
            got = run(0.5, np.float32(2), np.arange(n))
            assert_same(got, np.linspace(0.5, 2, n, dtype="float32"))
    assert zt.backward.linspace([1, 1, 4], 0.0, 1.0, 3) == (1.5, 4.5)


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_scatter_add_is_the_transpose_of_take_along_axis(axis, dtype, rng):
    x, y = rng.integers(-9, 9, (2, 3, 3)).astype(dtype)
    indices = rng.integers(-3, 3, 9 if axis is None else (3, 3))
    values = rng.integers(-9, 9, indices.shape).astype(dtype)
    added = zt.scatter_add(x, indices, values, axis) - x
    assert np.sum(added * y) == np.sum(values * np.take_along_axis(y, indices, axis))
    with pytest.raises(IndexError, match=r"^scatter_add: "):
        zt.scatter_add(x, indices + 20, values, axis)
    with pytest.raises(IndexError, match=r"^scatter_add: "):
        zt.scatter_add(x, np.full(indices.shape, 2**64 - 1), values, axis)


def test_scatter_add_promotes_and_rounds_once():
    assert_same(zt.scatter_add(np.int8([1, 2]), [1, 1], 3), np.int8([1, 8]))
    assert_same(zt.scatter_add([1, 2], [1, 1], 0.25), np.array([1, 2.5]))
    assert_same(zt.scatter_add([2**62], [0], [1]), np.array([2**62 + 1]))
    assert_same(zt.scatter_add(np.float16([-6e4]), [0, 0], 6e4), np.float16([6e4]))
    assert_same(zt.scatter_add([1.0], [], []), np.ones(1))


def test_scatter_add_has_second_derivatives_in_a_program(rng):
    def f(values, indices):
        return zt.sum(zt.square(zt.scatter_add(np.ones(3), indices, values)))

    indices = np.array([2, 0, 2])
    want = 2.0 * (indices[:, None] == indices)
    assert_same(as_program(zt.hessian(f))(rng.normal(size=3), indices), want)


def test_a_value_that_is_scattered_out_of_the_loss_cannot_poison_it():
    def f(x):
        return zt.scatter_add(np.zeros(2), [0, 0, 1], zt.sqrt(x))[0]

    assert zt.grad(f)(np.array([1.0, 4, 0])).tolist() == [0.5, 0.25, 0]


@pytest.mark.parametrize(
    "f", [lambda x: zt.pad(x, 0), lambda x: zt.repeat(x, 3), lambda x: zt.einsum("i", x)]
)
def test_a_trace_gives_new_arrays_too(f):
    x = np.ones(1)
    y = as_program(f)(x)
    assert y.flags.writeable
    assert not np.shares_memory(x, y)


def test_bincount_has_the_length_that_the_data_need():
    def f(x):
        return zt.bincount(x, minlength=2)

    for run in (f, zt.program(f, zt.Spec((None,), "uint8")), zt.jit(f)):
        for x in map(np.uint8, ([], [0], [3, 255, 3])):
            assert_same(run(x), np.bincount(x, minlength=2))
    assert_same(as_program(zt.bincount)(np.empty(0, int)), zt.bincount([]))
    assert_same(zt.bincount([True, True]), np.array([0, 2]))


def test_the_weights_of_bincount_may_come_by_name():
    x, dout = [2, 0, 2], np.array([1.0, 2.0, 4.0])
    assert_close(zt.grad(lambda w: zt.bincount(x, weights=w) @ dout)(np.ones(3)), dout[x])
    assert_same(zt.backward.bincount(dout, x, weights=np.ones(3)), (None, dout[x]))


def test_a_batch_of_bincounts_needs_one_length():
    x = np.array([[0, 1], [2, 2]])
    with pytest.raises(TypeError, match="give it as minlength"):
        zt.vmap(zt.bincount)(x)
    with pytest.raises(IndexError, match=r"^bincount: "):
        zt.vmap(lambda x: zt.bincount(x, minlength=2))(x)
