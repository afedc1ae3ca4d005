import numpy as np

from support import BOOL, FLOAT64, FLOATS, HALVES, INEXACT, INTEGERS, in_double, rounded_like

from .base import SHAPES, Spec, call, elementwise, floating

ANY, POSITIVE = (-9, 9), (0.5, 9)
NUMBERS = INTEGERS + FLOATS


def like_numpy(names, *domains, **options):
    return [elementwise(name, getattr(np, name), *domains, **options) for name in names.split()]


def rounded(x, decimals=0):
    """In the precision that the op works in, which for the 16-bit floats is not NumPy's."""
    if x.dtype.kind == "b":
        return x
    wide = x.astype("float32") if x.dtype in HALVES else x
    return np.asarray(np.round(wide, decimals)).astype(x.dtype)


def angle(x, deg=False):
    return rounded_like(np.angle(in_double(x), deg), x.dtype if x.dtype in INEXACT else FLOAT64)


def angle_calls(make):
    return [*(call(make(shape)) for shape in SHAPES), call(make((5,)), deg=True)]


def clip(x, low, high):
    return np.minimum(np.maximum(x, low), high)


def astype_calls(make):
    for shape in SHAPES:
        yield call(make(shape), dtype="float64")
    for dtype in BOOL + NUMBERS:
        if dtype not in FLOATS or make.dtype != "float64":  # finite differences cannot see through
            yield call(make((37,), 0, 100), dtype=dtype)


def where_calls(make):
    for shapes in [((), (), ()), ((3, 5),) * 3, ((3, 1), (4,), ()), ((0, 1), (3,), (1, 3))]:
        yield call(np.asarray(make(shapes[0]) > 0), make(shapes[1]), make(shapes[2]))
    yield call(make((3, 1)) > 0, make((3, 0)), make((3, 1)))


SPECS = [
    *like_numpy("add multiply maximum minimum", ANY, ANY),
    *like_numpy("subtract", ANY, ANY, dtypes=NUMBERS),
    *like_numpy("remainder floor_divide", ANY, POSITIVE),
    *like_numpy(
        "abs real imag square floor ceil trunc isnan isinf isfinite signbit logical_not", ANY
    ),
    *like_numpy("negative sign", ANY, dtypes=NUMBERS),
    *like_numpy("equal not_equal less less_equal greater greater_equal", (-2, 2), (-2, 2)),
    *like_numpy("logical_and logical_or logical_xor", (-1, 1), (-1, 1)),
    *like_numpy("bitwise_not", (-100, 100), dtypes=BOOL + INTEGERS),
    *like_numpy("bitwise_and bitwise_or bitwise_xor", ANY, ANY, dtypes=BOOL + INTEGERS),
    *like_numpy("bitwise_left_shift bitwise_right_shift", ANY, (-1, 66), dtypes=BOOL + INTEGERS),
    floating("divide", np.divide, ANY, POSITIVE, ulps=0),
    elementwise("conj", lambda x: np.conj(x).astype(x.dtype), ANY),
    Spec("angle", angle, angle_calls, ulps=2),
    floating("copysign", np.copysign, ANY, ANY, ulps=0),
    elementwise("round", rounded, (-99, 99), variants=({}, {"decimals": 1}, {"decimals": -1})),
    elementwise("clip", clip, ANY, (-9, 2), (-2, 9)),
    Spec("where", np.where, where_calls),
    Spec(
        "astype",
        lambda x, dtype: x.astype(dtype),
        astype_calls,
        lambda make: [call(make((200_001,)), dtype="float16")],
    ),
]
