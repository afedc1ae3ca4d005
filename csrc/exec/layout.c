/* The last pass: drops the instructions that nothing needs, and gives each value a register and
 * each temporary buffer a place in the arena. Both are reused after their last reader. */
#include <string.h>

#include "exec/lowering.h"

enum {
    /* Buffers of up to this many cache lines are recycled by size, since there can be millions. */
    SIZE_CLASSES = 64,
    MOST_LENT_RESULTS = 16,
};

static int32_t *inputs_of(zt_instruction *i, int *count) {
    bool is_call = i->code == ZT_DO_KERNEL || i->code == ZT_DO_STEP || i->code == ZT_DO_CONSTANT;
    bool has_one =
        i->code <= ZT_DO_REPEAT_8 || (i->code >= ZT_DO_BEGIN_LOOP && i->code <= ZT_DO_BREAK_UNLESS);
    *count = is_call ? 0 : has_one ? 1 : 4;
    return i->in;
}

static bool gives_value(zt_opcode code) {
    return code < ZT_DO_STORE || (code >= ZT_DO_BOOL_TO_REAL && code < ZT_DO_KERNEL) ||
           code == ZT_DO_BEGIN_LOOP || code >= ZT_DO_CONSTANT;
}

/* Dead instructions become ZT_DO_RETURN, for now. */
static void drop_dead_drafts(zt_lowering *l) {
    bool *is_read = ZT_NEW(&l->scratch, bool, l->draft_count);
    zt_start_liveness(l);
    for (int32_t i = l->draft_count - 1; i >= 0; i--) {
        zt_draft *d = &l->drafts[i];
        zt_opcode code = d->instruction.code;
        if (code == ZT_DO_BEGIN_LOOP || code == ZT_DO_END_LOOP) {
            zt_pass_loop(l, d->instruction.loop->job, code == ZT_DO_END_LOOP);
        } else if (!zt_is_live(l, d->arrays, d->count, d->is_check || is_read[i])) {
            *d = (zt_draft){.instruction = {.code = ZT_DO_RETURN}};
            continue;
        }
        int count;
        const int32_t *inputs = inputs_of(&d->instruction, &count);
        for (int k = 0; k < count && inputs[k] >= 0; k++)
            is_read[inputs[k]] = true;
    }
}

/* Lifetimes */

typedef struct open_loops {
    int32_t begin[ZT_DEEPEST_LOOP], end[ZT_DEEPEST_LOOP];
    int depth;
} open_loops;

/* What was made before a loop and is used in it has to last through all its turns. */
static int32_t end_of_use(const open_loops *loops, int32_t made, int32_t used) {
    for (int k = 0; k < loops->depth; k++)
        if (loops->begin[k] >= made)
            return loops->end[k];
    return used;
}

/* Returns, for each value, the last instruction that needs it. */
static int32_t *find_lifetimes(zt_lowering *l) {
    int32_t *last = ZT_NEW(&l->scratch, int32_t, l->draft_count);
    open_loops loops = {.depth = 0};
    for (int32_t i = 0; i < l->draft_count; i++) {
        if (l->drafts[i].instruction.code == ZT_DO_BEGIN_LOOP)
            loops.begin[loops.depth++] = i;
        else if (l->drafts[i].instruction.code == ZT_DO_END_LOOP)
            last[loops.begin[--loops.depth]] = i;
    }
    for (int32_t b = 0; b < l->capture->buffer_count; b++)
        l->usage[b].first = -1;
    for (int32_t i = 0; i < l->draft_count; i++) {
        zt_draft *d = &l->drafts[i];
        bool is_loop = d->instruction.code == ZT_DO_BEGIN_LOOP;
        if (is_loop) {
            loops.begin[loops.depth] = i;
            loops.end[loops.depth++] = last[i];
        }
        int count = 0;
        const int32_t *inputs = d->instruction.code ? inputs_of(&d->instruction, &count) : NULL;
        for (int k = 0; k < count && inputs[k] >= 0; k++)
            last[inputs[k]] = ZT_MAX(last[inputs[k]], end_of_use(&loops, inputs[k], i));
        ZT_EACH_ARRAY(a, d) {
            zt_usage *usage = &l->usage[a->buffer];
            if (is_loop && !usage->is_needed)
                continue;
            usage->first = usage->first < 0 ? i : usage->first;
            usage->last = ZT_MAX(usage->last, end_of_use(&loops, usage->first, i));
        }
        loops.depth -= d->instruction.code == ZT_DO_END_LOOP;
    }
    return last;
}

