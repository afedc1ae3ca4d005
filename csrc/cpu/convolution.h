/* The convolution of neural networks, y[n, m, o] = sum over c and k of w[m, c, k] x[n, c, tap k of
 * window o], within each group of channels, and its two adjoints. */
#pragma once

#include "cpu/sweep.h"

typedef enum zt_convolution_array {
    ZT_INPUT,
    ZT_WEIGHT,
    ZT_OUTPUT,
} zt_convolution_array;

/* Everything is dense, aligned and in C's order, and no length is zero. */
typedef struct zt_convolution_job {
    zt_dtype dtype; /* float32 or float64 */
    zt_window_axis axes[ZT_IMAGE_AXES];
    int64_t images, groups, channels, filters; /* the last two in each group of x and of y */
    /* One is written: the derivative in it of sum(y convolution(x, w)), given the other two. */
    void *arrays[3];
    zt_convolution_array result;
    const void *bias; /* NULL, or a term for each channel of a result that is not the weight */
} zt_convolution_job;

zt_status zt_cpu_convolve(const zt_convolution_job *job);

/* What the kernels get: the windows are over x, and the planes are y. */
typedef struct zt_filter_job {
    zt_sweep sweep;
    int64_t filters;
    void *weights;
    const void *bias;
    /* The filters and terms of a group are shared out in blocks. */
    int64_t filter_block, filter_blocks, term_block, term_blocks;
    /* The weights' gradient has a subtotal for each chunk of this many tiles. */
    int64_t chunk_tiles;
} zt_filter_job;

/* Some of the taps of each filter, with filters and channels exchanged. */
typedef struct zt_regrouping_job {
    const zt_convolution_job *convolution;
    const int64_t *taps;
    int64_t tap_count;
    void *weights;
} zt_regrouping_job;

typedef struct zt_subtotals_job {
    const void *subtotals;
    int64_t count, size;
    void *totals;
} zt_subtotals_job;

/* The items are (tile, group, filter block) for y, and (chunk, group, term block, filter block) for
 * the weights. The direct kernels take a group in one block. */
typedef struct zt_filter_kernels {
    zt_task *outputs, *weights;
} zt_filter_kernels;

typedef struct zt_convolution_kernels {
    zt_filter_kernels products;
    zt_task *regroup;       /* over the channels of all groups */
    zt_task *add_subtotals; /* over the elements */
    zt_task *fill_input;    /* with the bias, over the planes of a zt_convolution_job */
} zt_convolution_kernels;
