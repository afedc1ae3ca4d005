"""`t.flat`."""

from collections.abc import Iterator
from typing import Any

from .. import _ops as zt
from .._ztensor import wrap


class Flat:
    """A Tensor's elements in C order. As with an ndarray's `flat`, what it gives is a copy."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return zt.reshape(self.base, -1)[key].copy()

    def __setitem__(self, key: Any, values: Any) -> None:
        self.base.put(wrap(zt.arange(self.base.size, device=self.base.device))[key], values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self[:].__array__(dtype, copy)

    def __eq__(self, other: object) -> Any:
        return self[:] == other

    def __ne__(self, other: object) -> Any:
        return self[:] != other
