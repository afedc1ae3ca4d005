"""NumPy's functions on Tensors at special values, on bad input, and where NumPy must serve."""

import itertools

import mpmath
import numpy as np
import pandas as pd
import pytest

import ztensor as zt
from support.numpy_calls import M, function_of, numpys_warnings_ignored, split
from ztensor.testing import assert_close, check_grads

SPECIAL = [0.0, 1.0, 0.3, 2.5, 27.0, np.nextafter(8, 0), 1e-310, 1e-40, 1e30, 1e308, np.inf]
SPECIAL = np.array([*SPECIAL, *(-x for x in SPECIAL), np.nan])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(
    "ufunc", [np.cbrt, np.fmod, np.modf, np.frexp, np.fmax, np.fmin, np.heaviside, np.logaddexp2]
)
def test_special_values(ufunc, dtype):
    with numpys_warnings_ignored():
        operands = [x.astype(dtype) for x in np.meshgrid(*[SPECIAL] * ufunc.nin)]
        want = np.array(ufunc(*operands))
    got = np.array(ufunc(*map(zt.tensor, operands)))
    eps = np.finfo(dtype).eps
    if ufunc is np.logaddexp2:
        assert_close(got, want, rtol=2 * eps, atol=eps)
    else:
        assert_close(got, want, rtol=2 * eps * (ufunc is np.cbrt))
    if ufunc in (np.cbrt, np.fmod, np.modf, np.frexp):
        assert (np.signbit(got) == np.signbit(want))[want == 0].all()


@pytest.mark.parametrize("x", [0, 1e-300, 1e-9, 1e-4, 0.01, 0.318, 0.319, 1.3])
def test_the_derivatives_of_sinc(x):
    f = np.sinc
    with mpmath.workdps(700 if x < 1e-99 else 60):
        for order in range(4):
            want = mpmath.diff(mpmath.sincpi, x, order) if x or order % 2 == 0 else 0
            assert zt.vjp(f, float(x))[0] == pytest.approx(float(want), rel=1e-13, abs=0)
            f = zt.grad(f)


@pytest.mark.parametrize(
    ("f", "x", "slopes"),
    [
        (np.cbrt, [0.0, -8, 1e300], [np.inf, 1 / 12, 1e-200 / 3]),
        (lambda x: np.fmod(x, 3), [0.0, -0.0, -4], [1, 1, 1]),
        (lambda x: np.modf(x)[0], [0.0, -0.5], [1, 1]),
        (lambda x: np.fmax(x[:3], x[3:]), [np.nan, 1, 2, 3, np.nan, 2], [0, 1, 0.5, 1, 0, 0.5]),
        (lambda x: np.logaddexp2(x[0], x[1:]), [1.0, 1, -np.inf], [1.5, 0.5, 0]),
        (lambda x: np.nan_to_num(np.log(x), neginf=0), [-1.0, 0, 2], [0, 0, 0.5]),
        (lambda x: np.nan_to_num(x / [0, 2]), [0.0, 1], [0, 0.5]),
        (lambda x: np.select([x > 0], [np.sqrt(x)]), [-1.0, 0, 4], [0, 0, 0.25]),
        (lambda x: np.interp(x, [0, 1, 2], [0, 1, 4]), [-np.inf, 0, 1, 2, 3], [0, 1, 3, 3, 0]),
        (lambda y: np.interp(0.25, [0, 1, 2], y), [1.0, 2, np.nan], [0.75, 0.25, 0]),
        (lambda p: np.roots(p)[1], [1.0, -2, 0], [0, 0, 0.5]),
        (lambda x: np.vander(x, 3), [0.0], [1]),
    ],
)
def test_a_gradient_at_a_special_point(f, x, slopes):
    gradient = zt.grad(lambda x: np.sum(f(x)))(np.array(x))
    assert_close(gradient, np.array(slopes, float), rtol=1e-13, atol=1e-300)


def test_second_derivatives_at_ties():
    check_grads(np.logaddexp2, 1.0, 1.0, order=3)
    x = M[0] - M[0].mean()

    def cosine(y):
        y = y - y.mean()
        return x @ y / np.sqrt((x @ x) * (y @ y))

    for scale in range(1, 9):  # of which some round past 1
        got = zt.hessian(lambda y: np.corrcoef(x, y)[0, 1])(scale * x)
        assert_close(got, zt.hessian(cosine)(scale * x), rtol=1e-9)


def test_interp_beside_infinities():
    x = np.array([-np.inf, -1, 0, 0.5, 1, 1.5, 2, 3, np.inf, np.nan])
    for fp in itertools.product([1.0, np.inf, -np.inf], [2.0, np.inf, np.nan], [4.0, -np.inf]):
        for xp in ([0, 1, 2], [-np.inf, 1, np.inf]):
            if np.isfinite(xp[0]) or np.isfinite(fp).all():
                assert_close(np.interp(zt.tensor(x), xp, fp), np.interp(x, xp, fp))


