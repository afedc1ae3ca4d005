"""Where SciPy looks for its special functions under SCIPY_ARRAY_API. The standard has none."""

import inspect as _inspect
from typing import Any as _Any

from ..scipy import special as _special
from ._adapting import giving_tensors as _adapted


def __getattr__(name: str) -> _Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    function = getattr(_special, name)
    # SciPy's own is wrapped in the dispatch that leads back here.
    function = function if name in _special.__all__ else _inspect.unwrap(function)
    globals()[name] = _adapted(function, __name__, name)
    return globals()[name]
