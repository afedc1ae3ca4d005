import warnings

import numpy as np
import scipy.special

from support import INEXACT, in_double, rounded_like

from .base import Spec, call

SINGLE_AXES = [
    ((), None),
    ((1,), 0),
    ((7,), None),
    ((70,), -1),
    ((3, 5), 0),
    ((5, 19), 1),
    ((21, 19), 0),
    ((2, 9, 4), 1),
    ((0, 3), 1),
    ((3, 0), 0),
    ((2, 0, 4), 2),
]
SEVERAL_AXES = [((3, 5), None), ((2, 3), ()), ((3, 4, 5), (0, 2)), ((2, 3, 9), (-1, 1))]
EMPTY_AXES = [((0,), None), ((0, 3), 0), ((2, 0), 1), ((0, 0), 1)]
LARGE = [((100_001,), 0), ((1200, 70), 0), ((1200, 70), 1)]


def in_higher_precision(formula, counts_as_float=False):
    """`formula` on long doubles, rounded to the dtype that it gives x."""

    def reference(x, empty=None, **parameters):
        x = x.astype("float64") if counts_as_float and x.dtype not in INEXACT else x
        dtype = np.dtype(parameters.get("dtype") or x.dtype)
        if dtype not in INEXACT:
            return formula(x, **parameters)
        parameters.pop("dtype", None)
        exact = in_double(x.astype(dtype)) * np.longdouble(1)
        with warnings.catch_warnings(action="ignore"):
            result = in_double(formula(exact, **parameters))
            filled = result if x.size or empty is None else np.full_like(result, empty)
            return rounded_like(filled, dtype)

    return reference


def picking(formula):
    def reference(x, empty=None, **parameters):
        if x.size or empty is None:
            return formula(x, **parameters)
        dtype = formula(np.ones(1, x.dtype)).dtype
        return np.full(np.sum(x, **parameters).shape, empty, dtype)

    return reference


def logsumexp(x, axis=None, keepdims=False):
    return np.log(np.sum(np.exp(x), axis, keepdims=keepdims))


def unless_empty(formula):
    return lambda x, axis=-1: formula(x, axis) if x.size else x


def reduction(name, reference, cases, *variants, domain=(0.5, 3), nothing=None, **options):
    """`nothing` holds the parameters that the op needs to reduce no elements."""

    def calls(make):
        for shape, axis in cases:
            yield call(make(shape, *domain), axis=axis)
        for shape, axis in EMPTY_AXES:
            yield call(make(shape), axis=axis, **(nothing or {}))
        for parameters in variants:
            yield call(make((4, 3, 10), *domain), axis=1, **parameters)
            yield call(make((4, 0), *domain), axis=1, **(nothing or {}) | parameters)

    def large_calls(make):
        for shape, axis in LARGE:
            yield call(make(shape, *((0.99, 1.01) if name == "prod" else domain)), axis=axis)

    return Spec(name, reference, calls, large_calls, layout_exact=False, **options)


def rounding(name, formula, *variants, counts_as_float=True, cases=None, ulps=4, **options):
    reference = in_higher_precision(formula, counts_as_float)
    cases = cases or SINGLE_AXES + SEVERAL_AXES
    return reduction(name, reference, cases, *variants, ulps=ulps, **options)


KEEP, WIDE, EMPTY = {"keepdims": True}, {"dtype": "float64"}, {"empty": 1}
SPREADS = KEEP, WIDE, EMPTY, {"correction": 1}, {"ddof": 0.5}
INITIAL = {"include_initial": True}

SPECS = [
    rounding("sum", np.sum, KEEP, WIDE, counts_as_float=False),
    rounding("prod", np.prod, KEEP, WIDE, counts_as_float=False, domain=(0.5, 1.5), ulps=400),
    rounding("mean", np.mean, KEEP, WIDE, EMPTY),
    rounding("var", np.var, *SPREADS),
    rounding("std", np.std, *SPREADS),
    rounding("logsumexp", logsumexp, KEEP, domain=(-3, 3)),
    rounding("softmax", unless_empty(scipy.special.softmax), domain=(-3, 3), ulps=8),
    rounding("log_softmax", unless_empty(scipy.special.log_softmax), domain=(-3, 3), ulps=8),
    rounding(
        "cumulative_sum", np.cumulative_sum, WIDE, INITIAL, counts_as_float=False, cases=SINGLE_AXES
    ),
    *(
        reduction(name, picking(getattr(np, name)), cases, KEEP, domain=(-99, 99), nothing=EMPTY)
        for names, cases in [
            ("max min", SINGLE_AXES + SEVERAL_AXES),
            ("argmax argmin", SINGLE_AXES),
        ]
        for name in names.split()
    ),
    reduction("any", np.any, SINGLE_AXES + SEVERAL_AXES, KEEP, domain=(0, 1)),
    reduction("all", np.all, SINGLE_AXES + SEVERAL_AXES, KEEP, domain=(0, 9)),
]
