"""What this copy of the library was built with and runs on."""

import numpy as np

from . import _ztensor


def show_config() -> None:
    """Prints the version, the instruction set in use and the thread count."""
    settings = {
        "ztensor": _ztensor.version,
        "instruction set": f"{_ztensor.isa()} (of {', '.join(_ztensor.supported_isas())})",
        "threads": _ztensor.get_num_threads(),
        "compiler": _ztensor.compiler,
        "numpy": np.__version__,
    }
    for name, value in settings.items():
        print(f"{name:<16}{value}")
