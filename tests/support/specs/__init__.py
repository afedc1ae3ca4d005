"""One spec an op, from which the generic tests run. Each module here has a list called SPECS."""

import importlib
import pkgutil

SPECS = [
    spec
    for module in pkgutil.iter_modules(__path__)
    if module.name != "base"
    for spec in importlib.import_module(f"{__name__}.{module.name}").SPECS
]
