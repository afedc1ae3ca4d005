"""Factorisations of hard matrices, and derivatives where the factors are not determined."""

import functools

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import LinAlgError

import ztensor as zt
from support import assert_same
from support.tracing import as_program, eagerly
from ztensor import linalg
from ztensor.testing import assert_close, check_grads

MODES = [eagerly, as_program, zt.jit]
DIRECTIONS = [zt.grad, zt.jacfwd]
SQUARE_OPS = ["eigh", "eigvalsh", "eig", "eigvals", "expm"]
ANY_SHAPE_OPS = ["svd", "svdvals", "qr", "lu", "pinv"]


def rotation(side, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(side, side))).Q


def with_spectrum(values):
    q = rotation(len(values))
    return q * values @ q.T


def hard_matrices(rng, rows, columns, dtype):
    x, info = rng.normal(size=(9, rows, columns)), np.finfo(dtype)
    x[0] = 0
    x[1] = 1
    x[2] = np.eye(rows, columns)
    x[3] *= np.logspace(0, -20, columns)
    x[4] = x[4, :, :1] @ x[4, :1]
    x[5] *= float(info.max) / 64
    x[6] *= float(info.tiny) * 2**20
    x[7] = np.triu(x[7], 1)
    return x.astype(dtype)


def assert_near(got, want, scale, dtype, ulps=40):
    assert np.all(abs(got - want) <= ulps * float(np.finfo(dtype).eps) * scale)


def largest(x):
    return abs(x).max((-2, -1), keepdims=True).astype(float)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("side", range(1, 10))
def test_eigh_is_backward_stable(lib, rng, side, dtype, isa):
    x = hard_matrices(rng, side, side, dtype)
    x = np.tril(x) + np.tril(x, -1).mT
    w, v = (y.astype(float) for y in lib.linalg.eigh(x))
    assert_near(v * w[:, None] @ v.mT, x, largest(x), dtype)
    assert_near(v.mT @ v, np.eye(side), 1, dtype)
    assert (np.diff(w) >= 0).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1, 4), (2, 2), (3, 3), (5, 2), (4, 7), (8, 8), (9, 3)], ids=str)
def test_svd_is_backward_stable(lib, rng, shape, dtype, isa):
    x, k = hard_matrices(rng, *shape, dtype), min(shape)
    u, s, vh = (y.astype(float) for y in lib.linalg.svd(x))
    assert_near(u[..., :k] * s[:, None] @ vh[:, :k], x, largest(x), dtype)
    for basis in (u, vh):
        assert_near(basis.mT @ basis, np.eye(basis.shape[-1]), 1, dtype)
    assert (np.diff(s) <= 0).all()
    assert (s >= 0).all()


@pytest.mark.parametrize("name", SQUARE_OPS + ANY_SHAPE_OPS)
@pytest.mark.parametrize("side", [3, 10])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_spoils_only_itself(lib, rng, name, side, poison):
    def last(x):
        result = getattr(lib.linalg, name)(x)
        return result[-1] if isinstance(result, tuple) else result

    x = rng.normal(size=(3, side, side))
    want = last(x)
    x[1, 2, 1] = poison
    got = last(x)
    assert np.isnan(got[1]).all()
    assert_same(got[::2], want[::2], 4)


def test_errors_give_the_batch_index(lib):
    x = np.stack([np.eye(2), np.diag([1.0, 0])])
    with pytest.raises(LinAlgError, match=r"solve_triangular.*\(1,\)"):
        lib.linalg.solve_triangular(x, np.ones(2))
    x[1, 0, 0] = np.nan
    with pytest.raises(LinAlgError, match=r"matrix_rank.*\(1,\)"):
        lib.linalg.matrix_rank(x)


@pytest.mark.parametrize("name", SQUARE_OPS)
def test_an_empty_matrix_must_be_square_too(name):
    with pytest.raises(LinAlgError, match=f"^{name}: .*not square"):
        getattr(linalg, name)(np.empty((0, 6)))


# Repeated values


def symmetric(x):
    return (x + x.mT) / 2


VALUES = {
    "eigh": lambda x: linalg.eigh(symmetric(x))[0],
    "eigvalsh": lambda x: linalg.eigvalsh(symmetric(x)),
    "eig": lambda x: linalg.eig(x)[0].real,
    "eigvals": lambda x: linalg.eigvals(x).real,
    "svd": lambda x: linalg.svd(x).S,
    "svdvals": linalg.svdvals,
}


def top_of_eig(x):
    values, vectors = linalg.eig(x)
    return vectors.real @ (values.real > 3)


