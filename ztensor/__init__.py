"""Tensor kernels and gradient kernels for which size zero is an ordinary size.

Ops such as `silu`, `log_gammaincc`, `sum` and `matrix_power` take array-likes and give NumPy
arrays. `backward` has their gradient kernels. `grad` and its relatives differentiate functions made
of them, and `tensor` makes arrays that record their history or live on a GPU.

>>> zt.grad(lambda x: zt.sum(zt.silu(x)))(np.zeros(2))
array([0.5, 0.5])
"""

import typing as _typing
from contextlib import suppress as _suppress
from importlib.util import find_spec as _find_spec

if _find_spec("ztensor._ztensor") is None:
    raise ImportError(
        f"ztensor was imported from its source folder, {__path__[0]}, which has not been built for "
        "this Python. Run `make build` in the checkout and use .venv/bin/python, or run "
        "`pip install .` there and import ztensor from another directory."
    )

from . import _former_modules, _hooks, _namespaces, _ops, _ztensor, backward, cuda, fft, linalg
from ._config import show_config
from ._core.diagnostics import GradientWarning
from ._core.spec import Spec
from ._core.tensor import Tensor, tensor
from ._core.tracking import no_grad, stop_gradient
from ._interop.dlpack import from_dlpack
from ._ztensor import get_num_threads, set_num_threads

with _suppress(ImportError):  # threadpoolctl is optional
    from . import _threadpoolctl

__version__: str = _ztensor.version
__all__ = [
    "GradientWarning",
    "Program",
    "Spec",
    "Tensor",
    "backward",
    "checkpoint",
    "cuda",
    "custom_jvp",
    "custom_vjp",
    "fft",
    "from_dlpack",
    "get_num_threads",
    "grad",
    "hessian",
    "hvp",
    "jacfwd",
    "jacobian",
    "jacrev",
    "jit",
    "jvp",
    "linalg",
    "no_grad",
    "program",
    "scan",
    "set_num_threads",
    "show_config",
    "stop_gradient",
    "tensor",
    "testing",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]

_namespaces.publish_functions(GradientWarning, Spec, Tensor, from_dlpack, no_grad, show_config)
_namespaces.publish_functions(get_num_threads, set_num_threads, stop_gradient, tensor)

# The rest loads on first use. A type checker would take any misspelt name for `__getattr__`'s.
if _typing.TYPE_CHECKING:
    from . import array_api as array_api
    from . import nn as nn
    from . import numpy as numpy
    from . import scipy as scipy
    from . import testing
    from ._compiler.jit import jit
    from ._compiler.loops import scan, while_loop
    from ._compiler.program import Program, program
    from ._ops import *  # noqa: F403
    from ._transforms.checkpoint import checkpoint
    from ._transforms.custom import custom_jvp, custom_vjp
    from ._transforms.gradients import grad, hvp, jvp, value_and_grad, vjp
    from ._transforms.jacobians import hessian, jacfwd, jacobian, jacrev
    from ._transforms.vmap import vmap

    __all__ += _ops.__all__
else:
    _NOT_OPS = globals().pop("__all__")  # which is not complete without the composites
    # These are not in `__all__`, where they would replace a user's numpy or nn.
    _NAMESPACES = ("array_api", "nn", "numpy", "scipy")

    _namespaces.export(__name__, globals(), "_composites")
    _find_op = globals()["__getattr__"]

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return _NOT_OPS + _ops.__all__
        if name in (*_NAMESPACES, "testing"):
            return _namespaces.load(name)
        for layer in ("_transforms", "_compiler") if name in _NOT_OPS else ():
            _namespaces.load(layer)
            if name in globals():
                return globals()[name]
        return _find_op(name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_NAMESPACES, *_NOT_OPS, *_ops.__all__, "__all__"})
