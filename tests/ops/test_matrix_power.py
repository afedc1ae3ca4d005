"""matrix_power: extreme exponents, an exponent a matrix, exact integers, and large matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.linalg import LinAlgError

import ztensor as zt
from support import FLOAT32, FLOAT64, INTEGERS, LAYOUTS, assert_same
from support.specs.base import Maker
from support.specs.matrices import matrix_power, regular

FIBONACCI = np.array([[1, 1], [1, 0]])
SHEAR = np.array([[1.0, 1.0], [0.0, 1.0]])
# Past the side up to which the CPU fuses a whole power. The first one's products go to the BLAS,
# and the second one's to the own kernels.
PROVIDED, LARGE = 120, 130

batches = array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=5)


def gradient(dout, x, n):
    """The upper right block of a power of [[x^T, dout], [0, x^T]]."""
    block = np.block([[x.mT, dout], [np.zeros_like(x), x.mT]])
    return matrix_power(block, n)[..., : x.shape[-1], x.shape[-1] :]


def test_is_one_object_in_both_namespaces():
    assert zt.linalg.matrix_power is zt.matrix_power


@given(
    batches,
    st.integers(0, 18),
    st.integers(-6, 12),
    st.sampled_from([FLOAT32, FLOAT64]),
    st.sampled_from([np.asarray, *LAYOUTS.values()]),
)
def test_follows_numpy(lib, batch, side, n, dtype, lay_out):
    make = Maker(dtype)
    x, dout = regular(make, (*batch, side, side)), make((*batch, side, side))
    assert_same(lib.matrix_power(lay_out(x), n), matrix_power(x, n), 32)
    got = lib.backward.matrix_power(lay_out(dout), lay_out(x), n)
    assert_same(got + 0, gradient(dout, x, n) + 0, 64)


@given(
    st.integers(1, 10),
    st.integers(0, 40),
    st.integers(1, 9),
    st.sampled_from(INTEGERS),
    st.randoms(),
)
def test_integers_are_exact_or_overflow(lib, side, n, largest, dtype, random):
    x = Maker(dtype, np.random.default_rng(random.getrandbits(32)))((side, side), -largest, largest)
    want, info = np.linalg.matrix_power(x.astype(object), n), np.iinfo(dtype)
    if info.min <= want.min() and want.max() <= info.max:
        assert_same(lib.matrix_power(x, n), want.astype(dtype))
    else:
        with pytest.raises(OverflowError, match=f"overflow {dtype}"):
            lib.matrix_power(x, n)


@pytest.mark.parametrize(
    ("x", "dtype", "last"),
    [
        (FIBONACCI, "int64", 91),
        (FIBONACCI, "uint64", 92),
        ([[-2]], "int8", 7),
        ([[-2]], "int64", 63),
    ],
)
def test_integers_reach_the_very_end_of_their_range(lib, x, dtype, last):
    x = np.array(x, dtype)
    want = np.linalg.matrix_power(x.astype(object), last).astype(dtype)
    assert_same(lib.matrix_power(x, last), want)
    with pytest.raises(OverflowError, match=r"batch index \(1,\)"):
        lib.matrix_power(np.array([0 * x, x, x]), last + 1, singular="nan")


def test_terms_may_overflow_where_their_sum_does_not(lib):
    nilpotent = np.array([[1, 1], [-1, -1]]) << 62
    assert_same(lib.matrix_power(nilpotent, 2), np.zeros((2, 2), "int64"))


def test_bool_gives_reachability(lib):
    path = np.eye(70, dtype=bool) | np.eye(70, k=1, dtype=bool)
    assert_same(lib.matrix_power(path, 2**62), np.tri(70, dtype=bool).T)


@pytest.mark.parametrize("n", [2**31, 2**62, -(2**31), -(2**63), np.int8(-128)])
def test_extreme_exponents(lib, n):
    assert_same(lib.matrix_power(SHEAR, n), np.array([[1, float(n)], [0, 1]]))
    assert_same(lib.backward.matrix_power(SHEAR, np.eye(2), n) + 0, SHEAR * float(n) + 0)


def test_every_bit_of_the_largest_exponent_counts(lib):
    cycle, n = np.roll(np.eye(11), 1, 1), 2**63 - 1
    for dtype in ("float32", "int8"):
        want = np.linalg.matrix_power(cycle, n % 11).astype(dtype)
        assert_same(lib.matrix_power(cycle.astype(dtype), n), want)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
@pytest.mark.parametrize("side", [1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17])
def test_a_matrix_gives_the_same_bits_alone_and_in_a_batch(isa, dtype, side):
    make = Maker(dtype)
    x, dout = regular(make, (35, side, side)), make((35, side, side))
    x[3, 0, 0], x[4, -1, 0], x[5] = np.inf, np.nan, 0
    for n in (6, -3, make.rng.integers(-9, 20, 35)):
        each = list(zip(dout, x, np.broadcast_to(n, 35).tolist(), strict=True))
        alone = [zt.matrix_power(matrix, k, singular="nan") for _, matrix, k in each]
        assert_same(zt.matrix_power(x, n, singular="nan"), np.array(alone))
        alone = [zt.backward.matrix_power(*arguments, singular="nan") for arguments in each]
        assert_same(zt.backward.matrix_power(dout, x, n, singular="nan"), np.array(alone))


@pytest.mark.parametrize(
    "n", [0, 1, 2, 7, 12, -1, -2, -5, np.array([3, -2]), np.array([[0], [4]])], ids=str
)
@pytest.mark.parametrize("side", [PROVIDED, LARGE])
def test_large_matrices(lib, n, side):
    make = Maker(FLOAT64)
    x = regular(make, (2, side, side))
    want = matrix_power(x, n)
    assert_same(lib.matrix_power(x, n), want, 64)
    dout = make(want.shape)
    want = gradient(dout, np.broadcast_to(x, dout.shape), n).reshape(-1, *x.shape).sum(0)
    assert_same(lib.backward.matrix_power(dout, x, n), want, 64)


@pytest.mark.parametrize("side", [3, LARGE])
def test_a_singular_matrix_matters_only_to_negative_exponents(lib, side):
    x = np.array([np.eye(side), np.zeros((side, side)), np.zeros((side, side))])
    assert_same(lib.matrix_power(x, np.array([-1, 0, 2])), x[[0, 0, 1]], 1)
    n = np.array([-1, 1, -2])
    with pytest.raises(LinAlgError, match=r"x is singular at batch index \(2,\)"):
        lib.matrix_power(x, n)
    want = x.copy()
    want[2] = np.nan
    assert_same(lib.matrix_power(x, n, singular="nan"), want, 1)
    got = lib.backward.matrix_power(1.0, x, n, singular="nan")
    assert_same(got, np.broadcast_to(np.reshape([-1, 1, np.nan], (3, 1, 1)), x.shape))


def test_the_first_singular_matrix_is_named_whatever_thread_meets_it(lib):
    x = np.tile(np.eye(4), (50_000, 1, 1))
    x[12_345::1000] = 0
    with pytest.raises(LinAlgError, match=r"\(12345,\)"):
        lib.matrix_power(x, -2)


def test_the_first_power_is_a_copy():
    assert not np.shares_memory(zt.matrix_power(SHEAR, 1), SHEAR)


def test_exponents_as_users_have_them():
    want = np.array([SHEAR, SHEAR @ SHEAR])
    for n in ([1, 2], range(1, 3), np.array([1, 2], ">u2"), np.array([2, 1], "uint64")[::-1]):
        assert_same(zt.matrix_power(SHEAR.tolist(), n), want)
    assert zt.matrix_power(SHEAR, []).shape == (0, 2, 2)
    assert_same(zt.matrix_power(FIBONACCI, np.int32(-1)), np.array([[0.0, 1], [1, -1]]), 1)


@pytest.mark.parametrize(
    ("x", "n", "error", "message"),
    [
        (np.ones((0, 6)), 2, LinAlgError, r"\(0, 6\).*square"),
        (np.ones((0, 0, 2, 3)), 2, LinAlgError, "square"),
        (SHEAR, 2.0, TypeError, "n must hold integers, not float64"),
        (SHEAR, True, TypeError, "n must be an integer"),
        (SHEAR, 2**63, ValueError, "limit of 64 bits"),
        (SHEAR, np.array([2**63], "uint64"), ValueError, "past the limit"),
        (FIBONACCI, np.array([1, -1]), ValueError, "holds -1"),
        (FIBONACCI, np.array(-1), ValueError, "holds -1"),
        (np.ones((0, 2, 2)), np.array([1, 2]), ValueError, r"n has shape \(2,\).*broadcast"),
        (SHEAR, np.ones([1] * 31, int), ValueError, "rank 33"),
    ],
)
def test_refusals_name_their_cause(lib, x, n, error, message):
    with pytest.raises(error, match=message):
        lib.matrix_power(x, n)


def test_singular_takes_two_words(lib):
    with pytest.raises(ValueError, match="'raise' or 'nan', not 'ignore'"):
        lib.matrix_power(SHEAR, 2, singular="ignore")
