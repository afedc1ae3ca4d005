"""Chains give the bits of the eager calls, without their memory."""

import tracemalloc

import numpy as np
import pytest

import ztensor as zt
from support import LAYOUTS, arrays_in, assert_same, lookup, lookup_backward, using_threads
from support.specs import SPECS
from support.specs.base import ElementwiseSpec, Maker
from support.tracing import assert_like_eager, chains_in, exact, vague

ELEMENTWISE = [spec for spec in SPECS if isinstance(spec, ElementwiseSpec)]
UNARY = [zt.tanh, zt.relu, zt.negative, zt.sigmoid, zt.abs, zt.sin, zt.zeros_like]
BINARY = [zt.add, zt.add, zt.subtract, zt.multiply, zt.multiply, zt.maximum, zt.hypot]
OTHERS = [
    lambda x, y: zt.where(x > y, x, 0.0),
    lambda x, y: zt.clip(x, None, y),
    lambda x, y: zt.astype(x, "float16") * y,
    lambda x, y: x + zt.astype(y, "float64"),
    lambda x, y: x - zt.sum(y) / 1e4,
    lambda x, y: x * -0.5,
    lambda x, y: x * (y > 0),
    lambda x, y: zt.flip(x),
]


def eight_ops(x, y):
    return zt.abs(zt.relu(x * y + 0.5) * 3 - zt.maximum(x, y)) + x


@pytest.mark.parametrize("spec", ELEMENTWISE, ids=str)
def test_every_op_and_kernel_in_every_dtype(spec):
    op, kernel = lookup(zt, spec.name), lookup_backward(zt, spec.name)

    def f(*operands):
        copies = [zt.astype(x, x.dtype) for x in operands]
        y = op(*copies, **spec.variants[-1])
        with_number = op(*copies[:-1], True, **spec.variants[-1]) if len(copies) > 1 else None
        gradients = kernel and kernel(y, *copies, **spec.variants[-1])
        return zt.astype(y, "float64"), with_number, gradients

    for dtype in spec.dtypes:
        operands = [Maker(dtype)((1100,), *domain) for domain in spec.domains]
        assert chains_in(assert_like_eager(f, *operands)) or spec.name == "pow"


