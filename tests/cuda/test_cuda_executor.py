"""Programs, jitted functions and loops on CUDA: fusion groups, checks and graphs."""

import _thread
import concurrent.futures
import functools
import itertools
import operator
import signal
import time

import numpy as np
import pytest

import ztensor as zt
from support import assert_same, lookup, lookup_backward
from support.on_device import launches_of, to_device
from support.random_functions import PYTHON_LOOPS, RandomFunction, total
from support.specs import SPECS
from support.specs.base import ElementwiseSpec, Maker
from ztensor import _ztensor
from ztensor._core import trees

ignoring_warnings = pytest.mark.filterwarnings("ignore::ztensor.GradientWarning")


class CreatingOnCuda:
    """zt or np, for eager calls, in which an array that is made must be given its device."""

    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        if name in ("arange", "eye", "zeros", "ones", "full"):
            return functools.partial(getattr(zt, name), device="cuda")
        return getattr(self._module, name)


CREATORS = {"zt": CreatingOnCuda(zt), "np": CreatingOnCuda(np)}


def moved(x):
    return _ztensor.wrap(to_device(x)) if isinstance(x, np.ndarray) else x


def on_host(tree):
    return [x.numpy() if isinstance(x, zt.Tensor) else np.array(x) for x in trees.leaves_of(tree)]


@pytest.fixture
def check(cuda, fallbacks):
    """That a jitted function has the eager bits, in each call and also after the last."""

    def run(f, *calls, reference=None):
        jitted, calls = zt.jit(f), [[*map(moved, args)] for args in calls]
        before = on_host(calls)
        results = [jitted(*args) for args in calls]
        assert jitted.program(*calls[0])
        assert not fallbacks
        assert_same(on_host(calls), before)
        for args, got in zip(calls, results, strict=True):
            assert_same(on_host(got), on_host((reference or f)(*args)))

    return run


# Bits. The first call launches one by one, the second records a graph, and the third replays that.


def drawn_functions(size, count, **options):
    for seed in range(count):
        drawn = RandomFunction(seed, size, **options)
        print(drawn.source)  # which a failure shows
        yield drawn, [drawn.arguments(seed) for seed in (0, 1, 0)]


@ignoring_warnings
@pytest.mark.parametrize("size", [0, 1, 5, 24, 600])
def test_random_functions_have_the_bits_of_their_ops(check, size):
    for drawn, calls in drawn_functions(size, 12):
        check(drawn.function(**CREATORS), *calls)


@ignoring_warnings
@pytest.mark.parametrize("size", [1, 24, 600])
def test_random_gradients_have_the_bits_of_their_ops(check, size):
    for drawn, calls in drawn_functions(size, 6, dtypes=("float64", "float32"), lines=6):
        f = drawn.function(**CREATORS)
        check(zt.grad(lambda *args, f=f: total(*f(*args)), argnums=(0, 1, 2)), *calls)


@ignoring_warnings
@pytest.mark.parametrize("size", [1, 24])
def test_random_loops_have_the_bits_of_pythons(check, size):
    for drawn, calls in drawn_functions(size, 5, lines=3, loops=2):
        check(
            drawn.function(**CREATORS), *calls, reference=drawn.function(PYTHON_LOOPS, **CREATORS)
        )


@pytest.mark.parametrize("spec", [s for s in SPECS if isinstance(s, ElementwiseSpec)], ids=str)
def test_every_op_and_kernel_between_two_others(check, spec):
    op, kernel = lookup(zt, spec.name), lookup_backward(zt, spec.name)

    def f(*operands):
        copies = [zt.astype(x, x.dtype) for x in operands]
        y = op(*copies, **spec.variants[-1])
        return zt.astype(y, "float64"), kernel and kernel(y, *copies, **spec.variants[-1])

    for dtype in {np.dtype(name) for name in ("bool", "f2", "f4", "f8")} & {
        *map(np.dtype, spec.dtypes)
    }:
        operands = [Maker(dtype)((23,), *domain) for domain in spec.domains]
        if dtype.kind == "f" and operands[0].dtype == dtype:
            operands[0][:4] = 0, np.inf, -np.inf, np.nan
        check(f, operands)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("reduce", [zt.sum, zt.mean, zt.max, zt.min])
