"""The two ops that loop, with their shape rules. `loop_records.py` gives them their other rules.

The operands are the *constants*, which every step reads, then the first values of the *carries*,
and for a scan then the xs. A body takes those, the xs without their first axis, and gives the next
carries and then the ys. A scan gives the last carries, and then the ys stacked.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from .. import _ops as zt
from .._core import trees
from .._core.abstract import NUMBERS, SHAPES, Variable, infer
from .._core.devices import copy_of, device_among, move
from .._core.levels import bare, known_shape
from .._core.record import primitive
from .._primitives.indexing import view
from . import executable
from .bodies import Body, derived_body, remembered, replay, variable_for
from .graph import Graph
from .loop_capture import capture_steps, in_executor

Shape = tuple[int | None, ...]


def _on(device: str, values: Sequence[Any]) -> list[Any]:
    return [x if type(x) in NUMBERS else move(x, to=device) for x in values]


def _runner(graph: Graph, device: str) -> Callable[[Sequence[Any]], list[Any]]:
    def make() -> Any:
        simple = executable.simplified(graph, with_checks=True)
        return (executable.node_by_node_on_cuda if device == "cuda" else executable.node_by_node)(
            simple
        ).run

    return remembered(graph, device, make)  # type: ignore[no-any-return]


def check_carry(name: str, before: Shape, after: Shape) -> None:
    """An unknown length is compared when the loop runs."""
    if before != after and (
        len(before) != len(after)
        or any(None not in pair and pair[0] != pair[1] for pair in zip(before, after, strict=True))
    ):
        raise ValueError(
            f"{name}: a carry must keep its shape, but a step takes {before} and gives {after}"
        )


def _next(name: str, state: Sequence[Any], results: Sequence[Any]) -> Sequence[Any]:
    for before, after in zip(state, results, strict=False):
        check_carry(name, before.shape, after.shape)
    return results[: len(state)]


def _new(x: Any, device: str) -> Any:
    """A carry may still be an operand, a constant or another carry."""
    y = copy_of(move(x, to=device))
    return y[()] if device == "cpu" and not y.shape else y


def _step_shapes(body: Graph, inputs: Sequence[Any], carries: int) -> list[Shape]:
    """Those of the ys, for variables and numbers that may say more than the body's own inputs."""
    shapes = [y.shape for y in body.outputs[carries:]]
    pairs = zip(inputs, body.inputs, strict=True)
    if any(None in shape for shape in shapes) and any(
        type(x) in NUMBERS or x.shape != own.shape for x, own in pairs
    ):
        simple = executable.simplified(body, with_checks=False)
        results = replay(simple, trees.replaced(Variable, SHAPES.wrap, inputs))
        return [*map(known_shape, results[carries:])]
    return shapes


def _one_step(x: Any) -> Variable:
    return Variable(known_shape(x)[1:], x.dtype)


def _step_inputs(operands: Sequence[Any], first_x: int) -> list[Any]:
    whole = (x if type(x) in NUMBERS else _like(x) for x in operands[:first_x])
    return [*whole, *map(_one_step, operands[first_x:])]


def _like(x: Any) -> Variable:
    return Variable(x.shape, x.dtype, getattr(x, "is_number", False))


def _check_length(length: Any, xs: Sequence[Any]) -> None:
    if isinstance(length, Variable):
        return
    if length < 0:
        raise ValueError(f"scan: length must not be negative, but is {length}")
    if length >= 2**63:
        raise ValueError(f"scan: length must be below 2**63, but is {length}")
    for x in xs:
        if x.shape[0] not in (length, None):
            raise ValueError(f"scan: the number of steps is both {length} and {x.shape[0]}")


@primitive(length="length")
def scan_loop(
    *operands: Any, body: Graph, constants: int, carries: int, length: Any, reverse: bool
) -> list[Any]:
    device, first_x = device_among(*operands), constants + carries
    parameters = {"body": body, "constants": constants, "carries": carries, "reverse": reverse}
    if length > 0 and (
        found := in_executor(scan_loop, operands, parameters, device, length=length)
    ):
        return found
    values = _on(device, operands)
    fixed, xs = values[:constants], values[first_x:]
    state: Sequence[Any] = values[constants:first_x]
    _check_length(length, xs)
    rows = []
    for t in range(length)[:: -1 if reverse else 1]:
        results = _runner(body, device)([*fixed, *state, *(view.run(x, key=(t,)) for x in xs)])
        state = _next("scan", state, results)
        if len(results) > carries:
            rows.append(results[carries:])
    if length:
        columns = zip(*(rows[::-1] if reverse else rows), strict=True)
        ys = [_stacked(column, device) for column in columns]
    else:
        # No step says what a length that depends on the data would have been.
        shapes = _step_shapes(body, _step_inputs(operands, first_x), carries)
        ys = [
            bare(zt.zeros((0, *(n or 0 for n in shape)), dtype=y.dtype, device=device))
            for shape, y in zip(shapes, body.outputs[carries:], strict=True)
        ]
    return [*(_new(x, device) for x in state), *ys]


