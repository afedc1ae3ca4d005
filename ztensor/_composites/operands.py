"""Makes arrays of what a composite may get in other forms."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.devices import Device, is_on_a_gpu, move
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor, innermost, known_shape, rank_of
from .._core.number import is_number
from .._transforms.calls import as_array


def array_of(x: Any, device: Device = "cpu", dtype: Any = None) -> Any:
    """A number as a Tensor of rank 0 with this device and dtype. An array stays as it is."""
    if x is None:
        raise TypeError("an operand must be an array or a number, not None")
    return as_tensor(zt.full((), x, dtype=dtype, device=device)) if is_number(x) else x


def as_operand(x: Any, device: Device = "cpu") -> Any:
    """A Tensor whose dtype has been checked. A number goes to the device."""
    return as_tensor(zt.expand_dims(array_of(x, device), ()))


def beside(x: Any, argument: Any) -> Any:
    """An argument that is mostly given as a list, on the GPU if x is."""
    return move(argument, to="cuda") if is_on_a_gpu(x) else argument


def is_host_array(x: Any) -> bool:
    """Scalars, lists and what is traced are on no device."""
    return isinstance(innermost(x), np.ndarray) and rank_of(x) > 0


def require_one_device(label: str, *operands: Any) -> None:
    """A routine would move its operands, and an empty result does not look at them."""
    if any(map(is_on_a_gpu, operands)) and any(map(is_host_array, operands)):
        message = "an operand is on cpu, but another is on cuda; move one with .to()"
        raise ValueError(f"{label}: {message}")


def as_integers(x: Any, label: str, name: str) -> Any:
    """An array-like as a Tensor of int64. An empty one, such as [], may have had any dtype."""
    x = as_tensor(as_array(as_one_array(x), label, name))
    if x.dtype.kind not in "biu" and 0 not in known_shape(x):
        raise TypeError(f"{name} must be made of integers, not of {x.dtype}")
    if x.dtype == "uint64":  # which would wrap, and then pass for an index from the end
        x = zt.minimum(x, 2**63 - 1)
    return zt.astype(x, "int64", copy=False)
