"""The layers and losses of neural networks, as functions with torch.nn.functional's signatures."""

from importlib import import_module as _import_module

from ._namespaces import export as _export

_export(__name__, globals())
_import_module("ztensor._nn")
