"""Each of NumPy's functions against NumPy itself: plainly, differentiated, batched and compiled."""

import re
import warnings

import numpy as np
import pytest
from numpy.testing import overrides

import ztensor as zt
from support.numpy_calls import (
    OTHER,
    M,
    assert_like_numpy,
    function_of,
    numpys_warnings_ignored,
    split,
)
from ztensor.testing import assert_close

SHAPES = """
np.reshape(m[:2], (3, 2), order='F'); m.reshape(9, 1, order='F'); m.ravel('F'); m.flatten('F')
v.ravel('K'); m.copy('F'); m.astype(complex, 'F', 'safe'); np.astype(m, complex, device='cpu')
np.rollaxis(m[None, :2], 2); np.rollaxis(m[None, :2], 0, 3); np.rollaxis(m[None, :2], 0, -1)
np.flipud(m); np.fliplr(m); [np.rot90(m[:2], k) for k in range(-1, 4)]; np.rot90(m[None], 1, (2, 0))
np.atleast_3d(s, v, m, m[None], e); np.broadcast_arrays(v, m[:, :1], 2); np.broadcast_arrays(e, s)
np.meshgrid(v, c[0, :2]); np.meshgrid(v, e, s, indexing='ij'); np.meshgrid(v, m, sparse=True)
np.meshgrid(v); np.meshgrid(v, [1, 2], [3], copy=False); np.concatenate([m, c], None, dtype=complex)
np.stack([v, v], 1, dtype=complex); np.hstack([9 * v, 1], dtype=int, casting='unsafe')
np.hstack([v, [s, 1]]); np.vstack([v, [s, 1, 2]], casting='safe'); np.column_stack([v, [s, 1, s]])
np.dstack([m, c]); np.dstack([v, v]); np.block([[m, c], [v, s, 1, 2]]); np.block([s, v, e])
np.block(m); np.block([[[s]], [[2]]]); np.block([m, m]); np.array_split(v, 2); np.array_split(e, 2)
np.array_split(m, 5, 1); np.hsplit(m, 3); np.hsplit(v, [1]); np.vsplit(m, [2])
np.dsplit(m[None], 3); np.delete(m, 1); np.delete(m, [0, -1, 0], 1); np.delete(v, slice(2))
np.delete(v, []); np.delete(v, c[0] > 0.5); np.delete(v, np.argmax(v)) # unbatched
np.insert(m, 1, s); np.insert(m, 1, v, 1); np.insert(m, [1], m, 1); np.insert(m, 0, m, 1)
np.insert(c, -1, s, 0); np.insert(v, [3, 0, 0], [s, 1, 2]); np.insert(m, slice(2), 7, 0)
np.insert(e, 0, v); np.insert(v, [], 1); np.insert(np.arange(3), 1, 9 * s); np.resize(m, (2, 7))
np.resize(v, 2); np.resize(e, 2); np.resize(v, (0, 2)); np.trim_zeros(v * [0, 1, 0]) # unbatched
np.trim_zeros(v * [0, 1, 0], 'b') # unbatched; np.trim_zeros(0 * v) # unbatched; np.diagflat(m, -1)
np.apply_along_axis(np.cumprod, 0, m); np.apply_along_axis(np.outer, 1, m[None], v)
np.apply_along_axis(lambda x, out: x[0] * out, 1, m, out=2); np.apply_over_axes(np.sum, m, [0, -1])
m.itemsize * m.nbytes * v; [*m.T.flat]; m.T.flat[1::2]; m.flat[4]; m.sum(0, complex, None, True)
"""
SELECTION = """
np.select([m < 0.3, m < 0.6], [m**2, v], 2); np.select([m > 0.5], [1], s); np.select([e > 0], [e])
np.select([m > 0.5], [m.astype('f4')], 1.0); np.piecewise(m, [m < 0.3, m < 0.6], [s, 2, 3])
np.piecewise(v, v < 0.5, [1]); np.piecewise(s, [s < 0.5, s > 0.5], [np.sin, np.cos]) # unbatched
np.piecewise(m, [c < 0.5], [lambda x, k: x - k * x.mean(), lambda x, k: x**k], 3)
np.compress([0, 1], m, 1); m.compress([1, 0, 1, 1]); np.compress([], m); np.extract(c > 0.5, m)
np.extract(m > 0.5, m) # unbatched; np.nan_to_num(v + [np.nan, np.inf, 0], nan=s, posinf=2)
np.nan_to_num(v + [0, -np.inf, np.inf]) / 1e300; np.nan_to_num(v * 1j + [np.nan, 0, 1])
np.nan_to_num(m > 0.5); np.nan_to_num(e); np.real_if_close(m); +np.real_if_close(m + 0j) # unbatched
np.real_if_close(m + 1j) # unbatched; np.take(m, [-11, 9], mode='wrap')
m.take([-1, 5], 1, mode='clip'); np.choose([0, 2, 1], [m, 2, v])
np.choose([-1, 4, 1], m, mode='wrap'); (m > 0.5).choose([s, c]); np.choose(7, [s, 1], mode='clip')
np.choose(np.zeros(0, int), [e, s]); np.sort_complex(m); np.sort_complex(v * 1j + 1)
np.union1d(v, c) # unbatched; np.setdiff1d(m, v) # unbatched; np.setdiff1d(m, v, True) # unbatched
np.setxor1d(m[:2], m[:, 0]) # unbatched; np.intersect1d(m, v[::-1], return_indices=True) # unbatched
np.intersect1d(e, v) # unbatched; np.unique(m[[1, 0, 1]], True, True, True, 0) # unbatched
np.unique(m) # unbatched; np.unique_counts(v) # unbatched
"""
WRITING = """
np.copyto(m, v * v) >> m, v; np.copyto(m.T, 2, where=c > 0.5) >> m; np.copyto(e, s) >> e
np.put(m.T, [1, -1, 1], [s * s, 2]) >> m; m.put([11], s * s, 'wrap') >> m; np.put(m, [], s) >> m
np.put(v, [7, 0], [], 'clip') >> m; np.put(m, np.argmax(m), 0) >> m; np.fill_diagonal(m, s**2) >> m
np.fill_diagonal(m[:2], v * v) >> m; np.fill_diagonal(m[:, :2], [1, 2, 3]) >> m; m.fill(s * s) >> m
y = np.tile(m, (3, 1)) >> np.fill_diagonal(y, [s * s, 2], wrap=True) >> y
y = m * v[:, None, None] >> np.fill_diagonal(y, v) >> y; np.fill_diagonal(m[:0], 1) >> m
np.put_along_axis(m, np.argsort(m)[:, :2], v[:2] ** 2, 1) >> m
np.putmask(m, m > 0.5, v[:2] ** 2) >> m; np.put_along_axis(m, np.array([[0, 0, 2]]), 5, 0) >> m
np.place(m, m > 0.5, v[:2] ** 2) >> m; np.place(m, c > 2, []) >> m; m.flat[::4] += s * s >> m
m.T.flat = v[:2] ** 2 >> m
y = m + [np.nan, 0, 0] >> z = np.nan_to_num(y, copy=False) >> z[2] = 1 >> y
np.add.at(v, [0, 0, -1], m[1] ** 2) >> m; np.add.at(m, ([0, 0], [1, 1]), s * s) >> m
np.subtract.at(m, (slice(2), [1, 1]), 2) >> m; np.add.at(m, np.argmax(m, 1), m[1] ** 2) >> m
np.maximum.at(v, [0, 0, 1], m[1]) >> m; np.minimum.at(m, c > 0.5, 0.4) >> m
np.add.at(v, [], 1) >> m; np.multiply.at(m, [0, -3, 2, 0], m[1] + 1) >> m
np.sin.at(v, [1, 1, 1, 0]) >> m; np.power.at(v, [0, 0], [2, 3]) >> m
y = m * 1j >> np.add.at(y, [0, 0], v) >> y
y = (9 * m).astype('i1') >> np.add.at(y, [0, 0], 100) >> y; np.exp(m, out=m) >> m, v
np.multiply(v, 2, m) >> m; np.divide(1, m, out=np.zeros_like(m), where=m > 0.5)
np.sum(m[1:], 0, out=v) >> m; m.clip(0.3, 0.6, out=m) >> v; np.add.reduce(m**2, out=v) >> m
np.divmod(9 * m[1], 2, out=(v, None)), m; np.dot(c, m[1], out=v) >> m
np.einsum('ij->i', m, out=None)
np.rot90(m)[0] = 5 >> np.fliplr(m)[1, 0] = s * s >> np.hsplit(m, 3)[0][2] = 7 >> m
np.atleast_3d(m)[0] = 5 >> np.rollaxis(m, 1)[2, 1] = 6 >> np.array_split(v, 2)[1][0] = 7 >> m
np.polyder(v, 0); np.polyint(v, 0); np.diff(v, 0); m.flat[:2]
"""
UFUNCS = """
np.cbrt(m - 0.5); np.cbrt(e); np.divmod(9 * m - 4, v); divmod(9 * m, 2); divmod(2, m)
np.fix(9 * m - 4); np.fmod(9 * m - 4, -v); np.fmod([-5, s, 2], m)
np.fmod((9 * m - 4).astype('i1'), -3); np.modf(9 * m - 4); np.frexp(9 * m - 4)
np.frexp(m.astype('f4')); np.fmax(m, [np.nan, 0.5, s]); np.fmin(0.5, m)
np.fmin(v + [np.nan, 0, 0], [1, 0, np.nan]); np.heaviside(c.round() - 1, m)
np.heaviside(m - 0.5, 1); np.logaddexp2(m, v); np.logaddexp2(m.astype('f4'), 1); np.sinc(3 * m - 1)
np.sinc(m - v); np.sinc(e); np.sinc(m * (1 + 1j)); np.sinc(m.astype('f4')); np.spacing(m) > 0
np.exp(m, dtype='f4'); np.add(m, 1, dtype=complex, order='F')
np.add(9 * m, 1, dtype=int, casting='unsafe'); np.multiply(m, 2, signature='DD->D', subok=False)
np.multiply.outer(v, [s, 1], dtype=complex); np.fmax.outer(v, m); np.subtract.reduce(m, 1)
np.divide.reduce(m, initial=s, where=c > 0.5); np.hypot.reduce(m - 0.5, None); np.hypot.reduce(e)
np.logaddexp2.reduce(m, (0, 1), keepdims=True); np.fmax.reduce(m + [0, np.nan, 0], 1)
np.fmin.reduce(m[:0], initial=2); np.power.reduce(m); np.maximum.reduce(m, dtype='f4')
np.logical_xor.reduce(m > 0.5); np.bitwise_and.reduce(m > 0.2); np.subtract.accumulate(m, 1)
np.fmax.accumulate(v + [np.nan, 0, np.nan]); np.hypot.accumulate(e); np.logaddexp2.accumulate(m)
np.add.reduceat(m.ravel(), [0, 4, 1, 1, 7]); np.add.reduceat(m > 0.5, [0, 2])
np.maximum.reduceat(m, [0, 2], 1); np.multiply.reduceat(m, [0, 2, 1], -1); np.add.reduceat(m, [])
np.logaddexp.reduceat(v, [1]); np.emath.sqrt(m) # unbatched; np.emath.sqrt(m - 0.5) # unbatched
np.emath.log(-m) # unbatched; np.emath.log2(-v) # unbatched; np.emath.log10(v * 1j)
np.emath.logn(2, -v) # unbatched; np.emath.power(-v, s) # unbatched; np.emath.power([2, 3], s)
np.emath.arccos(3 * m) # unbatched; np.emath.arcsin(m) # unbatched
np.emath.arctanh(3 * m) # unbatched
"""
CALCULUS = """
np.diff(m, prepend=0, append=m[:, :2]); np.diff(m, 2, 0, s); np.ediff1d(m, [s, 1], 2.0)
np.ediff1d(e); np.gradient(m); np.gradient(m, s, edge_order=2); np.gradient(m, 2, np.cumsum(v))
np.gradient(v[:2]); np.gradient(m.ravel(), np.cumsum(m), edge_order=2)
np.gradient(m, [0, 1, 3], axis=-2); np.gradient((9 * m).astype('u1'), axis=1)
np.gradient(m.astype('f4'), 0.5); np.gradient(m[:0], axis=1); np.unwrap(20 * m)
np.unwrap(9 * m, 2, 0, period=s + 2); np.unwrap((20 * m).astype(int), period=4); np.unwrap(e)
np.trapezoid(m); np.trapezoid(m, v, axis=0); np.trapezoid(c, m); np.trapezoid(m, dx=s)
np.trapezoid(e); np.interp(3 * m, np.cumsum(v), m[1]); np.interp(s, [0, 1], [2, 4])
np.interp(e, np.sort(v), v); np.interp(3 * m, [1, 2], v[:2] * 1j, s, 7)
np.interp(9 * m - 4, v, m[1], period=s + 1); np.interp(m, [0.5], [s])
np.interp([0, 1, 2, 3], [0, 1, 1, 2, 2], m.ravel()[:5])
[np.convolve(m.flat[:i], m.flat[-j:], k) for i, j in [(5, 2), (4, 7)] for k in ('same', 'valid')]
[np.correlate(m.ravel()[:i], m.ravel()[-j:], 'same') for i, j in [(5, 2), (4, 7), (3, 4), (2, 2)]]
np.convolve(v, [1, 2]); np.convolve(s, v); np.correlate(v * 1j + 1, m[1, :2] + 2j, 'full')
np.correlate(v[:2] * 1j + 1, m[1] + 2j); np.convolve((9 * v).astype('i1'), np.int8([100, 1]))
"""
POLYNOMIALS = """
np.polyval(v, m); np.polyval([1, 2], s); np.polyval(m, 2); np.polyval(e, v); np.polyval([s, 1], v)
np.polyval(np.poly1d([1, 2]), v); np.vander(v); np.vander(v - v[0], 5, True); np.vander(v, 0)
np.vander(e, 2); np.polyadd(v, [1]); np.polysub(s, v); np.polyadd(e, v)
np.polymul(v, [0, 1, 2]) # unbatched; np.polymul(0 * v, v) # unbatched, drops; np.polyder(v)
np.polyder(v, 4); np.polydiv(m.ravel()[:5], v) # unbatched; np.polydiv(v, [1, 2, 3, 4]) # unbatched
np.polyint(v); np.polyint(v, 2, [s, 1]); np.polyint(v, 2, s); np.polyint(e)
np.roots(v * [1, 9, 1]) # unbatched; np.roots(m.ravel()[:5] * [0, 1, 1, 1, 1]) # unbatched, drops
np.roots(v * [1, 1, 0]) # unbatched; np.roots(s * np.ones(1)) # unbatched; np.poly(v); np.poly(m)
np.poly(v * 1j) # unbatched; np.poly(e) * s; np.poly(s * np.array([1j, -1j])) # unbatched
np.polyfit(m.ravel(), c.ravel(), 2); np.polyfit(v, m, 1, w=m[1])
np.polyfit(m.ravel(), c.ravel(), 1, full=True, rcond=1e-9)
np.polyfit(c.ravel(), m.ravel(), 2, cov=True); np.polyfit(v, m, 1, cov='unscaled')
"""
if np.polynomial.polynomial.polyval2d in overrides.get_overridable_numpy_array_functions():
    POLYNOMIALS += "np.polynomial.polynomial.polyval2d(v, m[1], m[:2])\n"
    POLYNOMIALS += "np.polynomial.polynomial.polygrid2d(v[:2], m, c[:2])"
