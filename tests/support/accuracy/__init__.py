"""Sweeps against mpmath. Each module here has a list called CASES."""

import importlib
import pkgutil

CASES = [
    case
    for module in pkgutil.iter_modules(__path__)
    if module.name != "sweep"
    for case in importlib.import_module(f"{__name__}.{module.name}").CASES
]
