"""Products and factorisations: NumPy's answers and refusals, hard matrices, and large ones."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes
from numpy.linalg import LinAlgError

import ztensor as zt
from support import (
    FLOAT32,
    FLOAT64,
    FLOATS,
    LAYOUTS,
    REALS,
    assert_same,
    lookup,
    lookup_backward,
    using_threads,
)
from support.specs.base import Maker
from support.specs.matrices import SPECS, definite, regular

REFERENCES = {spec.name: spec.reference for spec in SPECS}
FACTORISATIONS = ["linalg.inv", "linalg.det", "linalg.slogdet", "linalg.cholesky"]
# Past the side at which the CPU hands over to LAPACK, and past that for products and Cholesky.
LARGE, LARGER = 120, 324

dtypes = st.sampled_from([dtype for dtype in REALS if dtype.name != "bfloat16"])
layouts = st.sampled_from([np.asarray, *LAYOUTS.values()])
any_shapes = array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3)


def core_shapes(signature):
    fitting = mutually_broadcastable_shapes(signature=signature, max_dims=2, min_side=0, max_side=9)
    return fitting.map(lambda shapes: shapes.input_shapes)


def agree(op, reference, operands, lay_out, ulps, **parameters):
    """The op gives the reference's result, or refuses what that refuses."""
    laid_out = [lay_out(x) for x in operands]
    try:
        want = reference(*operands, **parameters)
    except (ValueError, IndexError):
        with pytest.raises((ValueError, IndexError)):
            op(*laid_out, **parameters)
    else:
        assert_same(op(*laid_out, **parameters), want, ulps)


def whole_numbers(dtype, shape):
    """Their sums of products are exact in every dtype, and wrap in the narrow integers."""
    if dtype in FLOATS:
        return Maker(np.dtype("int8"))(shape).astype(dtype)
    return Maker(dtype)(shape, -100, 100)


@given(
    core_shapes("(m?,k),(k,n?)->(m?,n?)") | st.tuples(any_shapes, any_shapes),
    dtypes,
    dtypes,
    layouts,
)
def test_matmul_follows_numpy(lib, shapes, a_dtype, b_dtype, lay_out):
    operands = whole_numbers(a_dtype, shapes[0]), whole_numbers(b_dtype, shapes[1])
    agree(lib.matmul, np.matmul, operands, lay_out, 1)


@given(st.data(), any_shapes, any_shapes, dtypes, layouts)
def test_tensordot_follows_numpy(lib, data, a_shape, b_free, dtype, lay_out):
    count = data.draw(st.integers(0, len(a_shape)))
    a_axes = data.draw(st.permutations(range(len(a_shape))))[:count]
    b_shape = [a_shape[axis] for axis in a_axes] + list(b_free)
    order = data.draw(st.permutations(range(len(b_shape))))
    fitting = a_axes, [order.index(i) - len(order) for i in range(count)]
    axes = data.draw(st.just(fitting) | st.integers(0, 3) | st.just((a_axes, range(count))))
    operands = whole_numbers(dtype, a_shape), whole_numbers(dtype, [b_shape[i] for i in order])
    agree(lib.tensordot, np.tensordot, operands, lay_out, 1, axes=axes)


def matrices(dtype, shape, kind=regular):
    is_square = len(shape) > 1 and shape[-1] == shape[-2]
    return kind(Maker(dtype), shape) if is_square else Maker(dtype)(shape)


@pytest.mark.parametrize("name", FACTORISATIONS)
@given(core_shapes("(n,n)->()") | st.tuples(any_shapes), dtypes, layouts)
def test_factorisations_follow_numpy(lib, name, shapes, dtype, lay_out):
    x = matrices(dtype, shapes[0], definite if name == "linalg.cholesky" else regular)
    if name == "linalg.slogdet":
        x = x + x
    agree(lookup(lib, name), REFERENCES[name], [x], lay_out, 16)


@given(core_shapes("(n,n),(n,k)->(n,k)") | st.tuples(any_shapes, any_shapes), dtypes, layouts)
def test_solve_follows_numpy(lib, shapes, dtype, lay_out):
    operands = matrices(dtype, shapes[0]), Maker(FLOAT32)(shapes[1])
    agree(lib.linalg.solve, REFERENCES["linalg.solve"], operands, lay_out, 16)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64, np.dtype("int32")], ids=str)
