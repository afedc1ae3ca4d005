"""Number: a Python number in a trace. It is a length, an argument, or arithmetic on those."""

import operator
import sys
from collections.abc import Callable
from typing import Any

from .abstract import NUMBERS, sample_of
from .diagnostics import package_of
from .levels import highest_level
from .tensor import Tensor


def _sample(x: Any) -> Any:
    return sample_of(x._payload) if isinstance(x, Number) else x


def _on_numbers(name: str, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    """Python's own operator where both sides are numbers, and the op where one is an array."""
    function = getattr(operator, name)
    on_arrays = getattr(Tensor, f"__r{name}__" if is_reflected else f"__{name}__")

    def method(self: "Number", other: Any) -> Any:
        if other is None and name in ("eq", "ne"):
            return (name == "eq") != self._level.has_data
        if isinstance(other, list | tuple | str) and self._level.has_data:
            return NotImplemented  # so that `[x] * n` repeats the list
        if not (type(other) in NUMBERS or isinstance(other, Number)):
            return on_arrays(self, other)
        operands = (other, self) if is_reflected else (self, other)
        kind = type(function(*map(_sample, operands)))
        # The type of 2**n depends on the sign of n, so that is left to the op.
        if (
            function is operator.pow
            and kind not in (float, complex)
            and isinstance(operands[1], Number)
        ):
            if not operands[1]._level.has_data:
                return on_arrays(self, other)
            return operands[0] ** operands[1].item()
        level: Any = highest_level(x for x in operands if isinstance(x, Number))
        return level.number(function, operands, {}, kind)

    return method


def _on_value(name: str) -> Callable[..., Any]:
    """An operator that a trace has no node for. Under jit it is applied to the number itself."""
    on_arrays = getattr(Tensor, name)

    def method(self: "Number", *others: Any) -> Any:
        are_numbers = all(type(x) in NUMBERS or isinstance(x, Number) for x in others)
        if not (self._level.has_data and are_numbers):
            return on_arrays(self, *others)
        values = (x.item() if isinstance(x, Number) else x for x in others)
        return getattr(self.item(), name, lambda *_: NotImplemented)(*values)

    return method


class Number(Tensor):
    """It behaves as one of Python's numbers. Without data it equals None, as in a Spec."""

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
    __and__, __or__, __xor__ = map(_on_value, ("__and__", "__or__", "__xor__"))
    __rand__, __ror__, __rxor__ = map(_on_value, ("__rand__", "__ror__", "__rxor__"))
    __lshift__, __rshift__ = map(_on_value, ("__lshift__", "__rshift__"))
    __rlshift__, __rrshift__ = map(_on_value, ("__rlshift__", "__rrshift__"))
    __invert__ = _on_value("__invert__")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this last. Under jit the function must see the type that it got."""
        is_for_user = self._level.has_data and package_of(sys._getframe(1)) != "ztensor"
        return type(_sample(self)) if is_for_user else Number

    def __hash__(self) -> int:
        return hash(self.item()) if self._level.has_data else object.__hash__(self)

    def __trunc__(self) -> int:
        return int(self)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __str__(self) -> str:
        return str(self.item()) if self._level.has_data else repr(self)

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else str(self)

    def __neg__(self) -> Any:
        if self.dtype.kind == "c":  # whose product with -1 has other zeros
            return self._level.number(operator.neg, (self,), {}, complex)
        return self * -1

    def __pos__(self) -> Any:
        return self

    @property  # type: ignore[misc]
    def real(self) -> Any:
        return self if self.dtype.kind != "c" else self.item().real

    @property  # type: ignore[misc]
    def imag(self) -> Any:
        return (_sample(self) if self.dtype.kind != "c" else self.item()).imag

    def __abs__(self) -> Any:
        return self._level.number(operator.abs, (self,), {}, type(abs(_sample(self))))

    def _update(self, operate: Any, other: Any) -> Any:
        return NotImplemented  # so that Python falls back on the operators above

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError("a length is a Python number, and cannot be assigned into")

    def __repr__(self) -> str:
        return f"<unknown {type(_sample(self)).__name__}>"


def as_number(x: Tensor) -> Number:
    number = Number.__new__(Number)
    number._become(x)
    return number


def is_number(x: Any) -> bool:
    """Whether x is one of Python's numbers, or stands for one in a trace."""
    return type(x) in NUMBERS or isinstance(x, Number)
