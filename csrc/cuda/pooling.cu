/* The maximum or the mean of each window, and the adjoints, which gather an input a thread.
 *
 * Along an axis without taps the windows are adaptive: window o is the least that covers part o of
 * `outputs` like parts. Means are summed in float64. */
#include <math.h>

#include "cuda/windows.cuh"

using namespace zt;

namespace {

struct range {
    int64_t first, end;
};

/* The least range of n elements that covers part i of m like parts. */
ZT_INLINE range covering(int64_t i, int64_t m, int64_t n) {
    return {i * n / m, ((i + 1) * n + m - 1) / m};
}

/* Those of window o, of which it has one every `dilation`. */
ZT_INLINE range inputs_of(window_axis axis, int64_t o) {
    if (!axis.taps)
        return covering(o, axis.outputs, axis.inputs);
    int64_t first = o * axis.stride - axis.padding;
    int64_t end = ZT_MIN(first + axis.taps * axis.dilation, axis.inputs);
    if (first < 0)
        first += ZT_CEIL_DIV(-first, axis.dilation) * axis.dilation;
    return {first, ZT_MAX(end, first)};
}

/* Those that span input i. */
ZT_INLINE range windows_over(window_axis axis, int64_t i) {
    if (!axis.taps)
        return covering(i, axis.inputs, axis.outputs);
    int64_t last = i + axis.padding, first = last - (axis.taps - 1) * axis.dilation;
    return {first > 0 ? ZT_CEIL_DIV(first, axis.stride) : 0,
            ZT_MIN(last / axis.stride + 1, axis.outputs)};
}

/* Each way of pooling has a `total` of some of a window's inputs, which `join` combines, and the
 * `share` of an output that goes back to an input. */

/* The first largest element, or the last NaN. */
template <class T> struct maximum {
    int64_t *indices; /* in their planes; forwards they may be unwanted */

    struct total {
        T value;
        int64_t index;
    };
    ZT_INLINE total nothing() { return {(T)-INFINITY, INT64_MAX}; }
    ZT_INLINE total of(T x, int64_t index) { return {x, index}; }
    ZT_INLINE total join(total a, total b) {
        bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
        if (a_is_nan || b_is_nan)
            return a_is_nan && (!b_is_nan || a.index > b.index) ? a : b;
        return a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b;
    }
    __device__ __forceinline__ T finish(total t, const windows &, const int64_t *,
                                        int64_t e) const {
        if (indices)
            indices[e] = t.index;
        return t.value;
    }
    __device__ __forceinline__ double share(const T *y, const windows &, const int64_t *, int64_t e,
                                            int64_t input) const {
        return indices[e] == input ? y[e] : 0;
    }
};

template <class T> struct mean {
    bool counts_padding;
    double divisor; /* or 0 for the size of the window */

    using total = double;
    ZT_INLINE total nothing() { return 0; }
    ZT_INLINE total of(T x, int64_t) { return x; }
    ZT_INLINE total join(total a, total b) { return a + b; }
    __device__ __forceinline__ double divisor_of(const windows &w, const int64_t *window) const {
        if (divisor != 0)
            return divisor;
        double size = 1;
        ZT_UNROLL
        for (int a = 0; a < PLANE_AXES; a++) {
            window_axis axis = w.axes[a];
            range held = inputs_of(axis, window[a]);
            int64_t left = axis.inputs + 2 * axis.padding - window[a] * axis.stride;
            size *= (double)(counts_padding ? ZT_MIN(axis.taps, left) : held.end - held.first);
        }
        return size;
    }
    __device__ __forceinline__ T finish(total t, const windows &w, const int64_t *window,
                                        int64_t) const {
        return (T)(t / divisor_of(w, window));
    }
    __device__ __forceinline__ double share(const T *y, const windows &w, const int64_t *window,
                                            int64_t e, int64_t) const {
        return y[e] / divisor_of(w, window);
    }
};

/* 2^log_lanes adjacent threads share the rows of a window. */
template <class T, class Way>
__global__ void reduce_windows(const __grid_constant__ places outputs, const windows w,
                               const Way way, int log_lanes, const T *x, T *y, int64_t size) {
    using total = typename Way::total;
    const window_axis a = w.axes[0], b = w.axes[1], c = w.axes[2];
    int lanes = 1 << log_lanes, lane = (int)threadIdx.x & (lanes - 1);
    int64_t end = ZT_CEIL_DIV(size << log_lanes, WARP) * WARP; /* whole warps shuffle */
    for (int64_t thread = grid_thread(); thread < end; thread += grid_threads()) {
        int64_t e = thread >> log_lanes, at[PLANE_AXES + 1];
        outputs.locate(ZT_MIN(e, size - 1), at);
        const T *plane = x + at[PLANE_AXES] * a.inputs * b.inputs * c.inputs;
        range ra = inputs_of(a, at[0]), rb = inputs_of(b, at[1]), rc = inputs_of(c, at[2]);
        total t = Way::nothing();
        for (int64_t i = ra.first; i < ra.end; i += a.dilation) {
            for (int64_t j = rb.first; j < rb.end; j += b.dilation) {
                int64_t row = (i * b.inputs + j) * c.inputs;
#pragma unroll 1
                for (int64_t k = rc.first + lane * c.dilation; k < rc.end; k += lanes * c.dilation)
                    t = Way::join(t, Way::of(plane[row + k], row + k));
            }
        }
        t = warp_reduce(t, [](total s, total u) { return Way::join(s, u); }, lanes);
        if (lane == 0 && e < size)
            y[e] = way.finish(t, w, at, e);
    }
}

template <class T, class Way>
__global__ void sum_shares(const __grid_constant__ places inputs, const windows w, const Way way,
                           const T *y, T *x, int64_t size) {
    const window_axis a = w.axes[0], b = w.axes[1], c = w.axes[2];
    for (int64_t e = grid_thread(); e < size; e += grid_threads()) {
        int64_t at[PLANE_AXES + 1], o[PLANE_AXES];
        inputs.locate(e, at);
        int64_t input = (at[0] * b.inputs + at[1]) * c.inputs + at[2];
        range ra = windows_over(a, at[0]), rb = windows_over(b, at[1]), rc = windows_over(c, at[2]);
        double sum = 0;
        for (o[0] = ra.first; o[0] < ra.end; o[0]++) {
            for (o[1] = rb.first; o[1] < rb.end; o[1]++) {
                int64_t row = ((at[PLANE_AXES] * a.outputs + o[0]) * b.outputs + o[1]) * c.outputs;
#pragma unroll 1
                for (o[2] = rc.first; o[2] < rc.end; o[2]++)
                    sum += way.share(y, w, o, row + o[2], input);
            }
        }
        x[e] = (T)sum;
    }
}

/* A thread takes at least four inputs of a row. */
int log_lanes_for(window_axis axis) {
    int64_t width = axis.taps ? axis.taps : axis.inputs / axis.outputs;
    int log_lanes = 0;
    while (1 << log_lanes < WARP && 8 << log_lanes <= width)
        log_lanes++;
    return log_lanes;
}

template <class T, class Way>
zt_status pool(const int64_t *options, Way way, const zt_view &x, const zt_view &y) {
    windows w = windows::of(options);
    int64_t size = zt_view_size(&y);
    int log_lanes = log_lanes_for(w.axes[2]);
    return launch(reduce_windows<T, Way>, {blocks_for(size << log_lanes)},
                  w.walk_over(&window_axis::outputs), w, way, log_lanes, (const T *)x.data,
                  (T *)y.data, size);
}

template <class T, class Way>
zt_status spread(const int64_t *options, Way way, const zt_view &y, const zt_view &x) {
    windows w = windows::of(options);
    int64_t size = zt_view_size(&x);
    return launch(sum_shares<T, Way>, {blocks_for(size)}, w.walk_over(&window_axis::inputs), w, way,
                  (const T *)y.data, (T *)x.data, size);
}

/* From x to y, and to the indices if the option after the windows says so. */
zt_status window_maxima(const zt_view *arrays, const int64_t *options) {
    int64_t *indices = options[WINDOW_OPTIONS] ? (int64_t *)arrays[2].data : nullptr;
    return with_real_type(arrays[0].dtype, [&](auto zero) {
        using T = decltype(zero);
        return pool<T>(options, maximum<T>{indices}, arrays[0], arrays[1]);
    });
}
ZT_ROUTINE(window_maxima)

/* From y and the indices to x. */
zt_status adjoint_of_maxima(const zt_view *arrays, const int64_t *options) {
    return with_real_type(arrays[0].dtype, [&](auto zero) {
        using T = decltype(zero);
        return spread<T>(options, maximum<T>{(int64_t *)arrays[1].data}, arrays[0], arrays[2]);
    });
}
ZT_ROUTINE(adjoint_of_maxima)

/* After the windows come whether padding counts, the divisor, and whether this is the adjoint. */
zt_status window_means(const zt_view *arrays, const int64_t *options) {
    const int64_t *own = options + WINDOW_OPTIONS;
    return with_real_type(arrays[0].dtype, [&](auto zero) {
        using T = decltype(zero);
        mean<T> way = {own[0] != 0, real_option(own[1])};
        return own[2] ? spread<T>(options, way, arrays[0], arrays[1])
                      : pool<T>(options, way, arrays[0], arrays[1]);
    });
}
ZT_ROUTINE(window_means)

} // namespace
