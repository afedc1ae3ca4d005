import numpy as np
from mpmath import mp

from .sweep import with_derivative


def arguments(s):
    edges = np.sqrt(-np.log([s.tiny, float(s.info.smallest_normal), float(s.info.eps)]))
    wide = s.uniform(-1.5 * edges[0], 1.5 * edges[0])
    return s.mix(s.anywhere(), s.uniform(-2, 2), s.uniform(-7, 7), wide, s.around(0.875, *edges))


def bounded(function):
    """Beyond 100 nothing changes in any dtype, and mpmath is slow."""
    return lambda x: function(max(-100, min(100, x)))


@bounded
def slope(x):
    return 2 / mp.sqrt(mp.pi) * mp.exp(-(x**2))


CASES = [
    *with_derivative("erf", bounded(mp.erf), slope, arguments, 2),
    *with_derivative("erfc", bounded(mp.erfc), lambda x: -slope(x), arguments, 4),
]
