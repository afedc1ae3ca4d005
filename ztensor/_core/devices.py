"""Moving a Tensor's data between the CPU and the GPU."""

from typing import Any, Literal

import numpy as np

from .. import _ops as zt
from .._ztensor import DeviceArray, download, is_capturing, upload
from . import trees
from .levels import as_tensor, innermost
from .record import primitive

Device = Literal["cpu", "cuda"]


def device_of(x: Any) -> Device:
    """An array that is being captured for the executor counts as on cuda: neither can be read."""
    return "cuda" if type(innermost(x)) is DeviceArray else "cpu"


def device_among(*values: Any) -> Device:
    """Where a call with these runs: on cuda if any of them is there."""
    return "cuda" if "cuda" in map(device_of, values) else "cpu"


def is_on_a_gpu(x: Any) -> bool:
    return device_of(x) == "cuda" and not is_capturing()


@primitive()
def transfer(x: Any, /, *, to: Device) -> Any:
    if to == device_of(x):
        return x
    if to == "cpu":
        return download(x)
    x = np.asarray(x)
    return upload(x if x.flags.forc and x.flags.aligned and x.dtype.isnative else copy_of(x))


def move(x: Any, /, *, to: str) -> Any:
    """`x` itself if it is on that device, else a dense copy there."""
    if to not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {to!r}")
    return x if to == device_of(x) else transfer(x, to=to)


def with_scalars_placed(operands: list[Any]) -> list[Any]:
    """A NumPy scalar is on no device, but a Tensor of it will be: on that of the others."""
    if not any(map(is_on_a_gpu, operands)):
        return operands
    return [transfer(x, to="cuda") if isinstance(x, np.generic) else x for x in operands]


def as_tensors(arrays: Any) -> Any:
    """The tree of one call's arrays, with Tensors that ops can combine."""
    placed = with_scalars_placed(trees.leaves_of(arrays))
    return trees.with_leaves(arrays, [*map(as_tensor, placed)])


def copy_of(data: Any, dtype: Any = None) -> Any:
    """A dense, native copy on the same device."""
    try:
        return zt.full_like(data, data, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("full_like: x", "tensor: data", 1)) from None
