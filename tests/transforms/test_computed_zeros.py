"""A zero that meets an infinite derivative: quiet if it was selected, loud if it was computed.

The suite turns every warning into an error, so a call that passes was quiet.
"""

import concurrent.futures
import itertools
import pickle
import warnings

import numpy as np
import pytest
from scipy import special

import ztensor as zt
from support import lookup, lookup_backward, map_arrays
from support.specs import SPECS
from support.specs.base import ElementwiseSpec, Maker
from support.tracing import as_exact_program, as_program, eagerly
from ztensor._ztensor import indeterminate_count
from ztensor.testing import assert_close

DIFFERENTIABLE = [spec for spec in SPECS if lookup_backward(zt, spec.name)]
X = np.array([0.0, 4.0])
each_mode = pytest.mark.parametrize("mode", [eagerly, as_program])

COMPUTED = {
    "mixture": ("log", lambda w: np.logaddexp(np.log(w) + np.log(3.0), np.log1p(-w / 8))),
    "logsumexp": ("log", lambda w: zt.logsumexp(np.log(w))),
    "softmax": ("log", lambda w: zt.softmax(np.log(w))[0]),
    "power": ("log", lambda w: np.exp(np.log(w))),
    "square of a root": ("sqrt", lambda w: np.sqrt(w) ** 2),
    "product of roots": ("sqrt", lambda w: (r := np.sqrt(w)) * r),
    "cosine of a root": ("pow", lambda w: np.cos(w**0.5)),
    "inverse of an inverse": ("divide", lambda w: 1 / (1 / w)),
    "arc": ("acos", lambda w: np.arccos(1 - w / 8) ** 2),
    "overflow": ("exp", lambda w: np.log1p(np.exp(800 - w * 200))),
    "cancellation": ("sqrt", lambda w: np.exp(r := np.sqrt(w)) - r),
    "in a matrix product": ("sqrt", lambda w: (r := np.sqrt(w)) @ r),
    "chosen by where": ("sqrt", lambda w: np.where(w < 1, np.sqrt(w) ** 2, 0)),
    "selected and computed": ("sqrt", lambda w: (r := np.sqrt(w))[1] + r**2),
    "hardswish's minimum": ("sqrt", lambda w: zt.hardswish(np.sqrt(w) - 1.5)),
    "no weights": ("logsumexp", lambda w: np.exp(zt.logsumexp([1.0], b=w[:1]))),
}


@each_mode
@pytest.mark.parametrize("name", COMPUTED)
def test_a_computed_zero_warns(name, mode, on_device):
    op, f = COMPUTED[name]
    gradient = zt.grad(lambda w: np.sum(f(w)))
    run = zt.program(gradient, zt.Spec((None,), float)) if mode is as_program else gradient
    with pytest.warns(zt.GradientWarning, match=f"^{op}: .* computed to be 0.*; .") as caught:
        found = run(on_device(X))
    assert caught[0].filename == __file__
    assert np.isfinite(found.numpy()).all()
    run(on_device(X + 1))


SELECTED = {
    "where": lambda y, x: np.where(x > 0, y * y, 0),
    "slice": lambda y, x: y[1:] ** 2,
    "take": lambda y, x: y[[1, 1]],
    "mask": lambda y, x: y[x > 0],
    "constant factor": lambda y, x: y * [0.0, 1.0],
    "indicator": lambda y, x: (x > 0) * np.exp(y),
    "constant matrix": lambda y, x: np.array([[0.0, 1], [0, 2]]) @ y,
    "constant numerator": lambda y, x: np.array([0.0, 1]) / (y + 1),
    "xlogy of no counts": lambda y, x: special.xlogy([0, 3], y + 1),
    "infinite offset": lambda y, x: zt.logsumexp(y + np.array([-np.inf, 0])),
    "constant weight": lambda y, x: zt.logsumexp(y, b=[0, 1]),
    "max": lambda y, x: np.max(y),
    "maximum": lambda y, x: np.maximum(y, 1),
    "relu": lambda y, x: zt.relu(y - 1),
    "clip": lambda y, x: np.clip(y, 1, 9),
    "floor": lambda y, x: np.floor(y) * x,
    "unstack": lambda y, x: zt.unstack(y, num=2)[1],
    "row of a reduction": lambda y, x: zt.logsumexp(y[:, None] * np.ones(3), 1)[1],
    "matrix of a batch": lambda y, x: np.linalg.det(y[:, None, None] + 3 * np.eye(2))[1],
    "triangle": lambda y, x: np.triu(y * np.ones((2, 1)), 1),
    "cumulative sum": lambda y, x: np.cumsum(y[::-1])[0],
    "cumulative maximum": lambda y, x: np.maximum.accumulate(y[::-1]),
    "nonlinear afterwards": lambda y, x: np.sum(np.where(x > 0, y * np.log(x), 0)) ** 2,
}


