/* The tables of taps, and the passes over the axes. */
#include "cpu/resampling.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/compiler.h"
#include "core/error.h"
#include "core/shape.h"
#include "cpu/isa.h"
#include "cpu/memory.h"
#include "cpu/pool.h"

ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_resampling_kernels)
static const zt_resampling_kernels_type *const kernels[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_resampling_kernels)};

static bool allocate_taps(zt_tap_product *p, size_t count) {
    p->starts = calloc((size_t)p->y_length + 2, sizeof(int64_t));
    p->taps = calloc(count + 1, sizeof(zt_tap));
    return p->starts && p->taps;
}

static void free_taps(const zt_tap_product *p) {
    free(p->starts);
    free(p->taps);
}

static bool fill_taps(const zt_resampling *r, zt_resampled_axis axis, zt_tap_product *p) {
    size_t most = (size_t)ZT_MOST_TAPS(r->filter, axis.step);
    p->x_length = axis.old_length;
    p->y_length = axis.new_length;
    if (!allocate_taps(p, most * (size_t)axis.new_length))
        return false;
    for (int64_t j = 0; j < axis.new_length; j++)
        p->starts[j + 1] =
            write_taps(r->filter, r->aligns_corners, axis, j, p->taps + p->starts[j]) - p->taps;
    return true;
}

/* By a counting sort, so that the gradient gathers too, and no two threads add to one element. */
static bool transpose_taps(zt_tap_product *p) {
    const zt_tap_product old = *p;
    int64_t count = old.starts[old.y_length];
    p->x_length = old.y_length;
    p->y_length = old.x_length;
    bool has_room = allocate_taps(p, (size_t)count);
    if (has_room) {
        int64_t *next = p->starts + 1;
        for (int64_t t = 0; t < count; t++)
            next[old.taps[t].index + 1]++;
        for (int64_t i = 0; i < p->y_length; i++)
            next[i + 1] += next[i];
        for (int64_t j = 0; j < old.y_length; j++)
            for (int64_t t = old.starts[j]; t < old.starts[j + 1]; t++)
                p->taps[next[old.taps[t].index]++] = (zt_tap){j, old.taps[t].weight};
    }
    free_taps(&old);
    return has_room;
}

/* The products that take one plane from x to y, in order. */
typedef struct plan {
    const zt_resampling *resampling;
    const zt_resampling_kernels_type *kernels;
    zt_tap_product passes[ZT_MOST_RESAMPLED_AXES];
    int count;
    /* In bytes: a plane of x, one of y, and the largest between two passes. */
    int64_t x_size, y_size, scratch_size;
    int64_t planes_at_once;
    atomic_bool lacks_memory;
} plan;

static bool add_pass(plan *p, int axis, int64_t *lengths) {
    const zt_resampling *r = p->resampling;
    zt_tap_product *pass = &p->passes[p->count++];
    if (!fill_taps(r, r->axes[axis], pass) || (r->is_transposed && !transpose_taps(pass)))
        return false;
    lengths[axis] = pass->y_length;
    pass->outer = zt_size(axis, lengths);
    pass->inner = zt_size(r->rank - axis - 1, lengths + axis + 1);
    p->scratch_size = ZT_MAX(p->scratch_size, p->y_size);
    p->y_size = zt_size(r->rank, lengths) * zt_itemsize(r->dtype);
    return true;
}

/* The last axis costs the most an element, so it takes its turn when the plane is smallest. */
static bool add_passes(plan *p) {
    const zt_resampling *r = p->resampling;
    int64_t lengths[ZT_MOST_RESAMPLED_AXES] = {0}, goals[ZT_MOST_RESAMPLED_AXES] = {0};
    for (int a = 0; a < r->rank; a++) {
        lengths[a] = r->is_transposed ? r->axes[a].new_length : r->axes[a].old_length;
        goals[a] = r->is_transposed ? r->axes[a].old_length : r->axes[a].new_length;
    }
    p->x_size = zt_size(r->rank, lengths) * zt_itemsize(r->dtype);
    for (int a = 0; a < r->rank; a++)
        if (goals[a] < lengths[a] && !add_pass(p, a, lengths))
            return false;
    for (int a = r->rank - 1; a >= 0; a--)
        if (goals[a] > lengths[a] && !add_pass(p, a, lengths))
            return false;
    return true;
}

