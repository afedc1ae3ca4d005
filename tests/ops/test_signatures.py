"""What each op's row declares about its parameters."""

import inspect

import pytest

import ztensor as zt
from ztensor import _ztensor

OPS = {
    f"{module}.{name}": op
    for module, functions in _ztensor.namespaces.items()
    for name, op in functions.items()
    if isinstance(op, _ztensor.Op)
}


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_every_parameter_after_the_operands_has_a_kind(op):
    names = list(inspect.signature(op).parameters)
    assert list(op._kinds) == names[op._operand_count :]
    assert op._choices.keys() <= op._kinds.keys()
    assert op._is_elementwise == (op._cost > 0) == ("out" in op._kinds)


def test_a_twin_has_the_kinds_of_its_op():
    for twin in (op for name, op in OPS.items() if name.startswith("ztensor.backward.")):
        op = twin._record.primal.op
        assert twin._kinds == op._kinds | {"wrt": "wrt"}
        assert (twin._operand_count, twin._cost) == (op._operand_count + 1, op._cost)


def test_a_name_can_be_of_another_kind_in_another_op():
    assert [op._kinds["n"] for op in (zt.polygamma, zt.matrix_power)] == ["integer", "indices"]
    assert [op._kinds["axis"] for op in (zt.max, zt.argmax)] == ["axes", "axis"]
    assert zt.hardtanh._kinds == {"min": "real", "max": "real", "out": "out"}
    assert zt.clip._kinds == {"out": "out"}


def test_listed_values():
    assert zt.linalg.inv._kinds == {"singular": "choice"}
    assert zt.linalg.inv._choices == {"singular": ("raise", "nan")}
    assert (zt.concat._choices, zt.stack._choices) == ({"axis": (None,)}, {})
