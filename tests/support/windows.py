"""Convolution and pooling in plain NumPy, a tap or a window at a time."""

import itertools

import numpy as np


def each(value, rank):
    return tuple(value) if np.ndim(value) else (value,) * rank


def under_tap(tap, counts, stride, dilation):
    """The key of the padded images' elements that one tap of every window sees."""
    axes = zip(tap, counts, stride, dilation, strict=True)
    return (..., *(slice(k * d, k * d + n * s, s) for k, n, s, d in axes))


def grouped(x, groups, axis):
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def with_bias(y, bias, rank):
    return y if bias is None else y + bias.reshape(len(bias), *[1] * rank)


def convolution(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1):
    if x.ndim < w.ndim:
        return convolution(x[None], w, bias, stride, padding, dilation, groups)[0]
    rank = w.ndim - 2
    stride, dilation = each(stride, rank), each(dilation, rank)
    reach = (np.array(w.shape[2:]) - 1) * dilation
    if padding == "same":
        widths = [(r // 2, r - r // 2) for r in reach]
    else:
        widths = [(p, p) for p in each(0 if padding == "valid" else padding, rank)]
    x = np.pad(x, [(0, 0), (0, 0), *widths])
    counts = (x.shape[2:] - reach - 1) // stride + 1
    y = np.zeros((len(x), len(w), *counts))
    for tap in np.ndindex(w.shape[2:]):
        seen = grouped(x[under_tap(tap, counts, stride, dilation)], groups, 1)
        terms = np.einsum("ngc...,gmc->ngm...", seen, grouped(w[..., *tap], groups, 0))
        y += terms.reshape(y.shape)
    return with_bias(y, bias, rank)


def transposed(x, w, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
    if x.ndim < w.ndim:
        return transposed(x[None], w, bias, stride, padding, output_padding, groups, dilation)[0]
    rank, counts = w.ndim - 2, np.array(x.shape[2:])
    stride, dilation, padding = each(stride, rank), each(dilation, rank), each(padding, rank)
    lengths = (counts - 1) * stride + (np.array(w.shape[2:]) - 1) * dilation + 1 + output_padding
    y = np.zeros((len(x), w.shape[1] * groups, *lengths))
    for tap in np.ndindex(w.shape[2:]):
        part = y[under_tap(tap, counts, stride, dilation)]
        factors = grouped(x, groups, 1), grouped(w[..., *tap], groups, 0)
        part += np.einsum("ngc...,gcm->ngm...", *factors).reshape(part.shape)
    kept = (slice(p, n - p) for p, n in zip(padding, lengths, strict=True))
    return with_bias(y[..., *kept], bias, rank)


def unfold(x, kernel_size, dilation=1, padding=0, stride=1):
    taps, stride, dilation = each(kernel_size, 2), each(stride, 2), each(dilation, 2)
    x = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(p, p) for p in each(padding, 2)])
    counts = (x.shape[-2:] - (np.array(taps) - 1) * dilation - 1) // stride + 1
    y = np.stack([x[under_tap(tap, counts, stride, dilation)] for tap in np.ndindex(taps)], -3)
    return y.reshape(*x.shape[:-3], x.shape[-3] * np.prod(taps), np.prod(counts))


def sliding(lengths, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False):
    """For each axis its windows, as ranges that include the padding but no overhang."""
    options = (kernel_size, kernel_size if stride is None else stride, padding, dilation)
    axes = []
    for n, k, s, p, d in zip(lengths, *(each(o, len(lengths)) for o in options), strict=True):
        span = (k - 1) * d + 1
        stop = min(n + p - span + s, n) if ceil_mode else n + p - span + 1
        axes.append([range(i, min(i + span, n + p), d) for i in range(-p, stop, s)])
    return axes


def adaptive(lengths, output_size):
    sizes = zip(lengths, each(output_size, len(lengths)), strict=True)
    pairs = [(n, n if m is None else m) for n, m in sizes]
    return [[range(i * n // m, -(-(i + 1) * n // m)) for i in range(m)] for n, m in pairs]


def visit(x, axes):
    """Each window's position and size, and the indices and values of its inputs."""
    lengths = x.shape[-len(axes) :]
    places = np.arange(np.prod(lengths)).reshape(lengths)
    planes = x.reshape(*x.shape[: -len(axes)], places.size)
    for at, box in zip(np.ndindex(*map(len, axes)), itertools.product(*axes), strict=True):
        inside = ([i for i in r if 0 <= i < n] for r, n in zip(box, lengths, strict=True))
        indices = places[np.ix_(*inside)].ravel()
        yield (..., *at), np.prod([*map(len, box)]), indices, planes[..., indices]


def maxima(x, axes, return_indices=False):
    y = np.zeros((*x.shape[: -len(axes)], *map(len, axes)), x.dtype)
    chosen = np.zeros(y.shape, np.int64)
    for at, _, indices, values in visit(x, axes):
        y[at], chosen[at] = values.max(-1), indices[values.argmax(-1)]
    return (y, chosen) if return_indices else y


def means(x, axes, count_include_pad=True, divisor_override=None):
    y = np.zeros((*x.shape[: -len(axes)], *map(len, axes)))
    for at, size, indices, values in visit(x, axes):
        y[at] = values.sum(-1) / (divisor_override or (size if count_include_pad else len(indices)))
    return y


def max_pool(rank, x, return_indices=False, **options):
    return maxima(x, sliding(x.shape[-rank:], **options), return_indices)


def avg_pool(rank, x, count_include_pad=True, divisor_override=None, **options):
    return means(x, sliding(x.shape[-rank:], **options), count_include_pad, divisor_override)


def adaptive_max_pool(rank, x, output_size, return_indices=False):
    return maxima(x, adaptive(x.shape[-rank:], output_size), return_indices)


def adaptive_avg_pool(rank, x, output_size):
    return means(x, adaptive(x.shape[-rank:], output_size))
