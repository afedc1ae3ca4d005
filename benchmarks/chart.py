"""Every case's ratio as a dot, by group."""

import statistics

import numpy as np
from matplotlib.figure import Figure

from .cases import BESIDE_NUMPY_ALONE, Ratios

AHEAD, BEHIND = "#2a6fb0", "#c8442f"


def draw(ratios: Ratios, path: str) -> None:
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    axes, rng = figure.subplots(), np.random.default_rng(0)
    for row, results in enumerate(ratios.values()):
        values = np.array([ratio for ratio, _ in results])
        heights = row + rng.uniform(-0.25, 0.25, values.size)
        axes.scatter(values, heights, 10, np.where(values >= 1, AHEAD, BEHIND), alpha=0.6, lw=0)
        axes.vlines(statistics.geometric_mean(values), row - 0.38, row + 0.38, color="black")
    axes.axvline(1, color="gray", lw=0.8, zorder=0)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}\N{MULTIPLICATION SIGN}")
    axes.set_xlabel("The fastest peer's time over ztensor's. A bar is the geometric mean.")
    names = [
        f"{group} (beside NumPy)" if group in BESIDE_NUMPY_ALONE else group for group in ratios
    ]
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
