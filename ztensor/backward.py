"""Each op's gradient kernel: `backward.op(dout, *arguments)` for `op(*arguments)`.

`dout` is the gradient of the op's result and broadcasts to its shape. The answer is one array for
an op with one operand and a tuple for several; `wrt=i` computes operand i's alone.
"""

from importlib import import_module as _import_module

from ._namespaces import export as _export

_export(__name__, globals())
del globals()["__all__"]  # which is not complete until zt.nn has loaded


def __dir__() -> list[str]:
    _import_module("ztensor.nn")
    return [*globals()]


def __getattr__(name: str) -> object:
    """The gradients of zt.nn's ops load with it."""
    if name == "__all__":
        return sorted(name for name in __dir__() if not name.startswith("_"))
    if name.startswith("_") or name not in __dir__():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals()[name]