def random_function(rng, length):
    ops = [*UNARY, *BINARY, *OTHERS]
    # Mostly the latest values, so that chains grow long.
    script = [(ops[rng.integers(len(ops))], -rng.geometric(0.5, 2)) for _ in range(length)]

    def f(*values):
        values = list(values)
        for op, picks in script:
            operands = [values[k % len(values)] for k in picks]
            values.append(op(*operands[: 1 if op in UNARY else 2]))
        return values[-1], values[-2], values[len(values) // 2]

    return f


SHAPES = [
    [(70, 71)] * 3,
    [(5, 7)] * 3,
    [(1700, 3), (3,), (1700, 1)],
    [(9, 11, 50), (11, 1), ()],
    [(1,), (4099,), (4099,)],
    [(0, 3), (1, 3), (3,)],
    [(), (), ()],
]


@pytest.mark.parametrize("seed", range(70))
def test_random_functions_and_their_gradients(seed):
    rng = np.random.default_rng(seed)
    f = random_function(rng, rng.choice([4, 9, 25, 25, 150]))
    layouts = [np.asarray] * 4 + [*LAYOUTS.values()]
    args = [
        layouts[rng.integers(len(layouts))](np.array(rng.normal(size=shape), dtype))
        for shape, dtype in zip(SHAPES[seed % 7], rng.choice(["f4", "f4", "f8"], 3), strict=True)
    ]
    step = zt.value_and_grad(lambda *xs: sum(map(zt.sum, f(*xs))), (0, 1, 2))
    dense = [x.astype(x.dtype.newbyteorder("=")) for x in args]
    for spec_of in (exact, vague):
        assert_like_eager(f, *args, spec_of=spec_of)
        assert_like_eager(step, *dense, spec_of=spec_of)


@pytest.mark.parametrize("width", [1, 2, 3, 7, 16, 17, 200])
def test_rows_that_repeat_on_any_number_of_threads(width, rng, isa):
    x, row = rng.normal(size=(90_001 // width, width)).astype("float32"), rng.normal(size=width)
    for threads in (1, 3):
        with using_threads(threads):
            assert_like_eager(eight_ops, x, row, spec_of=exact)


def test_results_have_the_eager_axis_order(rng):
    x = rng.normal(size=(4, 5, 6)).transpose(1, 2, 0)
    program = assert_like_eager(eight_ops, x, x.copy())
    eager = eight_ops(zt.tensor(x), zt.tensor(x.copy())).numpy()
    assert program(x, x.copy()).strides == eager.strides == x.strides


def test_a_chain_of_many_live_values(rng):
    def f(x):
        terms = [x * k for k in range(1, 31)]
        return sum(reversed(terms))

    assert_like_eager(f, rng.normal(size=5000))


def peak_in_arrays(program, *args):
    """NumPy reports its arrays to tracemalloc."""
    tracemalloc.start()
    try:
        program(*args)
        return tracemalloc.get_traced_memory()[1] / args[0].nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("f", "most"),
    [
        (eight_ops, 1),
        (lambda x, y: zt.where(x > 0, eight_ops(x, y), zt.zeros_like(x)) / x.shape[0] + 1, 1),
        (lambda x, y: (zt.cumulative_sum(x), x[:1])[1], 0),
        (lambda x, y: sum(zt.sum(zt.exp(x * k) - y) for k in range(20)), 0),
        (lambda x, y: zt.cumulative_sum(zt.roll(zt.softmax(zt.roll(x, 1)), 1)), 2),
        (lambda x, y: sum(zt.roll(x, k) for k in range(50)), 6),
        (zt.grad(lambda x, y: zt.sum(eight_ops(x, y))), 1),
        (zt.value_and_grad(lambda x, y: zt.sum(eight_ops(x, y))), 1),
        (lambda x, y: zt.grad(lambda w: zt.sum(zt.tanh(w * x + y) ** 2))(y[0]), 0),
        (lambda x, y: zt.grad(lambda w: zt.sum(zt.tanh(w[0] * x + w[1]) * y))(y[:2]), 1),
        (lambda x, y: zt.grad(lambda w: zt.sum(zt.exp(sum(w, x))))([y[k] for k in range(30)]), 1),
        (zt.value_and_grad(lambda x, y: zt.mean(eight_ops(x, y)), (0, 1)), 3),
    ],
)
def test_peak_memory(f, most, rng):
    x, y = rng.normal(size=(2, 200_000))
    assert most <= peak_in_arrays(assert_like_eager(f, x, y), x, y) < most + 0.1


def test_a_deep_gradient_stores_a_fraction_of_its_layers(rng):
    def deep(x, w):
        for _ in range(100):
            x = zt.tanh(w * x + 0.5) - x
        return zt.sum(x)

    x, w = rng.random((2, 20_000))
    assert peak_in_arrays(assert_like_eager(zt.value_and_grad(deep, 1), x, w), x, w) < 50


def test_a_costly_value_is_not_computed_twice(rng):
    step = zt.value_and_grad(lambda a, x: zt.sum(zt.sin(zt.gammaincc(a, x))), (0, 1))
    text = str(assert_like_eager(step, *rng.random((2, 50))))
    assert (text.count("= gammaincc("), text.count("backward.gammaincc(")) == (1, 1)


def test_operands_are_left_as_they_were(rng):
    args = list(rng.normal(size=(2, 5000)))
    before = [x.copy() for x in args]
    results = assert_like_eager(lambda x, y: (zt.astype(x, x.dtype), eight_ops(x, y)), *args)(*args)
    assert_same(args, before)
    assert not any(np.shares_memory(x, y) for x in args for y in arrays_in(results))
