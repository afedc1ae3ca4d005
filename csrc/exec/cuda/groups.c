/* Writes the interpreter's instructions for a fusion group. A value stays in its slot until its
 * last reader, unless slots run out: then the one that is needed last is stored, and loaded again.
 */
#include <string.h>

#include "core/op_table.h"
#include "exec/cuda/lowering.h"
#include "math/convert.h"

/* What can be interpreted. Truth values are 0 and 1 there, in either precision. */

/* The op on those numbers that does the work of one on bools, or -1. */
static zt_op_id on_zeros_and_ones(zt_op_id op) {
    switch (op) {
    case ZT_OP_logical_and:
    case ZT_OP_bitwise_and:
        return ZT_OP_multiply;
    case ZT_OP_logical_or:
    case ZT_OP_bitwise_or:
        return ZT_OP_maximum;
    case ZT_OP_logical_xor:
    case ZT_OP_bitwise_xor:
    case ZT_OP_not_equal:
        return ZT_OP_not_equal;
    case ZT_OP_logical_not: /* with 0 */
    case ZT_OP_bitwise_not:
    case ZT_OP_equal:
        return ZT_OP_equal;
    default:
        return op == ZT_OP_where ? op : -1;
    }
}

static bool is_float_or_bool(zt_dtype dtype) {
    return dtype == ZT_BOOL || zt_is_float(dtype);
}

/* That in which a conversion rounds only once. */
static bool can_convert(zt_dtype from, zt_dtype to, zt_dtype *precision) {
    bool is_wide = from == ZT_FLOAT64 || to == ZT_FLOAT64;
    *precision = from == ZT_BOOL && to == ZT_BOOL ? ZT_BOOL : is_wide ? ZT_FLOAT64 : ZT_FLOAT32;
    return is_float_or_bool(from) ? is_float_or_bool(to) : to == *precision;
}

bool zt_can_interpret(const zt_lowering *l, const zt_job *job, zt_dtype *precision) {
    *precision = ZT_BOOL;
    if (job->size > INT32_MAX || !zt_is_real_job(job))
        return false;
    if (job->kind == ZT_JOB_TAKE) {
        const zt_access *source = &job->arrays[ZT_TAKE_SOURCE];
        return zt_is_one_element(job, source) &&
               can_convert(source->dtype, job->arrays[ZT_TAKE_OUT].dtype, precision);
    }
    if (job->kind != ZT_JOB_MAP)
        return false;
    if (!job->map.op)
        return can_convert(job->arrays[0].dtype, job->arrays[1].dtype, precision);
    *precision = job->map.precision;
    bool is_logic = *precision == ZT_BOOL;
    ZT_EACH_ARRAY(a, job) {
        if (is_logic ? a->dtype != ZT_BOOL : a->is_written && !is_float_or_bool(a->dtype))
            return false;
    }
    return is_logic ? on_zeros_and_ones(job->map.op->id) >= 0
                    : zt_is_float(*precision) && l->cuda->target->support_for(job->map.op->id);
}

/* The ops that the interpreter lacks are taken to be. */
bool zt_is_singular(const zt_lowering *l, const zt_job *job) {
    return job->kind == ZT_JOB_MAP && job->map.wrt &&
           l->cuda->target->support_for(job->map.op->id) != ZT_FUSED;
}

/* Values */

enum { NOWHERE = -1, MOST_VALUES = ZT_MAX_MEMBERS * ZT_MAX_ARRAYS };

typedef struct value {
    /* The array that it comes from or goes to, in the loops of that job. */
    const zt_job *job;
    const zt_access *array;
    int slot, place; /* the second is its index among the group's arrays */
    int last_read;   /* by which member. The reduction counts as one after the last. */
    int reads;       /* in this group */
    bool is_in_memory;
} value;

typedef struct assembly {
    zt_lowering *l;
    const zt_launch *launch;
    zt_cuda_group *group;
    value values[MOST_VALUES];
    int value_count;
    value *slots[ZT_MOST_SLOTS];
    /* The slots that the instruction being written needs, a bit each. */
    unsigned pinned;
} assembly;

static bool is_same_input(const zt_job *job, const zt_access *a, const value *v) {
    const zt_access *b = v->array;
    size_t bytes = (size_t)job->rank * sizeof(int64_t);
    return !b->is_written && a->buffer == b->buffer && a->offset == b->offset &&
           a->dtype == b->dtype && job->rank == v->job->rank &&
           !memcmp(job->shape, v->job->shape, bytes) && !memcmp(a->strides, b->strides, bytes);
}

