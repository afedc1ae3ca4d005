"""Elementwise ops as ufuncs, in the sense of NumPy's `__array_ufunc__` and `__array_wrap__`."""

import contextlib
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.reading import holds_na, is_lazy, is_masked_array


def is_constant(operand: Any) -> bool:
    return operand is None or isinstance(operand, int | float | complex | np.generic)


def has_override(x: Any) -> bool:
    return getattr(type(x), "__array_ufunc__", None) not in (None, np.ndarray.__array_ufunc__)


class UfuncAdapter:
    """An op with its parameters and scalar operands filled in, as a ufunc of the other operands.

    A library's `__array_ufunc__` unwraps its arrays and calls this on what they hold, at once or,
    in Dask's case, later and in another process.
    """

    nout, signature, identity = 1, None, None

    def __init__(self, op: Any, operands: tuple[Any, ...], parameters: dict[str, Any]) -> None:
        self.op, self.parameters = op, parameters
        self.constants = {i: x for i, x in enumerate(operands) if is_constant(x)}
        self.nin = len(operands) - len(self.constants)
        self.nargs = self.nin + self.nout
        # Not the op's bare name, on which pandas and others would run their own `add` instead.
        self.__name__ = f"{op.__module__}.{op.__name__}"

    def __repr__(self) -> str:
        return f"<ufunc {self.__name__!r}>"

    def _operands(self, inputs: Iterable[Any]) -> list[Any]:
        operands = list(inputs)
        for position, constant in self.constants.items():
            operands.insert(position, constant)
        return operands

    @property
    def types(self) -> list[str]:
        """The dtypes that the op keeps. Polars picks one, and passes `out` and `dtype` of that."""
        kept = []
        for code in "bBhHiIlLfd":
            with contextlib.suppress(TypeError, OverflowError):
                if self(*[np.ones(0, code)] * self.nin).dtype == code:
                    kept.append(f"{code * self.nin}->{code}")
        return kept

    def __call__(self, *inputs: Any, out: Any = None, dtype: Any = None) -> Any:
        if dtype is not None and not self.types:
            raise TypeError(f"{self.__name__}: the result is not {np.dtype(dtype)}; pass ndarrays")
        options = {} if out is None else {"out": out[0] if isinstance(out, tuple) else out}
        result = self.op(*self._operands(inputs), **self.parameters, **options)
        if result is None:
            raise TypeError(f"{self.__name__}: an integer or bool operand has no gradient")
        return result

    def _checked(self, result: Any, inputs: list[Any]) -> Any:
        # pandas hands over NaN for NA from Arrow columns, and from several DataFrames at once.
        if any(map(holds_na, inputs)) and not holds_na(result) and not is_lazy(result):
            raise TypeError(
                f"{self.__name__}: pandas cannot honour a mask in this call; use .fillna(value) "
                "first, or pass Series of a dtype such as Float64"
            )
        # Dask stretches a chunk of x against those of dout before the kernel can object.
        if self.op.__module__ == "ztensor.backward":
            x = self._operands(inputs)[1]
            sizes = [getattr(array, "size", None) for array in (result, x)]
            if all(isinstance(size, int) for size in sizes) and sizes[0] != sizes[1]:
                raise ValueError(f"{self.__name__}: dout does not broadcast to x's {x.shape}")
        return result

    def offer_to_overrides(self, inputs: list[Any], out: Any) -> Any:
        """Asks each type in NumPy's order: subclasses before their bases, else left to right."""
        askable: list[Any] = []
        for x in filter(has_override, [*inputs, out]):
            if type(x) not in map(type, askable):
                bases = (k for k, other in enumerate(askable) if isinstance(x, type(other)))
                askable.insert(next(bases, len(askable)), x)
        options = {} if out is None else {"out": (out,)}
        for x in askable:
            result = type(x).__array_ufunc__(x, self, "__call__", *inputs, **options)
            if result is not NotImplemented:
                return self._checked(result, inputs)
        # Dask declines in this way when the op raises, so the op gets to say why.
        dtypes = [getattr(x, "dtype", None) for x in inputs]
        if all(isinstance(dtype, np.dtype) for dtype in dtypes):
            self(*(np.ones(1, dtype) for dtype in dtypes))
        kinds = " and ".join(type(x).__name__ for x in askable)
        raise TypeError(
            f"{self.__name__}: {kinds} declined the op; pass plain arrays, such as np.asarray gives"
        )

    def call_on_subclasses(self, inputs: list[Any]) -> Any:
        """The result takes the subclass with the highest priority, or the leftmost such."""
        result = self(*map(np.asarray, inputs))
        subclassed = (x for x in inputs if type(x) is not np.ndarray)
        model = max(subclassed, key=lambda x: x.__array_priority__)
        return model.__array_wrap__(np.asarray(result), (self, tuple(inputs), 0), result.ndim == 0)

    def _mask_for(self, inputs: list[Any]) -> Any:
        if self.op is not zt.where:
            return functools.reduce(np.logical_or, map(np.ma.getmask, inputs), False)
        # As in np.ma.where, the side that is not chosen has no say.
        operands = self._operands(inputs)
        unknown, *sides = map(np.ma.getmask, operands)
        return unknown | np.where(np.ma.getdata(operands[0]), *sides)

    def call_on_masked(self, inputs: list[Any], out: Any) -> Any:
        mask = np.array(self._mask_for(inputs))
        # What lies under a mask must not raise, as a negative integer exponent would.
        data = [np.asarray(np.ma.filled(x, 1) if x.dtype.kind == "i" else x) for x in inputs]
        result = self(*data, out=None if out is None else np.asarray(out))
        mask = np.broadcast_to(mask, result.shape)
        if out is not None:
            out.mask = mask
            return out
        if result.ndim == 0:
            return np.ma.masked if mask else result
        model = next(filter(is_masked_array, inputs))
        # A fill value is handed on only with its dtype.
        if model.dtype != result.dtype:
            return np.ma.array(result, mask=mask.copy())
        result = model.__array_wrap__(result)
        result.mask = mask
        return result
