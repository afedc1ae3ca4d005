"""Times ops on a GPU, beside PyTorch and CuPy where they are installed: python -m benchmarks.cuda

All the libraries work on the same memory, in the same stream, and allocate their results.
"""

import argparse
import math
import re
import statistics
import time
from typing import Any

import ztensor as zt

from .cuda_cases import Case, Operands, cases
from .cuda_libraries import PyTorchOnCuda, installed
from .libraries import Function, Library

# Long enough that the wait at the end of a batch does not count.
BATCH_SECONDS = 0.005


def seconds_a_call(function: Function, operands: list[Any], calls: int) -> float:
    zt.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        function(*operands)
    zt.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def microseconds(function: Function, operands: list[Any]) -> float:
    """The median of five batches of calls."""
    function(*operands)  # which loads the kernel
    calls = math.ceil(BATCH_SECONDS / seconds_a_call(function, operands, 1))
    return 1e6 * statistics.median(seconds_a_call(function, operands, calls) for _ in range(5))


def prepare(library: Library, case: Case, operands: list[Any]) -> tuple[Any, list[Any]]:
    """The library's function, if it has one, and its arguments."""
    arguments = [library.array(x) for x in operands]
    if case.is_gradient:
        return library.gradient(case.op, case.parameters, None), arguments
    return library.op(case.op, case.parameters), arguments


def results_of(library: Library, case: Case, operands: list[Any]) -> list[Any]:
    function, arguments = prepare(library, case, operands)
    result = function(*arguments)
    return list(result) if isinstance(result, tuple | list) else [result]


def measure(case: Case, libraries: dict[str, Library]) -> tuple[dict[str, float], int]:
    """Each library's time, and the bytes that a call reads and writes."""
    operands = case.operands()
    results = results_of(libraries["ztensor"], case, operands)
    if isinstance(peer := libraries.get("PyTorch"), PyTorchOnCuda):
        pairs = zip(results, results_of(peer, case, operands), strict=True)
        if not all(peer.agrees(got, want) for got, want in pairs):
            raise ValueError("the result differs from PyTorch's")
    times = {}
    for name, library in libraries.items():
        if name == "CuPy" and operands[0].dtype.name == "bfloat16":  # which it cannot borrow
            times[name] = math.nan
            continue
        function, arguments = prepare(library, case, operands)
        times[name] = microseconds(function, arguments) if function else math.nan
    return times, sum(x.size * x.dtype.itemsize for x in operands + results)


def best_copy_rate(make: Operands, libraries: dict[str, Library]) -> float:
    """In bytes a microsecond."""
    times, moved = measure(Case("", "", make.several(1, "float32", make.size), "copy"), libraries)
    fastest = min(times, key=times.__getitem__)
    print(f"The fastest copy, {fastest}'s, moves {moved / times[fastest] / 1e3:.1f} GB/s")
    return moved / times[fastest]


def summarise(title: str, figures: dict[str, dict[str, float]]) -> None:
    print(f"\n{title}")
    for group, found in figures.items():
        worst = min(found, key=found.__getitem__)
        mean = statistics.geometric_mean(found.values())
        print(f"{group:<18}geometric mean {mean:5.2f}, worst {found[worst]:5.2f} ({worst})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for 'group name'")
    parser.add_argument("--no-cupy", action="store_true", help="it compiles each kernel first")
    parser.add_argument(
        "--size", type=int, default=26, choices=range(14, 31), metavar="N", help="2^N elements"
    )
    options = parser.parse_args()

    make, libraries = Operands(1 << options.size), installed(not options.no_cupy)
    print(*(library.version for library in libraries.values()), sep=", ")
    copy_rate = best_copy_rate(make, libraries)
    print(f"{f'Microseconds a call, on 2^{options.size} elements':<46}", end="")
    print(*(f"{name:>10}" for name in [*libraries, "of a copy"]), sep="")
    shares: dict[str, dict[str, float]] = {}
    ratios: dict[str, dict[str, float]] = {}
    failures = 0
    for case in cases(make):
        if not re.search(options.pattern, f"{case.group} {case.name}"):
            continue
        print(f"{case.group:<18}{case.name:<28}", end="", flush=True)
        try:
            times, moved = measure(case, libraries)
        except Exception as error:  # the other cases are still worth their figures
            print(f"FAILED: {error!r}")
            failures += 1
            continue
        share = moved / times["ztensor"] / copy_rate
        print(*(f"{each:10.1f}" for each in times.values()), f"{share:10.0%}", sep="", flush=True)
        shares.setdefault(case.group, {})[case.name] = share
        if "PyTorch" in times:
            ratios.setdefault(case.group, {})[case.name] = times["PyTorch"] / times["ztensor"]

    summarise("ztensor's bytes a second over a copy's", shares)
    if ratios:
        summarise("PyTorch's time over ztensor's", ratios)
    if failures:
        raise SystemExit(f"{failures} cases failed")


if __name__ == "__main__":
    main()
