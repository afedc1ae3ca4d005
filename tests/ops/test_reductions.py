"""The reductions against NumPy, on special values, and in every way that a call can be cut up."""

import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import inf, nan
from numpy.exceptions import AxisError

import ztensor as zt
from support import (
    FLOATS,
    HALVES,
    INTEGERS,
    ISAS,
    LAYOUTS,
    REALS,
    assert_same,
    using_isa,
    using_threads,
)
from support.specs.base import Maker
from support.specs.reductions import SPECS

BY_NAME = {spec.name: spec for spec in SPECS}
PICKING = ["max", "min", "argmax", "argmin"]
MOMENTS = ["mean", "var", "std"]
IN_NUMPY = ["sum", "prod", "any", "all", "cumulative_sum", *PICKING, *MOMENTS]
DIFFERENTIABLE = [name for name in BY_NAME if hasattr(zt.backward, name)]
both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])


@st.composite
def calls(draw, name):
    shape = draw(st.lists(st.sampled_from([0, 1, 1, 2, 2, 3, 3, 5, 17]), max_size=4))
    x = Maker(draw(st.sampled_from(REALS)))(shape, 0.75, 1.25 if name == "prod" else 4)
    x = draw(st.sampled_from([np.asarray, *LAYOUTS.values()]))(np.asarray(x))
    axis = st.integers(-x.ndim - 1, x.ndim)
    parameters = {"axis": draw(axis | st.none() | st.lists(axis, max_size=3).map(tuple))}
    if name == "cumulative_sum":
        parameters["include_initial"] = draw(st.booleans())
    else:
        parameters["keepdims"] = draw(st.booleans())
    if name in ("sum", "prod", "cumulative_sum"):
        parameters["dtype"] = draw(st.none() | st.sampled_from(REALS))
    if name in ("var", "std"):
        parameters["ddof"] = draw(st.sampled_from([0, 1, 2.5]))
    return x, parameters


@pytest.mark.parametrize("name", IN_NUMPY)
@given(data=st.data())
def test_gives_and_refuses_what_numpy_does(lib, name, data):
    x, parameters = data.draw(calls(name))
    op, clean = getattr(lib, name), x.astype(x.dtype.newbyteorder("="))
    if name == "cumulative_sum" and isinstance(parameters["axis"], tuple):
        parameters["axis"] = 0.5
    try:
        with warnings.catch_warnings(action="ignore"):
            want = BY_NAME[name].reference(clean, **parameters)
    except (ValueError, TypeError) as error:
        with pytest.raises(type(error), match=name):
            op(x, **parameters)
    else:
        assert_same(op(x, **parameters), want, BY_NAME[name].ulps)


def along_each_axis(rows):
    """The rows, lying along and across the lanes, with the axis that they run along."""
    return [(rows, 1), (np.ascontiguousarray(rows.T), 0)]


def outcome(lib, name, x, axis):
    result = getattr(lib, name)(x, axis=axis)
    if name not in DIFFERENTIABLE or x.dtype not in FLOATS:
        return [result]
    dout = Maker(x.dtype)(result.shape, 0.5, 2)
    return [result, getattr(lib.backward, name)(dout, x, axis=axis)]


CUTS = [
    ((37, 333), 1),
    ((333, 37), 0),
    ((1100, 5), 1),
    ((300, 13), 1),
    ((17_000, 3), 0),
    ((3, 200, 5), 1),
    ((2, 35_001), 1),
    ((130, 1030), 0),
    ((300, 4, 3), 1),
    ((40, 6, 50), (0, 2)),
    ((900, 7, 3), (0, 2)),
    ((9, 3, 9, 20), (0, 2)),
]


