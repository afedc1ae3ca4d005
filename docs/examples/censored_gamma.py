"""Fits gamma lifetimes to right-censored data by group, with standard errors.

A part that was still working when observation ended contributes log Q(shape, rate * time). One
group has no parts at all, which needs no line of its own. The fitted model then scores a survivor
that was not among the data, and is so old that Q itself is below the smallest float64.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

import ztensor as zt

SHAPE, RATES = 2.5, np.array([1.0, 0.5, 1.0, 2.0])
EMPTY_GROUP = 2
# No part of group 0 would last this long, so among the data it would drag the estimates down.
FAR_SURVIVAL_TIME = 900.0


class Data(NamedTuple):
    failure_times: np.ndarray
    failure_groups: np.ndarray
    survival_times: np.ndarray
    survival_groups: np.ndarray


def simulate(rows: int = 30_000) -> Data:
    rng = np.random.default_rng(0)
    groups = rng.choice(np.delete(np.arange(len(RATES)), EMPTY_GROUP), rows)
    lifetimes, ends = rng.gamma(SHAPE, 1 / RATES[groups]), rng.uniform(1, 8, rows)
    failed = lifetimes < ends
    return Data(lifetimes[failed], groups[failed], ends[~failed], groups[~failed])


def log_likelihood(theta: Any, data: Data) -> Any:
    """Of theta = (log shape, *log rates), up to a constant."""
    shape, rates = np.exp(theta[0]), np.exp(theta[1:])
    scaled = rates[data.failure_groups] * data.failure_times
    failures = shape * np.log(scaled) - scaled - zt.lgamma(shape)
    survivals = zt.log_gammaincc(shape, rates[data.survival_groups] * data.survival_times)
    return np.sum(failures) + np.sum(survivals)


def loss(theta: Any, data: Data) -> Any:
    """The negative log posterior, with a standard normal prior."""
    return np.sum(theta**2) / 2 - log_likelihood(theta, data)


def fit(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """The estimate of theta, and its standard errors."""
    start = np.zeros(1 + len(RATES))
    theta = scipy.optimize.minimize(zt.value_and_grad(loss), start, (data,), jac=True).x
    return theta, np.sqrt(np.diag(np.linalg.inv(zt.hessian(loss)(theta, data))))


def main() -> None:
    data = simulate()
    theta, errors = fit(data)
    counts = np.bincount(np.append(data.failure_groups, data.survival_groups))
    labels = ["shape", *(f"rate of group {k} ({count} parts)" for k, count in enumerate(counts))]
    print(f"{'':32}{'drawn':>6}{'fitted':>9}  standard error of the log")
    for label, truth, estimate, error in zip(labels, [SHAPE, *RATES], theta, errors, strict=True):
        print(f"{label:32}{truth:6.2f}{np.exp(estimate):9.3f}  {error:.4f}")
    tail = np.exp(theta[0]), np.exp(theta[1]) * FAR_SURVIVAL_TIME
    print(
        f"Under this fit, a part of group 0 that still works at time {FAR_SURVIVAL_TIME:g} has "
        f"Q = {zt.gammaincc(*tail)}, log Q = {zt.log_gammaincc(*tail):.2f}."
    )


if __name__ == "__main__":
    main()