@pytest.mark.parametrize("mode", [eagerly, as_program, as_exact_program])
@pytest.mark.parametrize("name", SELECTED)
def test_a_selected_zero_is_quiet(name, mode):
    def f(x):
        return np.sum(SELECTED[name](np.sqrt(x), x))

    nearby = X + np.array([1e-300, 0]) * (name not in ("where", "mask", "indicator"))
    if name != "nonlinear afterwards":
        assert_close(mode(zt.grad(f))(X), zt.grad(f)(nearby), atol=1e-100)
    if mode is not as_program:
        hessian = mode(zt.hessian(f))(X)
        # In these an infinite rate of change meets a zero, which gives NaN.
        is_loud = name in ("constant numerator", "xlogy of no counts", "matrix of a batch")
        assert np.isfinite(hessian.flat[is_loud:]).all()


@pytest.mark.parametrize("mode", [eagerly, as_program])
@pytest.mark.parametrize("scan", [np.cumprod, np.logaddexp.accumulate])
def test_a_scan_does_not_depend_on_what_comes_later(scan, mode):
    gradient = mode(zt.grad(lambda x: scan(np.sqrt(x))[0]))(np.array([4.0, 0.0]))
    assert_close(gradient, np.array([0.25, 0]), rtol=1e-15)


def test_the_zeros_of_a_seed_are_selected():
    assert_close(zt.jacobian(np.sqrt)(X), np.diag([np.inf, 0.25]))
    assert_close(zt.vjp(np.sqrt, X)[1]([0, 1])[0], np.array([0, 0.25]))


@each_mode
@pytest.mark.parametrize(
    "f",
    [
        lambda s: special.ndtr((np.inf - s) / s),
        lambda s: np.exp(-np.exp(np.inf * s)),
        lambda s: np.exp(-s / np.zeros(())),
        lambda s: np.exp(-(np.zeros(()) ** -s)),
        lambda s: zt.gammaincc(s, s * np.inf),
    ],
)
def test_a_result_that_is_pinned_at_infinity_is_quiet(f, mode):
    assert mode(zt.grad(f))(1.5) == mode(zt.hessian(f))(1.5) == 0


def test_a_zero_that_is_computed_in_a_second_derivative_warns():
    def slope(theta):  # -theta, written with two infinite derivatives
        return zt.grad(lambda x: np.cos(np.sqrt(theta) * x))(1.0)

    with pytest.warns(zt.GradientWarning, match="^sqrt"):
        zt.grad(slope)(0.0)


@pytest.mark.parametrize("size", [3, 50_000])
def test_backward_warns_too_at_any_size(size):
    w = zt.tensor(np.arange(size, dtype="float32"), requires_grad=True)
    zt.sum(zt.relu(zt.sin(zt.sqrt(w)) - 0.5)).backward()
    with pytest.warns(zt.GradientWarning, match="^sqrt"):
        zt.sum(zt.cos(zt.sqrt(w))).backward()


def test_a_kernel_that_is_called_directly_is_quiet():
    assert zt.backward.log(0.0, 0.0) == 0
    assert zt.program(zt.backward.log, *[zt.Spec((), float)] * 2)(0.0, 0.0) == 0


