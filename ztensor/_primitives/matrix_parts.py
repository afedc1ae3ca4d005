"""The parts of real or complex matrices, as Tensors, that their ops' rules are written with."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core.tracking import stop_gradient
from .._ztensor import namespaces

solve_real_triangle = namespaces["ztensor.linalg"]["_solve_triangular"]


def is_complex(x: Any) -> bool:
    return bool(x.dtype.kind == "c")


def conjugate(x: Any) -> Any:
    return np.conj(x) if is_complex(x) else x


def real_part(x: Any) -> Any:
    return np.real(x) if is_complex(x) else x


def adjoint(x: Any) -> Any:
    return conjugate(x.mT)


def identity_like(x: Any, dtype: Any = None) -> Any:
    """One matrix, whatever the batch is."""
    return zt.tril(zt.triu(zt.ones_like(x, shape=x.shape[-2:], dtype=dtype)))


def triangle(x: Any, lower: bool) -> Any:
    return zt.tril(x) if lower else zt.triu(x)


def half_triangle(x: Any, lower: bool) -> Any:
    """One triangle, with its diagonal halved."""
    return triangle(
        x * (1 - identity_like(x, np.finfo(x.dtype).dtype if is_complex(x) else None) / 2), lower
    )


def mirrored(x: Any, lower: bool) -> Any:
    """The Hermitian matrix that has this triangle of x."""
    strict = zt.tril(x, k=-1) if lower else zt.triu(x, k=1)
    return zt.where(identity_like(x, bool), real_part(x), strict + adjoint(strict))


def padded(x: Any, length: Any, axis: int) -> Any:
    """x with zeros after it, up to this length."""
    shape = [*x.shape]
    shape[axis] = length - shape[axis]
    return zt.concat([x, zt.zeros_like(x, shape=shape)], axis=axis)


# A complex matrix acts as a real one does that has [[re, -im], [im, re]] for each entry.


def split_rows(x: Any) -> Any:
    """Each row's real parts, and below them its imaginary parts."""
    *batch, rows, columns = x.shape
    return zt.reshape(zt.stack([np.real(x), np.imag(x)], -2), (*batch, 2 * rows, columns))


def joined_rows(x: Any) -> Any:
    return x[..., ::2, :] + 1j * x[..., 1::2, :]


def as_real_operator(x: Any) -> Any:
    """The matrix that does to `split_rows(y)` what x does to y. Its even columns are x's own."""
    *batch, rows, columns = x.shape
    turned = -np.imag(x) + 1j * np.real(x)
    pairs = zt.stack([split_rows(x), split_rows(turned)], -1)
    return zt.reshape(pairs, (*batch, 2 * rows, 2 * columns))


def substitute(a: Any, b: Any, *, lower: bool, singular: str = "nan") -> Any:
    """inv(a) @ b, for one triangle of a."""
    if is_complex(a):
        # Only with a real diagonal is the real matrix triangular too.
        diagonal = linalg.diagonal(a)[..., None]
        diagonal = zt.where(diagonal == 0, 1, diagonal)
        turn = conjugate(diagonal / stop_gradient(zt.abs(diagonal)))
        a, b = as_real_operator(turn * triangle(a, lower)), split_rows(turn * b)
        return joined_rows(solve_real_triangle(a, b, lower=lower, singular=singular))
    if is_complex(b):
        real, imaginary = (
            solve_real_triangle(a, part, lower=lower, singular=singular)
            for part in (np.real(b), np.imag(b))
        )
        return real + 1j * imaginary
    return solve_real_triangle(a, b, lower=lower, singular=singular)


def divided(b: Any, a: Any, *, lower: bool) -> Any:
    """b @ inv(a), for one triangle of a."""
    return substitute(a.mT, b.mT, lower=not lower).mT
