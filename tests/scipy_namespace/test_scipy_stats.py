"""ztensor.scipy.stats gives SciPy's values, and differentiates everywhere that it should."""

import copy
import pickle

import numpy as np
import pytest
import scipy.stats

import ztensor as zt
from ztensor.scipy import stats
from ztensor.testing import assert_close, check_grads

inf, nan = np.inf, np.nan

# Sets of shapes. An int has no derivative. The later sets take the formulas for large parameters.
SHAPES = {
    **{
        n: [()]
        for n in ["norm", "halfnorm", "cauchy", "halfcauchy", "logistic", "laplace", "expon"]
    },
    "gumbel_r": [()],
    "uniform": [()],
    "lognorm": [(0.7,)],
    "truncnorm": [(-0.6, 1.9), (2.0, 4.0), (-5.0, -1.0), (0.9, 1.1)],
    "t": [(3.5,), (400.0,)],
    "gamma": [(2.5,), (300.0,)],
    "invgamma": [(2.5,), (300.0,)],
    "chi2": [(3.0,), (500.0,)],
    "beta": [(2.5, 1.5), (300.0, 250.0)],
    "f": [(5.0, 7.0), (500.0, 700.0)],
    "weibull_min": [(1.7,)],
    "pareto": [(2.5,)],
    "vonmises": [(0.5,), (4.0,)],
    "poisson": [(3.5,), (400.0,)],
    "binom": [(12, 0.3), (900, 0.4)],
    "bernoulli": [(0.3,)],
    "nbinom": [(2.5, 0.3), (300.0, 0.45)],
    "betabinom": [(9, 2.5, 1.5), (600, 2.5, 1.5)],
}
TAILS = ["cdf", "logcdf", "sf", "logsf"]
LEVELS = np.array([0.03, 0.2, 0.45, 0.7, 0.98])


def is_discrete(name):
    return isinstance(getattr(scipy.stats, name), scipy.stats.rv_discrete)


def methods_of(name):
    if is_discrete(name):
        return ["pmf", "logpmf"] + TAILS * (name != "betabinom")
    return ["pdf", "logpdf"] + [*TAILS, "ppf", "isf"] * (name != "vonmises")


def placement_of(name):
    return (2,) if is_discrete(name) else (0.25, 2.0)


def points_for(name, method, parameters):
    is_quantile = method in ("ppf", "isf")
    points = LEVELS if is_quantile else getattr(scipy.stats, name).ppf(LEVELS, *parameters)
    return points.astype(int) if is_discrete(name) else points


def scipys(name, method, *arguments):
    with np.errstate(all="ignore"):
        return getattr(getattr(scipy.stats, name), method)(*arguments)


each_method = pytest.mark.parametrize(
    ("name", "method"), [(name, method) for name in SHAPES for method in methods_of(name)]
)


@each_method
def test_values_are_scipys(name, method):
    ours = getattr(getattr(stats, name), method)
    for shapes in SHAPES[name]:
        for parameters in (shapes, (*shapes, *placement_of(name))):
            x = points_for(name, method, parameters)
            want = scipys(name, method, x, *parameters)
            # SciPy's own log-density is off by 1e-12 at these large parameters.
            atol = 2e-12 if method == "logpdf" and max(shapes, default=0) > 200 else 1e-15
            assert_close(ours(x, *parameters), want, rtol=1e-11, atol=atol)
    assert type(ours(x, *parameters)) is np.ndarray
    assert_close(ours(x[1].item(), *parameters), ours(x, *parameters)[1])
    assert_close(ours(np.float32(x), *parameters), np.float32(want), rtol=1e-4, atol=1e-6)
    columns = [np.full((2, 1), p) for p in parameters]
    assert_close(ours(x.tolist(), *columns), np.stack([ours(x, *parameters)] * 2))
    for i in range(len(parameters)):
        emptied = *parameters[:i], np.zeros((0, 1)), *parameters[i + 1 :]
        assert_close(ours(x, *emptied), np.zeros((0, 5)))
    assert_close(ours([], *parameters), np.zeros(0))


def edges_for(name, method, parameters):
    """The ends of the support, what lies beyond them, and one ordinary point."""
    if method in ("ppf", "isf"):
        return np.array([0, 1, 0.3])
    low, high = getattr(scipy.stats, name).support(*parameters)
    ordinary = points_for(name, method, parameters)[2]
    return np.array([-inf, low - 1, high + 1, inf, low, high, ordinary])


