/* The two moves that make a product of matrices of a convolution. The columns of a plane are
 * (taps, windows), in float32 or float64. Both kernels gather, so no two threads meet. */
#include "cuda/windows.cuh"

using namespace zt;

namespace {

template <class T>
__global__ void gather_taps(const __grid_constant__ places sources, const windows w, const T *x,
                            T *columns, int64_t size) {
    for (int64_t e = grid_thread(); e < size; e += grid_threads()) {
        int64_t at[PLANE_AXES + 1];
        sources.locate(e, at);
        int64_t source = at[PLANE_AXES];
        bool is_inside = true;
        ZT_UNROLL
        for (int a = 0; a < PLANE_AXES; a++) {
            int64_t i = at[a] - w.axes[a].padding;
            is_inside &= i >= 0 && i < w.axes[a].inputs;
            source = source * w.axes[a].inputs + (is_inside ? i : 0);
        }
        columns[e] = is_inside ? x[source] : 0;
    }
}

/* Calls visit(tap, window) for each tap that falls on input i. */
template <class Visit> ZT_INLINE void for_each_tap_on(window_axis axis, int64_t i, Visit visit) {
    int64_t origin = i + axis.padding;
#pragma unroll 1
    for (int64_t k = 0; k < axis.taps && origin >= 0; k++, origin -= axis.dilation) {
        int64_t o = axis.stride == 1 ? origin : origin / axis.stride;
        if (o * axis.stride == origin && o < axis.outputs)
            visit(k, o);
    }
}

template <class T>
__global__ void sum_taps(const __grid_constant__ places inputs, const windows w, const T *columns,
                         T *x, int64_t size) {
    const window_axis a = w.axes[0], b = w.axes[1], c = w.axes[2];
    for (int64_t e = grid_thread(); e < size; e += grid_threads()) {
        int64_t at[PLANE_AXES + 1];
        inputs.locate(e, at);
        T sum = 0;
        for_each_tap_on(a, at[0], [&](int64_t ka, int64_t oa) {
            for_each_tap_on(b, at[1], [&](int64_t kb, int64_t ob) {
                int64_t row = ((at[PLANE_AXES] * a.taps + ka) * b.taps + kb) * c.taps;
                for_each_tap_on(c, at[2], [&](int64_t kc, int64_t oc) {
                    sum +=
                        columns[(((row + kc) * a.outputs + oa) * b.outputs + ob) * c.outputs + oc];
                });
            });
        });
        x[e] = sum;
    }
}

/* Gives the place of a column's entry along each padded axis, and then its plane. */
places walk_over_columns(const windows &w) {
    int64_t lengths[2 * PLANE_AXES + 1], steps[2 * PLANE_AXES + 1][PLANE_AXES + 1] = {};
    int loops = 0;
    auto add_loop = [&](int64_t length, int place, int64_t step) {
        lengths[loops] = length;
        steps[loops][place] = step;
        loops++;
    };
    for (int a = PLANE_AXES - 1; a >= 0; a--)
        if (w.axes[a].outputs > 1)
            add_loop(w.axes[a].outputs, a, w.axes[a].stride);
    for (int a = PLANE_AXES - 1; a >= 0; a--)
        if (w.axes[a].taps > 1)
            add_loop(w.axes[a].taps, a, w.axes[a].dilation);
    add_loop(w.planes, PLANE_AXES, 1);
    return places::over(loops, lengths, PLANE_AXES + 1, [&](int k, int i) { return steps[i][k]; });
}

/* From planes to their columns, with zeros for the padding. */
zt_status unfold(const zt_view *arrays, const int64_t *options) {
    windows w = windows::of(options);
    int64_t size = zt_view_size(&arrays[1]);
    return with_real_type(arrays[1].dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(gather_taps<T>, {blocks_for(size)}, walk_over_columns(w), w,
                      (const T *)arrays[0].data, (T *)arrays[1].data, size);
    });
}
ZT_ROUTINE(unfold)

/* Its adjoint. */
zt_status fold(const zt_view *arrays, const int64_t *options) {
    windows w = windows::of(options);
    int64_t size = zt_view_size(&arrays[1]);
    return with_real_type(arrays[1].dtype, [&](auto zero) {
        using T = decltype(zero);
        return launch(sum_taps<T>, {blocks_for(size)}, w.walk_over(&window_axis::inputs), w,
                      (const T *)arrays[0].data, (T *)arrays[1].data, size);
    });
}
ZT_ROUTINE(fold)

} // namespace