TOP_VECTORS = {
    "eigh": lambda x: linalg.eigh(symmetric(x))[1][:, -1],
    "eig": top_of_eig,
    "svd": lambda x: linalg.svd(x).U[:, 0],
}
TIED = [np.diag([2.0, 2, 5]), with_spectrum([1, 1, 2, 2, 5]), with_spectrum([2] * 9 + [5])]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("name", VALUES)
def test_a_loss_on_repeated_values_has_its_gradient(name, direction, mode):
    for x in TIED[: 2 if mode is not eagerly else 3]:
        got = mode(direction(lambda x: np.sum(np.log(VALUES[name](x)))))(x)
        assert_close(got, np.linalg.inv(x), rtol=0, atol=1e-13)


@pytest.mark.parametrize("name", TOP_VECTORS)
@pytest.mark.parametrize("x", TIED, ids=len)
def test_so_has_a_loss_on_the_vector_of_a_distinct_value(name, x):
    check_grads(lambda x: TOP_VECTORS[name](x) ** 2, x, rtol=1e-5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("name", "loss", "x"),
    [
        ("eigh", lambda x: linalg.eigh(x)[1][0, 0], TIED[1]),
        ("eig", lambda x: abs(linalg.eig(x)[1][0]).sum(), TIED[1]),
        ("eig", lambda x: linalg.eig(x)[0].real.sum(), np.array([[1.0, 1], [0, 1]])),
        ("eigvals", lambda x: linalg.eigvals(x).real.max(), np.array([[2.0, 1], [-1, 0]])),
        ("svd", lambda x: linalg.svd(x).U[0, -1], TIED[1]),
        ("svd", lambda x: linalg.svd(x).U[0, -1], rotation(4)[:, :2] * [2, 1]),
        ("qr", lambda x: linalg.qr(x).Q[0, 1], np.ones((3, 2))),
        ("lu", lambda x: linalg.lu(x)[1][2, 1], np.ones((3, 3))),
        ("pinv", lambda x: linalg.pinv(x, rtol=0.3)[0, 0], TIED[1]),
    ],
)
def test_a_loss_on_what_is_not_determined_warns(name, loss, x, direction, mode):
    with pytest.warns(zt.GradientWarning, match=f"^{name}: "):
        mode(direction(loss))(x)


def test_least_squares_differentiates_at_repeated_values_and_at_a_constant_rank(rng):
    check_grads(linalg.pinv, np.eye(4, 3), order=2)
    b, mix = rng.normal(size=5), rng.normal(size=(2, 3))
    check_grads(lambda a: linalg.lstsq(a @ mix, b)[:2], rng.normal(size=(5, 2)), rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-15, 1e15])
def test_the_gradient_of_pinv_does_not_depend_on_the_scale(unit):
    x = np.array([[2, 1], [1, 3]], "float32")
    got = linalg_gradient("pinv", x * np.float32(unit)).astype(float) * unit**2
    assert_close(got, linalg_gradient("inv", x.astype(float)), rtol=1e-5)


def linalg_gradient(name, x):
    return zt.grad(lambda x: getattr(linalg, name)(x)[0, 0])(x)


def test_the_gradient_of_a_good_fit_does_not_square_the_condition():
    a = np.vander(np.linspace(0, 1, 20), 12)
    b = a.sum(1)

    def by_qr(a):
        q, r = linalg.qr(a)
        return linalg.solve_triangular(r, q.T @ b)[0]

    want = zt.grad(by_qr)(a)
    got = zt.grad(lambda a: linalg.lstsq(a, b)[0][0])(a)
    assert_close(got, want, rtol=0, atol=1e-5 * abs(want).max())


def left_out(name):
    op = getattr(linalg, name)
    if name in ("solve_triangular", "lstsq"):
        return lambda x: op(x, np.array([1.0, 2]))
    return functools.partial(op, ord=2) if name == "matrix_norm" else op


@pytest.mark.parametrize("mode", [eagerly, as_program])
@pytest.mark.parametrize("unit", [1, 1 + 0.5j])
@pytest.mark.parametrize(
    "name",
    [*SQUARE_OPS, *ANY_SHAPE_OPS, "solve_triangular", "lstsq", "matrix_norm", "det", "slogdet"],
)
def test_a_matrix_that_is_left_out_does_no_harm(name, unit, mode):
    def loss(shift, x):
        result = left_out(name)((x + shift) * unit)
        result = result[name != "lstsq"] if isinstance(result, tuple) else result
        return np.sum(result[0].real ** 2)

    x = np.array([[[2.0, 1], [0.5, 3]], [[np.nan, 1], [np.nan, np.nan]]])
    assert_close(mode(zt.grad(loss))(1.0, x), zt.grad(loss)(1.0, x[:1]), rtol=1e-12)


# The exponential


