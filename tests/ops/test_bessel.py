"""The Bessel functions at the edges of their domains, in arrays that mix methods, and in a fit."""

import numpy as np
import pytest
from scipy import optimize, special

import ztensor as zt
from support import assert_same
from support.accuracy import bessel as low_orders
from support.accuracy.bessel_real_order import ENTRIES, OPS, SECOND_DERIVATIVE_BOUND
from support.accuracy.sweep import Case, Sweep
from support.exact_bessel import Parts, bessel
from ztensor import _ztensor

inf, nan = np.inf, np.nan
each_op = pytest.mark.parametrize("op", OPS)
each_part = pytest.mark.parametrize("part", Parts._fields)
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def curvature(op, x):
    slope = zt.grad(lambda x: zt.sum(op(x)))
    return zt.grad(lambda x: zt.sum(slope(x)))(x)


# The value and the slope at 0, and then at infinity.
LIMITS = {
    "i0": (1, 0, inf, inf),
    "i1": (0, 0.5, inf, inf),
    "i0e": (1, 0, 0, 0),
    "i1e": (0, 0.5, 0, 0),
    "j0": (1, 0, 0, 0),
    "j1": (0, 0.5, 0, 0),
    **dict.fromkeys(["k0", "k1", "k0e", "k1e"], (inf, -inf, 0, 0)),
    **dict.fromkeys(["y0", "y1"], (-inf, inf, 0, 0)),
}


@each_dtype
@pytest.mark.parametrize("name", LIMITS)
def test_limits_of_orders_0_and_1(lib, name, dtype):
    x = np.array([0, -0.0, inf, -inf, -1e-30, -3, nan], dtype)
    values, slopes = getattr(lib, name)(x), getattr(lib.backward, name)(np.ones_like(x), x)
    for zero in (0, 1):
        assert (values[zero], slopes[zero], values[2], slopes[2]) == LIMITS[name]
    if name[0] in "ij":
        parity = (-1) ** int(name[1])
        assert (values[3], slopes[3]) == (parity * values[2], -parity * slopes[2])
    undefined = slice(6 if name[0] in "ij" else 3, None)
    assert np.isnan([values[undefined], slopes[undefined]]).all()


@pytest.mark.filterwarnings("ignore::ztensor.GradientWarning")
@pytest.mark.parametrize("name", LIMITS)
def test_limits_of_their_second_derivatives(name):
    at_zero = {"i0": 0.5, "i1": 0, "i0e": 1.5, "i1e": -1, "j0": -0.5, "j1": 0}
    want = at_zero.get(name, LIMITS[name][0]), LIMITS[name][2]
    assert tuple(curvature(getattr(zt, name), np.array([0, inf]))) == want


@pytest.mark.filterwarnings("ignore::ztensor.GradientWarning")
@each_dtype
@pytest.mark.parametrize("name", LIMITS)
def test_second_derivatives_of_orders_0_and_1(name, dtype):
    exact, sample = low_orders.exact(name, 2), low_orders.SAMPLES[name]
    sweep = Sweep(Case(name, exact, sample, 0, share=low_orders.SHARE), dtype, 1000)
    error, where = sweep.worst(curvature(getattr(zt, name), *sweep.operands))
    assert error <= SECOND_DERIVATIVE_BOUND[dtype == "float32"], where


def test_i0_and_i0e_keep_to_their_sides_of_one(lib):
    x = np.geomspace(1e-20, 1e-6, 2000)
    assert lib.i0(x).min() == 1 == lib.i0e(x).max()


def test_numpys_and_scipys_names_reach_the_ops():
    x = np.array([0.5, 3.0])
    assert_same(zt.grad(lambda x: np.i0(x).sum())(x), zt.i1(x))
    assert_same(zt.grad(lambda v: special.kve(v, 2.0).sum())(x), zt.backward.kve(1, x, 2, wrt=0))


def evaluate(lib, op, part, v, x, dtype="float64"):
    v, x = (operand.astype(dtype) for operand in np.broadcast_arrays(v, x))
    if part == "value":
        return getattr(lib, op)(v, x)
    if part in ("v", "x"):
        return getattr(lib.backward, op)(np.ones_like(v), v, x, wrt="vx".index(part))
    return _ztensor.namespaces["ztensor"][f"_{op}_hessian"](v, x, **ENTRIES[part])


