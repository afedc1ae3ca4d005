import numpy as np

from support import FLOATS

from .base import Spec, call

SHAPES = [((), ()), ((7,), (7,)), ((3, 1), (4,)), ((), (2, 3)), ((3, 1), (3, 0)), ((0, 3), (1,))]


def nextafter(x1, x2):
    dtype = x1.dtype if x1.dtype in FLOATS else "float64"
    return np.nextafter(x1.astype(dtype), x2.astype(dtype))


SPECS = [
    Spec(
        "nextafter",
        nextafter,
        lambda make: [call(make(first), make(second)) for first, second in SHAPES],
    )
]
