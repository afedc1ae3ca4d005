"""Samples the posterior of a hierarchical logistic regression by Hamiltonian Monte Carlo.

Each group has its own intercept, drawn from a normal distribution whose mean and scale are unknown.
One group has no rows, so its posterior is that distribution. A whole trajectory is one call of a
jitted function, whose random numbers are arguments: drawn inside, they would be fixed at tracing.
"""

from typing import Any, NamedTuple

import numpy as np

import ztensor as zt

SLOPE, MEAN, SCALE = 1.0, -0.5, 0.8
GROUPS, EMPTY_GROUP = 20, 0
LEAPFROG_STEPS = 12


class Data(NamedTuple):
    groups: np.ndarray
    x: np.ndarray
    y: np.ndarray


def simulate(rows: int = 600) -> Data:
    rng = np.random.default_rng(0)
    intercepts = rng.normal(MEAN, SCALE, GROUPS)
    groups, x = rng.integers(EMPTY_GROUP + 1, GROUPS, rows), rng.normal(size=rows)
    return Data(groups, x, 1.0 * (rng.logistic(size=rows) < intercepts[groups] + SLOPE * x))


def potential(theta: Any, data: Data) -> Any:
    """The negative log posterior, under standard normal priors on all of theta.

    That holds the slope, the mean, the log of the scale, and each group's standardised intercept.
    """
    slope, mean, scale, z = theta[0], theta[1], np.exp(theta[2]), theta[3:]
    logits = (mean + scale * z)[data.groups] + slope * data.x
    return np.sum(zt.softplus(logits) - data.y * logits) + np.sum(theta**2) / 2


@zt.jit
def transition(theta: Any, momentum: Any, threshold: float, step: float, data: Data) -> Any:
    """The next point of the chain, and the probability with which the proposal was accepted."""
    evaluate = zt.value_and_grad(potential)
    position, (height, gradient) = theta, evaluate(theta, data)
    energy = height + momentum @ momentum / 2
    for _ in range(LEAPFROG_STEPS):
        momentum = momentum - step / 2 * gradient
        position = position + step * momentum
        height, gradient = evaluate(position, data)
        momentum = momentum - step / 2 * gradient
    gain = energy - height - momentum @ momentum / 2
    probability = np.where(np.isnan(gain), 0, np.exp(np.minimum(gain, 0)))
    return np.where(threshold < probability, position, theta), probability


def sample(data: Data, draws: int = 1000, warmup: int = 200) -> np.ndarray:
    """A row of theta for each draw. The warmup tunes the step so that 80% are accepted."""
    rng = np.random.default_rng(1)
    theta, step, chain = np.zeros(3 + GROUPS), 0.05, []
    for k in range(warmup + draws):
        # A step that varies keeps the trajectories from coming back to where they began.
        jittered = step * rng.uniform(0.7, 1.3)
        theta, probability = transition(
            theta, rng.normal(size=len(theta)), rng.random(), jittered, data
        )
        if k < warmup:
            step *= float(np.exp((probability - 0.8) / np.sqrt(k + 10)))
        chain.append(theta)
    return np.array(chain[warmup:])


if __name__ == "__main__":
    chain = sample(simulate())
    found = {"slope": chain[:, 0], "mean": chain[:, 1], "scale": np.exp(chain[:, 2])}
    for (name, values), truth in zip(found.items(), (SLOPE, MEAN, SCALE), strict=True):
        print(f"{name:6} true {truth:5.2f}   posterior {values.mean():5.2f} ± {values.std():.2f}")
