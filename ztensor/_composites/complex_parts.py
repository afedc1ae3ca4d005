"""The angle, the modulus and the sign of complex numbers, which are not holomorphic."""

from typing import Any

import numpy as np

from .. import _ops as zt
from .. import backward
from .._primitives.derivatives import from_parts
from .composite import complex_version, composite


@composite(
    "ztensor",
    numpy=(np.angle,),
    note="It is 1j * dout / conj(x) for a complex x other than 0, and else 0.",
)
def angle(x: Any, /, deg: bool = False) -> Any:
    """The angle of x in [-pi, pi], or with `deg` in degrees. An empty x gives an empty result.

    >>> zt.angle([1j, -1, complex(-1, -0.0)], deg=True)
    array([  90.,  180., -180.])
    """
    radians = zt.atan2(zt.imag(x), zt.real(x))
    return radians * (180 / np.pi) if deg else radians


@complex_version(zt.abs)
def _abs(z: Any, /) -> Any:
    """It has the bits of the complex kernel, and the derivatives of a cone at 0."""
    return zt.hypot(zt.real(z), zt.imag(z))


@complex_version(zt.sign)
def _sign(z: Any, /) -> Any:
    """z / |z| is the gradient of |z|, whose kernel has the limits at 0 and at infinity."""
    return from_parts(*backward.hypot(1.0, zt.real(z), zt.imag(z)))
