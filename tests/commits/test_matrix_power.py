"""The cases of PaddlePaddle's 8e03e86: matrix_power of empty matrices."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same

SQUARE = [(0, 0), (2, 3, 0, 0), (1, 1, 0, 0)]
NOT_SQUARE = [(0, 6), (6, 0), (0, 0, 2, 3)]


@pytest.mark.parametrize("n", [2, -956301312])
@pytest.mark.parametrize("shape", SQUARE)
def test_empty_square_matrices(lib, shape, n):
    x = lib.full(shape, 1.0, dtype="float32")
    assert_same(lib.linalg.matrix_power(x, n), np.linalg.matrix_power(x, n))
    assert_same(lib.backward.matrix_power(x, x, n), x)


@pytest.mark.parametrize("shape", NOT_SQUARE)
def test_empty_matrices_must_still_be_square(lib, shape):
    x = lib.full(shape, 1.0, dtype="float32")
    with pytest.raises(TypeError, match="n is missing"):
        lib.linalg.matrix_power(x)
    with pytest.raises(ValueError, match="square"):
        lib.linalg.matrix_power(x, 2)


@pytest.mark.parametrize("n", [2, -956301312])
@pytest.mark.parametrize("shape", SQUARE)
def test_static_empty_square_matrices(on_device, shape, n):
    spec, x = zt.Spec(shape, "float32"), np.zeros(shape, "float32")
    assert zt.linalg.matrix_power(spec, n) == spec
    power = zt.program(lambda x: zt.linalg.matrix_power(x, n), spec)
    assert_same(power(on_device(x)).numpy(), x)


@pytest.mark.parametrize("shape", NOT_SQUARE)
def test_static_empty_matrices_must_still_be_square(shape):
    spec = zt.Spec(shape, "float32")
    with pytest.raises(TypeError, match="n is missing"):
        zt.linalg.matrix_power(spec)
    with pytest.raises(ValueError, match="square"):
        zt.program(lambda x: zt.linalg.matrix_power(x, 2), spec)


def test_static_program_with_unused_feeds(on_device):
    shapes = [*NOT_SQUARE, *SQUARE[:2]]
    powers = zt.program(
        lambda x2, x3, x4, x, x5: [zt.linalg.matrix_power(x, 2), zt.linalg.matrix_power(x5, 2)],
        *(zt.Spec(shape, "float32") for shape in shapes),
    )
    results = powers(*(on_device(np.zeros(shape, "float32")) for shape in shapes))
    assert [y.shape for y in results] == [(0, 0), (2, 3, 0, 0)]
