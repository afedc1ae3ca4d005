"""Poles, limits and exact values of gamma, rgamma, gammasgn and multigammaln."""

import math

import numpy as np
import pytest
from mpmath import mp
from numpy import inf, nan
from scipy import special

import ztensor as zt
from support import assert_same

pytestmark = pytest.mark.usefixtures("isa")
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])

POLES = [-1, -2, -171, -1001, -(2.0**23), -(2.0**52), -1e30]


def curvature(kernel, x):
    return zt.grad(lambda x: zt.sum(kernel(1, x)))(x)


@each_dtype
def test_factorials_are_correctly_rounded(lib, dtype):
    x = np.arange(1, 23, dtype=dtype)
    factorials = np.array([float(math.factorial(n)) for n in range(22)])
    assert_same(lib.gamma(x), factorials.astype(dtype))
    assert_same(lib.rgamma(x), (1 / factorials).astype(dtype))


@each_dtype
def test_gamma_at_poles_and_infinities(lib, dtype):
    x = np.array([0.0, -0.0, inf, -inf, nan, *POLES], dtype)
    rest = [nan] * (len(x) - 3)
    assert_same(lib.gamma(x), np.array([inf, -inf, inf, *rest], dtype))
    assert_same(lib.gammasgn(x), np.array([1, -1, 1, *rest], dtype))
    assert_same(lib.backward.gamma(1, x), np.array([-inf, -inf, inf, *rest], dtype))
    assert_same(curvature(zt.backward.gamma, x), np.array([inf, -inf, inf, *rest], dtype))


@each_dtype
def test_rgamma_at_poles_and_infinities(lib, dtype):
    x = np.array([0.0, -0.0, inf, -inf, nan, *POLES], dtype)
    assert_same(lib.rgamma(x), np.array([0.0, -0.0, 0, nan, nan] + [0] * len(POLES), dtype))
    assert_same(lib.backward.rgamma(1, x[2:5]) + 0, np.array([0, nan, nan], dtype))
    assert_same(curvature(zt.backward.rgamma, x[2:5]) + 0, np.array([0, nan, nan], dtype))


@each_dtype
def test_rgamma_is_smooth_at_the_poles_of_gamma(lib, dtype):
    n = np.arange(20)
    slopes = (-1.0) ** n * [math.factorial(k) for k in n]
    x = -n.astype(dtype)
    assert_same(lib.backward.rgamma(1, x), slopes.astype(dtype), ulps=1)
    want = -2 * slopes * special.digamma(n + 1)
    np.testing.assert_array_max_ulp(curvature(zt.backward.rgamma, x), want.astype(dtype), 4)


@each_dtype
def test_the_sign_holds_where_gamma_underflows(lib, dtype):
    x = np.array([-0.5, -1.5, -200.5, -201.5, 0.5 - 2**22, -0.5 - 2**22, 1e-40, -1e-40], dtype)
    want = np.array([-1, 1, -1, 1, 1, -1, 1, -1], dtype)
    assert_same(lib.gammasgn(x), want)
    assert_same(np.copysign(1, lib.gamma(x)), want)
    assert_same(np.copysign(1, lib.rgamma(x)), want)


def test_higher_derivatives():
    third = zt.grad(zt.grad(zt.grad(zt.gamma)))
    for x in -2.3, 0.4, 7.0:
        with mp.workprec(120):
            want = [float(mp.diff(mp.gamma, x, order)) for order in (3, 3, 4)]
        got = third(x), zt.jacfwd(zt.hessian(zt.gamma))(x), zt.grad(third)(x)
        np.testing.assert_allclose(got, want, rtol=1e-13)
    with pytest.raises(NotImplementedError, match="third derivative of rgamma"):
        zt.grad(zt.grad(zt.grad(zt.rgamma)))(0.4)


@pytest.mark.parametrize("name", ["gamma", "rgamma", "gammasgn"])
def test_scipys_ufunc_reaches_the_op(name):
    x = np.array([-1.5, 0.7])
    assert_same(getattr(special, name)(zt.tensor(x)).numpy(), getattr(zt, name)(x))


def test_multigammaln_outside_its_domain_and_on_the_edge():
    a = np.array([-inf, 0.75, nan, 1, inf])
    assert_same(zt.multigammaln(a, 3), np.array([nan, nan, nan, inf, inf]))
    assert_same(zt.backward.multigammaln(1.0, a, 3), np.array([nan, nan, nan, -inf, inf]))


def test_multigammaln_of_small_dimensions():
    a = np.array([0.25, 3])
    assert_same(zt.multigammaln(a, 1), zt.lgamma(a))
    assert_same(zt.multigammaln(a, 0), np.zeros(2))
    assert zt.multigammaln(3, 2.0) == pytest.approx(special.multigammaln(3, 2), rel=1e-15)


def test_multigammaln_has_second_derivatives():
    want = special.polygamma(1, 1.6 - np.arange(4) / 2).sum()
    assert zt.hessian(zt.multigammaln)(1.6, 4) == pytest.approx(want, rel=1e-14)


@pytest.mark.parametrize(
    ("d", "error"),
    [(-1, ValueError), (1.5, ValueError), (nan, ValueError), ([2], TypeError), ("2", TypeError)],
)
def test_multigammaln_refuses_a_bad_dimension(d, error):
    with pytest.raises(error, match="multigammaln: d must be a whole number"):
        zt.multigammaln([5.0], d)
