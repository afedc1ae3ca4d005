"""ztensor.scipy.special gives SciPy's values, and differentiates."""

import inspect
import itertools
import math
import pickle

import mpmath
import numpy as np
import pytest
import scipy.special

import ztensor as zt
from ztensor._composites.special_functions import UFUNCS
from ztensor.scipy import special
from ztensor.testing import assert_close, check_grads

NAMES = [n for n in special.__all__ if isinstance(getattr(scipy.special, n, None), np.ufunc)]
# The operands that are counts, by position.
COUNTS = {"pdtr": [0], "pdtrc": [0], "nbdtr": [0, 1], "nbdtrc": [0, 1]}


def operands_of(name, rng, shape=(5,)):
    """Inside every function's domain."""
    counts, sign = COUNTS.get(name, []), -1 if name == "ndtri_exp" else 1
    return [
        rng.integers(1, 4, shape) + 3 * i if i in counts else sign * rng.uniform(0.2, 0.9, shape)
        for i in range(getattr(scipy.special, name).nin)
    ]


@pytest.mark.parametrize("name", NAMES)
def test_values_are_scipys(name, rng):
    ours, theirs = getattr(special, name), getattr(scipy.special, name)
    xs = operands_of(name, rng)
    want = theirs(*xs)
    assert_close(ours(*xs), want, rtol=1e-12)
    assert type(ours(*xs)) is np.ndarray
    assert_close(ours(*(x.tolist() for x in xs)), want, rtol=1e-12)
    assert_close(ours(*(x[0].item() for x in xs)), want[0], rtol=1e-12)
    assert_close(theirs(*map(zt.tensor, xs)).numpy(), ours(*xs))
    assert_close(zt.vmap(ours)(*xs), ours(*xs))
    assert_close(zt.jit(lambda *xs: ours(*xs))(*xs), ours(*xs))
    assert_close(ours(*(x.astype("f4") for x in xs)), want.astype("f4"), rtol=1e-4, atol=1e-6)
    assert_close(ours(*operands_of(name, rng, (0, 2))), np.zeros((0, 2)))


@pytest.mark.parametrize("name", UFUNCS)
def test_formulas_differentiate_twice(name, rng):
    check_grads(getattr(special, name), *operands_of(name, rng), order=2)


@pytest.mark.parametrize("name", ["entr", "rel_entr", "kl_div", "exprel", "boxcox", "huber"])
def test_edges_are_scipys(name):
    theirs = getattr(scipy.special, name)
    edges = [-1.0, 0.0, 0.5, 1.0, 2.0, np.nan] + [np.inf, -np.inf] * (theirs.nin == 1)
    xs = np.array([*itertools.product(edges, repeat=theirs.nin)]).T
    assert_close(getattr(special, name)(*xs), theirs(*xs), rtol=1e-15)


@pytest.mark.parametrize(
    "name", ["chdtr", "chdtrc", "gdtr", "gdtrc", "fdtr", "fdtrc", "fdtri", "nbdtr", "nbdtrc"]
)
@pytest.mark.filterwarnings("ignore:floating point number truncated")
def test_distribution_functions_have_scipys_domains(name):
    ours, theirs = getattr(special, name), getattr(scipy.special, name)
    xs = np.array([*itertools.product([-1.0, 0.0, 0.5, 1.0, 3.0], repeat=theirs.nin)]).T
    assert_close(ours(*xs), theirs(*xs), rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "point"), [("loggamma", []), ("gdtr", [1, 2]), ("fdtr", [1, 2]), ("chdtrc", [3])]
)
def test_the_slope_outside_a_domain_is_nan(name, point):
    assert np.isnan(zt.grad(lambda x: getattr(special, name)(*point, x))(-0.5))


@pytest.mark.parametrize(
    ("name", "exact", "points"),
    [
        ("kl_div", lambda x, y: x * mpmath.log(x / y) - x + y, [(1e9, 1e9 + 1), (1e-300, 1e300)]),
        ("rel_entr", lambda x, y: x * mpmath.log(x / y), [(1 + 1e-9, 1.0), (1e200, 1e-200)]),
        ("exprel", lambda x: mpmath.expm1(x) / x, [(1e-9,), (0.099,), (-0.101,), (712.0,)]),
        ("boxcox", lambda x, p: mpmath.powm1(x, p) / p, [(3.0, 1e-12), (1.2, 0.5)]),
        ("inv_boxcox", lambda y, p: (1 + p * y) ** (1 / p), [(3.0, 1e-12), (0.198, -0.5)]),
        ("inv_boxcox1p", lambda y, p: mpmath.powm1(1 + p * y, 1 / p), [(-1e308, -900.0)]),
        ("pseudo_huber", lambda d, r: d * d * (mpmath.hypot(1, r / d) - 1), [(1e-300, 1e10)]),
    ],
)
def test_nothing_cancels_or_leaves_the_range(name, exact, points):
    for point in points:
        with mpmath.workdps(50):
            want = float(exact(*map(mpmath.mpf, point)))
        assert getattr(special, name)(*point) == pytest.approx(want, rel=2e-15, abs=0)


def test_box_cox_overflows_only_if_its_result_does():
    x, power = np.array([100, 0.01]), np.array([155.0, -155.0])
    want = 1e155 / power * 1e155
    assert_close(special.boxcox(x, power), want, rtol=1e-12)
    assert_close(special.boxcox1p(x - 1, power), want, rtol=1e-12)
    assert_close(special.inv_boxcox(want, power), x, rtol=1e-14)


