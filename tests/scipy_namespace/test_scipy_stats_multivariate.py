"""The multivariate densities of ztensor.scipy.stats."""

import mpmath
import numpy as np
import pytest
import scipy.stats

import ztensor as zt
from ztensor.scipy import stats
from ztensor.testing import assert_close, check_grads

MEAN = np.array([0.5, -1.0, 2.0])
COV = np.array([[2.0, 9, 9], [0.3, 1, 9], [-0.2, 0.4, 3]])  # its upper triangle is not read
P = np.array([0.2, 0.5, 0.3])


@pytest.mark.parametrize(
    ("shape", "parameters"),
    [
        ((), ()),
        ((4,), ()),
        ((4,), (0.5, 2.0)),
        ((4, 1), (np.ones(1), np.full((1, 1), 2.0))),
        ((3,), (MEAN,)),
        ((3,), (MEAN, 2.0)),
        ((5, 3), (MEAN, np.array([1.0, 2, 3]))),
        ((5, 3), (None, COV)),
        ((2, 1, 4, 3), (MEAN, COV)),
        ((1, 3), (MEAN, COV, True)),
        ((2, 3), (MEAN, 2.0, True)),
        ((0, 3), (MEAN, COV)),
    ],
)
@pytest.mark.parametrize("method", ["pdf", "logpdf"])
def test_multivariate_normal(shape, parameters, method, rng):
    ours, x = getattr(stats.multivariate_normal, method), rng.normal(size=shape)
    want = getattr(scipy.stats.multivariate_normal, method)(x, *parameters)
    assert_close(ours(x, *parameters), want, rtol=1e-13)
    assert_close(getattr(stats.multivariate_normal(*parameters), method)(x), want, rtol=1e-13)
    assert_close(zt.jit(lambda *a: ours(*a))(x, *parameters), want, rtol=1e-13)
    assert_close(zt.vmap(lambda x: ours(x, *parameters))(x[None])[0], want, rtol=1e-13)
    if x.size:
        check_grads(lambda *a: ours(*a, *parameters[2:]), x, *parameters[:2], order=2)


def test_a_singular_covariance(rng):
    factor, z = rng.normal(size=(4, 2)), rng.normal(size=(3, 2))

    def log_density(module, factor, offset=0):
        cov = factor @ factor.T
        return module.multivariate_normal.logpdf(z @ factor.T + offset, None, cov, True)

    assert_close(log_density(stats, factor), log_density(scipy.stats, factor), rtol=1e-12)
    assert log_density(stats, factor, 1).tolist() == [-np.inf] * 3
    check_grads(lambda factor: log_density(stats, factor), factor, order=2)
    check_grads(lambda factor: log_density(stats, factor), np.eye(4, 2), order=2)


def test_multivariate_normal_with_other_arguments():
    normal = stats.multivariate_normal
    cov = scipy.stats.Covariance.from_diagonal([1.0, 2, 3])
    assert normal.logpdf(P, MEAN, cov) == pytest.approx(normal.logpdf(P, MEAN, [1, 2, 3]))
    assert normal.logpdf(*map(np.float32, (P, MEAN, COV))).dtype == "float32"
    far = zt.value_and_grad(lambda mean: normal.logpdf([0, np.inf, 0], mean, COV))(MEAN)
    assert_close(far, (np.float64(-np.inf), np.zeros(3)))
    draws = [m.multivariate_normal(MEAN, seed=1).rvs(2) for m in (stats, scipy.stats)]
    assert_close(*draws)


@pytest.mark.parametrize(
    ("x", "n", "p"),
    [
        ([1, 4, 2], 7, P),
        ([[1, 4, 2], [0, 0, 7], [1, 1, 1], [-1, 4, 4]], 7, P),
        ([1.5, 3.5, 2], 7, P),
        ([[1, 4, 2], [0, 1, 0]], [7, 1], [P, P[::-1]]),
        ([[3, 0], [2, 1]], 3, [1.0, 0.0]),
        ([0, 0, 0], 0, P),
        ([300, 500, 210], 1010, P),
        ([1, 1], 2, [1.5, -0.5]),
        (np.zeros((0, 3)), 2, P),
    ],
)
@pytest.mark.parametrize("method", ["pmf", "logpmf"])
def test_multinomial(x, n, p, method):
    ours = getattr(stats.multinomial, method)
    want = np.asarray(getattr(scipy.stats.multinomial, method)(x, n, p))[()]
    assert_close(ours(x, n, p), want, rtol=1e-11)
    assert_close(getattr(stats.multinomial(n, p), method)(x), want, rtol=1e-11)
    assert_close(zt.jit(lambda *a: ours(*a))(*map(np.array, (x, n, p))), want, rtol=1e-11)