/* Loads and stores. The registers lie in the arena, so an element of a temporary can serve as one.
 * That spares a loop its carries' loads and stores, and a kernel's neighbours theirs. */

enum { MOST_ELEMENTS_AS_REGISTERS = 64 };

static bool can_be_a_register(const zt_lowering *l, const zt_draft *d, zt_opcode code) {
    if (d->instruction.code != code)
        return false;
    const zt_buffer *buffer = &l->capture->buffers[d->arrays->buffer];
    return buffer->kind == ZT_BUFFER_TEMPORARY &&
           buffer->bytes <= MOST_ELEMENTS_AS_REGISTERS * (int64_t)sizeof(zt_register);
}

static void drop(zt_draft *d) {
    d->instruction.code = ZT_DO_RETURN;
}

/* A load is not needed if its buffer stays as it is for as long as the value lives. */
static void drop_loads(zt_lowering *l, const int32_t *last) {
    int32_t *next_write = ZT_NEW(&l->scratch, int32_t, l->capture->buffer_count);
    for (int32_t i = l->draft_count - 1; i >= 0; i--) {
        zt_draft *d = &l->drafts[i];
        ZT_EACH_ARRAY(a, d) {
            next_write[a->buffer] = a->is_written ? i : next_write[a->buffer];
        }
        if (!can_be_a_register(l, d, ZT_DO_LOAD + 3))
            continue;
        int32_t b = d->arrays->buffer;
        if (!next_write[b] || next_write[b] > last[i]) {
            l->usage[b].last = ZT_MAX(l->usage[b].last, last[i]);
            d->home = d->arrays;
            drop(d);
        }
    }
}

/* Nor is a store that ends a value's life, if the element is not in use from the value's start. */
static void drop_stores(zt_lowering *l, const int32_t *last) {
    int32_t **in_use_until = ZT_NEW(&l->scratch, int32_t *, l->capture->buffer_count);
    int32_t *wholly_until = ZT_NEW(&l->scratch, int32_t, l->capture->buffer_count), straight = 0;
    for (int32_t i = 0; i < l->draft_count; i++) {
        zt_draft *d = &l->drafts[i];
        zt_opcode code = d->instruction.code;
        straight = code >= ZT_DO_BEGIN_LOOP && code <= ZT_DO_BREAK_UNLESS ? i + 1 : straight;
        bool is_store = can_be_a_register(l, d, ZT_DO_STORE + 3);
        if (!is_store && !d->home && !can_be_a_register(l, d, ZT_DO_LOAD + 3)) {
            ZT_EACH_ARRAY(a, d) {
                wholly_until[a->buffer] = i + 1;
            }
            continue;
        }
        int32_t b = d->arrays->buffer, value = d->instruction.stored;
        if (!in_use_until[b])
            in_use_until[b] = ZT_NEW(&l->scratch, int32_t, l->capture->buffers[b].bytes / 8);
        int32_t *until = &in_use_until[b][d->arrays->offset / 8];
        zt_draft *maker = is_store ? &l->drafts[value] : NULL;
        if (maker && !maker->home && maker->instruction.code != ZT_DO_CONSTANT &&
            last[value] == i && value >= ZT_MAX(straight, ZT_MAX(*until, wholly_until[b]))) {
            l->usage[b].first = ZT_MIN(l->usage[b].first, value);
            maker->home = d->arrays;
            drop(d);
        }
        /* An instruction reads before it writes, so the next value may start at the last read. */
        *until = ZT_MAX(*until, is_store ? i + 1 : d->home ? last[i] : i);
    }
}

