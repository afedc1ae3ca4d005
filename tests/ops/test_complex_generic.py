"""What every op must do with complex numbers, run from its spec: take them, or refuse by name."""

import itertools
import re

import numpy as np
import pytest

import ztensor as zt
from support import (
    COMPLEX,
    ISAS,
    LAYOUTS,
    arrays_in,
    assert_same,
    lookup,
    lookup_backward,
    map_arrays,
    using_isa,
)
from support.specs import SPECS
from support.specs.base import Maker
from support.tracing import as_exact_program
from ztensor._core.trees import leaves_of
from ztensor.testing import check_grads

COMPLEX64, COMPLEX128 = COMPLEX

REFUSED = """
atan2 hypot ldexp logaddexp logit erf erfc copysign nextafter floor ceil trunc remainder signbit
floor_divide relu relu6 leaky_relu elu celu selu gelu mish tanhshrink hardsigmoid hardtanh
hardshrink softshrink thresholded_relu lgamma digamma polygamma gammainc gammaincc log_gammainc
log_gammaincc bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift
bitwise_right_shift cumulative_logsumexp segment_max segment_min quantile nanquantile fft.rfft
fft.rfft2 fft.rfftn bincount fft.ihfft
ndtr log_ndtr ndtri erfcx erfinv erfcinv xlog1py gamma rgamma gammasgn multigammaln
gammaincinv gammainccinv beta betaln betainc betaincc log_betainc log_betaincc betaincinv
betainccinv stdtr log_stdtr stdtrit i0 i1 i0e i1e k0 k1 k0e k1e j0 j1 y0 y1 iv ive log_iv kv kve
log_kv
""".split()  # noqa: SIM905
REFUSED += [spec.name for spec in SPECS if re.match(r"nn\.(?!pixel_)", spec.name)]


def softplus(z, beta=1.0, threshold=None):
    curve = np.log1p(np.exp(beta * z)) / beta
    return curve if threshold is None else np.where(beta * z.real > threshold, z, curve)


def median(z, empty=np.nan, **options):
    return np.median(z, **options) if z.size else np.full_like(z.sum(**options), empty)


# Where a spec's reference is for real numbers only, or loses digits on complex ones.
REFERENCES = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "silu": lambda z: z / (1 + np.exp(-z)),
    "softplus": softplus,
    "log_sigmoid": lambda z: -softplus(-z),
    "pow": np.power,
    "median": median,
    "nanmedian": median,
    "hardswish": lambda z: np.where(z.real <= -3, 0, np.where(z.real >= 3, z, z * (z + 3) / 6)),
}


def calls_of(spec, dtype=COMPLEX128, seed=0):
    """Those with a complex operand. A real `dtype` would drop its imaginary parts."""
    for operands, parameters in spec.calls(Maker(dtype, np.random.default_rng(seed))):
        if np.dtype(parameters.get("dtype", complex)).kind == "c" and complex_in(operands):
            yield operands, parameters


def complex_in(item):
    return [x for x in arrays_in(item) if x.dtype in COMPLEX]


TAKING = [spec for spec in SPECS if spec.name not in REFUSED and any(calls_of(spec))]
DIFFERENTIABLE = [spec for spec in TAKING if lookup_backward(zt, spec.name)]


def each(specs):
    return pytest.mark.parametrize("spec", specs, ids=str)


