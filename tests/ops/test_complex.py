"""Complex ops: their errors, their branch cuts and special values, and their dtypes."""

import collections
import itertools
import os
import re

import numpy as np
import pytest
import scipy.sparse
import scipy.special

import ztensor as zt
from support import COMPLEX, FLOATS, ISAS, assert_same, using_isa
from support.complex_accuracy import CASES, operands_of, run, worst
from ztensor.testing import check_grads

SAMPLES = int(os.environ.get("ACCURACY_SAMPLES", "300"))
inf, nan = np.inf, np.nan
Z = np.array([[1 + 2j, -0.5 + 0.25j, 3 - 1j], [0.1 - 0.7j, -2 - 2j, 0.6j]])


def assert_close(got, want):
    assert_same(got, want, ulps=8)


def grid(parts, dtype):
    return np.array([*itertools.product(parts, repeat=2)], np.finfo(dtype).dtype).view(dtype)[:, 0]


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize("is_gradient", [False, True], ids=["value", "gradient"])
@pytest.mark.parametrize("name", CASES)
def test_error_is_within_the_bound(name, is_gradient, dtype):
    operands = operands_of(name, dtype, SAMPLES)
    error, where = worst(name, operands, is_gradient)
    print(f"{error:.3g} ULP: {where}")
    assert error <= (8 if is_gradient else 4), where
    results = run(name, operands, is_gradient)
    for isa in ISAS:
        with using_isa(isa):
            assert_same(run(name, operands, is_gradient), results)
    assert_same(run(name, [z[5:8] for z in operands], is_gradient), results[5:8])


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize(
    "name",
    "exp log sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split(),  # noqa: SIM905
)
def test_cuts_zeros_and_infinities_are_the_c_librarys(lib, name, dtype, isa):
    """NumPy calls it. Beside a NaN, C99 leaves the sign of an infinity or a zero open."""
    z = grid([0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 4, -5.5, inf, -inf, nan], dtype)
    with np.errstate(all="ignore"):
        want = getattr(np, name)(z)
    got, is_signed = getattr(lib, name)(z), ~np.isnan(want)
    for part in (np.real, np.imag):
        eps = np.finfo(dtype).eps
        np.testing.assert_allclose(abs(part(got)), abs(part(want)), rtol=16 * eps)
        assert_same(np.signbit(part(got))[is_signed], np.signbit(part(want))[is_signed])


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_products_and_quotients_keep_infinities_and_zeros(lib, dtype, isa):
    """The rules of C99's G.5.1, to which a number with one infinite part is infinite."""
    z = grid([0.0, -0.0, 0.5, -3, inf, -inf, nan], dtype)
    kinds = {"0": z[z == 0], "1": z[np.isfinite(z) & (z != 0)], "inf": z[np.isinf(z)]}
    kinds["nan"] = z[np.isnan(z) & ~np.isinf(z)]
    holds = {"0": lambda y: y == 0, "inf": np.isinf, "nan": lambda y: np.isnan(y) & ~np.isinf(y)}
    rules = """inf*1=inf 1*inf=inf inf*inf=inf inf*0=nan nan*1=nan 0*nan=nan inf/1=inf inf/0=inf
        1/0=inf 1/inf=0 0/inf=0 0/0=nan inf/inf=nan nan/1=nan 1/nan=nan"""
    for rule in rules.split():
        left, right, result = re.split("[*/=]", rule)
        op = lib.multiply if "*" in rule else lib.divide
        assert holds[result](op(kinds[left][:, None], kinds[right])).all(), rule
    corner = np.array([complex(inf, inf)], dtype)
    assert_same(lib.multiply(corner, 1j).real, -corner.real)
    assert_same(lib.divide(1, corner).imag, -np.zeros_like(corner.real))


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_special_powers_are_the_c_librarys(lib, dtype, isa):
    z, w = grid([0.0, 0.5, -2, inf, -inf, nan], dtype)[:, None], grid([0.5, -2.5, inf, nan], dtype)
    with np.errstate(all="ignore"):
        want = np.power(z[1:], w)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(lib.pow(z[1:], w)), part(want), rtol=1e-5)


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_nothing_leaves_the_range_on_the_way(lib, dtype):
    info = np.finfo(dtype)
    for unit in (2.0 ** (info.maxexp - 3), 4 * float(info.smallest_subnormal)):
        z = np.array([complex(3 * unit, 4 * unit)], dtype)
        assert lib.abs(z).item() == 5 * unit
        assert lib.divide(z, z).item() == 1
        assert_same(lib.sqrt(z), np.array([(2 + 1j) * unit**0.5], dtype), 2)


