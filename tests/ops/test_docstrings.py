"""Every public name explains itself, and the gradients' formulas are true."""

import copy
import inspect
import pickle
import pydoc
import re

import numpy as np
import pytest

import reference
import ztensor as zt
from ztensor._core.record import RECORDS

ITEMS = reference.public_items()
FORMULAS = {record.name: record.formula for record in RECORDS if record.formula}
OPS = {name: item for name, item in ITEMS.items() if reference.is_op(item)}


def test_the_reference_is_current():
    assert reference.PATH.read_text() == reference.page(), "run `make stubs`"


@pytest.mark.parametrize(
    "module", [zt, zt.backward, zt.fft, zt.linalg, zt.nn, zt.cuda], ids=lambda m: m.__name__
)
def test_every_public_name_is_in_all(module):
    names = [name for name in dir(module) if not name.startswith("_")]
    assert sorted(module.__all__) == [name for name in names if name not in zt._NAMESPACES]


def test_every_public_name_has_a_docstring():
    members = {
        f"{name}.{member_name}": member
        for name, item in ITEMS.items()
        if inspect.isclass(item)
        for member_name, member in reference.members_of(item)
    }
    assert [name for name, item in (ITEMS | members).items() if not item.__doc__] == []


def test_every_op_says_what_it_does_at_size_zero():
    says = re.compile(
        r"[Ee]mpty|No elements|without rows|0 x 0|length (of |may be )?0|0 only|no k|or none"
    )
    assert [name for name, op in OPS.items() if not says.search(op.__doc__)] == []


def test_every_gradient_kernel_says_what_it_computes():
    kernels = {name: getattr(zt.backward, name) for name in zt.backward.__all__}
    assert [name for name, op in kernels.items() if op.__doc__.count("\n\n") < 2] == []


def test_signature_and_help():
    assert str(inspect.signature(zt.softplus)) == "(x, /, beta=1.0, threshold=None, *, out=None)"
    assert str(inspect.signature(zt.backward.det)) == "(dout, x, /, *, wrt=None)"
    for name, item in ITEMS.items():
        if inspect.isroutine(item):
            shown = pydoc.render_doc(item, renderer=pydoc.plaintext)
            # Newer Pythons give each parameter of a long signature a line.
            start = f"{item.__name__}({next(iter(inspect.signature(item).parameters), ')')}"
            assert start in shown.replace("(\n    ", "(", 1).replace("(*operands", "(operands", 1)
            assert inspect.getdoc(item).splitlines()[0] in shown, name
    assert all(map(inspect.isroutine, OPS.values()))


def test_every_function_pickles_by_name():
    for name, item in ITEMS.items():
        if callable(item):
            assert pickle.loads(pickle.dumps(item)) is item, name
            assert copy.deepcopy(item) is item, name


def arguments_for(name, rng):
    """Values by name: on both sides of every kink, and with ties."""
    op = getattr(zt.linalg, name, None) or getattr(zt, name)
    parameters = inspect.signature(op).parameters
    x = np.concatenate([rng.uniform(-7, 7, 40), rng.uniform(-1, 1, 20), [-9, -9, 9, 9, 1, 3, -3]])
    values = {key: rng.permutation(x) for key in ("x", "y", "a", "min", "max")}
    values |= {"condition": x > 0, "n": 2, "dtype": "float32", "correction": 1}
    values |= {"ids": rng.integers(0, 5, len(x)), "num_segments": 6, "shape": (1, -1)}
    values |= {"shift": 2, "source": 0, "destination": 1, "k": 1}
    values |= dict.fromkeys("pq", rng.uniform(0, 1, len(x))) | {"d": 3}
    values["y"][:5] = values["x"][:5]
    if name in ("matmul", "tril", "triu", "moveaxis", "unstack", "stack", *zt.linalg.__all__):
        values |= {key: rng.normal(size=(4, 4)) for key in ("x", "a", "b", "arrays")}
    if "beta" in name or "stdtr" in name:
        values |= {key: rng.uniform(0.5, 6, len(x)) for key in ("a", "b", "df")}
        values |= {"x": values["p"], "t": x}
    if "v" in parameters:
        values |= {"v": rng.uniform(0, 6, len(x)), "x": abs(x)}
    if name == "hardtanh":
        values |= {"min": -2.0, "max": 3.0}
    if name in ("sum", "prod", "mean", "var", "std", "cumulative_sum", "trace"):
        del values["dtype"]
    return op, {key: values.get(key, parameter.default) for key, parameter in parameters.items()}


@pytest.mark.parametrize("name", FORMULAS)
def test_the_formula_is_the_kernels(name, rng):
    op, values = arguments_for(name, rng)
    bound = inspect.BoundArguments(inspect.signature(op), values)
    result = op(*bound.args, **bound.kwargs)
    dout = rng.uniform(1, 2, np.shape(result)).astype(np.asarray(result).dtype)
    dout = tuple(dout) if isinstance(result, list | tuple) else dout
    gradients = getattr(zt.backward, name)(dout, *bound.args, **bound.kwargs)
    gradients = gradients if isinstance(gradients, tuple) else (gradients,)

    scope = vars(zt) | vars(zt.linalg) | values | {"dout": dout, "pi": np.pi}
    with np.errstate(all="ignore"):
        exec(FORMULAS[name], scope)
    written = {
        f"d{key}": got for key, got in zip(values, gradients, strict=False) if f"d{key}" in scope
    }
    assert written
    for key, got in written.items():
        got, want = np.broadcast_arrays(got, scope[key])
        # Outside an op's domain a kernel gives NaN, whatever the formula does.
        inside = np.isfinite(result) if np.shape(result) == got.shape else np.ones(got.shape, bool)
        assert inside.sum() >= 5
        np.testing.assert_allclose(got[inside], want[inside], rtol=1e-9, atol=1e-13, err_msg=key)
