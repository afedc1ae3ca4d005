import numpy as np
import scipy.linalg

from support import INEXACT, in_double, rounded_like
from support.specs.base import Spec, call

# One matrix and few, which go along the lanes; many, which go across them; and every emptiness.
SQUARES = [(1, 1), (3, 3), (2, 17, 17), (19, 2, 2), (2, 9, 5, 5), (0, 0), (2, 0, 0), (0, 3, 3)]
LARGE_SQUARES = [(3001, 4, 4), (70, 16, 16), (7, 33, 33)]


def floating_dtype(*operands):
    return np.result_type(*(x.dtype if x.dtype in INEXACT else "float64" for x in operands))


def in_float64(function):
    """NumPy's function in full precision, rounded to the dtype that ours gives."""

    def reference(*operands, **parameters):
        result = function(*map(in_double, operands), **parameters)
        dtype = floating_dtype(*operands)
        if isinstance(result, tuple):
            return tuple(rounded_like(part, dtype) for part in result)
        return rounded_like(result, dtype)

    return reference


def product(function):
    def reference(a, b, **parameters):
        exact = function if a.dtype not in INEXACT else in_float64(function)
        return exact(a, b, **parameters)

    return reference


def matrix_power(x, n):
    if np.ndim(n) == 0:
        exact = x.dtype not in INEXACT and n >= 0
        return (np.linalg.matrix_power if exact else in_float64(np.linalg.matrix_power))(x, n=n)
    batch = np.broadcast_shapes(x.shape[:-2], n.shape)
    x, n = np.broadcast_to(x, batch + x.shape[-2:]), np.broadcast_to(n, batch)
    result = np.empty_like(x)
    for index in np.ndindex(batch):
        result[index] = matrix_power(x[index], int(n[index]))
    return result


def definite(make, shape):
    """Well-conditioned matrices, each of whose triangles is that of a positive definite one."""
    side = shape[-1]
    if make.dtype.kind == "b":
        return np.broadcast_to(np.eye(side, dtype=bool), shape).copy()
    if make.dtype not in INEXACT:
        return make(shape, -1, 1) + np.eye(side, dtype=make.dtype) * (side + 2)
    spread = 0.3 / max(side, 1) ** 0.5
    return (make(shape, -spread, spread) + np.eye(side)).astype(make.dtype)


def regular(make, shape):
    """The same with each matrix's rows shuffled, so that elimination has to pivot."""
    order = make.rng.random(shape[:-1]).argsort(-1)
    return np.take_along_axis(definite(make, shape), order[..., None], -2)


def doubled(make, shape):
    """Keeps the determinant away from 1, where its logarithm has no relative accuracy."""
    x = regular(make, shape)
    return x + x


def squares(matrices, shapes, *variants):
    def calls(make):
        for shape in shapes:
            for parameters in variants or [{}]:
                yield call(matrices(make, shape), **parameters)

    return calls


def power_calls(make):
    is_float = make.dtype in INEXACT
    for shape in SQUARES:
        for n in (0, 1, 2, 5) if is_float else (0, 1, 2):
            yield call(regular(make, shape) if is_float else make(shape, -1, 1), n=n)
        yield call(regular(make, shape), n=-3)
    low, high = (-4, 7) if is_float else (0, 4)
    for shape, batch in [((21, 3, 3), (21,)), ((2, 2), (18,)), ((2, 1, 3, 3), (3,))]:
        x = regular(make, shape) if is_float else make(shape, -1, 1)
        yield call(x, n=make.rng.integers(low, high, batch))
    yield call(make((1, 2, 2)), n=np.zeros((3, 0), "int32"))


def large_power_calls(make):
    for shape in LARGE_SQUARES:
        yield call(regular(make, shape), n=-5)
        yield call(regular(make, shape), n=make.rng.integers(-3, 9, shape[0]))


def pairs(first, shapes):
    def calls(make):
        for a, b, *axes in shapes:
            yield call(first(make, a), make(b), **({"axes": axes[0]} if axes else {}))

    return calls


def anything(make, shape):
    return make(shape)


PRODUCTS = [
    ((3, 4), (4, 5)),
    ((7, 70), (70, 35)),
    ((4,), (4,)),
    ((4,), (2, 4, 3)),
    ((2, 3, 4), (4,)),
    ((2, 3, 4), (4, 2)),
    ((19, 3, 3), (19, 3, 2)),
    ((2, 1, 3, 4), (5, 4, 2)),
    ((0,), (0,)),
    ((2, 0), (0, 3)),
    ((0, 3), (3, 2)),
    ((2, 3), (3, 0)),
    ((1, 2, 3), (0, 3, 2)),
]
CONTRACTIONS = [
    ((2, 3, 4), (3, 4, 5)),
    ((), (), 0),
    ((2, 3), (4,), 0),
    ((3, 4, 5), (4, 2, 3), ((1, 0), (0, -1))),
    ((3, 4), (2, 3), (0, 1)),
    ((2, 0, 3), (0, 3, 4)),
    ((0, 3), (3, 2), 1),
]
SYSTEMS = [
    ((3, 3), (3,)),
    ((3, 3), (3, 20)),
    ((19, 4, 4), (4,)),
    ((18, 2, 2), (18, 2, 3)),
    ((2, 1, 17, 17), (3, 17, 2)),
    ((0, 0), (0,)),
    ((0, 0), (0, 2)),
    ((3, 3), (3, 0)),
    ((1, 3, 3), (0, 3, 1)),
]
TRIANGLES = [{}, {"upper": True}]

SPECS = [
    Spec(
        "matmul",
        product(np.matmul),
        pairs(anything, PRODUCTS),
        pairs(anything, [((2000, 5, 6), (2000, 6, 7)), ((300, 20), (20, 130))]),
        ulps=8,
    ),
    Spec("tensordot", product(np.tensordot), pairs(anything, CONTRACTIONS), ulps=8),
    Spec("matrix_power", matrix_power, power_calls, large_power_calls, ulps=32),
    Spec(
        "linalg.inv",
        in_float64(np.linalg.inv),
        squares(regular, SQUARES),
        squares(regular, LARGE_SQUARES),
        ulps=16,
    ),
    Spec(
        "linalg.solve",
        in_float64(np.linalg.solve),
        pairs(regular, SYSTEMS),
        pairs(regular, [((3001, 4, 4), (3001, 4, 2))]),
        ulps=16,
    ),
    Spec(
        "linalg.det",
        in_float64(scipy.linalg.det),  # NumPy's loses digits by way of the logarithm
        squares(regular, SQUARES),
        squares(regular, LARGE_SQUARES),
        ulps=16,
    ),
    Spec(
        "linalg.slogdet",
        in_float64(np.linalg.slogdet),
        squares(doubled, SQUARES),
        squares(doubled, LARGE_SQUARES),
        ulps=8,
    ),
    Spec(
        "linalg.cholesky",
        in_float64(np.linalg.cholesky),
        squares(definite, SQUARES, *TRIANGLES),
        squares(definite, LARGE_SQUARES),
        ulps=8,
    ),
]


def vecdot_calls(make):
    for first, second in [
        ((3,), (3,)),
        ((2, 1, 5), (4, 5)),
        ((2, 0), (0,)),
        ((0, 3), (1, 3)),
        ((0, 4), (0, 4)),
    ]:
        yield call(make(first), make(second))
    yield call(make((3, 2)), make((3,)), axis=0)


SPECS.append(Spec("vecdot", product(np.vecdot), vecdot_calls, ulps=8, layout_exact=False))
