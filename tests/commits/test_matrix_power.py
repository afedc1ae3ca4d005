"""The cases of PaddlePaddle's 8e03e86: matrix_power of empty matrices."""

import numpy as np
import pytest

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
