import numpy as np

from support import BOOL, COMPLEX, FLOATS, REALS

from .base import Spec, call
from .matrices import in_float64


def exactly(function):
    """For floats in float64, and for the rest in their own dtype."""

    def reference(*operands, **parameters):
        exact = in_float64(function) if operands[0].dtype in FLOATS else function
        return exact(*operands, **parameters)

    return reference


def einsum(*operands, subscripts, optimize=None):
    return np.einsum(subscripts, *operands)


def einsum_calls(make):
    for subscripts, *shapes in [
        ("ij,jk", (2, 3), (3, 2)),
        (",i->i", (), (3,)),
        ("...ij,...j->i...", (2, 1, 2, 3), (2, 1)),
        ("iji,jk->ki", (2, 3, 2), (3, 2)),
        ("ij,jk->ik", (2, 0), (0, 3)),
        ("bi,bi->b", (0, 3), (0, 3)),
        ("ijk->kj", (3, 2, 2)),
    ]:
        yield call(*map(make, shapes), subscripts=subscripts)
    path = ["einsum_path", (1, 2), (0, 1)]
    yield call(make((2, 3)), make((3, 2)), make((2,)), subscripts="ij,jk,k", optimize=path)


def cross_calls(make):
    for first, second in [((3,), (3,)), ((2, 1, 3), (2, 3)), ((0, 4, 3), (0, 1, 3))]:
        yield call(make(first), make(second))
    yield call(make((3, 2)), make((3,)), axis=0)


def outer_calls(make):
    return [call(make((m,)), make((n,))) for m, n in [(3, 2), (0, 3), (2, 0), (1, 4)]]


SPECS = [
    Spec("einsum", exactly(einsum), einsum_calls, ulps=8, layout_exact=False),
    Spec(
        "linalg.cross",
        exactly(np.linalg.cross),
        cross_calls,
        dtypes=tuple(dtype for dtype in REALS if dtype not in BOOL),
    ),
    Spec("linalg.outer", np.linalg.outer, outer_calls),
    Spec(
        "matrix_transpose",
        np.matrix_transpose,
        lambda make: [call(make(shape)) for shape in [(2, 3), (0, 3), (2, 4, 0), (2, 1, 3)]],
        dtypes=REALS + COMPLEX,
    ),
]
