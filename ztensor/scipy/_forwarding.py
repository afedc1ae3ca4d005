"""Leaves to SciPy what ztensor lacks."""

import importlib
import operator
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any


def has_scipy() -> bool:
    return find_spec("scipy") is not None


def from_scipy(module: str, name: str) -> Any:
    """The object of that name in one of SciPy's modules. The name may be dotted."""
    # Python's tools probe for private names, and SciPy's `__path__` would mislead `import`.
    if any(part.startswith("_") for part in name.split(".")):
        raise AttributeError(f"ztensor.{module} has no attribute {name!r}")
    if not has_scipy():
        raise ModuleNotFoundError(
            f"ztensor leaves {module}.{name} to SciPy, which is not installed", name="scipy"
        )
    return operator.attrgetter(name)(importlib.import_module(module))


def forwarding_to(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`."""
    return lambda name: from_scipy(module, name)
