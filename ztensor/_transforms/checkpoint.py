"""checkpoint: a tape saves only what went into a function, and computes the rest again.

The nodes stay on the tape, so every pass and every warning works as before. Only what they save is
replaced, by a handle that replays the function's ops when a pass first asks for it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._core import trees
from .._core.levels import Level, Parameters
from .._core.record import Record
from .._core.saving import frozen, save
from .._core.tape import Tape, checkpoint_state, run
from .._core.tracking import tracking
from .._ztensor import TensorBase, holds_alone, set_checkpointing
from .calls import Decorator, Function


class _Result(NamedTuple):
    """Stands for a result of an earlier call in the segment."""

    call: int
    position: int


class _Segment:
    """The calls that one tape recorded during one run of the function."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._calls: list[tuple[Record, list[Any], Parameters, tuple[int, ...]]] = []
        self._results: dict[int, _Result] = {}  # by the order of their nodes
        self._replayed: dict[int, tuple[Any, ...]] = {}

    def add(
        self,
        record: Record,
        operands: Sequence[Any],
        values: Sequence[Any],
        parameters: Parameters,
        wanted: tuple[int, ...],
    ) -> "_Saved":
        def source(x: Any, value: Any) -> Any:
            if self._tape.holds(x):
                return self._results.get(x._node.order, value)
            return frozen(value) if value is x else value

        self._calls.append((record, [*map(source, operands, values)], parameters, wanted))
        return _Saved(self, len(self._calls) - 1)

    def note_results(self, results: Any) -> None:
        for position, y in enumerate(trees.leaves_of(results)):
            if isinstance(y, TensorBase) and self._tape.holds(y):
                self._results[y._node.order] = _Result(len(self._calls) - 1, position)

    def take(self, call: int) -> tuple[Any, ...]:
        """What that call would have saved. One replay serves each call once."""
        if (saved := self._replayed.pop(call, None)) is None:
            replayed = self._replay()
            saved, self._replayed = replayed.pop(call), replayed
        return saved

    def has_made(self, x: Any) -> bool:
        return self._tape.holds(x) and x._node.order in self._results

    def _replay(self) -> dict[int, tuple[Any, ...]]:
        inner = [[x for x in sources if type(x) is _Result] for _, sources, _, _ in self._calls]
        last_readers = {x: k for k, read in enumerate(inner) for x in read}
        needed = {x.call for x in last_readers}
        results: dict[_Result, Any] = {}
        replayed = {}
        with tracking(True):
            for k, (record, sources, parameters, wanted) in enumerate(self._calls):
                if record.overwrites and type(target := sources[0]) is _Result:
                    is_last = last_readers[target] == k and inner[k].count(target) == 1
                    parameters = parameters | {"in_place": is_last and holds_alone(results, target)}
                values = [results[x] if type(x) is _Result else x for x in sources]
                is_needed = k in needed or record.forward
                result, residuals = run(record, values, parameters) if is_needed else (None, ())
                results |= {_Result(k, i): y for i, y in enumerate(trees.leaves_of(result))}
                replayed[k] = save(record, [None] * len(values), values, wanted)[1] + residuals
                for x in inner[k]:
                    if last_readers[x] == k:
                        results.pop(x, None)
                del values, result
        return replayed


class _Saved:
    def __init__(self, segment: _Segment, call: int) -> None:
        self._segment, self._call = segment, call

    def __iter__(self) -> Iterator[Any]:
        return iter(self._segment.take(self._call))


class _Checkpointed(Decorator):
    def __init__(self, f: Function) -> None:
        super().__init__(f)
        self._f = f

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        start, outer = Level().order, checkpoint_state.segment_of
        segments: dict[Tape, _Segment] = {}

        def segment_of(tape: Tape) -> _Segment | None:
            if tape.order > start:  # a transform inside the function is done before it returns
                return None
            return segments.get(tape) or segments.setdefault(tape, _Segment(tape))

        checkpoint_state.segment_of = segment_of
        set_checkpointing(True)
        try:
            return self._f(*args, **kwargs)
        finally:
            checkpoint_state.segment_of = outer
            set_checkpointing(outer is not None)

    def _recipe(self) -> tuple[Any, ...]:
        return checkpoint, (self._f,)

    def __repr__(self) -> str:
        return f"checkpoint({self._f!r})"


def checkpoint(f: Function) -> Function:
    """`f`, for which a derivative saves only what goes in, and computes the rest again when needed.

    It trades time for memory, and changes no result. `f` itself is called once, so it may close
    over tracked values, draw random numbers and take empty arrays. It works as a decorator.

    >>> block = zt.checkpoint(lambda x: np.sin(np.sin(x)))
    >>> float(zt.grad(lambda x: block(block(x)))(0.0))
    1.0
    """
    if not callable(f):
        raise TypeError(f"checkpoint takes a function, not {type(f).__name__}")
    return _Checkpointed(f)
