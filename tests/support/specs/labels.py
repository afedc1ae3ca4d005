"""zt.nn's embeddings and gates."""

import numpy as np
from scipy.special import expit

from support import INTEGERS

from .base import Spec, call
from .losses import layer


def embedding(labels, weight, max_norm=np.inf):
    norms = np.linalg.norm(weight, axis=1, keepdims=True)
    return (weight / np.maximum(norms / max_norm, 1))[labels]


def embedding_calls(make):
    yield call(np.array([[2, 0], [2, 1]]), make((4, 2)))
    yield call(np.array(1), make((2, 3)))
    yield call(np.array([0, 1, 2, 0], "uint8"), make((3, 2)), max_norm=2.5)
    yield call(np.zeros((0, 4), int), make((2, 3)))
    yield call(np.zeros(0, int), make((0, 3)))
    yield call(np.array([1]), make((2, 0)))


def one_hot_calls(make):
    return [call(make(shape, 0, 2), num_classes=3) for shape in [(2, 3), (), (0,), (2, 0)]]


def prelu(x, weight):
    return np.where(x > 0, x, x * weight.reshape(weight.shape + (1,) * (x.ndim - 2)))


def prelu_calls(make):
    for shapes in [((), ()), ((2, 3, 2), (3,)), ((5,), (1,)), ((0, 2, 3), (2,)), ((2, 0), (0,))]:
        yield call(*map(make, shapes))


def glu(x, dim=-1):
    value, gate = np.split(x, 2, dim)
    return value * expit(gate)


def glu_calls(make):
    yield call(make((3, 4)))
    yield call(make((2, 3)), dim=0)
    yield call(make((0, 2)))
    yield call(make((3, 0)))


SPECS = [
    layer("embedding", embedding, embedding_calls),
    Spec(
        "nn.one_hot",
        lambda labels, num_classes: np.eye(num_classes, dtype="int64")[labels],
        one_hot_calls,
        dtypes=INTEGERS,
    ),
    layer("prelu", prelu, prelu_calls),
    layer("glu", glu, glu_calls),
]
