"""ztensor.array_api: each function against NumPy's and under the transforms, and what it adds."""

import inspect
import pickle
from operator import attrgetter

import ml_dtypes
import numpy as np
import pytest
import xarray as xr

import ztensor as zt
from ztensor import array_api as xp

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(0.1, 0.9, (2, 3, 4))
V, W = X[0], Y[0, :3]
A = X[:, :3] + 2 * np.eye(3)
SYMMETRIC = A @ A.T
Z = X + 1j * Y
N, M = RNG.integers(0, 4, (2, 3, 4))


def calls(names, *args, **kwargs):
    return [pytest.param(name, args, kwargs, id=name) for name in names.split()]


def within(module, names):
    return " ".join(f"{module}.{name}" for name in names.split())


UNARY = """abs acos asin asinh atan atanh ceil cos cosh exp expm1 floor isfinite isinf isnan log
log1p log2 log10 negative positive reciprocal round sign signbit sin sinh sqrt square tan tanh
trunc"""
BINARY = """add atan2 copysign divide equal floor_divide greater greater_equal hypot less less_equal
logaddexp maximum minimum multiply nextafter not_equal pow remainder subtract"""

# The options are given by name wherever the standard allows it.
ON_ARRAYS = [
    *calls(UNARY, X),
    *calls("acosh", X + 1),
    *calls("conj real imag", Z),
    *calls(BINARY, X, V * 0.7),
    *calls("add maximum pow", X, 0.5),
    *calls("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", N, M),
    *calls("logical_and logical_or logical_xor", N > 1, M > 1),
    *calls("bitwise_invert logical_not", N > 1),
    *calls("clip", X, min=0.3, max=0.6),
    *calls("where", N > 1, X, Y),
    *calls("asarray", Z, dtype=np.complex128, device="cpu", copy=True),
    *calls("astype", N, np.float32, copy=False, device="cpu"),
    *calls("zeros_like ones_like", X, dtype=np.int8, device="cpu"),
    *calls("full_like", X, fill_value=2, dtype=np.int8, device="cpu"),
    *calls("tril triu", X, k=1),
    *calls("meshgrid", V, W, V[:2]),
    *calls("meshgrid", V, W, indexing="ij"),
    *calls("meshgrid broadcast_arrays", V),
    *calls("broadcast_arrays", X, V, X[:, :1]),
    *calls("broadcast_to", V, shape=(2, 4)),
    *calls("concat stack", [X, Y], axis=1),
    *calls("expand_dims", X, axis=(0, -1)),
    *calls("flip unstack", X, axis=1),
    *calls("moveaxis", X, 0, -1),
    *calls("permute_dims", X, axes=(1, 0)),
    *calls("repeat", X, 2, axis=1),
    *calls("reshape", X, shape=(2, -1), copy=True),
    *calls("roll", X, shift=1, axis=1),
    *calls("squeeze", X[:1], axis=0),
    *calls("tile", X, (2, 1)),
    *calls("take", X, M[0], axis=1),
    *calls("take_along_axis", X, M, axis=1),
    *calls("matmul linalg.matmul", A, X),
    *calls("matrix_transpose linalg.matrix_transpose", X),
    *calls("tensordot linalg.tensordot", A, X, axes=1),
    *calls("vecdot linalg.vecdot", Z, Y, axis=-2),
    *calls("argmax argmin max min mean", X, axis=1, keepdims=True),
    *calls("all any count_nonzero", N, axis=(1,), keepdims=True),
    *calls("count_nonzero", Z),
    *calls("sum prod", X, axis=0, dtype=np.float64, keepdims=True),
    *calls("std var", X, axis=0, correction=1, keepdims=True),
    *calls("cumulative_sum cumulative_prod", X, axis=1, dtype=np.float64, include_initial=True),
    *calls("diff", X),
    *calls("diff", X, axis=0, n=2, prepend=Y, append=Y[:1]),
    *calls("sort argsort", X, axis=0, stable=True),
    *calls("searchsorted", V, W, side="right", sorter=np.argsort(V)),
    *calls("isin", N, M[0, :1], invert=True),
    *calls(within("linalg", "det inv slogdet"), A),
    *calls("linalg.cholesky", SYMMETRIC, upper=True),
    *calls("linalg.eigvalsh", SYMMETRIC),
    *calls("linalg.svdvals", X),
    *calls("linalg.cross", A, X[:, 1:], axis=-2),
    *calls("linalg.diagonal linalg.trace", X, offset=1),
    *calls("linalg.matrix_norm", X, keepdims=True, ord="nuc"),
    *calls("linalg.vector_norm", X, axis=1, keepdims=True, ord=3),
    *calls("linalg.matrix_power", A, -2),
    *calls("linalg.matrix_rank linalg.pinv", X, rtol=1e-9),
    *calls("linalg.outer", V, W),
    *calls("linalg.solve", A, X),
    *calls(within("fft", "fft ifft irfft hfft"), Z, n=5, axis=0, norm="ortho"),
    *calls(within("fft", "rfft ihfft"), X, n=5, axis=0, norm="forward"),
    *calls(within("fft", "fftn ifftn irfftn"), Z, s=(2, 6), axes=(1, 0), norm="ortho"),
    *calls("fft.rfftn", X, s=(2, 6), axes=(1, 0), norm="ortho"),
    *calls(within("fft", "fftshift ifftshift"), X, axes=0),
]
# The signs and the order of their results are not specified.
FACTORISATIONS = [
    *calls("linalg.eigh", SYMMETRIC),
    *calls("linalg.eig linalg.eigvals", np.triu(A)),
    *calls("linalg.qr", X, mode="reduced"),
    *calls("linalg.svd", X, full_matrices=False),
]
DATA_DEPENDENT = calls("nonzero unique_all unique_counts unique_inverse unique_values", N)
CREATION = [
    *calls("arange", 1, stop=7, step=2, dtype=np.float32, device="cpu"),
    *calls("eye", 2, 3, k=1, dtype=np.int8, device="cpu"),
    *calls("zeros ones", shape=(2, 0), dtype=np.bool, device="cpu"),
    *calls("full", shape=2, fill_value=1j, device="cpu"),
    *calls("linspace", 0, 1, num=4, dtype=np.float32, device="cpu", endpoint=False),
    *calls("fft.fftfreq fft.rfftfreq", 5, d=0.5, device="cpu"),
    *calls("from_dlpack", X, device="cpu", copy=True),
]
TESTED_SINGLY = "broadcast_shapes can_cast empty empty_like finfo iinfo isdtype result_type"


