"""pandas, xarray, masked and Dask arrays keep their types, or the op says why they cannot."""

import inspect
import pickle

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ztensor as zt
from ztensor.testing import assert_close

X = np.array([0.25, 0.5, 0.75, 1.5])
LABELS = list("abcd")
MASK = np.array([False, True, False, False])


class Tagged(np.ndarray):
    def __array_finalize__(self, parent):
        self.tag = getattr(parent, "tag", None)


class Overriding(np.ndarray):
    """As NumPy's guide to subclassing has it."""

    def __array_ufunc__(self, ufunc, method, *inputs, out=(), **kwargs):
        if out:
            kwargs["out"] = tuple(map(np.asarray, out))
        result = super().__array_ufunc__(ufunc, method, *map(np.asarray, inputs), **kwargs)
        return out[0] if out else result.view(type(self))


WRAPS = {
    "Series": lambda x: pd.Series(x, LABELS[: len(x)], name="t"),
    "Index": pd.Index,
    "DataFrame": lambda x: pd.DataFrame({"t": x}),
    "DataArray": lambda x: xr.DataArray(x, dims="t"),
    "lazy DataArray": lambda x: xr.DataArray(da.from_array(x, chunks=3), dims="t"),
    "masked": np.ma.array,
    "Dask": lambda x: da.from_array(x, chunks=3),
    "subclass": lambda x: x.view(Tagged),
    "overriding subclass": lambda x: x.view(Overriding),
}
each_kind = pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
ELEMENTWISE = [
    name for name in zt.__all__ if (getattr(zt, name).__doc__ or "").startswith("Elementwise")
]


def values(x):
    return np.asarray(x).ravel()


@pytest.fixture
def nothing_is_computed():
    def refuse(*args, **kwargs):
        pytest.fail("a lazy array was computed")

    with dask.config.set(scheduler=refuse):
        yield


@pytest.fixture(autouse=True)
def one_dask_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@each_kind
@pytest.mark.parametrize("length", [4, 0])
def test_every_elementwise_op_keeps_the_type_and_the_bits(wrap, length):
    assert len(ELEMENTWISE) >= 100
    for name in ELEMENTWISE:
        op = getattr(zt, name)
        x = (np.arange(4, dtype="int16") if "bitwise" in name else X.astype("float32"))[:length]
        parameters = inspect.signature(op).parameters.values()
        count = 3 if name == "clip" else sum(p.kind == p.POSITIONAL_ONLY for p in parameters)
        operands, rest = [x, x[::-1], x][:count], [2] * (name == "polygamma")
        result = op(*map(wrap, operands), *rest)
        assert type(result) is type(wrap(x)), name
        assert_close(values(result), op(*operands, *rest))


@each_kind
@pytest.mark.parametrize(
    "call",
    [
        lambda x: zt.leaky_relu(zt.subtract(x, 1), negative_slope=0.3),
        lambda x: zt.hardtanh(x, 0.4, max=1.0),
        lambda x: zt.gelu(x, approximate=True),
        lambda x: zt.softplus(x, beta=2.0, threshold=None),
        lambda x: zt.polygamma(x, n=3),
        lambda x: zt.clip(x, max=0.6),
        lambda x: zt.log_gammaincc(2.5, x),
        lambda x: zt.multiply(np.float64(3), x),
        lambda x: zt.where(zt.less(x, 1), x, 7),
        lambda x: zt.astype(x, "int8"),
        lambda x: zt.less(zt.astype(x, "int8"), 1000),
        lambda x: zt.backward.elu(2.0, zt.negative(x), alpha=0.5),
        lambda x: zt.backward.silu(x, x),
    ],
)
def test_parameters_and_scalars(wrap, call):
    x = X.astype("float32")
    result = call(wrap(x))
    assert type(result) is type(wrap(x))
    assert_close(values(result), call(x))


@each_kind
def test_errors_are_the_ops_own(wrap):
    with pytest.raises(ValueError, match="celu: alpha must be non-zero"):
        zt.celu(wrap(X), alpha=0)
    with pytest.raises(TypeError, match="bitwise_not: x must be bool or an integer"):
        zt.bitwise_not(wrap(X))


