"""SciPy's code on Tensors under SCIPY_ARRAY_API, in another process, as it is read at import."""

import functools
import warnings

import numpy as np
import pytest
import scipy
from scipy import fft, integrate, special, stats
from scipy.optimize import elementwise

import ztensor as zt
from support.isolated import separate_process
from ztensor import array_api as xp
from ztensor.scipy import special as own_special

X, Y = np.random.default_rng(0).uniform(0.5, 2, (2, 8))


@pytest.fixture(scope="module")
def run():
    strict = functools.partial(warnings.simplefilter, "error", zt.GradientWarning)
    with separate_process(strict, SCIPY_ARRAY_API="1") as run:
        yield run


def like(x, values):
    return x.__array_namespace__().asarray(values)


STATISTICS = "gmean skew kurtosis sem zscore gstd variation entropy circmean tvar"
FUNCTIONS = {
    **{name: getattr(stats, name) for name in STATISTICS.split()},
    **{name: getattr(special, name) for name in ["gammaln", "logsumexp", "softmax", "log_softmax"]},
    "polygamma": lambda x: special.polygamma(1, x),
    "gammainc": lambda x: special.gammainc(x, like(x, Y)),
    "moment": lambda x: stats.moment(x, 3),
    "trimmed mean": lambda x: stats.tmean(x, (0.8, 1.8)),
    "rfft": lambda x: abs(fft.rfft(x)),
    "trapezoid": lambda x: integrate.trapezoid(x, like(x, Y)),
    "cumulative_simpson": integrate.cumulative_simpson,
}


# From SciPy 1.18 on these branch on whether their data has a NaN.
LOOKING_FOR_NAN = {"gmean", "skew", "kurtosis", "sem", "variation", "entropy", "circmean", "tvar"}
LOOKING_FOR_NAN |= {"moment", "trimmed mean"}


def check_function(name):
    f = FUNCTIONS[name]
    want = np.stack([f(X), f(Y)])
    np.testing.assert_allclose(f(zt.tensor(X)).numpy(), want[0], rtol=1e-12)
    if name in LOOKING_FOR_NAN and np.lib.NumpyVersion(scipy.__version__) >= "1.18.0":
        with pytest.raises(TypeError, match="needs one example's values"):
            zt.vmap(f)(np.stack([X, Y]))
    else:
        np.testing.assert_allclose(zt.vmap(f)(np.stack([X, Y])), want, rtol=1e-12)
    np.testing.assert_allclose([*map(zt.jit(f), (X, Y))], want, rtol=1e-12)
    zt.testing.check_grads(f, X, order=2)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_has_its_value_and_its_derivatives(run, name):
    run(check_function, name)


def check_special_functions():
    dispatched = [
        name for name in own_special.__all__ if hasattr(getattr(special, name, 0), "__wrapped__")
    ]
    ufuncs = {name: getattr(special, name).__wrapped__ for name in dispatched}
    ufuncs = {name: ufunc for name, ufunc in ufuncs.items() if isinstance(ufunc, np.ufunc)}
    assert {"gammaln", "digamma", "ndtr", "entr"} <= ufuncs.keys()
    for name, ufunc in ufuncs.items():
        args = [2.0, 3.0, 0.25][-ufunc.nin :]
        slope = zt.grad(getattr(own_special, name), argnums=ufunc.nin - 1)(*args)
        for function in (getattr(special, name), ufunc):
            assert zt.grad(function, argnums=ufunc.nin - 1)(*args) == slope, name


def test_each_special_function_reaches_ours(run):
    run(check_special_functions)


def check_foreign_special_function():
    x = np.stack([X, Y])
    assert special.spence(zt.tensor(x)).tolist() == special.spence(x).tolist()
    assert zt.vmap(special.spence)(x).tolist() == special.spence(x).tolist()
    with pytest.raises(TypeError, match="would lose the gradient"):
        zt.grad(special.spence)(2.0)


def test_a_special_function_that_we_lack_is_scipys_own(run):
    run(check_foreign_special_function)


