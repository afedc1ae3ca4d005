"""The machinery that all elementwise ops share: promotion, scalars, out=, overlap and errors."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import ztensor as zt
from support import (
    BFLOAT16,
    BOOL,
    HALVES,
    INTEGERS,
    LAYOUTS,
    REALS,
    assert_same,
    needs_bfloat16,
)
from support.specs import SPECS
from support.specs.base import ElementwiseSpec, Maker

NUMPY_REALS = [dtype for dtype in REALS if dtype != BFLOAT16]
LIKE_NUMPY = """add subtract multiply remainder floor_divide maximum minimum negative abs sign
square floor ceil trunc equal not_equal less less_equal greater greater_equal isnan isinf isfinite
signbit logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor
bitwise_not bitwise_left_shift bitwise_right_shift""".split()  # noqa: SIM905
ELEMENTWISE = [spec for spec in SPECS if isinstance(spec, ElementwiseSpec)]


def answer(function, *operands):
    with np.errstate(all="ignore"):
        try:
            return function(*operands)
        except (TypeError, ValueError, OverflowError) as error:
            return next(
                kind for kind in (TypeError, ValueError, OverflowError) if isinstance(error, kind)
            )


def assert_same_answer(name, got, want):
    if isinstance(want, type) or isinstance(got, type):
        assert got is want
    elif name in ("maximum", "minimum", "clip"):  # NumPy's choice between 0 and -0 varies
        assert_same(got + got.dtype.type(0), want + want.dtype.type(0))
    else:
        assert_same(got, want)


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        near = [
            info.min,
            info.min + 1,
            -7,
            -1,
            0,
            1,
            2,
            7,
            8 * dtype.itemsize,
            info.max - 1,
            info.max,
        ]
        return np.array([value for value in near if value >= info.min], dtype)
    info = np.finfo(dtype)
    sizes = np.array(
        [0, info.smallest_subnormal, 0.1, 0.5, 1, 2.5, 3, 999, info.max, np.inf], dtype
    )
    return np.concatenate([sizes, -sizes, [np.nan]], dtype=dtype)


@pytest.mark.parametrize("name", LIKE_NUMPY)
def test_edge_values_in_every_pair_of_dtypes(lib, name):
    reference = getattr(np, name)
    for dtypes in itertools.product(NUMPY_REALS, repeat=reference.nin):
        operands = (
            np.ix_(*map(edge_values, dtypes))
            if BOOL[0] not in dtypes
            else np.meshgrid(*map(edge_values, dtypes))
        )
        if name == "floor_divide" and np.result_type(*dtypes) == "float16":
            continue  # NumPy's corrects the quotient after rounding it to 16 bits
        assert_same_answer(
            name, answer(getattr(lib, name), *operands), answer(reference, *operands)
        )


@pytest.mark.parametrize("name", ["add", "multiply", "maximum", "less", "equal", "bitwise_and"])
def test_python_scalars_are_weak(lib, name):
    scalars = [True, 3, -3, 0.1, 300, 2**40, 2**63, -(2**63) - 1, 2**70, 1e300]
    for dtype, scalar in itertools.product(NUMPY_REALS[1:], scalars):
        x = edge_values(dtype)
        for operands in ((x, scalar), (scalar, x)):
            got, want = answer(getattr(lib, name), *operands), answer(getattr(np, name), *operands)
            assert_same_answer(name, got, want)


@pytest.mark.parametrize("spec", ELEMENTWISE, ids=str)
def test_random_shapes_dtypes_and_layouts(lib, spec):
    count = len(spec.domains)
    shapes = hnp.mutually_broadcastable_shapes(num_shapes=count, min_side=0, max_side=5, max_dims=4)
    dtypes = st.lists(
        st.sampled_from([d for d in spec.dtypes if d != BFLOAT16]), min_size=count, max_size=count
    )

    @settings(max_examples=15)
    @given(shapes, dtypes, st.sampled_from(list(LAYOUTS)))
    def check(shapes, dtypes, layout):
        parts = zip(dtypes, shapes.input_shapes, spec.domains, strict=True)
        operands = [Maker(dtype)(shape, *domain) for dtype, shape, domain in parts]
        parameters = spec.variants[0]
        want = answer(lambda *xs: spec.reference(*xs, **parameters), *operands)
        got = answer(
            lambda *xs: getattr(lib, spec.name)(*xs, **parameters), *map(LAYOUTS[layout], operands)
        )
        if isinstance(want, type):
            assert got is want
        else:
            assert_same(got, want, spec.ulps)

    check()


@needs_bfloat16
def test_bfloat16_promotion(lib):
    x = np.ones(3, BFLOAT16)
    assert lib.add(x, 0.1).dtype == lib.add(x, 2).dtype == lib.add(x, np.int8(1)).dtype == BFLOAT16
    assert lib.add(x, np.ones(3, "float16")).dtype == lib.add(x, np.int16(1)).dtype == "float32"


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_16_bit_floats_convert_exactly(lib, dtype, isa):
    every = np.arange(2**16, dtype="uint16").view(dtype)
    with np.errstate(all="ignore"):
        wide = every.astype("float32")
        assert_same(lib.astype(every, "float32"), wide)
        grid = np.unique(wide[np.isfinite(wide)]).astype("float64")
        ties = (grid[1:] + grid[:-1]) / 2
        assert_same(lib.astype(ties.astype("float32"), dtype), ties.astype("float32").astype(dtype))
    # A float64 just past a tie would fall on it if it went through float32.
    np.testing.assert_array_equal(lib.astype(np.nextafter(ties, np.inf), dtype), grid[1:])
    np.testing.assert_array_equal(lib.astype(np.nextafter(ties, -np.inf), dtype), grid[:-1])


def test_floats_become_integers_by_truncation(lib, isa):
    x = np.array([np.nan, np.inf, -np.inf, -1.9, 1.9, 300.5, 1e19])
    top = 2**63 - 1
    assert lib.astype(x, "int64").tolist() == [0, top, -top - 1, -1, 1, 300, top]
    assert lib.astype(x[[0, 1, 4, 6]], "uint64").tolist() == [0, 2**64 - 1, 1, 10**19]
    assert lib.astype(x[3:6], "uint8").tolist() == [255, 1, 44]
    assert lib.astype(x, bool).all()


def test_remainder_is_exact_across_the_whole_range(lib, rng):
    x, y = np.ldexp(rng.uniform(-1, 1, (2, 2000)), rng.integers(-1070, 1024, (2, 2000)))
    assert_same(lib.remainder(x, y), np.remainder(x, y))


def test_clip_takes_open_and_oversized_bounds(lib):
    for dtype in NUMPY_REALS:
        x = edge_values(dtype)
        for low, high in [(None, None), (True, None), (None, False), (1, None), (-1000, 2), (2, 1)]:
            if low is high is None and dtype.kind == "b":
                assert_same(lib.clip(x), x)
            else:
                assert_same_answer("clip", lib.clip(x, min=low, max=high), np.clip(x, low, high))
    dx, dlow, dhigh = lib.backward.clip(1.0, np.array([0.0, 1, 2, 3]), np.array(1.0))
    assert_same((dx, dlow, dhigh), (np.array([0.0, 1, 1, 1]), 1.0, None))


def test_any_dtype_is_a_condition(lib):
    for condition in (np.array([0.5, 0, np.nan]), np.array([256, 0, -1])):
        assert_same(lib.where(condition, np.int8(1), np.int8(2)), np.array([1, 2, 1], "int8"))


def test_ties_share_a_gradient(lib):
    x, y = np.array([1.0, 2, 3, np.nan]), np.array([2.0, 2, 2, 2])
    dx, dy = np.array([0, 0.5, 1, np.nan]), np.array([1, 0.5, 0, np.nan])
    assert_same(lib.backward.maximum(1.0, x, y), (dx, dy))
    assert_same(lib.backward.minimum(1.0, x, y), (dy, dx))
    assert_same(lib.backward.abs(1.0, np.array([-2.0, 0, 2])), np.array([-1.0, 0, 1]))


def test_the_gradient_of_a_divisor_stays_in_range(lib):
    x, y, dout = np.array([1e300, 1e-300, 1.0]), np.array([1e200, 1e-200, 1e-200]), [1, 1, 1e-300]
    got = lib.backward.divide(np.array(dout), x, y, wrt=1)
    np.testing.assert_allclose(got, [-1e-100, -1e100, -1e100], rtol=1e-15)


@pytest.mark.parametrize(
    "shape", [(700, 1), (700, 3), (40, 127), (40, 128), (3, 2500), (5, 7, 130)]
)
def test_long_and_short_rows(lib, rng, shape):
    x = rng.random(shape).astype("float32")
    for other in (x[0], x[..., :1], x[:1, ..., ::-1], x.astype("float16"), x.copy("F"), x[0, 0]):
        assert_same(lib.subtract(x, other), x - other)
        for lay_out in (LAYOUTS[name] for name in ("strided", "swapped", "fortran", "unaligned")):
            out = lay_out(np.zeros(shape))
            zt.subtract(x, other, out=out)
            np.testing.assert_array_equal(out, x - other)


def test_results_keep_the_operands_memory_order():
    x = np.ones((4, 5, 6)).transpose(2, 0, 1)
    assert zt.exp(x).strides == zt.add(np.ones(5), x).strides == x.strides


def test_rank_0_gives_a_scalar_unless_out_is_given():
    assert type(zt.exp(1)) is type(zt.backward.exp(1, np.array(1.0))) is np.float64
    assert type(zt.exp(np.float32(1))) is np.float32
    out = np.empty(())
    assert zt.exp(0, out=out) is out
    assert out == 1


def test_lists_and_ranges_are_arrays():
    assert_same(zt.add([[1], [2]], range(3)), np.array([[1, 2, 3], [2, 3, 4]]))
    assert_same(zt.exp([]), np.empty(0))


def test_out_may_be_larger_wider_or_a_view_of_the_operand():
    assert_same(zt.add([1, 2], 1, out=np.empty((2, 2))), np.array([[2.0, 3], [2, 3]]))
    x = np.float16([0.1])
    assert zt.exp(x, out=np.empty(1)) == zt.exp(x)
    square = np.arange(9.0).reshape(3, 3)
    want = square + square.T + 0
    assert_same(zt.add(square, square.T, out=square), want)
    assert_same(zt.add(square, square[0], out=square), want + want[0])
    assert_same(
        zt.backward.multiply(square, want, want[0], wrt=1, out=square[0]),
        ((want + want[0]) * want).sum(0),
    )


def test_an_enormous_empty_array_costs_nothing(lib):
    x = np.empty((2**40, 0))
    assert lib.exp(x).shape == lib.backward.exp(1.0, x).shape == x.shape
    assert_same(lib.backward.multiply(1.0, x, np.ones(1), wrt=1), np.zeros(1))


def test_a_large_result_is_an_ordinary_array():
    first = zt.add(np.zeros(5_000_000), 1)
    second = zt.add(first, 1)
    del first
    third = zt.add(second, 1)
    third.resize(6_000_000, refcheck=False)
    assert (second == 2).all()
    assert (third[:5_000_000] == 3).all()
    assert np._core.multiarray.get_handler_name(np.ones(3)) == "default_allocator"


def test_ops_pickle_by_name():
    for op in (zt.exp, zt.backward.exp, zt.bitwise_invert):
        assert pickle.loads(pickle.dumps(op)) is op


ONES, EMPTY = np.ones(3), np.empty(0)
HUGE = np.broadcast_to(np.int8(0), (2**40, 1))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda out: zt.add(ONES, EMPTY, out=out),
            ValueError,
            r"add: x of shape \(3,\) and y of shape \(0,\)",
        ),
        (lambda out: zt.relu(ONES * 1j, out=out), TypeError, "relu: x is complex128"),
        (lambda out: zt.exp("abc", out=out), TypeError, "exp: x has dtype <U3"),
        (lambda out: zt.exp(None, out=out), TypeError, "exp: x must be an array.* not NoneType"),
        (lambda out: zt.add(1, [[1], [2, 3]], out=out), ValueError, "add: y: .*inhomogeneous"),
        (
            lambda out: zt.exp(np.ones([1] * 33)),
            ValueError,
            "exp: x has rank 33, and the limit is 32",
        ),
        (lambda out: zt.add(HUGE, HUGE.T), ValueError, "add: the result .* past the limit"),
        (lambda out: zt.add(HUGE, HUGE.T[:, : 2**20]), MemoryError, "allocate"),
        (lambda out: zt.exp(np.ones(4), out=out), ValueError, r"out has shape \(3,\).* \(4,\)"),
        (lambda out: zt.exp(ONES, out=out.view("int64")), TypeError, "out is int64"),
        (lambda out: zt.exp(ONES, out=np.broadcast_to(out, 3)), ValueError, "out is read-only"),
        (lambda out: zt.exp(ONES, out=[0, 0, 0]), TypeError, "out must be an ndarray, not list"),
        (
            lambda out: zt.add(np.int8([1, 2, 3]), 200, out=out),
            OverflowError,
            "y .* too large for int8",
        ),
        (lambda out: zt.add(ONES, 10**400, out=out), OverflowError, "add: y: "),
        (lambda out: zt.pow([1, 2, 3], [1, 2, -1], out=out), ValueError, "negative power -1"),
        (lambda out: zt.bitwise_not(EMPTY), TypeError, "bitwise_not: x must be bool or an integer"),
        (lambda out: zt.negative([True]), TypeError, "negative: x is bool"),
        (lambda out: zt.round(ONES, 1.5, out=out), TypeError, "decimals must be an integer"),
        (lambda out: zt.astype(ONES, "U3"), TypeError, "astype: .*<U3"),
        (lambda out: zt.exp(x=ONES), TypeError, "x must be given by position"),
        (lambda out: zt.exp(ONES, out), TypeError, "at most 1 positional argument"),
        (lambda out: zt.add(ONES, out=out), TypeError, "add: y is missing"),
        (lambda out: zt.exp(ONES, where=True), TypeError, "no parameter 'where'"),
        (
            lambda out: zt.backward.exp(np.ones(4), ONES, out=out),
            ValueError,
            r"backward.exp: dout has shape \(4,\)",
        ),
        (lambda out: zt.backward.add(ONES, ONES, ONES, out=out), TypeError, "needs wrt"),
        (lambda out: zt.backward.add(ONES, ONES, ONES, wrt=2), ValueError, "wrt is 2"),
        (
            lambda out: zt.backward.exp(ONES, [1, 2, 3], out=out),
            TypeError,
            "x, of dtype int64, has no gradient",
        ),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(call, error, message):
    out = np.full(3, 7.0)
    with pytest.raises(error, match=message):
        call(out)
    assert (out == 7).all()


def test_integer_operands_have_no_gradient(lib):
    for dtype in BOOL + INTEGERS:
        assert_same(lib.backward.multiply(ONES, ONES.astype(dtype), ONES), (None, ONES))


def test_results_that_are_streamed_past_the_cache_are_the_same():
    """They are on x86-64, unless its last cache has more than 60 MB."""
    x = np.arange(2**24 + 21, dtype="float32")
    room = np.full(x.size + 8, -1, "float32")
    zt.subtract(x[::-1].copy(), 5.0, out=room[3:-5])
    assert np.array_equal(room[3:-5], x[::-1] - np.float32(5))
    assert (room[:3] == -1).all()
    assert (room[-5:] == -1).all()
    assert np.array_equal(zt.less(x[1:], x[:-1] + 1), x[1:] < x[:-1] + 1)
