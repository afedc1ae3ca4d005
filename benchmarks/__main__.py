"""Times ztensor beside its peers. A ratio is the fastest peer's time over ztensor's."""

import argparse
import contextlib
import os
import re
import statistics
from collections import defaultdict
from pathlib import Path

import numpy as np

from .cases import BESIDE_NUMPY_ALONE, OUT_OF_CACHE, TARGETS, Case, Ratios, all_cases
from .chart import draw
from .libraries import LIBRARIES
from .worker import Worker, confine

TOLERANCES = {"bfloat16": 5e-2, "float16": 2e-2, "float32": 2e-3, "complex64": 2e-3}


def check_agreement(case: Case, samples: dict[str, np.ndarray]) -> None:
    """At least one peer must give ztensor's result, to the little that is asked of peers."""
    if case.op in ("eigh", "svd"):  # a vector's sign is a library's own choice
        samples = {name: abs(sample) for name, sample in samples.items()}
    ours, tolerance = samples["ztensor"], TOLERANCES.get(case.dtype, 1e-7)
    floor = tolerance * np.abs(ours).mean() if ours.size else 0
    peers = [sample for name, sample in samples.items() if name != "ztensor"]
    if not any(np.allclose(ours, theirs, tolerance, floor) for theirs in peers):
        raise SystemExit(f"{case}: no peer agrees with ztensor")


def measure(
    workers: dict[str, Worker], case: Case, into_out: bool, rounds: int
) -> dict[str, float]:
    if case.group in BESIDE_NUMPY_ALONE:
        workers = {name: workers[name] for name in ("ztensor", "numpy")}
    prepared = {name: worker.ask("prepare", case, into_out) for name, worker in workers.items()}
    samples = {name: sample for name, sample in prepared.items() if sample is not None}
    check_agreement(case, samples)
    times = dict.fromkeys(samples, float("inf"))
    for _ in range(rounds):
        # More rounds cannot save a peer that is four times as slow as another.
        cutoff = 4 * min(time for name, time in times.items() if name != "ztensor")
        for name, time in times.items():
            if name == "ztensor" or time <= cutoff:
                times[name] = min(time, workers[name].ask("time"))
    return times


def copy_time(worker: Worker, case: Case, rounds: int) -> float:
    """The floor for one pass over the case's array: a plain copy, on the same threads."""
    worker.ask("prepare", Case("stream", "negative", case.dtype, case.shape), True)
    return min(worker.ask("time") for _ in range(rounds))


def run(workers: dict[str, Worker], cases: list[Case], into_out: bool, rounds: int) -> Ratios:
    ratios: Ratios = defaultdict(list)
    print(f"{'microseconds':64}{''.join(f'{name:>11}' for name in workers)}{'ratio':>8}")
    for case in cases:
        times = measure(workers, case, into_out, rounds)
        ratio = min(time for name, time in times.items() if name != "ztensor") / times["ztensor"]
        ratios[case.group].append((ratio, case))
        cells = (
            f"{times[name] * 1e6:11.2f}" if name in times else f"{'-':>11}" for name in workers
        )
        line = f"{case.group:15}{case!s:49}{''.join(cells)}{ratio:8.2f}"
        if case.group == "stream" and case.shape == (OUT_OF_CACHE,) and case.op != "ldexp":
            share = copy_time(workers["ztensor"], case, rounds) / times["ztensor"]
            line += f"  {share:.0%} of copy bandwidth"
        print(line, flush=True)
    return ratios


def summarise(setting: str, ratios: Ratios) -> str:
    lines = [
        f"\n{setting}\n",
        "| Group | Mean | Target | Worst | Target | Worst case |",
        "|---" * 6 + "|",
    ]
    for group, results in ratios.items():
        mean = statistics.geometric_mean(ratio for ratio, _ in results)
        worst, case = min(results, key=lambda result: result[0])
        goal, floor = TARGETS[group]
        lines.append(f"| {group} | {mean:.2f} | {goal} | {worst:.2f} | {floor} | {case} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for a group or a case")
    parser.add_argument("--threads", nargs="+", choices=["all", "one"], default=["all", "one"])
    parser.add_argument("--out", nargs="+", choices=["no", "yes"], default=["no", "yes"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="hold every library to AVX2")
    parser.add_argument("--chart", metavar="FILE", help="draw the first setting's ratios")
    options = parser.parse_args()
    cases = [case for case in all_cases() if re.search(options.pattern, f"{case.group} {case}")]
    cases.sort(key=lambda case: list(TARGETS).index(case.group))

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processors, results = sorted(os.sched_getaffinity(0)), {}
    for threads in options.threads:
        chosen = set(processors if threads == "all" else processors[:1])
        confine(chosen, options.avx2)
        with contextlib.ExitStack() as stack:
            workers = {name: stack.enter_context(Worker(name)) for name in LIBRARIES}
            versions = "; ".join(worker.ask("version") for worker in workers.values())
            for out in options.out:
                setting = f"Threads: {len(chosen)}, {'with' if out == 'yes' else 'without'} out="
                print(f"\n{setting}\n{model[1] if model else os.uname().machine}; {versions}\n")
                selected = [case for case in cases if out == "no" or case.takes_out]
                results[setting] = run(workers, selected, out == "yes", options.rounds)
    for setting, ratios in results.items():
        print(summarise(setting, ratios))
    if options.chart:
        draw(next(iter(results.values())), options.chart)


if __name__ == "__main__":
    main()
