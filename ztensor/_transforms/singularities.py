"""What a pass, in either direction, does where it meets an infinite derivative.

- A kernel gives 0 wherever dout, or the tangent, is 0. That is exact if selection keeps the element
  from the outputs or from the inputs. If not, the true limit can be anything, and the pass warns.
- An infinite gradient or tangent that then meets a constant factor of 0 gives 0, not NaN.
- At the tip of a cone the first derivative is 0 by convention, and the second is made NaN.
- A matrix op's gradient that is not finite is taken again without the rows and matrices that
  selection leaves out: see `_primitives/sparing.py`.
- A factorisation leaves out the terms of what its matrix does not determine. If selection does not
  keep those results from the outputs, the pass warns.

The CPU's kernels report an infinite derivative, so a pass that meets none does none of this.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core import trees
from .._core.abstract import inference_under, is_abstract
from .._core.devices import device_of, move
from .._core.levels import bare, innermost, is_floating, is_tracked, known_shape, layers_of
from .._core.record import Record
from .._core.tracking import stop_gradient, untracked
from .._primitives import masks
from .._primitives.checks import warn_if_any
from .._primitives.markers import if_checked
from .._primitives.masks import Call, Mask
from .._primitives.sparing import sums_to_a_number, watched
from .._ztensor import Node, TensorBase, gradients_of
from .liveness import History, Liveness, call_of


def _may_be_any(mask: Mask) -> bool:
    """Of all examples. Without data, any mask may."""
    if mask is None or mask is True:
        return mask is True
    return is_abstract(mask) or bool(move(zt.any(innermost(mask)), to="cpu"))


def _is_not_finite(x: Any) -> Mask:
    return masks.simplified(zt.logical_not(zt.isfinite(untracked(x))))


def is_pinned(call: Call, i: int) -> Any:
    """Where an infinite derivative in operand i is harmless, because the result cannot move.

    That is so if an operand is infinite, as a censoring bound may be. Had an earlier op made it
    infinite from finite values, that op's derivative would be infinite too. A constant may also pin
    the result, as in x / 0.
    """
    moves = functools.reduce(zt.logical_and, map(zt.isfinite, call.operands))
    if len(call.wanted) == 1 and len(call.operands) == 2:
        moves = masks.both(moves, masks.varies(call, i))
    return True if moves is None else zt.logical_not(moves)


def _is_singular(among: Mask, i: int, call: Call) -> Mask:
    """The elements of operand i in which the derivative of one of these results is not finite."""
    # A derivative that overflows only in 16 bits is finite in the kernel.
    point = [zt.astype(x, "float32") if _is_narrow(x) else x for x in call.operands]
    if call.record.is_elementwise:
        among = zt.where(is_pinned(call._replace(operands=point), i), False, among)
    return _is_not_finite(
        call.record.kernel(masks.as_dout(among), *point, wrt=i, **call.parameters)
    )


def _is_narrow(x: Any) -> bool:
    return hasattr(x, "dtype") and is_floating(x.dtype) and x.dtype.itemsize < 4


def _smaller(gradient: Any, factor: Any) -> Any:
    has_data = type(gradient) is type(factor) is np.ndarray
    return factor if has_data and factor.size < gradient.size else gradient


def traces_checks(*arrays: Any) -> bool | None:
    """Whether a trace wants the checks on these, or None if they have data."""
    level = inference_under(arrays)
    return None if level is None else bool(level.wants_checks())


class Inspector:
    """Follows one pass. `seeds()` gives the mask of each node at which the backward pass starts."""

    def __init__(self, history: History, seeds: Callable[[], Iterable[tuple[Node, Mask]]]) -> None:
        self._history, self._liveness = history, Liveness(history, seeds)
        # By op, the elements of its operands in which a zero met an infinite derivative.
        self._suspects: dict[Record, list[tuple[Node, Mask]]] = defaultdict(list)
        # Whether an infinite gradient or tangent may be on its way.
        self.is_careful = False
        # Whether a trace has passed a matrix op, so that the Program must look at the gradients.
        self._needs_watching = False

    def _is_worth_checking(self, given: Any, made: Sequence[Any], is_suspect: bool) -> bool:
        if (is_traced := traces_checks(given, *made)) is not None:
            return is_traced
        if device_of(made[0]) == "cpu":
            return is_suspect
        # A GPU's kernels report nothing, so one flag is read back.
        is_fine = [zt.all(zt.isfinite(innermost(y))) for y in made] + [zt.all(innermost(given))]
        return not move(functools.reduce(zt.logical_and, is_fine), to="cpu")

    def _may_be_poisoned(self, gradients: Sequence[Any]) -> bool:
        arrays = [g for g in gradients if g is not None]
        if (is_traced := traces_checks(*arrays)) is not None:
            self._needs_watching = True
            return is_traced
        return not all(move(sums_to_a_number(innermost(g)), to="cpu") for g in arrays)

    def _without_poison(
        self, node: Node, operands: Any, parameters: Any, dout: Any, gradients: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        evidence = gradients
        if node.record.is_bilinear:
            pairs = zip(gradients, node.wanted, strict=True)
            evidence = tuple(_smaller(g, operands[1 - i]) for g, i in pairs if i < 2)
        if not self._may_be_poisoned(evidence) or (live := self._liveness.of(node)) is True:
            return gradients
        saved = node.record.spare(live, call_of(node, operands, parameters), operands, gradients)
        careful = gradients_of(node.vjp, dout, node.wanted, tuple(saved), parameters)

        def chosen(usual: Any, new: Any) -> Any:
            # A mask for each example takes a copy of a shared operand for each, even unchecked.
            is_batched = any(y._level.is_batch for y in layers_of(new))
            return bare(if_checked(usual, new)) if is_batched and not is_tracked(new) else new

        return tuple(map(chosen, gradients, careful))

    def watching(self, gradients: dict[Node, Any]) -> dict[Node, Any]:
        """The gradients that the pass gives."""
        if not self._needs_watching:
            return gradients
        return {x: bare(watched(g)) if is_abstract(g) else g for x, g in gradients.items()}

    def _without_flat(self, given: Any, node: Node, operands: Any, parameters: Any) -> Any:
        """A dout or a tangent with 0 where a constant makes the derivative zero, or else None."""
        record = node.record
        is_binary = record.is_elementwise and len(operands) == 2 and len(node.wanted) == 1
        if not (self.is_careful and is_binary and not record.is_piecewise_linear):
            return None
        flat = masks.is_flat(call_of(node, operands, parameters), node.wanted[0])
        flat = flat if flat is None else masks.both(flat, _is_not_finite(given))
        return zt.where(flat, 0, given) if _may_be_any(flat) else None

    def backward(
        self,
        node: Node,
        operands: tuple[Any, ...],
        parameters: dict[str, Any],
        parents: tuple[Node, ...],
        dout: Any,
        gradients: tuple[Any, ...],
        is_suspect: bool,
    ) -> tuple[tuple[Any, ...], bool]:
        """The gradients to go on with, and whether to look at every further visit."""
        record = node.record
        if record.primal:
            return gradients, self.is_careful
        if record.inspect:
            visit = node, operands, parameters, parents
            return self.through_loop(*visit, dout, gradients, is_suspect, False), self.is_careful
        if record.spare:
            gradients = self._without_poison(node, operands, parameters, dout, gradients)
        if record.undetermined:
            self.note_undetermined(node, operands, parameters, parents, gradients, is_suspect)
            return gradients, self.is_careful
        if (tamed := self._without_flat(dout, node, operands, parameters)) is not None:
            careful = gradients_of(node.vjp, tamed, node.wanted, operands, parameters)
            gradients = (if_checked(gradients[0], careful[0]),)
        if record.advice and self._is_worth_checking(dout, gradients, is_suspect):
            self.is_careful |= any(
                is_abstract(g) or _may_be_any(_is_not_finite(g)) for g in gradients
            )
            zeros = masks.simplified(zt.equal(untracked(dout), 0))
            if _may_be_any(zeros) and _may_be_any(
                zeros := masks.both(self._liveness.of(node), zeros)
            ):
                call = call_of(node, operands, parameters)
                for i, parent in zip(node.wanted, parents, strict=True):
                    self._suspect(record, parent, _is_singular(zeros, i, call))

        # The rest is for a pass that is itself being differentiated, or may be later.
        for gradient in gradients:
            made = (
                gradient._node
                if isinstance(gradient, TensorBase) and gradient is not dout
                else None
            )
            if made and made.record and made.record.primal is record:
                made.live_dout = functools.partial(self._liveness.of, node)
        if record.tip and (any(map(is_tracked, gradients)) or traces_checks(*gradients)):
            gradients = self._undefined_at_tips(node, operands, parameters, dout, gradients)
        return gradients, self.is_careful

    def forward(
        self,
        node: Node,
        operands: tuple[Any, ...],
        tangents: dict[int, Any],
        tangent: Any,
        is_suspect: bool,
    ) -> Any:
        """The result's tangent to go on with."""
        record, parameters = node.record, node.parameters
        if record.primal or record.undetermined:
            return tangent
        i = node.wanted[0]
        if i in tangents:
            tamed = self._without_flat(tangents[i], node, operands, parameters)
            if tamed is not None:
                tangent = if_checked(tangent, record.jvp({i: tamed}, *operands, **parameters))
        for i, v in tangents.items() if record.advice else ():
            if self._is_worth_checking(v, [tangent], is_suspect):
                self.is_careful |= is_abstract(tangent) or _may_be_any(_is_not_finite(tangent))
                zeros = masks.simplified(zt.equal(untracked(v), 0))
                if _may_be_any(zeros) and (live := self._liveness.of(node)) is not None:
                    singular = _is_singular(live, i, call_of(node, operands, parameters))
                    parent = node.parents[node.wanted.index(i)]
                    self._suspect(record, parent, masks.both(zeros, singular))
        return tangent

    def note_undetermined(
        self,
        node: Node,
        operands: tuple[Any, ...],
        parameters: dict[str, Any],
        parents: tuple[Node, ...],
        made: Any,
        is_suspect: bool,
    ) -> None:
        is_traced = traces_checks(*operands, *trees.leaves_of(made))
        if (is_suspect if is_traced is None else is_traced) and (
            live := self._liveness.of(node)
        ) is not None:
            call = call_of(node, operands, parameters)
            for i, parent in zip(node.wanted, parents, strict=True):
                if 0 not in known_shape(operands[i]):
                    self._suspect(node.record, parent, node.record.undetermined(live, i, call))

    def through_loop(
        self,
        node: Node,
        operands: tuple[Any, ...],
        parameters: dict[str, Any],
        parents: tuple[Node, ...],
        given: dict[int, Any],
        made: Sequence[Any],
        is_suspect: bool,
        is_forward: bool,
    ) -> tuple[Any, ...]:
        """The derivatives to go on with. A loop's rules check nothing, so it may have to repeat."""
        record, found = node.record, {k: y for k, y in enumerate(made) if y is not None}
        if not found:
            return tuple(made)
        arrays, contents = [*found.values()], record.contents(**parameters)
        may_be_infinite = any(inner.advice for inner in contents)
        if may_be_infinite:
            is_traced = traces_checks(*arrays)
            is_on_gpu = device_of(arrays[0]) != "cpu"
            may_be_infinite = (is_suspect or is_on_gpu) if is_traced is None else is_traced
        may_meet_tips = not is_forward and any(inner.tip for inner in contents)
        if may_meet_tips:
            may_meet_tips = any(map(is_tracked, arrays)) or bool(traces_checks(*arrays))
        has_matrices = not is_forward and any(inner.spare for inner in contents)
        may_be_poisoned = has_matrices and self._may_be_poisoned(arrays)
        if not (may_be_infinite or may_meet_tips or may_be_poisoned or self.is_careful):
            return tuple(made)

        call = Call(record, node.vjp, operands, parameters, node.wanted)
        careful, suspects = record.inspect(given, found, self._liveness.of(node), call, is_forward)
        for inner, by_operand in suspects:
            for parent, mask in zip(parents, by_operand, strict=True):
                self._suspect(inner, parent, masks.simplified(mask))
        self.is_careful |= may_be_infinite and any(
            is_abstract(y) or _may_be_any(_is_not_finite(y)) for y in careful.values()
        )
        return tuple(y if y is None else if_checked(y, careful[k]) for k, y in enumerate(made))

    def _suspect(self, record: Record, parent: Node, mask: Mask) -> None:
        if _may_be_any(mask):
            self._suspects[record].append((parent, mask))

    def report(self, inputs: Callable[[], Iterable[tuple[Node, Mask]]], what: str) -> None:
        """Warns of the suspects that depend on the elements of the leaves that `inputs` gives."""
        for record, suspects in self._suspects.items():
            upstream = Liveness(self._history, suspects.__iter__)
            reached = (masks.both(upstream.of(leaf), moving) for leaf, moving in inputs())
            found = functools.reduce(masks.either, map(masks.anywhere, reached), None)
            if found is not None:
                cause = (
                    f"its derivative is infinite or undefined where the {what} that reaches it was "
                    "computed to be 0. The product was taken as 0, but its true limit can be "
                    "anything; "
                )
                cause = "" if record.undetermined else cause
                warn_if_any(found, message=f"{record.name}: {cause}{record.advice}")

    def _undefined_at_tips(
        self, node: Node, operands: Any, parameters: Any, dout: Any, gradients: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        """Adds to each gradient a zero whose derivative is NaN where a computed zero meets a tip.

        The kernel's own derivative sees to the tips at which dout is not zero.
        """
        call = call_of(node, operands, parameters)
        is_zero = zt.equal(untracked(dout), 0)
        tips = masks.simplified(
            zt.logical_and(is_zero, node.record.tip(*call.operands, **parameters))
        )
        if not (
            _may_be_any(tips) and _may_be_any(tips := masks.both(tips, self._liveness.of(node)))
        ):
            return gradients

        def marked(i: int, gradient: Any) -> Any:
            mask, x = node.record.mask(tips, i, call), operands[i]
            if mask is None:
                return gradient
            zeros = backward.hypot(
                masks.as_dout(mask), zt.subtract(x, stop_gradient(x)), 0.0, wrt=0
            )
            total = bare(zt.add(gradient, zeros))
            return total if is_tracked(gradient) else if_checked(gradient, total)

        return tuple(map(marked, node.wanted, gradients))