def capture_scan(lowering: Any, /, *operands: Any, **parameters: Any) -> list[Any]:
    if parameters["length"] > 0:
        return capture_steps(lowering, *operands, **parameters)
    return scan_loop.run(*operands, **parameters)  # type: ignore[no-any-return]


def _stacked(column: Sequence[Any], device: str) -> Any:
    for y in column:
        if y.shape != column[0].shape:
            raise ValueError(
                f"scan: a y must keep its shape, but it is both {column[0].shape} and {y.shape}"
            )
    return zt.stack(column if device == "cpu" else _on(device, column))


def infer_scan(
    *operands: Any, body: Graph, constants: int, carries: int, length: Any, reverse: bool
) -> tuple[list[Variable], None]:
    first_x = constants + carries
    _check_length(length, operands[first_x:])
    steps = None if isinstance(length, Variable) else length
    shapes = _step_shapes(body, _step_inputs(operands, first_x), carries)
    stacks = (
        infer(zt.zeros_like, Variable((steps, *shape), y.dtype))[0]
        for shape, y in zip(shapes, body.outputs[carries:], strict=True)
    )
    return [*map(_like, operands[constants:first_x]), *stacks], None


@primitive()
def while_loop_op(*operands: Any, condition: Graph, body: Graph, constants: int) -> list[Any]:
    device = device_among(*operands)
    parameters = {"condition": condition, "body": body, "constants": constants}
    if found := in_executor(while_loop_op, operands, parameters, device):
        return found
    goes_on, run = _runner(condition, device), _runner(body, device)
    values = _on(device, operands)
    fixed = values[:constants]
    state: Sequence[Any] = values[constants:]
    while move(goes_on([*fixed, *state])[0], to="cpu"):
        state = _next("while_loop", state, run([*fixed, *state]))
    return [_new(x, device) for x in state]


def infer_while(*operands: Any, constants: int, **_: Graph) -> tuple[list[Variable], None]:
    return [*map(_like, operands[constants:])], None


def scanned(
    source: Graph,
    key: Hashable,
    step: Callable[[Any, Any, Any], tuple[Any, Any]],
    fixed: Any,
    init: Any,
    xs: Any,
    *,
    length: Any,
    reverse: bool,
) -> tuple[Any, Any]:
    """A rule's own scan, of `step(fixed, carry, x)`, on trees. See `derived_body` for the key."""
    variables = *trees.map_leaves(variable_for, (fixed, init)), trees.map_leaves(_one_step, xs)
    graph, lifted, structure = derived_body(source, key, step, variables)
    results = scan_loop(
        *lifted,
        *trees.leaves_of((fixed, init, xs)),
        body=graph,
        constants=len(lifted) + len(trees.leaves_of(fixed)),
        carries=len(trees.leaves_of(init)),
        length=length,
        reverse=reverse,
    )
    return trees.with_leaves(structure, map(bare, results))  # type: ignore[no-any-return]


def looped_while(test: Body, step: Body, operands: Sequence[Any]) -> list[Any]:
    """The loop of two functions of the operands, each of which has lifted values of its own."""

    def unused(body: Body) -> list[Variable]:
        return [*map(variable_for, body.lifted)]

    condition, body, count = test.graph, step.graph, len(test.lifted)
    if step.lifted:
        inputs = *condition.inputs[:count], *unused(step), *condition.inputs[count:]
        condition = condition._replace(inputs=inputs)
    if test.lifted:
        body = body._replace(inputs=(*unused(test), *body.inputs))
    constants = len(body.inputs) - len(body.outputs)
    given = *test.lifted, *step.lifted, *operands
    return while_loop_op(*given, condition=condition, body=body, constants=constants)  # type: ignore[no-any-return]
