"""The GPU that `device="cuda"` stands for: the first that CUDA_VISIBLE_DEVICES leaves visible."""

from importlib.util import find_spec as _find_spec

from . import _ztensor

__all__ = ["device_count", "is_available", "is_built", "synchronize"]


def is_built() -> bool:
    """Whether this copy of ztensor has its CUDA extension."""
    return _find_spec("ztensor._ztensor_cuda") is not None


def device_count() -> int:
    """The number of visible GPUs, or 0 without the extension or a driver."""
    try:
        return _ztensor.device_count()
    except RuntimeError:
        return 0


def is_available() -> bool:
    """Whether there is a GPU to use. If not, asking for it raises a RuntimeError that says why."""
    return device_count() > 0


def synchronize() -> None:
    """Waits until the GPU has done the ops called so far, and raises if one of them failed."""
    _ztensor.synchronize()
