import numpy as np

from support import COMPLEX, FLOATS, REALS

from .base import SHAPES, Spec, call

MATRICES = [shape for shape in SHAPES if len(shape) >= 2]


def moving(name, reference, calls, large_calls=lambda make: (), **options):
    """The spec of an op that only moves elements, and so takes every dtype."""
    return Spec(name, reference, calls, large_calls, dtypes=REALS + COMPLEX, **options)


def on_shapes(parameter_sets, shapes=SHAPES):
    """Calls on each shape, with each of the sets of parameters that a function of it gives."""
    return lambda make: [
        call(make(shape), **parameters) for shape in shapes for parameters in parameter_sets(shape)
    ]


def each_axis(shape):
    return [{"axis": axis} for axis in range(-1, len(shape) - 1)]


def stack_calls(make):
    for shape in SHAPES:
        for axis in range(-1, len(shape)):
            yield call([make(shape) for _ in range(3)], axis=axis)
    yield call([make((2, 3))], axis=1)


def concat_calls(make):
    for shape in SHAPES[1:]:
        for axis in range(len(shape)):
            sides = [(*shape[:axis], length, *shape[axis + 1 :]) for length in (shape[axis], 0, 2)]
            yield call([make(side) for side in sides], axis=axis)
    yield call([make(shape) for shape in SHAPES], axis=None)


def large_unstack_calls(make):
    x = make((37, 61, 67))
    return [call(x, axis=axis) for axis in range(3)] + [call(make((50_001, 3)), axis=1)]


def large_stack_calls(make):
    return [call([make((61, 67)) for _ in range(37)], axis=axis) for axis in range(3)]


def large_concat_calls(make):
    yield call([make((length,)) for length in (70_001, 1, 0, 90_000)])
    yield call([make((2001, width)) for width in (1, 1, 70, 3, 1, 12)], axis=1)


def rolls(shape):
    every_axis = {"shift": tuple(range(1, len(shape) + 1)), "axis": tuple(range(len(shape)))}
    return [{"shift": -2}, *[every_axis] * bool(shape)]


def large_roll_calls(make):
    return [call(make((401, 503)), shift=(7, -90), axis=axis) for axis in (None, (0, 1))]


def triangle(name):
    return moving(
        name,
        getattr(np, name),
        on_shapes(lambda _: [{"k": k} for k in (0, 1, -2)], SHAPES[1:]),
        lambda make: [call(make((3, 201, 303)), k=5)],
        layout_exact=False,
    )


def trace(x, offset):
    if x.dtype not in FLOATS:
        return np.linalg.trace(x, offset=offset)
    return np.linalg.trace(x.astype("float64"), offset=offset).astype(x.dtype)


def filling(name):
    value = {"fill_value": 3} if name.startswith("full") else {}
    if name.endswith("like"):
        return moving(name, getattr(np, name), on_shapes(lambda shape: [value]))
    return moving(
        name,
        getattr(np, name),
        lambda make: [call(shape=shape, **value, dtype=make.dtype) for shape in SHAPES],
        lambda make: [call(shape=(301, 1003), **value, dtype=make.dtype)],
    )


def eye_calls(make):
    for n_rows, n_cols, k in [(3, None, 0), (2, 5, 1), (5, 2, -4), (0, 3, 0), (3, 0, 0), (2, 2, 7)]:
        yield call(n_rows=n_rows, n_cols=n_cols, k=k, dtype=make.dtype)


def arange_calls(make):
    for start, stop, step in [(0, 0, 1), (3, 1, 1), (0, 2, 1), (1, 90, 7), (9, 0.5, -1.25)]:
        if make.dtype != bool or stop <= 2 >= start:
            yield call(start=start, stop=stop, step=step, dtype=make.dtype)


def arange(start, stop, step, dtype):
    return np.arange(start, stop, step, dtype=dtype)


SPECS = [
    moving("unstack", np.unstack, on_shapes(each_axis), large_unstack_calls),
    moving("stack", np.stack, stack_calls, large_stack_calls),
    moving("concat", np.concat, concat_calls, large_concat_calls),
    moving(
        "reshape",
        np.reshape,
        on_shapes(lambda shape: [{"shape": new} for new in (shape[::-1], -1, (1, *shape))]),
    ),
    moving(
        "permute_dims",
        np.permute_dims,
        on_shapes(lambda shape: [{}, {"axes": tuple(range(-1, len(shape) - 1))}]),
    ),
    moving(
        "moveaxis", np.moveaxis, on_shapes(lambda _: [{"source": 0, "destination": -1}], SHAPES[1:])
    ),
    moving("expand_dims", np.expand_dims, on_shapes(lambda _: [{"axis": 0}, {"axis": (-1, 0)}])),
    moving("squeeze", np.squeeze, on_shapes(lambda _: [{}], [*SHAPES, (1, 3, 1), (1, 0, 1)])),
    moving("flip", np.flip, on_shapes(lambda shape: [{}, *each_axis(shape)])),
    moving(
        "broadcast_to",
        np.broadcast_to,
        on_shapes(lambda shape: [{"shape": (*more, *shape)} for more in ((), (0,), (2, 3))]),
        layout_exact=False,
    ),
    moving(
        "linalg.diagonal",
        np.linalg.diagonal,
        on_shapes(lambda _: [{"offset": offset} for offset in (0, 2, -1, 9)], MATRICES),
    ),
    moving("roll", np.roll, on_shapes(rolls), large_roll_calls),
    moving(
        "tile",
        lambda x, repetitions: np.tile(x, repetitions),
        on_shapes(lambda _: [{"repetitions": counts} for counts in (2, (3, 1), (0, 2), ())]),
        lambda make: [call(make((51, 70)), repetitions=(5, 9))],
        layout_exact=False,
    ),
    *map(triangle, ["tril", "triu"]),
    Spec(
        "linalg.trace",
        trace,
        on_shapes(lambda _: [{"offset": offset} for offset in (0, 2, -1, 9)], MATRICES),
        ulps=4,
        layout_exact=False,
    ),
    *map(filling, ["full", "zeros", "ones", "full_like", "zeros_like", "ones_like"]),
    moving("eye", lambda n_rows, n_cols, **rest: np.eye(n_rows, n_cols, **rest), eye_calls),
    moving(
        "arange",
        arange,
        arange_calls,
        lambda make: [call(start=0.3, stop=3e4, step=0.1, dtype=make.dtype)],
    ),
]
