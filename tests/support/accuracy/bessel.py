"""The Bessel functions of orders 0 and 1."""

from functools import cache

import numpy as np
from mpmath import mp

from .sweep import Case, Difference, Sampler

# mpmath takes milliseconds for K and Y of a whole order.
SHARE = 0.25


def arguments(given):
    """The same for every case, so that one exact evaluation serves them all."""
    s = Sampler(given.dtype, given.count, 0)
    joins = s.around(0.5, 1, 2, 2.0**14, 2.0**17, 2.0**30, 2.0**40, 4 / s.info.eps)
    out_of_range = s.uniform(0, -2.2 * np.log(s.tiny))
    ordinary = s.uniform(0, 0.6), s.uniform(0, 3), s.uniform(0, 25), s.positive(1e-3, 1e18)
    return np.maximum(s.mix(s.positive(), *ordinary, joins, out_of_range), s.tiny)


def signed_arguments(s):
    return arguments(s) * s.signs()


@cache
def orders(family, x):
    """The functions of orders 0 and 1 at x > 0, with the digits that their differences lose."""
    function = getattr(mp, f"bessel{family}")
    with mp.workprec(80 + 2 * max(mp.mag(x), 0)):
        return function(0, x), function(1, x)


def derivatives(name, x):
    """The terms that sum to the value, and those of the first two derivatives, at x > 0."""
    family, order = name[0], int(name[1])
    zero, one = orders(family, x)
    # Z0' = a Z1 and Z1' = b Z0 - Z1 / x (DLMF 10.6.2, 10.29.2).
    a, b = {"i": (1, 1), "k": (-1, -1), "j": (-1, 1), "y": (-1, 1)}[family]
    if order == 0:
        return [zero], [a * one], [a * b * zero, -a * one / x]
    if family in "ij" and x < 1:
        three = getattr(mp, f"bessel{family}")(3, x)
        return [one], [zero, -one / x], [3 * a * one / 4, three / 4]
    return [one], [b * zero, -one / x], [a * b * one, -b * zero / x, 2 * one / x**2]


def exact(name, count):
    """The derivative of that count. One that crosses zero is measured against its envelope."""

    def derivative(x):
        size = abs(x)
        with mp.workprec(200 + 2 * max(mp.mag(x), 0)):
            f = [mp.fsum(terms) for terms in derivatives(name, size)]
            if name.endswith("e"):
                rate = 1 if name[0] == "k" else -1
                f = [f[0], f[1] + rate * f[0], f[2] + 2 * rate * f[1] + f[0]]
                f = [y * mp.exp(rate * size) for y in f]
        envelope = 0
        if name[0] in "jy" and size > 0.5:
            envelope = mp.sqrt(2 / (mp.pi * size))
        elif name == "i1e" and count:
            envelope = f[0] / size / (1 + size) ** (count - 1)
        return Difference(f[count] * mp.sign(x) ** (int(name[1]) + count), envelope)

    return derivative


NAMES = ["i0", "i1", "i0e", "i1e", "k0", "k1", "k0e", "k1e", "j0", "j1", "y0", "y1"]
SAMPLES = {name: signed_arguments if name[0] in "ij" else arguments for name in NAMES}

CASES = [
    Case(name, exact(name, count), SAMPLES[name], bound, wrt, share=SHARE)
    for name in NAMES
    for count, bound, wrt in [(0, (8, 4) if name[0] in "jy" else 4, None), (1, 8, 0)]
]
