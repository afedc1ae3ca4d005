"""Jacobians, batches and loops of writes, beside what a user would do without them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.optimize

import ztensor as zt

from .worker import best_time

ROUNDS = 7
# What is timed, with ztensor's call and the other one, and what that is.
Comparison = tuple[str, Callable[[], Any], Callable[[], Any], str]


def fits() -> Iterator[Comparison]:
    """A peak on a decaying background: 5,000 residuals and 6 parameters."""
    t = np.linspace(0, 10, 5000)

    def model(p: Any) -> Any:
        return p[0] * np.exp(-p[1] * t) + p[2] * np.exp(-(((t - p[3]) / p[4]) ** 2)) + p[5]

    truth = np.array([3, 0.5, 2, 6, 0.8, 0.3])
    y = model(truth) + np.random.default_rng(0).normal(0, 0.05, t.size)
    start = truth * 1.2

    def residuals(p: Any) -> Any:
        return model(p) - y

    def fit(derivative: Any) -> Any:
        return scipy.optimize.least_squares(residuals, start, derivative).x

    jacobian = zt.jacobian(residuals)
    for name, derivative in ("`zt.jacobian`", jacobian), ("that under `zt.jit`", zt.jit(jacobian)):
        yield (
            f"`least_squares`, 5,000 × 6, with {name}",  # noqa: RUF001
            functools.partial(fit, derivative),
            functools.partial(fit, "2-point"),
            "with its own differences",
        )


def regressions() -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(1000, 120)), rng.normal(size=120) / 10

    def loss(w: Any, x: Any) -> Any:
        return np.sum(np.logaddexp(0, x @ w))

    gradient, hessian, product = zt.grad(loss), zt.hessian(loss), zt.hvp(loss)
    yield (
        "`hessian` of a regression, 1,000 rows and 120 parameters",
        lambda: hessian(w, x),
        lambda: np.stack([product(w, v, x) for v in np.eye(len(w))]),
        "a loop of `hvp`",
    )
    each = zt.vmap(gradient, (None, 0))
    yield (
        "`vmap(grad)` of the same, for each row",
        lambda: each(w, x),
        lambda: np.stack([gradient(w, row) for row in x]),
        "a loop of `grad`",
    )


def loops() -> Iterator[Comparison]:
    x = np.random.default_rng(0).normal(size=(2000, 200))

    def by_writing(x: Any) -> Any:
        out = zt.zeros_like(x)
        for i in range(1, len(x)):
            out[i] = np.tanh(out[i - 1] + x[i])
        return np.sum(out)

    def by_stacking(x: Any) -> Any:
        rows = [zt.zeros_like(x[0])]
        for row in zt.unstack(x)[1:]:
            rows.append(np.tanh(rows[-1] + row))
        return np.sum(zt.stack(rows))

    yield (
        "`grad` of 2,000 reads and writes of rows of 200",
        lambda: zt.grad(by_writing)(x),
        lambda: zt.grad(by_stacking)(x),
        "`unstack` and `stack`",
    )


def main() -> None:
    print("| Case | ms | Beside | ms |\n|---|---|---|---|")
    for name, ours, other, description in (*fits(), *regressions(), *loops()):
        np.testing.assert_allclose(ours(), other(), rtol=1e-6, atol=1e-9)
        first, second = np.min([[best_time(ours), best_time(other)] for _ in range(ROUNDS)], 0)
        print(f"| {name} | {first * 1e3:.2f} | {description} | {second * 1e3:.2f} |", flush=True)


if __name__ == "__main__":
    main()
