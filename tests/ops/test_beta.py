"""The beta family and Student's t at the edges of their domains, and in arrays that mix methods."""

import itertools

import mpmath
import numpy as np
import pytest
from scipy import optimize, special

import ztensor as zt
from support import assert_same
from support.exact_incomplete_beta import (
    beta_functions,
    beta_quantile,
    mpfr,
    precision_for,
    split,
    student,
    student_quantile,
)
from ztensor import _ztensor

TAILS = ["betainc", "betaincc", "log_betainc", "log_betaincc"]
QUANTILES = ["betaincinv", "betainccinv"]
STUDENT = ["stdtr", "log_stdtr", "stdtrit"]
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def parts(op):
    """The positions of the operands in which a result is differentiated."""
    positions = range(2 if op in STUDENT else 3)
    return [c for n in range(3) for c in itertools.combinations_with_replacement(positions, n)]


def evaluate(lib, op, part, *operands, dtype="float64"):
    operands = [x.astype(dtype) for x in np.broadcast_arrays(*operands)]
    if not part:
        return getattr(lib, op)(*operands)
    if len(part) == 1:
        return getattr(lib.backward, op)(np.ones_like(operands[0]), *operands, wrt=part[0])
    return _ztensor.namespaces["ztensor"][f"_{op}_hessian"](*operands, row=part[0], column=part[1])


def pick(f, part):
    return float(
        f.value if not part else f.gradient[part[0]] if len(part) == 1 else f.hessian[part]
    )


def assert_limits(lib, op, edge, near, nearer):
    for part in parts(op):
        first, second = pick(near, part), pick(nearer, part)
        limit = second * np.inf if abs(second) > 1.2 * abs(first) + 1e-9 else second
        got = evaluate(lib, op, part, *edge)
        assert got == pytest.approx(limit, rel=1e-6, abs=1e-9), (edge, part)


def exact_tails(a, b, x, from_one=False):
    with precision_for(a, b):
        x, y = split(mpfr(x))
        found = beta_functions(mpfr(a), mpfr(b), *((y, x) if from_one else (x, y)))
        return dict(zip(TAILS, found, strict=True))


@pytest.mark.parametrize("shape", [0.4, 1, 1.5, 2, 2.5, 40])
@pytest.mark.parametrize("end", [0, 1])
def test_a_tail_has_its_limit_at_either_end(lib, shape, end):
    shapes = (3.5, shape) if end else (shape, 3.5)
    near, nearer = (exact_tails(*shapes, distance, end) for distance in (1e-40, 1e-80))
    for op in TAILS:
        assert_limits(lib, op, (*shapes, end), near[op], nearer[op])


@pytest.mark.parametrize("x", [0.01, 0.4, 0.99])
@pytest.mark.parametrize("other", [0.5, 3])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("edge", "powers"), [(0, (-20, -40)), (np.inf, (20, 40))])
def test_a_tail_has_its_limit_in_a_shape(lib, x, other, order, edge, powers):
    near, nearer = (exact_tails(*(10.0**power, other)[::order], x) for power in powers)
    for op in TAILS:
        assert_limits(lib, op, (*(edge, other)[::order], x), near[op], nearer[op])


@pytest.mark.parametrize("shape", [0.3, 0.5, 0.7, 1, 3])
@pytest.mark.parametrize("op", QUANTILES)
def test_a_beta_quantile_has_its_limit_at_either_end(lib, op, shape):
    """A probability cannot come near 1, so that end is checked as the other op's mirror image."""
    shapes = (shape, 2.5) if op == "betaincinv" else (2.5, shape)
    near, nearer = (beta_quantile(op, *shapes, p) for p in (1e-40, 1e-80))
    assert_limits(lib, op, (*shapes, 0), near, nearer)
    (other,) = {*QUANTILES} - {op}
    for part in parts(op):
        sign = (-1) ** part.count(2)
        assert sign * evaluate(lib, other, part, *shapes, 1) == evaluate(lib, op, part, *shapes, 0)


@pytest.mark.parametrize("op", QUANTILES)
def test_an_extreme_shape_holds_the_quantile_at_an_end(lib, op):
    a, b = [0, 2, np.inf, 2, 0, np.inf], [2, np.inf, 2, 0, 0, np.inf]
    for part in parts(op):
        want = [0, 0, not part, not part, np.nan, np.nan]
        np.testing.assert_array_equal(evaluate(lib, op, part, a, b, 0.3), want)


