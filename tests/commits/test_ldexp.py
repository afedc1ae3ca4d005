"""The cases of PaddlePaddle's 52b6367: ldexp, and pow's gradient, with an empty result."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same

SHAPES = [((2, 0), (2, 0)), ((1, 3), (0, 3)), ((0, 3), (1, 3)), ((2, 3), (2, 3))]


def operands(rng, shapes):
    return rng.random(shapes[0]) * 10, rng.integers(-10, 10, shapes[1], "int32")


@pytest.mark.parametrize("shapes", SHAPES)
def test_ldexp(lib, rng, shapes):
    x, y = operands(rng, shapes)
    assert_same(lib.ldexp(x, y), np.ldexp(x, y))


@pytest.mark.parametrize("shapes", SHAPES)
def test_backward_of_the_sum(on_device, rng, shapes):
    x, y = operands(rng, shapes)
    tracked = on_device(x, requires_grad=True)
    result = zt.ldexp(tracked, on_device(y))
    zt.sum(result).backward()
    assert_same(tracked.grad.numpy(), np.ldexp(1.0, y) if result.size else np.zeros_like(x))


@pytest.mark.parametrize("shapes", SHAPES[:3])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_pow_writes_zeros_for_both_operands(lib, rng, shapes, dtype):
    x, y = (rng.random(shape).astype(dtype) for shape in shapes)
    dout = np.ones_like(x**y)
    assert_same(lib.backward.pow(dout, x, y), (np.zeros_like(x), np.zeros_like(y)))


def test_an_integer_exponent_cannot_be_tracked(on_device):
    with pytest.raises(TypeError, match="floating"):
        on_device(np.empty((2, 0), "int32"), requires_grad=True)
