"""ztensor.scipy.stats far in the tails and at extreme parameters, against mpmath."""

import mpmath
import numpy as np
import pytest
from mpmath import atan, cos, exp, log, loggamma, mpf, ncdf, pi, sqrt

import ztensor as zt
from ztensor.scipy import special, stats

inf = np.inf


def log_beta(a, b):
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def log_choose(n, k):
    return -log(n + 1) - log_beta(n - k + 1, k + 1)


def normal_mass(a, b):
    return ncdf(b) - ncdf(a) if a < 0 else ncdf(-a) - ncdf(-b)


def gamma_tails(x, a):
    return mpmath.gammainc(a, 0, x, regularized=True), mpmath.gammainc(a, x, regularized=True)


def beta_tails(x, y, a, b):
    return tuple(
        mpmath.betainc(*ab, 0, z, regularized=True) for ab, z in [((a, b), x), ((b, a), y)]
    )


def t_tails(z, df):
    small = mpmath.betainc(df / 2, 0.5, 0, df / (df + z * z), regularized=True) / 2
    return (small, 1 - small)[:: 1 if z < 0 else -1]


def exponential_tails(x):
    return -mpmath.expm1(-x), exp(-x)


LOG_DENSITIES = {
    "lognorm": lambda z, s: -((log(z) / s) ** 2) / 2 - log(z * s * sqrt(2 * pi)),
    "truncnorm": lambda z, a, b: log(mpmath.npdf(z) / normal_mass(a, b)),
    "t": lambda z, n: -log_beta(n / 2, 0.5) - log(n) / 2 - (n + 1) / 2 * log(1 + z * z / n),
    "cauchy": lambda z: -log(pi * (1 + z * z)),
    "logistic": lambda z: -z - 2 * log(1 + exp(-z)),
    "gamma": lambda z, a: (a - 1) * log(z) - z - loggamma(a),
    "invgamma": lambda z, a: -(a + 1) * log(z) - 1 / z - loggamma(a),
    "beta": lambda z, a, b: (a - 1) * log(z) + (b - 1) * log(1 - z) - log_beta(a, b),
    "f": lambda z, m, n: (
        m / 2 * log(m * z / n) - (m + n) / 2 * log(1 + m * z / n) - log(z) - log_beta(m / 2, n / 2)
    ),
    "vonmises": lambda z, k: k * cos(z) - log(2 * pi * mpmath.besseli(0, k)),
    "poisson": lambda k, mu: k * log(mu) - mu - loggamma(k + 1),
    "binom": lambda k, n, p: log_choose(n, k) + k * log(p) + (n - k) * log(1 - p),
    "nbinom": lambda k, n, p: log_choose(n + k - 1, k) + n * log(p) + k * log(1 - p),
    "betabinom": lambda k, n, a, b: log_choose(n, k) + log_beta(k + a, n - k + b) - log_beta(a, b),
}

# The pair (cdf, sf).
TAILS = {
    "norm": lambda z: (ncdf(z), ncdf(-z)),
    "lognorm": lambda z, s: (ncdf(log(z) / s), ncdf(-log(z) / s)),
    "halfnorm": lambda z: (mpmath.erf(z / sqrt(2)), 2 * ncdf(-z)),
    "truncnorm": lambda z, a, b: [normal_mass(*i) / normal_mass(a, b) for i in [(a, z), (z, b)]],
    "t": t_tails,
    "cauchy": lambda z: (mpmath.atan2(1, -z) / pi, mpmath.atan2(1, z) / pi),
    "halfcauchy": lambda z: (2 * atan(z) / pi, 2 * atan(1 / z) / pi),
    "logistic": lambda z: (1 / (1 + exp(-z)), 1 / (1 + exp(z))),
    "laplace": lambda z: (exp(-abs(z)) / 2, 1 - exp(-abs(z)) / 2)[:: 1 if z < 0 else -1],
    "expon": exponential_tails,
    "weibull_min": lambda z, c: exponential_tails(z**c),
    "gumbel_r": lambda z: exponential_tails(exp(-z))[::-1],
    "pareto": lambda z, b: exponential_tails(b * log(z)),
    "gamma": gamma_tails,
    "chi2": lambda z, df: gamma_tails(z / 2, df / 2),
    "invgamma": lambda z, a: gamma_tails(1 / z, a)[::-1],
    "beta": lambda z, a, b: beta_tails(z, 1 - z, a, b),
    "f": lambda z, m, n: beta_tails(m * z / (m * z + n), n / (m * z + n), m / 2, n / 2),
    "poisson": lambda k, mu: gamma_tails(mu, k + 1)[::-1],
    "binom": lambda k, n, p: beta_tails(1 - p, p, n - k, k + 1),
    "nbinom": lambda k, n, p: beta_tails(p, 1 - p, n, k + 1),
    "bernoulli": lambda k, p: (1 - p, p),
}


