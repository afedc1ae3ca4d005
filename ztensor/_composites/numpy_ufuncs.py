"""SciPy's ufuncs that take several ops. Those that are one op are in its record."""

from . import special_functions
from .precision import Function

# By name, since SciPy need not be installed.
SCIPY: dict[str, Function] = {
    **special_functions.UFUNCS,
}
