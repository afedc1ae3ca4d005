"""What every op must do, run from its spec."""

import operator

import numpy as np
import pytest

import ztensor as zt
from support import (
    FLOAT32,
    FLOAT64,
    FLOATS,
    HALVES,
    ISAS,
    LAYOUTS,
    arrays_in,
    assert_same,
    lookup,
    lookup_backward,
    map_arrays,
    using_isa,
    using_threads,
)
from support.specs import SPECS
from support.specs.base import ElementwiseSpec, Maker

ELEMENTWISE = [spec for spec in SPECS if isinstance(spec, ElementwiseSpec)]
DIFFERENTIABLE = [spec for spec in SPECS if lookup_backward(zt, spec.name)]


def each(specs):
    return pytest.mark.parametrize("spec", specs, ids=str)


def main_dtypes(spec):
    return [dtype for dtype in spec.dtypes if dtype in (FLOAT32, FLOAT64, "int16")]


def random_like(result):
    make = Maker(FLOAT64)
    return map_arrays(lambda part: make(part.shape, 0.5, 2).astype(part.dtype), result)


def outcome(lib, spec, operands, parameters, lay_out=np.asarray):
    """The op's result and its gradients, with every array that goes in laid out anew."""
    operands, parameters = map_arrays(lay_out, (operands, parameters))
    result = lookup(lib, spec.name)(*operands, **parameters)
    backward = lookup_backward(lib, spec.name)
    if not backward:
        return result
    dout = map_arrays(lay_out, random_like(result))
    return result, backward(dout, *operands, **parameters)


def test_every_op_has_a_spec():
    def ops_in(module):
        found = (getattr(module, name) for name in module.__all__)
        return {op for op in found if hasattr(op, "_record")}

    assert ops_in(zt) | ops_in(zt.fft) | ops_in(zt.linalg) | ops_in(zt.nn) == {
        operator.attrgetter(spec.name)(zt) for spec in SPECS
    }


@each(SPECS)
def test_agrees_with_the_reference_in_every_dtype(lib, device, spec):
    for dtype in spec.dtypes:
        for operands, parameters in spec.calls(Maker(dtype)):
            before = map_arrays(np.copy, operands)
            with np.errstate(all="ignore"):
                want = spec.reference(*operands, **parameters)
            got = lookup(lib, spec.name)(*operands, **parameters)
            assert_same(got, want, min(spec.ulps, 16) if dtype in HALVES else spec.ulps_on(device))
            assert_same(operands, before)


@each(SPECS)
def test_has_a_call_with_an_empty_array(spec):
    calls = spec.calls(Maker(spec.dtypes[-1]))
    with np.errstate(all="ignore"):
        arrays = arrays_in([(args, spec.reference(*args, **kwargs)) for args, kwargs in calls])
    assert any(array.size == 0 for array in arrays)


@each(SPECS)
def test_layout_makes_no_difference(lib, spec):
    for dtype in main_dtypes(spec):
        for operands, parameters in spec.calls(Maker(dtype)):
            want = outcome(lib, spec, operands, parameters)
            broadcasts = len({x.shape for x in arrays_in(operands)}) > 1  # so a gradient is a sum
            ulps = 0 if spec.layout_exact and not broadcasts else max(spec.ulps, 2)
            for lay_out in LAYOUTS.values():
                got = outcome(
                    lib, spec, operands, parameters, lambda x, f=lay_out: f(np.asarray(x))
                )
                assert_same(
                    map_arrays(lambda x: x.astype(x.dtype.newbyteorder("=")), got), want, ulps
                )


@each(SPECS)
def test_instruction_sets_give_the_same_bits(spec):
    for dtype in main_dtypes(spec):
        for operands, parameters in spec.calls(Maker(dtype)):
            want = outcome(zt, spec, operands, parameters)
            for isa in ISAS:
                with using_isa(isa):
                    assert_same(outcome(zt, spec, operands, parameters), want)


@each(SPECS)
def test_large_calls_give_the_same_bits_on_any_number_of_threads(lib, device, spec, pytestconfig):
    if pytestconfig.getoption("emulated") and not spec.emulates_large_calls:
        pytest.skip("needs a real GPU")
    for dtype in main_dtypes(spec)[-2:]:
        for operands, parameters in spec.large_calls(Maker(dtype)):
            with np.errstate(all="ignore"):
                reference = spec.reference(*operands, **parameters)
            assert_same(lookup(lib, spec.name)(*operands, **parameters), reference, spec.ulps)
            with using_threads(1):
                want = outcome(lib, spec, operands, parameters)
            for threads in (2, 5) if device == "cpu" else (2,):
                with using_threads(threads):
                    got = outcome(lib, spec, operands, parameters)
                assert [x.tobytes() for x in arrays_in(got)] == [
                    x.tobytes() for x in arrays_in(want)
                ]


