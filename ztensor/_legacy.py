"""Keeps the pickles of release 0.1.0 loading. They name private modules that have since moved."""

import sys

for _old, _new in {
    "_array_like": "_core.array",
    "_autodiff.custom": "_transforms.custom",
    "_autodiff.frugal": "_core.saving",
    "_autodiff.graph": "_core.tracking",
    "_autodiff.transforms": "_transforms.gradients",
    "_indexing": "_primitives.indexing",
    "_static.program": "_compiler.program",
    "_static.steps": "_compiler.graph",
    "_static.tracing": "_compiler.tracing",
    "_tensor": "_core.tensor",
}.items():
    sys.modules[f"ztensor.{_old}"] = sys.modules[f"ztensor.{_new}"]
