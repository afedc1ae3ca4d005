"""ztensor.scipy.linalg gives SciPy's results, and differentiates."""

import inspect

import numpy as np
import pytest
import scipy.linalg

import ztensor as zt
from support import map_arrays
from ztensor.scipy import linalg
from ztensor.testing import assert_close, check_grads

# a is square. p is positive definite by either triangle, but not symmetric. b is tall, v a vector.
CALLS = """
cholesky(p); cholesky(a=p, lower=True); cho_solve(cho_factor(p), v)
cho_solve(cho_factor(p, True), b, check_finite=False); solve(a, v); solve(a, b=b)
solve(p, b, assume_a='pos'); solve(p, v, True, assume_a='sym'); solve(p, v, assume_a='her')
solve(p, b, assume_a='diagonal'); solve(p, v, assume_a='lower triangular')
solve(p, v, assume_a='tridiagonal'); solve_triangular(p, v); solve_triangular(p, b, 'T', True)
solve_triangular(a, v, unit_diagonal=True); lu(a); lu(b, True); lu(a, p_indices=True)
lu_factor(a); lu_factor(b); lu_factor(b.mT); lu_solve(lu_factor(a), v); lu_solve(lu_factor(a), b, 1)
lu_solve(lu_factor(a), b, trans=2); inv(a); det(a); pinv(b); pinv(b, atol=1e-9, return_rank=True)
real_misfit(lstsq(b, v)); real_misfit(lstsq(b, a))
lstsq(b.mT, v[:2]); norm(a); norm(b, 1, axis=0)
eigh(p, eigvals_only=True); eigvalsh(a, lower=False); eigvalsh(a, p, subset_by_index=[1, 2])
unsigned(eigh(p)); unsigned(eigh(a, p)); unsigned(eigh(a, p, lower=False, type=2))
unsigned(eigh(a, p, type=3)); unsigned(eigh(p, subset_by_index=[0, 1]))
svd(a); svd(b, full_matrices=False); svd(b, compute_uv=False); svdvals(a); qr(a)
qr(b, mode='economic'); qr(b, mode='r'); qr(a, pivoting=True); qr(b.mT, mode='r', pivoting=True)
expm(a); sqrtm(p); sqrtm(p @ p.mT); block_diag(a, v, 2.0, b); toeplitz(v); toeplitz(v, b[0])
toeplitz(a, v[:2]); circulant(v); circulant(b)
"""
CALLS = [call.strip() for call in CALLS.replace("\n", ";").split(";") if call.strip()]


def unsigned(pair):
    values, vectors = pair
    return values, vectors * vectors[..., :1, :].conj()


def real_misfit(fit):
    """Some versions of SciPy give the sums of squares a complex dtype."""
    return fit[0], fit[1].real, *fit[2:]


def function_for(call, module):
    scope = {name: getattr(module, name) for name in linalg.__all__}
    scope |= {"unsigned": unsigned, "real_misfit": real_misfit}
    return lambda a, p, b, v: eval(call, scope, {"a": a, "p": p, "b": b, "v": v})


def operands(rng, dtype="float64"):
    def draw(*shape):
        x = rng.normal(size=shape)
        return x + 1j * rng.normal(size=shape) if dtype == "complex128" else x

    p = np.where(np.eye(4), np.diag([3.0, 4, 5, 6]), draw(4, 4) / 4)
    return [x.astype(dtype) for x in (draw(4, 4), p, draw(4, 2), draw(4))]


def as_arrays(result):
    """SciPy has lists for some tuples, and Python's numbers for some scalars."""
    if isinstance(result, tuple | list):
        return tuple(map(as_arrays, result))
    return np.asarray(result)


