"""Ops on Specs give and refuse what they would for arrays."""

import functools
import pickle

import numpy as np
import pytest

import ztensor as zt
from support import BFLOAT16, COMPLEX, REALS, arrays_in, lookup, lookup_backward, map_arrays
from support.drawing import REFUSALS
from support.specs import SPECS
from support.specs.base import Maker
from support.tracing import assert_describes, exact, specs_in, vague

WITH_OPERANDS = [spec for spec in SPECS if next(iter(spec.calls(Maker(spec.dtypes[-1]))))[0]]
each_op = pytest.mark.parametrize("spec", WITH_OPERANDS, ids=str)
LENGTHS_FROM_DATA = {lookup(zt, spec.name) for spec in SPECS if spec.has_lengths_from_data}
# What Specs cannot show, since it is in the values.
IN_THE_DATA = r"out of (range|bounds)|singular|positive definite|negative|does not fit"


def f32(*shape):
    return zt.Spec(shape, "float32")


def outcome(op, operands, parameters):
    try:
        return op(*operands, **parameters)
    except (*REFUSALS, OverflowError) as error:
        return error


def with_gradient(spec, operands, parameters):
    """The op's call and, if that is accepted, its kernel's."""
    op, kernel = lookup(zt, spec.name), lookup_backward(zt, spec.name)
    yield op, operands
    result = outcome(op, operands, parameters)
    if kernel and not isinstance(result, Exception):
        yield kernel, (map_arrays(np.ones_like, result), *operands)


def check_exact(op, operands, parameters):
    want = outcome(op, operands, parameters)
    got = outcome(op, *map_arrays(exact, (operands, parameters)))
    if isinstance(got, Exception):
        if type(want) is IndexError and type(got) is not IndexError:
            # The call has two faults, and only arrays show the bad index. Mend that one.
            want = outcome(op, *map_arrays(np.zeros_like, (operands, parameters)))
        assert (type(got), str(got)) == (type(want), str(want))
    elif isinstance(want, Exception):
        with pytest.raises(type(want), match=IN_THE_DATA):
            raise want
    elif op in LENGTHS_FROM_DATA:
        assert_describes(got, want)
    else:
        assert specs_in(got) == [exact(y) for y in arrays_in(want)]
    return want


def check_vague(op, operands, parameters, want, rng):
    def blurred(x, share):
        return zt.Spec([None if rng.random() < share else n for n in x.shape], x.dtype)

    for share in (0.4, 1):
        got = outcome(
            op, *map_arrays(functools.partial(blurred, share=share), (operands, parameters))
        )
        if isinstance(got, Exception):
            assert isinstance(want, Exception) or str(got).endswith(("give num", "give axis")), got
        elif not isinstance(want, Exception):
            assert_describes(got, want)


@each_op
@pytest.mark.filterwarnings("ignore:qr.*does not determine")  # the phase of an added column
def test_agrees_with_the_real_call_in_every_dtype(spec):
    for dtype in REALS + COMPLEX:
        calls = list(spec.calls(Maker(dtype)))
        for operands, parameters in calls if dtype == "float32" else calls[2::7]:
            for op, arguments in with_gradient(spec, operands, parameters):
                check_exact(op, arguments, parameters)


@each_op
def test_reads_no_data_of_large_arrays(spec):
    for operands, parameters in spec.large_calls(Maker(np.dtype("float64"))):
        for op, arguments in with_gradient(spec, operands, parameters):
            check_exact(op, arguments, parameters)


@each_op
@pytest.mark.filterwarnings("ignore:.*the matrix does not determine")  # one that is all ones
def test_agrees_on_wrong_shapes_and_on_unknown_lengths(spec, rng):
    def spoiled(x):
        shape = [n if rng.random() < 0.75 else rng.integers(4) for n in x.shape]
        rank = rng.choice([0, 0, 0, 0, 1, -1])
        return np.ones([2] * rank + shape[-min(rank, 0) :], x.dtype)

    dtype = np.dtype("float64" if "float64" in spec.dtypes else "int16")
    for operands, parameters in spec.calls(Maker(dtype)):
        for op, arguments in with_gradient(spec, operands, parameters):
            # Only the data could say whether another dout fits such a result.
            is_open = spec.has_lengths_from_data and op not in LENGTHS_FROM_DATA
            for change in (np.asarray,) if is_open else (np.asarray, spoiled, spoiled):
                call = map_arrays(change, (arguments, parameters))
                check_vague(op, *call, check_exact(op, *call), rng)


