"""Discrete Fourier transforms along any axes, of any batch from an empty one up."""

from ._namespaces import export as _export

_export(__name__, globals(), "_composites")
