"""Hypothesis strategies for arrays and axes, and the comparison of any call with NumPy's."""

import numpy as np
import pytest
from hypothesis import strategies as st

from support import COMPLEX, LAYOUTS, REALS, assert_same, map_arrays
from support.specs.base import Maker

REFUSALS = (ValueError, TypeError, IndexError)

sides = st.sampled_from([1, 2, 3, 0, 1, 2, 3, 5])
shapes = st.lists(sides, max_size=4).map(tuple)
dtypes = st.sampled_from(REALS + COMPLEX)


def _permuted(x):
    return np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0) if x.ndim else x


def _repeated(x):
    return np.broadcast_to(x[:1], x.shape) if x.ndim else x


layouts = st.sampled_from([np.asarray, *LAYOUTS.values(), _permuted, _repeated])


@st.composite
def arrays(draw, shapes=shapes, dtypes=dtypes, low=-9, high=9):
    make = Maker(np.dtype(draw(dtypes)), np.random.default_rng(draw(st.integers(0, 999))))
    return draw(layouts)(np.asarray(make(draw(shapes), low, high)))


def axes_of(rank):
    """One axis, which now and then is out of range."""
    return st.sampled_from([*range(-rank, rank)] * 4 + [rank, -rank - 1])


def several(items):
    return items | st.lists(items, max_size=3).map(tuple)


def native(item):
    return map_arrays(lambda x: np.asarray(x, x.dtype.newbyteorder("=")), item)


def assert_like_numpy(op, reference, *args, ulps=0, **kwargs):
    """Both refuse the call, or both give the same. Returns whether they gave anything."""
    try:
        with np.errstate(all="ignore"):
            want = reference(*args, **kwargs)
    except REFUSALS:
        with pytest.raises(REFUSALS):
            op(*args, **kwargs)
        return False
    assert_same(native(op(*args, **kwargs)), native(want), ulps)
    return True