/* Lists, for each instruction, the items that end there. */
typedef struct endings {
    int32_t *first, *next; /* 1 + an item, or 0 */
} endings;

static endings new_endings(zt_lowering *l, int32_t items) {
    return (endings){ZT_NEW(&l->scratch, int32_t, l->draft_count),
                     ZT_NEW(&l->scratch, int32_t, items)};
}

static void add_ending(endings e, int32_t item, int32_t last) {
    e.next[item] = e.first[last];
    e.first[last] = item + 1;
}

/* Registers */

/* Returns how many there are. The constants come first. */
static int32_t assign_registers(zt_lowering *l, const int32_t *last, zt_executable *executable) {
    int32_t count = 0, spare_count = 0, *spare = ZT_NEW(&l->scratch, int32_t, l->draft_count);
    for (int32_t i = 0; i < l->draft_count; i++)
        count += l->drafts[i].instruction.code == ZT_DO_CONSTANT;
    zt_register *constants = ZT_NEW(&l->capture->region, zt_register, count + 1);
    executable->constants = constants;
    executable->constant_count = 0;
    endings ends = new_endings(l, l->draft_count);
    for (int32_t i = 0; i < l->draft_count; i++) {
        zt_instruction *instruction = &l->drafts[i].instruction;
        for (int32_t value = ends.first[i]; value; value = ends.next[value - 1])
            spare[spare_count++] = l->drafts[value - 1].instruction.out;
        if (instruction->code == ZT_DO_CONSTANT) {
            constants[instruction->out = executable->constant_count++] = instruction->constant;
        } else if (instruction->code && gives_value(instruction->code) && !l->drafts[i].home) {
            instruction->out = spare_count ? spare[--spare_count] : count++;
            add_ending(ends, i, last[i]);
        }
    }
    return count;
}

/* The arena */

typedef struct hole {
    int64_t offset, bytes;
    struct hole *next;
} hole;

typedef struct arena {
    zt_region *scratch;
    int64_t end;
    hole *small[SIZE_CLASSES + 1];
    hole *large; /* in the order of their offsets */
    /* The large results whose memory nothing is in. */
    int32_t vacant[MOST_LENT_RESULTS];
    int vacant_count;
} arena;

static int64_t in_lines(int64_t bytes) {
    return ZT_CEIL_DIV(bytes, ZT_CACHE_LINE) * ZT_CACHE_LINE;
}

/* The smallest hole that fits. Else the arena grows, from its last hole if that is at its end. */
static int64_t claim(arena *a, int64_t bytes) {
    hole **best = NULL, **last = NULL;
    if (bytes / ZT_CACHE_LINE <= SIZE_CLASSES) {
        best = a->small[bytes / ZT_CACHE_LINE] ? &a->small[bytes / ZT_CACHE_LINE] : NULL;
    } else {
        for (hole **h = &a->large; *h; last = h, h = &(*h)->next)
            if ((*h)->bytes >= bytes && (!best || (*h)->bytes < (*best)->bytes))
                best = h;
    }
    if (!best && last && (*last)->offset + (*last)->bytes == a->end) {
        a->end = (*last)->offset;
        *last = NULL;
    }
    if (!best)
        return (a->end += bytes) - bytes;
    int64_t offset = (*best)->offset;
    (*best)->offset += bytes;
    if (((*best)->bytes -= bytes) == 0)
        *best = (*best)->next;
    return offset;
}

static void join_with_next(hole *h) {
    if (h && h->next && h->offset + h->bytes == h->next->offset)
        *h = (hole){h->offset, h->bytes + h->next->bytes, h->next->next};
}

