import functools

import numpy as np
import scipy.linalg

from support import FLOATS
from support.specs.base import Spec, call
from support.specs.matrices import definite, floating_dtype, regular

DTYPES = (np.dtype("int16"), *FLOATS)

# Matrices


def drawn(make, shape):
    x = make.rng.normal(size=shape)
    return x + 1j * make.rng.normal(size=shape) if make.dtype.kind == "c" else x


def in_dtype(make, x):
    """Integers are scaled up first, so that rounding leaves the values apart."""
    if make.dtype.kind in "iu":
        return np.round(20 * x).astype(int).astype(make.dtype)
    return x.astype(make.dtype)


def orthonormal(make, batch, rows, columns):
    """Columns near the identity's, in any order, so that each has a clearly largest entry."""
    near = np.eye(rows) + drawn(make, (*batch, rows, rows)) * 0.15 / max(rows, 1) ** 0.5
    order = make.rng.random((*batch, rows, 1)).argsort(-2)
    return np.take_along_axis(np.linalg.qr(near).Q, order, -2)[..., :columns]


def spectrum(make, batch, count, low, high):
    steps = np.arange(count) + make.rng.uniform(0, 0.3, (*batch, 1, count))
    return low + (high - low) * steps / max(count, 1)


def hermitian(make, shape):
    """With eigenvalues of both signs that lie well apart."""
    *batch, side, _ = shape
    vectors = orthonormal(make, batch, side, side)
    return in_dtype(make, vectors * spectrum(make, batch, side, -1, 2) @ vectors.conj().mT)


def separated(make, shape):
    """With singular values that lie well apart, and away from 0."""
    *batch, rows, columns = shape
    k = min(rows, columns)
    u, v = orthonormal(make, batch, rows, k), orthonormal(make, batch, columns, k)
    return in_dtype(make, u * spectrum(make, batch, k, 0.7, 2) @ v.mT)


def diagonalisable(make, shape):
    """Not normal, with a pair of complex eigenvalues if there is room. All lie well apart."""
    *batch, side, _ = shape
    core = np.eye(side) * spectrum(make, batch, side, -1, 2)
    if side > 2:
        core[..., :2, :2] = [[-1, 2], [-0.5, -1]]
    vectors = np.eye(side) + drawn(make, shape) * 0.1 / max(side, 1) ** 0.5
    return in_dtype(make, vectors @ core @ np.linalg.inv(vectors))


def dense(make, shape):
    """The same, turned, so that no entry is near 0, where a reflection changes its sign."""
    x = separated(double_maker(make), shape)
    return in_dtype(make, np.linalg.qr(drawn(make, (*shape[:-1], shape[-2]))).Q @ x)


def double_maker(make):
    return type(make)(np.dtype(complex if make.dtype.kind == "c" else float), make.rng)


def each_of(matrices, shapes, *variants):
    """The variants of the parameters take turns."""

    def calls(make):
        for i, shape in enumerate(shapes):
            yield call(matrices(make, shape), **variants[i % len(variants)] if variants else {})

    return calls


def systems(matrices, shapes, *variants):
    def calls(make):
        for i, (a, b) in enumerate(shapes):
            yield call(matrices(make, a), make(b), **variants[i % len(variants)])

    return calls


# References


def in_full_precision(function):
    """`function` gets float64 or complex128, and its results are rounded to the dtypes of ours."""

    @functools.wraps(function)
    def reference(*operands, **parameters):
        is_complex = any(x.dtype.kind == "c" for x in operands)
        dtype = np.result_type(*operands) if is_complex else floating_dtype(*operands)
        real = np.finfo(dtype).dtype if is_complex else dtype
        dtypes = {"f": real, "c": np.result_type("complex64", "f8" if real == "f8" else "f4")}

        def rounded(y):
            return np.asarray(y).astype(dtypes.get(np.asarray(y).dtype.kind, "int64"))

        wide = (x.astype(complex if is_complex else float) for x in operands)
        result = function(*wide, **parameters)
        return tuple(map(rounded, result)) if isinstance(result, tuple) else rounded(result)

    return reference


def phases(vectors):
    """Of the largest entry of each column."""
    if not vectors.size:
        return np.ones((*vectors.shape[:-2], 1, vectors.shape[-1]))
    return np.sign(np.take_along_axis(vectors, abs(vectors).argmax(-2, keepdims=True), -2))


def eigh(x, UPLO="L"):
    values, vectors = np.linalg.eigh(x, UPLO)
    return values, vectors / phases(vectors)


def eig(x):
    """LAPACK gets a real matrix as it is, since that decides the order."""
    values, vectors = (y.astype(complex) for y in np.linalg.eig(x))
    return values, vectors / phases(vectors)


def svd(x, full_matrices=True):
    u, s, vh = np.linalg.svd(x, full_matrices)
    k, of_rows = s.shape[-1], phases(vh.mT)
    return u * np.concatenate([of_rows[..., :k], 1 / phases(u[..., k:])], -1), s, vh / of_rows.mT


def one_by_one(function, shapes, *operands):
    """`function` of each matrix in the broadcast batch. `shapes` has those of its results."""
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in operands))
    operands = [np.broadcast_to(x, batch + x.shape[-2:]) for x in operands]
    results = [np.zeros(batch + shape, operands[0].dtype) for shape in shapes]
    for index in np.ndindex(batch) if all(x.size for x in operands) else ():
        for result, y in zip(results, function(*(x[index] for x in operands)), strict=True):
            result[index] = y
    return results


def lu(x, permute_l=False, p_indices=False):
    (rows, columns), k = x.shape[-2:], min(x.shape[-2:])
    p, lower, upper = one_by_one(scipy.linalg.lu, [(rows, rows), (rows, k), (k, columns)], x)
    p = p.real if x.size else p.real + np.eye(rows)
    if permute_l:
        return p @ lower, upper
    return ((p @ np.arange(rows)).astype(int) if p_indices else p), lower, upper


