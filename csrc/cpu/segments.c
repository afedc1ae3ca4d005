/* The driver of reductions by segments. Narrow rows are scattered into tallies as they come. Wide
 * ones are first grouped by a counting sort of their ids, after which the segments are independent
 * and each result is written once. */
#include "cpu/segments.h"

#include <stdatomic.h>

#include "core/error.h"
#include "cpu/backend.h"
#include "cpu/memory.h"
#include "cpu/pool.h"
#include "math/segments.h"

ZT_DECLARE_ISAS(zt_segment_table)
static const zt_segment_table_type *const tables[ZT_ISA_COUNT] = {ZT_ISA_ENTRIES(zt_segment_table)};

enum { TALLY_BYTES = 16 };

typedef struct pass {
    zt_segment_work work;
    const zt_segment_kernels *kernels;
    int64_t column_blocks;
    atomic_bool lacks_memory;
} pass;

static void *allocate(int64_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : zt_allocate(bytes);
}

/* `starts` has two entries more than there are segments. */
static void sort_rows(const zt_segment_job *job, int64_t *starts, int64_t *order) {
    const int64_t *ids = job->ids, step = job->id_strides[1];
    const int64_t segments = job->segments, count = job->count;
    /* Placing the rows moves each start on to the next segment's, so they are made one ahead. */
    int64_t *cursors = starts + (order != NULL);
    memset(starts, 0, (size_t)(segments + 2) * sizeof *starts);
    for (int64_t i = 0; i < count; i++)
        cursors[wrap_index(ids[i * step], segments) + 1]++;
    for (int64_t s = 0; s < segments; s++)
        cursors[s + 1] += cursors[s];
    for (int64_t i = 0; order && i < count; i++)
        order[cursors[wrap_index(ids[i * step], segments)]++] = i;
}

static void scatter_blocks(void *context, int64_t begin, int64_t end) {
    pass *p = context;
    const zt_segment_job *job = &p->work.job;
    void *room = allocate(job->segments * ZT_MIN(job->inner, ZT_SCATTERED_COLUMNS), TALLY_BYTES);
    if (!room)
        p->lacks_memory = true;
    for (int64_t block = begin; room && block < end; block++)
        p->kernels->scatter(&p->work, block / p->column_blocks,
                            block % p->column_blocks * ZT_SCATTERED_COLUMNS, room);
    zt_free(room);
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
    bool groups = job->inner >= ZT_SCATTERED_COLUMNS && !job->id_strides[0] && !job->id_strides[2];
    if (groups || job->empty) {
        p.work.starts = allocate(job->segments + 2 + (groups ? job->count : 0), sizeof(int64_t));
        if (!p.work.starts)
            return ZT_FAIL(ZT_ERROR_MEMORY, "cannot allocate room to sort the ids");
        p.work.order = groups ? p.work.starts + job->segments + 2 : NULL;
        sort_rows(job, p.work.starts, p.work.order);
    }
    int64_t width = ZT_MIN(job->inner, groups ? ZT_GROUPED_COLUMNS : ZT_SCATTERED_COLUMNS);
    p.column_blocks = ZT_CEIL_DIV(job->inner, width);
    int64_t blocks = job->outer * p.column_blocks;
    double cost = (double)(job->count + job->segments) * (double)(3 * width + 20);
    zt_status status = groups ? zt_parallel_for(blocks * job->segments, 1,
                                                cost / (double)job->segments, gather_segments, &p)
                              : zt_parallel_for(blocks, 1, cost, scatter_blocks, &p);
    zt_free(p.work.starts);
    return p.lacks_memory ? ZT_FAIL(ZT_ERROR_MEMORY, "cannot allocate the segments' tallies")
                          : status;
}