def test_every_tile_and_remainder_of_a_product(isa, dtype):
    a, b = whole_numbers(dtype, (77, 70)), whole_numbers(dtype, (70, 83))
    for rows, inner, columns in itertools.product(
        [1, 2, 3, 7, 13, 77], [1, 17, 70], [1, 5, 12, 20, 31, 45, 64, 83]
    ):
        left, right = a[:rows, :inner], b[:inner, :columns]
        for order in "CF":
            got = zt.matmul(left.copy(order), right.copy(order))
            assert_same(got + 0, left @ right + 0)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
def test_a_product_gives_the_same_bits_alone_and_in_a_batch(isa, dtype):
    make = Maker(dtype)
    for rows, inner, columns in itertools.product([1, 3, 8], [1, 2, 7], [1, 5, 8]):
        a, b = make((37, rows, inner)), make((37, inner, columns))
        alone = np.array([zt.matmul(left, right) for left, right in zip(a, b, strict=True)])
        assert_same(zt.matmul(a, b), alone)
        assert_same(zt.matmul(a.mT.copy().mT, b.mT.copy().mT), alone)
        assert_same(zt.matmul(a[20], b)[20], alone[20])
        assert_same(zt.matmul(a, b[20])[20], alone[20])


@pytest.mark.parametrize("name", FACTORISATIONS)
@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
def test_a_matrix_gives_the_same_bits_alone_and_in_a_batch(isa, name, dtype):
    op, backward = lookup(zt, name), lookup_backward(zt, name)
    for side in (1, 2, 3, 4, 7, 16):
        shape = (37, side, side)
        x = definite(Maker(dtype), shape) if name == "linalg.cholesky" else Maker(dtype)(shape)
        if name != "linalg.cholesky":
            x[5] = np.nan
        dout = (0, 1) if name == "linalg.slogdet" else 1
        alone = np.array([op(matrix) for matrix in x])
        assert_same(np.array(op(x)), alone.T if name == "linalg.slogdet" else alone)
        assert_same(backward(dout, x), np.array([backward(dout, matrix) for matrix in x]))


@pytest.mark.parametrize("name", FACTORISATIONS)
@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
def test_large_factorisations(lib, name, dtype):
    x = matrices(dtype, (2, LARGE, LARGE), definite if name == "linalg.cholesky" else regular)
    x = x + x if name == "linalg.slogdet" else x
    for parameters in [{}, {"upper": True}] if name == "linalg.cholesky" else [{}]:
        assert_same(lookup(lib, name)(x, **parameters), REFERENCES[name](x, **parameters), 64)


def test_large_products_and_solutions(lib):
    make = Maker(FLOAT64)
    a, b, dout = regular(make, (2, 1, LARGE, LARGE)), make((3, LARGE, 40)), make((2, 3, LARGE, 40))
    assert_same(lib.matmul(a, b), a @ b, 16)
    da, db = (dout @ b.mT).sum(1, keepdims=True), (a.mT @ dout).sum(0)
    assert_same(lib.backward.matmul(dout, a, b), (da, db), 16)
    assert_same(lib.linalg.solve(a, b), np.linalg.solve(a, b), 16)
    assert_same(
        lib.backward.det(1, a), np.linalg.det(a)[..., None, None] * np.linalg.inv(a).mT, 256
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(31, 130, 131), (32, 129, 131), (141, 320, 197), (33, 1024, 40), (33, 1025, 40)]
)
def test_products_on_either_side_of_the_handover(lib, isa, dtype, shape):
    rows, inner, columns = shape
    a, b = (whole_numbers(np.dtype(dtype), sides) for sides in [(rows, inner), (inner, columns)])
    for lay_out in (np.asarray, np.asfortranarray):
        assert_same(lib.matmul(lay_out(a), lay_out(b)), a @ b)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
@pytest.mark.parametrize("rows", [23, 24, 49, 73, 150])
def test_the_blocks_that_threads_get_change_no_bit_of_a_product(dtype, rows):
    a, b = Maker(dtype)((rows, 30)), Maker(dtype)((30, 389))
    by_row = np.array([zt.matmul(row, b) for row in a])
    for threads in (1, 2, 3, 7):
        with using_threads(threads):
            assert_same(zt.matmul(a, b), by_row)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
@pytest.mark.parametrize("side", [23, 97, LARGER - 4, LARGER])
def test_cholesky_on_either_side_of_the_handover(isa, dtype, side):
    factor = np.tril(whole_numbers(dtype, (side, side)), -1) + 256 * np.eye(side, dtype=dtype)
    x = np.where(np.tri(side), factor @ factor.T, dtype.type(np.nan))
    assert_same(zt.linalg.cholesky(x) + 0, factor + 0)
    assert_same(zt.linalg.cholesky(x.T, upper=True) + 0, factor.T + 0)
    x[-1, -1] = -1
    with pytest.raises(LinAlgError, match="not positive definite"):
        zt.linalg.cholesky(x)


