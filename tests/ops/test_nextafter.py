"""`nextafter` moves by one in the bits of its result's dtype."""

import numpy as np
import pytest

import ztensor as zt
from support import FLOATS, HALVES, assert_same, finfo

each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)


@each_float
def test_a_step_adds_one_to_the_bits(lib, rng, dtype):
    bits = np.dtype(f"u{dtype.itemsize}")
    end = np.array(np.inf, dtype).view(bits)
    lower = (
        np.arange(end, dtype=bits) if dtype in HALVES else rng.integers(end, size=999, dtype=bits)
    )
    lower = np.append(lower, np.array([0, end - 1], bits))
    lower, upper = lower.view(dtype), (lower + 1).view(dtype)
    assert_same(lib.nextafter(lower, np.inf), upper)
    assert_same(lib.nextafter(upper, -1), lower)
    assert_same(lib.nextafter(-lower, -np.inf), -upper)
    assert_same(lib.nextafter(-upper, 1), -lower)


@each_float
def test_equal_operands_give_the_second_and_nan_gives_nan(lib, dtype):
    x1 = np.array([0.0, -0.0, 2, np.inf, np.nan, 1], dtype)
    x2 = np.array([-0.0, 0.0, 2, np.inf, 1, np.nan], dtype)
    assert_same(lib.nextafter(x1, x2), np.array([-0.0, 0.0, 2, np.inf, np.nan, np.nan], dtype))


@each_float
def test_python_numbers_are_weak(dtype):
    above_one = np.array(1 + float(finfo(dtype).eps), dtype)
    for op in (zt.nextafter, zt.jit(lambda x1, x2: zt.nextafter(x1, x2))):
        assert_same(op(np.ones((), dtype), 2.0), above_one)
        assert_same(op(1, np.full((), 2, dtype)), above_one)


def test_mixed_dtypes_step_in_the_wider():
    assert_same(zt.nextafter(np.float16(1), np.float32(2)), np.float32(1 + 2**-23))
    assert_same(zt.nextafter(np.int8(1), 2), np.float64(1 + 2**-52))


def test_the_gradient_passes_through_the_first_operand():
    gradients = zt.backward.nextafter([[1.0, 2, 4]], np.ones((2, 1), "float32"), np.zeros(3))
    assert_same(gradients, (np.full((2, 1), 7, "float32"), np.zeros(3)))


@pytest.mark.parametrize(
    ("operands", "error"), [((1j, 1.0), TypeError), ((np.ones(2), np.ones(3)), ValueError)]
)
def test_refusals_name_the_op(operands, error):
    with pytest.raises(error, match=r"^nextafter: "):
        zt.nextafter(*operands)
