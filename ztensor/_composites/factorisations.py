"""Factorisations of stacks of matrices, and the exponential."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _ops as zt
from .._core.levels import is_complex
from .._core.tracking import stop_gradient
from .._namespaces import public_tuple
from .._primitives import eigenvalues, hermitian_eigenvalues, singular_values, triangular_factors
from .._primitives.derivatives import conjugated, from_parts, real_dtype
from .._primitives.factorisation import has_no_phase
from .._primitives.matrix_exponential import real_exponential
from .._primitives.matrix_parts import adjoint, embedded, extracted
from .composite import composite
from .matrix_arguments import as_flag, as_matrices, chosen, narrowed, widened


@public_tuple("ztensor.linalg")
class EighResult(NamedTuple):
    """What `eigh` gives."""

    eigenvalues: Any
    eigenvectors: Any


@public_tuple("ztensor.linalg")
class EigResult(NamedTuple):
    """What `eig` gives."""

    eigenvalues: Any
    eigenvectors: Any


@public_tuple("ztensor.linalg")
class SVDResult(NamedTuple):
    """What `svd` gives."""

    U: Any
    S: Any
    Vh: Any


@public_tuple("ztensor.linalg")
class QRResult(NamedTuple):
    """What `qr` gives."""

    Q: Any
    R: Any


def _factors(op: Any, x: Any, *, is_square: bool = False, **options: Any) -> list[Any]:
    label = op.fields["name"]
    x = as_matrices(label, x, is_square=is_square)
    results = op(widened(x), **options)
    return [narrowed(y, x.dtype) if y.dtype.kind == "f" else y for y in results]


# A complex vector is free up to its phase, which the routines fix by making one entry real. Their
# rules ignore that, so each vector is multiplied by a 1 whose derivatives keep the entry real.


def _peaks(vectors: Any) -> Any:
    """The largest entry of each column, which is real, as a row."""
    places = zt.argmax(zt.abs(zt.real(stop_gradient(vectors))), -2, keepdims=True, empty=0)
    return zt.take_along_axis(vectors, places, -2)


def _holding_phase(anchors: Any) -> Any:
    anchors = zt.where(has_no_phase(stop_gradient(anchors)), 1, anchors)
    angle = zt.atan2(zt.imag(anchors), zt.real(anchors))
    drift = stop_gradient(angle) - angle
    return from_parts(zt.cos(drift), zt.sin(drift))


# Hermitian matrices


def _reads_lower(triangle: Any) -> bool:
    return bool(chosen("UPLO", triangle, {"L": True, "U": False, "l": True, "u": False}))


def hermitian_eigensystem(x: Any, triangle: Any, has_lapack_signs: bool) -> Any:
    lower = _reads_lower(triangle)
    values, vectors = _factors(
        hermitian_eigenvalues.eigh,
        x,
        is_square=True,
        lower=lower,
        has_lapack_signs=has_lapack_signs,
    )
    if is_complex(vectors):
        anchors = (
            hermitian_eigenvalues.lapack_anchors(vectors, lower)
            if has_lapack_signs
            else _peaks(vectors)
        )
        vectors = vectors * _holding_phase(anchors)
    return EighResult(values, vectors)


@composite(
    "ztensor.linalg",
    note="`dout` is a pair, like the result (w, V). With F[i, j] = 1 / (w[j] - w[i])\n"
    "or 0 at a tie, G = V @ (diag(dout[0]) + F * (V.mT @ dout[1])) @ V.mT. dx is the triangle\n"
    "of G + G.mT that was read, with its diagonal halved.",
)
def eigh(x: Any, /, *, UPLO: Literal["L", "U"] = "L") -> Any:
    """The named pair (eigenvalues, eigenvectors) of each symmetric or Hermitian matrix.

    Only the lower triangle is read, or the upper. The values ascend. The vectors are columns, and
    the largest entry of each is positive. A 0 x 0 matrix has none.

    >>> zt.linalg.eigh([[2.0, 0.0], [0.0, 1.0]]).eigenvectors.tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    return hermitian_eigensystem(x, UPLO, False)