def function_of(module, name):
    return attrgetter(name)(module)


def leaves(result):
    return [*result] if isinstance(result, tuple) else [result]


def as_tensors(item):
    if isinstance(item, list | tuple):
        return type(item)(map(as_tensors, item))
    return zt.tensor(item) if isinstance(item, np.ndarray) else item


def of_first(name, args, kwargs):
    """A function of the first array alone, and that array."""
    function = function_of(xp, name)
    if isinstance(args[0], list):
        return lambda x: leaves(function([x, *args[0][1:]], **kwargs)), args[0][0]
    if name == "where":
        return lambda x: [function(args[0], x, args[2])], args[1]
    return lambda x: leaves(function(x, *args[1:], **kwargs)), args[0]


def assert_close(got, want):
    got, want = ([np.asarray(y) for y in ys] for ys in (got, want))
    zt.testing.assert_close(got, want, rtol=1e-12, atol=1e-14)


FUNCTIONS = {
    prefix + name: item
    for prefix, module in [("", xp), ("linalg.", xp.linalg), ("fft.", xp.fft)]
    for name, item in vars(module).items()
    if callable(item) and not name.startswith("_")
}


def test_every_function_is_tested_and_the_standard_has_as_many():
    cases = ON_ARRAYS + FACTORISATIONS + DATA_DEPENDENT + CREATION
    assert {case.id for case in cases} | {*TESTED_SINGLY.split()} == FUNCTIONS.keys()
    assert len(FUNCTIONS) == 135 + 25 + 14


