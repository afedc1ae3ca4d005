"""Holds every op and first derivative to its bound, on every instruction set."""

import os

import pytest

from support import ISAS, assert_same, using_isa
from support.accuracy import CASES
from support.accuracy.sweep import Sweep

SAMPLES = int(os.environ.get("ACCURACY_SAMPLES", "1000"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_error_is_within_the_bound(case, dtype):
    sweep = Sweep(case, dtype, SAMPLES)
    results = sweep.run()
    error, where = sweep.worst(results)
    print(f"{error:.3g} ULP: {where}")
    assert error <= case.bound_for(dtype), where
    for isa in ISAS:
        with using_isa(isa):
            assert_same(sweep.run(), results)
