/* Runs a fusion group. It translates the members into a list of moves, and plays the whole list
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
#include "cpu/fusion.h"

#include <stdlib.h>

#include "core/abstract.h"
#include "core/compiler.h"
#include "core/error.h"
#include "core/view.h"
#include "cpu/kernels.h"
#include "cpu/pool.h"
#include "cpu/tile.h"

enum {
    CACHE_LINE = 64,
    ARENA_BYTES = 16 * ZT_TILE_BYTES,
    /* Only the moves on arrays touch memory, and the prefetchers stop during the others, so cheap
     * groups take short stretches. Costly kernels sort a run's elements by the formula that each
     * needs, which works better on long runs. */
    SHORT_TILE_BYTES = 1536,
    COSTLY = 100,
    LONGEST_PERIOD = 16,
    /* A move for each input, then the kernel, a cast and a scatter. */
    MOVES_PER_MEMBER = ZT_MAX_INPUTS + 3,
};
_Static_assert(ARENA_BYTES / (ZT_MAX_MEMBERS * MOVES_PER_MEMBER) >= LONGEST_PERIOD * sizeof(double),
               "every tile holds a period");

typedef struct run {
    const zt_view *value; /* what it holds; NULL before a kernel's output has been rounded */
    zt_dtype dtype;
    char *data; /* where the array starts, or NULL for a tile */
    int64_t itemsize;
    int tile, last_move;
    struct run *original; /* of a copy, which needs no place of its own */
} run;

typedef enum action { FILL, GATHER, KERNEL, CAST, SCATTER } action;

/* The last of its runs is the one that it writes, except in a scatter. A fill is a gather of one
 * repeated element or row, made once for many stretches. */
typedef struct move {
    action action;
    int count;
    run *runs[ZT_MAX_ARRAYS];
    const zt_plan *plan;
    zt_cast *cast;
    zt_kernel *kernel;
    const double *params;
} move;

typedef struct script {
    const zt_view *leader; /* whose order in memory is the walk's */
    move *moves;
    run *runs;
    zt_plan *plans;
    int move_count, run_count, plan_count;
    int64_t period; /* the length of the repeated rows, which divides `tile_length` */
    int64_t tile_bytes, tile_length;
    double cost;
} script;

/* Translation */

static run *add_run(script *s, const zt_view *value, zt_dtype dtype, char *data) {
    s->runs[s->run_count] = (run){value, dtype, data, zt_itemsize(dtype), -1, -1, NULL};
    return &s->runs[s->run_count++];
}

static void add_move(script *s, move m) {
    for (int k = 0; k < m.count; k++)
        m.runs[k]->last_move = s->move_count;
    s->moves[s->move_count++] = m;
}

static void add_cast(script *s, run *from, run *to) {
    add_move(s, (move){CAST, 2, {from, to}, .cast = zt_find_cast(from->dtype, to->dtype)});
    s->cost += 1;
}

/* A plan holds too few arrays for a group, so each array gets its own. All follow the leader's
 * order of axes, so a position is the same element in each, however their loops were merged. */
static const zt_plan *add_plan(script *s, const zt_view *array) {
    zt_plan *plan = &s->plans[s->plan_count++];
    zt_plan_loops(plan, s->leader->rank, s->leader->shape, (const zt_view *[]){array, s->leader},
                  2);
    return plan;
}

static run *find_run(const script *s, const zt_view *value, zt_dtype dtype) {
    for (run *r = s->runs + s->run_count; r-- > s->runs;)
        if (r->value == value && r->dtype == dtype)
            return r->original ? r->original : r;
    return NULL;
}

/* Whether every stretch of the array is the same, or can be made so by the choice of period. */
static bool is_repeated(script *s, const zt_plan *plan) {
    if (plan->rank > 2 || plan->arrays[0].strides[plan->rank - 1] != 0)
        return false;
    if (plan->rank == 2 && s->period == 1 && plan->shape[0] <= LONGEST_PERIOD)
        s->period = plan->shape[0];
    return plan->rank == 1 || s->period == plan->shape[0];
}

static run *run_to_read(script *s, const zt_view *value, zt_dtype dtype) {
    run *found = find_run(s, value, dtype);
    if (found)
        return found;
    run *stored = find_run(s, value, value->dtype), *made = add_run(s, value, dtype, NULL);
    if (stored) {
        add_cast(s, stored, made);
        return made;
    }
    const zt_plan *plan = add_plan(s, value);
    bool repeats = is_repeated(s, plan);
    if (zt_is_run(plan, 0, dtype))
        made->data = value->data;
    else
        add_move(s, (move){repeats ? FILL : GATHER, 1, {made}, .plan = plan});
    s->cost += repeats ? 0 : made->data ? 1 : 2;
    return made;
}

static int reads_of(const zt_group_member *member) {
    return !member->pass ? 0 : member->pass->op ? member->pass->input_count : 1;
}

/* A bit for each member whose values are stored or read. */
static uint64_t needed_members(const zt_group_member *members, int count) {
    uint64_t needed = 0;
    for (int i = count - 1; i >= 0; i--) {
        needed |= (uint64_t)(members[i].pass && members[i].result.data) << i;
        for (int k = 0; needed >> i & 1 && k < reads_of(&members[i]); k++) {
            size_t source =
                ((uintptr_t)members[i].inputs[k] - (uintptr_t)members) / sizeof *members;
            needed |= source < (size_t)i && members[source].pass ? (uint64_t)1 << source : 0;
        }
    }
    return needed;
}

