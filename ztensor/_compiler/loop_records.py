"""The records of the two loops. A while loop's derivatives are those of a scan of as many steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable, as_integer
from .._core.levels import bare
from .._core.record import Rule, define
from .._core.tracking import untracked
from .._primitives.masks import Call, Mask
from .bodies import derived_body, replay, variable_for
from .graph import Graph
from .loop_batching import batch_scan, batch_while, guarded, longest
from .loop_capture import capture_while, reads_data
from .loop_checks import inspect_scan, scan_mask
from .loop_dependence import narrowed, records_in
from .loop_derivatives import scan_and_save, scan_jvp, scan_vjp
from .loop_ops import capture_scan, infer_scan, infer_while, looped_while, scan_loop, while_loop_op

_SHARED: dict[str, Any] = {
    "reads_data": reads_data,
    "gives_sequence": True,
    "takes_some_douts": True,
    "selects": True,
    "contents": records_in,
    "narrow": narrowed,
}

define(
    scan_loop,
    name="scan",
    key="scan",
    forward=scan_and_save,
    vjp=scan_vjp,
    jvp=scan_jvp,
    mask=scan_mask,
    inspect=inspect_scan,
    batch=batch_scan,
    infer=infer_scan,
    capture=capture_scan,
    **_SHARED,
)


def _count_steps(operands: Sequence[Any], condition: Graph, body: Graph) -> Any:
    def test(*inputs: Any) -> list[Any]:
        return replay(condition, inputs[:-1])

    def step(*inputs: Any) -> list[Any]:
        return [*replay(body, inputs[:-1]), zt.add(inputs[-1], 1)]

    given = [*map(untracked, operands), np.int64(0)]
    variables = [*map(variable_for, given)]
    results = looped_while(
        derived_body(condition, "count", test, variables),
        derived_body(body, "count", step, variables),
        given,
    )
    return as_integer(bare(longest(results[-1])))


def _as_scan(count: Any, *, condition: Graph, body: Graph, constants: int) -> dict[str, Any]:
    """The parameters of the scan. Its steps are guarded, since in a batch some stop earlier."""
    variables = [Variable(x.shape, x.dtype, x.is_number) for x in body.inputs]
    step = derived_body(body, "guarded", guarded(condition, body, constants), variables)
    if step.lifted:
        raise TypeError(
            "while_loop: a custom rule in the body uses a traced value that is not among its "
            "operands"
        )
    return {
        "body": step.graph,
        "constants": constants,
        "carries": len(body.outputs),
        "length": count,
        "reverse": False,
    }


def _while_and_save(*operands: Any, **loop: Any) -> tuple[list[Any], tuple[Any, ...]]:
    """The number of steps is saved last."""
    count = _count_steps(operands, loop["condition"], loop["body"])
    results, stacks = scan_and_save(*operands, **_as_scan(count, **loop))
    return results, (*stacks, count)


def _by_scan(rule: Rule) -> Rule:
    return lambda *arguments, **loop: rule(*arguments[:-1], **_as_scan(arguments[-1], **loop))


def _scan_call(call: Call) -> Call:
    *saved, count = call.operands
    return call._replace(operands=saved, parameters=_as_scan(count, **call.parameters))


def _while_mask(live: Mask, i: int, call: Call) -> Mask:
    return scan_mask(live, i, _scan_call(call))


def _inspect_while(given: Any, made: Any, live: Mask, call: Call, is_forward: bool) -> Any:
    return inspect_scan(given, made, live, _scan_call(call), is_forward)


define(
    while_loop_op,
    name="while_loop",
    key="while_loop",
    forward=_while_and_save,
    vjp=_by_scan(scan_vjp),
    jvp=_by_scan(scan_jvp),
    mask=_while_mask,
    inspect=_inspect_while,
    batch=batch_while,
    infer=infer_while,
    capture=capture_while,
    **_SHARED,
)
