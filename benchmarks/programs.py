"""Fused chains beside eager calls, jitted JAX and numexpr; and gradient steps on ragged batches."""

import contextlib
import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .worker import Session, Worker
from .workloads import megabytes

SIZE, ROUNDS, BATCHES, WIDTH, HIDDEN = 10_000_000, 15, 100, 32, 64
# Each way of running, and the library whose process it runs in.
WAYS = {"program": "ztensor", "eager": "ztensor", "jax": "jax", "numexpr": "numpy"}
# The numbers have names because numexpr would compute float32 in float64 beside a literal.
NUMBERS = {"half": 0.5, "three": 3.0}
CHAINS = {
    "arithmetic": "(abs(x * y + half) * three - y) * x + y * half",
    "selection": "where(x > y, (x * y + half) * x, abs(y - x)) - y",
}


def function_of(text: str, library: Any) -> Callable[..., Any]:
    return eval(f"lambda x, y: {text}", {"where": library.op("where", {}), **NUMBERS})


def chain_call(way: str, library: Any, text: str, is_gradient: bool, arrays: Any) -> Any:
    if way == "numexpr":
        import numexpr

        names = {name: arrays[0].dtype.type(value) for name, value in NUMBERS.items()}
        return lambda: numexpr.evaluate(text, names | {"x": arrays[0], "y": arrays[1]})
    f = chain = function_of(text, library)
    if is_gradient:
        grad = library.jax.grad if way == "jax" else library.zt.grad
        f = grad(lambda x, y: chain(x, y).sum())
    if way == "jax":
        return functools.partial(library.finished(f), *map(library.array, arrays))
    if way == "eager":  # on Tensors, whose operators are ztensor's and not NumPy's
        return functools.partial(f, *map(library.zt.from_dlpack, arrays))
    spec = library.zt.Spec((None,), arrays[0].dtype)
    return functools.partial(library.zt.program(f, spec, spec), *arrays)


def prepare_chain(session: Session, way: str, text: str, is_gradient: bool, dtype: str) -> Any:
    """A sample of the result, and the peak memory of the first calls above inputs and result."""
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(SIZE, dtype) for _ in range(2)]
    # A small call first, so that loading and starting the library are left out.
    chain_call(way, session.library, text, is_gradient, [x[:100_000] for x in arrays])()
    session.call = chain_call(way, session.library, text, is_gradient, arrays)
    time.sleep(0.2)  # for JAX to finish copying its inputs
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    result = session.call()
    extra = megabytes("VmHWM") - before - arrays[0].nbytes / 2**20
    return session.sample(result), max(extra, 0)


def time_chains() -> None:
    print("| Chain | dtype |", *(f"{way}, ms | MB |" for way in WAYS))
    print("|---" * (2 + 2 * len(WAYS)) + "|")
    cases = [(name, text, False) for name, text in CHAINS.items()]
    for name, text, is_gradient in [*cases, ("gradient of arithmetic", CHAINS["arithmetic"], True)]:
        for dtype in ("float32", "float64"):
            ways = [way for way in WAYS if not (is_gradient and way == "numexpr")]
            with contextlib.ExitStack() as stack:
                workers = {way: stack.enter_context(Worker(WAYS[way])) for way in ways}
                found = {
                    way: worker.ask("run", prepare_chain, way, text, is_gradient, dtype)
                    for way, worker in workers.items()
                }
                rounds = [[workers[way].ask("time") for way in ways] for _ in range(ROUNDS)]
            cells = dict.fromkeys(WAYS, "cannot | -")
            for way, seconds in zip(ways, np.min(rounds, axis=0), strict=True):
                np.testing.assert_allclose(found[way][0], found["eager"][0], rtol=1e-4, atol=1e-5)
                cells[way] = f"{seconds * 1e3:.1f} | {found[way][1]:.0f}"
            print(f"| {name} | {dtype} | {' | '.join(cells.values())} |", flush=True)


def train(session: Session, way: str) -> tuple[np.ndarray, list[float]]:
    """The weights after three passes over the batches, and the seconds that each pass took."""
    library, rng = session.library, np.random.default_rng(0)
    gelu = library.op("gelu", {})

    def loss(weights: Any, x: Any, y: Any) -> Any:
        up, bias, down = weights
        return ((gelu(x @ up + bias) @ down - y) ** 2).mean()

    shapes = [(WIDTH, HIDDEN), (HIDDEN,), (HIDDEN,)]
    weights = [library.array(rng.standard_normal(shape, "float32") / 8) for shape in shapes]
    inputs = [rng.standard_normal((n, WIDTH), "float32") for n in 1 + 5 * rng.permutation(BATCHES)]
    batches = [(library.array(x), library.array(np.sin(x[:, 0]))) for x in inputs]
    grad = library.jax.grad if way == "jax" else library.zt.grad

    def step(weights: Any, x: Any, y: Any) -> Any:
        return [w - 0.05 * g for w, g in zip(weights, grad(loss)(weights, x, y), strict=True)]

    times = [time.perf_counter()]
    run = library.finished(step)
    if way == "program":
        specs = [library.zt.Spec(shape, "float32") for shape in [*shapes, (None, WIDTH), (None,)]]
        run = library.zt.program(step, specs[:3], *specs[3:])
    for _ in range(3):
        for x, y in batches:
            weights = run(weights, x, y)
        times.append(time.perf_counter())
    return library.to_numpy(weights[0]), np.diff(times).tolist()


def time_ragged_steps() -> None:
    print(f"\n| {BATCHES} steps on as many sizes | First pass, ms | Second | Third |")
    print("|---|---|---|---|")
    results = []
    for way in ("program", "eager", "jax"):
        with Worker(WAYS[way]) as worker:
            weights, times = worker.ask("run", train, way)
        results.append(weights)
        np.testing.assert_allclose(weights, results[0], atol=1e-4)
        print("|", " | ".join([way, *(f"{t * 1e3:.1f}" for t in times)]), "|", flush=True)


if __name__ == "__main__":
    time_chains()
    time_ragged_steps()