def exact(op, part, v, x):
    return float(getattr(bessel(op.removeprefix("log_")[0], float(v), float(x))[op], part))


def mixed_points(rng, count):
    return 10 ** rng.uniform(-2, 1.7, (2, count))


def approaches():
    """A point on an edge, and two points inside that lead to it."""
    for v in (0, 0.25, 1, 1.5, 2, 2.5, 70):
        yield (v, 0), (v, 1e-50), (v, 1e-100)
        yield (v, inf), (v, 1e50), (v, 1e100)
    for x in (1e-5, 1, 40):
        yield (inf, x), (1e50, x), (1e100, x)


@each_dtype
@each_part
@each_op
def test_an_edge_has_the_limit_from_inside(lib, op, part, dtype):
    for edge, near, nearer in approaches():
        first, second = exact(op, part, *near), exact(op, part, *nearer)
        limit = second * inf if abs(second) > abs(first) + 0.1 else second
        if (op, part, edge) == ("ive", "x", (0, 0)):
            limit = 0  # a kink
        got = evaluate(lib, op, part, *edge, dtype)
        assert got == pytest.approx(limit, rel=1e-6, abs=1e-20), edge


@each_dtype
@each_part
@each_op
def test_no_nan_inside_the_domain(lib, op, part, dtype):
    info = np.finfo(dtype)
    binades = np.exp2(np.linspace(info.minexp - info.nmant, info.maxexp - 1, 100))
    sizes = np.concatenate([[0, -0.0, 0.25, 0.5, 1, 1.5, 2, 24.5, 25, info.max, inf], binades])
    assert not np.isnan(evaluate(lib, op, part, sizes[:, None], sizes, dtype)).any()
    assert np.isnan(evaluate(lib, op, part, nan, sizes, dtype)).all()
    assert np.isnan(evaluate(lib, op, part, sizes, nan, dtype)).all()


@each_part
@pytest.mark.parametrize("op", ["kv", "kve", "log_kv"])
def test_k_is_even_in_the_order_and_undefined_below_zero(lib, op, part):
    v, x = np.array([[0.2], [1], [3.7], [40], [inf]]), np.array([0, 0.3, 5, 80, inf])
    want = (-1) ** part.count("v", part == "value") * evaluate(lib, op, part, v, x)
    assert evaluate(lib, op, part, -v, x).tolist() == want.tolist()
    assert np.isnan(evaluate(lib, op, part, v, [-1e-300, -2, -inf])).all()


def test_i_takes_negative_arguments_at_whole_orders(lib):
    v, x = np.arange(-3.0, 4)[:, None], np.array([-30, -2, 0.5])
    assert lib.ive(v, x) == pytest.approx(special.ive(v, x), 1e-13)
    for count, part in enumerate(["value", "x", "xx"]):
        assert evaluate(lib, "iv", part, v, x) == pytest.approx(special.ivp(v, x, count), 1e-13)
    with np.errstate(invalid="ignore"):
        assert lib.log_iv(v, x) == pytest.approx(np.log(special.iv(v, x)), 1e-13, nan_ok=True)


@each_part
@pytest.mark.parametrize("op", ["iv", "ive", "log_iv"])
def test_i_is_nan_at_other_negative_arguments(lib, op, part):
    assert np.isnan(evaluate(lib, op, part, [-0.5, 0.5, -inf, inf], [1, -1, 1, -1])).all()
    is_in_order = part in ("v", "vv", "vx")
    assert (np.isnan(evaluate(lib, op, part, [-2, 2], [1, -1])) == is_in_order).all()


def test_the_slope_of_i_at_order_zero_is_minus_k0(lib):
    x = np.array([1e-200, 0.5, 1.5, 10, 24.9, 25.1, 300, 700, 1e5])
    assert evaluate(lib, "iv", "v", 0, x) == pytest.approx(-special.k0(x), 1e-13, 0)


