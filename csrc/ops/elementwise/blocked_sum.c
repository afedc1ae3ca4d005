/* The shape is halved, one axis at a time, until each part is a block that fits a cache. A block's
 * terms are computed and at once reduced to float64 subtotals, which are then added pairwise. So a
 * float32 sum is rounded once, and each level adds at most an ULP to a float64 one.
 *
 * To sum (512, 8192) float32 terms to (8192,), in blocks of (16, 4096): the columns are halved
 * first, and each half writes its own part of the gradient. Then the rows are halved five times,
 * and each time two vectors of 4096 subtotals are added.
 *
 * The halves of the summed axes depend on the shapes and the terms' axis order alone. Threads take
 * whole subtrees, so their number does not change the bits. */
#include "ops/elementwise/blocked_sum.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/compiler.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/op_table.h"
#include "core/reduction_pipeline.h"
#include "cpu/backend.h"
#include "cpu/memory.h"
#include "cpu/pool.h"

enum {
    /* Up to this many blocks' worth of terms are still in a cache when they are read back. */
    MOST_UNCUT_BLOCKS = 4,
    /* A block adds up at least this many lines where it can, so that subtotals are few. */
    FEWEST_LINES = 16,
    /* Long axes are halved at a multiple of this, which keeps vectors whole. */
    GRAIN = 16,
    SUBTREES_PER_THREAD = 8,
    /* A block with this much work for each thread is shared out by its own jobs. */
    WORK_PER_THREAD = 400000,
};

/* A part of the shape is a zt_plan whose loops are not merged: one for each axis longer than 1, in
 * the terms' order. Its arrays are the inputs and then the totals, each of which is a gradient or a
 * subtotal, and has stride 0 along the loops that it sums. */
typedef zt_plan part;

typedef struct blocked_sum {
    const zt_backend *backend;
    const zt_map_job *job;       /* NULL if the one input holds the terms */
    const zt_producer *producer; /* of those terms, if they are not stored */
    int first_total;
    zt_dtype term_dtype;
    int64_t term_count;
    int64_t term_strides[ZT_MAX_RANK]; /* as if they were stored whole */
    int64_t block_shape[ZT_MAX_RANK];
    int64_t term_bytes; /* the room for a block's terms */
    /* For each array: what its sum is computed in, and over which loops. */
    struct {
        bool is_summed;
        zt_dtype precision;
        zt_axis_set loops;
    } sums[ZT_MAX_ARRAYS];
    zt_axis_set summed_loops; /* by any gradient */
    bool is_long;
} blocked_sum;

/* Blocks */

static int64_t block_size(zt_dtype dtype, const zt_backend *backend) {
    return backend->summed_block_bytes / zt_itemsize(dtype);
}

bool zt_is_summed_in_blocks(const zt_spec *terms, const zt_backend *backend) {
    return zt_size(terms->rank, terms->shape) >
           MOST_UNCUT_BLOCKS * block_size(terms->dtype, backend);
}

static void describe_whole(part *whole, const zt_view *terms, const zt_view *const *arrays,
                           int count) {
    int axes[ZT_MAX_RANK];
    whole->rank = zt_sort_axes(axes, terms->rank, terms->shape, terms);
    whole->count = count;
    whole->size = zt_view_size(terms);
    for (int k = 0; k < count; k++) {
        const zt_view *view = arrays[k];
        whole->arrays[k] =
            (zt_plan_array){view->data, view->dtype, view->flags & ZT_SWAPPED, view->device, {0}};
        for (int loop = 0; loop < whole->rank; loop++) {
            whole->shape[loop] = terms->shape[axes[loop]];
            whole->arrays[k].strides[loop] = zt_broadcast_stride(view, terms->rank, axes[loop]);
        }
    }
}

/* Fills a block of `room` elements from the innermost loop out. A summed loop leaves room for some
 * lines of the kept ones, and a kept loop for some of the summed. The first loop that is cut leaves
 * it in any case, which suits a transposed input, and mostly gives two gradients the same block. */
