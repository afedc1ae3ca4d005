"""What all distributions share: how they read their arguments, freeze, and fall back on SciPy."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

from ... import _ops as zt
from ..._composites.composite import call_as_op
from ..._composites.precision import floating_dtype, require_real, result_dtype
from ..._composites.special_functions import as_doubles
from ..._primitives.derivatives import rounded
from .._forwarding import from_scipy

Function = Callable[..., Any]

_METHODS = ("pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf")

# What rounding explains in a sum of shares. Wider floats may have been float32, and get 1e-6.
_SLACK = {"float16": 2**-9, "bfloat16": 2**-6}


def is_count(k: Any) -> Any:
    return (k >= 0) & (k < math.inf) & (zt.floor(k) == k)


def evaluate(label: str, formula: Function, operands: dict[str, Any], shares: str = "") -> Any:
    """The formula gets Tensors of float64, and its result is rounded to the operands' dtype.

    If `shares` names an operand that sums to 1, it also gets by how much that may be off.
    """

    def in_double(*arrays: Any) -> Any:
        named = dict(zip(operands, arrays, strict=True))
        require_real(**named)
        slack = [_SLACK.get(floating_dtype(named[shares]).name, 1e-6)] if shares else []
        return rounded(formula(*as_doubles(*arrays), *slack), result_dtype(zt.xlogy, *arrays))

    return call_as_op(label, in_double, operands)


class Distribution:
    """It has the name of its class. What it lacks, such as `rvs` and `fit`, is SciPy's."""

    def __init__(self) -> None:
        self.name, self.__module__ = type(self).__name__, "ztensor.scipy.stats"

    def _evaluate(
        self, method: str, formula: Function, operands: dict[str, Any], shares: str = ""
    ) -> Any:
        return evaluate(f"{self.name}.{method}", formula, operands, shares)

    def __getattr__(self, name: str) -> Any:
        return from_scipy("scipy.stats", f"{type(self).__name__}.{name}")

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<ztensor's {self.name} distribution>"


def taking_distributions(function: Function) -> Function:
    """One of SciPy's functions, which gets SciPy's distributions in the place of ours."""

    def scipys(x: Any) -> Any:
        return from_scipy("scipy.stats", x.name) if isinstance(x, Distribution) else x

    @functools.wraps(function)
    def adapted(*args: Any, **kwds: Any) -> Any:
        return function(*map(scipys, args), **{name: scipys(x) for name, x in kwds.items()})

    return adapted


class Frozen:
    """A distribution with its parameters given. Only SciPy takes the options `for_scipy`."""

    def __init__(
        self, dist: Distribution, args: tuple[Any, ...], kwds: dict[str, Any], **for_scipy: Any
    ) -> None:
        self.dist, self.args, self.kwds, self._for_scipy = dist, args, kwds, for_scipy
        self._scipys = None  # it is kept, since it may have a random state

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
        if self._scipys is None:
            freeze = from_scipy("scipy.stats", self.dist.name)
            self._scipys = freeze(*self.args, **self.kwds, **self._for_scipy)
        return getattr(self._scipys, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """As the call that made it, so that a pickle does not name this private class."""
        freeze: Any = self.dist
        again = functools.partial(freeze, *self.args, **self.kwds, **self._for_scipy)
        return again, (), {"_scipys": self._scipys}

    def __repr__(self) -> str:
        return f"<ztensor's frozen {self.dist.name} distribution>"
