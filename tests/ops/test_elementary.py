"""Special values, limits and exact cases of the elementary ops."""

import numpy as np
import pytest
from numpy import inf, nan

from support import assert_same

pytestmark = pytest.mark.usefixtures("isa")
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])

# The derivatives at these points. None stands for an ordinary number.
POINTS = (-inf, -2, -1, -0.0, 0, 1, 2, inf)
SLOPES = {
    "exp": (0, None, None, 1, 1, None, None, inf),
    "expm1": (0, None, None, 1, 1, None, None, inf),
    "log": (nan, nan, nan, inf, inf, 1, 0.5, 0),
    "log1p": (nan, nan, inf, 1, 1, 0.5, None, 0),
    "log2": (nan, nan, nan, inf, inf, None, None, 0),
    "log10": (nan, nan, nan, inf, inf, None, None, 0),
    "logit": (nan, nan, nan, inf, inf, inf, nan, nan),
    "sqrt": (nan, nan, nan, inf, inf, 0.5, None, 0),
    "rsqrt": (nan, nan, nan, -inf, -inf, -0.5, None, 0),
    "reciprocal": (0, -0.25, -1, -inf, -inf, -1, -0.25, 0),
    "sin": (nan, None, None, 1, 1, None, None, nan),
    "cos": (nan, None, None, 0, 0, None, None, nan),
    "tan": (nan, None, None, 1, 1, None, None, nan),
    "asin": (nan, nan, inf, 1, 1, inf, nan, nan),
    "acos": (nan, nan, -inf, -1, -1, -inf, nan, nan),
    "atan": (0, None, 0.5, 1, 1, 0.5, None, 0),
    "sinh": (inf, None, None, 1, 1, None, None, inf),
    "cosh": (-inf, None, None, 0, 0, None, None, inf),
    "tanh": (0, None, None, 1, 1, None, None, 0),
    "asinh": (0, None, None, 1, 1, None, None, 0),
    "acosh": (nan, nan, nan, nan, nan, inf, None, 0),
    "atanh": (nan, nan, inf, 1, 1, inf, nan, nan),
}
FORMULAS = {"rsqrt": lambda x: 1 / np.sqrt(x), "logit": lambda x: np.log(x / (1 - x))}


def rounded(formula, *operands):
    with np.errstate(all="ignore"):
        return formula(*(x.astype("longdouble") for x in operands)).astype(operands[0].dtype)


def signed(dtype, *sizes):
    return np.array([*sizes, *(-float(size) for size in sizes)], dtype)


def assert_gradients(backward, dtype, rows):
    """Checks rows of two operands and their two derivatives, whatever the signs of zeros."""
    first, second, *want = np.array(rows, dtype).T
    assert_same([gradient + 0 for gradient in backward(1, first, second)], want)


@each_dtype
@pytest.mark.parametrize("name", SLOPES)
def test_values_at_zeros_infinities_and_the_ends_of_the_domain(lib, name, dtype):
    x = signed(dtype, 0, inf, nan, np.finfo(dtype).smallest_subnormal, 1, 2)
    want = rounded(FORMULAS.get(name) or getattr(np, name), x)
    is_special = ~np.isfinite(want) | (abs(want) < 1e-40) | (x == 0) | np.isinf(x)
    assert_same(getattr(lib, name)(x)[is_special], want[is_special])


@each_dtype
@pytest.mark.parametrize("name", SLOPES)
def test_gradients_there_are_the_limits(lib, name, dtype):
    rows = [row for row in zip(POINTS, SLOPES[name], strict=True) if row[1] is not None]
    x, want = np.array([*rows, (nan, nan)], dtype).T
    assert_same(getattr(lib.backward, name)(1, x) + 0, want)


@each_dtype
def test_logarithms_are_exact_at_the_powers_of_their_base(lib, dtype):
    info = np.finfo(dtype)
    n = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_same(lib.log2(np.ldexp(1.0, n).astype(dtype)), n.astype(dtype))
    n = np.arange(int(np.log10(info.smallest_normal)), int(np.log10(info.max)) + 1)
    assert_same(lib.log10(np.array([f"1e{k}" for k in n], dtype)), n.astype(dtype))


@each_dtype
def test_bounded_functions_reach_one_and_never_pass_it(lib, dtype):
    near = np.linspace(-1e-3, 1e-3, 2001)
    peaks = (np.arange(-8, 9)[:, None] * np.pi / 2 + near).astype(dtype)
    for values in lib.sin(peaks), lib.cos(peaks), lib.tanh(np.linspace(-40, 40, 2001, dtype=dtype)):
        assert (values.min(), values.max()) == (-1, 1)
    assert lib.cosh(near.astype(dtype)).min() == 1


@each_dtype
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_a_huge_angle_in_every_binade(lib, name, dtype, rng):
    n = np.arange(np.finfo(dtype).maxexp)
    x = np.r_[np.ldexp(rng.uniform(1, 1.99, n.size), n), np.finfo(dtype).max].astype(dtype)
    got, want = getattr(lib, name)(x), rounded(getattr(np, name), x)
    np.testing.assert_array_max_ulp(got, want, 2)


@each_dtype
def test_atan2_on_the_axes_and_diagonals(lib, dtype):
    y, x = np.meshgrid(*[signed(dtype, 0, 3, inf, nan)] * 2)
    assert_same(lib.atan2(y, x), rounded(np.atan2, y, x))
    rows = [
        (0, 0, 0, 0),
        (0, -2, -0.5, 0),
        (2, 0, 0, -0.5),
        (inf, 1, 0, 0),
        (inf, -inf, 0, 0),
        (0, nan, nan, nan),
        (nan, inf, nan, nan),
    ]
    assert_gradients(lib.backward.atan2, dtype, rows)


