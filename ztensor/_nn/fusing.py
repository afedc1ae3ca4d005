"""The frame of a layer that has one kernel for its values and one for its gradients.

Each kernel is a routine. The layer is also given as a formula in ops, and what the kernels lack
follows from that: forward mode, derivatives of higher order, and the rarely wanted gradients. All
operands have the same leading axes, to which `vmap` adds one.
"""

import functools
from collections.abc import Sequence
from typing import Any

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.devices import as_tensors, device_of
from .._core.levels import as_tensor, bare, known_shape
from .._core.record import Rule, define
from .._core.tracking import untracked
from .._primitives import masks
from .._primitives.derivatives import Tangents, with_tensors
from .._primitives.masks import Call, Mask
from .._primitives.routines import routine
from .._transforms.recording import Recording
from .._ztensor import tracers_in

Arrays = tuple[Any, ...]


def _recorded(
    formula: Rule, positions: Sequence[int], arrays: Sequence[Any], parameters: dict[str, Any]
) -> Recording:
    """`formula(*arrays)`, as a function of the arrays at these positions."""

    def run(*tracked: Any) -> Any:
        point = dict(enumerate(as_tensors(arrays))) | dict(zip(positions, tracked, strict=True))
        return formula(*point.values(), **parameters)

    return Recording(run, [arrays[i] for i in positions])


def _pulled(
    formula: Rule, douts: dict[int, Any], wanted: Sequence[int], /, *arrays: Any, **parameters: Any
) -> list[Any]:
    recording = _recorded(formula, wanted, arrays, parameters)
    return recording.pull([*map(douts.get, range(len(recording.outputs)))], releases=True)


def _pushed(formula: Rule, tangents: Tangents, /, *arrays: Any, **parameters: Any) -> list[Any]:
    return _recorded(formula, [*tangents], arrays, parameters).push([*tangents.values()])


def _zeros(results: Sequence[Any], beside: Any) -> Arrays:
    return tuple(zt.zeros(y.shape, dtype=y.dtype, device=device_of(beside)) for y in results)


def swapped(x: Any, view: Sequence[int]) -> Any:
    """A flat copy of an ndarray, with the second and third axes of this view of it exchanged."""
    return zt.reshape(zt.moveaxis(zt.reshape(x, view), 1, 2), (-1,))


