import functools
import gc
import importlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import ztensor
from support import ISAS, using_isa
from support.isolated import capped_process, watched_process
from support.on_device import OnDevice
from ztensor._compiler.stages import Stage

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "cuda"], default="cpu")
    parser.addoption("--emulated", action="store_true", help="take cuda from build/emulated")


def pytest_configure(config):
    # Or the first test to measure memory would count their loading. test_first_use.py tests that.
    for layer in ("_transforms", "_composites", "_nn", "_compiler", "_interop.numpy_protocols"):
        importlib.import_module(f"ztensor.{layer}")
    if config.getoption("emulated"):
        ztensor.__path__.insert(0, str(Path(__file__).parents[1] / "build" / "emulated"))


def pytest_collection_modifyitems(config, items):
    """Keeps the tests that can run on the device under test."""

    def belongs(item):
        if config.getoption("device") == "cpu":
            return "cuda" not in item.fixturenames
        params = item.callspec.params if hasattr(item, "callspec") else {}
        return "device" in item.fixturenames and params.get("isa", ISAS[0]) == ISAS[0]

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)
    gc.freeze()  # or each collection of garbage would go through all the tests
    # Hypothesis then cannot see what refers to its own generator, and fears for it.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random`")


@pytest.fixture(scope="session")
def device(pytestconfig):
    return pytestconfig.getoption("device")


@pytest.fixture(scope="session")
def cuda(device):
    """For the tests that run only with --device=cuda."""
    return device


@pytest.fixture(scope="session")
def gpu(cuda, pytestconfig):
    if pytestconfig.getoption("emulated"):
        pytest.skip("needs a real GPU")


@pytest.fixture(scope="session")
def emulator(cuda, pytestconfig):
    """The extension module that holds it."""
    if not pytestconfig.getoption("emulated"):
        pytest.skip("needs the emulator")
    return importlib.import_module("ztensor._ztensor_cuda")


@pytest.fixture(scope="session")
def lib(device):
    """The ops, taking and returning NumPy arrays, on the device under test."""
    return ztensor if device == "cpu" else OnDevice()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=ISAS)
def isa(request):
    with using_isa(request.param):
        yield request.param


@pytest.fixture(scope="session")
def on_device(device):
    """zt.tensor, on the device under test."""
    return functools.partial(ztensor.tensor, device=device)


@pytest.fixture(scope="module")
def capped():
    with capped_process() as run:
        yield run


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    with watched_process(tmp_path_factory.mktemp("allocator")) as run:
        yield run


@pytest.fixture
def fallbacks(monkeypatch):
    """Gains an item whenever a stage calls its ops one by one."""
    found, results_for = [], Stage.results_for

    def watched(stage, arguments):
        results = results_for(stage, arguments)
        if results is None:
            found.append(stage)
        return results

    monkeypatch.setattr(Stage, "results_for", watched)
    return found
