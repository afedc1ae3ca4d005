"""Limits, exact values and higher derivatives of the normal distribution's functions."""

import numpy as np
import pytest
from mpmath import mp
from numpy import inf, nan
from scipy import special

import ztensor as zt
from support import assert_same

pytestmark = pytest.mark.usefixtures("isa")
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def outside(*points):
    return [(point, nan, nan, nan) for point in (nan, *points)]


# A point, and the value, slope and curvature there.
LIMITS = {
    "ndtr": [(-inf, 0, 0, 0), (inf, 1, 0, 0), *outside()],
    "log_ndtr": [(-inf, -inf, inf, -1), (inf, 0, 0, 0), *outside()],
    "erfcx": [(-inf, inf, -inf, inf), (inf, 0, 0, 0), *outside()],
    "ndtri": [
        *[(zero, -inf, inf, -inf) for zero in (0, -0.0)],
        (1, inf, inf, inf),
        *outside(-inf, -1e-40, 1.000001, inf),
    ],
    "erfinv": [(-1, -inf, inf, -inf), (1, inf, inf, inf), *outside(-inf, -1.000001, 2, inf)],
    "erfcinv": [
        *[(zero, inf, -inf, inf) for zero in (0, -0.0)],
        (2, -inf, -inf, -inf),
        *outside(-inf, -1e-40, 2.000001, inf),
    ],
}


def derivative(f):
    return zt.grad(lambda x: zt.sum(f(x)))


@each_dtype
@pytest.mark.parametrize("name", LIMITS)
def test_limits(lib, name, dtype):
    x, value, slope, _ = np.array(LIMITS[name], dtype).T
    assert_same(getattr(lib, name)(x) + 0, value)
    assert_same(getattr(lib.backward, name)(1, x) + 0, slope)


@each_dtype
@pytest.mark.parametrize("name", LIMITS)
def test_limits_of_second_derivatives(name, dtype):
    x, *_, want = np.array(LIMITS[name], dtype).T
    got = derivative(lambda x: getattr(zt.backward, name)(1, x))(x)
    assert_same(got + 0, want, ulps=2)


@each_dtype
def test_the_centre_is_exact(lib, dtype):
    zeros = np.array([0.0, -0.0], dtype)
    assert_same(lib.ndtr(zeros), zeros + 0.5)
    assert_same(lib.erfcx(zeros), zeros + 1)
    assert_same(lib.erfinv(zeros), zeros)
    assert_same(lib.ndtri(zeros + 0.5), zeros + 0)
    assert_same(lib.erfcinv(zeros + 1), zeros + 0)


@each_dtype
def test_quantiles_are_symmetric(lib, dtype):
    p = np.arange(1, 4096, dtype=dtype) / 8192
    assert_same(lib.ndtri(1 - p), -lib.ndtri(p))
    assert_same(lib.erfcinv(2 - p), -lib.erfcinv(p))
    assert_same(lib.erfinv(p - 1), -lib.erfcinv(p))


def test_log_ndtr_at_every_float32_where_it_magnifies_most():
    x = np.arange(*np.float32([0.27, 0.28]).view("int32"), dtype="int32").view("float32")
    errors = abs(zt.log_ndtr(x) - special.log_ndtr(x.astype("float64")))
    assert errors.max() <= 4 * np.spacing(np.float32(0.49))


def test_log_ndtr_far_in_the_tail():
    slope = zt.grad(zt.log_ndtr)
    assert zt.log_ndtr(-1e5) == pytest.approx(-5e9 - np.log(1e5 * np.sqrt(2 * np.pi)), rel=1e-15)
    assert slope(-1e5) == pytest.approx(1e5 + 1e-5, rel=1e-15)
    assert zt.grad(slope)(-1e5) == pytest.approx(-1 + 1e-10, rel=1e-15)


@pytest.mark.parametrize(
    ("op", "exact", "points"),
    [
        (zt.ndtr, mp.ncdf, [-6, 0, 0.7]),
        (zt.log_ndtr, lambda x: mp.log(mp.ncdf(x)), [-6, 0, 0.7, 9]),
        (zt.erfcx, lambda x: mp.exp(x**2) * mp.erfc(x), [-3, 0, 0.7, 5]),
        (zt.erfinv, mp.erfinv, [-0.99, 0, 0.3]),
    ],
)
def test_third_and_fourth_derivatives(op, exact, points):
    f = derivative(derivative(op))
    for order in 3, 4:
        f = derivative(f)
        with mp.workprec(120):
            want = [float(mp.diff(exact, x, order)) for x in points]
        np.testing.assert_allclose(f(np.array(points)), want, rtol=1e-10, atol=1e-30)


@pytest.mark.parametrize("name", LIMITS)
def test_scipys_ufunc_reaches_the_op(name):
    x = np.array([0.1, 0.7])
    assert_same(derivative(getattr(special, name))(x), getattr(zt.backward, name)(1.0, x))


def test_scipys_ndtr_keeps_the_digits_of_a_float32_tail():
    x = np.float32(-12.3)
    got = special.ndtr(zt.tensor([x])).numpy()
    assert_same(got, np.float32([special.ndtr(float(x))]), ulps=1)


def test_an_infinite_slope_that_meets_a_computed_zero_is_reported():
    with pytest.warns(zt.GradientWarning, match="ndtri"):
        zt.grad(lambda p: zt.ndtr(zt.ndtri(p)))(0.0)
