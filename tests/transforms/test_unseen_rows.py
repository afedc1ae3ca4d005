"""A row or a matrix that selection leaves out of the loss cannot poison a gradient."""

import pickle

import numpy as np
import pytest

import ztensor as zt
from support import assert_same
from support.tracing import as_program, eagerly
from ztensor._ztensor import indeterminate_count
from ztensor.testing import assert_close

SEEN = np.array([True, False, True, True, False])
RNG = np.random.default_rng(0)
ROWS, B = RNG.normal(size=(5, 3)), np.array([0.3, 0.6, 0.9])
STACK = np.eye(3) * 4 + RNG.uniform(-1, 1, (5, 3, 3))
W = RNG.normal(size=(3, 3))


def spoilt(x, value=np.nan):
    x = x.copy()
    x[1, ..., 0], x[4] = value, value
    return x


def recurrent(b, x):
    def step(h, _):
        return np.tanh(h @ (W * b)), None

    return zt.scan(step, x, None, length=2)[0]


# Each gives one result for each row or matrix of x.
OF_ROWS = {
    "matrix times vector": lambda b, x: x @ b,
    "vector times matrix": lambda b, x: b @ x.T,
    "columns": lambda b, x: ((W * b) @ x.T).T,
    "two layers": lambda b, x: np.tanh(x @ (W * b)) @ b,
    "tensordot": lambda b, x: np.tensordot(x, W * b, ([1], [1])),
    "vecdot": lambda b, x: np.vecdot(x, b),
    "vmap": lambda b, x: zt.vmap(lambda row: row @ b)(x),
    "right-hand sides": lambda b, x: np.linalg.solve(STACK[0] + b, x.T).T,
    "checkpoint": zt.checkpoint(lambda b, x: np.tanh(x @ b)),
    "scan": recurrent,
}
OF_MATRICES = {
    "stacked product": lambda b, x: (x + b) @ (W * b),
    "solve": lambda b, x: np.linalg.solve(x + b, b),
    "solve with constant matrices": lambda b, x: np.linalg.solve(x, W * b),
    "inv": lambda b, x: np.linalg.inv(x + b),
    "det": lambda b, x: np.linalg.det(x + b) / 50,
    "slogdet": lambda b, x: np.linalg.slogdet(x + b)[1],
    "matrix_power": lambda b, x: np.linalg.matrix_power(x + b, 3) / 50,
}
CASES = {name: (f, ROWS) for name, f in OF_ROWS.items()}
CASES |= {name: (f, STACK) for name, f in OF_MATRICES.items()}


def losses(f):
    """Of the seen results of all the data, and of the results of data that are all seen."""

    def selected(b, x, seen=SEEN):
        return np.sum(np.sin(f(b, x)[seen]))

    return selected, lambda b, x: np.sum(np.sin(f(b, x)))


def by_backward(loss):
    def gradient(b, x):
        b = zt.tensor(b, requires_grad=True)
        loss(b, x).backward()
        return b.grad.numpy()

    return gradient


@pytest.mark.parametrize("name", CASES)
def test_the_gradient_is_that_of_the_seen_rows(name):
    f, x = CASES[name]
    selected, whole = losses(f)
    want, jitted = zt.grad(whole)(B, x[SEEN]), zt.jit(zt.grad(selected))
    for run in (zt.grad(selected), by_backward(selected), jitted):
        for data in (x, spoilt(x), spoilt(x), spoilt(x, np.inf), x, x, spoilt(x)):
            assert_close(run(B, data), want, rtol=1e-12)
        assert np.isnan(run(B, spoilt(x)[::-1])).all()
    assert_same(jitted(B, x), zt.grad(selected)(B, x))


@pytest.mark.parametrize("name", CASES)
def test_so_are_second_derivatives_and_batches(name):
    f, x = CASES[name]
    selected, whole = losses(f)
    want = zt.hessian(whole)(B, x[SEEN])
    for hessian in (zt.hessian(selected), zt.jacfwd(zt.grad(selected))):
        assert_close(hessian(B, spoilt(x)), want, rtol=1e-10, atol=1e-13)

    def masked(b, x, seen):
        return np.sum(np.sin(f(b, x)).T, where=seen)

    folds = np.array([SEEN, SEEN & [True, True, False, True, True]])
    want = np.stack([zt.grad(whole)(B, x[seen]) for seen in folds])
    assert_close(zt.vmap(zt.grad(masked), (None, None, 0))(B, spoilt(x), folds), want, rtol=1e-12)


