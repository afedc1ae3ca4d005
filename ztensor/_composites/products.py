"""Cross and outer products, and the transpose."""

from typing import Any, SupportsIndex

import numpy as np

from .. import _ops as zt
from .._core.levels import is_inexact, known_shape, rank_of
from .._primitives.checks import require_shape
from .._primitives.derivatives import rounded
from .composite import composite
from .operands import array_of
from .precision import as_double, result_dtype


@composite(
    "ztensor.linalg",
    note="The gradients are cross(x2, dout) and cross(dout, x1).",
    numpy=(np.linalg.cross,),
)
def cross(x1: Any, x2: Any, /, axis: SupportsIndex = -1) -> Any:
    """The cross product of the vectors of length 3 that lie along `axis` of each.

    The other axes broadcast, and an empty batch gives an empty result. Floats are multiplied in
    float64, where the products of narrower ones are exact.

    >>> zt.linalg.cross([1, 0, 0], [0, 1, 0])
    array([0, 0, 1])
    """
    a, b = (zt.moveaxis(array_of(x), axis, -1) for x in (x1, x2))
    message = "the vectors must have length 3, and their lengths are {}"
    require_shape((a.shape[-1], b.shape[-1]), (3, 3), ValueError, message)
    dtype = result_dtype(zt.subtract, a, b)
    if is_inexact(dtype):
        a, b = as_double(a), as_double(b)
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in [(1, 2), (2, 0), (0, 1)]]
    return rounded(zt.stack(parts, axis), dtype)


@composite(
    "ztensor.linalg",
    note="The gradients are dout @ x2 and x1 @ dout.",
    numpy=(np.linalg.outer,),
)
def outer(x1: Any, x2: Any, /) -> Any:
    """The matrix of x1[i] * x2[j], for two vectors. It is empty if either is."""
    x1, x2 = array_of(x1), array_of(x2)
    if not x1.ndim == x2.ndim == 1:
        raise ValueError(f"shapes {known_shape(x1)} and {known_shape(x2)} must be those of vectors")
    return x1[:, None] * x2


@composite(
    "ztensor",
    "ztensor.linalg",
    gives_view=True,
    formula="dx = matrix_transpose(dout)",
    numpy=(np.matrix_transpose, np.linalg.matrix_transpose),
)
def matrix_transpose(x: Any, /) -> Any:
    """A view with the last two axes swapped, empty or not."""
    if rank_of(x) < 2:
        raise ValueError(f"x must have at least two axes, and has {rank_of(x)}")
    return zt.moveaxis(x, -1, -2)
