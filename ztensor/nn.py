"""The layers and losses of neural networks, as functions with torch.nn.functional's signatures."""

from importlib import import_module as _import_module

from ._compiler.replays import replaying as _replaying
from ._composites.composite import wrappers as _wrappers
from ._namespaces import export as _export

_export(__name__, globals())
_wrappers[__name__] = _replaying
_import_module("ztensor._nn")
