import numpy as np
from scipy import special

from .base import floating


def lower(a, x):
    return np.where(x == 0, 0, special.gammainc(a, x))  # SciPy has NaN at a = x = 0


def upper(a, x):
    return np.where(x == 0, 1, special.gammaincc(a, x))


def log_of(tail, other_tail):
    def formula(*operands):
        value = tail(*operands)
        return np.where(value < 0.5, np.log(value), np.log1p(-other_tail(*operands)))

    return formula


# These reach every method. SciPy's own error sets the tolerance.
DOMAINS = (0.2, 24), (0.2, 40)

SPECS = [
    floating(name, formula, *DOMAINS, ulps=64)
    for name, formula in {
        "gammainc": lower,
        "gammaincc": upper,
        "log_gammainc": log_of(lower, upper),
        "log_gammaincc": log_of(upper, lower),
    }.items()
]
