"""Threads, forks and Ctrl-C. `make test-free-threaded` runs these without the GIL."""

import concurrent.futures
import contextlib
import gc
import os
import signal
import sys
import sysconfig
import threading
import time
import traceback

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import ztensor as zt
from support import assert_same, using_threads
from support.isolated import separate_process
from support.jobs import JOBS, as_bytes

THREADS = 8


def at_once(function):
    """The results of function(0) to function(7), started together on threads that switch often."""
    barrier, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def start(k):
        barrier.wait()
        return function(k)

    sys.setswitchinterval(1e-5)
    try:
        with using_threads(3), concurrent.futures.ThreadPoolExecutor(THREADS) as executor:
            return list(executor.map(start, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has a GIL")
def test_importing_leaves_the_gil_off():
    assert not sys._is_gil_enabled()


def test_eight_threads_call_everything_on_the_same_arrays():
    jobs = [job for make in JOBS.values() for job in make()]
    # Not on the main thread, the only one where NumPy 2.1.0 starts with weak scalars.
    with concurrent.futures.ThreadPoolExecutor(1) as alone:
        want = list(alone.map(lambda job: as_bytes(job.run()), jobs))

    def mismatches(k):
        order = np.random.default_rng(k).permutation(len(jobs))
        return [jobs[i] for i in order if as_bytes(jobs[i].run()) != want[i]]

    assert at_once(mismatches) == [[]] * THREADS


def test_each_thread_hears_of_its_own_error():
    def messages(k):
        for _ in range(200):
            with pytest.raises(IndexError, match=f"holds {100 + k},"):
                zt.take(np.ones(3), np.full(20_000, 100 + k))

    at_once(messages)


def test_no_threads_gradient_is_lost_from_a_shared_leaf():
    w = zt.tensor(np.ones(20_000), requires_grad=True)
    at_once(lambda k: [zt.sum(w).backward() for _ in range(100)])
    assert_same(w.grad.numpy(), np.full(20_000, 100.0 * THREADS))


def test_threads_may_race_to_release_one_graph():
    w = zt.tensor([1.0, 2.0], requires_grad=True)
    losses = [zt.sum(zt.square(w + 0.0)) for _ in range(2000)]

    def passes_completed(k):
        count = 0
        for loss in losses:
            with contextlib.suppress(ValueError):
                loss.backward()
                count += 1
        return count

    completed = sum(at_once(passes_completed))
    assert completed >= len(losses)
    assert_same(w.grad.numpy(), np.array([2.0, 4.0]) * completed)


def test_a_leaf_may_be_updated_while_others_read_it():
    w = zt.tensor(np.zeros(5), requires_grad=True)

    def spreads(k, w=w):
        seen = set()
        for _ in range(3000):
            if k < 2:
                with zt.no_grad():
                    w += 1
                w.grad = None
            else:
                zt.sum(y := w * 2).backward()
                seen |= {np.ptp(y.detach().numpy()), np.ptp(w.grad.numpy())}
        return seen

    assert set().union(*at_once(spreads)) == {0}


@pytest.fixture
def switching_in_allocations():
    """CPython 3.11 collects garbage as it allocates, and a callback then lets other threads in."""
    thresholds = gc.get_threshold()
    gc.callbacks.append(lambda *_: time.sleep(0))
    gc.set_threshold(1, 2**30)
    yield
    gc.set_threshold(*thresholds)
    gc.callbacks.pop()


def test_a_list_of_operands_may_change_during_a_call(switching_in_allocations):
    pieces = [np.ones(2)] * 4

    def totals(k):
        seen = set()
        for i in range(4000):
            if k % 2:
                pieces[:] = [np.ones(2) for _ in range(1 + i % 40)]
            else:
                seen.add(zt.mean(zt.stack(pieces)))
        return seen

    assert set().union(*at_once(totals)) == {1}


# Forks

forks = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def exit_code_of_a_child(function):
    """What it returns there; 255 if it raises, and below 0 if a signal ends it."""
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(120)
            os._exit(function())
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(255)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def thread_counts_of_children():
    """Of one that is forked while the pool is idle, and of five while it is busy."""
    x = np.linspace(0, 1, 1_000_000)
    want, stop = zt.exp(x), threading.Event()

    def count_threads():
        np.testing.assert_array_equal(zt.exp(x), want)
        return len(os.listdir("/proc/self/task"))

    def keep_the_pool_busy():
        while not stop.is_set():
            zt.exp(x)

    with using_threads(3), concurrent.futures.ThreadPoolExecutor(1) as executor:
        counts = [exit_code_of_a_child(count_threads)]
        executor.submit(keep_the_pool_busy)
        try:
            return counts + [exit_code_of_a_child(count_threads) for _ in range(5)]
        finally:
            stop.set()


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_forked_child_starts_a_pool_of_its_own_whatever_the_parent_was_doing():
    # In this process, what other tests have left would run in the children too: hooks, finalizers.
    with separate_process(None) as run:
        assert run(thread_counts_of_children) == [3] * 6


# Ctrl-C. Left alone these calls would take from ten seconds to hours, and yet need little memory.


def repeated(x, *batch):
    return np.broadcast_to(x, batch + np.shape(x))


def endless(dtype="float64"):
    """Writable, with 2^40 elements that share their memory."""
    return as_strided(np.ones(2**21, dtype), (2**20, 2**20), (np.dtype(dtype).itemsize,) * 2)


LONG_CALLS = {
    "cheap": lambda: zt.add(endless(), 1.0, out=endless()),
    "converting": lambda: zt.exp(endless("int16"), out=endless("float16")),
    "special": lambda: zt.gammaincc(repeated(1e4, 2**29), 1e4 + 1),
    "high order": lambda: zt.polygamma(endless(), 1000, out=endless()),
    "gradient": lambda: zt.backward.lgamma(1.0, endless(), out=endless()),
    "program": lambda: zt.program(lambda x: zt.polygamma(x, 1000) > 0, zt.Spec([None], "f8"))(
        repeated(1.5, 2**30)
    ),
    "summed gradient": lambda: zt.backward.multiply(1.0, repeated(1.0, 2**50), 2.0, wrt=1),
    "one row": lambda: zt.sum(repeated(1.0, 2**50)),
    "the longest row": lambda: zt.max(repeated(np.int8(1), 2**63 - 1)),
    "rows": lambda: zt.logsumexp(repeated(1.0, 100, 2**40), axis=1),
    "columns": lambda: zt.var(repeated(np.ones(64), 2**30), axis=0),
    "determinants": lambda: zt.linalg.det(repeated(np.eye(64), 2**24)),
    "large determinants": lambda: zt.linalg.det(repeated(np.eye(200), 2**24)),
    "powers": lambda: zt.matrix_power(repeated(np.eye(64), 2**15), 2**62 - 1),
    "one integer power": lambda: zt.matrix_power(np.eye(1000, dtype=int), 2**62 - 1),
    "products": lambda: zt.matmul(*(repeated(np.ones(s), 2**22) for s in [(2, 9999), (9999, 2)])),
    "wide maxima": lambda: zt.nn.max_pool1d(np.ones((1, 2**18)), 2**17, 1),
    "wide means": lambda: zt.nn.avg_pool1d(np.ones((1, 2**18)), 2**17, 1),
    "a long filter's gradient": lambda: zt.backward.conv1d(
        1.0, np.ones((1, 2**17), "float32"), np.ones((3, 1, 2**17), "float32"), padding=2**17, wrt=1
    ),
    "short convolutions": lambda: zt.vmap(lambda x, w: zt.nn.conv1d(x, w, padding=2**11 - 1))(
        np.ones((2**12, 1, 2**10)), np.ones((2**12, 1, 1, 2**10))
    ),
    "many keys": lambda: zt.nn.scaled_dot_product_attention(
        np.ones((1, 4)), *[repeated(np.ones(4), 2**32)] * 2
    ),
}


@contextlib.contextmanager
def signalled(handler):
    """Has `handler` take a signal once the process has worked for a moment."""
    previous = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def is_interrupted_within_a_second(call):
    start = time.thread_time()  # which a busy machine does not stretch
    with pytest.raises(KeyboardInterrupt), signalled(signal.default_int_handler):
        call()
    return time.thread_time() - start < 1


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_long_call(name, threads):
    with using_threads(threads):
        assert is_interrupted_within_a_second(LONG_CALLS[name])
        assert zt.sum(repeated(1.0, 2**26)) == 2**26


def test_ctrl_c_ends_a_call_on_any_instruction_set(isa):
    with using_threads(1):
        assert is_interrupted_within_a_second(LONG_CALLS["special"])
        assert is_interrupted_within_a_second(LONG_CALLS["high order"])


@forks
def test_the_thread_that_forked_takes_ctrl_c_in_the_child():
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        interrupts = executor.submit(
            exit_code_of_a_child, lambda: is_interrupted_within_a_second(LONG_CALLS["cheap"])
        )
        assert interrupts.result() == 1


def test_a_handler_may_call_ops_and_let_the_call_go_on():
    sums, out = [], np.zeros(2**25, "float16")

    def handler(*_):
        sums.append(zt.sum(repeated(1.0, 2**26)))

    with using_threads(3), signalled(handler):
        zt.backward.log_gammaincc(1.0, repeated(30.0, out.size), 31.0, wrt=0, out=out)
    assert sums == [2**26]
    assert out.min() == out.max() == np.float16(zt.backward.log_gammaincc(1.0, 30.0, 31.0)[0])


@forks
def test_a_child_forked_by_a_handler_cannot_finish_the_call():
    def handler(*_):
        if child := os.fork():
            raise KeyboardInterrupt(os.waitpid(child, 0)[1])

    def call():
        parent = os.getpid()
        try:
            LONG_CALLS["cheap"]()
        finally:
            if os.getpid() != parent:
                os._exit(0 if isinstance(sys.exception(), RuntimeError) else 1)

    with using_threads(3), pytest.raises(KeyboardInterrupt, match=r"^0$"), signalled(handler):
        call()
