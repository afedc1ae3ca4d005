"""jit: a function that traces itself when it is called, and keeps the Programs."""

import functools
import itertools
import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._core.diagnostics import transforming
from .._primitives.checks import OtherOutcome
from .._transforms.calls import Decorator, Function
from .arguments import parameter_names
from .conditions import FailedOnData
from .direct_calls import Direct, NoPattern, declined, pattern_of
from .program import Program
from .signatures import (
    NotForAProgram,
    device_for_program,
    is_fixed,
    is_traced,
    paths_in,
    signature_of,
    with_traced_leaves,
)
from .specialization import Call, Specialization, specialized
from .stages import is_interruption

MOST_PROGRAMS = 32
TRACES_BEFORE_WARNING = 16

Arguments = dict[int | str, Any]


class Jitted(Decorator):
    """What `zt.jit` gives."""

    def __init__(self, f: Function, static_argnums: tuple[int, ...]) -> None:
        super().__init__(f)
        self._f, self._static_argnums = f, static_argnums
        self._name = getattr(f, "__name__", type(f).__name__)
        count = max(static_argnums, default=-1) + 1
        names = parameter_names(f, count) if count > 0 else []
        self._static = {*static_argnums, *(names[k] for k in static_argnums if k >= 0)}
        # The most recently used comes first. It is replaced and never changed, so that threads
        # need no lock: at worst one loses another's addition, which is then traced again.
        self._cache: tuple[Specialization, ...] = ()
        self._traces = itertools.count(1)
        self._direct: Direct = declined

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Under a transform even a function of plain arrays may close over what that follows.
        if not transforming.depth:
            if not kwargs and (result := self._direct(args)) is not NotImplemented:
                return result
            found, result = self._run(args, kwargs)
            if found and found.program:
                if not kwargs and found.template is None:
                    self._direct = found.program._direct_call(lambda: self._pattern_for(args))
                return found.completed(result)
            if found and not any(found is known for known in self._cache):
                return self._call_untraceable(found, args, kwargs)
        return self._f(*args, **kwargs)

    def _run(self, args: Any, kwargs: Any) -> tuple[Specialization | None, Any]:
        """Finds or traces the Program for these arguments, and calls it.

        Without a Program the function itself must answer. So it must where an op has refused the
        data, since it may catch that error, and else raises it from the line that is at fault.
        """
        try:
            signature, leaves = self._split(args, kwargs)
            for found in self._candidates(signature, leaves, args, kwargs):
                if found.program is None:
                    return found, None
                try:
                    result = found.program._call(leaves)
                except OtherOutcome:
                    continue
                except Exception as error:
                    if is_interruption(error):
                        raise
                    break
                self._promote(found)
                return found, result
        except NotForAProgram:
            pass
        return None, None

    def program(self, /, *args: Any, **kwargs: Any) -> Program:
        """The Program that serves this call, which is run to see that its conditions hold.

        It takes the arrays and numbers among the arguments, one by one, without the static ones.
        """
        found, _ = self._run(args, kwargs)
        if found and found.program:
            return found.program
        self._f(*args, **kwargs)  # which raises, if the fault is in the function or the data
        reason = (
            found.error if found else "it is for untracked arrays on one device that no op refuses"
        )
        raise TypeError(f"jit: {self._name} has no Program for this call: {reason}")

    # The arguments

    def _is_static(self, key: int | str, count: int) -> bool:
        return key in self._static or (isinstance(key, int) and key - count in self._static)

    def _split(self, args: Any, kwargs: Any) -> tuple[Arguments, list[Any]]:
        """The signature of each argument, by position or keyword, and the traced leaves."""
        leaves: list[Any] = []
        signature = {
            key: signature_of(x, None if self._is_static(key, len(args)) else leaves)
            for key, x in _by_key(args, kwargs).items()
        }
        return signature, leaves

    def _pattern_for(self, args: tuple[Any, ...]) -> Any:
        places = itertools.count()

        def of_leaf(is_static: bool, x: Any) -> Any:
            if not is_static and is_traced(x):
                return next(places)
            if not is_fixed(x):
                raise NoPattern
            return slice(x)

        return tuple(
            pattern_of(x, functools.partial(of_leaf, self._is_static(k, len(args))))
            for k, x in enumerate(args)
        )

    def _call_of(self, signature: Arguments, leaves: list[Any], args: Any, kwargs: Any) -> Call:
        given = _by_key(args, kwargs)
        traced = {key: x for key, x in given.items() if not self._is_static(key, len(args))}
        names = dict[int | str, str](enumerate(parameter_names(self._f, len(args))))
        paths = [
            path for key, x in traced.items() for path in paths_in(names.get(key, str(key)), x)
        ]

        def run(tracers: Sequence[Any]) -> Any:
            filled = given | with_traced_leaves(traced, iter(tracers).__next__)
            positional = [filled[k] for k in range(len(args))]
            return self._f(*positional, **{name: filled[name] for name in kwargs})

        return Call(self._name, signature, leaves, paths, run, device_for_program(leaves))

    # The cache

    def _candidates(
        self, signature: Arguments, leaves: list[Any], args: Any, kwargs: Any
    ) -> Iterator[Specialization]:
        """Those in the cache that may serve, and then a new one."""
        cache, latest = self._cache, None
        for known in cache:
            if known.signature == signature:
                latest = latest or known
                if known.accepts(leaves):
                    yield known
        call = self._call_of(signature, leaves, args, kwargs)
        previous = latest or next(iter(cache), None)
        try:
            made = specialized(call, is_exact=bool(latest and latest.is_exact))
        except FailedOnData as stop:
            self._count_trace(f"the trace met {stop.args[0]!r}")
            return
        if made.program:
            self._promote(made)
            if previous:
                self._count_trace(made.difference_from(previous, call))
        yield made

    def _promote(self, found: Specialization) -> None:
        cache = self._cache
        if not cache or cache[0] is not found:
            self._cache = (found, *(x for x in cache if x is not found))[:MOST_PROGRAMS]

    def _count_trace(self, cause: str) -> None:
        if next(self._traces) == TRACES_BEFORE_WARNING:
            warnings.warn(
                f"jit: {self._name} has been traced again {TRACES_BEFORE_WARNING} times, and a "
                f"trace takes longer than a plain call. The last time, {cause}",
                RuntimeWarning,
                stacklevel=5,
            )

    def _call_untraceable(self, found: Specialization, args: Any, kwargs: Any) -> Any:
        """If the function raises on arrays too, the fault was not in the tracing."""
        result = self._f(*args, **kwargs)
        error = f"{type(found.error).__name__}: {found.error}"
        self._promote(found._replace(error=TypeError(error)))  # without the trace's frames
        warnings.warn(
            f"jit: {self._name} cannot be traced, and so runs as it is. {error}",
            RuntimeWarning,
            stacklevel=3,
        )
        return result

    def _recipe(self) -> tuple[Any, ...]:
        return jit, (self._f, self._static_argnums)

    def __repr__(self) -> str:
        return f"jit({self._f!r})"