static void shape_block(const part *whole, int total, int64_t room, int64_t *shape) {
    const int64_t *strides = whole->arrays[total].strides;
    int64_t lengths[2] = {1, 1}, taken[2] = {1, 1}, outer = whole->size;
    for (int loop = 0; loop < whole->rank; loop++)
        lengths[strides[loop] == 0] *= whole->shape[loop];
    bool is_cut = false;
    for (int loop = 0; loop < whole->rank; loop++) {
        bool is_summed = strides[loop] == 0;
        outer /= whole->shape[loop];
        int64_t lacking = ZT_CEIL_DIV(ZT_MIN(lengths[!is_summed], FEWEST_LINES), taken[!is_summed]);
        int64_t lines = is_cut ? lacking : ZT_MIN(outer, FEWEST_LINES);
        shape[loop] = ZT_MIN(whole->shape[loop], ZT_MAX(room / lines, 1));
        is_cut |= shape[loop] < whole->shape[loop];
        taken[is_summed] *= shape[loop];
        room /= shape[loop];
    }
}

bool zt_can_share_blocks(const zt_view *terms, const zt_view *const *gradients,
                         const zt_backend *backend) {
    part whole;
    int64_t shapes[2][ZT_MAX_RANK];
    describe_whole(&whole, terms, gradients, 2);
    for (int k = 0; k < 2; k++) {
        if (zt_has_shape(gradients[k], terms->rank, terms->shape))
            return true;
        shape_block(&whole, k, block_size(terms->dtype, backend), shapes[k]);
    }
    for (int loop = 0; loop < whole.rank; loop++)
        if (shapes[0][loop] != shapes[1][loop])
            return false;
    return true;
}

/* Halves */

/* The loop to halve next, or -1 for a block. Those that no gradient sums come first, which keeps
 * the subtotals small; of either kind the outermost. */
static int loop_to_halve(const blocked_sum *s, const part *p) {
    int chosen = -1;
    for (int loop = p->rank - 1; loop >= 0; loop--) {
        if (p->shape[loop] <= s->block_shape[loop])
            continue;
        if (!(s->summed_loops >> loop & 1))
            return loop;
        chosen = ZT_MAX(chosen, loop);
    }
    return chosen;
}

/* It is never the shorter one. */
static int64_t first_half(int64_t length) {
    int64_t half = length - length / 2;
    return length < 4 * GRAIN ? half : ZT_CEIL_DIV(half, GRAIN) * GRAIN;
}

/* Dense strides for an array that does not vary along `skipped`. Returns its room in bytes. */
static int64_t lay_out(const part *p, zt_axis_set skipped, zt_dtype dtype, int64_t *strides) {
    int64_t bytes = zt_itemsize(dtype);
    for (int loop = 0; loop < p->rank; loop++) {
        strides[loop] = skipped >> loop & 1 ? 0 : bytes;
        bytes *= skipped >> loop & 1 ? 1 : p->shape[loop];
    }
    return ZT_CEIL_DIV(bytes, ZT_CACHE_LINE) * ZT_CACHE_LINE;
}

/* What `halve` takes. */
static int64_t subtotal_bytes(const blocked_sum *s, const part *p, int loop) {
    int64_t bytes = 0, strides[ZT_MAX_RANK];
    for (int k = s->first_total; k < p->count; k++)
        if (s->sums[k].loops >> loop & 1)
            bytes += 2 * lay_out(p, s->sums[k].loops, ZT_FLOAT64, strides);
    return bytes;
}

/* Where the loop is summed, each half gets subtotals of its own in `room`. Returns what is left. */
static char *halve(const blocked_sum *s, const part *p, int loop, part *halves, char *room) {
    int64_t length = first_half(p->shape[loop]);
    for (int h = 0; h < 2; h++) {
        part *half = &halves[h];
        *half = *p;
        half->shape[loop] = h ? p->shape[loop] - length : length;
        for (int k = 0; k < p->count; k++) {
            zt_plan_array *array = &half->arrays[k];
            array->data += h * length * array->strides[loop];
            if (s->sums[k].loops >> loop & 1) {
                *array = (zt_plan_array){room, ZT_FLOAT64, false, array->device, {0}};
                room += lay_out(p, s->sums[k].loops, ZT_FLOAT64, array->strides);
            }
        }
    }
    return room;
}

