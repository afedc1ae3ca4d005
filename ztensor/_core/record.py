"""How each op is differentiated: by its gradient kernel, and each kernel by second_order."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import _ztensor
from .._primitives import indexing as _indexing
from .._primitives.weighted_logsumexp import weighted_gradient, weighted_logsumexp
from . import devices as _devices
from . import trees
from .saving import add_gradient
from .tracking import Vjp

KERNELS: dict[str, Any] = {
    **_ztensor.namespaces["ztensor.backward"],
    "view": _indexing.embed,
    "weighted_logsumexp": weighted_gradient,
}
OPS: dict[str, Any] = {
    **_ztensor.namespaces["ztensor"],
    **_ztensor.namespaces["ztensor.linalg"],
    "view": _indexing.view,
}

# Linear in their one operand, but for the constant that `empty=` puts in.
LINEAR = frozenset(
    """astype sum mean cumulative_sum segment_sum segment_mean unstack stack concat reshape
    permute_dims moveaxis expand_dims squeeze broadcast_to flip roll tile tril triu take
    take_along_axis diagonal trace view""".split()  # noqa: SIM905
)
# Their derivative is 0 over whole ranges of their operands' values.
SELECTING = frozenset(
    """where maximum minimum clip relu relu6 leaky_relu hardswish hardtanh hardsigmoid hardshrink
    softshrink thresholded_relu sign floor ceil round trunc floor_divide max min segment_max
    segment_min""".split()  # noqa: SIM905
)
_VIEWS = frozenset(
    "reshape permute_dims moveaxis expand_dims squeeze broadcast_to flip diagonal view".split()  # noqa: SIM905
)
_CONSTANT = {"zeros_like", "ones_like", "full_like"}
_TAKE_SEQUENCES = {"stack", "concat"}
_GIVE_SEQUENCES = {"unstack", "slogdet"}


def is_elementwise(name: str) -> bool:
    return "out=" in getattr(OPS.get(name), "__text_signature__", "")


def _ignores_all(i: int, wanted: Sequence[int]) -> bool:
    return True


def _ignores_itself(i: int, wanted: Sequence[int]) -> bool:
    return len(wanted) == 1 and wanted[0] == i


_IGNORES: dict[str, Callable[[int, Sequence[int]], bool]] = {
    **dict.fromkeys([*LINEAR, "add", "subtract", "negative"], _ignores_all),
    **dict.fromkeys(["multiply", "matmul", "tensordot"], _ignores_itself),
    "divide": lambda i, wanted: i == 0 and 1 not in wanted,
    "where": lambda i, wanted: i > 0,
}


class Rule(NamedTuple):
    # None if the result does not vary with the operands' values.
    vjp: Vjp | None
    # Whether the gradients in `wanted` need no more of operand i than its shape and dtype.
    ignores: Callable[[int, Sequence[int]], bool] | None = None
    takes_sequences: bool = False
    is_kernel: bool = False
    # Whether a tracked operand gives one floating array, unless `dtype=` says otherwise.
    is_plain: bool = False
    # A slower vjp that spares memory, for large operands.
    frugal_vjp: Vjp | None = None
    name: str = ""
    is_view: bool = False
    # Whether its operands' values decide which of their elements are live.
    selects: bool = False
    is_flattened: bool = False
    # Of a kernel that a pass called: gives the mask of the live elements of that pass's dout.
    live_dout: Callable[[], Any] | None = None

    def flattened(self, layout: list[Any]) -> "Rule":
        """The rule for the same op with the pieces of its sequences as separate operands."""
        owners = [i for i, part in enumerate(layout) for _ in trees.leaves_of(part)]

        def flat_vjp(dout: Any, leaves: Any, parameters: Any, wanted: Sequence[int]) -> list[Any]:
            groups = tuple(sorted({owners[k] for k in wanted}))
            operands = tuple(trees.with_leaves(layout, leaves))
            found = _ztensor.gradients_of(self.vjp, dout, operands, parameters, groups)
            flat: dict[int, Any] = {}
            for i, gradient in zip(groups, found, strict=True):
                if gradient is not None:
                    parts = trees.leaves_along(layout[i], gradient, "a gradient")
                    flat.update(enumerate(parts, owners.index(i)))
            return [flat.get(k) for k in wanted]

        return self._replace(vjp=flat_vjp, takes_sequences=False, is_flattened=True)


def _view_vjp(dout: Any, operands: Any, parameters: Any, wanted: Sequence[int]) -> Sequence[Any]:
    return (_indexing.embed(dout, *operands, **parameters),)


def _weighted_vjp(dout: Any, operands: Any, parameters: Any, wanted: Sequence[int]) -> list[Any]:
    return [weighted_gradient(dout, *operands, **parameters, wrt=i) for i in wanted]


def _add_vjp(dout: Any, operands: Any, parameters: Any, wanted: Sequence[int]) -> Sequence[Any]:
    return [add_gradient(dout, *operands, wrt=i) for i in wanted]


def _missing(name: str, *_: Any) -> Sequence[Any]:
    raise NotImplementedError(f"ztensor has no derivative of {name.lstrip('_')}")


def _kernel_vjp(name: str, *arguments: Any) -> Sequence[Any]:
    from .._transforms import (
        kernel_rules as second_order,  # which is written in terms of everything here
    )

    return second_order.vjp_of_kernel(name, *arguments)


def _rule_of_op(name: str) -> Rule:
    if name in _CONSTANT:
        return Rule(None)
    if name not in KERNELS:
        return Rule(functools.partial(_missing, name))
    return Rule(
        _view_vjp if name == "view" else KERNELS[name],
        _IGNORES.get(name),
        takes_sequences=name in _TAKE_SEQUENCES,
        is_plain=name not in {*_TAKE_SEQUENCES, *_GIVE_SEQUENCES, "view"},
        frugal_vjp=_add_vjp if name == "add" else None,
        name=name,
        is_view=name in _VIEWS,
        selects=name in SELECTING,
    )


def _rule_of_kernel(name: str) -> Rule:
    takes_sequences = name in _TAKE_SEQUENCES | _GIVE_SEQUENCES
    vjp = functools.partial(_kernel_vjp, name)
    return Rule(vjp, None, takes_sequences, is_kernel=True, name=name, selects=True)


# An alias is the same object as its op, so each goes by its own name.
RULES: dict[Any, Rule] = {
    _devices.move: Rule(_devices.move_vjp, _ignores_all, name="move"),
    weighted_logsumexp: Rule(_weighted_vjp, name="weighted_logsumexp"),
    **{op: _rule_of_op(op.__name__) for op in OPS.values()},
    **{
        KERNELS[op.__name__]: _rule_of_kernel(op.__name__)
        for op in OPS.values()
        if op.__name__ in KERNELS
    },
}
