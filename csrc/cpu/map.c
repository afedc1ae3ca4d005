/* The elementwise driver. A kernel takes only runs: dense, aligned elements of its own dtype. So
 * the driver cuts the walk into stretches, and passes each array's stretch in place if it is a
 * run, and else copies it through a tile, a buffer that fits the L1 cache.
 *
 * For x + b in float32, with x of shape (1000, 3) and b of shape (3,), a stretch is 341 rows:
 *
 *     x, out   IN_PLACE   the kernel gets pointers into them
 *     b        REPEATED   one tile is filled with 341 copies of b, and serves every stretch
 *
 * A float16 x would be TILED: converted into a tile for each stretch. Where rows are long, a
 * stretch lies within one. A transposed input takes the walk of cpu/transposed_walk.h. */
#include <string.h>

#include "core/compiler.h"
#include "cpu/backend.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"
#include "cpu/pool.h"
#include "cpu/streaming.h"
#include "cpu/tile.h"
#include "cpu/transposed_walk.h"

enum { SHORTEST_LONG_ROW = 128 };

enum {
    /* So short that the loads of one stretch overlap the stores of the one before. */
    STREAMED_BYTES = 1024,
    /* A costlier op hides the reading of its output behind its arithmetic. */
    HIGHEST_STREAMED_COST = 2,
};

typedef enum passage {
    IN_PLACE,
    TILED,
    REPEATED, /* an input whose every stretch is the same, so that its tile is filled once */
    STREAMED, /* an output that is a run too large for the cache, which its tile is stored past */
} passage;

typedef struct walk {
    const zt_map_job *job;
    const zt_plan *plan; /* the job's, or one block of it */
    zt_kernel *kernel;
    zt_task *task;
    bool by_rows;
    int64_t grain, tile_length;
    passage passages[ZT_MAX_ARRAYS];
} walk;

typedef struct blocked_walk {
    const walk *whole;
    const zt_transposed_walk *transposed;
} blocked_walk;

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

static char *address_of(const zt_plan *plan, int array, int64_t position) {
    const zt_plan_array *a = &plan->arrays[array];
    return a->data +
           (plan->rank == 1 ? position * a->strides[0] : zt_plan_offset(plan, array, position));
}

/* Of the first output, which must be a run. */
static int64_t unaligned_head(const walk *w, int64_t begin, int64_t end) {
    const zt_plan_array *out = &w->plan->arrays[w->job->input_count];
    return zt_unaligned_head(out->data + begin * out->strides[0], end - begin, out->strides[0]);
}

static void walk_stretches(void *context, int64_t begin, int64_t end) {
    const walk *w = context;
    const zt_map_job *job = w->job;
    const zt_plan *plan = w->plan;
    zt_tile tiles[ZT_MAX_ARRAYS];
    for (int k = 0; k < job->input_count; k++)
        if (w->passages[k] == REPEATED)
            zt_gather(plan, k, 0, ZT_MIN(w->tile_length, end - begin), &tiles[k], job->input_dtype);

    /* Streaming stores should fill whole cache lines, so a short stretch leads up to one. */
    bool streams = w->passages[job->input_count] == STREAMED;
    int64_t head = streams ? unaligned_head(w, begin, end) : 0;
    for (int64_t position = begin, n; position < end; position += n, head = 0) {
        n = ZT_MIN(head > 0 ? head : w->tile_length, end - position);
        if (w->by_rows)
            n = ZT_MIN(n, plan->shape[0] - position % plan->shape[0]);
        void *runs[ZT_MAX_ARRAYS];
        for (int k = 0; k < plan->count; k++) {
            runs[k] = w->passages[k] == IN_PLACE ? address_of(plan, k, position) : tiles[k].bytes;
            if (w->passages[k] == TILED && k < job->input_count)
                zt_gather(plan, k, position, n, runs[k], job->input_dtype);
        }
        run_kernel(w, n, runs);
        for (int k = job->input_count; k < plan->count; k++)
            if (w->passages[k] == TILED)
                zt_scatter(plan, k, position, n, runs[k], job->output_dtype);
            else if (w->passages[k] == STREAMED)
                zt_stream(address_of(plan, k, position), runs[k], n * plan->arrays[k].strides[0]);
    }
    if (streams)
        zt_end_streaming();
}

static void run_in_place(const walk *w, int64_t position, int64_t n) {
    const zt_plan *plan = w->plan;
    void *runs[ZT_MAX_ARRAYS];
    for (int k = 0; k < plan->count; k++)
        runs[k] = plan->arrays[k].data + position * plan->arrays[k].strides[0];
    w->kernel(n, runs, w->job->params);
}

/* For when every array is one run, so that the kernel can take the whole range without tiles. */
static void walk_runs(void *context, int64_t begin, int64_t end) {
    const walk *w = context;
    int64_t head = unaligned_head(w, begin, end);
    if (head > 0)
        run_in_place(w, begin, head);
    run_in_place(w, begin + head, end - begin - head);
}

