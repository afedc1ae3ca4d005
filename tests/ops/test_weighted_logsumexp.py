"""logsumexp with b=."""

import numpy as np
import pytest
import scipy.optimize
from scipy import special

import ztensor as zt
from support import FLOATS, assert_same
from support.tracing import assert_like_eager
from ztensor.testing import assert_close, check_grads

CASES = [
    ((4,), (4,), {}),
    ((3, 4), (4,), {"axis": 1}),
    ((4,), (3, 1), {"axis": 0, "keepdims": True}),
    ((2, 3, 4), (), {"axis": (0, 2)}),
    ((), (), {}),
]


@pytest.mark.parametrize(("x_shape", "b_shape", "options"), CASES)
def test_values_and_derivatives(x_shape, b_shape, options, rng, on_device):
    x, b = np.asarray(rng.normal(size=x_shape)), np.asarray(rng.uniform(0.1, 2, b_shape))

    def f(x, b):
        return zt.logsumexp(x, b=b, **options)

    want = special.logsumexp(x, b=b, **options)
    assert_close(f(x, b), want, rtol=1e-14)
    assert_close(f(on_device(x), on_device(b)), want, rtol=1e-14)
    check_grads(f, x, b, order=3, rtol=1e-5)
    assert_close(zt.backward.logsumexp(1.0, x, b=b, **options), zt.vjp(f, x, b)[1](1.0), rtol=1e-15)
    assert_like_eager(zt.value_and_grad(lambda *xs: zt.sum(f(*xs)), (0, 1)), x, b)
    assert f(zt.Spec(x_shape, float), b) == zt.Spec(want.shape, float)


def test_a_weight_of_zero_has_a_gradient():
    def f(w):  # log(1 + 2 w)
        return zt.logsumexp(np.log([3.0, 1.0]), b=[w, 1 - w])

    assert_close([zt.grad(f)(0.0), zt.hessian(f)(0.0)], [2.0, -4.0], rtol=1e-15)
    fit = scipy.optimize.minimize(
        zt.value_and_grad(lambda w: w[0] - f(w[0])), [0.0], jac=True, bounds=[(0, 1)]
    )
    assert fit.x == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(
    ("x", "b", "want"),
    [
        ([0, -40], [1, 1], np.exp(-40)),
        ([np.inf, np.nan, 1], [0, 0, 2], 1 + np.log(2)),
        ([709, 709], [1e308, 1e308], 709 + np.log(1e308) + np.log(2)),
        ([1000, 1000], [1, -0.5], 1000 + np.log(0.5)),
        ([0, -40], [1, -1], -np.exp(-40)),
        ([1, 1], [1, -1], -np.inf),
        ([1, 2], [1, -1], np.nan),
        ([1, 2], [np.nan, 1], np.nan),
        ([1, 2], [0, 0], -np.inf),
        ([], [], -np.inf),
    ],
)
def test_extremes(x, b, want):
    assert_close(zt.logsumexp(x, b=b), np.float64(want), rtol=1e-15)


def test_gradients_at_extremes():
    dx, db = zt.backward.logsumexp(1.0, [0.0, -1e4, np.inf], b=[1e-310, 1, 0])
    assert_close((dx, db), (np.array([1.0, 0, 0]), np.array([np.inf, 0, np.inf])), rtol=1e-12)
    dx = zt.backward.logsumexp(1.0, [1e9, 1e9], b=[1, 3], wrt=0)
    assert_close(dx, np.array([0.25, 0.75]), rtol=1e-15)
    assert_same(
        zt.backward.logsumexp(1.0, np.ones((0, 3)), 0, b=np.ones(3)), (np.ones((0, 3)), np.zeros(3))
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_dtypes(dtype):
    x = np.ones(3, dtype)
    assert_same(zt.logsumexp(x, b=2), np.array(1 + np.log(6), dtype), ulps=1)
    dx, db = zt.backward.logsumexp(1.0, x, b=[1, 1, 2])
    assert_same((dx, db), (np.array([0.25, 0.25, 0.5], dtype), None), ulps=2)


def test_bad_weights_are_named():
    with pytest.raises(ValueError, match=r"logsumexp: x of shape \(2,\) and b of shape \(3,\)"):
        zt.logsumexp(np.ones(2), b=np.ones(3))
    with pytest.raises(np.exceptions.AxisError, match="logsumexp"):
        zt.logsumexp(np.ones(2), 1, b=1)
    with pytest.raises(ValueError, match="wrt is 2"):
        zt.backward.logsumexp(1.0, np.ones(2), b=1, wrt=2)