/* Jobs. They go straight to the back end, since they are valid and may be on a worker thread. */

static zt_view view_of(const part *p, int array) {
    const zt_plan_array *a = &p->arrays[array];
    unsigned flags = a->swapped ? ZT_SWAPPED : 0;
    return (zt_view){a->data, a->dtype, p->rank, p->shape, a->strides, flags, a->device};
}

/* The part's shape along `loops`, and 1 along the others. */
static const int64_t *shape_along(const part *p, zt_axis_set loops, int64_t *shape) {
    for (int loop = 0; loop < p->rank; loop++)
        shape[loop] = loops >> loop & 1 ? p->shape[loop] : 1;
    return shape;
}

static zt_status add_halves(const blocked_sum *s, const part *p, int loop, const part *first_part,
                            const part *second_part) {
    for (int k = s->first_total; k < p->count; k++) {
        if (!(s->sums[k].loops >> loop & 1))
            continue;
        zt_map_job job = {.op = &zt_ops[ZT_OP_add], .input_count = 2};
        job.precision = job.input_dtype = job.output_dtype = ZT_FLOAT64;
        zt_view first = view_of(first_part, k), second = view_of(second_part, k);
        zt_view total = view_of(p, k);
        int64_t shape[ZT_MAX_RANK];
        zt_plan_loops(&job.plan, p->rank, shape_along(p, ~s->sums[k].loops, shape),
                      (const zt_view *[]){&first, &second, &total}, 3);
        ZT_TRY(s->backend->map(&job));
    }
    return ZT_OK;
}

/* Loops are merged only where they could be in the whole array of terms. The order of the additions
 * is then the same whether `terms` is a part of that array or a block on its own. */
static zt_status reduce_block(const blocked_sum *s, const part *p, int k, const zt_view *terms) {
    static const zt_view absent = {.dtype = ZT_BOOL};
    zt_view total = view_of(p, k), whole = *terms;
    whole.strides = s->term_strides;
    const zt_view *views[] = {[ZT_ARRAY_Y] = &absent,
                              [ZT_ARRAY_DOUT] = &absent,
                              [ZT_ARRAY_X] = terms,
                              [ZT_ARRAY_PER_ROW] = &total,
                              [ZT_REDUCE_ARRAYS] = &whole};
    zt_reduce_job job = {
        .pipeline = ZT_PIPELINE_SUM, .precision = s->sums[k].precision, .divisor = 1};
    zt_axis_set summed = s->sums[k].loops;
    int64_t shape[ZT_MAX_RANK];
    zt_plan_loops(&job.kept, p->rank, shape_along(p, ~summed, shape), views, ZT_LENGTH(views));
    zt_plan_loops(&job.reduced, p->rank, shape_along(p, summed, shape), views, ZT_LENGTH(views));
    job.kept.count = job.reduced.count = ZT_REDUCE_ARRAYS;
    job.whole_size = s->job ? zt_view_size(terms) : s->term_count;
    return s->producer ? zt_cpu_reduce_produced(&job, s->producer) : s->backend->reduce(&job);
}

static zt_status sum_block(const blocked_sum *s, const part *p, char *room) {
    zt_view views[ZT_MAX_ARRAYS];
    if (!s->job) {
        views[0] = view_of(p, 0);
        return reduce_block(s, p, 1, &views[0]);
    }
    const zt_view *arrays[ZT_MAX_ARRAYS];
    int64_t strides[ZT_MAX_RANK], bytes = lay_out(p, 0, s->term_dtype, strides);
    for (int k = 0; k < p->count; k++) {
        arrays[k] = &views[k];
        views[k] = view_of(p, k);
        if (s->sums[k].is_summed) {
            views[k] =
                (zt_view){room, s->term_dtype, p->rank, p->shape, strides, 0, views[k].device};
            room += bytes;
        }
    }
    zt_map_job job = *s->job;
    zt_plan_loops(&job.plan, p->rank, p->shape, arrays, p->count);
    ZT_TRY(s->backend->map(&job));
    for (int k = s->first_total; k < p->count; k++)
        if (s->sums[k].is_summed)
            ZT_TRY(reduce_block(s, p, k, &views[k]));
    return ZT_OK;
}

