"""Names the user's call that wanted a Tensor's data, and what to write instead.

NumPy's `__array__` and Python's `__float__` are not told who is asking, so this reads the stack.
"""

import dis
import sys
from types import FrameType

from .diagnostics import package_of

_LIBRARIES = ("ztensor", "numpy", "scipy", "pandas", "xarray")

_ADVICE_BY_MODULE = {
    "scipy.stats": "use ztensor.scipy.stats for a distribution's density, tails or quantiles",
    "scipy.linalg": "use np.linalg, or a function in ztensor.scipy.linalg.__all__",
    "scipy.signal": "use a function in ztensor.scipy.signal.__all__",
    "scipy.special": "use a function in ztensor.scipy.special.__all__",
    "scipy.sparse": "write zt.matmul(matrix, tensor); no other op takes a sparse matrix",
    "scipy": "write it with ztensor's ops or zt.custom_vjp",
    "pandas": "take the pandas object's values first, as in `frame.to_numpy() @ tensor`",
    "xarray": "take the xarray object's values first, with .values",
    "numpy.ma": "take the masked array's values first, with .filled(value) or .compressed()",
}


def _advised_module_of(frame: FrameType) -> str:
    path = frame.f_globals["__name__"] + "."
    return next((module for module in _ADVICE_BY_MODULE if path.startswith(module + ".")), "")


def is_asked_by_sparse_product() -> bool:
    """Whether SciPy's `matrix @ x` is what calls the `__array__` that calls this.

    It leaves the product to `x.__rmatmul__` only if NumPy makes one object of x.
    """
    frame = sys._getframe(1).f_back
    return bool(
        frame and frame.f_code.co_name == "_matmul_dispatch" and package_of(frame) == "scipy"
    )


def _is_subscript(step: dis.Instruction) -> bool:
    """From Python 3.14 on it is one of the binary operators."""
    is_operator = step.opname == "BINARY_OP" and step.argrepr == "[]"
    return is_operator or step.opname in ("BINARY_SUBSCR", "BINARY_SLICE")


def _text_of(step: dis.Instruction) -> str:
    if "LOAD" in step.opname:
        return f".{step.argval}" if isinstance(step.argval, str) else "._"
    if step.opname in ("CALL", "CALL_KW", "CALL_FUNCTION_EX"):
        return "(...)"
    return "[...]" if _is_subscript(step) else ""


def _expression_in(frame: FrameType) -> str:
    """The dotted name that the frame is calling, or its operator, or "" if there is neither."""
    done = [i for i in dis.get_instructions(frame.f_code) if i.offset <= frame.f_lasti]
    last = done[-1]
    if last.opname in ("STORE_SUBSCR", "STORE_SLICE"):
        return "[]="
    if _is_subscript(last):
        return "[]"
    if last.opname == "BINARY_OP":
        return last.argrepr

    def start_of(instruction: dis.Instruction) -> tuple[int | None, int | None]:
        place = instruction.positions or dis.Positions()
        return place.lineno, place.col_offset

    # The steps of `a.b(x).c` start where `a.b(x).c(y)` does, and those of its arguments do not.
    is_call = "CALL" in last.opname and None not in start_of(last)
    steps = (i for i in done[:-1] if is_call and start_of(i) == start_of(last))
    return "".join(map(_text_of, steps)).removeprefix(".")


def refused_call(action: str, advice: str) -> tuple[str, str]:
    """The same two in the user's terms, where the request came through a call that we know."""
    frame, module, is_concatenator = sys._getframe(), "", False
    while frame.f_back and package_of(frame) in _LIBRARIES:
        is_concatenator |= frame.f_code.co_qualname == "AxisConcatenator.__getitem__"
        module = _advised_module_of(frame) or module
        frame = frame.f_back
    expression = _expression_in(frame)
    is_call = expression[:1].isidentifier()
    if module:
        what = f"{expression}()" if is_call else f"`{expression}`" if expression else "a call"
        return f"{what} of {module}", _ADVICE_BY_MODULE[module]
    if is_concatenator:
        return (
            "`np.r_[...]` or `np.c_[...]`",
            "import ztensor.numpy as np, or write np.hstack or np.column_stack",
        )
    if expression == "[]=":
        return (
            "`array[key] = tensor`",
            "make the array with ztensor.numpy, zt.tensor or zt.zeros_like, or use zt.where",
        )
    if expression == "[]" and "ndarray" in action:
        return "`array[tensor]`", "write zt.take(array, tensor, axis=0)"
    if is_call and expression.endswith(".dot") and expression not in ("np.dot", "numpy.dot"):
        return f"{expression}()", "write `X @ tensor` or np.dot(X, tensor) for X.dot(tensor)"
    if is_call and action in ("conversion to an ndarray", "float()") and expression != "float":
        return f"{action} in {expression}()", advice
    return action, advice
