"""The parts of real or complex matrices, as Tensors, that their ops' rules are written with."""

from collections.abc import Callable
from typing import Any

from .. import _ops as zt
from .. import linalg
from .._core.levels import is_complex
from .._core.tracking import stop_gradient
from .._ztensor import namespaces
from .derivatives import conjugated, from_parts, real_dtype

solve_real_triangle = namespaces["ztensor.linalg"]["_solve_triangular"]


def real_part(x: Any) -> Any:
    return zt.real(x) if is_complex(x) else x


def adjoint(x: Any) -> Any:
    return conjugated(x.mT)


def identity_like(x: Any, dtype: Any = None) -> Any:
    """One matrix, whatever the batch is."""
    return zt.tril(zt.triu(zt.ones_like(x, shape=x.shape[-2:], dtype=dtype)))


def triangle(x: Any, lower: bool) -> Any:
    return zt.tril(x) if lower else zt.triu(x)


def half_triangle(x: Any, lower: bool) -> Any:
    """One triangle, with its diagonal halved."""
    return triangle(x * (1 - identity_like(x, real_dtype(x.dtype)) / 2), lower)


def mirrored(x: Any, lower: bool) -> Any:
    """The Hermitian matrix that has this triangle of x."""
    strict = zt.tril(x, k=-1) if lower else zt.triu(x, k=1)
    return zt.where(identity_like(x, bool), real_part(x), strict + adjoint(strict))


def padded(x: Any, length: Any, axis: int) -> Any:
    """x with zeros after it, up to this length."""
    shape = [*x.shape]
    shape[axis] = length - shape[axis]
    return zt.concat([x, zt.zeros_like(x, shape=shape)], axis=axis)


# A complex matrix acts as the real one does that has the block [[a, -b], [b, a]] for each entry
# a + ib. That keeps products, inverses, exponentials and Cholesky's factor.


def _interleaved(first: Any, second: Any, axis: int) -> Any:
    """Along a negative axis."""
    shape = [*first.shape]
    shape[axis] = 2 * shape[axis]
    return zt.reshape(zt.stack([first, second], axis), shape)


def split_rows(z: Any) -> Any:
    """Each row's real parts, and below them its imaginary parts."""
    return _interleaved(zt.real(z), zt.imag(z), -2)


def joined_rows(x: Any) -> Any:
    return from_parts(x[..., ::2, :], x[..., 1::2, :])


def embedded(z: Any) -> Any:
    """The real matrix that does to `split_rows(y)` what z does to y."""
    a, b = zt.real(z), zt.imag(z)
    return _interleaved(_interleaved(a, -b, -1), _interleaved(b, a, -1), -2)


def extracted(x: Any) -> Any:
    """The inverse of `embedded`."""
    return joined_rows(x[..., ::2])


def by_parts(linear: Callable[[Any], Any], z: Any) -> Any:
    """A real linear map of a complex z."""
    return from_parts(linear(zt.real(z)), linear(zt.imag(z)))


def substitute(a: Any, b: Any, *, lower: bool, singular: str = "nan") -> Any:
    """inv(a) @ b, for one triangle of a."""
    if is_complex(a):
        # Only with a real diagonal is the real matrix triangular too.
        diagonal = linalg.diagonal(a)[..., None]
        diagonal = zt.where(diagonal == 0, 1, diagonal)
        turn = conjugated(diagonal / stop_gradient(zt.abs(diagonal)))
        a, b = embedded(turn * triangle(a, lower)), split_rows(turn * b)
        return joined_rows(solve_real_triangle(a, b, lower=lower, singular=singular))
    if is_complex(b):
        return by_parts(lambda y: solve_real_triangle(a, y, lower=lower, singular=singular), b)
    return solve_real_triangle(a, b, lower=lower, singular=singular)


def divided(b: Any, a: Any, *, lower: bool) -> Any:
    """b @ inv(a), for one triangle of a."""
    return substitute(a.mT, b.mT, lower=not lower).mT
