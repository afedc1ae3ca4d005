"""Where the executor could differ from the ops: numbers, assignment, signals and limits."""

import itertools
import signal
import tracemalloc

import numpy as np
import pytest

import ztensor as zt
from support import assert_same


@pytest.mark.parametrize(
    "f",
    [
        lambda x, a, n: x * ((a > 0) + (a > 1)),
        lambda x, a, n: x * ((a > 0) * 3),
        lambda x, a, n: (x, (a > 0) + n, abs(a > 0), (a > 0) * (a > 1), a * (a > 1), a == n),
        lambda x, a, n: (zt.where(x > 0, a, x) / a, a / 3 - a**2, zt.stack([x[0], a])),
    ],
)
def test_arithmetic_on_numbers_is_pythons(f):
    x = np.array([0.1, -0.7], "float32")
    program = zt.program(f, zt.Spec(2, "float32"), float, int)
    for a, n in itertools.product([2.5, -0.3, 0.1, 2.0**53], [5, 2**53 + 1]):
        for got, want in zip(*map(leaves, (program(x, a, n), f(x, a, n))), strict=True):
            assert type(got) is type(want)
            assert_same(np.asarray(got), np.asarray(want))


def leaves(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("bad", [np.nan, 300.0])
def test_a_float_is_checked_before_it_is_assigned_into_integers(bad):
    def f(x, a):
        y = x * 1
        y[1] = a
        return y

    program, x = zt.program(f, zt.Spec(2, "int8"), float), np.zeros(2, "int8")
    assert program(x, 7.0).tolist() == [0, 7]
    with pytest.raises((ValueError, OverflowError)):
        program(x, bad)


@pytest.mark.parametrize("width", [1, 3, 700])
def test_a_loop_fills_its_carry_in_place(width):
    def f(start, order):
        def step(rows, i):
            before = rows[i - 1]
            rows[i] = before + 1
            return rows, None

        return zt.scan(step, start, order)[0]

    length = 200_000 // width
    start, order = np.zeros((length, width)), np.arange(1, length)
    program = zt.program(f, zt.Spec(start.shape, float), zt.Spec((None,), int))
    tracemalloc.start()
    try:
        rows = program(start, order)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_same(rows, np.arange(length)[:, None] + start)
    assert not start.any()
    assert peak < 1.2 * start.nbytes
    with pytest.raises(IndexError):
        program(start, np.array([1, length]))


def test_a_signal_handlers_exception_ends_a_jitted_call():
    class Alarm(Exception):
        pass

    def handler(*_):
        raise Alarm

    count_to = zt.jit(lambda limit: zt.while_loop(lambda i: i < limit, lambda i: i + 1, 0.0))
    assert count_to(limit=3.0) == 3
    earlier = signal.signal(signal.SIGVTALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
        with pytest.raises(Alarm):
            count_to(limit=np.inf)
    finally:
        signal.signal(signal.SIGVTALRM, earlier)


@pytest.mark.parametrize("shape", [(1, 140_000), (1, 1)])
def test_a_large_gradient_may_be_summed_over_an_axis_of_length_one(shape, rng):
    gradient = zt.grad(lambda w, x: zt.sum(zt.sin(w * x)))
    args = rng.normal(size=140_000), rng.normal(size=shape)
    assert_same(zt.jit(gradient).program(*args)(*args), gradient(*args))


def test_a_mask_is_filled_without_python(rng):
    def f(x):
        y = x + 0
        y[y < 0] = 0.5
        return y

    x = rng.normal(size=(30, 40)).T
    program = zt.program(f, zt.Spec((None, None), float))
    assert_same(program(x), f(x))
    assert program._usual.sole_stage.latest


def test_a_scan_whose_results_cannot_fit_is_refused_at_once():
    with pytest.raises(MemoryError):
        zt.scan(lambda c, _: (c + 1, c), 0.0, length=10**12)
