"""Leaves to SciPy what ztensor lacks."""

import importlib
import operator
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def has_scipy() -> bool:
    return find_spec("scipy") is not None


def _require_scipy(name: str) -> None:
    if not has_scipy():
        raise ModuleNotFoundError(
            f"ztensor leaves {name} to SciPy, which is not installed", name="scipy"
        )


def from_scipy(module: str, name: str) -> Any:
    """The object of that name in one of SciPy's modules. The name may be dotted."""
    # Python's tools probe for private names, and SciPy's `__path__` would mislead `import`.
    if any(part.startswith("_") for part in name.split(".")):
        raise AttributeError(f"ztensor.{module} has no attribute {name!r}")
    _require_scipy(f"{module}.{name}")
    return operator.attrgetter(name)(importlib.import_module(module))


def forwarding_to(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`."""
    return lambda name: from_scipy(module, name)


class SubmoduleImporter:
    """Makes `import ztensor.scipy.optimize` give SciPy's module, unless the name is our own."""

    def __init__(self, own: Sequence[str]) -> None:
        self._own = [f"ztensor.scipy.{name}" for name in own]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_own = name in self._own or name.startswith("ztensor.scipy._")
        if is_own or not name.startswith("ztensor.scipy."):
            return None
        _require_scipy(scipys := name.removeprefix("ztensor."))
        return find_spec(scipys) and ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python then makes a blank one."""

    def exec_module(self, blank: ModuleType) -> None:
        name = blank.__name__
        sys.modules[name] = importlib.import_module(name.removeprefix("ztensor."))
