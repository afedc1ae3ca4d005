"""Spreads the extension's ops over the public modules."""

from typing import Any

from ._ztensor import namespaces


def export(namespace: str, scope: dict[str, Any]) -> None:
    public = {name: op for name, op in namespaces[namespace].items() if not name.startswith("_")}
    scope.update(public, __all__=sorted(public))
