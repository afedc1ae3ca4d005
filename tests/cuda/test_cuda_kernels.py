"""The elementwise kernel's two paths, against the CPU's bits. Sizes exceed a tile."""

import functools
import itertools

import numpy as np
import pytest

import ztensor as zt
from support import (
    BOOL,
    COMPLEX,
    FLOATS,
    HALVES,
    REALS,
    assert_same,
    lookup,
    lookup_backward,
    map_arrays,
)
from support.on_device import to_device, to_host
from support.specs import SPECS
from support.specs.base import ElementwiseSpec, Maker
from ztensor import _ztensor

pytestmark = pytest.mark.usefixtures("cuda")

ELEMENTWISE = [spec for spec in SPECS if isinstance(spec, ElementwiseSpec)]
LENGTH = 4096 + 37
SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, 2, 1e-7, 1e-40, -1e-310, 1e30]


def anything(rng, dtype, shape=(LENGTH,)):
    """Random bits, among which floats have special values and plenty of ordinary ones."""
    if dtype == "bool":
        return rng.random(shape) < 0.5
    if dtype in COMPLEX:
        return anything(rng, np.finfo(dtype).dtype, (*shape, 2)).view(dtype)[..., 0]
    x = rng.integers(0, 256, (*shape, dtype.itemsize), "uint8").view(dtype).reshape(shape)
    if dtype in FLOATS:
        with np.errstate(all="ignore"):
            for values in (rng.normal(0, 4, shape), rng.choice(SPECIAL, shape)):
                chosen = rng.random(shape) < 0.4
                x[chosen] = values.astype(dtype)[chosen]
    return x


def assert_same_parts(got, want):
    """A NaN in one part does not excuse the other, and zeros have signs."""
    split = functools.partial(map_arrays, lambda z: [z.real, z.imag] if z.dtype in COMPLEX else z)
    assert_same(split(got), split(want))


@pytest.mark.parametrize("spec", ELEMENTWISE, ids=str)
def test_ops_and_gradients_have_the_bits_of_the_cpu(lib, spec, rng):
    for dtype, parameters in itertools.product(spec.dtypes, spec.variants):
        draws = [[Maker(dtype)((LENGTH,), *domain) for domain in spec.domains]]
        if dtype in FLOATS:
            draws.append([anything(rng, dtype) for _ in spec.domains])
        for operands in draws:
            want = lookup(zt, spec.name)(*operands, **parameters)
            assert_same(lookup(lib, spec.name)(*operands, **parameters), want)
            if dtype in FLOATS and lookup_backward(zt, spec.name):
                dout = anything(rng, dtype)
                assert_same(
                    lookup_backward(lib, spec.name)(dout, *operands, **parameters),
                    lookup_backward(zt, spec.name)(dout, *operands, **parameters),
                )


def takes_complex_numbers(spec):
    try:
        lookup(zt, spec.name)(*[1j] * len(spec.domains), **spec.variants[0])
    except TypeError:
        return False
    return True


@pytest.mark.parametrize("spec", [*filter(takes_complex_numbers, ELEMENTWISE)], ids=str)
def test_complex_ops_and_gradients_have_the_bits_of_the_cpu(lib, spec, rng):
    for dtype, parameters in itertools.product(COMPLEX, spec.variants):
        operands = [anything(rng, dtype, (1024 + 37,)) for _ in spec.domains]
        want = lookup(zt, spec.name)(*operands, **parameters)
        assert_same_parts(lookup(lib, spec.name)(*operands, **parameters), want)
        if lookup_backward(zt, spec.name):
            dout = anything(rng, want.dtype, want.shape)
            assert_same_parts(
                lookup_backward(lib, spec.name)(dout, *operands, **parameters),
                lookup_backward(zt, spec.name)(dout, *operands, **parameters),
            )


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_complex_numbers_meet_other_dtypes(lib, dtype, rng):
    z = anything(rng, dtype, (300,))
    for other in REALS + COMPLEX:
        x = anything(rng, other, z.shape)
        for name in ("multiply", "equal", "logical_and"):
            assert_same_parts(getattr(lib, name)(x, z), getattr(zt, name)(x, z))
        assert_same_parts(lib.add(x, x, out=z.copy()), zt.add(x, x, out=z.copy()))
        assert_same_parts(lib.backward.multiply(z, x, z), zt.backward.multiply(z, x, z))
    for out in (np.zeros(300, target) for target in FLOATS + COMPLEX):
        assert_same_parts(lib.abs(z, out=out.copy()), zt.abs(z, out=out))


