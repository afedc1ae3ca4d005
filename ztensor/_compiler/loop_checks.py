"""Zero times infinity across the steps of a scan: see `_transforms/singularities.py`.

A scan's derivative checks nothing. If it may have met an infinite derivative, three more follow:

1. The masks of the live elements go from the last step to the first.
2. The derivative is taken again, with the checks, and gives the suspects among each step's inputs.
3. For each op that has suspects, their masks go back to the operands.

A trace keeps all that as one node, so the steps are traced only in a call that needs them.
"""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core import trees
from .._core.abstract import Inference, Variable
from .._core.levels import bare, highest_level
from .._core.record import Primitive, Record, define, primitive
from .._core.tracking import untracked
from .._primitives import masks
from .._primitives.markers import like_operand
from .._primitives.masks import Call, Mask
from .._transforms.liveness import History, Liveness, call_of
from .._transforms.singularities import Inspector
from .._ztensor import Node, tracers_in
from .loop_dependence import records_in
from .loop_derivatives import ByPosition, SavedScan, Step


def _spread(mask: Mask, x: Any) -> Any:
    """The mask as an array in the shape of x, which a carry and a y must be."""
    fill = zt.ones_like if mask is True else zt.zeros_like
    frame = fill(untracked(x), dtype=bool)
    return bare(frame if mask is None or mask is True else zt.logical_or(mask, frame))


def _masks_of(step: Step, history: History, seeds: Iterable[tuple[Node, Mask]]) -> ByPosition:
    liveness = Liveness(history, lambda: seeds)
    return {i: liveness.of(leaf) for i, leaf in step.leaves.items()}


def _masks_back(
    scan: SavedScan, live: ByPosition, marked: ByPosition
) -> tuple[ByPosition, ByPosition]:
    """The masks of the operands, and those of each step's outputs.

    `live` has the masks of results, as arrays or as True. `marked` has masks to add to the inputs:
    one for a constant, and one a step for the others.
    """
    constants, carries = scan.constants, scan.carries
    whole = [i for i in scan.tracked if i < scan.first_x]
    in_full = tuple(k for k in sorted(live) if k >= carries and live[k] is True)

    def visit(step: Step, _: None, carry: ByPosition, x: Any) -> tuple[Any, Any]:
        outputs = scan.carried_out(carry) | x[0] | dict.fromkeys(in_full, True)
        inputs = {i: mask for i, mask in carry.items() if i < constants} | x[1]
        seeds = [(step.roots[k], mask) for k, mask in outputs.items() if k in step.roots]
        seeds += [(step.leaves[i], mask) for i, mask in inputs.items()]
        found = _masks_of(step, step.history, seeds)
        found = {i: _spread(mask, step.inputs[i]) for i, mask in found.items()}
        each = {k: _spread(mask, step.outputs[k]) for k, mask in outputs.items()}
        return {i: found.pop(i) for i in whole}, (found, each)

    init = {
        i: _spread(marked.get(i) if i < constants else live.get(i - constants), scan.operands[i])
        for i in whole
    }
    ys = {k: live[k] for k in sorted(live) if k >= carries and k not in in_full}
    xs = ys, {i: mask for i, mask in marked.items() if i >= constants}
    first, (stepped, each) = scan.sweep(("masks", in_full), visit, None, init, xs, False)
    return first | stepped, each


@primitive()
def selected(gradient: Any, mask: Any, /) -> Any:
    """The gradient, which selection makes zero outside the mask, whatever the inputs are.

    A second derivative must know that, and the tape of the first is gone once the body is traced.
    """
    return gradient


define(
    selected,
    key="selected",
    vjp=lambda dout, wanted, *_: [dout],
    jvp=lambda tangents, *_: tangents[0],
    is_piecewise_linear=True,
    ignores=lambda i, wanted: i == 0,
    batch=lambda batch, op, *operands: batch.wrap(op(*batch.data(operands))),
    mask=lambda live, i, call: masks.both(live, masks.simplified(call.operands[1])),
    infer=like_operand,
    is_identity=True,
)


