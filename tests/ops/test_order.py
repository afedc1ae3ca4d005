"""Sorting, selecting and searching: ties, NaN, long rows, and NumPy's names."""

import pickle

import numpy as np
import pytest

import ztensor as zt
from support import COMPLEX, FLOAT64, FLOATS, HALVES, REALS, assert_same
from support.tracing import assert_like_eager, exact

NAN, INF = np.nan, np.inf
# Long rows take other paths than short ones, here and in NumPy.
LENGTHS = [7, 40, 700]


def awkward(rng, shape, dtype):
    """Many ties, and the dtype's special values."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        z = np.empty(shape, dtype)
        z.real, z.imag = awkward(rng, (2, *z.shape), float)
        return z
    if dtype.kind in "iu":
        pool = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1, 2, 5], dtype)
    else:
        pool = np.array([NAN, INF, -INF, 0.0, -0.0, 0.0, 1, -1, 2.5]).astype(dtype)
    return rng.choice(pool, shape)


def widened(x):
    return x.astype("float32") if x.dtype in HALVES else x


def stable_order(x, descending=False):
    """By Python's sort, which is stable, along the last axis."""

    def key(v):
        parts = [v.real, v.imag] if isinstance(v, complex) else [v]
        numbers = [0 if p != p else -p if descending else p for p in parts]
        return [p != p for p in parts] + numbers

    rows = widened(x).tolist()
    return np.array([sorted(range(len(row)), key=lambda j, row=row: key(row[j])) for row in rows])


def assert_same_parts(got, want):
    assert got.dtype == want.dtype
    assert_same(*([z.real, z.imag] if z.dtype.kind == "c" else z for z in (got, want)))


@pytest.mark.parametrize("dtype", REALS + COMPLEX, ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_ties_keep_their_order_and_nan_is_last(lib, rng, dtype, descending):
    for n in LENGTHS:
        x = awkward(rng, (3, n), dtype)
        order = stable_order(x, descending)
        want = np.take_along_axis(x, order, -1)
        assert_same(lib.argsort(x, descending=descending), order)
        assert_same(lib.argsort(x.T, 0, descending=descending), order.T)
        assert_same_parts(lib.sort(x, descending=descending), want)
        assert_same_parts(lib.sort(x.T, 0, descending=descending), want.T)
        loose = lib.argsort(x, descending=descending, stable=False)
        assert_same(np.sort(loose), np.sort(order))
        assert np.array_equal(*map(widened, (np.take_along_axis(x, loose, -1), want)), True)
        for k in (0, 1, 2, n // 16, n):
            values, indices = lib.top_k(x, k, largest=descending)
            assert_same(indices, order[:, :k])
            assert_same_parts(values, want[:, :k])


def test_a_selection_from_distinct_values_is_the_start_of_the_sort(lib, rng):
    x = rng.normal(size=(2, 500, 3))
    order = np.argsort(-x, 1)[:, :9]
    assert_same(lib.top_k(x, 9, 1), (np.take_along_axis(x, order, 1), order))


@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("int32")], ids=str)
@pytest.mark.parametrize("kth", [3, -1, [1, 5]], ids=str)
def test_partition_permutes_and_separates(lib, rng, dtype, kth):
    for n in LENGTHS:
        x = awkward(rng, (2, n), dtype)
        y = lib.partition(x, kth)
        assert_same(lib.sort(y), lib.sort(x))
        for k in np.atleast_1d(kth) % n:
            sides = [np.sort(side) for side in np.split(widened(y), [k, k + 1], 1)]
            assert np.array_equal(np.hstack(sides), np.sort(widened(x)), equal_nan=True)


