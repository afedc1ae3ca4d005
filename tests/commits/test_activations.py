"""The cases of PaddlePaddle's e9ad101: polygamma, bitwise_not and the activations at size zero."""

import math

import numpy as np
import pytest
from scipy import special

import ztensor as zt
from support import assert_same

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


@pytest.mark.parametrize("shape", [(12, 0), (0, 12), (10, 12)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", REFERENCES)
def test_activation(lib, on_device, rng, name, dtype, shape):
    x = rng.uniform(*((1.1, 2) if name == "acosh" else (0.1, 0.9)), shape).astype(dtype)
    assert_same(getattr(lib, name)(x), REFERENCES[name](x.astype(float)).astype(dtype), ulps=16)
    tracked = on_device(x, requires_grad=True)
    zt.sum(getattr(zt, name)(tracked)).backward()
    wide, step = x.astype(float), 1e-6
    slope = (REFERENCES[name](wide + step) - REFERENCES[name](wide - step)) / (2 * step)
    zt.testing.assert_close(tracked.grad, slope.astype(dtype), rtol=1e-5)


@pytest.mark.parametrize("shape", [(0, 3, 4, 5), (2, 3, 4, 5), ()])
@pytest.mark.parametrize("dtype", ["int32", "uint8", "bool"])
def test_bitwise_not(lib, rng, shape, dtype):
    x = rng.integers(-100, 100, shape).astype(dtype)
    assert_same(lib.bitwise_not(x), np.bitwise_not(x))


@pytest.mark.parametrize("size", [0, 100])
def test_polygamma(lib, on_device, rng, size):
    x = np.concatenate([rng.normal(size=size), rng.integers(1, 100, size)])
    for n, got in [(1, lib.polygamma(x, 1)), (2, lib.backward.polygamma(np.ones_like(x), x, 1))]:
        # SciPy's zeta is the sum of (x + k)^-(n + 1) for negative x too.
        want = (-1) ** (n + 1) * math.factorial(n) * special.zeta(n + 1, x)
        zt.testing.assert_close(got, want, rtol=1e-11)
    tracked = on_device(x, requires_grad=True)
    zt.sum(zt.polygamma(tracked, 1)).backward()
    assert_same(tracked.grad.numpy(), got)