static double cost_of_element(const zt_tap_product *p) {
    double taps = (double)p->starts[p->y_length] / (double)p->y_length;
    return (2 + taps) * (p->inner > 1 ? 1 : 2);
}

static zt_status multiply(zt_tap_product *p, const zt_resampling_kernels_type *kernel) {
    if (p->inner > 1)
        return zt_parallel_for(p->outer * p->y_length, 1, cost_of_element(p) * (double)p->inner,
                               kernel->along_rows, p);
    int64_t items =
        ZT_CEIL_DIV(p->outer, ZT_RESAMPLED_ROWS) * ZT_CEIL_DIV(p->y_length, ZT_RESAMPLED_SAMPLES);
    int64_t size = ZT_RESAMPLED_ROWS * ZT_MIN(p->y_length, ZT_RESAMPLED_SAMPLES);
    return zt_parallel_for(items, 1, cost_of_element(p) * (double)size, kernel->across_rows, p);
}

/* Takes planes `begin` to `end` through all the passes, `planes_at_once` at a time. */
static zt_status run_passes(plan *p, int64_t begin, int64_t end) {
    int64_t room = p->planes_at_once * p->scratch_size;
    char *scratch = room ? zt_allocate((size_t)(room * (p->count - 1))) : NULL;
    if (room && !scratch) {
        p->lacks_memory = true;
        return ZT_OK;
    }
    zt_status status = ZT_OK;
    for (int64_t first = begin; first < end; first += p->planes_at_once) {
        const void *from = (const char *)p->resampling->x + first * p->x_size;
        for (int i = 0; i < p->count && status == ZT_OK; i++) {
            zt_tap_product pass = p->passes[i];
            pass.outer *= ZT_MIN(p->planes_at_once, end - first);
            pass.x = from;
            from = pass.y = i + 1 < p->count ? scratch + i * room
                                             : (char *)p->resampling->y + first * p->y_size;
            status = multiply(&pass, p->kernels);
        }
    }
    zt_free(scratch);
    return status;
}

/* These passes are too short to be interrupted. */
static void run_passes_in_cache(void *context, int64_t begin, int64_t end) {
    run_passes(context, begin, end);
}

/* Small planes go through all the passes while they are in the cache, and the threads share the
 * planes. Large ones go through each pass together, and the threads share that. */
static zt_status run_plan(plan *p) {
    enum { SCRATCH_BYTES = 16 << 10, LARGEST_CACHED_PLANE = 256 << 10 };
    int64_t planes = p->resampling->planes;
    double cost = 0;
    for (const zt_tap_product *pass = p->passes; pass < p->passes + p->count; pass++)
        cost += cost_of_element(pass) * (double)(pass->outer * pass->y_length * pass->inner);
    p->planes_at_once = planes;
    int64_t most_planes = (int64_t)(ZT_LONG_WORK / 4.0 / cost);
    if (!p->scratch_size || p->scratch_size > LARGEST_CACHED_PLANE || !most_planes)
        return run_passes(p, 0, planes);
    p->planes_at_once = ZT_MIN(ZT_CEIL_DIV(SCRATCH_BYTES, p->scratch_size), most_planes);
    return zt_parallel_for(planes, p->planes_at_once, cost, run_passes_in_cache, p);
}

zt_status zt_resample(const zt_resampling *r) {
    plan p = {.resampling = r, .kernels = kernels[r->dtype][zt_isa_index()]};
    p.lacks_memory = !add_passes(&p);
    zt_status status = p.lacks_memory ? ZT_OK : run_plan(&p);
    for (int i = 0; i < p.count; i++)
        free_taps(&p.passes[i]);
    return p.lacks_memory ? ZT_FAIL(ZT_ERROR_MEMORY, "no memory for the weights and the scratch")
                          : status;
}