static bool should_stream(const walk *w) {
    const zt_map_job *job = w->job;
    const zt_plan *plan = w->plan;
    const zt_plan_array *out = &plan->arrays[job->input_count];
    if (!w->kernel || job->op->cost > HIGHEST_STREAMED_COST || plan->rank > 1 ||
        plan->count > job->input_count + 1 || w->passages[job->input_count] != IN_PLACE)
        return false;
    int64_t bytes = out->strides[0];
    for (int k = 0; k < job->input_count; k++) {
        if (plan->arrays[k].data == out->data) /* whose lines are read anyway */
            return false;
        bytes += plan->arrays[k].strides[0];
    }
    return zt_should_stream((double)bytes * (double)plan->size);
}

/* A gather writes a run, so a copy whose output is a run can gather straight into it. */
static void walk_copy(void *context, int64_t begin, int64_t end) {
    const zt_plan *plan = ((const walk *)context)->plan;
    const zt_plan_array *out = &plan->arrays[1];
    zt_gather(plan, 0, begin, end - begin, out->data + begin * out->strides[0], out->dtype);
}

/* Ending each stretch with its row costs more kernel calls. That pays if some array's rows are runs
 * though the whole is not, since it then needs no copy, or if a tile holds only one row anyway. */
static bool should_go_by_rows(const zt_map_job *job, const zt_plan *plan) {
    if (plan->rank == 1 || plan->shape[0] < SHORTEST_LONG_ROW)
        return false;
    for (int k = 0; k < plan->count; k++)
        if (zt_rows_are_runs(plan, k, run_dtype(job, k)) &&
            !zt_is_run(plan, k, run_dtype(job, k)) && !is_still_from(plan, k, 1))
            return true;
    return plan->shape[0] * zt_itemsize(job->input_dtype) > ZT_TILE_BYTES / 2;
}

/* Returns how many arrays go through tiles. */
static int choose_walk(walk *w) {
    const zt_map_job *job = w->job;
    const zt_plan *plan = w->plan;
    w->by_rows = should_go_by_rows(job, plan);
    bool spans_rows = plan->rank > 1 && !w->by_rows;
    int in_place = 0, tiled = 0;
    for (int k = 0; k < plan->count; k++) {
        zt_dtype dtype = run_dtype(job, k);
        if (spans_rows ? zt_is_run(plan, k, dtype) : zt_rows_are_runs(plan, k, dtype))
            w->passages[k] = IN_PLACE;
        else
            w->passages[k] =
                k < job->input_count && is_still_from(plan, k, spans_rows) ? REPEATED : TILED;
        in_place += w->passages[k] == IN_PLACE;
        tiled += w->passages[k] == TILED;
    }

    w->grain = ZT_CACHE_LINE;
    if (w->kernel && plan->rank == 1 && in_place == plan->count) {
        w->task = walk_runs;
    } else if (!w->kernel && w->passages[0] != REPEATED && zt_is_run(plan, 1, job->output_dtype)) {
        w->task = walk_copy;
    } else {
        /* A REPEATED tile is filled once, so stretches that span rows must each start a row. */
        w->task = walk_stretches;
        w->grain = spans_rows ? plan->shape[0] : ZT_CACHE_LINE;
        int64_t room = ZT_TILE_BYTES / zt_itemsize(job->input_dtype);
        w->tile_length = in_place == plan->count ? plan->size : room / w->grain * w->grain;
    }
    return tiled;
}

static void walk_blocks(void *context, int64_t begin, int64_t end) {
    const zt_transposed_walk *transposed = ((const blocked_walk *)context)->transposed;
    walk w = *((const blocked_walk *)context)->whole;
    zt_block block;
    w.plan = &block.plan;
    for (int64_t index = begin; index < end; index++) {
        zt_open_block(transposed, index, &block);
        choose_walk(&w);
        w.task(&w, 0, block.plan.size);
    }
}

zt_status zt_cpu_map(const zt_map_job *job) {
    walk w = {.job = job, .plan = &job->plan};
    w.kernel = job->op ? zt_find_kernel(job->op->id, job->precision, job->wrt) : NULL;
    int tiled = choose_walk(&w);
    if (tiled == 0 && should_stream(&w)) {
        w.task = walk_stretches;
        w.passages[job->input_count] = STREAMED;
        w.tile_length = STREAMED_BYTES / zt_itemsize(job->input_dtype);
    }
    /* A complex op takes a few real ones for each part. */
    int64_t size = zt_itemsize(job->input_dtype) * (zt_is_complex(job->input_dtype) ? 3 : 1);
    double cost = ((job->op ? job->op->cost : 1) + (job->wrt != 0)) * (double)size / 4 + 2 * tiled;
    zt_transposed_walk transposed;
    if (tiled && zt_plan_transposed_walk(&job->plan, job->input_count, &transposed))
        return zt_parallel_for(transposed.blocks, 1,
                               cost * (double)job->plan.size / (double)transposed.blocks,
                               walk_blocks, &(blocked_walk){&w, &transposed});
    return zt_parallel_for(job->plan.size, w.grain, cost, w.task, &w);
}
