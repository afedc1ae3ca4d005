/* The driver of reductions by segments. A sum of rows r0, r1, r2 with ids [1, 0, 1] gives
 * [r1, r0 + r2], in one of two ways:
 *
 *     scatter   adds each row, as it comes, to its segment's running total, or tally
 *     gather    sorts the rows by id, into order = [1, 0, 2] and starts = [0, 1, 3], and then
 *               sums rows order[starts[s]] to order[starts[s + 1] - 1] for each segment s
 *
 * Narrow rows are scattered. If there are many for each segment, they go in parts that depend only
 * on the shape, each with tallies of its own, so that threads can share them. Wide rows repay the
 * sort, since threads can then share the segments and each result is written once. Other dtypes and
 * layouts are converted a tile at a time. */
#include "cpu/segments.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/error.h"
#include "cpu/backend.h"
#include "cpu/memory.h"
#include "cpu/pool.h"
#include "math/segments.h"

ZT_DECLARE_ISAS(zt_segment_table)
static const zt_segment_table_type *const tables[ZT_ISA_COUNT] = {ZT_ISA_ENTRIES(zt_segment_table)};

enum { TALLY_BYTES = 16, MOST_PARTS = 16, LEAST_PART_ROWS = 2048, PART_ROWS_PER_SEGMENT = 16 };

typedef struct pass {
    zt_segment_work work;
    const zt_segment_kernels *kernels;
    int64_t column_blocks;
    int64_t parts, room_bytes;
    double block_cost;
    atomic_bool lacks_memory;
} pass;

static void *allocate(int64_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : zt_allocate(bytes);
}

static zt_segment_reader reader_of(const zt_segment_input *input, zt_dtype dtype) {
    const int64_t *strides = input->strides;
    uintptr_t offsets = (uintptr_t)input->data | (uintptr_t)(strides[0] | strides[1] | strides[2]);
    bool is_aligned = (offsets & (uintptr_t)(zt_itemsize(dtype) - 1)) == 0;
    bool is_cast =
        input->dtype != dtype && !input->swapped && strides[2] == zt_itemsize(input->dtype);
    return (zt_segment_reader){*input, dtype,
                               input->dtype == dtype && !input->swapped && is_aligned,
                               is_cast ? zt_find_cast(input->dtype, dtype) : NULL};
}

void zt_convert_patch(const zt_segment_reader *reader, const char *first, int64_t rows,
                      int64_t columns, zt_tile *tile) {
    const zt_segment_input *input = &reader->input;
    const int64_t shape[] = {rows, columns}, c_order[] = {columns, 1};
    zt_view view = {(char *)first, input->dtype,       2,
                    shape,         input->strides + 1, input->swapped ? ZT_SWAPPED : 0,
                    ZT_CPU};
    zt_view leader = {NULL, ZT_BOOL, 2, shape, c_order, 0, ZT_CPU};
    zt_plan plan;
    zt_plan_loops(&plan, 2, shape, (const zt_view *[]){&view, &leader}, 2);
    zt_gather(&plan, 0, 0, plan.size, tile, reader->dtype);
}

/* For each row, advances the cursor of its segment. With an `order`, it first writes the row's
 * number at that cursor; without one, this just counts the rows. */
ZT_INLINE void advance_cursors(const zt_segment_work *work, int64_t *cursors, int64_t *order) {
    const int64_t segments = work->job.segments, count = work->job.count;
    zt_tile tile;
    for (int64_t first = 0, rows; first < count; first += rows) {
        rows = ZT_MIN(count - first, zt_patch_rows(1));
        zt_patch ids = zt_read_patch(&work->ids, 0, first, 0, rows, 1, &tile);
        for (int64_t i = 0; i < rows; i++) {
            int64_t place = cursors[wrap_index(zt_id_at(ids, i, 0), segments)]++;
            if (order)
                order[place] = first + i;
        }
    }
}

/* A counting sort. `starts` has two entries more than there are segments. */
static void sort_rows(const zt_segment_work *work) {
    const int64_t segments = work->job.segments;
    /* Placing the rows leaves each cursor at the start of the next segment. With the cursors one
     * entry up in `starts`, that is just where the entry belongs. */
    int64_t *cursors = work->starts + (work->order != NULL);
    memset(work->starts, 0, (size_t)(segments + 2) * sizeof *work->starts);
    advance_cursors(work, cursors + 1, NULL);
    for (int64_t s = 0; s < segments; s++)
        cursors[s + 1] += cursors[s];
    if (work->order)
        advance_cursors(work, cursors, work->order);
}

/* A power of two, which most thread counts divide. Wide rows have one part, as they do if they are
 * gathered, so that their layout changes no bit. */
