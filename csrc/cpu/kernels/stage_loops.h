/* The loops that make kernels of the stages on floats. Each is inlined with a constant `stage`. */
#pragma once

#include "cpu/stages.h"
#include "math/reductions/fold.h"
#include "simd/rows.h"

enum {
    DEALT_LANES = ZT_DEALT_BYTES / sizeof(real),
    DEALT_VECTORS = DEALT_LANES / LANES,
    /* How many long lines a sweep across reads at once: few enough for the L1 cache's ways. */
    SLAB_LINES = 2 * ZT_BATCH,
    LINE_ELEMENTS = 64 / sizeof(stored),
};

typedef void stage_step(const vrow *row, velement *e, vreal *terms);
typedef void stage_settle(vrow *row, const vpair *totals);

typedef struct stage {
    zt_fold fold;
    int terms;
    unsigned access;
} stage;

/* Totals and statistics in memory: all those of one vector of rows, then those of the next. */

ZT_INLINE int64_t total_vectors(stage s) {
    return FOLD_USES_BOTH(s.fold) ? 2 * s.terms : s.terms;
}

ZT_INLINE void load_totals(stage s, const vreal *all, int64_t vector, bool is_first,
                           vpair *totals) {
    const vreal *own = all + vector * total_vectors(s);
    ZT_UNROLL
    for (int t = 0; t < s.terms; t++) {
        if (is_first)
            totals[t] = fold_start(s.fold);
        else
            totals[t] = pair(own[t], FOLD_USES_BOTH(s.fold) ? own[s.terms + t] : K(0));
    }
}

ZT_INLINE void store_totals(stage s, vreal *all, int64_t vector, const vpair *totals) {
    vreal *own = all + vector * total_vectors(s);
    ZT_UNROLL
    for (int t = 0; t < s.terms; t++) {
        own[t] = totals[t].hi;
        if (FOLD_USES_BOTH(s.fold))
            own[s.terms + t] = totals[t].lo;
    }
}

/* The rows from `first` on, one a lane; or with `is_shared` that one row in every lane. */
ZT_INLINE vrow load_row(const zt_panel *panel, uint64_t first, bool is_shared) {
    const vreal *statistics = (const vreal *)panel->statistics + first / LANES * ZT_MAX_STATISTICS;
    const vreal *douts = (const vreal *)panel->per_row + first / LANES;
    int64_t lane = (int64_t)(first % LANES);
    vrow row = {.length = K(panel->length), .divisor = K(panel->divisor), .dout = K(1)};
    if (panel->has_douts)
        row.dout = is_shared ? v_splat(v_lane(douts, lane)) : *douts;
    ZT_UNROLL
    for (int f = 0; f < ZT_MAX_STATISTICS; f++)
        row.statistics[f] = is_shared ? v_splat(v_lane(&statistics[f], lane)) : statistics[f];
    return row;
}

/* Sweeps */

/* Vectors that are folded as one batch: where the first is, and how far it is to the next. */
typedef struct batch {
    int64_t line, offset, line_step, offset_step;
    int count;
    int64_t lanes; /* in use */
    vreal position;
} batch;

ZT_INLINE stored *address(const zt_sheet *sheet, int array, int64_t line, int64_t offset) {
    return (stored *)(sheet->lines[array] + line * sheet->strides[array]) + offset;
}

/* Asks the L2 cache for the cache line at this place, which may lie outside the arrays. */
ZT_INLINE void prefetch(stage s, const zt_sheet *sheet, int64_t line, int64_t offset) {
    ZT_UNROLL
    for (int array = 0; array < ZT_ARRAY_PER_ROW; array++) {
        uintptr_t distance =
            (uintptr_t)line * (uintptr_t)sheet->strides[array] + (uintptr_t)offset * sizeof(stored);
        if (s.access >> array & 1 || (array == ZT_ARRAY_Y && s.access & ZT_WRITES_Y))
            __builtin_prefetch((const char *)((uintptr_t)sheet->lines[array] + distance), 0, 2);
    }
}

