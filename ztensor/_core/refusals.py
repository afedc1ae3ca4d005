"""Names the user's call that wanted a Tensor's data, and what to write instead.

NumPy's `__array__` and Python's `__float__` are not told who is asking, so this reads the stack.
"""

import dis
import sys
from types import FrameType

from .diagnostics import package_of

_LIBRARIES = ("ztensor", "numpy", "scipy", "pandas", "xarray")

_ADVICE_BY_MODULE = {
    "scipy.stats": "write the density out with np.log, zt.lgamma, zt.log_gammaincc and other ops",
    "scipy.linalg": "use np.linalg's solve, inv, det, slogdet, cholesky and matrix_power",
    "scipy.special": "use ztensor's own polygamma, logsumexp, softmax and log_softmax",
    "scipy": "write it with ztensor's ops or zt.custom_vjp",
    "pandas": "take the pandas object's values first, as in `frame.to_numpy() @ tensor`",
    "xarray": "take the xarray object's values first, with .values",
}


def _expression_in(frame: FrameType) -> str:
    """The dotted name that the frame is calling, or its operator, or "" if there is neither."""
    done = [i for i in dis.get_instructions(frame.f_code) if i.offset <= frame.f_lasti]
    last = done[-1]
    if last.opname in ("STORE_SUBSCR", "STORE_SLICE"):
        return "[]="
    if last.opname == "BINARY_SUBSCR":
        return "[]"
    if last.opname == "BINARY_OP":
        return last.argrepr

    def start_of(instruction: dis.Instruction) -> tuple[int | None, int | None]:
        place = instruction.positions or dis.Positions()
        return place.lineno, place.col_offset

    # The loads of `a.b.c` start where `a.b.c(x)` does, and those of its arguments do not.
    is_call = "CALL" in last.opname and None not in start_of(last)
    loads = (i for i in done if is_call and "LOAD" in i.opname and start_of(i) == start_of(last))
    return ".".join(i.argval if isinstance(i.argval, str) else "_" for i in loads)


def refused_call(action: str, advice: str) -> tuple[str, str]:
    """The same two in the user's terms, where the request came through a call that we know."""
    frame, module = sys._getframe(), ""
    while frame.f_back and package_of(frame) in _LIBRARIES:
        if package_of(frame) in _ADVICE_BY_MODULE:
            module = frame.f_globals["__name__"]
        frame = frame.f_back
    expression = _expression_in(frame)
    is_call = expression[:1].isidentifier()
    for prefix, remedy in _ADVICE_BY_MODULE.items():
        if module.startswith(prefix):
            what = f"{expression}()" if is_call else f"`{expression}`" if expression else "a call"
            return f"{what} of {prefix}", remedy
    if expression == "[]=":
        return (
            "`array[key] = tensor`",
            "assign into zt.tensor(array) or zt.zeros_like(tensor), or use zt.where",
        )
    if expression == "[]" and "ndarray" in action:
        return "`array[tensor]`", "write zt.take(array, tensor, axis=0)"
    if is_call and expression.endswith(".dot"):
        return f"{expression}()", "write `X @ tensor` or np.dot(X, tensor) for X.dot(tensor)"
    if is_call and action in ("conversion to an ndarray", "float()") and expression != "float":
        return f"{action} in {expression}()", advice
    return action, advice
