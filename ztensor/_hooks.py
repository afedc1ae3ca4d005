"""Fills in the table through which the extension and `_core` reach the layers above them."""

from typing import Any

from . import _ztensor
from ._core import dispatch, number, saving, views
from ._core.hooks import hooks
from ._core.tensor import Tensor
from ._interop import dlpack, foreign
from ._namespaces import load


def _on_first_use(hook: str, module: str, name: str) -> None:
    """Has the hook load a function of a module, which then takes its place."""

    def load_and_call(*args: Any) -> Any:
        load("_transforms")
        function = getattr(load(module), name)
        setattr(hooks, hook, function)
        return function(*args)

    setattr(hooks, hook, load_and_call)


hooks.tensor_type = Tensor
hooks.apply = dispatch.apply
hooks.foreign = foreign.apply_to_foreign
hooks.save = saving.save
hooks.link = views.link
hooks.refresh = views.refresh
hooks.load = load
hooks.as_number = number.as_number
hooks.array_namespace = lambda: load("array_api")
hooks.export_dlpack = dlpack.export
_on_first_use("index", "_primitives.indexing", "index")
_on_first_use("assign", "_primitives.assignment", "assign_into")
_on_first_use("from_parts", "_primitives.derivatives", "from_parts")
_on_first_use("backward", "_transforms.reverse", "accumulate")
_on_first_use("array_ufunc", "_interop.numpy_protocols", "call_ufunc")
_on_first_use("array_function", "_interop.numpy_protocols", "call_function")

_ztensor.set_hooks(hooks)
