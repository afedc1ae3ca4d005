import numpy as np
from scipy import special

from .base import floating


def softplus(x, beta=1.0, threshold=None):
    curve = np.logaddexp(0, beta * x) / beta
    return curve if threshold is None else np.where(beta * x > threshold, x, curve)


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


def gelu(x, approximate=False):
    if approximate:
        return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    return x * special.ndtr(x)


def activation(name, formula, *variants, domain=(-5, 5), **options):
    return floating(name, formula, domain, variants=({}, *variants), **options)


SPECS = [
    activation("relu", lambda x: np.maximum(x, 0), ulps=0),
    activation("relu6", lambda x: np.clip(x, 0, 6), domain=(-3, 9), ulps=0),
    activation("hardswish", lambda x: x * np.clip(x + 3, 0, 6) / 6),
    activation(
        "leaky_relu",
        lambda x, negative_slope=0.01: np.where(x > 0, x, negative_slope * x),
        {"negative_slope": 2.5},
        {"negative_slope": -0.3},
        {"negative_slope": 0},
    ),
    activation(
        "hardtanh",
        lambda x, min=-1.0, max=1.0: np.clip(x, min, max),
        {"min": 0.25, "max": 3},
        {"min": -2, "max": -2},
        ulps=0,
    ),
    activation(
        "hardsigmoid",
        lambda x, slope=1 / 6, offset=0.5: np.clip(slope * x + offset, 0, 1),
        {"slope": 0.2},
        {"slope": -0.4, "offset": 1.5},
        {"slope": 0},
    ),
    activation(
        "hardshrink",
        lambda x, threshold=0.5: np.where(abs(x) > threshold, x, 0),
        {"threshold": 2},
        {"threshold": -1},
        ulps=0,
    ),
    activation(
        "softshrink",
        lambda x, threshold=0.5: x - np.clip(x, -threshold, threshold),
        {"threshold": 2},
        {"threshold": 0},
        ulps=0,
    ),
    activation(
        "thresholded_relu",
        lambda x, threshold=1.0, value=0.0: np.where(x > threshold, x, value),
        {"threshold": -2, "value": 7.5},
        ulps=0,
    ),
    activation("sigmoid", special.expit),
    activation("log_sigmoid", special.log_expit),
    activation("silu", lambda x: x * special.expit(x)),
    activation("mish", lambda x: x * np.tanh(softplus(x))),
    activation("softsign", lambda x: x / (1 + abs(x))),
    activation("tanhshrink", lambda x: x - np.tanh(x)),
    activation("selu", lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    activation("elu", elu, {"alpha": 0.2}, {"alpha": -3}, {"alpha": 0}),
    activation(
        "celu",
        lambda x, alpha=1.0: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
        {"alpha": 0.2},
        {"alpha": -3},
    ),
    activation("gelu", gelu, {"approximate": True}),
    activation(
        "softplus", softplus, {"beta": 2.5, "threshold": 3}, {"beta": -0.3}, {"threshold": 1}
    ),
    activation(
        "stanh",
        lambda x, scale_a=0.67, scale_b=1.7159: scale_b * np.tanh(scale_a * x),
        {"scale_a": -2, "scale_b": 0.3},
        {"scale_b": -4},
        {"scale_a": 0},
    ),
]