def rates(rng, side):
    q = rng.uniform(size=(side, side)) * 10.0 ** rng.integers(-6, 3, (side, side))
    np.fill_diagonal(q, 0)
    return q - np.diag(q.sum(1))


@pytest.mark.parametrize("side", [2, 5, 9])
@pytest.mark.parametrize("time", [1e-9, 1, 1e4, 1e12, 1e40])
def test_a_rate_matrix_times_a_long_time(lib, rng, side, time):
    q = rates(rng, side) * time
    with mpmath.workdps(80):
        exact = mpmath.matrix(q)
        for i in range(side):  # so that the row sums to 0 without a rounding
            exact[i, i] -= mpmath.fsum(exact[i, :])
        want = np.array(mpmath.expm(exact).tolist(), float)
    assert_close(lib.linalg.expm(q), want, rtol=0, atol=2e-14)
    assert_close(lib.linalg.expm(q.T), want.T, rtol=0, atol=2e-14)


@pytest.mark.parametrize("time", [3.0, 1e9])
def test_the_gradient_of_a_transition_probability(time):
    def stay(p):
        return linalg.expm(time * zt.stack([[-p[0], p[0]], [p[1], -p[1]]]))[0, 0]

    def formula(p):
        return (p[1] + p[0] * np.exp(-time * p.sum())) / p.sum()

    p = np.array([0.3, 0.9])
    assert_close(zt.grad(stay)(p), zt.grad(formula)(p), rtol=1e-15 * max(time, 100))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_derivative_that_rounding_swamps_warns(direction, mode):
    with pytest.warns(zt.GradientWarning, match="^expm: the matrix is so large"):
        mode(direction(lambda x: linalg.expm(x)[0, 0]))(np.float32([[-1e6, 1e6], [3e6, -3e6]]))


def test_expm_of_matrices_that_are_far_from_normal(lib, isa):
    x = np.array([[[1, 1e8], [0, -1]], [[-49, 24], [-64, 31]], [[0, 30], [-30, 0]]], float)
    with mpmath.workdps(50):
        want = np.array([mpmath.expm(mpmath.matrix(m)).tolist() for m in x], float)
    assert_near(lib.linalg.expm(x), want, largest(want), float, ulps=1000)


# NumPy's and SciPy's names

NUMPY_CODE = [
    lambda x: np.linalg.eigh(x[:3], "U"),
    lambda x: np.linalg.eigvalsh(x[:3]),
    lambda x: np.linalg.eig(x[:3]),
    lambda x: np.linalg.eig(x.T @ x),
    lambda x: np.linalg.eigvals(x.T @ x),
    lambda x: np.linalg.svd(x, full_matrices=False),
    lambda x: np.linalg.svd(x, compute_uv=False),
    np.linalg.qr,
    np.linalg.pinv,
    lambda x: np.linalg.lstsq(x[:, :2], x[:, 2]),
    lambda x: np.linalg.lstsq(x.T, x[0]),
]


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("f", NUMPY_CODE)
def test_numpys_functions_keep_their_values_on_tensors(rng, f, is_complex):
    x = rng.normal(size=(5, 3, 2)) @ [1, 1j if is_complex else 0]
    assert_same(zt.vjp(f, x)[0], f(x), 200)
    check_grads(f, x, order=2, rtol=1e-5)


def test_numpys_least_squares_works_in_double_precision():
    x, tiny = np.arange(9, dtype="float32").reshape(3, 3), np.diag(np.float32([1, 1e-7]))
    assert_same(np.linalg.pinv(zt.tensor(x)).numpy(), np.linalg.pinv(x), 2)
    got = np.linalg.lstsq(zt.tensor(tiny), np.float32([1, 1]))[0]
    assert_same(got.numpy(), np.float32([1, 1e7]), 2)


def test_a_large_lu_is_scipys(rng):
    x = rng.normal(size=(150, 140))
    assert_same(linalg.lu(x), scipy.linalg.lu(x), 2000)


@pytest.mark.parametrize("transform", [zt.jacrev, zt.jacfwd])
def test_pinv_at_full_rank_has_second_derivatives_as_accurate_as_invs(transform, rng):
    # With x = F F' and a step along F S F', the form below is g' (I + t S)^-1 g.
    factor = np.linalg.qr(rng.normal(size=(4, 4)))[0] * np.geomspace(1, 1e-3, 4)
    g, s = rng.normal(size=4), rng.normal(size=(4, 4))

    def form(t):
        return factor @ g @ zt.linalg.pinv(factor @ (np.eye(4) + t * s) @ factor.T) @ (factor @ g)

    assert transform(transform(form))(0.0) == pytest.approx(2 * g @ s @ s @ g, rel=1e-7)
