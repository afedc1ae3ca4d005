"""Second derivatives at the tip of a cone, where there are none, and at infinity."""

import itertools

import numpy as np
import pytest
from scipy import special

import ztensor as zt
from support import lookup_backward
from support.specs import SPECS
from support.specs.base import ElementwiseSpec
from support.tracing import as_exact_program, eagerly
from ztensor.testing import assert_close

CONES = {
    "norm": np.linalg.norm,
    "hypot": lambda x: np.hypot(x[0], x[1]),
    "std": np.std,
    "atan2": lambda x: np.arctan2(x[0], x[1]),
}
each_mode = pytest.mark.parametrize("mode", [eagerly, as_exact_program])


@each_mode
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("name", CONES)
def test_the_tip_of_a_cone_has_a_gradient_of_zero_and_no_hessian(name, power, mode):
    def f(x):
        return CONES[name](x[:2]) ** power + x[2] ** 2

    x = np.array([0.0, 0, 3])
    assert_close(mode(zt.grad(f))(x), np.array([0.0, 0, 6]))
    hessian = mode(zt.hessian(f))(x)
    assert np.isnan(np.diag(hessian)[:2]).all()
    assert_close((hessian[2], hessian[:, 2]), (np.array([0.0, 0, 2]),) * 2)


@each_mode
@pytest.mark.parametrize("name", CONES)
def test_a_tip_that_is_left_out_or_does_not_move_does_no_harm(name, mode):
    def f(x):
        return np.where(x[0] > 1, CONES[name](x), 0) + CONES[name](x[0] * np.zeros(2)) + x @ x

    assert_close(mode(zt.hessian(f))(np.zeros(2)), 2 * np.eye(2))


@each_mode
def test_the_square_of_abs_has_no_false_zero(mode):
    x = np.array([0.0, -3])
    assert_close(mode(zt.hessian(lambda x: np.sum(abs(x) ** 2)))(x), np.diag([np.nan, 2]))
    assert_close(mode(zt.hessian(lambda x: np.sum(abs(x))))(x), np.zeros((2, 2)))


def test_distances_to_oneself_in_a_covariance():
    points = np.array([[0.0, 0], [1, 2], [3, 1]])

    def f(scale):
        r = np.linalg.norm((points[:, None] - points) / scale, axis=-1)
        return np.linalg.slogdet((1 + r) * np.exp(-r))[1]

    zt.testing.check_grads(f, np.array([1.5, 2.0]), order=2)


@pytest.mark.parametrize(
    "spec",
    [s for s in SPECS if isinstance(s, ElementwiseSpec) and lookup_backward(zt, s.name)],
    ids=str,
)
def test_a_second_derivative_that_tends_to_zero_is_zero_at_infinity(spec):
    op, arity = getattr(zt, spec.name), len(spec.domains)
    for parameters in spec.variants:
        hessian = zt.hessian(lambda v, p=parameters: op(*v, **p))
        for axis, sign, other in itertools.product(range(arity), (1, -1), (0.7, 2.5, -1.5, 0.0)):
            # These take a negative operand only at whole orders, as all large floats happen to be.
            if spec.name in ("iv", "ive") and axis == 0 and min(sign, other) < 0:
                continue
            far, further, limit = (
                hessian(np.where(np.arange(arity) == axis, sign * size, other))
                for size in (1e100, 1e150, np.inf)
            )
            vanishes = (abs(further) < 1e-20) & (abs(further) <= abs(far))
            assert (abs(limit[vanishes]) < np.finfo(float).tiny).all()


def test_infinite_censoring_bounds():
    low, high = np.array([-np.inf, 0, 1]), np.array([0, 1, np.inf])

    def loss(theta, low=low, high=high):
        mean, scale = theta
        return np.sum(
            np.log(special.ndtr((high - mean) / scale) - special.ndtr((low - mean) / scale))
        )

    theta = np.array([0.3, 1.2])
    finite = zt.hessian(loss)(theta, np.maximum(low, -1e3), np.minimum(high, 1e3))
    assert_close(zt.hessian(loss)(theta), finite, rtol=1e-14)


def test_terms_of_minus_infinity_in_logsumexp():
    x = np.array([-np.inf, 0.5, 1])
    for f in (zt.logsumexp, lambda x: zt.log_softmax(x)[-1], lambda x: zt.softmax(x)[-1]):
        assert_close(zt.hessian(f)(x), np.pad(zt.hessian(f)(x[1:]), (1, 0)), atol=1e-16)
