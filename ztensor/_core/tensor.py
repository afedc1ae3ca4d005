"""Tensor: an immutable array that can remember how it was computed."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _ops as zt
from .._interop import dlpack as _dlpack
from .._ztensor import Node, Tracked, is_tracking
from . import trees
from .abstract import Blank
from .array import ArrayLike, Operator
from .devices import Device, copy_of, device_of, move
from .diagnostics import warn
from .reading import as_ndarray
from .refusals import refused_call
from .tracking import FOREVER
from .updates import check_read, note_update


class Tensor(ArrayLike, Tracked):
    """An immutable array, made by `zt.tensor`. An op with a Tensor among its operands gives one.

    It is *tracked* if it depends on a Tensor made with `requires_grad=True`, or on an argument
    that `zt.grad` or its like is differentiating.
    """

    __slots__ = ()
    __module__ = "ztensor"

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("make a Tensor with zt.tensor(data)")

    shape = property(operator.attrgetter("_payload.shape"), doc="The length of each axis.")
    dtype = property(operator.attrgetter("_payload.dtype"), doc="The NumPy dtype of the elements.")

    @property
    def device(self) -> Device:
        """Where the values are: "cpu" or "cuda"."""
        return device_of(self)

    def to(self, device: Device) -> "Tensor":
        """This Tensor if it is on `device`, else a copy there, through which gradients return."""
        return move(self, to=device)  # type: ignore[no-any-return]

    @property
    def requires_grad(self) -> bool:
        """Whether this Tensor is tracked."""
        return self._node is not None and self._node.scope.is_open

    @property
    def _is_leaf(self) -> bool:
        return self._node is not None and self._node.vjp is None and self._node.scope is FOREVER

    def _leaf(self) -> Node:
        if self._node is None or not self._is_leaf:
            raise AttributeError("only a Tensor made with requires_grad=True has a .grad")
        return self._node

    @property
    def grad(self) -> "Tensor":
        """The sum of the gradients that `backward` has brought here. Assign None to zero it."""
        gradient = self._leaf().grad
        return wrap(zt.zeros_like(self._payload) if gradient is None else gradient)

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
        from .._transforms.reverse import accumulate  # which is built on Tensor

        accumulate(self, dout, retain_graph)

    def detach(self) -> "Tensor":
        """The same values, untracked."""
        check_read(self)
        return wrap(self._payload)

    def _refuse_if_tracked(self, action: str, advice: str = "") -> None:
        if self.requires_grad:
            action, advice = refused_call(action, advice)
            raise TypeError(
                f"{action} would lose the gradient of a tracked Tensor; "
                f"{advice}{advice and ', or '}call .detach() first if that is meant"
            )
        check_read(self)

    def numpy(self) -> NDArray[Any]:
        """The values as a read-only array: without a copy on the CPU, and as one from a GPU."""
        self._refuse_if_tracked(".numpy()")
        return np.broadcast_to(move(self._payload, to="cpu"), self.shape)

    def item(self) -> Any:
        """The one element as a Python number, which carries no gradient."""
        return self.detach().numpy().item()

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers."""
        self._refuse_if_tracked(".tolist()")
        return self.numpy().tolist()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        self._refuse_if_tracked(
            "conversion to an ndarray", "pass the Tensor on as it is, collect several with zt.stack"
        )
        return np.asarray(self._on_cpu("conversion to an ndarray"), dtype, copy=copy)

    def _on_cpu(self, action: str) -> NDArray[Any]:
        if self.device != "cpu":
            raise TypeError(f"{action} needs the cpu, and the Tensor is on cuda; call .numpy()")
        return self.numpy()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        self._refuse_if_tracked("DLPack")
        return _dlpack.export(self._payload, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.DEVICES[self.device]

    def _without_op(self, name: str, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        def convert(leaf: Any) -> Any:
            if not isinstance(leaf, Tensor):
                return leaf
            leaf._refuse_if_tracked(name, "write it with ztensor's ops or zt.custom_vjp")
            return leaf._on_cpu(name)

        args, kwargs = trees.map_leaves(convert, (args, kwargs))
        return function(*args, **kwargs)

    def __contains__(self, value: Any) -> bool:
        return bool(zt.any(self == value))

    def __len__(self) -> int:
        return len(self._payload) if isinstance(self._payload, Blank) else super().__len__()

    def __bool__(self) -> bool:
        return bool(self.detach().numpy())

    def __float__(self) -> float:
        self._refuse_if_tracked("float()", "use ztensor's or NumPy's functions, not math's")
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        return operator.index(self.detach().numpy())

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)

    def __repr__(self) -> str:
        if isinstance(self._payload, Blank):
            return f"Tensor({self._payload!r})"
        values = np.array2string(self.detach().numpy(), separator=", ", prefix="Tensor(")
        shape = f", shape={self.shape}" if self.size == 0 else ""
        tracked = ", requires_grad=True" if self.requires_grad else ""
        device = "" if self.device == "cpu" else f", device={self.device!r}"
        return f"Tensor({values}{shape}, dtype={self.dtype}{device}{tracked})"

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._is_leaf:
            self._refuse_if_tracked("pickling or copying")
        arguments = (self.detach().numpy(), None, self._is_leaf, self.device)
        if not self._is_leaf or self._leaf().grad is None:
            return tensor, arguments
        return tensor, arguments, (None, {"grad": self.grad.numpy()})

    def _update(self, operator: Operator, other: Any) -> Any:
        """`w -= step` gives a leaf new data, under no_grad. For any other it is `w = w - step`."""
        node = self._node
        if node is None or node.vjp is not None or node.scope is not FOREVER:
            if not is_tracking() and self.requires_grad:
                warn(
                    "under no_grad, `y += x` is `y = y + x`, which cuts y off from its gradient; "
                    "update it outside the block, with x.detach() if x is meant to have none"
                )
            result = operator(self, other)
            if result is not NotImplemented:
                note_update(self)
            return result
        if is_tracking():
            raise TypeError(
                "a Tensor made with requires_grad=True can be updated only under zt.no_grad(); "
                "to compute with it, write y = w + x for w += x"
            )
        result = operator(self, other)
        if not isinstance(result, Tensor):
            raise TypeError(f"a Tensor cannot be updated with a {type(other).__name__}")
        if result.shape != self.shape:
            raise ValueError(f"an update cannot change the shape {self.shape} to {result.shape}")
        self._payload = zt.astype(result._payload, self.dtype, copy=False)
        return self


def wrap(data: Any, node: Node | None = None) -> Tensor:
    """A Tensor around data that nobody will write to."""
    result = Tensor.__new__(Tensor)
    result._payload = data
    result._node = node
    return result


def is_floating(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "fV"  # bfloat16 is the one dtype of kind V that the ops take


def tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    requires_grad: bool = False,
    device: Device | None = None,
) -> Tensor:
    """A Tensor with a copy of `data`, which may be empty. Only floats can have `requires_grad`.

    By default it is on the device that `data` is on.

    >>> x = zt.tensor([1.0, 2.0], requires_grad=True)
    >>> zt.sum(x * x).backward()
    >>> x.grad
    Tensor([2., 4.], dtype=float64)
    """
    if isinstance(dtype, str) and dtype == "bfloat16":  # which NumPy may not know by name yet
        dtype = zt.zeros((), dtype=dtype).dtype
    if isinstance(data, Tensor):
        data._refuse_if_tracked("zt.tensor")
        data = data._payload
    elif isinstance(data, np.ndarray):
        data = as_ndarray(data, "tensor", "data")
    else:
        data = as_ndarray(data, "tensor", "data", dtype)
    moved = data if device is None else move(data, to=device)
    data = copy_of(moved, dtype) if moved is data or dtype is not None else moved
    if requires_grad and not is_floating(data.dtype):
        raise TypeError(f"requires_grad needs a floating dtype, not {data.dtype}")
    return wrap(data, Node(FOREVER) if requires_grad else None)


def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """A Tensor over the memory of a PyTorch, CuPy, JAX or NumPy array, which may be empty.

    A Tensor's values must not change, so pass `copy=True` if `x` will be written to while they, or
    a gradient that depends on them, are needed. Another `device` than that of `x` takes a copy.
    """
    return wrap(_dlpack.data_from(x, device, copy))
