"""Tensor kernels and gradient kernels for which size zero is an ordinary size.

Ops such as `silu`, `log_gammaincc`, `sum` and `matrix_power` take array-likes and give NumPy
arrays. `backward` has their gradient kernels. `grad` and its relatives differentiate functions made
of them, and `tensor` makes arrays that record their history or live on a GPU.

>>> zt.grad(lambda x: zt.sum(zt.silu(x)))(np.zeros(2))
array([0.5, 0.5])
"""

from contextlib import suppress as _suppress
from importlib.util import find_spec as _find_spec

if _find_spec("ztensor._ztensor") is None:
    raise ImportError(
        f"ztensor was imported from its source folder, {__path__[0]}, which has not been built for "
        "this Python. Run `make build` in the checkout and use .venv/bin/python, or run "
        "`pip install .` there and import ztensor from another directory."
    )

from . import _docstrings, _ops, _ztensor, backward, cuda, linalg, testing
from ._compiler.program import Program, program
from ._config import show_config
from ._core.diagnostics import GradientWarning
from ._core.spec import Spec
from ._core.tensor import Tensor, from_dlpack, tensor
from ._core.tracking import no_grad
from ._ops import *  # noqa: F403
from ._transforms.custom import custom_vjp
from ._transforms.gradients import grad, hessian, jacobian, value_and_grad, vjp
from ._ztensor import get_num_threads, set_num_threads

from . import _legacy  # isort: skip

with _suppress(ImportError):  # threadpoolctl is optional
    from . import _threadpoolctl

__version__: str = _ztensor.version
__all__ = [
    "GradientWarning",
    "Program",
    "Spec",
    "Tensor",
    "backward",
    "cuda",
    "custom_vjp",
    "from_dlpack",
    "get_num_threads",
    "grad",
    "hessian",
    "jacobian",
    "linalg",
    "no_grad",
    "program",
    "set_num_threads",
    "show_config",
    "tensor",
    "testing",
    "value_and_grad",
    "vjp",
]
__all__ += _ops.__all__

# Pickles name these by their module, and must name no private one.
for _function in (
    custom_vjp,
    from_dlpack,
    grad,
    hessian,
    jacobian,
    no_grad,
    program,
    tensor,
    value_and_grad,
    vjp,
):
    _function.__module__ = __name__