static void give_back(arena *a, int64_t offset, int64_t bytes) {
    bool is_small = bytes / ZT_CACHE_LINE <= SIZE_CLASSES;
    hole *made = ZT_NEW(a->scratch, hole, 1), *before = NULL;
    hole **link = is_small ? &a->small[bytes / ZT_CACHE_LINE] : &a->large;
    for (; !is_small && *link && (*link)->offset < offset; link = &before->next)
        before = *link;
    *made = (hole){offset, bytes, *link};
    *link = made;
    join_with_next(is_small ? NULL : made);
    join_with_next(before);
}

static bool exceeds_size_classes(const zt_buffer *buffer) {
    return buffer->bytes > (int64_t)SIZE_CLASSES * ZT_CACHE_LINE;
}

/* Returns the result that the buffer was put in, or 0 for the arena. */
static int32_t place(zt_lowering *l, arena *a, int32_t b) {
    const zt_buffer *buffers = l->capture->buffers;
    for (int k = 0; k < a->vacant_count && exceeds_size_classes(&buffers[b]); k++) {
        int32_t result = a->vacant[k];
        if (buffers[b].bytes <= buffers[result].bytes) {
            a->vacant[k] = a->vacant[--a->vacant_count];
            l->usage[b].base = l->usage[result].base;
            return result;
        }
    }
    l->usage[b].base = ZT_BASE_OF_ARENA;
    l->usage[b].offset = claim(a, in_lines(ZT_MAX(buffers[b].bytes, 1)));
    return 0;
}

/* It goes backwards, so that a result's memory comes free at its first writer and can serve the
 * temporaries before that. Returns the arena's end. */
static int64_t place_temporaries(zt_lowering *l, int64_t start) {
    const zt_buffer *buffers = l->capture->buffers;
    int32_t count = l->capture->buffer_count, *hosts = ZT_NEW(&l->scratch, int32_t, count);
    arena a = {&l->scratch, .end = start};
    endings lasts = new_endings(l, count), firsts = new_endings(l, count);
    for (int32_t b = 0; b < count; b++) {
        bool is_lent = buffers[b].kind == ZT_BUFFER_RESULT && exceeds_size_classes(&buffers[b]);
        hosts[b] = is_lent ? b : 0;
        if (l->usage[b].first >= 0 && buffers[b].kind == ZT_BUFFER_TEMPORARY)
            add_ending(lasts, b, l->usage[b].last);
        if (l->usage[b].first >= 0 && (buffers[b].kind == ZT_BUFFER_TEMPORARY || is_lent))
            add_ending(firsts, b, l->usage[b].first);
    }
    for (int32_t i = l->draft_count - 1; i >= 0; i--) {
        for (int32_t b = lasts.first[i] - 1; b >= 0; b = lasts.next[b] - 1)
            hosts[b] = place(l, &a, b);
        for (int32_t b = firsts.first[i] - 1; b >= 0; b = firsts.next[b] - 1) {
            if (!hosts[b])
                give_back(&a, l->usage[b].offset, in_lines(ZT_MAX(buffers[b].bytes, 1)));
            else if (a.vacant_count < MOST_LENT_RESULTS)
                a.vacant[a.vacant_count++] = hosts[b];
        }
    }
    return a.end;
}

/* Returns how many bases there are. */
static int32_t assign_bases(zt_lowering *l) {
    const zt_capture *c = l->capture;
    int32_t first_result = ZT_FIRST_ARGUMENT + c->argument_count;
    int32_t count = first_result + c->result_count;
    for (int32_t b = 0; b < c->buffer_count; b++) {
        const zt_buffer *buffer = &c->buffers[b];
        if (buffer->kind == ZT_BUFFER_CONSTANT)
            l->usage[b].offset = (int64_t)(intptr_t)buffer->data;
        else if (buffer->kind == ZT_BUFFER_ARGUMENT)
            l->usage[b].base = ZT_FIRST_ARGUMENT + buffer->position;
        else if (buffer->kind == ZT_BUFFER_RESULT)
            l->usage[b].base = first_result + buffer->position;
        else if (buffer->kind == ZT_BUFFER_WINDOW)
            l->usage[b].base = count++;
    }
    return count;
}

