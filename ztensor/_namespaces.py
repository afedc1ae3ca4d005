"""Spreads the ops over the public modules."""

import bisect
from collections.abc import Callable
from typing import Any

from ._ztensor import namespaces

_scopes: dict[str, dict[str, Any]] = {}


def export(namespace: str, scope: dict[str, Any]) -> None:
    """Fills a module with the extension's ops, if it has any there."""
    ops = namespaces.setdefault(namespace, {})
    public = {name: op for name, op in ops.items() if not name.startswith("_")}
    scope.update(public, __all__=sorted(public))
    _scopes[namespace] = scope


def publish(namespace: str, op: Any) -> None:
    """Adds one that is written in Python."""
    name, scope = op.__name__, _scopes[namespace]
    namespaces[namespace][name] = op
    if not name.startswith("_"):
        if name not in scope and "__all__" in scope:
            bisect.insort(scope["__all__"], name)
        scope[name] = op


def public_tuple(namespace: str) -> Callable[[Any], Any]:
    """Pickles name a result's class by its module, which must not be a private one."""

    def declare(kind: Any) -> Any:
        kind.__module__ = namespace
        publish(namespace, kind)
        return kind

    return declare
