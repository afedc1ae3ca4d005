import numpy as np
from mpmath import mp

from .exponential import exponents, reciprocal
from .sweep import with_derivative


def bounded(f):
    """`f` with its argument kept where the result is just as far out of range, and quick."""
    return lambda x: f(max(-10000, min(10000, x)))


def arguments(s):
    edges = s.around(np.log(2) / 4, 3 * np.log(2) / 4, np.log(s.huge) + np.log(2))
    return s.mix(exponents(s), s.uniform(-30, 30), s.uniform(-1, 1), edges)


def inverse_arguments(s):
    edges = s.around(*2.0 ** np.array([-27, -13, 13, 27, 60]), min(2.0**500, s.huge / 2))
    return s.mix(s.anywhere(), s.uniform(-1, 1), s.uniform(1, 9), s.around(-1, 1), edges)


def acosh_slope(x):
    return mp.nan if x < 1 else mp.sqrt(reciprocal(x * x - 1))


CASES = [
    *with_derivative("sinh", bounded(mp.sinh), bounded(mp.cosh), arguments, 2),
    *with_derivative("cosh", bounded(mp.cosh), bounded(mp.sinh), arguments, 2),
    *with_derivative("tanh", bounded(mp.tanh), bounded(lambda x: mp.sech(x) ** 2), arguments, 2),
    *with_derivative("asinh", mp.asinh, lambda x: 1 / mp.hypot(x, 1), inverse_arguments, 2),
    *with_derivative("acosh", mp.acosh, acosh_slope, inverse_arguments, 2),
    *with_derivative("atanh", mp.atanh, lambda x: reciprocal(1 - x * x), inverse_arguments, 2),
]
