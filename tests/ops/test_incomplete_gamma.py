"""The incomplete gamma functions at the edges of their domain, and in arrays that mix methods."""

import numpy as np
import pytest
from scipy import special

import ztensor as zt
from support import assert_same
from support.exact_incomplete_gamma import incomplete_gamma
from ztensor import _ztensor

OPS = ["gammainc", "gammaincc", "log_gammainc", "log_gammaincc"]
RESULTS = [
    (op, part)
    for op in OPS
    for part in ["value", "a", "x", "aa", "ax", "xx"]
    if op != "gammaincc" or len(part) != 2
]
each_result = pytest.mark.parametrize(("op", "part"), RESULTS)
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def evaluate(lib, op, part, a, x, dtype="float64"):
    a, x = (operand.astype(dtype) for operand in np.broadcast_arrays(a, x))
    if part == "value":
        return getattr(lib, op)(a, x)
    if part in ("a", "x"):
        return getattr(lib.backward, op)(np.ones_like(a), a, x, wrt="ax".index(part))
    return _ztensor.namespaces["ztensor"][f"_{op}_{part}"](a, x)


def exact(op, part, a, x):
    return float(getattr(incomplete_gamma(float(a), float(x))[op], part))


def mixed_points(rng, count):
    a = 10 ** rng.uniform(-3, 4, count)
    return a, np.where(rng.random(count) < 0.5, a, 1) * rng.lognormal(0, 1, count)


def approaches():
    """A point on an edge, and two points inside that lead to it."""
    for a in (0.25, 1, 1.5, 2, 2.5, 40):
        yield (a, 0), (a, 1e-50), (a, 1e-100)
    for a in (1e-5, 0.25, 1, 2.5, 40):
        yield (a, np.inf), (a, 1e50), (a, 1e100)
    for x in (1e-5, 1, 3, 40):
        yield (np.inf, x), (1e50, x), (1e100, x)
        yield (0, x), (1e-50, x), (1e-100, x)


@each_dtype
@each_result
def test_an_edge_has_the_limit_from_inside(lib, op, part, dtype):
    for edge, near, nearer in approaches():
        first, second = exact(op, part, *near), exact(op, part, *nearer)
        limit = second * np.inf if abs(second) > abs(first) + 1 else second
        got = evaluate(lib, op, part, *edge, dtype)
        assert got == pytest.approx(limit, rel=1e-6, abs=1e-20), edge


def test_x_decides_at_the_corners(lib):
    a, x = np.array([0, np.inf, 0, np.inf]), np.array([0, 0, np.inf, np.inf])
    assert lib.gammainc(a, x).tolist() == [0, 0, 1, 1]
    assert lib.gammaincc(a, x).tolist() == [1, 1, 0, 0]
    assert lib.log_gammainc(a, x).tolist() == [-np.inf, -np.inf, 0, 0]
    assert lib.log_gammaincc(a, x).tolist() == [0, 0, -np.inf, -np.inf]


@each_result
def test_negative_zero_is_zero(lib, op, part):
    got, want = (evaluate(lib, op, part, [zero, 0.5, 1], [2, zero, zero]) for zero in (-0.0, 0.0))
    assert got.tolist() == want.tolist()


@each_dtype
@each_result
def test_nan_outside_the_domain(lib, op, part, dtype):
    bad = np.array([[np.nan], [-np.inf], [-2], [-0.5], [-1e-40]])
    other = [0, 0.5, 1, 30, np.inf, np.nan, -1]
    assert np.isnan(evaluate(lib, op, part, bad, other, dtype)).all()
    assert np.isnan(evaluate(lib, op, part, other, bad, dtype)).all()


@each_dtype
@each_result
def test_no_nan_inside_the_domain(lib, op, part, dtype):
    info = np.finfo(dtype)
    binades = np.exp2(np.linspace(info.minexp - info.nmant, info.maxexp - 1, 150))
    sizes = np.concatenate([[0, 0.5, 1, 1.25, 2, 10, info.max, np.inf], binades])
    assert not np.isnan(evaluate(lib, op, part, sizes[:, None], sizes, dtype)).any()


def test_the_logarithm_and_its_derivatives_outlast_the_tail(lib):
    assert lib.gammaincc(2.5, 800.0) == 0
    got = [evaluate(lib, "log_gammaincc", part, 2.5, 800) for part in ("value", "a", "aa")]
    assert got == pytest.approx([-790.2558908656379, 5.982705864861117, -0.4903561955612352], 1e-14)


def test_dout_brings_a_derivative_back_into_range(lib):
    tiny = 2.0**-1074
    assert lib.backward.log_gammaincc(2.0**-100, tiny, 3.0, wrt=0) == 2.0**974
    assert lib.backward.log_gammainc(2.0**-100, 3.0, tiny, wrt=1) == 3 * 2.0**974
    density = lib.backward.gammainc(2.0**1000, 3.0, 2.0**-1000, wrt=1)
    assert density == pytest.approx(2.0**-1001, rel=1e-14, abs=0)


@each_dtype
@each_result
def test_grouping_by_method_changes_no_result(lib, op, part, dtype, isa, rng):
    a, x = mixed_points(rng, 1100)
    a[::97], x[::89] = np.nan, 0
    pieces = zip(np.split(a, 220), np.split(x, 220), strict=True)  # too short to be grouped
    want = np.concatenate([evaluate(lib, op, part, *piece, dtype) for piece in pieces])
    assert_same(evaluate(lib, op, part, a, x, dtype), want)


@pytest.mark.parametrize("op", OPS)
def test_both_gradients_are_those_computed_alone(lib, op, rng):
    a, x = mixed_points(rng, 1100)
    dout = rng.integers(-1, 3, a.shape) * 0.3
    x[::50] = np.nan
    backward = getattr(lib.backward, op)
    assert_same(backward(dout, a, x), [backward(dout, a, x, wrt=i) for i in (0, 1)])


def test_a_grouped_result_may_replace_an_operand(rng):
    a, x = mixed_points(rng, 1100)
    want = zt.gammaincc(a, x)
    assert_same(zt.gammaincc(a, x, out=x), want)


@pytest.mark.parametrize(("a", "x"), [(1e-3, 0.3), (2.5, 1), (2.5, 31), (20, 33), (400, 370)])
def test_the_reference_agrees_with_scipy(a, x):
    """In the values, and each derivative with a central difference of the one before it."""
    tails = special.gammainc(a, x), special.gammaincc(a, x)
    logs = [np.log(t) if t < 0.5 else np.log1p(-rest) for t, rest in (tails, tails[::-1])]
    assert [exact(op, "value", a, x) for op in OPS] == pytest.approx([*tails, *logs], 1e-12, 0)
    for op, part in RESULTS:
        if part != "value":
            da, dx = (1e-6 * a, 0) if part[-1] == "a" else (0, 1e-6 * x)
            above, below = (
                getattr(incomplete_gamma(a + s * da, x + s * dx)[op], part[:-1] or "value")
                for s in (1, -1)
            )
            slope = float(above - below) / (2 * (da + dx))
            assert exact(op, part, a, x) == pytest.approx(slope, 1e-7, 0)
