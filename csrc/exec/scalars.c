/* Lowers a job on a few elements to the register machine's instructions, one for each element.
 *
 * Each value is made once: an instruction that is asked for again gives the earlier one, and a load
 * of what was stored gives the stored value. So copies, views and transposes come to nothing, and
 * a store is later dropped unless a kernel or a result needs the memory. */
#include <math.h>
#include <string.h>

#include "core/op_table.h"
#include "exec/lowering.h"

enum {
    /* Up to this size instructions are quicker than a kernel call. */
    ALWAYS_WORTH_IT = 4,
    /* Up to this size they are, if a kernel would need its runs gathered first. */
    MOST_ELEMENTS = 16,
    MOST_PRODUCTS = 128,
    LONGEST_SUM = 4,
};

/* Known values: a hash table with linear probing, at most half full. */

typedef struct key {
    int32_t code, in[4];
} key;

typedef struct zt_known {
    key key;
    int32_t value;
} zt_known;

static zt_known *slot_of(const zt_lowering *l, key k) {
    uint64_t hash = (uint64_t)k.code;
    for (int i = 0; i < 4; i++)
        hash = (hash ^ (uint32_t)k.in[i]) * 0x9e3779b97f4a7c15 >> 7;
    for (hash >>= 16;; hash++) {
        zt_known *slot = &l->known[hash & (uint64_t)(l->known_capacity - 1)];
        if (!slot->key.code || !memcmp(&slot->key, &k, sizeof k))
            return slot;
    }
}

static int32_t remember(zt_lowering *l, key k, int32_t value) {
    if (2 * ++l->known_count > l->known_capacity) {
        const zt_known *old = l->known, *end = old ? old + l->known_capacity : NULL;
        l->known_capacity = ZT_MAX(4 * l->known_capacity, 256);
        l->known = ZT_NEW(&l->scratch, zt_known, l->known_capacity);
        for (; old != end; old++)
            if (old->key.code)
                *slot_of(l, old->key) = *old;
    }
    *slot_of(l, k) = (zt_known){k, value};
    return value;
}

static int32_t recall(const zt_lowering *l, key k) {
    const zt_known *slot = l->known ? slot_of(l, k) : NULL;
    return slot && slot->key.code && !l->drafts[slot->value].is_expired ? slot->value : -1;
}

/* Values */

static int32_t constant(zt_lowering *l, zt_register bits) {
    key k = {ZT_DO_CONSTANT, {(int32_t)bits.whole, (int32_t)(bits.whole >> 32)}};
    int32_t value = recall(l, k);
    zt_draft draft = {.instruction = {ZT_DO_CONSTANT, .constant = bits}};
    return value >= 0 ? value : remember(l, k, zt_add_draft(l, draft));
}

static bool is_constant(const zt_lowering *l, int32_t value) {
    return l->drafts[value].instruction.code == ZT_DO_CONSTANT;
}

/* The result of an instruction on constants. A gradient that might report an infinite derivative
 * has to do so in each call. */
static bool fold(const zt_lowering *l, key k, zt_register *result) {
    zt_register registers[5] = {{0}};
    for (int i = 0; i < 4 && k.in[i] >= 0; i++) {
        if (!is_constant(l, k.in[i]))
            return false;
        registers[i] = l->drafts[k.in[i]].instruction.constant;
    }
    zt_instruction code[] = {{(zt_opcode)k.code, 4, .in = {0, 1, 2, 3}}, {.code = ZT_DO_RETURN}};
    zt_find_machine()->run(code, &(zt_frame){.registers = registers});
    *result = registers[4];
    bool is_gradient = k.code >= ZT_DO_OP && (k.code - ZT_DO_OP) % 4 != 0;
    return !is_gradient || (registers[0].real != 0 && isfinite(result->real));
}

static bool is_zero(const zt_lowering *l, int32_t value) {
    return is_constant(l, value) && l->drafts[value].instruction.constant.whole == 0;
}

/* A sum is -0 only if both its terms are, and a difference only if its first is. */
static bool is_never_negative_zero(const zt_lowering *l, int32_t value, int depth) {
    const zt_instruction *i = &l->drafts[value].instruction;
    bool is_sum = i->code == ZT_OPCODE(add, 0);
    if (depth == 0 || (!is_sum && i->code != ZT_OPCODE(subtract, 0)))
        return is_zero(l, value) || (i->code >= ZT_DO_SUM && i->code < ZT_DO_KERNEL);
    return is_never_negative_zero(l, i->in[0], depth - 1) ||
           (is_sum && is_never_negative_zero(l, i->in[1], depth - 1));
}

