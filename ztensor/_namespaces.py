"""Spreads the ops over the public modules, and loads the layers that hold them on first use.

A package that loads on first use must be imported before any of its modules. Python locks a module
before its package, which can deadlock with a thread that is importing the package. `load` sees to
that, and a public module such as `nn.py` begins with `from . import _composites`.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ._ztensor import namespaces

_scopes: list[tuple[str, dict[str, Any]]] = []


def load(path: str) -> Any:
    """Imports a module of ztensor's, or waits for the thread that is importing it."""
    import_module(f"ztensor.{path.partition('.')[0]}")
    return import_module(f"ztensor.{path}")


def _public_ops(namespace: str) -> dict[str, Any]:
    return {name: op for name, op in namespaces[namespace].copy().items() if name[0] != "_"}


def export(namespace: str, scope: dict[str, Any], *layers: str) -> None:
    """Fills a module with the extension's ops. Any other name is looked for in these layers."""
    ops = namespaces.setdefault(namespace, {})

    def all_names() -> list[str]:
        for layer in layers:
            load(layer)
        return sorted(_public_ops(namespace))

    def find(name: str) -> Any:
        if name == "__all__":
            return all_names()
        for layer in () if name.startswith("_") else layers:
            load(layer)
            if name in ops:
                return ops[name]
        raise AttributeError(f"module {scope['__name__']!r} has no attribute {name!r}")

    scope.update(_public_ops(namespace))
    scope.update(__getattr__=find, __dir__=lambda: [*{*all_names(), *scope, "__all__"}])
    _scopes.append((namespace, scope))


def publish(namespace: str, op: Any) -> None:
    """Adds one that is written in Python."""
    namespaces.setdefault(namespace, {})[op.__name__] = op


def fill_modules() -> None:
    """Ends a layer's import. Until then another thread finds none of its ops, and so waits."""
    for namespace, scope in _scopes:
        for name, op in _public_ops(namespace).items():
            scope.setdefault(name, op)


def public_tuple(namespace: str) -> Callable[[Any], Any]:
    """Pickles name a result's class by its module, which must not be a private one."""

    def declare(kind: Any) -> Any:
        kind.__module__ = namespace
        publish(namespace, kind)
        return kind

    return declare


def publish_functions(*functions: Any) -> None:
    """Puts functions and classes that are not ops into `ztensor`, where pickles then name them."""
    for function in functions:
        function.__module__ = "ztensor"
        vars(sys.modules["ztensor"]).setdefault(function.__name__, function)
