/* Lowers a reduction that fits a tile to direct calls of its stages' kernels. It is one panel and
 * one sheet in the terms of cpu/reduce.c, whose bits it has. */
#include <string.h>

#include "cpu/panels.h"
#include "exec/lowering.h"

enum { MOST_ROWS = 128 };

/* It is passed as a kernel's `params`. */
typedef struct short_reduction {
    double divisor;
    const zt_stage_kernels *kernels[ZT_MAX_STAGES];
    int stage_count;
    bool is_along, has_douts;
    int64_t rows, length, itemsize;
    size_t per_row_bytes;
} short_reduction;

static void reduce(int64_t n, void *const *runs, const double *params) {
    const short_reduction *r = (const short_reduction *)params;
    _Alignas(64) double per_row[MOST_ROWS], statistics[MOST_ROWS * ZT_MAX_STATISTICS];
    _Alignas(64) char totals[ZT_TOTALS_BYTES];
    zt_panel panel = {r->rows, (double)r->length, r->divisor, statistics, per_row, r->has_douts};
    int64_t line = r->is_along ? r->length : r->rows, stride = line * r->itemsize;
    zt_sheet sheet = {{runs[0], runs[1], runs[2]},
                      {stride, stride, stride},
                      r->is_along ? r->rows : r->length,
                      line,
                      .is_first = true};
    if (r->has_douts)
        memcpy(per_row, runs[ZT_ARRAY_PER_ROW], r->per_row_bytes);
    for (int stage = 0; stage < r->stage_count; stage++) {
        const zt_stage_kernels *kernels = r->kernels[stage];
        (r->is_along ? kernels->along : kernels->across)(&panel, &sheet, totals);
        if (r->is_along && kernels->collapse)
            kernels->collapse(r->rows, totals);
        if (kernels->settle)
            kernels->settle(&panel, totals, stage == r->stage_count - 1);
    }
    if (r->kernels[r->stage_count - 1]->settle)
        memcpy(runs[ZT_ARRAY_PER_ROW], per_row, r->per_row_bytes);
}

/* False if the job is not a short one. */
static bool describe(const zt_job *job, short_reduction *r) {
    *r = (short_reduction){job->reduce.divisor, .length = job->shape[0],
                           .rows = job->size / job->shape[0]};
    if (job->size > ZT_LONGEST_DIRECT || job->reduce.row_rank > 1 || r->rows > MOST_ROWS ||
        !zt_is_float(job->reduce.precision))
        return false;
    /* Whether lines run along the rows follows from the strides alone. */
    zt_access arrays[ZT_REDUCE_ARRAYS];
    for (int k = 0; k < ZT_REDUCE_ARRAYS; k++)
        arrays[k] = (zt_access){0, job->arrays[k].dtype, .strides = job->arrays[k].strides};
    zt_reduce_job whole = {.pipeline = job->reduce.pipeline, .precision = job->reduce.precision};
    char *const bases[] = {NULL};
    zt_restore_plan(&whole.reduced, job, 0, 1, arrays, ZT_REDUCE_ARRAYS, bases);
    zt_restore_plan(&whole.kept, job, 1, job->rank - 1, arrays, ZT_REDUCE_ARRAYS, bases);
    zt_cut cut;
    zt_cut_job(&cut, &whole, NULL);

    const zt_stage_kernels *last = cut.kernels[cut.stage_count - 1];
    for (; r->stage_count < cut.stage_count; r->stage_count++)
        r->kernels[r->stage_count] = cut.kernels[r->stage_count];
    r->is_along = cut.is_along;
    r->has_douts = !last->settle && job->arrays[ZT_ARRAY_PER_ROW].buffer;
    r->itemsize = zt_itemsize(job->reduce.precision);
    r->per_row_bytes = (size_t)(r->rows * zt_itemsize(last->lane_dtype));
    int64_t padded_rows = ZT_CEIL_DIV(r->rows, ZT_ROW_GRAIN) * ZT_ROW_GRAIN;
    return cut.blocks == 1 &&
           padded_rows * cut.total_bytes * (cut.is_along ? last->totals_along : 1) <=
               ZT_TOTALS_BYTES;
}

/* The job with `rank` of its loops, from `first` on and round again. */
static zt_job *with_loops(zt_lowering *l, const zt_job *job, int first, int rank) {
    zt_region *region = &l->capture->region;
    zt_job *made = ZT_NEW(region, zt_job, 1);
    *made = (zt_job){job->kind,
                     job->count,
                     rank,
                     ZT_NEW(region, zt_access, job->count),
                     ZT_NEW(region, int64_t, rank),
                     .size = 1};
    for (int loop = 0; loop < rank; loop++)
        made->size *= made->shape[loop] = job->shape[(first + loop) % job->rank];
    for (int k = 0; k < job->count; k++) {
        made->arrays[k] = job->arrays[k];
        made->arrays[k].strides = ZT_NEW(region, int64_t, rank);
        for (int loop = 0; loop < rank; loop++)
            made->arrays[k].strides[loop] = job->arrays[k].strides[(first + loop) % job->rank];
    }
    return made;
}

bool zt_lower_short_reduction(zt_lowering *l, const zt_job *job) {
    short_reduction found;
    if (job->kind != ZT_JOB_REDUCE || !describe(job, &found))
        return false;
    short_reduction *r = ZT_NEW(&l->capture->region, short_reduction, 1);
    *r = found;
    const zt_job *sheet = with_loops(l, job, !r->is_along, job->rank);
    const zt_job *walks[] = {sheet, sheet, sheet, with_loops(l, job, 1, job->rank - 1)};
    zt_dtype precision = job->reduce.precision, lane = r->kernels[r->stage_count - 1]->lane_dtype;
    zt_add_kernel_call(l,
                       (zt_kernel_call){reduce, &r->divisor, job->size, .count = ZT_REDUCE_ARRAYS},
                       walks, (zt_dtype[]){precision, precision, precision, lane});
    return true;
}