@pytest.mark.parametrize("n", LENGTHS)
def test_a_gradient_goes_where_each_element_went(rng, n):
    x = rng.normal(size=n)
    for op in (zt.sort, lambda x: zt.partition(x, n // 3), lambda x: zt.top_k(x, n).values):
        y, pull = zt.vjp(op, x)
        assert_same(y, op(x))
        assert_same(pull(y)[0], x)


def test_the_gradient_at_ties_follows_the_stable_order():
    x, dout = np.array([2.0, NAN, 1.0, 2.0]), np.array([1.0, 2.0, 3.0, 4.0])
    assert zt.backward.sort(dout, x).tolist() == [2, 4, 1, 3]
    assert zt.backward.sort(dout, x, descending=True).tolist() == [1, 4, 3, 2]
    assert zt.grad(lambda x: zt.top_k(x, 1).values[0])(x).tolist() == [1, 0, 0, 0]
    assert zt.backward.unique_values(dout[:3], x).tolist() == [2, 3, 1, 0]


def test_an_element_that_is_left_out_does_not_poison_the_gradient():
    x = np.array([4.0, 0.0, 1.0])
    for pick in (lambda y: zt.sort(y)[1], lambda y: zt.top_k(y, 2).values[1], zt.median):
        assert zt.grad(lambda x, pick=pick: pick(zt.sqrt(x)))(x).tolist() == [0, 0, 0.5]


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEX, np.dtype("int64")], ids=str)
def test_searches_of_one_row_and_of_a_batch(rng, dtype):
    for n in (0, 1, 8, 37):
        rows, values = zt.sort(awkward(rng, (3, n), dtype)), awkward(rng, (3, 30), dtype)
        pairs = list(zip(widened(rows), widened(values), strict=True))
        for side in ("left", "right"):
            want = np.stack([np.searchsorted(*pair, side) for pair in pairs])
            assert_same(zt.searchsorted(rows[0], values[0], side=side), want[0])
            search = zt.vmap(lambda a, v, side=side: zt.searchsorted(a, v, side=side))
            assert_same(search(rows, values), want)
        want = np.stack([(v[:, None] == row).any(1) for row, v in pairs])
        assert_same(zt.isin(values[0], rows[0]), want[0])
        assert_same(zt.vmap(zt.isin)(values, rows[:, ::-1]), want)


def test_signed_and_unsigned_integers_are_compared_exactly(lib):
    signed, unsigned = np.array([-1, 2**62, 2**62 + 2]), np.array([2**62 + 1, 2**64 - 1], "uint64")
    assert lib.searchsorted(signed, unsigned).tolist() == [2, 3]
    assert lib.searchsorted(unsigned, signed[1:]).tolist() == [0, 1]
    assert lib.isin(unsigned, signed).tolist() == [False, False]
    assert zt.vmap(zt.searchsorted)(signed[None], unsigned[None]).tolist() == [[2, 3]]


@pytest.mark.parametrize("dtype", [FLOAT64, np.dtype("uint8"), np.dtype(bool)], ids=str)
def test_unique_on_long_arrays(lib, rng, dtype):
    x = awkward(rng, (20, 30), dtype)
    values, indices, inverse, counts = found = lib.unique_all(x)
    want = np.unique(x, True, True, True, equal_nan=False)
    assert_same(found, (x.ravel()[want[1]], *want[1:]))
    assert_same(lib.unique_values(x), values)
    assert_same(lib.unique_counts(x), (values, counts))
    assert_same(lib.unique_inverse(x), (values, inverse))
    assert_same(pickle.loads(pickle.dumps(found)).indices, indices)


def test_unique_under_jit_has_the_length_of_each_call():
    f = zt.jit(lambda x: zt.unique_counts(x).counts * 2)
    assert [f(np.array(x)).tolist() for x in ([1, 1, 2], [3, 3, 3], [5, 4])] == [
        [4, 2],
        [6],
        [2, 2],
    ]


NUMPY_CALLS = """
np.sort(m); np.sort(m, 0, 'stable'); np.sort(m, axis=None); np.argsort(m, 0); m.argsort(None)
np.partition(m, 1); np.partition(m, [0, 2], axis=0); np.argpartition(m, 2); m.argpartition(1, 0)
np.searchsorted(np.sort(v), m); np.searchsorted(v, 0.1, 'right', np.argsort(v))
np.searchsorted([-1, 0, 1], v); np.sort(v).searchsorted(m); np.isin(m, m[1]); np.isin(0.5, v)
np.isin(m, m[0, :2], invert=True); np.median(m); np.median(m, 1, keepdims=True); np.nanmedian(m, 0)
np.quantile(m, 0.3); np.quantile(m, [0.2, 1], 1, method='weibull'); np.quantile(m, 1)
np.nanquantile(m, q=0.6, axis=0); np.percentile(m, [25, 75]); np.nanpercentile(m, 40, 1)
np.unique(m); np.unique(m, return_counts=True); np.unique(m, True, True)
np.unique(np.round(m), return_inverse=True); np.sort(np.unique_values(m))
"""


@pytest.mark.parametrize("code", NUMPY_CALLS.strip().replace("\n", "; ").split("; "))
def test_numpys_names_reach_the_ops(rng, code):
    def f(m, v):
        return eval(code, {"np": np, "m": m, "v": v})

    for dtype in ("float32", "float64"):
        m, v = rng.normal(size=(3, 4)).astype(dtype), rng.normal(size=5).astype(dtype)
        program = zt.program(f, exact(m), exact(v))
        assert_same(program(m, v), f(m, v), ulps=4)


