"""Where the extension sends a call with an argument of a type that it does not know."""

import functools
import inspect
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.dispatch import sparse_rule
from .._core.reading import as_ndarray, check_readable, is_frame, is_masked_array
from .ufunc_adapters import UfuncAdapter, has_override, is_constant


@functools.cache
def _names_in(op: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(op).parameters)


def _is_elementwise(op: Any, operand_count: int) -> bool:
    """The gradient of an op on several operands is not: it sums over their broadcast axes."""
    is_summed = op.__module__ == "ztensor.backward" and operand_count > 2
    return op is zt.astype or (op._is_elementwise and not is_summed)


def _is_foreign(x: Any) -> bool:
    return has_override(x) or (isinstance(x, np.ndarray) and type(x) is not np.ndarray)


def _keeps_types(operands: tuple[Any, ...], out: Any, label: str) -> bool:
    if out is None:
        return any(map(_is_foreign, operands))
    if sum(map(has_override, operands)) > 1 and not has_override(out):
        raise TypeError(
            f"{label}: out= cannot take operands that their own library must align; "
            "leave it out, or pass plain arrays"
        )
    return is_masked_array(out) or (isinstance(out, np.ndarray) and has_override(out))


def _hides_complex(x: Any, label: str, name: str) -> bool:
    """The extension chooses an op's complex version by NumPy's dtypes, before it reads anything."""
    has_dtype = isinstance(getattr(x, "dtype", None), np.dtype)
    if has_dtype or is_constant(x) or isinstance(x, list | tuple):
        return False
    return as_ndarray(x, label, name).dtype.kind == "c"


def _with_frames_read(op: Any, label: str, operands: Any, parameters: Any, out: Any) -> Any:
    """The extension would leave a DataFrame to NumPy, which cannot read every one as numbers."""
    if not any(map(is_frame, trees.leaves_of([operands, parameters]))):
        return NotImplemented
    operands, parameters = trees.map_leaves(
        lambda x: as_ndarray(x, label, "a frame") if is_frame(x) else x, (operands, parameters)
    )
    return op(*operands, **parameters, **{} if out is None else {"out": out})


def apply_to_foreign(op: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
    """The op's result, or NotImplemented if every argument can be read as a plain array."""
    if rule := sparse_rule(op, operands):
        return rule(op, *operands, **parameters)
    label = f"{op.__module__}.{op.__name__}".removeprefix("ztensor.")
    named = dict(zip(_names_in(op), operands, strict=False))
    out = parameters.pop("out", None)
    for name, value in parameters.items():
        check_readable(value, label, name)
    if not (_is_elementwise(op, len(operands)) and _keeps_types(operands, out, label)):
        for name, operand in named.items():
            check_readable(operand, label, name)
        if any(_hides_complex(x, label, name) for name, x in named.items()):
            read = (x if is_constant(x) else as_ndarray(x, label, k) for k, x in named.items())
            return op(*read, **parameters, **{} if out is None else {"out": out})
        return _with_frames_read(op, label, operands, parameters, out)

    if "dout" in named and getattr(getattr(operands[1], "dtype", None), "kind", "f") in "biu":
        return None
    keeps = _is_foreign if not is_masked_array(out) else is_masked_array
    inputs = [
        x if keeps(x) else as_ndarray(x, label, name)
        for name, x in named.items()
        if not is_constant(x)
    ]
    ufunc = UfuncAdapter(op, operands, parameters)
    if any(map(has_override, [*inputs, out])):
        return ufunc.offer_to_overrides(inputs, out)
    if any(map(is_masked_array, [*inputs, out])):
        return ufunc.call_on_masked(inputs, out)
    return ufunc.call_on_subclasses(inputs)
