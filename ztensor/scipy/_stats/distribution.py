"""What all distributions share: how they read their arguments, freeze, and fall back on SciPy."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

from ... import _ops as zt
from ..._composites.composite import call_as_op
from ..._composites.piecewise import verdict
from ..._composites.precision import require_real, result_dtype
from ..._composites.special_functions import as_doubles
from ..._primitives.derivatives import rounded
from .._forwarding import from_scipy

Function = Callable[..., Any]

_METHODS = ("pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf")


def nan_unless(is_valid: Any, value: Any) -> Any:
    """By a product, so that the derivatives are NaN too."""
    return value if verdict(is_valid) else value * zt.where(is_valid, 1.0, math.nan)


def is_count(k: Any) -> Any:
    return (k >= 0) & (k < math.inf) & (zt.floor(k) == k)


class Distribution:
    """It has the name of its class. What it lacks, such as `rvs` and `fit`, is SciPy's."""

    def __init__(self) -> None:
        self.name, self.__module__ = type(self).__name__, "ztensor.scipy.stats"

    def _evaluate(self, method: str, formula: Function, operands: dict[str, Any]) -> Any:
        """The formula gets Tensors of float64, and its result is rounded to the operands' dtype."""

        def in_double(*arrays: Any) -> Any:
            require_real(**dict(zip(operands, arrays, strict=True)))
            return rounded(formula(*as_doubles(*arrays)), result_dtype(zt.xlogy, *arrays))

        return call_as_op(f"{self.name}.{method}", in_double, operands)

    def __getattr__(self, name: str) -> Any:
        return from_scipy("scipy.stats", f"{type(self).__name__}.{name}")

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<ztensor's {self.name} distribution>"


class Frozen:
    """A distribution with its parameters given. Only SciPy takes the options `for_scipy`."""

    def __init__(
        self, dist: Distribution, args: tuple[Any, ...], kwds: dict[str, Any], **for_scipy: Any
    ) -> None:
        self.dist, self.args, self.kwds, self._for_scipy = dist, args, kwds, for_scipy

    @functools.cached_property
    def _scipys(self) -> Any:
        """It is kept, since it may have a random state."""
        return from_scipy("scipy.stats", self.dist.name)(*self.args, **self.kwds, **self._for_scipy)

    def _call(self, method: str, /, *point: Any, **named_point: Any) -> Any:
        function = getattr(self.dist, method)
        if named_point or len(point) != 1:  # more would pass for parameters
            first = [*inspect.signature(function).parameters.values()][:1]
            point = inspect.Signature(first).bind(*point, **named_point).args
        return function(*point, *self.args, **self.kwds)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"a frozen distribution has no attribute {name!r}")
        if name in _METHODS and hasattr(type(self.dist), name):
            return functools.partial(self._call, name)
        return getattr(self._scipys, name)

    def __repr__(self) -> str:
        return f"<ztensor's frozen {self.dist.name} distribution>"
