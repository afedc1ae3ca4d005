"""What benchmarks/cuda.py times."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import cupyx.scipy.special
import torch

import ztensor as zt

from .libraries import Function, PyTorch

SIZE, SIDE, SMALL = 1 << 26, 1 << 13, 1000
ANY, POSITIVE, UNIT = (-5, 5), (0.1, 30), (-0.99, 0.99)

STREAMING = "negative abs sign square floor round relu relu6 leaky_relu hardtanh hardshrink"
SMOOTH = """exp expm1 sin cos tan atan sinh cosh tanh asinh erf erfc reciprocal sigmoid log_sigmoid
    silu mish softsign tanhshrink hardswish hardsigmoid softshrink selu elu celu gelu softplus"""

# Each op's operands, by their ranges.
RANGES = {
    **dict.fromkeys(f"{STREAMING} {SMOOTH} isnan".split(), (ANY,)),
    **dict.fromkeys(["log", "log1p", "log2", "log10", "sqrt", "rsqrt"], (POSITIVE,)),
    **dict.fromkeys(["asin", "acos", "atanh"], (UNIT,)),
    **dict.fromkeys(["add", "multiply", "divide", "maximum", "less", "copysign"], (ANY, ANY)),
    **dict.fromkeys(["remainder", "floor_divide", "atan2", "hypot", "logaddexp"], (ANY, ANY)),
    **dict.fromkeys(["pow", "ldexp"], (POSITIVE, ANY)),
    "xlogy": (ANY, POSITIVE),
    "acosh": ((1.01, 100),),
    "logit": ((0.01, 0.99),),
    **dict.fromkeys(["lgamma", "digamma", "polygamma"], (POSITIVE,)),
    **dict.fromkeys(["gammainc", "gammaincc"], (POSITIVE, POSITIVE)),
}
PARAMETERS = {"polygamma": {"n": 4}}
WITHOUT_GRADIENT = {"isnan", "less", "floor_divide", "gammainc", "gammaincc"}
CUPY_NAMES = {"sigmoid": "expit", "lgamma": "gammaln", "pow": "power", "log_sigmoid": "log_expit"}
CUPY_NAMES |= {name: f"arc{name[1:]}" for name in RANGES if re.match("a(sin|cos|tan)", name)}
CUPY_NAMES |= dict.fromkeys(["ldexp", "polygamma", "softplus"], "")  # other signatures


@dataclasses.dataclass
class Case:
    group: str
    name: str
    # Makes the operands, as PyTorch tensors.
    operands: Callable[[], list[torch.Tensor]]
    ztensor: Function
    torch: Function
    cupy: Function | None = None


def uniform(dtype: str, shape: Any, bounds: tuple[float, float] = ANY) -> torch.Tensor:
    return torch.empty(shape, device="cuda").uniform_(*bounds).to(getattr(torch, dtype))


def operands_of(name: str, dtype: str, size: int) -> list[torch.Tensor]:
    return [uniform(dtype, size, bounds) for bounds in RANGES[name]]


def elementwise_cases(dtype: str) -> Iterator[Case]:
    peer = PyTorch()
    for name, ranges in RANGES.items():
        parameters = PARAMETERS.get(name, {})
        ours = functools.partial(getattr(zt, name), **parameters)
        theirs = peer.op(name, parameters)
        alias = CUPY_NAMES.get(name, name)
        in_cupy = getattr(cupy, alias, None) or getattr(cupyx.scipy.special, alias, None)
        is_special = "gamma" in name
        if dtype == "float16" and name.startswith("gammainc"):
            continue  # which PyTorch lacks
        operands = functools.partial(operands_of, name, dtype, SIZE // 8 if is_special else SIZE)
        yield Case(
            f"{'special' if is_special else 'value'} {dtype}", name, operands, ours, theirs, in_cupy
        )
        if name in WITHOUT_GRADIENT or dtype == "float16":
            continue
        yield Case(
            f"gradient {dtype}",
            name,
            lambda operands=operands: [operands()[0], *operands()],
            functools.partial(getattr(zt.backward, name), **parameters),
            peer.gradient(name, parameters, None if len(ranges) > 1 else 0),
        )


def layout_cases(dtype: str) -> Iterator[Case]:
    square = functools.partial(uniform, dtype, (SIDE, SIDE))
    seconds = {
        "x + row": lambda: uniform(dtype, SIDE),
        "x + column": lambda: uniform(dtype, (SIDE, 1)),
        "x + transposed": lambda: square().T,
        "x + every other": lambda: uniform(dtype, (SIDE, 2 * SIDE))[:, ::2],
        "x + misaligned": lambda: uniform(dtype, SIZE + 1)[1:].view(SIDE, SIDE),
        "x + int32": lambda: uniform("int32", (SIDE, SIDE)),
    }
    group = f"layout {dtype}"
    for name, second in seconds.items():
        if name != "x + int32" or dtype == "float64":  # the libraries promote alike
            yield Case(group, name, lambda y=second: [square(), y()], zt.add, torch.add, cupy.add)
    yield Case(group, "x * 2", lambda: [square()], *[lambda x: x * 2] * 3)
    yield Case(
        group,
        "where",
        lambda: [square() > 0, square(), square()],
        zt.where,
        torch.where,
        cupy.where,
    )
    other = "float16" if dtype == "float32" else "float32"
    convert = lambda x: x.astype(other)  # noqa: E731
    yield Case(
        group,
        f"to {other}",
        lambda: [square()],
        convert,
        lambda x: x.to(getattr(torch, other)),
        convert,
    )


def other_cases() -> Iterator[Case]:
    for dtype in ("uint8", "int32", "int64"):
        one = functools.partial(uniform, dtype, 2 * SIZE, (1, 100))
        for name, count in (("bitwise_not", 1), ("add", 2), ("less", 2), ("floor_divide", 2)):
            functions = [getattr(library, name) for library in (zt, torch, cupy)]
            yield Case(
                "integer",
                f"{name} {dtype}",
                lambda one=one, count=count: [one() for _ in range(count)],
                *functions,
            )
    for name in ("exp", "add"):
        operands = functools.partial(operands_of, name, "float32", SMALL)
        yield Case("overhead", name, operands, *(getattr(lib, name) for lib in (zt, torch, cupy)))


def reduction_cases(dtype: str) -> Iterator[Case]:
    peer = PyTorch()
    peer.ops |= {
        "var": lambda x, axis: torch.var(x, axis, correction=0),
        "cumulative_sum": lambda x, axis: torch.cumsum(x, axis),
    }
    in_cupy = {"sum": cupy.sum, "max": cupy.max, "var": cupy.var, "cumulative_sum": cupy.cumsum}
    shapes = {
        "all": ((SIZE,), 0),
        "rows": ((SIDE, SIDE), 1),
        "columns": ((SIDE, SIDE), 0),
        "rows of 64": ((SIZE // 64, 64), 1),
    }
    for name in ("sum", "max", "argmax", "var", "logsumexp", "softmax", "cumulative_sum"):
        for label, (shape, axis) in shapes.items():
            if dtype == "float16" and name == "cumulative_sum":
                continue  # PyTorch's running total has too few digits to compare with
            make = functools.partial(uniform, dtype, shape)
            yield Case(
                f"reduce {dtype}",
                f"{name} {label}",
                lambda make=make: [make()],
                functools.partial(getattr(zt, name), axis=axis),
                peer.op(name, {"axis": axis}),
                functools.partial(in_cupy[name], axis=axis) if name in in_cupy else None,
            )


def piece_cases() -> Iterator[Case]:
    for count, axis in itertools.product((4, 256), (0, 1)):
        rest = SIZE // count
        shape = (count, rest) if axis == 0 else (rest, count)
        label = f"{count} on axis {axis}"
        yield Case(
            "pieces",
            f"unstack {label}",
            lambda shape=shape: [uniform("float32", shape)],
            functools.partial(zt.unstack, axis=axis),
            functools.partial(torch.unbind_copy, dim=axis),
        )
        for name, piece, *joins in (
            ("stack", rest, zt.stack, torch.stack, cupy.stack),
            ("concat", (rest // 64, 64), zt.concat, torch.cat, cupy.concatenate),
        ):
            yield Case(
                "pieces",
                f"{name} {label}",
                lambda piece=piece, count=count: [uniform("float32", piece) for _ in range(count)],
                *(lambda *pieces, join=join, axis=axis: join(pieces, axis) for join in joins),
            )


def index_cases() -> Iterator[Case]:
    def rows_and_ids(width: int, bound: int | None) -> list[torch.Tensor]:
        rows = SIZE // max(width, 4)
        ids = torch.randint(bound or rows, (rows,), device="cuda")
        return [uniform("float32", (rows, width)), ids]

    for width in (1, 256):
        yield Case(
            "indexing",
            f"take, width {width}",
            functools.partial(rows_and_ids, width, None),
            lambda x, ids: zt.take(x, ids, 0),
            lambda x, ids: torch.index_select(x, 0, ids),
            lambda x, ids: cupy.take(x, ids, 0),
        )
        yield Case(
            "indexing",
            f"segment_sum, width {width}",
            functools.partial(rows_and_ids, width, SIDE),
            lambda x, ids: zt.segment_sum(x, ids, SIDE),
            lambda x, ids: x.new_zeros((SIDE, x.shape[1])).index_add_(0, ids, x),
        )
    yield Case(
        "indexing",
        "nonzero",
        lambda: [uniform("float32", SIZE) > 0],
        zt.nonzero,
        functools.partial(torch.nonzero, as_tuple=True),
        cupy.nonzero,
    )


def regular(dtype: str, count: int, side: int) -> torch.Tensor:
    """Symmetric, positive definite matrices near the identity."""
    noise = uniform(dtype, (count, side, side), (-0.1 / side, 0.1 / side))
    return noise + noise.mT + torch.eye(side, device="cuda")


def matrix_cases(dtype: str) -> Iterator[Case]:
    peer = PyTorch()
    for side in (2, 3, 4, 8, 16, 32, 128, 2048):
        count = SIZE // 4 // side**2 if side <= 128 else 1
        make = functools.partial(regular, dtype, count, side)
        one, two = (lambda make=make: [make()]), (lambda make=make: [make(), make()])
        size = f"{side}x{side}"
        for n in (21, -3):
            name = f"{size} ^ {n}"
            libraries = (zt, torch.linalg, cupy.linalg)
            powers = [lambda x, lib=lib, n=n: lib.matrix_power(x, n) for lib in libraries]
            yield Case(f"power {dtype}", name, one, *powers)
            gradient = functools.partial(zt.backward.matrix_power, n=n)
            theirs = peer.gradient("matrix_power", {"n": n}, 0)
            yield Case(f"d power {dtype}", name, two, gradient, theirs)
        group = f"matrix {dtype}"
        yield Case(group, f"matmul {size}", two, zt.matmul, torch.matmul, cupy.matmul)
        for name, operands in (("solve", two), ("det", one), ("cholesky", one)):
            functions = [getattr(library.linalg, name) for library in (zt, torch, cupy)]
            yield Case(group, f"{name} {size}", operands, *functions)


def cases() -> Iterator[Case]:
    for dtype in ("float32", "float16", "float64"):
        yield from elementwise_cases(dtype)
        yield from layout_cases(dtype)
        yield from reduction_cases(dtype)
        if dtype != "float16":
            yield from matrix_cases(dtype)
    yield from piece_cases()
    yield from index_cases()
    yield from other_cases()
