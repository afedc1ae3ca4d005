import functools
import itertools

import numpy as np
from mpmath import mp

from support.exact_incomplete_beta import (
    beta_quantile,
    incomplete_beta,
    student,
    student_quantile,
)

from .incomplete_gamma import SECOND_DERIVATIVE_BOUND
from .sweep import Case, Difference, Sampler

# Relative errors of 1e-12 and 1e-6, in ULP.
SHAPE_DERIVATIVE_BOUND = 1e-12 * 2**52, 1e-6 * 2**23
QUANTILE_BOUND = 16, 4


def shared(draw):
    """The same points for every case, so that one exact evaluation serves them all."""

    @functools.cache
    def points(dtype, count):
        s = Sampler(dtype, count, 0)
        with np.errstate(all="ignore"):
            return tuple(s.finite(operand) for operand in draw(s))

    return lambda given: points(given.dtype, given.count)


def either_way(s, a, b):
    swaps = s.signs() > 0
    return np.where(swaps, b, a).astype("float64"), np.where(swaps, a, b).astype("float64")


def inside(s, x):
    return np.clip(s.finite(x), s.tiny, 1 - s.info.epsneg)


# The beta function


def beta_points(s):
    return either_way(
        s,
        *s.mix(
            (s.uniform(0.01, 12), s.uniform(0.01, 12)),
            (s.positive(1e-3, 1e3), s.positive(1e-3, 1e3)),
            (s.positive(1e-2, 50), s.positive(1, 1e12)),
            (s.around(0.5, 1, 2, 3, 10), s.around(0.5, 1, 2, 3, 10)),
            (s.positive(high=s.huge / 4), s.positive(high=s.huge / 4)),
            (s.positive(high=1), s.positive(0.01, 100)),
        ),
    )


def widely(f):
    """With enough bits that a + b is exact, and the three terms can cancel."""

    def exact(a, b):
        with mp.workprec(200 + int(abs(mp.log(a / b, 2)))):
            return f(a, b)

    return exact


@functools.cache
@widely
def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def betaln(a, b):
    """It crosses zero, but only while an argument is small, and large ones do not count."""
    terms = [abs(mp.loggamma(z)) for z in (a, b, a + b) if z < 6]
    return Difference(log_beta(a, b), max(terms, default=0))


@functools.cache
@widely
def betaln_slope(a, b):
    return mp.digamma(a) - mp.digamma(a + b)


_beta_points = shared(beta_points)
CASES = [
    Case("betaln", betaln, _beta_points, (16, 4)),
    Case("beta", lambda a, b: mp.exp(log_beta(a, b)), _beta_points, (32, 4)),
    Case("betaln", betaln_slope, _beta_points, (16, 4), 0),
    Case(
        "beta", lambda a, b: mp.exp(log_beta(a, b)) * betaln_slope(a, b), _beta_points, (32, 4), 0
    ),
    Case(
        "_betaln_aa",
        widely(lambda a, b: mp.psi(1, a) - mp.psi(1, a + b)),
        _beta_points,
        (16, 4),
        share=0.1,
    ),
]


# The incomplete beta functions and their quantiles


def shapes(s):
    return either_way(
        s,
        *s.mix(
            (s.uniform(0.01, 12), s.uniform(0.01, 12)),
            (s.uniform(0.01, 3), s.uniform(0.01, 3)),
            (s.positive(1e-3, 1e3), s.positive(1e-3, 1e3)),
            (s.positive(1e-6, 1), s.positive(1e-6, 1e6)),
            (s.positive(0.3, 30), s.positive(10, 1e6)),
            (s.positive(30, 1e3), s.positive(30, 1e6)),
            (s.positive(100, 1e6), s.positive(100, 1e6)),
            (np.ceil(s.uniform(0, 24)) / 2, np.ceil(s.positive(1, 400)) / 2),
            # Where the methods change.
            (s.around(1, 1.25, 10, 100), s.positive(0.1, 1e5)),
            (s.around(5, 200), s.around(5, 200)),
            (s.positive(1e-30, 1e-6), s.positive(1e-30, 1e6)),
        ),
    )


def tail_points(s):
    a, b = shapes(s)
    first, second = np.maximum(a, 1.25), np.maximum(b, 1.25)
    deviation = np.sqrt(1 / first + 1 / second)
    offset = s.mix(
        s.uniform(-3, 3) * deviation,
        s.uniform(-8, 8) * deviation,
        s.uniform(-45, 45) * deviation,
        s.anywhere(1e-8, 1) * deviation,
        s.around(-4, 4) * deviation,
        s.uniform(-8, 8),
        -s.positive(1, -np.log(s.tiny)),
    )
    return a, b, inside(s, 1 / (1 + second / first * np.exp(-offset)))


