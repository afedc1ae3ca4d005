"""Gradients of broadcast operands with so many terms that they are summed in blocks."""

import math

import numpy as np
import pytest

import ztensor as zt
from support import FLOATS, LAYOUTS, assert_same, using_threads
from support.tracing import assert_like_eager, chains_in, exact, vague

# Each pair broadcasts to more than a MiB of float32, with lengths that halve unevenly.
SHAPES = [
    [(600_001,), ()],
    [(600_001,), (1,)],
    [(1, 300_007), (300_007,)],
    [(777, 1001), (1001,)],
    [(777, 1001), (777, 1)],
    [(777, 1), (1001,)],
    [(70, 8200), (8200,)],
    [(70, 1), (8200,)],
    [(3, 200_003), (200_003,)],
    [(200_003, 3), (3,)],
    [(200_003, 3), (200_003, 1)],
    [(9, 35, 41, 43), (35, 1, 1)],
    [(19, 75, 401), (75, 401)],
    [(19, 75, 401), (19, 1, 401)],
    [(131, 1, 33), (129, 33)],
    [(37, 1, 29, 1), (23, 1, 31)],
    [(5,) * 8, (5, 1) * 4],
]


def summed(terms, like):
    lacking = terms.ndim - like.ndim
    axes = [k for k in range(terms.ndim) if k < lacking or like.shape[k - lacking] == 1]
    return terms.sum(tuple(axes)).reshape(like.shape).astype(like.dtype)


def draw(rng, shapes, dtype="float32"):
    """dout and the operands."""
    shapes = [np.broadcast_shapes(*shapes), *shapes]
    return [np.array(rng.normal(size=shape), dtype) for shape in shapes]


def draw_whole(rng, shapes, dtype="float32"):
    """Small whole numbers, whose sums are exact in any order."""
    return [np.array(np.round(x), dtype) for x in draw(rng, shapes)]


def exact_gradients(dout, a, b):
    dout = dout.astype("float64")
    return summed(dout * b.astype("float64"), a), summed(dout * a.astype("float64"), b)


def assert_equal(got, want):
    """Whatever the signs of their zeros."""
    assert_same([x + x.dtype.type(0) for x in got], [x + x.dtype.type(0) for x in want])


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_every_term_counts_once(shapes, rng):
    args = draw_whole(rng, shapes)
    assert_equal(zt.backward.multiply(*args), exact_gradients(*args))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_and_dtype(layout, dtype, rng):
    args = draw_whole(rng, [(613, 1), (701,)], dtype)
    assert_equal(zt.backward.multiply(*map(LAYOUTS[layout], args)), exact_gradients(*args))


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_the_bits_depend_on_neither_the_threads_nor_the_other_gradient(shapes, rng):
    args = draw(rng, shapes, "float64")
    with using_threads(1):
        want = zt.backward.multiply(*args)
    for threads in (2, 7):
        with using_threads(threads):
            assert_same(zt.backward.multiply(*args), want)
            assert_same([zt.backward.multiply(*args, wrt=i) for i in (0, 1)], want)


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f8", "F"), ("f4", "C"), ("f2", "C")])
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_a_program_gives_the_eager_bits(shapes, dtype, order, rng):
    args = [x.copy(order) for x in draw(rng, shapes, dtype)]

    def kernels(dout, a, b):
        return [zt.backward.multiply(dout / 64, a, b, wrt=i) for i in (0, 1)]

    assert chains_in(assert_like_eager(kernels, *args, spec_of=exact))
    step = zt.grad(lambda w, a, b: zt.sum(zt.tanh(a * b + b) * w / 64), (1, 2))
    assert_like_eager(step, *args, spec_of=vague if order == "F" else exact)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(2**21 + 5, 1), (2**19 + 5, 5)], ids=str)
def test_the_bound_of_a_sum(shape, dtype, rng):
    for terms in (rng.random(shape).astype(dtype), np.full(shape, 0.1, dtype)):
        got = zt.backward.add(terms, terms, terms[0], wrt=1)
        want = np.array([math.fsum(column.tolist()) for column in terms.T])
        ulps = 0.51 if dtype == "float32" else 4 + math.log2(shape[0])
        assert np.all(np.abs(got - want) <= ulps * np.spacing(got))


def test_float32_subtotals_neither_overflow_nor_cancel():
    terms = np.zeros(2**20, "float32")
    terms[:4], terms[-4:] = 2.0**127, -(2.0**127)
    assert zt.backward.add(terms, terms, terms[0], wrt=1) == 0
    terms[:4], terms[-4:] = [2**30, 1, 0, 0], [-(2**30), 0, 0, 0]
    assert zt.backward.add(terms, terms, terms[0], wrt=1) == 1


def test_three_operands(rng):
    dout, a, b = draw_whole(rng, [(613, 1), (701,)])
    condition = rng.integers(3, size=dout.shape) / 2
    _, da, db = zt.backward.where(dout, condition, a, b)
    assert_equal([da, db], [summed(dout * (condition > 0), a), summed(dout * (condition == 0), b)])


@pytest.mark.parametrize("place", ["the operand", "dout", "the other operand"])
def test_out_may_overlap_an_input(place, rng):
    dout, a, b = draw(rng, [(70, 8200), (8200,)])
    want = zt.backward.hypot(dout, a, b, wrt=1)
    out = {"the operand": b, "dout": dout[-1, ::-1], "the other operand": a[0, ::-1]}[place]
    assert_same(zt.backward.hypot(dout, a, b, wrt=1, out=out), want)


def test_more_terms_than_a_gpu_takes_at_once(gpu, lib):
    rows = np.arange(2**13 + 1, dtype="float32")[:, None] % 3
    columns = np.arange(2**13 + 3, dtype="float32") % 5
    want = np.full_like(rows, columns.sum()), np.full_like(columns, rows.sum())
    assert_same(lib.backward.multiply(1.0, rows, columns), want)
