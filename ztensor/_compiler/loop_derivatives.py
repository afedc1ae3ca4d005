"""The derivatives of a scan. Each is another scan, whose steps repeat the body on a tape.

A tape saves the carries that went into each step, after the operands. Values go by the position of
their operand or result, in dicts, which leave out those that have no derivative.
"""

import functools
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any

from .. import _ops as zt
from .._core.levels import bare
from .._transforms.forward import in_dtype_of
from .._transforms.recording import Recording
from .._transforms.reverse import pull_back
from .._transforms.singularities import Inspector
from .bodies import remembered, replay
from .graph import Graph
from .loop_dependence import influencing, varying
from .loop_ops import scan_loop, scanned

ByPosition = dict[int, Any]


def scan_and_save(
    *operands: Any, body: Graph, constants: int, carries: int, **parameters: Any
) -> tuple[list[Any], tuple[Any, ...]]:
    """The results, and each carry as it went into each step."""
    saved, ys = body.inputs[constants : constants + carries], body.outputs[carries:]
    missing = [x for x in saved if x not in ys]
    saving = body
    if missing:
        saving = remembered(
            body, "saving", lambda: body._replace(outputs=(*body.outputs, *missing))
        )
    results = scan_loop(*operands, body=saving, constants=constants, carries=carries, **parameters)
    stacks = dict(zip(saving.outputs[carries:], results[carries:], strict=True))
    return results[: len(body.outputs)], tuple(bare(stacks[x]) for x in saved)


class _Indifferent(Inspector):
    """The pass outside the loop asks for the checks if they are needed: see `loop_checks.py`."""

    def backward(self, *visit: Any) -> tuple[tuple[Any, ...], bool]:
        return visit[5], False

    def forward(self, *visit: Any) -> Any:
        return visit[3]

    def through_loop(self, *visit: Any) -> tuple[Any, ...]:
        return tuple(visit[5])


class Step:
    """One run of the body, on a tape that follows the inputs in `tracked`."""

    def __init__(self, body: Graph, inputs: ByPosition, tracked: Collection[int]) -> None:
        def run(*leaves: Any) -> list[Any]:
            values = inputs | dict(zip(positions, leaves, strict=True))
            return replay(body, (values[i] for i in range(len(values))))

        positions = sorted(tracked)
        recording = self._recording = Recording(run, [inputs[i] for i in positions])
        self.inputs, self.outputs = inputs, recording.outputs
        self.leaves = dict(zip(positions, recording.leaves, strict=True))
        self.roots = {k: root for k, root in enumerate(recording.roots) if root}
        self.make_inspector: Callable[..., Inspector] = _Indifferent

    @property
    def history(self) -> Any:
        return self._recording.forward_pass.history

    def pull(self, douts: ByPosition, totals: ByPosition) -> ByPosition:
        """The inputs' gradients, added to the totals. That of x[i] then touches only its part."""
        seeds = [(self.roots[k], dout) for k, dout in douts.items() if k in self.roots]
        seeds += [(self.leaves[i], total) for i, total in totals.items()]
        reached = pull_back(
            [node for node, _ in seeds], [seed for _, seed in seeds], False, self.make_inspector
        )
        return {i: reached[leaf] for i, leaf in self.leaves.items() if leaf in reached}

    def push(self, tangents: ByPosition) -> ByPosition:
        seeds = {self.leaves[i]: v for i, v in tangents.items()}
        rates = self._recording.forward_pass.push(seeds, self.make_inspector)
        pairs = zip(self.roots, rates, strict=True)
        return {k: in_dtype_of(self.outputs[k], rate) for k, rate in pairs if rate is not None}


def _filled(found: ByPosition, positions: Iterable[int], models: Any) -> ByPosition:
    return {i: found[i] if i in found else bare(zt.zeros_like(models[i])) for i in positions}


