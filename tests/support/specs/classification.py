import numpy as np

from .base import call
from .losses import layer, reduce


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def classes_last(x):
    return np.moveaxis(x, min(x.ndim - 1, 1), -1)


def loss_of(logs, target, weight=1.0, ignore_index=-100, label_smoothing=0.0, **options):
    counts, count = True, None
    if target.dtype.kind in "iu":
        counts = target != ignore_index
        target = (target[..., None] == np.arange(logs.shape[-1])) & counts[..., None]
        count = np.sum(target * weight)
    else:
        target = classes_last(target)
    smooth = (1 - label_smoothing) * target + label_smoothing / max(logs.shape[-1], 1)
    return reduce(counts * np.sum(smooth * weight * -logs, -1), count=count, **options)


def cross_entropy(x, *others, **options):
    return loss_of(log_softmax(classes_last(x)), *others, **options)


def nll_loss(x, *others, **options):
    return loss_of(classes_last(x), *others, **options)


def labels(make, shape, classes):
    return np.asarray(make.rng.integers(0, classes, shape))


def index_calls(make):
    yield call(make((3,), -3, 0), labels(make, (), 3))
    yield call(make((3, 37), -3, 0), labels(make, (3,), 37), reduction="none")
    yield call(make((2, 3, 4), -3, 0), labels(make, (2, 4), 3), make((3,), 1, 2), ignore_index=1)
    yield call(make((0, 3)), labels(make, (0,), 3), make((3,), 1, 2), empty=0)
    yield call(make((2, 0)), np.full(2, -100), reduction="sum")
    yield call(make((2, 3, 0)), labels(make, (2, 0), 3), reduction="none")


def entropy_calls(make):
    yield from index_calls(make)
    yield call(make((4, 3)), labels(make, (4,), 3), make((3,), 1, 2), label_smoothing=0.25)
    yield call(make((2, 3, 2)), make((2, 3, 2), 0, 1), make((3,), 1, 2), label_smoothing=0.5)
    yield call(make((0, 3)), make((0, 3)), empty=1)
    yield call(make((2, 70)), labels(make, (2,), 70), label_smoothing=0.25)
    yield call(make((2, 3, 9)), labels(make, (2, 9), 3), label_smoothing=0.25, ignore_index=0)


def large_calls(make):
    yield call(make((90, 1500)), labels(make, (90,), 1500), label_smoothing=0.1, reduction="none")
    yield call(make((7001, 11)), labels(make, (7001,), 11), reduction="none")
    yield call(make((3, 21, 1501)), make((3, 21, 1501), 0, 1), reduction="none")


SPECS = [
    layer(
        "cross_entropy",
        cross_entropy,
        entropy_calls,
        large_calls=large_calls,
        emulates_large_calls=False,
    ),
    layer("nll_loss", nll_loss, index_calls),
]
