"""Poles, limits, exact values and refused orders of lgamma, digamma and polygamma."""

import math

import numpy as np
import pytest
from mpmath import mp
from scipy import special

import ztensor as zt
from support import assert_same

INF, NAN = np.inf, np.nan
POLES = [0.0, -0.0, -1, -2, -171, -(2.0**23), -(2.0**52), -1e30]
ORDERS = [1, 2, 3, 4, 11, 12, 13, 14, 170, 171, 999, 1000]

pytestmark = pytest.mark.usefixtures("isa")


@pytest.fixture(params=["float32", "float64"])
def array(request):
    return lambda values: np.array(values, request.param)


def test_gammaln_is_lgamma():
    assert zt.gammaln is zt.lgamma
    assert zt.backward.gammaln is zt.backward.lgamma


def test_lgamma_at_roots_poles_and_infinities(lib, array):
    assert_same(lib.lgamma(array([1, 2, NAN])), array([0, 0, NAN]))
    x = array([*POLES, INF, -INF])
    assert_same(lib.lgamma(x), np.full_like(x, INF))


def test_the_floats_next_to_the_roots_keep_their_digits(lib, array):
    for op, exact, root in [
        (lib.lgamma, mp.loggamma, 1),
        (lib.lgamma, mp.loggamma, 2),
        (lib.digamma, mp.digamma, 1.4616321449683622),
    ]:
        for steps in range(-3, 4):
            x = array(root) + steps * np.spacing(array(root))
            with mp.workprec(200):
                assert_same(op(x), array(float(exact(float(x)))), ulps=2)


def test_digamma_at_poles_and_infinities(lib, array):
    x = array([INF, -INF, NAN, *POLES])
    want = array([INF, NAN, NAN, -INF, INF] + [NAN] * (len(POLES) - 2))
    assert_same(lib.digamma(x), want)
    assert_same(lib.polygamma(x, 0), want)
    assert_same(lib.backward.lgamma(array(-2), x), -want)


@pytest.mark.parametrize("n", ORDERS)
def test_polygamma_at_poles_and_infinities(lib, array, n):
    x = array([INF, -INF, NAN, *POLES])
    want = array([0, NAN, NAN] + [INF] * len(POLES)) * (-1) ** (n + 1)
    assert_same(lib.polygamma(x, n), want)
    assert_same(lib.backward.polygamma(array(-2), x, n), want)
    if n == 1:
        assert_same(lib.backward.digamma(array(2), x), want)


@pytest.mark.parametrize("n", ORDERS)
def test_polygamma_overflows_with_the_sign_of_the_nearest_pole(lib, array, n):
    tiny = np.finfo(array(0).dtype).smallest_subnormal
    assert_same(lib.polygamma(array([tiny, -tiny]), n), array([(-1) ** (n + 1) * INF, INF]))
    if n >= 170:
        x = np.nextafter(array([-2.5, -2.5, -4000.5, -4000.5]), array([0, -INF] * 2))
        assert_same(lib.polygamma(x, n), array([INF, (-1) ** (n + 1) * INF] * 2))


@pytest.mark.parametrize("n", [0, 2, 12, 14, 20])
def test_even_orders_mirror_at_half_integers(lib, array, n):
    x = array([-0.5, -1.5, -10.5, -4000.5, 0.5 - 2**22])
    for point in x:
        assert_same(lib.polygamma(point, n), lib.polygamma(1 - point, n), ulps=8 + n)


@pytest.mark.parametrize("n", [1, 2, 12, 13, 14])
def test_poles_far_out_are_reached_without_stepping(lib, n):
    x = 0.25 - 2.0**50
    want = (-1) ** (n + 1) * math.factorial(n) * special.zeta(n + 1, 0.25)
    want += math.factorial(n) * special.zeta(n + 1, 0.75) - (n == 1) / -x
    assert_same(lib.polygamma(x, n), np.float64(want), ulps=8 + n)


def test_every_order_obeys_the_recurrence(lib):
    for n in range(1, 1001):
        x = n // 3 + 1
        here, next_up = lib.polygamma(np.array([x, x + 1.0]), n)
        step = (-1) ** (n + 1) * math.factorial(n) / x ** (n + 1)
        assert here - next_up == pytest.approx(step, rel=1e-14, abs=0)


def test_gradients_stay_in_range_where_the_derivative_does_not(lib, array):
    tiny = array(np.finfo(array(0).dtype).smallest_subnormal)
    assert_same(lib.backward.lgamma(tiny, array([tiny, -tiny])), array([-1, 1]))
    huge = array(2.0 ** (np.finfo(tiny.dtype).maxexp - 2))
    assert_same(lib.backward.digamma(huge, huge), array(1), ulps=8)
    assert_same(lib.backward.polygamma(huge, huge, 1), -1 / huge, ulps=10)


@pytest.mark.parametrize("x", [np.ones(3), np.ones((0, 3))], ids=["full", "empty"])
def test_bad_orders_are_refused(lib, x):
    for op in lib.polygamma, lambda *args: lib.backward.polygamma(x, *args):
        for n in -1, 1001, 2**62:
            with pytest.raises(ValueError, match=r"polygamma.*n must be .* 0 to the limit of 1000"):
                op(x, n)
        for n in 1.5, NAN, "2", None:
            with pytest.raises(TypeError, match=r"polygamma.*\bn\b"):
                op(x, n)
        with pytest.raises(TypeError, match=r"polygamma.*\bn\b"):
            op(x)


@pytest.mark.parametrize("x", [np.array([0.5, 1.5]), np.array([2]), [1, 2], np.empty(0)])
def test_scipys_argument_order_is_told_to_swap(lib, x):
    with pytest.raises(TypeError, match="swap"):
        lib.polygamma(1, x)


def test_the_order_may_be_any_integer_scalar(lib):
    x = np.array([0.5, 7.0])
    for n in np.uint8(3), np.int64(3), np.array(3):
        assert_same(lib.polygamma(x, n=n), lib.polygamma(x, 3))
