import numpy as np
from scipy import special

from .base import floating
from .incomplete_gamma import log_of

# These reach the fraction and the series. SciPy's own error sets the tolerances.
SHAPE, UNIT = (0.3, 14), (0.02, 0.98)


def lower(a, b, x):
    return np.where(x == 0, 0, np.where(x == 1, 1, special.betainc(a, b, x)))


def upper(a, b, x):
    return np.where(x == 0, 1, np.where(x == 1, 0, special.betaincc(a, b, x)))


def quantile(inverse, end):
    def formula(a, b, p):
        return np.where(p == 0, end, np.where(p == 1, 1 - end, inverse(a, b, p)))

    return formula


def stdtrit(df, p):
    inside = np.where(p == 0, -np.inf, np.where(p == 1, np.inf, special.stdtrit(df, p)))
    return np.where(df > 0, inside, np.nan)


SPECS = [
    floating("beta", special.beta, (1, 14), (1, 14), ulps=64),
    floating("betaln", special.betaln, (1, 14), (1, 14), ulps=64),
    *(
        floating(name, formula, SHAPE, SHAPE, UNIT, ulps=64)
        for name, formula in {
            "betainc": lower,
            "betaincc": upper,
            "log_betainc": log_of(lower, upper),
            "log_betaincc": log_of(upper, lower),
            "betaincinv": quantile(special.betaincinv, 0),
            "betainccinv": quantile(special.betainccinv, 1),
        }.items()
    ),
    floating("stdtr", special.stdtr, (0.5, 40), (-6, 6), ulps=64),
    floating(
        "log_stdtr",
        log_of(special.stdtr, lambda df, t: special.stdtr(df, -t)),
        (0.5, 40),
        (-6, 6),
        ulps=64,
    ),
    floating("stdtrit", stdtrit, (0.5, 40), UNIT, ulps=256),
]
