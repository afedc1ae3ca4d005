"""DLPack: sharing memory with PyTorch, CuPy, JAX and NumPy, on the CPU and on the GPU."""

from typing import Any

import numpy as np

from .._core.devices import Device, copy_of, device_of, move
from .._core.reading import check_readable
from .._core.tensor import DLPACK_DEVICES, Tensor
from .._ztensor import borrow, hand_over, lend, wrap

CUDA_TYPES = (2, 13)  # device memory and managed memory

# The protocol's numbers for the stream that ztensor works in, and for "do not synchronise".
LEGACY_STREAM, NO_STREAM = 1, -1


def _can_be_lent(data: Any) -> bool:
    is_aligned = not isinstance(data, np.ndarray) or data.flags.aligned
    steps_by_elements = all(stride % data.dtype.itemsize == 0 for stride in data.strides)
    return is_aligned and steps_by_elements and data.dtype.isnative


def _is_dense(data: Any) -> bool:
    """In some order of its axes."""
    expected = data.dtype.itemsize
    for stride, length in sorted(zip(data.strides, data.shape, strict=True)):
        if length > 1 and stride != expected:
            return False
        expected *= length
    return True


def _order_after_ours(stream: int | None, device: str) -> None:
    if device == "cpu" and stream not in (None, NO_STREAM):
        raise ValueError(f"__dlpack__: stream must be None on the cpu, not {stream!r}")
    if stream not in (None, NO_STREAM, LEGACY_STREAM):
        if not isinstance(stream, int) or stream <= 0:
            raise ValueError(f"__dlpack__: stream must be None, -1 or positive, not {stream!r}")
        hand_over(stream)


def export(
    data: Any,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    wanted = (name for name, pair in DLPACK_DEVICES.items() if pair == dl_device)
    device = device_of(data) if dl_device is None else next(wanted, None)
    if device is None:
        raise BufferError(f"__dlpack__: cannot export to the device {dl_device}")
    must_copy = device != device_of(data) or not _can_be_lent(data)
    if must_copy and copy is False:
        raise BufferError("__dlpack__: the device or the layout needs a copy, and copy is False")
    # DLPack allows any strides. PyTorch takes no negative ones, and JAX, which asks for a legacy
    # capsule, only dense ones.
    is_versioned = tuple(max_version or ()) >= (1,)
    is_taken = min(data.strides, default=0) >= 0 and (is_versioned or _is_dense(data))
    copies = must_copy or copy or (copy is None and not is_taken)
    if copies:
        data = copy_of(data) if device == device_of(data) else move(data, to=device)
    _order_after_ours(stream, device)
    return lend(data, is_versioned, copies)


class NotAnArrayError(TypeError, AttributeError):
    """The array API standard asks for an AttributeError."""


def _data_from(x: Any, device: str | None, copy: bool | None) -> Any:
    if not (hasattr(x, "__dlpack__") and hasattr(x, "__dlpack_device__")):
        raise NotAnArrayError(
            f"from_dlpack: x must have __dlpack__ and __dlpack_device__, and "
            f"{type(x).__name__} has none"
        )
    check_readable(x, "from_dlpack", "x")
    is_on_cuda = x.__dlpack_device__()[0] in CUDA_TYPES
    own_stream = {"stream": LEGACY_STREAM} if is_on_cuda else {}
    # Every producer can deliver to the CPU. One without CUDA cannot deliver there, so we upload.
    options = {"dl_device": DLPACK_DEVICES["cpu"]} if device == "cpu" else own_stream
    try:
        data = borrow(x.__dlpack__(**options, max_version=(1, 0), copy=copy))
    except TypeError:  # which is how the protocol tells a producer from before version 1
        data = borrow(x.__dlpack__(**own_stream))
        data = copy_of(data) if copy else data
    if device not in (None, device_of(data)) and copy is False:
        raise BufferError(f"from_dlpack: x is on {device_of(data)}, and copy is False")
    return data if device is None else move(data, to=device)


def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """A Tensor over the memory of a PyTorch, CuPy, JAX or NumPy array, which may be empty.

    A Tensor's values must not change, so pass `copy=True` if `x` will be written to while they, or
    a gradient that depends on them, are needed. Another `device` than that of `x` takes a copy.
    """
    return wrap(_data_from(x, device, copy))  # type: ignore[no-any-return]
