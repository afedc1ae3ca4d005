"""What a backward pass does where a computed zero meets a derivative that does not exist.

A kernel gives 0 wherever dout is 0. That is exact in an element that is not live. In a live one,
with an infinite derivative, the true limit can be anything: the pass warns. At the tip of a cone
the first derivative is 0 by convention, and the second is made NaN.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _ops as zt
from .. import backward
from .._core.abstract import Blank
from .._core.devices import device_of, move, payload_of
from .._core.diagnostics import warn
from .._core.record import KERNELS, is_elementwise
from .._core.tensor import Tensor
from .liveness import Liveness, Mask, Visit, both, operand_mask, varies

_GUARD = "keep the operand away from that point, or leave the element out with where"
_OVERFLOW = "use a form that cannot overflow, such as sigmoid, softplus, logaddexp or logsumexp"

# The ops whose derivative can be infinite or undefined at finite operands, and how to avoid that.
ADVICE = {
    **dict.fromkeys(
        ["log", "log1p", "log2", "log10"],
        "write a mixture as zt.logsumexp(x, b=weights), w * log(w) as xlogy(w, w), and "
        "exp(k * log(w)) as w**k",
    ),
    **dict.fromkeys(
        ["sqrt", "pow"],
        "use the square itself rather than the square of its root, hypot or np.linalg.norm for a "
        "length, or leave the element out with where",
    ),
    **dict.fromkeys(["exp", "expm1", "sinh", "cosh", "ldexp", "celu"], _OVERFLOW),
    **dict.fromkeys(["divide", "remainder", "reciprocal", "rsqrt", "xlogy", "logit"], _GUARD),
    **dict.fromkeys(["asin", "acos", "acosh", "atanh"], _GUARD),
    **dict.fromkeys(["lgamma", "digamma", "polygamma", "weighted_logsumexp"], _GUARD),
    **dict.fromkeys(["gammainc", "gammaincc", "log_gammainc", "log_gammaincc"], _GUARD),
}

# Where in its result an op is at the tip of a cone.
_TIPS: dict[str, Callable[..., Any]] = {
    "abs": lambda x: zt.equal(x, 0),
    "copysign": lambda x, y: zt.equal(x, 0),
    "hypot": lambda x, y: zt.equal(zt.hypot(x, y), 0),
    "atan2": lambda y, x: zt.equal(zt.hypot(y, x), 0),
    "std": lambda x, **parameters: zt.equal(zt.std(x, **parameters), 0),
}


def _any(mask: Mask) -> bool:
    return mask is not None and bool(move(zt.any(mask), to="cpu"))


def is_pinned(name: str, operands: Sequence[Any], parameters: Any, i: int, is_alone: bool) -> Any:
    """Where an infinite derivative in operand i is harmless, because the result cannot move.

    That is so if an operand is infinite, as a censoring bound may be. Had an earlier op made it
    infinite from finite values, that op's derivative would be infinite too. With `is_alone` the
    other operand is a constant, which may pin the result as in x / 0.
    """
    moves = functools.reduce(zt.logical_and, map(zt.isfinite, operands))
    if is_alone and len(operands) == 2:
        moves = both(moves, varies(name, operands, parameters, i))
    return True if moves is None else zt.logical_not(moves)


def check_zeros(
    suspects: Any, /, *operands: Any, name: str, wanted: tuple[int, ...], options: Any
) -> list[Any]:
    """Warns if one of the live zeros of dout meets an infinite derivative. It defers like an op."""
    for x in (suspects, *operands):
        if isinstance(x, Blank):
            parameters = {"name": name, "wanted": wanted, "options": options}
            x._apply(check_zeros, (suspects, *operands), parameters)
            return []
    for i in wanted if _any(suspects) else ():
        # A derivative that overflows only in 16 bits is finite in the kernel.
        point = [zt.astype(x, "float32") if _is_narrow(x) else x for x in operands]
        mask = suspects
        if is_elementwise(name):
            mask = zt.where(is_pinned(name, point, options, i, len(wanted) == 1), False, mask)
        if _any(zt.logical_not(zt.isfinite(KERNELS[name](mask, *point, wrt=i, **options)))):
            warn(
                f"{name.removeprefix('weighted_')}: its derivative is infinite or undefined where "
                "the gradient that reaches it was computed to be 0. The product was taken as 0, "
                f"but its true limit can be anything; {ADVICE[name]}"
            )
            break
    return []


def _is_narrow(x: Any) -> bool:
    return hasattr(x, "dtype") and x.dtype.kind in "fV" and x.dtype.itemsize < 4


def _is_worth_checking(dout: Any, operands: Sequence[Any], is_suspect: bool) -> bool:
    blanks = [x for x in (dout, *operands) if isinstance(x, Blank)]
    if blanks:
        return blanks[0]._will_run
    # A GPU's kernels report nothing.
    return not move(zt.all(dout), to="cpu") if device_of(dout) == "cuda" else is_suspect


def _undefined_at_tips(liveness: Liveness, visit: Visit, dout: Any, gradients: Any) -> list[Any]:
    """Adds to each gradient a zero whose derivative is NaN where a computed zero meets a tip.

    The kernel's own derivative sees to the tips at which dout is not zero.
    """
    name, data = visit.node.rule.name, visit._replace(operands=[*map(payload_of, visit.operands)])
    tips = zt.logical_and(zt.equal(dout, 0), _TIPS[name](*data.operands, **visit.parameters))
    if not (isinstance(tips, Blank) or _any(tips)):
        return list(gradients)
    tips = both(tips, liveness.of(visit.node))
    marked = []
    for i, gradient in zip(visit.wanted, gradients, strict=True):
        mask, x = operand_mask(tips, data, i, name), visit.operands[i]
        if mask is not None:
            gradient = gradient + backward.hypot(mask, x - x.detach(), 0.0, wrt=0)
        marked.append(gradient)
    return marked


def inspect(liveness: Liveness, step: Any, dout: Any, gradients: Any, is_suspect: bool) -> Any:
    """The gradients of a visit that the CPU's kernels cannot vouch for, after any warning."""
    visit = Visit._make(step)
    rule = visit.node.rule
    if rule is None or rule.is_kernel:
        return gradients
    if rule.name in ADVICE:
        data, operands = payload_of(dout), [*map(payload_of, visit.operands)]
        if _is_worth_checking(data, operands, is_suspect):
            suspects = both(liveness.of(visit.node), zt.equal(data, 0))
            if suspects is not None:
                options = visit.parameters
                check_zeros(
                    suspects, *operands, name=rule.name, wanted=visit.wanted, options=options
                )

    # The rest is for a pass that is itself being differentiated.
    nodes = [g._node for g in gradients if isinstance(g, Tensor) and g._node and g is not dout]
    for node in nodes:
        if node.rule and node.rule.is_kernel and node.rule.name == rule.name:
            node.rule = node.rule._replace(live_dout=functools.partial(liveness.of, visit.node))
    if nodes and rule.name in _TIPS:
        return tuple(_undefined_at_tips(liveness, visit, payload_of(dout), gradients))
    return gradients
