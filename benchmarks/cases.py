"""What is timed: ops, sizes and data, in groups."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes  # noqa: F401 (it gives NumPy the name "bfloat16")
import numpy as np

from . import layers

DTYPES = ("float32", "float64")
IN_CACHE, OUT_OF_CACHE = 30_000, 10_000_000
# With these an op's arrays about fill a last-level cache.
NEAR_CACHE_SIZE = (2_000_000, 5_000_000)

# The ratios that each group is meant to reach: its geometric mean, and its worst case.
TARGETS = {
    "overhead": (3, 2),
    "math": (2.5, 1),
    "network": (4, 1.2),
    "stream": (1.5, 0.95),
    "gradient": (6, 1.5),
    "special": (25, 5),
    "batched": (20, 3),
    "dense": (1.3, 0.9),
    "matvec": (1, 0.85),
    "reduce": (1.6, 1),
    "statistics": (8, 2),
    "complex": (3, 1),
    "factorisations": (8, 2),
    "layers": (1.3, 0.7),
    "layouts": (1, 1),
    "sizes": (1, 1),
}
BESIDE_NUMPY_ALONE = ("layouts", "sizes")

# How the first and the second operand are taken from dense matrices.
View = Callable[[np.ndarray], np.ndarray]
LAYOUTS: dict[str, tuple[View, View]] = {
    "": (np.asarray, np.asarray),
    "transposed": (np.transpose, np.transpose),
    "crossed": (np.asarray, np.asfortranarray),
    "stepped": (lambda x: x[:, ::2],) * 2,
    "reversed": (lambda x: x[:, ::-1], np.asarray),
    "trimmed": (lambda x: x[:, :-1],) * 2,
    "row": (np.asarray, lambda x: x[0]),
    "column": (np.asarray, lambda x: x[:, :1].copy()),
}

# Each operand's ordinary range. The rest have one operand, in (-5, 5).
RANGES = {
    **dict.fromkeys(["log", "log1p", "sqrt"], ((0.01, 100),)),
    **dict.fromkeys(["asin", "acos", "atanh"], ((-0.99, 0.99),)),
    **dict.fromkeys(["lgamma", "digamma", "polygamma"], ((0.1, 30),)),
    **dict.fromkeys(["add", "multiply", "divide"], ((-5, 5), (-5, 5))),
    "acosh": ((1.01, 100),),
    "pow": ((0.1, 10), (-3, 3)),
    "ldexp": ((-5, 5), (-20, 20)),
    "gammaincc": ((0.1, 30), (0.01, 40)),
    "bitwise_not": ((-1e6, 1e6),),
}

_SHAPE, _UNIT = (0.1, 30), (0, 1)
STATISTICS = {
    **dict.fromkeys(["ndtr", "log_ndtr", "erfcx"], ((-8, 8),)),
    **dict.fromkeys(["ndtri", "erfcinv"], (_UNIT,)),
    "erfinv": ((-1, 1),),
    **dict.fromkeys(["gammaincinv", "gammainccinv"], (_SHAPE, _UNIT)),
    **dict.fromkeys(["beta", "betaln"], (_SHAPE, _SHAPE)),
    **dict.fromkeys(["betainc", "betaincc", "log_betainc", "betaincinv"], (_SHAPE, _SHAPE, _UNIT)),
    "stdtr": ((0.5, 40), (-8, 8)),
    "stdtrit": ((0.5, 40), _UNIT),
    **dict.fromkeys(["i0", "i1", "i0e", "i1e", "k0", "k1", "k0e", "k1e"], ((0.01, 30),)),
    **dict.fromkeys(["j0", "j1", "y0", "y1"], ((0.01, 30),)),
    **dict.fromkeys(["iv", "ive", "kv", "kve"], ((0, 30), (0.01, 40))),
}
RANGES |= STATISTICS


@dataclasses.dataclass(frozen=True)
class Case:
    group: str
    op: str
    dtype: str
    shape: tuple[int, ...]
    parameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    is_gradient: bool = False
    wrt: int | None = None
    layout: str = ""

    def __str__(self) -> str:
        which = "" if self.wrt is None else str(self.wrt)
        name = f"{self.op}'{which}" if self.is_gradient else self.op
        settings = "".join(f" {key}={value}" for key, value in self.parameters.items())
        shape = "x".join(map(str, self.shape))
        return f"{name}{settings} {self.dtype} {shape} {self.layout}".strip()

    @property
    def takes_out(self) -> bool:
        return self.group in ("math", "network", "stream") and self.op != "unstack"

    def arrays(self) -> list[np.ndarray]:
        """The operands, after dout if this is a gradient."""
        if self.group == "layers":
            return layers.arrays(self.op, self.shape, self.is_gradient)
        rng = np.random.default_rng(0)
        ranges = RANGES.get(self.op, ((-5, 5),))
        operands = [rng.uniform(*bounds, self.shape).astype(self.dtype) for bounds in ranges]
        if self.group == "complex":
            for z in operands:
                z.imag = rng.uniform(-5, 5, self.shape)
        if self.op in ("eigh", "cholesky", "solve"):  # positive definite
            x = operands[0] / 5
            matrices = x @ x.mT + np.eye(self.shape[-1], dtype=self.dtype)
            return [matrices, x[..., :1].copy()] if self.op == "solve" else [matrices]
        if self.op == "expm":
            operands[0] /= 5
        if self.op == "ldexp":
            operands[1] = operands[1].astype("int32")
        if self.op == "matrix_power":  # near the identity, so that any power is of ordinary size
            side = self.shape[-1]
            operands[0] = np.eye(side, dtype=self.dtype) + operands[0] / (50 * math.sqrt(side))
        if self.op == "matmul":  # of a matrix, in its layout, and a vector
            matrix = LAYOUTS[self.layout][0](operands[0])
            return [matrix, rng.uniform(-1, 1, matrix.shape[-1]).astype(self.dtype)]
        dout = [rng.uniform(0.5, 2, self.shape).astype(self.dtype)] if self.is_gradient else []
        views = zip((*LAYOUTS[self.layout], np.asarray), operands, strict=False)
        return dout + [view(x) for view, x in views]


Ratios = dict[str, list[tuple[float, Case]]]


def _elementwise(group: str, ops: str, sizes: tuple[int, ...], **options: Any) -> Iterator[Case]:
    for op in ops.split():
        for size in sizes:
            for dtype in ("int32", "int64") if op == "bitwise_not" else DTYPES:
                yield Case(group, op, dtype, (size,), **options)


def _layouts() -> Iterator[Case]:
    for shape in ((173, 173), (1999, 1999), (10_000, 4), (1_000_000, 3)):
        for dtype in DTYPES:
            for layout in filter(None, LAYOUTS):
                yield Case("layouts", "add", dtype, shape, layout=layout)
            for layout in ("transposed", "stepped", "reversed", "trimmed"):
                yield Case("layouts", "exp", dtype, shape, layout=layout)
                for axis in (0, 1):
                    yield Case("layouts", "sum", dtype, shape, {"axis": axis}, layout=layout)
        for op in ("add", "exp", "relu", "sum"):
            yield Case("layouts", op, "float16", shape)


def all_cases() -> Iterator[Case]:
    lengths = (IN_CACHE, *NEAR_CACHE_SIZE, OUT_OF_CACHE)
    yield from _elementwise("overhead", "exp add pow relu silu gammaincc sum", (0, 12))
    for dtype in DTYPES:
        yield Case("overhead", "matrix_power", dtype, (0, 3, 3), {"n": 3})
        yield Case("overhead", "matrix_power", dtype, (3, 3), {"n": 3})
        yield Case("overhead", "unstack", dtype, (3, 4), {"axis": 0})

    trigonometric, hyperbolic = "sin cos tan asin acos atan", "sinh cosh tanh asinh acosh atanh"
    yield from _elementwise("math", f"exp log pow {trigonometric} {hyperbolic}", lengths)
    network = "sigmoid log_sigmoid silu softplus mish gelu elu tanhshrink"
    yield from _elementwise("network", network, lengths)
    yield from _elementwise("stream", "relu relu6 leaky_relu sqrt floor ldexp bitwise_not", lengths)
    for dtype in DTYPES:
        for axis in range(3):
            yield Case("stream", "unstack", dtype, (200, 200, 200), {"axis": axis})
    gradients = "exp log pow sin tanh relu sigmoid silu softplus mish gelu"
    yield from _elementwise("gradient", gradients, lengths, is_gradient=True)

    special = (200_000,)
    for is_gradient in (False, True):
        yield from _elementwise(
            "special", "gammaincc lgamma digamma", special, is_gradient=is_gradient
        )
    yield from _elementwise("special", "gammaincc", special, is_gradient=True, wrt=1)
    for n in (1, 4):
        yield from _elementwise("special", "polygamma", special, parameters={"n": n})
    yield from (Case("statistics", op, "float64", special) for op in STATISTICS)

    for dtype in DTYPES:
        for side in (2, 3, 4, 8, 16):
            shape = (400_000 // side**2, side, side)
            for n in (21, -3):
                yield Case("batched", "matrix_power", dtype, shape, {"n": n})
                yield Case("batched", "matrix_power", dtype, shape, {"n": n}, is_gradient=True)
        for side in (64, 256, 600, 1000):
            yield Case("dense", "matrix_power", dtype, (side, side), {"n": 21})
        for op in ("sum", "max", "logsumexp", "softmax"):
            for shape in ((200, 200), (3000, 700), (3000, 3000)):
                for axis in (0, 1):
                    yield Case("reduce", op, dtype, shape, {"axis": axis})

    for op in ("exp", "log", "sqrt", "tanh", "abs", "multiply", "divide"):
        for size in (IN_CACHE, OUT_OF_CACHE // 2):
            for dtype in ("complex64", "complex128"):
                yield Case("complex", op, dtype, (size,))
    for op in ("eigh", "svd", "expm", "cholesky", "solve"):
        for side in (3, 8):
            for dtype in DTYPES:
                yield Case("factorisations", op, dtype, (100_000 // side**2, side, side))

    for dtype in ("float16", "bfloat16"):
        for shape in ((512, 512), (4096, 4096), (100_000, 40)):
            for layout in ("", "transposed"):
                yield Case("matvec", "matmul", dtype, shape, layout=layout)

    for op, shape, is_gradient, wrt in layers.sizes():
        yield Case("layers", op, "float32", shape, is_gradient=is_gradient, wrt=wrt)

    yield from _layouts()
    sizes = tuple(round(10 ** (power / 2)) for power in range(4, 17))
    yield from _elementwise("sizes", "add exp sum", sizes)
