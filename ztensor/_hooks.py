"""Fills in the table through which the extension and `_core` reach the layers above them."""

from importlib import import_module

from . import _ztensor
from ._core import dispatch, number, saving, views
from ._core.hooks import hooks
from ._core.tensor import Tensor
from ._interop import dlpack, foreign, numpy_protocols
from ._primitives import assignment, indexing
from ._transforms import reverse

hooks.tensor_type = Tensor
hooks.apply = dispatch.apply
hooks.foreign = foreign.apply_to_foreign
hooks.save = saving.save
hooks.link = views.link
hooks.refresh = views.refresh
hooks.as_number = number.as_number
hooks.index = indexing.index
hooks.assign = assignment.assign_into
hooks.backward = reverse.accumulate
hooks.array_ufunc = numpy_protocols.call_ufunc
hooks.array_function = numpy_protocols.call_function
hooks.array_namespace = lambda: import_module("ztensor.array_api")
hooks.export_dlpack = dlpack.export

_ztensor.set_hooks(hooks)
