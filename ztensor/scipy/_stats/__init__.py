"""The distributions of `ztensor.scipy.stats`."""

from ... import _composites  # see _namespaces.py