def test_an_element_without_weight_is_no_quantile():
    x = zt.tensor([1.0, 2, 3])
    assert np.quantile(x, [0, 1], method="inverted_cdf", weights=[0, 1, 0]).tolist() == [2, 2]


def test_warnings():
    with pytest.warns(zt.GradientWarning, match="xp decreases"):
        np.interp(zt.tensor(0.5), [1, 0], [2, 3])
    jitted = zt.jit(lambda knots: np.interp(0.5, knots, [2, 3]))
    assert jitted(np.array([0.0, 1])) == 2.5
    with pytest.warns(zt.GradientWarning, match="xp decreases"):
        jitted(np.array([1.0, 0]))
    with pytest.warns(np.exceptions.RankWarning) as caught:
        np.polyfit(zt.tensor([1.0, 1.0]), [1, 2], 1)
    assert caught[0].filename == __file__
    a, b = pd.Series([1.0, 2], ["a", "b"]), pd.Series([1.0, 2], ["b", "a"])
    with pytest.warns(zt.GradientWarning, match="labels"):
        zt.grad(lambda x: np.fmax(x * a, b).sum())(1.5)


def test_a_singular_matrix_has_an_infinite_condition_number():
    x = np.array([np.zeros((2, 2)), [[1, 0], [0, 0]], np.eye(2)])
    for p in (None, 1):
        assert_close(np.linalg.cond(zt.tensor(x), p), np.linalg.cond(x, p))


REFUSED = """
np.rot90(v); np.fliplr(v); np.vsplit(v, 1); np.dsplit(m, 1); np.array_split(v, 0)
np.block([[m], m]); np.block([(m, m)]); np.rollaxis(m, 0, 3); np.meshgrid(v, indexing='z')
np.delete(v, 3); m.fill(v); np.delete(v, [0.5]); np.insert(v, 4, 1); np.insert(v, [0, 1], v)
np.resize(v, -1); m.ravel('Z'); np.hstack([v], dtype=int); m.astype(int, casting='safe')
np.apply_along_axis(np.sum, 1, m[:0]); np.select([v], [v]); np.select([v > 0], [v, v])
np.piecewise(v, [v > 0], [1, 2, 3]); np.choose(2, [v, v]); np.choose(-1, [v, v])
np.compress(m > 0, m); np.compress([0, 0, 0, 1], v); np.take(v, 0, mode='z'); np.put(m, 9, 1)
np.put(m, -10, 1); np.put(e, 0, 1); np.fill_diagonal(v, 1); np.copyto(m, 1j)
np.fill_diagonal(m[None], 1); np.copyto(v, m); np.putmask(m, v > 0, 1); np.place(v, v > 0, [])
np.put_along_axis(m, np.array([0]), 1, 0); np.add.at(v, [3], 1); np.add.at(v, [0], [1, 2])
np.exp(m, out=v); np.exp(m, out=m > 0); np.add(m, 1, dtype=int); np.sum(m, out=v); np.fmax.reduce(e)
np.subtract.reduce(m, (0, 1)); np.add.reduceat(v, [3]); np.add.reduceat(v, [-1]); np.cbrt(m * 1j)
np.multiply.reduceat(v, [0, 4]); np.ediff1d(m > 0); np.gradient(v[:1]); np.gradient(v, [1, 2])
np.gradient(v[:2], edge_order=2); np.gradient(m, 1, 2, 3); np.interp(s, v, v[:2])
np.interp(s, e, e); np.interp(s, v, v, period=0); np.convolve(v, e); np.convolve(m, v)
np.correlate(v, v, 'z'); np.polyder(v, -1); np.polyint(v, 3, [1, 2]); np.roots(m); np.vander(m)
np.polyfit(v, v[:2], 1); np.polyfit(v, v, 2, cov=True); np.poly(m[:2]); np.cov(m[None])
np.cov(m, fweights=v); np.cov(m, aweights=-v); np.cov(m, m[None]); np.histogram(m, 0)
np.histogram(m, [1, 0]); np.histogram(m / 0); np.histogram(m, weights=v)
np.quantile(m, 0.5, weights=m); np.vdot(m, v)
np.quantile(v, 0.5, method='inverted_cdf', weights=-v); np.linalg.multi_dot([m, v, m])
np.linalg.cond(m[:0, :0]); np.linalg.cond(m[:2], 1); np.linalg.tensorinv(m[:2], 1)
np.einsum('ij,j', m, v, dtype='f4', casting='safe'); np.diag_indices_from(m[:2])
np.diag_indices_from(v)
"""


@pytest.mark.parametrize("call", split(REFUSED))
def test_what_numpy_refuses_is_refused(call):
    for m in (M, zt.tensor(M, requires_grad=True)):
        with numpys_warnings_ignored(), pytest.raises((ValueError, TypeError, IndexError)) as error:
            function_of(call)(m)
    assert "would lose" not in str(error.value)


