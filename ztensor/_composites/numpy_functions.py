"""NumPy's diagonals, scans and other functions that are one op with other parameters."""

import functools
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import linalg
from .._core import labels
from . import padding
from .numpy_arguments import operand, viewable
from .precision import Function
from .scans import cumulative_prod


def _scan(op: Function, name: str, x: Any, axis: int | None = None, dtype: Any = None) -> Any:
    if axis is None and x.ndim != 1:
        labels.check_flattened(x, name)
        x = x.ravel()
    return op(x, axis=axis or 0, dtype=dtype)


def _scan_past_nan(
    op: Function, identity: int, x: Any, axis: int | None = None, dtype: Any = None
) -> Any:
    filled = labels.forgotten(zt.where(zt.isnan(x), identity, x))
    return _scan(op, op.__name__, filled, axis, dtype)


def _diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return linalg.diagonal(zt.moveaxis(x, (axis1, axis2), (-2, -1)), offset=offset)


def _diag(x: Any, k: int = 0) -> Any:
    x = viewable(x)
    if x.ndim == 2:
        return _diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag: shape {x.shape} is that of neither a vector nor a matrix")
    side = x.shape[0] + abs(k)
    padded = zt.concat([zt.zeros_like(x, shape=max(k, 0)), x, zt.zeros_like(x, shape=max(-k, 0))])
    return zt.tril(zt.triu(zt.broadcast_to(padded, (side, side)), k=k), k=k)


@functools.wraps(padding.pad)
def _pad(x: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    return zt.pad(x, pad_width, mode, **options) if mode in padding.MODES else NotImplemented


FUNCTIONS: dict[Any, Function] = {
    np.real: lambda x: x.real,
    np.imag: lambda x: x.imag,
    np.astype: lambda x, dtype, copy=True, device=None: zt.astype(
        x if device is None else x.to(device), dtype, copy=copy
    ),
    np.diagonal: _diagonal,
    np.diag: _diag,
    np.diagflat: lambda x, k=0: _diag(operand(x).ravel(), k),
    np.trace: lambda x, offset=0, axis1=0, axis2=1, dtype=None: zt.sum(
        _diagonal(x, offset, axis1, axis2), -1, dtype=dtype
    ),
    np.cumsum: functools.partial(_scan, zt.cumulative_sum, "cumsum"),
    np.cumprod: functools.partial(_scan, cumulative_prod, "cumprod"),
    np.nancumsum: functools.partial(_scan_past_nan, zt.cumulative_sum, 0),
    np.nancumprod: functools.partial(_scan_past_nan, cumulative_prod, 1),
    np.pad: _pad,
}
