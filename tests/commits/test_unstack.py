"""The cases of PaddlePaddle's a1f32ac: unstack of empty arrays."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same

CASES = [((0,), 0), ((5, 0), 1), ((5, 0, 10), 2), ((7, 11, 0), 1), ((0, 11, 22), -2)]
each_case = pytest.mark.parametrize(("shape", "axis"), CASES)


@each_case
def test_pieces(lib, shape, axis):
    x = np.empty(shape)
    pieces = lib.unstack(x, axis=axis)
    assert isinstance(pieces, list)
    assert_same(pieces, np.unstack(x, axis=axis))
    assert_same(lib.backward.unstack(pieces, x, axis=axis), x)


@each_case
def test_num_is_the_length_of_the_axis(lib, shape, axis):
    assert len(lib.unstack(np.empty(shape), axis, num=shape[axis])) == shape[axis]
    with pytest.raises(ValueError, match="num"):
        lib.unstack(np.empty(shape), axis, num=0 if shape[axis] else 1)


@each_case
def test_gradient_through_the_pieces(on_device, shape, axis):
    total = zt.grad(lambda x: sum(map(zt.sum, zt.unstack(x, axis))))
    assert_same(total(on_device(np.empty(shape))).numpy(), np.empty(shape))


@each_case
def test_static_pieces(on_device, shape, axis):
    x = np.empty(shape)
    want = np.unstack(x, axis=axis)
    unstack = zt.program(lambda x: zt.unstack(x, axis=axis), zt.Spec(shape, "float64"))
    assert unstack.outputs == [zt.Spec(piece.shape, "float64") for piece in want]
    assert_same([piece.numpy() for piece in unstack(on_device(x))], want)
