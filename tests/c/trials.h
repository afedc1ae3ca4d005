/* What every op owes, whatever it computes: a gradient that agrees with differences, the same
 * result from any layout, in place and from a program, and float32 close to float64. */
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

enum { MOST_ARRAYS = 12 };

#define SHAPE(...) ((zt_integers){(int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / 8})
#define REAL(value) ((zt_view){&(double){value}, ZT_FLOAT64, 0, NULL, NULL, ZT_WEAK, ZT_CPU})
#define PASS(call)                \
    do {                          \
        zt_status status_ = call; \
        if (status_ != ZT_OK)     \
            return status_;       \
    } while (0)

/* Memory that lasts until free_arrays. */
static void **blocks;

static inline void *take(size_t bytes) {
    void **block = calloc(1, bytes + 16);
    *block = blocks;
    return (blocks = block) + 2;
}

static inline void free_arrays(void) {
    for (void **next; blocks; blocks = next) {
        next = *blocks;
        free(blocks);
    }
}

static inline int64_t size_of(zt_view x) {
    int64_t size = 1;
    for (int axis = 0; axis < x.rank; axis++)
        size *= x.shape[axis];
    return size;
}

static inline zt_spec spec_of(zt_view x) {
    zt_spec spec = {.dtype = x.dtype, .rank = x.rank};
    for (int axis = 0; axis < x.rank; axis++)
        spec.shape[axis] = x.shape[axis];
    return spec;
}

/* Filled with a pattern that no result has. */
static inline zt_view array_of(zt_spec spec) {
    zt_spec *kept = memcpy(take(sizeof spec), &spec, sizeof spec);
    size_t bytes = (size_t)zt_spec_bytes(kept);
    return zt_dense_view(memset(take(bytes), 0x7b, bytes), kept, take(sizeof spec.shape));
}

static inline zt_view new_array(zt_dtype dtype, zt_integers shape) {
    return array_of(spec_of((zt_view){.dtype = dtype, .rank = shape.count, .shape = shape.values}));
}

static inline zt_view copy_as(zt_view x, zt_dtype dtype) {
    zt_view copy = new_array(dtype, (zt_integers){x.shape, x.rank});
    CHECK(zt_copy(&x, &copy) == ZT_OK);
    return copy;
}

static inline double *at(zt_view x, int64_t i) {
    return (double *)x.data + i;
}

static inline uint32_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

/* float64, from -1 to 1. */
static inline zt_view noise(zt_integers shape) {
    zt_view x = new_array(ZT_FLOAT64, shape);
    for (int64_t i = 0; i < size_of(x); i++)
        *at(x, i) = random_bits() / 0x1p31 - 1;
    return x;
}

/* The same elements in Fortran's order, reversed, unaligned and with gaps. */
static inline zt_view scrambled(zt_view x) {
    int64_t *strides = take(sizeof(int64_t[ZT_MAX_RANK])), bytes = 17;
    for (int axis = 0; axis < x.rank; bytes *= x.shape[axis++] + 1)
        strides[axis] = -bytes;
    zt_view copy = x;
    copy.data = (char *)take((size_t)bytes + 17) + bytes;
    copy.strides = strides;
    CHECK(zt_copy(&x, &copy) == ZT_OK);
    return copy;
}

static inline bool are_close(zt_view x, zt_view y, double tolerance) {
    x = copy_as(x, ZT_FLOAT64);
    y = copy_as(y, ZT_FLOAT64);
    bool agree = size_of(x) == size_of(y);
    for (int64_t i = 0; agree && i < size_of(x); i++)
        agree = *at(x, i) == *at(y, i) || (isnan(*at(x, i)) && isnan(*at(y, i))) ||
                fabs(*at(x, i) - *at(y, i)) <= tolerance * (1 + fabs(*at(y, i)));
    return agree;
}

#define VALUES(...) VECTOR(((double[]){__VA_ARGS__}), sizeof((double[]){__VA_ARGS__}) / 8)

/* The inputs, and then the outputs. */
typedef zt_status trial_function(const zt_view *arrays);

typedef struct trial {
    trial_function *function;
    int input_count, count;
    zt_view arrays[MOST_ARRAYS];
} trial;

static inline zt_status record_trial(zt_recorder *recorder, void *context) {
    const trial *t = context;
    zt_view placeholders[MOST_ARRAYS];
    for (int k = 0; k < t->count; k++) {
        zt_spec spec = spec_of(t->arrays[k]);
        PASS((k < t->input_count ? zt_record_argument : zt_record_result)(recorder, &spec,
                                                                          &placeholders[k]));
    }
    return t->function(placeholders);
}

