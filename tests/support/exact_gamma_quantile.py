"""The gamma distribution's quantile and its derivatives, from the exact incomplete gamma functions.

Newton's method runs on the smaller tail's logarithm in log x, and the derivatives come from the
implicit function theorem in its plain form, at a precision that can afford its cancellations.
"""

import functools
from typing import NamedTuple

import gmpy2
from gmpy2 import exp, lngamma, log, log1p, mpfr, sqrt
from mpmath import mp
from scipy import special

from .exact_incomplete_gamma import all_functions

# Below e to this power, x and all its derivatives are 0 beside any factor.
LEAST_LOGARITHM = -6000


class Quantile(NamedTuple):
    """x and its derivatives in a and in p, the probability of the lower tail."""

    value: object
    a: object
    p: object
    aa: object
    ap: object
    pp: object


def first_guess(a, tail, upper):
    """Of log x: SciPy's, or the power law's where that is small."""
    near_zero = ((log1p(-tail) if upper else log(tail)) + lngamma(1 + a)) / a
    if near_zero < -30:
        return near_zero
    inverse = special.gammainccinv if upper else special.gammaincinv
    least = mpfr("1e-300")
    # A tiny shape scales the upper tail. Other tails that SciPy cannot hold are only raised.
    scale = max(least / a, 1)
    return log(mpfr(inverse(float(a * scale), float(max(tail * scale, least)))))


def solve(a, tail, upper):
    u = first_guess(a, tail, upper)
    if u < LEAST_LOGARITHM:
        return Quantile(*[mpfr(0)] * 6)
    for _ in range(40):
        x = exp(u)
        f = all_functions(a, x)["log_gammaincc" if upper else "log_gammainc"]
        step = (log(tail) - f.value) / (x * f.x)
        if abs(step) * max(sqrt(a), 1) < 1e-21:
            break
        u += step
    else:
        raise ArithmeticError(f"no quantile found for {a} and {tail}")
    x_a, x_p = -f.a / f.x, 1 / (tail * abs(f.x))
    x_aa = -(f.aa + (2 * f.ax + f.xx * x_a) * x_a) / f.x
    return Quantile(x, x_a, x_p, x_aa, -x_p * (f.ax + f.xx * x_a) / f.x, x_p**2 * (1 - a + x) / x)


@functools.cache
def gamma_quantile(a, probability, upper):
    """As mpmath numbers, for floats a > 0 and 0 < probability < 1, which is Q's if `upper`."""
    if probability > 0.5:
        return gamma_quantile(a, 1 - probability, not upper)
    with gmpy2.context(precision=400 if a > 1e-20 else 1400), mp.workprec(200):
        parts = solve(mpfr(a), mpfr(probability), upper)
        return Quantile(*(mp.ldexp(*map(int, part.as_mantissa_exp())) for part in parts))