def solution(solve):
    def reference(a, b, **parameters):
        columns = b[:, None] if b.ndim == 1 else b
        shape = (a.shape[-1], columns.shape[-1])
        (x,) = one_by_one(lambda *pair: [solve(*pair, **parameters)], [shape], a, columns)
        return x[..., 0] if b.ndim == 1 else x

    return reference


def cho_solve(c, b, lower):
    return scipy.linalg.cho_solve((c, lower), b)


def lstsq(a, b):
    x = solution(lambda *pair: np.linalg.lstsq(*pair)[0])(a, b)
    misfit = b[:, None] - a @ x[..., None] if b.ndim == 1 else b - a @ x
    values = np.linalg.svdvals(a)
    return x, np.sum(abs(misfit) ** 2, -2), np.sum(values > 1e-9, -1), values


def matrix_rank(x, rtol=None):
    return np.linalg.matrix_rank(x, rtol=rtol) if x.size else np.zeros(x.shape[:-2], int)


# The kernels take sides up to 8, with a matrix in each lane, and LAPACK the rest.
SQUARES = [(1, 1), (3, 3), (19, 2, 2), (2, 2, 5, 5), (9, 9), (0, 0), (2, 0, 0), (0, 3, 3)]
MATRICES = [(1, 1), (4, 3), (19, 2, 2), (2, 3, 5), (10, 4), (3, 0), (2, 0, 4), (0, 3, 3)]
# In these the one vector that a square factor adds is determined.
NEARLY_SQUARE = [(3, 3), (2, 4, 3), (2, 3), (9, 8), (1, 0)]
MANY = [(1501, 4, 4)]
SYSTEMS = [
    ((3, 3), (3,)),
    ((3, 3), (3, 20)),
    ((19, 4, 4), (4,)),
    ((18, 2, 2), (18, 2, 3)),
    ((2, 1, 5, 5), (3, 5, 2)),
    ((35, 35), (35, 2)),
    ((0, 0), (0,)),
    ((0, 0), (0, 2)),
    ((3, 3), (3, 0)),
    ((1, 3, 3), (0, 3, 1)),
]
MANY_SYSTEMS = [((1501, 4, 4), (1501, 4, 2))]
FITS = [
    ((5, 3), (5,)),
    ((4, 2), (4, 3)),
    ((2, 1, 10, 3), (3, 10, 2)),
    ((3, 0), (3, 2)),
    ((0, 2), (0,)),
    ((0, 3, 3), (3, 1)),
    ((0, 4, 2), (0, 4, 1)),
]
TRIANGLES = [{}, {"UPLO": "U"}]
SUBSTITUTIONS = [
    {},
    {"lower": True},
    {"lower": True, "trans": "T", "unit_diagonal": True},
    {"trans": 2},
]
SIDES = [{"lower": True}, {"lower": False}]


def both(first, second):
    return lambda make: [*first(make), *second(make)]


def small(make, shape):
    return make(shape, -1, 1)


def spec(name, reference, calls, large_calls=lambda make: (), **options):
    options = {"ulps": 64, "dtypes": DTYPES} | options
    return Spec(f"linalg.{name}", in_full_precision(reference), calls, large_calls, **options)


SPECS = [
    spec(
        "solve_triangular",
        solution(scipy.linalg.solve_triangular),
        systems(definite, SYSTEMS, *SUBSTITUTIONS),
        systems(definite, MANY_SYSTEMS, {}),
        ulps=16,
    ),
    spec(
        "cho_solve",
        solution(cho_solve),
        systems(definite, SYSTEMS, *SIDES),
        ulps=16,
    ),
    spec("eigh", eigh, each_of(hermitian, SQUARES, *TRIANGLES), each_of(hermitian, MANY)),
    spec("eigvalsh", np.linalg.eigvalsh, each_of(hermitian, SQUARES, *TRIANGLES), ulps=16),
    spec("eig", eig, each_of(diagonalisable, SQUARES)),
    spec("eigvals", lambda x: eig(x)[0], each_of(diagonalisable, SQUARES)),
    spec(
        "svd",
        svd,
        both(
            each_of(separated, MATRICES, {"full_matrices": False}),
            each_of(separated, NEARLY_SQUARE),
        ),
        each_of(separated, MANY),
        ulps=256,  # LAPACK's iteration stops at 50 of them, and the vectors lose that over a gap
    ),
    spec("svdvals", np.linalg.svdvals, each_of(separated, MATRICES), ulps=16),
    spec(
        "qr",
        np.linalg.qr,
        both(
            each_of(dense, MATRICES, {}, {}, {"mode": "r"}),
            each_of(dense, NEARLY_SQUARE, {"mode": "complete"}),
        ),
        ulps=4,
        cuda_ulps=4,  # LAPACK and the kernel are each about 3 from the exact factors
    ),
    spec(
        "lu",
        lu,
        each_of(separated, MATRICES, {"permute_l": True}, {}, {"p_indices": True}),
        each_of(regular, [*MANY, (2, 70, 70)]),
        ulps=16,
    ),
    spec("pinv", np.linalg.pinv, each_of(separated, MATRICES, {}, {"rtol": 1e-3})),
    spec("lstsq", lstsq, systems(separated, FITS, {})),
    spec("matrix_rank", matrix_rank, each_of(separated, MATRICES, {}, {"rtol": 0.7}), ulps=0),
    spec(
        "expm",
        lambda x: one_by_one(lambda m: [scipy.linalg.expm(m)], [x.shape[-2:]], x)[0],
        each_of(small, SQUARES),
        each_of(small, MANY),
    ),
]
