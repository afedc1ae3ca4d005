"""Whole gradient steps, beside eager PyTorch and jitted JAX: their time and their peak memory."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .worker import Session, Worker

ROWS, SMALL_LAYERS, ROUNDS = 100_000, 25, 5
Problem = tuple[Callable[..., Any], list[np.ndarray]]


def small_ops(name: str, library: Any) -> Problem:
    """100 ops on arrays of 10 elements."""
    tanh = library.op("tanh", {})

    def loss(w: Any, x: Any) -> Any:
        for _ in range(SMALL_LAYERS):
            x = tanh(w * x + 0.5) - x
        return x.sum()

    return loss, list(np.random.default_rng(0).random((2, 10)))


def censored_gamma(name: str, library: Any) -> Problem:
    """docs/examples/censored_gamma.py."""
    import censored_gamma as example

    exp, log, lgamma, log_q = (
        library.op(op, {}) for op in ("exp", "log", "lgamma", "log_gammaincc")
    )

    def loss(theta: Any, times: Any, groups: Any, survived: Any, survivors: Any) -> Any:
        shape, rates = exp(theta[0]), exp(theta[1:])
        scaled = rates[groups] * times
        failures = shape * log(scaled) - scaled - lgamma(shape)
        return (
            (theta**2).sum() / 2 - failures.sum() - log_q(shape, rates[survivors] * survived).sum()
        )

    arrays = [np.full(5, 0.3), *example.simulate(ROWS)]
    if name == "ztensor":
        return lambda theta, *columns: example.loss(theta, example.Data(*columns)), arrays
    return loss, arrays


def markov_chains(name: str, library: Any) -> Problem:
    """docs/examples/markov_chains.py. The peers take no exponent per matrix, so they loop."""
    import markov_chains as example

    softmax, log = library.op("softmax", {"axis": -1}), library.op("log", {})
    stack, power = library.op("stack", {}), library.op("matrix_power", {})

    def loss(logits: Any, starts: Any, gaps: Any, ends: Any) -> Any:
        one_step = softmax(logits.reshape(4, 4))
        powers = stack([power(one_step, n) for n in range(example.LONGEST_GAP + 1)])
        return -log(powers[gaps, starts, ends]).mean()

    arrays = [2 * np.eye(4).ravel(), *example.simulate(ROWS)]
    if name == "ztensor":
        return lambda logits, *columns: example.loss(logits, example.Data(*columns)), arrays
    return loss, arrays


def stepper(name: str, library: Any, loss: Callable[..., Any]) -> Callable[..., Any]:
    if name == "ztensor":
        return library.zt.value_and_grad(loss)
    if name == "jax":
        return library.finished(library.jax.value_and_grad(loss))

    def step(theta: Any, *data: Any) -> Any:
        value = loss(theta.requires_grad_(), *data)
        return value, library.torch.autograd.grad(value, theta)[0]

    return step


def megabytes(field: str) -> float:
    match = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) / 1024


def prepare(session: Session, name: str, problem: Callable[..., Problem]) -> Any:
    """The gradient, and the peak memory of three steps above what was resident before them."""
    loss, arrays = problem(name, session.library)
    step = functools.partial(
        stepper(name, session.library, loss), *map(session.library.array, arrays)
    )
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes("VmRSS")
    try:
        gradients = [session.library.to_numpy(step()[1]) for _ in range(3)]
    except NotImplementedError:
        return None
    session.call = step
    return gradients[0], megabytes("VmHWM") - before


def main() -> None:
    names = ("ztensor", "torch", "jax")
    print("| Step |", *(f"{name}, ms | MB |" for name in names))
    print("|---" * 7 + "|")
    for problem in (small_ops, censored_gamma, markov_chains):
        with Worker("ztensor") as ours, Worker("torch") as torch, Worker("jax") as jax:
            workers = dict(zip(names, (ours, torch, jax), strict=True))
            found = {name: w.ask("run", prepare, name, problem) for name, w in workers.items()}
            able = [name for name in names if found[name]]
            rounds = [[workers[name].ask("time") for name in able] for _ in range(ROUNDS)]
        cells = dict.fromkeys(names, "cannot | -")
        for name, seconds in zip(able, np.min(rounds, axis=0), strict=True):
            np.testing.assert_allclose(found[name][0], found["ztensor"][0], rtol=1e-6, atol=1e-9)
            cells[name] = f"{seconds * 1e3:.3f} | {found[name][1]:.1f}"
        print(f"| {problem.__name__} | {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main()
