"""The ufuncs of scipy.special that take several ops. Each formula gets Tensors of float64."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _ops as zt
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor
from .._core.number import is_number
from .._primitives.derivatives import rounded
from .._transforms.calls import as_array
from .operands import array_of, device_among
from .piecewise import piecewise, polynomial, replaced
from .precision import as_double, require_real, result_dtype

Function = Callable[..., Any]


def as_doubles(*operands: Any) -> list[Any]:
    """Real arrays and numbers as Tensors of float64, on the arrays' device."""
    device = device_among(*operands)
    return [as_double(array_of(x, device, "float64")) for x in operands]


def _as_ufunc(name: str, formula: Function) -> Function:
    def ufunc(*operands: Any) -> Any:
        arrays = [
            x if is_number(x) else as_tensor(as_array(as_one_array(x), name, "an operand"))
            for x in operands
        ]
        require_real(**{f"operand {i}": x for i, x in enumerate(arrays)})
        return rounded(formula(*as_doubles(*arrays)), result_dtype(zt.xlogy, *arrays))

    return ufunc


# Entropies


def log_ratio(x: Any, y: Any) -> Any:
    """log(x / y) for finite x, y > 0, to 4 ULP even where x / y is near 1 or out of range."""
    return 2 * zt.asinh((x - y) / (zt.sqrt(x) * zt.sqrt(y)) / 2)


def deviance(x: Any, y: Any) -> Any:
    """x log(x / y) - x + y for finite x, y > 0, to 8 ULP.

    With w = log(x / y) / 2 it is 2 x (w - tanh(w)) + (x - y) tanh(w), whose terms do not cancel.
    """
    w = log_ratio(x, y) / 2
    return x * (2 * zt.tanhshrink(w)) + (x - y) * zt.tanh(w)


def _is_interior(x: Any, y: Any) -> Any:
    return (zt.minimum(x, y) > 0) & (zt.maximum(x, y) < math.inf)


def entr(x: Any) -> Any:
    return replaced(0 - zt.xlogy(x, x), x < 0, -math.inf)


def _rel_entr_at_edge(x: Any, y: Any) -> Any:
    value = replaced(zt.xlogy(x, x) - zt.xlogy(x, y), zt.isinf(x) & zt.isfinite(y), math.inf)
    return replaced(value, zt.minimum(x, y) < 0, math.inf)


def rel_entr(x: Any, y: Any) -> Any:
    return piecewise(_is_interior(x, y), lambda x, y: x * log_ratio(x, y), _rel_entr_at_edge, x, y)


def kl_div(x: Any, y: Any) -> Any:
    def at_edge(x: Any, y: Any) -> Any:
        value = _rel_entr_at_edge(x, y)
        return zt.where(zt.isinf(value), math.inf, value - x + y)

    return piecewise(_is_interior(x, y), deviance, at_edge, x, y)


# Quotients with a removable singularity

# Below this, Taylor's series replace a quotient, whose second derivative has lost 3 digits there.
_SMALL = 0.1
_EXPM1_OVER_X = [1 / math.factorial(n + 1) for n in range(12)]
_LOG1P_OVER_X = [(-1) ** n / (n + 1) for n in range(18)]


def _quotient(f: Function, series: Sequence[float], rate: Any, t: Any) -> Any:
    """f(rate t) / rate, which is t at a rate of 0. The series is that of f(x) / x."""
    x = replaced(rate * t, (rate == 0) & zt.isinf(t), 0)
    return piecewise(abs(x) < _SMALL, lambda: t * polynomial(series, x), lambda: f(x) / rate)


def exprel(x: Any) -> Any:
    def in_halves() -> Any:  # since exp(x) overflows before the result does
        return zt.exp(x / 2) / zt.minimum(x, 1000) * zt.exp(x / 2)

    return piecewise(x > 700, in_halves, lambda: _quotient(zt.expm1, _EXPM1_OVER_X, x, 1.0))


def boxcox(x: Any, power: Any) -> Any:
    return _quotient(zt.expm1, _EXPM1_OVER_X, power, zt.log(x))


def boxcox1p(x: Any, power: Any) -> Any:
    return _quotient(zt.expm1, _EXPM1_OVER_X, power, zt.log1p(x))


def inv_boxcox(y: Any, power: Any) -> Any:
    return zt.exp(_quotient(zt.log1p, _LOG1P_OVER_X, power, y))


def inv_boxcox1p(y: Any, power: Any) -> Any:
    return zt.expm1(_quotient(zt.log1p, _LOG1P_OVER_X, power, y))


# Robust losses


def huber(delta: Any, r: Any) -> Any:
    loss = zt.where(abs(r) <= delta, r * r / 2, delta * (abs(r) - delta / 2))
    return replaced(loss, delta < 0, math.inf)


def pseudo_huber(delta: Any, r: Any) -> Any:
    loss = r * (r / (1 + zt.hypot(1, r / delta)))
    loss = replaced(loss, zt.isinf(r) & zt.isfinite(delta), math.inf)
    return replaced(replaced(loss, delta == 0, 0), delta < 0, math.inf)


# Distribution functions


def _count(k: Any) -> Any:
    return replaced(zt.floor(k), k < 0, math.nan)


_FORMULAS: dict[str, Function] = {
    "entr": entr,
    "rel_entr": rel_entr,
    "kl_div": kl_div,
    "exprel": exprel,
    "boxcox": boxcox,
    "boxcox1p": boxcox1p,
    "inv_boxcox": inv_boxcox,
    "inv_boxcox1p": inv_boxcox1p,
    "huber": huber,
    "pseudo_huber": pseudo_huber,
    "exp2": lambda x: zt.ldexp(1, x),
    "exp10": lambda x: zt.pow(10, x),
    "cosm1": lambda x: -2 * zt.square(zt.sin(x / 2)),
    "chdtr": lambda v, x: zt.gammainc(v / 2, x / 2),
    "chdtrc": lambda v, x: zt.gammaincc(v / 2, x / 2),
    "gdtr": lambda rate, shape, x: zt.gammainc(shape, rate * x),
    "gdtrc": lambda rate, shape, x: zt.gammaincc(shape, rate * x),
    "pdtr": lambda k, m: zt.gammaincc(_count(k) + 1, m),
    "pdtrc": lambda k, m: zt.gammainc(_count(k) + 1, m),
}
UFUNCS = {name: _as_ufunc(name, formula) for name, formula in _FORMULAS.items()}