def cases(table):
    pairs = [(name, point) for name, points in table.items() for point in points]
    return pytest.mark.parametrize(("name", "point"), pairs, ids=str)


def assert_like_exact(ours, exact, point, rtol, floor=0.0, slopes=1e-9):
    """The value, and the derivatives in the logarithm of each finite float.

    An error is relative to the result or to `floor`, whichever is larger.
    """
    with mpmath.workdps(100):
        x = [*map(mpf, point)]
        want = exact(*x)
        assert ours(*point) == pytest.approx(float(want), rel=rtol, abs=rtol * floor)
        for i in [i for i, p in enumerate(point) if type(p) is float and np.isfinite(p)]:
            step = mpf(2) ** -130
            slope = (exact(*x[:i], x[i] * (1 + step), *x[i + 1 :]) - want) / step
            got = zt.grad(ours, i)(*point) * point[i]
            assert got == pytest.approx(float(slope), rel=slopes, abs=1e-13 * floor), i


@cases(
    {
        "lognorm": [(1e-300, 0.1)],
        "truncnorm": [(1e4 + 1e-4, 1e4, inf), (-50.01, -51.0, -50.0), (3.00001, 3.0, 3.00002)],
        "t": [(1e200, 3.0), (-1e300, 1e6), (2.0, 199.0), (2.0, 200.0), (40.0, 200.0)],
        "cauchy": [(1e300,), (2e9,)],
        "logistic": [(-2000.0,), (2000.0,)],
        "gamma": [(1e12 + 1e6, 1e12), (1e-300, 1.0), (1e-300, 500.0), (190.0, 199.0)],
        "invgamma": [(2.0**-40, 2.0**40 + 1e6), (1e300, 2.0)],
        "beta": [(0.25, 1e12, 3e12), (1e-10, 2.5, 1e10), (1e-10, 300.0, 3e12), (1e-300, 0.1, 2.0)],
        "f": [(1.5, 4.0, 1e12), (1.5, 1e12, 4.0), (1.0001, 1e8, 2e8), (1e300, 3.0, 5.0)],
        "vonmises": [(1e-5, 1e10), (3.0, 1e4)],
        "poisson": [(10**12, 1e12 + 1e6), (199, 210.0), (200, 210.0), (500, 1e-300)],
        "binom": [(3, 10**15, 1e-15), (10**12 // 4 + 10**5, 10**12, 0.25), (400, 10**15, 4e-13)],
        "nbinom": [(4, 2.0**42, 1 - 2.0**-40), (500, 2.0**49, 1 - 2.0**-40), (10**9, 0.5, 1e-9)],
        "betabinom": [(3, 10, 1e12, 3e12), (10**9, 10**10, 0.5, 2.0), (2, 10**11, 0.25, 1e10)],
    }
)
def test_log_densities(name, point):
    distribution = getattr(stats, name)
    ours = distribution.logpmf if type(point[0]) is int else distribution.logpdf
    # A relative change of 1e-16 in a parameter of 1e12 changes a log-density by 1e-10.
    rtol = 1e-12 if max(map(abs, point)) < 1e6 or name in ("t", "nbinom") else 1e-10
    assert_like_exact(ours, LOG_DENSITIES[name], point, rtol, floor=1, slopes=1e-7)


@cases(
    {
        "t": [(1e151, inf), (1e200, inf), (1e151, 1e305), (1e308, 1e305), (1e308, 0.01)],
        "f": [
            *[
                (x, *dfs)
                for x in (1e-300, 1e-60, 1e60, 1e308)
                for dfs in [(0.01, inf), (inf, 0.01)]
            ],
            *[(2.0, 1e160, inf), (0.5, inf, 1e160), (1e308, 500.0, inf), (1e-306, inf, 500.0)],
            *[(1e-305, 0.01, 1e30), (1e308, 3.0, 0.01), (1e308, 1e160, 1e30)],
        ],
        "betabinom": [(0, 1000, 1e30, 0.01), (3, 1000, 1e305, 3.0), (500, 1000, 1e160, 1e30)],
    }
)
def test_log_densities_at_huge_and_infinite_shapes(name, point):
    distribution = getattr(stats, name)
    ours = distribution.logpmf if type(point[0]) is int else distribution.logpdf
    with mpmath.workdps(760):
        want = LOG_DENSITIES[name](*(mpf("1e700" if x == inf else x) for x in point))
    assert ours(*point) == pytest.approx(float(want), rel=1e-12)
    assert zt.jit(ours)(*point) == ours(*point)


def test_t_with_an_infinite_df_has_the_normal_derivatives_far_out():
    assert zt.grad(stats.t.logpdf, (0, 1))(1e151, inf) == (pytest.approx(-1e151), 0)
    assert zt.hessian(stats.t.logpdf)(1e151, inf) == pytest.approx(-1)


@pytest.mark.parametrize("method", ["cdf", "sf", "logcdf", "logsf", "ppf", "isf", "logpdf"])
def test_f_with_an_infinite_df_is_its_limit_far_out(method):
    is_quantile = method in ("ppf", "isf")
    x = np.array([0, 1e-280, 0.5, 1] if is_quantile else [-0.0, 1e-290, 1e-60, 1e60, 1e290, inf])
    want = [
        getattr(stats.gamma, method)(x, 1.0),
        getattr(stats.invgamma, method)(x, 1.0),
        getattr(stats.f, method)(x, 2.0, 3.0),
    ]
    got = getattr(stats.f, method)(x, [[2.0], [inf], [2.0]], [[inf], [2.0], [3.0]])
    np.testing.assert_allclose(got, want, rtol=1e-12)


def test_f_with_two_infinite_dfs_is_always_1():
    x = [0.5, 1, 2, np.nan]
    np.testing.assert_equal(stats.f.logpdf(x, inf, inf), [-inf, inf, -inf, np.nan])
    np.testing.assert_allclose(stats.f.logcdf(x, inf, inf), [-inf, np.log(0.5), 0, np.nan])
    assert stats.f.ppf(0.1, inf, inf) == pytest.approx(1, rel=1e-15)


def test_the_f_ufuncs_at_an_infinite_df():
    assert special.fdtr(inf, 2.0, [-0.0, inf]).tolist() == [0, 1]
    assert special.fdtrc(inf, 2.0, 1e290) == pytest.approx(1e-290, rel=1e-13, abs=0)
    assert special.fdtri(2.0, inf, 1e-290) == pytest.approx(1e-290, rel=1e-13, abs=0)


@pytest.mark.parametrize("df", [1e3, 1e8, 1e15])
def test_t_has_derivatives_in_a_huge_df(df):
    def ours(df):
        return stats.t.logpdf(2.0, df)

    with mpmath.workdps(100):
        _, *want = mpmath.diffs(lambda n: LOG_DENSITIES["t"](mpf(2), n), mpf(df), 2)
    got = [zt.grad(ours)(df), zt.hessian(ours)(df)]
    assert got == pytest.approx([*map(float, want)], rel=1e-12, abs=0)


@cases(
    {
        "norm": [(-1e5,), (30.0,)],
        "lognorm": [(1e-100, 0.5), (1e5, 0.5)],
        "halfnorm": [(1e-100,), (30.0,), (1e4,)],
        "truncnorm": [
            (1e-30, 0.0, inf),
            (500.0, 0.5, inf),
            (-200.0, -inf, -100.0),
            (100.001, 100.0, 101.0),
            (2 - 1e-12, -1.0, 2.0),
        ],
        "t": [(-1e200, 3.0), (1e5, 30.0), (-50.0, 1e3)],
        "cauchy": [(-1e100,), (1e100,)],
        "halfcauchy": [(1e-100,), (1e100,)],
        "logistic": [(-2000.0,), (100.0,)],
        "laplace": [(-2000.0,), (100.0,)],
        "expon": [(1e-100,), (100.0,), (1e9,)],
        "weibull_min": [(1e-100, 7.0), (0.009, 2.0), (1e30, 7.0), (3.0, 4.0)],
        "gumbel_r": [(-300.0,), (-4.0,), (2000.0,)],
        "pareto": [(1 + 1e-12, 2.0), (1e300, 9.0)],
        "gamma": [(1e-100, 9.0), (1e4, 2.5), (100.0, 2.5)],
        "chi2": [(5000.0, 3.0)],
        "invgamma": [(1e-4, 2.5), (1e100, 9.0)],
        "beta": [(1e-100, 9.5, 2.5), (1 - 1e-12, 2.5, 50.5)],
        "f": [(1e-100, 9.0, 5.0), (1e100, 5.0, 9.0), (1e20, 5.0, 3.0)],
        "poisson": [(3, 5000.0), (900, 2.0)],
        "binom": [(2, 3000, 0.5), (900, 1000, 0.01)],
        "nbinom": [(5000, 2.5, 0.5), (1, 900.5, 0.1)],
        "bernoulli": [(0, 1e-100)],
    }
)
def test_tails_and_their_logarithms(name, point):
    distribution = getattr(stats, name)
    for side, method in enumerate(["cdf", "sf"]):

        def exact_log(*x, side=side):
            own, other = TAILS[name](*x)[:: -1 if side else 1]
            return log(own) if own < 0.5 else mpmath.log1p(-other)

        assert_like_exact(getattr(distribution, "log" + method), exact_log, point, 1e-12)
        with mpmath.workdps(100):
            want = float(TAILS[name](*map(mpf, point))[side])
        assert getattr(distribution, method)(*point) == pytest.approx(want, rel=1e-12, abs=0)


@cases(
    {
        **{
            n: [()]
            for n in ["norm", "halfnorm", "cauchy", "halfcauchy", "logistic", "laplace", "expon"]
        },
        "gumbel_r": [()],
        "lognorm": [(0.5,)],
        "truncnorm": [(0.0, inf), (-inf, 0.0), (-inf, inf), (-inf, -1e3), (40.0, inf), (-1.0, 2.0)],
        "t": [(3.0,)],
        "weibull_min": [(1.7,)],
        "pareto": [(2.5,)],
        "gamma": [(2.5,)],
        "invgamma": [(2.5,)],
        "beta": [(2.5, 1.5)],
        "f": [(5.0, 7.0)],
    }
)
def test_quantiles_near_0_and_1(name, point):
    """The exact quantile is within 1e-13 of ours, as the exact tails on both sides of it show."""
    distribution = getattr(stats, name)
    low, high = distribution.ppf([0, 1], *point)
    for side, quantile in enumerate([distribution.ppf, distribution.isf]):
        for q in (1e-100, 1e-12, 1 - 1e-12):
            x = quantile(q, *point)
            with mpmath.workdps(150):
                around = [min(max(mpf(x) * (1 + e), low), high) for e in (-1e-13, 1e-13)]
                tails = [TAILS[name](mpf(z), *map(mpf, point))[side] for z in around]
                assert min(tails) <= q <= max(tails), (side, q)


@pytest.mark.parametrize("y", [-1e-30, -0.4, -20.0, -299.0, -301.0, -1e5, -1e200])
def test_ndtri_exp_inverts_log_ndtr(y):
    def there_and_back(y):
        return special.log_ndtr(special.ndtri_exp(y))

    assert there_and_back(y) == pytest.approx(y, rel=1e-13, abs=0)
    assert zt.grad(there_and_back)(y) == pytest.approx(1, rel=1e-12)
    if y > -1e9:
        assert abs(zt.hessian(there_and_back)(y) * y) < 1e-9