@pytest.mark.parametrize(
    ("got", "shape"),
    [
        (f32(None) + f32(0), (0,)),
        (f32(None) + f32(1), (None,)),
        (f32(None, 1) * f32(None, 5, None), (None, 5, None)),
        (zt.matrix_power(f32(None, 4, 4), -3), (None, 4, 4)),
        (zt.matrix_power(f32(None, 4), zt.Spec((None,), "int8")), (None, 4, 4)),
        (f32(None, None) @ f32(3, 0), (None, 0)),
        (zt.max(f32(None, 2), 0), (2,)),
        (zt.concat([f32(None, None), f32(2, 3)]), (None, 3)),
        (zt.stack([f32(None, 1), f32(2, None)], 1), (2, 2, 1)),
        (f32(None, 0).ravel(), (0,)),
        (f32(None, 6).reshape(-1, 2, 3), (None, 2, 3)),
        (zt.tile(f32(None, None), (0, 2)), (0, None)),
        (zt.linalg.solve(f32(None, None), f32(4)), (4,)),
        (zt.unstack(f32(None, 2), num=3)[2], (2,)),
        (f32(None, 5)[3, None, 1:], (1, 4)),
        (f32(None, 5)[1:, ..., -1], (None,)),
        (f32(None, None, 2)[[0, 1, 7], zt.Spec(3, "int32")], (3, 2)),
        (f32(4, 2)[zt.Spec(4, bool)], (None, 2)),
        (np.diff(np.vstack([f32(None, 3), np.ones(3, "float32")])), (None, 2)),
        (np.ones((2, 1), "float32") - f32(None), (2, None)),
        (zt.tensor([1, 2], "float32") * f32(None, 1), (None, 2)),
        (zt.arange(zt.Spec((), int), dtype="float32"), (None,)),
        (zt.arange(0.5, 9, f32(), dtype="float32"), (None,)),
        (zt.full_like(f32(None, 2), [1, 2], device="cuda"), (None, 2)),
        (zt.ones((zt.Spec((), int), 2), dtype="float32"), (None, 2)),
        (zt.grad(lambda x: zt.sum(zt.tanh(x + 1) @ x.T))(f32(None, 3)), (None, 3)),
    ],
    ids=str,
)
def test_unknown_is_any_length(got, shape):
    assert got == f32(*shape)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: f32(None, 3) + f32(0), ValueError, r"\(None, 3\) and y of shape \(0,\)"),
        (lambda: zt.unstack(f32(None, 2)), ValueError, "unknown length; give num"),
        (lambda: zt.squeeze(f32(None, 1)), ValueError, "give axis"),
        (lambda: zt.max(f32(None, 0)), ValueError, "empty="),
        (lambda: zt.matrix_power(f32(None, 0, 6), 2), np.linalg.LinAlgError, "square"),
        (lambda: f32(None, 4).reshape(6), ValueError, "never make"),
        (lambda: zt.take(f32(None, 3), [3], axis=1), IndexError, "3"),
        (lambda: zt.take(f32(None, 0), zt.Spec(2, int), axis=1), IndexError, "range for 0"),
        (lambda: f32(None, 3)[0, 3], IndexError, "out of bounds"),
        (lambda: f32(None)[0, 0], IndexError, "too many"),
        (lambda: f32(None)[::0], ValueError, "step"),
        (lambda: zt.Spec(None, "int8"), TypeError, "rank"),
        (lambda: zt.Spec((None,), "int8") + 300, OverflowError, "too large"),
        (lambda: zt.sum(f32(2), zt.Spec((), int)), TypeError, "axis must be known"),
        (lambda: zt.exp(f32(2), out=np.ones(2)), TypeError, "out="),
        (lambda: zt.exp(np.ones(2), out=f32(2)), TypeError, "out="),
        (lambda: zt.ones_like(f32(2), device="tpu"), ValueError, "device"),
        (lambda: np.asarray(f32(2)), TypeError, "needs data"),
        (lambda: np.spacing(f32(2)), TypeError, "spacing.* needs data, and a Spec has none"),
        (lambda: bool(f32(1) > 0), TypeError, "needs data"),
        (lambda: len(f32(None)), TypeError, "unknown length"),
        (lambda: f32(-1), ValueError, "an unknown one is None"),
        (lambda: f32(2.0), TypeError, "integer"),
        (lambda: f32(*[1] * 33), ValueError, "32"),
        (lambda: f32(None, 2**40, 2**40), ValueError, "limit"),
        (lambda: zt.Spec((2,), "U3"), TypeError, "dtype"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_an_array_too_large_for_memory_costs_nothing():
    x = f32(10**5, 10**5, 10**5)
    assert zt.linalg.inv(zt.softmax(x) @ x) == x


def test_real_calls_take_the_unknown_length_for_a_negative_one():
    with pytest.raises(ValueError, match="negative"):
        zt.zeros(-(2**63))


def test_a_spec_is_a_value():
    spec = zt.Spec([None, np.int8(3)], ">f4")
    assert (spec.shape, spec.dtype, spec.ndim, spec.size) == ((None, 3), np.float32, 2, None)
    assert (f32(None, 0).size, f32(2, 3).size, len(f32(2, None))) == (0, 6, 2)
    assert {spec, f32(None, 3), pickle.loads(pickle.dumps(spec))} == {
        vague(np.ones((1, 1), "f4")) + f32(3)
    }
    assert spec != f32(1, 3)
    assert eval(repr(spec), vars(zt)) == spec
    assert zt.Spec(2, "bfloat16").dtype == BFLOAT16
    with pytest.raises(AttributeError):
        spec.shape = (1, 3)
