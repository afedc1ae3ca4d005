"""The incomplete beta functions, Student's t, their quantiles and their derivatives, to 25 digits.

mpmath's own take seconds for large shapes, or fail to converge. These share no method with the
kernels: a tail is the continued fraction of DLMF 8.17.22, and its derivatives in the shapes are
central differences at a fixed depth.
"""

import functools
import math
from typing import NamedTuple

import gmpy2
from gmpy2 import exp, expm1, lngamma, log, log1p, mpfr, sqrt
from mpmath import mp

import ztensor as zt

# Beyond this logit, a quantile's distance from its end is out of range even when divided by p^2.
FARTHEST = 4000


class Derivatives(NamedTuple):
    value: object
    gradient: list
    hessian: dict  # by (row, column), for row <= column

    def chain(self, value, slope, curvature):
        """Of g(f), given g and its two derivatives at f."""
        first = self.gradient
        hessian = {
            (i, j): slope * second + curvature * first[i] * first[j]
            for (i, j), second in self.hessian.items()
        }
        return Derivatives(value, [slope * part for part in first], hessian)

    def in_mpmath(self):
        def convert(part):
            return mp.ldexp(*map(int, mpfr(part).as_mantissa_exp())) if part else mp.zero

        with mp.workprec(200):
            hessian = {pair: convert(part) for pair, part in self.hessian.items()}
            return Derivatives(convert(self.value), [*map(convert, self.gradient)], hessian)


def precision_for(*shapes):
    """A difference in a shape loses thrice the bits by which that is far from 1."""
    far = max(abs(math.log2(shape)) for shape in shapes)
    return gmpy2.context(precision=320 + int(4 * far), emin=-(2**60), emax=2**60)


def fraction(a, b, x, depth):
    t = 1
    for m in range(depth, 0, -1):
        n = a + 2 * m
        t = 1 + m * (b - m) * x / (n * (n - 1) * t)
        t = 1 - (a + m - 1) * (a + b + m - 1) * x / ((n - 1) * (n - 2) * t)
    return t


def log_density(a, b, x, y):
    """In logit x."""
    return a * log(x) + b * log(y) + lngamma(a + b) - lngamma(a) - lngamma(b)


def log_tail_near(a, b, x, y):
    """Whether the fraction gives the upper tail here, and that tail's logarithm as a function."""
    upper = x * (b + 1) > y * (a + 1)
    # At a whole second shape the fraction ends early, but its derivative does not.
    point = (b, a + 2.0**-10, y) if upper else (a, b + 2.0**-10, x)
    tolerance = min(point[0], 1) * mpfr(2) ** -110
    depth, last = 8, fraction(*point, 4)
    while abs((found := fraction(*point, depth)) - last) > tolerance * abs(found):
        depth, last = depth * 3 // 2, found

    def log_tail(a, b, x, y):
        first, second, argument = (b, a, y) if upper else (a, b, x)
        return log_density(a, b, x, y) - log(first * fraction(first, second, argument, depth))

    return upper, log_tail


def step_in(shape):
    return shape * mpfr(2) ** -50 * sqrt(min(shape, 1 / shape))


def differences(f, shape, at):
    step = step_in(shape)
    below, above = f(shape - step), f(shape + step)
    return (above - below) / (2 * step), (above - 2 * at + below) / step**2


def four_functions(own, upper):
    """The lower tail, the upper one and their logarithms, from the logarithm of either."""
    tail, rest = exp(own.value), -expm1(own.value)
    log_rest = log1p(-tail) if tail < 0.5 else log(rest)
    other = own.chain(log_rest, -tail / rest, -tail / rest**2)
    plain, complement = own.chain(tail, tail, tail), own.chain(rest, -tail, -tail)
    return (complement, plain, other, own) if upper else (plain, complement, own, other)


def beta_functions(a, b, x, y):
    upper, f = log_tail_near(a, b, x, y)
    value = f(a, b, x, y)
    by_a, aa = differences(lambda a: f(a, b, x, y), a, value)
    by_b, bb = differences(lambda b: f(a, b, x, y), b, value)
    da, db = step_in(a), step_in(b)
    diagonal = f(a + da, b + db, x, y) - 2 * value + f(a - da, b - db, x, y)

    def log_hazard(a, b):
        return log_density(a, b, x, y) - f(a, b, x, y)

    hazard = log_hazard(a, b)
    by_x = (-1 if upper else 1) * exp(hazard) / (x * y)
    hessian = {
        (0, 0): aa,
        (0, 1): (diagonal - aa * da**2 - bb * db**2) / (2 * da * db),
        (1, 1): bb,
        (0, 2): by_x * differences(lambda a: log_hazard(a, b), a, hazard)[0],
        (1, 2): by_x * differences(lambda b: log_hazard(a, b), b, hazard)[0],
        (2, 2): by_x * ((a - 1) / x - (b - 1) / y - by_x),
    }
    return four_functions(Derivatives(value, [by_a, by_b, by_x], hessian), upper)