def fused(
    name: str,
    *,
    shapes: Rule,
    values: Rule,
    gradients: Rule,
    values_on_cuda: Rule,
    gradients_on_cuda: Rule,
    formula: Rule,
    mask: Rule,
    covered: Sequence[int],
    kept: Sequence[int] = (),
    residuals: int = 0,
    is_empty: Rule = lambda x, *_: 0 in known_shape(x),
) -> Rule:
    """The private op, which gives a tuple. Every rule takes the parameters by name.

    Like any routine it takes `is_unread`, but no result may then be `kept`.

    - `shapes(*operands)` describes the results, and `values(*operands)` computes them.
    - `gradients(dout, saved, wanted, *operands)` takes the first result's dout to the operands in
      `wanted`, which are among those `covered`. `saved` has the results at the positions `kept`.
    - The two rules `on_cuda` do the same in ops, with the kernels' special cases.
    - `formula(*operands)` gives a list of the results, less the last `residuals` of them.
    - `mask(live, i, *operands)` takes the first result's mask to operand i, or to a shape that it
      broadcasts to.
    - Where `is_empty(*operands)`, the results and the gradients are zeros, without a kernel call.
    """

    def split(arrays: Sequence[Any]) -> tuple[Any, Any]:
        return arrays[: len(arrays) - len(kept)], arrays[len(arrays) - len(kept) :]

    def results_by(rule: Rule) -> Rule:
        def op(*operands: Any, **parameters: Any) -> Any:
            if is_empty(*operands):
                return _zeros(shapes(*operands, **parameters), operands[0])
            return tuple(rule(*operands, **parameters))

        return op

    def gradients_by(rule: Rule) -> Rule:
        def gradient(dout: Any, *arrays: Any, wanted: Sequence[int], **parameters: Any) -> Any:
            operands, saved = split(arrays)
            if is_empty(*operands):
                return _zeros([operands[i] for i in wanted], dout)
            return tuple(rule(dout, saved, wanted, *operands, **parameters))

        return gradient

    def gradient_shapes(dout: Any, *arrays: Any, wanted: Sequence[int], **_: Any) -> Arrays:
        return tuple(Variable(arrays[i].shape, arrays[i].dtype) for i in wanted)

    op = routine(name, shapes=shapes)(results_by(values))
    op.on_cuda(results_by(values_on_cuda))
    gradient = routine(name, shapes=gradient_shapes)(gradients_by(gradients))
    gradient.on_cuda(gradients_by(gradients_on_cuda))

    def gradient_formula(dout: Any, *arrays: Any, wanted: Sequence[int], **parameters: Any) -> Any:
        return _pulled(formula, {0: dout}, wanted, *split(arrays)[0], **parameters)

    def forward(*operands: Any, **parameters: Any) -> tuple[Arrays, Arrays]:
        results = op(*operands, **parameters)
        return results, tuple(untracked(results[k]) for k in kept)

    def vjp(douts: dict[int, Any], wanted: Sequence[int], /, *arrays: Any, **options: Any) -> Any:
        operands = split(arrays)[0]
        if is_empty(*operands):  # the formula's statistics could be enormous
            return [zt.zeros_like(untracked(operands[i])) for i in wanted]
        options.pop("is_unread", None)
        by_kernel = tuple(i for i in wanted if i in covered and 0 in douts)
        found: dict[int, Any] = {}
        if by_kernel:
            parts = gradient(douts[0], *arrays, wanted=by_kernel, **options)
            found |= zip(by_kernel, parts, strict=True)
        if others := [i for i in wanted if i not in by_kernel]:
            found |= zip(others, _pulled(formula, douts, others, *operands, **options), strict=True)
        if by_kernel and (later := {k: dout for k, dout in douts.items() if k}):
            parts = _pulled(formula, later, by_kernel, *operands, **options)
            for i, part in zip(by_kernel, parts, strict=True):
                found[i] = found[i] if part is None else zt.add(found[i], part)
        return [found[i] for i in wanted]

    def jvp(tangents: Tangents, /, *arrays: Any, is_unread: bool = False, **options: Any) -> Any:
        return [*_pushed(formula, tangents, *split(arrays)[0], **options), *[None] * residuals]

    def mask_of(live: Mask, i: int, call: Call) -> Mask:
        if [k for k, own in live.items() if own is not None] != [0]:
            return masks.anywhere(live)
        operands = split(call.operands)[0]
        found = with_tensors(functools.partial(mask, live[0], i))(*operands, **call.parameters)
        return masks.fitted(masks.simplified(found), operands[i], [found])

    rules: dict[str, Any] = {
        "gives_sequence": True,
        "takes_some_douts": True,
        "batch": lambda batch, own, /, *arrays, **options: batch.wrap(
            own(*batch.data(arrays), **options)
        ),
    }
    define(
        op, **op.fields, **rules, key=f"nn._{name}", forward=forward, vjp=vjp, jvp=jvp, mask=mask_of
    )
    define(
        gradient,
        **gradient.fields,
        **rules,
        key=f"nn._{name}_gradient",
        vjp=functools.partial(_pulled, gradient_formula),
        jvp=functools.partial(_pushed, gradient_formula),
        mask=masks.anywhere,
    )

    def call(*operands: Any, **parameters: Any) -> Any:
        """Without a transform, straight to the kernel. A tape need not copy what is a Tensor."""
        arrays = [*map(bare, operands)]
        return op(*map(as_tensor, operands) if tracers_in(arrays) else arrays, **parameters)

    return call
