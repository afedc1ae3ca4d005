import numpy as np
from mpmath import mp

from .exponential import reciprocal
from .power import plane
from .sweep import Case, with_derivative


def nearest_to_a_right_angle(exponent, digits):
    """The m 2^exponent, m < 2^digits, nearest to a multiple of pi/2, by a continued fraction."""
    with mp.workprec(max(exponent, 0) + 4 * digits):
        rest, previous, m = mp.frac(mp.ldexp(2 / mp.pi, exponent)), 0, 1
        while (following := previous + m * int(1 / rest)) < 2**digits:
            rest, previous, m = mp.frac(1 / rest), m, following
    return float(mp.ldexp(m, exponent))


def angles(s):
    digits = s.info.nmant + 1
    exponents = [*range(2 - digits, 0), *s.rng.integers(0, s.info.maxexp - digits, 30).tolist()]
    worst = s.rng.choice([nearest_to_a_right_angle(e, digits) for e in exponents], s.count)
    octants = np.round(s.anywhere(1, 2.0**digits)).astype("float64") * np.pi / 4
    edges = s.around(np.pi / 4, np.pi / 2, 2.0**17, 2.0**40)
    return s.mix(s.anywhere(), s.uniform(-9, 9), s.finite(worst), s.finite(octants), edges)


def sines(s):
    return s.mix(s.anywhere(), s.uniform(-1, 1), s.around(-1, -0.5, 0.5, 1))


def slopes(s):
    return s.mix(s.anywhere(), s.uniform(-4, 4), s.around(-1, 0.5, 1))


def asin_slope(x):
    return mp.sqrt(reciprocal(1 - x * x))


CASES = [
    *with_derivative("sin", mp.sin, mp.cos, angles, 2),
    *with_derivative("cos", mp.cos, lambda x: -mp.sin(x), angles, 2),
    *with_derivative("tan", mp.tan, lambda x: mp.sec(x) ** 2, angles, 2),
    *with_derivative("asin", mp.asin, asin_slope, sines, 2),
    *with_derivative("acos", mp.acos, lambda x: -asin_slope(x), sines, 2),
    *with_derivative("atan", mp.atan, lambda x: 1 / (1 + x * x), slopes, 2),
    Case("atan2", mp.atan2, plane, 2),
    Case("atan2", lambda y, x: x / (x * x + y * y), plane, 8, 0),
    Case("atan2", lambda y, x: -y / (x * x + y * y), plane, 8, 1),
]
