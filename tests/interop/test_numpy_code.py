"""Code written for NumPy and SciPy gives the same values on Tensors, and differentiates."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import special

import ztensor as zt
from support import map_arrays
from support.tracing import as_exact_program, eagerly
from ztensor.testing import assert_close, check_grads

# Of a 3 x 3 matrix `m` with entries in (0.1, 0.9), its first row `v`, and a plain array `c`.
EXPRESSIONS = """
np.arcsin(m); np.arccos(m); np.arctan(m); np.arctan2(m, c); np.arcsinh(m); np.arccosh(m + 1)
np.arctanh(m); np.absolute(-m); np.fabs(-m); +m; np.conj(m); np.power(m, 3); np.float_power(m, c)
np.exp2(m); np.rint(m); np.deg2rad(m); np.rad2deg(m); np.radians(m); np.degrees(m); np.vecdot(m, v)
np.true_divide(c, m); np.mod(m, 0.25); np.logaddexp(m, v); np.matmul(c, m); np.hypot(m, 2)
special.gammaincc(m, c); special.gammainc(c, m); special.gammaln(m); special.digamma(m)
special.expit(m); special.log_expit(m); special.logit(m); special.erf(m); special.erfc(m)
special.xlogy(m, v); special.ndtr(m); special.chdtr(m, v); special.chdtrc(3, m); special.pdtr(2, m)
special.pdtrc(2, m); np.add.reduce(m); np.multiply.reduce(m, 1); np.maximum.reduce(m, None)
np.logaddexp.reduce(m, keepdims=True); np.add.accumulate(m); np.subtract.outer(v, m)
np.sum(m, 1, keepdims=True); np.mean(m, axis=(0, 1)); np.var(m, ddof=1); np.std(m, 0); np.amax(m, 1)
np.amin(m); np.prod(m, axis=-1); np.cumsum(m); np.cumsum(m, 1); m.cumsum(0); np.diff(m, 2, 0)
np.average(m, 0, weights=v); np.average(m); np.linalg.norm(m); np.linalg.norm(m, axis=1)
np.stack([v, c[0]], 1); np.concatenate([m, c], axis=1); np.concatenate((v, [1.0]))
np.hstack([v, v[0]]); np.vstack([v, m])
np.hstack([m, c]); np.column_stack([v, m]); np.append(m, v); np.split(m, [1], 1)
np.unstack(m, axis=1); list(m); np.reshape(m, -1); m.reshape(1, 9); np.ravel(m.T); m.flatten(); m.mT
np.transpose(m); m.transpose(1, 0); np.swapaxes(m[None], 0, 2); np.moveaxis(m, 0, 1); np.copy(m)
np.expand_dims(v, 0); np.squeeze(m[:1]); np.broadcast_to(v, (2, 3)); np.flip(m, 0); np.roll(m, 1, 1)
np.tile(v, (2, 2)); np.tril(m, -1); np.triu(m, 1); np.take(m, [0, 8, 0]); np.take(m, [1], 1)
np.take_along_axis(m, np.argmax(m, 1, keepdims=True), 1); np.atleast_1d(v[0]); np.atleast_2d(v)
np.diagonal(m, 1); np.diag(m); np.diag(v); np.diag(v, -1); np.diag(v, 2); np.trace(m)
np.where(m > 0.5, m, 0); m[np.where(m > 0.5)]; np.clip(m, 0.3, 0.6)
np.clip(m, None, v + 0.01); m.clip(0.5)
np.zeros_like(m) + m; np.full_like(m, 2) * m; m.astype(float); np.round(m, 1); np.real(m)
np.dot(m, v); v.dot(m); np.dot(2, m); np.dot(m, m[None]); np.inner(m, c); np.outer(v, m)
np.tensordot(m, c, 1); np.linalg.matrix_power(m, 3); np.linalg.inv(m); np.linalg.solve(m, v)
np.linalg.det(m); np.linalg.slogdet(m).logabsdet; np.linalg.cholesky(m @ m.T); np.linalg.trace(m)
m * np.size(m) * np.ndim(m) * np.shape(m)[0]
np.split(v, [2, 1]); np.split(m, 3, axis=-1); np.atleast_1d(v[0], v); np.diff(m > 0.5) * v[0]
np.sum(a=m); np.sum(m, 0, float, None, True); np.tile(m, reps=2); np.zeros_like(m, float) + m
np.reshape(m, 9, order='C'); np.concatenate([m, c], 1); np.roll(m, shift=1); np.std(m, 0, ddof=1)
np.linalg.norm(v, 2); np.linalg.norm(m, 'fro'); np.linalg.norm(m, 2, 1, True); np.sort(m, 0)
np.sort(m, axis=None); m[m.argsort()[0]]; m * np.isclose(m, v); m.trace(1); m.swapaxes(0, -1)
np.average(m[None], (2, 1), c, keepdims=True); np.average([1, 2, 3], weights=v); m.diagonal()
np.cumprod(m); m.cumprod(1); np.cumulative_prod(v, include_initial=True); np.multiply.accumulate(m)
np.maximum.accumulate(m, 1); np.minimum.accumulate(m); np.logaddexp.accumulate(m, axis=-1)
np.nancumsum(np.where(c < 0.4, np.nan, m), 1); np.nancumprod(np.where(c < 0.4, np.nan, m))
np.nextafter(m, 2); np.minimum.accumulate((9 * m).astype('uint8'), 1) * m
special.pdtrc(v + 1, m); np.clip(m, a_min=0.3, a_max=None)
np.einsum('ij,kj', m, c); np.einsum('ii->i', m); np.einsum(m, [0, 1], v, [1], c, [0, 2], [2])
np.einsum('ij->', m, optimize=True); np.repeat(m, 2); np.repeat(m, [2, 0, 1], axis=1); np.pad(m, 1)
np.pad(m, (1, 4), 'reflect', reflect_type='odd'); np.pad(v, 2, mode='mean', stat_length=2)
np.lib.stride_tricks.sliding_window_view(m, 2, axis=0); np.bincount([2, 0, 2], v, minlength=4)
np.linspace(v[0], 2, 4); np.linspace(v, m, 3, False, True, axis=1); np.cross(m, c, axisa=0, axisc=0)
np.linalg.cross(m, v); np.linalg.outer(v, c[0]); np.linalg.matrix_transpose(m); np.cross(v, c)
np.matrix_transpose(m); np.linalg.norm(m, 1); np.linalg.norm(m, 3, 0); np.linalg.matrix_norm(m)
m.repeat(2, 0); np.vecdot(m, c, axis=0); np.einsum('ij,j', m, v, dtype=float)
np.linalg.vector_norm(m, axis=1, ord=-2); np.linalg.matrix_norm(m, ord=-np.inf, keepdims=True)
"""


@pytest.mark.filterwarnings("ignore:numpy.dot received arrays:DeprecationWarning")  # since 2.6
@pytest.mark.parametrize("expression", EXPRESSIONS.strip().replace("\n", "; ").split("; "))
def test_expression(rng, expression):
    m, c = rng.uniform(0.1, 0.9, (2, 3, 3))

    def f(m):
        return eval(expression, {"np": np, "special": special, "m": m, "v": m[0], "c": c})

    assert_close(f(zt.tensor(m, requires_grad=True)), f(m), rtol=1e-11)
    check_grads(f, m, rtol=1e-5)


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().replace("\n", "; ").split("; "))
def test_expression_under_jit(rng, expression):
    def f(m, c):
        return eval(expression, {"np": np, "special": special, "m": m, "v": m[0], "c": c})

    def with_gradient(m, c):
        value, pull = zt.vjp(f, m, c, argnums=0)
        return value, pull(value)

    jitted = zt.jit(with_gradient)
    for m, c in rng.uniform(0.1, 0.9, (2, 2, 3, 3)):
        assert_close(jitted(m, c), with_gradient(m, c), rtol=1e-11)
    assert isinstance(jitted.program(m, c), zt.Program)


def evaluate(expression, t):
    return eval(expression, {"np": np, "special": special, "t": t})


@pytest.mark.parametrize(
    ("expression", "culprit"),
    [
        ("np.sum(t, None, None, np.empty(()))", "numpy.sum with out="),
        ("np.ravel(t, 'K')", "numpy.ravel with these arguments"),
        ("np.pad(t, 1, lambda *_: None)", "numpy.pad with these arguments"),
        ("np.clip(t, 0, 2, dtype='float32')", "numpy.clip with dtype="),
        ("np.matmul(t, t, axes=[(1, 0)] * 3)", "matmul with axes="),
    ],
)
def test_an_option_that_we_lack_is_left_to_numpy_unless_a_gradient_would_be_lost(
    expression, culprit
):
    x = np.array([[1.0, 2], [3, 4]])
    assert_close(evaluate(expression, zt.tensor(x)), evaluate(expression, x))
    with pytest.raises(TypeError, match=f"{culprit} would lose"):
        evaluate(expression, zt.tensor(x, requires_grad=True))


@pytest.mark.parametrize(
    ("expression", "x"),
    [
        ("np.linalg.norm(t)", np.int8([100, 100])),
        ("np.average(t, weights=np.int8([2, 2]))", np.int8([100, 100])),
        ("np.vecdot(t, t)", np.int8([100, 100])),
        ("[np.real(t), np.conj(t)]", np.array([1 + 2j])),
        ("[special.pdtr(t, 2.0), special.pdtrc(t, 2.0)]", np.array([-0.5, 0.5])),
    ],
)
def test_unusual_operands(expression, x):
    assert_close(evaluate(expression, zt.tensor(x)), evaluate(expression, x), rtol=1e-14)


@pytest.mark.parametrize(
    "expression",
    [
        "np.diag(t[None])",
        "np.vecdot(t, [1.0])",
        "np.swapaxes(t, 2, 0)",
        "np.average(t, 0, [2.0])",
        "np.diff(t, -1)",
        "np.split(t, 2, 1)",
    ],
)
def test_what_numpy_refuses_is_refused(expression):
    for t in (np.ones((2, 3)), zt.tensor(np.ones((2, 3)))):
        with pytest.raises(ValueError, match=r"\w"):
            evaluate(expression, t)


def test_the_norm_has_no_gradient_at_zero():
    gradient = zt.grad(lambda x: np.sum(np.linalg.norm(x, axis=1)))(np.array([[0.0, 0], [3, 4]]))
    assert_close(gradient, np.array([[0, 0], [0.6, 0.8]]), rtol=1e-15)


@st.composite
def keys(draw, shape):
    """Any key, valid or not: integers, slices, None, Ellipsis, integer arrays and masks."""
    key, axis = [], 0
    for _ in range(draw(st.integers(0, len(shape) + 1))):
        length = shape[axis] if axis < len(shape) else 2
        integers = st.integers(-length, max(length - 1, 0))
        arrays = hnp.arrays(int, st.sampled_from([(2,), (2, 1), (1,), (0,)]), elements=integers)
        masks = hnp.arrays(bool, st.sampled_from([shape[axis : axis + k] for k in (1, 1, 2, 0)]))
        basic = integers | st.slices(length) | st.sampled_from([None, ...])
        key.append(item := draw(basic | arrays | masks))
        axis += item.ndim if getattr(item, "dtype", None) == "bool" else item is not None
    return tuple(key)


@settings(max_examples=400)
@given(st.data(), hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3))
def test_indexing(on_device, data, shape):
    key, x = data.draw(keys(shape)), np.arange(np.prod(shape), dtype=float).reshape(shape)
    tracked, moved_key = on_device(x, requires_grad=True), map_arrays(on_device, key)
    try:
        want = x[key]
    except IndexError:
        with pytest.raises(IndexError):
            tracked[moved_key]
        return
    except DeprecationWarning:  # NumPy is about to refuse a bad index even if the result is empty
        return
    picked = tracked[moved_key]
    assert_close(picked, want)
    zt.sum(picked).backward()
    counts = np.zeros(shape)
    np.add.at(counts, key, 1)
    assert_close(tracked.grad, counts)


def test_lists_index_and_floats_do_not():
    t = zt.tensor([1.0, 2.0, 3.0])
    assert_close(
        (t[[0, 0, -1]], t[[]], t[[True, False, True]]),
        (np.array([1.0, 1, 3]), np.empty(0), np.array([1.0, 3])),
    )
    for key in (1.0, [0.5], "a", 3, [3]):
        with pytest.raises(IndexError):
            t[key]


@pytest.mark.parametrize(
    ("dtype", "unit"),
    [("f2", 100), ("f2", 2**-20), ("f4", 1e30), ("f4", 1e-30), ("f8", 1e300), ("f8", 2**-1070)],
)
def test_a_norm_whose_squares_are_out_of_range(dtype, unit):
    x = (np.array([[3, 4], [0, 0], [-4, 3]]) * unit).astype(dtype)
    value, pull = zt.vjp(lambda x: np.linalg.norm(x, axis=1), x)
    assert_close(value, (np.array([5, 0, 5]) * unit).astype(dtype), rtol=2 * np.finfo(dtype).eps)
    slopes = np.array([[0.6, 0.8], [0, 0], [-0.8, 0.6]], dtype)
    assert_close(pull(100.0), (100 * slopes,), rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("expression", "x", "want"),
    [
        ("np.average(t, weights=np.float16([4e4, 4e4]))", np.array([1.0, 3]), np.float64(2)),
        ("np.average(t, weights=t)", np.float16([300, 300]), np.float16(300)),
        ("np.average(t, weights=[1e308] * 4)", np.full(4, 1.5e308), np.float64(1.5e308)),
        ("np.average(t, weights=t)", np.full(2, 1e-200), np.float64(1e-200)),
        ("np.average(t, weights=[2**62] * 4)", np.arange(4), np.float64(1.5)),
        ("np.average(t, weights=[0, 1])", np.array([1e300, 1e-300]), np.float64(1e-300)),
        ("np.vecdot(t, t * np.float16([1, -1]))", np.float16([300, 300]), np.float16(0)),
        ("np.linalg.norm(t)", np.array([np.inf, 1]), np.float64(np.inf)),
        ("np.linalg.norm(t)", np.zeros(0, "f4"), np.float32(0)),
        ("special.pdtr(t, 100.0)", np.int8(127), special.pdtr(127, 100.0)),
        ("np.rad2deg(t)", np.float16(3), np.float16(np.rad2deg(3))),
    ],
)
def test_no_intermediate_leaves_the_range_or_the_precision(expression, x, want):
    assert_close(evaluate(expression, zt.tensor(x)), want, rtol=1e-14)


each_mode = pytest.mark.parametrize("mode", [eagerly, as_exact_program])
HESSIANS = [zt.hessian, lambda f: zt.jacfwd(zt.grad(f)), lambda f: zt.jacrev(zt.grad(f))]


@each_mode
@pytest.mark.parametrize("unit", [1e120, 1e-120])
def test_the_derivatives_of_a_norm_stay_in_range(unit, mode):
    x = np.array([3, 4]) * unit
    gradient = mode(zt.grad(lambda x: 1 / np.linalg.norm(x)))(x)
    assert_close(gradient, np.array([-0.024, -0.032]) / unit**2, rtol=1e-14)
    hessian = np.array([[0.128, -0.096], [-0.096, 0.072]]) / unit
    assert_close(mode(zt.hessian(np.linalg.norm))(x), hessian, rtol=1e-14)


@each_mode
def test_the_gradient_of_an_infinite_norm_is_its_limit(mode):
    x = np.array([[np.inf, 1, 0], [1e300, -np.inf, 0], [np.inf, -np.inf, 1], [3, 4, 0]])
    gradient = mode(zt.grad(lambda x: np.linalg.norm(x, axis=1).sum()))(x)
    limits = np.array([[1, 0, 0], [0, -1, 0], [np.nan, np.nan, 0], [0.6, 0.8, 0]])
    assert_close(gradient, limits, rtol=1e-15)
    for hessian in HESSIANS:
        assert mode(hessian(np.linalg.norm))(x[0]).tolist() == np.zeros((3, 3)).tolist()


@each_mode
@pytest.mark.parametrize("hessian", HESSIANS)
def test_a_norm_has_no_second_derivative_at_zero(hessian, mode):
    assert np.isnan(mode(hessian(np.linalg.norm))(np.zeros(3))).all()
    x = np.array([[0.0, 0], [3, 4]])
    want = np.zeros((4, 4))
    want[:2, :2], want[2:, 2:] = np.nan, [[0.128, -0.096], [-0.096, 0.072]]
    got = mode(hessian(lambda x: np.linalg.norm(x, axis=1).sum()))(x)
    assert_close(got.reshape(4, 4), want, rtol=1e-14)


@each_mode
def test_an_average_whose_sum_overflows(mode):
    value, gradient = mode(zt.value_and_grad(np.average))(np.full(2, 1e308))
    assert (value, gradient.tolist()) == (1e308, [0.5, 0.5])
    x = np.array([[1e308, 1e308], [5e-324, 5e-324], [np.inf, 1]])
    rows = mode(lambda x: np.average(zt.tensor(1.0) * x, axis=1))(x)
    assert rows.tolist() == [1e308, 5e-324, np.inf]
