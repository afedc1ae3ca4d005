/* The driver of the reductions. core/reduction_pipeline.h explains rows and stages.
 *
 * Softmax along the last axis of a (1000, 500) array has 1000 rows and three stages. A panel, a
 * few rows that fit the cache together, goes through all three before the next panel starts:
 *
 *     greatest       finds each row's maximum
 *     weights        writes exp(x - maximum), and sums it
 *     weight_share   scales what was written by 1 / sum
 *
 * A kernel gets a panel one sheet at a time: evenly spaced lines of dense elements, copied through
 * a tile if the array has none. Here lines run along the rows. Over axis 0 they would run across,
 * with one element of each row.
 *
 * Threads take whole panels if there are enough. Otherwise they take blocks, the parts of long
 * rows, one stage at a time. Both ways merge the same blocks in order, and give the same bits. */
#include <string.h>

#include "core/compiler.h"
#include "core/error.h"
#include "core/quotient.h"
#include "cpu/backend.h"
#include "cpu/memory.h"
#include "cpu/panels.h"
#include "cpu/pool.h"
#include "cpu/processors.h"
#include "cpu/tile.h"
#include "ztensor/cpu.h"

enum {
    /* Whole panels are shared out evenly enough if each thread gets this many. */
    PANELS_PER_THREAD = 8,
    /* No L2 cache is smaller, so a smaller array spares the question. */
    LEAST_CACHE_BYTES = 256 << 10,
    /* Of a larger last cache, other cores and machines have most. */
    MOST_OWN_CACHE_BYTES = 32 << 20,
    /* A job this large is long enough to check for interrupts, even in the cheapest dtype: a byte
     * costs a quarter of a float32. */
    MANY_ELEMENTS = 8 * ZT_LONG_WORK,
    BLOCKS_BETWEEN_INTERRUPTIONS = 64,
};

typedef struct panel {
    zt_panel shown; /* to the kernels */
    int64_t first_row;
    _Alignas(64) double per_row[ZT_PANEL_ROWS];
    double statistics[ZT_PANEL_ROWS * ZT_MAX_STATISTICS];
} panel;

typedef struct totals {
    _Alignas(64) char bytes[ZT_TOTALS_BYTES];
} totals;

/* One thread's tiles. `held` says which sheet is in each, so that a later stage that reads the
 * same sheet need not gather it again. */
typedef struct tiles {
    _Alignas(64) char bytes[ZT_ARRAY_PER_ROW][ZT_SHEET_BYTES];
    int64_t held[ZT_ARRAY_PER_ROW];
    zt_plan part; /* the inner walk, moved to one part of a sheet after another */
    bool has_produced;
    char *producer_room;
} tiles;

static void start_tiles(const zt_cut *cut, tiles *t, char *producer_room) {
    t->producer_room = producer_room;
    for (int array = 0; array < ZT_ARRAY_PER_ROW; array++)
        t->held[array] = -1;
    t->has_produced = false;
    if (cut->tiled)
        t->part = *cut->inner;
}

/* Sheets. `line` and `start` are a sheet's place in the outer walk and in the inner one. */

static char *address(const zt_cut *cut, int array, int64_t line, int64_t start) {
    return cut->outer->arrays[array].data + zt_plan_offset(cut->outer, array, line) +
           zt_plan_offset(cut->inner, array, start);
}

/* How far a walk can go from `position`, up to `end`, before its first loop starts over. */
static int64_t rest_of_loop(const zt_plan *plan, int64_t position, int64_t end) {
    if (plan->rank == 1)
        return end - position;
    return ZT_MIN(end - position, plan->shape[0] - zt_remainder(position, plan->shape[0]));
}

/* Copies a sheet into its tile or out of it. One gather or scatter can take many lines if they are
 * evenly spaced, which they are until either walk's first loop starts over. */
static void move_tile(const zt_cut *cut, tiles *t, int array, const zt_sheet *sheet, int64_t line,
                      int64_t start, bool gathers) {
    zt_plan *part = &t->part;
    for (int64_t k = 0, count = 1; k < sheet->count; k += count) {
        int64_t first = cut->spans_loops ? start : 0;
        part->arrays[array].data = address(cut, array, line + k, start - first);
        if (!cut->spans_loops) {
            count = rest_of_loop(cut->outer, line + k, line + sheet->count);
            part->rank = 2;
            part->shape[0] = sheet->length;
            part->shape[1] = count;
            part->arrays[array].strides[1] = cut->outer->arrays[array].strides[0];
        }
        char *run = t->bytes[array] + k * sheet->strides[array];
        if (gathers)
            zt_gather(part, array, first, count * sheet->length, run, cut->job->precision);
        else
            zt_scatter(part, array, first, count * sheet->length, run, cut->job->precision);
    }
}

