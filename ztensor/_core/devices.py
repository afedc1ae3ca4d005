"""Moving a Tensor's data between the CPU and the GPU."""

from typing import Any, Literal

import numpy as np

from .. import _ops as zt
from .._ztensor import Deferred, DeviceArray, download, upload

Device = Literal["cpu", "cuda"]


def payload_of(x: Any) -> Any:
    """What a Tensor holds, or else `x` itself, for the modules that Tensor is built on."""
    return getattr(x, "_payload", x)


def device_of(x: Any) -> Device:
    """Where a Tensor, or what it holds, is."""
    return "cuda" if type(payload_of(x)) is DeviceArray else "cpu"


def move(x: Any, /, *, to: str) -> Any:
    """`x` itself if it is on that device, else a dense copy there. It defers like an op."""
    if to not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {to!r}")
    if to == device_of(x):
        return x
    if isinstance(x, Deferred):
        return x._apply(move, (x,), {"to": to})
    if to == "cpu":
        return download(x)
    x = np.asarray(x)
    return upload(x if x.flags.forc and x.flags.aligned and x.dtype.isnative else copy_of(x))


def move_vjp(dout: Any, operands: Any, *_: Any) -> tuple[Any]:
    return (move(dout, to=device_of(operands[0])),)


def copy_of(data: Any, dtype: Any = None) -> Any:
    """A dense, native copy on the same device. full_like takes complex numbers, as astype won't."""
    try:
        return zt.full_like(data, data, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("full_like: x", "tensor: data", 1)) from None
