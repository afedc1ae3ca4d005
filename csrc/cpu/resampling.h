/* Resampling an axis at a time: each new sample is a weighted sum of a few old ones, its taps. */
#pragma once

#include "math/filters.h"
#include "ztensor/types.h"

enum { ZT_MOST_RESAMPLED_AXES = 3 };

/* x is a dense stack of planes with the old lengths, and y one with the new. They are float32 or
 * float64, and not empty. If `is_transposed` the two change shapes, and y is the gradient for a
 * dout of x. An axis that keeps its length is left as it is, and at least one does not keep it. */
typedef struct zt_resampling {
    const void *x;
    void *y;
    zt_dtype dtype;
    int64_t planes;
    int rank;
    zt_resampled_axis axes[ZT_MOST_RESAMPLED_AXES];
    zt_filter filter;
    bool aligns_corners, is_transposed;
} zt_resampling;

zt_status zt_resample(const zt_resampling *resampling);

/* What the kernels see: a sparse matrix, by rows, that multiplies the middle axis of x. */

typedef struct zt_tap_product {
    const void *x;
    void *y;
    int64_t outer, x_length, y_length, inner;
    /* Sample j of y has taps[starts[j]] to taps[starts[j + 1] - 1], by rising index. No weight is
     * zero, so an infinity reaches only the samples that depend on it. */
    int64_t *starts;
    zt_tap *taps;
} zt_tap_product;

/* An item of `across_rows` is this many samples of this many rows. */
enum { ZT_RESAMPLED_SAMPLES = 1024, ZT_RESAMPLED_ROWS = 32 };

/* Both are tasks of a zt_tap_product, and add a sample's terms in the order of its taps. */
typedef struct zt_resampling_kernels_type {
    /* An item is one sample, with all of `inner`. */
    void (*along_rows)(void *product, int64_t begin, int64_t end);
    /* For an `inner` of 1. */
    void (*across_rows)(void *product, int64_t begin, int64_t end);
} zt_resampling_kernels_type;
