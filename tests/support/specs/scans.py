import numpy as np

from .base import Spec, call
from .reductions import in_higher_precision

AXES = [((), None), ((7,), None), ((3, 5), 0), ((2, 4, 3), -2), ((0, 3), 1), ((3, 0), -1)]


def accumulating(ufunc):
    def formula(x, axis=None, include_initial=False):
        y = ufunc.accumulate(np.atleast_1d(x), axis or 0)
        if include_initial:
            return np.insert(y, 0, lowest(y.dtype), axis or 0)
        return y

    return formula


def lowest(dtype):
    if dtype.kind == "c":
        return complex(-np.inf, -np.inf)
    return False if dtype.kind == "b" else np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf


def scan(name, reference, domain, *variants, **options):
    def calls(make):
        for shape, axis in AXES:
            yield call(make(shape, *domain), axis=axis)
        for parameters in ({"include_initial": True}, *variants):
            yield call(make((2, 6), *domain), axis=1, **parameters)
        yield call(make((0, 2), *domain), axis=0, include_initial=True)

    def large_calls(make):
        yield call(make((30, 700), *domain), axis=0)

    return Spec(name, reference, calls, large_calls, **options)


SPECS = [
    scan(
        "cumulative_prod",
        in_higher_precision(np.cumulative_prod),
        (-2, 2),
        {"dtype": "float64"},
        ulps=8,
    ),
    scan("cumulative_max", accumulating(np.maximum), (-9, 9)),
    scan(
        "cumulative_logsumexp",
        in_higher_precision(accumulating(np.logaddexp), counts_as_float=True),
        (-3, 3),
        ulps=4,
    ),
]
