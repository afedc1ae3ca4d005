"""The sorts, scans, convolutions and Fourier transforms of the device, against the CPU's."""

import ctypes

import numpy as np
import pytest

import ztensor as zt
from support import assert_same, map_arrays
from support.on_device import to_host
from support.tracing import exact

pytestmark = pytest.mark.usefixtures("cuda")

inf, nan = np.inf, np.nan


def on_cuda(item):
    return map_arrays(lambda x: zt.tensor(x, device="cuda"), item)


def on_both(f, *arrays):
    got = f(*on_cuda(arrays))
    assert {y.device for y in (got if isinstance(got, tuple) else [got])} == {"cuda"}
    return to_host(got), to_host(f(*map(zt.tensor, arrays)))


def normal(rng, shape, dtype):
    x = 3 * rng.normal(size=shape)
    x = x + 3j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else x
    return x > 4 if dtype == "bool" else x.astype(dtype)


@pytest.mark.parametrize("op", [zt.sort, zt.argsort, zt.cumulative_prod, zt.fft.fft, zt.fft.irfft])
def test_a_result_is_in_c_order_along_any_axis(op):
    x = zt.ones((3, 4, 5), device="cuda").mT
    for axis in range(3):
        assert op(x, axis=axis).numpy().flags.c_contiguous


# Sorting and searching


@pytest.mark.parametrize("shape", [(300, 1), (90, 100), (2, 256), (257,), (9, 257)], ids=str)
@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_rows_on_both_sides_of_a_blocks_length(rng, shape, dtype):
    x = normal(rng, shape, dtype)
    assert_same(*on_both(lambda x: (zt.sort(x), zt.argsort(x, descending=True)), x))


@pytest.mark.parametrize(
    "dtypes",
    [("f2", "f2"), ("f2", "i2"), ("i1", "u8"), ("u8", "i8"), ("f4", "f8"), ("c8", "f8"), "DD"],
    ids=str,
)
def test_searches_of_a_batch_in_any_pair_of_dtypes(rng, dtypes):
    def draw(shape, dtype):
        pool = [nan, inf, -0.0, 0, 1, -2] if np.dtype(dtype).kind in "fc" else [-2, -1, 0, 1, 3]
        parts = rng.choice(pool, (*shape, 2))
        return (parts.view(complex) if np.dtype(dtype).kind == "c" else parts)[..., 0].astype(dtype)

    def search(row, values):
        sides = (zt.searchsorted(row, values, side=side) for side in ("left", "right"))
        return *sides, zt.isin(values, row)

    rows, values = zt.sort(draw((3, 9), dtypes[0])), draw((3, 20), dtypes[1])
    assert_same(*on_both(zt.vmap(search), rows, values))
    assert_same(*on_both(zt.vmap(search, (0, None)), rows, values[0]))
    assert_same(*on_both(zt.vmap(search, (None, 0)), rows[0], values))


@pytest.mark.parametrize("f", [zt.searchsorted, zt.isin, np.convolve], ids=lambda f: f.__name__)
def test_an_array_is_not_moved_unasked(f):
    x = np.arange(3.0)
    for pair in [(x, on_cuda(x)), (on_cuda(x), x)]:
        with pytest.raises(ValueError, match=f"{f.__name__}: .* on cpu, but another is on cuda"):
            f(*pair)


CALLS = """
np.sort(m, 0); np.partition(v, [1, 3]); v[np.argpartition(v, 2)[2]]; zt.top_k(m, 2, 0).values
np.median(m, 1); np.nanmedian(m); np.quantile(m, [0.2, 1], 1); np.nanpercentile(m, 40, 0)
np.quantile(v, 0.5, method='inverted_cdf', weights=v * v); np.pad(m, 2, 'median')
np.searchsorted(v, 0.1, sorter=[0, 1, 2, 3, 4]) * v; np.isin(v, m) * v; np.isin(0.5, v) * v
np.interp(m, np.sort(v), v); np.histogram(v, 3, weights=v)[0]
np.histogram2d(v, v * v, 2, weights=v)[0]
np.cumprod(m); np.maximum.accumulate(m); np.minimum.accumulate(v); np.logaddexp.accumulate(m, 1)
np.nancumprod(v); np.convolve(v, m[0], 'same'); np.correlate(v, m[1])
np.fft.irfft2(np.fft.rfft2(m) ** 2); abs(np.fft.fft(m, 5, 0)); np.fft.hfft(v)
"""


@pytest.mark.parametrize("code", CALLS.strip().replace("\n", "; ").split("; "))
def test_numpys_names_under_the_transforms(rng, code):
    def f(m, v):
        return eval(code, {"np": np, "zt": zt, "m": m, "v": v})

    def everything(m, v):
        gradients = zt.grad(lambda m, v: zt.sum(zt.sin(f(m, v))), (0, 1))(m, v)
        batch = zt.vmap(f)(zt.stack([m, -m]), zt.stack([v, 2 * v]))
        return *zt.jvp(f, (m, v), (m * m, v * v)), *gradients, batch

    m, v = rng.normal(size=(3, 4)), np.sort(rng.normal(size=5))
    assert_same(*on_both(everything, m, v), 64)
    assert_same(*on_both(zt.program(f, exact(m), exact(v)), m, v), 64)


