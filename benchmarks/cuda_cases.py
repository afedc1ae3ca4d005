"""What benchmarks/cuda.py times. `size` is the number of elements in a large operand."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

import ztensor as zt

from . import layers

SMALL = 1000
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
}
# The special functions that PyTorch has.
SPECIAL = {
    **dict.fromkeys(["lgamma", "digamma", "polygamma"], (POSITIVE,)),
    **dict.fromkeys(["gammainc", "gammaincc"], (POSITIVE, POSITIVE)),
    **dict.fromkeys(["ndtr", "log_ndtr", "erfcx", "i0", "i1", "i0e", "i1e"], (ANY,)),
    **dict.fromkeys(["j0", "j1", "y0", "y1", "k0", "k1", "k0e", "k1e"], (POSITIVE,)),
    "ndtri": ((0.01, 0.99),),
    "erfinv": (UNIT,),
    "xlog1py": (ANY, POSITIVE),
}
SPECIAL_IN_FLOAT16 = {"lgamma", "digamma", "polygamma"}
PARAMETERS = {"polygamma": {"n": 4}}
WITHOUT_GRADIENT = {"isnan", "less", "floor_divide", "gammainc", "gammaincc"}
WITHOUT_GRADIENT |= {"j0", "j1", "y0", "y1", "k0", "k1", "k0e", "k1e"}
COMPLEX = "add multiply divide abs exp log sqrt sin tanh asin pow"


@dataclasses.dataclass
class Case:
    group: str
    name: str
    operands: Callable[[], list[zt.Tensor]]
    op: str
    parameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    # Then the first operand is dout.
    is_gradient: bool = False


class Operands:
    """Cuts operands from one stock of random numbers, since drawing each would take too long."""

    def __init__(self, size: int) -> None:
        self.size, self.side = size, math.isqrt(size)
        self.rng = np.random.default_rng(0)
        self.stock = zt.tensor(self.rng.random(3 * size + SMALL, "float32"), device="cuda")

    def uniform(self, dtype: str, shape: Any, bounds: tuple[float, float] = ANY) -> zt.Tensor:
        (low, high), count = bounds, int(np.prod(shape))
        start = int(self.rng.integers(self.stock.size - count))
        values = low + (high - low) * self.stock[start : start + count]
        if dtype.startswith("complex"):
            values = values + 1j * self.uniform("float32", count, bounds)
        return zt.reshape(zt.astype(values, dtype), shape)

    def several(self, count: int, *arguments: Any) -> Callable[[], list[zt.Tensor]]:
        return lambda: [self.uniform(*arguments) for _ in range(count)]

    def within(self, ranges: Any, dtype: str, size: int) -> Callable[[], list[zt.Tensor]]:
        return lambda: [self.uniform(dtype, size, bounds) for bounds in ranges]

    def regular(self, operands: int, dtype: str, count: int, side: int) -> list[zt.Tensor]:
        """Symmetric, positive definite matrices near the identity."""
        noises = self.several(operands, dtype, (count, side, side), (-0.1 / side, 0.1 / side))()
        return [x + x.mT + zt.eye(side, dtype=dtype, device="cuda") for x in noises]

    def rows_and_ids(self, width: int, bound: int | None) -> list[zt.Tensor]:
        rows = self.size // max(width, 4)
        ids = zt.tensor(self.rng.integers(bound or rows, size=rows), device="cuda")
        return [self.uniform("float32", (rows, width)), ids]


def elementwise_cases(make: Operands, dtype: str) -> Iterator[Case]:
    for name, ranges in (RANGES | SPECIAL).items():
        if dtype == "float16" and name in SPECIAL.keys() - SPECIAL_IN_FLOAT16:
            continue  # PyTorch lacks most of them
        kind, size = ("special", make.size // 8) if name in SPECIAL else ("value", make.size)
        parameters = PARAMETERS.get(name, {})
        yield Case(f"{kind} {dtype}", name, make.within(ranges, dtype, size), name, parameters)
        if name not in WITHOUT_GRADIENT and dtype != "float16":
            operands = make.within((ranges[0], *ranges), dtype, size)
            yield Case(f"gradient {dtype}", name, operands, name, parameters, is_gradient=True)


def complex_cases(make: Operands, dtype: str) -> Iterator[Case]:
    size, side = make.size // 4, make.side // 4
    for name in COMPLEX.split():
        ranges = RANGES[name]
        yield Case(dtype, name, make.within(ranges, dtype, size), name)
        if name != "abs":  # whose dout is real
            operands = make.within((ranges[0], *ranges), dtype, size)
            yield Case(f"d {dtype}", name, operands, name, is_gradient=True)
    yield Case(dtype, "sum", make.several(1, dtype, size), "sum", {"axis": 0})
    yield Case(dtype, f"matmul {side}x{side}", make.several(2, dtype, (side, side), UNIT), "matmul")


def layout_cases(make: Operands, dtype: str) -> Iterator[Case]:
    uniform, side = make.uniform, make.side
    square = functools.partial(uniform, dtype, (side, side))
    seconds = {
        "x + row": lambda: uniform(dtype, side),
        "x + column": lambda: uniform(dtype, (side, 1)),
        "x + transposed": lambda: square().T,
        "x + every other": lambda: uniform(dtype, (side, 2 * side))[:, ::2],
        "x + misaligned": lambda: uniform(dtype, side * side + 1)[1:].reshape(side, side),
        "x + int32": lambda: uniform("int32", (side, side)),
    }
    group = f"layout {dtype}"
    for name, second in seconds.items():
        if name != "x + int32" or dtype == "float64":  # the libraries promote alike
            yield Case(group, name, lambda y=second: [square(), y()], "add")
    yield Case(group, "x * 2", lambda: [square()], "twice")
    yield Case(group, "where", lambda: [square() > 0, square(), square()], "where")
    other = "float16" if dtype == "float32" else "float32"
    yield Case(group, f"to {other}", lambda: [square()], "astype", {"dtype": other})


def other_cases(make: Operands) -> Iterator[Case]:
    for dtype in ("uint8", "int32", "int64"):
        for name, count in (("bitwise_not", 1), ("add", 2), ("less", 2), ("floor_divide", 2)):
            operands = make.several(count, dtype, 2 * make.size, (1, 100))
            yield Case("integer", f"{name} {dtype}", operands, name)
    for name in ("exp", "add"):
        yield Case("overhead", name, make.within(RANGES[name], "float32", SMALL), name)


def reduction_cases(make: Operands, dtype: str) -> Iterator[Case]:
    shapes = {
        "all": ((make.size,), 0),
        "rows": ((make.side, make.side), 1),
        "columns": ((make.side, make.side), 0),
        "rows of 64": ((make.size // 64, 64), 1),
    }
    for name in ("sum", "max", "argmax", "var", "logsumexp", "softmax", "cumulative_sum"):
        for label, (shape, axis) in shapes.items():
            if dtype == "float16" and name == "cumulative_sum":
                continue  # PyTorch's running total has too few digits to compare with
            operands = make.several(1, dtype, shape)
            yield Case(f"reduce {dtype}", f"{name} {label}", operands, name, {"axis": axis})


def piece_cases(make: Operands) -> Iterator[Case]:
    for count, axis in itertools.product((4, 256), (0, 1)):
        rest = make.size // count
        for name, operands in {
            "unstack": make.several(1, "float32", (count, rest) if axis == 0 else (rest, count)),
            "stack": make.several(count, "float32", rest),
            "concat": make.several(count, "float32", (rest // 64, 64)),
        }.items():
            yield Case("pieces", f"{name} {count} on axis {axis}", operands, name, {"axis": axis})


def index_cases(make: Operands) -> Iterator[Case]:
    for width in (1, 256):
        for name, bound, parameters in (
            ("take", None, {"axis": 0}),
            ("segment_sum", make.side, {"num_segments": make.side}),
        ):
            operands = functools.partial(make.rows_and_ids, width, bound)
            yield Case("indexing", f"{name}, width {width}", operands, name, parameters)
    yield Case("indexing", "nonzero", lambda: [make.uniform("float32", make.size) > 0], "nonzero")


def matrix_cases(make: Operands, dtype: str) -> Iterator[Case]:
    for side in (2, 3, 4, 8, 16, 32, 128, make.side // 4):
        count = max(1, make.size // 4 // side**2) if side <= 128 else 1
        one, two = (functools.partial(make.regular, k, dtype, count, side) for k in (1, 2))
        size = f"{side}x{side}"
        for n in (21, -3):
            name = f"{size} ^ {n}"
            yield Case(f"power {dtype}", name, one, "matrix_power", {"n": n})
            yield Case(f"d power {dtype}", name, two, "matrix_power", {"n": n}, is_gradient=True)
        for name, operands in (("matmul", two), ("solve", two), ("det", one), ("cholesky", one)):
            yield Case(f"matrix {dtype}", f"{name} {size}", operands, name)


def tensor_core_cases(make: Operands, dtype: str) -> Iterator[Case]:
    side = make.side // 2
    shapes = {
        f"{side}x{side}": [(side, side)] * 2,
        "batch of 64x64": [(make.size // 4 // 64**2, 64, 64)] * 2,
        "16 rows": [(16, side), (side, side)],
        "vector": [(side, side), (side,)],
    }

    def factors(*shapes: Any) -> list[zt.Tensor]:
        return [make.uniform(dtype, shape, (-0.1, 0.1)) for shape in shapes]

    for label, (a, b) in shapes.items():
        yield Case(f"matrix {dtype}", f"matmul {label}", functools.partial(factors, a, b), "matmul")
    operands = functools.partial(factors, *[(side, side)] * 3)
    yield Case(f"matrix {dtype}", f"d matmul {side}x{side}", operands, "matmul", is_gradient=True)


def layer_cases() -> Iterator[Case]:
    """The first of each layer's sizes on the CPU, whatever the size of the other cases."""

    def operands(op: str, is_gradient: bool) -> list[zt.Tensor]:
        arrays = layers.arrays(op, layers.SIZES[op][0], is_gradient)
        return [zt.tensor(x, device="cuda") for x in arrays]

    for op in layers.SIZES:
        yield Case("layers", op, functools.partial(operands, op, False), op)
        if op != "cross_entropy":  # whose labels PyTorch would be asked to differentiate
            yield Case("d layers", op, functools.partial(operands, op, True), op, is_gradient=True)


