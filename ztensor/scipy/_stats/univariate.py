"""The base class of the univariate distributions: loc, scale, and the edges of the support."""

import functools
import inspect
import math
import operator
from typing import Any

from ... import _ops as zt
from ..._composites.piecewise import nan_unless, rarely, replaced
from ..._core.tracking import stop_gradient
from .distribution import Distribution, Frozen, Function
from .tails import Tail


class Univariate(Distribution):
    """A subclass has formulas for loc = 0 and scale = 1, which need hold only inside the support.

    They get Tensors of float64, and the shape parameters last. One that it leaves out is SciPy's.
    """

    # The support, which is closed unless the density has only a limit at `_low`.
    _low: float = -math.inf
    _high: float = math.inf
    _is_open = False
    # It stands in for the points outside, so that no kernel meets a singularity on their account.
    _inner = 0.5

    # The defaults of loc and, unless the distribution is discrete, of scale.
    _PLACEMENT: dict[str, int]

    # The names of its parameters after the first are those of the shapes.
    _log_density: Function
    _tail: Function | None = None  # (tail, z, *shapes)
    _quantile: Function | None = None  # (is_upper, q, *shapes)

    def _is_valid(self, *shapes: Any) -> Any:
        return functools.reduce(operator.and_, (x > 0 for x in shapes)) if shapes else True

    def _support(self, *shapes: Any) -> tuple[Any, Any]:
        return self._low, self._high

    def __init__(self) -> None:
        super().__init__()
        self._shape_names = [*inspect.signature(self._log_density).parameters][1:]

    def __call__(self, /, *args: Any, **kwds: Any) -> Frozen:
        """The distribution with its parameters filled in."""
        self._bind(self.name, args, kwds)
        return Frozen(self, args, kwds)

    freeze = __call__

    def _bind(self, label: str, args: tuple[Any, ...], kwds: dict[str, Any]) -> dict[str, Any]:
        """The shapes by name, and then loc and scale if they are not at their defaults."""
        names = [*self._shape_names, *self._PLACEMENT]
        given = dict(zip(names, args, strict=False)) | kwds
        if len(given) < len(args) + len(kwds) or not {*self._shape_names} <= {*given} <= {*names}:
            found = ", ".join([f"{len(args)} by position", *kwds])
            raise TypeError(f"{label} takes the parameters {', '.join(names)}, and got {found}")
        return {
            name: x
            for name in names
            if name in given
            and not (type(x := given[name]) in (int, float) and x == self._PLACEMENT.get(name))
        }

    def _apply(self, method: str, formula: Function, x: Any, args: Any, kwds: Any) -> Any:
        """`formula(x, shapes, loc, scale)` gets None for either of the last two at its default."""
        parameters = self._bind(f"{self.name}.{method}", args, kwds)

        def checked(x: Any, *values: Any) -> Any:
            named = dict(zip(parameters, values, strict=True))
            shapes, scale = values[: len(self._shape_names)], named.get("scale")
            is_valid = self._is_valid(*shapes)
            if scale is not None:
                is_valid = (scale > 0) & is_valid if shapes else scale > 0
            return nan_unless(is_valid, formula(x, shapes, named.get("loc"), scale))

        return self._evaluate(method, checked, {"x": x} | parameters)

    def _standardised(self, x: Any, loc: Any, scale: Any) -> Any:
        x = x if loc is None else x - loc
        return x if scale is None else x / scale

    def _is_outside(self, z: Any, shapes: Any) -> Any:
        (low, high), is_outside = self._support(*shapes), zt.isinf(z)
        if low is not Univariate._low:
            is_outside = is_outside | (z <= low if self._is_open else z < low)
        return is_outside if high is Univariate._high else is_outside | (z > high)

    def _log_density_at(self, x: Any, shapes: Any, loc: Any, scale: Any) -> Any:
        raise NotImplementedError

    def _density_at(self, x: Any, shapes: Any, loc: Any, scale: Any) -> Any:
        value = self._log_density_at(x, shapes, loc, scale)
        # There no slope of the logarithm, which may have overflowed, outweighs the exponential.
        return zt.exp(replaced(value, value < -3000, -math.inf))

    def _place(self, x: Any, shapes: Any, loc: Any, scale: Any) -> tuple[Any, Any, Any]:
        """The standard point, where the lower tail is empty, and where the upper one is."""
        raise NotImplementedError

    def _tail_method(self, method: str, tail: Tail, x: Any, args: Any, kwds: Any) -> Any:
        if (standard := self._tail) is None:
            return self.__getattr__(method)(x, *args, **kwds)

        def formula(x: Any, shapes: Any, loc: Any, scale: Any) -> Any:
            z, is_below, is_above = self._place(x, shapes, loc, scale)
            is_empty, is_whole = (is_above, is_below) if tail.is_upper else (is_below, is_above)
            value = standard(tail, replaced(z, is_below | is_above, self._inner), *shapes)
            value = replaced(value, is_empty, -math.inf if tail.is_log else 0)
            return replaced(value, is_whole, 0 if tail.is_log else 1)

        return self._apply(method, formula, x, args, kwds)


