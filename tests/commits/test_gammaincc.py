"""The cases of PaddlePaddle's 5d5fb53: gammaincc and its gradient, full and empty."""

import numpy as np
import pytest
from scipy import special, stats

import ztensor as zt
from support import assert_same

pytestmark = [
    pytest.mark.parametrize("shape", [(3, 40), (0, 40), (0, 0)]),
    pytest.mark.parametrize("dtype", ["float64", "float32"]),
]


def test_value(lib, rng, shape, dtype):
    a, x = rng.random((2, *shape)).astype(dtype) + 1
    assert_same(lib.gammaincc(a, x), special.gammaincc(a, x), ulps=32)


def test_gradient_in_x(lib, on_device, rng, shape, dtype):
    a, x = rng.random((2, *shape)).astype(dtype) + 1
    want = -stats.gamma.pdf(x.astype(float), a.astype(float)).astype(dtype)
    assert_same(lib.backward.gammaincc(np.ones_like(x), a, x, wrt=1), want, ulps=16)
    tracked = on_device(x, requires_grad=True)
    zt.sum(zt.gammaincc(on_device(a), tracked)).backward()
    assert_same(tracked.grad.numpy(), want, ulps=16)
