/* The jobs behind the shape, creation, indexing and segment ops. */
#pragma once

#include "core/plan.h"

/* A matrix that corresponds to the columns from `start` to `start + width` of a whole. */
typedef struct zt_piece {
    char *data;
    int64_t start, width;
    int64_t row_stride, column_stride;
} zt_piece;

/* Copies elements, as they are, between a matrix with dense rows and pieces of it. The pieces are
 * in order and not empty. They need not cover every column. */
typedef struct zt_concat_split_job {
    bool joins; /* whether the whole is written, rather than the pieces */
    char *whole;
    int64_t itemsize, rows, columns, row_stride;
    const zt_piece *pieces;
    int64_t count;
} zt_concat_split_job;

/* The first two terms of an arithmetic progression, in the precision that the rest are found in. */
typedef struct zt_iota {
    zt_dtype precision; /* int64, float32 or float64 */
    int64_t whole[2];
    double real[2];
} zt_iota;

/* Writes the terms to the plan's one array, a vector. */
typedef struct zt_iota_job {
    zt_iota iota;
    zt_plan plan;
} zt_iota_job;

enum { ZT_TAKE_SOURCE, ZT_TAKE_INDICES, ZT_TAKE_OUT };

/* A copy from the source to out, which are stored alike, in which each element is read
 * `index * stride` bytes further on. Indices are native, aligned int64 in [-length, length). */
typedef struct zt_take_job {
    int64_t length, stride;
    zt_plan plan;
} zt_take_job;

/* Whether, along this loop, elements of `bytes` form a dense run that shares one index. */
static inline bool zt_take_moves_runs(const zt_plan *plan, int loop, int64_t bytes) {
    return plan->arrays[ZT_TAKE_INDICES].strides[loop] == 0 &&
           plan->arrays[ZT_TAKE_SOURCE].strides[loop] == bytes &&
           plan->arrays[ZT_TAKE_OUT].strides[loop] == bytes;
}

/* An input of a segment job, of shape (outer, count, inner). It is converted as it is read. */
typedef struct zt_segment_input {
    const char *data;
    zt_dtype dtype;
    bool swapped;
    int64_t strides[3];
} zt_segment_input;

/* Reduces `values` into `out`, which has shape (outer, segments, inner) and is dense, native and
 * aligned. No length is zero. The order in which a segment's values are added depends on the shapes
 * and the ids alone. */
typedef struct zt_segment_job {
    zt_segment_op op;
    zt_dtype dtype; /* of out and of the arithmetic; paired with the op in ZT_EACH_TALLY */
    int64_t outer, count, inner, segments;
    /* `ids` has the segment of each value, in [-segments, segments). They vary along the outer or
     * the inner axis only in a sum, and only if the values are dense. */
    zt_segment_input values, ids;
    void *out;
    /* One element in host memory for the segments without values, or NULL for the op's identity.
     * A mean has none. */
    const void *empty;
} zt_segment_job;

static inline bool zt_ids_go_by_row(const zt_segment_job *job) {
    return job->ids.strides[0] == 0 && job->ids.strides[2] == 0;
}

/* Counts the non-zero bytes of a C-ordered mask. If there are just `capacity`, it also writes their
 * indices along each axis to dense vectors. */
typedef struct zt_nonzero_job {
    const uint8_t *mask;
    int rank;
    int64_t size, capacity;
    int64_t shape[ZT_MAX_RANK];
    int64_t *indices[ZT_MAX_RANK];
} zt_nonzero_job;
