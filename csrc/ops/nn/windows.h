/* Convolution, pooling and resampling below their public checks, which is where Python's routines
 * come in. The views are valid and their shapes agree, but they may be empty, overlap and have any
 * layout. */
#pragma once

#include <inttypes.h>

#include "cpu/convolution.h"
#include "cpu/pooling.h"
#include "cpu/resampling.h"
#include "ops/host_kernel.h"

/* The windows along the last `rank` axes. Their `inputs` and `outputs` are taken from the views. */
typedef struct zt_windows {
    int rank;
    zt_window_axis axes[ZT_IMAGE_AXES];
} zt_windows;

/* The axes of a job, over x and y. */
static inline void zt_lay_windows(const zt_windows *windows, const zt_view *x, const zt_view *y,
                                  zt_window_axis *axes) {
    for (int a = 0, back = ZT_IMAGE_AXES; back > 0; a++, back--) {
        axes[a] = back > windows->rank ? ZT_UNIT_AXIS : windows->axes[windows->rank - back];
        if (back <= windows->rank) {
            axes[a].inputs = x->shape[x->rank - back];
            axes[a].outputs = y->shape[y->rank - back];
        }
    }
}

static inline zt_status zt_check_spatial_rank(int rank) {
    if (rank < 1 || rank > ZT_MAX_SPATIAL_RANK)
        return ZT_FAIL(ZT_ERROR_VALUE, "the rank in the options is %d, but must be 1, 2 or 3",
                       rank);
    return ZT_OK;
}

/* An option that is 0 for its default. The limit keeps a window's span within 62 bits. */
static inline zt_status zt_read_window_option(const char *name, int64_t given, int64_t fallback,
                                              int64_t *value) {
    if (given < 0 || given > INT32_MAX)
        return ZT_FAIL(ZT_ERROR_VALUE, "%s is %" PRId64 ", but must be from 0 to 2^31 - 1", name,
                       given);
    *value = given ? given : fallback;
    return ZT_OK;
}

static inline int64_t zt_span_of(zt_window_axis window) {
    return (window.taps - 1) * window.dilation + 1;
}

/* With `ceil_mode` the last one may overhang, unless it starts in the padding. */
static inline zt_status zt_count_windows(const zt_view *x, int axis, zt_window_axis window,
                                         bool ceil_mode, int64_t *count) {
    int64_t length = x->shape[axis];
    int64_t room = length + 2 * window.padding - zt_span_of(window);
    room += ceil_mode * (window.stride - 1);
    *count = room < 0 ? 0 : room / window.stride + 1;
    *count -= ceil_mode && (*count - 1) * window.stride >= length + window.padding;
    if (*count > 0)
        return ZT_OK;
    return ZT_FAIL(ZT_ERROR_VALUE,
                   "a window of span %" PRId64 " does not fit axis %d of x, of shape %s, with a "
                   "padding of %" PRId64,
                   zt_span_of(window), axis, ZT_SHAPE_TEXT(x), window.padding);
}

typedef struct zt_convolving {
    zt_windows windows;
    int64_t groups;
    zt_convolution_array result;
} zt_convolving;

/* Writes one of the input, the weight and the output from the other two, in `dtype`. The bias may
 * be NULL. All may have the same further axes in front, over which the convolution is repeated. */
zt_status zt_convolve_windows(const zt_convolving *convolving, const zt_view *const *arrays,
                              const zt_view *bias, zt_dtype dtype);

typedef struct zt_window_pooling {
    zt_windows windows;
    zt_pooling kind;
    bool counts_padding;
    double divisor;
} zt_window_pooling;

/* Pools `given` into `made`, or for an adjoint spreads it, in `dtype`. `indices` is NULL, or is
 * written with the maxima, or is read by their adjoint. */
zt_status zt_pool_windows(const zt_window_pooling *pooling, const zt_view *given,
                          const zt_view *made, const zt_view *indices, zt_dtype dtype);

/* Gives the last axes of `given` the lengths that they have in `made`, in `dtype`. The caller fills
 * in the rank, the steps, the filter and the flags of `resampling`. */
zt_status zt_resample_axes(zt_resampling resampling, const zt_view *given, const zt_view *made,
                           zt_dtype dtype);
