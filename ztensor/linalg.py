"""Linear algebra on matrices and on stacks of them, of any size from 0 x 0 up."""

from ._namespaces import export as _export

_export(__name__, globals(), "_composites")