@pytest.mark.parametrize("convert", [as_tensors, tuple], ids=["tensors", "ndarrays"])
@pytest.mark.parametrize(("name", "args", "kwargs"), ON_ARRAYS + DATA_DEPENDENT + CREATION)
def test_a_function_gives_numpys_value_as_tensors(name, args, kwargs, convert):
    got = leaves(function_of(xp, name)(*convert(args), **kwargs))
    want = leaves(function_of(np, name)(*args, **kwargs))
    assert {type(y) for y in got} == {zt.Tensor}
    assert_close(got, [np.sort(want[0])] if name == "unique_values" else want)


@pytest.mark.parametrize(("name", "args", "kwargs"), FACTORISATIONS)
def test_a_factorisation_gives_numpys_up_to_signs(name, args, kwargs):
    got = function_of(xp, name)(*as_tensors(args), **kwargs)
    want = function_of(np, name)(*args, **kwargs)
    assert getattr(got, "_fields", None) == getattr(want, "_fields", None)
    assert_close(map(abs, leaves(got)), map(abs, leaves(want)))


@pytest.mark.parametrize(("name", "args", "kwargs"), ON_ARRAYS + FACTORISATIONS)
def test_a_function_works_under_the_transforms(name, args, kwargs):
    f, x = of_first(name, args, kwargs)
    other = x * 0.99 if x.dtype.kind in "fc" else x[::-1]
    assert_close(zt.vmap(f)(np.stack([x, other])), map(np.stack, zip(f(x), f(other), strict=True)))
    jitted = zt.jit(f)
    for y in (x, other):
        assert_close(jitted(y), f(y))
    if x.dtype.kind in "fc":
        zt.testing.check_grads(lambda x: sum(xp.sum(xp.sin(y).real) for y in f(x)), x, rtol=1e-5)


def test_the_functions_written_here_take_any_length_in_one_trace():
    traces = []

    @zt.jit
    def f(x, y):
        traces.append(x)
        rows, columns = xp.meshgrid(x, y)
        return xp.diff(rows * xp.broadcast_arrays(x, columns)[0], prepend=columns)

    for m, n in [(4, 3), (1, 2), (2, 0)]:
        rows, columns = np.meshgrid(V[:m], W[:n])
        assert_close([f(V[:m], W[:n])], [np.diff(rows * V[:m], prepend=columns)])
    assert len(traces) == 1


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_has_a_docstring_and_pickles_by_a_public_name(name):
    function = FUNCTIONS[name]
    assert function.__doc__
    assert pickle.loads(pickle.dumps(function)) is function
    assert "._" not in function.__module__


@pytest.mark.parametrize(
    ("name", "positional", "options"),
    [
        ("asarray", 1, {"dtype": None, "device": None, "copy": None}),
        ("astype", 2, {"copy": True, "device": None}),
        ("diff", 1, {"axis": -1, "n": 1, "prepend": None, "append": None}),
        ("sort", 1, {"axis": -1, "descending": False, "stable": True}),
        ("unstack", 1, {"axis": 0}),
        ("count_nonzero", 1, {"axis": None, "keepdims": False}),
        ("linalg.svd", 1, {"full_matrices": True}),
        ("fft.rfft", 1, {"n": None, "axis": -1, "norm": "backward"}),
    ],
)
def test_signatures_have_the_standards_defaults(name, positional, options):
    parameters = [*inspect.signature(FUNCTIONS[name]).parameters.values()]
    assert {p.kind for p in parameters[:positional]} == {inspect.Parameter.POSITIONAL_ONLY}
    assert {p.name: p.default for p in parameters[positional:]} == options


# The array object