@pytest.mark.parametrize("name", ["sum", "argmax", "std", "softmax", "cumulative_sum"])
@pytest.mark.parametrize(("shape", "axis"), CUTS)
def test_every_way_of_cutting_up_a_call_agrees(lib, name, shape, axis):
    if name in ("argmax", "cumulative_sum") and isinstance(axis, tuple):
        axis = axis[0]
    for dtype, layout in [("f2", None), ("f4", "fortran"), ("f8", "strided"), ("i4", None)]:
        x = Maker(np.dtype(dtype))(shape, -1, 2)
        reference = BY_NAME[name].reference(x, axis=axis)
        if layout:
            want = outcome(lib, name, x, axis)
            assert_same(want[0], reference, 4)
            assert_same(outcome(lib, name, LAYOUTS[layout](x), axis), want, 8)
        else:
            assert_same(getattr(lib, name)(x, axis=axis), reference, 4)


@pytest.mark.parametrize("name", ["sum", "prod", "argmin", "var", "log_softmax"])
@both_precisions
def test_bits_depend_on_neither_threads_nor_instruction_set(name, dtype):
    for shape, axis in CUTS[:8]:
        x = Maker(np.dtype(dtype))(shape, 0.9, 1.1)
        with using_threads(1):
            want = outcome(zt, name, x, axis)
        for isa in ISAS[-2:] if x.size > 20_000 else ISAS:
            with using_isa(isa), using_threads(3):
                assert_same(outcome(zt, name, x, axis), want)


@pytest.mark.parametrize("name", ["sum", "var", "logsumexp", "softmax"])
@pytest.mark.parametrize("length", [5, 100, 40_000])
def test_a_row_does_not_depend_on_the_rows_beside_it(name, length, rng):
    x, op = rng.normal(size=(20, length)), getattr(zt, name)
    assert_same(op(x, axis=1)[7], op(x[7], axis=0))


def test_the_gradient_of_a_softmax_takes_dout_in_any_layout(lib, rng):
    x, dout = rng.normal(size=(2, 50, 300))
    p = lib.softmax(x)
    for view in (dout, np.asfortranarray(dout), dout.astype("float32"), dout[0], dout[:, :1]):
        want = view - p * np.broadcast_to(view, x.shape).sum(1, "float64", keepdims=True)
        assert_same(lib.backward.log_softmax(view, x), want, 16)


def test_a_broadcast_operand_is_not_expanded(lib):
    x = np.broadcast_to(np.arange(3.0)[:, None], (3, 100_000))
    assert_same(lib.sum(x, 1), np.array([0, 1e5, 2e5]))
    assert_same(lib.argmax(x), np.int64(200_000))


# Nothing to reduce


@pytest.mark.parametrize("name", PICKING)
def test_picking_from_nothing_names_the_axis_and_the_remedy(lib, name):
    with pytest.raises(ValueError, match=rf"{name}: axis 1 of x, of shape \(2, 0\).*empty="):
        getattr(lib, name)(np.zeros((2, 0)), axis=-1)


@pytest.mark.parametrize("name", PICKING + MOMENTS)
def test_empty_applies_only_where_nothing_was_reduced(lib, name):
    op, x = getattr(lib, name), np.array([[1.0, 2.0], [4.0, 3.0]])
    for value in (-7, 7, np.array(7, ">i4")):
        assert_same(op(x, axis=1, empty=value), op(x, axis=1))
        assert_same(op(x[:, :0], axis=1, empty=value), np.full_like(op(x, axis=1), value))


@pytest.mark.parametrize(
    ("dtype", "held", "refused"),
    [
        ("bool", [0, 1, True], [2, -1, 0.5]),
        ("uint8", [255, 3.0], [256, -1, 0.5, nan, inf]),
        ("int64", [2**63 - 1, -(2**63)], [2**63, 2.0**63, -(2**63) - 1]),
        ("uint64", [2**64 - 1], [2**64, -1]),
        ("float16", [0.1, 65504, -inf, nan], [1e5]),
        ("float32", [10**30], [1e39]),
    ],
)
def test_empty_must_fit_the_result(lib, dtype, held, refused):
    for value in held:
        assert_same(lib.max(np.zeros(0, dtype), empty=value), np.array(value, dtype))
    for value, length in itertools.product(refused, (0, 1)):
        with pytest.raises(ValueError, match=f"{dtype} cannot hold"):
            lib.max(np.zeros(length, dtype), empty=value)


