#include "cpu/panels.h"

#include "core/compiler.h"
#include "cpu/tile.h"

enum {
    /* Rows shorter than this would leave most lanes idle, so they are transposed to lie across. */
    SHORTEST_LINE = 16,
    /* So would rows side by side that fill no more than this. Transposing pays over several stages.
     */
    NARROW_BYTES = ZT_DEALT_BYTES / 2,
    /* The fewest lines that a tile has room for, unless it is one long run. */
    TILE_LINES = 8,
    /* Fewer elements than this are not worth a kernel call. */
    SMALLEST_SHEET = 128,
    /* The elements of a panel that later stages should still find in the L1 cache. */
    PANEL_ELEMENTS = 4096,
    BLOCK_ELEMENTS = 16384,
    FEWEST_BLOCK_LINES = 128,
};

typedef zt_stage_table zt_wide_stages_type, zt_native_stages_type, zt_integer_stages_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_wide_stages)
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_native_stages)
ZT_EACH_INTEGER(ZT_DECLARE_DTYPE, zt_integer_stages)

static const zt_stage_table *const tables[2][ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    {ZT_EACH_INTEGER(ZT_DTYPE_ENTRIES, zt_integer_stages)
         ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_native_stages)},
    {ZT_EACH_INTEGER(ZT_DTYPE_ENTRIES, zt_integer_stages)
         ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_wide_stages)},
};

/* Returns the arrays that the stages use. */
static unsigned find_kernels(zt_cut *cut) {
    const zt_pipeline_info *pipeline = &zt_pipelines[cut->job->pipeline];
    const zt_stage_table *table = tables[pipeline->is_wide][cut->job->precision][zt_isa_index()];
    unsigned used = 0;
    int k = 0;
    for (cut->total_bytes = 1; pipeline->stages[k] != ZT_STAGE_none; k++) {
        cut->stages[k] = &zt_stages[pipeline->stages[k]];
        cut->kernels[k] = &table->of[pipeline->stages[k]];
        cut->total_bytes = ZT_MAX(cut->total_bytes, cut->kernels[k]->total_bytes);
        used |= cut->stages[k]->access;
    }
    cut->stage_count = k;
    return used & ZT_WRITES_Y ? (used | ZT_READS_Y) & ~(unsigned)ZT_WRITES_Y : used;
}

static bool should_go_along(const zt_cut *cut) {
    const zt_plan *kept = &cut->job->kept, *reduced = &cut->job->reduced;
    if (reduced->size < SHORTEST_LINE || kept->size == 1)
        return reduced->size >= SHORTEST_LINE;
    int64_t size = zt_itemsize(cut->job->precision);
    bool is_narrow = size >= 4 && kept->shape[0] <= NARROW_BYTES / size &&
                     reduced->shape[0] >= SMALLEST_SHEET && cut->stage_count > 1;
    return zt_rows_lie_along(cut->job) || is_narrow;
}

/* Whether the first loop of one walk is a run wherever the other walk puts it. */
static bool has_runs(const zt_plan *walk, const zt_plan *other, int array, zt_dtype dtype) {
    uintptr_t offsets = 0;
    for (int loop = 0; loop < other->rank; loop++)
        offsets |= (uintptr_t)other->arrays[array].strides[loop];
    return zt_rows_are_runs(walk, array, dtype) &&
           (offsets & (uintptr_t)(zt_itemsize(dtype) - 1)) == 0;
}

static void find_passages(zt_cut *cut, unsigned used) {
    zt_dtype dtype = cut->job->precision;
    cut->in_place = 0;
    for (int array = 0; array < ZT_ARRAY_PER_ROW; array++)
        if (used >> array & 1 && has_runs(cut->inner, cut->outer, array, dtype) &&
            (!cut->spans_loops || zt_is_run(cut->inner, array, dtype)))
            cut->in_place |= 1U << array;
    /* Produced terms come in tiles, but are added in the batches that stored ones would be. */
    cut->sheets_end_with_loops = cut->in_place != 0;
    if (cut->producer)
        cut->in_place = 0;
    cut->tiled = used & ~cut->in_place;
}

