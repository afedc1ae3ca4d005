"""Each route between memory and the kernels, at sizes that cross its tiles and blocks."""

import itertools

import numpy as np
import pytest

import ztensor as zt
from support import assert_same, using_threads

SHAPES = [(1, 9), (300, 2), (3, 300), (301, 4), (130, 7), (33, 257), (173, 40), (150, 2, 3, 2)]
SHAPES += [(9, 3, 41), (2, 2100)]


def views_of(shape, dtype, rng):
    """Views of this shape, in every order of axes, with each kind of step and alignment."""
    for order in itertools.permutations(range(len(shape))):
        for step, margin, offset in [
            (1, 0, 0),
            (1, 1, 0),
            (1, 0, 1),
            (-1, 0, 0),
            (2, 1, 0),
            (3, 0, 0),
        ]:
            *outer, last = (shape[axis] for axis in order)
            room = (*outer, last * abs(step) + margin)
            memory = np.zeros(np.prod(room) * np.dtype(dtype).itemsize + offset, "uint8")
            view = memory[offset:].view(dtype).reshape(room)[..., ::step][..., :last]
            view[...] = rng.integers(0, 50, view.shape)
            yield view.transpose(np.argsort(order))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", ">f4", "float64", "complex128"])
def test_copies_between_any_two_layouts(isa, dtype, rng):
    for shape in SHAPES:
        views = list(views_of(shape, dtype, rng))
        for x in views:
            want = x.astype(x.dtype.newbyteorder("="), order="C")
            assert_same(zt.reshape(x, -1, copy=True).astype(want.dtype), want.ravel())
            if x.dtype.kind == "c":
                continue
            y, out = (views[k] for k in rng.integers(len(views), size=2))
            assert_same(zt.add(x, want), want + want)
            assert_same(zt.add(x, y[..., :1]), want + y[..., :1])
            difference = want - y
            assert (zt.subtract(x, y, out=out) == difference).all()
            out[...] = rng.integers(0, 50, shape)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_reductions_of_any_layout(dtype, rng):
    for shape in SHAPES:
        for x, axis in itertools.product(views_of(shape, dtype, rng), (0, -1, None)):
            assert_same(zt.sum(x, axis), x.sum(axis))
            assert_same(zt.argmax(x, axis), x.argmax(axis))
            if axis is not None:
                assert_same(zt.cumulative_sum(x, axis), x.cumsum(axis))


@pytest.mark.parametrize("threads", [1, 3])
def test_several_inputs_of_several_dtypes_lie_across_the_result(threads, rng):
    x, y = rng.random((2, 3, 700, 90)).transpose(0, 1, 3, 2)
    condition, y, out = x > 0.5, y.astype("float32"), np.empty(x.shape)
    with using_threads(threads):
        assert_same(zt.where(condition, x, y, out=out), np.where(condition, x, y))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [255, 256, 257, 1023, 1024, 1500, 16384, 16385])
def test_a_python_float_beside_a_dense_array(dtype, size, rng):
    x, y = rng.random((2, size)).astype(dtype)
    assert_same(zt.subtract(0.3, x), 0.3 - x)
    assert_same(zt.backward.multiply(0.3, x, y), (0.3 * y, 0.3 * x))


def test_recycled_results_never_share_memory(rng):
    alive = {}
    for value in range(300):
        rows, length = rng.integers(1, 9), rng.integers(2_000, 50_000)
        alive[rng.integers(8)] = value, zt.unstack(np.full((rows, length), value))
        assert all((piece == value).all() for value, pieces in alive.values() for piece in pieces)
