"""ztensor.scipy.signal gives SciPy's results, and differentiates."""

import functools
import inspect

import numpy as np
import pytest
import scipy.signal

import ztensor as zt
from ztensor.scipy import signal
from ztensor.testing import assert_close, check_grads

SHAPES = [
    ((), ()),
    ((7,), (4,)),
    ((3,), (6,)),
    ((4,), (7,)),
    ((5, 6), (2, 3)),
    ((2, 1), (5, 4)),
    ((4, 3, 5), (2, 3, 2)),
]
MODES = ["full", "same", "valid"]
VARIANTS = [
    *((name, {"method": m}) for name in ("convolve", "correlate") for m in ("direct", "fft")),
    ("fftconvolve", {}),
]


@pytest.mark.parametrize("name", signal.__all__)
def test_signatures_are_scipys(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (signal, scipy.signal))
    assert [p.replace(annotation=p.empty) for p in ours.values()] == [*theirs.values()]


@pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
@pytest.mark.parametrize("mode", MODES)
def test_results_are_scipys(name, options, mode, rng):
    ours, theirs = (
        functools.partial(getattr(m, name), mode=mode, **options) for m in (signal, scipy.signal)
    )
    for shapes in SHAPES:
        x, y = (rng.normal(size=shape) for shape in shapes)
        assert_close(ours(x, y), theirs(x, y), atol=1e-13)
        assert_close(ours(x, y * (1 + 2j)), theirs(x, y * (1 + 2j)), atol=1e-13)
        assert_close(ours(np.float32(x), np.float32(y)), theirs(x, y).astype("f4"), atol=1e-5)
        whole = np.int64(9 * x), np.int64(9 * y)
        if x.ndim:
            assert_close(ours(*whole), theirs(*whole), atol=1e-12)


@pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
@pytest.mark.parametrize("mode", MODES)
def test_transforms(name, options, mode, rng):
    f = functools.partial(getattr(signal, name), mode=mode, **options)
    compiled = zt.jit(f)
    for shapes in SHAPES[1:5]:
        xs, ys = (rng.normal(size=(2, *shape)) for shape in shapes)
        check_grads(f, xs[0], ys[0], order=2)
        assert_close(compiled(xs[0], ys[0]), f(xs[0], ys[0]), atol=1e-13)
        assert_close(zt.vmap(f)(xs, ys)[1], f(xs[1], ys[1]), atol=1e-13)


@pytest.mark.parametrize("mode", MODES)
def test_the_axes_that_are_not_convolved_broadcast(mode, rng):
    x, y = rng.normal(size=(3, 8, 1)), rng.normal(size=(3, 4, 2))
    assert_close(
        signal.fftconvolve(x, y, mode, 1), scipy.signal.fftconvolve(x, y, mode, 1), atol=1e-13
    )


def test_only_large_floating_operands_take_the_fft():
    x = np.r_[np.nan, np.ones(2999)]
    assert np.isnan(signal.convolve(x, np.ones(3))).sum() == 3
    assert np.isnan(signal.convolve(x, np.ones(3000))).all()
    assert signal.convolve(np.full(3000, 2**45 + 1), np.ones(3000, int))[2] == 3 * (2**45 + 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], [[1]]), "convolve: in1 has rank 1 and in2 has rank 2"),
        (([1], [1], "wrap"), "mode must be one of"),
        (([1], [1], "full", "fast"), "method must be one of"),
        ((np.ones((2, 3)), np.ones((3, 2)), "valid"), "at least as long"),
        (([1], []), "may be empty"),
    ],
)
def test_errors(arguments, message):
    with pytest.raises(ValueError, match=message):
        signal.convolve(*arguments)


def test_the_rest_is_scipys():
    assert signal.butter is scipy.signal.butter
