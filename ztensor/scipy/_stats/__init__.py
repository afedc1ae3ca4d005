"""The distributions of `ztensor.scipy.stats`."""
