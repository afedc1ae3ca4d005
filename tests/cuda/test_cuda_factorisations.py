"""The factorisations on each of their paths: a thread, a block, or cuSOLVER in batches or turns."""

import numpy as np
import pytest
import scipy.linalg

import ztensor as zt
import ztensor.scipy.linalg as scipy_like
from support import assert_same
from ztensor import linalg
from ztensor.testing import assert_close

KINDS = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def drawn(rng, shape, dtype):
    x = rng.normal(size=shape)
    return (x + 1j * rng.normal(size=shape) if "complex" in dtype else x).astype(dtype)


def leaves(result):
    return list(result) if isinstance(result, tuple) else [result]


def assert_as_on_cpu(f, *operands, atol=1e-11):
    results = leaves(f(*(zt.tensor(x, device="cuda") for x in operands)))
    for got, want in zip(results, leaves(f(*operands)), strict=True):
        assert got.device == "cuda"
        np.testing.assert_allclose(got.numpy(), want, rtol=atol, atol=atol, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["eigh", "eigvalsh", "svd", "svdvals", "lu", "expm"])
def test_small_real_matrices_have_the_cpus_bits(cuda, lib, rng, name, dtype):
    for side in (2, 5, 8):
        x = drawn(rng, (3, side, side), dtype)
        assert_same(getattr(lib.linalg, name)(x), getattr(linalg, name)(x), 0)


@KINDS
@pytest.mark.parametrize("shape", [(10, 10), (6, 10, 10), (2, 33, 33)], ids=str)
def test_spectra_have_the_cpus_order_and_signs(cuda, rng, shape, dtype):
    x = drawn(rng, shape, dtype)
    for f in (linalg.eigh, lambda x: linalg.eigh(x, UPLO="U"), linalg.eigvalsh, linalg.svdvals):
        assert_as_on_cpu(f, x)
    for part in (x, x[..., :4], x[..., :4, :]):
        assert_as_on_cpu(lambda x: linalg.svd(x, full_matrices=False), part)
    assert_as_on_cpu(linalg.svd, x[..., 1:])
    assert_as_on_cpu(linalg.svd, x[..., 1:, :])


@KINDS
@pytest.mark.parametrize("shape", [(3, 3), (2, 10, 10)], ids=str)
def test_a_hermitian_svd_is_numpys_but_for_the_signs(cuda, rng, shape, dtype):
    x = drawn(rng, shape, dtype)
    u, s, vh = (y.numpy() for y in np.linalg.svd(zt.tensor(x, device=cuda), hermitian=True))
    want = np.linalg.svd(x, hermitian=True)
    signs = np.sign((u.conj() * want.U).sum(-2, keepdims=True).real)
    assert_close((u * signs, s, vh * signs.mT), tuple(want), rtol=0, atol=1e-11)


@KINDS
def test_eigenvectors_are_unit_vectors_with_a_positive_peak(cuda, lib, rng, dtype):
    x = drawn(rng, (3, 7, 7), dtype) * [[[1]], [[1e200]], [[1e-200]]]
    values, v = lib.linalg.eig(x)
    assert_close(x @ v / values[:, None], v, rtol=0, atol=1e-12)
    assert_close(np.linalg.norm(v, axis=-2), np.ones((3, 7)), rtol=1e-14)
    peaks = np.take_along_axis(v, abs(v).argmax(-2, keepdims=True), -2)
    assert (peaks.real > 0).all()
    assert not peaks.imag.any()


@KINDS
@pytest.mark.parametrize(
    "shape", [(3, 5, 5), (2, 9, 9), (40, 30), (4, 9), (120, 90), (90, 120)], ids=str
)
def test_triangular_factors(cuda, rng, shape, dtype):
    x = drawn(rng, shape, dtype)
    for f in (linalg.lu, linalg.qr, scipy_like.lu_factor):
        assert_as_on_cpu(f, x)
    assert_as_on_cpu(lambda x: linalg.qr(x, mode="complete"), x)


@KINDS
def test_qr_of_columns_of_any_size(cuda, lib, rng, dtype):
    sizes = np.array([1e-300, 1e300, 0, 1])
    x = drawn(rng, (5, 4), dtype) * sizes
    q, r = lib.linalg.qr(x)
    assert_close(q.conj().T @ q, np.eye(4, dtype=dtype), rtol=0, atol=1e-14)
    assert (abs(q @ r - x) <= 1e-14 * sizes).all()


@KINDS
@pytest.mark.parametrize("trans", [0, 2])
def test_lu_solve(cuda, rng, trans, dtype):
    a, b = drawn(rng, (6, 6), dtype), drawn(rng, (6, 2), dtype)
    assert_as_on_cpu(lambda a, b: scipy_like.lu_solve(scipy_like.lu_factor(a), b, trans), a, b)


