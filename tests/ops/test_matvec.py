"""A matrix times a vector, above all a 16-bit one, for which the CPU has kernels of its own."""

import itertools

import numpy as np
import pytest

import ztensor as zt
from support import (
    FLOAT32,
    FLOAT64,
    HALVES,
    ISAS,
    LAYOUTS,
    assert_same,
    using_isa,
    using_threads,
)
from support.tracing import assert_like_eager

each_half = pytest.mark.parametrize("half", HALVES, ids=str)
each_wide = pytest.mark.parametrize("wide", [FLOAT32, FLOAT64], ids=str)

SMALL = [(2, 128), (16, 16), (131, 2), (91, 3), (19, 45), (67, 130), (3, 2100)]
# Their sums are split: several stretches, several strips, and a last stretch of one term.
LARGE = [(259, 131), (9, 4097), (3, 12_402), (19, 2003), (2051, 33)]


def whole_numbers(rng, shape, dtype):
    """Their sums of products are exact in float32."""
    return rng.integers(-8, 9, shape).astype(dtype)


def with_gaps(matrix):
    """The same matrix, with NaN after each row."""
    room = np.full((len(matrix), matrix.shape[1] + 1), np.nan, matrix.dtype)
    room[:, :-1] = matrix
    return room[:, :-1]


def stored_in_each_way(matrix):
    return [matrix, np.asfortranarray(matrix), with_gaps(matrix), with_gaps(matrix.T).T]


@each_half
@each_wide
def test_every_remainder_and_block(rng, isa, half, wide):
    remainders = [(17 + k, 16 + k) for k in range(17)] + [(1001, 33 + k) for k in range(16)]
    for shape in SMALL + LARGE + remainders:
        matrix, vector = whole_numbers(rng, shape, half), whole_numbers(rng, shape[1], wide)
        want = matrix.astype(wide) @ vector + 0
        for stored in stored_in_each_way(matrix):
            assert_same(zt.matmul(stored, vector), want)
            assert_same(zt.matmul(vector, stored.T), want)


@each_half
@each_wide
def test_every_16_bit_number_is_read_exactly(isa, half, wide):
    matrix = np.zeros((2**16, 2), half)
    matrix.view("uint16")[:, 1] = np.arange(2**16)
    with np.errstate(invalid="ignore"):
        want = matrix[:, 1].astype(wide) + 0
    for stored in (matrix, np.asfortranarray(matrix)):
        assert_same(zt.matmul(stored, np.ones(2, wide)), want)


@each_half
@pytest.mark.parametrize("shape", [(91, 3), (19, 45), (1001, 37), (7, 5001)], ids=str)
def test_nan_and_infinity_stay_in_their_rows(lib, isa, half, shape):
    matrix, want = np.ones(shape, half), np.full(shape[0], shape[1], half)
    matrix[1::4, 0] = want[1::4] = np.nan
    matrix[3::4, -1] = want[3::4] = -np.inf
    for stored in stored_in_each_way(matrix):
        assert_same(lib.matmul(stored, np.ones(shape[1], half)), want)


@each_half
@each_wide
def test_the_bits_are_the_same_on_every_instruction_set_and_thread_count(rng, half, wide):
    for shape in [*LARGE, (700, 900)]:
        matrix, vector = rng.normal(size=shape).astype(half), rng.normal(size=shape[1]).astype(wide)
        for stored in (matrix, np.asfortranarray(matrix)):
            want = zt.matmul(stored, vector)
            for isa, threads in itertools.product(ISAS, [1, 5]):
                with using_isa(isa), using_threads(threads):
                    assert_same(zt.matmul(stored, vector), want)


@each_half
@each_wide
def test_a_product_that_is_not_large_has_the_bits_of_the_converted_matrix(rng, isa, half, wide):
    for shape in [*SMALL[:-1], (3000, 32)]:
        matrix, vector = rng.normal(size=shape).astype(half), rng.normal(size=shape[1]).astype(wide)
        want = zt.matmul(matrix.astype(wide), vector)
        for stored in stored_in_each_way(matrix):
            assert_same(zt.matmul(stored, vector), want)


@each_half
def test_a_long_sum_is_accurate(rng, half):
    matrix, vector = rng.random((3, 300_000)).astype(half), rng.random(300_000, "float32")
    want = (matrix.astype(float) @ vector).astype("float32")
    for stored in (matrix, np.asfortranarray(matrix)):
        assert_same(zt.matmul(stored, vector), want, 4)


@each_half
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_either_factor(lib, rng, half, layout):
    matrix, vectors = whole_numbers(rng, (40, 30), half), whole_numbers(rng, (30, 2), "float32")
    want, lay_out = matrix.astype("float32") @ vectors + 0, LAYOUTS[layout]
    assert_same(lib.matmul(lay_out(matrix), lay_out(vectors[:, 0])), want[:, 0])
    assert_same(lib.matmul(matrix, lay_out(vectors)[:, :1]), want[:, :1])
    assert_same(lib.matmul(lay_out(vectors).T[:1], matrix.T), want.T[:1])


@each_half
@pytest.mark.parametrize(
    "shapes",
    [
        [(3, 20, 30), (3, 30, 1)],
        [(3, 20, 30), (30,)],
        [(20, 30), (2, 3, 30, 1)],
        [(2, 1, 1, 300), (3, 300, 130)],
        [(2, 9, 4100), (2, 4100, 1)],
    ],
    ids=str,
)
def test_batches_with_their_gradients_and_in_a_program(rng, half, shapes):
    a, b = (whole_numbers(rng, shape, half) for shape in shapes)
    wide = a.astype("float32"), b.astype("float32")
    assert_same(zt.matmul(a, b), zt.matmul(*wide).astype(half))
    dout = whole_numbers(rng, (wide[0] @ wide[1]).shape, half)
    want = zt.backward.matmul(dout, *wide)
    assert_same(zt.backward.matmul(dout, a, b), [x.astype(half) for x in want])
    assert_like_eager(lambda a, b: (zt.matmul(a, b), zt.backward.matmul(dout, a, b)), a, b)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1003, 3), (5001, 21), (37, 4099), (301, 2051), (70, 9)])
def test_a_matrix_of_the_vectors_own_dtype(isa, dtype, shape, rng):
    """Small integers, whose sums are exact in any order."""
    wider = rng.integers(-9, 9, (2, shape[0], shape[1] + 1)).astype(dtype)
    left, right = (rng.integers(-9, 9, n).astype(dtype) for n in shape)
    for x in (wider[..., 1:], wider[0, :, 1:].copy(), wider[0, :, 1:].copy("F")):
        assert np.array_equal(zt.matmul(x, right), x @ right)
        assert np.array_equal(zt.matmul(left, x), left @ x)