STATISTICS = """
np.average(m, 1, v, True); np.average(m, 0, returned=True, keepdims=True)
np.average(v, weights=[s, 1, 2]); np.ptp(m); np.ptp(m, 0, keepdims=True)
np.var(m, 1, mean=m[:, :1]); m.std(ddof=1, mean=s, where=c > 0.3)
np.nanvar(m + [0, np.nan, 0], 1, mean=s, keepdims=True); np.nanstd(m * 1j, mean=s); np.cov(m)
np.cov(v); np.cov(v, c[0], bias=True); np.cov(m, m[:, :2], False, ddof=0); np.cov(m + 1j * c)
np.cov(m.real[:0]); np.cov(m, fweights=[1, 2, 3], aweights=v); np.cov(c, aweights=v)
np.cov(m, dtype='f4'); np.corrcoef(m); np.corrcoef(v, c[0]); np.corrcoef(m + 1j * c, rowvar=False)
np.corrcoef(v); np.histogram(m, 3); np.histogram(c, [0, 0.4, 0.7], weights=m)
np.histogram(m, 2, (0.2, s + 1), True, m); np.histogram(e, 2); np.histogram(s, 2)
np.histogram(m, 'sturges') # unbatched; np.histogram_bin_edges(m, 2)
np.histogram2d(v, m[1], (2, 3), weights=v); np.histogram2d(v, c[0], [0, 0.5, 1], density=True)[:2]
np.histogramdd(m[:, :2], 2, [(0, 1), None], True); np.histogramdd(v, 2)
np.quantile(m, [0.01, 0.4, 1], method='inverted_cdf', weights=c.round())
np.percentile(m, 30, 0, method='inverted_cdf', weights=v, keepdims=True)
np.nanquantile(m + [0, np.nan, 0], [0.2, 1], 1, method='inverted_cdf', weights=c)
np.quantile(m + np.diag([np.nan, 0, 0]), 0.5, 1, method='inverted_cdf', weights=c)
"""
LINEAR_ALGEBRA = """
np.vdot(m * 1j, c); np.vdot(e, e); np.kron(m, c[:2]); np.kron(v, m); np.kron(s, 2); np.kron(e, m)
np.dot(m, [s, 1, 2]); np.inner([s, 1, 2], m)
np.einsum('ij,j', m, v, dtype='f4', casting='same_kind')
np.einsum(m, [0, 1], c, [1, 2], order='F', casting='no'); np.linalg.tensordot(m, c, axes=1)
np.linalg.multi_dot([v, m, c, v]); np.linalg.multi_dot([m, c, m[:, :1], m[:1]])
np.linalg.multi_dot([m, v]); np.linalg.multi_dot([m[:, :0], m[:0], v]); np.linalg.cond(m[:2])
[np.linalg.cond(m, p).real for p in (2, -2, 1, 'fro', -np.inf)]; np.linalg.cond(m[None][:0])
np.linalg.tensorinv(np.kron(m, c).reshape(9, 3, 3), 1); np.linalg.svd(m, hermitian=True)
np.linalg.tensorsolve(np.kron(m, c).reshape(3, 3, 9), c); np.linalg.svd(m, True, False, True)
np.linalg.tensorsolve(np.kron(m, c).reshape(9, 3, 3), m, axes=(0,))
"""
if hasattr(np, "matvec"):
    LINEAR_ALGEBRA += "np.matvec(m, c); np.vecmat(v * 1j, m[:, :2]); np.matvec(m[:, :0], e)"
