"""A loop over a batch is one loop, whose body takes the batch."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from .. import _ops as zt
from .._core.abstract import Variable
from .._core.levels import shape_of
from .._core.record import define, ignores_all, primitive
from .._primitives.markers import like_operand
from .._transforms.vmap import Batch
from .bodies import Body, derived_body, replay, variable_for
from .graph import Graph
from .loop_ops import looped_while


@primitive()
def stand_in(x: Any, is_busy: Any, /) -> Any:
    """x, but in a batch an example that is not busy gets the x of one that is.

    Its own might be past the end of an array, or keep an inner loop going for ever. What comes of
    the substitute must be discarded, and so its derivative is of no account.
    """
    return x


def _batch_stand_in(batch: Batch, op: Any, x: Any, is_busy: Any, /) -> Any:
    if not batch.holds(is_busy):
        return batch.wrap(op(batch.data(x), is_busy))
    flags = batch.data(is_busy)
    if not batch.holds(x):
        return batch.unbatched(op(x, zt.any(flags)))
    sources = zt.where(flags, zt.arange(batch.size), zt.argmax(flags, empty=0))
    return batch.wrap(op(zt.take(batch.data(x), sources, axis=0), zt.any(flags)))


define(
    stand_in,
    key="stand_in",
    vjp=lambda dout, wanted, *_: [dout],
    jvp=lambda tangents, *_: tangents[0],
    is_piecewise_linear=True,
    ignores=ignores_all,
    batch=_batch_stand_in,
    mask=lambda live, i, call: live,
    infer=like_operand,
    is_identity=True,
)


@primitive()
def longest(count: Any, /) -> Any:
    """The number of steps that a loop took, and in a batch the greatest of them."""
    return count


define(
    longest,
    key="longest",
    batch=lambda batch, op, count: batch.unbatched(op(zt.max(batch.data(count), empty=0))),
    infer=like_operand,
    is_identity=True,
)


def guarded(condition: Graph, body: Graph, constants: int) -> Callable[..., list[Any]]:
    """The step of a while loop that changes nothing once the condition has failed."""

    def step(*inputs: Any) -> list[Any]:
        [is_busy] = replay(condition, inputs)
        pairs = zip(inputs, body.inputs, strict=True)
        results = replay(body, (x if own.is_number else stand_in(x, is_busy) for x, own in pairs))
        return [zt.where(is_busy, *pair) for pair in zip(results, inputs[constants:], strict=True)]

    return step


class _BatchedCall:
    """Finds which carries differ between the examples, by tracing until no more do."""

    def __init__(self, batch: Batch, operands: Sequence[Any], constants: int, carries: int) -> None:
        self._batch, self._operands = batch, operands
        self._constants, self._carries = constants, carries
        self.batched = {i for i, x in enumerate(operands) if batch.holds(x)}

    def traced(
        self,
        source: Graph,
        key: str,
        function: Callable[..., Sequence[Any]],
        forced: Collection[int] = (),
    ) -> Body:
        """In its structure each output is under the key "batched" or "shared"."""
        size = self._batch.size if type(self._batch.size) is int else None
        batched = sorted(self.batched)

        def variable_at(i: int) -> Variable:
            own = variable_for(self._operands[i])
            shape = own.shape[i >= self._constants + self._carries :]
            return Variable((size, *shape) if i in batched else shape, own.dtype, own.is_number)

        def step(*inputs: Any) -> list[dict[str, Any]]:
            with Batch(shape_of(inputs[batched[0]])[0]) as inner:
                results = function(
                    *[inner.wrap(x) if i in batched else x for i, x in enumerate(inputs)]
                )
                return [
                    {"batched": inner.data(y)} if inner.holds(y) or k in forced else {"shared": y}
                    for k, y in enumerate(results)
                ]

        variables = [*map(variable_at, range(len(self._operands)))]
        return derived_body(source, (key, *batched), step, variables)

    def settled(self, source: Graph, key: str, function: Callable[..., Sequence[Any]]) -> Body:
        while True:
            forced = {k for k in range(self._carries) if self._constants + k in self.batched}
            body = self.traced(source, key, function, forced)
            found = {k for k in range(self._carries) if "batched" in body.structure[k]}
            if found == forced:
                return body
            self.batched |= {self._constants + k for k in found}

    def data(self) -> list[Any]:
        """The xs have their steps first, and then the batch."""
        batch, first_x = self._batch, self._constants + self._carries
        data = [
            batch.data(x) if i in self.batched else batch.below(x)
            for i, x in enumerate(self._operands)
        ]
        return [
            zt.moveaxis(x, 0, 1) if i >= first_x and i in self.batched else x
            for i, x in enumerate(data)
        ]

    def wrapped(self, body: Body, results: Sequence[Any]) -> list[Any]:
        return [
            self._batch.wrap(y if k < self._carries else zt.moveaxis(y, 0, 1))
            if "batched" in kind
            else self._batch.unbatched(y)
            for k, (kind, y) in enumerate(zip(body.structure, results, strict=True))
        ]


def batch_scan(
    batch: Batch, op: Any, /, *operands: Any, body: Graph, constants: int, carries: int, **rest: Any
) -> list[Any]:
    call = _BatchedCall(batch, operands, constants, carries)
    step = call.settled(body, "batch", lambda *inputs: replay(body, inputs))
    constants += len(step.lifted)
    results = op(
        *step.lifted, *call.data(), body=step.graph, constants=constants, carries=carries, **rest
    )
    return call.wrapped(step, results)


def batch_while(
    batch: Batch, op: Any, /, *operands: Any, condition: Graph, body: Graph, constants: int
) -> list[Any]:
    """If the examples may stop at different steps, the loop goes on until all have."""
    call = _BatchedCall(batch, operands, constants, len(operands) - constants)

    def traced_test() -> Body:
        return call.traced(condition, "batch", lambda *inputs: replay(condition, inputs))

    step = None
    if "shared" in traced_test().structure[0]:
        step = call.settled(body, "batch", lambda *inputs: replay(body, inputs))
    if step is None or "batched" in traced_test().structure[0]:
        call.batched.update(range(constants, len(operands)))
        step = call.settled(body, "guarded batch", guarded(condition, body, constants))
    each = traced_test()
    variables = [Variable(x.shape, x.dtype, x.is_number) for x in each.graph.inputs]
    test = derived_body(each.graph, "any", lambda *x: zt.any(replay(each.graph, x)[0]), variables)
    return call.wrapped(step, looped_while(test._replace(lifted=each.lifted), step, call.data()))