@composite(
    "ztensor.linalg",
    note="It is that of `eigh` in its values. Equal values share their douts equally.",
    numpy=(np.linalg.eigvalsh,),
)
def eigvalsh(x: Any, /, *, UPLO: Literal["L", "U"] = "L") -> Any:
    """The eigenvalues of `eigh` alone. A 0 x 0 matrix has none.

    >>> zt.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]])
    array([1., 3.])
    """
    return _factors(hermitian_eigenvalues.eigvalsh, x, is_square=True, lower=_reads_lower(UPLO))[0]


# Any square matrices


def eigensystem(x: Any, has_lapack_signs: bool) -> Any:
    values, vectors = _factors(
        eigenvalues.eig, x, is_square=True, has_lapack_signs=has_lapack_signs
    )
    return EigResult(values, vectors * _holding_phase(_peaks(vectors)))


@composite(
    "ztensor.linalg",
    note="`dout` is a pair, like the result (w, V). Its part for w gives the adjoint of\n"
    "V @ diag(conj(dout[0])) @ inv(V). The vectors' part is divided by the differences of the\n"
    "values, where those are not 0. A real x gets the real part.",
)
def eig(x: Any, /) -> Any:
    """The named pair (eigenvalues, eigenvectors) of each square matrix. Both are always complex.

    The values come in LAPACK's order. The vectors are columns of length 1, and the largest entry of
    each is real and positive. A 0 x 0 matrix has none.

    >>> zt.linalg.eig([[2.0, 0.0], [1.0, 3.0]]).eigenvalues
    array([3.+0.j, 2.+0.j])
    """
    return eigensystem(x, False)


@composite(
    "ztensor.linalg",
    note="It is that of `eig` in its values. Equal values share their douts equally.",
)
def eigvals(x: Any, /) -> Any:
    """The eigenvalues of `eig` alone. A 0 x 0 matrix has none.

    >>> zt.linalg.eigvals([[0.0, -1.0], [1.0, 0.0]])
    array([0.+1.j, 0.-1.j])
    """
    return _factors(eigenvalues.eigvals, x, is_square=True)[0]


# Singular values


def singular_system(x: Any, full_matrices: Any, has_lapack_signs: bool) -> Any:
    is_full = as_flag("full_matrices", full_matrices)
    s, u, vh = _factors(singular_values.svd, x, is_full=is_full, has_lapack_signs=has_lapack_signs)
    if not is_complex(u):
        return SVDResult(u, s, vh)
    k, v = s.shape[-1], adjoint(vh)
    anchors = singular_values.lapack_anchors(u, v, k) if has_lapack_signs else _peaks(v[..., :k])
    of_u, of_v = (zt.concat([anchors, _peaks(basis[..., k:])], axis=-1) for basis in (u, v))
    return SVDResult(u * _holding_phase(of_u), s, vh * conjugated(_holding_phase(of_v)).mT)


@composite(
    "ztensor.linalg",
    note="`dout` is a triple, like the result. Its part for S gives U @ diag(dout[1]) @ Vh. The\n"
    "vectors' parts are divided by the differences and the sums of the values, where not 0.",
)
def svd(x: Any, /, *, full_matrices: bool = True) -> Any:
    """The named triple (U, S, Vh), with x = (U * S) @ Vh over the first k = min(m, n) vectors.

    S descends, and the largest entry of each row of Vh is positive. With `full_matrices` U and Vh
    are square, and for an empty x they are identities. Without, they have only those k vectors.

    >>> zt.linalg.svd([[0.0, -2.0], [3.0, 0.0]]).U.tolist()
    [[0.0, -1.0], [1.0, 0.0]]
    """
    return singular_system(x, full_matrices, False)


