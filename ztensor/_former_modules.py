"""Stands in for the private modules of release 0.1.0, which its pickles name."""

import sys
import types
from typing import Any

from ._namespaces import load

_MODULES = """
_array_like _autodiff _autodiff.custom _autodiff.frugal _autodiff.graph _autodiff.transforms
_indexing _static _static.program _static.steps _static.tracing _tensor
"""


class _FormerModule(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in (names := load("_legacy").NAMES):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return names[name]


for _name in _MODULES.split():
    sys.modules[f"ztensor.{_name}"] = _FormerModule(f"ztensor.{_name}")
