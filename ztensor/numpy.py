"""NumPy, with arrays that can hold what a transform follows: `import ztensor.numpy as np`.

Every name is NumPy's own, except for the functions that make arrays, which no protocol of NumPy's
can reach. Under a transform or a trace those give Tensors. Outside one they are NumPy's too, unless
they are given a tracked Tensor.

>>> import ztensor.numpy as np
>>> def f(x):
...     out = np.zeros(3)
...     out[1:] = np.array([x, x * x])
...     return out
>>> f(3.0), zt.jacobian(f)(3.0)
(array([0., 3., 9.]), array([0., 1., 6.]))
"""

import sys as _sys
import typing as _typing

import numpy as _numpy

if _typing.TYPE_CHECKING:
    from numpy import *  # noqa: F403
else:
    from ._interop.numpy_creators import CREATORS as _CREATORS

    __all__ = [*_numpy.__all__]
    globals().update({name: x for name, x in vars(_numpy).items() if name in __all__}, **_CREATORS)

    def __getattr__(name: str) -> object:
        """The submodules that NumPy loads on first use, and its advice on names that are gone."""
        if name == "__path__":  # with which Python would load NumPy's modules a second time
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_numpy, name)

    def __dir__() -> list[str]:
        return dir(_numpy)


# For `import ztensor.numpy.random` and `from ztensor.numpy.linalg import solve`.
_sys.modules.update(
    {f"{__name__}.{name}": getattr(_numpy, name) for name in ("fft", "linalg", "random")}
)
