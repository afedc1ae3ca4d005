"""For every op and gradient kernel: forward mode against reverse mode, and vmap against a loop."""

import itertools

import numpy as np
import pytest

import ztensor as zt
from support import (
    FLOAT32,
    FLOAT64,
    FLOATS,
    INEXACT,
    arrays_in,
    assert_same,
    in_double,
    lookup,
    lookup_backward,
    map_arrays,
)
from support.specs import SPECS
from support.specs.base import Maker
from support.tracing import assert_describes, assert_like_eager, exact, vague
from ztensor._transforms.vmap import Batch

DIFFERENTIABLE = [spec for spec in SPECS if lookup_backward(zt, spec.name)]
# Under vmap, bincount has `minlength` bins.
BATCHABLE = [spec for spec in SPECS if not spec.has_lengths_from_data or spec.name == "bincount"]


def each(specs):
    return pytest.mark.parametrize("spec", specs, ids=str)


def on_host(item):
    if isinstance(item, list | tuple):
        return [*map(on_host, item)]
    return item.numpy() if isinstance(item, zt.Tensor) else item


def random_like(item, seed=1):
    """Numbers that every floating dtype holds exactly."""
    rng = np.random.default_rng(seed)
    return map_arrays(
        lambda x: np.asarray(rng.integers(64, 256, x.shape) / 128).astype(x.dtype), item
    )


def dot(first, second):
    pairs = zip(arrays_in(on_host(first)), arrays_in(on_host(second)), strict=True)
    terms = [np.ravel(in_double(x).conj() * y).real for x, y in pairs if x.dtype in INEXACT]
    return np.concatenate([[], *terms])


def as_function(op, operands, parameters):
    """The op as a function of a list of the floating arrays among its operands, and that list."""

    def f(moving):
        remaining = iter(moving)
        return op(
            *map_arrays(lambda x: next(remaining) if x.dtype in FLOATS else x, operands),
            **parameters,
        )

    return f, [x for x in arrays_in(operands) if x.dtype in FLOATS]


def with_kernel(spec, dtype):
    """The spec's calls of its op, and of each gradient of its kernel."""
    op, kernel = lookup(zt, spec.name), lookup_backward(zt, spec.name)
    for operands, parameters in spec.calls(Maker(dtype)):
        yield op, operands, parameters
        for i in range(len(operands)) if kernel else ():
            if any(x.dtype in FLOATS for x in arrays_in(operands[i])):
                dout = random_like(op(*operands, **parameters))
                yield kernel, (dout, *operands), parameters | {"wrt": i}


@each(DIFFERENTIABLE)
@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
def test_forward_mode_is_the_transpose_of_reverse_mode(on_device, spec, dtype):
    for op, operands, parameters in with_kernel(spec, dtype):
        operands, parameters = map_arrays(
            lambda x: x if x.dtype in FLOATS else on_device(x), (operands, parameters)
        )
        f, point = as_function(op, operands, parameters)
        v, point = random_like(point, seed=2), map_arrays(on_device, point)
        value, rate = zt.jvp(f, (point,), (map_arrays(on_device, v),))
        assert_same(
            map_arrays(np.zeros_like, on_host(rate)), map_arrays(np.zeros_like, on_host(value))
        )
        u = map_arrays(
            lambda y: np.where(np.isfinite(y), random_like(y), 0).astype(y.dtype), on_host(value)
        )
        (gradient,) = zt.vjp(f, point)[1](map_arrays(on_device, u))
        ahead, back = dot(u, rate), dot(v, gradient)
        narrowest = max(
            np.finfo(y.dtype).eps for y in arrays_in([v, u, np.float64()]) if y.dtype.kind == "f"
        )
        assert abs(ahead.sum() - back.sum()) <= 200 * narrowest * (
            abs(ahead).sum() + abs(back).sum() + 1
        )


@pytest.fixture
def no_loop(monkeypatch):
    monkeypatch.delattr(Batch, "loop")