/* Called for each cache line of a block of memory, it fetches the next block's four quarters side
 * by side. Memory serves four streams faster than it does one. */
ZT_INLINE void prefetch_as_streams(const void *place) {
    enum { BLOCK_LINES = 1024, STREAMS = 4 };
    uintptr_t line = (uintptr_t)place / 64, own = line % BLOCK_LINES;
    line += BLOCK_LINES - own + own % STREAMS * (BLOCK_LINES / STREAMS) + own / STREAMS;
    __builtin_prefetch((const char *)(line * 64), 0, 2);
}

/* Lanes past the end of a row must not count. Those past the last row may hold anything. */
ZT_INLINE void take(stage s, stage_step *step, const vrow *row, const zt_sheet *sheet, batch b,
                    vpair *totals) {
    vpair folded[ZT_MAX_TERMS];
    ZT_UNROLL
    for (int k = 0; k < b.count; k++) {
        int64_t line = b.line + k * b.line_step, offset = b.offset + k * b.offset_step;
        velement e = {K(0), K(0), K(0)};
        if (s.access & ZT_READS_X)
            e.x = v_load_stored(address(sheet, ZT_ARRAY_X, line, offset), b.lanes);
        if (s.access & ZT_READS_DOUT)
            e.dout = v_load_stored(address(sheet, ZT_ARRAY_DOUT, line, offset), b.lanes);
        if (s.access & ZT_READS_Y)
            e.y = v_load_stored(address(sheet, ZT_ARRAY_Y, line, offset), b.lanes);
        vreal terms[ZT_MAX_TERMS], position = b.position + K(k * (b.line_step + b.offset_step));
        step(row, &e, terms);
        ZT_UNROLL
        for (int t = 0; t < s.terms; t++) {
            vpair one = fold_one(s.fold, terms[t], position);
            if (b.offset_step && b.lanes < LANES)
                one = pair_select(v_lt(v_lane_numbers(), K(b.lanes)), one, fold_start(s.fold));
            folded[t] = k ? fold_batch(s.fold, folded[t], one) : one;
        }
        if (s.fold == ZT_FOLD_RUNNING) {
            totals[0] = fold_add(s.fold, totals[0], pair(terms[0], K(0)));
            e.y = sum_round(totals[0]);
        }
        if (s.access & ZT_WRITES_Y)
            v_store_stored(address(sheet, ZT_ARRAY_Y, line, offset), b.lanes, e.y);
    }
    if (s.fold == ZT_FOLD_RUNNING)
        return;
    ZT_UNROLL
    for (int t = 0; t < s.terms; t++)
        totals[t] = fold_add(s.fold, totals[t], folded[t]);
}

/* A running total has an order to keep, so it takes one element at a time, in every lane. */
ZT_INLINE void run_along(stage s, const zt_sheet *sheet, int64_t line, vpair *total) {
    const stored *x = address(sheet, ZT_ARRAY_X, line, 0);
    stored *y = address(sheet, ZT_ARRAY_Y, line, 0);
    for (int64_t i = 0; i < sheet->length; i++) {
        *total = fold_add(s.fold, *total, pair(K(x[i]), K(0)));
        vreal rounded = sum_round(*total);
        y[i] = (stored)v_lane(&rounded, 0);
    }
}

