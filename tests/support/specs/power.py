import numpy as np

from support import FLOATS, INEXACT, in_double

from .base import elementwise, floating


def power(x, y):
    dtype = np.result_type(x, y)
    if dtype not in INEXACT:
        return np.power(x, y)
    return np.asarray(np.power(in_double(x), in_double(y))).astype(dtype)


def ldexp(x, y):
    dtype = np.result_type(x, y) if y.dtype in FLOATS else x.dtype
    value = x.astype("float64") * np.exp2(y.astype("float64"))
    return np.asarray(value).astype(dtype if dtype in FLOATS else "float64")


SPECS = [
    elementwise("pow", power, (0.2, 5), (0, 4), ulps=4),
    elementwise("ldexp", ldexp, (-9, 9), (-6, 6), ulps=4),
    floating("sqrt", np.sqrt, (0.1, 9), ulps=0),
    floating("rsqrt", lambda x: 1 / np.sqrt(x), (0.1, 9), ulps=2),
    floating("reciprocal", lambda x: 1 / x, (0.1, 9), ulps=0),
    floating("hypot", np.hypot, (-9, 9), (-9, 9), ulps=2),
]
