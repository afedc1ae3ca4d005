"""The cases of PaddlePaddle's 5d5fb53: gammaincc and its gradient, full and empty."""

import numpy as np
import pytest
from scipy import special, stats

import ztensor as zt
from support import assert_same

from .static_mode import known_and_unknown, run_static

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


@known_and_unknown
def test_static_value(on_device, rng, shape, dtype, lengths):
    a, x = rng.random((2, *shape)).astype(dtype) + 1
    got = run_static(zt.gammaincc, [on_device(a), on_device(x)], lengths)
    assert_same(got, special.gammaincc(a, x), ulps=32)


@known_and_unknown
def test_static_gradient_in_x(on_device, rng, shape, dtype, lengths):
    a, x = rng.random((2, *shape)).astype(dtype) + 1
    gradient = zt.grad(lambda a, x: zt.sum(zt.gammaincc(a, x)), argnums=1)
    got = run_static(gradient, [on_device(a), on_device(x)], lengths)
    assert_same(got, -stats.gamma.pdf(x.astype(float), a.astype(float)).astype(dtype), ulps=16)
