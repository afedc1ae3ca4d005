"""The standard's functions that make Tensors, where no op does as much."""

import sys
from typing import Any

import numpy as np

from .. import _ops as zt
from .._composites.operands import array_of
from .._core.devices import Device, move
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor, is_tracked
from .._core.number import is_number
from .._core.reading import as_ndarray
from .._core.tensor import Tensor, tensor
from .._ztensor import tracers_in
from ._scipy_callers import warn_of_faults

__all__ = ["asarray", "astype", "empty", "empty_like"]


def _shared(obj: Any) -> Any:
    """A Tensor over the memory of obj."""
    if isinstance(obj, Tensor) and not is_number(obj):
        return obj
    if not (tracers_in(obj) or isinstance(obj, list | tuple)):
        array = as_ndarray(obj, "asarray", "obj")
        if (array is obj or not array.flags.owndata) and array.dtype.isnative:
            return as_tensor(zt.expand_dims(array, ()))  # which checks the dtype
    raise ValueError(f"asarray: this {type(obj).__name__} needs a copy, and copy is False")


def asarray(
    obj: Any, /, *, dtype: Any = None, device: Device | None = None, copy: bool | None = None
) -> Any:
    """A Tensor of an array, a number or nested lists, through which any gradients return.

    A Tensor's values must not change, so another library's array is copied unless `copy` is False.
    """
    if is_tracked(obj):
        warn_of_faults(sys._getframe(1))
    if copy is False:
        x = _shared(obj)
        if astype(x, x.dtype if dtype is None else dtype, copy=False, device=device) is not x:
            raise ValueError("asarray: another dtype or device needs a copy, and copy is False")
        return x
    if not tracers_in(obj):
        return tensor(obj, dtype, device=device)
    x = array_of(as_one_array(obj), dtype=dtype)
    return astype(x, x.dtype if dtype is None else dtype, copy=bool(copy), device=device)


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Device | None = None) -> Any:
    """x in this dtype and on this device. Without `copy` that is x itself if nothing changes."""
    if copy or not isinstance(x, Tensor) or x.dtype != np.dtype(dtype):
        x = as_tensor(zt.astype(x, dtype))
    return x if device is None else move(x, to=device)


def empty(shape: Any, *, dtype: Any = None, device: Device | None = None) -> Any:
    """A new Tensor whose values are yet to be assigned. They are zeros."""
    return as_tensor(zt.zeros(shape, dtype=dtype, device=device))


def empty_like(x: Any, /, *, dtype: Any = None, device: Device | None = None) -> Any:
    """`empty`, in x's shape and by default with its dtype and device."""
    return as_tensor(zt.zeros_like(x, dtype=dtype, device=device))
