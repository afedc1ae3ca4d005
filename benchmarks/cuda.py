"""Times ops on a GPU beside PyTorch and CuPy, with CUDA events: python -m benchmarks.cuda

All three libraries work on the same memory, in the same stream, and allocate their results.
"""

import argparse
import math
import re
import statistics
from typing import Any

import cupy
import torch

import ztensor as zt

from .cuda_cases import SIZE, Case, cases, uniform
from .libraries import Function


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
        f"{case.group:<18}{case.name:<28}{own_time:9.1f}{torch_time:9.1f}{cupy_time:9.1f}"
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
    print(f"{'':<46}{'ztensor':>9}{'PyTorch':>9}{'CuPy':>9}{'ratio':>8}{'copy':>7}")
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
