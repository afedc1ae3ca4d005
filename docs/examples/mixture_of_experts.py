"""Training steps of a mixture of experts in which some experts get no tokens.

An idle expert multiplies a (0, width) matrix, and its weights get a gradient of zeros. There is no
guard for that anywhere below.
"""

from typing import Any

import numpy as np

import ztensor as zt

EXPERTS, WIDTH, HIDDEN = 8, 6, 16


def initialise(rng: np.random.Generator) -> dict[str, Any]:
    return {
        "router": rng.normal(size=(WIDTH, EXPERTS)),
        "up": list(rng.normal(size=(EXPERTS, WIDTH, HIDDEN)) / WIDTH**0.5),
        "down": list(rng.normal(size=(EXPERTS, HIDDEN, WIDTH)) / HIDDEN**0.5),
    }


def loss(weights: dict[str, Any], tokens: np.ndarray, targets: np.ndarray) -> Any:
    gates = zt.softmax(tokens @ weights["router"])
    choices = np.argmax(gates, axis=1)
    total = 0.0
    for expert, (up, down) in enumerate(zip(weights["up"], weights["down"], strict=True)):
        mine = np.asarray(choices == expert)
        outputs = gates[mine, expert, None] * (zt.gelu(tokens[mine] @ up) @ down)
        total += np.sum((outputs - targets[mine]) ** 2)
    return total / len(tokens)


def step(weights: dict[str, Any], tokens: np.ndarray, targets: np.ndarray, rate: float) -> float:
    value, gradients = zt.value_and_grad(loss)(weights, tokens, targets)
    for name, group in weights.items():
        for weight, gradient in zip(group, gradients[name], strict=True):
            weight -= rate * gradient
    return float(value)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    weights, tokens = initialise(rng), rng.normal(size=(5, WIDTH))
    for _ in range(5):
        loads = np.bincount(np.argmax(tokens @ weights["router"], axis=1), minlength=EXPERTS)
        print(f"tokens an expert {loads}  loss {step(weights, tokens, np.sin(tokens), 0.1):.4f}")