def test_no_warning_or_error_state_of_numpy_escapes(lib):
    x = np.eye(LARGE) * 1e200
    with np.errstate(all="raise"):
        assert_same(lib.matmul(x, x), np.diag(np.full(LARGE, np.inf)))
        larger = np.eye(LARGER) * 1e200
        assert_same(zt.matmul(larger, larger), np.diag(np.full(LARGER, np.inf)))
        assert lib.linalg.det(x) == np.inf
        assert np.geterr()["over"] == "raise"


@pytest.mark.parametrize("side", [LARGE, LARGER])
def test_threads_may_multiply_large_matrices_at_once(side):
    x = whole_numbers(FLOAT64, (8, side, side))
    with ThreadPoolExecutor(4) as pool:
        assert_same(np.array(list(pool.map(zt.matmul, x, x))), x @ x, 1)


def test_solving_is_backward_stable_for_an_ill_conditioned_matrix(lib):
    hilbert = 1 / (np.add.outer(range(11), range(11)) + 1)
    b = hilbert.sum(1)
    x = lib.linalg.solve(hilbert, b)
    assert abs(hilbert @ x - b).max() <= 11 * np.finfo(float).eps * b.max() * abs(x).max()


def test_determinants_beyond_the_range_on_the_way(lib):
    x = np.diag([2.0**800, 2.0**800, -(2.0**-800), 2.0**-801])
    assert lib.linalg.det(x) == -0.5
    assert_same(np.diag(lib.backward.det(1, x)), -0.5 / np.diag(x))
    tiny = np.eye(3) * 1e-200
    assert lib.linalg.det(tiny) == 0
    assert_same(lib.linalg.slogdet(tiny), (np.float64(1), 3 * np.log(1e-200)), 2)
    assert_same(lib.linalg.inv(tiny), np.eye(3) * 1e200, 1)


def cofactors(x):
    side = len(x)
    minors = [np.delete(np.delete(x, i, 0), j, 1) for i, j in np.ndindex(side, side)]
    signs = (-1.0) ** np.add.outer(range(side), range(side))
    return signs * np.linalg.det(minors).reshape(side, side)


