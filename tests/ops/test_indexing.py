"""take, take_along_axis, nonzero and the segment ops."""

import functools
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ztensor as zt
from support import INTEGERS, LAYOUTS, REALS, assert_same, using_threads
from support.drawing import arrays, assert_like_numpy, axes_of, native, shapes, sides
from support.specs.indexing import segment

HUGE = 2**40
SEGMENT_OPS = ["segment_sum", "segment_mean", "segment_max", "segment_min"]
index_dtypes = st.sampled_from([d for d in INTEGERS if d != "uint64"])


def index_arrays(shapes, length, wraps=True):
    """Indices, of which now and then some are out of range."""
    length = min(length, 127)  # for int8
    return st.sampled_from([0, 0, 0, 1]).flatmap(
        lambda excess: arrays(shapes, index_dtypes, -length * wraps - excess, length - 1 + excess)
    )


def length_along(x, axis):
    return x.shape[axis] if axis is not None and -x.ndim <= axis < x.ndim else x.size


def take(x, indices, axis):
    """NumPy's, which overlooks bad indices if an earlier axis is empty."""
    np.arange(length_along(x, axis))[indices.ravel()]
    return np.take(x, indices, axis)


def assert_gradient_counts(op, backward, x, indices, axis):
    """Each element's gradient is the sum of dout over the places that it was taken to."""
    sources = op(np.arange(x.size).reshape(x.shape), indices, axis=axis)
    dout = np.arange(np.size(sources), dtype=float).reshape(np.shape(sources))
    want = np.bincount(np.ravel(sources), dout.ravel(), x.size).reshape(x.shape)
    assert_same(backward(dout, np.zeros_like(x, "float32"), indices, axis), want.astype("float32"))


@given(arrays(), st.data())
def test_take_is_like_numpys(lib, x, data):
    axis = data.draw(axes_of(x.ndim) | st.none())
    indices = data.draw(index_arrays(st.lists(sides, max_size=2), length_along(x, axis)))
    if assert_like_numpy(lib.take, take, x, indices, axis=axis):
        assert_gradient_counts(np.take, lib.backward.take, x, indices, axis)


@given(arrays(), st.data())
def test_take_along_axis_is_like_numpys(lib, x, data):
    axis = data.draw(axes_of(x.ndim) | st.none())
    fitting = st.tuples(*[st.sampled_from([n, n, 1, 2]) for n in x.shape])
    index_shapes = st.tuples(sides) if axis is None else fitting
    indices = data.draw(index_arrays(index_shapes, length_along(x, axis)))
    if assert_like_numpy(lib.take_along_axis, np.take_along_axis, x, indices, axis=axis):
        assert_gradient_counts(np.take_along_axis, lib.backward.take_along_axis, x, indices, axis)


@given(arrays(shapes.filter(len), low=-1, high=1))
def test_nonzero_is_like_numpys(lib, x):
    assert_same(lib.nonzero(x), np.nonzero(x))


@pytest.mark.parametrize("name", SEGMENT_OPS)
@given(count=sides, data=st.data())
def test_segments_are_like_a_loop(lib, name, count, data):
    x_shapes = st.lists(sides | st.just(19), min_size=1, max_size=3)
    x = data.draw(arrays(x_shapes, st.sampled_from(REALS)))
    ids = data.draw(index_arrays(st.just(len(x)), count, wraps=False))
    if np.all((ids >= 0) & (ids < count)):
        want = segment(name.removeprefix("segment_"), native(x), ids, count)
        assert_same(getattr(lib, name)(x, ids, count), want, ulps=1)
    else:
        with pytest.raises(IndexError):
            getattr(lib, name)(x, ids, count)


@pytest.mark.parametrize("width", [1, 2, 3, 5, 8, 11, 16, 24, 32, 47, 64, 100, 4096, 5001])
def test_rows_of_any_width_are_taken(lib, width, rng):
    x, indices = rng.integers(0, 256, (7, width), "uint8"), rng.integers(-7, 7, 20)
    assert_same(lib.take(x, indices, axis=0), x[indices])


def test_indices_may_be_lists_and_scalars():
    x = np.arange(6.0).reshape(2, 3)
    assert_same(zt.take(x, [], axis=1), x[:, :0])
    assert_same(zt.take(x, range(2), axis=1), x[:, :2])
    assert type(zt.take(x, -1)) is np.float64
    assert_same(zt.segment_sum([], [], 2), np.zeros(2))


def test_a_python_integer_indexes_on_any_device(lib):
    assert_same(lib.take(np.eye(3), -1, axis=0), np.eye(3)[-1])
    assert_same(lib.backward.take(2, np.eye(3), 1, axis=1), np.array([[0, 2.0, 0]] * 3))


