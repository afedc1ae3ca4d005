"""Each way in which the device does a matrix job. Its own kernels have the CPU's bits."""

import numpy as np
import pytest

import ztensor as zt
from support import HALVES, assert_same

pytestmark = pytest.mark.usefixtures("cuda")

each_float = pytest.mark.parametrize("dtype", ["float32", "float64"])

# A thread for each, over several blocks; then a block for each, with either size of tile.
FUSED = [(1, 131), (2, 300), (3, 257), (4, 300), (5, 7), (8, 5), (11, 5), (16, 3), (17, 3), (32, 3)]
# In shared memory, and in global memory with more matrices than blocks.
UNBLOCKED = [*FUSED, (45, 2), (80, 5)]
LARGE = 140


def regular(rng, dtype, count, side):
    """Matrices that need pivoting, and whose powers stay near 1."""
    orthogonal = np.linalg.qr(rng.normal(size=(count, side, side)))[0]
    return (orthogonal * rng.uniform(0.9, 1.1, (count, 1, side))).astype(dtype)


def assert_near(got, want):
    assert_same(got, want.astype(got.dtype), ulps=1000)


@each_float
@pytest.mark.parametrize(("side", "count"), FUSED)
def test_powers_and_their_gradients(lib, rng, dtype, side, count):
    x, dout = regular(rng, dtype, count, side), regular(rng, dtype, count, side)
    mixed = np.resize([0, -5, 12, 1, -1, 2, 37], count)
    for base, n in [(x, n) for n in (0, 1, 2, 21, -1, -6, mixed)] + [(x[0], mixed)]:
        assert_same(lib.matrix_power(base, n), zt.matrix_power(base, n))
    for incoming, n in [(dout, n) for n in (0, 1, 2, 21, -1, -6, mixed)] + [(dout[0], 3)]:
        want = zt.backward.matrix_power(incoming, x, n)
        assert_same(lib.backward.matrix_power(incoming, x, n), want)


@pytest.mark.parametrize("side", [2, 6])
def test_the_longest_exponents(lib, side):
    shift = np.roll(np.eye(side), 1, axis=0)
    for n in (2**63 - 1, -(2**63)):
        assert_same(lib.matrix_power(shift, n), np.roll(np.eye(side), n % side, axis=0))
    want = np.roll(np.eye(side, dtype="int8"), (2**63 - 1) % side, axis=0)
    assert_same(lib.matrix_power(shift.astype("int8"), [2**63 - 1]), want[None])


@each_float
@pytest.mark.parametrize(("side", "count"), UNBLOCKED)
def test_factorisations(lib, rng, dtype, side, count):
    x = regular(rng, dtype, count, side)
    for columns in {1, 2, side}:
        b = rng.normal(size=(count, side, columns)).astype(dtype)
        assert_same(lib.linalg.solve(x, b), zt.linalg.solve(x, b))
    positive = x @ x.transpose(0, 2, 1)
    for upper, triangle in ((False, np.tril), (True, np.triu)):
        want = zt.linalg.cholesky(positive, upper=upper)
        assert_same(lib.linalg.cholesky(triangle(positive), upper=upper), want)

    x[-1, :, side // 2] = 0
    assert_same(lib.linalg.det(x), zt.linalg.det(x))
    assert_same(lib.linalg.slogdet(x), zt.linalg.slogdet(x))
    weights = rng.normal(size=count).astype(dtype)
    assert_same(lib.backward.det(weights, x), zt.backward.det(weights, x))


def test_a_python_scalar_serves_as_dout(lib):
    x = np.array([[4.0, 2], [2, 5]])
    for name in ("inv", "det", "cholesky", "solve", "matmul", "tensordot"):
        operands = [x] if name in ("inv", "det", "cholesky") else [x, x]
        want = getattr(zt.backward, name)(2.0, *operands)
        assert_same(getattr(lib.backward, name)(2.0, *operands), want)


def test_many_right_hand_sides(lib, rng):
    a, b = regular(rng, "float64", 2, 3), rng.normal(size=(3, 200))
    assert_same(lib.linalg.solve(a, b), zt.linalg.solve(a, b))


@each_float
def test_large_factorisations(lib, rng, dtype):
    x, b = regular(rng, dtype, 2, LARGE), rng.normal(size=(2, LARGE, 3)).astype(dtype)
    x[1, 0] *= np.sign(np.linalg.det(x[0]) * np.linalg.det(x[1])) * -1  # one of each sign
    wide = x.astype("float64")
    assert_near(lib.linalg.inv(x), np.linalg.inv(wide))
    assert_near(lib.linalg.solve(x, b), np.linalg.solve(wide, b))
    assert_near(lib.linalg.solve(x[0], b), np.linalg.solve(wide[0], b))
    assert_near(lib.linalg.det(x), np.linalg.det(wide))
    for got, want in zip(lib.linalg.slogdet(8 * x), np.linalg.slogdet(8 * wide), strict=True):
        assert_near(got, want)

    positive = wide @ wide.transpose(0, 2, 1)
    lower = np.linalg.cholesky(positive)
    half = np.where(np.tri(LARGE, dtype=bool), positive, np.nan).astype(dtype)
    assert_near(lib.linalg.cholesky(half), lower)
    assert_near(lib.linalg.cholesky(half.transpose(0, 2, 1), upper=True), lower.transpose(0, 2, 1))


@each_float
def test_composed_powers(lib, rng, dtype):
    x, dout = regular(rng, dtype, 2, 33), regular(rng, dtype, 2, 33)
    for n in (5, -3, [0, -2]):
        assert_near(lib.matrix_power(x, n), zt.matrix_power(x, n))
        assert_near(lib.backward.matrix_power(dout, x, n), zt.backward.matrix_power(dout, x, n))


@pytest.mark.parametrize(("side", "count"), [(3, 300), (9, 5), (40, 3), (LARGE, 2)])
def test_the_first_failure_is_named_and_nan_is_none(lib, side, count):
    x = np.tile(np.eye(side), (count, 1, 1))
    first = count // 2
    x[0, 1, 1] = np.nan
    x[first:, 2, 2] = 0
    for op, reason in ((lib.linalg.inv, "singular"), (lib.linalg.cholesky, "definite")):
        with pytest.raises(np.linalg.LinAlgError, match=rf"{reason} at batch index \({first},\)"):
            op(x)
        assert np.isnan(op(x[0])[-1, -1])
    inverses = lib.linalg.inv(x, singular="nan")
    assert np.isnan(inverses[first:]).all()
    assert_same(inverses[1:first], x[1:first])
    assert_same(lib.linalg.det(x), np.array([np.nan] + [1] * (first - 1) + [0] * (count - first)))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "int64", "uint64"])
