"""Completes the ops' docstrings. A binding gives its op's formula and behaviour at size zero."""

from .._ztensor import namespaces
from .examples import EXAMPLES
from .gradients import FORMULAS, NOTES


def _append(module: str, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        namespaces[module][name].__doc__ += "\n\n" + text.strip("\n")


def _indented(formulas: str) -> str:
    return "    " + formulas.replace("; ", "\n    ")


_append("ztensor.backward", {name: _indented(text) for name, text in FORMULAS.items()})
_append("ztensor.backward", NOTES)
for _module, _texts in EXAMPLES.items():
    _append(_module, _texts)

_pair = namespaces["ztensor.linalg"]["SlogdetResult"]
_pair.__doc__ = "What `slogdet` gives: det(x) = sign * exp(logabsdet). For 0 x 0 it is (1, 0)."