/* Has the producer fill the tile of x, with as few stretches as the sheet's elements lie in. */
static void produce_tile(const zt_cut *cut, tiles *t, const zt_sheet *sheet, int64_t line,
                         int64_t start) {
    const zt_producer *producer = cut->producer;
    int64_t size = zt_itemsize(cut->job->precision), end = start + sheet->length;
    bool is_dense = cut->inner->arrays[ZT_ARRAY_X].strides[0] == size;
    char *run = t->bytes[ZT_ARRAY_X];
    int64_t first = 0, count = 0;
    for (int64_t k = 0; k <= sheet->count; k++) {
        for (int64_t i = start, n; i < end; i += n) {
            n = is_dense ? rest_of_loop(cut->inner, i, end) : 1;
            int64_t position = k < sheet->count
                                   ? (address(cut, ZT_ARRAY_X, line + k, i) - producer->address) >>
                                         __builtin_ctzll((uint64_t)size)
                                   : -1;
            if (count > 0 && position != first + count) {
                producer->produce(producer, t->producer_room, !t->has_produced, first, count, run);
                t->has_produced = true;
                run += count * size;
                count = 0;
            }
            if (position < 0)
                return;
            first = count ? first : position;
            count += n;
        }
    }
}

static void sweep_sheet(const zt_cut *cut, int stage, const panel *p, zt_sheet *sheet, int64_t line,
                        int64_t start, tiles *t, void *sums) {
    unsigned access = cut->stages[stage]->access;
    int64_t place = line * cut->inner->size + start;
    for (int array = 0; array < ZT_ARRAY_PER_ROW; array++) {
        if (cut->in_place >> array & 1) {
            sheet->lines[array] = address(cut, array, line, start);
            sheet->strides[array] = cut->outer->arrays[array].strides[0];
        } else if (cut->tiled >> array & 1) {
            sheet->lines[array] = t->bytes[array];
            sheet->strides[array] = sheet->length * zt_itemsize(cut->job->precision);
            if (cut->producer) {
                produce_tile(cut, t, sheet, line, start);
            } else if (access >> array & 1 && t->held[array] != place) {
                move_tile(cut, t, array, sheet, line, start, true);
                t->held[array] = place;
            }
        }
    }
    const zt_stage_kernels *kernels = cut->kernels[stage];
    (cut->is_along ? kernels->along : kernels->across)(&p->shown, sheet, sums);

    if (access & ZT_WRITES_Y && cut->tiled & ZT_READS_Y) {
        bool is_whole_panel =
            sheet->count * sheet->length == p->shown.rows * cut->job->reduced.size;
        if (!is_whole_panel || stage == cut->stage_count - 1)
            move_tile(cut, t, ZT_ARRAY_Y, sheet, line, start, false);
        t->held[ZT_ARRAY_Y] = place;
    }
}

/* The processor's own prefetcher follows a few long streams, and needs help in three cases:
 * - Lines run across the rows, and so are many short streams. A sole stage needs it only from
 * memory.
 * - The second stage reads rows that the first left in the cache. Memory would be idle during its
 *   arithmetic, and can fetch the next rows instead.
 * - A sole stage reads an array larger than any cache, and one stream cannot keep memory busy. */
static zt_prefetching prefetching_for(const zt_cut *cut, int stage) {
    double bytes = (double)cut->job->whole_size * (double)zt_itemsize(cut->job->precision);
    if (bytes <= LEAST_CACHE_BYTES || cut->tiled)
        return ZT_PREFETCH_NOTHING;
    const zt_caches *caches = zt_cpu_caches();
    if (cut->stage_count > 1) {
        bool helps = bytes > (double)caches->second_bytes &&
                     (!cut->is_along || (stage == 1 && cut->blocks == 1));
        return helps ? ZT_PREFETCH_LINES : ZT_PREFETCH_NOTHING;
    }
    /* On a Zen 5, unlike a Zen 3 with half its L2 cache, prefetching lines beats streams, and pays
     * across rows well before the last cache is full. */
    bool prefers_lines = caches->second_bytes >= 1 << 20;
    double cached_share = prefers_lines && !cut->is_along ? 0.375 : 0.75;
    if (bytes <= cached_share * (double)ZT_MIN(caches->last_bytes, MOST_OWN_CACHE_BYTES))
        return ZT_PREFETCH_NOTHING;
    const zt_plan *outer = cut->outer;
    bool is_dense = outer->size == 1 || outer->arrays[ZT_ARRAY_X].strides[0] ==
                                            cut->inner->shape[0] * zt_itemsize(cut->job->precision);
    bool has_next_lines = !cut->is_along || cut->blocks == 1;
    if (prefers_lines && has_next_lines)
        return ZT_PREFETCH_LINES;
    if (cut->is_along && is_dense && cut->stages[0]->access == ZT_READS_X)
        return ZT_PREFETCH_STREAMS;
    return has_next_lines ? ZT_PREFETCH_LINES : ZT_PREFETCH_NOTHING;
}