@pytest.mark.parametrize("name", [name for name in linalg.__all__ if name != "sqrtm"])
def test_signatures_are_scipys(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (linalg, scipy.linalg))
    assert [*ours] == [*theirs]
    for key in ours.keys() - {"lwork"}:  # whose default SciPy has changed
        assert ours[key].replace(annotation=inspect.Parameter.empty) == theirs[key]


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128"])
@pytest.mark.parametrize("call", CALLS)
def test_results_are_scipys(call, dtype, rng):
    xs = operands(rng, dtype)
    got, want = (function_for(call, module)(*xs) for module in (linalg, scipy.linalg))
    tolerance = 1e-4 if dtype == "float32" else 1e-12
    assert_close(as_arrays(got), as_arrays(want), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("call", CALLS)
def test_transforms(call, rng):
    f, xs = function_for(call, linalg), operands(rng)
    check_grads(f, *xs, order=2)
    assert_close(zt.jit(f)(*xs), f(*xs), rtol=1e-13, atol=1e-14)
    if call != "lstsq(b.mT, v[:2])":  # whose residuals are left out only for one matrix
        stacks = [np.stack(pair) for pair in zip(operands(rng), xs, strict=True)]
        last = map_arrays(lambda y: y[1], zt.vmap(f)(*stacks))
        assert_close(last, f(*xs), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize(
    "call",
    [
        "cholesky(p)",
        "solve(a, b)",
        "lu_solve(lu_factor(a), b)",
        "lu_solve(lu_factor(a), v)",
        "lu_solve(lu_factor(a[0]), b, 1)",
        "eigvalsh(a, p)",
        "qr(a, pivoting=True)",
        "sqrtm(p)",
        "block_diag(a, v, b[0])",
    ],
)
def test_stacks(call, rng):
    *stacks, v = (np.stack(pair) for pair in zip(operands(rng), operands(rng), strict=True))
    got, want = (function_for(call, m)(*stacks, v[0]) for m in (linalg, scipy.linalg))
    assert_close(as_arrays(got), as_arrays(want), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    "call",
    [
        "cholesky(a)",
        "solve(a, v)",
        "lu_factor(a)",
        "lu_solve(lu_factor(a), b)",
        "inv(a)",
        "det(a)",
        "eigh(a)",
        "svd(b)",
        "qr(b, pivoting=True)",
        "expm(a)",
        "sqrtm(a)",
        "block_diag()",
        "block_diag(b, v, [[1.0]])",
        "toeplitz(v)",
        "toeplitz([1.0, 2.0], v)",
    ],
)
def test_size_zero(call):
    xs = np.zeros((0, 0)), None, np.zeros((0, 2)), np.zeros(0)
    got, want = (function_for(call, module)(*xs) for module in (linalg, scipy.linalg))
    assert_close(as_arrays(got), as_arrays(want))


def test_factors_pass_between_the_two_libraries(rng):
    a, b = rng.normal(size=(2, 30, 30))
    assert_close(a @ scipy.linalg.lu_solve(linalg.lu_factor(a), b), b, atol=1e-11)
    assert_close(a @ linalg.lu_solve(scipy.linalg.lu_factor(a), b), b, atol=1e-11)


def test_eigenvalues_in_an_interval():
    values, vectors = linalg.eigh(np.diag([1.0, 2, 3]), subset_by_value=(1, 2))
    assert (values.tolist(), abs(vectors).tolist()) == ([2], [[0], [1], [0]])


def similar_to(x, rng):
    q = np.linalg.qr(rng.normal(size=x.shape)).Q
    return q @ x @ q.T


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: np.eye(3),
        lambda rng: np.array([[4.0, 0], [1, 4]]),
        lambda rng: similar_to(2 * np.eye(6) + np.eye(6, k=1), rng),
        lambda rng: np.array([[0.0, -1], [1, 0]]),
        lambda rng: similar_to(np.diag([-4.0, -1, 2]) + np.eye(3, k=1), rng),
        lambda rng: rng.normal(size=(40, 40)) + 9 * np.eye(40),
        lambda rng: rng.normal(size=(21, 21)) + 1j * rng.normal(size=(21, 21)),
    ],
    ids=["repeated", "defective", "Jordan", "rotation", "negative", "large", "complex"],
)
def test_square_roots(make, rng):
    x = make(rng)
    assert_close(linalg.sqrtm(x), scipy.linalg.sqrtm(x), atol=1e-12)
    assert_close(zt.jit(linalg.sqrtm)(x), linalg.sqrtm(x))
    v = rng.normal(size=x.shape).astype(x.dtype)
    root, tangent = zt.jvp(linalg.sqrtm, (x,), (v,))
    np.testing.assert_allclose(root @ tangent + tangent @ root, v, atol=1e-11)
    if len(x) < 9 or x.dtype.kind == "c":
        check_grads(linalg.sqrtm, x, order=2)


def test_the_root_of_a_singular_matrix_is_real_and_its_derivative_warns(rng):
    a, b = rng.normal(size=(2, 12, 3))
    for x in (a @ a.T, a @ a.T @ b @ b.T, np.zeros((3, 3))):
        root = linalg.sqrtm(x)
        assert_close(root @ root, x, atol=1e-11)
    with pytest.warns(zt.GradientWarning, match="sqrtm: the matrix is singular"):
        zt.grad(lambda x: linalg.sqrtm(x).trace())(a @ a.T)
    assert not np.isfinite(linalg.sqrtm([[0, 1], [0, 0]])).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: linalg.inv([[np.nan]]), ValueError, "inv: array must not contain infs or NaNs"),
        (lambda: zt.jit(linalg.solve)(np.eye(1), np.array([np.inf])), ValueError, "infs or NaNs"),
        (lambda: linalg.solve(-np.eye(2), [1, 2], assume_a="pos"), np.linalg.LinAlgError, "defin"),
        (lambda: linalg.solve(np.eye(2), [1, 2], assume_a="odd"), ValueError, "assume_a must be"),
        (lambda: linalg.lu_solve((np.eye(2), [0, 2]), [1, 2]), ValueError, "from 0 to 1"),
        (lambda: linalg.lu_solve((np.eye(2), [0]), [1, 2]), ValueError, "piv has"),
        (lambda: linalg.eigh(np.eye(2), subset_by_index=[0, 2]), ValueError, "subset_by_index"),
        (lambda: linalg.qr(zt.tensor(np.eye(2)), mode="raw"), ValueError, "mode must be one of"),
        (lambda: zt.vmap(linalg.sqrtm)(-np.ones((2, 1, 1))), ValueError, "the root is complex"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_without_the_check_nan_propagates():
    assert np.isnan(linalg.inv([[np.nan]], check_finite=False)).all()


def test_the_rest_is_scipys():
    assert linalg.schur is scipy.linalg.schur
    assert linalg.LinAlgError is np.linalg.LinAlgError
    assert_close(linalg.qr(np.eye(2), mode="raw"), scipy.linalg.qr(np.eye(2), mode="raw"))