def test_numpys_unique_merges_nans_and_the_standards_does_not():
    x = np.array([NAN, 1.0, NAN, 1.0])
    for f in (
        lambda x: np.unique(x, True, True, True),
        lambda x: np.unique(x, equal_nan=False),
        *(np.unique_all, np.unique_counts, np.unique_inverse),
    ):
        assert_same(zt.program(f, exact(x))(x), f(x))


def test_what_no_op_does_is_left_to_numpy():
    t = zt.tensor([[2.0, 1.0], [2.0, 1.0]])
    assert np.unique(t, axis=0).tolist() == [[2, 1]]
    assert np.isin(t, [None, 1]).tolist() == [[False, True]] * 2
    assert zt.grad(lambda x: np.unique(x, axis=0).sum())(t).tolist() == [[1, 1], [0, 0]]


def test_indices_from_a_tracked_tensor_index_arrays_and_lists():
    def f(x):
        scale = [10.0, 20.0, 30.0][np.searchsorted([0.0, 5.0], x[0])]
        return scale * np.sum(np.array([1.0, 2.0])[np.argsort(x)] * x)

    assert zt.grad(f)(np.array([3.0, 1.0])).tolist() == [40, 20]


def test_the_methods_sort_in_place():
    def f(x):
        y = 2 * x
        assert y.sort() is None
        z = -x
        z.partition(0)
        return y[0] + z[0]

    assert zt.grad(f)(np.array([3.0, 1.0, 2.0])).tolist() == [-1, 2, 0]


def test_k_and_kth_may_come_from_an_unknown_length(rng):
    def f(x):
        half = x.shape[0] // 2
        return zt.top_k(x, half), zt.partition(x, half)

    program = assert_like_eager(f, rng.normal(size=5))
    for x in (rng.normal(size=40), np.zeros(0)):
        assert_same(program(x), f(x))
    with pytest.raises(ValueError, match="top_k: k is out of range"):
        zt.program(lambda x: zt.top_k(x, 3), zt.Spec((None,), float))(np.ones(2))
    with pytest.raises(ValueError, match="partition: kth is out of bounds"):
        zt.program(lambda x: zt.partition(x, 3), zt.Spec((None,), float))(np.ones(2))


def test_a_sort_in_a_loop_and_in_a_pickle(rng):
    def step(carry, row):
        return zt.sort(carry + row) * np.arange(4.0), zt.median(row * carry)

    def looped(rows):
        carry, medians = zt.scan(step, np.ones(4), rows)
        return zt.sum(carry) + zt.sum(medians)

    def unrolled(rows):
        carry, total = np.ones(4), 0.0
        for row in rows:
            carry, median = step(carry, row)
            total = total + median
        return zt.sum(carry) + total

    rows = rng.normal(size=(3, 4))
    program = pickle.loads(pickle.dumps(zt.program(zt.grad(looped), exact(rows))))
    assert_same(program(rows), zt.grad(unrolled)(rows), ulps=4)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: zt.sort(1.0), np.exceptions.AxisError, "sort: "),
        (lambda: zt.argsort([1.0], 0.0), TypeError, "argsort: .*integer"),
        (lambda: zt.sort(["a"]), TypeError, "sort: x must be made of numbers"),
        (lambda: zt.sort(None), TypeError, "sort: .*None"),
        (lambda: zt.partition([1, 2], 2), ValueError, r"partition: kth .* shape \(2,\)"),
        (lambda: zt.partition([1, 2], -3), ValueError, "partition: kth is out of bounds"),
        (lambda: zt.partition([1, 2], np.uint64(2**64 - 1)), ValueError, "kth is out of bounds"),
        (lambda: zt.partition([1, 2], 0.5), TypeError, "partition: kth must be made of integers"),
        (lambda: zt.partition([1, 2], [[0]]), ValueError, "partition: kth must have rank"),
        (lambda: zt.top_k(np.ones((0, 2)), 3), ValueError, r"top_k: k .* axis 1 of shape \(0, 2\)"),
        (lambda: zt.top_k([1, 2], -1), ValueError, "top_k: k must not be negative"),
        (lambda: zt.top_k([1, 2], 1.0), TypeError, "top_k: k must be an integer"),
        (lambda: zt.searchsorted([[1]], 1), ValueError, "searchsorted: x1 must be a vector"),
        (lambda: zt.searchsorted([1], 1, side="up"), ValueError, "searchsorted: side"),
        (lambda: zt.searchsorted([1], 1, sorter=[0, 0]), ValueError, "searchsorted: sorter has"),
        (lambda: zt.searchsorted([1], 1, sorter=[1]), IndexError, "searchsorted: "),
        (lambda: zt.vmap(zt.unique_values)(np.eye(2)), TypeError, "unique_values: under vmap"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
