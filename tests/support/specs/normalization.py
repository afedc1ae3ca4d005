import numpy as np

from .base import call
from .losses import layer


def average(x, axes):
    return x.sum(axes, keepdims=True) / max(np.prod([x.shape[axis] for axis in axes]), 1)


def standardized(x, axes, eps):
    deviations = x - average(x, axes)
    return deviations / np.sqrt(average(deviations**2, axes) + eps)


def by_channel(vector, x, default):
    return default if vector is None else vector.reshape(vector.shape + (1,) * (x.ndim - 2))


def layer_norm(x, weight=1, bias=0, *, normalized_shape, eps=1e-5):
    return standardized(x, tuple(range(-np.size(normalized_shape), 0)), eps) * weight + bias


def rms_norm(x, weight=1, *, normalized_shape, eps):
    return x / np.sqrt(average(x**2, tuple(range(-np.size(normalized_shape), 0))) + eps) * weight


def group_norm(x, weight=None, bias=None, *, num_groups, eps=1e-5):
    groups = x.reshape(len(x), num_groups, np.prod(x.shape[1:]) // num_groups)
    y = standardized(groups, (2,), eps).reshape(x.shape)
    return y * by_channel(weight, x, 1) + by_channel(bias, x, 0)


def channel_norm(x, mean, variance, weight, bias, axes, measures, momentum=0.1, eps=1e-5):
    if measures:
        y = standardized(x, axes, eps)
    else:
        y = (x - by_channel(mean, x, 0)) / np.sqrt(by_channel(variance, x, 0) + eps)
    y = y * by_channel(weight, x, 1) + by_channel(bias, x, 0)
    if mean is None or not measures:
        return y
    if x.size == 0:
        return y, mean, variance
    own = x.mean(axes, keepdims=True), x.var(axes, ddof=1, keepdims=True)
    pairs = zip((mean, variance), own, strict=True)
    return y, *((1 - momentum) * old + momentum * new.mean(0).ravel() for old, new in pairs)


def batch_norm(x, mean, variance, weight=None, bias=None, *, training=False, **options):
    axes = (0, *range(2, x.ndim))
    return channel_norm(x, mean, variance, weight, bias, axes, training, **options)


def instance_norm(x, mean=None, var=None, weight=None, bias=None, use_input_stats=True, **options):
    axes = tuple(range(2, x.ndim))
    return channel_norm(x, mean, var, weight, bias, axes, use_input_stats, **options)


def normalize(x, p=2, dim=1, eps=1e-12):
    return x / np.maximum(np.sum(abs(x) ** p, dim, keepdims=True) ** (1 / p), eps)


def over_last_axes(count, **options):
    def calls(make):
        yield call(make((5,)), normalized_shape=5, **options)
        for shape, last in [((3, 37), 1), ((2, 2, 3), 2), ((0, 3), 1), ((2, 0), 1)]:
            weights = [make(shape[-last:]) for _ in range(count)]
            yield call(make(shape), *weights, normalized_shape=shape[-last:], **options)

    def large_calls(make):
        weights = [make((1100,)) for _ in range(count)]
        yield call(make((131, 1100)), *weights, normalized_shape=1100, **options)

    return {"calls": calls, "large_calls": large_calls, "emulates_large_calls": False}


def group_calls(make):
    yield call(make((2, 6)), num_groups=2)
    for shape in [(2, 4, 3, 3), (0, 4, 3), (2, 0, 3), (2, 4, 0)]:
        yield call(make(shape), make(shape[1:2]), make(shape[1:2]), num_groups=2, eps=0.1)


def with_statistics(make, shape):
    channels = shape[1:2]
    return make(shape), make(channels), make(channels, 1, 2), make(channels), make(channels)


def batch_calls(make):
    yield call(make((5, 2)), None, None, training=True)
    yield call(*with_statistics(make, (2, 3, 2)))
    for shape in [(2, 2, 3, 6), (0, 3), (2, 0, 3), (2, 3, 0)]:
        yield call(*with_statistics(make, shape), training=True, momentum=0.25)


def instance_calls(make):
    yield call(make((2, 2, 5)))
    yield call(*with_statistics(make, (2, 3, 2)), use_input_stats=False)
    for shape in [(2, 2, 2, 3), (0, 3, 2), (2, 3, 0)]:
        yield call(*with_statistics(make, shape))


def normalize_calls(make):
    yield call(make((2, 5)))
    yield call(make((2, 2, 3)), dim=(1, 2), eps=20.0)
    yield call(make((2, 3, 2)))
    yield call(make((3, 2)), p=3, dim=0)
    yield call(make((0, 3)))
    yield call(make((2, 0, 3)), p=1)


IMAGES = (9, 12, 33, 35)

SPECS = [
    layer("layer_norm", layer_norm, **over_last_axes(2)),
    layer("rms_norm", rms_norm, **over_last_axes(1, eps=0.01)),
    layer(
        "group_norm",
        group_norm,
        group_calls,
        large_calls=lambda make: [call(make(IMAGES), make((12,)), make((12,)), num_groups=4)],
        emulates_large_calls=False,
    ),
    layer(
        "batch_norm",
        batch_norm,
        batch_calls,
        large_calls=lambda make: [call(*with_statistics(make, IMAGES), training=True)],
        emulates_large_calls=False,
    ),
    layer("instance_norm", instance_norm, instance_calls),
    layer("normalize", normalize, normalize_calls),
]