@each_method
def test_edges_and_invalid_parameters(name, method):
    ours = getattr(getattr(stats, name), method)
    for shapes in SHAPES[name]:
        parameters = *shapes, *placement_of(name)
        x = np.r_[edges_for(name, method, parameters), nan, 2.5, -0.5]
        want = scipys(name, method, x, *parameters) if name != "vonmises" else None
        if method.endswith(("pdf", "pmf")):  # SciPy has NaN at some infinities
            finite = scipys(name, method, np.where(np.isinf(x), 0, x), *parameters)
            want = np.where(np.isinf(x), -inf if "log" in method else 0, finite)
        known = np.isfinite(want) | ~np.isfinite(got := ours(x, *parameters))  # SciPy underflows
        assert_close(got[known], want[known], rtol=1e-10, atol=1e-15)
        for i in range(len(parameters)):
            is_free = i == len(shapes) or (name == "truncnorm" and i == 0)
            for bad in [nan] if is_free else [nan, -9.0]:
                spoilt = *parameters[:i], bad, *parameters[i + 1 :]
                assert np.isnan(ours(x, *spoilt)).all(), (i, bad)


@each_method
def test_derivatives_and_transforms(name, method):
    ours = getattr(getattr(stats, name), method)
    compiled = zt.jit(lambda *arguments: ours(*arguments))
    for shapes in SHAPES[name]:
        parameters = *shapes, *placement_of(name)
        x = points_for(name, method, parameters)
        check_grads(ours, x, *parameters, order=2)
        assert_close(compiled(x, *parameters), ours(x, *parameters))
    # Here one call takes all the formulas.
    rows = [(points_for(name, method, shapes), *shapes) for shapes in SHAPES[name]]
    stacks = [np.array(column) for column in zip(*rows, strict=True)]
    assert_close(zt.vmap(ours)(*stacks), np.stack([ours(*row) for row in rows]))
    if len(rows) > 1:
        check_grads(zt.vmap(ours), *stacks, order=2)


def derivatives_of(f):
    return lambda theta: (zt.jacrev(f)(theta), zt.jacfwd(f)(theta), zt.hessian(f)(theta))


@each_method
def test_points_outside_the_support_leave_the_derivatives_alone(name, method):
    ours, parameters = (
        getattr(getattr(stats, name), method),
        (*SHAPES[name][0], *placement_of(name)),
    )
    edges = edges_for(name, method, parameters)
    ordinary = edges[-1:]
    if method in ("ppf", "isf"):
        edges = np.r_[edges[np.isinf(ours(edges, *parameters))], ordinary]
    else:
        edges = np.r_[edges[:4], ordinary]

    def total(x):
        def f(theta):
            values = iter(theta)
            return ours(x, *(p if type(p) is int else next(values) for p in parameters)).sum()

        return f

    theta = np.array([p for p in parameters if type(p) is not int])
    want = derivatives_of(total(ordinary))(theta)
    if method in ("ppf", "isf"):  # an infinite quantile still moves with loc
        for slope in want[:2]:
            slope[-2] = len(edges)
    assert_close(derivatives_of(total(edges))(theta), want, rtol=1e-13, atol=1e-15)
    assert_close(zt.jit(zt.grad(total(edges)))(theta), want[0], rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("name", [n for n in SHAPES if "ppf" in methods_of(n)])
def test_a_quantile_at_a_finite_end_has_finite_derivatives(name):
    distribution, theta = getattr(stats, name), np.array([*SHAPES[name][0], 0.25, 2.0])
    for quantile in (distribution.ppf, distribution.isf):
        for q in (0.0, 1.0):
            if np.isfinite(quantile(q, *theta)):
                reverse, forward, hessian = derivatives_of(lambda p: quantile(q, *p))(theta)  # noqa: B023
                assert_close(forward, reverse, atol=1e-12)
                assert np.isfinite(np.r_[reverse, hessian.ravel()]).all()


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        *((name, ()) for name in ("norm", "cauchy", "logistic")),
        ("t", (4.0,)),
        ("t", (1e3,)),
        ("truncnorm", (-1.0, 1.0)),
    ],
)
def test_symmetric_distributions_are_smooth_at_their_centre(name, shapes):
    for method in methods_of(name):
        centre = 0.5 if method in ("ppf", "isf") else 0.0
        check_grads(getattr(getattr(stats, name), method), centre, *shapes, 0.0, 1.0, order=2)


