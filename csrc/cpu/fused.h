/* The layers of ztensor.nn that take one fused pass each way: norms, cross-entropy and attention.
 *
 * A job has one dtype, float32 or float64, and computes gradients if it has a `dout`. Unless a job
 * says otherwise its arrays are dense, aligned, in C's order and not empty. */
#pragma once

#include <stdatomic.h>

#include "cpu/isa.h"
#include "cpu/pool.h"

typedef enum zt_norm_kind {
    ZT_STANDARD_SCORE, /* (x - mean) / sqrt(variance + epsilon) */
    ZT_UNIT_RMS,       /* x / sqrt(mean(x^2) + epsilon) */
    ZT_UNIT_LENGTH,    /* x / max(sqrt(sum(x^2)), epsilon) */
} zt_norm_kind;

/* x is (stacks, samples, groups, channels, positions), and the weight and the bias are (stacks,
 * groups, channels). What is normalised together is one group of a sample, or of all samples. */
typedef struct zt_norm_job {
    zt_dtype dtype;
    zt_norm_kind kind;
    bool pools_samples;
    double epsilon;
    int64_t stacks, samples, groups, channels, positions;
    const void *x, *weight, *bias, *dout;
    /* The moments are (stacks, samples or 1, groups). */
    void *y, *mean, *variance;
    /* The last two are subtotals, (stacks, blocks of samples, groups, channels), and start as 0. */
    void *dx, *dweight, *dbias;
} zt_norm_job;

/* The samples in a block. It depends on the shape alone, and so does the order of every sum. */
int64_t zt_norm_block(const zt_norm_job *job);

zt_status zt_cpu_normalize(const zt_norm_job *job);

/* x is (rows, classes, positions), and what has an element for each sample is (rows, positions).
 * With p the softmax over classes, a loss is -label_weight log p[label] - sum(shares log p). A
 * weight or a share of 0 drops its term, and a label that is no class drops the sample. */
typedef struct zt_cross_entropy_job {
    zt_dtype dtype;
    int64_t rows, classes, positions;
    const void *x, *label_weights, *dout;
    const int64_t *labels;
    /* NULL, or like x. Or with `rows_alike`, one for each class and each run of that many rows. */
    const void *shares;
    int64_t rows_alike;
    void *losses, *dx;
} zt_cross_entropy_job;

/* Several positions are allowed only up to the second number of classes. */
enum { ZT_FEW_CLASSES = 64, ZT_MOST_STRIDED_CLASSES = 256 };

zt_status zt_cpu_cross_entropy(const zt_cross_entropy_job *job);

/* The query is (..., queries, depth), the key (..., keys, depth) and the value (..., keys, width).
 * These have runs for rows and any other strides, and one shape before that, with an entry for each
 * head. The depth may be 0. The mask, bool or of the job's dtype, has any strides and broadcasts to
 * (..., queries, keys); its data is NULL if there is none. */
typedef struct zt_attention_job {
    zt_dtype dtype;
    bool is_causal;
    double scale;
    int64_t heads, queries, keys, depth, width;
    zt_view query, key, value, mask;
    /* Written forwards and read backwards: the result, and for each query the greatest score and
     * sum(exp(score - peak)). */
    void *y, *peaks, *totals;
    const void *dout;
    void *dquery, *dkey, *dvalue;
    /* Has the mask's shape and starts as 0. Its data is NULL if it is not wanted. */
    zt_view dmask;

    /* The driver's and the kernels' own. */
    bool has_long_items;
    atomic_bool lacks_memory;
} zt_attention_job;

/* The scores that are held at a time. Forwards an item of work is a block of one head's queries,
 * and backwards it is a head. */
enum { ZT_QUERY_BLOCK = 48, ZT_KEY_BLOCK = 96 };

zt_status zt_cpu_attend(zt_attention_job *job);
