/* The kernels that reduce by segments. Both kinds take a segment's values in their order, so the
 * bits do not depend on which one runs. */
#pragma once

#include "core/shape_jobs.h"
#include "cpu/isa.h"

/* The most columns that each kind takes at a time. */
enum { ZT_SCATTERED_COLUMNS = 16, ZT_GROUPED_COLUMNS = 512 };

typedef struct zt_segment_work {
    zt_segment_job job;
    /* Segment s has the rows order[starts[s]] to order[starts[s + 1] - 1]. Scattering needs no
     * order, and the starts only if there is an `empty`. */
    int64_t *starts, *order;
} zt_segment_work;

typedef struct zt_segment_kernels {
    /* Takes the rows as they come, and adds each to its tallies in `room`, which has 16 bytes for
     * each segment and column. It does one outer index, and columns from the given one. */
    void (*scatter)(const zt_segment_work *work, int64_t outer, int64_t column, void *room);
    /* Finishes one segment from its rows. */
    void (*gather)(const zt_segment_work *work, int64_t outer, int64_t column, int64_t segment);
} zt_segment_kernels;

typedef struct zt_segment_table_type {
    zt_segment_kernels of[ZT_SEGMENT_MIN + 1][ZT_FLOAT64 + 1];
} zt_segment_table_type;
