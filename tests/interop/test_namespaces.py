"""The namespaces that load on first use."""

import pytest

import ztensor as zt
from support.isolated import output_of

NAMESPACES = ("array_api", "nn", "numpy", "scipy", "testing")


def words_of(code):
    return output_of(code).split()


def test_importing_ztensor_loads_none():
    loaded = words_of("import sys, ztensor; print(*sys.modules)")
    assert "ztensor.linalg" in loaded
    assert not {f"ztensor.{name}" for name in NAMESPACES} & set(loaded)


def test_a_star_import_leaves_the_users_numpy():
    assert words_of("import numpy; from ztensor import *; print(numpy.__name__)") == ["numpy"]


@pytest.mark.parametrize("name", NAMESPACES)
def test_each_loads_on_first_use(name):
    assert words_of(f"import ztensor; print(ztensor.{name}.__name__)") == [f"ztensor.{name}"]


@pytest.mark.parametrize(
    "code",
    [
        "print(zt.backward.mse_loss.__name__)",
        "print(*dir(zt.backward))",
        "from ztensor.backward import *; print(*globals())",
        "import pickle; print(pickle.loads(b'cztensor.backward\\nmse_loss\\n.').__name__)",
        "import ztensor._nn.losses; print(*dir(zt.nn))",
    ],
)
def test_each_way_to_a_layer_loads_it(code):
    assert "mse_loss" in words_of(f"import ztensor as zt; {code}")


def test_other_names_are_missing():
    with pytest.raises(AttributeError, match="module 'ztensor' has no attribute 'nump'"):
        _ = zt.nump
    with pytest.raises(AttributeError, match="backward' has no attribute 'mse'"):
        _ = zt.backward.mse
