"""NumPy's histograms. They have derivatives in the weights, and through the edges in the range."""

import functools
import math
from typing import Any

import numpy as np

from .. import _ops as zt
from .._core.tracking import stop_gradient
from .._primitives.checks import require_all, require_shape
from .._primitives.derivatives import rounded
from .._ztensor import wrap
from .lengths import along, require
from .numpy_arguments import inexact, on_host, operand, placed, require_one_example, vector, weak
from .precision import Function, as_double


def _edges(x: Any, bins: Any, span: Any) -> Any:
    if isinstance(bins, str):
        require_one_example(x, span)
        values, ends = stop_gradient((x, span))
        ends = None if ends is None else tuple(map(float, ends))
        bins = len(np.histogram_bin_edges(on_host(values), bins, ends)) - 1
    if (edges := operand(bins)).ndim:
        message = "histogram: the edges must not decrease"
        require_all(vector(edges, "histogram", "bins")[:-1] <= edges[1:], message=message)
        return edges
    require(bins > 0, "histogram: the number of bins must be positive")
    low, high = (zt.min(x, empty=0), zt.max(x, empty=1)) if span is None else map(weak, span)
    is_valid = zt.isfinite(low) & zt.isfinite(high) & zt.less_equal(low, high)
    require_all(is_valid, message="histogram: the range must be finite and must not decrease")
    margin = zt.astype(zt.equal(low, high), inexact(x).dtype) / 2
    return wrap(placed(zt.linspace(low - margin, high + margin, bins + 1)))


def _totals(columns: list[Any], edges: list[Any], weights: Any, density: Any) -> Any:
    """A bin has its left edge, and the last its right edge too."""
    shape = [own.size - 1 for own in edges]
    ids, is_inside = 0, True
    for x, own, count in zip(columns, edges, shape, strict=True):
        ids = ids * count + zt.minimum(zt.searchsorted(own, x, side="right"), count) - 1
        is_inside &= (x >= own[0]) & (x <= own[-1])
    size = math.prod(shape)
    totals = zt.segment_sum(weights, zt.where(is_inside, ids, size), size + 1)[:-1]
    totals = zt.reshape(rounded(totals, weights.dtype), shape)
    if not density:
        return totals
    widths = [along(as_double(own[1:] - own[:-1]), k, len(edges)) for k, own in enumerate(edges)]
    return functools.reduce(zt.divide, widths, totals) / zt.sum(totals)


def _weights_for(x: Any, weights: Any) -> Any:
    if weights is None:
        return zt.ones_like(x, dtype="int64").ravel()
    weights = operand(weights)
    require_shape(weights.shape, x.shape, ValueError, "histogram: weights has shape {}, not {}")
    return weights.ravel()


def _histogram_bin_edges(x: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if isinstance(bins, str) and weights is not None:
        raise TypeError(f"histogram: bins={bins!r} takes no weights")
    return _edges(operand(x).ravel(), bins, range)


def _histogram(
    x: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    x, edges = operand(x), _histogram_bin_edges(x, bins, range, weights)
    return _totals([x.ravel()], [edges], _weights_for(x, weights), density), edges


def _is_several(bins: Any) -> bool:
    return isinstance(bins, list | tuple) or np.ndim(bins) > 0


def _histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    """An array has a point in each row, and a list has a coordinate in each item."""
    points = operand(sample)
    columns = (
        [points] if points.ndim == 1 else [*(points.T if hasattr(sample, "shape") else points)]
    )
    bins = bins if _is_several(bins) else [bins] * len(columns)
    spans = [None] * len(columns) if range is None else range
    if not len(columns) == len(bins) == len(spans):
        raise ValueError(f"histogramdd: bins and range must each have {len(columns)} items")
    edges = [
        _edges(x if span is None else as_double(x), own, span)
        for x, own, span in zip(columns, bins, spans, strict=True)
    ]
    return _totals(columns, edges, as_double(_weights_for(columns[0], weights)), density), edges


def _histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    is_shared = _is_several(bins) and len(bins) != 2
    totals, edges = _histogramdd([x, y], [bins] * 2 if is_shared else bins, range, density, weights)
    return totals, *edges


FUNCTIONS: dict[Any, Function] = {
    np.histogram: _histogram,
    np.histogram_bin_edges: _histogram_bin_edges,
    np.histogram2d: _histogram2d,
    np.histogramdd: _histogramdd,
}
