"""Medians and quantiles: two neighbours in rank are selected from each row, and then combined."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

import numpy as np

from .. import _ops as zt
from .._core.abstract import Variable, infer
from .._core.levels import as_tensor, is_inexact, known_shape
from .._primitives.checks import require_all, require_shape
from .._primitives.derivatives import rounded
from .._primitives.order import argsort_at
from .composite import composite
from .operands import as_operand, beside
from .precision import as_double, floating_dtype, require_real, result_dtype

Axes = SupportsIndex | Sequence[SupportsIndex] | None


def _plotting_position(alpha: float, beta: float, n: Any, q: Any) -> Any:
    return n * q + (alpha + q * (1 - alpha - beta)) - 1


def _halfway(low: Any, high: Any) -> Any:
    """Where a + b overflows, or is infinite anyway, the halves are added instead."""
    total = low + high
    return zt.where(zt.isinf(total), low / 2 + high / 2, total / 2)


# Each method's rank, counted from 0, of the quantile q among n elements. The definitions are
# Hyndman and Fan's, under NumPy's names, and the last of each table are NumPy's own.
_WHOLE_RANKS: dict[str, Callable[[Any, Any], Any]] = {
    "inverted_cdf": lambda n, q: zt.ceil(n * q) - 1,
    "closest_observation": lambda n, q: zt.round(n * q) - 1,
    "lower": lambda n, q: zt.floor((n - 1) * q),
    "higher": lambda n, q: zt.ceil((n - 1) * q),
    "nearest": lambda n, q: zt.round((n - 1) * q),
}
_HALF_RANKS: dict[str, Callable[[Any, Any], Any]] = {
    "averaged_inverted_cdf": lambda n, q: (zt.floor(n * q) + zt.ceil(n * q) - 1) / 2,
    "midpoint": lambda n, q: (zt.floor((n - 1) * q) + zt.ceil((n - 1) * q)) / 2,
}
CONTINUOUS_RANKS: dict[str, Callable[[Any, Any], Any]] = {
    "linear": lambda n, q: (n - 1) * q,
    "interpolated_inverted_cdf": functools.partial(_plotting_position, 0, 1),
    "hazen": functools.partial(_plotting_position, 1 / 2, 1 / 2),
    "weibull": functools.partial(_plotting_position, 0, 0),
    "median_unbiased": functools.partial(_plotting_position, 1 / 3, 1 / 3),
    "normal_unbiased": functools.partial(_plotting_position, 3 / 8, 3 / 8),
}
_RANKS = CONTINUOUS_RANKS | _HALF_RANKS | _WHOLE_RANKS


def _between(low: Any, high: Any, t: Any) -> Any:
    """The point a share t of the way from low to high, for t in [0, 1].

    It steps from the nearer end, so that it is exact at both and if they are equal, and else within
    2 ULP of the larger. Where the gap overflows or is infinite it is their weighted sum.
    """
    gap = high - low
    is_finite = zt.isfinite(gap)
    gap = zt.where(is_finite, gap, 0)
    stepped = zt.where(t < 0.5, low + gap * t, high - gap * (1 - t))
    weighted = zt.where(t == 0, low, zt.where(t == 1, high, low * (1 - t) + high * t))
    return zt.where(is_finite, stepped, weighted)


class _Samples:
    """x as a matrix, with a row for each element of a reduction over `axis`."""

    def __init__(self, label: str, x: Any, axis: Any, keepdims: bool, skips_nan: bool) -> None:
        x = as_operand(x)
        # The axes that a sum reduces are left with length 1.
        frame = Variable((0,) * x.ndim, np.dtype(bool))
        lengths = infer(zt.sum, frame, axis=axis, keepdims=True)[0].shape
        axes, kept = ([k for k in range(x.ndim) if lengths[k] == n] for n in (1, 0))
        sides = [math.prod(x.shape[k] for k in group) for group in (kept, axes)]
        self.rows = zt.reshape(zt.permute_dims(x, kept + axes), sides)
        self.shape = [1 if k in axes else n for k, n in enumerate(x.shape) if keepdims or k in kept]
        self._label, self._axes = label, tuple(axes)
        self._skips_nan = skips_nan and is_inexact(x.dtype)
        # The number of elements that count, as a column or as one for all rows if there are any.
        self.count = as_tensor(
            zt.sum(~zt.isnan(self.rows), 1, keepdims=True, dtype="float64")
            if self._skips_nan
            else zt.full(
                (int(known_shape(self.rows)[0] != 0), 1), sides[1], dtype="float64", device=x.device
            )
        )
        self.last = zt.maximum(self.count - 1, 0)

    def at(self, ranks: Any) -> Any:
        """The elements of these ranks in each row. An empty row gives 0."""
        rows = self.rows
        positions = argsort_at(rows, zt.astype(ranks, "int64"))
        if known_shape(rows)[1] in (0, None):
            rows = zt.concat([rows, zt.zeros_like(rows, shape=(rows.shape[0], 1))], axis=1)
        return zt.take_along_axis(rows, positions, 1)

    def around(self, ranks: Any) -> tuple[Any, Any]:
        """The elements of two matrices of ranks, in float64, from one selection."""
        count = ranks[0].shape[1]
        both = as_double(self.at(zt.concat(ranks, axis=1)))
        return both[:, :count], both[:, count:]

    def finished(self, y: Any, empty: Any) -> Any:
        """y, with NaN for the rows that hold one, and `empty` for those with nothing."""
        if not is_inexact(y.dtype) and empty is None:
            message = (
                f"{self._label}: there are no elements along axes {self._axes}, and {y.dtype} has "
                "no NaN to give; choose a value with empty="
            )
            require_shape(self.rows[:, :1].shape[1:], (1,), ValueError, message)
            return y
        if is_inexact(self.rows.dtype) and not self._skips_nan:
            peak = zt.max(self.rows, 1, keepdims=True, empty=0)
            y = y * zt.where(zt.isnan(peak), peak, 1)  # a factor, so the derivatives are NaN too
        reduce = zt.mean if is_inexact(y.dtype) else zt.max
        nothing = zt.zeros_like(y, shape=(self.count.shape[0], 0))
        return zt.where(self.count == 0, reduce(nothing, 1, keepdims=True, empty=empty), y)


def _median(samples: _Samples, empty: Any) -> Any:
    middle = samples.last / 2
    y = _halfway(*samples.around([zt.floor(middle), zt.ceil(middle)]))
    y = samples.finished(rounded(y, floating_dtype(samples.rows)), empty)
    return zt.reshape(y, samples.shape)


def _quantile(label: str, samples: _Samples, q: Any, method: Any, empty: Any) -> Any:
    if not isinstance(method, str) or method not in _RANKS:
        raise ValueError(f"{label}: method must be one of {', '.join(_RANKS)}, not {method!r}")
    shares = as_operand(q)
    require_real(x=samples.rows, q=shares)
    shares = as_double(shares)
    require_all((shares >= 0) & (shares <= 1), message=f"{label}: q is out of range; use 0 to 1")
    shares = beside(samples.rows, shares)
    rank, last = _RANKS[method](samples.count, zt.reshape(shares, -1)), samples.last
    # Unlike `clip`, this leaves the whole derivative to a rank that lies on a bound.
    rank = zt.where(rank > last, last, zt.where(rank >= 0, rank, 0))
    if method in _WHOLE_RANKS:
        y = samples.at(rank)
    else:
        # The last rank is the end of the last interval, which gives it a slope in q.
        below = zt.minimum(zt.floor(rank), zt.maximum(last - 1, 0))
        y = _between(*samples.around([below, zt.minimum(below + 1, last)]), rank - below)
        y = rounded(y, result_dtype(zt.copysign, samples.rows, q))
    return zt.reshape(samples.finished(y, empty).T, (*shares.shape, *samples.shape))


_MEDIAN_NOTE = "The middle element of the stable order gets dout, or the middle two half each."
_QUANTILE_NOTE = """\
The two neighbours in the stable order share dout by their weights. In q it is the slope between
them: at a corner that to the right, at q = 1 that to the left, and 0 for a method with steps."""


@composite("ztensor", note=_MEDIAN_NOTE)
def median(x: Any, /, axis: Axes = None, *, keepdims: bool = False, empty: Any = None) -> Any:
    """The middle element over `axis`, or the mean of the middle two. It is NaN if any element is.

    Bool and integers become float64. No elements give `empty`, or by default NaN.

    >>> zt.median([[4, 1, 9, 2]], axis=1), zt.median(np.ones((1, 0)), axis=1, empty=0.0)
    (array([3.]), array([0.]))
    """
    return _median(_Samples("median", x, axis, keepdims, skips_nan=False), empty)


@composite("ztensor", note=_MEDIAN_NOTE)
def nanmedian(x: Any, /, axis: Axes = None, *, keepdims: bool = False, empty: Any = None) -> Any:
    """The `median` of the elements that are not NaN. Where there are none it is `empty`, or NaN.

    >>> zt.nanmedian([[1.0, np.nan, 2.0], [np.nan, np.nan, np.nan]], axis=1, empty=0.0)
    array([1.5, 0. ])
    """
    return _median(_Samples("nanmedian", x, axis, keepdims, skips_nan=True), empty)


@composite("ztensor", note=_QUANTILE_NOTE)
def quantile(
    x: Any,
    q: Any,
    /,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    empty: Any = None,
) -> Any:
    """The value below which a share q of x lies, over `axis`. It is NaN if any element is.

    q is from 0 to 1, and its axes come first in the result. `method` is one of NumPy's. These
    interpolate, in the floating dtype of x and q: linear, interpolated_inverted_cdf, hazen,
    weibull, median_unbiased, normal_unbiased, averaged_inverted_cdf and midpoint. An infinite
    neighbour gives that infinity unless its weight is 0, and -inf with inf gives NaN. These pick an
    element, in x's dtype: inverted_cdf, closest_observation, lower, higher and nearest.

    No elements give `empty`, or by default NaN, or a ValueError if the dtype has no NaN.

    >>> zt.quantile([1.0, 2.0, np.inf], [0.25, 0.5, 0.75])
    array([1.5, 2. , inf])
    """
    samples = _Samples("quantile", x, axis, keepdims, skips_nan=False)
    return _quantile("quantile", samples, q, method, empty)


@composite("ztensor", note=_QUANTILE_NOTE)
def nanquantile(
    x: Any,
    q: Any,
    /,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    empty: Any = None,
) -> Any:
    """The `quantile` of the elements that are not NaN. Where there are none it is `empty`, or NaN.

    >>> zt.nanquantile([1.0, np.nan, 2.0], [0.25, 1.0])
    array([1.25, 2.  ])
    """
    samples = _Samples("nanquantile", x, axis, keepdims, skips_nan=True)
    return _quantile("nanquantile", samples, q, method, empty)
