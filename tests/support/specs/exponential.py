import numpy as np

from .base import floating

SPECS = [
    floating("exp", np.exp, (-5, 5)),
    floating("expm1", np.expm1, (-5, 5)),
    floating("log", np.log, (0.1, 9)),
    floating("log1p", np.log1p, (-0.9, 9)),
    floating("log2", np.log2, (0.1, 9)),
    floating("log10", np.log10, (0.1, 9)),
    floating("logaddexp", np.logaddexp, (-9, 9), (-9, 9)),
    floating("xlogy", lambda x, y: np.where(x == 0, 0, x * np.log(y)), (-9, 9), (0.1, 9)),
    floating("xlog1py", lambda x, y: np.where(x == 0, 0, x * np.log1p(y)), (-9, 9), (-0.9, 9)),
    floating("logit", lambda x: np.log(x / (1 - x)), (0.05, 0.95)),
]
