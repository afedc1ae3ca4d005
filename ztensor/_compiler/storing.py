"""The form in which a Program is pickled: plain data, which names nothing private.

A value is a string such as "%3". The arguments' leaves are numbered first. A step is
`(op, operands, parameters, results, is_tracked)`, where `op` is the key in an op's record. Loading
calls the steps in a new trace, so no plan is stored. The body of a loop is a string such as "@0",
under which "bodies" has it in the same form, with the shape and dtype of each input.
"""

import functools
import itertools
import operator
from typing import Any

from .._core import trees
from .._core.abstract import Variable
from .._core.record import RECORDS
from .._core.tracking import tracking
from .._namespaces import load
from .bodies import traced_body
from .graph import Graph, Node
from .tracing import traced_through

# Version 1 was the pickle of the private classes, which has no number in it.
VERSION = 2

_ON_NUMBERS = "add sub mul truediv floordiv mod pow abs neg lt le gt ge eq ne"


@functools.cache
def _op(key: str) -> Any:
    on_numbers = {f"operator.{name}": getattr(operator, name) for name in _ON_NUMBERS.split()}
    if key in on_numbers:
        return on_numbers[key]
    for layer in ("_composites", "nn"):  # whose ops get their records on first use
        if all(record.key != key for record in RECORDS):
            load(layer)
    return {record.key: record.op for record in RECORDS}[key]


def _parameters_of(node: Node) -> dict[str, Any]:
    if node.op is not traced_through:
        return node.parameters
    # A user's op may not pickle, and its forward pass is in the graph anyway.
    record = node.parameters["op"]._record
    if not record.key:
        return {"op": record.name, "options": {}}
    return {"key": record.key, "options": node.parameters["options"]}


def stored(graph: Graph, structure: Any) -> dict[str, Any]:
    results = (y for node in graph.nodes for y in node.writes)
    variables = itertools.chain(graph.inputs, graph.constants, results)
    names = {x: f"%{k}" for k, x in enumerate(variables)}
    bodies: dict[Graph, str] = {}

    def name_of(x: Variable | Graph) -> str:
        return names[x] if isinstance(x, Variable) else bodies.setdefault(x, f"@{len(bodies)}")

    steps = [
        (
            node.record.key if node.record else f"operator.{node.op.__name__}",
            *trees.replaced(
                Variable | Graph, name_of, (node.operands, _parameters_of(node), node.writes)
            ),
            node.is_tracked,
        )
        for node in graph.nodes
    ]
    return {
        "version": VERSION,
        "constants": {names[x]: value for x, value in graph.constants.items()},
        "steps": steps,
        "result": trees.with_leaves(structure, map(names.get, graph.outputs)),
        "bodies": {name: _stored_body(body) for body, name in bodies.items()},
    }


def _stored_body(body: Graph) -> dict[str, Any]:
    inputs = [(x.shape, x.dtype, x.is_number) for x in body.inputs]
    return stored(body, [0] * len(body.outputs)) | {"inputs": inputs}


def _loaded_body(state: dict[str, Any]) -> Graph:
    inputs = [Variable(*fields) for fields in state["inputs"]]
    return traced_body(functools.partial(replay, state), inputs, "scan").graph


def check_version(state: dict[str, Any]) -> None:
    if state["version"] > VERSION:
        raise ValueError(
            f"this Program was pickled in format {state['version']}, and this ztensor reads up to "
            f"{VERSION}; upgrade ztensor"
        )


def replay(state: dict[str, Any], *args: Any) -> Any:
    values = state["constants"] | {f"%{k}": x for k, x in enumerate(trees.leaves_of(args))}
    values |= {name: _loaded_body(body) for name, body in state.get("bodies", {}).items()}

    def filled(item: Any) -> Any:
        return trees.replaced(str, lambda text: values.get(text, text), item)

    for key, operands, parameters, results, is_tracked in state["steps"]:
        op, parameters = _op(key), filled(parameters)
        if op is traced_through and "key" in parameters:
            parameters["op"] = _op(parameters.pop("key"))
        with tracking(is_tracked):
            result = op(*filled(operands), **parameters)
        values.update(zip(results, trees.leaves_of(result), strict=True))
    return trees.map_leaves(values.get, state["result"])