static void translate(script *s, const zt_group_member *member) {
    const zt_pass *pass = member->pass;
    const zt_view *value = &member->result;
    move call = {KERNEL, pass->input_count + 1, .params = pass->params};
    for (int k = 0; k < reads_of(member); k++) {
        bool is_placeholder = member->inputs[k]->data == zt_no_data;
        call.runs[k] =
            run_to_read(s, is_placeholder ? &zt_zero : member->inputs[k], pass->input_dtype);
    }

    const zt_plan *plan = value->data ? add_plan(s, value) : NULL;
    bool in_place = pass->op && plan && zt_is_run(plan, 0, value->dtype);
    run *result = add_run(s, value, value->dtype, in_place ? value->data : NULL);
    if (pass->op) {
        bool is_rounded = pass->output_dtype != value->dtype;
        run *output = is_rounded ? add_run(s, NULL, pass->output_dtype, NULL) : result;
        call.runs[pass->input_count] = output;
        call.kernel = zt_find_kernel(pass->op->id, pass->precision, pass->wrt);
        add_move(s, call);
        s->cost += (pass->op->cost + (pass->wrt != 0)) * (double)zt_itemsize(pass->input_dtype) / 4;
        if (is_rounded)
            add_cast(s, output, result);
    } else {
        result = result->original = call.runs[0];
    }
    if (plan && !in_place) {
        add_move(s, (move){SCATTER, 1, {result}, .plan = plan});
        s->cost += 2;
    }
}

static void assign_tiles(script *s) {
    int spare[ZT_MAX_MEMBERS * MOVES_PER_MEMBER], spare_count = 0, tiles = 0;
    for (int i = 0; i < s->move_count; i++) {
        const move *m = &s->moves[i];
        run *written = m->runs[m->count - 1];
        if (m->action == FILL)
            written->last_move = s->move_count;
        if (!written->data && written->tile < 0)
            written->tile = spare_count > 0 && m->action != FILL ? spare[--spare_count] : tiles++;
        for (int k = 0; k < m->count; k++) {
            if (!m->runs[k]->data && m->runs[k]->last_move == i) {
                spare[spare_count++] = m->runs[k]->tile;
                m->runs[k]->last_move = -1;
            }
        }
    }
    int64_t widest = 1;
    for (int i = 0; i < s->run_count; i++)
        widest = ZT_MAX(widest, s->runs[i].itemsize);
    s->tile_bytes = ZT_MIN(ARENA_BYTES / ZT_MAX(tiles, 1) / CACHE_LINE * CACHE_LINE,
                           s->cost < COSTLY ? SHORT_TILE_BYTES : ZT_TILE_BYTES);
    /* A filled tile serves every stretch only if each starts a repeated row, so the length is a
     * multiple of the period. If there is room it is one of whole vectors too. */
    int64_t room = s->tile_bytes / widest, unit = s->period * CACHE_LINE / widest;
    s->tile_length = room - room % (unit <= room ? unit : s->period);
}

/* Playing */

static void play(const script *s, const move *m, char *arena, int64_t position, int64_t n) {
    void *runs[ZT_MAX_ARRAYS] = {NULL};
    for (int k = 0; k < m->count; k++) {
        const run *r = m->runs[k];
        runs[k] = r->data ? r->data + position * r->itemsize : arena + r->tile * s->tile_bytes;
    }
    if (m->action == KERNEL)
        m->kernel(n, runs, m->params);
    else if (m->action == CAST)
        m->cast(n, runs[0], runs[1]);
    else if (m->action == SCATTER)
        zt_scatter(m->plan, 0, position, n, runs[0], m->runs[0]->dtype);
    else
        zt_gather(m->plan, 0, position, n, runs[0], m->runs[0]->dtype);
}

static void walk(void *context, int64_t begin, int64_t end) {
    const script *s = context;
    _Alignas(CACHE_LINE) char arena[ARENA_BYTES];
    for (int64_t position = begin; position < end; position += s->tile_length)
        for (const move *m = s->moves; m < s->moves + s->move_count; m++)
            if (m->action != FILL || position == begin)
                play(s, m, arena, position, ZT_MIN(s->tile_length, end - position));
}

zt_status zt_cpu_run_group(const zt_group_member *members, int count) {
    uint64_t needed = needed_members(members, count);
    if (!needed)
        return ZT_OK;
    size_t most = (size_t)count * MOVES_PER_MEMBER;
    script s = {.leader = &members[63 - __builtin_clzll(needed)].result, .period = 1};
    s.moves = malloc(most * (sizeof *s.moves + sizeof *s.runs + sizeof *s.plans));
    if (!s.moves)
        return ZT_FAIL(ZT_ERROR_MEMORY, "there is no memory to plan a fusion group of %d ops",
                       count);
    s.runs = (run *)(s.moves + most);
    s.plans = (zt_plan *)(s.runs + most);
    for (int i = 0; i < count; i++)
        if (needed >> i & 1)
            translate(&s, &members[i]);
    assign_tiles(&s);
    zt_status status = zt_parallel_for(zt_view_size(s.leader), s.tile_length, s.cost, walk, &s);
    free(s.moves);
    return status;
}