def test_removable_singularities_have_their_derivatives():
    assert zt.grad(special.exprel)(0.0) == 0.5
    assert zt.hessian(special.exprel)(0.0) == pytest.approx(1 / 3)
    assert zt.hessian(lambda p: special.boxcox(np.e, p))(0.0) == pytest.approx(1 / 3)
    assert zt.hessian(lambda p: np.log(special.inv_boxcox(1.0, p)))(0.0) == pytest.approx(2 / 3)
    assert zt.hessian(lambda x: special.kl_div(x, 2.0))(2.0) == pytest.approx(0.5)
    assert zt.hessian(lambda r: special.huber(1.0, r) + special.pseudo_huber(1.0, r))(0.0) == 2


def test_binomial_coefficients():
    n, k = np.arange(45)[:, None], np.arange(-2, 48)
    exact = [[math.comb(i, j) if j >= 0 else 0 for j in k] for i in range(45)]
    assert special.binom(n, k).tolist() == exact
    n, k = np.array([[-2.5], [-1], [-0.5], [0.3], [7.5]]), [-3.2, -0.7, 0, 2, 4.4, 20]
    assert_close(special.binom(n, k), scipy.special.binom(n, k), rtol=1e-13)
    assert special.binom(1e10, 3) == pytest.approx(math.comb(10**10, 3), rel=1e-13)
    assert special.binom(1e110, 2) == pytest.approx(5e219, rel=1e-13)
    for k in (1e9, 1e17):
        with mpmath.workdps(60):
            want = float(mpmath.binomial(0.3, k))
        assert special.binom(0.3, k) == pytest.approx(want, rel=1e-13, abs=0)
    for point in [(6.0, 3.0), (3.0, 5.0), (4.0, 0.0)]:
        check_grads(special.binom, *point, order=2)


@pytest.mark.parametrize("name", ["iv", "ive"])
def test_bessel_functions_of_negative_order(name):
    ours, theirs = getattr(special, name), getattr(scipy.special, name)
    v, x = np.array([[-200], [-2.5], [-2], [-0.3], [0], [1.5]]), np.array([-1.5, 0.3, 2, 40])
    assert_close(ours(v, x), theirs(v, x), rtol=1e-12, atol=1e-300)
    assert_close(theirs(zt.tensor(v), x).numpy(), ours(v, x))
    check_grads(ours, v[1:], x[1:3], order=2)


def test_a_probability_of_zero_adds_nothing_to_a_gradient():
    gradient = zt.grad(lambda q: special.rel_entr([0.0, 0.0, 1.0], q).sum())
    assert_close(gradient(np.array([0.0, 0.5, 0.5])), np.array([0, 0, -2.0]), rtol=1e-15)


@pytest.mark.parametrize("name", sorted({*special.__all__} & {*scipy.special.__all__} - {*NAMES}))
def test_signatures_are_scipys(name):
    ours, theirs = (inspect.signature(getattr(m, name)) for m in (special, scipy.special))
    assert [p.replace(annotation=p.empty) for p in ours.parameters.values()] == [
        *theirs.parameters.values()
    ]


@pytest.mark.parametrize(
    "call",
    [
        lambda m, x: m.softmax(x),
        lambda m, x: m.softmax(x, 0),
        lambda m, x: m.log_softmax(x),
        lambda m, x: m.softplus(x),
        lambda m, x: m.logsumexp(x),
        lambda m, x: m.logsumexp(x, 1, [1, 2, 0], True),
        lambda m, x: m.logsumexp(x, 0, return_sign=True),
        lambda m, x: m.logsumexp(x, 1, b=[[1, -9, 1], [1, 2, -0.1]], return_sign=True),
        lambda m, x: m.logsumexp(x, b=-x, keepdims=True, return_sign=True),
        lambda m, x: m.logsumexp(x * (1 + 2j), 1, return_sign=True),
        lambda m, x: m.multigammaln(a=x + 1, d=3),
        lambda m, x: m.polygamma(1, x),
        lambda m, x: m.polygamma([0, 3, 1.0], x),
    ],
)
def test_functions_that_are_no_ufuncs(call, rng):
    x = rng.uniform(0.5, 2, (2, 3))
    want = call(scipy.special, x)
    assert_close(call(special, x), want, rtol=1e-13)
    assert_close(zt.jit(lambda x: call(special, x))(x), want, rtol=1e-13)
    check_grads(lambda x: call(special, x), x, order=2)


def test_the_sign_of_a_sum_that_is_zero_or_undefined():
    a, b = np.array([[1.0, 1.0], [np.nan, 1.0]]), [1, -1]
    want = np.array([-np.inf, np.nan]), np.array([0, np.nan])
    assert_close(special.logsumexp(a, 1, b, return_sign=True), want)


def test_polygamma_in_ztensors_order_is_refused():
    with pytest.raises(ValueError, match="the order n comes first"):
        special.polygamma(np.array([0.5, 1.5]), 1)


def test_scipy_answers_what_the_ops_refuse():
    x, out = np.array([0.5, 2.0]), np.zeros(2)
    assert special.erf(1j) == scipy.special.erf(1j)
    assert special.entr(x, out=out, where=x > 1).tolist() == [0, scipy.special.entr(2.0)]
    assert special.xlogy.outer(x, x).shape == (2, 2)
    assert special.hyp2f1 is scipy.special.hyp2f1
    with pytest.raises(TypeError, match="must be real"):
        special.entr(zt.tensor(1j))


def test_pandas_objects_keep_their_labels():
    series = pytest.importorskip("pandas").Series([0.25, 0.5], index=["a", "b"])
    for function in (special.entr, special.gammaln):
        assert function(series).index.tolist() == ["a", "b"]


def test_ztensors_own_logarithms_are_there():
    assert special.log_gammaincc is zt.log_gammaincc


def test_functions_pickle():
    assert pickle.loads(pickle.dumps(special.entr)) is special.entr