def _only_where(gradient: Any, mask: Mask) -> Any:
    if mask is True or gradient is None:
        return gradient
    return bare(selected(gradient, _spread(mask, gradient)))


class _StepInspector(Inspector):
    """Is told which outputs are live, and hands its suspects on instead of warning."""

    def __init__(self, step: Step, live: ByPosition, found: Any, history: History, _: Any) -> None:
        seeds = [(step.roots[k], mask) for k, mask in live.items() if k in step.roots]
        super().__init__(history, lambda: seeds)
        self._step, self._found = step, found
        # An infinite derivative may have come from another step.
        self.is_careful = True

    def backward(
        self, node: Node, operands: Any, parameters: Any, *rest: Any
    ) -> tuple[tuple[Any, ...], bool]:
        gradients, record = super().backward(node, operands, parameters, *rest)[0], node.record
        if record.is_elementwise and not (record.primal or record.is_piecewise_linear):
            live, call = self._liveness.of(node), call_of(node, operands, parameters)
            gradients = tuple(
                _only_where(gradient, live if live is None else record.mask(live, i, call))
                for i, gradient in zip(node.wanted, gradients, strict=True)
            )
        return gradients, True

    def report(self, *_: Any) -> None:
        for record, suspects in self._suspects.items():
            self._found[record] = _masks_of(self._step, self._history, suspects)


class _InspectedScan(SavedScan):
    """After a derivative, `suspects` has what `_masks_back` takes as marked, for each record."""

    def __init__(self, saved: Sequence[Any], wanted: Any, live: ByPosition, **loop: Any) -> None:
        super().__init__(saved, wanted, **loop)
        self.plain = SavedScan([*map(untracked, saved)], wanted, **loop)
        self._live = _masks_back(self.plain, live, {})[1]
        self.suspects: list[ByPosition] = []

    def sweep(
        self,
        key: Hashable,
        visit: Callable[[Step, Any, Any, Any], tuple[Any, Any]],
        fixed: Any,
        init: Any,
        xs: Any,
        is_forward: bool,
    ) -> tuple[Any, Any]:
        records = _singular_records(body=self.body)
        stepped = [i for i in self.tracked if i >= self.constants]

        def inspected(step: Step, fixed: Any, carry: Any, x: Any) -> tuple[Any, Any]:
            found: dict[Record, ByPosition] = {}
            step.make_inspector = functools.partial(_StepInspector, step, x[1], found)
            following, y = visit(step, fixed, carry[0], x[0])
            totals, each = [], []
            for record, earlier in zip(records, carry[1], strict=True):
                own, inputs = found.get(record, {}), step.inputs
                either = {i: masks.either(mask, own.get(i)) for i, mask in earlier.items()}
                totals.append({i: _spread(mask, inputs[i]) for i, mask in either.items()})
                each.append({i: _spread(own.get(i), inputs[i]) for i in stepped})
            return (following, totals), (y, each)

        none = {i: _spread(None, self.operands[i]) for i in self.tracked if i < self.constants}
        init, xs = (init, [none] * len(records)), (xs, self._live)
        last, ys = super().sweep(("inspected", key), inspected, fixed, init, xs, is_forward)
        self.suspects = [total | each for total, each in zip(last[1], ys[1], strict=True)]
        return last[0], ys[0]


def _singular_records(**loop: Any) -> list[Record]:
    return [record for record in records_in(**loop) if record.advice]