def test_a_tensor_gives_the_namespace():
    x = zt.tensor(V)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is zt.array_api
    assert zt.Tensor.__array_namespace__(x).__array_api_version__ == "2025.12"
    with pytest.raises(ValueError, match=r"api_version must be in .*, not '2020\.10'"):
        x.__array_namespace__(api_version="2020.10")


def test_to_device(device):
    x = xp.asarray(V).to_device(device)
    assert (x.device, x.tolist()) == (device, V.tolist())
    assert xp.asarray(x, device="cpu").device == xp.astype(x, xp.int8, device="cpu").device == "cpu"
    assert xp.empty_like(x).device == xp.asarray(x, copy=True).device == device
    with pytest.raises(ValueError, match="stream must be None"):
        x.to_device(device, stream=1)


@pytest.mark.parametrize(
    "use",
    [
        lambda a: a.shift(j=1, fill_value=0),
        lambda a: a.dot(a),
        lambda a: a.isel(i=xr.DataArray([0, 2], dims="k"), j=xr.DataArray([1, 1], dims="k")),
        xr.ufuncs.arctan,
    ],
)
def test_xarray_still_goes_through_numpys_protocols(use):
    def f(x):
        return use(xr.DataArray(x, dims=("i", "j"))).data

    assert_close([f(zt.tensor(X))], [f(X)])
    zt.testing.check_grads(f, X)


# Copies


def test_asarray_copies_only_what_it_must():
    x = xp.asarray(V)
    assert not np.shares_memory(x.numpy(), V)
    assert xp.asarray(x) is xp.asarray(x, dtype=xp.float64, copy=False) is x
    assert xp.astype(x, xp.float64, copy=False) is x
    assert np.shares_memory(xp.asarray(V, copy=False).numpy(), V)
    for copy in (xp.asarray(x, copy=True), xp.astype(x, xp.float64), xp.positive(x)):
        copy[0] = 7
    assert x.tolist() == V.tolist()


@pytest.mark.parametrize(
    ("obj", "dtype"),
    [(1.0, None), ([1.0], None), (V.astype(">f8"), None), (V, "f4"), (zt.tensor(V), "f4")],
)
def test_asarray_refuses_a_copy_that_is_forbidden(obj, dtype):
    with pytest.raises(ValueError, match="needs a copy, and copy is False"):
        xp.asarray(obj, dtype=dtype, copy=False)


def test_no_tensor_shares_the_memory_of_an_ndarray_unasked():
    x = X.copy()
    results = [xp.reshape(x, (-1,)), xp.flip(x), xp.astype(x, xp.float64, copy=False)]
    assert not any(np.shares_memory(y.numpy(), x) for y in [*results, *xp.unstack(x)])
    xp.asarray(x, copy=False)[0] = 7
    assert x.tolist() == X.tolist()


def test_gradients_pass_through_nested_lists_and_assignment():
    def f(x):
        out = xp.empty((2, 2))
        out[...] = xp.asarray([[x[0], 1], [2 * x[1], x[0] ** 2]], dtype=xp.float32)
        return xp.sum(out)

    assert zt.grad(f)(np.array([3.0, 5.0])).tolist() == [7, 2]


def test_a_traced_number_is_weak_until_it_is_made_an_array():
    x = V.astype("float32")
    weak, strong = zt.jit(lambda x, c: (xp.ones(1, dtype=xp.result_type(x, c)), x * xp.asarray(c)))(
        x, 2.0
    )
    assert (weak.dtype, strong.dtype) == (np.float32, np.float64)


def test_broadcast_arrays_leaves_writable_what_has_the_shape():
    x = xp.asarray(X)
    assert xp.broadcast_arrays(x, V)[0] is x


def test_empty():
    x = xp.empty((2, 0), dtype=xp.int8)
    assert (type(x), x.shape, x.dtype) == (zt.Tensor, (2, 0), np.int8)
    assert (xp.empty_like(x).dtype, xp.empty_like(X, dtype=xp.bool).shape) == (np.int8, X.shape)


