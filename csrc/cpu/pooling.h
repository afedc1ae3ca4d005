/* Pooling: the maximum or the mean of each window over a stack of planes, and the adjoints. */
#pragma once

#include "cpu/sweep.h"

typedef enum zt_pooling {
    /* The first largest element, or the last NaN. Each window must hold an input. */
    ZT_MAXIMA,
    /* Of windows without dilation. */
    ZT_MEANS,
    /* These write x, given y. */
    ZT_ADJOINT_OF_MEANS,
    ZT_ADJOINT_OF_MAXIMA,
} zt_pooling;

/* The inputs in one window, along one axis, and that axis's factor of a mean's divisor. */
typedef struct zt_window {
    int64_t first, count, size;
} zt_window;

/* Everything is dense, aligned and in C's order, and no length is zero. */
typedef struct zt_pooling_job {
    /* The caller gives its axes, and as `images` the number of planes. Along an axis without taps
     * the windows are adaptive: window o is the least that covers part o of `outputs` like parts.
     */
    zt_sweep sweep;
    zt_pooling kind;
    zt_dtype dtype; /* float32 or float64 */
    void *x, *y;
    int64_t *indices; /* of the maxima in their planes, or NULL */
    bool counts_padding;
    double divisor; /* or 0 for the size of the window */

    /* The driver's and the kernels' own. */
    zt_window *windows[ZT_IMAGE_AXES];
    atomic_bool is_in_doubt; /* whether the sweep has left the maxima to the general kernel */
} zt_pooling_job;

zt_status zt_cpu_pool(zt_pooling_job *job);

enum { ZT_MOST_SWEPT_TAPS = 256 };

typedef struct zt_pooling_kernels {
    zt_task *by_plane[ZT_ADJOINT_OF_MAXIMA + 1];
    zt_task *maxima_by_tile;
} zt_pooling_kernels;
