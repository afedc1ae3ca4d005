"""The extension's shape inference, called directly. test_spec.py compares it with real calls."""

import numpy as np
import pytest

import ztensor as zt
from ztensor import _ztensor


class Abstract(_ztensor.Tracer):
    def __init__(self, shape, dtype="float32"):
        self.shape, self.dtype = shape, np.dtype(dtype)


MATRIX, INTEGER = Abstract((None, 3)), Abstract((), "int64")


def shape_of(op, *operands, **parameters):
    result = _ztensor.infer(op, operands, parameters, Abstract)[0]
    assert isinstance(result, Abstract)
    return result.shape


@pytest.mark.parametrize(
    ("op", "operands", "parameters", "shape"),
    [
        (zt.zeros, (), {"shape": (2, INTEGER)}, (2, None)),
        (zt.zeros, (), {"shape": INTEGER, "device": "cuda"}, (None,)),
        (zt.zeros, (), {"shape": 2**50}, (2**50,)),
        (zt.eye, (), {"n_rows": INTEGER, "n_cols": 2, "k": INTEGER}, (None, 2)),
        (zt.roll, (MATRIX,), {"shift": [1, INTEGER], "axis": (0, 1)}, (None, 3)),
        (zt.backward.tril, (1.0, MATRIX), {"k": INTEGER}, (None, 3)),
        (zt.max, (Abstract((0, 2)),), {"axis": 0, "empty": INTEGER}, (2,)),
        (zt.take, (np.ones((4, 2)),), {"indices": Abstract((None,), "int8"), "axis": 0}, (None, 2)),
        (zt.tile, (2.0,), {"repetitions": INTEGER}, (None,)),
        (zt.add, (1, 2.0), {}, ()),
        (zt.stack, ([1, 2.0],), {}, (2,)),
    ],
)
def test_what_may_be_unknown(op, operands, parameters, shape):
    assert shape_of(op, *operands, **parameters) == shape


@pytest.mark.parametrize(
    ("op", "operands", "name", "value"),
    [
        (zt.sum, (MATRIX,), "axis", INTEGER),
        (zt.sum, (MATRIX,), "axis", (0, INTEGER)),
        (zt.sum, (MATRIX,), "dtype", MATRIX),
        (zt.sum, (MATRIX,), "keepdims", INTEGER),
        (zt.elu, (MATRIX,), "alpha", INTEGER),
        (zt.polygamma, (MATRIX,), "n", INTEGER),
        (zt.tensordot, (MATRIX, MATRIX), "axes", ([0], [INTEGER])),
        (zt.backward.add, (MATRIX, MATRIX, MATRIX), "wrt", INTEGER),
    ],
)
def test_what_must_be_known(op, operands, name, value):
    with pytest.raises(TypeError, match=f"{op.__name__}: {name} must be known without the data"):
        shape_of(op, *operands, **{name: value})


def test_calls_made_meanwhile_are_real():
    class Axis:
        def __index__(self):
            with pytest.raises(ValueError, match="negative"):
                zt.zeros(-(2**63))
            return int(zt.argmax([0, 1]))

    assert shape_of(zt.sum, MATRIX, axis=Axis()) == (None,)


def test_out_is_left_alone():
    out = np.zeros(3, "float32")
    _ztensor.infer(zt.exp, (Abstract((3,)),), {"out": out}, Abstract)
    assert not out.any()


def test_refusals():
    with pytest.raises(TypeError, match="with b it is made of other ops"):
        shape_of(zt.logsumexp, MATRIX, b=MATRIX)
    with pytest.raises(TypeError, match="strings"):
        _ztensor.infer(zt.sum, (MATRIX,), {0: 0}, Abstract)
    with pytest.raises(ValueError, match=r"one number, but has shape \(None,\)"):
        shape_of(zt.max, MATRIX, empty=Abstract((None,)))
    endless = []
    endless += [endless, endless]
    with pytest.raises(ValueError, match="nested"):
        shape_of(zt.exp, endless)