@pytest.mark.parametrize(
    ("index", "dtype"),
    [(3, "int8"), (-4, "int64"), (2**63 - 1, "int64"), (-(2**63), "int64"), (2**64 - 1, "uint64")],
)
def test_an_index_out_of_range_is_named(lib, index, dtype):
    x, indices = np.ones(3), np.array([0, index, 1], dtype)
    for name, more in [("take", ()), ("take_along_axis", ())] + [(n, (3,)) for n in SEGMENT_OPS]:
        for op in (getattr(lib, name), functools.partial(getattr(lib.backward, name), 1.0)):
            with pytest.raises(IndexError, match=f"holds {index},"):
                op(x, indices, *more)


def test_indices_are_checked_although_the_result_is_empty(lib):
    with pytest.raises(IndexError, match="holds 3"):
        lib.take(np.empty((0, 3)), [3], axis=1)
    with pytest.raises(IndexError, match="holds -1"):
        lib.segment_sum(np.empty((1, 0)), [-1], 2)
    with pytest.raises(IndexError, match="for 0 segments"):
        lib.segment_sum([1.0], [0], 0)


def test_nonzero_counts_nan_imaginary_parts_and_any_true_byte(lib):
    for x in (
        np.array([0.0, -0.0, np.nan, 5e-324]),
        np.array([0, 0, 1j, 2]),
        np.array([0, 0, 256, 2**40]),
        np.uint8([0, 0, 128, 2]).view(bool),
    ):
        assert_same(lib.nonzero(x), (np.array([2, 3]),))


@pytest.mark.parametrize("density", [0, 0.001, 1])
def test_nonzero_at_any_density(lib, density, rng):
    mask = rng.random((35_001, 2)) < density
    assert_same(lib.nonzero(mask), np.nonzero(mask))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(100_000, 1), (20_000, 16)])
def test_long_segments_are_summed_to_the_last_place(lib, dtype, shape, rng):
    x, ids = rng.uniform(0.1, 1, shape).astype(dtype), rng.integers(0, 2, shape[0])
    want = np.array([[math.fsum(column) for column in x[ids == s].T.tolist()] for s in (0, 1)])
    assert_same(lib.segment_sum(x, ids, 2), want.astype(dtype))
    assert_same(lib.backward.take(x, x[:2], ids, axis=0), want.astype(dtype))


@pytest.mark.parametrize("name", SEGMENT_OPS)
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "int64"])
@pytest.mark.parametrize("shape", [(4097,), (33_001, 3)])
def test_long_segments_are_the_same_on_any_threads(name, dtype, shape, rng):
    x, ids = rng.integers(-9, 10, shape).astype(dtype), rng.integers(0, 5, shape[0])
    ids[-1], x[-1], x[0] = 5, 3, 0 if dtype == "int64" else np.nan
    want = segment(name.removeprefix("segment_"), x, ids, 7)
    for threads in (1, 3):
        with using_threads(threads):
            assert_same(getattr(zt, name)(x, ids, 7), want, 1 if name == "segment_mean" else 0)


def test_a_long_segment_sum_has_the_same_bits_alone_and_in_a_batch(rng):
    half = rng.normal(size=(3, 5000)) * 10 ** rng.uniform(0, 40, (3, 5000))
    x, ids = np.hstack([half, -half]), np.tile(rng.integers(0, 4, 5000), 2)
    alone = np.array([zt.segment_sum(row, ids, 4) for row in x])
    assert np.any(alone != 0)  # all that is left is rounding, which tells the order
    assert_same(zt.vmap(lambda row: zt.segment_sum(row, ids, 4))(x), alone)
    assert_same(zt.segment_sum(x.T, ids, 4), alone.T)


@pytest.mark.parametrize("width", [1, 3, 40])
@pytest.mark.parametrize("count", [1, 300, 70_000])
def test_segments_of_very_unequal_lengths(lib, width, count, rng):
    ids = rng.permutation(count)[np.minimum(rng.zipf(1.3, 3000), count) - 1]
    x, want = rng.integers(-99, 99, (len(ids), width)), np.zeros((count, width), int)
    np.add.at(want, ids, x)
    assert_same(lib.segment_sum(x, ids, count), want)


@pytest.mark.parametrize("width", [1, 20])
def test_special_values_stay_in_their_segments(lib, width):
    inf, nan = np.inf, np.nan
    x = np.tile(np.c_[[inf, 1, inf, -inf, nan, 2, 2, nan, 1e308, 1e308, -inf]], width)
    ids = [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5]
    for name, want in [
        ("segment_sum", [inf, nan, nan, nan, inf, -inf, 0]),
        ("segment_max", [inf, inf, nan, nan, 1e308, -inf, -inf]),
        ("segment_min", [1, -inf, nan, nan, 1e308, -inf, inf]),
    ]:
        assert_same(getattr(lib, name)(x, ids, 7), np.tile(np.c_[want], width))
    assert_same(lib.segment_max(x, ids, 7, empty=5)[5:], np.tile(np.c_[[-inf, 5]], width))