def functions_of(spec, count, seed=0, device=None):
    """The op as a function of its complex operands, for a few calls from all over the spec."""
    # The spread or softmax of one number is a constant, and a complete Q has a free phase.
    calls = [
        (operands, parameters)
        for operands, parameters in calls_of(spec, seed=seed)
        if complex_in(operands)[0].size != 1 and parameters.get("mode") != "complete"
    ]
    for operands, parameters in calls[:: max(len(calls) // count, 1)]:

        def f(*moving, operands=operands, parameters=parameters):
            rest = iter(moving)
            filled = map_arrays(lambda x: next(rest) if x.dtype in COMPLEX else x, operands)
            if device:
                filled, parameters = map_arrays(
                    lambda x: zt.tensor(x, device=device), (filled, parameters)
                )
            return lookup(zt, spec.name)(*filled, **parameters)

        yield f, complex_in(operands)


def random_like(item, seed=1):
    rng = np.random.default_rng(seed)
    return map_arrays(lambda x: Maker(x.dtype, rng)(x.shape, 0.5, 2), item)


@each([spec for spec in SPECS if spec.name in REFUSED])
def test_the_other_ops_refuse_by_name(lib, spec):
    operands, parameters = next(calls_of(spec))
    with pytest.raises(TypeError, match=f"^{spec.name.rpartition('.')[2]}: .*complex"):
        lookup(lib, spec.name)(*operands, **parameters)


@each(TAKING)
def test_agrees_with_the_reference(lib, device, spec):
    for dtype in COMPLEX:
        for operands, parameters in calls_of(spec, dtype):
            with np.errstate(all="ignore"):
                if spec.name in REFERENCES:
                    wide = (z.astype(np.clongdouble) for z in operands)
                    want = REFERENCES[spec.name](*wide, **parameters).astype(dtype)
                else:
                    want = spec.reference(*operands, **parameters)
            got = lookup(lib, spec.name)(*operands, **parameters)
            assert_same(got, want, max(spec.ulps_on(device), 4))


@each(TAKING)
def test_layouts_and_instruction_sets_make_no_difference(spec):
    for f, point in functions_of(spec, 4):
        want = f(*point)
        for isa in ISAS:
            with using_isa(isa):
                assert_same(f(*point), want)
        for lay_out in LAYOUTS.values():
            got = map_arrays(lambda y: y.astype(y.dtype.newbyteorder("=")), f(*map(lay_out, point)))
            assert_same(got, want, 0 if spec.layout_exact else max(spec.ulps, 2))


@each(DIFFERENTIABLE)
def test_two_derivatives_match_finite_differences(spec):
    for f, point in functions_of(spec, 4):
        if any(np.isfinite(y).any() for y in arrays_in(f(*point))):
            check_grads(f, *point, order=2, rtol=1e-5)


@each(DIFFERENTIABLE)
def test_the_kernel_and_both_modes_agree(spec):
    def dot(first, second):
        pairs = zip(arrays_in(first), arrays_in(second), strict=True)
        terms = [np.ravel(np.conj(x) * y).real for x, y in pairs if x.dtype.kind in "fc"]
        return np.nan_to_num(np.concatenate([[], *terms]))

    kernel = lookup_backward(zt, spec.name)
    for f, point in functions_of(spec, 4):
        value, rate = zt.jvp(f, tuple(point), tuple(v := random_like(point)))
        u = map_arrays(lambda y: np.where(np.isfinite(y), random_like(y), 0).astype(y.dtype), value)
        gradients = zt.vjp(f, *point)[1](u)
        ahead, back = dot(u, rate), dot(v, gradients)
        assert abs(ahead.sum() - back.sum()) <= 1e-13 * (abs(ahead).sum() + abs(back).sum())
        given = f.__kwdefaults__
        direct = kernel(u, *given["operands"], **given["parameters"])
        assert_same(complex_in([direct]), gradients, max(spec.ulps, 4))


@each([spec for spec in TAKING if not spec.has_lengths_from_data])
def test_vmap_gives_what_a_loop_gives(spec):
    for (f, first), (_, second) in zip(*(functions_of(spec, 2, s) for s in (0, 1)), strict=True):
        got = arrays_in(zt.vmap(f)(*map(np.stack, zip(first, second, strict=True))))
        want = zip(arrays_in(f(*first)), arrays_in(f(*second)), strict=True)
        assert_same(got, [*map(np.stack, want)], max(spec.ulps, 4))


@each(DIFFERENTIABLE)
def test_a_program_has_the_eager_values_and_gradients(spec):
    for f, point in itertools.islice(functions_of(spec, 3), 3):

        def both(point, dout, f=f):
            value, pull = zt.vjp(f, *point)
            return value, pull(dout)

        arguments = point, random_like(f(*point))
        got = as_exact_program(both)(*arguments)
        assert_same(got, both(*arguments), 0 if spec.layout_exact else 2)


@each(DIFFERENTIABLE)
def test_the_transforms_give_on_cuda_what_they_give_on_the_cpu(cuda, spec):
    def everything(f, point, device):
        def energy(*point):
            return sum(
                zt.sum(abs(zt.where(zt.isfinite(y), y, 0)) ** 2) for y in leaves_of(f(*point))
            )

        def slope(*point):
            return zt.sum(zt.imag(zt.grad(energy)(*point)) ** 2)

        point, tangents = (
            [zt.tensor(x, device=device) for x in own] for own in (point, random_like(point))
        )
        results = [zt.jvp(f, tuple(point), tuple(tangents)), zt.value_and_grad(slope)(*point)]
        if not spec.has_lengths_from_data:
            results.append(zt.vmap(f)(*(zt.stack([x, x]) for x in point)))
        assert {y.device for y in leaves_of(results)} == {device}
        return [y.numpy() for y in leaves_of(results)]

    for (f, point), (on_cuda, _) in zip(
        functions_of(spec, 2), functions_of(spec, 2, device=cuda), strict=True
    ):
        for got, want in zip(
            everything(on_cuda, point, cuda), everything(f, point, "cpu"), strict=True
        ):
            np.testing.assert_allclose(got, want, rtol=1e-8, atol=1e-9, strict=True)
