"""Makes arrays of what a composite may get in other forms."""

from typing import Any

from .. import _ops as zt
from .._core.devices import Device, device_of
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor, known_shape, layers_of
from .._core.number import is_number
from .._transforms.calls import as_array


def is_batched(x: Any) -> bool:
    return any(layer._level.is_batch for layer in layers_of(x))


def device_among(*operands: Any) -> Device:
    """That of the first array. Numbers are on none."""
    return next((device_of(x) for x in operands if not is_number(x)), "cpu")


def array_of(x: Any, device: Device = "cpu", dtype: Any = None) -> Any:
    """A number as a Tensor of rank 0 with this device and dtype. An array stays as it is."""
    if x is None:
        raise TypeError("an operand must be an array or a number, not None")
    return as_tensor(zt.full((), x, dtype=dtype, device=device)) if is_number(x) else x


def as_operand(x: Any, device: Device = "cpu") -> Any:
    """A Tensor whose dtype has been checked. A number goes to the device."""
    return as_tensor(zt.expand_dims(array_of(x, device), ()))


def on_cpu(label: str, x: Any) -> Any:
    """An operand as a Tensor that NumPy can read."""
    x = as_operand(x)
    require_cpu(label, x)
    return x


def require_cpu(label: str, x: Any) -> None:
    if device_of(x) != "cpu":
        raise NotImplementedError(f"{label} has no CUDA version; move its operands with .to('cpu')")


def as_integers(x: Any, label: str, name: str) -> Any:
    """An array-like as a Tensor of int64. An empty one, such as [], may have had any dtype."""
    x = as_tensor(as_array(as_one_array(x), label, name))
    if x.dtype.kind not in "biu" and 0 not in known_shape(x):
        raise TypeError(f"{name} must be made of integers, not of {x.dtype}")
    if x.dtype == "uint64":  # which would wrap, and then pass for an index from the end
        x = zt.minimum(x, 2**63 - 1)
    return zt.astype(x, "int64", copy=False)
