"""How the composites on matrices read their arguments."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.levels import as_tensor, is_inexact, known_shape
from .._primitives.checks import require_shape
from .operands import array_of


def as_inexact(x: Any) -> Any:
    """A Tensor, with float64 for integers."""
    x = as_tensor(zt.expand_dims(array_of(x), ()))  # which checks the rank and the dtype
    return x if is_inexact(x.dtype) else zt.astype(x, "float64")


def as_matrices(label: str, x: Any, name: str = "x", *, is_square: bool = False) -> Any:
    x, kind = as_inexact(x), "square matrix" if is_square else "matrix"
    if x.ndim < 2:
        raise np.linalg.LinAlgError(
            f"{label}: {name} has shape {known_shape(x)}, which is not that of a {kind} or a batch "
            "of them"
        )
    if is_square:
        message = f"{label}: {name} has {{0[0]}} rows and {{1[0]}} columns, so it is not square"
        require_shape(x.shape[-2:-1], x.shape[-1:], np.linalg.LinAlgError, message)
    return x


def as_columns(label: str, b: Any, a: Any) -> Any:
    """The right-hand sides of a system as matrices. Only a b of rank 1 is a vector."""
    if not b.ndim:
        raise ValueError(f"{label}: b has rank 0, and must be a vector or matrices")
    columns = b[:, None] if b.ndim == 1 else b
    message = f"{label}: the matrix has {{0[0]}} rows, and b has {{1[0]}}"
    require_shape(a.shape[-2:-1], columns.shape[-2:-1], ValueError, message)
    return columns


def common_dtype(a: Any, b: Any) -> Any:
    return zt.concat([np.zeros(0, a.dtype), np.zeros(0, b.dtype)]).dtype


def widened(x: Any, dtype: Any = None) -> Any:
    """x, real or complex as it is, in the precision that a result of this dtype is computed in."""
    dtype = x.dtype if dtype is None else dtype
    is_double = dtype.itemsize == (16 if dtype.kind == "c" else 8)
    names = ("complex64", "complex128") if x.dtype.kind == "c" else ("float32", "float64")
    return x if x.dtype == names[is_double] else zt.astype(x, names[is_double])


def narrowed(y: Any, dtype: Any) -> Any:
    """A result that was computed in float32 for the sake of this dtype, rounded to it."""
    return zt.astype(y, dtype) if dtype.itemsize < 4 else y


def as_flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer):
        raise TypeError(f"{name} must be True or False, not {type(value).__name__}")
    return bool(value)


def chosen(name: str, value: Any, meanings: dict[Any, Any]) -> Any:
    if not (isinstance(value, str | int | np.integer) and value in meanings):
        choices = ", ".join(map(repr, meanings))
        raise ValueError(f"{name} must be one of {choices}, not {value!r:.40}")
    return meanings[value]
