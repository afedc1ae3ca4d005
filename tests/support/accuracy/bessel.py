"""The Bessel functions of orders 0 and 1."""

from functools import cache

import numpy as np
from mpmath import mp

from support.exact_bessel import bessel

from .sweep import Case, Difference, Sampler

# mpmath takes milliseconds for each point.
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
def oscillating(family, x):
    """J or Y of orders 0 and 1 at x > 0, each with its first two derivatives (DLMF 10.6.2)."""
    with mp.workprec(80):
        zero, one = (getattr(mp, f"bessel{family}")(order, x) for order in (0, 1))
        two = mp.besselj(2, x) if family == "j" else 2 * one / x - zero
    return (zero, -one, one / x - zero), (one, zero - one / x, two / x - one)


def exact(name, count):
    """The derivative of that count. One that crosses zero is measured against its envelope."""
    family, order, suffix = name[0], int(name[1]), name[2:]

    def derivative(x):
        size, envelope = abs(x), 0
        if family in "jy":
            f = oscillating(family, size)[order]
            envelope = mp.sqrt(2 / (mp.pi * size)) if size > 0.5 else 0
        else:
            parts = bessel(family, order, float(size))[f"{family}v{suffix}"]
            f = parts.value, parts.x, parts.xx
        if name == "i1e" and count:
            envelope = f[0] / size / (1 + size) ** (count - 1)
        return Difference(f[count] * mp.sign(x) ** (order + count), envelope)

    return derivative


NAMES = ["i0", "i1", "i0e", "i1e", "k0", "k1", "k0e", "k1e", "j0", "j1", "y0", "y1"]
SAMPLES = {name: signed_arguments if name[0] in "ij" else arguments for name in NAMES}

CASES = [
    Case(name, exact(name, count), SAMPLES[name], bound, wrt, share=SHARE)
    for name in NAMES
    for count, bound, wrt in [(0, (8, 4) if name[0] in "jy" else 4, None), (1, 8, 0)]
]
