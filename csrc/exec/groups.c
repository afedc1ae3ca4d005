/* Fusion groups. The members are translated once into a list of moves. A call plays the whole list
 * for one short stretch of the arrays after another, so that intermediate values stay in cache.
 *
 * For exp(x) * y, where x is dense and y is strided, the moves are:
 *
 *     KERNEL exp        x               -> tile 0
 *     GATHER            y               -> tile 1
 *     KERNEL multiply   tile 0, tile 1  -> out
 *
 * Moves read and write runs. A run is an array's own stretch if that is dense and has the right
 * dtype, and otherwise a tile, which is reused after the last move that reads it. */
#include "exec/groups.h"

#include <string.h>

#include "core/op_table.h"
#include "cpu/pool.h"
#include "cpu/processors.h"
#include "cpu/tile.h"
#include "exec/lowering.h"
#include "math/shapes.h"

enum {
    /* Only the moves on arrays touch memory, and the prefetchers stop during the others, so cheap
     * groups take short stretches of arrays that no cache holds. Costly kernels sort a run's
     * elements by the formula that each needs, which works better on long runs. */
    SHORT_TILE_BYTES = 1536,
    COSTLY = 100,
    /* Over the number of members, the longest period that each tile is sure to have room for. */
    ROOM_FOR_PERIODS = ZT_PRODUCER_ROOM / 8 / sizeof(double),
    LONGEST_PERIOD = 64,
    /* A move for each of a member's arrays, a cast for each, and the kernel. */
    MOVES_PER_MEMBER = 2 * ZT_MAX_ARRAYS + 1,
};

typedef struct run {
    zt_dtype dtype;
    int64_t itemsize;
    const zt_access *array; /* NULL for a tile */
    int tile, last_move;
    /* What it holds: an array of one of the members, or another run in another dtype. */
    const zt_job *job;
    const zt_access *value;
    const struct run *converted;
    struct run *original; /* of a copy, which needs no place of its own */
} run;

/* A fill is a gather of one repeated element or row, made once for many stretches. */
typedef enum action { FILL, GATHER, KERNEL, CAST, LOOK_UP, SCATTER } action;

typedef struct move {
    action action;
    int count;
    run *runs[ZT_MAX_ARRAYS];
    const zt_job *job;
    const zt_access *array;
    zt_cast *cast;
    zt_kernel *kernel;
} move;

struct zt_group {
    move *moves;
    run *runs, *product;
    zt_access *arrays;
    int move_count, run_count, array_count;
    int64_t longest_period;
    int64_t period; /* the length of the repeated rows, which divides `tile_length` */
    int64_t size, tile_bytes, tile_length;
    double cost;
};

/* Translation */

static run *add_run(zt_group *g, zt_dtype dtype) {
    g->runs[g->run_count] = (run){dtype, zt_itemsize(dtype), .tile = -1, .last_move = -1};
    return &g->runs[g->run_count++];
}

/* A member may be in several groups, so each has its own copies of the arrays for the layout. */
static const zt_access *add_array(zt_group *g, const zt_access *array) {
    g->arrays[g->array_count] = *array;
    return &g->arrays[g->array_count++];
}

static void add_move(zt_group *g, move m) {
    for (int k = 0; k < m.count; k++)
        m.runs[k]->last_move = g->move_count;
    g->moves[g->move_count++] = m;
}

static run *converted(zt_group *g, run *from, zt_dtype dtype) {
    if (from->dtype == dtype)
        return from;
    for (run *r = g->runs; r < g->runs + g->run_count; r++)
        if (r->converted == from && r->dtype == dtype)
            return r;
    run *to = add_run(g, dtype);
    to->converted = from;
    add_move(g, (move){CAST, 2, {from, to}, .cast = zt_find_cast(from->dtype, dtype)});
    g->cost += 1;
    return to;
}

static bool are_walked_alike(const zt_job *job, const zt_access *a, const run *r) {
    if (zt_is_dense(job, a) && zt_is_dense(r->job, r->value))
        return true;
    size_t bytes = (size_t)job->rank * sizeof(int64_t);
    return job->rank == r->job->rank && !memcmp(job->shape, r->job->shape, bytes) &&
           !memcmp(a->strides, r->value->strides, bytes);
}

