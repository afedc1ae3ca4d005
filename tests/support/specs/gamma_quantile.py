import numpy as np
from scipy import special

from .base import floating


def with_limits(quantile, probability_of_infinity):
    """SciPy has NaN at a = 0."""
    return lambda a, p: np.where(
        a == 0, np.where(p == probability_of_infinity, np.inf, 0), quantile(a, p)
    )


# These reach the expansion and both guesses. SciPy's own error sets the tolerance.
DOMAINS = (0.3, 45), (0.03, 0.97)

SPECS = [
    floating("gammaincinv", with_limits(special.gammaincinv, 1), *DOMAINS, ulps=64),
    floating("gammainccinv", with_limits(special.gammainccinv, 0), *DOMAINS, ulps=64),
]
