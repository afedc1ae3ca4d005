"""The op record: all that the transforms, the compiler and the docs know of one op."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._ztensor import dispatch, namespaces, tracers_in

Rule = Callable[..., Any]


@dataclasses.dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Record:
    """Made by `define`. The op's name, parameters and shape rule come from its row in C."""

    op: Any
    name: str

    # Derivatives. The rules take the operands, then any residuals, then the parameters by name.

    # `zt.backward.<op>`, or a function that is called in the same way.
    kernel: Any = None
    # What the kernel's own record cannot take from this one, if the kernel is written in Python.
    kernel_fields: dict[str, Any] | None = None
    # The kernel, or vjp(dout, wanted, ...), which gives a gradient or None for each position in
    # `wanted`. None if the result does not vary with the operands' values.
    vjp: Rule | None = None
    # jvp(tangents, ...) gives the result's tangent. `tangents` has those that move, by position.
    jvp: Rule | None = None
    # Of an elementwise op, by pair of positions. A pair that is missing has zero.
    second_derivatives: dict[tuple[int, int], Rule] | None = None
    is_piecewise_linear: bool = False
    # Whether the vjp is the user's, and so need not be linear in dout.
    prefers_reverse: bool = False
    # Whether the vjp takes a dict by position, of only those results that have a dout.
    takes_some_douts: bool = False

    # What a tape saves.

    # What a tape calls for `op`: it gives the result and a tuple of residuals, such as the result.
    forward: Rule | None = None
    # ignores(i, wanted): whether those derivatives need only the shape and dtype of operand i.
    ignores: Callable[[int, Sequence[int]], bool] | None = None
    # A vjp that is slower to call but spares memory, for large operands.
    vjp_if_large: Rule | None = None
    # accumulate(total, dout, **parameters) adds the gradient to `total`, without building it.
    accumulate: Rule | None = None
    # Whether the op and its rules take `in_place=True`, which lets them overwrite an array.
    overwrites: bool = False

    # Batching: batch(level, op, ...), and the same for the kernel. Without a rule of its own, the
    # kernel is batched by differentiating the batched op.

    batch: Rule | None = None
    batch_kernel: Rule | None = None

    # Zero times infinity: see _transforms/singularities.py.

    # mask(live, i, call): which elements of operand i the live elements of the result depend on.
    mask: Rule | None = None
    # Whether the operands' values decide that, as in `relu`.
    selects: bool = False
    # What to tell the user, if the derivative can be infinite at finite operands.
    advice: str = ""
    # Like `mask`, but only by way of the results that the operand does not determine, such as the
    # vectors of a repeated eigenvalue. `advice` is then the whole warning.
    undetermined: Rule | None = None
    # Where in its result the op is at the tip of a cone.
    tip: Rule | None = None
    # Of a matrix op: spare(live, call, saved, gradients) gives what the vjp takes after `wanted`,
    # with harmless values where the live results need none. See _primitives/sparing.py.
    spare: Rule | None = None
    # Whether it has that rule or is a loop, so that a pass must see if its gradients are finite.
    may_be_poisoned: bool = False
    # Whether it multiplies its first two operands, so only one can poison the other's gradient.
    is_bilinear: bool = False
    # Of a loop. contents(**parameters) gives the records of the ops in it, and
    # inspect(given, made, live, call, is_forward) the derivatives again, and the suspects inside.
    contents: Rule | None = None
    inspect: Rule | None = None

    # Views.

    # aliases(x, **parameters): whether NumPy would give a view of x.
    aliases: Rule | None = None
    # inverse(x, **parameters): the view op and parameters that lead from the view back to x.
    inverse: Rule | None = None

    # Structure.

    # The names of a composite's operands, if they may be given by keyword.
    operands: tuple[str, ...] = ()
    # Whether it only picks elements of its one operand.
    picks: bool = False
    # The position of the operand that is a list of arrays, if one is.
    sequence_operand: int | None = None
    gives_sequence: bool = False
    is_elementwise: bool = False
    # For a gradient kernel: the record of its op.
    primal: "Record | None" = None
    # Whether the op is written in other ops, whose rules then serve.
    is_composite: bool = False
    # Whether a call gives one array and leaves a plain node, which the extension can see to.
    is_plain: bool = False
    # Restates a call in other ops, if a parameter of the kind "array" has a gradient or a batch.
    with_array_as_operand: Rule | None = None
    # with_sparse(op, ...) answers a call of the op or its kernel with a sparse matrix of SciPy's.
    with_sparse: Rule | None = None

    # Tracing.

    # The op's name in a pickled Program. Once released, it keeps its meaning.
    key: str = ""
    # The shape rule of an op that is written in Python. One without it is traced through.
    infer: Rule | None = None
    # Rewrites the parameters of a call that is being traced.
    prepare: Rule | None = None
    # How a Program's listing shows it: show(writer, *operands, **parameters).
    show: Rule | None = None
    # narrow(node, needed): a loop's node without the work for the results that are not needed.
    narrow: Rule | None = None
    # Whether it gives its first operand as it is, so that a Program need not run it.
    is_identity: bool = False
    # Whether a Program runs it only after a kernel has met an infinite derivative.
    is_check: bool = False
    # Whether it can report one, and so has to run in every call, even on constants.
    reports: bool = False
    # Whether a Program must hand the op's operands to Python, or a rule that says so of a call.
    reads_data: bool | Rule = False
    # capture(lowering, ...) gives the list of results, if the op cannot itself be called on
    # captured arrays: see _compiler/lowering.py.
    capture: Rule | None = None
    # Whether it only spreads a value over its operand's shape.
    fills: bool = False

    # Docs and other names.

    # The gradient in ztensor's ops, before any sum over broadcast axes. The tests evaluate it.
    formula: str = ""
    note: str = ""
    # Examples for the docstrings of the op and of its kernel. The tests run them.
    example: str = ""
    kernel_example: str = ""
    # Of a composite: whether NumPy's function gives a pandas object for one, or aligns two.
    keeps_labels: bool = False
    # NumPy's ufuncs and functions that mean the same, and the names of scipy.special's.
    numpy: tuple[Any, ...] = ()
    scipy: tuple[str, ...] = ()