def test_slopes_where_a_formula_changes():
    assert zt.grad(stats.laplace.cdf)(0.0) == 0.5
    assert zt.grad(stats.laplace.logsf)(0.0) == -1
    assert zt.grad(stats.laplace.ppf)(0.5) == 2
    assert zt.grad(stats.expon.ppf)(0.0) == 1
    assert zt.grad(lambda kappa: stats.vonmises.logpdf(0.0, kappa))(0.0) == 1
    check_grads(stats.f.logcdf, 1.0, 6.0, 6.0, order=2)


def test_parameters_at_their_limits():
    assert zt.value_and_grad(lambda mu: stats.poisson.logpmf(0, mu))(0.0) == (0, -1)
    assert zt.value_and_grad(lambda p: stats.binom.logpmf(0, 7, p))(0.0) == (0, -7)
    assert zt.value_and_grad(lambda p: stats.binom.logpmf(7, 7, p))(1.0) == (0, 7)
    assert zt.value_and_grad(lambda p: stats.nbinom.logpmf(0, 3.0, p))(1.0) == (0, 3)
    assert stats.poisson.pmf([0, 1, 500], 0).tolist() == [1, 0, 0]
    assert stats.binom.pmf([0, 300, 900], 900, [[0], [1]]).tolist() == [[1, 0, 0], [0, 0, 1]]
    assert stats.binom.cdf([-1, 0], 0, 0.5).tolist() == [0, 1]
    assert np.isnan(stats.binom.pmf(1, 2.5, 0.5))
    assert stats.gamma.pdf(0, [0.5, 1, 2, 500]).tolist() == [inf, 1, 0, 0]
    for method in methods_of("t"):
        x = np.array([1e-9, 0.3, 0.999]) if method in ("ppf", "isf") else np.array([-30, 0.5, 9])
        want = getattr(stats.norm, method)(x)
        assert_close(getattr(stats.t, method)(x, inf), want, rtol=1e-12)


@pytest.mark.parametrize("method", methods_of("f"))
def test_f_with_infinite_degrees_of_freedom(method):
    def derivatives(f):
        return zt.value_and_grad(f, (0, 1))(0.7, 3.0), zt.hessian(f, (0, 1))(0.7, 3.0)

    def ours(name, *args, **kwds):
        return getattr(getattr(stats, name), method)(*args, **kwds)

    want = derivatives(lambda x, df: ours("chi2", x, df, scale=1 / df))
    assert_close(derivatives(lambda x, df: ours("f", x, df, inf)), want, rtol=1e-10)
    want = derivatives(lambda x, df: ours("invgamma", x, df / 2, scale=df / 2))
    assert_close(derivatives(lambda x, df: ours("f", x, inf, df)), want, rtol=1e-10)


@pytest.mark.parametrize(
    ("mass", "limit", "slopes", "curvatures"),
    [
        (lambda k, mu: stats.poisson.pmf(k, mu), 0.0, [-1, 1, 0, 0], [1, -2, 1, 0]),
        (lambda k, p: stats.bernoulli.pmf(k, p), 0.0, [-1, 1, 0, 0], [0, 0, 0, 0]),
        (lambda k, p: stats.bernoulli.pmf(k, p), 1.0, [-1, 1, 0, 0], [0, 0, 0, 0]),
        (lambda k, p: stats.binom.pmf(k, 2, p), 1.0, [0, -2, 2, 0], [2, -4, 2, 0]),
        (
            lambda k, p: stats.binom.pmf(k, 2000, p),
            0.0,
            [-2e3, 2e3, 0, 0],
            [3998e3, -7996e3, 3998e3, 0],
        ),
        (lambda k, p: stats.nbinom.pmf(k, 2.0, p), 1.0, [2, -2, 0, 0], [2, -8, 6, 0]),
        (
            lambda k, p: stats.multinomial.pmf(np.stack([k, 2 - k], -1), 2, np.stack([p, 1 - p])),
            0.0,
            [-2, 2, 0, 0],
            [2, -4, 2, 0],
        ),
    ],
)
def test_a_mass_that_vanishes_at_a_limit_has_derivatives(mass, limit, slopes, curvatures):
    def check(f, k, want):
        assert_close(f(np.array(k), limit), np.array(want, float), rtol=1e-13, atol=1e-14)

    check(zt.jacrev(mass, 1), [0, 1, 2, 1000], slopes)
    check(zt.jit(zt.jacrev(mass, 1)), [0, 1, 2, 1000], slopes)
    check(zt.hessian(mass, 1), [0, 1, 2, 3], curvatures)


