/* The convolution of rows, by its sums. Each may be shared among several threads, whose subtotals
 * the caller adds. A thread adds its terms in runs, so that the error grows as a BLAS's does. */
#include "cuda/block.cuh"
#include "cuda/complex_number.cuh"
#include "cuda/routines.cuh"
#include "cuda/words.cuh"

using namespace zt;

namespace {

constexpr int TERMS_PER_RUN = 64;

struct convolving {
    int64_t n, m;    /* the lengths of a and v */
    int64_t skipped; /* sums of the full convolution before the first that is wanted */
    int64_t count;
    period sums, shares;
};

template <class T> __global__ void add_terms(convolving c, const T *a, const T *v, T *subtotals) {
    for (int64_t i = grid_thread(); i < c.count; i += grid_threads()) {
        int64_t share = i, k = c.shares.split(share), row = c.sums.split(k);
        k += c.skipped;
        int64_t j = ZT_MAX(k - c.n + 1, 0) + share, end = ZT_MIN(k + 1, c.m);
        T total = {};
        while (j < end) {
            T run = {};
            int64_t stop = ZT_MIN(j + TERMS_PER_RUN * c.shares.length, end);
            for (; j < stop; j += c.shares.length)
                run = run + a[row * c.n + k - j] * v[row * c.m + j];
            total = total + run;
        }
        subtotals[i] = total;
    }
}

/* a, v -> the subtotals of the middle sums, on a new last axis. Integers have 64 bits. */
zt_status convolve(const zt_view *arrays, const int64_t *) {
    const zt_view &a = arrays[0], &v = arrays[1], &y = arrays[2];
    int last = a.rank - 1;
    int64_t n = a.shape[last], m = v.shape[last], sums = y.shape[last];
    convolving c = {n,
                    m,
                    (n + m - 1 - sums) / 2,
                    zt_view_size(&y),
                    period::of(sums),
                    period::of(y.shape[last + 1])};
    auto run = [&](auto zero) {
        using T = decltype(zero);
        return launch(add_terms<T>, {blocks_for(c.count)}, c, (const T *)a.data, (const T *)v.data,
                      (T *)y.data);
    };
    return a.dtype == ZT_FLOAT32      ? run(float{})
           : a.dtype == ZT_FLOAT64    ? run(double{})
           : a.dtype == ZT_COMPLEX64  ? run(complex_number<float>{})
           : a.dtype == ZT_COMPLEX128 ? run(complex_double{})
                                      : run(uint64_t{});
}

ZT_ROUTINE(convolve)

} // namespace
