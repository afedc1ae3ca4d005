"""The form in which a Program is pickled: plain data, which names nothing private.

A value is a string such as "%3". The arguments' leaves are numbered first. A step is
`(op, operands, parameters, results)`, where `op` is a key of `_OPS`. Loading calls the steps in a
new trace, so no plan is stored. A key, once released, keeps its meaning.
"""

import itertools
import operator
from typing import Any

from .._core import trees
from .._core.saving import add_gradient, stand_in
from .._primitives import indexing as _indexing
from .._primitives.checks import compare_lengths
from .._transforms.singularities import check_zeros
from .._ztensor import namespaces
from .graph import Recording, Slot, replaced
from .tracing import as_integer, length_of

# Version 1 was the pickle of the private classes, which has no number in it.
VERSION = 2

_ON_NUMBERS = "add sub mul truediv floordiv mod pow abs lt le gt ge eq ne"

_OPS: dict[str, Any] = {
    **{
        f"{module}.{name}".removeprefix("ztensor."): op
        for module, ops in namespaces.items()
        for name, op in ops.items()
        if op.__name__ == name
    },
    **{f"operator.{name}": getattr(operator, name) for name in _ON_NUMBERS.split()},
    "operator.index": as_integer,
    "index": _indexing.view,
    "backward.index": _indexing.embed,
    "length": length_of,
    "placeholder": stand_in,
    "backward.add_or_pass": add_gradient,
    "check.lengths": compare_lengths,
    "check.zeros": check_zeros,
}
_KEYS = {op: key for key, op in _OPS.items()}


def stored(recording: Recording) -> dict[str, Any]:
    results = (slot for step in recording.steps for slot in step.writes)
    slots = itertools.chain(recording.inputs, recording.constants, results)
    names = {slot: f"%{k}" for k, slot in enumerate(slots)}
    steps = [
        (_KEYS[step.op], *replaced(Slot, names.get, (step.operands, step.parameters, step.writes)))
        for step in recording.steps
    ]
    return {
        "version": VERSION,
        "constants": {names[slot]: value for slot, value in recording.constants.items()},
        "steps": steps,
        "result": replaced(Slot, names.get, recording.result),
    }


def check_version(state: dict[str, Any]) -> None:
    if state["version"] > VERSION:
        raise ValueError(
            f"this Program was pickled in format {state['version']}, and this ztensor reads up to "
            f"{VERSION}; upgrade ztensor"
        )


def replay(state: dict[str, Any], *args: Any) -> Any:
    values = state["constants"] | {f"%{k}": x for k, x in enumerate(trees.leaves_of(args))}

    def filled(tree: Any) -> Any:
        return replaced(str, lambda text: values.get(text, text), tree)

    for op, operands, parameters, results in state["steps"]:
        result = _OPS[op](*filled(operands), **filled(parameters))
        values.update(zip(results, trees.leaves_of(result), strict=True))
    return filled(state["result"])
