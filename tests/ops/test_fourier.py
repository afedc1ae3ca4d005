"""zt.fft against the matrices that define it, and under the transforms."""

import functools
import pickle

import numpy as np
import pytest

import ztensor as zt
from support import REALS, assert_same
from support.tracing import exact, vague

NORMS = ["backward", "ortho", "forward"]
ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
SEVERAL_AXES = [name + rank for name in ONE_AXIS[:4] for rank in "2n"]


def close(got, want, tolerance=1e-13):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert np.linalg.norm(np.ravel(got - want)) <= tolerance * np.linalg.norm(np.ravel(want))


def signal(rng, name, shape):
    """Complex wherever the op takes that."""
    x = rng.normal(size=shape)
    return x if name.startswith(("rfft", "ihfft")) else x + 1j * rng.normal(size=shape)


def like(rng, y):
    x = rng.normal(size=y.shape)
    return x + 1j * rng.normal(size=y.shape) if y.dtype.kind == "c" else x


def matrix_of(name, m, n, norm):
    """The op takes a vector of length m to this matrix times it, or to the real part of that."""
    is_inverse = name[0] == "i"
    rows, columns = np.ogrid[: n // 2 + 1 if name in ("rfft", "ihfft") else n, :m]
    waves = np.exp((2j if is_inverse else -2j) * np.pi * (rows * columns % n) / n)
    weights = columns < n
    if name in ("irfft", "hfft"):
        weights = (2 * columns <= n) * np.where(2 * columns % n == 0, 1, 2)
    divisors = {"backward": n if is_inverse else 1, "forward": 1 if is_inverse else n}
    return waves * weights / divisors.get(norm, np.sqrt(n))


@pytest.mark.parametrize("name", ONE_AXIS)
@pytest.mark.parametrize("norm", NORMS)
def test_values_and_derivatives_are_those_of_the_matrix(rng, name, norm):
    def like_result(y):
        return y.real if name in ("irfft", "hfft") else y

    for m, n in [(1, 1), (2, 2), (5, 5), (6, 6), (7, 3), (7, 4), (2, 7), (2, 8), (0, 3), (53, 53)]:
        op = functools.partial(getattr(zt.fft, name), n=n, axis=0, norm=norm)
        matrix, x = matrix_of(name, m, n, norm), signal(rng, name, (m, 2))
        close(y := op(x), like_result(matrix @ x))
        dout, v = like(rng, y), like(rng, x)
        adjoint = matrix.conj().T @ dout
        close(zt.vjp(op, x)[1](dout)[0], adjoint if x.dtype.kind == "c" else adjoint.real)
        close(zt.jvp(op, (x,), (v,))[1], like_result(matrix @ v))


@pytest.mark.parametrize("name", SEVERAL_AXES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"axes": (2, 0), "norm": "ortho"},
        {"s": (5, 2), "axes": (0, -1), "norm": "forward"},
        {"s": (-1, -1), "axes": (1, 2), "norm": None},
        {"s": (2, 7, 3), "axes": (2, 1, 0)},
        {"axes": (1, 1)},
        {"axes": (0,)},
    ],
    ids=str,
)
def test_several_axes_as_in_numpy(rng, name, options):
    x, f = signal(rng, name, (3, 4, 5)), functools.partial(getattr(np.fft, name), **options)
    close(getattr(zt.fft, name)(x, **options), f(x))
    close(zt.program(f, vague(x))(x), f(x))


def test_s_alone_is_for_the_last_axes_and_no_axes_is_a_copy(rng):
    x = rng.normal(size=(2, 3, 4))
    close(zt.fft.rfftn(x, (2, 5)), np.fft.rfftn(x, (2, 5), (1, 2)))
    z = x + 0j
    close(y := zt.fft.fftn(z, axes=()), z)
    assert not np.shares_memory(y, z)
    assert zt.fft.ifftn(2.0) == 2


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_only_floats_of_up_to_32_bits_give_single_precision(lib, dtype):
    is_single = dtype.kind in "fV" and dtype.itemsize <= 4
    x = np.ones(4, dtype)
    assert lib.fft.fft(x).dtype == lib.fft.rfft(x).dtype == ("c8" if is_single else "c16")
    assert lib.fft.irfft(x).dtype == ("f4" if is_single else "f8")


@pytest.mark.parametrize("name", ONE_AXIS)
@pytest.mark.parametrize("n", [4096, 1009])
def test_single_precision_stays_single_and_accurate(rng, name, n):
    x = signal(rng, name, n)
    single = x.astype("complex64" if x.dtype.kind == "c" else "float32")
    op, kernel = getattr(zt.fft, name), getattr(zt.backward, name)
    y, dx = op(single), kernel(dout := op(x), single)
    assert (np.finfo(y.dtype).bits, dx.dtype) == (32, single.dtype)
    close(y.astype(dout.dtype), dout, 1e-6)
    close(dx.astype(x.dtype), kernel(dout, x), 1e-6)


def power_of(y):
    return zt.real(y * zt.conj(y))


@pytest.mark.parametrize("name", ONE_AXIS)
def test_derivatives_up_to_the_third(rng, name):
    matrix = matrix_of(name, 4, 5, "ortho")

    def by_fft(x):
        return zt.sum(power_of(getattr(np.fft, name)(x, 5, norm="ortho")) ** 2)

    def by_matrix(x):
        imaginary = 0 if name in ("irfft", "hfft") else matrix.imag @ x
        return zt.sum(((matrix.real @ x) ** 2 + imaginary**2) ** 2)

    x = rng.normal(size=4)
    for derive in (zt.grad, zt.jacfwd, zt.jacrev):
        by_fft, by_matrix = derive(by_fft), derive(by_matrix)
        close(by_fft(x), by_matrix(x))


