"""Medians and quantiles: NumPy's methods, extreme values, missing values and derivatives."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from support.tracing import assert_like_eager

NAN, INF, MAX = np.nan, np.inf, np.finfo(float).max
PICKING = ["inverted_cdf", "closest_observation", "lower", "higher", "nearest"]
INTERPOLATING = """linear interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased
averaged_inverted_cdf midpoint""".split()  # noqa: SIM905


@pytest.mark.parametrize("method", PICKING + INTERPOLATING)
def test_each_method_is_numpys(lib, rng, method):
    # Sixteenths land on the steps of the short rows. A few shares of a long row are selected.
    for n, q in [(n, np.arange(17) / 16) for n in (1, 2, 4, 5, 8)] + [(600, [0.0, 0.31, 0.5, 1.0])]:
        for x in (rng.normal(size=(3, n)), rng.integers(0, 9, (3, n))):
            want = np.quantile(x, q, 1, method=method)
            want = want.astype(x.dtype if method in PICKING else float)
            assert_same(lib.quantile(x, q, 1, method=method), want, 4 * (method not in PICKING))


@pytest.mark.parametrize("method", ["linear", "hazen", "nearest", "midpoint"])
@pytest.mark.parametrize("n", [9, 400])
def test_nan_spreads_or_is_skipped_row_by_row(rng, method, n):
    x = rng.normal(size=(4, n))
    x[1, 3] = x[2, ::2] = x[3] = NAN
    q = [0.1, 0.5]
    assert_same(zt.quantile(x, q, 1, method=method), np.quantile(x, q, 1, method=method), 4)
    assert_same(zt.median(x, 1, empty=7), np.median(x, 1))
    want = np.column_stack([np.nanquantile(x[:3], q, 1, method=method), [7, 7]])
    assert_same(zt.nanquantile(x, q, 1, method=method, empty=7), want, 4)
    assert_same(zt.nanmedian(x, 1), [*np.nanmedian(x[:3], 1), NAN] * np.ones(4))


@pytest.mark.parametrize(
    ("x", "q", "want"),
    [
        ([MAX, MAX], 0.5, MAX),
        ([-MAX, MAX], 0.5, 0.0),
        ([-MAX, MAX], 0.75, MAX / 2),
        ([5e-324, 5e-324], 0.5, 5e-324),
        ([INF, INF], 0.5, INF),
        ([1.0, INF], 0.5, INF),
        ([-INF, 1.0], 0.5, -INF),
        ([-INF, INF], 0.5, NAN),
        ([-INF, 1.0, INF], 0.5, 1.0),
        ([-INF, 1.0], 1.0, 1.0),
        ([0.1, 0.1], 0.3, 0.1),
        (np.array([-128, 127], "int8"), 0.5, -0.5),
        ([2**63 - 1, 2**63 - 1], 0.5, 2.0**63),
        ([False, True], 0.5, 0.5),
    ],
)
def test_nothing_overflows_on_the_way(lib, x, q, want):
    np.testing.assert_allclose(lib.quantile(x, q), want, rtol=2e-16 * (q == 0.75))
    if q == 0.5:
        assert_same(lib.median(x), want)


def test_dtypes(lib):
    single = np.ones(3, "float32")
    assert type(lib.median(single)) is type(lib.quantile(single, 0.5)) is np.float32
    assert lib.quantile(single, [0.5]).dtype == np.float64
    assert lib.quantile([2**62 + 1], 0.5, method="lower") == 2**62 + 1
    assert lib.median(np.full(2, 60000, "float16")) == np.float16(60000)


def test_no_elements(lib):
    none = np.ones((2, 0))
    assert_same(lib.median(none, 1), np.full(2, NAN))
    assert_same(lib.quantile(none, [0.5], 1, empty=-1), np.full((1, 2), -1.0))
    assert_same(lib.quantile(none.astype(int), 0.5, 1, method="lower", empty=3), np.full(2, 3))
    assert lib.quantile(np.ones((2, 3)), [], 1).shape == (0, 2)
    assert_same(zt.backward.quantile(1.0, none, 0.5, 1, empty=0), (none, 0.0))
    assert lib.median([4.0], empty=9) == 4


def test_a_program_takes_any_length(rng):
    def f(x, q):
        return zt.value_and_grad(lambda x: zt.median(x, empty=0) + zt.nanquantile(x, q, empty=0))(x)

    program = assert_like_eager(f, rng.normal(size=4), np.float64(0.3))
    for n in (0, 1, 100):
        x = rng.normal(size=n)
        assert_same(program(x, np.float64(0.8)), f(x, 0.8))
    with pytest.raises(ValueError, match="nanquantile: q is out of range"):
        program(x, np.float64(1.5))


def test_derivatives_in_the_elements_and_in_the_share():
    x = np.array([8.0, 0.0, 2.0])
    assert_same(zt.backward.quantile(1.0, x, 0.625), (np.array([0.25, 0, 0.75]), 12.0))
    assert [zt.grad(zt.quantile, 1)(x, q) for q in (0.0, 0.5, 1.0)] == [4, 12, 12]
    assert zt.backward.quantile(1.0, x, 0.3, method="midpoint", wrt=1) == 0
    assert zt.grad(lambda x: zt.grad(zt.quantile, 1)(x, 0.625))(x).tolist() == [2, 0, -2]


def test_a_row_with_nan_has_no_derivative_and_leaves_the_others_alone():
    x = np.array([[3.0, 1.0, 2.0], [3.0, NAN, 2.0]])
    assert zt.grad(lambda x: zt.median(x, 1)[0])(x).tolist() == [[0, 0, 1], [0, 0, 0]]
    assert np.isnan(zt.grad(zt.median)(x[1])).any()
    assert zt.grad(zt.nanmedian)(x[1]).tolist() == [0.5, 0, 0.5]
    assert zt.grad(lambda x: zt.nanmedian(x, empty=0))(np.full(2, NAN)).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: zt.quantile([1.0], 1.5), ValueError, "quantile: q is out of range"),
        (lambda: zt.quantile([], NAN), ValueError, "quantile: q is out of range"),
        (lambda: zt.quantile([1.0], 0.5, method="cubic"), ValueError, "quantile: method must"),
        (lambda: zt.quantile([1j], 0.5), TypeError, "quantile: x must be real"),
        (lambda: zt.quantile([1.0], 0.5j), TypeError, "quantile: q must be real"),
        (lambda: zt.quantile(np.ones(0, int), 0.5, method="lower"), ValueError, "empty="),
        (lambda: zt.quantile([1], 0.5, method="lower", empty=0.5), ValueError, "quantile: .*empty"),
        (lambda: zt.median([1.0], 1), np.exceptions.AxisError, "median: "),
        (lambda: zt.median([[1.0]], (0, 0)), ValueError, "median: "),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