/* It is made when it is first asked for. */
static value *value_of(assembly *s, const zt_job *job, const zt_access *array) {
    const zt_access *source = array->is_written ? array : zt_source_among(s->launch, job, array);
    for (value *v = s->values; v < s->values + s->value_count; v++)
        if (source ? v->array == source : is_same_input(job, array, v))
            return v;
    s->values[s->value_count] =
        (value){job, array, NOWHERE, NOWHERE, .is_in_memory = !array->is_written};
    return &s->values[s->value_count++];
}

static void note_use(assembly *s, const zt_job *job, const zt_access *array, int member) {
    value *v = value_of(s, job, array);
    v->last_read = member;
    v->reads += !array->is_written;
}

/* A lookup reads its source and its indices from memory, so they are not values. */
static int first_value_of(const zt_job *job) {
    return job->kind == ZT_JOB_TAKE ? ZT_TAKE_OUT : 0;
}

static bool is_read_elsewhere(const assembly *s, const value *v) {
    const zt_buffer *buffer = &s->l->capture->buffers[v->array->buffer];
    const zt_usage *usage = &s->l->usage[v->array->buffer];
    return buffer->kind != ZT_BUFFER_TEMPORARY || buffer->is_carried || usage->reads > v->reads;
}

/* Instructions */

static void emit(assembly *s, zt_fused_instruction instruction) {
    zt_fused_group *g = &s->group->fused;
    g->instructions =
        zt_region_extend(&s->l->scratch, g->instructions, g->instruction_count, sizeof instruction);
    g->instructions[g->instruction_count++] = instruction;
}

static uint8_t add_array(assembly *s, const zt_job *job, const zt_access *array) {
    zt_fused_group *g = &s->group->fused;
    s->group->arrays[g->array_count] = *array;
    g->arrays[g->array_count] = (zt_fused_array){array->dtype, job->rank, job->shape,
                                                 array->strides, zt_is_dense(job, array)};
    return (uint8_t)g->array_count++;
}

static uint8_t place_of(assembly *s, value *v) {
    v->place = v->place == NOWHERE ? add_array(s, v->job, v->array) : v->place;
    return (uint8_t)v->place;
}

static void store(assembly *s, value *v) {
    emit(s,
         (zt_fused_instruction){ZT_FUSED_STORE, .array = place_of(s, v), .in = {(uint8_t)v->slot}});
    v->is_in_memory = true;
}

static void vacate(assembly *s, value *v) {
    if (v->slot == NOWHERE)
        return;
    s->slots[v->slot] = NULL;
    s->pinned &= ~(1U << v->slot);
    v->slot = NOWHERE;
}

static uint8_t claim_slot(assembly *s, value *v) {
    int best = NOWHERE;
    for (int k = 0; k < ZT_MOST_SLOTS && (best == NOWHERE || s->slots[best]); k++)
        if (!(s->pinned >> k & 1) &&
            (best == NOWHERE || !s->slots[k] || s->slots[k]->last_read > s->slots[best]->last_read))
            best = k;
    if (s->slots[best] && !s->slots[best]->is_in_memory)
        store(s, s->slots[best]);
    if (s->slots[best])
        vacate(s, s->slots[best]);
    s->slots[v->slot = best] = v;
    s->pinned |= 1U << best;
    s->group->fused.slot_count = ZT_MAX(s->group->fused.slot_count, best + 1);
    return (uint8_t)best;
}

static double constant_of(const assembly *s, const zt_access *array) {
    const char *data = s->l->capture->buffers[array->buffer].data + array->offset;
    double wide;
    float narrow;
    store_element(&wide, ZT_FLOAT64, load_element(data, array->dtype));
    store_element(&narrow, ZT_FLOAT32, load_element(data, array->dtype));
    return s->group->fused.precision == ZT_FLOAT64 ? wide : (double)narrow;
}

static uint8_t fetch(assembly *s, value *v) {
    if (v->slot == NOWHERE && zt_is_host_scalar(s->l, v->array))
        emit(s, (zt_fused_instruction){ZT_FUSED_CONSTANT, claim_slot(s, v),
                                       .params = {constant_of(s, v->array)}});
    else if (v->slot == NOWHERE)
        emit(s, (zt_fused_instruction){ZT_FUSED_LOAD, claim_slot(s, v), .array = place_of(s, v)});
    s->pinned |= 1U << v->slot;
    return (uint8_t)v->slot;
}

/* Members */

/* Later members get the result as they would from memory. */
static void emit_result(assembly *s, zt_fused_instruction instruction, value *y, bool is_exact) {
    uint8_t slot = instruction.out = claim_slot(s, y);
    emit(s, instruction);
    if (!is_exact && y->reads > 0 && y->array->dtype < s->group->fused.precision)
        emit(s, (zt_fused_instruction){ZT_FUSED_CONVERT, slot, 0, {slot}, {y->array->dtype}});
    if (is_read_elsewhere(s, y))
        store(s, y);
}

