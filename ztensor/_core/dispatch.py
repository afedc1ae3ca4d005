"""Hands a call that holds Tensors or Specs to its level, whatever form its arguments came in.

csrc/python/dispatch.c answers the usual call by itself.
"""

from typing import Any

from .. import _ops as zt
from .._ztensor import TensorBase, has_foreign_arrays, is_tracking, is_watched, tracers_in
from . import labels
from .levels import Operands, Parameters, highest_level, is_tracked, rank_of
from .reading import as_ndarray, is_sparse, plain_operands
from .record import Record, Rule, kind_of
from .saving import frozen
from .spec import Spec, describe
from .tracking import untracked
from .updates import check_read
from .views import link


def apply(op: Any, operands: Operands, parameters: Parameters) -> Any:
    """`op(*operands, **parameters)`, with a warning where NumPy or pandas would differ."""
    record: Record = op._record
    is_foreign = has_foreign_arrays([*operands, *parameters.values()])
    tracers = tracers_in(operands, parameters)
    if not (is_foreign or any(map(is_watched, tracers))):
        return _apply(record, operands, parameters, tracers)

    if is_foreign and (rule := sparse_rule(op, operands)):
        return rule(op, *operands, **parameters)
    plain = tuple(plain_operands(op.__name__, operands, parameters)) if is_foreign else operands
    result = _apply(record, plain, parameters, tracers)
    labels.hand_on(record, operands, parameters, result)
    # A view reads nothing yet, and the `_like` ops read only a shape.
    for x in tracers_in(operands[bool(record.aliases or record.fills) :], parameters):
        check_read(x)
    if record.aliases and getattr(result, "_link", None) is None:
        check_read(operands[0], (op, frozen(parameters)))
    return result


def sparse_rule(op: Any, operands: Operands) -> Rule | None:
    """What answers the call, if an operand is a sparse matrix and the op takes one."""
    record: Record = op._record.primal or op._record
    return record.with_sparse if record.with_sparse and any(map(is_sparse, operands)) else None


def as_one_array(operand: Any) -> Any:
    if not isinstance(operand, list | tuple):
        return operand
    if tracers_in(operand):
        return zt.stack([as_one_array(part) for part in operand])
    return as_ndarray(operand, "ztensor", "a list")


def _as_arrays(record: Record, operands: Operands) -> Operands:
    """One array for each operand, but a list of them where the op takes several."""
    return tuple(
        [*map(as_one_array, zt.unstack(x) if isinstance(x, TensorBase) else x)]
        if i == record.sequence_operand and (isinstance(x, list | tuple) or rank_of(x))
        else as_one_array(x)
        for i, x in enumerate(operands)
    )


def _apply_into(record: Record, operands: Operands, parameters: Parameters) -> Any:
    if is_tracking() and any(map(is_tracked, tracers_in(operands))):
        cause = "would lose the gradient of a tracked Tensor"
    elif isinstance(parameters["out"], TensorBase):
        cause = "would write into a Tensor"
    elif tracers_in(values := [*map(untracked, operands)], parameters):
        cause = "needs data"
    else:
        return record.op(*values, **parameters)
    raise TypeError(f"{record.name}: out= {cause}; write y = f(x), and y = y + x for y += x")


def _apply(record: Record, operands: Operands, parameters: Parameters, tracers: Any) -> Any:
    if any(isinstance(x, Spec) for x in tracers):
        return describe(record.op, *operands, **parameters)
    if record.sequence_operand is not None or any(isinstance(x, list | tuple) for x in operands):
        operands = _as_arrays(record, operands)
    if parameters:
        if parameters.get("out") is not None:
            return _apply_into(record, operands, parameters)
        parameters = {
            name: as_one_array(x)
            if kind_of(record.op, name) in ("indices", "array") and tracers_in(x)
            else x
            for name, x in parameters.items()
        }
    level = highest_level(tracers)
    # A tape and a batch have rules for one of a kernel's gradients at a time.
    has_rules = level.is_batch or (level.is_tape and level.is_open)
    if has_rules and record.primal and len(operands) > 2 and parameters.get("wrt") is None:
        each = (parameters | {"wrt": i} for i in range(len(operands) - 1))
        return tuple(record.op(*operands, **options) for options in each)
    if not record.aliases:
        return level.apply(record, operands, parameters)

    x = operands[0]
    if not isinstance(
        x, TensorBase
    ):  # only a parameter is one, and a view would be of the caller's
        return level.apply(record, (frozen(x),), parameters)
    result = level.apply(record, operands, parameters)
    link(result, x, record.op, frozen(parameters))
    return result