class Continuous(Univariate):
    _PLACEMENT = {"loc": 0, "scale": 1}  # noqa: RUF012

    def _log_density_at(self, x: Any, shapes: Any, loc: Any, scale: Any) -> Any:
        z = self._standardised(x, loc, scale)
        value = self._log_density(z, *shapes)
        is_zero = self._is_outside(z, shapes) | (value == -math.inf)
        return replaced(value if scale is None else value - zt.log(scale), is_zero, -math.inf)

    def _place(self, x: Any, shapes: Any, loc: Any, scale: Any) -> tuple[Any, Any, Any]:
        # An infinite bound stays out of the arithmetic, where its derivative would be infinite.
        is_infinite = zt.isinf(x)
        z = self._standardised(replaced(x, is_infinite, 0), loc, scale)
        z, (low, high) = replaced(z, is_infinite, stop_gradient(z + x)), self._support(*shapes)
        return z, z <= low, z >= high

    def _quantile_method(self, method: str, is_upper: bool, q: Any, args: Any, kwds: Any) -> Any:
        if (standard := self._quantile) is None:
            return self.__getattr__(method)(q, *args, **kwds)

        def formula(q: Any, shapes: Any, loc: Any, scale: Any) -> Any:
            low, high = self._support(*shapes)
            is_low, is_high = q == int(is_upper), q == int(not is_upper)
            # At a closed end the formula holds, and has a derivative in q.
            is_least, is_greatest = is_low & (low == -math.inf), is_high & (high == math.inf)
            is_open_end = is_low & self._is_open
            inner = replaced(q, is_least | is_greatest | is_open_end, 0.5)
            z = replaced(standard(is_upper, inner, *shapes), is_open_end, low)
            x = z if scale is None else z * scale
            x = replaced(replaced(x, is_least, -math.inf), is_greatest, math.inf)
            return nan_unless((q >= 0) & (q <= 1), x if loc is None else x + loc)

        return self._apply(method, formula, q, args, kwds)

    def pdf(self, x: Any, *args: Any, **kwds: Any) -> Any:
        """The density at x."""
        return self._apply("pdf", self._density_at, x, args, kwds)

    def logpdf(self, x: Any, *args: Any, **kwds: Any) -> Any:
        """The logarithm of the density. Where that is -inf, its gradient is 0."""
        return self._apply("logpdf", self._log_density_at, x, args, kwds)

    def cdf(self, x: Any, *args: Any, **kwds: Any) -> Any:
        """The probability of at most x."""
        return self._tail_method("cdf", Tail(is_upper=False, is_log=False), x, args, kwds)

    def logcdf(self, x: Any, *args: Any, **kwds: Any) -> Any:
        """The logarithm of `cdf`, also where that underflows or rounds to 1."""
        return self._tail_method("logcdf", Tail(is_upper=False, is_log=True), x, args, kwds)

    def sf(self, x: Any, *args: Any, **kwds: Any) -> Any:
        """The probability of more than x."""
        return self._tail_method("sf", Tail(is_upper=True, is_log=False), x, args, kwds)

    def logsf(self, x: Any, *args: Any, **kwds: Any) -> Any:
        """The logarithm of `sf`, also where that underflows or rounds to 1."""
        return self._tail_method("logsf", Tail(is_upper=True, is_log=True), x, args, kwds)

    def ppf(self, q: Any, *args: Any, **kwds: Any) -> Any:
        """The inverse of `cdf`."""
        return self._quantile_method("ppf", False, q, args, kwds)

    def isf(self, q: Any, *args: Any, **kwds: Any) -> Any:
        """The inverse of `sf`."""
        return self._quantile_method("isf", True, q, args, kwds)


