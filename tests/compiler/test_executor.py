"""The executor in C, which runs Programs, jitted functions and loops on the CPU."""

import concurrent.futures
import itertools
import signal
import threading
import tracemalloc

import numpy as np
import pytest

import ztensor as zt
from benchmarks.models import MODELS, ztensor_namespace
from support import assert_same, using_threads
from support.random_functions import PYTHON_LOOPS, RandomFunction, as_tensor, total
from ztensor._compiler.stages import Stage
from ztensor._core import trees

pytestmark = pytest.mark.filterwarnings("ignore::ztensor.GradientWarning")

# The executor changes its method near each of these.
SIZES = [0, 1, 4, 16, 24, 512, 8192, 32768, 131072, 2**20]
FLOATS = ("float64", "float32")


@pytest.fixture
def compiled(fallbacks):
    """`zt.jit`, for which it is a failure to call the function, or its ops one by one."""

    def jit(f):
        jitted = zt.jit(f)

        def call(*args):
            result = jitted(*args)
            assert_same_trees(jitted.program(*args)(*trees.leaves_of(args)), result)
            assert not fallbacks
            return result

        return call

    return jit


def assert_same_trees(got, want, ulps=0):
    assert_same(trees.leaves_of(got), trees.leaves_of(want), ulps)


def on_tensors(f, *args):
    return trees.map_leaves(np.array, f(*trees.map_leaves(as_tensor, args)))


def check(drawn, jitted, reference):
    """Only after the last call, which must have left the earlier ones' arrays as they were."""
    seeds = (0, 1, 2)
    calls = [drawn.arguments(seed) for seed in seeds]
    results = [jitted(*args) for args in calls]
    for seed, args, got in zip(seeds, calls, results, strict=True):
        assert_same_trees(args, drawn.arguments(seed))
        assert_same_trees(got, on_tensors(reference, *args))


def gradient_of(f):
    return zt.grad(lambda *args: total(*f(*args)), argnums=(0, 1, 2))