@each(ELEMENTWISE)
def test_position_and_neighbours_make_no_difference(lib, spec, isa):
    for dtype in main_dtypes(spec):
        operands = [Maker(dtype)((70,), *domain) for domain in spec.domains]
        if dtype in FLOATS:
            for i, x in enumerate(operands):
                x[5 + i :: 11] = [np.nan, np.inf, -np.inf, 0, 1e-40, -1e30]
        ops = [lookup(lib, spec.name)]
        if backward := lookup_backward(lib, spec.name):
            ops.append(lambda *xs, f=backward, **kw: f(xs[0], *xs, **kw))
        for op in ops:
            whole = op(*operands, **spec.variants[0])
            for length in (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 65):
                part = slice(length % 6, length % 6 + length)
                got = op(*(x[part] for x in operands), **spec.variants[0])
                assert_same(got, map_arrays(lambda y, part=part: y[part], whole))


@each(ELEMENTWISE)
def test_out_may_overlap_an_operand(spec):
    op, make = lookup(zt, spec.name), Maker(spec.dtypes[-1])
    for shift in (0, 1, 40):
        room, *others = [make((140,), *domain) for domain in spec.domains]
        operands = [room[:100], *(x[:100] for x in others)]
        want = op(*operands, **spec.variants[0]).astype(room.dtype)
        out = room[shift : shift + 100]
        assert op(*operands, **spec.variants[0], out=out) is out
        assert_same(out, want)


def gradients_of(lib, spec, dout, operands, parameters):
    gradients = lookup_backward(lib, spec.name)(dout, *operands, **parameters)
    return gradients if isinstance(gradients, tuple) else (gradients,)


@each(DIFFERENTIABLE)
def test_gradients_have_their_operands_shapes_and_dtypes(lib, spec):
    backward = lookup_backward(lib, spec.name)
    for dtype in set(spec.dtypes) & {*FLOATS, np.dtype("int16")}:
        for operands, parameters in spec.calls(Maker(dtype)):
            result = lookup(lib, spec.name)(*operands, **parameters)
            dout = random_like(result)
            gradients = gradients_of(lib, spec, dout, operands, parameters)
            is_empty = all(part.size == 0 for part in arrays_in(result))
            for i, (operand, gradient) in enumerate(zip(operands, gradients, strict=False)):
                zeros = map_arrays(
                    lambda x: np.zeros_like(x) if x.dtype in FLOATS else None, operand
                )
                if arrays_in(operand):
                    assert_same(
                        gradient if is_empty else map_arrays(np.zeros_like, gradient), zeros
                    )
                assert_same(backward(dout, *operands, **parameters, wrt=i), gradient)


def check_slope(op, operands, parameters, dout, i, gradient, step=1e-6):
    """Holds operand i's gradient to a central difference along a random direction."""
    direction = np.random.default_rng(i).normal(size=sum(x.size for x in arrays_in(operands[i])))

    def objective(amount):
        steps = iter(amount * direction)
        moved = map_arrays(
            lambda x: x + np.fromiter(steps, float, x.size).reshape(x.shape), operands[i]
        )
        result = op(*operands[:i], moved, *operands[i + 1 :], **parameters)
        parts = zip(arrays_in(result), arrays_in(dout), strict=True)
        doubles = [(y, w) for y, w in parts if y.dtype in (FLOAT64, complex)]
        return [np.where(np.isfinite(y), (y * w).real, 0) for y, w in doubles]

    pairs = list(zip(objective(step), objective(-step), strict=True))
    slope = sum(np.sum(above - below) for above, below in pairs) / (2 * step)
    terms = np.concatenate([np.ravel(part) for part in arrays_in(gradient)]) * direction
    noise = 1e-8 * sum(np.sum(abs(above)) for above, _ in pairs)
    assert abs(terms.sum() - slope) <= 1e-6 * abs(terms).sum() + noise


@each(DIFFERENTIABLE)
def test_gradients_match_finite_differences(lib, spec):
    op = lookup(lib, spec.name)
    for operands, parameters in spec.calls(Maker(FLOAT64)):
        dout = random_like(op(*operands, **parameters))
        for i, gradient in enumerate(gradients_of(lib, spec, dout, operands, parameters)):
            if any(x.dtype == FLOAT64 for x in arrays_in(gradient)):
                check_slope(op, operands, parameters, dout, i, gradient)


@each([spec for spec in DIFFERENTIABLE if spec in ELEMENTWISE])
def test_zero_dout_gives_zero_gradients_at_any_operand(lib, spec):
    for dtype in (FLOAT32, FLOAT64):
        special = np.array([np.nan, np.inf, -np.inf, 0, 1, -1, -2.5], dtype)
        operands = np.meshgrid(*[special] * len(spec.domains))
        zeros = np.zeros_like(operands[0])
        for gradient in gradients_of(lib, spec, zeros, operands, spec.variants[0]):
            assert_same(gradient, zeros)
