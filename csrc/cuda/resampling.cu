/* Resampling along one axis. A first kernel writes the taps of each new sample, which are the
 * CPU's, and a second one gathers an element a thread, in the transposed product too. */
#include "cuda/layers.cuh"
#include "math/filters.h"

using namespace zt;

namespace {

struct tap_table {
    zt_resampled_axis axis;
    zt_filter filter;
    bool aligns_corners;
    /* New sample j has counts[j] taps, from taps[j pitch] on. */
    int64_t pitch, *counts;
    zt_tap *taps;
};

__global__ void write_table(const tap_table t) {
    for (int64_t j = grid_thread(); j < t.axis.new_length; j += grid_threads()) {
        zt_tap *first = t.taps + j * t.pitch;
        t.counts[j] = write_taps(t.filter, t.aligns_corners, t.axis, j, first) - first;
    }
}

template <class T> ZT_INLINE T new_sample(const tap_table &t, int64_t j, const T *x, int64_t step) {
    T sum = 0;
    for (const zt_tap *tap = t.taps + j * t.pitch, *end = tap + t.counts[j]; tap < end; tap++)
        sum = fma((T)tap->weight, x[tap->index * step], sum);
    return sum;
}

/* The tap of new sample j on old sample i, if it has one. */
ZT_INLINE const zt_tap *find_tap(const tap_table &t, int64_t j, int64_t i) {
    const zt_tap *taps = t.taps + j * t.pitch;
    for (int64_t low = 0, high = t.counts[j]; low < high;) {
        int64_t middle = (low + high) / 2, index = taps[middle].index;
        if (index == i)
            return taps + middle;
        if (index < i)
            low = middle + 1;
        else
            high = middle;
    }
    return nullptr;
}

/* The new samples that can reach old sample i lie around i / step. The margins allow for the
 * halves in their positions, and for rounding. */
template <class T> ZT_INLINE T old_sample(const tap_table &t, int64_t i, const T *y, int64_t step) {
    int64_t first = 0, end = t.axis.new_length;
    if (t.axis.step > 0) {
        double reach = ZT_FILTER_REACH(t.filter, t.axis.step), density = 1 / t.axis.step;
        first = (int64_t)ZT_MAX(((double)i - reach) * density - 1, 0.0);
        end = (int64_t)ZT_MIN(((double)i + reach + 0.5) * density + 2, (double)end);
    }
    T sum = 0;
    for (int64_t j = first; j < end; j++)
        if (const zt_tap *tap = find_tap(t, j, i))
            sum = fma((T)tap->weight, y[j * step], sum);
    return sum;
}

/* `places` gives an element's index along the axis, and the offset of its line in x. */
template <class T>
__global__ void apply_table(const __grid_constant__ walk<2> places, const tap_table t,
                            bool is_transposed, const T *x, int64_t step, T *y, int64_t size) {
    for (int64_t e = grid_thread(); e < size; e += grid_threads()) {
        int64_t at[2];
        places.locate(e, at);
        y[e] = is_transposed ? old_sample(t, at[0], x + at[1], step)
                             : new_sample(t, at[0], x + at[1], step);
    }
}

/* x and y are (outer, length, inner), and not empty. The options are the filter, whether it aligns
 * the corners, whether the product is transposed, and the step. */
zt_status resample(const zt_view *arrays, const int64_t *options) {
    const zt_view &x = arrays[0], &y = arrays[1];
    bool is_transposed = options[2];
    tap_table t = {{(is_transposed ? y : x).shape[1], (is_transposed ? x : y).shape[1],
                    real_option(options[3])},
                   (zt_filter)options[0],
                   options[1] != 0};
    t.pitch = ZT_MOST_TAPS(t.filter, t.axis.step);
    scratch<int64_t> counts;
    scratch<zt_tap> taps;
    ZT_TRY(counts.allocate(t.axis.new_length));
    ZT_TRY(taps.allocate(t.axis.new_length * t.pitch));
    t.counts = counts.data;
    t.taps = taps.data;
    ZT_TRY(launch(write_table, {blocks_for(t.axis.new_length)}, t));

    int64_t inner = y.shape[2], size = zt_view_size(&y);
    const int64_t lengths[] = {inner, y.shape[1], y.shape[0]};
    const int64_t steps[2][3] = {{0, 1, 0}, {1, 0, x.shape[1] * inner}};
    auto places = walk<2>::over(3, lengths, 2, [&](int k, int loop) { return steps[k][loop]; });
    return with_real_type(y.dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(apply_table<T>, {blocks_for(size)}, places, t, is_transposed,
                      (const T *)x.data, inner, (T *)y.data, size);
    });
}
ZT_ROUTINE(resample)

} // namespace