static int32_t compute(zt_lowering *l, int code, const int32_t *inputs, int count) {
    key k = {code, {-1, -1, -1, -1}};
    memcpy(k.in, inputs, (size_t)count * sizeof *inputs);
    zt_register folded;
    if (fold(l, k, &folded))
        return constant(l, folded);
    int32_t value = recall(l, k);
    zt_draft draft = {.instruction = {(zt_opcode)code, .in = {k.in[0], k.in[1], k.in[2], k.in[3]}}};
    return value >= 0 ? value : remember(l, k, zt_add_draft(l, draft));
}

/* An op's instruction, or one of zt_common_opcodes that gives the same. The gradient of a sum is
 * dout with 0 for -0, which is dout + 0. */
static int32_t apply(zt_lowering *l, zt_opcode code, const int32_t *in, int count) {
    int32_t zero = constant(l, (zt_register){0});
    if (code == ZT_OPCODE(add, 1) || code == ZT_OPCODE(add, 2) || code == ZT_OPCODE(subtract, 1))
        return is_never_negative_zero(l, in[0], 4)
                   ? in[0]
                   : compute(l, ZT_OPCODE(add, 0), (int32_t[]){in[0], zero}, 2);
    if (code == ZT_OPCODE(subtract, 2) || code == ZT_OPCODE(negative, 1))
        return compute(l, ZT_OPCODE(subtract, 0), (int32_t[]){zero, in[0]}, 2);
    if (code == ZT_OPCODE(multiply, 2))
        return compute(l, ZT_OPCODE(multiply, 1), (int32_t[]){in[0], in[2], in[1]}, 3);
    if (code == ZT_OPCODE(square, 0))
        return compute(l, ZT_OPCODE(multiply, 0), (int32_t[]){in[0], in[0]}, 2);
    return compute(l, code, in, count);
}

/* Memory */

static int width_of(zt_dtype dtype) {
    return __builtin_ctzll((uint64_t)zt_itemsize(dtype));
}

static key key_of_element(const zt_lowering *l, const zt_access *array, int64_t offset) {
    return (key){
        ZT_DO_LOAD + width_of(array->dtype),
        {array->buffer, l->usage[array->buffer].version, (int32_t)offset, (int32_t)(offset >> 32)}};
}

static int32_t add_with_place(zt_lowering *l, zt_instruction instruction, zt_access place) {
    zt_access *own = ZT_NEW(&l->scratch, zt_access, 1);
    *own = place;
    return zt_add_draft(l, (zt_draft){instruction, own, .count = 1});
}

bool zt_can_load(const zt_lowering *l, const zt_access *array, zt_dtype dtype) {
    return array->dtype == dtype || l->capture->buffers[array->buffer].kind == ZT_BUFFER_CONSTANT ||
           (array->dtype == ZT_BOOL && dtype == ZT_FLOAT64);
}

int32_t zt_load(zt_lowering *l, const zt_access *array, int64_t offset, zt_dtype dtype) {
    const zt_buffer *buffer = &l->capture->buffers[array->buffer];
    if (buffer->kind == ZT_BUFFER_CONSTANT) {
        zt_register bits = {.whole = 0};
        if (array->dtype == dtype)
            memcpy(&bits, buffer->data + offset, (size_t)zt_itemsize(dtype));
        else
            zt_find_cast(array->dtype, dtype)(1, buffer->data + offset, &bits);
        return constant(l, bits);
    }
    key k = key_of_element(l, array, offset);
    int32_t value = recall(l, k);
    if (value < 0) {
        zt_instruction load = {(zt_opcode)k.code, .stored = -1};
        zt_access place = {array->buffer, array->dtype, .offset = offset};
        value = remember(l, k, add_with_place(l, load, place));
    }
    return array->dtype == dtype ? value : compute(l, ZT_DO_BOOL_TO_REAL, &value, 1);
}

void zt_add_store(zt_lowering *l, zt_instruction store, zt_access place) {
    place.is_written = true;
    add_with_place(l, store, place);
}

