"""Limits, NaN, signed zeros, kinks and parameters of the activations and the error function."""

import numpy as np
import pytest

from support import assert_same
from support.specs import activations, error_function

SPECS = activations.SPECS + error_function.SPECS
inf, nan = np.inf, np.nan


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return np.dtype(request.param)


def slope_of(lib, op, x, **parameters):
    """Adding zero makes -0 positive: the sign of a zero gradient is not promised."""
    return getattr(lib.backward, op)(np.ones_like(x), x, **parameters) + 0


# The op, its parameters, its values at -inf and inf, and its slopes there.
LIMITS = [
    ("erf", {}, [-1, 1], [0, 0]),
    ("erfc", {}, [2, 0], [0, 0]),
    ("relu", {}, [0, inf], [0, 1]),
    ("relu6", {}, [0, 6], [0, 0]),
    ("hardswish", {}, [-0.0, inf], [0, 1]),
    ("leaky_relu", {}, [-inf, inf], [0.01, 1]),
    ("leaky_relu", {"negative_slope": 0}, [-0.0, inf], [0, 1]),
    ("leaky_relu", {"negative_slope": -2}, [inf, inf], [-2, 1]),
    ("hardtanh", {}, [-1, 1], [0, 0]),
    ("hardsigmoid", {}, [0, 1], [0, 0]),
    ("hardsigmoid", {"slope": -1}, [1, 0], [0, 0]),
    ("hardsigmoid", {"slope": 0}, [0.5, 0.5], [0, 0]),
    ("hardshrink", {}, [-inf, inf], [1, 1]),
    ("softshrink", {}, [-inf, inf], [1, 1]),
    ("thresholded_relu", {"value": 3}, [3, inf], [0, 1]),
    ("sigmoid", {}, [0, 1], [0, 0]),
    ("log_sigmoid", {}, [-inf, -0.0], [1, 0]),
    ("silu", {}, [-0.0, inf], [0, 1]),
    ("mish", {}, [-0.0, inf], [0, 1]),
    ("softsign", {}, [-1, 1], [0, 0]),
    ("tanhshrink", {}, [-inf, inf], [1, 1]),
    ("selu", {}, [-1.7580993408473768, inf], [0, 1.0507009873554805]),
    ("elu", {}, [-1, inf], [0, 1]),
    ("elu", {"alpha": -1e30}, [1e30, inf], [0, 1]),
    ("celu", {}, [-1, inf], [0, 1]),
    ("celu", {"alpha": 0.3}, [-0.3, inf], [0, 1]),
    ("celu", {"alpha": -0.3}, [-inf, inf], [inf, 1]),
    ("gelu", {}, [-0.0, inf], [0, 1]),
    ("gelu", {"approximate": True}, [-0.0, inf], [0, 1]),
    ("softplus", {}, [0, inf], [0, 1]),
    ("softplus", {"beta": 1e-310}, [0, inf], [0, 1]),
    ("softplus", {"beta": -2, "threshold": 20}, [-inf, -0.0], [1, 0]),
    ("stanh", {}, [-1.7159, 1.7159], [0, 0]),
    ("stanh", {"scale_a": -1e300, "scale_b": 1e30}, [1e30, -1e30], [0, 0]),
    ("stanh", {"scale_a": 0}, [-0.0, 0], [0, 0]),
]


@pytest.mark.parametrize(("op", "parameters", "values", "slopes"), LIMITS, ids=str)
def test_limits_at_infinity(lib, isa, dtype, op, parameters, values, slopes):
    x = np.array([-inf, inf], dtype)
    assert_same(getattr(lib, op)(x, **parameters), np.array(values, dtype))
    assert_same(slope_of(lib, op, x, **parameters), np.array(slopes, dtype))


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_nan_propagates(lib, isa, dtype, spec):
    x = np.array([nan, -nan], dtype)
    for parameters in spec.variants:
        assert_same(getattr(lib, spec.name)(x, **parameters), x)
        assert_same(slope_of(lib, spec.name, x, **parameters), x)


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_infinite_dout_takes_the_sign_of_the_slope(lib, dtype, spec):
    x = np.array([-4.5, -2, -0.25, 0.25, 2, 4.5], dtype)
    for parameters in spec.variants:
        slope = slope_of(lib, spec.name, x, **parameters)
        got = getattr(lib.backward, spec.name)(np.full_like(x, inf), x, **parameters)
        assert_same(got[slope != 0], slope[slope != 0] * inf)


@pytest.mark.parametrize(
    "op",
    [
        "erf",
        "leaky_relu",
        "hardswish",
        "silu",
        "mish",
        "softsign",
        "tanhshrink",
        "selu",
        "elu",
        "celu",
        "gelu",
        "stanh",
    ],
)
def test_zero_keeps_its_sign(lib, dtype, op):
    x = np.array([-0.0, 0.0], dtype)
    assert_same(getattr(lib, op)(x), x)