static zt_status sum_subtree(const blocked_sum *s, const part *p, char *term_room, char *room) {
    int loop = loop_to_halve(s, p);
    if (loop < 0)
        return s->is_long && zt_is_interrupted() ? ZT_INTERRUPTED : sum_block(s, p, term_room);
    part halves[2];
    room = halve(s, p, loop, halves, room);
    ZT_TRY(sum_subtree(s, &halves[0], term_room, room));
    ZT_TRY(sum_subtree(s, &halves[1], term_room, room));
    return add_halves(s, p, loop, &halves[0], &halves[1]);
}

/* The most `room` that sum_subtree takes. First halves go deepest, but a second half, being halved
 * less often, can end in a longer block. */
static int64_t subtree_bytes(const blocked_sum *s, part p) {
    int64_t bytes = 0;
    for (int loop; (loop = loop_to_halve(s, &p)) >= 0;) {
        bytes += subtotal_bytes(s, &p, loop);
        p.shape[loop] = ZT_MAX(first_half(p.shape[loop]), s->block_shape[loop]);
    }
    return bytes;
}

/* Threads */

typedef struct node {
    part part;
    void *subtotals; /* of its halves */
} node;

/* The top of the tree, in which node i has the halves 2i + 1 and 2i + 2. */
typedef struct tree {
    const blocked_sum *sum;
    node *nodes;
    int halved; /* this many nodes; the next `halved + 1` are the subtrees */
    void *rooms;
    int64_t room_bytes; /* for each worker: the terms of a block, and then subtotals */
    atomic_int next;
    _Atomic zt_status status;
} tree;

static zt_status halve_top(tree *t, int subtrees) {
    const blocked_sum *s = t->sum;
    for (; t->halved + 1 < subtrees; t->halved++) {
        node *n = &t->nodes[t->halved];
        int loop = loop_to_halve(s, &n->part);
        if (loop < 0)
            break;
        int64_t bytes = subtotal_bytes(s, &n->part, loop);
        if (bytes > 0)
            ZT_TRY(s->backend->allocate((size_t)bytes, &n->subtotals));
        part halves[2];
        halve(s, &n->part, loop, halves, n->subtotals);
        for (int h = 0; h < 2; h++)
            t->nodes[2 * t->halved + 1 + h] = (node){halves[h], NULL};
    }
    return ZT_OK;
}

static void sum_subtrees(void *context, int64_t worker, int64_t end) {
    tree *t = context;
    char *room = (char *)t->rooms + worker * t->room_bytes;
    for (int i; t->status == ZT_OK && (i = t->next++) <= 2 * t->halved;) {
        zt_status status = sum_subtree(t->sum, &t->nodes[i].part, room, room + t->sum->term_bytes);
        if (status != ZT_OK)
            t->status = status;
    }
}

/* All memory is allocated before anything is written. */
static zt_status sum_tree(tree *t, int workers, int subtrees, double work) {
    const blocked_sum *s = t->sum;
    ZT_TRY(halve_top(t, subtrees));
    workers = ZT_MIN(workers, t->halved + 1);
    for (int i = t->halved; i <= 2 * t->halved; i++)
        t->room_bytes = ZT_MAX(t->room_bytes, s->term_bytes + subtree_bytes(s, t->nodes[i].part));
    ZT_TRY(s->backend->allocate((size_t)(workers * t->room_bytes), &t->rooms));
    t->next = t->halved;
    ZT_TRY(zt_parallel_for(workers, 1, work / workers, sum_subtrees, t));
    ZT_TRY(t->status);
    for (int i = t->halved - 1; i >= 0; i--) {
        const part *p = &t->nodes[i].part;
        ZT_TRY(add_halves(s, p, loop_to_halve(s, p), &t->nodes[2 * i + 1].part,
                          &t->nodes[2 * i + 2].part));
    }
    return ZT_OK;
}

