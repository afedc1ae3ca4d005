"""Keeps the pickles of release 0.1.0 loading. They name private modules that are gone.

`_former_modules.py` stands in for those, and loads this one when a pickle asks for a name.
"""

import functools
from typing import Any

from . import _compiler  # noqa: F401 (see _namespaces.py)
from ._compiler.graph import Node, Routine
from ._compiler.program import program, traced
from ._core import trees
from ._core.abstract import Variable, as_integer, length_of
from ._core.saving import placeholder
from ._core.tensor import Tensor, tensor
from ._core.tracking import no_grad
from ._interop.dlpack import from_dlpack
from ._primitives.arithmetic import add_gradient
from ._primitives.indexing import embed, view
from ._primitives.markers import without_derivative
from ._transforms.calls import Transformed
from ._transforms.custom import custom_vjp
from ._transforms.gradients import grad, value_and_grad, vjp
from ._transforms.jacobians import hessian, jacobian

_TRANSFORMS = {f.__name__: f for f in (grad, value_and_grad, jacobian, hessian, vjp)}


class _Transformed(Transformed):
    """Its state also named the function that finished a call, which its name makes needless."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        name, f = state["_name"], state["__wrapped__"]
        if name == "hessian" and state["_finish"] == "jacobians":  # of a gradient named hessian
            f = f.__wrapped__
        vars(self).update(vars(_TRANSFORMS[name](f, state["_argnums"])))


class _Recording:
    inputs: tuple[Variable, ...]
    constants: dict[Variable, Any]
    steps: list[Node]
    result: Any


def _replay(recording: _Recording, *args: Any) -> Any:
    values = recording.constants | dict(zip(recording.inputs, trees.leaves_of(args), strict=True))
    Routine(recording.steps, trees.leaves_of(recording.result)).run(values)
    # The graph does not say where the function called `detach` or used a rule of its own.
    reason = "a Program that ztensor 0.1.0 pickled cannot be differentiated; trace it again"
    mark = functools.partial(without_derivative, reason=reason)
    return trees.map_leaves(
        lambda y: values[y] if y.is_number else mark(values[y]), recording.result
    )


class _Call:
    gradient = "gradient"


NAMES: dict[str, Any] = {
    **_TRANSFORMS,
    "ArrayLike": Tensor,
    "Recording": _Recording,
    "Slot": Variable,
    "Step": Node,
    "Tensor": Tensor,
    "_Call": _Call,
    "_Transformed": _Transformed,
    "_jacobians": "jacobians",
    "_replay": _replay,
    "_traced": traced,
    "_value_and_gradient": "value and gradient",
    "add_gradient": add_gradient,
    "as_integer": as_integer,
    "custom_vjp": custom_vjp,
    "embed": embed,
    "from_dlpack": from_dlpack,
    "length_of": length_of,
    "no_grad": no_grad,
    "program": program,
    "stand_in": placeholder,
    "tensor": tensor,
    "view": view,
}
