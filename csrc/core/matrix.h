/* A device's two jobs on matrices. Their arrays are aligned, in native byte order and of the job's
 * dtype, no length is zero, and no output overlaps an input. */
#pragma once

#include "core/plan.h"

/* out = a b for each matrix of a batch. Integers wrap, and bool takes "or" for the sum. On the CPU
 * one factor may have a narrower dtype: see cpu/matvec.h. */
typedef struct zt_matmul_job {
    zt_dtype dtype; /* bool, an integer, float32 or float64 */
    int64_t rows, inner, columns;
    /* Of a, b and out, in elements, and as BLAS wants them: one step is 1, and the other at least
     * the length of the axis that has that step. For out it is the column step that is 1. */
    struct zt_matrix_steps {
        int64_t row, column;
    } steps[3];
    /* Visits the first element of each matrix of a, b and out. They may be 16-bit for float32. */
    zt_plan batch;
} zt_matmul_job;

typedef enum zt_matrix_task {
    /* out = x^n. Fails where n < 0 and x is singular, or where integers overflow. */
    ZT_TASK_POWER,
    /* out = the gradient of x^n for dout = y. Fails likewise. */
    ZT_TASK_POWER_GRADIENT,
    /* out = x^-1 y, or without y the inverse. Fails where x is singular. */
    ZT_TASK_SOLVE,
    /* out = det x, one number a matrix; with `signs`, log |det x| and its sign. */
    ZT_TASK_DETERMINANT,
    /* out = y, one number a matrix, times the cofactors of x, whatever its rank. */
    ZT_TASK_COFACTORS,
    /* out = a triangular factor of x, from that triangle. Fails at a pivot <= 0. */
    ZT_TASK_CHOLESKY_LOWER,
    ZT_TASK_CHOLESKY_UPPER,
    /* Only the CPU has these five. out = the factors of x, which have one more row (math/lu.h). */
    ZT_TASK_LU,
    /* out = a^-1 y or a^-T y, for the matrix a whose factors are x. Fails where a is singular. */
    ZT_TASK_LU_SOLVE,
    ZT_TASK_LU_SOLVE_TRANSPOSED,
    /* out = x^-1 y, from that triangle of x. Fails at a zero on the diagonal. */
    ZT_TASK_LOWER_SOLVE,
    ZT_TASK_UPPER_SOLVE,
    /* out = exp(x), or NaN unless x is finite. */
    ZT_TASK_EXPONENTIAL,
} zt_matrix_task;

/* One task on each of `count` square matrices. Everything is dense and in C's order. */
typedef struct zt_matrix_job {
    zt_matrix_task task;
    /* float32 or float64. A power may also be in int64 or uint64, and then has to be exact and fit
     * `exact_dtype`; if that is bool, every entry but 0 counts as 1. */
    zt_dtype dtype, exact_dtype;
    int64_t count, side;
    /* Of a solution. For the other tasks it equals `side`. */
    int64_t columns;
    /* The steps from one matrix to the next, in elements, are 0 where one serves the whole batch.
     */
    const void *x, *y;
    int64_t x_step, y_step;
    /* One for each matrix, or if that is NULL one for all. */
    const int64_t *exponents;
    int64_t exponent;
    void *out, *signs;
    /* A floating result that fails is filled with NaN. Unless this is NULL, the job also waits for
     * the outcome, and writes to this host address the first index that failed, or else `count`. */
    int64_t *failure;
} zt_matrix_job;

/* |n|, which for INT64_MIN only an unsigned type holds. */
static inline uint64_t zt_magnitude(int64_t n) {
    return n < 0 ? -(uint64_t)n : (uint64_t)n;
}

/* The position of the highest set bit, or 0 if there is none. */
static inline int zt_top_bit(uint64_t bits) {
    return 63 - __builtin_clzll(bits | 1);
}

/* The products that squaring and multiplying takes to reach this power. */
static inline int zt_power_products(uint64_t magnitude) {
    return zt_top_bit(magnitude) + __builtin_popcountll(magnitude) - (magnitude != 0);
}
