import numpy as np
from scipy import special

from .base import floating

DOMAINS = (0.1, 4), (0.5, 5)

# The tolerance is relative to the largest value, and SciPy's own error sets it.
SPECS = [
    *(floating(name, getattr(special, name), (-9, 9)) for name in ("i0", "i1", "i0e", "i1e")),
    *(floating(name, getattr(special, name), (0.2, 5)) for name in ("k0", "k1", "k0e", "k1e")),
    *(floating(name, getattr(special, name), (-9, 9), ulps=64) for name in ("j0", "j1")),
    *(floating(name, getattr(special, name), (0.2, 9), ulps=64) for name in ("y0", "y1")),
    *(
        floating(name, formula, *DOMAINS, ulps=256)
        for name, formula in {
            "iv": special.iv,
            "ive": special.ive,
            "log_iv": lambda v, x: np.log(special.iv(v, x)),
            "kv": special.kv,
            "kve": special.kve,
            "log_kv": lambda v, x: np.log(special.kv(v, x)),
        }.items()
    ),
]
