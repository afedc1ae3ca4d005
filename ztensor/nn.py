"""The layers and losses of neural networks, as functions with torch.nn.functional's signatures."""

from . import _compiler, _composites  # noqa: F401 (see _namespaces.py)
from ._compiler.replays import replaying as _replaying
from ._composites.composite import wrappers as _wrappers
from ._namespaces import export as _export
from ._namespaces import load as _load

_export(__name__, globals(), "_nn")
_wrappers[__name__] = _replaying
_load("_nn")
