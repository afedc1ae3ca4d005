/* How a reduction is cut up. Rows are grouped into panels, whose rows go through the pipeline
 * together, and a long row is cut into blocks, whose totals are merged in order. The cuts depend on
 * shapes and strides alone, and they fix the order of all arithmetic. */
#pragma once

#include "cpu/stages.h"

enum {
    ZT_PANEL_ROWS = 1024,
    ZT_ROW_GRAIN = 16, /* whole vectors of any lanes */
    ZT_TOTALS_BYTES = 16384,
    ZT_SHEET_BYTES = 8192,
};

typedef struct zt_cut {
    const zt_reduce_job *job;
    const struct zt_producer *producer; /* of x, or NULL */
    int stage_count;
    const zt_stage_info *stages[ZT_MAX_STAGES];
    const zt_stage_kernels *kernels[ZT_MAX_STAGES];
    int64_t total_bytes; /* the most that a stage needs for a row */

    /* Whether lines run along the rows; the walk along a line, and that from line to line. */
    bool is_along;
    const zt_plan *inner, *outer;
    /* Whether lines run on past the end of the inner walk's first loop. */
    bool spans_loops;
    /* As ZT_READS_*: the arrays that kernels get in place, and those that go through tiles. */
    unsigned in_place, tiled;
    /* Whether a sheet ends where the first loop of the outer walk does. */
    bool sheets_end_with_loops;

    /* No panel crosses a multiple of `run_rows`. */
    int64_t panel_rows, run_rows, panels_per_run, panels;
    int64_t block_length, blocks;
    int64_t line_length; /* the most in a tile */
} zt_cut;

void zt_cut_job(zt_cut *cut, const zt_reduce_job *job, const struct zt_producer *producer);

/* The first row of a panel, and how many it has. */
int64_t zt_panel_rows(const zt_cut *cut, int64_t panel, int64_t *first);