def functions(size, count, **options):
    for seed in range(count if size < 8192 else count // 3 if size < 2**20 else 1):
        drawn = RandomFunction(seed, size, **options)
        print(drawn.source)  # which a failure shows
        yield drawn


# Bits


@pytest.mark.parametrize("size", SIZES)
def test_random_functions_have_the_bits_of_their_ops(compiled, size):
    for drawn in functions(size, 15):
        check(drawn, compiled(drawn.function()), drawn.function())


@pytest.mark.parametrize("size", SIZES[:-1])
def test_random_gradients_have_the_bits_of_their_ops(compiled, size):
    for drawn in functions(size, 6, dtypes=FLOATS, lines=6):
        gradient = gradient_of(drawn.function())
        check(drawn, compiled(gradient), gradient)


@pytest.mark.parametrize("size", [1, 4, 24, 512, 32768])
def test_random_loops_have_the_bits_of_pythons(compiled, size):
    for drawn in functions(size, 6, lines=3, loops=2):
        check(drawn, compiled(drawn.function()), drawn.function(PYTHON_LOOPS))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("reduce", [zt.sum, zt.mean, zt.prod])
def test_terms_that_are_not_stored_are_reduced_in_the_same_order(compiled, reduce, order, rng):
    x = np.asarray(rng.normal(size=(37, 5, 11, 43)), order=order)
    for axes in itertools.product([False, True], repeat=x.ndim):
        axis = tuple(np.flatnonzero(axes).tolist())

        def f(x, axis=axis):
            return reduce(zt.exp(zt.divide(x, 100)), axis)

        assert_same(compiled(f)(x), f(x))


def mixture(x, means):
    z = (x[:, None] - means) ** 2
    return zt.sum(zt.logsumexp(-z, axis=1)) + zt.mean(zt.tanh(z) * x[:, None]) + zt.var(z)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", FLOATS)
def test_bits_hold_on_any_threads_and_instruction_set(compiled, isa, threads, dtype, rng):
    f = zt.value_and_grad(mixture, argnums=(0, 1))
    jitted = compiled(f)
    for rows, columns in [(2, 2), (5, 4), (100, 7), (1000, 33), (4001, 75)]:
        args = rng.standard_normal(rows, dtype), rng.standard_normal(columns, dtype)
        with using_threads(1):
            want = on_tensors(f, *args)
        with using_threads(threads):
            assert_same_trees(jitted(*args), want)


@pytest.mark.parametrize("name", MODELS)
def test_a_benchmarks_model_runs_in_the_executor(compiled, monkeypatch, name):
    model, ns = MODELS[name], ztensor_namespace()
    problem = model.problem(ns)
    f, args = model.derivative(ns, problem.function), (problem.parameters, *problem.data)
    with monkeypatch.context() as patch:  # since a loop outside jit would run there too
        patch.setattr(Stage, "results_for", lambda *_: None)
        want = on_tensors(f, *args)
    has_large_products = name.startswith(("logistic", "negative", "network", "gaussian_p", "hess"))
    assert_same_trees(compiled(f)(*args), want, ulps=1000 if has_large_products else 0)


# Arrays made from nothing


@pytest.mark.parametrize("length", [0, 5, 70_000])
@pytest.mark.parametrize("make", [zt.ones, zt.arange, lambda n: zt.full(n, 2.5)])
def test_an_array_of_any_length_can_be_made_in_the_function(compiled, make, length):
    x = np.linspace(0, 1, length)
    got = compiled(lambda x: (x * make(x.shape[0]), make(x.shape[0])))(x)
    assert [type(y) for y in got] == [np.ndarray] * 2
    assert_same(got, (x * make(length), make(length)))


def test_one_trace_serves_every_length_of_a_range():
    f = zt.jit(lambda x: x[zt.arange(x.shape[0]), 0])
    assert f.program(np.ones((3, 2))) is f.program(np.ones((4, 2)))


def test_a_batched_while_loop_runs_in_the_executor(compiled):
    f = zt.vmap(lambda a: zt.while_loop(lambda x: x < 9, lambda x: 2 * x + 1, a))
    assert_same(compiled(f)(np.array([0.0, 4.0, 20.0])), np.array([15.0, 9.0, 20.0]))


# Numbers


@pytest.mark.parametrize(
    "f",
    [
        lambda x, s: ((s > 0) + (s > 1)) * x,
        lambda x, s: ((s > 0) - (s > 1)) * x,
        lambda x, s: (s > 0) * 3 * x,
        lambda x, s: x[(s > 0) * 2 :],
    ],
)
def test_comparisons_of_python_floats_add_up_to_python_ints(compiled, f):
    x, jitted = np.arange(4, dtype="float32"), compiled(f)
    for s in (1.5, 0.5, -1.0):
        assert_same(jitted(x, s), f(x, s))


def test_a_python_float_is_compared_exactly_with_a_large_int():
    assert not zt.program(lambda s: s == 2**53 + 1, float)(2.0**53)


def test_the_gradient_in_a_python_float_is_float64():
    x = np.linspace(0, 1, 5, dtype="float32")
    p = zt.program(lambda x, s: zt.backward.pow(x, x + 1, s), zt.Spec(5, "float32"), float)
    assert_same(p(x, 0.1), zt.backward.pow(x, x + 1, 0.1))


@pytest.mark.parametrize("kind", [float, np.float64, np.float32, np.int64, np.array])
def test_another_scalar_of_the_same_type_goes_straight_to_c(monkeypatch, kind):
    f, x = zt.jit(lambda x, s: x * s), np.ones(3)
    f(x, kind(2))
    monkeypatch.delattr(Stage, "results_for")
    monkeypatch.setattr(zt.Program, "__call__", lambda *_: pytest.fail("it went through Python"))
    assert_same(f(x, kind(3)), 3 * x)


# Memory


@pytest.mark.parametrize(
    "energy",
    [
        lambda x: zt.sum(zt.exp(-((x[:, None] - x) ** 2))),
        lambda x: zt.sum(zt.log(zt.sum(zt.exp(-((x[:, None] - x) ** 2)), axis=1))),
    ],
    ids=["all pairs", "by rows"],
)
def test_the_gradient_of_a_sum_over_pairs_stores_none(compiled, energy, rng):
    f, x = zt.value_and_grad(energy), rng.normal(size=3000)
    tracemalloc.start()
    try:
        with using_threads(2):
            got = compiled(f)(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.size**2  # a byte for each pair
    assert_same_trees(got, on_tensors(f, x))


@pytest.mark.parametrize("size", [1, 4, 512, 200_000])
def test_each_result_of_each_call_has_memory_of_its_own(compiled, size):
    constant = np.ones(size)

    def f(x):
        y = x + 1
        kept, _ = zt.scan(lambda carry, _: (carry, None), x, length=2)
        return x, y, y, constant, zt.zeros(x.shape), kept

    jitted, x = compiled(f), np.arange(float(size))
    results = [jitted(x) for _ in range(3)]
    arrays = [x, constant, *trees.leaves_of(results)]
    for k, y in enumerate(arrays):
        assert not any(np.shares_memory(y, other) for other in arrays[:k])
    for y in results[-1]:
        y[...] = -1
    assert_same(jitted(x), f(x))


# Errors, signals and threads


def gather_in_a_loop(x, ids):
    return zt.scan(lambda total, k: (total + zt.take(x, k, axis=0), None), 0.0, ids)[0]


@pytest.mark.parametrize("size", [3, 40_000])
@pytest.mark.parametrize("f", [lambda x, ids: zt.take(x, ids) * 2, gather_in_a_loop])
def test_a_bad_index_in_a_later_call_names_its_op(fallbacks, f, size):
    p, x = zt.program(f, zt.Spec(5, float), zt.Spec([None], int)), np.arange(5.0)
    ids = np.arange(size) % 5
    want = p(x, ids)
    assert not fallbacks
    with pytest.raises(IndexError, match=r"^take: .*\b7\b"):
        p(x, np.append([1, 7], ids[2:]))
    fallbacks.clear()
    assert_same(p(x, ids), want)
    assert not fallbacks


@pytest.mark.parametrize("order", [2, 20])
@pytest.mark.parametrize("name", ["inv", "solve", "cholesky"])
def test_a_singular_matrix_in_a_later_call_names_its_op(fallbacks, name, order):
    op, a = getattr(zt.linalg, name), np.stack([np.eye(order)] * 3)
    p = zt.program(lambda a: (op(a, a) if name == "solve" else op(a)) + 1, zt.Spec(a.shape, float))
    assert_same(p(a), a + 1)
    assert not fallbacks
    with pytest.raises(np.linalg.LinAlgError, match=rf"^{name}: .*\b2\b"):
        p(a * np.array([1, 1, 0])[:, None, None])
    assert_same(p(a), a + 1)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(), (100,), (300_000,)])
