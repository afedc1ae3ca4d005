"""The ops of the top-level namespace."""

from ._namespaces import export as _export

_export("ztensor", globals(), "_composites")
