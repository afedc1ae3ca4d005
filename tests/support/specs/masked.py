"""The reductions with `where=`, and those that skip NaN."""

import warnings

import numpy as np

from support import FLOAT32, FLOAT64, FLOATS

from . import reductions
from .base import Spec, call

PLAIN = {spec.name: spec for spec in reductions.SPECS}
DTYPES = (np.dtype("int16"), FLOAT32, FLOAT64)
EXTREMES = ("max", "min", "argmax", "argmin")


def by_rows(name, x, where, axis=None, keepdims=False, **parameters):
    """The plain op's reference on the selected elements of each row, over one axis or all."""
    x, where = np.broadcast_arrays(x, where)
    rows, masks = (np.ravel(y) if axis is None else np.moveaxis(y, axis, -1) for y in (x, where))
    reference = PLAIN[name].reference
    dtype = np.asarray(reference(np.ones(2, x.dtype), **parameters)).dtype
    if "softmax" in name:
        result = np.full(rows.shape, 0 if name == "softmax" else -np.inf, dtype)
        for k in np.ndindex(rows.shape[:-1]):
            result[k][masks[k]] = reference(rows[k][masks[k]])
        return result.reshape(x.shape) if axis is None else np.moveaxis(result, -1, axis)
    result = np.empty(rows.shape[:-1], dtype)
    for k in np.ndindex(result.shape):
        result[k] = reference(rows[k][masks[k]], **parameters)
        if "arg" in name and masks[k].any():
            result[k] = np.flatnonzero(masks[k])[result[k]]
    return result.reshape(np.sum(where, axis, keepdims=keepdims).shape)


def options_for(name):
    return {"empty": 1} if name in (*EXTREMES, "mean", "var", "std") else {}


def masked(name):
    def calls(make):
        where = make.rng.permuted(np.arange(5) < np.array([[0], [3], [5]]), axis=1)
        where = where if name != "log_softmax" else where | True  # whose -inf has no differences
        options = options_for(name)
        yield call(make((3, 5), 0.5, 3), axis=1, where=where, **options)
        yield call(make((3, 0)), axis=1, where=where[:, :0], **options)
        yield call(make((5, 2), 0.5, 3), axis=0, where=where[1][:, None], **options)

    def reference(x, **parameters):
        return by_rows(name, x, **parameters)

    return Spec(name, reference, calls, dtypes=DTYPES, ulps=8, layout_exact=False)


def skipping(name):
    def calls(make):
        x = make((3, 5), 0.5, 3)
        if x.dtype in FLOATS:
            x[[0, 0, 1], [0, 3, 2]] = np.nan
        yield call(x, axis=1)
        yield call(make((0, 3)), axis=1)
        yield call(x, axis=0, keepdims=True)
        yield call(make((2, 0)), axis=1, **options_for(name))
        yield call(make(()))

    def reference(x, empty=None, **parameters):
        if empty is not None:
            return PLAIN[name].reference(x, empty=empty, **parameters)
        with warnings.catch_warnings(action="ignore"):
            return getattr(np, f"nan{name}")(x, **parameters)

    return Spec(f"nan{name}", reference, calls, dtypes=DTYPES, ulps=8, layout_exact=False)


SPECS = [
    *(masked(name) for name in PLAIN if name != "cumulative_sum"),
    *map(skipping, ["sum", "prod", "mean", "var", "std", *EXTREMES]),
]