@pytest.mark.parametrize("name", ["two layers", "solve", "inv"])
def test_transforms_inside_and_around_a_program(name):
    f, x = CASES[name]
    selected, whole = losses(f)
    specs = zt.Spec(3, float), zt.Spec(x.shape, float)
    gradient, hessian = zt.grad(whole)(B, x[SEEN]), zt.hessian(whole)(B, x[SEEN])
    program = zt.program(zt.grad(selected), *specs)
    for run, want in [
        (pickle.loads(pickle.dumps(program)), gradient),
        (zt.grad(zt.program(selected, *specs)), gradient),
        (zt.jacfwd(program), hessian),
        (zt.jit(zt.hessian(selected)), hessian),
        (zt.jit(lambda b, x: zt.hvp(selected)(b, B, x)), hessian @ B),
        (zt.jit(lambda b, x: zt.vmap(zt.grad(selected), (0, None))(b[None], x)[0]), gradient),
    ]:
        for data in (x, spoilt(x)):
            assert_close(run(B, data), want, rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("mode", [eagerly, as_program])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.linalg.slogdet(x)[1],
        lambda x: zt.linalg.inv(x, singular="nan"),
        lambda x: zt.linalg.solve(x, x[0, 0], singular="nan"),
        lambda x: zt.matrix_power(x, -2, singular="nan"),
    ],
)
def test_an_unseen_singular_matrix(f, mode):
    x = STACK * SEEN[:, None, None]
    got = mode(zt.grad(lambda x: np.sum(f(x)[SEEN])))(x)
    assert_close(got[SEEN], zt.grad(lambda x: np.sum(f(x)))(x[SEEN]), rtol=1e-13)
    assert not got[~SEEN].any()


def test_on_the_device(on_device):
    seen = on_device(SEEN)

    def loss(b, x):
        return zt.sum(zt.linalg.solve(x, b) @ b + zt.linalg.slogdet(x + b)[1], where=seen)

    want = zt.grad(loss)(on_device(B), on_device(STACK)).numpy()
    program = zt.program(zt.grad(loss), zt.Spec(3, float), zt.Spec((5, 3, 3), float))
    for run in (zt.grad(loss), program):
        assert_close(run(on_device(B), on_device(spoilt(STACK))), want, rtol=1e-12)


def test_an_unseen_matrix_with_an_infinite_factor():
    x = STACK @ STACK.mT
    x[~SEEN, 2, 2] = np.inf
    got = zt.grad(lambda x: np.sum(np.linalg.cholesky(x)[SEEN]))(x)
    assert_same(got[SEEN], zt.backward.cholesky(1.0, x[SEEN]))
    assert not got[~SEEN].any()


def test_a_computed_zero_is_not_taken_for_selection():
    """The gradient of exp(logabsdet) at a singular matrix is not 0."""
    assert np.isnan(zt.grad(lambda x: np.exp(np.linalg.slogdet(x)[1]))(np.ones((2, 2)))).all()


def test_a_finite_row_of_weight_zero_keeps_its_mixed_derivative():
    def slope(w, x):
        return zt.grad(lambda b: np.sum(w * (x @ b)))(B)

    x = ROWS.copy()
    x[1] = np.nan
    assert_close(zt.jacrev(slope)(1.0 * SEEN, x)[:, 2:], ROWS[2:].T)


def test_a_gradient_that_is_constant_is_mended_in_every_call():
    x = spoilt(ROWS)
    step = zt.jit(zt.grad(lambda b: np.sum(np.where(SEEN, x @ b, 0))))
    for _ in range(5):
        assert_close(step(B), ROWS[SEEN].sum(0))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_narrow_floats(dtype):
    for f, x in (CASES["matrix times vector"], CASES["solve"]):
        selected, whole = losses(f)
        b, x = B.astype(dtype), x.astype(dtype)
        assert_same(zt.grad(selected)(b, spoilt(x)), zt.grad(whole)(b, x[SEEN]), ulps=4)


@pytest.mark.parametrize("shape", [(3, 20_000), (20_000, 3)])
def test_large_gradients_in_both_factors(shape, rng):
    """A small gradient is looked at in another way than a large one."""
    x, w = rng.normal(size=(5, shape[0])), rng.normal(size=shape)
    want = zt.grad(lambda x, w: np.sum((x @ w) ** 2), (0, 1))(x[SEEN], w)
    dx, dw = zt.grad(lambda x, w: np.sum((x @ w)[SEEN] ** 2), (0, 1))(spoilt(x), w)
    assert_close((dx[SEEN], dw), want, rtol=1e-9, atol=1e-9)
    assert not dx[~SEEN].any()


def test_finite_data_take_one_stage_and_no_checks():
    for name in ("two layers", "scan", "solve"):
        f, x = CASES[name]
        step = zt.jit(zt.grad(losses(f)[1]))
        program, count = step.program(B, x), indeterminate_count()
        step(B, x)
        assert indeterminate_count() == count
        assert program._usual.sole_stage.latest is not None
        assert "_checked" not in vars(program)
