"""SciPy's functions, with its signatures, for arrays and for Tensors.

`special`, `linalg`, `signal` and `stats` are ztensor's own and need no SciPy. Any name that this
package or one of those lacks is SciPy's, and has no derivative.
"""

import sys as _sys
from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from ._forwarding import SubmoduleImporter as _SubmoduleImporter
from ._forwarding import from_scipy as _from_scipy

if _TYPE_CHECKING:
    from . import linalg, signal, special, stats

__all__ = ["linalg", "signal", "special", "stats"]

# It comes first, or Python would load the modules in SciPy's subpackages a second time.
_sys.meta_path.insert(0, _SubmoduleImporter(__all__))


def __getattr__(name: str) -> _Any:
    return _import_module(f"{__name__}.{name}") if name in __all__ else _from_scipy("scipy", name)