ZT_INLINE void deal_along(stage s, stage_step *step, const vrow *row, const zt_sheet *sheet,
                          int64_t line, vpair totals[][ZT_MAX_TERMS]) {
    const int64_t round = (int64_t)ZT_BATCH * DEALT_LANES;
    int64_t i = 0;
    for (; i + round <= sheet->length; i += round) {
        for (int64_t k = 0; sheet->prefetching == ZT_PREFETCH_LINES && k < round;
             k += LINE_ELEMENTS)
            prefetch(s, sheet, line + sheet->count, i + k);
        if (s.access == ZT_READS_X && sheet->prefetching == ZT_PREFETCH_STREAMS)
            for (int64_t k = 0; k < round; k += LINE_ELEMENTS)
                prefetch_as_streams(address(sheet, ZT_ARRAY_X, line, i + k));
        for (int64_t v = 0; v < DEALT_VECTORS; v++) {
            int64_t offset = i + v * LANES;
            vreal position = K(sheet->position + offset) + v_lane_numbers();
            batch b = {line, offset, 0, DEALT_LANES, ZT_BATCH, LANES, position};
            take(s, step, row, sheet, b, totals[v]);
        }
    }
    for (; i < sheet->length; i += DEALT_LANES) {
        for (int64_t v = 0; v < DEALT_VECTORS; v++) {
            int64_t offset = i + v * LANES;
            vreal position = K(sheet->position + offset) + v_lane_numbers();
            batch b = {line, offset, 0, DEALT_LANES, 1, sheet->length - offset, position};
            if (b.lanes > 0)
                take(s, step, row, sheet, b, totals[v]);
        }
    }
}

/* The sweeps copy their arguments, so that no store can seem to change those. */
ZT_INLINE void sweep_along(stage s, stage_step *step, zt_panel panel, zt_sheet sheet, vreal *all) {
    for (int64_t line = 0; line < sheet.count; line++) {
        int64_t r = sheet.row + line;
        vrow row = load_row(&panel, (uint64_t)r, true);
        vpair totals[DEALT_VECTORS][ZT_MAX_TERMS];
        for (int v = 0; v < DEALT_VECTORS; v++)
            load_totals(s, all, r * DEALT_VECTORS + v, sheet.is_first, totals[v]);
        if (s.fold == ZT_FOLD_RUNNING)
            run_along(s, &sheet, line, totals[0]);
        else
            deal_along(s, step, &row, &sheet, line, totals);
        for (int v = 0; v < DEALT_VECTORS; v++)
            store_totals(s, all, r * DEALT_VECTORS + v, totals[v]);
    }
}

ZT_INLINE void go_down(stage s, stage_step *step, const zt_panel *panel, const zt_sheet *sheet,
                       batch b, int64_t end, vreal *all) {
    vrow row = load_row(panel, (uint64_t)b.offset, false);
    vpair totals[ZT_MAX_TERMS];
    int64_t vector = (int64_t)((uint64_t)b.offset / LANES);
    load_totals(s, all, vector, sheet->is_first && b.line == 0, totals);
    for (b.count = ZT_BATCH; b.line + ZT_BATCH <= end; b.line += ZT_BATCH) {
        b.position = K(sheet->position + b.line);
        take(s, step, &row, sheet, b, totals);
    }
    for (b.count = 1; b.line < end; b.line++) {
        b.position = K(sheet->position + b.line);
        take(s, step, &row, sheet, b, totals);
    }
    store_totals(s, all, vector, totals);
}

ZT_INLINE void sweep_across(stage s, stage_step *step, zt_panel panel, zt_sheet sheet, vreal *all) {
    int64_t slab = sheet.length <= 4 * (int64_t)DEALT_LANES ? 8 * SLAB_LINES : SLAB_LINES;
    for (int64_t line = 0; line < sheet.count; line += slab) {
        int64_t end = ZT_MIN(line + slab, sheet.count);
        batch b = {.line = line, .line_step = 1, .lanes = LANES};
        for (; b.offset + LANES <= sheet.length; b.offset += LANES) {
            if (sheet.prefetching && slab == SLAB_LINES && b.offset % LINE_ELEMENTS == 0)
                for (int64_t k = 0; k < SLAB_LINES; k++)
                    prefetch(s, &sheet, end + k, b.offset);
            go_down(s, step, &panel, &sheet, b, end, all);
        }
        b.lanes = (int64_t)((uint64_t)sheet.length % LANES);
        if (b.lanes > 0)
            go_down(s, step, &panel, &sheet, b, end, all);
    }
}

/* Totals */

/* Joins neighbouring lanes until a row has one. All the rows are taken as one array, so that a row
 * costs about one join rather than a join at each level. */