def probabilities(s):
    small = s.mix(s.uniform(0, 1), s.uniform(0, 1), s.positive(1e-20, 0.5), s.positive(high=0.5))
    p = s.mix(small, small, small, 1 - s.positive(float(s.info.eps), 0.5), s.around(0.5))
    return inside(s, np.where(p == 0.5, 0.25, p))


def shape_rate(a, b):
    """About the rate at which a changes the distribution, without the pole at 0."""
    return mp.sqrt((b + 1) / (a + b + 1) / (a + 1)) / mp.sqrt(1 + max(a - b, 0) / (b + 1))


def second_derivative(exact, rates, pair, is_log):
    """These cross zero, and are measured there against a first derivative times the other operand's
    rate of change. For the logarithm of a large tail, the product of its slopes is a term too."""

    def derivative(*point):
        f, rate = exact(*point), rates(*point)
        term = min(abs(f.gradient[i]) * rate[j] for i, j in (pair, pair[::-1]))
        product = f.gradient[pair[0]] * f.gradient[pair[1]] if -1.4 < f.value < 0 else 0
        return Difference(f.hessian[pair], max(term, abs(product) * is_log))

    return derivative


def family(op, exact, sample, bounds, rates, value=lambda f, *point: f.value, share=0.25):
    """The cases of an op, its gradients and its row of second derivatives."""

    def at(*point):
        return exact(*map(float, point))

    yield Case(op, lambda *point: value(at(*point), *point), sample, bounds[0], share=share)
    for i, bound in enumerate(bounds[1:]):
        yield Case(op, lambda *point, i=i: at(*point).gradient[i], sample, bound, i, share=share)
    for pair in itertools.combinations_with_replacement(range(len(bounds) - 1), 2):
        parameters = dict(zip(("row", "column"), pair, strict=True))
        second = second_derivative(at, rates, pair, op.startswith("log"))
        yield Case(
            f"_{op}_hessian", second, sample, SECOND_DERIVATIVE_BOUND, None, parameters, share
        )


def conditioned(f, *point):
    """A quantile's error counts times its condition number in the probability, if above 1."""
    return Difference(f.value, f.gradient[-1] * point[-1])


def tail_rates(a, b, x):
    return shape_rate(a, b), shape_rate(b, a), min(1 / (x * (1 - x)), a + b + 1)


def quantile_rates(a, b, p):
    return 1 / (a + 1), 1 / (b + 1), 1


_tail_points = shared(tail_points)
_quantile_points = shared(lambda s: (*shapes(s), probabilities(s)))
for op in ("betainc", "betaincc", "log_betainc", "log_betaincc"):
    CASES += family(
        op,
        lambda *point, op=op: incomplete_beta(*point)[op],
        _tail_points,
        [(128, 4), SHAPE_DERIVATIVE_BOUND, SHAPE_DERIVATIVE_BOUND, (128, 4)],
        tail_rates,
    )
for op in ("betaincinv", "betainccinv"):
    CASES += family(
        op,
        functools.partial(beta_quantile, op),
        _quantile_points,
        [QUANTILE_BOUND, *[SHAPE_DERIVATIVE_BOUND] * 3],
        quantile_rates,
        conditioned,
        share=0.1,
    )


# Student's t


def freedom(s):
    whole = np.ceil(s.uniform(0, 40))
    return s.mix(
        s.positive(0.01, 1e3),
        s.uniform(0.5, 40),
        whole,
        s.positive(10, 1e12),
        s.around(20),
        s.positive(1, 1e4),
    )


def student_points(s):
    n = freedom(s).astype("float64")
    size = s.mix(
        s.uniform(0.001, 6),
        s.positive(0.01, 60),
        s.positive(1e-30, 1),
        s.positive(1, 1e30),
        np.sqrt(0.4 * n) * s.around(1),
        np.sqrt(n) * s.positive(0.1, 10),
        s.positive(1),
    )
    return n, size * s.signs()


def student_rates(n, t):
    return 1 / (n + 1), 1 / mp.sqrt(1 + t * t)


_student_points = shared(student_points)
for op in ("stdtr", "log_stdtr"):
    CASES += family(
        op,
        lambda *point, op=op: student(*point)[op],
        _student_points,
        [(32, 4), SHAPE_DERIVATIVE_BOUND, (32, 4)],
        student_rates,
    )
CASES += family(
    "stdtrit",
    student_quantile,
    shared(lambda s: (freedom(s), probabilities(s))),
    [QUANTILE_BOUND, SHAPE_DERIVATIVE_BOUND, SHAPE_DERIVATIVE_BOUND],
    lambda n, p: (1 / (n + 1), 1),
    conditioned,
    share=0.1,
)
