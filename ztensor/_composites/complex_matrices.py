"""The ops on square complex matrices, through the real matrices that act as they do.

Each entry a + ib becomes the block [[a, -b], [b, a]]. That keeps products, inverses, singular values
and Cholesky's factor, at twice the arithmetic of a complex routine.
"""

from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.levels import known_shape, rank_of
from .._core.spec import Spec
from .._primitives.complex_determinants import determinant, log_determinant
from .._primitives.derivatives import from_parts
from .composite import complex_version


def _check(op: Any, *operands: Any) -> None:
    """Raises what the op would for real operands of these shapes."""
    op(*(Spec(known_shape(x), np.dtype("float64")) for x in operands))


def _interleaved(first: Any, second: Any, axis: int) -> Any:
    """Along a negative axis."""
    shape = [*first.shape]
    shape[axis] = 2 * shape[axis]
    return zt.reshape(zt.stack([first, second], axis), shape)


def _blocks(real: Any, imaginary: Any) -> Any:
    return _interleaved(_interleaved(real, -imaginary, -1), _interleaved(imaginary, real, -1), -2)


def embedded(z: Any) -> Any:
    return _blocks(zt.real(z), zt.imag(z))


def extracted(x: Any) -> Any:
    return from_parts(x[..., ::2, ::2], x[..., 1::2, ::2])


@complex_version(zt.matrix_power)
def _matrix_power(z: Any, /, n: Any, **options: Any) -> Any:
    zt.matrix_power(Spec(known_shape(z), "float64"), 1)  # for its errors
    return extracted(zt.matrix_power(embedded(z), n, **options))


@complex_version(linalg.inv)
def _inv(z: Any, /, **options: Any) -> Any:
    _check(linalg.inv, z)
    return extracted(linalg.inv(embedded(z), **options))


@complex_version(linalg.solve)
def _solve(a: Any, b: Any, /, **options: Any) -> Any:
    _check(linalg.solve, a, b)
    parts, is_vector = (zt.real(b), zt.imag(b)), rank_of(b) == 1
    if a.dtype.kind != "c":
        return from_parts(*(linalg.solve(a, part, **options) for part in parts))
    x = linalg.solve(embedded(a), _interleaved(*parts, -1 if is_vector else -2), **options)
    if is_vector:
        return from_parts(x[..., ::2], x[..., 1::2])
    return from_parts(x[..., ::2, :], x[..., 1::2, :])


@complex_version(linalg.cholesky)
def _cholesky(z: Any, /, *, upper: bool = False) -> Any:
    """As in LAPACK, the diagonal's imaginary parts are not read."""

    def off_diagonal(x: Any) -> Any:
        return zt.triu(x, k=1) if upper else zt.tril(x, k=-1)

    _check(linalg.cholesky, z)
    factor = linalg.cholesky(_blocks(zt.real(z), off_diagonal(zt.imag(z))), upper=upper)
    return from_parts(factor[..., ::2, ::2], off_diagonal(factor[..., 1::2, ::2]))


@complex_version(linalg.det)
def _det(z: Any, /) -> Any:
    _check(linalg.det, z)
    return determinant(z)


@complex_version(linalg.slogdet)
def _slogdet(z: Any, /) -> Any:
    _check(linalg.slogdet, z)
    return linalg.SlogdetResult(*log_determinant(z))