class _Postponed(Primitive):
    """A function that is written in ops, and takes trees. Only a trace takes it for one op.

    The loop's parameters come in one dict, where a Program does not simplify the body: it is yet to
    be differentiated.
    """

    def __init__(self, function: Callable[..., list[Any]], key: str, infer: Any) -> None:
        def on_leaves(target: Any, /, *leaves: Any, layout: Any, **parameters: Any) -> Any:
            return target(*trees.with_leaves(layout, leaves), **parameters)

        super().__init__(functools.partial(on_leaves, function), length="length")
        self.__name__ = function.__name__
        infer = functools.partial(on_leaves, infer)
        define(self, key=key, is_composite=True, gives_sequence=True, infer=infer)

    def __call__(self, /, *leaves: Any, **parameters: Any) -> Any:
        leaves = tuple(map(bare, leaves))
        if isinstance(highest_level(tracers_in(leaves, parameters)), Inference):
            return super().__call__(*leaves, **parameters)
        return self.run(*leaves, **parameters)

    def of(self, call: Call, live: Mask, *arguments: Any, **options: Any) -> list[Any]:
        live = {k: mask for k, mask in sorted((live or {}).items()) if mask is not None}
        in_full = tuple(k for k, mask in live.items() if mask is True)
        given = call.operands, {k: mask for k, mask in live.items() if k not in in_full}, *arguments
        loop = dict(call.parameters)
        results = self(
            *trees.leaves_of(given),
            layout=trees.map_leaves(lambda _: 0, given),
            length=loop.pop("length"),
            loop=loop,
            wanted=call.wanted,
            in_full=in_full,
            **options,
        )
        return [*map(bare, results)]


def _live_results(live: ByPosition, in_full: Any, length: Any, loop: Any) -> ByPosition:
    """A mask need only broadcast to its result, but a y's must have a row for each step."""

    def with_rows(k: int, mask: Any) -> Any:
        rank = len(loop["body"].outputs[k].shape)
        return bare(zt.logical_or(mask, zt.zeros_like(mask, shape=(length, *(1,) * rank))))

    live = {k: mask if k < loop["carries"] else with_rows(k, mask) for k, mask in live.items()}
    return live | dict.fromkeys(in_full, True)


def _operand_masks(
    saved: Any, live: ByPosition, *, loop: Any, length: Any, wanted: Any, in_full: Any
) -> list[Any]:
    scan = SavedScan(saved, wanted, length=length, **loop)
    found = _masks_back(scan, _live_results(live, in_full, length, loop), {})[0]
    return [found[i] for i in wanted]


def _infer_masks(saved: Any, *_: Any, wanted: Any, **__: Any) -> tuple[list[Variable], None]:
    return [Variable(saved[i].shape, np.dtype(bool)) for i in wanted], None


def _inspection(
    saved: Any,
    live: ByPosition,
    given: ByPosition,
    made: ByPosition,
    *,
    loop: Any,
    length: Any,
    wanted: Any,
    in_full: Any,
    is_forward: bool,
) -> list[Any]:
    """The derivatives that `made` has, and then the suspects of each record in each operand."""
    live = _live_results(live, in_full, length, loop)
    scan = _InspectedScan(saved, wanted, live, length=length, **loop)
    if is_forward:
        careful = scan.push(given)
    else:
        careful = {wanted.index(i): gradient for i, gradient in scan.pull(given).items()}
    suspects = [_masks_back(scan.plain, {}, marked)[0] for marked in scan.suspects]
    return [*(careful[k] for k in made), *(found[i] for found in suspects for i in wanted)]


def _infer_inspection(
    saved: Any, live: Any, given: Any, made: ByPosition, *, loop: Any, wanted: Any, **_: Any
) -> tuple[list[Variable], None]:
    results = [Variable(y.shape, y.dtype) for y in made.values()]
    for _record in _singular_records(**loop):
        results += _infer_masks(saved, wanted=wanted)[0]
    return results, None


_MASKS = _Postponed(_operand_masks, "check.scan_masks", _infer_masks)
_INSPECTION = _Postponed(_inspection, "check.scan", _infer_inspection)


def scan_mask(live: Mask, i: int, call: Call) -> Mask:
    return masks.simplified(_MASKS.of(call, live)[call.wanted.index(i)])


def inspect_scan(
    given: ByPosition, made: ByPosition, live: Mask, call: Call, is_forward: bool
) -> tuple[ByPosition, list[tuple[Record, list[Mask]]]]:
    results = iter(_INSPECTION.of(call, live, given, made, is_forward=is_forward))
    careful = {k: next(results) for k in made}
    records = _singular_records(**call.parameters)
    return careful, [(record, [next(results) for _ in call.wanted]) for record in records]