class SavedScan:
    """A scan on a tape, which tracks its operands in `wanted`."""

    def __init__(
        self,
        saved: Sequence[Any],
        wanted: Collection[int],
        *,
        body: Graph,
        constants: int,
        carries: int,
        length: Any,
        reverse: bool,
    ) -> None:
        self.body, self.constants, self.carries = body, constants, carries
        self.length, self.reverse, self.first_x = length, reverse, constants + carries
        self.operands, stacks = saved[: len(body.inputs)], saved[len(body.inputs) :]
        self.wanted = wanted
        self._fixed = dict(enumerate(self.operands[:constants]))
        self._stepped = dict(enumerate([*stacks, *self.operands[self.first_x :]], constants))

    @functools.cached_property
    def tracked(self) -> list[int]:
        return sorted(varying(self.body, self.constants, self.carries, self.wanted)[0])

    def carried_out(self, by_input: ByPosition) -> ByPosition:
        """Those of the carries, by their positions among the outputs."""
        carried = range(self.constants, self.first_x)
        return {i - self.constants: x for i, x in by_input.items() if i in carried}

    def sweep(
        self,
        key: Hashable,
        visit: Callable[[Step, Any, Any, Any], tuple[Any, Any]],
        fixed: Any,
        init: Any,
        xs: Any,
        is_forward: bool,
    ) -> tuple[Any, Any]:
        """Scans `visit(step, fixed, carry, x)` over the steps, from the first or from the last."""

        def step(fixed: Any, carry: Any, x: Any) -> tuple[Any, Any]:
            return visit(Step(self.body, fixed[0] | x[0], self.tracked), fixed[1], carry, x[1])

        return scanned(
            self.body,
            (key, *self.tracked),
            step,
            (self._fixed, fixed),
            init,
            (self._stepped, xs),
            length=self.length,
            reverse=self.reverse == is_forward,
        )

    def pull(self, douts: ByPosition) -> ByPosition:
        """The wanted operands' gradients, from some of the results'."""
        moved = varying(self.body, self.constants, self.carries, self.wanted)[1]
        douts = {k: douts[k] for k in sorted(douts) if k in moved}
        reached = influencing(self.body, self.constants, self.carries, douts)
        active = [i for i in self.tracked if i in reached]
        if not active:
            return {}
        whole, stepped = ([i for i in active if (i < self.first_x) == x] for x in (True, False))

        def visit(step: Step, _: None, carry: ByPosition, dys: ByPosition) -> tuple[Any, Any]:
            totals = {i: total for i, total in carry.items() if i < self.constants}
            found = step.pull(self.carried_out(carry) | dys, totals)
            return _filled(found, whole, step.inputs), _filled(found, stepped, step.inputs)

        last = {self.constants + k: dout for k, dout in douts.items() if k < self.carries}
        dys = {k: dout for k, dout in douts.items() if k >= self.carries}
        init = _filled(last, whole, self.operands)
        first, dxs = self.sweep("pull", visit, None, init, dys, is_forward=False)
        return {i: gradient for i, gradient in (first | dxs).items() if i in self.wanted}

    def push(self, tangents: ByPosition) -> ByPosition:
        """The results' tangents, from some of the wanted operands'."""
        outputs = varying(self.body, self.constants, self.carries, tangents)[1]
        if not outputs:
            return {}
        kept, ys = ([k for k in sorted(outputs) if (k < self.carries) == x] for x in (True, False))

        def visit(step: Step, fixed: Any, carry: Any, x: Any) -> tuple[Any, Any]:
            found = step.push(fixed | {self.constants + k: v for k, v in carry.items()} | x)
            return _filled(found, kept, step.outputs), _filled(found, ys, step.outputs)

        fixed = {i: v for i, v in tangents.items() if i < self.constants}
        xs = {i: v for i, v in tangents.items() if i >= self.first_x}
        carried = (self.constants + k for k in kept)
        init = self.carried_out(_filled(tangents, carried, self.operands))
        last, rates = self.sweep("push", visit, fixed, init, xs, is_forward=True)
        return last | rates  # type: ignore[no-any-return]


def scan_vjp(douts: ByPosition, wanted: Sequence[int], /, *saved: Any, **loop: Any) -> list[Any]:
    return [*map(SavedScan(saved, wanted, **loop).pull(douts).get, wanted)]


def scan_jvp(tangents: ByPosition, /, *saved: Any, **loop: Any) -> list[Any]:
    rates = SavedScan(saved, tangents, **loop).push(tangents)
    return [*map(rates.get, range(len(loop["body"].outputs)))]