static zt_status sum_whole(blocked_sum *s, const part *whole, zt_device device) {
    double cost = (s->job ? s->job->op->cost + 2 : 1) * (double)zt_itemsize(s->term_dtype) / 4;
    cost += s->producer ? s->producer->cost : 0;
    double work = cost * (double)whole->size;
    double block_work = cost * (double)zt_size(whole->rank, s->block_shape);
    int threads = device == ZT_CPU ? zt_get_num_threads() : 1;
    int workers = block_work >= (double)threads * WORK_PER_THREAD ? 1 : threads;
    int subtrees = workers > 1 ? workers * SUBTREES_PER_THREAD : 1;
    s->is_long = device == ZT_CPU && work >= ZT_LONG_WORK;

    tree t = {.sum = s, .nodes = malloc((size_t)(2 * subtrees - 1) * sizeof(node))};
    if (!t.nodes)
        return ZT_FAIL(ZT_ERROR_MEMORY, "there is no memory to plan a gradient's sum");
    t.nodes[0] = (node){*whole, NULL};
    zt_status status = sum_tree(&t, workers, subtrees, work);
    for (int i = 0; i < t.halved; i++)
        if (t.nodes[i].subtotals)
            s->backend->release(t.nodes[i].subtotals);
    if (t.rooms)
        s->backend->release(t.rooms);
    free(t.nodes);
    return status;
}

static zt_status sum_in_blocks(blocked_sum s, const zt_view *const *arrays, const zt_view *terms) {
    const zt_map_job *job = s.job;
    part whole;
    describe_whole(&whole, terms, arrays, s.first_total + (job ? __builtin_popcount(job->wrt) : 1));
    s.term_dtype = terms->dtype;
    s.term_count = whole.size;
    int64_t whole_bytes = lay_out(&whole, 0, s.term_dtype, s.term_strides);
    for (int k = s.first_total; k < whole.count; k++) {
        if (zt_has_shape(arrays[k], terms->rank, terms->shape))
            continue;
        s.sums[k].is_summed = true;
        s.sums[k].precision = zt_working_dtype(zt_promote(terms->dtype, arrays[k]->dtype));
        for (int loop = 0; loop < whole.rank; loop++)
            s.sums[k].loops |= (zt_axis_set)(whole.arrays[k].strides[loop] == 0) << loop;
        s.summed_loops |= s.sums[k].loops;
        shape_block(&whole, k, block_size(s.term_dtype, s.backend), s.block_shape);
        s.term_bytes += job ? ZT_MIN(whole_bytes, s.backend->summed_block_bytes) : 0;
    }
    return sum_whole(&s, &whole, terms->device);
}

/* For a back end that takes the terms whole. */
static zt_status map_then_sum(const zt_backend *backend, zt_map_job job,
                              const zt_view *const *arrays, const zt_view *terms) {
    ZT_SCRATCH(first);
    ZT_SCRATCH(second);
    const zt_view *views[ZT_MAX_ARRAYS];
    zt_spec spec = zt_spec_of(terms);
    int count = job.input_count + __builtin_popcount(job.wrt);
    for (int k = 0; k < count; k++) {
        views[k] = arrays[k];
        if (k >= job.input_count && !zt_has_shape(arrays[k], terms->rank, terms->shape)) {
            zt_scratch *scratch = k == job.input_count ? &first : &second;
            ZT_TRY(zt_scratch_allocate(scratch, &spec, terms));
            views[k] = &scratch->view;
        }
    }
    zt_plan_loops(&job.plan, terms->rank, terms->shape, views, count);
    ZT_TRY(backend->map(&job));
    for (int k = job.input_count; k < count; k++)
        if (views[k] != arrays[k])
            ZT_TRY(backend->sum_terms(views[k], arrays[k]));
    return ZT_OK;
}

zt_status zt_map_and_sum(const zt_map_job *job, const zt_view *const *arrays,
                         const zt_view *terms) {
    blocked_sum s = {.job = job, .first_total = job->input_count};
    ZT_TRY(zt_backend_of(terms->device, &s.backend));
    return s.backend->sum_terms ? map_then_sum(s.backend, *job, arrays, terms)
                                : sum_in_blocks(s, arrays, terms);
}

zt_status zt_sum_terms(const zt_view *terms, const zt_producer *producer, const zt_view *gradient) {
    blocked_sum s = {&zt_cpu_backend, .producer = producer, .first_total = 1};
    return sum_in_blocks(s, (const zt_view *[]){terms, gradient}, terms);
}
