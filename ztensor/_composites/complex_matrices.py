"""The ops on square complex matrices, through the real matrices that act as they do.

That takes twice the arithmetic of a complex routine. The embedding is in
`_primitives/matrix_parts.py`.
"""

from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.levels import known_shape, rank_of
from .._core.spec import Spec
from .._primitives.complex_determinants import determinant, log_determinant
from .._primitives.derivatives import from_parts
from .._primitives.matrix_parts import by_parts, embedded, extracted, joined_rows, split_rows
from .composite import complex_version


def _check(op: Any, *operands: Any) -> None:
    """Raises what the op would for real operands of these shapes."""
    op(*(Spec(known_shape(x), np.dtype("float64")) for x in operands))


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
    if a.dtype.kind != "c":
        return by_parts(lambda part: linalg.solve(a, part, **options), b)
    columns = b[:, None] if rank_of(b) == 1 else b
    x = joined_rows(linalg.solve(embedded(a), split_rows(columns), **options))
    return x[..., 0] if rank_of(b) == 1 else x


@complex_version(linalg.cholesky)
def _cholesky(z: Any, /, *, upper: bool = False) -> Any:
    """As in LAPACK, the diagonal's imaginary parts are not read."""

    def off_diagonal(x: Any) -> Any:
        return zt.triu(x, k=1) if upper else zt.tril(x, k=-1)

    _check(linalg.cholesky, z)
    factor = linalg.cholesky(
        embedded(from_parts(zt.real(z), off_diagonal(zt.imag(z)))), upper=upper
    )
    return from_parts(factor[..., ::2, ::2], off_diagonal(factor[..., 1::2, ::2]))


@complex_version(linalg.det)
def _det(z: Any, /) -> Any:
    _check(linalg.det, z)
    return determinant(z)


@complex_version(linalg.slogdet)
def _slogdet(z: Any, /) -> Any:
    _check(linalg.slogdet, z)
    return linalg.SlogdetResult(*log_determinant(z))
