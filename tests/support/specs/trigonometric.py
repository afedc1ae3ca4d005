import numpy as np

from .base import floating

SPECS = [
    floating("sin", np.sin, (-9, 9), ulps=2),
    floating("cos", np.cos, (-9, 9), ulps=2),
    floating("tan", np.tan, (-1.4, 1.4), ulps=2),
    floating("asin", np.asin, (-0.95, 0.95), ulps=2),
    floating("acos", np.acos, (-0.95, 0.95), ulps=2),
    floating("atan", np.atan, (-9, 9), ulps=2),
    floating("atan2", np.atan2, (-9, 9), (-9, 9), ulps=2),
]