def test_polynomials_are_trimmed_and_multiplied_there():
    p, q = np.array([0.0, 0, 1, 2, 0]), np.array([3.0, 4])
    assert_same(*on_both(lambda p, q: (np.polymul(p, q), np.trim_zeros(p)), p, q))


def test_numpys_unique_merges_nans():
    x = np.array([nan, 1.0, nan, 1.0])
    assert_same(*on_both(lambda x: np.unique(x, True, True, True), x))


@pytest.mark.parametrize("shape", [(30, 2), (3, 2, 2), (0, 2)], ids=str)
@pytest.mark.parametrize("axis", [0, -1])
def test_numpys_unique_of_slices(rng, shape, axis):
    x = rng.choice([nan, 0, 1], shape)
    assert_same(*on_both(lambda x: np.unique(x, True, True, True, axis), x))


# Scans, whose lines are cut into chunks from a length of 257

LENGTH = 400


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float32", "complex128"])
@pytest.mark.parametrize(("shape", "axis"), [((2, 257, 3), 1), ((1000,), 0), ((70, 256), 1)])
def test_long_scans(rng, dtype, shape, axis):
    x = normal(rng, shape, dtype)
    assert_same(*on_both(lambda x: zt.cumulative_max(x, axis), x))
    factors = x | 1 if x.dtype.kind == "i" else ~x if dtype == "bool" else np.exp(x / 30)
    assert_same(*on_both(lambda x: zt.cumulative_prod(x, axis), factors), 64)
    if x.dtype.kind in "fc":
        assert_same(*on_both(lambda x: zt.backward.cumulative_prod(x, x, axis), factors), 64)


def with_rare_elements(rng, usual, rare):
    """Lines of their own, each with a few rare elements in a row or apart."""
    x = rng.choice(usual, (300, LENGTH))
    for line in x:
        line[rng.integers(0, LENGTH - 60) + rng.integers(0, 60, 5)] = rng.choice(rare, 5)
    return x


def test_products_leave_the_range_where_they_do_in_order(rng):
    rare = [2.0**600, -(2.0**600), 2.0**-600, 2.0**900, 2.0**-900] * 4 + [0, inf, nan]
    got, want = on_both(
        lambda x: zt.cumulative_prod(x, 1), with_rare_elements(rng, [1.0, -1], rare)
    )
    assert_same(got, want)
    last = abs(want[:, -1])
    assert all(kind.any() for kind in (last == 0, last == inf, np.isnan(last), last == 2.0**600))


@pytest.mark.parametrize("scan", [zt.cumulative_prod, zt.cumulative_max, zt.cumulative_logsumexp])
def test_derivatives_keep_their_special_cases_across_chunks(rng, scan):
    def derivatives(x, v):
        y, pull = zt.vjp(lambda x: scan(x, 1), x)
        return y, pull(v)[0], zt.jvp(lambda x: scan(x, 1), (x,), (v,))[1]

    x = with_rare_elements(rng, [1.0], [2.0**600, 2.0**-600, 2] * 4 + [0, inf, -inf, nan])[:100]
    v = with_rare_elements(rng, [0.0], [1, 3, 2.0**500] * 8 + [inf, nan])[:100]
    for got, want in zip(*on_both(derivatives, x, v), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-14, atol=0)


def test_what_cancels_before_it_is_amplified_costs_no_digits():
    x, v = np.ones(LENGTH), np.zeros(LENGTH)
    v[5], v[101], v[103] = 2.0**80, -(2.0**80), 1
    v[104:120], x[110] = 0.1, 3
    got, want = on_both(lambda x, v: zt.jvp(zt.cumulative_prod, (x,), (v,))[1], x, v)
    np.testing.assert_allclose(got, want, rtol=1e-15)


# Convolutions


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "complex64", "complex128"])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 8), (200, 140), (5000, 4997)])
def test_convolutions(rng, dtype, n, m):
    a, v = normal(rng, (2, n), dtype), normal(rng, (2, m), dtype)
    for mode in ["valid"] if n > 1000 else ["full", "same", "valid"]:
        assert_same(*on_both(zt.vmap(lambda a, v, mode=mode: np.correlate(a, v, mode)), a, v), 16)


# Fourier transforms


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "ihfft", "irfft", "hfft"])
@pytest.mark.parametrize("n", [1, 2, 7, 300])
def test_a_transform_and_its_adjoint_leave_their_operands_alone(rng, name, n):
    def both_ways(x):
        y, pull = zt.vjp(lambda x: getattr(zt.fft, name)(x, n, norm="ortho"), x)
        return y, pull(y)[0], x

    length = n // 2 + 1 if name in ("irfft", "hfft") else n
    x = normal(rng, (3, length), "float64" if name in ("rfft", "ihfft") else "complex128")
    assert_same(*on_both(both_ways, x), 8)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_signal_need_not_be_aligned_as_a_complex_number_is(rng, dtype):
    assert_same(*on_both(lambda x: zt.fft.rfft(x[1:]), normal(rng, 600, dtype)), 8)


def test_only_the_latest_plans_are_kept(emulator):
    library = ctypes.CDLL(emulator.__file__)
    live, made = (ctypes.c_int64.in_dll(library, f"emulated_{k}_plans") for k in ("live", "made"))
    x = zt.ones((11, 50), dtype="complex64", device="cuda")
    zt.fft.fft(x)
    before = made.value
    for n in range(2, 42):
        zt.fft.fft(x, n)
        zt.fft.ifft(x)
    assert (live.value, made.value - before) == (32, 40)
