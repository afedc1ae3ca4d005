import numpy as np

from support import FLOATS, HALVES

from .base import Spec, call


def widened(x):
    return x.astype("float32") if x.dtype in HALVES else x


def argsort(x, axis=-1, descending=False):
    keys = np.unique(widened(x), return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-keys if descending else keys, axis, stable=True)


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(x, argsort(x, axis, descending), axis)


def sort_calls(make):
    yield call(make((5,)))
    yield call(make((3, 4)), axis=0, descending=True)
    yield call(make((3, 0)))
    yield call(make((2, 3)))
    yield call(make((0, 3)))
    yield call(make(()), axis=None)


def partition_calls(make):
    """Each fixes the whole order, since that within a side depends on the device."""
    yield call(make((3,)), kth=1)
    yield call(make((4, 2)), kth=(0, -2), axis=0)
    yield call(make((3, 0)), kth=0)
    yield call(make((0, 3)), kth=1, axis=-1)
    yield call(make(()), kth=0, axis=None)


def top_k(x, k, axis=-1, largest=True):
    indices = argsort(x, axis, largest).take(np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def top_k_calls(make):
    yield call(make((5,)), k=2)
    yield call(make((3, 0)), k=0)
    yield call(make((0, 3)), k=2)
    yield call(make((4, 2)), k=3, axis=0, largest=False)
    yield call(make(()), k=1, axis=None)


def searchsorted_calls(make):
    yield call(sort(make((5,))), make((2, 3)))
    yield call(sort(make((4,))), make(()), side="right")
    yield call(make((0,)), make((2,)))
    yield call(sort(make((3,)))[[2, 0, 1]], make((4,)), sorter=np.array([1, 2, 0]))
    yield call(sort(make((2,))), make((3, 0)))


def isin_calls(make):
    yield call(make((2, 3)), make((4,)))
    yield call(make(()), make((2, 2)), invert=True)
    yield call(make((2,)), make((0,)))
    yield call(make((3, 0)), make(()))


def unique_spec(name, *fields):
    def reference(x):
        found = np.unique(widened(x), True, True, True, equal_nan=False)
        parts = [x.ravel()[found[1]], *(found[k] for k in fields)]
        return parts if fields else parts[0]

    def calls(make):
        return [call(make(shape)) for shape in [(5,), (), (3, 0), (2, 3)]]

    return Spec(name, reference, calls, has_lengths_from_data=True)


def quantile(x, q, axis=None, keepdims=False, method="linear", empty=np.nan):
    dtype = x.dtype if x.dtype in FLOATS or method == "lower" else "float64"
    if x.size == 0:
        return np.full(np.shape(q) + x.sum(axis, keepdims=keepdims).shape, empty, dtype)
    wide, q = x.astype("float64"), np.asarray(q, "float64")
    return np.quantile(wide, q, axis, method=method, keepdims=keepdims).astype(dtype)


def median(x, **options):
    return quantile(x, 0.5, **options)


def median_calls(make):
    yield call(make((5,)))
    yield call(make(()))
    yield call(make((3, 0)), axis=1, empty=2)
    yield call(make((2, 2, 2)), axis=(0, -1), keepdims=True)
    yield call(make((0, 3)), axis=1)


def quantile_calls(make):
    def shares(shape):
        return np.asarray(make(shape, 0.05, 0.95).clip(0, 1), make.dtype)

    yield call(make((5,)), shares(()))
    yield call(make((4,)), shares((2,)), method="lower")
    yield call(make((3, 0)), shares((2,)), axis=1, empty=2)
    yield call(make((2, 3)), shares((2,)), axis=-1, keepdims=True, method="hazen")
    yield call(make((0, 3)), shares(()), axis=1)


SPECS = [
    Spec("sort", sort, sort_calls),
    Spec("argsort", argsort, sort_calls),
    Spec(
        "partition",
        lambda x, **options: np.partition(widened(x), **options).astype(x.dtype),
        partition_calls,
    ),
    Spec("top_k", top_k, top_k_calls),
    Spec(
        "searchsorted",
        lambda x1, x2, **options: np.searchsorted(widened(x1), widened(x2), **options),
        searchsorted_calls,
    ),
    Spec("isin", np.isin, isin_calls),
    unique_spec("unique_values"),
    unique_spec("unique_inverse", 2),
    unique_spec("unique_counts", 3),
    unique_spec("unique_all", 1, 2, 3),
    Spec("median", median, median_calls, ulps=1),
    Spec("nanmedian", median, median_calls, ulps=1),
    Spec("quantile", quantile, quantile_calls, ulps=1),
    Spec("nanquantile", quantile, quantile_calls, ulps=1),
]