@composite(
    "ztensor.linalg",
    note="dx = U @ diag(dout) @ Vh. Equal values share their douts equally, and a value of 0\n"
    "passes on none.",
    numpy=(np.linalg.svdvals,),
)
def svdvals(x: Any, /) -> Any:
    """The min(m, n) singular values of each matrix, descending. An empty matrix has none.

    >>> zt.linalg.svdvals([[3.0, 0.0], [4.0, 0.0], [0.0, -1.0]])
    array([5., 1.])
    """
    return _factors(singular_values.svdvals, x)[0]


# Triangular factors


@composite(
    "ztensor.linalg",
    note="`dout` is like the result. For a square x, with M = Q.mT @ dout[0] - dout[1] @ R.mT,\n"
    "dx = Q @ (triu(dout[1]) + tril(M - M.mT) @ inv(R).mT).",
)
def qr(x: Any, /, *, mode: Literal["reduced", "complete", "r"] = "reduced") -> Any:
    """The named pair (Q, R), with x = Q @ R, orthonormal columns in Q and R upper triangular.

    Q has min(m, n) columns, or m if "complete": for an empty x it is then the identity. Mode "r"
    gives R alone. The signs are those of LAPACK's reflections, as in NumPy.

    >>> zt.linalg.qr([[3.0], [4.0]], mode="r")
    array([[-5.]])
    """
    is_full = chosen("mode", mode, {"reduced": False, "complete": True, "r": False})
    q, r = _factors(triangular_factors.qr, x, is_full=is_full)
    return r if mode == "r" else QRResult(q, r)


@composite(
    "ztensor.linalg",
    note="`dout` is like the result. For a square x, with dL and dU for the factors' parts of it,\n"
    "dx = P @ inv(L).mT @ (tril(L.mT @ dL, -1) + triu(dU @ U.mT)) @ inv(U).mT.",
)
def lu(x: Any, /, *, permute_l: bool = False, p_indices: bool = False) -> Any:
    """(P, L, U), with x = P @ L @ U, by elimination with partial pivoting.

    L is m x k with a unit diagonal and U is k x n, for k = min(m, n), which is 0 for an empty x.
    `permute_l` gives (P @ L, U). `p_indices` gives P as the rows with x = L[P] @ U. A singular x
    is no error.

    >>> zt.linalg.lu([[1.0, 3.0], [2.0, 4.0]], p_indices=True)[::2]
    (array([1, 0]), array([[2., 4.],
           [0., 1.]]))
    """
    permute_l, p_indices = as_flag("permute_l", permute_l), as_flag("p_indices", p_indices)
    lower, upper, order = _factors(triangular_factors.lu, x)
    rows = zt.argsort(order)
    if permute_l:
        return zt.take_along_axis(lower, rows[..., None], -2), upper
    if p_indices:
        return rows, lower, upper
    # Like arange, but on the device of the rows, and without work if there are none.
    columns = zt.cumulative_sum(zt.ones_like(rows), -1) - 1
    return (
        zt.astype(rows[..., None] == columns[..., None, :], real_dtype(lower.dtype)),
        lower,
        upper,
    )


# The exponential


@composite(
    "ztensor.linalg",
    note="dx is the upper right block of the exponential of [[x.mT, dout], [0, x.mT]].",
)
def expm(x: Any, /) -> Any:
    """The exponential of each square matrix, by scaling and squaring. That of 0 x 0 is 0 x 0.

    That of a rate matrix, whose rows or columns sum to 0, stays stochastic after any time.

    >>> zt.linalg.expm(1e30 * np.array([[-1.0, 1.0], [3.0, -3.0]])).round(12).tolist()
    [[0.75, 0.25], [0.75, 0.25]]
    """
    x = as_matrices("expm", x, is_square=True)
    if is_complex(x):
        return extracted(real_exponential(embedded(x)))
    return narrowed(real_exponential(widened(x)), x.dtype)
