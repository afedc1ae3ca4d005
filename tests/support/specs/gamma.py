from scipy import special

from .base import floating

ORDERS = tuple({"n": n} for n in (1, 0, 2, 4, 13))

SPECS = [
    floating("lgamma", special.gammaln, (1, 9)),
    floating("digamma", special.digamma, (1, 9)),
    floating("polygamma", lambda x, n: special.polygamma(n, x), (3, 9), variants=ORDERS),
]