/* Spares small calls the division, and does not overflow on the longest broadcast array. */
static int64_t parts_in(int64_t whole, int64_t part) {
    return whole <= part ? 1 : (whole - 1) / part + 1;
}

/* The length, a multiple of `grain`, of the fewest like parts that are at most about `limit`. */
static int64_t even_part(int64_t whole, int64_t limit, int64_t grain) {
    if (whole <= limit)
        return whole;
    return ZT_CEIL_DIV(parts_in(whole, parts_in(whole, limit)), grain) * grain;
}

static void cut_along(zt_cut *cut) {
    const zt_plan *reduced = cut->inner;
    int64_t line = cut->spans_loops ? reduced->size : reduced->shape[0];
    int64_t room = ZT_TOTALS_BYTES / (cut->total_bytes * cut->kernels[0]->totals_along);
    int64_t rows = ZT_MIN(ZT_MIN(room, ZT_PANEL_ROWS), ZT_MAX(PANEL_ELEMENTS / line, 1));
    cut->line_length = ZT_SHEET_BYTES / zt_itemsize(cut->job->precision);
    if (!zt_rows_lie_along(cut->job)) {
        /* Rows that interleave share their cache lines, and so their tiles. */
        rows = ZT_MAX(rows, TILE_LINES);
        cut->line_length /= TILE_LINES;
    }
    cut->run_rows = cut->outer->size;
    cut->panel_rows = rows > ZT_ROW_GRAIN ? rows / ZT_ROW_GRAIN * ZT_ROW_GRAIN : rows;
    cut->block_length = even_part(reduced->size, BLOCK_ELEMENTS, (int64_t)ZT_BATCH * ZT_ROW_GRAIN);
}

static void cut_across(zt_cut *cut) {
    int64_t room = ZT_MIN(ZT_TOTALS_BYTES / cut->total_bytes, ZT_PANEL_ROWS);
    int64_t length = cut->outer->size;
    cut->run_rows = cut->spans_loops ? cut->inner->size : cut->inner->shape[0];
    int64_t lines = ZT_MAX(BLOCK_ELEMENTS / ZT_MIN(cut->run_rows, room), FEWEST_BLOCK_LINES);
    cut->block_length = even_part(length, lines, ZT_BATCH);
    /* A tile holds whole batches, and short rows whole. */
    cut->line_length = ZT_SHEET_BYTES / zt_itemsize(cut->job->precision);
    if (cut->tiled)
        room = ZT_MIN(room, cut->line_length / (length < SHORTEST_LINE
                                                    ? ZT_CEIL_DIV(length, ZT_BATCH) * ZT_BATCH
                                                    : TILE_LINES));
    cut->panel_rows = even_part(cut->run_rows, room / ZT_ROW_GRAIN * ZT_ROW_GRAIN, ZT_ROW_GRAIN);
}

void zt_cut_job(zt_cut *cut, const zt_reduce_job *job, const struct zt_producer *producer) {
    cut->job = job;
    cut->producer = producer;
    unsigned used = find_kernels(cut);
    cut->is_along = should_go_along(cut);
    cut->inner = cut->is_along ? &job->reduced : &job->kept;
    cut->outer = cut->is_along ? &job->kept : &job->reduced;
    int64_t line = cut->inner->shape[0];
    cut->spans_loops = cut->inner->rank > 1 && ((cut->is_along && line < SHORTEST_LINE) ||
                                                line * cut->outer->shape[0] < SMALLEST_SHEET);
    find_passages(cut, used);

    cut->is_along ? cut_along(cut) : cut_across(cut);
    if (cut->stages[0]->fold == ZT_FOLD_RUNNING)
        cut->block_length = job->reduced.size;
    cut->blocks = parts_in(job->reduced.size, cut->block_length);
    cut->panels_per_run = parts_in(cut->run_rows, cut->panel_rows);
    cut->panels = parts_in(job->kept.size, cut->run_rows) * cut->panels_per_run;
}

int64_t zt_panel_rows(const zt_cut *cut, int64_t panel, int64_t *first) {
    int64_t within = panel % cut->panels_per_run * cut->panel_rows;
    *first = panel / cut->panels_per_run * cut->run_rows + within;
    return ZT_MIN(cut->panel_rows, cut->run_rows - within);
}
