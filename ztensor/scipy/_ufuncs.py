"""ztensor's ops and formulas in the place of scipy.special's ufuncs."""

from collections.abc import Callable
from typing import Any

from .._composites.composite import as_op
from .._composites.special_functions import UFUNCS
from .._core.record import RECORDS
from .._interop.ufunc_adapters import has_override
from .._ztensor import tracers_in
from ._forwarding import from_scipy, has_scipy

Function = Callable[..., Any]


class Ufunc:
    """Calls an op. SciPy's ufunc of the same name supplies the rest.

    That is its attributes, such as `outer`, and on plain arrays the calls that the op refuses, such
    as those with complex numbers or `where=`.
    """

    def __init__(self, name: str, op: Function) -> None:
        self.__name__ = self.__qualname__ = name
        self.__module__, self.__doc__, self.__wrapped__ = "ztensor.scipy.special", op.__doc__, op

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.__wrapped__(*args, **kwargs)
        except TypeError:
            if tracers_in(args, kwargs) or not has_scipy():
                raise
        return from_scipy("scipy.special", self.__name__)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return from_scipy("scipy.special", f"{self.__name__}.{name}")

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<ztensor's {self.__name__}>"


def _op_for(name: str, formula: Function) -> Function:
    def named(*operands: Any) -> Any:
        return formula(*operands)

    named.__name__ = name
    on_arrays = as_op(named)

    def op(*operands: Any) -> Any:
        # A ufunc gives a pandas object for one, where a composite would give an ndarray.
        if not tracers_in(operands) and any(map(has_override, operands)) and has_scipy():
            return from_scipy("scipy.special", name)(*operands)
        return on_arrays(*operands)

    op.__name__, op.__doc__ = name, f"scipy.special.{name}, written in ztensor's ops."
    return op


def ufuncs() -> dict[str, Function]:
    """By SciPy's names. The logarithms of those that SciPy lacks are there too."""
    ops = {name: record.op for record in RECORDS for name in record.scipy}
    ops |= {name: _op_for(name, formula) for name, formula in UFUNCS.items()}
    logarithms = {f"log_{name}" for name in ops}
    own = {r.key: r.op for r in RECORDS if r.key in logarithms}
    return own | {name: Ufunc(name, op) for name, op in ops.items()}
