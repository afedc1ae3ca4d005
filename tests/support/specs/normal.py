from scipy import special

from .base import floating

SPECS = [
    floating("ndtr", special.ndtr, (-4, 4)),
    floating("log_ndtr", special.log_ndtr, (-9, 4)),
    floating("ndtri", special.ndtri, (0.03, 0.97)),
    floating("erfcx", special.erfcx, (-2, 9)),
    floating("erfinv", special.erfinv, (-0.95, 0.95)),
    floating("erfcinv", special.erfcinv, (0.05, 1.95)),
]
