"""The cases of PaddlePaddle's e9ad101: polygamma, bitwise_not and the activations at size zero."""

import math

import numpy as np
import pytest
from scipy import special

import ztensor as zt
from support import assert_same

from .static_mode import known_and_unknown, run_static

IN_NUMPY = """sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log log1p sqrt
square reciprocal floor ceil round"""
REFERENCES = {
    **{name: getattr(np, name) for name in IN_NUMPY.split()},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "sigmoid": special.expit,
    "log_sigmoid": special.log_expit,
    "silu": lambda x: x * special.expit(x),
    "swish": lambda x: x * special.expit(x),
    "softsign": lambda x: x / (1 + abs(x)),
    "tanhshrink": lambda x: x - np.tanh(x),
}


def each_activation(test):
    test = pytest.mark.parametrize("name", REFERENCES)(test)
    test = pytest.mark.parametrize("dtype", ["float64", "float32"])(test)
    return pytest.mark.parametrize("shape", [(12, 0), (0, 12), (10, 12)])(test)


def activation_case(rng, name, dtype, shape):
    """An operand, and the value and the slope there."""
    x = rng.uniform(*((1.1, 2) if name == "acosh" else (0.1, 0.9)), shape).astype(dtype)
    wide, step = x.astype(float), 1e-6
    slope = (REFERENCES[name](wide + step) - REFERENCES[name](wide - step)) / (2 * step)
    return x, REFERENCES[name](wide).astype(dtype), slope.astype(dtype)


@each_activation
def test_activation(lib, on_device, rng, name, dtype, shape):
    x, value, slope = activation_case(rng, name, dtype, shape)
    assert_same(getattr(lib, name)(x), value, ulps=16)
    tracked = on_device(x, requires_grad=True)
    zt.sum(getattr(zt, name)(tracked)).backward()
    zt.testing.assert_close(tracked.grad, slope, rtol=1e-5)


@known_and_unknown
@each_activation
def test_static_activation(on_device, rng, name, dtype, shape, lengths):
    x, value, slope = activation_case(rng, name, dtype, shape)
    op = getattr(zt, name)
    assert_same(run_static(op, [on_device(x)], lengths), value, ulps=16)
    gradient = run_static(zt.grad(lambda x: zt.sum(op(x))), [on_device(x)], lengths)
    zt.testing.assert_close(gradient, slope, rtol=1e-5)


def each_bitwise_case(test):
    test = pytest.mark.parametrize("dtype", ["int32", "uint8", "bool"])(test)
    return pytest.mark.parametrize("shape", [(0, 3, 4, 5), (2, 3, 4, 5), ()])(test)


@each_bitwise_case
def test_bitwise_not(lib, rng, shape, dtype):
    x = rng.integers(-100, 100, shape).astype(dtype)
    assert_same(lib.bitwise_not(x), np.bitwise_not(x))


@known_and_unknown
@each_bitwise_case
def test_static_bitwise_not(on_device, rng, shape, dtype, lengths):
    x = rng.integers(-100, 100, shape).astype(dtype)
    assert_same(run_static(zt.bitwise_not, [on_device(x)], lengths), np.bitwise_not(x))


def polygamma_operand(rng, size):
    return np.concatenate([rng.normal(size=size), rng.integers(1, 100, size)])


def polygamma_reference(x, n):
    # SciPy's zeta is the sum of (x + k)^-(n + 1) for negative x too.
    return (-1) ** (n + 1) * math.factorial(n) * special.zeta(n + 1, x)


@pytest.mark.parametrize("size", [0, 100])
def test_polygamma(lib, on_device, rng, size):
    x = polygamma_operand(rng, size)
    for n, got in [(1, lib.polygamma(x, 1)), (2, lib.backward.polygamma(np.ones_like(x), x, 1))]:
        zt.testing.assert_close(got, polygamma_reference(x, n), rtol=1e-11)
    tracked = on_device(x, requires_grad=True)
    zt.sum(zt.polygamma(tracked, 1)).backward()
    assert_same(tracked.grad.numpy(), got)


@known_and_unknown
@pytest.mark.parametrize("size", [0, 100])
def test_static_polygamma(on_device, rng, size, lengths):
    x = polygamma_operand(rng, size)
    value = run_static(lambda x: zt.polygamma(x, 1), [on_device(x)], lengths)
    zt.testing.assert_close(value, polygamma_reference(x, 1), rtol=1e-11)
    gradient = run_static(zt.grad(lambda x: zt.sum(zt.polygamma(x, 1))), [on_device(x)], lengths)
    zt.testing.assert_close(gradient, polygamma_reference(x, 2), rtol=1e-11)
