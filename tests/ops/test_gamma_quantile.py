"""Limits, closed forms and extreme shapes of gammaincinv and gammainccinv."""

import numpy as np
import pytest
from numpy import inf, nan
from scipy import special

import ztensor as zt
from support import assert_same

pytestmark = pytest.mark.usefixtures("isa")
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])
each_tail = pytest.mark.parametrize("name", ["gammaincinv", "gammainccinv"])

# a and p; then x and its derivatives in a, p, aa, ap and pp.
LIMITS = [
    *[(a, 0, 0, 0, 0, 0, 0, 0) for a in (0, 0.25)],
    (0.5, 0, 0, 0, 0, 0, 0, np.pi / 2),
    (0.75, 0, 0, 0, 0, 0, 0, inf),
    (1, 0, 0, 0, 1, 0, inf, 1),
    *[(a, 0, 0, 0, inf, 0, inf, -inf) for a in (1.5, 100, inf)],
    *[(a, 1, inf, inf, inf, -special.polygamma(1, a), inf, inf) for a in (0, 0.5, 3, 100, inf)],
    *[(a, 0.25, 0, 0, 0, 0, 0, 0) for a in (0, -0.0)],
    (inf, 0.25, inf, 1, inf, 0, 0, -inf),
    (inf, 0.5, inf, 1, inf, 0, 0, 4 * np.pi / 3),
    (inf, 0.75, inf, 1, inf, 0, 0, inf),
    *[(a, p, *[nan] * 6) for a in (-1, -inf, nan) for p in (0, 0.5, 1)],
    *[(a, p, *[nan] * 6) for a in (0, 2, inf) for p in (-inf, -0.5, 1.5, inf, nan)],
]


def second_derivatives(name, a, p):
    def gradient_of(wrt):
        return zt.grad(lambda a, p: zt.sum(getattr(zt.backward, name)(1, a, p, wrt=wrt)), (0, 1))

    return *gradient_of(0)(a, p), gradient_of(1)(a, p)[1]


def limits_of(name, dtype):
    a, p, x, x_a, x_p, x_aa, x_ap, x_pp = np.array(LIMITS, dtype).T
    if name == "gammainccinv":
        p, x_p, x_ap = 1 - p, 0 - x_p, 0 - x_ap
    return a, p, x, (x_a, x_p), (x_aa + 0, x_ap, x_pp)


@each_dtype
@each_tail
def test_limits(lib, name, dtype):
    a, p, x, slopes, _ = limits_of(name, dtype)
    assert_same(getattr(lib, name)(a, p), x)
    assert_same(tuple(slope + 0 for slope in getattr(lib.backward, name)(1, a, p)), slopes)


@each_dtype
@each_tail
def test_limits_of_second_derivatives(name, dtype):
    a, p, *_, curvatures = limits_of(name, dtype)
    for got, want in zip(second_derivatives(name, a, p), curvatures, strict=True):
        np.testing.assert_allclose(got, want, rtol=16 * np.finfo(dtype).eps)


def test_the_shapes_with_closed_forms(lib):
    p = np.geomspace(1e-150, 0.5, 300)
    for got, want in [
        (lib.gammaincinv(1, p), -np.log1p(-p)),
        (lib.gammainccinv(1, p), -np.log(p)),
        (lib.gammaincinv(0.5, p), special.erfinv(p) ** 2),
        (lib.gammainccinv(0.5, p), special.erfcinv(p) ** 2),
        (lib.backward.gammaincinv(1, 1, p, wrt=1), 1 / (1 - p)),
        (lib.backward.gammainccinv(1, 1, p, wrt=1), -1 / p),
    ]:
        np.testing.assert_array_max_ulp(got, want, 16)


def test_derivatives_stay_in_range_where_the_quantile_underflows(lib):
    """Here x = p^2 pi / 4."""
    assert lib.gammaincinv(0.5, 1e-200) == 0
    assert_same(lib.backward.gammaincinv(1, 0.5, 1e-200, wrt=1), np.float64(np.pi / 2e200), ulps=8)
    assert second_derivatives("gammaincinv", 0.5, 1e-200)[2] == pytest.approx(np.pi / 2, rel=1e-14)


@pytest.mark.parametrize("a", [1e40, 1e200, np.finfo(float).max])
def test_a_shape_whose_spacing_exceeds_its_standard_deviation(lib, a):
    p = np.array([1e-100, 0.01, 0.5, 0.9])
    assert_same(lib.gammaincinv(a, p), np.full(4, a))
    da, dp = lib.backward.gammaincinv(1, np.full(4, a), p)
    assert_same(da, np.ones(4))
    np.testing.assert_array_max_ulp(dp, zt.backward.ndtri(np.sqrt(a), p), 8)


@pytest.mark.parametrize(
    ("name", "log_tail"), [("gammaincinv", "log_gammainc"), ("gammainccinv", "log_gammaincc")]
)
def test_every_guess_converges(name, log_tail, rng):
    """A further step of Newton's method moves no result, at more points than mpmath affords."""
    a = np.concatenate([10 ** rng.uniform(-4, 4, 30_000), rng.uniform(0, 40, 30_000)])
    log_p = -(10 ** rng.uniform(-0.2, 2.87, a.size))
    p = np.exp(log_p)
    x = getattr(zt, name)(a, p)
    a, p, x = (part[x > 1e-300] for part in (a, p, x))
    elasticity = abs(getattr(zt.backward, log_tail)(x, a, x, wrt=1))
    residual = abs(getattr(zt, log_tail)(a, x) - np.log(p))
    assert (residual <= 16 * np.finfo(float).eps * (elasticity + 1 - np.log(p) / 4)).all()


@each_tail
def test_a_result_does_not_depend_on_its_neighbours(name, rng):
    a, p = 10 ** rng.uniform(-3, 4, 600), rng.uniform(0, 1, 600) ** rng.choice([1, 100], 600)
    a[::37], p[::41], p[::43] = nan, 0, 1

    def results(a, p):
        gradients = getattr(zt.backward, name)(1, a, p)
        return np.array([getattr(zt, name)(a, p), *gradients, *second_derivatives(name, a, p)])

    alone = results(np.repeat(a, 8), np.repeat(p, 8))[:, ::8]
    assert_same(results(a, p), alone)


@each_tail
def test_scipys_ufunc_reaches_the_op(name):
    got = zt.grad(getattr(special, name), (0, 1))(2.5, 0.3)
    assert got == getattr(zt.backward, name)(1.0, 2.5, 0.3)


def test_the_quantile_undoes_the_distribution_to_second_order():
    def round_trip(v):
        return zt.gammaincinv(v[0], zt.gammainc(*v))

    for point in [0.3, 0.1], [4.0, 6.0], [50.0, 45.0]:
        np.testing.assert_allclose(zt.grad(round_trip)(np.array(point)), [0, 1], atol=1e-14)
        np.testing.assert_allclose(zt.hessian(round_trip)(np.array(point)), 0, atol=1e-13)