static run *find_run(const zt_group *g, const zt_job *job, const zt_access *a) {
    for (run *r = g->runs + g->run_count; r-- > g->runs;)
        if (r->value && r->value->buffer == a->buffer && r->value->offset == a->offset &&
            r->value->dtype == a->dtype && are_walked_alike(job, a, r))
            return r->original ? r->original : r;
    return NULL;
}

/* Whether every stretch of the array is the same, or can be made so by the choice of period. */
static bool is_repeated(zt_group *g, const zt_job *job, const zt_access *a) {
    int64_t period = 1, inner = 1;
    for (int loop = 0; loop < job->rank; loop++) {
        inner *= job->shape[loop];
        period = a->strides[loop] ? inner : period;
    }
    if (period <= g->longest_period && period % g->period == 0)
        g->period = period;
    return g->period % period == 0;
}

static run *run_to_read(zt_group *g, const zt_job *job, const zt_access *a, zt_dtype dtype) {
    run *found = find_run(g, job, a);
    if (found && found->dtype == a->dtype)
        return converted(g, found, dtype);
    if (found && found->dtype == dtype)
        return found;
    bool is_dense = zt_is_dense(job, a), repeats = is_repeated(g, job, a);
    run *made = add_run(g, repeats ? dtype : a->dtype);
    made->job = job;
    made->value = a;
    if (is_dense)
        made->array = add_array(g, a);
    else
        add_move(g, (move){repeats ? FILL : GATHER, 1, {made}, job, .array = add_array(g, a)});
    g->cost += repeats ? 0 : is_dense ? 1 : 2;
    return converted(g, made, dtype);
}

/* Whether anything but these members reads it. A member's virtual sources may be in other groups
 * too, so their reads do not count. */
static bool is_stored(const zt_lowering *l, zt_job *const *members, int count, int32_t buffer) {
    const zt_usage *usage = &l->usage[buffer];
    int32_t reads = 0;
    for (int i = 0; i < count; i++) {
        if (l->usage[members[i]->arrays[members[i]->count - 1].buffer].is_virtual)
            continue;
        ZT_EACH_ARRAY(a, members[i]) {
            reads += a->buffer == buffer && !a->is_written;
        }
    }
    const zt_buffer *own = &l->capture->buffers[buffer];
    return !usage->is_virtual && (own->kind != ZT_BUFFER_TEMPORARY || own->is_carried ||
                                  usage->writes > 1 || reads < usage->reads);
}

/* The gradient of exp is dout times the value, which spares an exponential if the group has it. */
static void reuse_exponential(const zt_group *g, move *call) {
    zt_dtype precision = call->job->map.precision;
    enum { GRADIENT_RUNS = 3 }; /* dout, x and dx */
    if (call->job->map.op->id != ZT_OP_exp || call->count != GRADIENT_RUNS)
        return;
    for (const move *m = g->moves; m < g->moves + g->move_count; m++) {
        if (m->kernel == zt_find_kernel(ZT_OP_exp, precision, 0) && m->runs[0] == call->runs[1]) {
            call->kernel = zt_find_exp_gradient(precision);
            call->runs[call->count++] = call->runs[2];
            call->runs[2] = m->runs[1];
            return;
        }
    }
}

/* `stored` has a bit for each of the job's arrays. */
static void translate(zt_group *g, const zt_job *job, unsigned stored) {
    bool is_take = job->kind == ZT_JOB_TAKE, is_copy = !is_take && !job->map.op;
    move call = {is_take ? LOOK_UP : KERNEL, .job = job};
    ZT_EACH_ARRAY(a, job) {
        bool is_in_place = stored >> (a - job->arrays) & 1 && zt_is_dense(job, a);
        if (is_take && a == &job->arrays[ZT_TAKE_SOURCE]) {
            call.array = add_array(g, a);
        } else if (!a->is_written) {
            call.runs[call.count++] =
                run_to_read(g, job, a, is_take ? a->dtype : job->map.input_dtype);
        } else if (!is_copy) {
            run *out = call.runs[call.count++] =
                add_run(g, is_take ? a->dtype : job->map.output_dtype);
            out->array = is_in_place && out->dtype == a->dtype ? add_array(g, a) : NULL;
        }
    }
    if (!is_copy && !is_take) {
        call.kernel = zt_find_kernel(job->map.op->id, job->map.precision, job->map.wrt);
        reuse_exponential(g, &call);
    }
    if (!is_copy)
        add_move(g, call);
    g->cost += is_copy ? 0 : zt_work_of(job) / (double)job->size;

    for (int k = job->count - 1, last = call.count - 1; job->arrays[k].is_written; k--, last--) {
        const zt_access *a = &job->arrays[k];
        run *made = converted(g, call.runs[last], a->dtype), *name = add_run(g, a->dtype);
        name->job = job;
        name->value = a;
        g->product = name->original = made;
        if (stored >> k & 1 && (is_copy || !made->array)) {
            add_move(g, (move){SCATTER, 1, {made}, job, .array = add_array(g, a)});
            g->cost += 2;
        }
    }
}