/* Takes one block of a panel through a stage, and leaves one total a row in `sums`. */
static void sweep_block(const zt_cut *cut, int stage, const panel *p, int64_t block, tiles *t,
                        void *sums) {
    int64_t begin = block * cut->block_length;
    int64_t rows[] = {p->first_row, p->first_row + p->shown.rows};
    int64_t positions[] = {begin,
                           begin + ZT_MIN(cut->block_length, cut->job->reduced.size - begin)};
    const int64_t *starts = cut->is_along ? positions : rows;
    const int64_t *lines = cut->is_along ? rows : positions;
    int64_t room = cut->tiled ? ZT_SHEET_BYTES / zt_itemsize(cut->job->precision) : INT64_MAX;

    zt_sheet sheet;
    sheet.prefetching = prefetching_for(cut, stage);
    for (int64_t start = starts[0]; start < starts[1]; start += sheet.length) {
        sheet.length =
            cut->spans_loops ? starts[1] - start : rest_of_loop(cut->inner, start, starts[1]);
        sheet.length = ZT_MIN(sheet.length, cut->tiled ? cut->line_length : room);
        int64_t most = cut->tiled ? room / sheet.length : room;
        most -= cut->is_along ? 0 : most % ZT_BATCH;
        for (int64_t line = lines[0]; line < lines[1]; line += sheet.count) {
            sheet.count = cut->sheets_end_with_loops ? rest_of_loop(cut->outer, line, lines[1])
                                                     : lines[1] - line;
            sheet.count = ZT_MIN(sheet.count, most);
            sheet.row = (cut->is_along ? line : start) - p->first_row;
            sheet.position = cut->is_along ? start : line;
            sheet.is_first = sheet.position == begin;
            sweep_sheet(cut, stage, p, &sheet, line, start, t, sums);
        }
    }
    if (cut->is_along && cut->kernels[stage]->collapse)
        cut->kernels[stage]->collapse(p->shown.rows, sums);
}

/* Panels */

static void open_panel(const zt_cut *cut, int64_t index, panel *p) {
    const zt_reduce_job *job = cut->job;
    const zt_stage_kernels *last = cut->kernels[cut->stage_count - 1];
    p->shown = (zt_panel){zt_panel_rows(cut, index, &p->first_row),
                          (double)job->reduced.size,
                          job->divisor,
                          p->statistics,
                          p->per_row,
                          !last->settle && job->kept.arrays[ZT_ARRAY_PER_ROW].data};
    if (p->shown.has_douts)
        zt_gather(&job->kept, ZT_ARRAY_PER_ROW, p->first_row, p->shown.rows, p->per_row,
                  last->lane_dtype);
}

static void settle_panel(const zt_cut *cut, int stage, panel *p, const void *sums) {
    const zt_stage_kernels *kernels = cut->kernels[stage];
    bool is_last = stage == cut->stage_count - 1;
    kernels->settle(&p->shown, sums, is_last);
    if (is_last)
        zt_scatter(&cut->job->kept, ZT_ARRAY_PER_ROW, p->first_row, p->shown.rows, p->per_row,
                   kernels->lane_dtype);
}

static void run_panels(void *context, int64_t begin, int64_t end) {
    const zt_cut *cut = context;
    bool is_long = cut->job->kept.size * cut->job->reduced.size >= MANY_ELEMENTS;
    panel p;
    totals sums, later;
    tiles t;
    _Alignas(64) char producer_room[cut->producer ? ZT_PRODUCER_ROOM : 1];
    start_tiles(cut, &t, producer_room);
    for (int64_t index = begin; index < end; index++) {
        open_panel(cut, index, &p);
        for (int stage = 0; stage < cut->stage_count; stage++) {
            const zt_stage_kernels *kernels = cut->kernels[stage];
            for (int64_t block = 0; block < cut->blocks; block++) {
                sweep_block(cut, stage, &p, block, &t, block ? &later : &sums);
                if (block && kernels->merge)
                    kernels->merge(p.shown.rows, &sums, &later);
                if (is_long && (block + 1) % BLOCKS_BETWEEN_INTERRUPTIONS == 0 &&
                    zt_is_interrupted())
                    return;
            }
            if (kernels->settle)
                settle_panel(cut, stage, &p, &sums);
        }
    }
}