/* The instructions */

static zt_instruction finished(const zt_lowering *l, zt_draft *d) {
    ZT_EACH_ARRAY(a, d) {
        a->offset += l->usage[a->buffer].offset;
        a->buffer = l->usage[a->buffer].base;
    }
    zt_instruction instruction = d->instruction;
    int count;
    int32_t *inputs = inputs_of(&instruction, &count);
    for (int k = 0; k < count; k++)
        inputs[k] = inputs[k] < 0 ? 0 : l->drafts[inputs[k]].instruction.out;
    if (instruction.code <= ZT_DO_REPEAT_8) {
        instruction.base = d->arrays->buffer;
        instruction.offset = d->arrays->offset;
    }
    return instruction;
}

static void find_homes(zt_lowering *l, int64_t registers_offset) {
    for (int32_t i = 0; i < l->draft_count; i++) {
        zt_draft *d = &l->drafts[i];
        if (d->home)
            d->instruction.out =
                (int32_t)((l->usage[d->home->buffer].offset + d->home->offset - registers_offset) /
                          (int64_t)sizeof(zt_register));
    }
}

/* Whether a register's number can reach any place in the arena. */
static bool is_within_reach(const zt_capture *c) {
    double bytes = 0;
    for (int32_t b = 0; b < c->buffer_count; b++)
        bytes += (double)c->buffers[b].bytes + ZT_CACHE_LINE;
    return bytes < 0x1p33;
}

static const zt_instruction *write_instructions(zt_lowering *l) {
    int32_t count = 0;
    for (int32_t i = 0; i < l->draft_count; i++)
        count += l->drafts[i].instruction.code != ZT_DO_RETURN;
    zt_instruction *all = ZT_NEW(&l->capture->region, zt_instruction, count + 1), *next = all;
    zt_instruction *begins[ZT_DEEPEST_LOOP] = {NULL}, *breaks[ZT_DEEPEST_LOOP] = {NULL};
    int depth = 0;
    for (int32_t i = 0; i < l->draft_count; i++) {
        zt_draft *d = &l->drafts[i];
        zt_opcode code = d->instruction.code;
        if (code == ZT_DO_RETURN || code == ZT_DO_CONSTANT)
            continue;
        *next = finished(l, d);
        if (code == ZT_DO_BEGIN_LOOP) {
            breaks[depth] = NULL;
            begins[depth++] = next;
        } else if (code == ZT_DO_BREAK_UNLESS && depth > 0) {
            breaks[depth - 1] = next;
        } else if (code == ZT_DO_END_LOOP && depth > 0) {
            next->out = begins[--depth]->out;
            next->distance = (int32_t)(next - begins[depth]);
            if (breaks[depth])
                breaks[depth]->distance = (int32_t)(next - breaks[depth]);
        }
        next++;
    }
    return all;
}

void zt_lay_out(zt_lowering *l, zt_executable *executable) {
    drop_dead_drafts(l);
    const int32_t *last = find_lifetimes(l);
    if (is_within_reach(l->capture)) {
        drop_loads(l, last);
        drop_stores(l, last);
    }
    int32_t registers = assign_registers(l, last, executable) + 1;
    executable->argument_count = l->capture->argument_count;
    executable->result_count = l->capture->result_count;
    executable->base_count = assign_bases(l);
    executable->registers_offset = in_lines(executable->base_count * (int64_t)sizeof(char *));
    executable->arena_bytes = place_temporaries(
        l, executable->registers_offset + in_lines(registers * (int64_t)sizeof(zt_register)));
    find_homes(l, executable->registers_offset);
    executable->instructions = write_instructions(l);
}