def split(x):
    """x and 1 - x, with the precision raised so that both are exact."""
    gmpy2.get_context().precision += int(max(0, -gmpy2.log2(x)))
    return x, 1 - x


@functools.cache
def incomplete_beta(a, b, x):
    """Each op's Derivatives, for finite floats a, b > 0 and 0 < x < 1."""
    with precision_for(a, b):
        found = beta_functions(mpfr(a), mpfr(b), *split(mpfr(x)))
        names = ("betainc", "betaincc", "log_betainc", "log_betaincc")
        return {name: f.in_mpmath() for name, f in zip(names, found, strict=True)}


def inverse(f, root):
    """By the implicit function theorem: the root in f's last operand, as f's value moves."""
    last = len(f.gradient) - 1
    slope = f.gradient[last]
    first = [-part / slope for part in f.gradient[:last]] + [1 / slope]

    def second(i, j):
        total = f.hessian[last, last] * first[i] * first[j]
        total += f.hessian[i, last] * first[j] if i < last else 0
        total += f.hessian[j, last] * first[i] + f.hessian[i, j] if j < last else 0
        return -total / slope

    return Derivatives(root, first, {pair: second(*pair) for pair in f.hessian})


def solve_logit(a, b, log_p, u):
    """Newton's method on the lower tail's logarithm, which is concave, so any start will do."""
    for _ in range(200):
        x, y = 1 / (1 + exp(-u)), 1 / (1 + exp(u))
        upper, f = log_tail_near(a, b, x, y)
        value = log(-expm1(f(a, b, x, y))) if upper else f(a, b, x, y)
        step = (log_p - value) / exp(log_density(a, b, x, y) - value)
        u, last = min(max(u + step, mpfr(-FARTHEST)), mpfr(FARTHEST)), u
        if abs(u - last) * sqrt(1 + min(a, b)) < 2.0**-48:
            return u
    raise ArithmeticError(f"no quantile of {a}, {b} at {log_p}")


def logit_quantile(a, b, p, start):
    """For the lower tail p, from a start in [0, 1]."""
    start = min(max(start, 1e-300), 1 - 2.0**-53)
    if p > 0.5:
        return -solve_logit(b, a, log(1 - p), -log(mpfr(start)) + log1p(-mpfr(start)))
    return solve_logit(a, b, log(p), log(mpfr(start)) - log1p(-mpfr(start)))


@functools.cache
def beta_quantile(op, a, b, probability):
    upper, start = op == "betainccinv", float(getattr(zt, op)(a, b, probability))
    with precision_for(a, b):
        a, b, (p, rest) = mpfr(a), mpfr(b), split(mpfr(probability))
        u = logit_quantile(a, b, rest if upper else p, start)
        if abs(u) == FARTHEST:
            pairs = [(i, j) for j in range(3) for i in range(j + 1)]
            return Derivatives(int(u > 0), [0, 0, 0], dict.fromkeys(pairs, 0)).in_mpmath()
        gmpy2.get_context().precision += int(2 * abs(u))
        x, y = 1 / (1 + exp(-u)), 1 / (1 + exp(u))
        return inverse(beta_functions(a, b, x, y)[upper], x).in_mpmath()


def student_functions(n, t):
    """The distribution function and its logarithm, from the tail I(n / (n + t^2); n/2, 1/2) / 2."""

    def point(n):
        return n / 2, mpfr(0.5), n / (n + t * t), t * t / (n + t * t)

    is_centre, f = log_tail_near(*point(n))

    def log_tail(n):
        return (log(-expm1(f(*point(n)))) if is_centre else f(*point(n))) - log(mpfr(2))

    value = log_tail(n)
    by_n, nn = differences(log_tail, n, value)
    density = log_density(*point(n))
    density_by_n, _ = differences(lambda n: log_density(*point(n)), n, density)
    by_t = -exp(density - value) / t
    hessian = {
        (0, 0): nn,
        (0, 1): by_t * (density_by_n - by_n),
        (1, 1): by_t * (-(n + 1) * t / (n + t * t) - by_t),
    }
    return four_functions(Derivatives(value, [by_n, by_t], hessian), t > 0)[::2]


@functools.cache
def student(n, t):
    """Each op's Derivatives, for finite floats n > 0 and t other than 0."""
    with precision_for(n, n * n, min(abs(t), 1)):
        found = student_functions(mpfr(n), mpfr(t))
        return {op: f.in_mpmath() for op, f in zip(("stdtr", "log_stdtr"), found, strict=True)}


@functools.cache
def student_quantile(n, p):
    """For p other than 1/2. The logit of n / (n + t^2) is log(n / t^2)."""
    start = float(zt.stdtrit(n, p))
    with precision_for(n, n * n):
        n, p = mpfr(n), mpfr(p)
        size = mpfr(min(max(abs(start), 1e-17), 1e308))
        u = solve_logit(n / 2, mpfr(0.5), log(2 * min(p, 1 - p)), log(n / size**2))
        t = sqrt(n * exp(-u)) * (1 if p > 0.5 else -1)
        return inverse(student_functions(n, t)[0], t).in_mpmath()