def test_an_empty_result_takes_no_time(lib):
    x = np.zeros((2**40, 0, 2**10), "float32")
    assert lib.sum(x, axis=(0, 2)).shape == (0,)
    assert lib.softmax(x, axis=0).shape == lib.backward.prod(1.0, x).shape == x.shape


@pytest.mark.parametrize(
    ("name", "parameters", "error", "message"),
    [
        ("sum", {"axis": 2}, AxisError, "axis 2 is out of bounds"),
        ("sum", {"axis": (0, -2)}, ValueError, "axis 0 is given twice"),
        ("sum", {"dtype": "U3"}, TypeError, "<U3"),
        ("mean", {"dtype": "int32"}, TypeError, "must be floating"),
        ("mean", {"empty": [1, 2]}, ValueError, "one number"),
        ("var", {"ddof": 1, "correction": 1}, ValueError, "give one"),
        ("var", {"ddof": nan}, ValueError, "must be finite"),
        ("argmax", {"axis": (0, 1)}, TypeError, "axis must be an integer"),
        ("cumulative_sum", {}, ValueError, "one axis must be given"),
    ],
)
def test_bad_parameters_are_refused_even_for_an_empty_operand(
    lib, name, parameters, error, message
):
    with pytest.raises(error, match=f"{name}: .*{message}"):
        getattr(lib, name)(np.zeros((0, 3)), **parameters)


# Values


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", *PICKING, "any", "all"])
@both_precisions
def test_a_special_value_is_seen_at_every_position(lib, name, dtype):
    for length, special in itertools.product((3, 83), (nan, inf, -inf, 0)):
        rows = np.ones((length, length), dtype)
        rows[np.triu(np.ones_like(rows, bool))[::-1] & (np.arange(length) % 5 != 1)] = special
        for x, axis in along_each_axis(rows):
            with np.errstate(invalid="ignore"):
                want = BY_NAME[name].reference(x, axis=axis)
            assert_same(getattr(lib, name)(x, axis=axis), want, 4)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_keep_every_bit(lib, dtype, rng):
    info = np.iinfo(dtype)
    rows = rng.integers(info.min, info.max, (9, 70), dtype, endpoint=True) | dtype.type(1)
    rows[0], rows[1] = info.min, info.max
    for name in ("sum", "prod", "cumulative_sum", *PICKING):
        for x, axis in along_each_axis(rows):
            assert_same(getattr(lib, name)(x, axis=axis), getattr(np, name)(x, axis=axis))


def test_any_byte_but_zero_is_true(lib):
    x = np.array([0, 2, 255, 1] * 5, "uint8").view(bool)
    assert (lib.sum(x), lib.argmax(x), lib.cumulative_sum(x)[-1]) == (15, 1, 15)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_the_first_of_equal_extremes_wins_across_blocks(lib, dtype):
    x = np.zeros((300, 400), dtype)
    x[100, 399] = x[101, 0] = x[299, 1] = 1
    for view in (x, np.asfortranarray(x), x[::-1]):
        assert lib.argmax(view) == np.argmax(view)


def test_elements_are_converted_before_they_are_reduced(lib):
    assert_same(lib.sum([0.9, 0.9], dtype="int8"), np.int8(0))
    assert_same(lib.sum([1, -1], dtype=bool), np.True_)
    assert_same(lib.sum([1 + 2.0**-12, -1], dtype="float16"), np.float16(0))


def test_partial_results_stay_in_range(lib):
    assert_same(lib.mean(np.full(100, 3e38, "float32")), np.float32(3e38))
    assert_same(lib.std(np.array([3e38, -3e38], "float32")), np.float32(3e38))
    assert_same(lib.mean(np.full(100, 6e4, "float16")), np.float16(6e4))
    for dtype in HALVES:
        assert_same(lib.sum(np.ones(4096, dtype)), np.array(4096, dtype))
    assert lib.prod(np.repeat([2.0**1000, 2.0**-1000], 50)) == 1


