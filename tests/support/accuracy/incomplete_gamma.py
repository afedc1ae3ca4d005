import numpy as np
from mpmath import mp

from support.exact_incomplete_gamma import incomplete_gamma

from .sweep import Case, Difference, Sampler

# Relative errors of 1e-10 and 1e-5, in ULP.
SECOND_DERIVATIVE_BOUND = 1e-10 * 2**52, 1e-5 * 2**23


def points(given):
    """The same for every case, so that one exact evaluation serves them all."""
    s = Sampler(given.dtype, given.count, 0)
    tiny, small, middling = s.positive(high=1), s.uniform(0, 1), s.uniform(1, 10)
    large, beyond = s.positive(10, 1e8), s.positive(1e8, float(s.info.eps) ** -2 / 32)
    near_ten = s.positive(10, 200)
    large, beyond, near_ten = (a.astype("float64") for a in (large, beyond, near_ten))

    def standardised(a, deviations):
        with np.errstate(over="ignore"):
            return a, a * np.exp(deviations / np.sqrt(a))

    a, x = s.mix(
        (s.uniform(0, 30), s.uniform(0, 40)),
        (s.positive(high=1e8), s.positive()),
        (s.positive(1e-3, 30), s.positive(high=1)),
        (s.positive(1e-3, 1e3), s.positive(1e-3, 1e4)),
        (s.mix(tiny, s.positive(1e-4, 1), small), s.uniform(0, 3)),
        (middling, s.uniform(0, 14)),
        (np.ceil(s.uniform(0, 24)) / 2, s.positive(0.01, 100)),
        standardised(large, s.uniform(-7, 7)),
        standardised(large, s.uniform(-56, 56)),
        (near_ten, near_ten * s.positive(0.3, 3)),
        # Where the results leave the range.
        (s.positive(1e-3, 100), s.uniform(0, -2.2 * np.log(s.tiny))),
        (s.positive(100, 2e4), s.positive(100, 2e4)),
        # Where the methods change.
        (s.positive(1e-4, 1), s.around(1.25)),
        (small, np.exp2(-s.uniform(0, 2) / np.maximum(small, 0.002))),
        (s.around(1, 2, 10), s.positive(0.1, 30)),
        (middling, (middling + 0.25) * s.around(1)),
        (near_ten, near_ten * s.around(0.5, 1, 2)),
        standardised(large, s.around(-6, 6)),
        # Past a = 1e8, as far as the bounds hold.
        (s.positive(s.huge / 100), s.positive(s.huge / 1000)),
        (s.positive(1e8), s.positive()),
        standardised(beyond, s.uniform(-40, 40)),
    )
    return tuple(np.maximum(s.finite(operand), s.tiny) for operand in (a, x))


def exact(op, part):
    return lambda a, x: getattr(incomplete_gamma(float(a), float(x))[op], part)


def exact_second(op, part):
    """Three of these cross zero, and are measured there against a neighbouring derivative. The rest
    are held to their own size, even where the usual formulas for them cancel."""

    def derivative(a, x):
        f = incomplete_gamma(float(a), float(x))[op]
        terms = {
            ("gammainc", "aa"): f.a / mp.sqrt(max(a, 1)),
            ("gammainc", "ax"): f.x / max(a, 1),
            ("log_gammaincc", "xx"): f.x if a == 1 or (abs(a - 1) < 0.01 and x < 2) else 0,
        }
        return Difference(getattr(f, part), terms.get((op, part), 0))

    return derivative


CASES = [
    Case(op, exact(op, part), points, bound, wrt)
    for op in ("gammainc", "gammaincc", "log_gammainc", "log_gammaincc")
    for part, bound, wrt in [("value", (64, 4), None), ("a", (512, 8), 0), ("x", (64, 4), 1)]
] + [
    Case(f"_{op}_{part}", exact_second(op, part), points, SECOND_DERIVATIVE_BOUND)
    for op in ("gammainc", "log_gammainc", "log_gammaincc")
    for part in ("aa", "ax", "xx")
]