def test_a_parameter_of_minus_zero_is_zero():
    assert stats.poisson.pmf(300, -0.0) == stats.binom.pmf(300, 600, -0.0) == 0
    assert stats.poisson.logpmf(300, -0.0) == stats.binom.logpmf(300, 600, -0.0) == -inf
    assert stats.multinomial.logpmf([300, 1], 301, [-0.0, 1]) == -inf


def test_betabinom_whose_mean_underflows():
    assert stats.betabinom.logpmf(0, 500, 1e-300, 1e30) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("method", ["pdf", "cdf", "sf", "logsf"])
@pytest.mark.parametrize("a", [2.5, 300.0])
def test_invgamma_is_flat_near_zero(method, a):
    def f(theta):
        return getattr(stats.invgamma, method)(1e-200, *theta)

    theta = np.array([a, 0, 1])
    assert not zt.grad(f)(theta).any()
    assert not zt.hessian(f)(theta).any()


def test_a_density_of_zero_at_the_boundary_does_not_spoil_a_mixture():
    def loss(theta, x):
        return np.logaddexp(stats.gamma.logpdf(x, theta[0], 0, theta[1]), -1.0).sum()

    theta = np.array([2.5, 1.5])
    for derivative in (zt.grad, zt.hessian):
        assert_close(derivative(loss)(theta, np.r_[0.0, 2.0]), derivative(loss)(theta, np.r_[2.0]))


def test_an_invalid_parameter_has_no_gradient():
    assert np.isnan(zt.grad(lambda scale: stats.norm.cdf(1.0, 0, scale))(-1.0))


@pytest.mark.parametrize("method", methods_of("truncnorm"))
@pytest.mark.parametrize(("low", "high"), [(-inf, inf), (0.0, inf), (-inf, 3.0), (-1e200, 1e300)])
def test_infinite_truncation_bounds_are_harmless(method, low, high):
    def truncated(low, high):
        def f(theta):
            loc, scale = theta
            a, b = (low - loc) / scale, (high - loc) / scale
            return getattr(stats.truncnorm, method)([0.1, 0.9], a, b, loc, scale).sum()

        return f

    theta, f = np.array([0.4, 1.3]), truncated(low, high)
    finite = truncated(max(low, -99), min(high, 99))
    assert_close(f(theta), finite(theta), rtol=1e-14)
    assert_close(derivatives_of(f)(theta), derivatives_of(finite)(theta), rtol=1e-12, atol=1e-14)
    assert_close(zt.jit(zt.grad(f))(theta), zt.grad(finite)(theta), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("a", "b"), [(-1304.0, 0.3), (4.0, 1201.0), (-38.4, 39.0), (-70.0, -50.0)])
def test_the_quantiles_of_0_and_1_are_truncnorms_bounds_however_far(a, b):
    bounds = np.array([a, b])
    for quantile, q in [(stats.truncnorm.ppf, [0, 1]), (stats.truncnorm.isf, [1, 0])]:
        assert_close(quantile(q, a, b), bounds)
        assert_close(zt.jacrev(lambda x, f=quantile, q=q: f(q, *x))(bounds), np.eye(2), atol=1e-11)