def test_an_overflow_spoils_nothing_else(lib):
    assert lib.multiply([1e200 + 1e-200j], 1e200 + 0j) == complex(inf, 1)
    assert lib.pow([1e-10 + 0j, inf], [1e307, 1]).tolist() == [0, inf]


def test_a_product_keeps_to_the_order_of_its_factors(lib):
    assert lib.prod(np.tile([2, 0.5], 128).astype("complex64")) == 1
    assert lib.prod([1e200, 0, 1e200, 0j, 3]) == 0


@pytest.mark.parametrize("form", [memoryview, collections.deque, np.ndarray.tolist])
@pytest.mark.parametrize("op", [zt.exp, zt.sigmoid, zt.var, zt.max])
def test_any_array_like_may_be_complex(op, form):
    assert_same(op(form(Z[0])), op(Z[0]))


def test_an_empty_value_that_does_not_fit_is_shown_whole(lib):
    with pytest.raises(ValueError, match=r"empty is 0\+1e\+300j"):
        lib.mean(Z.astype("complex64"), empty=1e300j)


def test_whole_powers_are_exact(lib):
    assert lib.pow(1j, [2, 3, -1, 0]).tolist() == [-1, -1j, -1j, 1]
    assert lib.pow(0j, [0, 2, 0.5 + 1j]).tolist() == [1, 0, 0]
    for neighbour in (2, nan):
        assert lib.pow([1e300 + 1e-300j, neighbour], 1)[0] == 1e300 + 1e-300j


@pytest.mark.parametrize("real", [*FLOATS, np.dtype(bool), np.dtype("int8"), np.dtype("int64")])
def test_promotion_is_numpys(lib, real):
    x = np.ones(2, real)
    like = np.ones(2, "float16") if real.kind == "V" else x  # NumPy has no rule for bfloat16
    for other in (1j, np.complex64(1j), np.ones(2, "complex128")):
        assert_same(lib.multiply(x, other), like * other)
    assert lib.multiply(Z.astype("complex64"), 2.0).dtype == "complex64"


def test_the_gradient_is_that_in_the_real_part_plus_i_times_that_in_the_imaginary():
    assert_same(zt.grad(lambda z: np.sum(3 * z.real - 5 * z.imag))(Z), np.full(Z.shape, 3 - 5j))
    assert_close(zt.grad(lambda z: np.sum(abs(z) ** 2))(Z), 2 * Z)


def test_a_real_operand_gets_the_real_part():
    x = np.array([0.5, 1.5, 2.5], "float32")
    assert_close(zt.grad(lambda x: np.sum(np.exp(1j * x).imag))(x), np.cos(x))
    assert_close(zt.backward.multiply(1j, x, Z, wrt=0), Z.imag.sum(0).astype("float32"))
    for f in (np.add, np.divide, np.power, np.dot, lambda z, x: np.concatenate([z[0], x])):
        check_grads(f, Z, x, order=2)
    check_grads(np.linalg.solve, Z[:, :2].real, Z, order=2)
    check_grads(np.linalg.solve, Z[:, :2], Z.real, order=2)


def test_a_loss_must_be_real():
    with pytest.raises(TypeError, match="must return a real number"):
        zt.grad(np.sum)(Z)
    with pytest.raises(TypeError, match="needs a dout for a complex"):
        zt.tensor(1j, requires_grad=True).backward()


@pytest.mark.parametrize("jacobian", [zt.jacobian, zt.jacfwd, zt.jacrev])
def test_jacobians(jacobian):
    z, x = Z[0], Z[0].real
    assert_close(jacobian(np.sin, holomorphic=True)(z), np.diag(np.cos(z)))
    assert_close(jacobian(lambda x: np.exp(1j * x))(x), np.diag(1j * np.exp(1j * x)))
    assert_close(jacobian(abs)(z), np.diag(z / abs(z)))
    with pytest.raises(TypeError, match="holomorphic=True"):
        jacobian(np.sin)(z)


