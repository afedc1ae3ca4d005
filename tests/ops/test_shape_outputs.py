"""What only a C caller can give the shape and indexing ops: outputs in any layout, or on inputs."""

import ctypes
from ctypes import POINTER, c_int, c_int64, c_void_p, pointer

import numpy as np
import pytest

import ztensor as zt
from support import LAYOUTS, assert_same
from ztensor import _ztensor

library = ctypes.CDLL(_ztensor.__file__)
DTYPES = {"int64": 8, "float64": 12}
ERROR_VALUE, ERROR_INDEX = 1, 8


class View(ctypes.Structure):
    _fields_ = (
        *[("data", c_void_p), ("dtype", c_int), ("rank", c_int)],
        *[(name, POINTER(c_int64)) for name in ("shape", "strides")],
        *[("flags", c_int), ("device", c_int)],
    )


class Integers(ctypes.Structure):
    _fields_ = (("values", POINTER(c_int64)), ("count", c_int))


def longs(*values):
    return (c_int64 * len(values))(*values)


def views(*arrays):
    def view(x):
        layout = longs(*x.shape), longs(*x.strides)
        return View(x.ctypes.data, DTYPES[x.dtype.name], x.ndim, *layout, not x.dtype.isnative, 0)

    return (View * len(arrays))(*map(view, arrays))


def integers(*values):
    return Integers(longs(*values) if values else None, len(values))


IDS = np.array([2, 0, 2, 3])
FOUR, ONE = c_int64(4), c_int64(1)


def segment_backward(op, name):
    return (
        lambda x, out: library.zt_segment_backward(op, *map(views, (x, x, IDS)), FOUR, views(out)),
        lambda x: getattr(zt.backward, name)(x, x, IDS, 4),
    )


# From a 4 x 4 matrix to another: the C call, and the same from Python.
CALLS = {
    "stack": (lambda x, out: library.zt_stack(views(*x), FOUR, ONE, views(out)), np.transpose),
    "unstack": (lambda x, out: library.zt_unstack(views(x), ONE, views(*out)), np.transpose),
    "roll": (
        lambda x, out: library.zt_roll(views(x), integers(1), integers(0, 1), views(out)),
        lambda x: zt.roll(x, 1, (0, 1)),
    ),
    "flat roll": (
        lambda x, out: library.zt_roll(views(x), integers(5), integers(), views(out)),
        lambda x: zt.roll(x, 5),
    ),
    "tile": (
        lambda x, out: library.zt_tiling(views(x[:2, 2:]), integers(2, 2), views(out)),
        lambda x: zt.tile(x[:2, 2:], (2, 2)),
    ),
    "triu": (
        lambda x, out: library.zt_triangle(1, views(x.T), ONE, views(out)),
        lambda x: zt.triu(x.T, k=1),
    ),
    "trace backward": (
        lambda x, out: library.zt_trace_backward(views(x[3, 3, ...]), ONE, views(out)),
        lambda x: zt.backward.trace(x[3, 3], x, offset=1),
    ),
    "take": (
        lambda x, out: library.zt_take(views(x), views(IDS), pointer(ONE), views(out)),
        lambda x: zt.take(x, IDS, 1),
    ),
    "take backward": (
        lambda x, out: library.zt_take_backward(views(x), views(IDS), pointer(ONE), views(out)),
        lambda x: zt.backward.take(x, x, IDS, 1),
    ),
    "segment_max": (
        lambda x, out: library.zt_segment(2, views(x), views(IDS), FOUR, None, views(out)),
        lambda x: zt.segment_max(x, IDS, 4),
    ),
    "segment_sum backward": segment_backward(0, "segment_sum"),
    "segment_min backward": segment_backward(3, "segment_min"),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_output_may_have_any_layout_or_be_the_input(name, rng):
    call, reference = CALLS[name]
    x = rng.random((4, 4))
    want = reference(x).copy()
    writable = [lay_out(0 * x) for key, lay_out in LAYOUTS.items() if key != "read-only"]
    for out in [*writable, x]:
        assert call(x, out) == 0
        assert_same(out.astype("float64"), want)


def test_nonzero_may_write_over_its_operand():
    x = np.array([[0, 7, 7], [7, 0, 0]])
    assert library.zt_nonzero(views(x), views(x[0, ::-1], x[1])) == 0
    assert x.tolist() == [[1, 0, 0], [1, 2, 0]]


def test_a_refused_call_writes_nothing():
    x, out = np.arange(4), np.full(4, 9)
    assert library.zt_nonzero(views(x), views(out)) == ERROR_VALUE
    assert library.zt_take(views(x[:3]), views(IDS), None, views(out)) == ERROR_INDEX
    assert out.tolist() == [9] * 4
