"""What the factorisations' CUDA versions share.

The extension's routines take and give matrices that are stored by columns. The iterative ones work
in double precision, as NumPy's LAPACK does for the CPU.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.levels import is_complex
from .derivatives import rounded
from .routines import launch


def doubled(x: Any) -> Any:
    return rounded(x, np.dtype("complex128" if is_complex(x) else "float64"))


def in_c_order(y: Any) -> Any:
    return zt.reshape(zt.reshape(y, math.prod(y.shape)), y.shape)


def are_finite(x: Any) -> Any:
    """One truth for each matrix."""
    return zt.all(zt.isfinite(x), (-2, -1))


def kept(is_kept: Any, y: Any, otherwise: Any = math.nan) -> Any:
    """y for the matrices of the batch that are kept."""
    return zt.where(is_kept[(..., *[None] * (y.ndim - is_kept.ndim))], y, otherwise)


def largest_entry(x: Any) -> Any:
    return zt.max(zt.abs(x), (-2, -1), keepdims=True)


def normalised(x: Any, is_wanted: Any) -> tuple[Any, Any]:
    """x in double precision over a power of two near its size, and that. The unwanted are zeros."""
    x = doubled(kept(is_wanted, x, 0))
    unit = zt.ldexp(1.0, zt.clip(zt.floor(zt.log2(largest_entry(x))), -1020, 1020))
    return x * (1 / unit), unit


def by_columns(name: str, inputs: Sequence[Any], outputs: Sequence[Any], *options: int) -> Any:
    """`launch`, with those arrays transposed that have the rank of the first."""
    rank = inputs[0].ndim

    def transposed(x: Any) -> Any:
        return x.mT if x.ndim == rank else x

    def described(y: Any) -> Any:
        *batch, rows, columns = y.shape
        return Variable((*batch, columns, rows), y.dtype)

    outputs = [described(y) if len(y.shape) == rank else y for y in outputs]
    return [*map(transposed, launch(name, [*map(transposed, inputs)], outputs, *options))]


def phase_of(z: Any) -> Any:
    """1 for 0."""
    return zt.sign(zt.where(z == 0, 1, z))


def peaks_of(vectors: Any) -> Any:
    """The largest entry of each column, as a row."""
    return zt.sum(zt.where(is_peak(vectors), vectors, 0), -2, keepdims=True)


def is_peak(vectors: Any) -> Any:
    """A mask, since indices would be checked, and that waits for the GPU."""
    rows = zt.arange(vectors.shape[-2], device="cuda")[:, None]
    return rows == zt.argmax(zt.abs(vectors), -2, keepdims=True)