@pytest.mark.parametrize(
    ("f", "backward"),
    [
        (np.square, lambda dout, z: np.asarray(dout) * np.conj(2 * np.asarray(z))),
        (abs, lambda dout, z: np.asarray(dout) * np.sign(np.asarray(z))),
    ],
)
def test_forward_mode_through_a_rule_in_another_library(f, backward):
    own = zt.custom_vjp(lambda z: f(np.asarray(z)), backward)
    assert_close(zt.jvp(own, (Z[0],), (Z[1],)), zt.jvp(f, (Z[0],), (Z[1],)))


def test_selection_protects_a_complex_gradient():
    z = np.array([0j, 1j, complex(nan, 0)])
    gradient = zt.grad(lambda z: np.sum(np.where(abs(z) > 0.5, np.log(z), 0).imag))(z)
    assert_same(gradient, np.array([0, -1 + 0j, 0]))


def test_a_computed_zero_at_a_pole_warns():
    with pytest.warns(zt.GradientWarning, match="^sqrt"):
        zt.grad(lambda z: (np.sqrt(z) ** 2).real)(0j)


def test_jit_and_scan_carry_complex_numbers():
    def loss(rate, signal, loop):
        last = loop(lambda y, x: (y * np.exp(rate) + x, None), 0j, signal)[0]
        return abs(last) ** 2

    def unrolled(step, carry, xs):
        for x in xs:
            carry = step(carry, x)[0]
        return [carry]

    step = zt.jit(zt.value_and_grad(lambda rate, signal: loss(rate, signal, zt.scan)))
    for rate, signal in [(-0.1 + 1j, Z[0]), (0.2j, Z.ravel()), (1j, Z[0, :1])]:
        assert_close(step(rate, signal), zt.value_and_grad(loss)(rate, signal, unrolled))


def test_a_sparse_matrix_may_be_complex():
    matrix = scipy.sparse.csr_array(Z)
    for x in (Z[0], Z[0].real):
        assert_close(zt.matmul(matrix, x), Z @ x)
        want = zt.backward.matmul(Z[:, 1], Z, x, wrt=1)
        assert_close(zt.backward.matmul(Z[:, 1], matrix, x, wrt=1), want)
        check_grads(lambda x: zt.matmul(matrix, x), x, order=2)


NUMPY_CODE = [
    lambda z: np.average(z.real, 1, z),
    lambda z: np.cumprod(z, 1),
    lambda z: np.minimum.accumulate(z, 1),
    lambda z: np.diff(z),
    lambda z: np.dot(z, z.T.conj()),
    lambda z: np.exp2(z),
    lambda z: np.inner(z, z),
    lambda z: np.linspace(z[0, 0], z[1], 4),
    lambda z: np.linalg.norm(z, "nuc"),
    lambda z: np.linalg.norm(z, 3, axis=1),
    lambda z: np.median(z, 1),
    lambda z: np.pad(z, 2, "reflect", reflect_type="odd"),
    lambda z: np.pad(z, 2, "linear_ramp", end_values=1),
    lambda z: np.fft.ifft(np.fft.fft(z) ** 2),
    lambda z: np.sign(z) * np.angle(z),
]
WITH_ARRAYS_ON_THE_CPU = [
    lambda z: np.average(z, 1, [1, 2, 3]),
    lambda z: np.var(z, where=Z.real > 0),
]


@pytest.mark.parametrize("f", NUMPY_CODE + WITH_ARRAYS_ON_THE_CPU)
def test_numpy_code_differentiates(f):
    assert_close(zt.vjp(f, Z)[0], f(Z))
    check_grads(f, Z, order=2, rtol=1e-5)


def test_weights_in_logsumexp():
    b = np.array([1.0, 0.5, 2.0])
    assert_close(zt.logsumexp(Z, 1, b=b), scipy.special.logsumexp(Z, 1, b=b))
    check_grads(lambda z, b: zt.logsumexp(z, 1, b=b), Z, b, order=2)
    want = zt.vjp(lambda z, b: zt.logsumexp(z, 1, b=b), Z, b)[1](Z[:, 0])
    assert_close(zt.backward.logsumexp(Z[:, 0], Z, 1, b=b), want)


@pytest.mark.parametrize("f", NUMPY_CODE)
def test_numpy_code_differentiates_on_cuda(cuda, f):
    step = zt.value_and_grad(lambda z: np.sum(abs(f(z) - 1j) ** 2))
    assert_same([y.numpy() for y in step(zt.tensor(Z, device=cuda))], step(Z), ulps=32)
