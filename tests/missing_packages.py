"""A plugin that skips the tests whose packages are missing: pytest -p missing_packages

Hypothesis and mpmath get stand-ins, since most tests in the files that import them do not use them.
"""

import os
import sys
from importlib.util import find_spec
from unittest import mock

import pytest

STOOD_IN_FOR = {
    "hypothesis": ["extra", "extra.numpy", "strategies"],
    "mpmath": [],
}
NEEDED_BY_WHOLE_FILES = {"dask", "gmpy2", "pandas", "xarray"}


def stand_in(package):
    """Goes along with anything while tests are collected, and skips a test that calls it."""
    reason = f"needs {package}"

    class StandIn(mock.MagicMock):
        def __call__(self, *args, **kwargs):
            if "PYTEST_CURRENT_TEST" in os.environ:
                pytest.skip(reason)
            return StandIn()

    return StandIn(given=lambda *args, **kwargs: pytest.mark.skip(reason=reason))


for package, modules in STOOD_IN_FOR.items():
    if not find_spec(package):
        names = [package, *(f"{package}.{module}" for module in modules)]
        sys.modules |= dict.fromkeys(names, stand_in(package))


class Module(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            cause = error.__cause__
            if isinstance(cause, ModuleNotFoundError) and cause.name in NEEDED_BY_WHOLE_FILES:
                pytest.skip(f"needs {cause.name}")
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)