def test_a_fused_reduction_goes_in_the_order_of_its_own_kernel(check, reduce, dtype, rng):
    x = rng.normal(size=(6, 5, 12)).astype(dtype).transpose(1, 0, 2)
    for axes in itertools.product([False, True], repeat=x.ndim):
        axis = tuple(np.flatnonzero(axes).tolist())
        check(lambda x, axis=axis: reduce(zt.exp(x) * x, axis), [x])
    check(lambda x: (y := zt.sin(x), reduce(y)), [rng.normal(size=30_001).astype(dtype)])


def test_more_live_values_than_slots_and_more_arrays_than_a_launch_takes(check, rng):
    def f(*xs):
        terms = [x * k for k, x in enumerate(xs)]
        return sum(terms) * sum(reversed(terms))

    for count in (30, 120):
        check(f, *([*rng.normal(size=(count, 9))] for _ in range(3)))


def test_results_may_be_constants_views_and_numbers(check):
    table = moved(np.arange(6.0).reshape(2, 3))

    def f(x, s):
        y = zt.sqrt(x) * s
        return y[::-1], x[1:], y, table.T, zt.zeros(2), s * 2, x.shape[0] + 1

    check(f, *([np.arange(4.0) + k, 0.5 * k] for k in range(3)))


# Checks


def test_a_bad_index_raises_the_ops_error_and_spoils_no_later_call(cuda):
    f = zt.jit(lambda x, i: zt.segment_sum(zt.cumulative_sum(zt.exp(x[i])), i, 3) + x[i[0]])
    x, good = moved(np.zeros(3)), moved(np.array([2, 0]))
    for wild in (3, -4, 2**40, 3):
        assert_same(f(x, good).numpy(), np.array([2.0, 0, 1]))
        with pytest.raises(IndexError, match=str(wild)):
            f(x, moved(np.array([wild, 0])))


def test_a_branch_on_data_is_checked_in_each_call(cuda):
    f = zt.jit(lambda x: zt.exp(x) if zt.sum(x) > 0 else -x)
    for x in [1.0, -1.0, 2.0, -2.0, 3.0]:
        assert f(moved(np.array([x]))).item() == (zt.exp(x) if x > 0 else -x)


@pytest.mark.parametrize("singular", [zt.sqrt, lambda x: zt.gammainc(0.5, x)])
def test_zero_times_infinity_warns_in_just_the_calls_that_meet_it(cuda, singular):
    step = zt.jit(zt.grad(lambda x: zt.sum(zt.cumulative_sum(singular(x) ** 2))))
    for _ in range(3):
        step(moved(np.ones(3)))
        with pytest.warns(zt.GradientWarning):
            step(moved(np.arange(3.0)))


def test_a_traced_value_knows_its_device(cuda):
    f = zt.jit(lambda x: x.to("cuda") + 1 if x.device == "cuda" else x - 1)
    assert [f(zt.tensor(1.0, device=device)).item() for device in ("cuda", "cpu")] == [2, 0]
    with pytest.warns(RuntimeWarning, match="cannot move a value to cpu"):
        assert zt.jit(lambda x: x.to("cpu"))(moved(np.ones(2))).device == "cpu"


def test_a_program_is_lowered_only_for_the_devices_that_it_runs_on(cuda):
    program = zt.program(lambda x: 2 * x + 1, zt.Spec((None,), "float64"))
    assert program(zt.tensor([1.0], device=cuda)).tolist() == [3]
    assert [device for device, _ in program._forms] == ["cuda"]
    assert program(np.array([2.0])).tolist() == [5]
    assert program(zt.tensor([3.0], device=cuda)).tolist() == [7]


def test_threads_share_a_jitted_function(cuda):
    f = zt.jit(lambda x, s: zt.cumulative_sum(zt.cumulative_sum(x * s) + 1) - s)
    x = moved(np.ones(2))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for s, y in enumerate(pool.map(lambda s: f(x, float(s)).numpy(), range(60))):
            assert y.tolist() == [1, 2 * s + 2]


