"""Holds the reductions to their bounds in ULP, against exact arithmetic. `-s` prints the errors."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64"])


def assert_within(bound, got, exact, scale=None):
    """In ULP of each exact value, or of `scale` where that is a difference's largest term."""
    exact = np.ravel(exact)
    sizes = np.abs(np.array(exact if scale is None else scale, "float64")).astype(got.dtype)
    errors = [type(e)(float(g)) - e for g, e in zip(np.ravel(got), exact, strict=True)]
    units = np.spacing(sizes).astype("float64").ravel()
    worst = np.max([float(abs(e) / type(e)(u)) for e, u in zip(errors, units, strict=True)])
    print(f"{worst:.2f} ULP")
    assert worst <= bound


def exact_sum(row):
    values = row.astype("float64").tolist()
    rounded = math.fsum(values)
    return Fraction(rounded) + Fraction(math.fsum([*values, -rounded]))


def in_both_layouts(op, rows, *douts):
    """The op's result for each row, with the rows along the lanes and across them."""
    yield op(*douts, rows, axis=1)
    yield op(*(dout.T for dout in douts), np.ascontiguousarray(rows.T), axis=0).T


@pytest.mark.parametrize("shape", [(200, 7), (100, 100), (10, 20_011), (1, 500_003)])
def test_sums_and_means(lib, dtype, shape, rng):
    rows = rng.lognormal(0, 3, shape).astype(dtype)
    rows[0] = 0.1  # whose rounding errors all fall the same way
    sums = [exact_sum(row) for row in rows]
    bound = 0.51 if dtype == "float32" else 3.5
    for got in in_both_layouts(lib.sum, rows):
        assert_within(bound, got, sums)
    for got in in_both_layouts(lib.mean, rows):
        assert_within(bound, got, [total / shape[1] for total in sums])
    for got in in_both_layouts(lib.cumulative_sum, rows):
        assert_within(bound, got[:, -1], sums)


@pytest.mark.parametrize("mean", [0, 1e6])
def test_variances(lib, dtype, mean, rng):
    rows = rng.normal(mean, 1, (30, 90)).astype(dtype)
    exact = np.vectorize(Fraction)(rows.astype("float64"))
    variances = ((exact - exact.sum(1, keepdims=True) / 90) ** 2).sum(1) / 90
    for got in in_both_layouts(lib.var, rows):
        assert_within(0.51 if dtype == "float32" else 4, got, variances)


@pytest.fixture
def logits(dtype, rng):
    """Rows from level ones to some whose lesser weights are subnormal, and their exact softmax."""
    widest = -np.log(np.finfo(dtype).smallest_subnormal) / 3
    rows = rng.normal(size=(24, 70)) * np.geomspace(0.1, widest, 24)[:, None]
    rows = (rows + rng.choice([0, -30, 1000], (24, 1))).astype(dtype)
    rows[-1, 0] = rows[-1].max() + widest
    with mpmath.workprec(1300):
        exact = np.vectorize(mpmath.mpf)(rows.astype("float64"))
        with mpmath.workprec(100):
            weights = np.vectorize(mpmath.exp)(exact - exact.max(1, keepdims=True))
        yield rows, exact, weights / weights.sum(1, keepdims=True)


def test_softmaxes(lib, logits):
    rows, exact, p = logits
    logs = np.vectorize(mpmath.log)(p)
    totals = (exact - logs)[:, 0]
    for got in in_both_layouts(lib.softmax, rows):
        assert_within(4, got, p)
    for got in in_both_layouts(lib.log_softmax, rows):
        assert_within(4, got, logs)
    for got in in_both_layouts(lib.logsumexp, rows):
        assert_within(4, got, totals, np.maximum(abs(totals), abs(exact.max(1))))


def test_the_gradients_of_a_confident_prediction_do_not_cancel(lib, logits):
    rows, _, p = logits
    chosen = (rows == rows.max(1, keepdims=True)).astype(rows.dtype)
    whole = chosen.astype(int).astype(object)
    for got in in_both_layouts(lib.backward.log_softmax, rows, chosen):
        assert_within(8, got, whole - p)
    for got in in_both_layouts(lib.backward.softmax, rows, chosen):
        assert_within(8, got, p * (whole - (p * whole).sum(1, keepdims=True)))


def test_logsumexp_keeps_a_tiny_rest(lib, dtype):
    with mpmath.workprec(100):
        assert_within(2, lib.logsumexp(np.array([0, -50], dtype)), [mpmath.log1p(mpmath.exp(-50))])