# The op, its parameters, a kink, and the slopes just below it, at it and just above it.
KINKS = [
    ("relu", {}, 0, [0, 0, 1]),
    ("relu6", {}, 0, [0, 0, 1]),
    ("relu6", {}, 6, [1, 0, 0]),
    ("leaky_relu", {"negative_slope": 0.2}, 0, [0.2, 0.2, 1]),
    ("elu", {"alpha": 0.3}, 0, [0.3, 0.3, 1]),
    ("celu", {"alpha": 0.3}, 0, [1, 1, 1]),
    ("selu", {}, 0, [1.7580993408473768, 1.7580993408473768, 1.0507009873554805]),
    ("hardswish", {}, -3, [0, 0, -0.5]),
    ("hardswish", {}, 3, [1.5, 1, 1]),
    ("hardsigmoid", {}, -3, [0, 0, 1 / 6]),
    ("hardsigmoid", {}, 3, [1 / 6, 0, 0]),
    ("hardsigmoid", {"slope": 0.2}, 2.5, [0.2, 0, 0]),
    # float32 rounds 0.1 up and 0.7 down.
    ("hardtanh", {"min": 0.1, "max": 0.7}, 0.1, [0, 0, 1]),
    ("hardtanh", {"min": 0.1, "max": 0.7}, 0.7, [1, 0, 0]),
    ("hardshrink", {"threshold": 0.1}, 0.1, [0, 0, 1]),
    ("hardshrink", {"threshold": 0.7}, -0.7, [1, 0, 0]),
    ("softshrink", {"threshold": 0.1}, -0.1, [1, 0, 0]),
    ("softshrink", {"threshold": 0.7}, 0.7, [0, 0, 1]),
    ("thresholded_relu", {"threshold": 0.1}, 0.1, [0, 0, 1]),
    ("softplus", {"beta": 2, "threshold": 0}, 0, [0.5, 0.5, 1]),
]


@pytest.mark.parametrize(("op", "parameters", "kink", "slopes"), KINKS, ids=str)
def test_slopes_at_kinks(lib, dtype, op, parameters, kink, slopes):
    x = np.nextafter(dtype.type(kink), np.array([-inf, kink, inf], dtype))
    assert_same(slope_of(lib, op, x, **parameters), np.array(slopes, dtype), ulps=4)


@pytest.mark.parametrize("op", ["hardshrink", "softshrink", "thresholded_relu"])
@pytest.mark.parametrize("threshold", [0.1, 0.7])
def test_a_value_written_as_the_threshold_is_cut_off(lib, dtype, op, threshold):
    x = np.array([threshold], dtype)
    assert_same(getattr(lib, op)(x, threshold), np.zeros_like(x))


def test_the_ends_of_the_hard_ramp_are_exact(lib, dtype):
    x = np.array([-3, 3], dtype)
    assert_same(lib.hardsigmoid(x), np.array([0, 1], dtype))
    assert_same(lib.hardswish(x), np.array([-0.0, 3], dtype))


def test_softplus_is_linear_only_above_a_given_threshold(lib):
    x = np.array([10.5])
    assert lib.softplus(x, 2) > x
    assert lib.softplus(x, 2, None) > x
    assert lib.softplus(x, 2, 21) > x
    assert lib.softplus(x, 2, 20) == x


def test_float32_takes_parameters_beyond_its_range(lib):
    x = np.float32([-(2.0**-100), -(2.0**100), inf])
    assert_same(lib.leaky_relu(x, 2.0**200), np.float32([-(2.0**100), -inf, inf]))
    assert_same(lib.leaky_relu(x, 2.0**-200), np.float32([-0.0, -(2.0**-100), inf]))
    assert_same(lib.softshrink(x, 1e300), np.float32([0, 0, inf]))
    assert_same(lib.backward.leaky_relu(x, x, 2.0**-200), np.float32([-0.0, -(2.0**-100), inf]))


def test_swish_is_silu(lib):
    x = np.linspace(-3, 3, 7)
    assert_same(lib.swish(x), lib.silu(x))
    assert_same(lib.backward.swish(x, x), lib.backward.silu(x, x))


@pytest.mark.parametrize("size", [0, 3])
@pytest.mark.parametrize(
    ("op", "parameters", "message"),
    [
        ("celu", {"alpha": 0}, "alpha must be non-zero"),
        ("softplus", {"beta": -0.0}, "beta must be non-zero"),
        ("softplus", {"threshold": nan}, "threshold must be finite"),
        ("softshrink", {"threshold": -0.5}, "threshold must be non-negative"),
        ("hardtanh", {"min": 2}, "min = 2 is above max = 1"),
        ("leaky_relu", {"negative_slope": inf}, "negative_slope must be finite"),
        ("stanh", {"scale_b": nan}, "scale_b must be finite"),
    ],
    ids=str,
)
def test_bad_parameters_are_refused(lib, op, parameters, message, size):
    x = np.ones(size)
    with pytest.raises(ValueError, match=f"{op}.*{message}"):
        getattr(lib, op)(x, **parameters)
    with pytest.raises(ValueError, match=f"{op}.*{message}"):
        getattr(lib.backward, op)(x, x, **parameters)


def test_gelu_refuses_a_string_for_its_flag(lib):
    """PyTorch's approximate="none" is truthy, and would select the approximation."""
    with pytest.raises(TypeError, match="approximate"):
        lib.gelu(np.ones(3), approximate="none")