def test_ctrl_c_ends_an_endless_loop(fallbacks, shape, threads):
    def f(x):
        return zt.while_loop(lambda x: zt.max(x) < 2, zt.cos, x)

    p = zt.program(f, zt.Spec(shape, float))
    stops, endless = np.full(shape, 3.0), np.zeros(shape)
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    try:
        with using_threads(threads):
            p(stops)
            signal.setitimer(signal.ITIMER_PROF, 0.05)
            with pytest.raises(KeyboardInterrupt):
                p(endless)
            assert_same(p(stops), stops)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert not fallbacks


@pytest.mark.parametrize("lengths", [[50] * 4, [3, 50, 2000, 40_000]], ids=["same", "different"])
def test_threads_share_a_jitted_function(fallbacks, lengths, rng):
    def loss(x):
        level, _ = zt.scan(lambda level, y: (zt.tanh(level + y), None), 0.0, x[:50])
        return level * zt.sum(zt.sin(x))

    f = zt.value_and_grad(loss)
    jitted, barrier = zt.jit(f), threading.Barrier(len(lengths))
    xs = [rng.normal(size=length) for length in lengths]
    jitted.program(xs[0])

    def calls(x):
        barrier.wait()
        return [jitted(x) for _ in range(50)]

    with using_threads(3), concurrent.futures.ThreadPoolExecutor(len(xs)) as executor:
        results = [*executor.map(calls, xs)]
    assert not fallbacks
    for x, got in zip(xs, results, strict=True):
        assert_same_trees(got, [on_tensors(f, x)] * 50)