def _by_key(args: Any, kwargs: Any) -> Arguments:
    given: Arguments = dict(enumerate(args))
    return given | dict(sorted(kwargs.items())) if kwargs else given


def jit(f: Callable[..., Any] | None = None, static_argnums: int | Sequence[int] = ()) -> Any:
    """`f`, traced in its first call and run as a Program from then on. It works as a decorator.

    One trace serves arrays of every size, 0 included, and Python numbers of every value. Where `f`
    asks for a length or branches on a value, later calls check that the answer is the same, and
    trace again if not. So they do for another value of an argument at `static_argnums`. Arrays
    that `f` closes over, and its random draws, are fixed when it is traced.

    >>> step = zt.jit(zt.value_and_grad(lambda w, x: zt.sum(w * x) if w > 0 else -w))
    >>> [tuple(map(float, step(w, np.ones(n)))) for w, n in [(2.0, 3), (2.0, 0), (-1.0, 3)]]
    [(6.0, 3.0), (0.0, 0.0), (1.0, -1.0)]
    """
    try:
        numbers: Any = static_argnums if np.iterable(static_argnums) else [static_argnums]
        static = tuple(map(operator.index, numbers))
    except TypeError:
        raise TypeError(f"jit: static_argnums must hold integers, not {static_argnums!r}") from None
    if f is None:
        return functools.partial(jit, static_argnums=static)
    if not callable(f):
        raise TypeError(f"jit takes a function, not {type(f).__name__}")
    return Jitted(f, static)