/* Blocks */

typedef struct split {
    const zt_cut *cut;
    int stage;
    panel *panels;
    char *sums; /* of each block of the first panel, then of the next */
    int64_t block_bytes;
} split;

/* Visits the blocks in the order of memory. If lines run along, a panel's blocks are consecutive.
 * If they run across, neighbouring panels share lines, so one block of each comes first. */
static void sweep_blocks(void *context, int64_t begin, int64_t end) {
    const split *s = context;
    const zt_cut *cut = s->cut;
    totals sums;
    tiles t;
    _Alignas(64) char producer_room[cut->producer ? ZT_PRODUCER_ROOM : 1];
    start_tiles(cut, &t, producer_room);
    int64_t abreast = cut->is_along ? 1 : cut->panels_per_run;
    for (int64_t k = begin; k < end; k++) {
        int64_t block = k / abreast % cut->blocks;
        int64_t index = k / (abreast * cut->blocks) * abreast + k % abreast;
        sweep_block(cut, s->stage, &s->panels[index], block, &t, &sums);
        if (cut->kernels[s->stage]->merge)
            memcpy(s->sums + (index * cut->blocks + block) * s->block_bytes, &sums,
                   (size_t)s->block_bytes);
    }
}

static void merge_blocks(void *context, int64_t begin, int64_t end) {
    const split *s = context;
    const zt_cut *cut = s->cut;
    for (int64_t index = begin; index < end; index++) {
        panel *p = &s->panels[index];
        char *sums = s->sums + index * cut->blocks * s->block_bytes;
        for (int64_t block = 1; block < cut->blocks; block++)
            cut->kernels[s->stage]->merge(p->shown.rows, sums, sums + block * s->block_bytes);
        settle_panel(cut, s->stage, p, sums);
    }
}

static double stage_cost(const zt_cut *cut, int stage) {
    double size = (double)zt_itemsize(cut->job->precision);
    double fetching = cut->producer ? cut->producer->cost : cut->tiled ? 2 : 0;
    return cut->stages[stage]->cost * size / 4 + fetching;
}

static zt_status run_stages(split *s) {
    const zt_cut *cut = s->cut;
    for (int64_t index = 0; index < cut->panels; index++)
        open_panel(cut, index, &s->panels[index]);
    double rows = (double)cut->job->kept.size / (double)cut->panels;
    for (; s->stage < cut->stage_count; s->stage++) {
        double cost = rows * (double)cut->block_length * stage_cost(cut, s->stage);
        ZT_TRY(zt_parallel_for(cut->panels * cut->blocks, 1, cost, sweep_blocks, s));
        if (cut->kernels[s->stage]->merge)
            ZT_TRY(
                zt_parallel_for(cut->panels, 1, 4 * rows * (double)cut->blocks, merge_blocks, s));
    }
    return ZT_OK;
}

static zt_status run_blocks(const zt_cut *cut) {
    int64_t padded_rows = ZT_CEIL_DIV(cut->panel_rows, ZT_ROW_GRAIN) * ZT_ROW_GRAIN;
    split s = {.cut = cut, .block_bytes = padded_rows * cut->total_bytes};
    s.panels = zt_allocate((size_t)cut->panels *
                           (sizeof(panel) + (size_t)cut->blocks * (size_t)s.block_bytes));
    if (!s.panels)
        return ZT_ERROR_MEMORY;
    s.sums = (char *)(s.panels + cut->panels);
    zt_status status = run_stages(&s);
    zt_free(s.panels);
    return status;
}

zt_status zt_cpu_reduce_produced(const zt_reduce_job *job, const zt_producer *producer) {
    zt_cut cut;
    zt_cut_job(&cut, job, producer);
    if (cut.blocks > 1) {
        int64_t threads = zt_get_num_threads();
        if (threads > 1 && cut.panels < PANELS_PER_THREAD * threads) {
            /* Blocks need memory for their totals. Without it, whole panels still work. */
            zt_status status = run_blocks(&cut);
            if (status != ZT_ERROR_MEMORY)
                return status;
        }
    }
    double cost = 0, elements = (double)(job->kept.size * job->reduced.size);
    for (int stage = 0; stage < cut.stage_count; stage++)
        cost += stage_cost(&cut, stage);
    return zt_parallel_for(cut.panels, 1, cost * elements / (double)cut.panels, run_panels, &cut);
}

zt_status zt_cpu_reduce(const zt_reduce_job *job) {
    return zt_cpu_reduce_produced(job, NULL);
}
