"""ztensor.scipy needs no SciPy, and leaves to it what it lacks."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize

import ztensor as zt
import ztensor.scipy
from support.isolated import output_of
from ztensor._core.record import RECORDS

WITHOUT_SCIPY = """
import sys
sys.modules["scipy"] = None
import ztensor as zt
from ztensor.scipy import linalg, signal, special, stats

print(special.entr(1.0), special.gammaln(2.0), linalg.sqrtm([[4.0]]), signal.convolve([2], [3]))
print(zt.grad(lambda loc: stats.norm(loc).logpdf(3.0))(1.0))
for code in [
    "from ztensor.scipy import optimize", "special.hyp2f1", "special.erf.outer", "linalg.schur",
    "signal.butter", "stats.norm.rvs", "stats.norm(1).rvs", "import ztensor.scipy.sparse",
    "special.erf(1j)",
]:
    try:
        exec(code)
    except (ModuleNotFoundError, TypeError) as error:
        print(error)
"""


def lines_of(script):
    return output_of(script).splitlines()


def test_without_scipy():
    *lines, refusal = lines_of(WITHOUT_SCIPY)
    names = "optimize special.hyp2f1 special.erf.outer linalg.schur signal.butter stats.norm.rvs"
    assert lines == [
        "0.0 0.0 [[2.]] [6]",
        "2.0",
        *(
            f"ztensor leaves scipy.{name} to SciPy, which is not installed"
            for name in [*names.split(), "stats.norm", "sparse"]
        ),
    ]
    assert "complex" in refusal


def test_importing_does_not_import_scipy():
    script = (
        "import sys; from ztensor.scipy import *; print(stats.norm.cdf(0), 'scipy' in sys.modules)"
    )
    assert lines_of(script) == ["0.5 False"]


def test_scipys_submodules_are_imported_through_ours():
    script = """
import ztensor.scipy.optimize
import ztensor.scipy.sparse.linalg as sparse_linalg
from ztensor.scipy.integrate import quad
from ztensor.scipy.linalg.lapack import dpotrf
from ztensor.scipy.signal.windows import hann
from ztensor.scipy.stats.qmc import Sobol
import scipy

print(ztensor.scipy.optimize is scipy.optimize, sparse_linalg is scipy.sparse.linalg)
print(quad is scipy.integrate.quad, Sobol is scipy.stats.qmc.Sobol)
print(ztensor.scipy.stats.__name__, scipy.optimize.__spec__.name)
for code in ["import ztensor.scipy.optimise", "from ztensor.scipy.stats import normal"]:
    try:
        exec(code)
    except ImportError as error:
        print(str(error).partition(" (")[0])
"""
    assert lines_of(script) == [
        "True True",
        "True True",
        "ztensor.scipy.stats scipy.optimize",
        "No module named 'ztensor.scipy.optimise'",
        "cannot import name 'normal' from 'ztensor.scipy.stats'",
    ]


def test_other_submodules_are_scipys():
    from ztensor.scipy import optimize

    assert optimize is scipy.optimize
    assert not hasattr(ztensor.scipy, "optimise")


@pytest.mark.parametrize("name", ztensor.scipy.__all__)
def test_the_examples_hold(name):
    failures, attempts = doctest.testmod(
        getattr(ztensor.scipy, name), extraglobs={"np": np, "zt": zt}
    )
    assert (failures, attempts > 0) == (0, True)


def test_the_manual_names_everything_that_is_no_op():
    page = (Path(__file__).parents[2] / "docs/porting.md").read_text()
    words = set(re.findall(r"\w+", page.partition("## From SciPy")[2]))
    ops = {*zt.__all__, *(name for record in RECORDS for name in record.scipy)}
    for name in ztensor.scipy.__all__:
        assert {*getattr(ztensor.scipy, name).__all__} - words - ops == set()
