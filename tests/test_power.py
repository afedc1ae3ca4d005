"""Special values and exact cases of the powers and roots."""

import numpy as np
import pytest
from numpy import inf, nan

from support import assert_same

pytestmark = pytest.mark.usefixtures("isa")
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def gradients(backward, dtype, rows):
    """Checks rows of (x, y, d/dx, d/dy), whatever the signs of the zero gradients."""
    x, y, *want = np.array(rows, dtype).T
    assert_same([g + 0 for g in backward(1, x, y)], want)


@each_dtype
def test_pow_has_the_special_cases_of_c99(lib, dtype):
    sizes = np.array([0, 0.25, 1, 4, inf, nan], dtype)
    exponents = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 5, 1e30, inf, nan], dtype)
    x, y = np.meshgrid(np.r_[sizes, -sizes], np.r_[exponents, -exponents])
    with np.errstate(all="ignore"):
        want = np.power(x.astype("longdouble"), y.astype("longdouble")).astype(dtype)
    assert_same(lib.pow(x, y), want)
    for row, exponent in zip(want, y[:, 0], strict=True):
        assert_same(lib.pow(x[0], exponent), row)


@each_dtype
def test_pow_is_exact_where_the_power_is_representable(lib, dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    rows = [(x, y, x**y) for x in range(-300, 300) for y in range(54) if abs(x**y) < limit]
    x, y, want = np.array(rows, dtype).T
    assert_same(lib.pow(x, y), want)


@each_dtype
def test_pow_gives_the_bits_of_arithmetic_whatever_the_other_exponents(lib, dtype, rng):
    x = rng.uniform(0, 9, 500).astype(dtype)
    exponents = np.array([2, 0.5, -1, 1, 0.3], dtype)
    powers = [x * x, np.sqrt(x), 1 / x, x, lib.pow(x, exponents[-1])]
    choice = rng.integers(0, len(exponents), x.size)
    assert_same(lib.pow(x, exponents[choice]), np.choose(choice, powers))


@each_dtype
def test_pow_gradients_at_the_edges(lib, dtype):
    rows = [
        (0, 0, 0, 0),
        (0, 0.5, inf, 0),
        (-0.0, 0.5, inf, 0),
        (0, 1, 1, 0),
        (-0.0, 1, 1, 0),
        (0, 2, 0, 0),
        (0, 3, 0, 0),
        (0, -1, -inf, -inf),
        (-0.0, -2, inf, -inf),
        (-2, 3, 12, nan),
        (-2, 4, -32, nan),
        (-2, 0, 0, nan),
        (-2, 0.5, nan, nan),
        (1, 7, 7, 0),
        (1, inf, inf, 0),
        (0.5, inf, 0, 0),
        (2, inf, inf, inf),
        (2, -inf, 0, 0),
        (inf, 0.5, 0, inf),
        (inf, 1, 1, inf),
        (inf, 3, inf, inf),
        (inf, -1, 0, 0),
        (-inf, 4, -inf, nan),
        (nan, 0, 0, nan),
        (nan, 3, nan, nan),
        (0, nan, nan, nan),
        (2, nan, nan, nan),
    ]
    gradients(lib.backward.pow, dtype, rows)


def test_integer_pow_stays_an_integer(lib):
    assert_same(lib.pow(np.int32([2, -3, 0]), 3), np.int32([8, -27, 0]))
    with pytest.raises(ValueError, match="negative power -1"):
        lib.pow(np.int32([2]), -1)


@each_dtype
def test_ldexp_rounds_as_the_c_library_does(lib, dtype):
    info = np.finfo(dtype)
    sizes = np.array([0, info.smallest_subnormal, 1, 1.5, 3, 1 + info.eps, info.max, inf, nan])
    x = np.r_[sizes, -sizes].astype(dtype)[:, None]
    n = np.r_[-2200:2200, -(2**31), 2**31 - 1].astype("int32")
    with np.errstate(all="ignore"):
        want = np.ldexp(x, n)
    assert_same(lib.ldexp(x, n), want)
    beside_fractions = np.stack([n, n + 0.5], axis=-1).astype(dtype).ravel()
    assert_same(lib.ldexp(x, beside_fractions)[:, ::2], want)


@each_dtype
def test_ldexp_at_infinite_exponents(lib, dtype):
    x, y = np.array([[3, -3, 0, inf, 3], [inf, -inf, inf, -inf, nan]], dtype)
    assert_same(lib.ldexp(x, y), np.array([inf, -0.0, 0, inf, nan], dtype))
    rows = [(0, 3, 8, 0), (3, inf, inf, inf), (3, -inf, 0, 0), (nan, 1, 2, nan), (3, nan, nan, nan)]
    gradients(lib.backward.ldexp, dtype, rows)


def test_ldexp_by_an_integer_keeps_the_dtype_and_has_one_gradient(lib):
    x, n = np.float32([1.5, 1.5]), np.int64([-3, 2**62])
    assert_same(lib.ldexp(x, n), np.float32([0.1875, inf]))
    assert_same(lib.backward.ldexp(1, x, n), (np.float32([0.125, inf]), None))


@each_dtype
def test_hypot_at_the_edges(lib, dtype):
    info = np.finfo(dtype)
    sizes = np.array([0, info.smallest_subnormal, info.max, inf, nan], dtype)
    x, y = np.meshgrid(np.r_[sizes, -sizes], np.r_[sizes, -sizes])
    with np.errstate(all="ignore"):
        assert_same(lib.hypot(x, y), np.hypot(x, y))
    rows = [
        (0, 0, 0, 0),
        (-3, 0, -1, 0),
        (-inf, 3, -1, 0),
        (inf, inf, nan, nan),
        (0, nan, nan, nan),
        (inf, nan, nan, nan),
    ]
    gradients(lib.backward.hypot, dtype, rows)
