"""A plugin that skips the tests whose packages are missing: pytest -p support.missing_packages

Some packages get stand-ins, since most tests in the files that import them do not use them.
"""

import os
import sys
from importlib.util import find_spec

import pytest

STOOD_IN_FOR = {
    "gmpy2": [],
    "hypothesis": ["extra", "extra.numpy", "strategies"],
    "mpmath": ["calculus", "calculus.quadrature"],
}
NEEDED_BY_WHOLE_FILES = {"dask", "distributed", "ml_dtypes", "pandas", "xarray"}


class StandIn:
    """Goes along during collection, and skips a test that it decorates or that calls it."""

    def __init__(self, package):
        self.reason = f"needs {package}"

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *args, **kwargs):
        if "PYTEST_CURRENT_TEST" in os.environ:
            pytest.skip(self.reason)
        decorates_a_test = args and getattr(args[0], "__name__", "").startswith("test_")
        return pytest.mark.skip(reason=self.reason)(args[0]) if decorates_a_test else self

    __or__ = __call__

    def __iter__(self):
        return iter(())


for package, modules in STOOD_IN_FOR.items():
    if not find_spec(package):
        names = [package, *(f"{package}.{module}" for module in modules)]
        sys.modules |= dict.fromkeys(names, StandIn(package))


class Module(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            cause = error
            while cause := cause.__cause__:
                if isinstance(cause, ModuleNotFoundError) and cause.name in NEEDED_BY_WHOLE_FILES:
                    pytest.skip(f"needs {cause.name}")
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)