def test_a_product_of_constants_is_taken_once_even_after_a_shape_of_an_argument(rng):
    x = rng.normal(size=(400, 200))
    hessian = zt.hessian(lambda w: zt.sum(zt.softplus(x @ w)))
    jitted, w = zt.jit(hessian), rng.normal(size=200) / 20
    assert_same(jitted(w), hessian(w))
    one_product = x.size * x.shape[1]
    assert one_product < jitted.program(w)._usual.sole_stage.latest.work < 1.5 * one_product


def test_every_three_scalar_ops_in_a_row_have_their_bits(compiled):
    ops = [
        zt.add,
        zt.subtract,
        zt.multiply,
        zt.divide,
        lambda x, y: zt.backward.multiply(x, y, y)[1],
    ]

    def f(x):
        results = []
        for k, three in enumerate(itertools.product(ops, repeat=3)):
            y = x[k % 7]
            for j, op in enumerate(three):
                y = op(y, x[(k + j) % 5 + 2])
            results.append(y)
        return zt.stack(results)

    for x in ([0.3, -1.7, 2.9, 0.11, -5.3, 7.1, 1e-3], [0, -0.0, np.inf, 0, -1, 1e300, -0.0]):
        assert_same(compiled(f)(np.array(x)), f(np.array(x)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gradient_of_exp_from_its_value_survives_overflow(compiled, isa, dtype):
    limit = np.log(np.finfo(dtype).max)
    x = np.append(np.linspace(-1.5 * limit, 1.5 * limit, 1000), [np.nan, np.inf, -np.inf])
    dout = np.exp(-np.clip(x, -limit, limit) * 0.9) * (np.arange(len(x)) % 7)
    x, dout = x.astype(dtype), np.nan_to_num(dout).astype(dtype)

    def f(x, dout):
        y = zt.exp(x)
        return y + zt.backward.exp(dout, x), zt.backward.exp(dout + 0 * zt.isnan(y), x)

    assert np.isfinite(f(x, dout)[1][:1000]).all()
    assert_same(compiled(f)(x, dout), f(x, dout))


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gradient_of_exp_from_its_value_warns_of_zero_times_infinity(isa, dtype):
    gradient = zt.jit(zt.grad(lambda x: zt.sum(zt.tanh(zt.exp(x)))))
    x = np.linspace(0, 1, 5000, dtype=dtype)
    x[7] = 800
    with pytest.warns(zt.GradientWarning, match="exp: its derivative is infinite"):
        assert gradient(x)[7] == 0


@pytest.mark.parametrize("size", [600, 40_000])
@pytest.mark.parametrize("dtype", FLOATS)
def test_columns_that_are_written_in_one_pass_do_not_disturb_each_other(compiled, size, dtype, rng):
    def f(x):
        y = zt.stack([x + 1, x * x, -x], axis=-1)
        y[:, 0] = y[::-1, 1] + y[:, 2]
        y[:, 2] = y[::-1, 0]
        flat = y.reshape(-1)
        flat[3::2][:size] = flat[::3] + 1
        return y

    x = rng.normal(size=size).astype(dtype)
    assert_same(compiled(f)(x), f(x))


@pytest.mark.parametrize("size", [5000, 40_000])
def test_a_lookup_is_not_fused_with_a_write_to_a_column_of_its_table(compiled, size, rng):
    indices = rng.integers(0, 2 * size, size)

    def write_first(table, x):
        table = table * 2
        table[1::2] = x * 3
        return table[indices] + 1

    def read_first(table, x):
        table = table * 2
        table[1::2] = table[indices] + x
        return table

    table, x = rng.normal(size=2 * size), rng.normal(size=size)
    for f in (write_first, read_first):
        assert_same(compiled(f)(table, x), f(table, x))
