"""The ufuncs of scipy.special that take several ops. Each formula gets Tensors of float64."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _ops as zt
from .._core.devices import device_among
from .._core.dispatch import as_one_array
from .._core.levels import as_tensor
from .._core.number import is_number
from .._core.tracking import stop_gradient
from .._primitives.derivatives import rounded
from .._transforms.calls import as_array
from .operands import array_of
from .piecewise import nan_unless, piecewise, polynomial, rarely, replaced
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


def log_ratio(x: Any, y: Any, gap: Any = None) -> Any:
    """log(x / y) for finite x, y > 0, to 4 ULP even where x / y is near 1 or out of range.

    `gap` is x - y, for a caller that has it more accurately.
    """
    mean = abs(zt.sqrt(x) * zt.sqrt(y))  # since the root of -0.0 is -0.0
    return 2 * zt.asinh((x - y if gap is None else gap) / mean / 2)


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


def expm1_quotient(rate: Any, t: Any) -> Any:
    def in_halves() -> Any:  # since the exponential overflows before the result does
        half = zt.exp(rate * t / 2)
        return half / replaced(rate, zt.isinf(rate), zt.sign(rate)) * half

    return rarely(rate * t > 700, in_halves, lambda: _quotient(zt.expm1, _EXPM1_OVER_X, rate, t))


def _log1p_quotient(rate: Any, t: Any) -> Any:
    return rarely(
        rate * t > 1e300,
        lambda: (zt.log(abs(rate)) + zt.log(abs(t))) / rate,
        lambda: _quotient(zt.log1p, _LOG1P_OVER_X, rate, t),
    )


def exprel(x: Any) -> Any:
    return expm1_quotient(x, 1.0)


def boxcox(x: Any, power: Any) -> Any:
    return expm1_quotient(power, zt.log(x))


def boxcox1p(x: Any, power: Any) -> Any:
    return expm1_quotient(power, zt.log1p(x))


def inv_boxcox(y: Any, power: Any) -> Any:
    return zt.exp(_log1p_quotient(power, y))


def inv_boxcox1p(y: Any, power: Any) -> Any:
    return zt.expm1(_log1p_quotient(power, y))


# Reflection formulas


def _sin_pi(x: Any) -> Any:
    """sin(pi x), which is exactly 0 at the integers."""
    whole = zt.round(x)
    return zt.sin(math.pi * (x - whole)) * (1 - 2 * (whole % 2))


def binom(n: Any, k: Any) -> Any:
    """By the beta function, and past the poles of a denominator by the reflection formula."""
    # n - k would lose the digits of n that the sine needs.
    angle = zt.where(k < n - k, k, n - (k - 2 * zt.round(k / 2)))
    k = zt.where(k < n - k, k, n - k)

    def usual() -> Any:
        return piecewise(
            k > 0.5,
            lambda: 1 / (k * zt.beta(k, n - k + 1)),  # which underflows later
            lambda: 1 / ((n + 1) * zt.beta(k + 1, n - k + 1)),
        )

    value = piecewise(k > -0.5, usual, lambda: _sin_pi(angle + 1) / math.pi * zt.beta(n + 1, -k))
    is_whole = (zt.floor(n) == n) & (zt.floor(k) == k) & (abs(value) < 2**53)
    value = value + zt.where(is_whole, stop_gradient(zt.round(value) - value), 0)
    return replaced(value, (n < 0) & (zt.floor(n) == n), math.nan)


def _of_any_order(first_kind: Function, second_kind: Function) -> Function:
    """I(-v, x) = I(v, x) + 2 / pi sin(pi v) K(v, x). The ops lack the second term."""

    def formula(v: Any, x: Any) -> Any:
        def reflected() -> Any:
            sine, k = _sin_pi(-v), second_kind(-v, x)
            k = replaced(k, (sine == 0) & ~zt.isfinite(k), 0)
            return first_kind(-v, x) + 2 / math.pi * sine * k

        return rarely(v < 0, reflected, lambda: first_kind(v, x))

    return formula


# Robust losses


def huber(delta: Any, r: Any) -> Any:
    loss = zt.where(abs(r) <= delta, r * r / 2, delta * (abs(r) - delta / 2))
    return replaced(loss, delta < 0, math.inf)


def pseudo_huber(delta: Any, r: Any) -> Any:
    loss = r * (r / (1 + zt.hypot(1, r / delta)))
    loss = rarely(abs(r) > 1e20 * delta, lambda: delta * abs(r), lambda: loss)
    return replaced(replaced(loss, delta == 0, 0), delta < 0, math.inf)


# Distribution functions


def ndtri_exp(y: Any) -> Any:
    """The inverse of log_ndtr."""

    def improved(x: Any, y: Any) -> Any:
        return x - (zt.log_ndtr(x) - y) * (math.sqrt(math.pi / 2) * zt.erfcx(x / -math.sqrt(2)))

    def by_newton() -> Any:
        # The start has 5 digits. Two steps that follow y give the derivatives up to the third.
        constant = stop_gradient(y)
        start = -2 * zt.sqrt((constant + (zt.log(-constant) + math.log(4 * math.pi)) / 2) / -2)
        x = improved(improved(improved(start, constant), y), y)
        return replaced(x, y == -math.inf, -math.inf)

    def by_ndtri() -> Any:
        return piecewise(y < -0.5, lambda: zt.ndtri(zt.exp(y)), lambda: -zt.ndtri(-zt.expm1(y)))

    return piecewise(y < -300, by_newton, by_ndtri)


# A pair of functions: for the tail that is wanted, and for the opposite one.
Sides = tuple[Function, Function]


def of_f_variable(
    dfn: Any, dfd: Any, by_beta: Function, by_gamma: Function, by_inverse_gamma: Function
) -> Any:
    """One of the F distribution's functions, by whichever of three formulas applies.

    F is (G(a) / a) / (G(b) / b), for gamma variables whose shapes are half the degrees of freedom.
    An infinite shape makes its quotient 1. The formulas get both shapes, or the finite one. If
    neither is finite, a huge `a` stands in.
    """
    a, b = dfn / 2, dfd / 2

    def at_limit() -> Any:
        shape = zt.where(b == math.inf, replaced(a, a == math.inf, 1e50), b)
        return piecewise(b == math.inf, by_gamma, by_inverse_gamma, shape)

    return rarely((a == math.inf) | (b == math.inf), at_limit, lambda: by_beta(a, b))


def f_tail(beta: Sides, gamma: Sides, dfn: Any, dfd: Any, x: Any) -> Any:
    def by_beta(a: Any, b: Any) -> Any:
        """By whichever of the beta variable and its complement is smaller."""
        odds = x * (a / b)
        return piecewise(
            odds < 1,
            lambda: beta[0](a, b, odds / (1 + odds)),
            lambda: beta[1](b, a, 1 / (1 + odds)),
        )

    def by_gamma(a: Any) -> Any:
        # If both are infinite all the mass is at 1, and any other x is as good as 0 or infinity.
        return gamma[0](a, a * replaced(x, dfn == math.inf, stop_gradient(x) ** math.inf))

    return of_f_variable(dfn, dfd, by_beta, by_gamma, lambda b: gamma[1](b, b / abs(x)))  # at -0.0


def f_quantile(beta: Sides, gamma: Sides, dfn: Any, dfd: Any, q: Any) -> Any:
    """The beta variable's complement has an inversion of its own, since 1 - x would cancel."""
    return of_f_variable(
        dfn,
        dfd,
        lambda a, b: b / a * beta[0](a, b, q) / beta[1](b, a, q),
        lambda a: gamma[0](a, q) / a,
        lambda b: b / gamma[1](b, q),
    )


