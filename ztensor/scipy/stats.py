"""scipy.stats's distributions and power transforms, for Tensors. `__all__` lists ztensor's own.

They differentiate twice in every continuous argument. The distributions' logarithms stay finite far
in the tails. Their other methods, such as `rvs` and `fit`, are SciPy's.

>>> from ztensor.scipy import stats
>>> float(stats.gamma.logsf(800.0, 2.5).round(6))
-790.255891
>>> float(zt.grad(lambda rate: stats.expon(scale=1 / rate).logsf(3.0))(2.0))
-3.0
"""

from typing import Any as _Any

from ._forwarding import from_scipy as _from_scipy
from ._stats import continuous as _continuous
from ._stats import discrete as _discrete
from ._stats import multivariate as _multivariate
from ._stats import truncated_normal as _truncated_normal
from ._stats.distribution import Distribution as _Distribution
from ._stats.distribution import taking_distributions as _taking_distributions
from ._stats.power_transforms import boxcox, boxcox_llf, yeojohnson, yeojohnson_llf

beta = _continuous.beta()
cauchy = _continuous.cauchy()
chi2 = _continuous.chi2()
expon = _continuous.expon()
f = _continuous.f()
gamma = _continuous.gamma()
gumbel_r = _continuous.gumbel_r()
halfcauchy = _continuous.halfcauchy()
halfnorm = _continuous.halfnorm()
invgamma = _continuous.invgamma()
laplace = _continuous.laplace()
logistic = _continuous.logistic()
lognorm = _continuous.lognorm()
norm = _continuous.norm()
pareto = _continuous.pareto()
t = _continuous.t()
uniform = _continuous.uniform()
vonmises = _continuous.vonmises()
weibull_min = _continuous.weibull_min()

truncnorm = _truncated_normal.truncnorm()

bernoulli = _discrete.bernoulli()
betabinom = _discrete.betabinom()
binom = _discrete.binom()
nbinom = _discrete.nbinom()
poisson = _discrete.poisson()

dirichlet = _multivariate.dirichlet()
multinomial = _multivariate.multinomial()
multivariate_normal = _multivariate.multivariate_normal()

__all__ = [name for name, x in globals().items() if isinstance(x, _Distribution)]
__all__ += ["boxcox", "boxcox_llf", "yeojohnson", "yeojohnson_llf"]
__path__: list[str] = []  # so that SciPy's submodules can be imported through this one

# These of SciPy's functions insist on a distribution of SciPy's.
_TAKE_DISTRIBUTIONS = ("fit", "goodness_of_fit", "make_distribution", "ppcc_max", "ppcc_plot")


def __getattr__(name: str) -> _Any:
    found = _from_scipy("scipy.stats", name)
    return _taking_distributions(found) if name in _TAKE_DISTRIBUTIONS else found
