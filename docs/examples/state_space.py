"""Fits a state-space model to series of unequal lengths, some of which are empty.

Each series is a hidden autoregression, seen through noise. A Kalman filter gives its likelihood.
The filter is one scan, and one trace of it serves every length, 0 included.
"""

from typing import Any

import numpy as np
import scipy.optimize

import ztensor as zt

PERSISTENCE, STATE_SD, NOISE_SD = 0.8, 1.0, 0.5
LENGTHS = (250, 0, 120, 1, 0, 330, 40)


def simulate(lengths: tuple[int, ...] = LENGTHS) -> list[np.ndarray]:
    rng = np.random.default_rng(0)

    def step(state: Any, shock: Any) -> tuple[Any, Any]:
        return PERSISTENCE * state + shock, state

    def series(length: int) -> np.ndarray:
        first = rng.normal(0, STATE_SD / np.sqrt(1 - PERSISTENCE**2))
        _, states = zt.scan(step, first, rng.normal(0, STATE_SD, length))
        return rng.normal(states, NOISE_SD)

    return [series(length) for length in lengths]


def parameters(theta: Any) -> tuple[Any, Any, Any]:
    """The persistence and the two standard deviations, from numbers that have no bounds."""
    return np.tanh(theta[0]), np.exp(theta[1]), np.exp(theta[2])


def loss(theta: Any, series: Any) -> Any:
    """The negative log likelihood of one series."""
    persistence, state_sd, noise_sd = parameters(theta)

    def step(belief: Any, observed: Any) -> tuple[Any, Any]:
        mean, variance = belief
        error, spread = observed - mean, variance + noise_sd**2
        gain = variance / spread
        mean, variance = mean + gain * error, variance * (1 - gain)
        following = persistence * mean, persistence**2 * variance + state_sd**2
        return following, (np.log(2 * np.pi * spread) + error**2 / spread) / 2

    _, terms = zt.scan(step, (0.0, state_sd**2 / (1 - persistence**2)), series)
    return np.sum(terms)


def fit(data: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The estimate of theta, and its standard errors."""
    of_one = zt.jit(zt.value_and_grad(loss))

    def of_all(theta: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = zip(*(of_one(theta, series) for series in data), strict=True)
        return sum(values), sum(gradients)

    theta = scipy.optimize.minimize(of_all, np.zeros(3), jac=True, method="L-BFGS-B").x
    information = sum(zt.hessian(loss)(theta, series) for series in data)
    return theta, np.sqrt(np.diag(np.linalg.inv(information)))


if __name__ == "__main__":
    fitted = parameters(fit(simulate())[0])
    names, truth = ("persistence", "state sd", "noise sd"), (PERSISTENCE, STATE_SD, NOISE_SD)
    for name, true, found in zip(names, truth, fitted, strict=True):
        print(f"{name:12} true {true:.2f}, fitted {found:.2f}")
