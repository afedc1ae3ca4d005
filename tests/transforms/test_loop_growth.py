"""Loops over the rows of a Tensor cost time and memory in proportion to their length.

Time is counted as the bytes of all the arrays that are made, however briefly.
"""

import sys
import tracemalloc

import numpy as np
import pytest

import ztensor as zt
from support.tracing import exact
from ztensor._ztensor import holds_alone
from ztensor.testing import check_grads

WIDTH = 300


def bytes_made(action):
    """The sum over all calls of functions in C of how far the memory in use rose."""
    total = level = 0

    def on_event(*_):
        nonlocal total, level
        now, peak = tracemalloc.get_traced_memory()
        total, level = total + max(peak - level, 0), now
        tracemalloc.reset_peak()

    tracemalloc.start()
    sys.setprofile(on_event)
    try:
        action()
    finally:
        sys.setprofile(None)
        tracemalloc.stop()
    return total


def reads(x):
    return sum(np.sum(np.sin(x[i])) for i in range(len(x)))


def reads_of_elements(x):
    return sum(x[i, 0] * x[i][1] for i in range(len(x)))


def split(x):
    return sum(np.sum(part**2) for part in np.split(x, len(x)))


def writes(x):
    out = zt.zeros_like(x)
    for i in range(len(x)):
        out[i] = np.sin(x[i])
    return np.sum(out)


def recurrence(x):
    out = x * 1
    for i in range(1, len(x)):
        out[i] += np.tanh(out[i - 1])
    return np.sum(out)


def through_a_column(x):
    out = x * 1
    column = out[:, 3]
    for i in range(1, len(x)):
        column[i] = column[i - 1] * 0.5
    return np.sum(out)


def through_a_reshape(x):
    out = zt.zeros_like(x.ravel()).reshape(x.shape)
    for i in range(len(x)):
        out[i][:5] = x[i, :5]
    return np.sum(out)


def by_indices(x):
    out = zt.zeros_like(x)
    for i in range(len(x)):
        out[i, [0, 2, 2]] = x[i, :3]
    return np.sum(out**2)


def traced(f, x):
    return zt.program(zt.grad(f), exact(x))


WAYS = {
    "plain": lambda f, x: lambda x: f(zt.tensor(x)),
    "grad": lambda f, x: zt.grad(f),
    "jvp": lambda f, x: lambda x: zt.jvp(f, (x,), (x,)),
    "hvp": lambda f, x: lambda x: zt.hvp(f)(x, x),
    "vmap of grad": lambda f, x: lambda x: zt.vmap(zt.grad(f))(x[None]),
    "program": traced,
}
LOOPS = [reads, reads_of_elements, split, writes, recurrence, through_a_column, through_a_reshape]


def growth(f, way):
    def cost(rows):
        x = np.ones((rows, WIDTH))
        action = WAYS[way](f, x)
        return bytes_made(lambda: action(x))

    return cost(96) / cost(32)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("f", LOOPS)
def test_three_times_the_rows_cost_three_times_as_much(f, way):
    assert growth(f, way) < 3.6


def swaps(x):
    out = x * 1
    for i in range(1, len(x)):
        out[[i - 1, i]] = out[[i, i - 1]]
    return np.sum(out * x)


def test_so_do_writes_by_indices():
    assert growth(by_indices, "plain") < 3.6


@pytest.mark.parametrize(
    "f", [zt.checkpoint(recurrence), lambda x: sum(np.sum(x[[i, 0]]) for i in range(len(x)))]
)
def test_and_the_gradients_of_a_checkpoint_and_of_reads_by_indices(f):
    assert growth(f, "grad") < 3.6


def test_the_gradient_of_a_few_rows_is_the_dense_one(rng):
    x = rng.normal(size=(40, 3))
    check_grads(swaps, x)
    check_grads(
        lambda x: np.sum(x[[3, -37, 5]] ** 2) + np.sum(np.sin(x.T[:, [[5], [0]]])) + np.sum(x**3), x
    )


def test_quadratic_growth_would_be_seen():
    assert growth(lambda x: sum(np.sum((x * 2)[i]) for i in range(len(x))), "grad") > 6


def peak_of(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("side", [60, 300])
@pytest.mark.parametrize("way", ["grad", "hvp", "backward"])
def test_a_constant_is_saved_once(side, way):
    matrix, steps = np.eye(side), 400

    def f(x):
        for _ in range(steps):
            x = np.tanh(matrix.T @ x)
        return np.sum(x)

    def by_backward(x):
        f(zt.tensor(x, requires_grad=True)).backward()

    x = np.ones(side)
    action = by_backward if way == "backward" else WAYS[way](f, x)
    assert peak_of(lambda: action(x)) < steps * matrix.nbytes / 2 * (0.1 if side > 100 else 1)


def test_a_constant_that_changes_is_saved_again():
    def f(x):
        weights = np.ones(5000)
        total = 0
        for k in range(3):
            weights[-1] = [0.0, -0.0, 4.0][k]
            total = total + np.sum(weights * x)
        return total

    assert zt.grad(f)(np.ones(5000))[-2:].tolist() == [3, 4]


def calls_made(action):
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        action()
    finally:
        sys.setprofile(None)
    return len(events)


@pytest.mark.parametrize("as_tensor", [False, True])
def test_a_program_call_is_linear_in_its_arguments(as_tensor):
    def cost(count):
        arrays = {f"w{k}": np.ones(2) for k in range(count)}
        specs = {name: exact(x) for name, x in arrays.items()}
        program = zt.program(lambda w, x: {name: w[name][::-1] for name in w}, specs, specs["w0"])
        x = zt.tensor(np.ones(2)) if as_tensor else np.ones(2)
        return calls_made(lambda: program(arrays, x))

    assert cost(400) < 4.2 * cost(100)


def test_only_an_array_that_nothing_else_sees_is_overwritten():
    values = {
        "own": np.ones(3),
        "view of own": np.ones(3)[1:],
        "read-only": np.broadcast_to(1.0, 3),
    }
    kept = values["held"] = np.ones(3)
    values |= {"view": kept[1:], "buffer": np.frombuffer(bytearray(8))}
    assert [name for name in values if holds_alone(values, name)] == ["own", "view of own"]