void zt_store(zt_lowering *l, const zt_access *array, int64_t offset, int32_t value) {
    zt_instruction store = {ZT_DO_STORE + width_of(array->dtype), .stored = value};
    zt_add_store(l, store, (zt_access){array->buffer, array->dtype, .offset = offset});
    remember(l, key_of_element(l, array, offset), value);
    l->usage[array->buffer].is_in_registers = true;
}

void zt_forget(zt_lowering *l, int32_t buffer) {
    l->usage[buffer].version++;
    l->usage[buffer].is_in_registers = false;
}

/* Elementwise jobs */

static bool has_instructions(const zt_lowering *l, const zt_job *job) {
    const zt_op *op = job->map.op;
    bool fits =
        zt_is_real_job(job) && (!op || (zt_find_machine()->has_op[op->id] && !op->param_count &&
                                        job->map.input_dtype == ZT_FLOAT64));
    ZT_EACH_ARRAY(a, job) {
        fits = fits && (a->is_written ? a->dtype == job->map.output_dtype
                                      : zt_can_load(l, a, job->map.input_dtype));
    }
    return fits;
}

static bool is_cheap(const zt_lowering *l, const zt_job *job) {
    const zt_op *op = job->map.op;
    if (!op || op->id != ZT_OP_pow)
        return !op || (op->cost <= 2 && op->id != ZT_OP_exp);
    const zt_access *exponent = &job->arrays[job->map.input_count - 1];
    return l->capture->buffers[exponent->buffer].kind == ZT_BUFFER_CONSTANT;
}

static bool suits_instructions(const zt_lowering *l, const zt_job *job) {
    if (job->size > MOST_ELEMENTS || !has_instructions(l, job))
        return false;
    if (job->size == 1 || !is_cheap(l, job))
        return job->size == 1;
    bool needs_gathering = false;
    ZT_EACH_ARRAY(a, job) {
        if (l->capture->buffers[a->buffer].kind != ZT_BUFFER_CONSTANT && !zt_is_one_element(job, a))
            needs_gathering |=
                !zt_is_dense(job, a) || (!a->is_written && l->usage[a->buffer].is_in_registers);
    }
    return job->size <= ALWAYS_WORTH_IT || needs_gathering;
}

static void lower_map(zt_lowering *l, const zt_job *job) {
    int count = job->map.input_count;
    for (int64_t position = 0; position < job->size; position++) {
        int32_t inputs[4] = {0};
        for (int k = 0; k < count; k++) {
            const zt_access *a = &job->arrays[k];
            inputs[k] = zt_load(l, a, zt_offset_at(job, a, position), job->map.input_dtype);
        }
        unsigned wrt = job->map.wrt;
        for (int k = count; k < job->count; k++, wrt &= wrt - 1) {
            int variant = wrt ? 1 + __builtin_ctz(wrt) : 0;
            const zt_op *op = job->map.op;
            int32_t value =
                op ? apply(l, ZT_DO_OP + 4 * op->id + variant, inputs, count) : inputs[0];
            zt_store(l, &job->arrays[k], zt_offset_at(job, &job->arrays[k], position), value);
        }
    }
}

/* Sums and products */

static bool is_short_sum(const zt_job *job) {
    return job->reduce.pipeline == ZT_PIPELINE_SUM && job->reduce.row_rank == 1 &&
           job->shape[0] <= LONGEST_SUM && job->size <= job->shape[0] * MOST_ELEMENTS &&
           job->reduce.precision == ZT_FLOAT64 && job->arrays[ZT_ARRAY_X].dtype == ZT_FLOAT64 &&
           job->arrays[ZT_ARRAY_PER_ROW].dtype == ZT_FLOAT64;
}

static void lower_sum(zt_lowering *l, const zt_job *job) {
    const zt_access *x = &job->arrays[ZT_ARRAY_X], *out = &job->arrays[ZT_ARRAY_PER_ROW];
    int length = (int)job->shape[0];
    for (int64_t first = 0; first < job->size; first += length) {
        int32_t terms[LONGEST_SUM];
        for (int k = 0; k < length; k++)
            terms[k] = zt_load(l, x, zt_offset_at(job, x, first + k), ZT_FLOAT64);
        int32_t sum = compute(l, ZT_DO_SUM + length - 1, terms, length);
        if (job->reduce.divisor != 1) {
            int32_t divisor = constant(l, (zt_register){job->reduce.divisor});
            sum = compute(l, ZT_OPCODE(divide, 0), (int32_t[]){sum, divisor}, 2);
        }
        zt_store(l, out, zt_offset_at(job, out, first), sum);
    }
}

