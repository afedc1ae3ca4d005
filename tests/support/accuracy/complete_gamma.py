from mpmath import mp

from .gamma import DIGAMMA_ROOT, is_pole, negative_arguments
from .sweep import Case, Difference


def digamma_terms(x):
    return (mp.digamma(x),) if x > 0 else (mp.digamma(1 - x), -mp.pi * mp.cospi(x) / mp.sinpi(x))


def trigamma(x):
    return mp.psi(1, x) if x > 0 else (mp.pi / mp.sinpi(x)) ** 2 - mp.psi(1, 1 - x)


def times_sum(factor, *terms):
    return Difference(factor * mp.fsum(terms), factor * max(map(abs, terms)))


def except_at_poles(function):
    return lambda x: mp.nan if is_pole(x) else function(x)


@except_at_poles
def gamma_slope(x):
    return times_sum(mp.gamma(x), *digamma_terms(x))


@except_at_poles
def gamma_curvature(x):
    return mp.gamma(x) * (mp.fsum(digamma_terms(x)) ** 2 + trigamma(x))


def rgamma_slope(x):
    if x > 0:
        return -mp.rgamma(x) * mp.digamma(x)
    return times_sum(mp.gamma(1 - x), mp.cospi(x), -mp.sinpi(x) / mp.pi * mp.digamma(1 - x))


def rgamma_curvature(x):
    """From 1 / Gamma(x) = x / Gamma(1 + x), or the reflection formula."""
    psi, psi_1 = mp.digamma(1 + abs(x)), mp.psi(1, 1 + abs(x))
    if x > 0:
        return times_sum(mp.rgamma(1 + x), -2 * psi, x * psi**2, -x * psi_1)
    sine = mp.sinpi(x) / mp.pi
    terms = -2 * mp.cospi(x) * psi, sine * psi**2, sine * psi_1, -sine * mp.pi**2
    return times_sum(mp.gamma(1 - x), *terms)


def arguments(s):
    ordinary = s.uniform(0, 3), s.uniform(0, 30), s.uniform(-40, 40), s.uniform(-320, 320)
    ends = s.around(35.04, 171.62, 178, -38, -171, -178, -184, 1 / s.huge, s.huge**-0.5)
    joins = s.around(0.5, 1, DIGAMMA_ROOT, 2, 3, 22, 23, 400, s.info.eps / 16)
    whole = s.uniform(-200, 200).round()
    values = s.mix(s.anywhere(), *ordinary, ends, joins, whole, *negative_arguments(s))
    return values + (values == 0)


CASES = [
    Case("gamma", except_at_poles(mp.gamma), arguments, (8, 4)),
    Case("gamma", gamma_slope, arguments, 8, 0),
    Case("gamma", gamma_curvature, arguments, 16, 0, share=0.3, order=2),
    Case("rgamma", mp.rgamma, arguments, (8, 4)),
    Case("rgamma", rgamma_slope, arguments, 8, 0),
    Case("rgamma", rgamma_curvature, arguments, 16, 0, share=0.3, order=2),
]