def test_the_logarithms_outlast_the_functions(lib):
    assert (lib.iv(500.0, 1.0), lib.kv(500.0, 1.0)) == (0, inf)
    got = lib.log_iv(500.0, 1.0), lib.log_kv(500.0, 1.0), lib.log_iv(0.0, 1e-100)
    want = exact("log_iv", "value", 500, 1), exact("log_kv", "value", 500, 1), 2.5e-201
    assert got == pytest.approx(want, 1e-15, 0)


@each_dtype
@each_part
@each_op
def test_neighbours_change_no_result(lib, op, part, dtype, isa, rng):
    v, x = mixed_points(rng, 600)
    v[::97], v[::31], x[::89] = nan, 0, 0
    pieces = zip(np.split(v, 120), np.split(x, 120), strict=True)  # too short to be grouped
    want = np.concatenate([evaluate(lib, op, part, *piece, dtype) for piece in pieces])
    assert_same(evaluate(lib, op, part, v, x, dtype), want)


@each_op
def test_both_gradients_are_those_computed_alone(lib, op, rng):
    v, x = mixed_points(rng, 1100)
    dout = rng.integers(-1, 3, v.shape) * 0.3
    x[::50], v[::31] = nan, 0
    backward = getattr(lib.backward, op)
    assert_same(backward(dout, v, x), [backward(dout, v, x, wrt=i) for i in (0, 1)])


@pytest.mark.parametrize("op", ["ive", "kve"])
@pytest.mark.parametrize(("v", "x"), [(0.3, 0.1), (2, 5), (0.5, 80), (70, 30), (300, 2000)])
def test_the_reference_agrees_with_scipy(op, v, x):
    """In the value, and each derivative with a central difference of the one before it."""
    assert exact(op, "value", v, x) == pytest.approx(getattr(special, op)(v, x), 1e-12, 0)
    for part in Parts._fields[1:]:
        dv, dx = (1e-6 * v, 0) if part[-1] == "v" else (0, 1e-6 * x)
        above, below = (exact(op, part[:-1] or "value", v + s * dv, x + s * dx) for s in (1, -1))
        assert exact(op, part, v, x) == pytest.approx((above - below) / (2 * (dv + dx)), 1e-6, 0)


def test_a_matern_smoothness_is_fitted_with_its_standard_error(rng):
    sites = np.sort(rng.uniform(0, 20, 80))
    distances, identity = abs(sites[:, None] - sites), np.eye(len(sites))

    def covariance(smoothness, length):
        r = np.sqrt(2 * smoothness) * (distances + identity) / length
        matern = 2 * (r / 2) ** smoothness * special.kv(smoothness, r) / special.gamma(smoothness)
        return np.where(identity, 1.001, matern)

    y = np.linalg.cholesky(covariance(1.5, 1.0)) @ rng.normal(size=len(sites))

    def loss(logs):
        matrix = covariance(*np.exp(logs))
        return (y @ np.linalg.solve(matrix, y) + np.linalg.slogdet(matrix)[1]) / 2

    # It starts at a whole order, where the textbook formula for K has a pole.
    fit = optimize.minimize(
        zt.value_and_grad(loss), np.zeros(2), jac=True, hess=zt.hessian(loss), method="trust-exact"
    )
    assert fit.success
    steps = 1e-3 * np.eye(2)
    differences = [  # of SciPy's own functions
        [sum(s * t * loss(fit.x + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in steps]
        for b in steps
    ]
    assert fit.hess == pytest.approx(np.array(differences) / 4e-6, 1e-4)
    errors = np.sqrt(np.diag(np.linalg.inv(fit.hess)))
    assert (errors < 0.5).all()
    assert (abs(fit.x - np.log([1.5, 1.0])) < 3 * errors).all()


@pytest.mark.parametrize("op", ["i0e", "i1e", "k0e", "k1e"])
def test_the_refusal_of_a_third_derivative_names_the_op(op):
    with pytest.raises(NotImplementedError, match=f"no third derivative of .*{op}"):
        zt.grad(zt.grad(zt.grad(getattr(zt, op))))(1.0)