static bool is_small_product(const zt_job *job) {
    double products = (double)job->size * (double)job->matmul.rows * (double)job->matmul.inner *
                      (double)job->matmul.columns;
    return job->matmul.dtype == ZT_FLOAT64 && products <= MOST_PRODUCTS;
}

static int64_t entry(const zt_job *job, int array, int64_t matrix, int64_t row, int64_t column) {
    struct zt_matrix_steps steps = job->matmul.steps[array];
    return zt_offset_at(job, &job->arrays[array], matrix) +
           (row * steps.row + column * steps.column) * (int64_t)sizeof(double);
}

/* Each entry is one chain of fused multiply-adds, as in cpu/kernels/product.h. */
static void lower_product(zt_lowering *l, const zt_job *job) {
    int64_t rows = job->matmul.rows, columns = job->matmul.columns;
    for (int64_t place = 0; place < job->size * rows * columns; place++) {
        int64_t matrix = place / columns / rows, i = place / columns % rows, j = place % columns;
        int32_t terms[3] = {[2] = constant(l, (zt_register){0})};
        for (int64_t k = 0; k < job->matmul.inner; k++) {
            terms[0] = zt_load(l, &job->arrays[0], entry(job, 0, matrix, i, k), ZT_FLOAT64);
            terms[1] = zt_load(l, &job->arrays[1], entry(job, 1, matrix, k, j), ZT_FLOAT64);
            terms[2] = compute(l, ZT_DO_FMA, terms, 3);
        }
        zt_store(l, &job->arrays[2], entry(job, 2, matrix, i, j), terms[2]);
    }
}

bool zt_lower_to_scalars(zt_lowering *l, const zt_job *job) {
    if (job->kind == ZT_JOB_MAP && suits_instructions(l, job))
        lower_map(l, job);
    else if (job->kind == ZT_JOB_REDUCE && is_short_sum(job))
        lower_sum(l, job);
    else if (job->kind == ZT_JOB_MATMUL && is_small_product(job))
        lower_product(l, job);
    else
        return false;
    return true;
}

/* Loops */

static void forget_what_is_written(zt_lowering *l, int32_t begin) {
    zt_job **jobs = l->capture->jobs;
    for (int32_t i = begin; i < jobs[begin]->loop.end; i++)
        for (int k = 0; jobs[i] && k < jobs[i]->count; k++)
            l->usage[jobs[i]->arrays[k].buffer].version += jobs[i]->arrays[k].is_written;
}

/* Loads, before the loop, the elements that a small job in it reads of buffers that do not change.
 * Those that turn out not to be used are dropped. */
static void preload(zt_lowering *l, const zt_job *job, int depth) {
    ZT_EACH_ARRAY(a, job) {
        zt_buffer buffer = l->capture->buffers[a->buffer];
        if (a->is_written || buffer.kind == ZT_BUFFER_NONE || buffer.depth > depth ||
            buffer.is_carried || zt_itemsize(a->dtype) > 8)
            continue;
        if (job->kind == ZT_JOB_MAP && job->size <= MOST_ELEMENTS) {
            for (int64_t position = 0; position < job->size; position++)
                zt_load(l, a, zt_offset_at(job, a, position), a->dtype);
        } else if (job->kind == ZT_JOB_MATMUL && is_small_product(job) && job->size == 1) {
            int array = (int)(a - job->arrays);
            int64_t rows = array ? job->matmul.inner : job->matmul.rows;
            int64_t columns = array ? job->matmul.columns : job->matmul.inner;
            for (int64_t place = 0; place < rows * columns; place++)
                zt_load(l, a, entry(job, array, 0, place / columns, place % columns), a->dtype);
        }
    }
}

void zt_enter_loop(zt_lowering *l, int32_t begin) {
    zt_job **jobs = l->capture->jobs;
    forget_what_is_written(l, begin);
    for (int32_t i = begin + 1; i < jobs[begin]->loop.end; i++)
        if (jobs[i])
            preload(l, jobs[i], jobs[begin]->loop.depth);
}

void zt_leave_loop(zt_lowering *l, int32_t begin, int32_t first_draft) {
    forget_what_is_written(l, begin);
    for (int32_t i = first_draft; i < l->draft_count; i++)
        l->drafts[i].is_expired = !is_constant(l, i);
}