def test_multinomial_derivatives():
    def log_likelihood(p):
        return stats.multinomial.logpmf([[2, 0, 300], [1, 1, 1]], 302, p).sum()

    assert_close(zt.grad(log_likelihood)(P), np.array([10, 0, 1000.0]), rtol=1e-13, atol=1e-12)
    assert_close(zt.hessian(log_likelihood)(P), -np.diag([2, 0, 300] / P**2), rtol=1e-13)
    batched = zt.vmap(lambda p: stats.multinomial.pmf([1, 0, 0], 1, p))(np.stack([P, P[::-1]]))
    assert_close(batched, P[::2], rtol=1e-15)


def test_the_probabilities_must_sum_to_1_but_for_rounding():
    assert np.isnan(stats.multinomial.pmf([0, 1], 1, [0.25, 0.5]))
    assert stats.multinomial.pmf([0, 1], 1, [1, 1e-30]) == pytest.approx(1e-30, rel=1e-13, abs=0)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_shares_may_be_rounded_to_their_dtype(dtype):
    if dtype == "bfloat16":
        pytest.importorskip("ml_dtypes")
    thirds = np.full(3, 1 / 3).astype(dtype)
    assert stats.multinomial.pmf([1, 1, 1], 3, thirds) == pytest.approx(2 / 9, rel=1e-4)
    assert stats.dirichlet.pdf(thirds, [1, 2, 3]) == pytest.approx(20 / 9, rel=1e-2)
    assert np.isnan(stats.multinomial.pmf([1, 1], 2, thirds[:2]))


@pytest.mark.parametrize("x", [P, P[:2], np.stack([P, P[::-1]], 1), P[:, None]], ids=np.shape)
@pytest.mark.parametrize("alpha", [[0.5, 1.0, 3.0], [210.0, 480.0, 300.0]])
@pytest.mark.parametrize("method", ["pdf", "logpdf"])
def test_dirichlet(x, alpha, method):
    ours, alpha = getattr(stats.dirichlet, method), np.array(alpha)
    want = getattr(scipy.stats.dirichlet, method)(x, alpha)
    assert_close(ours(x, alpha), want, rtol=1e-11)
    assert_close(getattr(stats.dirichlet(alpha), method)(x), want, rtol=1e-11)
    assert_close(zt.jit(lambda *a: ours(*a))(x, alpha), want, rtol=1e-11)
    assert_close(zt.vmap(ours)(x[None], alpha[None])[0], want, rtol=1e-11)
    check_grads(ours, x[:2], alpha, order=2)


def test_dirichlet_at_and_beyond_the_edges():
    alpha = np.array([1.0, 2, 3])
    assert_close(zt.grad(stats.dirichlet.logpdf)(P, alpha), (alpha - 1) / P, atol=1e-14)
    assert stats.dirichlet.pdf([0, 0.5, 0.5], alpha) == pytest.approx(7.5)
    for x in ([0.5, 0.5, 0], [-0.5, 0.5, 1], [0.5, 0.5, 0.5]):
        found = zt.value_and_grad(stats.dirichlet.logpdf, (0, 1))(np.array(x, float), alpha)
        assert_close(found, (np.float64(-np.inf), (np.zeros(3), np.zeros(3))))
    assert np.isnan(stats.dirichlet.logpdf(P, [1, 0, 1]))


def test_large_parameters_keep_their_digits():
    p, n = [0.25, 0.25, 0.5], 2**40
    counts = [n // 4 + 10**5, n // 4, n // 2 - 10**5]
    with mpmath.workdps(50):
        pairs = [*zip(counts, p, strict=True)]
        kernel = sum(k * mpmath.log(q) - mpmath.loggamma(k + 1) for k, q in pairs)
        multinomial = kernel + mpmath.loggamma(n + 1)
        dirichlet = multinomial + sum(mpmath.log(k / q) for k, q in pairs) - mpmath.log(n)
    assert stats.multinomial.logpmf(counts, n, p) == pytest.approx(float(multinomial), abs=1e-9)
    assert stats.dirichlet.logpdf(p, counts) == pytest.approx(float(dirichlet), abs=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.multivariate_normal.pdf([1, 2], MEAN), "x has 2 components, and not 3"),
        (lambda: stats.multivariate_normal.pdf(P, MEAN, np.eye(2)), "cov has shape"),
        (
            lambda: stats.multivariate_normal.pdf(P, MEAN, np.ones((3, 3))),
            "cov must be positive def",
        ),
        (lambda: stats.multivariate_normal.pdf(P, MEAN, -1), "must be positive"),
        (lambda: stats.multivariate_normal.pdf(P, MEAN, -1, True), "semidefinite"),
        (lambda: stats.multinomial.pmf([1, 1], 2, P), "x has 2 categories, and p 3"),
        (lambda: stats.dirichlet.pdf([1], P), "x has 1 components, and alpha 3"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