def test_every_way_to_give_the_parameters():
    want = stats.beta.logpdf(0.7, 2.0, 3.0, 0.5, 2.0)
    assert stats.beta.logpdf(x=0.7, b=3.0, a=2.0, scale=2.0, loc=0.5) == want
    assert stats.beta(2.0, 3.0, 0.5, 2.0).logpdf(0.7) == want
    assert stats.beta(2.0, b=3.0, loc=0.5, scale=2.0).logpdf(x=0.7) == want
    assert stats.poisson(2.0).pmf(k=1) == stats.poisson.pmf(k=1, mu=2.0)
    assert zt.grad(lambda loc: stats.norm(loc).logpdf(3.0))(1.0) == 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: stats.gamma.pdf(1.0), TypeError, "gamma.pdf takes the parameters a, loc, scale"),
        (lambda: stats.gamma(1.0, a=2.0), TypeError, "got 1 by position, a"),
        (lambda: stats.norm.cdf(1.0, 0, 1, 2), TypeError, "got 3 by position"),
        (lambda: stats.poisson.pmf(1, 2.0, scale=2), TypeError, "parameters mu, loc, and got"),
        (lambda: stats.norm.pdf(1.0, scale=1j), TypeError, "norm.pdf: scale must be real"),
        (lambda: stats.norm.pdf(["a"]), TypeError, "numbers"),
        (lambda: stats.norm.pdf(np.ones(2), np.ones(3)), ValueError, "norm.pdf: .*broadcast"),
        (lambda: stats.norm(1.0).pdf(0.0, 2.0), TypeError, "too many positional"),
        (lambda: stats.norm.pmf, AttributeError, "pmf"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_rest_is_scipys():
    assert stats.ttest_ind is scipy.stats.ttest_ind
    draws = stats.gamma.rvs(2.0, size=5, random_state=0)
    assert_close(draws, scipy.stats.gamma.rvs(2.0, size=5, random_state=0))
    assert stats.norm.fit(draws) == scipy.stats.norm.fit(draws)
    assert stats.gamma(2.0, scale=3.0).mean() == 6
    assert stats.poisson(3.0).ppf(0.5) == 3
    assert stats.vonmises(2.0).cdf(0.3) == scipy.stats.vonmises.cdf(0.3, 2.0)


def test_scipys_functions_take_our_distributions():
    data = [1, 2, 3, 6]
    assert stats.fit(stats.poisson, data, [(0, 9)]).params.mu == pytest.approx(3, rel=1e-3)
    assert (
        stats.ppcc_plot(data, 1, 2, dist=stats.gamma)[1][0]
        == stats.ppcc_plot(data, 1, 2, "gamma")[1][0]
    )
    test = stats.goodness_of_fit(stats.norm, data, n_mc_samples=3)
    assert test.fit_result.params.loc == 3


def test_the_refusal_of_one_of_scipys_methods_names_no_inner_call():
    with pytest.raises(TypeError, match=r"^a call of scipy\.stats would lose"):
        zt.grad(lambda cov: stats.multivariate_normal(cov=cov).entropy())(np.eye(2))


def test_distributions_pickle_and_copy():
    assert pickle.loads(pickle.dumps(stats.norm)) is stats.norm
    frozen = stats.gamma(2.0, scale=3.0)
    for other in (pickle.loads(pickle.dumps(frozen)), copy.deepcopy(frozen)):
        assert other.sf(1.0) == frozen.sf(1.0)


def test_a_frozen_distribution_pickles_by_public_names_and_with_its_random_state():
    frozen = stats.multivariate_normal([0.0, 1.0], seed=3)
    assert b"ztensor.scipy._" not in pickle.dumps(frozen)
    for _ in range(2):  # before its first draw, and after
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(frozen)).rvs(), frozen.rvs())


def test_only_a_large_parameter_needs_another_trace():
    traces = []

    @zt.jit
    @zt.value_and_grad
    def loss(theta, y):
        traces.append(1)
        return stats.nbinom.logpmf(y, *theta).sum() + stats.gamma.logsf(y, theta[0]).sum()

    for theta, y in [([2.0, 0.5], [1, 4]), ([9.0, 0.7], [-1, 0, 410]), ([-1.0, 0.1], [])]:
        loss(np.array(theta), np.array(y, int))
    assert len(traces) == 1
    value, _ = loss(np.array([900.0, 0.7]), y := np.array([0, 380]))
    assert len(traces) == 2
    assert value == stats.nbinom.logpmf(y, 900.0, 0.7).sum() + stats.gamma.logsf(y, 900.0).sum()


def test_specs_programs_and_loops():
    x, a = np.array([1.0, 480.0]), np.array([2.0, 500.0])
    assert stats.gamma.logpdf(zt.Spec((None, 2), "float32"), 2.0) == zt.Spec((None, 2), "float32")
    program = zt.program(stats.gamma.logpdf, *[zt.Spec((None,), "float64")] * 2)
    assert_close(program(x, a), stats.gamma.logpdf(x, a))

    def looped(a):
        return zt.scan(lambda total, xs: (total + stats.gamma.logpdf(*xs), None), 0.0, (x, a))[0]

    want = zt.grad(lambda a: stats.gamma.logpdf(x, a).sum())(a)
    assert_close(zt.jit(zt.grad(looped))(a), want, rtol=1e-14)


def test_pandas_objects_give_arrays_as_in_scipy():
    series = pytest.importorskip("pandas").Series([0.5, 2.0], index=["a", "b"])
    assert_close(stats.norm.cdf(series, series), np.array([0.5, 0.5]))
    assert zt.grad(lambda loc: stats.norm.logpdf(series, loc).sum())(0.0) == 2.5


def test_the_terms_in_constant_data_alone_are_computed_once():
    counts = np.array([0, 3, 7])
    step = zt.jit(zt.value_and_grad(lambda mu: stats.poisson.logpmf(counts, mu).sum()))
    listing = str(step.program(np.ones(3)))
    assert "xlogy" in listing
    assert not any(name in listing for name in ("lgamma", "floor", "asinh"))
