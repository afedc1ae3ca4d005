/* What the matrix ops are composed of. Apart from the checks, these take valid views. */
#pragma once

#include "core/dtype.h"
#include "core/matrix.h"
#include "core/op_table.h"
#include "ops/staging.h"

/* zt_apply for an op that has no parameters. `y` is NULL for one operand. */
static inline zt_status zt_combine(zt_op_id op, const zt_view *x, const zt_view *y,
                                   const zt_view *out) {
    return zt_apply(&zt_ops[op], (zt_view[]){*x, y ? *y : *x}, NULL, out);
}

/* products.c */

/* The gradient of `a @ b` in a, or with `wrt` 1 in b, computed in `dtype`. */
zt_status zt_matmul_gradient(const zt_view *dout, const zt_view *a, const zt_view *b, int wrt,
                             zt_dtype dtype, const zt_view *gradient);

/* contraction.c */

/* How many axes stand for each of a product's three indices. */
typedef struct zt_index_ranks {
    int rows, inner, columns;
} zt_index_ranks;

/* out[batch, rows, columns] = the sum of a[batch, rows, inner] b[batch, inner, columns], computed
 * in `dtype`. The batches of a and b broadcast to that of out. Anything may be empty or overlap. */
zt_status zt_contract(const zt_view *a, const zt_view *b, zt_index_ranks ranks, zt_dtype dtype,
                      const zt_view *out);

static inline zt_status zt_multiply_matrices(const zt_view *a, const zt_view *b,
                                             const zt_view *out) {
    return zt_contract(a, b, (zt_index_ranks){1, 1, 1}, out->dtype, out);
}

/* The axes of `view` that `order` lists, in that order. The rest have length 1. */
zt_view zt_select_axes(const zt_view *view, const int *order, int count, zt_layout *layout);

zt_view zt_transposed(const zt_view *view, zt_layout *layout);

/* complex_contraction.c */

/* zt_contract in a complex dtype, with nothing empty. A real `out` gets the real part. */
zt_status zt_contract_complex(const zt_view *a, const zt_view *b, zt_index_ranks ranks,
                              zt_dtype dtype, const zt_view *out);

/* matrix_task.c */

typedef struct zt_task_call {
    zt_matrix_task task;
    /* The job's result. `out` has its shape or, as a gradient, one that it is summed to. */
    const zt_spec *result;
    const zt_view *out, *signs;
    /* The batches of these broadcast to the result's. Those that the task does not use are NULL. */
    const zt_view *x, *y, *n;
    /* What an error calls x; NULL asks for NaN instead of an error. */
    const char *name;
    bool is_triangular;
} zt_task_call;

zt_status zt_run_task(const zt_task_call *call);

/* Brings one exponent from a device's memory. */
zt_status zt_read_exponent(const int64_t *address, zt_device device, int64_t *exponent);

/* linalg.c: solutions that share a factorisation. These check their views.
 *
 * The factors have the batch of `a` and the dtype that the solution is computed in. Each is
 * (n + 1, n), as in math/lu.h, or (0, 0) where the CPU's own kernels are not the ones to run. */

zt_status zt_solve_keeping_factors_infer(const zt_view *a, const zt_view *b, zt_spec *result,
                                         zt_spec *factors);

/* zt_solve, bit for bit. */
zt_status zt_solve_keeping_factors(const zt_view *a, const zt_view *b, zt_singular singular,
                                   const zt_view *out, const zt_view *factors);

zt_status zt_solve_with_factors_infer(const zt_view *a, const zt_view *b, const zt_view *factors,
                                      zt_spec *result);

/* Solves a x = b or a^T x = b. It factorises `a` only if the factors are empty or on a GPU. */
zt_status zt_solve_with_factors(const zt_view *a, const zt_view *b, const zt_view *factors,
                                bool transposed, zt_singular singular, const zt_view *out);

/* triangular.c */

/* ZT_TASK_LOWER_SOLVE or ZT_TASK_UPPER_SOLVE, of any size and on any device. */
zt_status zt_substitute(const zt_task_call *call);

/* large_power.c */

/* Does a floating power or its gradient by way of the back end's other jobs. */
zt_status zt_compose_power(const zt_matrix_job *job, zt_device device);
