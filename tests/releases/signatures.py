"""The public names and signatures as plain data, and the changes to them that break a caller."""

import importlib
import inspect

import ztensor as zt

MODULES = {"zt": zt} | {
    f"zt.{name}": getattr(zt, name)
    for name in ("backward", "fft", "linalg", "nn", "cuda", "testing")
}
CLASSES = {f"zt.{kind.__name__}": kind for kind in (zt.Tensor, zt.Spec, zt.Program)}

_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHERS = """lt le gt ge eq ne neg pos abs invert len iter contains getitem call bool int float
index format array_ufunc array_function dlpack_device"""
# Python and NumPy call these by position, so only their presence matters.
_OPERATORS = {
    *(f"__{side}{name}__" for name in _BINARY.split() for side in ("", "r", "i")),
    *(f"__{name}__" for name in _OTHERS.split()),
}
_PROTOCOLS = {"__array__", "__dlpack__"}

_POSITIONAL = ("positional_only", "positional_or_keyword")


def _parameters(function):
    return [
        {"name": p.name, "kind": p.kind.name.lower()}
        | ({} if p.default is p.empty else {"default": repr(p.default)})
        for p in inspect.signature(function).parameters.values()
    ]


def describe(item):
    if inspect.ismodule(item):
        return {"kind": "module"}
    if not callable(item):
        return {"kind": "value"}
    is_exception = inspect.isclass(item) and issubclass(item, Exception)
    if is_exception or item in (zt.Tensor, zt.Program):  # whose constructors only refuse
        return {"kind": "callable"}
    return {"kind": "callable", "parameters": _parameters(item)}


def _describe_member(name, member):
    if not callable(member):
        is_writable = getattr(member, "fset", None) is not None
        return {"kind": "property"} | ({"is_writable": True} if is_writable else {})
    if name in _OPERATORS:
        return {"kind": "callable"}
    parameters = _parameters(member)[1:]
    # Such a method hands its arguments to a function, and has no signature of its own.
    if [p["kind"] for p in parameters] == ["var_positional", "var_keyword"]:
        return {"kind": "callable"}
    return {"kind": "callable", "parameters": parameters}


def public_interface():
    found = {"zt.__version__": describe(zt.__version__)}
    for prefix, module in MODULES.items():
        for name in sorted(module.__all__):
            found[f"{prefix}.{name}"] = describe(getattr(module, name))
    # Their signatures are SciPy's.
    for prefix in ("scipy.linalg", "scipy.signal", "scipy.special", "scipy.stats"):
        for name in sorted(importlib.import_module(f"ztensor.{prefix}").__all__):
            found[f"zt.{prefix}.{name}"] = {"kind": "name"}
    for prefix, kind in CLASSES.items():
        for name in dir(kind):
            member = getattr(kind, name)
            is_public = not name.startswith("_") or name in _OPERATORS | _PROTOCOLS
            if is_public and member is not getattr(object, name, None):
                found[f"{prefix}.{name}"] = _describe_member(name, member)
    return found


def breaking_changes(old, new):
    """Yields each way in which `new` fails a caller of `old`."""
    if old["kind"] != new["kind"]:
        yield f"the {old['kind']} is now a {new['kind']}"
    elif old.get("is_writable") and not new.get("is_writable"):
        yield "it can no longer be assigned to"
    elif "parameters" in old and "parameters" not in new:
        yield "its signature is gone"
    elif "parameters" in old:
        yield from _parameter_changes(old["parameters"], new["parameters"])


def _parameter_changes(old, new):
    def by_name(parameters):
        return {p["kind" if p["kind"].startswith("var_") else "name"]: p for p in parameters}

    old, new = by_name(old), by_name(new)
    for place, (name, was) in enumerate(old.items()):
        if (now := new.get(name)) is None:
            yield f"{name} is gone"
            continue
        if now["kind"] not in (was["kind"], "positional_or_keyword"):
            yield f"{name} is now {now['kind']}"
        if was["kind"] in (*_POSITIONAL, "var_positional") and list(new).index(name) != place:
            yield f"{name} has moved"
        if "default" in was and now.get("default") != was["default"]:
            yield f"the default of {name} is no longer {was['default']}"
    for name, now in new.items():
        if name not in old and "default" not in now and not now["kind"].startswith("var_"):
            yield f"{name} is new and required"