static void emit_lookup(assembly *s, const zt_job *job, value *y) {
    uint8_t source = add_array(s, job, &job->arrays[ZT_TAKE_SOURCE]);
    add_array(s, job, &job->arrays[ZT_TAKE_INDICES]);
    zt_fused_instruction gather = {ZT_FUSED_GATHER, .array = source};
    gather.params[0] = (double)job->take.length;
    gather.params[1] = (double)job->take.stride;
    emit_result(s, gather, y, true);
}

static void emit_map(assembly *s, const zt_job *job, value *const *arrays, int member) {
    int inputs = job->map.input_count;
    zt_fused_instruction instruction = {ZT_FUSED_CONVERT, .params = {arrays[inputs]->array->dtype}};
    for (int k = 0; k < inputs; k++)
        instruction.in[k] = fetch(s, arrays[k]);
    bool is_logic = job->map.op && job->map.precision == ZT_BOOL;
    value zero = {.slot = NOWHERE};
    if (is_logic && inputs == 1)
        emit(s, (zt_fused_instruction){ZT_FUSED_CONSTANT,
                                       .out = instruction.in[1] = claim_slot(s, &zero)});
    if (job->map.op)
        memcpy(instruction.params, job->map.params, sizeof instruction.params);

    unsigned wrt = job->map.op ? job->map.wrt : 0;
    for (int k = inputs; k < job->count; k++, wrt &= wrt - 1) {
        if (job->map.op) {
            zt_op_id op = is_logic ? on_zeros_and_ones(job->map.op->id) : job->map.op->id;
            instruction.code = (uint16_t)(ZT_FUSED_OP + 4 * op + __builtin_ffs((int)wrt));
        }
        /* The last result may take the slot of an operand. */
        for (int i = 0; k == job->count - 1 && i < inputs; i++)
            if (arrays[i]->last_read == member)
                vacate(s, arrays[i]);
        emit_result(s, instruction, arrays[k], !job->map.op || job->map.output_dtype == ZT_BOOL);
    }
    vacate(s, &zero);
}

static void emit_member(assembly *s, const zt_job *job, int member) {
    value *arrays[ZT_MAX_ARRAYS];
    int first = first_value_of(job), count = job->count;
    for (int k = first; k < count; k++)
        arrays[k] = value_of(s, job, &job->arrays[k]);
    if (job->kind == ZT_JOB_TAKE)
        emit_lookup(s, job, arrays[ZT_TAKE_OUT]);
    else
        emit_map(s, job, arrays, member);
    for (int k = first; k < count; k++)
        if (arrays[k]->last_read == member)
            vacate(s, arrays[k]);
    s->pinned = 0;
    s->l->cuda->has_verdict |= zt_is_singular(s->l, job);
}

static void assemble(assembly *s) {
    zt_job *const *members = s->launch->members;
    int count = s->launch->member_count;
    for (int i = 0; i < count; i++)
        for (int k = first_value_of(members[i]); k < members[i]->count; k++)
            note_use(s, members[i], &members[i]->arrays[k], i);
    const zt_job *reduction = s->launch->reduction;
    if (reduction)
        note_use(s, reduction, &reduction->arrays[ZT_ARRAY_X], count);
    for (int i = 0; i < count; i++)
        emit_member(s, members[i], i);
    if (reduction) {
        value *x = value_of(s, reduction, &reduction->arrays[ZT_ARRAY_X]);
        emit(s, (zt_fused_instruction){ZT_FUSED_YIELD, .in = {fetch(s, x)}});
    }
}

void zt_add_cuda_group(zt_lowering *l, const zt_launch *launch) {
    zt_region *region = &l->capture->region;
    zt_cuda_group *group = ZT_NEW(region, zt_cuda_group, 1);
    zt_fused_array arrays[ZT_MOST_FUSED_ARRAYS];
    group->fused.precision = launch->precision == ZT_BOOL ? ZT_FLOAT32 : launch->precision;
    group->fused.size = launch->members[0]->size;
    group->fused.arrays = arrays;
    group->arrays = ZT_NEW(region, zt_access, launch->array_count + 1);
    assembly s = {.l = l, .launch = launch, .group = group};
    assemble(&s);

    void **code = zt_new_allocation(l);
    zt_status status = l->cuda->target->load_group(&group->fused);
    *code = group->fused.code;
    group->fused.arrays = NULL;
    group->fused.instructions = NULL;
    zt_require(l, status);

    int count = group->fused.array_count;
    if (launch->reduction)
        group->arrays[count++] = launch->reduction->arrays[ZT_ARRAY_PER_ROW];
    zt_step *step = ZT_NEW(region, zt_step, 1);
    *step = (zt_step){launch->reduction, .cuda_group = group};
    zt_add_draft(l, (zt_draft){{ZT_DO_STEP, .step = step}, group->arrays, .count = count});
}
