import numpy as np

from .base import floating

SPECS = [
    floating("sinh", np.sinh, (-5, 5), ulps=2),
    floating("cosh", np.cosh, (-5, 5), ulps=2),
    floating("tanh", np.tanh, (-5, 5), ulps=2),
    floating("asinh", np.asinh, (-9, 9), ulps=2),
    floating("acosh", np.acosh, (1.1, 9), ulps=2),
    floating("atanh", np.atanh, (-0.95, 0.95), ulps=2),
]
