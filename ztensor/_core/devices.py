"""Moving a Tensor's data between the CPU and the GPU."""

from typing import Any, Literal

import numpy as np

from .. import _ops as zt
from .._ztensor import DeviceArray, download, is_capturing, upload
from .levels import innermost
from .record import primitive

Device = Literal["cpu", "cuda"]


def device_of(x: Any) -> Device:
    """An array that is being captured for the executor counts as on cuda: neither can be read."""
    return "cuda" if type(innermost(x)) is DeviceArray else "cpu"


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


def copy_of(data: Any, dtype: Any = None) -> Any:
    """A dense, native copy on the same device."""
    try:
        return zt.full_like(data, data, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("full_like: x", "tensor: data", 1)) from None
