"""Arrays past 2^32 elements. `make test-huge` runs these, in 5 GB."""

import resource

import numpy as np
import pytest

import ztensor as zt
from support import using_threads

pytestmark = pytest.mark.huge

WIDTH = 2**16
ROWS = 2**16 + 1
SIZE = ROWS * WIDTH
MARKS = [5, 2**31 + 1, 2**32 + 7]


@pytest.fixture(scope="module", autouse=True)
def _capped():
    """Room for x and one result, so that scratch of their size is a MemoryError."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (3 * SIZE, limits[1]))
    with using_threads(2):
        yield
    resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.fixture(scope="module")
def x():
    """Zeros but for 1, 2 and 3 at the marks. The system gives memory only to those pages."""
    x = np.zeros(SIZE, "int8")
    x[MARKS] = 1, 2, 3
    return x


def holds_only(y, positions, values):
    flat = y.reshape(-1)
    return flat[positions].tolist() == values and np.count_nonzero(flat) == len(values)


def test_elementwise_ops(x):
    assert holds_only(zt.negative(x), MARKS, [-1, -2, -3])
    assert holds_only(
        zt.multiply(x.reshape(ROWS, WIDTH), np.full(WIDTH, 2, "int8")), MARKS, [2, 4, 6]
    )
    assert holds_only(zt.astype(x[::-1], bool), [SIZE - 1 - mark for mark in MARKS], [True] * 3)


def test_reductions(x):
    assert (zt.sum(x), zt.argmax(x), zt.mean(x)) == (6, MARKS[2], 6 / SIZE)
    assert zt.argmin(zt.negative(x)) == MARKS[2]
    assert holds_only(zt.max(x.reshape(ROWS, WIDTH), axis=0), [m % WIDTH for m in MARKS], [1, 2, 3])
    assert holds_only(
        zt.sum(x.reshape(ROWS, WIDTH), axis=1), [m // WIDTH for m in MARKS], [1, 2, 3]
    )
    assert zt.cumulative_sum(x, dtype="int8")[[4, 5, MARKS[2] - 1, -1]].tolist() == [0, 1, 3, 6]


def test_counts_and_summed_gradients():
    ones = np.broadcast_to(np.float32(1), SIZE)
    assert zt.sum(np.broadcast_to(True, SIZE)) == SIZE
    assert (zt.sum(ones), zt.mean(ones), zt.var(ones)) == (SIZE, 1, 0)
    assert zt.backward.add(ones, np.ones(1, "float32"), ones, wrt=0) == SIZE


def test_indexing(x):
    assert zt.nonzero(x)[0].tolist() == MARKS
    assert zt.take(x, [*MARKS, MARKS[0] - SIZE]).tolist() == [1, 2, 3, 1]
    assert holds_only(zt.take(x.reshape(ROWS, WIDTH), np.arange(ROWS), axis=0), MARKS, [1, 2, 3])
    sums = zt.segment_max(x.reshape(ROWS, WIDTH), np.arange(ROWS) // WIDTH, 2)
    assert holds_only(sums, [5, 1, WIDTH + 7], [1, 2, 3])


def test_moving_and_making(x):
    assert holds_only(zt.roll(x, 2), [mark + 2 for mark in MARKS], [1, 2, 3])
    assert holds_only(zt.concat([x[:6], x]), [5] + [mark + 6 for mark in MARKS], [1, 1, 2, 3])
    assert holds_only(zt.stack(x.reshape(2, -1)), MARKS, [1, 2, 3])
    assert holds_only(zt.unstack(x[None])[0], MARKS, [1, 2, 3])
    assert holds_only(zt.tril(x.reshape(ROWS, WIDTH)), MARKS[1:], [2, 3])
    assert np.count_nonzero(zt.tile(x[:WIDTH], ROWS)[5::WIDTH]) == ROWS
    assert holds_only(zt.eye(ROWS, WIDTH, k=-WIDTH, dtype="int8"), [2**32], [1])


def test_products(x):
    sums = zt.matmul(x.reshape(ROWS, WIDTH), np.ones(WIDTH, "int8"))
    assert holds_only(sums, [mark // WIDTH for mark in MARKS], [1, 2, 3])