def routine_cases(make: Operands, dtype: str) -> Iterator[Case]:
    """Sorts, scans and Fourier transforms, along the last axis."""
    size, side = make.size // 4, make.side // 2
    shapes = {"all": (size,), "rows": (side, side), "rows of 64": (size // 64, 64)}
    for label, shape in shapes.items():
        operands = make.several(1, dtype, shape)
        for name in ("argsort", "cumulative_max", "cumulative_logsumexp", "rfft"):
            yield Case(f"routine {dtype}", f"{name} {label}", operands, name, {"axis": -1})
        yield Case(f"routine {dtype}", f"top 8 {label}", operands, "greatest", {"k": 8})


def cases(make: Operands) -> Iterator[Case]:
    """float64 comes last: most cards are slow at it, and a run may be cut short."""
    yield from piece_cases(make)
    yield from index_cases(make)
    yield from other_cases(make)
    if make.size >= 2**20:  # a smaller size asks for a quick run, and theirs are fixed
        yield from layer_cases()
    yield from tensor_core_cases(make, "float16")
    if find_spec("ml_dtypes"):
        yield from tensor_core_cases(make, "bfloat16")
    for dtype in ("float32", "float16", "float64"):
        yield from elementwise_cases(make, dtype)
        yield from layout_cases(make, dtype)
        yield from reduction_cases(make, dtype)
        if dtype != "float16":
            yield from matrix_cases(make, dtype)
            yield from routine_cases(make, dtype)
            yield from complex_cases(make, "complex64" if dtype == "float32" else "complex128")
