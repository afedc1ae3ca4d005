import numpy as np

from support import COMPLEX, FLOAT32, FLOAT64, HALVES, REALS

from .base import Spec, call


def one_axis_calls(make):
    yield call(make((5,)))
    yield call(make((3, 2)), n=4, axis=0, norm="ortho")
    yield call(make((0, 3)), n=4)
    yield call(make((2, 4)), n=3, norm="forward")
    yield call(make((2, 0)), n=2)


def two_axes_calls(make):
    yield call(make((2, 3)))
    yield call(make((3, 2)), s=(2, 3), axes=(1, 0), norm="ortho")
    yield call(make((0, 2, 3)), s=(3, 2), axes=(1, 2))


def transform(name):
    def reference(x, **options):
        x = x.astype("float32") if x.dtype in HALVES else x
        x = x.astype("float64") if x.dtype.kind in "biu" else x
        if x.shape[-1] == 0:  # np.fft.irfft does not pad an empty axis with zeros
            x = np.zeros((*x.shape[:-1], 1), x.dtype)
        return getattr(np.fft, name)(x, **options)

    calls = two_axes_calls if name[-1] in "2n" else one_axis_calls
    dtypes = REALS if name.startswith(("rfft", "ihfft")) else REALS + COMPLEX
    return Spec(f"fft.{name}", reference, calls, dtypes=dtypes, ulps=4)


def frequencies(name):
    def reference(n, d=1.0, dtype=None):
        return (getattr(np.fft, name)(n, d) if n else np.zeros(0)).astype(dtype)

    def calls(make):
        yield call(n=5, dtype=make.dtype)
        yield call(n=6, d=0.3, dtype=make.dtype)
        yield call(n=0)
        yield call(n=1, d=-2)

    return Spec(f"fft.{name}", reference, calls, dtypes=(FLOAT32, FLOAT64), ulps=2)


def shift(name):
    def reference(x, **options):
        return getattr(np.fft, name)(x, **options) if x.ndim else x

    def calls(make):
        yield call(make((5,)))
        yield call(make((3, 4)), axes=0)
        yield call(make((0, 3)))
        yield call(make((2, 3, 3)), axes=(-1, 0))
        yield call(make((3, 0)))
        yield call(make(()))

    return Spec(f"fft.{name}", reference, calls, dtypes=REALS + COMPLEX)


SPECS = [
    *(
        transform(name + rank)
        for name in ("fft", "ifft", "rfft", "irfft")
        for rank in ("", "2", "n")
    ),
    *map(transform, ["hfft", "ihfft"]),
    *map(frequencies, ["fftfreq", "rfftfreq"]),
    *map(shift, ["fftshift", "ifftshift"]),
]
