"""The worst error of each op and derivative against mpmath, beside the peers', as a table.

The cases and their bounds are the test suite's, with more samples. ztensor answers for all of them,
on every instruction set. A peer answers only where dout is 1 and the operands and the result are
normal numbers, so that flushing subnormals is not held against it.
"""

import argparse
import concurrent.futures
import functools
import multiprocessing
import re
import sys
import warnings

import numpy as np

from support import ISAS, using_isa
from support.accuracy import CASES
from support.accuracy.sweep import Case, Difference, Sweep

from .libraries import LIBRARIES, Library

PEERS = ("numpy", "torch", "jax")
DEFAULTS = {"alpha": 1.0, "beta": 1.0}
DTYPES = ("float64", "float32")


@functools.cache
def library(name: str) -> Library:
    return LIBRARIES[name]()


def ordinary_samples(sweep: Sweep) -> np.ndarray:
    info = np.finfo(sweep.dtype)
    values = (y.value if isinstance(y, Difference) else y for y in sweep.exact)
    exact = np.array([complex(y).real if y == y.real else np.nan for y in values])
    sizes = abs(np.array([*sweep.operands, exact]))
    chosen = (sweep.dout == 1) & ((sizes >= info.smallest_normal) & (sizes <= info.max)).all(0)
    if re.search("gamma|betainc|[ik]ve?$", sweep.case.op):  # the peers' time grows with operands
        chosen &= np.all([(x > -1e4) & (x <= 1e8) for x in sweep.operands], axis=0)
    return chosen


def peer_error(name: str, sweep: Sweep, ours: np.ndarray) -> float | None:
    case, peer, chosen = sweep.case, library(name), ordinary_samples(sweep)
    parameters = dict(case.parameters.items() - DEFAULTS.items())
    if not chosen.any() or parameters.keys() - {"n"} or case.order > 1:
        return None
    arrays = [x[chosen] for x in sweep.operands]
    if case.wrt is None:
        function = peer.op(case.op, parameters)
    else:
        function = peer.gradient(case.op, parameters, case.wrt)
        arrays.insert(0, sweep.dout[chosen])
    try:
        result = function and function(*map(peer.array, arrays))
    except (RuntimeError, TypeError, ValueError):  # no such derivative, or other dtypes
        return None
    if result is None:
        return None
    results = ours.copy()
    results[chosen] = peer.to_numpy(result[0] if isinstance(result, tuple) else result)
    return sweep.errors(results)[chosen].max()


def cell(error: float | None) -> str:
    if error is None:
        return "-"
    if error > 1e16:
        return "wrong"
    return f"{error:.1f}" if error < 1000 else re.sub(r"\+0?", "", f"{error:.0e}")


def row(index: int, samples: int) -> tuple[str, bool]:
    case: Case = CASES[index]
    cells, holds = [], True
    for dtype in DTYPES:
        sweep = Sweep(case, dtype, samples, seed=1)
        ours = sweep.run()
        for isa in ISAS:
            with using_isa(isa):
                holds &= np.array_equal(sweep.run(), ours, equal_nan=True)
        error, where = sweep.worst(ours)
        if error > case.bound_for(dtype):
            holds = False
            print(f"{dtype}: {error:.3g} ULP: {where}", file=sys.stderr)
        with warnings.catch_warnings(action="ignore"):
            peers = [peer_error(name, sweep, ours) for name in PEERS]
        cells += [f"**{cell(error)}**", *map(cell, peers)]
    return f"| `{case}` | {' | '.join(cells)} |", holds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the cases")
    parser.add_argument("--samples", type=int, default=20_000)
    options = parser.parse_args()
    indices = [i for i, case in enumerate(CASES) if re.search(options.pattern, str(case))]
    print("| Case |", *(f"{dtype} | SciPy | PyTorch | JAX |" for dtype in DTYPES))
    print("|---" * 9 + "|")
    failures = []
    with concurrent.futures.ProcessPoolExecutor(
        mp_context=multiprocessing.get_context("spawn")
    ) as pool:
        rows = pool.map(functools.partial(row, samples=options.samples), indices)
        for i, (text, holds) in zip(indices, rows, strict=True):
            print(text, flush=True)
            failures += [] if holds else [str(CASES[i])]
    sys.exit(
        f"above the bound, or not the same on every instruction set: {failures}" if failures else 0
    )


if __name__ == "__main__":
    main()