def test_a_float32_mean_does_not_overflow(lib):
    x = np.full(4, 3e38, "float32")
    assert_same(lib.segment_mean(x, [0] * 4, 1), x[:1])


def test_64_bit_integers_are_exact(lib):
    x = np.array([2**64 - 1, 1, 2**63 + 1], "uint64")
    assert lib.segment_max(x, [0, 0, 1], 3).tolist() == [2**64 - 1, 2**63 + 1, 0]
    assert lib.segment_min(x, [0, 0, 1], 3).tolist() == [1, 2**63 + 1, 2**64 - 1]
    assert lib.segment_sum(x, [0, 1, 1], 2).tolist() == [2**64 - 1, 2**63 + 2]


@pytest.mark.parametrize(("name", "sign"), [("segment_max", 1), ("segment_min", -1)])
def test_ties_share_the_gradient(lib, name, sign):
    inf, nan = np.inf, np.nan
    x = sign * np.array([5, 1, 5, 5, -inf, -inf, nan, 1, nan, 1, 2, 3])
    ids, dout = [0, 0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4], [6, 1, 1, 0, inf, nan]
    want = np.array([2, 0, 2, 2, 0.5, 0.5, nan, nan, 0, 0, 0, inf])
    assert_same(getattr(lib.backward, name)(dout, x, ids, 6), want)


def test_nothing_of_an_enormous_shape_returns_at_once(lib):
    x, none = np.empty((HUGE, 0, 3)), np.zeros(0, int)
    assert lib.take(x, [2, 0], axis=2).shape == (HUGE, 0, 2)
    assert lib.backward.take(1, x, [2, 0], axis=2).shape == x.shape
    assert lib.take_along_axis(x, np.zeros((1, 1, 5), int)).shape == (HUGE, 0, 5)
    assert_same(lib.nonzero(x), (none,) * 3)
    for name in SEGMENT_OPS:
        assert getattr(lib, name)(np.empty((0, 0)), none, HUGE).shape == (HUGE, 0)
        assert getattr(lib.backward, name)(1, np.empty((0, 3)), none, HUGE).shape == (0, 3)
    assert zt.segment_sum(x, np.broadcast_to(1, HUGE), 2).shape == (2, 0, 3)


X = np.zeros((2, 3))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "indices must be integers, not float64", lambda: zt.take(X, [0.0])),
        (TypeError, "must be integers, not bool", lambda: zt.take(X, [True])),
        (IndexError, "limit of 64 bits", lambda: zt.take(X, 2**70)),
        (ValueError, "rank 33", lambda: zt.take(X, np.zeros((1,) * 32, int), axis=0)),
        (ValueError, "must have rank 2", lambda: zt.take_along_axis(X, [0])),
        (IndexError, "do not broadcast", lambda: zt.take_along_axis(X, [[0]] * 3)),
        (ValueError, r"shape \(\)", lambda: zt.nonzero(1)),
        (ValueError, "one id for each row", lambda: zt.segment_sum(X, [0], 1)),
        (ValueError, "one id for each row", lambda: zt.segment_sum(1.0, [0], 1)),
        (ValueError, "num_segments is negative", lambda: zt.segment_sum(X, [0, 0], -1)),
        (TypeError, "complex", lambda: zt.segment_max(X + 1j, [0, 0], 1)),
        (TypeError, "no parameter 'empty'", lambda: zt.segment_sum(X, [0, 0], 1, empty=0)),
        (ValueError, "cannot hold", lambda: zt.segment_max([1], [0], 2, empty=np.nan)),
        (ValueError, "cannot hold", lambda: zt.segment_min(np.uint8([1]), [0], 1, empty=-1)),
    ],
)
def test_refusals_name_their_cause(error, message, call):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("shape", [(1100,), (700, 3), (70, 20), (9, 600), (40, 3, 7)], ids=str)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint64", "float16", "float64"])
def test_segments_convert_values_and_ids_as_they_read_them(lib, dtype, shape, rng):
    x = rng.integers(-100, 100, shape).astype(dtype)
    ids = rng.integers(5, size=len(x))
    wide = x.astype({"b": "int64", "i": "int64", "u": "uint64", "f": "float64"}[x.dtype.kind])
    id_dtypes = itertools.cycle(["int8", "uint32", "int64", "uint64", "int16"])
    for name in ("segment_sum", "segment_mean", "segment_max", "segment_min"):
        options = {} if name == "segment_sum" else {"empty": 1}
        want = getattr(zt, name)(wide, ids, 6, **options)
        for layout in LAYOUTS.values():
            got = getattr(lib, name)(layout(x), layout(ids.astype(next(id_dtypes))), 6, **options)
            assert_same(got, want.astype(got.dtype))