def test_integer_powers_are_exact_up_to_their_overflow(lib, dtype):
    def outcome(module, x, n):
        try:
            return module.matrix_power(x, n).tolist()
        except OverflowError as error:
            return str(error)

    x = np.array([[[1, 0], [0, 1]], [[1, 1], [1, 0]], [[-2, 0], [0, 1]]]).astype(dtype)
    for base in (x[:2], x):
        for n in (0, 1, 2, 7, 8, 10, 11, 12, 13, 31, 32, 45, 46, 63, 64, 91, 92, 93):
            for exponents in (n, [3, n, n][: len(base)]):
                assert outcome(lib, base, exponents) == outcome(zt, base, exponents)


def test_the_sums_within_an_integer_power_may_exceed_64_bits(lib):
    nilpotent = 2**62 * np.array([[1, 1], [-1, -1]])
    assert_same(lib.matrix_power(nilpotent, 2), np.zeros((2, 2), "int64"))
    with pytest.raises(OverflowError):
        lib.matrix_power(np.full((4, 4), -(2**63)), 2)  # each sum is 2^128


PRODUCTS = {
    "small": ((70, 4, 3), (70, 3, 5)),
    "long sums": ((2, 1, 1500), (2, 1500, 3)),
    "tiles": ((2, 70, 37), (2, 37, 131)),
    "scattered tiles": ((2, 1, 20, 19), (3, 19, 18)),
    "scattered long sums": ((2, 1, 1, 600), (3, 600, 2)),
    "row": ((1, 40), (40, 30)),
    "column": ((30, 40), (40, 1)),
    "outer": ((30, 1), (1, 40)),
}
LAYOUTS = [
    lambda x: x,
    lambda x: x.swapaxes(-1, -2).copy().swapaxes(-1, -2),
    lambda x: np.concatenate([x, x], axis=-1)[..., 1 : x.shape[-1] + 1],
    lambda x: x[::-1],
]


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int32", "int64", "float32", "float64"]
)
@pytest.mark.parametrize("shapes", PRODUCTS.values(), ids=PRODUCTS)
def test_products(lib, rng, shapes, dtype):
    def draw(shape):
        if dtype == "bool":
            return rng.random(shape) < shapes[0][-1] ** -0.5
        limit = 50 if dtype.startswith("float") else 2**63  # floats stay exact, and integers wrap
        return rng.integers(-limit, limit, shape).astype(dtype)

    for i, layout in enumerate(LAYOUTS):
        a, b = layout(draw(shapes[0])), LAYOUTS[i - 1](draw(shapes[1]))
        assert_same(lib.matmul(a, b), a @ b)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("shapes", PRODUCTS.values(), ids=PRODUCTS)
def test_16_bit_products_are_summed_in_float32_and_rounded_once(lib, rng, shapes, dtype):
    def draw(shape):
        return rng.integers(-20, 20, shape).astype(dtype)  # only float32 keeps their sums exact

    for i, layout in enumerate(LAYOUTS):
        a, b = layout(draw(shapes[0])), LAYOUTS[i - 1](draw(shapes[1]))
        want = (a.astype("float64") @ b.astype("float64")).astype(dtype)
        assert_same(lib.matmul(a, b), want)
    dout = draw(want.shape)
    assert_same(lib.backward.matmul(dout, a, b), zt.backward.matmul(dout, a, b))
    for other in (*HALVES, "int8", "float32"):
        assert_same(lib.matmul(a, b.astype(other)), zt.matmul(a, b.astype(other)))


def test_a_scattered_batch_of_large_products(lib, rng):
    a, b = (rng.integers(-9, 9, (2, 370, 370)).astype("float32") for _ in range(2))
    assert_same(lib.matmul(a[::-1], b), a[::-1] @ b)


def test_float32_products_keep_every_bit(lib, rng):
    x = rng.normal(size=(256, 256)).astype("float32")
    assert_same(lib.matmul(x, np.eye(256, dtype="float32")), x)