def test_the_gradient_of_the_energy_is_twice_the_signal(rng):
    z = signal(rng, "fft", (3, 4))
    close(zt.grad(lambda z: zt.sum(power_of(zt.fft.fft2(z, norm="ortho"))))(z), 2 * z)


def test_a_row_that_is_left_out_does_not_poison_the_gradient():
    def first_row(x):
        return zt.fft.irfft(zt.fft.rfft(zt.sqrt(x)))[0, 0]

    x = np.array([[4.0, 1.0], [0.0, np.nan]])
    assert zt.grad(first_row)(x).tolist() == [[0.25, 0], [0, 0]]
    with pytest.warns(zt.GradientWarning, match="sqrt"):
        zt.grad(first_row)(np.array([[4.0, 0.0]]))


def convolved(x, w):
    n = x.shape[-1] + w.shape[-1] - 1
    return np.fft.irfft(np.fft.rfft(x, n) * np.fft.rfft(w, n), n)


def test_one_program_convolves_at_any_lengths(rng):
    def f(x, w):
        return convolved(x, w), zt.grad(lambda w: zt.sum(convolved(x, w) ** 2))(w)

    unknown = zt.Spec((None,), "float64")
    program = pickle.loads(pickle.dumps(zt.program(f, unknown, unknown)))
    for m, k in [(5, 3), (4, 1), (2, 9)]:
        x, w = rng.normal(size=m), rng.normal(size=k)
        want = np.convolve(x, w)
        for y, dw in (program(x, w), zt.jit(f)(x, w)):
            close(y, want)
            close(dw, 2 * np.correlate(want, x, "valid"))
    with pytest.raises(ValueError, match="at least 1 point"):
        program(np.zeros(0), np.ones(1))


def test_in_a_loop_and_over_a_batch(rng):
    decay = np.exp(-(zt.fft.rfftfreq(6) ** 2))

    def diffused(u):
        return zt.scan(lambda u, _: (zt.fft.irfft(decay * zt.fft.rfft(u)), ()), u, np.zeros(3))[0]

    def directly(u):
        return np.fft.irfft(decay**3 * np.fft.rfft(u))

    u = rng.normal(size=(2, 6))
    close(zt.vmap(diffused)(u), directly(u))
    close(zt.jacrev(diffused)(u[0]), directly(np.eye(6)))


def test_specs_know_the_lengths_that_are_given():
    x = zt.Spec((None, None), "float32")
    assert zt.fft.fft(x, 8) == zt.Spec((None, 8), "complex64")
    assert np.fft.rfft2(x, (4, 6)) == zt.Spec((4, 4), "complex64")
    assert zt.fft.irfft(zt.fft.rfft(x), 5) == zt.Spec((None, 5), "float32")
    assert zt.fft.irfft(zt.Spec((None, 3), "complex128")) == zt.Spec((None, 4), "float64")


def test_frequencies_and_shifts_of_an_unknown_length():
    def f(x, d):
        n = x.shape[0]
        return zt.fft.fftfreq(n, d), zt.fft.rfftfreq(n, d), np.fft.fftshift(x), np.fft.ifftshift(x)

    program = zt.program(f, zt.Spec((None,), float), exact(np.float64()))
    for n in (1, 4, 7):
        x = np.arange(float(n))
        want = np.fft.fftfreq(n, 0.1), np.fft.rfftfreq(n, 0.1), *f(x, 1)[2:]
        assert_same(program(x, np.float64(0.1)), want, ulps=2)
    assert_same(program(np.zeros(0), np.float64(0.1)), [np.zeros(0)] * 4)
    assert zt.grad(lambda d: zt.fft.fftfreq(4, d)[1])(0.5) == -1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: zt.fft.fft([]), ValueError, r"fft: .*axis 0 of shape \(0,\) needs at least 1"),
        (lambda: zt.fft.ifft(np.ones((0, 2)), 0), ValueError, "ifft: .* needs at least 1 point"),
        (lambda: zt.fft.fft([1.0], -1), ValueError, "fft: n must not be negative"),
        (lambda: zt.fft.fft([1.0], 2.0), TypeError, "fft: n must be an integer"),
        (lambda: zt.fft.fft(1.0), np.exceptions.AxisError, "fft: "),
        (lambda: zt.fft.fft([1.0], norm="unit"), ValueError, "fft: norm must be"),
        (lambda: zt.fft.rfft([1j]), TypeError, "rfft: x must be real"),
        (lambda: zt.fft.ihfft([1j]), TypeError, "ihfft: x must be real"),
        (lambda: zt.fft.irfft([1.0]), ValueError, "irfft: .* needs 2 frequencies"),
        (lambda: zt.fft.fft2([1.0]), np.exceptions.AxisError, "fft2: "),
        (lambda: zt.fft.fft2([[1.0]], (2,)), ValueError, "fft2: s has 1 lengths"),
        (lambda: zt.fft.fftn([1.0], (-2,)), ValueError, "fftn: each length in s must not be neg"),
        (lambda: zt.fft.rfftn(1.0), ValueError, "rfftn: .* needs an axis"),
        (lambda: zt.fft.fftfreq(-1), ValueError, "fftfreq: n must not be negative"),
        (lambda: zt.fft.fftfreq(2, [1.0, 2.0]), TypeError, "fftfreq: d must be one real number"),
        (lambda: zt.fft.rfftfreq(2, dtype=int), TypeError, "rfftfreq: dtype must be a real"),
        (lambda: zt.fft.fftshift([1.0], 1), np.exceptions.AxisError, "fftshift: "),
        (lambda: zt.fft.fftn([1.0], axes=range(2**40)), ValueError, "fftn: .* the limit is 32"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call()