@pytest.mark.parametrize("kind", [kind for kind in WRAPS if kind != "DataFrame"])
def test_with_lists_and_plain_arrays(kind):
    x = WRAPS[kind](X)
    for other in (X, list(X), range(4)):
        assert type(zt.hypot(other, x)) is type(x)
        assert_close(values(zt.hypot(other, x)), zt.hypot(other, X))
    assert zt.backward.exp(1.0, WRAPS[kind](np.arange(4))) is None


def test_pandas_aligns_and_keeps_labels():
    a, b = pd.Series([3.0, 5.0], ["p", "q"], name="t"), pd.Series([12.0, 4.0], ["q", "p"], name="t")
    pd.testing.assert_series_equal(zt.hypot(a, b), pd.Series([5.0, 13.0], ["p", "q"], name="t"))
    frame = pd.DataFrame({"f": np.float32([1, -2]), "i": [3, -4]})
    want = pd.DataFrame({"f": np.float32([1, 0]), "i": [3.0, 0.0]})
    pd.testing.assert_frame_equal(zt.relu(frame), want)
    with pytest.raises(TypeError, match="integer or bool operand has no gradient"):
        zt.backward.relu(1.0, frame)


def test_pandas_does_not_put_its_own_arithmetic_in_place_of_ours():
    assert zt.floor_divide(pd.Series([1, 2]), 0).tolist() == [0, 0]  # pandas gives inf


def test_pandas_keeps_missing_values():
    x = pd.Series([-2, None, 3], dtype="Int64")
    want = pd.Series([-1.0, None, 3.0], dtype="Float64")
    pd.testing.assert_series_equal(zt.leaky_relu(x, 0.5), want)
    pd.testing.assert_frame_equal(zt.maximum(x.to_frame(), -1.0), want.to_frame())
    assert zt.exp(pd.NA) is pd.NA


def test_xarray_broadcasts_by_name():
    a, x = xr.DataArray([1.0, 2.0], {"a": [1, 2]}), xr.DataArray(X, {"x": LABELS})
    want = xr.DataArray(zt.gammainc([[1.0], [2.0]], X), {"a": [1, 2], "x": LABELS})
    xr.testing.assert_identical(zt.gammainc(a, x), want)
    both = zt.elu(xr.Dataset({"u": -a, "v": x}), alpha=0.0)
    xr.testing.assert_identical(both, xr.Dataset({"u": 0 * a, "v": x}))


def test_masks_broadcast_and_are_the_results_own():
    x = np.ma.array(X, mask=MASK.copy(), fill_value=-9.0)
    column = np.ma.array([[1.0], [2.0]], mask=[[False], [True]])
    assert zt.add(x, column).tolist() == [[1.25, None, 1.75, 2.5], [None] * 4]
    assert zt.add(x, column.data).mask.tolist() == [MASK.tolist()] * 2
    assert zt.negative(x).filled().tolist() == [-0.25, -9, -0.75, -1.5]
    assert zt.astype(x, "int8").filled().dtype == "int8"
    for result in (zt.exp(x), zt.isnan(x)):
        result[0], result[1] = np.ma.masked, 0
    assert x.mask.tolist() == MASK.tolist()


def test_masked_scalars():
    assert zt.exp(np.ma.masked) is np.ma.masked
    assert zt.exp(np.ma.array(0.0)) == 1
    assert zt.add([1.0, 2.0], np.ma.masked).tolist() == [None, None]


def test_what_is_under_a_mask_does_not_raise():
    assert zt.pow(2, np.ma.array([3, -999], mask=[False, True])).tolist() == [8, None]


def test_where_takes_the_mask_of_the_side_that_it_chooses(rng):
    condition, x, y = (np.ma.array(rng.random(99), mask=rng.random(99) < 0.3) for _ in range(3))
    for other in (y, 0.0):
        want = np.ma.where(condition < 0.5, x, other)
        assert zt.where(condition < 0.5, x, other).tolist() == want.tolist()