static int64_t count_parts(const zt_segment_job *job) {
    int64_t most = ZT_MIN(job->count / LEAST_PART_ROWS,
                          job->count / PART_ROWS_PER_SEGMENT / ZT_MAX(job->segments, 1));
    int64_t parts = 1;
    while (job->inner < ZT_SCATTERED_COLUMNS && 2 * parts <= ZT_MIN(most, MOST_PARTS))
        parts *= 2;
    return parts;
}

typedef struct block_in_parts {
    const pass *pass;
    zt_segment_block whole;
    char *rooms;
} block_in_parts;

static void scatter_parts(void *context, int64_t begin, int64_t end) {
    const block_in_parts *b = context;
    const pass *p = b->pass;
    int64_t rows = ZT_CEIL_DIV(b->whole.end, p->parts);
    for (int64_t k = begin; k < end; k++) {
        zt_segment_block part = {b->whole.outer, k * rows, ZT_MIN((k + 1) * rows, b->whole.end),
                                 b->whole.column};
        p->kernels->scatter(&p->work, part, b->rooms + k * p->room_bytes);
    }
}

/* If there is only one block, the threads are free to share its parts. */
static void scatter_blocks(void *context, int64_t begin, int64_t end) {
    pass *p = context;
    block_in_parts b = {p, .rooms = allocate(p->parts, (size_t)p->room_bytes)};
    if (!b.rooms)
        p->lacks_memory = true;
    for (int64_t i = begin; b.rooms && i < end; i++) {
        b.whole = (zt_segment_block){i / p->column_blocks, 0, p->work.job.count,
                                     i % p->column_blocks * ZT_SCATTERED_COLUMNS};
        if (zt_parallel_for(p->parts, 1, p->block_cost / (double)p->parts, scatter_parts, &b) !=
            ZT_OK)
            break;
        p->kernels->finish(&p->work, b.whole, b.rooms, p->parts, p->room_bytes);
    }
    zt_free(b.rooms);
}

static void gather_segments(void *context, int64_t begin, int64_t end) {
    const pass *p = context;
    int64_t segments = p->work.job.segments;
    for (int64_t block = begin / segments, s = begin % segments; begin < end; block++, s = 0) {
        int64_t outer = block / p->column_blocks;
        int64_t column = block % p->column_blocks * ZT_GROUPED_COLUMNS;
        for (; s < segments && begin < end; s++, begin++)
            p->kernels->gather(&p->work, outer, column, s);
    }
}

zt_status zt_cpu_segment(const zt_segment_job *job) {
    pass p = {.work.job = *job};
    p.kernels = &tables[zt_isa_index()]->of[job->op][job->dtype];
    const int64_t *strides = job->values.strides;
    p.work.ids = reader_of(&job->ids, ZT_INT64);
    p.work.values = reader_of(&job->values, job->dtype);
    p.work.values.in_place &= job->inner == 1 || strides[2] == zt_itemsize(job->dtype);
    /* Gathering takes rows out of order. In a transposed array a row's elements are far apart, so
     * each would miss the cache. */
    bool is_transposed = strides[1] != 0 && llabs(strides[1]) < llabs(strides[2]);
    bool groups = job->inner >= ZT_SCATTERED_COLUMNS && zt_ids_go_by_row(job) && !is_transposed;
    if (groups || job->empty) {
        p.work.starts = allocate(job->segments + 2 + (groups ? job->count : 0), sizeof(int64_t));
        if (!p.work.starts)
            return ZT_FAIL(ZT_ERROR_MEMORY, "cannot allocate room to sort the ids");
        p.work.order = groups ? p.work.starts + job->segments + 2 : NULL;
        sort_rows(&p.work);
    }
    int64_t width = ZT_MIN(job->inner, groups ? ZT_GROUPED_COLUMNS : ZT_SCATTERED_COLUMNS);
    p.column_blocks = ZT_CEIL_DIV(job->inner, width);
    int64_t blocks = job->outer * p.column_blocks;
    double cost = p.block_cost = (double)(job->count + job->segments) * (double)(3 * width + 20);
    p.parts = count_parts(job);
    p.room_bytes = ZT_CEIL_DIV(job->segments * width * TALLY_BYTES, ZT_CACHE_LINE) * ZT_CACHE_LINE;
    zt_status status = groups ? zt_parallel_for(blocks * job->segments, 1,
                                                cost / (double)job->segments, gather_segments, &p)
                              : zt_parallel_for(blocks, 1, cost, scatter_blocks, &p);
    zt_free(p.work.starts);
    return p.lacks_memory ? ZT_FAIL(ZT_ERROR_MEMORY, "cannot allocate the segments' tallies")
                          : status;
}