@pytest.mark.parametrize("op", ["stdtr", "log_stdtr"])
def test_students_distribution_has_its_limits(lib, op):
    for df, sign in itertools.product([0.5, 3, 50], [-1, 1]):
        near, nearer = (student(df, sign * t)[op] for t in (1e40, 1e80))
        assert_limits(lib, op, (df, sign * np.inf), near, nearer)
        near, nearer = (student(df, sign * t)[op] for t in (1e-40, 1e-80))
        assert_limits(lib, op, (df, 0), near, nearer)
    for t in (-30, -1, 2):
        assert_limits(lib, op, (np.inf, t), student(1e20, t)[op], student(1e40, t)[op])


def test_infinite_degrees_of_freedom_give_the_normal_tail_however_far_out(lib):
    t = -np.array([1e100, 1e130, 1e150, 1e154, 1e200, np.inf])
    for part, want in [((), special.log_ndtr(t)), ((1,), -t), ((1, 1), -1)]:
        np.testing.assert_allclose(evaluate(lib, "log_stdtr", part, np.inf, t), want, rtol=1e-14)


def test_students_quantile_has_its_limits(lib):
    for df in (0.5, 3, 50):
        near, nearer = (student_quantile(df, p) for p in (1e-30, 1e-60))
        assert_limits(lib, "stdtrit", (df, 0), near, nearer)
        near, nearer = (student_quantile(df, 0.5 + step) for step in (1e-13, 1e-14))
        assert_limits(lib, "stdtrit", (df, 0.5), near, nearer)
    near, nearer = (student_quantile(df, 0.01) for df in (1e20, 1e40))
    assert_limits(lib, "stdtrit", (np.inf, 0.01), near, nearer)
    assert lib.stdtrit(3.0, np.array([0, 0.5, 1])).tolist() == [-np.inf, 0, np.inf]
    assert lib.stdtrit(0.1, np.array([1e-200])).tolist() == [-np.inf]
    assert lib.stdtr(np.array([0.1, 3, 50, np.inf]), 0.0).tolist() == [0.5] * 4


@each_dtype
@pytest.mark.parametrize("op", TAILS + QUANTILES + STUDENT)
def test_nan_outside_the_domain(lib, op, dtype):
    count = 2 if op in STUDENT else 3
    negative = [np.nan, -np.inf, -2, -1e-40]
    last = [np.nan] if op.endswith("stdtr") else [*negative, 1.5, np.inf]
    for position, part in itertools.product(range(count), parts(op)):
        grids = [[0.5, 1, 30, np.inf]] * (count - 1) + [[0, 0.3, 1]]
        grids[position] = last if position == count - 1 else negative
        assert np.isnan(evaluate(lib, op, part, *np.ix_(*grids), dtype=dtype)).all(), part


@each_dtype
@pytest.mark.parametrize("op", TAILS + QUANTILES + STUDENT)
def test_no_nan_inside_the_domain(lib, op, dtype):
    info = np.finfo(dtype)
    wide = np.exp2(np.linspace(info.minexp - info.nmant, info.maxexp - 3, 17))
    shapes = [0.5, 1, 1.25, 10, 200, *wide]
    unit = [0, 0.3, 0.5, 0.9, 1 - info.epsneg, 1, *wide[wide < 1]]
    last = [0, -np.inf, np.inf, info.max, *wide, *-wide] if op.endswith("stdtr") else unit
    operands = np.broadcast_arrays(*np.ix_(*[shapes] * (1 if op in STUDENT else 2), last))
    # Second derivatives are sums of terms that can overflow beyond these.
    is_moderate = np.all([(x > 1e-60) & (x < 1e60) for x in operands[:-1]], axis=0)
    for part in parts(op):
        bad = np.isnan(evaluate(lib, op, part, *operands, dtype=dtype))
        bad &= is_moderate | (len(part) < 2)
        assert not bad.any(), (part, bad.sum(), [x[bad][0] for x in operands])


def mixed_operands(op, rng, count):
    a, b = 10 ** rng.uniform(-2, 4, (2, count))
    if op in STUDENT:
        return a, rng.random(count) if op == "stdtrit" else rng.standard_cauchy(count)
    spread = np.sqrt(1 / (a + 1) + 1 / (b + 1)) * 3
    x = special.expit(np.log((a + 1) / (b + 1)) + spread * rng.normal(size=count))
    return a, b, x if op in TAILS else rng.random(count)