static inline zt_status run_as_program(trial *t) {
    zt_program *program;
    PASS(zt_program_create(record_trial, t, &program));
    zt_status status = zt_program_run(program, t->arrays, t->input_count,
                                      t->arrays + t->input_count, t->count - t->input_count);
    zt_program_free(program);
    return status;
}

typedef enum variant { SCRAMBLED, IN_PLACE, SINGLE, RECORDED, SCRAMBLED_RECORDED } variant;

static inline trial varied(trial t, variant how) {
    for (int k = 0; k < t.count; k++) {
        zt_view *x = &t.arrays[k];
        zt_dtype dtype = how == SINGLE && x->dtype == ZT_FLOAT64 ? ZT_FLOAT32 : x->dtype;
        *x = k < t.input_count ? copy_as(*x, dtype)
                               : new_array(dtype, (zt_integers){x->shape, x->rank});
        if (how == SCRAMBLED || how == SCRAMBLED_RECORDED)
            *x = scrambled(*x);
    }
    /* Each output takes the memory of the first input that is free and large enough. */
    for (int k = t.input_count, used = 0; how == IN_PLACE && k < t.count; k++)
        for (int i = 0; i < t.input_count; i++)
            if (!(used >> i & 1) && t.arrays[i].dtype == t.arrays[k].dtype &&
                size_of(t.arrays[i]) >= size_of(t.arrays[k])) {
                t.arrays[k].data = t.arrays[i].data;
                used |= 1 << i;
                break;
            }
    return t;
}

/* Leaves the outputs of the plain call in `t`. */
static inline void try_variants(trial t, int line) {
    static const char *const names[] = {"another layout", "in place", "float32", "a program",
                                        "a program, in another layout"};
    check(t.function(t.arrays) == ZT_OK, "the plain call", line);
    for (variant how = SCRAMBLED; how <= SCRAMBLED_RECORDED; how++) {
        trial other = varied(t, how);
        zt_status status = how >= RECORDED ? run_as_program(&other) : t.function(other.arrays);
        check(status == ZT_OK, names[how], line);
        /* The order of a sum follows the layout. */
        double tolerance = how == SINGLE ? 1e-4 : how == SCRAMBLED ? 1e-14 : 0;
        for (int k = t.input_count; k < t.count; k++)
            check(are_close(other.arrays[k], t.arrays[k], tolerance), names[how], line);
    }
}

/* `forward` takes the operands and the result. `backward` takes the operands, dout, and gradients
 * for the first `gradient_count`. Gives the result. */
static inline zt_view try_op(trial_function *forward, trial_function *backward, zt_spec result,
                             const zt_view *operands, int count, int gradient_count, int line) {
    trial there = {forward, count, count + 1, {{0}}};
    trial back = {backward, count + 1, count + 1 + gradient_count, {{0}}};
    for (int k = 0; k < count; k++) {
        there.arrays[k] = back.arrays[k] = operands[k];
        if (k < gradient_count)
            back.arrays[count + 1 + k] = array_of(spec_of(operands[k]));
    }
    zt_view y = there.arrays[count] = array_of(result);
    zt_view dout = back.arrays[count] = noise((zt_integers){result.shape, result.rank});
    try_variants(back, line);
    for (int k = 0; k < gradient_count; k++) {
        int64_t size = size_of(operands[k]);
        for (int64_t i = 0; i < size; i += size / 12 + 1) {
            double *x = at(operands[k], i), kept = *x, slope = 0, step = 1e-6;
            for (int side = -1; side <= 1; side += 2) {
                *x = kept + side * step;
                check(forward(there.arrays) == ZT_OK, "a nearby call", line);
                for (int64_t j = 0; j < size_of(y); j++)
                    slope += side * *at(y, j) * *at(dout, j) / (2 * step);
            }
            *x = kept;
            double found = *at(back.arrays[count + 1 + k], i);
            check(fabs(found - slope) <= 1e-6 * (1 + fabs(slope)), "the gradient", line);
        }
    }
    try_variants(there, line);
    return y;
}

#define TRY_OP(name, result, gradient_count, ...)                   \
    try_op(name, name##_backward, result, (zt_view[]){__VA_ARGS__}, \
           sizeof((zt_view[]){__VA_ARGS__}) / sizeof(zt_view), gradient_count, __LINE__)

static inline bool fails_with(zt_status status, zt_status expected, const char *words) {
    return status == expected && strstr(zt_last_error(), words);
}