def test_strings_and_poly1d_are_left_to_numpy():
    t = zt.tensor([1.0, 2.0])
    assert np.select([t > 1], ["high"], "low").tolist() == ["low", "high"]
    assert np.polyadd(t, np.poly1d([1.0])) == np.poly1d([1.0, 3.0])


@pytest.mark.parametrize("f", [np.unique, np.unique_values, np.trim_zeros, np.emath.sqrt])
def test_a_shape_that_depends_on_values_under_vmap(f):
    assert_close(zt.vmap(f)(M), np.stack([*map(f, M)]))
    with pytest.raises(TypeError, match=f"{f.__name__}: the shape or dtype .* examples of vmap"):
        zt.vmap(zt.grad(lambda x: f(x).sum()))(M)


WRITES = [
    lambda out, x: np.add.at(out, [0, 0, 1], x),
    np.copyto,
    lambda out, x: np.put(out, [2, 1, 0], x),
    lambda out, x: np.cumsum(x, None, None, out),
]


@pytest.mark.parametrize("write", WRITES)
def test_a_write_into_an_ndarray_is_made_or_refused(write):
    def f(x):
        write(out := np.zeros(3), x)
        return out

    jitted = zt.jit(f)
    assert_close([jitted(x) for x in M], [f(x) for x in M], rtol=1e-15)
    with pytest.raises(TypeError, match="vmap"):
        zt.vmap(f)(M)
    with pytest.raises(TypeError, match="would lose"):
        zt.vjp(f, M[0])


ANY_LENGTH = """
np.convolve(v, [1, 2, 3], 'same'); np.correlate(v, [1, 2, 3]); np.interp(v, np.sort(v), v * v)
np.gradient(v, np.cumsum(v)); np.trapezoid(v, v * v); np.cov(v); np.kron(v, v); np.vander(v, 3)
np.polyadd(v, [1, 2, 3]); np.meshgrid(v, v); np.histogram(v, 2, weights=v); np.unwrap(9 * v)
y = np.outer(v, v) >> np.fill_diagonal(y, 0) >> y; np.add.at(v, [0, 0], 1) >> v
y = np.outer(v, v) >> y[np.diag_indices_from(y)] += 1 >> y; np.add.reduceat(v, [0, 1])
"""


@pytest.mark.parametrize("call", split(ANY_LENGTH))
def test_one_trace_serves_every_length(call):
    def f(v):
        *statements, expression = call.split(" >> ")
        exec("\n".join(statements), names := {"np": np, "v": v.copy()})
        return eval(expression, names)

    program = zt.program(f, zt.Spec((None,), float))
    for v in (M[0, :2], M.ravel()):
        assert_close(program(v), f(v), rtol=1e-12)


def test_a_masked_assignment_has_a_gradient_under_vmap():
    def f(x):
        y = x.copy()
        y[x > 0.5] = x[0] ** 2
        return y.sum()

    assert_close(zt.vmap(zt.grad(f))(M), np.stack([*map(zt.grad(f), M)]), rtol=1e-15)


@pytest.mark.parametrize(
    "f",
    [
        lambda p: np.polymul(p, [1, 2]),
        lambda p: np.polymul([1, 2], p),
        lambda p: np.roots(p),
        lambda p: np.polydiv(p, [1, 0, 0, 0])[1],
    ],
)
def test_a_dropped_leading_coefficient_warns_of_its_derivative(f):
    p, moved = np.array([0.0, 1, 2]), np.array([0.1, 1, 2])

    def total(p):
        return np.sum(f(p))

    assert_close(zt.jit(f)(p), f(p))
    for derivative in (zt.grad(total), zt.jacfwd(total), zt.grad(zt.jit(total))):
        assert_close(derivative(moved), zt.jit(zt.grad(total))(moved), atol=1e-12)
        with pytest.warns(zt.GradientWarning, match="drops a leading coefficient"):
            derivative(p)
    with pytest.warns(zt.GradientWarning, match="drops a leading coefficient"):
        zt.jit(zt.grad(total))(p)


def test_a_dropped_coefficient_that_no_derivative_needs_is_quiet():
    check_grads(lambda q: np.polymul([0.0, 1, 2], q), np.array([1.0, 2]))
    check_grads(lambda p: np.polydiv(p, [1, 0, 1])[0], np.array([1.0, 2, 1, 2]))
    assert np.polymul(zt.tensor([]), [1, 2]).tolist() == np.polymul([], [1, 2]).tolist()


@pytest.mark.filterwarnings("ignore:(?s).*np.concatenate:FutureWarning")  # NumPy 2.6's, of append
@pytest.mark.parametrize("f", [np.dot, np.inner, np.append])
@pytest.mark.parametrize(("dtype", "number"), [("u1", 2), ("u1", -1), ("f4", 0.1)])
def test_a_python_number_is_not_weak_where_numpy_makes_an_array_of_it(f, dtype, number):
    x = np.array([3, 200], dtype)
    for got in (f(zt.tensor(x), number).numpy(), zt.jit(f)(x, number)):
        np.testing.assert_array_equal(got, f(x, number), strict=True)
