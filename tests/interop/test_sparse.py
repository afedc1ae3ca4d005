"""matmul with a constant sparse matrix of SciPy's."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import ztensor as zt
from support import LAYOUTS, assert_same
from support.tracing import assert_like_eager
from ztensor.testing import assert_close, check_grads

# Out of order, with an entry given twice, a stored zero, and a row and a column without entries.
MATRIX = sparse.coo_array(([2.0, 0, -1, 3, 0.5], ([2, 0, 0, 2, 0], [1, 3, 0, 1, 1])), shape=(3, 4))
VECTOR = sparse.coo_array(([2.0, 1, -4], ([3, 0, 3],)), shape=(4,))
LEFT = [(MATRIX, (4,)), (MATRIX, (4, 2)), (MATRIX, (2, 4, 3)), (VECTOR, (4,)), (VECTOR, (2, 4, 3))]
RIGHT = [((3,), MATRIX), ((2, 3), MATRIX), ((2, 1, 3), MATRIX), ((4,), VECTOR), ((2, 3, 4), VECTOR)]
EMPTY = [
    (sparse.csr_array((3, 0)), (0, 2)),
    (sparse.csr_array((0, 3)), (3,)),
    ((2, 3), sparse.csr_array((3, 4))),
    (MATRIX, (4, 0)),
    ((0, 3), MATRIX),
]


@pytest.mark.parametrize(("a", "b"), LEFT + RIGHT + EMPTY)
def test_like_the_dense_product(a, b, rng, on_device):
    i = int(sparse.issparse(a))
    matrix, x = (b, a)[i], rng.normal(size=(a, b)[i])

    def operands(x, matrix=matrix):
        return (matrix, x) if i else (x, matrix)

    def f(x):
        return zt.matmul(*operands(x))

    want = np.matmul(*operands(x, matrix.toarray()))
    dout = rng.normal(size=want.shape)
    gradient = zt.backward.matmul(dout, *operands(x, matrix.toarray()), wrt=i)
    assert_close(f(x), want, atol=1e-14)
    assert_close(f(on_device(x)), want, atol=1e-14)
    assert_close(zt.vjp(f, on_device(x))[1](on_device(dout))[0], gradient, atol=1e-14)
    assert_close(zt.backward.matmul(dout, *operands(x))[i], gradient, atol=1e-14)
    assert zt.backward.matmul(dout, *operands(x), wrt=1 - i) is None
    assert f(zt.Spec(x.shape, float)) == zt.Spec(want.shape, float)
    assert_close(zt.vmap(f)(np.stack([x, -x])), np.stack([want, -want]), atol=1e-14)
    check_grads(lambda x: zt.sin(f(x)), x, order=2)
    assert_like_eager(zt.value_and_grad(lambda x: zt.sum(zt.sin(f(x)))), x)


def entries_of(matrix):
    return [x.tolist() for x in (matrix.tocoo().data, *matrix.tocoo().coords)]


@pytest.mark.parametrize("kind", ["coo", "csr", "csc", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("family", ["array", "matrix"])
def test_the_operator_on_either_side(kind, family, rng):
    matrix = getattr(sparse, f"{kind}_{family}")(MATRIX.copy())
    before, x = entries_of(matrix), rng.normal(size=4)

    def loss(x, matrix):
        return np.sum(np.tanh(matrix @ x) @ matrix)

    want = zt.grad(loss)(x, MATRIX.toarray())
    assert_close(zt.grad(loss)(x, matrix), want)
    assert_close(zt.jit(zt.grad(lambda x: loss(x, matrix)))(x), want)
    assert matrix @ zt.Spec((None, 2), float) == zt.Spec((3, 2), float)
    assert entries_of(matrix) == before


def test_a_jitted_function_takes_it_as_an_argument():
    step = zt.jit(lambda matrix, x: matrix @ x)
    for matrix in (MATRIX.tocsr(), 2 * MATRIX.tocsr()):
        assert_same(step(matrix, np.ones(4)), matrix @ np.ones(4))


@pytest.mark.parametrize("own", ["bool", "int8", "float32", "float64"])
def test_dtypes_are_those_of_the_dense_product(own):
    dense = np.array([[100, 0, 100], [0, 0, 1]]).astype(own)
    for dtype in ("bool", "int8", "uint8", "float16", "float32"):
        x = np.array([2, 1, 3]).astype(dtype)
        assert_same(zt.matmul(sparse.csr_array(dense), x), zt.matmul(dense, x))
    assert_same(zt.matmul([1, 2], sparse.csr_array(dense)), zt.matmul([1, 2], dense))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_makes_no_difference(layout, rng):
    x, dout = rng.normal(size=(4, 2)), rng.normal(size=(3, 2))
    lay_out = LAYOUTS[layout]
    assert_same(zt.matmul(MATRIX, lay_out(x)), zt.matmul(MATRIX, x))
    got = zt.backward.matmul(lay_out(dout), MATRIX, lay_out(x), wrt=1)
    assert_same(got, zt.backward.matmul(dout, MATRIX, x, wrt=1))


def test_it_is_never_made_dense():
    n = 200_000
    shift = sparse.eye_array(n, k=1)
    gradient = zt.grad(lambda x: (shift @ x)[:3].sum())(np.ones(n))
    assert np.flatnonzero(gradient).tolist() == [1, 2, 3]


def test_only_stored_entries_meet_the_dense_operand():
    x = np.array([1, 2, np.nan, np.inf])
    assert_same(zt.matmul(MATRIX, x), MATRIX @ x)


@pytest.mark.parametrize("kind", ["csr", "csc"])
def test_nan_in_an_unseen_row_poisons_no_gradient(kind):
    dense = MATRIX.toarray()
    dense[1, 2] = np.nan
    matrix = sparse.coo_array(dense).asformat(kind)
    for loss in (lambda x: np.sum((matrix @ x)[::2]), lambda x: np.sum((x @ matrix.T)[::2])):
        for run in (zt.grad(loss), zt.jit(zt.grad(loss))):
            assert_close(run(np.ones(4)), dense[::2].sum(0))
    assert_same(zt.matmul(matrix, np.ones(4)), matrix @ np.ones(4))


def test_the_entries_that_are_not_stored_select():
    """So the infinite derivative of sqrt at 0 is met by an exact 0, and there is no warning."""
    gradient = zt.grad(lambda x: np.sum(MATRIX @ np.sqrt(x)))
    for run in (gradient, zt.jit(gradient)):
        assert run(np.array([1.0, 1, 0, 0])).tolist() == [-0.5, 2.75, 0, 0]
    with pytest.warns(zt.GradientWarning, match="sqrt"):
        zt.grad(lambda x: np.sum((MATRIX @ np.sqrt(x)) ** 2))(np.zeros(4))


def test_a_later_change_to_the_matrix_is_not_seen():
    matrix = MATRIX.tocsr()
    _, pull = zt.vjp(lambda x: matrix @ x, np.ones(4))
    program = zt.program(lambda x: x @ matrix, zt.Spec(3, float))
    matrix.data[:], matrix.indices[:] = 9, 0
    assert_close([pull(1.0)[0], program(np.ones(3))], [MATRIX.toarray().sum(0)] * 2)


def test_in_a_loop_and_through_a_pickle(rng):
    def loss(x, matrix=MATRIX):
        return zt.sum(zt.scan(lambda h, _: (np.tanh(matrix @ h @ matrix), None), x, length=3)[0])

    x = rng.normal(size=4) / 9
    program = zt.program(zt.grad(loss), zt.Spec(4, float))
    assert_close(pickle.loads(pickle.dumps(program))(x), zt.grad(loss)(x, MATRIX.toarray()))
    assert program._usual.sole_stage


def test_a_program_runs_it_on_the_device(on_device):
    program = zt.program(zt.grad(lambda x: zt.sum(MATRIX @ x)), zt.Spec((4, None), float))
    assert_close(program(on_device(np.ones((4, 2)))), MATRIX.T @ np.ones((3, 2)))


def test_refusals():
    program = zt.program(lambda x: MATRIX @ x, zt.Spec((None,), float))
    for run in (program, lambda x: zt.matmul(MATRIX, x)):
        with pytest.raises(ValueError, match=r"matmul: a has shape \(3, 4\).*columns"):
            run(np.ones(5))
    with pytest.raises(ValueError, match=r"matmul: .*needs an axis"):
        zt.matmul(MATRIX, 2.0)
    with pytest.raises(TypeError, match=r"matmul: .*both sparse"):
        zt.matmul(MATRIX, MATRIX.T)
    with pytest.raises(TypeError, match=r"matmul: b .*dtype"):
        zt.matmul(MATRIX, np.array([*"abcd"]))
    with pytest.raises(ValueError, match=r"backward.matmul: dout has shape \(4,\)"):
        zt.backward.matmul(np.ones(4), MATRIX, np.ones(4))
    with pytest.raises(TypeError, match="multiply"):
        sparse.csr_matrix(MATRIX) * zt.tensor(np.ones(4), requires_grad=True)