@each_dtype
@pytest.mark.parametrize("op", TAILS + QUANTILES + STUDENT)
def test_neighbours_do_not_matter(lib, op, dtype, rng):
    operands, order = mixed_operands(op, rng, 700), rng.permutation(700)
    for part in parts(op):
        together = evaluate(lib, op, part, *operands, dtype=dtype)
        shuffled = evaluate(lib, op, part, *(x[order] for x in operands), dtype=dtype)
        assert_same(shuffled, together[order])
        alone = [evaluate(lib, op, part, *(x[i] for x in operands), dtype=dtype) for i in range(9)]
        assert_same(np.array(alone), together[:9])


def test_quantiles_invert_the_tails_for_shapes_of_any_size(rng):
    a, b = 10 ** np.concatenate([rng.uniform(-s, s, (2, 3000)) for s in (3, 30, 300)], axis=1)
    p = np.where(rng.random(a.size) < 0.5, rng.random(a.size), 10 ** rng.uniform(-300, 0, a.size))
    x = zt.betaincinv(a, b, p)
    margin = x * 1e-11 + 1e-322
    assert np.all(zt.betainc(a, b, np.maximum(x - margin, 0)) <= p * (1 + 1e-14))
    assert np.all(zt.betainc(a, b, np.minimum(x + margin, 1)) >= p * (1 - 1e-14))
    t = zt.stdtrit(a, p)
    finite = np.isfinite(t)
    np.testing.assert_allclose(zt.stdtr(a, t)[finite], p[finite], rtol=1e-11)
    assert np.all(zt.stdtr(a, -1.79e308)[~finite] >= np.minimum(p, 1 - p)[~finite])


def test_beta_at_whole_zero_and_infinite_operands(lib):
    a, b = np.array([1, 0, 2, np.inf, 2, 0]), np.array([1, 2, 0, 2, np.inf, 0])
    assert lib.betaln(a, b).tolist() == [0, np.inf, np.inf, -np.inf, -np.inf, np.inf]
    assert lib.beta(a, b).tolist() == [1, np.inf, np.inf, 0, 0, np.inf]
    slopes = lib.backward.betaln(np.ones(5), a[:5], b[:5], wrt=0)
    assert slopes.tolist() == [-1, -np.inf, 0, 0, -np.inf]
    assert not lib.backward.beta(np.ones(2), a[3:5], b[3:5], wrt=0).any()
    assert np.isnan(lib.betaln(np.array([np.nan, 0, np.inf]), np.array([0, np.nan, np.nan]))).all()


