import functools

import numpy as np

from support import COMPLEX, FLOATS, REALS

from .base import SHAPES, Spec, call

ROWS = SHAPES[1:]


def indices_into(make, length, shape):
    return make.rng.integers(-length, length, shape) if length else np.zeros(0, "int64")


def take_calls(make):
    for shape in SHAPES:
        yield call(make(shape), indices=indices_into(make, np.prod(shape, dtype=int), (5,)))
        for axis, length in enumerate(shape):
            for index_shape in [(), (2, 3), (0,)]:
                yield call(make(shape), indices=indices_into(make, length, index_shape), axis=axis)


def large_take_calls(make):
    for shape, axis, count in [((999,), 0, 50_001), ((99, 70), 0, 3001), ((400, 50, 3), 1, 77)]:
        yield call(make(shape), indices=indices_into(make, shape[axis], (count,)), axis=axis)


def along_call(make, shape, axis, index_shape):
    indices = make.rng.integers(-shape[axis], max(shape[axis], 1), index_shape)
    return call(make(shape), indices=indices, axis=axis)


def take_along_axis_calls(make):
    for shape in ROWS:
        for axis, length in enumerate(shape):
            yield along_call(make, shape, axis, (*shape[:axis], 2 * length, *shape[axis + 1 :]))
    yield along_call(make, (3, 1, 4), 2, (1, 5, 2))
    yield along_call(make, (1, 4), 1, (0, 2))


def large_take_along_axis_calls(make):
    return [along_call(make, (301, 203), axis, (301, 203)) for axis in (0, 1)]


def segment(name, x, ids, num_segments, empty=None):
    """By a loop over the segments, and for floats in long double."""
    is_float, reduce = x.dtype in FLOATS, getattr(np, name)
    dtype = x.dtype if is_float else reduce(np.ones(1, x.dtype)).dtype
    if empty is None and name in ("sum", "mean"):
        empty = 0 if name == "sum" else np.nan
    elif empty is None:
        empty = extremes(dtype)[name == "min"]
    wide = x.astype("float64").astype("longdouble") if is_float else x
    result = np.full((num_segments, *x.shape[1:]), empty, "float64" if is_float else dtype)
    for s in np.unique(ids):
        result[s] = reduce(wide[ids == s], axis=0)
    return result.astype(dtype)


def extremes(dtype):
    if dtype in FLOATS:
        return -np.inf, np.inf
    return (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def segment_spec(name):
    def one_call(make, shape, count, **options):
        ids = make.rng.integers(0, max(count, 1), shape[0])
        return call(make(shape), ids=ids, num_segments=count, **options)

    def calls(make):
        for shape in [*ROWS, (9, 21)]:
            yield one_call(make, shape, 4)
        yield one_call(make, (0, 2), 0)
        if name != "sum":
            yield from (one_call(make, shape, 9, empty=1) for shape in [(0,), (5,), (5, 17)])

    def large_calls(make):
        return [one_call(make, shape, 37) for shape in [(50_001,), (2001, 70), (70, 1100)]]

    ulps = 1 if name in ("sum", "mean") else 0
    return Spec(f"segment_{name}", functools.partial(segment, name), calls, large_calls, ulps=ulps)


def sparse(make, shape):
    x = make(shape)
    return np.where(make.rng.random(shape) < 0.4, x, np.zeros_like(x))


SPECS = [
    Spec("take", np.take, take_calls, large_take_calls, REALS + COMPLEX),
    Spec(
        "take_along_axis",
        np.take_along_axis,
        take_along_axis_calls,
        large_take_along_axis_calls,
        REALS + COMPLEX,
        layout_exact=False,
    ),
    Spec(
        "nonzero",
        np.nonzero,
        lambda make: [call(sparse(make, shape)) for shape in [*ROWS, (131,)]],
        lambda make: [call(sparse(make, shape)) for shape in [(200_003,), (41, 53, 67)]],
        REALS + COMPLEX,
        has_lengths_from_data=True,
    ),
    *map(segment_spec, ["sum", "mean", "max", "min"]),
]