def test_the_ops_of_a_signal_handler_are_run_and_not_recorded(cuda):
    xs, seen = to_device(np.ones((20, 1))), []
    with _ztensor.Capture().for_cuda() as capture:
        rows = capture.argument(xs)
        capture.begin_loop(20)
        doubled = capture.stack(zt.multiply(capture.row_of(rows, False), 2), False)
        capture.end_loop()
        run = functools.partial(capture.finish((doubled,), (False,)).run, xs)
    # No bytecode runs between these two, so the signal is still pending in the call.
    steps = functools.partial(_thread.interrupt_main, signal.SIGUSR1), run
    previous = signal.signal(
        signal.SIGUSR1, lambda *_: seen.append(zt.sum(_ztensor.wrap(xs)).item())
    )
    try:
        for _ in range(3):
            time.sleep(0.1)  # a loop looks for signals no more often
            _, (y,) = map(operator.call, steps)
            assert (_ztensor.wrap(y).numpy() == 2).all()
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert seen == [20] * 3


# Launches


def steady_launches(emulator, f, *args):
    jitted, args = zt.jit(f), [*map(moved, args)]
    for _ in range(3):
        jitted(*args)
    return launches_of(emulator, lambda: jitted(*args))


def eight_ops(x, y):
    return zt.abs(zt.relu(x * y + 0.5) * 3 - zt.maximum(x, y)) + x


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "f",
    [
        eight_ops,
        lambda x, y: zt.where((x > 0) & ~(y > x), zt.log(x), zt.lgamma(y)),
        lambda x, y: zt.sum(eight_ops(x, y)),
        lambda x, y: zt.mean(eight_ops(x, y[0]), axis=0),
        lambda x, y: (z := zt.exp(x - y), zt.max(z, axis=1)),
        lambda x, y: x * y[:, :1] + np.arange(200, dtype=x.dtype),
    ],
)
def test_a_group_and_its_reduction_take_one_launch(emulator, f, dtype):
    x = np.ones((100, 200), dtype)
    assert steady_launches(emulator, f, x, x) == (1, 0)


def test_a_lookup_is_fused_too(emulator):
    groups = np.arange(50) % 3
    assert steady_launches(emulator, lambda w: zt.sum(zt.exp(w[groups])), np.ones(3)) == (1, 0)


def test_a_split_reduction_takes_one_launch(emulator):
    x = moved(np.ones(50_000, "float32"))
    assert launches_of(emulator, lambda: zt.sum(x)).kernels == 1


def logistic(w, b, x, y):
    z = x @ w + b
    return zt.sum(zt.softplus(z) - y * z) + zt.sum(w**2) / 2


@pytest.mark.parametrize("rows", [10, 9000])  # whose x is copied for the graph, and is not
def test_a_step_is_one_graph_of_a_few_launches(emulator, check, rows, rng):
    step = zt.value_and_grad(logistic, (0, 1))
    args = rng.normal(size=4), np.array(0.5), rng.normal(size=(rows, 4)), rng.random(rows)
    tensors = [*map(moved, args)]
    eager = launches_of(emulator, lambda: step(*tensors)).kernels
    kernels, graphs = steady_launches(emulator, step, *args)
    assert graphs == 1
    assert kernels <= 13 < eager / 2
    check(step, args, args, args)


def test_a_scan_is_one_graph_of_a_launch_a_step(emulator):
    def smooth(xs):
        return zt.scan(lambda s, x: (0.9 * s + zt.tanh(x), s * x), zt.zeros(3), xs)

    kernels, graphs = steady_launches(emulator, smooth, np.ones((20, 3)))
    assert graphs == 1
    assert kernels <= 2 * 20 + 3


@pytest.mark.parametrize(
    "op",
    [
        lambda x: x @ x.T,
        lambda x: zt.linalg.qr(x)[1],
        lambda x: zt.sort(x, axis=None),
        lambda x: zt.cumulative_prod(zt.reshape(x, -1)),
    ],
)
def test_a_graph_holds_libraries_copies_and_scratch_memory(emulator, check, op, rng):
    def f(x):
        return op(zt.cumulative_sum(zt.sin(x), axis=0)) * 2

    calls = [[x] for x in rng.normal(size=(3, 20, 20))]
    assert steady_launches(emulator, f, *calls[0]).graphs == 1
    check(f, *calls)


def test_a_step_that_waits_for_the_device_has_no_graph(emulator, check):
    def f(a, b):
        return zt.cumulative_sum(zt.linalg.solve(zt.exp(a), zt.cumulative_sum(b)))

    args = np.eye(2), np.ones(2)
    assert steady_launches(emulator, f, *args).graphs == 0
    check(f, args, args, args)
