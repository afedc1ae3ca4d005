/* The kernels of the reductions' stages, as the driver sees them. */
#pragma once

#include "core/reduction_pipeline.h"
#include "cpu/isa.h"

enum {
    /* A row is dealt round this many bytes of lanes, whatever the width of the vectors, and terms
     * are folded in batches of this many, so that the order of all arithmetic is fixed. */
    ZT_DEALT_BYTES = 64,
    ZT_BATCH = 4,
};

/* Rows that go through a pipeline together. The buffers are aligned and padded to whole vectors. */
typedef struct zt_panel {
    int64_t rows;
    double length, divisor;
    void *statistics; /* ZT_MAX_STATISTICS lanes a row */
    void *per_row;    /* one lane a row: the results, or the douts */
    bool has_douts;
} zt_panel;

typedef enum zt_prefetching {
    ZT_PREFETCH_NOTHING,
    ZT_PREFETCH_LINES,   /* the next sheet's if they run along, else the next lines */
    ZT_PREFETCH_STREAMS, /* what follows x in memory, from several places at once */
} zt_prefetching;

/* Part of a panel, as evenly spaced lines that are each a run. */
typedef struct zt_sheet {
    char *lines[ZT_ARRAY_PER_ROW];
    int64_t strides[ZT_ARRAY_PER_ROW];
    int64_t count, length;
    /* Of the first element: its row in the panel, and its position in that row. */
    int64_t row, position;
    /* Whether the totals have yet to be started. */
    bool is_first;
    zt_prefetching prefetching;
} zt_sheet;

typedef void zt_sweep(const zt_panel *panel, const zt_sheet *sheet, void *totals);

typedef struct zt_stage_kernels {
    /* Each line is part of one row; or each line has one element of every row. */
    zt_sweep *along, *across;
    /* After sweeps along, leaves one total a row, as sweeps across do. */
    void (*collapse)(int64_t rows, void *totals);
    void (*merge)(int64_t rows, void *totals, const void *later);
    /* Writes the results if the stage is the last, and otherwise the statistics. */
    void (*settle)(const zt_panel *panel, const void *totals, bool is_last);
    /* The bytes of a row's totals, and how many of those a row has before the collapse. */
    int total_bytes, totals_along;
    zt_dtype lane_dtype;
} zt_stage_kernels;

typedef struct zt_stage_table {
    zt_stage_kernels of[ZT_STAGE_COUNT];
} zt_stage_table;
