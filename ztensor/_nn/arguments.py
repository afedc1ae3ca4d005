"""Reads the operands and parameters that the families share."""

import math
import numbers
import operator
from typing import Any

from .._composites.operands import array_of
from .._composites.precision import floating_dtype, require_real, working_dtype
from .._core.devices import device_among
from .._core.levels import as_tensor, is_floating, is_tracked
from .._core.tensor import Tensor
from .._primitives.derivatives import rounded


def in_working_precision(required: dict[str, Any], **optional: Any) -> tuple[Any, list[Any]]:
    """The result's floating dtype, and the real operands as Tensors of the one to compute in.

    An optional operand may be None, and stays so.
    """
    for name, x in required.items():
        if x is None:
            raise TypeError(f"{name} must be an array, not None")
    operands = required | optional
    given = {name: x for name, x in operands.items() if x is not None}
    first = next(iter(given.values()))
    if all(type(x) is Tensor and x.dtype is first.dtype for x in given.values()) and (
        first.dtype.char in "fd"
    ):
        return first.dtype, [*operands.values()]
    require_real(**given)
    dtype = floating_dtype(*given.values())
    working, device = working_dtype(dtype), device_among(*given.values())
    return dtype, [
        x if x is None else as_tensor(rounded(array_of(x, device, working), working))
        for x in operands.values()
    ]


def as_real(value: Any, name: str) -> float:
    """A parameter that is one finite number, which may come as an array of rank 0."""
    is_scalar = getattr(value, "shape", None) == () and (
        is_floating(value.dtype) or value.dtype.kind in "iu"
    )
    if not (is_scalar or isinstance(value, numbers.Real)):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    if is_tracked(value):
        raise TypeError(f"{name} is a parameter, and has no gradient")
    if not math.isfinite(number := float(value)):
        raise ValueError(f"{name} must be finite, but is {number}")
    return number


def as_int(value: Any, name: str) -> int:
    """A parameter that is one integer."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    return operator.index(value)