def test_beta_of_negative_operands(lib, rng):
    a, b = rng.uniform(-9, 0, 200), rng.uniform(-9, 40, 200)
    np.testing.assert_allclose(lib.betaln(a, b), special.betaln(a, b), rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(lib.beta(b, a), special.beta(a, b), rtol=1e-11)
    want = special.psi(a) - special.psi(a + b), special.psi(b) - special.psi(a + b)
    np.testing.assert_allclose(lib.backward.betaln(np.ones(200), a, b), want, rtol=1e-9)


def test_beta_at_the_poles_of_gamma(lib):
    finite = [(-2, 1, -1 / 2), (2, -4, 1 / 12), (-5, 3, -1 / 30), (-0.5, -0.5, 0)]
    # In the last two, a + b rounds to a pole that would cancel the first.
    poles = [(-2, 3), (-2, -3), (-2, 0.5), (-1, 2.5), (-3, 1e-20), (0.5, -1e17)]
    a, b, want = np.array(finite + [(*pole, np.inf) for pole in poles]).T
    np.testing.assert_allclose(lib.beta(a, b), want, rtol=1e-14)
    np.testing.assert_allclose(np.exp(lib.betaln(a, b)), np.abs(want), rtol=1e-14)
    # B(a, 2) = 1 / (a (a + 1))
    assert lib.backward.beta(1.0, np.array(-4.0), 2.0, wrt=0) == pytest.approx(7 / 144)
    assert zt.hessian(lambda a: zt.betaln(a, 2.0))(-4.0) == pytest.approx(1 / 16 + 1 / 9)


@pytest.mark.filterwarnings("ignore::ztensor.GradientWarning")
def test_beta_crosses_its_zeros_with_a_slope(lib):
    a, b = np.array([-0.5, -1.5, -0.5, 2.25, -3.75]), np.array([0.5, 0.5, -0.5, -6.25, -1.25])
    want = (special.beta(a + 1e-6, b) - special.beta(a - 1e-6, b)) / 2e-6
    np.testing.assert_allclose(lib.backward.beta(np.ones(5), a, b), [want, want], rtol=1e-8)
    assert np.isnan(zt.hessian(zt.beta)(-1.5, 0.5)), "the kernels lack it, and it is not 0"


def test_betalns_derivatives_where_the_sum_overflows(lib):
    a, b = np.array([1e308, 1.7e308]), np.array([1e308, 1e307])
    want = -np.log1p(b / a), -np.log1p(a / b)
    np.testing.assert_allclose(lib.backward.betaln(np.ones(2), a, b), want, rtol=1e-14)
    assert zt.hessian(zt.betaln)(1e308, 1e308) == pytest.approx(0.5e-308, rel=1e-14, abs=0)


@pytest.mark.parametrize("op", [*TAILS, *QUANTILES, *STUDENT, "iv", "gammaincinv"])
def test_a_row_of_second_derivatives_takes_any_positions(op):
    kernel = _ztensor.namespaces["ztensor"][f"_{op}_hessian"]
    operands = (2.5, 3.0, 0.4) if op in TAILS + QUANTILES else (2.5, 0.4)
    last = len(operands) - 1
    want = kernel(*operands, row=0, column=last)
    for row, column in (last, 0), (-(2**62), 2**62), (2**32, -1):
        assert kernel(*operands, row=row, column=column) == want


def test_scipys_ufuncs_reach_the_ops():
    for op in ["beta", "betaln", "betainc", "betaincc", *QUANTILES, "stdtr", "stdtrit"]:
        rest = (3.0, 0.4)[-getattr(special, op).nin + 1 :]
        got = zt.grad(lambda a, op=op, rest=rest: getattr(special, op)(a, *rest))(2.5)
        assert got == getattr(zt.backward, op)(1.0, 2.5, *rest, wrt=0)


def test_degrees_of_freedom_are_fitted_to_censored_data_with_a_standard_error(rng):
    y = 2 * rng.standard_t(4, 4000)
    edges = np.array([-np.inf, -8, -4, -2, 0, 2, 4, 8, np.inf])
    counts = np.histogram(y, edges)[0]

    def loss(theta, cdf=zt.stdtr):
        df, scale = np.exp(theta)
        return -np.sum(counts * np.log(np.diff(cdf(df, edges / scale))))

    fit = optimize.minimize(zt.value_and_grad(loss), [2.0, 0.5], jac=True)
    plain = optimize.minimize(loss, [2.0, 0.5], (special.stdtr,))
    np.testing.assert_allclose(fit.x, plain.x, rtol=1e-4)
    hessian = zt.hessian(loss)(fit.x)
    steps = np.eye(2) * 1e-5
    slopes = [(zt.grad(loss)(fit.x + h) - zt.grad(loss)(fit.x - h)) / 2e-5 for h in steps]
    np.testing.assert_allclose(hessian, slopes, rtol=1e-6)
    assert np.all(abs(fit.x - np.log([4, 2])) < 3 * np.sqrt(np.diag(np.linalg.inv(hessian))))


@pytest.mark.parametrize(
    "point", [(2.5, 0.7), (0.01, 30.0), (101.0, 1.0), (99.0, 1.0), (1e12, 3.0), (-2.3, 0.4)]
)
def test_betaln_has_higher_derivatives(point):
    def exact(orders):
        i, j, n = *orders, sum(orders) - 1
        with mpmath.workdps(50):
            a, b = map(mpmath.mpf, point)
            return float(
                (not j) * mpmath.psi(n, a) + (not i) * mpmath.psi(n, b) - mpmath.psi(n, a + b)
            )

    second = zt.hessian(lambda x: zt.betaln(*x))
    for f in (zt.jacrev(second), zt.jacfwd(second), zt.jit(zt.jacrev(zt.jacrev(second)))):
        for index, got in np.ndenumerate(f(np.array(point))):
            assert got == pytest.approx(exact([index.count(0), index.count(1)]), rel=1e-12, abs=0)


@each_dtype
def test_beta_has_a_third_derivative(dtype):
    a = np.array([0.5, 2.0, 500.0], dtype)
    got = zt.vmap(zt.grad(zt.grad(zt.grad(lambda a: zt.beta(a, 1)))))(a)
    assert got.dtype == dtype
    np.testing.assert_allclose(got, -6 / a**4, rtol=32 * np.finfo(dtype).eps)
