"""The cumulative product, maximum and logsumexp: zeros, ties, infinities and long axes."""

import itertools
import math

import mpmath
import numpy as np
import pytest

import ztensor as zt
from support import HALVES, assert_same, using_threads
from support.tracing import as_program, eagerly
from ztensor.testing import assert_close, check_grads

inf, nan = math.inf, math.nan
SCANS = [zt.cumulative_prod, zt.cumulative_max, zt.cumulative_logsumexp]
each_scan = pytest.mark.parametrize("scan", SCANS, ids=lambda op: op.__name__)


def rate(op, x, v):
    return zt.jvp(op, (np.array(x, float),), (np.array(v, float),))[1]


# Products

WEIGHTS = np.array([1.0, -2, 3, 5])
WITH_ZEROS = np.array([*itertools.product([0, 2.0], [0, -3.0], [0, 0.5], [0, 7.0])])


def exact_derivatives(x, order):
    """Of the weighted sum of the products: each drops the factors that it is taken in."""
    found = np.zeros((len(x),) * order)
    for dropped in itertools.permutations(range(len(x)), order):
        for last in range(max(dropped), len(x)):
            kept = (x[k] for k in range(last + 1) if k not in dropped)
            found[dropped] += WEIGHTS[last] * math.prod(kept)
    return found


def forward_jacobian(f):
    return lambda x: zt.vmap(lambda v: zt.jvp(f, (x,), (v,))[1])(np.eye(4))


def reverse_jacobian(f):
    def jacobian(x):
        y, pull = zt.vjp(f, x)
        seeds = np.eye(y.size).reshape(y.size, *y.shape)
        return zt.reshape(zt.vmap(lambda u: pull(u)[0])(seeds), (*y.shape, 4))

    return jacobian


@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_products_derivatives_are_exact_with_zeros_anywhere(order):
    want = np.array([exact_derivatives(x, order) for x in WITH_ZEROS])
    for modes in itertools.product([forward_jacobian, reverse_jacobian], repeat=order):

        def f(x):
            return zt.sum(zt.cumulative_prod(x) * WEIGHTS)

        for jacobian in modes:
            f = jacobian(f)
        np.testing.assert_array_equal(zt.vmap(f)(WITH_ZEROS), want)


@pytest.mark.parametrize("mode", [eagerly, as_program])
def test_a_second_derivative_is_right_where_dout_is_zero(mode):
    gradient = mode(zt.grad(lambda x: zt.grad(lambda x: zt.cumulative_prod(x)[2] ** 2)(x)[1]))
    assert gradient(np.array([2.0, 0, 3])).tolist() == [0, 72, 0]


def test_factors_that_overflow_after_a_zero_do_no_harm(lib):
    x = [2, 0, 1e200, 1e200, 1e200, 0, 3]
    assert lib.backward.cumulative_prod(1.0, x).tolist() == [1, inf, 0, 0, 0, 0, 0]
    assert rate(zt.cumulative_prod, x, [1] * 7).tolist() == [1, 2, 2e200, inf, inf, 0, 0]


def test_an_infinite_dout_that_meets_a_zero_is_not_hidden(lib):
    assert np.isnan(lib.backward.cumulative_prod([0, inf], [0.0, 0.0])[0])


def test_a_products_gradient_is_nan_only_in_the_other_factors(lib):
    gradient = lib.backward.cumulative_prod([0, 0, 1, 0], [2, nan, 3, 4])
    assert_same(gradient, np.array([nan, 6, nan, 0]))


@pytest.mark.parametrize("dtype", [*HALVES, "float32"], ids=str)
def test_narrow_products_are_rounded_once(lib, dtype):
    x = np.array([2.0**15] * 10 + [2.0**-14] * 10, dtype)
    assert lib.cumulative_prod(x)[-1] == 1024


def test_integer_products_widen_and_wrap(lib):
    x = np.full(3, 100, "int8")
    assert_same(lib.cumulative_prod(x), np.array([100, 10**4, 10**6]))
    assert_same(lib.cumulative_prod(x, dtype="int8"), np.array([100, 16, 64], "int8"))


# Maxima


def test_a_maximums_derivatives_are_those_of_max_on_each_prefix(rng):
    x = np.append(rng.integers(0, 4, (20, 8)), [[-inf, -inf, 1, inf, 2, inf, nan, 3]], axis=0)
    dout, v = rng.normal(size=(2, *x.shape))
    dout[-1, -1] = 0

    def by_prefixes(x):
        return zt.stack([zt.max(x[:, : k + 1], 1) for k in range(8)], 1)

    want = zt.vjp(by_prefixes, x)[1](dout)[0]
    assert_same(zt.backward.cumulative_max(dout, x, 1), want, 4)
    assert_same(rate(lambda x: zt.cumulative_max(x, 1), x, v), rate(by_prefixes, x, v), 4)


def test_an_infinite_dout_reaches_only_its_own_maximum(lib):
    assert lib.backward.cumulative_max([1, 1, inf, 1], [1.0, 0, 2, 3]).tolist() == [2, 0, inf, 1]


def test_a_maximum_of_integers_is_exact(lib):
    x = np.array([2**64 - 2, 5, 2**64 - 1], "uint64")
    assert lib.cumulative_max(x, include_initial=True).tolist() == [0, *[2**64 - 2] * 2, 2**64 - 1]


