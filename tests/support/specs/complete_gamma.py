import numpy as np
from scipy import special

from support import INEXACT

from .base import SHAPES, Spec, call, floating


def multigammaln(a, d):
    # SciPy raises at a bool, which is on the domain's edge or outside.
    edge, wide = (d - 1) / 2, np.asarray(a, "float64")
    inside = special.multigammaln(np.where(wide > edge, wide, d), d)
    value = np.select([wide > edge, wide == edge], [inside, np.inf], np.nan)
    return np.asarray(value).astype(a.dtype if a.dtype in INEXACT else "float64")


def multigammaln_calls(make):
    yield from (call(make(shape, 4, 9), d=3) for shape in SHAPES)
    yield from (call(make((5,), 4, 9), d=d) for d in (1, 6))


SPECS = [
    floating("gamma", special.gamma, (0.3, 6)),
    floating("rgamma", special.rgamma, (-4, 6)),
    floating("gammasgn", special.gammasgn, (-0.9, 3), ulps=0),
    Spec("multigammaln", multigammaln, multigammaln_calls, ulps=8, layout_exact=False),
]
