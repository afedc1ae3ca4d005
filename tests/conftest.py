import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import ztensor
from support import ISAS, using_isa

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def lib():
    """The ops, taking and returning NumPy arrays, on the device under test."""
    return ztensor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=ISAS)
def isa(request):
    with using_isa(request.param):
        yield request.param