def batches(spec, dtype, size):
    """Calls with a function of their arrays, and `size` examples of each of those."""
    draws = [with_kernel_seeded(spec, dtype, seed) for seed in range(max(size, 1))]
    for calls in zip(*draws, strict=True):
        op, operands, parameters = calls[0]
        movable = {
            name: x
            for name, x in parameters.items()
            if isinstance(x, np.ndarray) and name != "empty"
        }

        def f(*arrays, op=op, given=(operands, movable), parameters=parameters):
            remaining = iter(arrays)
            own, options = map_arrays(lambda _: next(remaining), given)
            return op(*own, **parameters | options)

        examples = [
            arrays_in([own, {name: options[name] for name in movable}]) for _, own, options in calls
        ]
        if examples[0] and all(
            [x.shape for x in own] == [x.shape for x in examples[0]] for own in examples
        ):
            yield f, examples


def with_kernel_seeded(spec, dtype, seed):
    op, kernel = lookup(zt, spec.name), lookup_backward(zt, spec.name)
    for operands, parameters in spec.calls(Maker(dtype, np.random.default_rng(seed))):
        yield op, operands, parameters
        if kernel and dtype in FLOATS:
            yield kernel, (random_like(op(*operands, **parameters), seed), *operands), parameters


def choices_of_axes(count):
    """All arrays batched, along the first axis and along the last, and each one alone."""
    yield from [(0,) * count, (-1,) * count]
    for k in range(min(count, 4)) if count > 1 else ():
        yield tuple(0 if j == k else None for j in range(count))


def stacked(results, size):
    if isinstance(results[0], list | tuple):
        return [stacked(parts, size) for parts in zip(*results, strict=True)]
    return None if results[0] is None else np.stack(results)[:size]


@each(BATCHABLE)
@pytest.mark.parametrize("size", [3, 0])
@pytest.mark.usefixtures("no_loop")
def test_vmap_gives_what_a_loop_gives(on_device, spec, size):
    dtypes = [dtype for dtype in spec.dtypes if dtype in (FLOAT64, "int16")] or spec.dtypes[:1]
    for dtype in dtypes:
        for f, examples in batches(spec, dtype, size):
            for axes in choices_of_axes(len(examples[0])):
                rows = [
                    [
                        x if axis is not None else first
                        for x, first, axis in zip(own, examples[0], axes, strict=True)
                    ]
                    for own in examples
                ]
                arguments = [
                    column[0] if axis is None else np.moveaxis(np.stack(column)[:size], 0, axis)
                    for column, axis in zip(zip(*rows, strict=True), axes, strict=True)
                ]
                got = zt.vmap(f, axes)(*map(on_device, arguments))
                if spec.has_cancelling_gradient:
                    want = [on_host(f(*map(on_device, row))) for row in rows]
                else:
                    want = [f(*row) for row in rows]
                assert_same(on_host(got), stacked(want, size), max(spec.ulps, 4))


@each(BATCHABLE)
@pytest.mark.usefixtures("no_loop")
def test_vmap_of_an_unknown_number_of_examples(spec):
    dtype = FLOAT64 if FLOAT64 in spec.dtypes else spec.dtypes[0]
    for f, examples in itertools.islice(batches(spec, dtype, 2), 0, None, 3):
        arguments = [np.stack(column) for column in zip(*examples, strict=True)]

        def spec_of(x):
            return zt.Spec((None, *x.shape[1:]), x.dtype)

        program = assert_like_eager(zt.vmap(f), *arguments, spec_of=spec_of)
        assert_describes(zt.vmap(f)(*map(spec_of, arguments)), zt.vmap(f)(*arguments))
        none = [x[:0] for x in arguments]
        assert_same(program(*none), zt.vmap(f)(*none))


@each(DIFFERENTIABLE)
def test_forward_mode_in_a_program_and_on_specs(spec):
    op = lookup(zt, spec.name)
    for operands, parameters in itertools.islice(spec.calls(Maker(FLOAT64)), 0, None, 2):
        f, point = as_function(op, operands, parameters)

        def rate(point, v, f=f):
            return zt.jvp(f, (point,), (v,))[1]

        arguments = (point, random_like(point))
        assert_like_eager(
            rate,
            *arguments,
            spec_of=exact if spec.name == "unstack" or spec.name == "squeeze" else vague,
        )
        assert_describes(rate(*map_arrays(exact, arguments)), rate(*arguments))