RECORDS: list[Record] = []


class Primitive:
    """An op written in Python. Like one in C, it hands a call that holds tracers to their level."""

    def __init__(self, run: Rule, **kinds: str) -> None:
        functools.update_wrapper(self, run, updated=())
        self.run, self._kinds = run, kinds

    __name__: str
    _record: Record

    def __call__(self, /, *operands: Any, **parameters: Any) -> Any:
        if tracers_in(operands, parameters):
            return dispatch(self, operands, parameters)
        return self.run(*operands, **parameters)


def primitive(**kinds: str) -> Callable[[Rule], Primitive]:
    """Takes the kind of each parameter that may hold a tracer: see csrc/python/signature.h."""
    return lambda run: Primitive(run, **kinds)


def kind_of(op: Any, parameter: str) -> str:
    kind: str = getattr(op, "_kinds", {}).get(parameter, "any")
    return kind


def ignores_all(i: int, wanted: Sequence[int]) -> bool:
    return True


def attach(op: Any, **fields: Any) -> Record:
    """Gives an op its record, without listing it. That suits one that a user has made."""
    record = op._record = Record(op=op, **{"name": op.__name__} | fields)
    is_special = record.gives_sequence or record.forward or record.overwrites or record.primal
    record.is_plain = bool(record.key) and record.sequence_operand is None and not is_special
    record.may_be_poisoned = bool(record.spare or record.inspect)
    return record


def _extend_doc(op: Any, *paragraphs: str) -> None:
    if any(paragraphs):
        op.__doc__ = "\n\n".join([op.__doc__, *filter(None, paragraphs)])


def define(op: Any, **fields: Any) -> Record:
    """Makes and lists the record of one of ztensor's ops, and completes its docstrings.

    An op from the extension gets its kernel, which is also its vjp unless one is given. A NumPy
    ufunc of the op's own name needs no mention.
    """
    name = op.__name__
    if namespaces.get(op.__module__, {}).get(name) is op:
        fields["key"] = f"{op.__module__}.{name}".removeprefix("ztensor.")
        if op.__module__ != "ztensor.backward":
            fields["kernel"] = namespaces["ztensor.backward"].get(name)
            fields.setdefault("vjp", fields["kernel"])
            if isinstance(ufunc := vars(np).get(name), np.ufunc):
                fields["numpy"] = (ufunc, *fields.get("numpy", ()))
    record = attach(op, **fields)
    RECORDS.append(record)
    _extend_doc(op, inspect.cleandoc(record.example))
    formula = record.formula and "    " + record.formula.replace("; ", "\n    ")
    _extend_doc(record.kernel, formula, record.note, inspect.cleandoc(record.kernel_example))
    return record