/* Returns how many there are. */
static int assign_tiles(zt_group *g, zt_region *scratch) {
    int *spare = ZT_NEW(scratch, int, g->run_count), spare_count = 0, tiles = 0;
    for (int i = 0; i < g->move_count; i++) {
        const move *m = &g->moves[i];
        for (int k = 0; k < m->count; k++) {
            run *r = m->runs[k];
            if (m->action == FILL)
                r->last_move = g->move_count;
            if (!r->array && r->tile < 0)
                r->tile = spare_count > 0 && m->action != FILL ? spare[--spare_count] : tiles++;
        }
        for (int k = 0; k < m->count; k++) {
            if (!m->runs[k]->array && m->runs[k]->last_move == i) {
                spare[spare_count++] = m->runs[k]->tile;
                m->runs[k]->last_move = -1;
            }
        }
    }
    return tiles;
}

static void size_tiles(zt_group *g, int tiles) {
    int64_t widest = 1;
    for (int i = 0; i < g->run_count; i++)
        widest = ZT_MAX(widest, g->runs[i].itemsize);
    double bytes = (double)g->size * (double)widest * g->array_count;
    bool is_short = g->cost < COSTLY && bytes > (double)zt_cpu_caches()->last_bytes / 4;
    g->tile_bytes = ZT_MIN(ZT_PRODUCER_ROOM / ZT_MAX(tiles, 1) / ZT_CACHE_LINE * ZT_CACHE_LINE,
                           is_short ? SHORT_TILE_BYTES : ZT_TILE_BYTES);
    /* A filled tile serves every stretch only if each starts a repeated row, so the length is a
     * multiple of the period. If there is room it is one of whole vectors too. */
    int64_t period = g->period, room = g->tile_bytes / widest;
    int64_t unit = period * ZT_CACHE_LINE / widest;
    g->tile_length = room - room % (unit <= room ? unit : period);
}

void zt_add_group(zt_lowering *l, zt_job *const *members, int count, zt_job *reduction) {
    zt_region *region = &l->capture->region;
    zt_group *g = ZT_NEW(region, zt_group, 1);
    g->moves = ZT_NEW(region, move, (int64_t)count * MOVES_PER_MEMBER);
    g->runs = ZT_NEW(region, run, (int64_t)count * 3 * ZT_MAX_ARRAYS);
    g->arrays = ZT_NEW(region, zt_access, (int64_t)(count + 1) * ZT_MAX_ARRAYS);
    g->size = members[0]->size;
    g->period = 1;
    /* A reduction's stretches start anywhere. */
    g->longest_period = reduction ? 1 : ZT_MIN(ROOM_FOR_PERIODS / count / 8 * 8, LONGEST_PERIOD);
    for (int i = 0; i < count; i++) {
        unsigned stored = 0;
        for (int k = members[i]->count - 1; members[i]->arrays[k].is_written; k--)
            stored |= (unsigned)is_stored(l, members, count, members[i]->arrays[k].buffer) << k;
        translate(g, members[i], stored);
    }
    if (reduction) {
        g->product->last_move = g->move_count;
        zt_access *own = g->arrays + g->array_count;
        ZT_EACH_ARRAY(a, reduction) {
            add_array(g, a);
        }
        reduction->arrays = own;
        /* Any address but NULL will do for what is never read. */
        own[zt_reduced_array(reduction)].buffer = 0;
        own[zt_reduced_array(reduction)].offset = ZT_CACHE_LINE;
    }
    size_tiles(g, assign_tiles(g, &l->scratch));

    zt_step *step = ZT_NEW(region, zt_step, 1);
    *step = (zt_step){.job = reduction, .group = g};
    l->work += g->cost * (double)g->size;
    zt_add_draft(l, (zt_draft){{ZT_DO_STEP, .step = step}, g->arrays, .count = g->array_count});
}