def test_out():
    x, out = np.ma.array(X, mask=MASK), np.ma.masked_all(4)
    assert zt.negative(x, out=out) is out
    assert out.tolist() == [-0.25, None, -0.75, -1.5]
    assert zt.negative(pd.Series(X), out=out).tolist() == (-X).tolist()
    for kind in (np.ndarray, Tagged, Overriding):
        out = np.zeros(4).view(kind)
        assert zt.negative(X.view(kind), out=out) is out
        assert out.tolist() == (-X).tolist()
    out = np.zeros(4)
    with pytest.raises(TypeError, match="exp: x has masked elements"):
        zt.exp(x, out=out)
    with pytest.raises(TypeError, match="exp: x is a lazy Array"):
        zt.exp(da.ones(4), out=out)
    with pytest.raises(TypeError, match="must align"):
        zt.add(pd.Series(X), pd.Series(X)[::-1], out=out)
    with pytest.raises(TypeError, match="out must be an ndarray, not Series"):
        zt.exp(X, out=pd.Series(X))
    assert not out.any()


def test_subclasses_keep_their_attributes_and_numpys_order():
    x = X.view(Tagged)
    x.tag = "metres"
    assert zt.add(X, x).tag == "metres"
    assert type(zt.add(x, np.ma.array(X))) is np.ma.MaskedArray

    class Child(Overriding):
        pass

    assert type(zt.add(X.view(Overriding), X.view(Child))) is Child


def test_a_type_that_declines_is_named():
    class Choosy:
        def __array_ufunc__(self, *args, **kwargs):
            return NotImplemented

    with pytest.raises(TypeError, match="exp: Choosy declined"):
        zt.exp(Choosy())
    assert type(zt.add(X.view(Tagged), da.ones(4))) is da.Array


def test_dask_stays_lazy_and_tells_parameters_apart(nothing_is_computed):
    x = da.from_array(-X, chunks=2)
    gentle, steep, again = (zt.leaky_relu(x, slope) for slope in (0.1, 0.2, 0.1))
    assert gentle.name == again.name != steep.name
    assert zt.subtract(x, 1).name != zt.subtract(1, x).name != zt.subtract(2, x).name
    assert zt.silu(xr.DataArray(x)).chunks == ((2, 2),)
    assert zt.divide(x, x.sum()).chunks == ((2, 2),)
    steep = pickle.loads(pickle.dumps(steep))
    assert_close(steep.compute(scheduler="synchronous"), -0.2 * X)


def test_dask_over_masked_chunks():
    x = da.from_array(np.ma.array(X, mask=MASK), chunks=2)
    assert zt.square(x).compute().tolist() == [0.0625, None, 0.5625, 2.25]


READERS = {
    "sum": zt.sum,
    "softmax": zt.softmax,
    "view": lambda x: zt.reshape(x, -1),
    "matmul": lambda x: zt.matmul(X, x),
    "stack": lambda x: zt.stack([x, x]),
    "nested lists": lambda x: zt.exp([[x], [x]]),
    "lists beside a Series": lambda x: zt.add(pd.Series(X), [x]),
    "ids": lambda x: zt.segment_sum(X, zt.astype(x, "int64"), 2),
    "fill_value": lambda x: zt.full((4, 4), x),
    "summed gradient": lambda x: zt.backward.multiply(1.0, x, 2.0),
    "dout": lambda x: zt.backward.flip(x, np.ones(x.shape)),
    "tensor": zt.tensor,
    "tensor of a list": lambda x: zt.tensor([x]),
    "beside a Tensor": lambda x: zt.add(zt.tensor(X), x),
    "operator": lambda x: zt.tensor(X, requires_grad=True) * x,
    "stacked with a Tensor": lambda x: zt.stack([zt.tensor(np.ones(x.shape)), x]),
    "index of a Tensor": lambda x: zt.tensor(X)[zt.astype(x, "int64")],
    "Tensor.backward": lambda x: zt.tensor(np.ones(x.shape), requires_grad=True).backward(x),
    "grad": zt.grad(zt.sum),
    "result of vjp": lambda x: zt.vjp(lambda _: x, 1.0)[0],
    "custom_vjp": lambda x: zt.custom_vjp(np.add, lambda *_: None)(zt.tensor(X), x),
    "assert_close": lambda x: assert_close(x, X) or X,
}
each_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@each_reader
@pytest.mark.parametrize(
    "x",
    [np.ma.array(X, mask=MASK), pd.Series(X, dtype="Float64").mask(MASK)],
    ids=["np.ma", "pd.NA"],
)
def test_no_mask_is_dropped(read, x):
    with pytest.raises(TypeError, match="cannot honour a mask"):
        read(x)


