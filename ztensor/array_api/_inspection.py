"""What `__array_namespace_info__()` gives."""

from typing import Any

import numpy as np

from .. import cuda
from .._core.devices import Device
from .._core.diagnostics import transforming
from .._core.levels import MAX_RANK
from ._dtypes import isdtype

_DTYPES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64
complex128"""


def _check_device(device: Device | None) -> None:
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}")


class Info:
    """The capabilities, devices and dtypes of the namespace."""

    def capabilities(self) -> dict[str, Any]:
        """Under a transform or a trace, shapes are said not to depend on data.

        They cannot in a batch or in a loop's body, and libraries then choose with `where`.
        """
        may_depend_on_data = not transforming.depth
        return {
            "boolean indexing": may_depend_on_data,
            "data-dependent shapes": may_depend_on_data,
            "max dimensions": MAX_RANK,
        }

    def default_device(self) -> Device:
        """Always "cpu"."""
        return "cpu"

    def devices(self) -> tuple[Device, ...]:
        """With "cuda" only if there is a GPU that this build runs on."""
        return ("cpu", "cuda") if cuda.is_available() else ("cpu",)

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, np.dtype[Any]]:
        """Those of 64 bits, on every device."""
        _check_device(device)
        return {
            "real floating": np.dtype("float64"),
            "complex floating": np.dtype("complex128"),
            "integral": np.dtype("int64"),
            "indexing": np.dtype("int64"),
        }

    def dtypes(self, *, device: Device | None = None, kind: Any = None) -> dict[str, np.dtype[Any]]:
        """The standard's dtypes by name: all, or those of a `kind` that `isdtype` takes."""
        _check_device(device)
        names = _DTYPES.split()
        return {name: np.dtype(name) for name in names if kind is None or isdtype(name, kind)}


def __array_namespace_info__() -> Info:
    """An object whose methods give the capabilities, devices and dtypes of the namespace."""
    return Info()