class Discrete(Univariate):
    """On the counts. The formulas get whole numbers, in which no derivative is taken."""

    _PLACEMENT = {"loc": 0}  # noqa: RUF012
    _low, _inner = 0, 0

    # The mass where a parameter's limit makes it 0. Its logarithm has lost the derivatives there.
    _vanishing: Function | None = None  # (k, *shapes)

    def _count(self, x: Any, shapes: Any, loc: Any) -> tuple[Any, Any]:
        """A count in the support, and where it stands in for a point outside."""
        k = stop_gradient(self._standardised(x, loc, None))
        is_outside = self._is_outside(k, shapes) | (zt.floor(k) < k)
        return replaced(k, is_outside, self._inner), is_outside

    def _log_density_at(self, x: Any, shapes: Any, loc: Any, scale: Any) -> Any:
        k, is_outside = self._count(x, shapes, loc)
        return replaced(self._log_density(k, *shapes), is_outside, -math.inf)

    def _density_at(self, x: Any, shapes: Any, loc: Any, scale: Any) -> Any:
        if (vanishing := self._vanishing) is None:
            return super()._density_at(x, shapes, loc, scale)
        k, is_outside = self._count(x, shapes, loc)
        value = self._log_density(k, *shapes)
        mass = rarely(value == -math.inf, lambda: vanishing(k, *shapes), lambda: zt.exp(value))
        return replaced(mass, is_outside, 0)

    def _place(self, x: Any, shapes: Any, loc: Any, scale: Any) -> tuple[Any, Any, Any]:
        k = zt.floor(stop_gradient(self._standardised(x, loc, None)))
        return k, k < 0, k >= self._support(*shapes)[1]

    def pmf(self, k: Any, *args: Any, **kwds: Any) -> Any:
        """The probability of k."""
        return self._apply("pmf", self._density_at, k, args, kwds)

    def logpmf(self, k: Any, *args: Any, **kwds: Any) -> Any:
        """The logarithm of `pmf`. Outside the support it is -inf, and its gradient is 0."""
        return self._apply("logpmf", self._log_density_at, k, args, kwds)

    def cdf(self, k: Any, *args: Any, **kwds: Any) -> Any:
        """The probability of at most k."""
        return self._tail_method("cdf", Tail(is_upper=False, is_log=False), k, args, kwds)

    def logcdf(self, k: Any, *args: Any, **kwds: Any) -> Any:
        """The logarithm of `cdf`, also where that underflows or rounds to 1."""
        return self._tail_method("logcdf", Tail(is_upper=False, is_log=True), k, args, kwds)

    def sf(self, k: Any, *args: Any, **kwds: Any) -> Any:
        """The probability of more than k."""
        return self._tail_method("sf", Tail(is_upper=True, is_log=False), k, args, kwds)

    def logsf(self, k: Any, *args: Any, **kwds: Any) -> Any:
        """The logarithm of `sf`, also where that underflows or rounds to 1."""
        return self._tail_method("logsf", Tail(is_upper=True, is_log=True), k, args, kwds)