@pytest.mark.parametrize("shapes", [[], [(2, 1), (3,)], [(1,), (0,), ()], [(4, 1, 1), (1, 0, 1)]])
def test_broadcast_shapes(shapes):
    assert xp.broadcast_shapes(*shapes) == np.broadcast_shapes(*shapes)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.broadcast_shapes((2,), (1,), (0,)), ValueError, "do not broadcast"),
        (lambda: xp.broadcast_shapes((-1,)), ValueError, "must not be negative"),
        (lambda: xp.broadcast_shapes((1.5,)), TypeError, "must be an integer"),
        (lambda: xp.broadcast_arrays(V, W), ValueError, r"\(4,\).*\(3,\)"),
        (lambda: xp.meshgrid(V, indexing="yx"), ValueError, "indexing must be"),
        (lambda: xp.asarray(["a"]), TypeError, "dtype"),
        (lambda: xp.asarray(np.array(["a"]), copy=False), TypeError, "dtype"),
        (lambda: xp.asarray(V, device="tpu"), ValueError, "device must be"),
        (lambda: xp.isdtype(xp.int8, "integer"), ValueError, "kind must be"),
        (lambda: xp.result_type(), ValueError, "at least one"),
        (lambda: xp.__array_namespace_info__().dtypes(device="tpu"), ValueError, "device must be"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


# Dtypes and inspection

INFO = xp.__array_namespace_info__()
KINDS = ["bool", "signed integer", "unsigned integer", "integral", "real floating"]
KINDS += ["complex floating", "numeric", ("bool", "complex floating")]


@pytest.mark.parametrize(("name", "dtype"), INFO.dtypes().items())
def test_dtypes_relate_as_numpys_do(name, dtype):
    x = xp.zeros(1, dtype=getattr(xp, name))
    assert x.dtype == dtype == np.dtype(name)
    for other in INFO.dtypes().values():
        assert xp.result_type(x, other) == np.result_type(dtype, other)
        assert xp.can_cast(x, other) is np.can_cast(dtype, other)
        assert xp.isdtype(dtype, other) is (dtype == other)
    for numbers in [(True,), (1,), (1, 1.0), (1j,)]:
        assert xp.result_type(*numbers, x) == np.result_type(*numbers, dtype)
    assert [xp.isdtype(dtype, kind) for kind in KINDS] == [np.isdtype(dtype, k) for k in KINDS]


def test_limits_are_pythons_numbers():
    info = xp.finfo(xp.zeros(1, dtype=xp.complex64))
    assert (info.bits, info.eps, info.smallest_normal) == (32, 2.0**-23, 2.0**-126)
    assert (info.max, type(info.max), info.dtype) == (-info.min, float, np.float32)
    assert (xp.iinfo(xp.zeros(1, dtype=xp.int8)).min, xp.iinfo(np.uint8).max) == (-128, 255)


def test_bfloat16_is_a_floating_dtype():
    assert xp.isdtype(ml_dtypes.bfloat16, "real floating")
    assert xp.finfo(ml_dtypes.bfloat16).eps == 2.0**-7
    assert xp.result_type(ml_dtypes.bfloat16, xp.float16) == np.float32


def test_inspection():
    numpys = np.__array_namespace_info__()
    assert INFO.default_dtypes() == numpys.default_dtypes()
    assert all(INFO.dtypes(kind=kind) == numpys.dtypes(kind=kind) for kind in [None, *KINDS])
    assert INFO.devices() == (INFO.default_device(), "cuda")[: 1 + zt.cuda.is_available()]
    assert [*INFO.capabilities().values()] == [True, True, 32]
    assert zt.vmap(lambda x: x * INFO.capabilities()["boolean indexing"])(V).tolist() == [0] * 4


def test_constants():
    assert (xp.e, xp.pi, xp.inf, xp.newaxis) == (np.e, np.pi, np.inf, None)
    assert np.isnan(xp.nan)