@each_dtype
def test_logaddexp_at_the_edges(lib, dtype):
    x, y = np.meshgrid(*[signed(dtype, 1e30, np.finfo(dtype).max, inf, nan)] * 2)
    assert_same(lib.logaddexp(x, y), rounded(np.logaddexp, x, y))
    rows = [
        (3, 3, 0.5, 0.5),
        (-inf, -inf, 0.5, 0.5),
        (inf, inf, 0.5, 0.5),
        (-inf, 3, 0, 1),
        (inf, 3, 1, 0),
        (inf, -inf, 1, 0),
        (nan, inf, nan, nan),
    ]
    assert_gradients(lib.backward.logaddexp, dtype, rows)


@each_dtype
def test_xlogy_is_zero_where_x_is(lib, dtype):
    rows = [(0, 0, 0), (0, -1, 0), (0, inf, 0), (0, nan, nan), (2, 0, -inf), (2, -1, nan)]
    x, y, want = np.array(rows, dtype).T
    assert_same(lib.xlogy(x, y), want)
    rows = [
        (0, 0, -inf, 0),
        (0, -1, nan, 0),
        (0, nan, nan, nan),
        (2, -0.0, -inf, inf),
        (2, -1, nan, nan),
        (2, inf, inf, 0),
        (nan, 1, 0, nan),
    ]
    assert_gradients(lib.backward.xlogy, dtype, rows)


@each_dtype
def test_xlog1py_is_zero_where_x_is(lib, dtype):
    rows = [(0, -1, 0), (0, -2, 0), (0, inf, 0), (0, nan, nan), (2, -1, -inf), (2, -2, nan)]
    x, y, want = np.array([*rows, (2, 1e-30, 2e-30)], dtype).T
    assert_same(lib.xlog1py(x, y), want)
    rows = [
        (0, -1, -inf, 0),
        (0, -2, nan, 0),
        (0, nan, nan, nan),
        (2, -1, -inf, inf),
        (2, -2, nan, nan),
        (2, inf, inf, 0),
        (nan, 0, 0, nan),
    ]
    assert_gradients(lib.backward.xlog1py, dtype, rows)


@each_dtype
def test_pow_has_the_special_cases_of_c99(lib, dtype):
    exponents = signed(dtype, 0, 0.5, 1, 1.5, 2, 3, 4, 5, 1e30, inf, nan)
    x, y = np.meshgrid(signed(dtype, 0, 0.25, 1, 4, inf, nan), exponents)
    want = rounded(np.power, x, y)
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
    assert_gradients(lib.backward.pow, dtype, rows)


def test_integer_pow_stays_an_integer(lib):
    assert_same(lib.pow(np.int32([2, -3, 0]), 3), np.int32([8, -27, 0]))
    with pytest.raises(ValueError, match="negative power -1"):
        lib.pow(np.int32([2]), -1)


@each_dtype
def test_ldexp_rounds_as_the_c_library_does(lib, dtype):
    info = np.finfo(dtype)
    x = signed(dtype, 0, info.smallest_subnormal, 1.5, 3, 1 + info.eps, info.max, inf, nan)[:, None]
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
    assert_gradients(lib.backward.ldexp, dtype, rows)


def test_ldexp_by_an_integer_keeps_the_dtype_and_has_one_gradient(lib):
    x, n = np.float32([1.5, 1.5]), np.int64([-3, 2**62])
    assert_same(lib.ldexp(x, n), np.float32([0.1875, inf]))
    assert_same(lib.backward.ldexp(1, x, n), (np.float32([0.125, inf]), None))


@each_dtype
def test_hypot_at_the_edges(lib, dtype):
    info = np.finfo(dtype)
    x, y = np.meshgrid(*[signed(dtype, 0, info.smallest_subnormal, info.max, inf, nan)] * 2)
    assert_same(lib.hypot(x, y), rounded(np.hypot, x, y))
    rows = [
        (0, 0, 0, 0),
        (-3, 0, -1, 0),
        (-inf, 3, -1, 0),
        (inf, inf, nan, nan),
        (0, nan, nan, nan),
        (inf, nan, nan, nan),
    ]
    assert_gradients(lib.backward.hypot, dtype, rows)


def near_midpoints(rng):
    """Doubles whose roots are within 2^-40 ULP of a tie: m^2 - k over 2^54, for an odd 54-bit m."""
    for k in 8 * rng.integers(-500, 500, 300) + 1:
        m = 1
        for bit in range(3, 54):  # Hensel's lifting of m^2 = k
            m += (m * m - int(k)) >> bit & 1 and 1 << (bit - 1)
        for root in (2**53 + m, 2**54 - m):
            if float(square := (root * root - int(k)) >> 54) == square:
                yield float(square)


def test_sqrt_is_correctly_rounded(lib, rng):
    hard = np.outer(4.0 ** np.array([-530, -500, -470, -26, 0, 480]), list(near_midpoints(rng)))
    anything = rng.integers(0, 2**64, 100_000, "uint64").view("float64")
    # Beside ones, so that no lane's doubt can settle another's.
    x = np.ones((hard.size + anything.size + len(POINTS), 8))
    x[:, 3] = [*hard.ravel(), *anything, *POINTS]
    with np.errstate(invalid="ignore"):
        assert_same(lib.sqrt(x), np.sqrt(x))
