"""Fits the one-step transition matrix of Markov chains that were observed at uneven gaps.

A move from state i to state j across a gap of n steps has probability (P^n)[i, j], and
one call of matrix_power gives the power for every gap.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

import ztensor as zt

LONGEST_GAP = 12
TRANSITIONS = np.array(
    [
        [0.90, 0.06, 0.03, 0.01],
        [0.10, 0.80, 0.07, 0.03],
        [0.02, 0.08, 0.85, 0.05],
        [0.04, 0.02, 0.04, 0.90],
    ]
)


class Data(NamedTuple):
    starts: np.ndarray
    gaps: np.ndarray
    ends: np.ndarray


def simulate(rows: int = 20_000) -> Data:
    rng = np.random.default_rng(0)
    starts, gaps = rng.integers(0, len(TRANSITIONS), rows), rng.integers(1, LONGEST_GAP + 1, rows)
    states, thresholds = starts, np.cumsum(TRANSITIONS, axis=1)[:, :-1]
    for step in range(LONGEST_GAP):
        moved = np.sum(rng.random((rows, 1)) > thresholds[states], axis=1)
        states = np.where(step < gaps, moved, states)
    return Data(starts, gaps, states)


def loss(logits: Any, data: Data) -> Any:
    """The mean negative log likelihood."""
    one_step = zt.softmax(logits.reshape(TRANSITIONS.shape))
    powers = zt.matrix_power(one_step, np.arange(LONGEST_GAP + 1))
    return -np.mean(np.log(powers[data.gaps, data.starts, data.ends]))


def fit(data: Data) -> np.ndarray:
    start = 2 * np.eye(len(TRANSITIONS)).ravel()
    logits = scipy.optimize.minimize(zt.value_and_grad(loss), start, (data,), jac=True).x
    return zt.softmax(logits.reshape(TRANSITIONS.shape))


if __name__ == "__main__":
    print(f"true:\n{TRANSITIONS}\nfitted:\n{fit(simulate()).round(2)}")