def test_a_variance_survives_a_large_mean(lib):
    assert lib.var(np.full(1001, 0.1)) == 0
    assert_same(lib.var(2.0**52 + np.array([0, 1, 1])), np.float64(2 / 9), 2)


@both_precisions
def test_softmaxes_take_their_limits(lib, dtype):
    rows = np.array(
        [[-inf, 1, 1], [inf, 0, -inf], [inf, inf, 0], [-inf, -inf, -inf], [nan, inf, 0]], dtype
    )
    weights = np.array([[0, 0.5, 0.5], [1, 0, 0], [nan, nan, 0], [nan] * 3, [nan] * 3], dtype)
    totals = np.array([1 + np.log(2), inf, inf, -inf, nan], dtype)
    with np.errstate(divide="ignore"):
        logs = np.log(weights)
    for x, axis in along_each_axis(np.pad(rows, [(0, 0), (0, 70)], constant_values=-inf)):
        x = x if axis else x[:3]
        for got in (lib.softmax(x, axis), lib.backward.logsumexp(1.0, x, axis)):
            assert_same(np.moveaxis(got, axis, 1)[:, :3], weights)
        assert_same(np.moveaxis(lib.log_softmax(x, axis), axis, 1)[:, :3], logs, 2)
        assert_same(lib.logsumexp(x, axis), totals, 2)


@both_precisions
def test_softmaxes_take_the_whole_range(lib, dtype):
    x = np.array([1, 1, -1], dtype) * np.finfo(dtype).max
    assert_same(lib.softmax(x), np.array([0.5, 0.5, 0], dtype))
    assert_same(lib.logsumexp(x), x[0])


# Gradients


@pytest.mark.parametrize(("name", "sign"), [("max", 1), ("min", -1)])
def test_ties_share_the_gradient(lib, name, sign):
    rows = sign * np.array([[2, 1, 2, 2], [inf, inf, 0, 0], [1, nan, 3, 3]])
    want = np.array([[2, 0, 2, 2], [3, 3, 0, 0], [nan] * 4])
    for x, axis in along_each_axis(rows):
        assert_same(np.moveaxis(getattr(lib.backward, name)(6.0, x, axis), axis, 1), want)


@both_precisions
def test_the_gradient_of_a_product_is_the_product_of_the_others(lib, dtype):
    rows = np.array(list(itertools.product([2, -0.5, 0, -0.0, inf, -inf, nan], repeat=3)), dtype)
    with np.errstate(invalid="ignore"):
        want = 3 * np.roll(rows, 1, 1) * np.roll(rows, 2, 1)
    assert_same(lib.backward.prod(3.0, rows, 1), want)


def test_the_gradient_of_a_product_outlasts_its_underflow(lib):
    assert_same(lib.backward.prod(1.0, [1e-200, 1e-200]), np.array([1e-200, 1e-200]), 2)


def test_equal_elements_give_std_no_gradient(lib):
    assert not lib.backward.std(1.0, np.full(7, 0.1)).any()


def test_an_element_of_no_weight_cannot_poison_softmax(lib):
    got = lib.backward.softmax(np.array([-inf, 1, 3]), np.array([-inf, 0, 0]))
    assert_same(got, np.array([0, -0.5, 0.5]))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@both_precisions
def test_zero_dout_gives_zero_gradients_at_any_operand(lib, name, dtype):
    x = np.array(list(itertools.product([nan, inf, -inf, 0, 1], repeat=3)), dtype)
    assert not getattr(lib.backward, name)(0.0, x, axis=1).any()


@pytest.mark.parametrize("name", sorted({*DIFFERENTIABLE} - {"sum", "mean", "cumulative_sum"}))
def test_nan_reaches_the_gradients_that_depend_on_it(lib, name):
    gradient = getattr(lib.backward, name)(1.0, np.array([[1, nan, 2], [1, 3, 2]]), axis=1)
    assert np.isnan(gradient[0, ::2]).all()
    assert np.isfinite(gradient[1]).all()
