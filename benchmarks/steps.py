"""Times whole steps under `zt.jit` beside jitted JAX. A ratio is JAX's time over ztensor's."""

import argparse
import contextlib
import functools
import gc
import os
import re
import statistics
import time
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from .models import MODELS, Function, Namespace, jax_namespace, ztensor_namespace
from .worker import Session, Worker, confine

# The geometric mean and the worst ratio that each group should reach.
AIMS = {
    "tiny": (5, 3),
    "data": (2.5, 1),
    "loops": (3, 0.5),
    "matrices": (2, 1),
    "first call": (20, 5),
}
TOLERANCES = {"float32": 1e-4, "float64": 1e-9}


class Way(NamedTuple):
    """Data are closed over, or else converted beforehand and passed in each call."""

    library: str
    passes_data: bool = False

    def namespace(self) -> Namespace:
        return jax_namespace() if self.library == "jax" else ztensor_namespace()


class Timing(NamedTuple):
    """In seconds."""

    step: float
    first_call: float


OURS, THEIRS = Way("ztensor"), (Way("jax"), Way("jax", passes_data=True))


def as_ndarrays(result: Any) -> list[np.ndarray]:
    """A matrix, or a value and its gradients. Converting JAX's arrays waits for them."""
    if not isinstance(result, tuple):
        return [np.asarray(result)]
    value, gradient = result
    if isinstance(gradient, list):
        return [np.asarray(value), *map(np.asarray, gradient)]
    return [np.asarray(value), np.asarray(gradient)]


def giving_ndarrays(step: Function) -> Function:
    return lambda *args: as_ndarrays(step(*args))


def warm_up(session: Session, way: Way) -> None:
    """Starts the library and loads its parts, so that no model's first call pays for that."""
    ns = way.namespace()
    as_ndarrays(ns.jit(ns.value_and_grad(lambda x: ns.np.sum(ns.np.diag(x) @ x)))(np.ones(3)))


def prepare(session: Session, way: Way, name: str) -> tuple[list[np.ndarray], float]:
    """The results of the first call, and the seconds that it took."""
    ns, model = way.namespace(), MODELS[name]
    problem = model.problem(ns)
    function, data = problem.closed, []
    if way.passes_data:
        function = problem.function
        data = [session.library.array(x).block_until_ready() for x in problem.data]
    session.call = None
    gc.collect()
    start = time.perf_counter()
    step = ns.jit(model.derivative(ns, function))
    if way.library == "jax":
        step = giving_ndarrays(step)
    session.call = functools.partial(step, problem.parameters, *data)
    result = session.call()
    seconds = time.perf_counter() - start
    return result if way.library == "jax" else as_ndarrays(result), seconds


def check_agreement(name: str, ours: list[np.ndarray], theirs: list[np.ndarray]) -> None:
    for got, want in zip(ours, theirs, strict=True):
        tolerance = TOLERANCES[want.dtype.name]
        floor = tolerance * np.abs(want).mean()
        np.testing.assert_allclose(
            got, want, tolerance, floor, equal_nan=False, err_msg=name, strict=True
        )


def measure(workers: dict[Way, Worker], name: str, rounds: int) -> dict[str, Timing]:
    """Each library's best times, over the rounds and over its ways."""
    prepared = {way: worker.ask("run", prepare, way, name) for way, worker in workers.items()}
    for way in workers.keys() - {OURS}:
        check_agreement(name, prepared[OURS][0], prepared[way][0])
    steps = np.min([[worker.ask("time") for worker in workers.values()] for _ in range(rounds)], 0)
    times = defaultdict(list)
    for way, step in zip(workers, steps, strict=True):
        times[way.library].append((step, prepared[way][1]))
    return {library: Timing(*np.min(pairs, axis=0)) for library, pairs in times.items()}


def figure(x: float) -> str:
    """At least three significant digits, without an exponent."""
    return f"{x:,.{max(0, 2 - int(np.floor(np.log10(x))))}f}"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def time_alone(workers: dict[Way, Worker], names: list[str], rounds: int) -> None:
    print_header("Group", "Model", "ztensor, µs", "First call, ms")
    for name in names:
        ours = measure(workers, name, rounds)["ztensor"]
        print_row(MODELS[name].group, name, figure(ours.step * 1e6), figure(ours.first_call * 1e3))


def compare(workers: dict[Way, Worker], names: list[str], rounds: int) -> None:
    first_titles = "First call: ztensor, ms", "JAX, ms", "Ratio"
    print_header("Group", "Model", "ztensor, µs", "JAX, µs", "Ratio", *first_titles)
    ratios: dict[str, dict[str, float]] = defaultdict(dict)
    first_ratios = {}
    for name in names:
        group, times = MODELS[name].group, measure(workers, name, rounds)
        ours, theirs = times["ztensor"], times["jax"]
        ratio, first_ratio = theirs.step / ours.step, theirs.first_call / ours.first_call
        steps = ours.step * 1e6, theirs.step * 1e6, ratio
        first_calls = ours.first_call * 1e3, theirs.first_call * 1e3, first_ratio
        print_row(group, name, *map(figure, steps + first_calls))
        ratios[group][name] = ratio
        if group in AIMS:
            first_ratios[name] = first_ratio
    if first_ratios:
        ratios["first call"] = first_ratios
    summarise(ratios)


def summarise(ratios: dict[str, dict[str, float]]) -> None:
    print_header("Group", "Geometric mean / worst", "Aim", "Worst model")
    for group, by_model in ratios.items():
        worst = min(by_model, key=by_model.__getitem__)
        found = (
            f"{figure(statistics.geometric_mean(by_model.values()))} / {figure(by_model[worst])}"
        )
        print_row(group, found, " / ".join(map(str, AIMS.get(group, "-"))), worst)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steps", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for a group or a model")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--alone", action="store_true", help="time ztensor only, with no check")
    parser.add_argument("--avx2", action="store_true", help="hold both libraries to AVX2")
    options = parser.parse_args()
    names = [
        name
        for name, model in MODELS.items()
        if re.search(options.pattern, name) or re.search(options.pattern, model.group)
    ]
    if not names:
        parser.error(f"no model matches; they are {', '.join(MODELS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    processors = os.sched_getaffinity(0)
    confine(processors, options.avx2)
    with contextlib.ExitStack() as stack:
        ways = [OURS] if options.alone else [OURS, *THEIRS]
        workers = {way: stack.enter_context(Worker(way.library)) for way in ways}
        for way, worker in workers.items():
            worker.ask("run", warm_up, way)
        versions = {way.library: worker.ask("version") for way, worker in workers.items()}
        if not options.alone:
            with Worker("numpy") as worker:  # which names the BLAS kernel
                versions["numpy"] = worker.ask("version")
        print(f"Threads: {len(processors)}; {'; '.join(versions.values())}")
        (time_alone if options.alone else compare)(workers, names, options.rounds)


if __name__ == "__main__":
    main()
