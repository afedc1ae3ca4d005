"""Enormous empties, sizes that overflow, and the limits, under a cap on memory and on time."""

import itertools

import numpy as np
import pytest

import ztensor as zt
from support import FLOAT32, arrays_in, lookup, lookup_backward, map_arrays
from support.jobs import Job
from support.specs import SPECS
from support.specs.base import Maker

HUGE = 2**40


def repeated(*shape, value=1.0):
    return np.broadcast_to(value, shape)


def stretched(call, length, new_length):
    """The call with `new_length` wherever an array has `length`."""

    def stretch(x):
        shape = [new_length if own == length else own for own in x.shape]
        return np.empty(shape, x.dtype) if length in x.shape else x

    return map_arrays(stretch, call)


def empty_calls(spec):
    """Calls, each with a length that only its empty arrays have."""
    make = Maker(FLOAT32 if FLOAT32 in spec.dtypes else spec.dtypes[-1])
    for call in spec.calls(make):
        shapes = [x.shape for x in arrays_in(call)]
        lengths = {n for shape in shapes if 0 in shape for n in shape}
        lengths -= {n for shape in shapes if 0 not in shape for n in shape}
        for length in lengths - {0, 1}:
            if all(shape.count(length) < 2 for shape in shapes):
                yield call, length


def shapes_given(spec, call):
    """The lengths of the result and the gradients, in one list for each. None if it is refused."""
    operands, parameters = call
    result = Job(lookup(zt, spec.name), operands, parameters).run()
    if isinstance(result, type):
        return None
    gradients = ()
    if backward := lookup_backward(zt, spec.name):
        gradients = backward(map_arrays(lambda _: 1.0, result), *operands, **parameters)
    return [x.shape for x in arrays_in([result, gradients])]


