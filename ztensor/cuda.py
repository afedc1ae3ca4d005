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
    """Whether there is a GPU that this build runs on. If not, using it raises, and says why."""
    try:
        _ztensor.check_device()
    except RuntimeError:
        return False
    return True


def synchronize() -> None:
    """Waits until the GPU has done the ops called so far, and raises if one of them failed."""
    _ztensor.synchronize()