# Sums of exponentials

COUNT = 400
SEQUENCES = {
    "ordinary": lambda rng: rng.normal(size=COUNT),
    "wide": lambda rng: rng.normal(size=COUNT) * 500,
    "far down": lambda rng: rng.normal(size=COUNT) - 1e6,
    "rising slowly": lambda rng: np.arange(COUNT) * 0.013 - 3,
    "rising fast": lambda rng: np.cumsum(rng.uniform(0, 3, COUNT)) - 300,
    "just above zero": lambda rng: np.append(0, rng.uniform(-700, -30, COUNT)),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_logsumexp_and_its_gradient_beside_mpmath(lib, rng, name):
    x = SEQUENCES[name](rng)
    with mpmath.workprec(1200):
        terms = np.array([mpmath.exp(v) for v in x])
        sums = np.cumsum(terms)
        exact = np.array([mpmath.log(total) for total in sums])
        errors = abs(lib.cumulative_logsumexp(x) - exact).astype(float)
        gradient = (terms * np.cumsum(1 / sums[::-1])[::-1]).astype(float)
    size = np.maximum(abs(exact.astype(float)), abs(np.maximum.accumulate(x)))
    assert (errors <= 4 * np.spacing(size)).all()
    assert_same(lib.backward.cumulative_logsumexp(1.0, x), gradient, 4)


@pytest.mark.parametrize(("dtype", "ulps"), [("float32", 1), ("float64", 4)])
def test_logsumexps_error_does_not_grow_with_the_length(lib, dtype, ulps):
    x = np.full(300_000, 0.3, dtype)
    want = x + np.log(np.arange(1, len(x) + 1, dtype=np.longdouble))
    assert (abs(lib.cumulative_logsumexp(x) - want) <= ulps * np.spacing(want.astype(dtype))).all()


def test_logsumexp_at_the_ends_of_the_range(lib):
    x = [-inf, -inf, -1.7e308, 1.7e308, -1.7e308, inf, inf, nan, inf]
    want = [-inf, -inf, -1.7e308, 1.7e308, 1.7e308, inf, inf, nan, nan]
    assert_same(lib.cumulative_logsumexp(x), np.array(want))
    assert lib.backward.cumulative_logsumexp(1.0, x[:7]).tolist() == [0, 0, 1, 2, 0, 1.5, 0.5]


def test_elements_of_minus_infinity_are_as_if_left_out():
    x, kept = np.array([-inf, 0.5, -inf, 2.0]), [1, 3]
    want = np.zeros((4, 4))
    want[np.ix_(kept, kept)] = zt.hessian(zt.logsumexp)(x[kept])
    assert_close(zt.hessian(lambda x: zt.cumulative_logsumexp(x)[-1])(x), want, rtol=2e-15)


# All three


@each_scan
def test_second_derivatives_match_finite_differences(rng, scan):
    check_grads(
        lambda x: scan(x, 0, include_initial=True) ** 2, (rng.normal(size=(5, 2)),), order=2
    )


@each_scan
@pytest.mark.parametrize("unused", [nan, inf, -inf])
def test_what_follows_the_results_in_use_does_not_matter(scan, unused):
    def f(x):
        return zt.sum(scan(x)[:2] ** 2)

    x = np.array([2.0, 3, unused, 4])
    assert_close(zt.grad(f)(x), np.pad(zt.grad(f)(x[:2]), (0, 2)))
    assert_close(zt.hessian(f)(x), np.pad(zt.hessian(f)(x[:2]), (0, 2)))


@each_scan
def test_a_gradient_has_the_same_bits_on_any_axis_and_thread_count(rng, scan):
    backward = getattr(zt.backward, scan.__name__)
    dout, x = rng.normal(size=(2, 2, 40, 513))
    with using_threads(1):
        want = backward(dout.mT.copy(), x.mT.copy(), -1).mT
    with using_threads(3):
        assert_same(backward(dout, x, 1), want)


@each_scan
@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({}, ValueError, "one axis must be given"),
        ({"axis": 2}, np.exceptions.AxisError, "out of bounds"),
        ({"axis": (0, 1)}, TypeError, "integer"),
        ({"axis": 0, "include_initial": "no"}, TypeError, "include_initial"),
    ],
)
def test_refusals_name_the_op_and_the_cause(scan, parameters, error, message):
    with pytest.raises(error, match=f"^{scan.__name__}: .*{message}"):
        scan(np.ones((2, 3)), **parameters)


@pytest.mark.parametrize("mode", [lambda f: f, zt.jit])
@pytest.mark.parametrize("scan", [np.cumprod, np.logaddexp.accumulate])
def test_rows_after_the_last_that_is_used_do_not_poison_a_hessian(scan, mode):
    def loss(b, x):
        return scan(x @ b)[:2].sum()

    b, x = np.array([0.3, 0.2]), np.array([[0.5, 0.1], [0.8, 0.3], [nan, nan], [1, 2], [nan, 1]])
    assert_close(mode(zt.hessian(loss))(b, x), zt.hessian(loss)(b, x[:2]), rtol=1e-14)
