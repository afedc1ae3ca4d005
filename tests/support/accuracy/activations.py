import functools

import numpy as np
from mpmath import mp

from .exponential import exp
from .sweep import Difference, with_derivative


def arguments(*kinks, stretch=1.0):
    """Dense where e^(x / stretch) changes method or leaves the range, and around `kinks`."""

    def sample(s):
        edges = -np.log([s.tiny, float(s.info.smallest_normal), float(s.info.eps)])
        points = stretch * np.array([*edges, 0.34 * (s.info.maxexp - 1), np.log(2) / 2])
        wide = 2.2 * points[0]
        spreads = [s.uniform(-end, end) for end in np.abs([2 * stretch, 8 * stretch, wide])]
        return s.mix(s.anywhere(), *spreads, s.around(*points, *kinks) * s.signs())

    return sample


def gaussian_arguments(s):
    edges = np.sqrt(-2 * np.log([s.tiny, float(s.info.smallest_normal)]))
    spreads = [s.uniform(-end, end) for end in (2, 8, 1.5 * edges[0])]
    return s.mix(s.anywhere(), *spreads, s.around(*-edges, -0.7518, 7, 16) * s.signs())


def total(*terms):
    return Difference(sum(terms), max(map(abs, terms)))


def expm1(x):
    return mp.expm1(max(-10000, min(10000, x)))


def sigmoid(x):
    return 1 / (1 + exp(-x))


def bell(x):
    return sigmoid(x) * sigmoid(-x)


def softplus(x):
    return max(x, 0) + mp.log1p(exp(-abs(x)))


def tanh(x):
    return expm1(2 * x) / (expm1(2 * x) + 2)


def tanhshrink(x):
    return x**3 / 3 if abs(x) < 1e-15 else x - tanh(x)


def mish_slope(x):
    return total(tanh(softplus(x)), 4 * x * bell(2 * softplus(x)) * sigmoid(x))


def normal(x):
    return mp.ncdf(max(-100, min(100, x)))


def gelu_slope(x):
    return total(normal(x), x * exp(-(x**2) / 2) / mp.sqrt(2 * mp.pi))


def cubic(x, weight=1):
    return mp.sqrt(8 / mp.pi) * (x + weight * mp.mpf("0.044715") * x**3)


def conditioned(x, value, size):
    """Scales the bound by the approximate gelu's condition number, where that is above 1."""
    condition = abs(1 + cubic(x, 3) * sigmoid(-cubic(x)))
    return Difference(value, size * max(1, min(condition, 10000)))


def approximate_gelu(x):
    return conditioned(x, *[x * sigmoid(cubic(x))] * 2)


def approximate_gelu_slope(x):
    return conditioned(x, *total(sigmoid(cubic(x)), cubic(x, 3) * bell(cubic(x))))


def activation(op, exact, derivative, sample=None, share=0.5, **parameters):
    exact, derivative = (functools.partial(f, **parameters) for f in (exact, derivative))
    sample = sample or arguments()
    return with_derivative(op, exact, derivative, sample, 4, parameters=parameters, share=share)


def unit(op, gain, depth, **parameters):
    return activation(
        op,
        lambda x, **_: gain * x if x > 0 else depth * expm1(x),
        lambda x, **_: gain if x > 0 else depth * exp(x),
        **parameters,
    )


def celu(alpha):
    return activation(
        "celu",
        lambda x, alpha: x if x > 0 else alpha * expm1(x / alpha),
        lambda x, alpha: 1 if x > 0 else exp(x / alpha),
        arguments(stretch=alpha),
        share=0.25,
        alpha=alpha,
    )


def scaled_softplus(beta):
    return activation(
        "softplus",
        lambda x, beta: softplus(beta * x) / beta,
        lambda x, beta: sigmoid(beta * x),
        arguments(stretch=1 / beta),
        share=0.25,
        beta=beta,
    )


def stanh(a, b):
    return activation(
        "stanh",
        lambda x, **_: b * tanh(a * x),
        lambda x, **_: 4 * bell(2 * x * a) * a * b,
        arguments(stretch=0.5 / a),
        share=0.25,
        scale_a=a,
        scale_b=b,
    )


SELU_GAIN, SELU_ALPHA = 1.0507009873554804934, 1.6732632423543772848

# Extreme parameters test that no intermediate leaves the range: 1e30 in float32, 1e300 in float64.
CASES = [
    *activation("sigmoid", sigmoid, bell),
    *activation("log_sigmoid", lambda x: -softplus(-x), lambda x: sigmoid(-x)),
    *activation("silu", lambda x: x * sigmoid(x), lambda x: total(sigmoid(x), x * bell(x))),
    *activation("mish", lambda x: x * tanh(softplus(x)), mish_slope, arguments(1.19, 16, 32)),
    *activation("softsign", lambda x: x / (1 + abs(x)), lambda x: (1 + abs(x)) ** -2),
    *activation("tanhshrink", tanhshrink, lambda x: tanh(x) ** 2, arguments(1, stretch=0.5)),
    *activation("gelu", lambda x: x * normal(x), gelu_slope, gaussian_arguments),
    *activation(
        "gelu",
        lambda x, **_: approximate_gelu(x),
        lambda x, **_: approximate_gelu_slope(x),
        gaussian_arguments,
        approximate=True,
    ),
    *unit("selu", SELU_GAIN, mp.fmul(SELU_GAIN, SELU_ALPHA, exact=True)),
    *(case for a in (1.0, -0.3, 1e-30, 1e300) for case in unit("elu", 1, a, alpha=a, share=0.25)),
    *(case for alpha in (1.0, 0.3, -1.7, -1e-30, 1e30, -1e-300, 1e300) for case in celu(alpha)),
    *(case for beta in (1.0, -0.3, 1e-30, 1e30, 1e-300) for case in scaled_softplus(beta)),
    *stanh(0.67, 1.7159),
    *stanh(-1e-30, 1e30),
    *stanh(1e30, -1e30),
    *stanh(1e-300, 1e200),
    *activation(
        "hardswish",
        lambda x: x * max(0, min(6, x + 3)) / 6,
        lambda x: 0 if x <= -3 else 1 if x >= 3 else (2 * x + 3) / 6,
        arguments(1.5, 3),
    ),
    *activation(
        "hardsigmoid",
        lambda x: Difference(max(0, min(1, x / 6 + 0.5)), 0.5),
        lambda x: mp.mpf(abs(x) < 3) / 6,
        arguments(3),
    ),
    *activation("leaky_relu", lambda x: max(x, 0.01 * x), lambda x: 1 if x > 0 else 0.01),
    *activation(
        "softshrink",
        lambda x: x - max(-0.5, min(0.5, x)),
        lambda x: int(abs(x) > 0.5),
        arguments(0.5),
    ),
    *activation(
        "hardshrink", lambda x: x * (abs(x) > 0.5), lambda x: int(abs(x) > 0.5), arguments(0.5)
    ),
    *activation("relu", lambda x: max(x, 0), lambda x: int(x > 0)),
    *activation("relu6", lambda x: max(0, min(6, x)), lambda x: int(0 < x < 6), arguments(6)),
    *activation("hardtanh", lambda x: max(-1, min(1, x)), lambda x: int(abs(x) < 1), arguments(1)),
    *activation("thresholded_relu", lambda x: x * (x > 1), lambda x: int(x > 1), arguments(1)),
]
