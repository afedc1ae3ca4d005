"""Replays: a composite that is called again and again on like ndarrays skips its own Python.

Most of a layer's code checks arguments and works out lengths, and most of its gradient's keeps a
tape. None of that depends on the data. So a call that keeps coming back is traced, with its
lengths known, and from then on only the ops of the trace are called. The composite itself still
answers wherever one of those raises an error or meets an infinite derivative.

The executor is not used, since it would copy the results of the layers' routines.
"""

import contextlib
import functools
import inspect
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .. import backward
from .._core import trees
from .._core.diagnostics import GradientWarning, transforming, warnings_raised
from .._core.levels import Operands, Parameters, bare
from .._core.record import Record
from .._core.spec import Spec
from .._primitives.routines import unread
from .._transforms.calls import Boundary, Function
from .._ztensor import indeterminate_count
from .executable import node_by_node, simplified
from .stages import REFUSALS
from .tracing import Trace, trace

# A trace takes about as long as the Python of this many calls, so ragged sizes lose little.
CALLS_BEFORE_TRACING = 16
MOST_KINDS_OF_CALL = 512
MOST_CONSTANT_BYTES = 1 << 16
_LONGEST_SEQUENCE = 8

_PLAIN_TYPES = frozenset([int, bool, str, type(None)])
_AS_ARRAYS = Boundary()


class _NoKey(Exception):
    """An argument could change unseen, or is more than an ndarray."""


def _key_of(parameter: Any) -> Any:
    """It differs for 1, 1.0 and True, and for 0.0 and -0.0."""
    kind = type(parameter)
    if kind in _PLAIN_TYPES:
        return kind, parameter
    if kind is float:
        return parameter.hex()
    if (kind is tuple or kind is list) and len(parameter) <= _LONGEST_SEQUENCE:
        if tuple not in (kinds := {*map(type, parameter)}) and list not in kinds:
            return kind, *map(_key_of, parameter)
    elif isinstance(parameter, np.integer | np.floating | np.bool_):
        return kind, parameter.dtype, parameter.tobytes()
    raise _NoKey


class _PlainTrace(Trace):
    """Leaves out what a call on ndarrays leaves out: checks, unread results, a copy of dout."""

    def __init__(self) -> None:
        super().__init__()
        self.dense_inputs: set[Any] = set()

    def wants_checks(self) -> bool:
        return False

    def call(self, record: Record, operands: Operands, parameters: Parameters) -> Any:
        if parameters.get("is_unread"):
            return unread(self._node(record.op, operands, parameters).result)
        # As `borrowed_seed_for` does, which cannot tell whether a tracer will be dense.
        if record.op is backward.astype and self.holds(dout := bare(operands[0])):
            is_like = (dout.shape, dout.dtype) == (operands[1].shape, operands[1].dtype)
            if is_like and dout._payload in self.dense_inputs:
                return dout
        return super().call(record, operands, parameters)


class _Replay:
    """The ops of one call of a composite, as a function of the ndarrays among its arguments."""

    def __init__(self, op: Function, args: Any, kwargs: Any, arrays: Sequence[Any]) -> None:
        level = _PlainTrace()

        def function(*tracers: Any) -> Any:
            pairs = zip(tracers, arrays, strict=True)
            level.dense_inputs = {x._payload for x, y in pairs if y.ndim and y.flags.c_contiguous}
            remaining = iter(tracers)
            given = [
                next(remaining) if type(x) is np.ndarray else x for x in (*args, *kwargs.values())
            ]
            return op(*given[: len(args)], **dict(zip(kwargs, given[len(args) :], strict=True)))

        with warnings_raised():
            specs = tuple(Spec(x.shape, x.dtype) for x in arrays)
            graph, self._structure = trace(function, specs, level)
        self._executable = node_by_node(graph := simplified(graph, with_checks=False))
        self._constants = [x for x in graph.constants.values() if isinstance(x, np.ndarray)]

    @property
    def constant_bytes(self) -> int:
        return sum(end - start for start, end in map(byte_bounds, self._constants) if end > start)

    def __call__(self, arrays: list[Any]) -> Any:
        """None if the composite has to answer."""
        count = indeterminate_count()
        try:
            results = self._executable.run(arrays)
        except REFUSALS:
            return None
        if indeterminate_count() != count:
            return None
        results = _AS_ARRAYS.export(results, arrays + self._constants)
        is_single = type(self._structure) is int
        return results[0] if is_single else trees.with_leaves(self._structure, results)


def _replay_of(
    op: Function, operands: Iterable[str], args: Any, kwargs: Any, arrays: Sequence[Any]
) -> _Replay | None:
    """None if the op needs the data of an array, or if too much would have to be kept."""
    given = inspect.signature(op).bind(*args, **kwargs).arguments
    count = indeterminate_count()
    if sum(type(given.get(name)) is np.ndarray for name in operands) == len(arrays):
        with contextlib.suppress(*REFUSALS, GradientWarning):
            made = _Replay(op, args, kwargs, arrays)
            if made.constant_bytes <= MOST_CONSTANT_BYTES and indeterminate_count() == count:
                return made
    return None


class _History:
    """Of one kind of call. Threads need no lock: at worst they miscount, or trace twice."""

    calls = 0
    replay: _Replay | None = None


@functools.lru_cache(MOST_KINDS_OF_CALL)
def _history_of(*key: Hashable) -> _History:
    return _History()


def replaying(op: Function, operands: Sequence[str]) -> Function:
    """The composite or its gradient kernel, with the same results and errors."""

    @functools.wraps(op)
    def call(*args: Any, **kwargs: Any) -> Any:
        key: list[Hashable] = [op, *kwargs]
        arrays = []
        try:
            for x in (*args, *kwargs.values()):
                if type(x) is np.ndarray and x.dtype.isnative:
                    arrays.append(x)
                    key.append((x.shape, x.dtype, x.flags.c_contiguous))
                else:
                    key.append(_key_of(x))
        except _NoKey:
            arrays = []
        if not arrays or transforming.depth:
            return op(*args, **kwargs)
        history = _history_of(len(kwargs), *key)
        if history.replay and (result := history.replay(arrays)) is not None:
            return result
        result = op(*args, **kwargs)
        history.calls += 1
        if history.calls == CALLS_BEFORE_TRACING:
            history.replay = _replay_of(op, operands, args, kwargs, arrays)
        return result

    return call