@pytest.mark.parametrize("source", REALS + COMPLEX, ids=str)
def test_every_conversion(lib, source, rng):
    x = anything(rng, source)
    for target in (BOOL if source in COMPLEX else REALS) + COMPLEX:
        assert_same_parts(lib.astype(x, target), zt.astype(x, target))


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_every_16_bit_float_keeps_its_value_and_sign(lib, dtype):
    x = np.arange(1 << 16, dtype="uint16").view(dtype)
    assert_same(lib.astype(lib.astype(x, "float32"), dtype), x)
    assert_same(lib.signbit(x), x.view("int16") < 0)
    assert_same(lib.copysign(x, -1.0).view("int16") < 0, np.ones(x.shape, bool))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_ops_on_signs_give_nan_its_sign(lib, dtype):
    nans = np.resize(np.array([np.nan, -np.nan], dtype), LENGTH)
    is_negative = np.arange(LENGTH) % 2 == 1
    for result, want in [
        (lib.negative(nans), ~is_negative),
        (lib.abs(nans), np.zeros(LENGTH, bool)),
        (lib.copysign(nans[1:], nans[:-1]), is_negative[:-1]),
    ]:
        assert_same(result.view(f"i{dtype.itemsize}") < 0, want)
        assert_same(result, nans[: len(want)])


@pytest.mark.parametrize("dtype", REALS + COMPLEX, ids=str)
@pytest.mark.parametrize("shape", [(), (80,), (70, 1), (3, 1, 1), (3, 1, 80), (3, 70, 80)], ids=str)
def test_broadcast_operands(lib, dtype, shape, rng):
    x, y = anything(rng, dtype, (3, 70, 80)), anything(rng, dtype, shape or (1,)).reshape(shape)
    condition = np.asarray(rng.random(shape) < 0.5)
    assert_same(lib.maximum(x, y), zt.maximum(x, y))
    assert_same(lib.less(y, x), zt.less(y, x))
    assert_same(lib.where(condition, x, True), zt.where(condition, x, True))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize(
    "key",
    [np.s_[:, 1:81], np.s_[:, :80], np.s_[:, :77], np.s_[::-1, 16:], np.s_[::2, ::-1]],
    ids=str,
)
@pytest.mark.parametrize("width", [96, 99])
def test_views_in_and_out(dtype, key, width, rng):
    x, out = (anything(rng, np.dtype(dtype), (120, width)) for _ in range(2))
    device_x, device_out = to_device(x), to_device(out)
    zt.add(device_x[key], 3, out=device_out[key])
    zt.add(x[key], 3, out=out[key])
    assert_same(to_host(device_out), out)
    assert_same(to_host(zt.subtract(device_x[key], device_out[key])), zt.subtract(x[key], out[key]))


def test_mixed_dtypes_in_and_out(lib, rng):
    for first, second in itertools.product(REALS, repeat=2):
        x, y = anything(rng, first, (300,)), anything(rng, second, (300,))
        assert_same(lib.multiply(x, y), zt.multiply(x, y))
        assert_same(lib.less(x, y), zt.less(x, y))
        assert_same(lib.less(x, 1, out=y.copy()), zt.less(x, 1, out=y.copy()))


def test_out_may_overlap_an_operand(rng):
    x = rng.normal(size=LENGTH)
    room = to_device(x)
    zt.negative(room[:-5], out=room[5:])
    assert_same(to_host(room[5:]), -x[:-5])


def test_rank_32(lib, rng):
    x = rng.normal(size=(2,) * 14 + (1,) * 18)
    y = x.transpose(*range(13, -1, -1), *range(14, 32))
    assert_same(lib.add(x, y), x + y)


def test_a_negative_exponent_is_found_anywhere(lib):
    for position in (0, 31, 9000, 19999):
        exponents = np.ones(20000, "int16")
        exponents[position] = -7
        with pytest.raises(ValueError, match="negative power -7"):
            lib.pow(exponents, exponents)


@pytest.mark.parametrize("dtype", COMPLEX + REALS, ids=str)
def test_indexing_gives_the_views_that_numpy_gives(dtype, rng):
    x = np.arange(24).reshape(2, 3, 4).astype(dtype)
    array = to_device(x)
    for key in [(1, ...), np.s_[:, None, ::-2], (1, -1, np.int8(2), ...), np.s_[..., 4:], ()]:
        view, want = array[key], x[key]
        for name in ("shape", "dtype", "ndim", "size", "strides"):
            assert getattr(view, name) == getattr(want, name)
        assert_same(_ztensor.download(view), want)
    assert array[1, 2, 3].shape == ()
    for key in (2, [0], True, np.array(0), (0, 0, 0, 0)):
        with pytest.raises(IndexError):
            array[key]
