import itertools
from functools import partial

import numpy as np
from mpmath import mp

from .sweep import Case, Difference

DIGAMMA_ROOT = 1.4616321449683622
# The fits end at order 12, and n! leaves float32's range at 35 and float64's at 171.
ORDERS = (*range(15), 35, 171, 1000)


def is_pole(x):
    return x <= 0 and x == mp.floor(x)


def reflection(*terms):
    return Difference(mp.fsum(terms), max(map(abs, terms)))


def lgamma(x):
    if is_pole(x):
        return mp.inf
    if x > 0:
        return mp.loggamma(x)
    return reflection(mp.log(mp.pi / abs(mp.sinpi(x))), -mp.loggamma(1 - x))


def digamma(x):
    if is_pole(x):
        return mp.nan
    if x > 0:
        return mp.digamma(x)
    return reflection(mp.digamma(1 - x), -mp.pi * mp.cospi(x) / mp.sinpi(x))


def polygamma_size(n, x):
    """At x > 0. mpmath steps to x = 4n, long after a high order's terms have ceased to matter."""
    if n < 10 or x > 2 * n:
        return abs(mp.psi(n, x))
    least = mp.ldexp(x ** -(n + 1), -130 if x < 1 else -70)
    terms = ((x + k) ** -(n + 1) for k in itertools.count())
    head = list(itertools.takewhile(lambda term: term > least, itertools.islice(terms, 150)))
    return mp.factorial(n) * mp.fsum(head) + (abs(mp.psi(n, x + 150)) if len(head) == 150 else 0)


def polygamma(n, x):
    sign = (-1) ** (n + 1)
    if n == 0:
        return digamma(x)
    if is_pole(x):
        return sign * mp.inf
    if x > 0:
        return sign * polygamma_size(n, x)
    periodic = sign * polygamma_size(n, x - mp.floor(x)) + polygamma_size(n, mp.ceil(x) - x)
    return reflection(periodic, -polygamma_size(n, 1 - x))


def negative_arguments(s):
    poles_and_halves = -np.array([0.5, 1, 1.5, 2, 2.5, 3, 4, 7.5, 100, 100.5])
    return s.uniform(-6, 0), -s.positive(0.01, 4 / s.info.eps), s.around(*poles_and_halves)


def arguments(s):
    roots_and_joins = s.around(0.5, 1, DIGAMMA_ROOT, 2, 3, 1 - DIGAMMA_ROOT, -2.457, 2**13, 2**28)
    overflow = s.around(s.huge / (np.log(s.huge) - 5.5), 1 / s.huge, s.info.eps / 16)
    ordinary = s.uniform(0, 1), s.uniform(0, 4), s.uniform(0, 30), s.positive(1, 1e18)
    return s.mix(s.anywhere(), *ordinary, roots_and_joins, overflow, *negative_arguments(s))


def polygamma_arguments(n, s):
    # n! / x^n is in range for x within this factor of n / e, with the help of a dout.
    spread = 2 ** min(2 * s.info.maxexp / (n + 1), 100)
    in_range = s.positive((n + 1) / np.e / spread, (n + 1) / np.e * spread)
    joins = s.around(n + 9, n + 10, 2.0**-38, 2.0**-30, 2.0**13, 2.0**30, 2.0**32, 2.0**38)
    halves = -np.floor(in_range) - s.dtype.type(0.5)
    ordinary = s.uniform(0, 4), s.uniform(0, 3 * n + 10)
    return s.mix(s.anywhere(), in_range, *ordinary, joins, halves, *negative_arguments(s))


def polygamma_case(n, wrt):
    order = n if wrt is None else n + 1
    exact, sample = partial(polygamma, order), partial(polygamma_arguments, order)
    return Case(
        "polygamma", exact, sample, (8 + order, 8), wrt, {"n": n}, share=0.3 if n < 2 else 0.08
    )


CASES = [
    Case("lgamma", lgamma, arguments, 4),
    Case("lgamma", digamma, arguments, 8, wrt=0),
    Case("digamma", digamma, arguments, 4),
    Case("digamma", partial(polygamma, 1), partial(polygamma_arguments, 1), 8, wrt=0, share=0.4),
    *(polygamma_case(n, None) for n in ORDERS),
    *(polygamma_case(n, 0) for n in (0, 4, 12, 1000)),
]
