"""Ops whose results have more elements than their operands, or other ones."""

import numpy as np

from support import COMPLEX, FLOATS, REALS, in_double

from .base import Spec, call
from .contractions import exactly
from .matrices import floating_dtype


def repeat_calls(make):
    yield call(make(()), repeats=2)
    yield call(make((2, 3)), repeats=2, axis=0)
    yield call(make((0, 3)), repeats=2, axis=1)
    yield call(make((2, 3)), repeats=[2, 0, 1], axis=-1)
    yield call(make((2, 2)), repeats=[0, 1, 3, 0])
    yield call(make((3,)), repeats=0)


def pad_calls(make):
    yield call(make((2, 2)), pad_width=((1, 0), (1, 2)), constant_values=(1, 2))
    yield call(make((0, 3)), pad_width=((0, 0), (1, 2)), mode="edge")
    yield call(make((3,)), pad_width=(5, 2), mode="reflect")
    yield call(make((2, 2)), pad_width=1, mode="linear_ramp", end_values=2)
    yield call(make((2, 0)), pad_width=1)
    yield call(make((3,)), pad_width=(1, 4), mode="wrap")
    yield call(make((4,)), pad_width=1, mode="mean", stat_length=(2, 9))


def window_calls(make):
    yield call(make((4,)), window_shape=2)
    yield call(make((0, 5)), window_shape=2, axis=1)
    yield call(make((3,)), window_shape=0)
    yield call(make((3, 4)), window_shape=(2, 3))


def linspace(start, stop, num, axis=0, endpoint=True):
    """One ramp at a time, since NumPy rounds all of them otherwise if one is flat."""
    ends = np.broadcast(start, stop)
    ramps = [np.linspace(in_double(a), in_double(b), num, endpoint) for a, b in ends]
    values = np.moveaxis(np.reshape(ramps, (*ends.shape, num)), -1, axis)
    return values.astype(floating_dtype(start, stop))


def linspace_calls(make):
    yield call(make(()), make(()), num=5)
    yield call(make((0, 3)), make(()), num=2)
    yield call(make((2,)), make(()), num=0)
    yield call(make((2, 1)), make((2,)), num=3, endpoint=False, axis=-1)
    yield call(make(()), make((2,)), num=1)


def scatter_add(x, indices, values, axis=-1):
    key = [*np.indices(x.shape, sparse=True)]
    key[axis] = indices
    total = x.astype("float64" if x.dtype in FLOATS else x.dtype)
    np.add.at(total, tuple(key), values.astype(total.dtype))
    return total.astype(x.dtype)


def scatter_add_calls(make):
    for shape, axis, index_shape, value_shape in [
        ((3,), -1, (5,), (5,)),
        ((2, 3), 0, (4, 1), (3,)),
        ((2, 3), 1, (2, 0), (2, 0)),
        ((0, 3), 1, (0, 2), ()),
    ]:
        indices = make.rng.integers(-shape[axis], shape[axis], index_shape)
        yield call(make(shape), indices, make(value_shape), axis=axis)


def bincount(x, weights, minlength=0):
    return np.bincount(x, weights.astype("float64"), minlength).astype("float64")


def bincount_calls(make):
    for count, minlength in [(5, 4), (0, 0), (0, 2), (3, 6)]:
        yield call(make.rng.integers(0, 4, count), make((count,)), minlength=minlength)


SPECS = [
    Spec("repeat", np.repeat, repeat_calls, dtypes=REALS + COMPLEX, layout_exact=False),
    Spec("pad", exactly(np.pad), pad_calls, ulps=2, layout_exact=False),
    Spec(
        "sliding_window_view",
        np.lib.stride_tricks.sliding_window_view,
        window_calls,
        dtypes=REALS + COMPLEX,
    ),
    Spec("linspace", linspace, linspace_calls, layout_exact=False),
    Spec("scatter_add", scatter_add, scatter_add_calls, ulps=2, layout_exact=False),
    Spec("bincount", bincount, bincount_calls, ulps=2, has_lengths_from_data=True),
]
