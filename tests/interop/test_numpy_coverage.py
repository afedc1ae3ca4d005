"""Each of NumPy's names is answered, or has no gradient to lose, or is in the manual with a reason.

NumPy adds names. Up to the release that this file knows, one that is in no class fails the test. In
a later release it skips the test, which then names it: it still raises on a tracked Tensor.
"""

import functools
import importlib
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import overrides

import ztensor as zt
from ztensor._composites.numpy_queries import WITHOUT_GRADIENT
from ztensor._interop.numpy_protocols import _NUMPY

NEWEST_KNOWN = (2, 4)
VERSION = tuple(map(int, np.__version__.split(".")[:2]))
# The manual has these for the sake of older releases.
REMOVED = {"ndarray.tostring"}
# NumPy 2 keeps these attributes only to say that they are gone.
STUBS = {"itemset", "newbyteorder", "ptp"}
# NumPy lists a function only once its module has been imported.
MODULES = "fft linalg emath polynomial.polynomial lib.stride_tricks strings char lib.recfunctions"


def listed_in_the_manual():
    page = (Path(__file__).parents[2] / "docs/porting.md").read_text()
    table = page.split("### What has no derivative here")[1].split("\n#")[0]
    cells = re.findall(r"^\| (`.*`) \| \w.* \|$", table, re.MULTILINE)
    return set(re.findall(r"[\w.*]+", " ".join(cells)))


def public_overridables():
    """By their public names. For `like=`, NumPy lists a private twin of the same name."""
    importlib.import_module("numpy.lib.recfunctions")
    homes = {"": np} | {
        f"{path}.": functools.reduce(getattr, path.split("."), np) for path in MODULES.split()
    }
    listed = overrides.get_overridable_numpy_array_functions()
    names = {f.__name__ for f in listed}
    found = {}
    for prefix, home in homes.items():
        for name in getattr(home, "__all__", dir(home)):
            item = vars(home).get(name)
            is_overridable = isinstance(item, np.ufunc) or (
                callable(item) and (item in listed or (not prefix and name in names))
            )
            if is_overridable:
                found.setdefault(item, prefix + name)
    return {name: item for item, name in found.items()}


def unanswered():
    functions = {
        name
        for name, item in public_overridables().items()
        if item not in _NUMPY and item not in WITHOUT_GRADIENT
    }
    attributes = {name for name in dir(np.ndarray) if name[0] != "_"} - STUBS
    return functions | {f"ndarray.{name}" for name in attributes if not hasattr(zt.Tensor, name)}


def with_wildcards(names, listed):
    return {
        whole if (whole := name.rpartition(".")[0] + ".*") in listed else name for name in names
    }


def test_the_survey_reaches_every_ufunc_and_every_module():
    found = public_overridables()
    ufuncs = {u for u in overrides.get_overridable_numpy_ufuncs() if vars(np).get(u.__name__) is u}
    assert ufuncs <= {*found.values()}
    assert {"kron", "linalg.cond", "fft.fft", "emath.sqrt", "strings.isalpha"} <= {*found}


def test_what_is_not_answered_is_in_the_manual():
    listed = listed_in_the_manual()
    missing = sorted(with_wildcards(unanswered(), listed) - listed)
    if missing and VERSION > NEWEST_KNOWN:
        pytest.skip(f"NumPy {np.__version__} has new names: {' '.join(missing)}")
    assert missing == []


def test_what_the_manual_lists_is_not_answered():
    listed = listed_in_the_manual()
    stale = listed - with_wildcards(unanswered(), listed) - REMOVED
    if VERSION != NEWEST_KNOWN:  # in which a name may be absent, or not be overridable
        stale &= {*public_overridables(), *(f"ndarray.{name}" for name in dir(np.ndarray))}
    assert stale == set()