@each_reader
@pytest.mark.parametrize("kind", ["Dask", "lazy DataArray"])
def test_nothing_lazy_is_computed(read, kind, nothing_is_computed):
    with pytest.raises(TypeError, match=r"is a lazy (Data)?Array.*\.compute\(\)"):
        read(WRAPS[kind](X))


@pytest.mark.parametrize("name", [name for name in READERS if name != "lists beside a Series"])
@pytest.mark.parametrize("kind", ["Series", "DataArray", "masked", "subclass"])
def test_the_rest_is_read_as_plain_arrays(name, kind):
    got, want = READERS[name](WRAPS[kind](X)), READERS[name](X)
    assert type(got) is type(want)
    assert type(getattr(got, "_payload", None)) is type(getattr(want, "_payload", None))
    assert repr(got) == repr(want)


def test_refusals_name_the_op_and_the_argument(nothing_is_computed):
    with pytest.raises(TypeError, match="elu: alpha is a lazy"):
        zt.elu(X, alpha=da.ones(()))
    with pytest.raises(TypeError, match=r"linalg\.det: x has missing values"):
        zt.linalg.det(pd.DataFrame({"a": [1.0, 2.0], "b": pd.array([1, None])}))
    with pytest.raises(TypeError, match="sum: an item of x has masked"):
        zt.sum([[1.0, np.ma.masked]])
    with pytest.raises(TypeError, match="a parameter has masked"):
        zt.custom_vjp(lambda x, options: x, np.add)(
            zt.tensor(X), options={"w": np.ma.masked_all(1)}
        )
    with pytest.raises(TypeError, match="from_dlpack: x has masked"):
        zt.from_dlpack(np.ma.array(X, mask=MASK))


def test_a_list_that_holds_itself_is_refused_at_once():
    loop = [pd.NA]
    loop += [loop, loop]
    for function in (zt.exp, zt.tensor):
        with pytest.raises(ValueError, match="limit of rank 32"):
            function(loop)


def test_gradients_flow_past_a_series():
    frame = pd.DataFrame({"x": X, "y": 2 * X}, LABELS)

    def loss(w):
        return zt.sum((frame.y - frame.x * w) ** 2 + zt.log(frame.x))

    assert zt.grad(loss)(1.0) == -2 * X @ X


@pytest.mark.parametrize(
    "function",
    [np.ma.array(X, mask=MASK).__mul__, np.ma.log, np.ma.sum, np.ma.getdata, np.ma.median],
)
def test_np_ma_does_not_drop_a_gradient(function):
    with pytest.raises(TypeError, match="would lose the gradient"):
        function(zt.tensor(X, requires_grad=True))


def test_a_mask_that_pandas_would_drop_is_refused():
    frame = pd.DataFrame({"t": pd.array([1.0, None])})
    with pytest.raises(TypeError, match="less: pandas cannot honour a mask"):
        zt.less(frame, frame)


def test_a_lazy_dout_must_broadcast_to_its_operand():
    with pytest.raises(ValueError, match="dout does not broadcast"):
        zt.backward.exp(da.ones(4, chunks=1), da.ones(1))


@pytest.mark.parametrize(("given", "chosen"), ["ff", "dd", "ld"])
def test_a_library_that_allocates_the_result_as_polars_does(given, chosen):
    class Column:
        def __array_ufunc__(self, ufunc, method, *inputs):
            code = next((loop[-1] for loop in ufunc.types if np.can_cast(given, loop[-1])), given)
            return ufunc(np.ones(4, given), out=np.empty(4, code), dtype=code)

    assert_close(zt.elu(Column(), alpha=2.0), np.ones(4, chosen))
    with pytest.raises(TypeError, match="isnan: the result is not"):
        zt.isnan(Column())


def test_programs_read_as_other_calls_do(nothing_is_computed):
    spec = zt.Spec((None,), "float64")
    run = zt.program(zt.exp, spec)
    assert_close(run(pd.Series(X)), zt.exp(X))
    for x, cause in [(np.ma.array(X, mask=MASK), "has masked"), (da.from_array(X), "is a lazy")]:
        with pytest.raises(TypeError, match=cause):
            run(x)
        with pytest.raises(TypeError, match=cause):
            zt.program(lambda y, x=x: y * x, spec)
        with pytest.raises(TypeError, match=cause):
            zt.add(spec, x)
    assert zt.add(spec, pd.Series(X)) == zt.Spec((4,), "float64")
