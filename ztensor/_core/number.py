"""Number: an unknown length in a trace, or what arithmetic makes of such lengths."""

import operator
from collections.abc import Callable
from typing import Any

from .abstract import NUMBERS, sample_of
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
            return name == "eq"
        if not (type(other) in NUMBERS or isinstance(other, Number)):
            return on_arrays(self, other)
        operands = (other, self) if is_reflected else (self, other)
        kind = type(function(*map(_sample, operands)))
        # The type of 2**n depends on the sign of n, so that is left to the op.
        if function is operator.pow and kind is not float and isinstance(operands[1], Number):
            return on_arrays(self, other)
        level: Any = highest_level(x for x in operands if isinstance(x, Number))
        return level.number(function, operands, {}, kind)

    return method


class Number(Tensor):
    """It behaves as Python's int, float or bool. It equals None, which a Spec has in its place."""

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

    def __pos__(self) -> Any:
        return self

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
