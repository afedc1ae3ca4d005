from scipy import special

from .base import floating

SPECS = [floating("erf", special.erf, (-3, 3)), floating("erfc", special.erfc, (-3, 3))]
