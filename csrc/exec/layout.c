/* The last pass: drops the instructions that nothing needs, and gives each value a register and
 * each temporary buffer a place in the arena. Both are reused after their last reader. */
#include <string.h>

#include "exec/arena.h"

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
        zt_draft *maker = &l->drafts[is_store ? value : i];
        if (is_store && !maker->home && maker->instruction.code != ZT_DO_CONSTANT &&
            last[value] == i && value >= ZT_MAX(straight, ZT_MAX(*until, wholly_until[b]))) {
            l->usage[b].first = ZT_MIN(l->usage[b].first, value);
            maker->home = d->arrays;
            drop(d);
        }
        /* An instruction reads before it writes, so the next value may start at the last read. */
        *until = ZT_MAX(*until, is_store ? i + 1 : d->home ? last[i] : i);
    }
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
    zt_endings ends = zt_new_endings(l, l->draft_count);
    for (int32_t i = 0; i < l->draft_count; i++) {
        zt_instruction *instruction = &l->drafts[i].instruction;
        for (int32_t value = ends.first[i]; value; value = ends.next[value - 1])
            spare[spare_count++] = l->drafts[value - 1].instruction.out;
        if (instruction->code == ZT_DO_CONSTANT) {
            constants[instruction->out = executable->constant_count++] = instruction->constant;
        } else if (instruction->code && gives_value(instruction->code) && !l->drafts[i].home) {
            instruction->out = spare_count ? spare[--spare_count] : count++;
            zt_add_ending(ends, i, last[i]);
        }
    }
    return count;
}

/* Bases */

/* Returns how many bases there are. */
static int32_t assign_bases(zt_lowering *l) {
    const zt_capture *c = l->capture;
    int32_t first_result = ZT_FIRST_ARGUMENT + c->argument_count;
    int32_t count = first_result + c->result_count;
    for (int32_t b = 0; b < c->buffer_count; b++) {
        const zt_buffer *buffer = &c->buffers[b];
        if (buffer->kind == ZT_BUFFER_CONSTANT) {
            l->usage[b].base = buffer->is_on_device ? ZT_BASE_OF_UPLOADS : ZT_BASE_OF_CONSTANTS;
            l->usage[b].offset = (int64_t)(intptr_t)buffer->data;
        } else if (buffer->kind == ZT_BUFFER_ARGUMENT)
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

/* Its place in zt_common_opcodes, or -1. */
static int octal_digit_of(zt_opcode code) {
    int digit = 7;
    while (digit >= 0 && zt_common_opcodes[digit] != code)
        digit--;
    return digit;
}

static void form_superinstructions(zt_instruction *i) {
    for (int digits = 0, number = 0; i->code != ZT_DO_RETURN; i++) {
        int digit = octal_digit_of(i->code);
        digits = digit < 0 ? 0 : digits % 3 + 1;
        number = (8 * number + ZT_MAX(digit, 0)) % 01000;
        if (digits == 3)
            i[-2].code = (zt_opcode)(ZT_DO_THREE + number);
    }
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
    form_superinstructions(all);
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
    executable->registers_offset = zt_in_lines(executable->base_count * (int64_t)sizeof(char *));
    executable->arena_bytes = zt_place_temporaries(
        l, executable->registers_offset + zt_in_lines(registers * (int64_t)sizeof(zt_register)));
    find_homes(l, executable->registers_offset);
    executable->instructions = write_instructions(l);
}