/* Playing */

ZT_INLINE void look_up_sized(const zt_job *job, const char *table, const int64_t *indices,
                             char *out, int64_t n, size_t size) {
    const int64_t length = job->take.length, stride = job->take.stride;
#pragma GCC unroll 4
    for (int64_t i = 0; i < n; i++)
        memcpy(out + (size_t)i * size, table + wrap_index(indices[i], length) * stride, size);
}

static void look_up(const move *m, char *const *bases, void *const *runs, int64_t n) {
    const char *table = zt_address(bases, m->array->buffer, m->array->offset);
    int64_t size = m->runs[1]->itemsize;
    if (size == 8)
        look_up_sized(m->job, table, runs[0], runs[1], n, 8);
    else if (size == 4)
        look_up_sized(m->job, table, runs[0], runs[1], n, 4);
    else
        look_up_sized(m->job, table, runs[0], runs[1], n, (size_t)size);
}

static void move_array(const move *m, char *const *bases, void *tile, int64_t position, int64_t n) {
    zt_plan plan;
    zt_restore_plan(&plan, m->job, 0, m->job->rank, m->array, 1, bases);
    if (m->action == SCATTER)
        zt_scatter(&plan, 0, position, n, tile, m->runs[0]->dtype);
    else
        zt_gather(&plan, 0, position, n, tile, m->runs[0]->dtype);
}

static inline char *place_of(const zt_group *g, const run *r, char *const *bases, char *room,
                             int64_t position) {
    return r->array ? zt_address(bases, r->array->buffer, r->array->offset + position * r->itemsize)
                    : room + r->tile * g->tile_bytes;
}

static void fill_tiles(const zt_group *g, char *const *bases, char *room) {
    for (const move *m = g->moves; m < g->moves + g->move_count; m++)
        if (m->action == FILL)
            move_array(m, bases, place_of(g, m->runs[0], bases, room, 0), 0,
                       ZT_MIN(g->tile_length, g->size));
}

static void play(const zt_group *g, char *const *bases, char *room, int64_t position, int64_t n) {
    for (const move *m = g->moves; m < g->moves + g->move_count; m++) {
        if (m->action == FILL)
            continue;
        void *runs[ZT_MAX_ARRAYS] = {room, room};
        for (int k = 0; k < m->count; k++)
            runs[k] = place_of(g, m->runs[k], bases, room, position);
        if (m->action == KERNEL)
            m->kernel(n, runs, m->job->map.params);
        else if (m->action == CAST)
            m->cast(n, runs[0], runs[1]);
        else if (m->action == LOOK_UP)
            look_up(m, bases, runs, n);
        else
            move_array(m, bases, runs[0], position, n);
    }
}

static void walk(void *context, int64_t begin, int64_t end) {
    const zt_group_producer *call = context;
    const zt_group *g = call->group;
    _Alignas(ZT_CACHE_LINE) char room[ZT_PRODUCER_ROOM];
    fill_tiles(g, call->bases, room);
    for (int64_t position = begin; position < end; position += g->tile_length)
        play(g, call->bases, room, position, ZT_MIN(g->tile_length, end - position));
}

zt_status zt_run_group(const zt_group *g, char *const *bases) {
    zt_group_producer call = {.group = g, .bases = bases};
    return zt_parallel_for(g->size, g->tile_length, g->cost, walk, &call);
}

static void produce(const zt_producer *self, char *room, bool is_first, int64_t position, int64_t n,
                    void *out) {
    const zt_group_producer *call = (const zt_group_producer *)self;
    const zt_group *g = call->group;
    if (is_first)
        fill_tiles(g, call->bases, room);
    for (int64_t done = 0; done < n; done += g->tile_length) {
        int64_t count = ZT_MIN(g->tile_length, n - done), size = g->product->itemsize;
        play(g, call->bases, room, position + done, count);
        memcpy((char *)out + done * size,
               place_of(g, g->product, call->bases, room, position + done), (size_t)(count * size));
    }
}

zt_group_producer zt_producer_of(const zt_group *g, char *const *bases, const char *address) {
    return (zt_group_producer){{produce, address, g->cost}, g, bases};
}
