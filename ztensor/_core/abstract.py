"""What Specs and traced values have in common: a shape and a dtype, but no data."""

from typing import Any, NoReturn

import numpy as np

from .._ztensor import Deferred
from . import trees
from .array import ArrayLike


class Blank(ArrayLike):
    __slots__ = ()

    @property
    def _will_run(self) -> bool:
        """Whether its ops are being kept, to run on data later."""
        return False

    def _apply(self, op: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        # A Tensor goes first, so that it is tracked, and then calls the op again on what it holds.
        for leaf in trees.leaves_of([operands, parameters]):
            if isinstance(leaf, Deferred) and not isinstance(leaf, Blank):
                return leaf._apply(op, operands, parameters)
        return self._answer(op, operands, parameters)

    def _answer(self, op: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _refuse(self, action: str, advice: str = "") -> NoReturn:
        raise NotImplementedError

    def __len__(self) -> int:
        if None in known_shape(self)[:1]:
            self._refuse("len() or a loop over an axis of unknown length", "use x.shape[0]")
        return super().__len__()

    def __bool__(self) -> NoReturn:
        self._refuse("Python's control flow (if, while, and, or, min, max)", "choose with zt.where")

    def __index__(self) -> NoReturn:
        self._refuse("use as a Python integer", "zt.zeros, zt.arange and zt.take accept it")

    def __int__(self) -> NoReturn:
        self._refuse("int()", "use zt.astype")

    def __float__(self) -> NoReturn:
        self._refuse("float()", "use ztensor's or NumPy's functions, not math's")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        self._refuse("conversion to an ndarray", "use zt.stack in place of np.array")

    def item(self) -> NoReturn:
        """A TypeError, since there is no value to give."""
        self._refuse(".item()")

    def _without_op(self, name: str, function: Any, args: Any, kwargs: dict[str, Any]) -> NoReturn:
        self._refuse(f"{name}, which is not among ztensor's ops,")


def known_shape(x: Any) -> tuple[int | None, ...]:
    """The shape of an array of any kind, with None for a length that only the data will tell."""
    shape = x.shape if hasattr(x, "shape") else np.shape(x)
    return tuple(None if isinstance(length, Blank) else length for length in shape)
