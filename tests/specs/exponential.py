import numpy as np

from .base import floating

SPECS = [
    floating("exp", np.exp, (-5, 5)),
    floating("expm1", np.expm1, (-5, 5)),
    floating("log", np.log, (0.1, 9)),
    floating("log1p", np.log1p, (-0.9, 9)),
]
