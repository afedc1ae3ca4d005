"""Specs of real arrays, and a Program's comparison with the function that it was traced from."""

import numpy as np

import ztensor as zt
from support import arrays_in, assert_same, map_arrays


def exact(x):
    return zt.Spec(x.shape, x.dtype)


def vague(x):
    """Every length is unknown."""
    return zt.Spec((None,) * x.ndim, x.dtype)


def specs_in(item):
    if isinstance(item, list | tuple):
        return [spec for part in item for spec in specs_in(part)]
    assert item is None or isinstance(item, zt.Spec)
    return [] if item is None else [item]


def assert_describes(specs, results):
    pairs = list(zip(specs_in(specs), arrays_in(results), strict=True))
    for spec, y in pairs:
        assert (spec.ndim, spec.dtype) == (y.ndim, y.dtype.newbyteorder("="))
        assert all(n in (None, length) for n, length in zip(spec.shape, y.shape, strict=True))


def assert_same_bits(got, want):
    assert_same(got, want)
    assert [np.ndim(y) == 0 for y in arrays_in(got)] == [
        isinstance(y, np.generic) for y in arrays_in(got)
    ]


def assert_like_eager(f, *args, spec_of=vague):
    """Returns the Program."""
    program = zt.program(f, *map_arrays(spec_of, args))
    want = f(*args)
    assert_same_bits(program(*args), want)
    assert_describes(program.outputs, want)
    return program


def chains_in(program):
    return str(program).count("fused")


def eagerly(f):
    return f


def as_program(f, spec_of=vague):
    """f by way of a Program, which is traced anew for each call."""

    def call(*args):
        args = [np.asarray(x) if isinstance(x, float) else x for x in args]
        return zt.program(f, *map_arrays(spec_of, args))(*args)

    return call


def as_exact_program(f):
    return as_program(f, exact)