def check_logsumexp(a, b):
    a = np.array(a)

    def derivatives(logsumexp, transform=lambda f: f):
        def f(a, b):
            return zt.real(logsumexp(a, b) * (1 + 1j))

        weights = b and np.array(b)
        argnums = (0, 1) if b else (0,)
        first = zt.grad(f, argnums=argnums)
        along_a = zt.grad(lambda a, b: zt.real(first(a, b)[0][1]), argnums=argnums)
        return [*transform(first)(a, weights), *transform(along_a)(a, weights)]

    want = derivatives(lambda a, b: np.log(abs(np.sum(np.exp(a) * (1 if b is None else b)))))
    versions = [lambda a, b: special.logsumexp(a, b=b, return_sign=True)[0]]
    if not b or np.dot(b, np.exp(a)).real > 0:
        versions.append(lambda a, b: zt.real(special.logsumexp(a[None], axis=1, b=b)[0]))
    for version in versions:
        for transform in (lambda f: f, zt.jit):
            zt.testing.assert_close(derivatives(version, transform), want, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        pytest.param([0.0, 0.0, 0.0], None, id="all tied"),
        pytest.param([-1.0, 2.0, 2.0], None, id="two tied"),
        pytest.param([1.0, 1.0, 0.0], [1.0, 3.0, 2.0], id="tied with unequal weights"),
        pytest.param([1.0, 0.0, 2.0], [0.0, 1.0, 0.0], id="weights of zero"),
        pytest.param([1.0, 0.0, 0.0], [2.0, 1.0, -1.0], id="the lesser terms cancel"),
        pytest.param([1.0, 1.0, 0.0], [-1.0, -3.0, 2.0], id="a negative sum"),
        pytest.param([1 + 0.5j, 1j, 1], [1.0, 0.0, 2.0], id="complex"),
    ],
)
def test_logsumexp_has_the_derivatives_of_its_formula(run, a, b):
    run(check_logsumexp, a, b)


def cube_root(c):
    return elementwise.find_root(lambda t: t**3 - c, (xp.asarray(0.0), xp.asarray(2.0))).x


def check_searches():
    def argmin(c):
        bracket = tuple(map(xp.asarray, (-3.0, 0.0, 3.0)))
        return elementwise.find_minimum(lambda t, c: xp.exp(t) - c * t, bracket, args=(c,)).x

    for f, name in [(cube_root, "find_root"), (argmin, "find_minimum")]:
        with pytest.warns(zt.GradientWarning, match=f"{name} is that of its iterations"):
            zt.grad(f)(1.0)

    def as_advised(c):
        t = cube_root(zt.stop_gradient(c))
        return t - (t**3 - c) / (3 * t**2)

    assert zt.grad(as_advised)(1.0) == pytest.approx(1 / 3)


def test_a_search_warns_of_its_derivative(run):
    run(check_searches)


def check_yeojohnson():
    def scipys(power):
        return stats.yeojohnson_llf(power, xp.asarray(X - 1))

    for power in (0.0, 1e-17, 2.0):
        with pytest.warns(zt.GradientWarning, match="yeojohnson_transform has a special case"):
            zt.grad(scipys)(power)
    zt.testing.check_grads(scipys, 0.5)
    zt.testing.check_grads(lambda x: stats.yeojohnson_llf(0.0, x), X - 1)


@pytest.mark.skipif(
    np.lib.NumpyVersion(scipy.__version__) < "1.17.0", reason="it computes with NumPy"
)
def test_yeojohnson_warns_at_its_special_powers(run):
    run(check_yeojohnson)


def test_a_logsumexp_of_another_form_warns():
    scope = {"__name__": "scipy.special._logsumexp", "xp": xp}
    exec("def logsumexp(a): return xp.max(xp.asarray(a))", scope)
    with pytest.warns(zt.GradientWarning, match="this version of SciPy's logsumexp"):
        zt.grad(scope["logsumexp"])(X)
