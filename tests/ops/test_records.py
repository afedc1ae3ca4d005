"""Every op has a complete record, one declaration makes a composite, and imports point one way."""

import ast
import inspect
from pathlib import Path

import numpy as np
import pytest

import ztensor as zt
from ztensor import _ztensor
from ztensor._core.record import RECORDS, Primitive, Record
from ztensor._primitives.routines import Routine

PACKAGE = Path(zt.__file__).parent
PUBLIC = ["ztensor", "ztensor.fft", "ztensor.linalg", zt.nn.__name__]
LAYERS = ["_core", "_primitives", "_transforms", "_composites", "_nn", "_compiler", "_interop"]


def gaps_in(record):
    """The rules that the record needs and lacks."""
    is_in_c = isinstance(record.op, _ztensor.Op)
    is_public = record.op.__module__ in PUBLIC and record.name[0] != "_"
    has_gradient = record.vjp is not None and not record.is_composite
    needs = {
        "batch": not record.is_composite,
        "jvp": has_gradient,
        "mask": has_gradient and not record.primal and record.name[0] != "_",
        "vjp": record.kernel is not None and not record.is_composite,
        "key": is_in_c,
    }
    gaps = [name for name, is_needed in needs.items() if is_needed and not getattr(record, name)]
    if is_public and record.kernel:
        if not (record.formula or record.note):
            gaps.append("formula or note")
        if record.is_elementwise and not (record.second_derivatives or record.is_piecewise_linear):
            gaps.append("second_derivatives")
    if is_in_c and record.is_elementwise != record.op._is_elementwise:
        gaps.append("is_elementwise")
    if isinstance(record.op, Primitive) and not (record.infer or record.key):
        gaps.append("infer or key")
    if isinstance(record.op, Routine) and not hasattr(record.op, "_on_cuda"):
        gaps.append("on_cuda")
    return gaps


def test_every_op_has_one_record():
    ops = {op for names in _ztensor.namespaces.values() for op in names.values()}
    listed = [record.op for record in RECORDS]
    assert [op for op in ops if not inspect.isclass(op) and listed.count(op) != 1] == []
    assert all(record.op._record is record for record in RECORDS)


def test_every_record_is_complete():
    assert {
        record.key or record.name: gaps for record in RECORDS if (gaps := gaps_in(record))
    } == {}


def test_a_gap_would_be_seen():
    record = Record(op=zt.exp, name="exp", key="exp", kernel=zt.backward.exp, vjp=zt.backward.exp)
    assert gaps_in(record) == ["batch", "jvp", "mask", "formula or note", "is_elementwise"]


def test_no_two_records_share_a_key_or_a_numpy_name():
    for field in (lambda r: [r.key] * bool(r.key), lambda r: r.numpy, lambda r: r.scipy):
        found = [item for record in RECORDS for item in field(record)]
        assert len(found) == len(set(found))


def modules_imported_by(path, node):
    package = path.parent.relative_to(PACKAGE).parts
    base = [*package[: len(package) - node.level + 1], *filter(None, [node.module])]
    return [".".join([*base, alias.name]).split(".")[0] for alias in node.names]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way_and_none_is_inside_a_function(layer):
    above = set(LAYERS[LAYERS.index(layer) + 1 :])
    for path in (PACKAGE / layer).glob("*.py"):
        tree = ast.parse(path.read_text())
        imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
        assert all(node in tree.body for node in imports), path
        for node in imports:
            if isinstance(node, ast.ImportFrom) and node.level:
                assert above.isdisjoint(modules_imported_by(path, node)), path


# The generic tests put vecdot through all that any op is. These are what a composite adds.


def test_a_composite_reads_operands_as_an_op_does():
    assert zt.vecdot([1, 2], (3.0, 4.0)) == 11
    assert type(zt.vecdot(np.ones(2), np.ones(2))) is np.float64
    assert type(zt.vecdot(zt.tensor([1.0]), [2.0])) is zt.Tensor
    assert zt.vecdot(zt.Spec((None, 3), "float32"), np.ones(3, "int8")) == zt.Spec(
        (None,), "float32"
    )
    assert zt.backward.vecdot(2.0, [1, 2], [3.0, 4.0])[0] is None
    assert zt.backward.vecdot(2.0, [1, 2], [3.0, 4.0], wrt=1).tolist() == [2, 4]
    assert zt.linalg.vecdot is zt.vecdot


def test_a_composite_saves_a_copy_of_the_callers_array():
    def f(w):
        y = zt.vecdot(w, b := np.array([1.0, 2.0]))
        b[:] = 100
        return y

    assert zt.grad(f)(np.ones(2)).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: zt.vecdot(np.ones(2)), TypeError, "vecdot: missing"),
        (lambda: zt.vecdot(np.ones((2, 3)), np.ones((4, 3))), ValueError, "vecdot: multiply"),
        (lambda: zt.vecdot([1.0], [1.0], axis=3), np.exceptions.AxisError, "vecdot: "),
        (lambda: zt.vecdot("ab", [1.0]), TypeError, "vecdot: x1 must be made of numbers"),
        (lambda: zt.backward.vecdot(1.0, [1.0], [1.0], wrt=2), ValueError, "backward.vecdot: wrt"),
        (lambda: zt.backward.vecdot([1.0, 2], [1.0], [1.0]), ValueError, "backward.vecdot: "),
    ],
)
def test_a_composite_names_itself_in_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
