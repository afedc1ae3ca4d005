import numpy as np
from mpmath import mp

from .sweep import with_derivative


def exponents(s):
    edges = np.log([s.huge, s.tiny, float(s.info.smallest_normal)])
    halves = np.log(2) * np.array([-1.5, -0.5, 0.5, 1.5])
    wide = s.uniform(2.2 * edges[1], 2.2 * edges[0])
    return s.mix(s.anywhere(), s.uniform(-3, 3), wide, s.around(*edges), s.around(*halves))


def exp(x):
    return mp.exp(max(-10000, min(10000, x)))


def logarithm_arguments(s):
    return s.mix(s.anywhere(), s.positive(), s.uniform(0, 4), s.around(1, 2**0.5, 0.5**0.5))


def log1p_arguments(s):
    return s.mix(s.anywhere(), s.uniform(-1, 3), s.around(-1, 2**0.5 - 1, 0.5**0.5 - 1))


def reciprocal(x):
    return mp.nan if x < 0 else 1 / x if x else mp.inf


CASES = [
    *with_derivative("exp", exp, exp, exponents, 2),
    *with_derivative("expm1", lambda x: mp.expm1(max(-10000, min(10000, x))), exp, exponents, 2),
    *with_derivative("log", mp.log, reciprocal, logarithm_arguments, 2),
    *with_derivative("log1p", mp.log1p, lambda x: reciprocal(1 + x), log1p_arguments, 2),
]
