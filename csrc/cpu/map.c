/* The elementwise driver. It cuts the walk into stretches and hands the kernel each array's stretch
 * in place if that is a run, and through a tile if not. A stretch lies within one row where rows
 * are long, and spans many where they are short. */
#include <string.h>

#include "core/compiler.h"
#include "cpu/backend.h"
#include "cpu/kernels.h"
#include "cpu/pool.h"
#include "cpu/tile.h"

enum { SHORTEST_LONG_ROW = 128, CACHE_LINE = 64 };

typedef enum passage {
    IN_PLACE,
    TILED,
    REPEATED, /* an input whose every stretch is the same, so that its tile is filled once */
} passage;

typedef struct walk {
    const zt_map_job *job;
    zt_kernel *kernel;
    bool by_rows;
    int64_t tile_length;
    passage passages[ZT_MAX_ARRAYS];
} walk;

static zt_dtype run_dtype(const zt_map_job *job, int array) {
    return array < job->input_count ? job->input_dtype : job->output_dtype;
}

static bool is_still_from(const zt_plan *plan, int array, int first_loop) {
    for (int loop = first_loop; loop < plan->rank; loop++)
        if (plan->arrays[array].strides[loop] != 0)
            return false;
    return true;
}

static void run_kernel(const walk *w, int64_t n, void *const *runs) {
    if (w->kernel)
        w->kernel(n, runs, w->job->params);
    else
        memmove(runs[1], runs[0], (size_t)(n * zt_itemsize(w->job->output_dtype)));
}

static void walk_stretches(void *context, int64_t begin, int64_t end) {
    const walk *w = context;
    const zt_map_job *job = w->job;
    const zt_plan *plan = &job->plan;
    zt_tile tiles[ZT_MAX_ARRAYS];
    for (int k = 0; k < job->input_count; k++)
        if (w->passages[k] == REPEATED)
            zt_gather(plan, k, 0, ZT_MIN(w->tile_length, end - begin), &tiles[k], job->input_dtype);

    for (int64_t position = begin, n; position < end; position += n) {
        n = ZT_MIN(w->tile_length, end - position);
        if (w->by_rows)
            n = ZT_MIN(n, plan->shape[0] - position % plan->shape[0]);
        void *runs[ZT_MAX_ARRAYS];
        for (int k = 0; k < plan->count; k++) {
            bool in_place = w->passages[k] == IN_PLACE;
            runs[k] = in_place ? plan->arrays[k].data + zt_plan_offset(plan, k, position)
                               : tiles[k].bytes;
            if (w->passages[k] == TILED && k < job->input_count)
                zt_gather(plan, k, position, n, runs[k], job->input_dtype);
        }
        run_kernel(w, n, runs);
        for (int k = job->input_count; k < plan->count; k++)
            if (w->passages[k] == TILED)
                zt_scatter(plan, k, position, n, runs[k], job->output_dtype);
    }
}

static void run_in_place(const walk *w, int64_t position, int64_t n) {
    const zt_plan *plan = &w->job->plan;
    void *runs[ZT_MAX_ARRAYS];
    for (int k = 0; k < plan->count; k++)
        runs[k] = plan->arrays[k].data + position * plan->arrays[k].strides[0];
    w->kernel(n, runs, w->job->params);
}

/* Every array is one run. A short first call keeps the vector stores within cache lines. */
static void walk_runs(void *context, int64_t begin, int64_t end) {
    const walk *w = context;
    const zt_plan_array *out = &w->job->plan.arrays[w->job->input_count];
    if (end - begin >= 1024) {
        uintptr_t address = (uintptr_t)(out->data + begin * out->strides[0]);
        int64_t head = (int64_t)(-address % CACHE_LINE) / out->strides[0];
        if (head > 0)
            run_in_place(w, begin, head);
        begin += head;
    }
    run_in_place(w, begin, end - begin);
}

/* A copy into one run needs no tile. */
static void walk_copy(void *context, int64_t begin, int64_t end) {
    const zt_plan *plan = &((const walk *)context)->job->plan;
    const zt_plan_array *out = &plan->arrays[1];
    zt_gather(plan, 0, begin, end - begin, out->data + begin * out->strides[0], out->dtype);
}

zt_status zt_cpu_map(const zt_map_job *job) {
    const zt_plan *plan = &job->plan;
    walk w = {.job = job, .by_rows = plan->rank > 1 && plan->shape[0] >= SHORTEST_LONG_ROW};
    w.kernel = job->op ? zt_find_kernel(job->op->id, job->precision, job->wrt) : NULL;
    bool spans_rows = plan->rank > 1 && !w.by_rows;
    int in_place = 0, tiled = 0;
    for (int k = 0; k < plan->count; k++) {
        zt_dtype dtype = run_dtype(job, k);
        if (spans_rows ? zt_is_run(plan, k, dtype) : zt_rows_are_runs(plan, k, dtype))
            w.passages[k] = IN_PLACE;
        else
            w.passages[k] =
                k < job->input_count && is_still_from(plan, k, spans_rows) ? REPEATED : TILED;
        in_place += w.passages[k] == IN_PLACE;
        tiled += w.passages[k] == TILED;
    }

    int64_t size = zt_itemsize(job->input_dtype);
    double cost = ((job->op ? job->op->cost : 1) + (job->wrt != 0)) * (double)size / 4 + 2 * tiled;
    if (w.kernel && plan->rank == 1 && in_place == plan->count)
        return zt_parallel_for(plan->size, CACHE_LINE, cost, walk_runs, &w);
    if (!w.kernel && w.passages[0] != REPEATED && zt_is_run(plan, 1, job->output_dtype))
        return zt_parallel_for(plan->size, CACHE_LINE, cost, walk_copy, &w);

    /* Where stretches span rows they hold whole ones, so that a repeated row repeats its tile. */
    int64_t grain = spans_rows ? plan->shape[0] : CACHE_LINE;
    w.tile_length = in_place == plan->count ? plan->size : ZT_TILE_BYTES / size / grain * grain;
    return zt_parallel_for(plan->size, grain, cost, walk_stretches, &w);
}
