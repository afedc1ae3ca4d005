"""Norms of every order, at the ends of the range and with nothing to measure."""

import itertools

import mpmath
import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from support.tracing import as_program, eagerly
from ztensor.testing import assert_close, check_grads

inf, nan = np.inf, np.nan
ORDERS = [1, 2, 3, 1.5, 0.75, 0.5, 0.01, 1e4, -0.01, -0.99, -1, -2, -1e4]
MATRIX_ORDERS = ["fro", "nuc", 1, -1, 2, -2, inf, -inf]


def exact_norm(row, p):
    with mpmath.workdps(40):
        return float(sum(mpmath.mpf(abs(x)) ** p for x in row) ** (1 / mpmath.mpf(p)))


@pytest.mark.parametrize("mode", [eagerly, as_program])
@pytest.mark.parametrize("p", ORDERS)
def test_no_power_leaves_the_range(p, mode):
    x = np.array([[3, -4], [3e300, 4e300], [3e-300, 4e-300], [1e200, 1e-200], [1e-320, 1e-310]])
    want = np.array([exact_norm(row, p) for row in x.tolist()])
    got = mode(lambda x: zt.linalg.vector_norm(x, 1, ord=p))(x)
    assert_close(got, want, rtol=1e-15 if abs(p) > 0.5 else 2e-13, atol=5e-324)


@pytest.mark.parametrize("p", [3, 0.75, -2, 50])
@pytest.mark.parametrize("unit", [1e300, 1e-300])
def test_the_gradient_does_not_depend_on_the_scale(p, unit):
    x = np.array([3.0, -4.0])
    want = np.sign(x) * (abs(x) / np.linalg.norm(x, p)) ** (p - 1)
    assert_close(zt.backward.vector_norm(1.0, x * unit, ord=p), want, rtol=1e-13)


@pytest.mark.parametrize("p", [0, inf, -inf, 1, 2, 3, 0.25, 0.75, -0.25, -2])
def test_zeros_infinities_and_nan_give_what_numpy_gives(p):
    x = np.array(list(itertools.product([0, -2, inf, nan], repeat=2)))
    with np.errstate(all="ignore"):
        want = np.linalg.vector_norm(x, axis=1, ord=p)
    assert_close(zt.linalg.vector_norm(x, 1, ord=p), want, rtol=1e-15)


@pytest.mark.parametrize("p", [*ORDERS, 0, inf, -inf])
def test_nothing_and_zeros(p):
    empty = zt.linalg.vector_norm(np.empty((2, 0), "float32"), 1, ord=p)
    assert_same(empty, np.full(2, inf if p < 0 else 0, "float32"))
    assert not zt.grad(lambda x: zt.linalg.vector_norm(x, ord=p))(np.zeros(3)).any()


@pytest.mark.parametrize("p", [3, 1.5, 0.5])
def test_an_element_of_zero_has_no_gradient(p):
    assert_close(zt.backward.vector_norm(1.0, [0.0, -2.0], ord=p), np.array([0.0, -1]), rtol=1e-15)


@pytest.mark.parametrize("p", [2.5, 3, 4])
def test_above_the_order_2_an_element_of_zero_has_second_derivatives(p):
    hessian = zt.hessian(lambda x: zt.linalg.vector_norm(x, ord=p))(np.array([0.0, -2]))
    assert_close(hessian, np.zeros((2, 2)), atol=1e-15)


def test_the_tip_of_any_round_cone_has_no_second_derivative():
    assert np.isnan(zt.hessian(lambda x: zt.linalg.vector_norm(x, ord=3))(np.zeros(2))).all()


@pytest.mark.parametrize("order", MATRIX_ORDERS)
def test_matrix_norms(order, rng):
    x = rng.normal(size=(3, 2, 4))
    for options in [{"axis": (2, 0)}, {"axis": (-2, -1), "keepdims": True}]:
        want = np.linalg.norm(x, order, **options)
        assert_close(zt.linalg.norm(x, order, **options), want, rtol=1e-14)
    for unit in (1e300, 1e-300):
        want = np.linalg.matrix_norm(x, ord=order) * unit
        assert_close(zt.linalg.matrix_norm(x * unit, ord=order), want, rtol=1e-14)
    check_grads(lambda x: zt.linalg.matrix_norm(x, ord=order), x[0], order=2, rtol=1e-5)


@pytest.mark.parametrize("mode", [eagerly, as_program])
@pytest.mark.parametrize("order", MATRIX_ORDERS)
def test_empty_matrices(order, mode):
    norm = mode(lambda x: zt.linalg.matrix_norm(x, ord=order))
    want = {-1: [0, inf, inf], -inf: [inf, 0, inf], -2: [inf] * 3}.get(order, [0] * 3)
    assert [norm(np.empty(shape)) for shape in [(0, 3), (3, 0), (0, 0)]] == want
    assert norm(np.empty((0, 2, 2))).shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: zt.linalg.vector_norm([1.0], ord="fro"), "^vector_norm: ord must be a real"),
        (lambda: zt.linalg.vector_norm([1.0], ord=nan), "^vector_norm: ord must be a real"),
        (lambda: zt.linalg.matrix_norm(np.eye(2), ord=3), "^matrix_norm: ord must be 'fro'"),
        (lambda: zt.linalg.matrix_norm([1.0]), "^matrix_norm: x must have at least two axes"),
        (lambda: zt.linalg.norm(np.ones((2, 2, 2)), 1), "^norm: .* one axis or two, not 3"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
