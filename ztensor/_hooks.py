"""Fills in the table through which the extension and `_core` reach the layers above them."""

from importlib import import_module
from typing import Any

from . import _ztensor
from ._core import dispatch, number, saving, views
from ._core.hooks import Hook, hooks
from ._core.tensor import Tensor
from ._interop import dlpack, foreign
from ._primitives import assignment, derivatives, indexing
from ._transforms import reverse


def _loading(name: str) -> Hook:
    """A hook that loads the answers to NumPy's functions on first use, to keep the import quick."""

    def load_and_call(*args: Any) -> Any:
        protocols = import_module("ztensor._interop.numpy_protocols")
        hooks.array_ufunc, hooks.array_function = protocols.call_ufunc, protocols.call_function
        return getattr(hooks, name)(*args)

    return load_and_call


hooks.tensor_type = Tensor
hooks.apply = dispatch.apply
hooks.foreign = foreign.apply_to_foreign
hooks.save = saving.save
hooks.link = views.link
hooks.refresh = views.refresh
hooks.as_number = number.as_number
hooks.index = indexing.index
hooks.assign = assignment.assign_into
hooks.from_parts = derivatives.from_parts
hooks.backward = reverse.accumulate
hooks.array_namespace = lambda: import_module("ztensor.array_api")
hooks.array_ufunc = _loading("array_ufunc")
hooks.array_function = _loading("array_function")
hooks.export_dlpack = dlpack.export

_ztensor.set_hooks(hooks)
