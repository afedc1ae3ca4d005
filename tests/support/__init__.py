"""Strict comparisons, awkward layouts and switches that the whole suite shares."""

import contextlib
import inspect
import operator
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import ztensor as zt
import ztensor.nn  # so that the records are all there
from ztensor import _ztensor

ISAS = _ztensor.supported_isas()

# `make gpu-report` does without ml_dtypes. Then BFLOAT16 is in none of the groups below.
if find_spec("ml_dtypes"):
    from ml_dtypes import bfloat16, finfo

    BFLOAT16 = np.dtype(bfloat16)
    HALVES = (np.dtype("float16"), BFLOAT16)
else:
    from numpy import finfo

    BFLOAT16 = np.dtype("V2")
    HALVES = (np.dtype("float16"),)
needs_bfloat16 = pytest.mark.skipif(BFLOAT16 not in HALVES, reason="needs ml_dtypes")

FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")
BOOL = (np.dtype(bool),)
INTEGERS = tuple(np.dtype(f"{kind}{size}") for kind in "ui" for size in (1, 2, 4, 8))
FLOATS = (*HALVES, FLOAT32, FLOAT64)
COMPLEX = (np.dtype("complex64"), np.dtype("complex128"))
REALS = BOOL + INTEGERS + FLOATS
INEXACT = FLOATS + COMPLEX


def in_double(x):
    return np.asarray(x, "complex128" if np.iscomplexobj(x) else "float64")


def rounded_like(result, dtype):
    """To an inexact dtype's precision. A real result stays real."""
    is_part = dtype in COMPLEX and not np.iscomplexobj(result)
    return np.asarray(result).astype(finfo(dtype).dtype if is_part else dtype)


class OperandsFirst:
    """An op or a kernel whose operands have names, taking them by position as a spec gives them."""

    def __init__(self, function, names):
        vars(self).update(vars(function), __name__=function.__name__, __doc__=function.__doc__)
        self.function, self.names = function, names
        rest = dict(inspect.signature(function).parameters)
        first = [rest.pop(name) for name in ("dout", *names) if name in rest]
        self.douts = len(first) - len(names)
        self.__signature__ = inspect.Signature(
            [p.replace(kind=p.POSITIONAL_OR_KEYWORD) for p in first]
            + [p.replace(kind=p.KEYWORD_ONLY) for p in rest.values()]
        )

    def __call__(self, *args, **kwargs):
        operands = dict(zip(self.names, args[self.douts :], strict=False))
        return self.function(*args[: self.douts], **operands, **kwargs)

    def __reduce__(self):
        return OperandsFirst, (self.function, self.names)


def operands_first(function):
    record = getattr(function, "_record", None)
    names = record and (record.primal or record).operands
    return OperandsFirst(function, names) if names else function


def lookup(lib, name):
    return operands_first(operator.attrgetter(name)(lib))


def lookup_backward(lib, name):
    return operands_first(getattr(lib.backward, name.rpartition(".")[2], None))


@contextlib.contextmanager
def using_isa(name):
    previous = _ztensor.isa()
    _ztensor.use_isa(name)
    try:
        yield
    finally:
        _ztensor.use_isa(previous)


@contextlib.contextmanager
def using_threads(count):
    previous = zt.get_num_threads()
    zt.set_num_threads(count)
    try:
        yield
    finally:
        zt.set_num_threads(previous)


def lapack_solutions_in(call):
    """The library holds on to np.linalg.solve from its import, so patching that shows nothing."""
    code, calls = inspect.unwrap(np.linalg.solve).__code__, []
    previous = sys.getprofile()
    sys.setprofile(lambda frame, event, _: calls.append(event == "call" and frame.f_code is code))
    try:
        call()
    finally:
        sys.setprofile(previous)
    return sum(calls)


def map_arrays(function, item):
    """`item` with `function` applied to each array in it, however deep."""
    if isinstance(item, dict):
        return {key: map_arrays(function, value) for key, value in item.items()}
    if isinstance(item, list):
        return [map_arrays(function, part) for part in item]
    if isinstance(item, tuple):
        return tuple(map_arrays(function, part) for part in item)
    return function(item) if isinstance(item, np.ndarray | np.generic) else item


def arrays_in(item):
    found = []
    map_arrays(found.append, item)
    return found


def assert_same(got, want, ulps=0):
    """Equal structure, shapes and dtypes, and values within `ulps` of the largest in `want`.

    With `ulps` 0 the values are equal, the signs of zeros too.
    """
    if isinstance(want, list | tuple):
        assert isinstance(got, list | tuple)
        assert len(got) == len(want)
        for got_part, want_part in zip(got, want, strict=True):
            assert_same(got_part, want_part, ulps)
        return
    if want is None:
        assert got is None
        return
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype not in (INEXACT if ulps else FLOATS) or want.size == 0:
        np.testing.assert_array_equal(got, want)
        return
    eps = float(finfo(want.dtype).eps)
    with np.errstate(invalid="ignore"):
        got, want = in_double(got), in_double(want)
    if ulps == 0:
        np.testing.assert_array_equal(got, want)
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
    else:
        largest = np.max(np.abs(want), where=np.isfinite(want), initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=ulps * eps * largest)


def _strided(x):
    room = np.zeros([2 * length for length in x.shape], x.dtype)
    view = room[(*[slice(None, None, 2)] * x.ndim, ...)]
    view[...] = x
    return view


def _reversed(x):
    backwards = (*[slice(None, None, -1)] * x.ndim, ...)
    return x[backwards].copy()[backwards]


def _unaligned(x):
    view = np.zeros(x.nbytes + 1, "uint8")[1:].view(x.dtype).reshape(x.shape)
    view[...] = x
    return view


def _swapped(x):
    return x.copy() if x.dtype == BFLOAT16 else x.astype(x.dtype.newbyteorder())


def _read_only(x):
    return np.broadcast_to(x.copy(), x.shape)


# Each gives an equal array in other memory.
LAYOUTS = {
    "fortran": lambda x: x.copy(order="F"),
    "strided": _strided,
    "reversed": _reversed,
    "unaligned": _unaligned,
    "swapped": _swapped,
    "read-only": _read_only,
}
