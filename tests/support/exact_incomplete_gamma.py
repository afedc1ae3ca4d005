"""The incomplete gamma functions and their derivatives to 25 digits, in about a millisecond.

mpmath's own take seconds for large a, or fail to converge. These share no method with the kernels.
Everything follows from the smaller tail over x^a e^-x / Gamma(a), which is

    R = integral of exp(a v - x (e^v - 1)) over v > 0 for Q, and over v < 0 for P.
"""

import functools
from typing import NamedTuple

import gmpy2
from gmpy2 import digamma, exp, expm1, fsum, lngamma, log, log1p, mpfr, sqrt
from mpmath import mp
from mpmath.calculus.quadrature import GaussLegendre


class Derivatives(NamedTuple):
    value: object
    a: object
    x: object
    aa: object
    ax: object
    xx: object


class Ratio(NamedTuple):
    value: object
    # The derivatives of log R in a.
    slope: object
    curvature: object
    # x L'' / L' in x, where L is the logarithm of the tail.
    bend: object


def differences(f, a):
    step = (1 + a) / (3 * 2**50)
    below, at, above = f(a - step), f(a), f(a + step)
    return at, (above - below) / (2 * step), (above - 2 * at + below) / step**2


def ratio_by_series(a, x, upper):
    def log_ratio(a):
        total = term = 1 / a
        n, least = 0, mpfr(2) ** -gmpy2.get_context().precision
        while abs(term) > least * abs(total):
            n += 1
            term *= x / (a + n)
            total += term
        return log(gmpy2.gamma(a) * exp(x) / x**a - total if upper else total)

    a = max(a, mpfr(2) ** -120)  # R is smooth at a = 0 for Q, and P is never the smaller there.
    value, slope, curvature = differences(log_ratio, a)
    return Ratio(exp(value), slope, curvature, a - 1 - x + (1 if upper else -1) / exp(value))


@functools.cache
def gauss_legendre():
    """48 nodes and weights on [0, 1]."""
    with mp.workprec(200):
        rule = GaussLegendre(mp).calc_nodes(5, 200)
        return [(mpfr(str((1 + node) / 2), 200), mpfr(str(w / 2), 200)) for node, w in rule]


def ratio_by_quadrature(a, x, upper):
    """The integrand falls from 1 to below e^-64 within `reach`. The bend is integrated by parts."""
    reach = min(64 / abs(x - a), sqrt(128 / x) + 64 / x)
    nodes = [(reach if upper else -reach) * node for node, _ in gauss_legendre()]
    growths = [expm1(v) for v in nodes]
    terms = zip(nodes, growths, gauss_legendre(), strict=True)
    masses = [w * exp(a * v - x * growth) for v, growth, (_, w) in terms]
    total = fsum(masses)

    def mean(values):
        return fsum(mass * value for mass, value in zip(masses, values, strict=True)) / total

    slope = mean(nodes)
    bend = (a - 1) * mean(growth / (1 + growth) for growth in growths)
    return Ratio(reach * total, slope, mean((v - slope) ** 2 for v in nodes), bend)


def all_functions(a, x):
    upper = x > a or (a < 1 and x**a > 0.5)
    ratio = (ratio_by_series if x <= 32 else ratio_by_quadrature)(a, x, upper)
    psi, trigamma, _ = differences(digamma, a + 1)
    log_front = a * log(x) - x - lngamma(a + 1) + log(a)
    front_slope = log(x) - psi + 1 / a

    rate = (-1 if upper else 1) / (x * ratio.value)
    own = Derivatives(
        log_front + log(ratio.value),
        front_slope + ratio.slope,
        rate,
        ratio.curvature - trigamma - 1 / a**2,
        -rate * ratio.slope,
        rate * ratio.bend / x,
    )
    t = exp(own.value)
    t_x = t * rate
    tail = Derivatives(
        t, t * own.a, t_x, t * (own.aa + own.a**2), t_x * front_slope, t_x * (a - 1 - x) / x
    )
    rest = Derivatives(1 - t, *(-part for part in tail[1:]))
    _, by_a, by_x, aa, ax, xx = (part / rest.value for part in rest)
    other = Derivatives(log1p(-t), by_a, by_x, aa - by_a**2, ax - by_a * by_x, xx - by_x**2)
    in_order = (rest, tail, other, own) if upper else (tail, rest, own, other)
    names = ("gammainc", "gammaincc", "log_gammainc", "log_gammaincc")
    return dict(zip(names, in_order, strict=True))


@functools.cache
def incomplete_gamma(a, x):
    """Each op's Derivatives as mpmath numbers, for finite floats a, x > 0."""
    with gmpy2.context(precision=400 if 1e-20 < a < 1e20 else 1400), mp.workprec(200):
        return {
            name: Derivatives(*(mp.ldexp(*map(int, part.as_mantissa_exp())) for part in parts))
            for name, parts in all_functions(mpfr(a), mpfr(x)).items()
        }