def _unless_negative(x: Any) -> Any:
    return nan_unless(x >= 0, x)


def _if_positive(x: Any) -> Any:
    return nan_unless(x > 0, x)


def _count(k: Any) -> Any:
    return zt.floor(_unless_negative(k))


def _gamma_tail(tail: Function) -> Function:
    """Of (rate, shape, x). Unlike the op it is NaN where the shape and the point are both 0."""

    def formula(rate: Any, shape: Any, x: Any) -> Any:
        point = rate * _unless_negative(x)
        return nan_unless((shape > 0) | (point > 0), tail(shape, point))

    return formula


def _of_f(function: Function, beta: Sides, gamma: Sides) -> Function:
    def formula(dfn: Any, dfd: Any, x: Any) -> Any:
        return function(beta, gamma, _if_positive(dfn), _if_positive(dfd), _unless_negative(x))

    return formula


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
    "loggamma": lambda x: zt.lgamma(_unless_negative(x)),
    "binom": binom,
    "iv": _of_any_order(zt.iv, zt.kv),
    "ive": _of_any_order(zt.ive, lambda v, x: zt.kve(v, x) * zt.exp(-2 * x)),
    "ndtri_exp": ndtri_exp,
    "chdtr": lambda v, x: _gamma_tail(zt.gammainc)(0.5, v / 2, x),
    "chdtrc": lambda v, x: _gamma_tail(zt.gammaincc)(0.5, v / 2, x),
    "chdtri": lambda v, q: 2 * zt.gammainccinv(v / 2, q),
    "gdtr": _gamma_tail(zt.gammainc),
    "gdtrc": _gamma_tail(zt.gammaincc),
    "gdtrix": lambda rate, shape, q: zt.gammaincinv(shape, q) / rate,
    "fdtr": _of_f(f_tail, (zt.betainc, zt.betaincc), (zt.gammainc, zt.gammaincc)),
    "fdtrc": _of_f(f_tail, (zt.betaincc, zt.betainc), (zt.gammaincc, zt.gammainc)),
    "fdtri": _of_f(f_quantile, (zt.betaincinv, zt.betainccinv), (zt.gammaincinv, zt.gammainccinv)),
    "nbdtr": lambda k, n, p: zt.betainc(_if_positive(_count(n)), _count(k) + 1, p),
    "nbdtrc": lambda k, n, p: zt.betaincc(_if_positive(_count(n)), _count(k) + 1, p),
    "pdtr": lambda k, m: zt.gammaincc(_count(k) + 1, m),
    "pdtrc": lambda k, m: zt.gammainc(_count(k) + 1, m),
}
UFUNCS = {name: _as_ufunc(name, formula) for name, formula in _FORMULAS.items()}
