import numpy as np
from mpmath import mp
from scipy import special

from support.exact_gamma_quantile import gamma_quantile

from .incomplete_gamma import SECOND_DERIVATIVE_BOUND
from .sweep import Case, Difference, Sampler

# Relative errors of 1e-12 and 1e-6, in ULP.
DERIVATIVE_BOUND = 1e-12 * 2**52, 1e-6 * 2**23


def points(given):
    """The same for every case, so that one exact evaluation serves them all."""
    s = Sampler(given.dtype, given.count, 0)
    tiny, small, large = s.positive(high=1e-3), s.positive(1e-3, 10), s.positive(10, 4000)

    def probabilities():
        near_one = 1 - s.positive(s.info.eps, 1)
        draws = s.uniform(0, 1), s.uniform(0, 1), s.positive(high=1), s.positive(1e-9, 1), near_one
        return s.rng.permutation(s.mix(*draws))

    a, p = s.mix(
        (s.uniform(0, 3), probabilities()),
        (s.uniform(0, 40), probabilities()),
        (small, probabilities()),
        (large, probabilities()),
        (s.positive(100, 1e12), probabilities()),
        (s.positive(high=1), probabilities()),
        (tiny, tiny * s.positive(1e-3, 1e3)),
        (np.ceil(s.uniform(0, 24)) / 2, probabilities()),
        # Where the quantile leaves the range, and where the methods change.
        (small, np.exp(small * s.uniform(3 * np.log(s.tiny), 0))),
        (small, np.exp2(-60 * small * s.around(1))),
        (s.around(1, 10, 32), probabilities()),
        (small, special.gammaincc(small, s.around(1.25))),
        (large, special.ndtr(-0.6 * np.sqrt(large) * s.around(1))),
    )
    return np.maximum(s.finite(a), s.tiny), np.clip(s.finite(p), s.tiny, 1 - s.info.epsneg)


def exact(upper, part):
    """The value's error is measured against its condition number, if that is above 1. Two second
    derivatives cross zero, and are measured there against their size a little way off."""

    def function(a, probability):
        x = gamma_quantile(float(a), float(probability), upper)
        terms = {
            "value": probability * x.p,
            "aa": x.a / max(a, 1) ** 1.5 / 4,
            "pp": x.p**2 / mp.sqrt(x.value * max(x.value, 1)) if x.value > 1e-3 else 0,
        }
        sign = -1 if upper and part in ("p", "ap") else 1
        return Difference(sign * getattr(x, part), terms.get(part, 0))

    return function


def cases(op, upper):
    options = {"share": 0.4}
    yield Case(op, exact(upper, "value"), points, (16, 4), **options)
    for wrt, part in enumerate("ap"):
        yield Case(op, exact(upper, part), points, DERIVATIVE_BOUND, wrt, **options)
    for part in "aa", "ap", "pp":
        entry = {"row": "ap".index(part[0]), "column": "ap".index(part[1])}
        second = exact(upper, part)
        yield Case(
            f"_{op}_hessian", second, points, SECOND_DERIVATIVE_BOUND, None, entry, **options
        )


CASES = [*cases("gammaincinv", False), *cases("gammainccinv", True)]
