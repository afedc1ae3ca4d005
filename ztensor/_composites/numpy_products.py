"""NumPy's products of vectors, matrices and tensors."""

import functools
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.levels import known_shape
from .._primitives.checks import require_shape
from .._primitives.derivatives import conjugated
from . import einsum
from .numpy_arguments import cast, copy_in_order, operand, strong
from .numpy_shapes import at_least
from .precision import Function, result_dtype


def _dot(a: Any, b: Any) -> Any:
    a, b = strong(a), strong(b)
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return zt.multiply(a, b)
    return zt.matmul(a, b) if np.ndim(b) <= 2 else zt.tensordot(a, b, axes=((-1,), (-2,)))


def _inner(a: Any, b: Any) -> Any:
    a, b = strong(a), strong(b)
    return zt.tensordot(a, b, axes=((-1,), (-1,))) if np.ndim(a) and np.ndim(b) else _dot(a, b)


def _vdot(a: Any, b: Any) -> Any:
    a, b = operand(a).ravel(), operand(b).ravel()
    require_shape(a.shape, b.shape, ValueError, "vdot: a has {} elements, and b {}")
    return conjugated(a) @ b


def _kron(a: Any, b: Any) -> Any:
    a, b = operand(a), operand(b)
    a, b, rank = at_least(b.ndim, a), at_least(a.ndim, b), max(a.ndim, b.ndim)
    pairs = zt.expand_dims(a, range(1, 2 * rank, 2)) * zt.expand_dims(b, range(0, 2 * rank, 2))
    return zt.reshape(pairs, [m * n for m, n in zip(a.shape, b.shape, strict=True)])


def _cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = zt.moveaxis(a, axisa, -1), zt.moveaxis(b, axisb, -1)
    if 2 in (known_shape(a)[-1], known_shape(b)[-1]):  # which NumPy has deprecated
        return NotImplemented
    return zt.moveaxis(linalg.cross(a, b), -1, axisc)


def _einsum(
    *arguments: Any, dtype: Any = None, order: Any = "K", casting: Any = None, optimize: Any = False
) -> Any:
    if casting is not None:
        arrays = [
            *map(operand, arguments[1:] if isinstance(arguments[0], str) else arguments[:-1:2])
        ]
        for x in arrays:
            cast(
                x, result_dtype(zt.multiply, *arrays) if dtype is None else dtype, casting, "einsum"
            )
    if dtype is None and (view := einsum.as_view(arguments)) is not None:
        return view
    result = zt.einsum(*arguments, dtype=dtype, optimize=optimize)
    return result if order == "K" else copy_in_order(result, order)


def _multi_dot(arrays: Any) -> Any:
    """In the order that takes the fewest multiplications. Only the ends may be vectors."""
    xs = [*map(operand, arrays)]
    if len(xs) == 2:
        return _dot(*xs)
    if len(xs) < 2 or {x.ndim for x in xs[1:-1]} != {2} or {xs[0].ndim, xs[-1].ndim} - {1, 2}:
        raise np.linalg.LinAlgError("multi_dot: it takes two arrays, or a longer chain of matrices")
    lengths = [(1, *known_shape(x))[-2] for x in xs[:-1]] + [*(*known_shape(xs[-1]), 1)[:2]]
    sides = [einsum.LIKELY_LENGTH if n is None else n for n in lengths]

    @functools.cache
    def cheapest(i: int, j: int) -> tuple[int, int]:
        """The cost of the product of xs[i:j], and the place at which that is split."""
        costs = (
            (cheapest(i, k)[0] + cheapest(k, j)[0] + sides[i] * sides[k] * sides[j], k)
            for k in range(i + 1, j)
        )
        return min(costs, default=(0, i))

    def product(i: int, j: int) -> Any:
        k = cheapest(i, j)[1]
        return xs[i] if k == i else product(i, k) @ product(k, j)

    return product(0, len(xs))


def _matvec(matrix: Any, x: Any) -> Any:
    if (matrix := operand(matrix)).ndim < 2 or (x := operand(x)).ndim < 1:
        raise ValueError("matvec: it takes a matrix and a vector, or stacks of them")
    return zt.matmul(matrix, x[..., None])[..., 0].copy()


def _vecmat(x: Any, matrix: Any) -> Any:
    return _matvec(zt.matrix_transpose(operand(matrix)), conjugated(operand(x)))


FUNCTIONS: dict[Any, Function] = {
    np.dot: _dot,
    np.inner: _inner,
    np.vdot: _vdot,
    np.outer: lambda a, b: zt.multiply(zt.reshape(a, (-1, 1)), zt.reshape(b, -1)),
    np.kron: _kron,
    np.cross: _cross,
    np.einsum: _einsum,
    np.linalg.tensordot: lambda a, b, axes=2: zt.tensordot(a, b, axes),
    np.linalg.multi_dot: _multi_dot,
}
if hasattr(np, "matvec"):  # from NumPy 2.2 on
    FUNCTIONS |= {np.matvec: _matvec, np.vecmat: _vecmat}
