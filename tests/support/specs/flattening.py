import math

from .base import Spec, call


def flatten(x, start_axis=0, stop_axis=-1):
    shape = list(x.shape) or [1]
    merged = slice(start_axis, stop_axis % len(shape) + 1)
    shape[merged] = [math.prod(shape[merged])]
    return x.reshape(shape)


def calls(make):
    yield call(make(()))
    yield call(make((2, 3, 2)))
    yield call(make((2, 3, 2, 2)), start_axis=1, stop_axis=-2)
    yield call(make((0, 3, 4)), start_axis=1)
    yield call(make((2, 0, 3)), stop_axis=1)


SPECS = [Spec("flatten", flatten, calls)]
