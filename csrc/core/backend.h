/* What a device supplies. By the time a job gets here it is valid, its result is not empty, and
 * its outputs do not clobber its inputs: ops/ sees to all that, once for every device. */
#pragma once

#include <stddef.h>

#include "core/op.h"
#include "core/shape_jobs.h"

/* A private device, whose jobs run later on the CPU: see exec/capture.h. */
#define ZT_CAPTURED ((zt_device)0xca97)

/* An elementwise pass over a plan whose arrays are the inputs and then the outputs. */
typedef struct zt_map_job {
    /* NULL converts the one input to the output's dtype. */
    const zt_op *op;
    /* 0 for the op's value. Otherwise dout comes first, and bit i asks for operand i's gradient:
     * one bit, or both of a binary op's. */
    unsigned wrt;
    /* Selects the kernel. */
    zt_dtype precision;
    /* What the kernel reads and writes; the arrays are converted to and from these. */
    zt_dtype input_dtype, output_dtype;
    int input_count;
    double params[ZT_MAX_PARAMS];
    zt_plan plan;
} zt_map_job;

typedef struct zt_range {
    int64_t min, max;
} zt_range;

/* Defined in core/reduction_pipeline.h. */
typedef struct zt_reduce_job zt_reduce_job;

/* Defined in core/matrix.h. */
struct zt_matmul_job;
struct zt_matrix_job;

typedef struct zt_backend {
    zt_status (*allocate)(size_t bytes, void **data);
    /* The work already queued may still use the memory. */
    void (*release)(void *data);
    zt_status (*map)(const zt_map_job *job);
    /* The extremes of the plan's one array, read as int64. Waits for the answer. `range` comes with
     * what they are expected to lie within, which is empty if nothing is expected. */
    zt_status (*range)(const zt_plan *plan, zt_range *range);

    /* Reductions */
    zt_status (*reduce)(const zt_reduce_job *job);
    /* The terms of a broadcast operand's gradient are summed in blocks of up to this size. */
    int64_t summed_block_bytes;
    /* NULL, unless the back end is to be given such terms whole: see zt_sum_terms. */
    zt_status (*sum_terms)(const zt_view *terms, const zt_view *gradient);

    /* Shapes and creation */
    zt_status (*concat_split)(const zt_concat_split_job *job);
    zt_status (*iota)(const zt_iota_job *job);

    /* Indexing and segments */
    zt_status (*take)(const zt_take_job *job);
    zt_status (*segment)(const zt_segment_job *job);
    /* Waits for the count. */
    zt_status (*nonzero)(const zt_nonzero_job *job, int64_t *count);

    /* Matrices: the jobs are in core/matrix.h */
    zt_status (*matmul)(const struct zt_matmul_job *job);
    zt_status (*matrix)(const struct zt_matrix_job *job);
    /* Powers of floating matrices with a longer side are composed of products and inverses. */
    int64_t longest_fused_side;
} zt_backend;
