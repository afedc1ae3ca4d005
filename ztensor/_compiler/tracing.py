"""The values that a function gets while it is traced, and the tape on which their ops go."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy as np

from .. import _ops as zt
from .. import backward
from .._core import updates as _aliasing
from .._core.abstract import Blank, known_shape
from .._core.devices import move
from .._core.diagnostics import transforming
from .._core.dispatch import as_one_array, frozen, watched
from .._core.reading import as_ndarray
from .._core.record import RULES
from .._core.refusals import refused_call
from .._core.saving import stand_in
from .._core.tensor import is_floating
from .._ztensor import DeviceArray
from .graph import Slot, Step, Values, replaced
from .inference import OPEN_INTEGERS, infer, kind_of, label_of, link_of, sample_of, takes_array

NUMBERS = (bool, int, float)


def length_of(x: Any, /, *, axis: int) -> Any:
    return x.shape[axis]


def as_integer(x: Any, /) -> Any:
    """An integer array of rank 0, on any device, as Python's."""
    if isinstance(x, Traced):
        return x._tape.number(as_integer, (x,), {}, int)
    return operator.index(move(x, to="cpu"))


class Traced(Blank):
    """Stands for an array while a function is traced. An unknown length of it is a Number."""

    __slots__ = ("_base", "_labels", "_shape", "_slot", "_tape", "_updates", "_view_of")

    def __init__(self, tape: "Tape", slot: Slot) -> None:
        self._tape, self._slot = tape, slot
        self._shape: tuple[Any, ...] | None = None
        self._base = self._view_of = self._updates = self._labels = None

    @property
    def _will_run(self) -> bool:
        return self._tape.is_kept

    @property
    def shape(self) -> tuple[Any, ...]:
        if self._shape is None:
            self._shape = tuple(map(self._length, range(self.ndim)))
        return self._shape

    def _length(self, axis: int) -> Any:
        if (known := self._slot.shape[axis]) is not None:
            return known
        return self._tape.number(length_of, (stand_in(self),), {"axis": axis}, int)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._slot.dtype

    @property
    def ndim(self) -> int:
        return len(self._slot.shape)

    def detach(self) -> Self:
        return self

    def _answer(self, op: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        if op is stand_in:
            return self._tape.call(op, operands, parameters)
        return watched(op, operands, parameters, self._tape.call)

    def _refuse(self, action: str, advice: str = "") -> NoReturn:
        if not self._tape.is_kept:
            raise TypeError(f"{action} needs data, and a Spec has none")
        action, advice = refused_call(action, advice)
        raise TypeError(
            f"{action} needs the data behind {self!r}, but zt.program runs a function once, "
            f"without data, for all later calls{advice and '; '}{advice}"
        )

    def __repr__(self) -> str:
        return f"<traced {self.dtype} array of shape {self._slot.shape}>"


def _on_numbers(name: str, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    """Python's own operator where both sides are numbers, and the op where one is an array."""
    function = getattr(operator, name)
    on_arrays = getattr(Traced, f"__r{name}__" if is_reflected else f"__{name}__")

    def method(self: "Number", other: Any) -> Any:
        if other is None and name in ("eq", "ne"):
            return name == "eq"
        if not (type(other) in NUMBERS or isinstance(other, Number)):
            return on_arrays(self, other)
        operands = (other, self) if is_reflected else (self, other)
        samples = replaced(Number, lambda x: sample_of(x._slot), operands)
        kind = type(function(*samples))
        # The type of 2**n depends on the sign of n, so that is left to the op.
        if function is operator.pow and kind is not float and isinstance(operands[1], Number):
            return on_arrays(self, other)
        return self._tape.number(function, operands, {}, kind)

    return method


class Number(Traced):
    """Stands for an unknown length, or for what Python's arithmetic makes of such lengths.

    It equals None, which is what a Spec has in its place.
    """

    __slots__ = ()

    __add__, __radd__ = _on_numbers("add"), _on_numbers("add", True)
    __sub__, __rsub__ = _on_numbers("sub"), _on_numbers("sub", True)
    __mul__, __rmul__ = _on_numbers("mul"), _on_numbers("mul", True)
    __truediv__, __rtruediv__ = _on_numbers("truediv"), _on_numbers("truediv", True)
    __floordiv__, __rfloordiv__ = _on_numbers("floordiv"), _on_numbers("floordiv", True)
    __mod__, __rmod__ = _on_numbers("mod"), _on_numbers("mod", True)
    __pow__, __rpow__ = _on_numbers("pow"), _on_numbers("pow", True)
    __lt__, __le__, __gt__, __ge__ = map(_on_numbers, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = _on_numbers("eq"), _on_numbers("ne")
    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return self * -1

    def _update(self, operate: Any, other: Any) -> Any:
        return NotImplemented  # so that Python falls back on the operators above

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self._tape.number(operator.abs, (self,), {}, type(abs(sample_of(self._slot))))

    def __repr__(self) -> str:
        return f"<unknown {type(sample_of(self._slot)).__name__}>"


class Tape:
    """The steps of one trace. With `is_kept` it copies its constants, since they will be needed."""

    def __init__(self, is_kept: bool) -> None:
        self.steps: list[Step] = []
        self.constants: Values = {}
        self.is_kept, self._is_open = is_kept, True
        self._copies: dict[tuple[Any, ...], Slot] = {}

    def __enter__(self) -> Self:
        transforming.depth += self.is_kept
        return self

    def __exit__(self, *_: object) -> None:
        transforming.depth -= self.is_kept
        self._is_open = False

    def slot_of(self, value: Any) -> Slot:
        """The slot of a traced value, or one for a constant."""
        if isinstance(value, Traced) and value._tape is self and self._is_open:
            return value._slot
        if isinstance(value, Blank):
            raise TypeError(
                f"{value!r} is not from the function that is being traced; make it an argument, "
                "and keep no traced value beyond the trace"
            )
        if not (self.is_kept and isinstance(value, np.ndarray | DeviceArray)):
            return self._constant(value)
        # An array that is used again is copied again only if it has changed meanwhile.
        array = move(value, to="cpu")
        place = (array.ctypes.data, array.shape, array.strides, array.dtype)
        slot = self._copies.get(place)
        if slot is None or self.constants[slot].tobytes() != array.tobytes():
            slot = self._copies[place] = self._constant(frozen(array))
        return slot

    def _constant(self, value: Any) -> Slot:
        is_number = value is None or type(value) in NUMBERS
        slot = Slot(
            getattr(value, "shape", ()), getattr(value, "dtype", np.dtype(float)), is_number
        )
        self.constants[slot] = value
        return slot

    def number(self, function: Any, operands: Any, parameters: dict[str, Any], kind: type) -> Any:
        slot = Slot((), np.dtype(kind), is_number=True)
        self.steps.append(Step(function, tuple(map(self.slot_of, operands)), parameters, slot))
        return Number(self, slot)

    def call(self, op: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        if parameters.get("out") is not None:
            raise TypeError(
                f"{label_of(op)}: out= needs data; write y = f(x), and y = y + x for y += x"
            )
        # A scalar whose shape alone is needed need not be computed: a loss, for its gradient.
        if op is stand_in and operands[0].ndim == 0:
            return operands[0] if isinstance(operands[0], Number) else operands[0].dtype.type(0)
        if op is backward.astype and type(operands[1]) is Traced and operands[1].ndim == 0:
            return op(operands[0], stand_in(operands[1]), **parameters)

        operands = _clean_operands(op, operands)
        parameters = {
            name: _clean_parameter(op, operands, name, value) for name, value in parameters.items()
        }
        step = self._step(op, operands, parameters)
        if isinstance(step.result, tuple) and op.__module__ == "ztensor.backward":
            # Apart, the gradients can join chains. Together they share work, if there is much.
            choices = (parameters | {"wrt": i} for i in range(len(step.result)))
            parts = [self._step(op, operands, choice) for choice in choices]
            if any(part.link and part.link.is_cheap for part in parts):
                return tuple(map(self._append, parts))
        result = self._append(step)
        if op in RULES and RULES[op].is_view and isinstance(operands[0], Traced):
            _aliasing.link(result, (operands[0], op, parameters))
        return result

    def _append(self, step: Step) -> Any:
        self.steps.append(step)
        return replaced(Slot, functools.partial(Traced, self), step.result)

    def _step(self, op: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Step:
        result, passes = infer(op, *replaced(Blank, self.slot_of, (operands, parameters)))
        slots = tuple(
            [*map(self.slot_of, x)] if isinstance(x, list) else self.slot_of(x) for x in operands
        )
        parameters = {
            name: self.slot_of(value)
            if takes_array(op, name)
            else replaced(Blank, self.slot_of, frozen(value))
            for name, value in parameters.items()
            if kind_of(op, name) != "device"
        }
        link = passes and link_of(op, slots, parameters, passes)
        return Step(op, slots, parameters, result, link)


def _clean_array(x: Any) -> Any:
    """A traced value, a number, an array or None."""
    x = as_one_array(x)
    is_clean = x is None or type(x) in NUMBERS or isinstance(x, Blank | np.generic | DeviceArray)
    return x if is_clean else as_ndarray(x, "program", "a constant")


def _clean_operands(op: Any, operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """The same, but a list of them where the op takes several arrays."""
    rule = RULES.get(op)
    if not (rule and rule.takes_sequences):
        return tuple(map(_clean_array, operands))
    place = len(operands) - 1 if op.__name__ in ("stack", "concat") else 0
    several = operands[place]
    is_sequence = isinstance(several, list | tuple) or np.ndim(several) > 0
    return tuple(
        [*map(_clean_array, x)] if i == place and is_sequence else _clean_array(x)
        for i, x in enumerate(operands)
    )


def _is_floating(x: Any) -> bool:
    return hasattr(x, "dtype") and is_floating(x.dtype)


def _clean_parameter(op: Any, operands: tuple[Any, ...], name: str, value: Any) -> Any:
    def integer(x: Traced) -> Any:
        if x.ndim or x.dtype.kind not in "iu":
            raise TypeError(f"{label_of(op)}: {name} must be made of integers, not of {x!r}")
        return x if isinstance(x, Number) else as_integer(x)

    kind = kind_of(op, name)
    if kind in OPEN_INTEGERS or name == "key":
        return replaced(Traced, integer, value)
    if not takes_array(op, name):
        return value
    array = _clean_array(value)
    if isinstance(value, list | tuple | range) and kind == "indices" and 0 in known_shape(array):
        return array.astype(np.int64)
    # A negative scalar `n` would make integer matrices floating, which an array never does.
    if name == "n" and isinstance(array, Traced) and not _is_floating(operands[-1]):
        return array if array.ndim else zt.reshape(array, ())
    return array