def check_enormous_empties():
    """Each length of a result is linear in an operand's, over steps that every stride divides. So
    two small calls foretell the large."""
    checked = set()
    for spec in (spec for spec in SPECS if spec.name not in EMPTIES):
        for call, length in empty_calls(spec):
            first, second = (shapes_given(spec, stretched(call, length, n)) for n in (16, 28))
            want = (
                first
                and second
                and [
                    tuple(a + (b - a) * (HUGE - 16) // 12 for a, b in zip(*pair, strict=True))
                    for pair in zip(first, second, strict=True)
                ]
            )
            if want and all(0 in shape or max(shape, default=0) < HUGE // 24 for shape in want):
                assert shapes_given(spec, stretched(call, length, HUGE)) == want, (spec.name, call)
                checked.add(spec.name)
    return checked


def test_an_empty_with_an_enormous_other_length_costs_nothing(capped):
    unchecked = {spec.name for spec in SPECS} - capped(check_enormous_empties)
    assert unchecked <= {*EMPTIES, "arange", "bincount"}  # which have no other length


def gradient_of_sum(op, x):
    return zt.grad(lambda x: zt.sum(op(x)))(x)


WIDE, TALL = np.empty((0, HUGE)), np.empty((HUGE, 0))
EMPTIES = {
    "zeros": (lambda: zt.zeros((HUGE, 0)), (HUGE, 0)),
    "ones": (lambda: zt.ones((0, HUGE)), (0, HUGE)),
    "full": (lambda: zt.full((HUGE, 0), 2), (HUGE, 0)),
    "where": (lambda: zt.where(TALL > 0, TALL, 1.0), (HUGE, 0)),
    "broadcast_to": (lambda: zt.backward.broadcast_to(1.0, [1.0], (HUGE, 0)), (1,)),
    "linalg.det": (lambda: zt.backward.det(1.0, np.empty((HUGE, 0, 0))), (HUGE, 0, 0)),
    "linalg.slogdet": (lambda: zt.linalg.slogdet(np.empty((HUGE, 0, 2, 2)))[1], (HUGE, 0)),
    "fft.fftfreq": (lambda: zt.fft.fftfreq(0, HUGE), (0,)),
    "fft.rfftfreq": (lambda: zt.fft.rfftfreq(0, HUGE), (0,)),
    "nn.affine_grid": (
        lambda: zt.nn.affine_grid(np.ones((1, 2, 3)), (1, 1, 0, HUGE)),
        (1, 0, HUGE, 2),
    ),
    "no images": (lambda: zt.nn.interpolate(np.ones((0, 1, 2)), HUGE), (0, 1, HUGE)),
    "conv2d": (
        lambda: zt.nn.conv2d(np.ones((0, 1, 3, HUGE)), np.ones((2, 1, 3, 1)), np.ones(2)),
        (0, 2, 1, HUGE),
    ),
    "no filters": (
        lambda: zt.backward.conv1d(1.0, np.ones((0, 0, HUGE)), np.ones((0, 0, 3)), wrt=0),
        (0, 0, HUGE),
    ),
    "conv_transpose1d": (
        lambda: zt.nn.conv_transpose1d(np.ones((0, 1, HUGE)), np.ones((1, 1, 1))),
        (0, 1, HUGE),
    ),
    "max_pool1d": (lambda: zt.backward.max_pool1d(1.0, np.ones((0, HUGE)), 2), (0, HUGE)),
    "no windows": (lambda: zt.nn.adaptive_avg_pool2d(np.ones((1, 2, 2)), (HUGE, 0)), (1, HUGE, 0)),
    "unfold": (lambda: zt.nn.unfold(np.ones((0, 1, 1, HUGE)), 1), (0, 1, HUGE)),
    "no labels": (lambda: zt.nn.one_hot([], HUGE), (0, HUGE)),
    "no signals": (lambda: zt.backward.irfft(1.0, WIDE), (0, HUGE)),
    "eye": (lambda: zt.eye(0, HUGE), (0, HUGE)),
    "unstack": (lambda: zt.unstack(np.empty((2, HUGE, 0)))[1], (HUGE, 0)),
    "no repetitions": (lambda: zt.tile(np.ones((2, 2)), (HUGE, 0)), (2 * HUGE, 0)),
    "no segments": (lambda: zt.segment_mean(WIDE, [], 0), (0, HUGE)),
    "many segments": (lambda: zt.segment_max(np.empty((2, 0)), [0, 1], HUGE), (HUGE, 0)),
    "broadcast": (lambda: zt.backward.add(1.0, np.ones((1, 1)), TALL, wrt=0), (1, 1)),
    "matmul": (lambda: zt.matmul(WIDE, TALL), (0, 0)),
    "linalg.outer": (lambda: zt.linalg.outer(np.empty(0), repeated(HUGE)), (0, HUGE)),
    "no matrices": (lambda: zt.matrix_power(np.empty((0, 2**29, 2**29)), -3), (0, 2**29, 2**29)),
    "no systems": (lambda: zt.linalg.solve(np.eye(2), np.empty((HUGE, 2, 0))), (HUGE, 2, 0)),
    "gradient": (lambda: gradient_of_sum(lambda x: zt.softmax(x * x)[::2], TALL), (HUGE, 0)),
    "hessian": (lambda: zt.hessian(lambda w: zt.sum(zt.exp(w * TALL)))(np.ones(1)), (1, 1)),
}


def shape_of_empty(name):
    return EMPTIES[name][0]().shape


@pytest.mark.parametrize("name", EMPTIES)
def test_nor_does_one_that_the_specs_lack(capped, name):
    assert capped(shape_of_empty, name) == EMPTIES[name][1]


# Each result has 2^64 elements, which is 0 to a product that wraps.
SIDE = 2**32
COLUMN, ROW = repeated(SIDE, 1), repeated(1, SIDE)
OVERFLOWS = {
    "add": lambda: zt.add(COLUMN, ROW),
    "backward.add": lambda: zt.backward.add(1.0, COLUMN, ROW),
    "astype": lambda: zt.astype(repeated(2**61, value=True), "float64"),
    "exp": lambda: zt.exp(repeated(2**61, value=True)),
    "cumulative_sum": lambda: zt.cumulative_sum(repeated(2**61, value=True)),
    "softmax": lambda: zt.softmax(repeated(2**61, value=True)),
    "sum": lambda: zt.sum(np.empty((2**61, 0), bool), axis=1),
    "zeros": lambda: zt.zeros((SIDE, SIDE)),
    "ones_like": lambda: zt.ones_like(1.0, shape=(SIDE, SIDE, 0)),
    "eye": lambda: zt.eye(SIDE),
    "arange": lambda: zt.arange(2**61),
    "broadcast_to": lambda: zt.broadcast_to(COLUMN, (SIDE, SIDE)),
    "reshape": lambda: zt.reshape(np.empty(0), (SIDE, SIDE)),
    "tile": lambda: zt.tile(COLUMN, (1, SIDE)),
    "tril": lambda: zt.tril(repeated(SIDE)),
    "stack": lambda: zt.stack([repeated(2**59)] * 32),
    "concat": lambda: zt.concat([repeated(2**59)] * 32),
    "take": lambda: zt.take(ROW, repeated(SIDE, value=0), axis=0),
    "take_along_axis": lambda: zt.take_along_axis(ROW, repeated(SIDE, 1, value=0), axis=0),
    "segment_sum": lambda: zt.segment_sum(ROW, [0], SIDE),
    "matmul": lambda: zt.matmul(COLUMN, ROW),
    "tensordot": lambda: zt.tensordot(COLUMN, ROW, 0),
    "matrix_power": lambda: zt.matrix_power(repeated(SIDE, 1, 1, 1), repeated(SIDE, value=2)),
    "solve": lambda: zt.linalg.solve(repeated(SIDE, 1, 1, 1), repeated(SIDE, 1, 1)),
}


def overflow(name):
    OVERFLOWS[name]()


@pytest.mark.parametrize("name", OVERFLOWS)
def test_a_size_that_overflows_is_refused(capped, name):
    with pytest.raises(ValueError, match=f"^{name}: .*limit"):
        capped(overflow, name)


def refusals_of_rank_33():
    """What each op says to arrays of that rank, and of a size that nobody could read."""
    vast, messages = repeated(*[1] * 31, 2**20, 2**20), {}
    for spec in SPECS:
        operands, parameters = next(iter(spec.calls(Maker(spec.dtypes[-1]))))
        if operands:
            with pytest.raises(ValueError, match="limit") as refusal:
                lookup(zt, spec.name)(*map_arrays(lambda _: vast, operands), **parameters)
            messages[spec.name] = str(refusal.value)
    return messages


def test_every_op_names_the_limit_on_rank(capped):
    for name, message in capped(refusals_of_rank_33).items():
        assert message.startswith(name.rpartition(".")[2])
        assert message.endswith("has rank 33, and the limit is 32")


HIGHEST = np.ones((1,) * 32)
PAST_LIMITS = {
    "limit of 1000": [lambda: zt.polygamma(repeated(HUGE), 1001)],
    "limit of 16777216": [lambda: zt.unstack(repeated(2**24 + 1, 2**20))],
    "limit is (rank )?32": [
        lambda: zt.stack([HIGHEST]),
        lambda: zt.expand_dims(HIGHEST),
        lambda: zt.take(HIGHEST, [[0]], axis=0),
        lambda: zt.tensordot(HIGHEST, [1.0], 0),
        lambda: zt.matrix_power(np.eye(1), HIGHEST[0].astype(int)),
        lambda: zt.zeros(range(HUGE)),
        lambda: zt.sum(1.0, axis=range(HUGE)),
    ],
}


def go_past(limit, k):
    PAST_LIMITS[limit][k]()


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_a_limit_is_named_before_anything_is_allocated(capped, limit):
    for k in range(len(PAST_LIMITS[limit])):
        with pytest.raises(ValueError, match=limit):
            capped(go_past, limit, k)


def sums_after_running_out():
    """Fills the memory with results, frees them, and asks for more than any one of them held."""
    kept = []
    with pytest.raises(MemoryError):
        kept.extend(zt.ones(2**23) for _ in itertools.count())
    count = len(kept)
    kept.clear()
    return count, zt.sum(zt.ones((count - 2) * 2**23))


def test_the_library_works_after_memory_has_run_out(capped):
    count, total = capped(sums_after_running_out)
    assert count > 3
    assert total == (count - 2) * 2**23
