"""DLPack: sharing memory with PyTorch, CuPy, JAX and NumPy, on the CPU and on the GPU."""

from typing import Any

import numpy as np

from ._devices import copy_of, device_of, move
from ._foreign.reading import check_readable
from ._ztensor import borrow, hand_over, lend

DEVICES = {"cpu": (1, 0), "cuda": (2, 0)}
CUDA_TYPES = (2, 13)  # device memory and managed memory

# The protocol's numbers for the stream that ztensor works in, and for "do not synchronise".
LEGACY_STREAM, NO_STREAM = 1, -1


def _can_be_lent(data: Any) -> bool:
    is_aligned = not isinstance(data, np.ndarray) or data.flags.aligned
    steps_by_elements = all(stride % data.dtype.itemsize == 0 for stride in data.strides)
    return is_aligned and steps_by_elements and data.dtype.isnative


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
    wanted = (name for name, pair in DEVICES.items() if pair == dl_device)
    device = device_of(data) if dl_device is None else next(wanted, None)
    if device is None:
        raise BufferError(f"__dlpack__: cannot export to the device {dl_device}")
    must_copy = device != device_of(data) or not _can_be_lent(data)
    if must_copy and copy is False:
        raise BufferError("__dlpack__: the device or the layout needs a copy, and copy is False")
    # DLPack allows negative strides, but PyTorch and JAX do not.
    copies = must_copy or copy or (copy is None and min(data.strides, default=0) < 0)
    if copies:
        data = copy_of(data) if device == device_of(data) else move(data, to=device)
    _order_after_ours(stream, device)
    return lend(data, tuple(max_version or ()) >= (1,), copies)


def data_from(x: Any, device: str | None, copy: bool | None) -> Any:
    if not hasattr(x, "__dlpack__"):
        raise TypeError(f"from_dlpack: x must have __dlpack__, and {type(x).__name__} has none")
    check_readable(x, "from_dlpack", "x")
    options = {"stream": LEGACY_STREAM} if x.__dlpack_device__()[0] in CUDA_TYPES else {}
    try:
        capsule = x.__dlpack__(**options, max_version=(1, 0))
    except TypeError:  # which is how the protocol tells a producer from before version 1
        capsule = x.__dlpack__(**options)
    shared = borrow(capsule)
    data = shared if device is None else move(shared, to=device)
    if data is not shared and copy is False:
        raise BufferError(f"from_dlpack: x is on {device_of(shared)}, and copy is False")
    return copy_of(data) if copy and data is shared else data