ZT_INLINE void collapse(stage s, int64_t rows, vreal *all) {
    for (int64_t lanes = rows * DEALT_LANES; lanes > rows; lanes /= 2) {
        int64_t vectors = ZT_CEIL_DIV(lanes, LANES);
        for (int64_t v = 0; 2 * v < vectors; v++) {
            vpair a[ZT_MAX_TERMS], b[ZT_MAX_TERMS];
            load_totals(s, all, 2 * v, false, a);
            load_totals(s, all, ZT_MIN(2 * v + 1, vectors - 1), false, b);
            ZT_UNROLL
            for (int t = 0; t < s.terms; t++)
                a[t] = fold_merge(
                    s.fold,
                    pair(v_alternate(a[t].hi, b[t].hi, 0), v_alternate(a[t].lo, b[t].lo, 0)),
                    pair(v_alternate(a[t].hi, b[t].hi, 1), v_alternate(a[t].lo, b[t].lo, 1)));
            store_totals(s, all, v, a);
        }
    }
}

ZT_INLINE void merge(stage s, int64_t rows, vreal *all, const vreal *later) {
    for (int64_t v = 0; v * LANES < rows; v++) {
        vpair a[ZT_MAX_TERMS], b[ZT_MAX_TERMS];
        load_totals(s, all, v, false, a);
        load_totals(s, later, v, false, b);
        ZT_UNROLL
        for (int t = 0; t < s.terms; t++)
            a[t] = fold_tidy(s.fold, fold_merge(s.fold, a[t], b[t]));
        store_totals(s, all, v, a);
    }
}

ZT_INLINE void settle(stage s, stage_settle *finish, zt_panel panel, const vreal *all,
                      bool is_last) {
    for (int64_t v = 0; v * LANES < panel.rows; v++) {
        vpair totals[ZT_MAX_TERMS];
        load_totals(s, all, v, false, totals);
        vrow row = load_row(&panel, (uint64_t)v * LANES, false);
        finish(&row, totals);
        if (is_last) {
            ((vreal *)panel.per_row)[v] = row.result;
            continue;
        }
        ZT_UNROLL
        for (int f = 0; f < ZT_MAX_STATISTICS; f++)
            ((vreal *)panel.statistics)[v * ZT_MAX_STATISTICS + f] = row.statistics[f];
    }
}

/* The kernels of a row of ZT_*_STAGES, and their entry in a zt_stage_table. */

#define SWEEP(name, way)                                                                   \
    static void name##_##way(const zt_panel *panel, const zt_sheet *sheet, void *totals) { \
        sweep_##way(name##_stage, name##_step, *panel, *sheet, totals);                    \
    }

#define KERNELS_OF_TOTALS(name)                                                          \
    static void name##_collapse(int64_t rows, void *totals) {                            \
        collapse(name##_stage, rows, totals);                                            \
    }                                                                                    \
    static void name##_merge(int64_t rows, void *totals, const void *later) {            \
        merge(name##_stage, rows, totals, later);                                        \
    }                                                                                    \
    static void name##_finish(const zt_panel *panel, const void *totals, bool is_last) { \
        is_last ? settle(name##_stage, name##_settle, *panel, totals, true)              \
                : settle(name##_stage, name##_settle, *panel, totals, false);            \
    }

#define STAGE_KERNELS(name, fold, terms, access, cost)                      \
    static const stage name##_stage = {ZT_FOLD_##fold, terms, ZT_##access}; \
    SWEEP(name, along) SWEEP(name, across) IF_SETTLED_##fold(KERNELS_OF_TOTALS(name))

#define STAGE_ENTRY(name, fold, terms, access, cost)                                    \
    [ZT_STAGE_##name] = {                                                               \
        name##_along,                                                                   \
        name##_across,                                                                  \
        IF_SETTLED_##fold(name##_collapse, name##_merge, name##_finish, ).total_bytes = \
            (terms) * (1 + FOLD_USES_BOTH(ZT_FOLD_##fold)) * sizeof(real),              \
        .totals_along = DEALT_LANES,                                                    \
        .lane_dtype = BY_PRECISION(ZT_FLOAT32, ZT_FLOAT64),                             \
    },