@pytest.mark.parametrize(
    "x",
    [
        [[0.0]],
        [[1, 2], [2, 4]],
        [[0, 1], [0, 0]],
        [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
        [[0, 2, 3], [0, 5, 6], [0, 8, 1]],
        [[0, 1, 0], [0, 0, 1], [0, 0, 0]],
        [[1, 2, 0, 4], [2, 4, 1, 1], [3, 6, 5, 2], [1, 2, 7, 3]],
        [[1e-200, 1], [0, 1e-200]],
    ],
)
def test_the_gradient_of_a_singular_determinant_is_the_cofactors(lib, x):
    x = np.array(x, "float64")
    assert_same(lib.backward.det(2.0, x), 2 * cofactors(x), 32)
    assert_same(lib.backward.det(1.0, np.tile(x, (20, 1, 1)))[-1], cofactors(x), 32)


def test_the_gradient_of_a_large_determinant(lib):
    x = regular(Maker(FLOAT64), (513, 513))
    want = np.linalg.det(x) * np.linalg.inv(x).T
    assert_same(lib.backward.det(2.0, x), 2 * want, 256)
    # A row's cofactors do not depend on that row, and all others are multiples of it.
    x[7] = want[:7] = want[8:] = 0
    assert_same(lib.backward.det(1.0, x), want, 256)


def test_two_short_of_full_rank_has_no_cofactors(lib):
    assert_same(lib.backward.det(1.0, np.ones((3, 3))), np.zeros((3, 3)))


def test_slogdet_names_its_results(lib):
    result = lib.linalg.slogdet(
        np.array([[[0.0, 2], [1, 0]], [[1, 2], [2, 4]], [[np.nan, 0], [0, 1]]])
    )
    assert_same(result.sign, np.array([-1, 0, np.nan]))
    assert_same(result.logabsdet, np.array([np.log(2), -np.inf, np.nan]), 1)
    assert_same(pickle.loads(pickle.dumps(result)), result)
    assert isinstance(zt.linalg.slogdet(np.eye(2)).sign, np.float64)


@pytest.mark.parametrize("side", [2, 17, LARGE])
def test_a_singular_matrix_is_named_or_filled_with_nan(lib, side):
    good = regular(Maker(FLOAT64), (2, 10, side, side))
    a, b = good.copy(), np.ones(side)
    a[1, 7, :, 0] = a[1, 9, :, 1] = 0
    is_bad = np.isin(np.arange(20).reshape(2, 10), [17, 19])
    for op in (
        lib.linalg.inv,
        lambda a, **options: lib.linalg.solve(a, b, **options),
        lambda a, **options: lib.backward.inv(1.0, a, **options),
        lambda a, **options: lib.backward.solve(1.0, a, b, wrt=0, **options),
    ):
        with pytest.raises(LinAlgError, match=r"singular at batch index \(1, 7\)"):
            op(a)
        got = op(a, singular="nan")
        assert np.isnan(got[is_bad]).all()
        assert_same(got[~is_bad], op(good)[~is_bad])


@pytest.mark.parametrize("x", [[[1, 2], [3, 6]], [[49, 5], [49, 5]], [[0]]])
def test_proportional_rows_are_singular(lib, x):
    with pytest.raises(LinAlgError, match="inv: x is singular;"):
        lib.linalg.inv(np.array(x))
    assert_same(lib.linalg.det(np.array(x)), np.float64(0))


def test_a_broadcast_matrix_is_named_by_its_own_index(lib):
    a = np.array([np.eye(2), np.zeros((2, 2))])[:, None]
    with pytest.raises(LinAlgError, match=r"a is singular at batch index \(1, 0\)"):
        lib.linalg.solve(a, np.ones((4, 1, 3, 2, 1)))


def test_nan_is_not_singular(lib):
    assert np.isnan(lib.linalg.inv(np.array([[0, 1], [np.nan, 1]]))).all()


@pytest.mark.parametrize("side", [2, LARGE])
def test_cholesky_reads_one_triangle_and_names_an_indefinite_matrix(lib, side):
    x = definite(Maker(FLOAT64), (5, side, side))
    spoiled = np.where(np.tri(side), x, np.nan)
    assert_same(lib.linalg.cholesky(spoiled), lib.linalg.cholesky(x))
    assert_same(lib.linalg.cholesky(spoiled.mT, upper=True), lib.linalg.cholesky(x).mT, 8)
    gradient = lib.backward.cholesky(np.where(np.tri(side), 1, np.nan), spoiled)
    assert_same(gradient, np.tril(lib.backward.cholesky(1.0, x)))
    x[3, -1, -1] = -1
    with pytest.raises(LinAlgError, match=r"not positive definite at batch index \(3,\)"):
        lib.linalg.cholesky(x)


SQUARE, WIDE = np.eye(2), np.ones((2, 3))


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("matmul", (WIDE, WIDE), ValueError, r"\(2, 3\) and b has shape \(2, 3\)"),
        ("matmul", (SQUARE, 2.0), ValueError, "use multiply"),
        ("matmul", (np.ones((0, 2, 2)), np.ones((3, 2, 2))), ValueError, "do not broadcast"),
        ("matmul", (SQUARE, SQUARE.astype(str)), TypeError, "b has dtype <U"),
        ("tensordot", (SQUARE, WIDE), ValueError, "axis 1 of a.*axis 1 of b"),
        ("tensordot", (SQUARE, SQUARE, 3), ValueError, "cannot sum over 3 axes"),
        ("tensordot", (SQUARE, SQUARE, -1), ValueError, "cannot sum over -1 axes"),
        ("tensordot", (SQUARE, SQUARE, ([0, 0], [0, 1])), ValueError, "given twice"),
        ("tensordot", (SQUARE, SQUARE, ([0, 1], [0])), ValueError, "2 of a but 1 of b"),
        ("tensordot", (SQUARE, SQUARE, (0, 2)), np.exceptions.AxisError, "axis 2"),
        ("tensordot", (SQUARE, SQUARE, (0, 1, 1)), ValueError, "two lists"),
        ("tensordot", (np.ones([1] * 17),) * 2 + (0,), ValueError, "rank 34"),
        ("linalg.det", (np.ones((0, 6)),), LinAlgError, r"\(0, 6\).*square"),
        ("linalg.inv", (np.ones(3),), LinAlgError, r"\(3,\).*square"),
        ("linalg.cholesky", (SQUARE.astype(str),), TypeError, "x has dtype <U"),
        ("linalg.solve", (SQUARE, np.ones(3)), ValueError, "same rows"),
        ("backward.slogdet", (1.0, SQUARE), TypeError, "dout must be a pair"),
        ("backward.matmul", (np.ones(2), SQUARE, WIDE), ValueError, "dout has shape"),
    ],
)
def test_refusals_name_their_cause(lib, name, arguments, error, message):
    with pytest.raises(error, match=message):
        lookup(lib, name)(*arguments)
