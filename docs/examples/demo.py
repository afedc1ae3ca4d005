"""A tour: ops on full and on empty arrays, their gradients, and a fit that needs both."""

import censored_gamma
import numpy as np
from scipy import special

import ztensor as zt


def heading(text: str) -> None:
    print(f"\n{text}\n{'-' * len(text)}")


def show(expression: str, **names: object) -> None:
    value = eval(expression, {"zt": zt, "np": np, "special": special}, names)
    print(f"{expression:64}{' '.join(repr(value).split())}")


def compare_with_numpy() -> None:
    rng = np.random.default_rng(0)
    for rows in (1000, 0):
        x, y = rng.uniform(0.5, 2, (2, rows, 4, 4))
        n = rng.integers(-9, 9, x.shape)
        pairs = {
            "ldexp": (zt.ldexp(x, n), np.ldexp(x, n)),
            "pow": (zt.pow(x, y), x**y),
            "matrix_power": (zt.matrix_power(x, 5), np.linalg.matrix_power(x, 5)),
            "unstack": (zt.unstack(x, 1)[2], np.unstack(x, axis=1)[2]),
            "gammaincc": (zt.gammaincc(x, y), special.gammaincc(x, y)),
            "polygamma": (zt.polygamma(x, 2), special.polygamma(2, x)),
            "bitwise_not": (zt.bitwise_not(n), ~n),
            "silu": (zt.silu(x), x * special.expit(x)),
        }
        for name, (ours, theirs) in pairs.items():
            zt.testing.assert_close(ours, theirs, rtol=1e-12)
            gap = np.max(abs(ours - theirs), initial=0) / np.max(abs(theirs), initial=1)
            print(f"{name:14}shape {ours.shape!s:14}{ours.dtype!s:9}largest difference {gap:.0e}")


def main() -> None:
    np.set_printoptions(precision=5, legacy="1.25")
    zt.show_config()

    heading("Full and empty arrays, beside NumPy and SciPy")
    compare_with_numpy()

    heading("Results and gradients")
    show("zt.silu([-1.0, 0.0, 2.0])")
    show("zt.backward.silu(1.0, [-1.0, 0.0, 2.0])")
    show("zt.matrix_power([[1, 1], [1, 0]], 90)[0, 1]")
    show("zt.sum(np.empty((0, 3)), axis=0)")
    show("zt.max(np.empty((2, 0)), axis=1, empty=-1.0)")
    show("zt.backward.pow(1.0, np.ones((1, 3)), np.empty((0, 3)))")

    heading("Far in the tail")
    show("special.gammaincc(2.5, 800.0)")
    show("zt.log_gammaincc(2.5, 800.0)")
    show("zt.grad(zt.log_gammaincc)(2.5, 800.0)")
    show("zt.hessian(zt.log_gammaincc)(2.5, 800.0)")

    heading("A censored gamma fit with an empty group (docs/examples/censored_gamma.py)")
    censored_gamma.main()


if __name__ == "__main__":
    main()