def test_lu_solve_refuses_pivots_out_of_range(cuda, on_device):
    with pytest.raises(ValueError, match="pivots must be from 0 to 1"):
        scipy_like.lu_solve((on_device(np.eye(2)), on_device([2, 1])), on_device([1.0, 2]))


@KINDS
def test_pivoted_qr(cuda, rng, dtype):
    for x in (drawn(rng, (2, 5, 4), dtype), drawn(rng, (3, 6), dtype), np.diag([1.0, 1, 2, 1])):
        assert_as_on_cpu(lambda x: scipy_like.qr(x, pivoting=True), x)


@pytest.mark.parametrize(
    "x",
    [
        np.array([[4.0]]),
        np.array([[1.0, 1], [0, 1]]),
        np.array([[0.0, -1], [1, 0]]),
        np.array([[1.0, 2], [3, -4]]),
        np.roll(np.eye(5), 1, 0),
        np.diag([0.0, 0, 4]),
        np.array([[[2.0, 1], [0, 3]], [[np.nan, 0], [0, 1]]]),
        drawn(np.random.default_rng(1), (2, 7, 7), "complex128"),
    ],
)
def test_sqrtm(cuda, x):
    assert_as_on_cpu(scipy_like.sqrtm, x, atol=1e-13)


def test_a_matrix_without_a_root(cuda, on_device):
    assert not np.isfinite(scipy_like.sqrtm(on_device([[0.0, 1], [0, 0]])).numpy()).all()


def test_the_root_of_a_semidefinite_matrix_is_real(cuda, on_device):
    root = scipy_like.sqrtm(on_device(np.ones((4, 4)))).numpy()
    np.testing.assert_allclose(root, np.full((4, 4), 0.5), atol=1e-7, strict=True)


def test_expm_of_a_batch_that_needs_unequal_squarings(cuda, lib, rng):
    x = rng.normal(size=(3, 11, 11)) * [[[1e-3]], [[5]], [[1]]]
    want = scipy.linalg.expm(x)
    assert (abs(lib.linalg.expm(x) - want) <= 1e-12 * abs(want).max((1, 2), keepdims=True)).all()


def test_complex_determinants_and_their_gradient_at_any_rank(cuda, rng):
    x = drawn(rng, (4, 3, 3), "complex128")
    x[1, :, 0] = x[2] = 0
    for f in (linalg.det, linalg.slogdet, zt.grad(lambda x: linalg.det(x).real.sum())):
        assert_as_on_cpu(f, x)


def test_numbers_and_lists_go_to_the_device(cuda):
    x = np.stack([np.diag([1.0, 0.1])] * 2)
    for rtol in (0.5, [0.5, 0.01], np.float32(0.5)):
        assert_as_on_cpu(lambda x, rtol=rtol: linalg.matrix_rank(x, rtol=rtol), x)
    assert_as_on_cpu(lambda x: scipy_like.lu_solve((x, [1, 1]), x), x[0])
    assert_as_on_cpu(lambda x: scipy_like.block_diag(2.0, x), x[0])


FUNCTIONS = {
    "sqrtm": lambda x: scipy_like.sqrtm(x + 4 * x @ x.conj().mT),
    "pivoted qr": lambda x: scipy_like.qr(x, pivoting=True)[1],
    "lu_solve": lambda x: scipy_like.lu_solve(scipy_like.lu_factor(x), x.mT),
    "nuclear norm": lambda x: np.linalg.norm(x, "nuc"),
    "spectral norm": lambda x: np.linalg.norm(x, 2),
    "cond": np.linalg.cond,
    "eigh": lambda x: abs(np.linalg.eigh(x)[1]),
    "eig": lambda x: abs(np.linalg.eig(x)[1]).sum(-1),
    "eigvals": lambda x: abs(np.linalg.eigvals(x)).max(),
    "svd": lambda x: abs(np.linalg.svd(x)[0]),
    "qr": lambda x: np.linalg.qr(x)[0],
    "pinv": np.linalg.pinv,
    "lstsq": lambda x: np.linalg.lstsq(x[:, :2], x[:, 2])[0],
    "slogdet": lambda x: np.linalg.slogdet(x)[1],
    "expm": scipy_like.expm,
    "scipy's eigh": lambda x: scipy_like.eigh(x)[0],
    "scipy's svdvals": lambda x: scipy_like.svdvals(x),
    "scipy's pinv": lambda x: scipy_like.pinv(x),
    "scipy's lstsq": lambda x: scipy_like.lstsq(x[:, :2], x[:, 2])[0],
}


@KINDS
@pytest.mark.parametrize("name", FUNCTIONS)
def test_numpys_and_scipys_names_differentiate(cuda, rng, name, dtype):
    def loss(x):
        return np.sum(np.sin(FUNCTIONS[name](x).real))

    x = drawn(rng, (3, 3), dtype)
    assert_as_on_cpu(zt.value_and_grad(loss), x, atol=1e-9)
    assert_as_on_cpu(lambda x: zt.jvp(loss, (x,), (x.mT,))[1], x, atol=1e-9)