def test_a_program_warns_in_each_call_that_needs_it_and_after_pickling():
    program = zt.program(zt.grad(lambda x: np.sum(np.sqrt(x) ** 2)), zt.Spec((None,), float))
    for run in (program, pickle.loads(pickle.dumps(program))):
        for shift in (0, 0, 1, 1, 0):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                assert_close(run(X + shift), np.array([shift, 1.0]), rtol=1e-15)
            assert len(caught) == 1 - shift


def test_another_threads_zeros_cause_no_warning():
    guarded = zt.grad(lambda x: np.sum(np.where(x > 0, np.log(x), 0)))
    finite = zt.grad(lambda x: np.sum(np.log(x) ** 2))
    x = np.repeat([0.0, 1.0], 20_000)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        results = [pool.submit(f, y) for _ in range(30) for f, y in [(guarded, x), (finite, x + 1)]]
    assert all(np.isfinite(result.result()).all() for result in results)


# These count as computed: a parameter of 0, the spread of one element, the factor of a corner.
HAVE_OTHER_ZEROS = "elu stanh matrix_power var std softmax log_softmax linalg.cholesky".split()  # noqa: SIM905
HAVE_OTHER_ZEROS += [f"linalg.{name}" for name in ("solve_triangular", "eigh", "svd", "qr", "lu")]
# So do the angle of a real number, and a Fourier coefficient of 0.
HAVE_OTHER_ZEROS += ["angle", "fft.irfft", "fft.irfft2", "fft.irfftn", "fft.hfft"]


@pytest.mark.parametrize("spec", DIFFERENTIABLE, ids=str)
def test_every_op_tells_selected_zeros_from_computed_ones(spec, rng):
    """Each element of an operand gets an infinite derivative, and some results are left out."""
    op = lookup(zt, spec.name)
    for operands, parameters in list(spec.calls(Maker(np.dtype("float64"))))[::2]:
        first = 1 if spec.name == "where" else 0
        x = operands[first]
        if getattr(x, "dtype", None) != "float64":
            continue

        def results(x, operands=operands, first=first, parameters=parameters):
            y = op(*operands[:first], x, *operands[first + 1 :], **parameters)
            return list(y[-1:]) if isinstance(y, list | tuple) else [y]

        values = results(x)
        if not all(y.dtype == "float64" and np.isfinite(y).all() for y in values):
            continue
        kept = map_arrays(
            lambda y: rng.uniform(1, 2, y.shape) * (rng.random(y.shape) < 0.3), values
        )

        def total(x, shape=lambda y: y, kept=kept, results=results):
            return sum(zt.sum(shape(y) * w) for y, w in zip(results(x), kept, strict=True)) + 0.0

        def at_a_minimum(y):
            return (y - y.detach()) ** 2

        slopes = zt.grad(total)(x)
        zeros = np.zeros(x.shape)
        if slopes.any():
            with pytest.warns(zt.GradientWarning, match="^sqrt"):
                zt.grad(lambda z, x=x, total=total: total(x + zt.sqrt(z), at_a_minimum))(zeros)
        if spec.name in HAVE_OTHER_ZEROS:
            kept[:] = map(np.zeros_like, kept)
        zt.grad(lambda z, x=x, total=total: total(x + zt.sqrt(z)))(zeros)


@pytest.mark.parametrize(
    "spec", [s for s in DIFFERENTIABLE if isinstance(s, ElementwiseSpec)], ids=str
)
def test_a_kernel_reports_each_infinite_derivative_and_the_warning_has_advice(spec, isa):
    kernel, arity = lookup_backward(zt, spec.name), len(spec.domains)
    values, is_singular = np.array([0, 1, -1, 2, -2, 0.5, 1e4, -1e4]), False
    for point, parameters, i in itertools.product(
        itertools.product(values, repeat=min(arity, 2)), spec.variants, range(arity)
    ):
        operands = (*point, *point)[:arity]
        is_infinite = not np.isfinite(kernel(1.0, *operands, wrt=i, **parameters))
        count = indeterminate_count()
        assert kernel(0.0, *operands, wrt=i, **parameters) == 0
        assert (indeterminate_count() != count) == is_infinite
        is_singular |= is_infinite
    assert is_singular == bool(lookup(zt, spec.name)._record.advice)