QUERIES = """
m[np.diag_indices_from(m)]; m[np.tril_indices_from(m[:2], 1)]; m[np.triu_indices_from(m)]
v * (2 if np.iscomplexobj(m) else 3); v * (2 if np.isrealobj(m) and np.can_cast(m, float) else 3)
v.astype(np.common_type(m)); m[:, np.lexsort(m)]; m[np.unravel_index(np.argmax(m), (3, 3))]
v * np.array_equiv(m, v)
np.einsum('ij,jk,k', m, c, v, optimize=np.einsum_path('ij,jk,k', m, c, v)[0])
m[np.ix_(np.argsort(v), [0])]
"""
CALLS = (
    SHAPES,
    SELECTION,
    WRITING,
    UFUNCS,
    CALCULUS,
    POLYNOMIALS,
    STATISTICS,
    LINEAR_ALGEBRA,
    QUERIES,
)


@pytest.mark.parametrize("call", [call for calls in CALLS for call in split(calls)])
def test_call(call):
    assert_like_numpy(call)


@pytest.mark.parametrize("ufunc", [np.power, np.arctan2])
def test_reduction_of_a_vector_goes_from_the_left(ufunc):
    """With AVX-512, NumPy 2.4's own `reduce` of a vector skips elements, so it is no reference."""

    def nested(v):
        return ufunc(ufunc(v[0], v[1]), v[2])

    want = nested(M[0]), zt.grad(nested)(M[0])
    for step in (zt.value_and_grad(ufunc.reduce), zt.jit(zt.value_and_grad(ufunc.reduce))):
        assert_close(step(M[0]), want, rtol=1e-14)
    assert_close(zt.vmap(ufunc.reduce)(M), nested(M.T), rtol=1e-14)


@pytest.mark.parametrize(
    "m", [M.astype("f4"), (99 * M).astype(int), M + 1j * OTHER], ids=lambda m: m.dtype.name
)
def test_other_dtypes(m):
    """Each call that NumPy takes in this dtype, without dropping an imaginary part."""
    compared = 0
    for call in (call for calls in CALLS for call in split(calls)):
        with numpys_warnings_ignored():
            warnings.simplefilter("error", np.exceptions.ComplexWarning)
            try:
                want = [*map(np.asarray, function_of(call)(m))]
            except (TypeError, ValueError, np.exceptions.ComplexWarning):
                continue
            if m.dtype.kind == "c" and re.search("histogram|interp|maximum|minimum", call):
                continue  # which order complex numbers
            got = [*map(np.asarray, function_of(call)(zt.tensor(m)))]
        assert_close({call: got}, {call: want}, rtol=2e-4, atol=2e-5)
        compared += 1
    assert compared > 250
