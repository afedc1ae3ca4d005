"""Tensor: an array that transforms can follow, and that can live on a GPU."""

import os
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _ops as zt
from .._ztensor import TensorBase, is_tracking, wrap
from .abstract import is_abstract
from .array import Array, Operator
from .devices import Device, copy_of, device_of, move
from .diagnostics import package_of, transforming, warn
from .flat import Flat
from .hooks import hooks
from .levels import innermost, is_inexact, is_tracked, layers_of
from .reading import as_ndarray
from .refusals import is_asked_by_sparse_product
from .tape import GLOBAL_TAPE, is_leaf
from .tracking import constant
from .updates import check_read, note_update, settle_update
from .views import raveled

DLPACK_DEVICES = {"cpu": (1, 0), "cuda": (2, 0)}
ARRAY_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class _HiddenFromXarray:
    """A method that xarray does not find.

    It would prefer the array API standard to NumPy's protocols, and then lose `pad`, `einsum` and
    indexing by several arrays.
    """

    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, instance: Any, owner: type) -> Any:
        if package_of(sys._getframe(1)) == "xarray":
            raise AttributeError(self._method.__name__)
        return self._method.__get__(instance, owner)


class Tensor(Array, TensorBase):
    """An array made by `zt.tensor`, or by a transform. An op with one among its operands gives one.

    It is *tracked* if it depends on a Tensor made with `requires_grad=True`, or on an argument
    that `zt.grad` or its like is differentiating. `t[key] = value` works as in NumPy, and never
    changes an ndarray or a value that was saved for a gradient.
    """

    __slots__ = ()
    __module__ = "ztensor"

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("make a Tensor with zt.tensor(data)")

    @property
    def device(self) -> Device:
        """Where the values are: "cpu" or "cuda"."""
        return transforming.traced_device if is_abstract(self) else device_of(self)

    def to(self, device: Device) -> "Tensor":
        """This Tensor if it is on `device`, else a copy there, through which gradients return."""
        if is_abstract(self) and self.device == "cuda" and device in ("cpu", "cuda"):
            if device == "cpu":
                raise TypeError("a Program on cuda cannot move a value to cpu; move its result")
            return self
        return move(self, to=device)  # type: ignore[no-any-return]

    def to_device(self, device: Device, /, *, stream: None = None) -> "Tensor":
        """`to`, as the array API standard spells it."""
        if stream is not None:
            raise ValueError(f"to_device: stream must be None, not {stream!r}")
        return self.to(device)

    @property
    def requires_grad(self) -> bool:
        """Whether this Tensor is tracked."""
        return is_tracked(self)

    def _leaf(self) -> Any:
        if not is_leaf(self):
            raise AttributeError("only a Tensor made with requires_grad=True has a .grad")
        return self._node

    @property
    def grad(self) -> "Tensor":
        """The sum of the gradients that `backward` has brought here. Assign None to zero it."""
        leaf = self._leaf()
        shown = leaf.grad

        def write_through(new: Tensor) -> None:
            """Unless a later pass has replaced the gradient that was shown."""
            nonlocal shown
            data = new._export("an assignment into .grad")
            leaf.replace_grad(shown, data)
            shown = data

        gradient: Tensor = wrap(zt.zeros_like(self._payload) if shown is None else shown)
        gradient._own_group().on_write = write_through
        return gradient

    @grad.setter
    def grad(self, value: Any) -> None:
        if value is not None:
            value = tensor(value, self.dtype, device=self.device)._payload
            if value.shape != self.shape:
                raise ValueError(f".grad must have shape {self.shape}, not {value.shape}")
        self._leaf().grad = value

    def backward(self, dout: Any = None, *, retain_graph: bool = False) -> None:
        """Adds this Tensor's gradient to the `.grad` of each Tensor made with requires_grad=True.

        Without `dout` it must have one element. The values saved for the pass are released as it
        goes, unless `retain_graph` keeps them for another.
        """
        hooks.backward(self, dout, retain_graph)

    def detach(self) -> "Tensor":
        """The same values, untracked. Assigning into either Tensor leaves the other as it is."""
        check_read(self)
        return wrap(constant(wrap(self)))  # type: ignore[no-any-return]

    def ravel(self, order: Any = "C") -> Any:
        """The elements as a vector, by default in C order: a view where NumPy gives one."""
        return raveled(self) if order == "C" else np.ravel(self, order)

    @property
    def flat(self) -> Flat:
        """The elements in C order, to loop over, to index and to assign into."""
        return Flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        Flat(self)[:] = values

    def _part(self, op: Any) -> Any:
        """As in NumPy it shows later assignments into this Tensor. It is read-only."""
        part = op(self)
        part._link_to(self, op, {})
        return part

    # Reading the values

    def _read(self, action: str, advice: str = "") -> Any:
        return self._checked_data(action, advice, may_lose_gradient=True)

    def _export(self, action: str, advice: str = "") -> Any:
        """The array inside, unless that would lose a gradient."""
        return self._checked_data(action, advice, may_lose_gradient=False)

    def _checked_data(self, action: str, advice: str, may_lose_gradient: bool) -> Any:
        for layer in layers_of(self):
            if layer._level.has_data:
                check_read(self)
                return layer._level.read(layer, action, is_export=not may_lose_gradient)
            if not (may_lose_gradient and layer._level.is_tape):
                layer._level.check_readable(layer, action, advice)
        check_read(self)
        return innermost(self)

    def _on_cpu(self, action: str, advice: str = "") -> NDArray[Any]:
        data = self._export(action, advice)
        if self.device != "cpu":
            raise TypeError(f"{action} needs the cpu, and the Tensor is on cuda; call .numpy()")
        return np.broadcast_to(data, self.shape)

    def numpy(self) -> NDArray[Any]:
        """The values as a read-only array: without a copy on the CPU, and as one from a GPU.

        Later assignments into the Tensor do not show in it.
        """
        return np.broadcast_to(move(self._export(".numpy()"), to="cpu"), self.shape)

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers."""
        return move(self._export(".tolist()"), to="cpu").tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        """The values' bytes, as an ndarray gives them."""
        return np.asarray(move(self._export(".tobytes()"), to="cpu")).tobytes(order)

    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Writes the values to a file, as an ndarray does."""
        if not (isinstance(fid, str | bytes | os.PathLike) or hasattr(fid, "flush")):
            raise TypeError(f"tofile: fid must be a path or an open file, not {type(fid).__name__}")
        np.asarray(move(self._export(".tofile()"), to="cpu")).tofile(fid, sep, format)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if (self._level or self.device != "cpu") and is_asked_by_sparse_product():
            return np.array(None)
        advice = "pass the Tensor on as it is, collect several with zt.stack or ztensor.numpy.array"
        return np.asarray(self._on_cpu("conversion to an ndarray", advice), dtype, copy=copy)

    @_HiddenFromXarray
    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version not in (None, *ARRAY_API_VERSIONS):
            raise ValueError(f"api_version must be in {ARRAY_API_VERSIONS}, not {api_version!r}")
        return hooks.array_namespace()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return hooks.export_dlpack(self._export("DLPack"), stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_DEVICES[self.device]

    def __contains__(self, value: Any) -> bool:
        return bool(zt.any(self == value))

    def __float__(self) -> float:
        self._export("float()", "use ztensor's or NumPy's functions, not math's")
        return float(self.item())

    def __complex__(self) -> complex:
        self._export("complex()", "use ztensor's or NumPy's functions, not cmath's")
        return complex(self.item())

    def __round__(self, digits: int | None = None) -> Any:
        return int(zt.round(self)) if digits is None else zt.round(self, digits)

    def __hash__(self) -> int:
        """An element such as `times[i]` must find its equal in a dict or a set.

        A tracked one must not, since two of equal value may have different gradients. What holds
        an array rather than a scalar, as `zt.tensor(1.0)` does, is a key by identity.
        """
        level = self._level
        if self.ndim or (isinstance(self._payload, np.ndarray) and not (level and level.is_batch)):
            return object.__hash__(self)
        if level and not level.has_data:
            if level.is_open and level is not GLOBAL_TAPE:
                warn(
                    "a tracked or batched number does not find its equal in a dict or a set; "
                    "look it up as zt.stop_gradient(x).item(), or choose with where"
                )
            return object.__hash__(self)
        if is_inexact(self.dtype):
            self._export("use as a key of a dict or a set", "use .item()")
        value = self.item()
        return hash(value) if value == value else object.__hash__(self)

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)

    def __repr__(self) -> str:
        for layer in layers_of(self):
            if not layer._level.is_tape:
                return str(layer._level.describe(layer))
        values = np.array2string(self._on_host("repr()"), separator=", ", prefix="Tensor(")
        shape = f", shape={self.shape}" if self.size == 0 else ""
        tracked = ", requires_grad=True" if self.requires_grad else ""
        device = "" if self.device == "cpu" else f", device={self.device!r}"
        return f"Tensor({values}{shape}, dtype={self.dtype}{device}{tracked})"

    def __reduce__(self) -> tuple[Any, ...]:
        if not is_leaf(self):
            self._export("pickling")
        arguments = (self.detach().numpy(), None, is_leaf(self), self.device)
        if not is_leaf(self) or self._node.grad is None:
            return tensor, arguments
        return tensor, arguments, (None, {"grad": self.grad.numpy()})

    def __copy__(self) -> "Tensor":
        """A leaf's is a leaf of its own. Through any other, gradients return."""
        if not is_leaf(self):
            return +self
        twin = tensor(self.detach(), requires_grad=True)
        twin.grad = self._node.grad
        return twin

    def __deepcopy__(self, memo: Any) -> "Tensor":
        return self.__copy__()

    # Changing them

    def __setitem__(self, key: Any, value: Any) -> None:
        hooks.assign(self, key, value)

    def _assign_part(self, values: Any, is_real: bool) -> None:
        if self.dtype.kind != "c":
            if not is_real:
                raise TypeError(f"a Tensor of {self.dtype} has no imaginary part to assign into")
            self[...] = values
            return
        op = zt.real if is_real else zt.imag
        settle_update(self, [(self, (op, {}))], values)  # for `z.real += x`
        part = wrap(zt.zeros_like(self.real))
        part[...] = values
        self[...] = hooks.from_parts(*(part, self.imag) if is_real else (self.real, part))

    def fill(self, value: Any) -> None:
        """Assigns one number to every element."""
        if np.ndim(value):
            raise ValueError("fill: the value must be one number, not an array")
        self[...] = value

    def put(self, indices: Any, values: Any, mode: Any = "raise") -> None:
        """`np.put`, as a method."""
        np.put(self, indices, values, mode)  # type: ignore[arg-type]

    def sort(self, axis: int = -1, kind: Any = None, *, stable: bool | None = None) -> None:
        """Assigns `np.sort` of this Tensor into it, as an ndarray's method does."""
        self[...] = np.sort(self, axis, kind, stable=stable)

    def partition(self, kth: Any, axis: int = -1) -> None:
        """Assigns `np.partition` of this Tensor into it, as an ndarray's method does."""
        self[...] = np.partition(self, kth, axis)

    def _update(self, operate: Operator, other: Any) -> Any:
        """`w -= step` gives a leaf new data, under no_grad. For any other it is `w = w - step`."""
        if is_leaf(self):
            return self._update_leaf(operate, other)
        result = operate(self, other)
        if result is not NotImplemented:
            if not is_tracking() and self.requires_grad:
                warn(
                    "under no_grad, `y += x` is `y = y + x`, which cuts y off from its gradient; "
                    "update it outside the block, with x.detach() if x is meant to have none"
                )
            note_update(self, result)
        return result

    def _update_leaf(self, operate: Operator, other: Any) -> "Tensor":
        if is_tracking():
            raise TypeError(
                "a Tensor made with requires_grad=True can be updated only under zt.no_grad(); "
                "to compute with it, write y = w + x for w += x"
            )
        result = operate(self, other)
        if not isinstance(result, Tensor):
            raise TypeError(f"a Tensor cannot be updated with a {type(other).__name__}")
        if result.shape != self.shape:
            raise ValueError(f"an update cannot change the shape {self.shape} to {result.shape}")
        data = zt.astype(result._export("an update of a leaf"), self.dtype, copy=False)
        self._become(wrap(data, GLOBAL_TAPE, self._node))
        return self


def tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | None = None,
) -> Tensor:
    """A Tensor with a copy of `data`, which may be empty. Integers cannot be tracked.

    By default it is on the device that `data` is on.

    >>> x = zt.tensor([1.0, 2.0], requires_grad=True)
    >>> zt.sum(x * x).backward()
    >>> x.grad
    Tensor([2., 4.], dtype=float64)
    """
    if isinstance(dtype, str) and dtype == "bfloat16":  # which NumPy may not know by name yet
        dtype = zt.zeros((), dtype=dtype).dtype
    if isinstance(data, Tensor):
        if data._level and data._level.has_data and not requires_grad and device in (None, "cpu"):
            return copy_of(data, dtype)  # type: ignore[no-any-return]
        data = data._export("zt.tensor")
    elif isinstance(data, np.ndarray):
        data = as_ndarray(data, "tensor", "data")
    else:
        data = as_ndarray(data, "tensor", "data", dtype)
    moved = data if device is None else move(data, to=device)
    data = copy_of(moved, dtype) if moved is data or dtype is not None else moved
    if requires_grad and not is_inexact(data.dtype):
        raise TypeError(f"requires_grad needs a floating dtype, not {data.dtype}")
    return GLOBAL_TAPE.track(data) if requires_grad else wrap(data)  # type: ignore[no-any-return]
