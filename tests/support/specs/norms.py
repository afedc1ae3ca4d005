"""The orders that need singular values are in ops/test_norms.py."""

import numpy as np

from .base import Spec, call
from .matrices import in_float64


def vector_norm_calls(make):
    yield call(make(()))
    yield call(make((2, 3)), axis=1, ord=1)
    yield call(make((2, 0)), axis=0, ord=3)
    yield call(make((2, 3)), axis=0, ord=2.5, keepdims=True)
    yield call(make((2, 2, 2), 1, 3), axis=(0, 2), ord=-1.5)
    yield call(make((0, 3)), axis=1)
    yield call(make((4,)), ord=np.inf)
    yield call(make((4,)), ord=0)


def matrix_norm_calls(make):
    yield call(make((2, 3)))
    yield call(make((0, 3, 2)), ord=1)
    yield call(make((2, 3, 2)), ord=-1, keepdims=True)
    yield call(make((3, 2)), ord=np.inf)
    yield call(make((3, 0)), ord=np.inf)


def norm_calls(make):
    yield call(make((2, 1, 2)))
    yield call(make((3, 0)), axis=0)
    yield call(make((2, 3, 2)), ord=1, axis=(2, 0))
    yield call(make((2, 3)), ord=-np.inf, axis=-1, keepdims=True)


SPECS = [
    Spec(f"linalg.{name}", in_float64(getattr(np.linalg, name)), calls, ulps=8, layout_exact=False)
    for name, calls in [
        ("vector_norm", vector_norm_calls),
        ("matrix_norm", matrix_norm_calls),
        ("norm", norm_calls),
    ]
]
