"""Times ops on a GPU beside PyTorch and CuPy, with CUDA events: python -m benchmarks.cuda

All three libraries work on the same memory, in the same stream, and allocate their results.
"""

import argparse
import dataclasses
import functools
import math
import re
import statistics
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
        if dtype != "float16":
            yield from matrix_cases(dtype)
    yield from other_cases()


def microseconds(function: Function, operands: list[Any], calls: int) -> float:
    """The median of five batches of calls."""
    function(*operands)
    events = [torch.cuda.Event(enable_timing=True) for _ in range(6)]
    function(*operands)  # so that the GPU is already busy at the first event
    events[0].record()
    for event in events[1:]:
        for _ in range(calls):
            function(*operands)
        event.record()
    events[-1].synchronize()
    return statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:])) * 1e3 / calls


def tensors_in(result: Any) -> list[torch.Tensor]:
    parts = result if isinstance(result, tuple | list) else [result]
    return [part if isinstance(part, torch.Tensor) else torch.from_dlpack(part) for part in parts]


def run(case: Case, copy_rate: float) -> float:
    """Prints one row, and returns PyTorch's time over ours."""
    operands = case.operands()
    ours = [zt.from_dlpack(x) for x in operands]
    in_cupy = [cupy.from_dlpack(x) for x in operands]
    results = tensors_in(case.ztensor(*ours))
    for got, want in zip(results, tensors_in(case.torch(*operands)), strict=True):
        close = torch.isclose(got.double(), want.double(), rtol=1e-2, atol=1e-2, equal_nan=True)
        if close.double().mean() < 0.99:
            raise SystemExit(f"{case.group} {case.name}: the result differs from PyTorch's")

    calls = 300 if case.group == "overhead" else 3
    own_time = microseconds(case.ztensor, ours, calls)
    torch_time = microseconds(case.torch, operands, calls)
    cupy_time = microseconds(case.cupy, in_cupy, calls) if case.cupy else math.nan
    share = sum(x.nbytes for x in operands + results) / own_time / copy_rate
    print(
        f"{case.group:<18}{case.name:<20}{own_time:9.1f}{torch_time:9.1f}{cupy_time:9.1f}"
        f"{torch_time / own_time:8.2f}{share:7.0%}",
        flush=True,
    )
    return torch_time / own_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for 'group name'")
    parser.add_argument("--no-cupy", action="store_true", help="it compiles each kernel first")
    options = parser.parse_args()

    torch.manual_seed(0)
    source = uniform("float32", SIZE)
    copy_rate = 2 * source.nbytes / microseconds(torch.empty_like(source).copy_, [source], 20)
    print(f"{torch.cuda.get_device_name()}: a copy moves {copy_rate / 1e6:.2f} TB/s")
    print(f"PyTorch {torch.__version__}, CuPy {cupy.__version__}; microseconds a call")
    print(f"{'':<38}{'ztensor':>9}{'PyTorch':>9}{'CuPy':>9}{'ratio':>8}{'copy':>7}")
    ratios: dict[str, dict[str, float]] = {}
    for case in cases():
        if re.search(options.pattern, f"{case.group} {case.name}"):
            case.cupy = None if options.no_cupy else case.cupy
            ratios.setdefault(case.group, {})[case.name] = run(case, copy_rate)

    print("\nPyTorch's time over ztensor's")
    for group, found in ratios.items():
        worst = min(found, key=found.__getitem__)
        mean = statistics.geometric_mean(found.values())
        print(f"{group:<18}geometric mean {mean:5.2f}, worst {found[worst]:5.2f} ({worst})")


if __name__ == "__main__":
    main()
