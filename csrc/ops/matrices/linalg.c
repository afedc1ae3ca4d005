/* The ops on square matrices and their gradients: their shape rules, and the tasks that they are.
 */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/op_table.h"
#include "cpu/matrix.h"
#include "ops/matrices/matrix.h"

static const zt_view minus_one = {(int64_t[]){-1}, ZT_INT64, .flags = ZT_WEAK};

static zt_dtype floating(zt_dtype dtype) {
    return zt_is_float(dtype) ? dtype : ZT_FLOAT64;
}

/* The spec of x itself, made floating. */
static zt_status describe_square(const char *name, const zt_view *x, zt_spec *spec) {
    ZT_TRY(zt_check_description(name, x));
    ZT_TRY(zt_refuse_complex(name, x->dtype));
    if (x->rank < 2 || !zt_may_equal(x->shape[x->rank - 1], x->shape[x->rank - 2]))
        return ZT_FAIL(ZT_ERROR_MATRIX,
                       "%s has shape %s, which is not that of a square matrix or a batch of them",
                       name, ZT_SHAPE_TEXT(x));
    *spec = zt_spec_of(x);
    spec->dtype = floating(x->dtype);
    int64_t *sides = spec->shape + spec->rank - 2;
    sides[0] = sides[1] = zt_either_length(sides[0], sides[1]);
    return ZT_OK;
}

/* Broadcasts the batch of `result`, whose last two axes are replaced, with another. */
static zt_status widen_batch(zt_spec *result, const char *name, const zt_view *other, int rank,
                             int64_t columns) {
    zt_spec before = *result;
    result->rank -= 2;
    if (!zt_broadcast_with(result, rank, other->shape))
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "%s has shape %s, which does not broadcast with the batch of shape %s", name,
                       ZT_SHAPE_TEXT(other), ZT_SHAPE_TEXT(&before));
    result->rank += 2;
    if (result->rank <= ZT_MAX_RANK) {
        result->shape[result->rank - 2] = before.shape[before.rank - 2];
        result->shape[result->rank - 1] = columns;
    }
    return ZT_OK;
}

static zt_status check_size(const zt_spec *result) {
    return zt_check_spec("the result", result);
}

static zt_status check_forward(const zt_view *x, const zt_view *out, const zt_spec *result) {
    ZT_TRY(zt_check_input("x", x, result->device));
    return zt_check_result(out, result);
}

static zt_status check_backward(const zt_view *dout, const zt_view *x, const zt_view *dx,
                                const zt_spec *result) {
    ZT_TRY(zt_check_operand("x", x, dx, result->device));
    return zt_check_dout(dout, result);
}

static zt_status check_singular(zt_singular singular) {
    if ((unsigned)singular > ZT_SINGULAR_NAN)
        return ZT_FAIL(ZT_ERROR_VALUE, "singular has the unknown value %d", (int)singular);
    return ZT_OK;
}

/* Dense scratch of this shape, in the dtype that its arithmetic is done in. */
static zt_status allocate_working(zt_scratch *scratch, zt_spec spec) {
    spec.dtype = zt_working_dtype(spec.dtype);
    return zt_scratch_allocate(scratch, &spec, NULL);
}

/* matrix_power and inv */

static int64_t weak_exponent(const zt_view *n) {
    int64_t exponent;
    memcpy(&exponent, n->data, sizeof exponent);
    return exponent;
}

zt_status zt_matrix_power_infer(const zt_view *x, const zt_view *n, zt_spec *result) {
    ZT_TRY(describe_square("x", x, result));
    ZT_TRY(zt_check_description("n", n));
    if (!zt_is_integer(n->dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "n must hold integers, not %s", zt_dtype_name(n->dtype));
    if (n->flags & ZT_WEAK)
        ZT_TRY(zt_check_input("n", n, ZT_CPU));
    if (!(n->flags & ZT_WEAK) || weak_exponent(n) >= 0)
        result->dtype = x->dtype;
    if (n->rank > 0)
        ZT_TRY(widen_batch(result, "n", n, n->rank, result->shape[x->rank - 1]));
    return check_size(result);
}

static zt_status check_exponents(const zt_view *n, const zt_spec *result) {
    ZT_TRY(zt_check_input("n", n, result->device));
    bool is_uint64 = n->dtype == ZT_UINT64;
    if (zt_view_size(n) == 0 || (!is_uint64 && (zt_is_float(result->dtype) || n->flags & ZT_WEAK)))
        return ZT_OK;
    zt_range range = {0, INT64_MAX};
    ZT_TRY(zt_integer_range(n, &range));
    if (range.min < 0 && is_uint64)
        return ZT_FAIL(ZT_ERROR_VALUE, "n holds %" PRIu64 ", which is past the limit of 2^63 - 1",
                       (uint64_t)range.min);
    if (range.min < 0)
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "the array n holds %" PRId64 ", and a matrix of %s has no negative powers; "
                       "make x floating",
                       range.min, zt_dtype_name(result->dtype));
    return ZT_OK;
}

zt_status zt_matrix_power(const zt_view *x, const zt_view *n, zt_singular singular,
                          const zt_view *out) {
    zt_spec result;
    ZT_TRY(zt_matrix_power_infer(x, n, &result));
    ZT_TRY(check_singular(singular));
    ZT_TRY(check_forward(x, out, &result));
    ZT_TRY(check_exponents(n, &result));
    bool fails = singular == ZT_SINGULAR_FAIL || !zt_is_float(result.dtype);
    return zt_run_task(
        &(zt_task_call){ZT_TASK_POWER, &result, out, .x = x, .n = n, .name = fails ? "x" : NULL});
}

zt_status zt_matrix_power_backward(const zt_view *dout, const zt_view *x, const zt_view *n,
                                   zt_singular singular, const zt_view *dx) {
    zt_spec result;
    ZT_TRY(zt_matrix_power_infer(x, n, &result));
    ZT_TRY(check_singular(singular));
    ZT_TRY(check_backward(dout, x, dx, &result));
    ZT_TRY(check_exponents(n, &result));
    if (!dx)
        return ZT_OK;
    zt_layout layout;
    ZT_SCRATCH(scalar);
    zt_view full;
    ZT_TRY(zt_stage_broadcast(&scalar, dout, &result, NULL, &layout, &full));
    return zt_run_task(&(zt_task_call){ZT_TASK_POWER_GRADIENT, &result, dx, .x = x, .y = &full,
                                       .n = n, .name = singular == ZT_SINGULAR_FAIL ? "x" : NULL});
}

zt_status zt_inv_infer(const zt_view *x, zt_spec *result) {
    return zt_matrix_power_infer(x, &minus_one, result);
}

zt_status zt_inv(const zt_view *x, zt_singular singular, const zt_view *out) {
    return zt_matrix_power(x, &minus_one, singular, out);
}

zt_status zt_inv_backward(const zt_view *dout, const zt_view *x, zt_singular singular,
                          const zt_view *dx) {
    return zt_matrix_power_backward(dout, x, &minus_one, singular, dx);
}

/* solve */

/* The spec of the solutions, with an axis for their columns even if b is a vector. */
static zt_status describe_solutions(const zt_view *a, const zt_view *b, zt_spec *solutions) {
    ZT_TRY(describe_square("a", a, solutions));
    ZT_TRY(zt_check_description("b", b));
    ZT_TRY(zt_refuse_complex("b", b->dtype));
    bool is_vector = b->rank == 1;
    int b_rows = is_vector ? 0 : b->rank - 2;
    int64_t *rows = &solutions->shape[a->rank - 2];
    if (b->rank == 0 || !zt_may_equal(*rows, b->shape[b_rows]))
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "a has shape %s and b has shape %s, so they do not have the same rows",
                       ZT_SHAPE_TEXT(a), ZT_SHAPE_TEXT(b));
    *rows = zt_either_length(*rows, b->shape[b_rows]);
    solutions->dtype = zt_promote(solutions->dtype, floating(b->dtype));
    ZT_TRY(widen_batch(solutions, "b", b, b_rows, is_vector ? 1 : b->shape[b->rank - 1]));
    return check_size(solutions);
}

zt_status zt_solve_infer(const zt_view *a, const zt_view *b, zt_spec *result) {
    ZT_TRY(describe_solutions(a, b, result));
    result->rank -= b->rank == 1;
    return ZT_OK;
}

/* `view` with the axis for columns that it lacks if b is a vector. */
static zt_view with_columns(const zt_view *view, const zt_view *b, zt_layout *layout) {
    return zt_insert_axes(view, (zt_axis_set)(b->rank == 1) << view->rank, layout);
}

static zt_status run_solver(zt_matrix_task task, const zt_view *x, const zt_view *b,
                            zt_singular singular, const zt_spec *solutions, const zt_view *out) {
    return zt_run_task(&(zt_task_call){task, solutions, out, .x = x, .y = b,
                                       .name = singular == ZT_SINGULAR_FAIL ? "a" : NULL});
}

static zt_status solve_into(const zt_view *a, const zt_view *b, zt_singular singular,
                            const zt_spec *solutions, const zt_view *out) {
    return run_solver(ZT_TASK_SOLVE, a, b, singular, solutions, out);
}

static zt_status check_system(const zt_view *a, const zt_view *b, zt_singular singular,
                              const zt_view *da, const zt_view *db, zt_spec *solutions,
                              zt_spec *result) {
    ZT_TRY(describe_solutions(a, b, solutions));
    *result = *solutions;
    result->rank -= b->rank == 1;
    ZT_TRY(check_singular(singular));
    ZT_TRY(zt_check_operand("a", a, da, result->device));
    return zt_check_operand("b", b, db, result->device);
}

zt_status zt_solve(const zt_view *a, const zt_view *b, zt_singular singular, const zt_view *out) {
    zt_spec solutions, result;
    ZT_TRY(check_system(a, b, singular, NULL, NULL, &solutions, &result));
    ZT_TRY(zt_check_result(out, &result));
    zt_layout layouts[2];
    zt_view right = with_columns(b, b, &layouts[0]), x = with_columns(out, b, &layouts[1]);
    return solve_into(a, &right, singular, &solutions, &x);
}

zt_status zt_solve_triangular_infer(const zt_view *a, const zt_view *b, zt_spec *result) {
    return zt_solve_infer(a, b, result);
}

zt_status zt_solve_triangular(const zt_view *a, const zt_view *b, bool lower, zt_singular singular,
                              const zt_view *out) {
    zt_spec solutions, result;
    ZT_TRY(check_system(a, b, singular, NULL, NULL, &solutions, &result));
    ZT_TRY(zt_check_result(out, &result));
    zt_layout layouts[2];
    zt_view right = with_columns(b, b, &layouts[0]), x = with_columns(out, b, &layouts[1]);
    return zt_substitute(&(zt_task_call){lower ? ZT_TASK_LOWER_SOLVE : ZT_TASK_UPPER_SOLVE,
                                         &solutions, &x, .x = a, .y = &right,
                                         .name = singular == ZT_SINGULAR_FAIL ? "a" : NULL});
}

/* db = a^-T dout, and da is that triangle of -db x^T. */
zt_status zt_solve_triangular_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                       bool lower, zt_singular singular, const zt_view *da,
                                       const zt_view *db) {
    zt_spec solutions, result;
    ZT_TRY(check_system(a, b, singular, da, db, &solutions, &result));
    ZT_TRY(zt_check_dout(dout, &result));
    if (!da && !db)
        return ZT_OK;
    zt_layout layouts[3];
    ZT_SCRATCH(adjoint);
    ZT_SCRATCH(x);
    ZT_TRY(allocate_working(&adjoint, solutions));
    zt_view incoming = adjoint.view, transposed = zt_transposed(a, &layouts[0]);
    incoming.rank = result.rank;
    ZT_TRY(zt_copy(dout, &incoming));
    const char *name = singular == ZT_SINGULAR_FAIL ? "a" : NULL;
    ZT_TRY(zt_substitute(&(zt_task_call){lower ? ZT_TASK_UPPER_SOLVE : ZT_TASK_LOWER_SOLVE,
                                         &adjoint.spec, &adjoint.view, .x = &transposed,
                                         .y = &adjoint.view, .name = name}));
    if (da) {
        zt_view right = with_columns(b, b, &layouts[1]);
        ZT_TRY(allocate_working(&x, solutions));
        ZT_TRY(zt_substitute(&(zt_task_call){lower ? ZT_TASK_LOWER_SOLVE : ZT_TASK_UPPER_SOLVE,
                                             &x.spec, &x.view, .x = a, .y = &right, .name = name}));
        ZT_TRY(zt_combine(ZT_OP_negative, &x.view, NULL, &x.view));
        ZT_TRY(zt_matmul_gradient(&adjoint.view, a, &x.view, 0, x.spec.dtype, da));
        ZT_TRY(zt_triangle(lower ? ZT_TRIL : ZT_TRIU, da, 0, da));
    }
    if (!db)
        return ZT_OK;
    zt_view gradient = with_columns(db, b, &layouts[2]);
    return zt_sum_to(&adjoint.view, &gradient);
}

/* solve, with factors that are kept */

static zt_status describe_factors(const zt_view *a, const zt_spec *solutions, zt_spec *factors) {
    int64_t side = solutions->shape[solutions->rank - 2];
    bool are_kept =
        side != 0 && !zt_runs_on_cuda(solutions->device) && !zt_is_for_the_provider(side);
    *factors = zt_spec_of(a);
    factors->dtype = zt_working_dtype(solutions->dtype);
    int64_t *lengths = factors->shape + a->rank - 2;
    lengths[1] = are_kept ? side : 0;
    zt_add_lengths(lengths[1], are_kept, &lengths[0]);
    return zt_check_spec("the factors", factors);
}

static zt_status factorise_lu(const zt_view *a, const zt_spec *spec, const zt_view *factors) {
    return zt_run_task(&(zt_task_call){ZT_TASK_LU, spec, factors, .x = a});
}

/* From the factors if they can be used, and else from `a`. */
static zt_status solve_again(const zt_view *a, const zt_view *factors, bool transposed,
                             const zt_view *b, zt_singular singular, const zt_spec *solutions,
                             const zt_view *out) {
    if (zt_view_size(factors) > 0 && !zt_runs_on_cuda(solutions->device))
        return run_solver(transposed ? ZT_TASK_LU_SOLVE_TRANSPOSED : ZT_TASK_LU_SOLVE, factors, b,
                          singular, solutions, out);
    zt_layout layout;
    zt_view system = transposed ? zt_transposed(a, &layout) : *a;
    return solve_into(&system, b, singular, solutions, out);
}

zt_status zt_solve_keeping_factors_infer(const zt_view *a, const zt_view *b, zt_spec *result,
                                         zt_spec *factors) {
    ZT_TRY(describe_solutions(a, b, result));
    ZT_TRY(describe_factors(a, result, factors));
    result->rank -= b->rank == 1;
    return ZT_OK;
}

zt_status zt_solve_keeping_factors(const zt_view *a, const zt_view *b, zt_singular singular,
                                   const zt_view *out, const zt_view *factors) {
    zt_spec solutions, result, kept;
    ZT_TRY(check_system(a, b, singular, NULL, NULL, &solutions, &result));
    ZT_TRY(describe_factors(a, &solutions, &kept));
    ZT_TRY(zt_check_result(out, &result));
    ZT_TRY(zt_check_result(factors, &kept));
    ZT_TRY(factorise_lu(a, &kept, factors));
    zt_layout layouts[2];
    zt_view right = with_columns(b, b, &layouts[0]), x = with_columns(out, b, &layouts[1]);
    return solve_again(a, factors, false, &right, singular, &solutions, &x);
}

static bool may_be_factors(const zt_view *factors, int64_t side) {
    if (factors->rank < 2)
        return false;
    int64_t rows = factors->shape[factors->rank - 2], columns = factors->shape[factors->rank - 1];
    int64_t with_pivots;
    return (zt_may_equal(rows, 0) && zt_may_equal(columns, 0)) ||
           (zt_may_equal(columns, side) &&
            zt_add_lengths(zt_either_length(side, columns), 1, &with_pivots) &&
            zt_may_equal(rows, with_pivots));
}

/* Checks the factors, and broadcasts the batch of the solutions with theirs. */
static zt_status take_in_factors(const zt_view *a, const zt_view *factors, zt_spec *solutions) {
    ZT_TRY(zt_check_description("factors", factors));
    zt_dtype dtype = zt_working_dtype(solutions->dtype);
    if (factors->dtype != dtype)
        return ZT_FAIL(ZT_ERROR_TYPE, "factors is %s, but the system is solved in %s",
                       zt_dtype_name(factors->dtype), zt_dtype_name(dtype));
    if (!may_be_factors(factors, solutions->shape[solutions->rank - 2]))
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "factors has shape %s, which is not that of the factors of a, of shape %s",
                       ZT_SHAPE_TEXT(factors), ZT_SHAPE_TEXT(a));
    ZT_TRY(widen_batch(solutions, "factors", factors, factors->rank - 2,
                       solutions->shape[solutions->rank - 1]));
    return check_size(solutions);
}

zt_status zt_solve_with_factors_infer(const zt_view *a, const zt_view *b, const zt_view *factors,
                                      zt_spec *result) {
    ZT_TRY(describe_solutions(a, b, result));
    ZT_TRY(take_in_factors(a, factors, result));
    result->rank -= b->rank == 1;
    return ZT_OK;
}

zt_status zt_solve_with_factors(const zt_view *a, const zt_view *b, const zt_view *factors,
                                bool transposed, zt_singular singular, const zt_view *out) {
    zt_spec solutions, result;
    ZT_TRY(check_system(a, b, singular, NULL, NULL, &solutions, &result));
    ZT_TRY(take_in_factors(a, factors, &solutions));
    ZT_TRY(zt_check_input("factors", factors, solutions.device));
    result = solutions;
    result.rank -= b->rank == 1;
    ZT_TRY(zt_check_result(out, &result));
    zt_layout layouts[2];
    zt_view right = with_columns(b, b, &layouts[0]), x = with_columns(out, b, &layouts[1]);
    return solve_again(a, factors, transposed, &right, singular, &solutions, &x);
}

/* Leaves the view empty, with nothing allocated, where factors are not kept or not needed. */
static zt_status factorise_into_scratch(const zt_view *a, const zt_spec *solutions,
                                        zt_scratch *factors) {
    zt_spec spec;
    ZT_TRY(describe_factors(a, solutions, &spec));
    static const int64_t no_length;
    factors->view = (zt_view){.rank = 1, .shape = &no_length};
    if (zt_size(spec.rank, spec.shape) == 0 || zt_size(solutions->rank, solutions->shape) == 0)
        return ZT_OK;
    ZT_TRY(zt_scratch_allocate(factors, &spec, NULL));
    return factorise_lu(a, &spec, &factors->view);
}

/* db = a^-T dout, and da = -db x^T. */
zt_status zt_solve_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                            zt_singular singular, const zt_view *da, const zt_view *db) {
    zt_spec solutions, result;
    ZT_TRY(check_system(a, b, singular, da, db, &solutions, &result));
    ZT_TRY(zt_check_dout(dout, &result));
    if (!da && !db)
        return ZT_OK;
    zt_layout layouts[4];
    ZT_SCRATCH(scalar);
    zt_view full;
    ZT_TRY(zt_stage_broadcast(&scalar, dout, &result, NULL, &layouts[0], &full));
    zt_view incoming = with_columns(&full, b, &layouts[1]);
    ZT_SCRATCH(factors);
    ZT_SCRATCH(adjoint);
    ZT_SCRATCH(x);
    ZT_TRY(allocate_working(&adjoint, solutions));
    ZT_TRY(factorise_into_scratch(a, &solutions, &factors));
    ZT_TRY(solve_again(a, &factors.view, true, &incoming, singular, &adjoint.spec, &adjoint.view));
    if (da) {
        zt_view right = with_columns(b, b, &layouts[2]);
        ZT_TRY(allocate_working(&x, solutions));
        ZT_TRY(solve_again(a, &factors.view, false, &right, singular, &x.spec, &x.view));
        ZT_TRY(zt_combine(ZT_OP_negative, &x.view, NULL, &x.view));
        ZT_TRY(zt_matmul_gradient(&adjoint.view, a, &x.view, 0, x.spec.dtype, da));
    }
    if (!db)
        return ZT_OK;
    zt_view gradient = with_columns(db, b, &layouts[3]);
    return zt_sum_to(&adjoint.view, &gradient);
}

/* det and slogdet */

/* Past this side, out of cache, two blocked factorisations beat one unblocked. */
enum { SIDE_OF_BLOCKED_COFACTORS = 512 };

zt_status zt_det_infer(const zt_view *x, zt_spec *result) {
    ZT_TRY(describe_square("x", x, result));
    result->rank -= 2;
    return check_size(result);
}

/* With `sign`, the logarithm. */
static zt_status determinant(const zt_view *x, const zt_view *sign, const zt_view *out) {
    zt_spec result;
    ZT_TRY(zt_det_infer(x, &result));
    ZT_TRY(check_forward(x, out, &result));
    if (sign)
        ZT_TRY(zt_check_result(sign, &result));
    if (x->shape[x->rank - 1] > 0)
        return zt_run_task(&(zt_task_call){ZT_TASK_DETERMINANT, &result, out, sign, .x = x});
    ZT_TRY(zt_copy(&zt_one, sign ? sign : out));
    return sign ? zt_copy(&zt_zero, out) : ZT_OK;
}

zt_status zt_det(const zt_view *x, const zt_view *out) {
    return determinant(x, NULL, out);
}

zt_status zt_slogdet(const zt_view *x, const zt_view *sign, const zt_view *logabsdet) {
    ZT_TRY(zt_check_description("sign", sign));
    return determinant(x, sign, logabsdet);
}

/* dx = weights x^-T, with a weight a matrix and a dx that is not empty. NaN where x is singular. */
static zt_status weighted_inverse(const zt_view *weights, const zt_view *x, const zt_view *dx) {
    ZT_SCRATCH(inverse);
    ZT_TRY(allocate_working(&inverse, zt_spec_of(x)));
    ZT_TRY(solve_into(x, NULL, ZT_SINGULAR_NAN, &inverse.spec, &inverse.view));
    zt_layout layouts[2];
    zt_view transposed = zt_transposed(&inverse.view, &layouts[0]);
    zt_axis_set matrix_axes = (zt_axis_set)(weights->rank ? 3 : 0) << weights->rank;
    zt_view spread = zt_insert_axes(weights, matrix_axes, &layouts[1]);
    return zt_combine(ZT_OP_multiply, &spread, &transposed, dx);
}

/* Clears `*holds` unless every element is finite. */
static zt_status require_finite(const zt_view *x, bool *holds) {
    ZT_SCRATCH(finite);
    zt_spec spec = zt_spec_of(x);
    spec.dtype = ZT_BOOL;
    zt_range range = {1, 1};
    ZT_TRY(zt_scratch_allocate(&finite, &spec, x));
    ZT_TRY(zt_combine(ZT_OP_isfinite, x, NULL, &finite.view));
    ZT_TRY(zt_integer_range(&finite.view, &range));
    *holds &= range.min > 0;
    return ZT_OK;
}

/* The cofactors as det(x) x^-T, for which large matrices have blocked routines. That is stable
 * however ill-conditioned x is (Stewart, On the adjugate matrix, 1998), but only `*holds`, and is
 * only written, if nothing is singular or out of range. */
static zt_status cofactors_from_inverse(const zt_view *dout, const zt_view *x,
                                        const zt_spec *result, const zt_view *dx, bool *holds) {
    ZT_SCRATCH(det);
    ZT_SCRATCH(reciprocal);
    ZT_SCRATCH(gradient);
    ZT_TRY(allocate_working(&det, *result));
    ZT_TRY(allocate_working(&reciprocal, *result));
    ZT_TRY(allocate_working(&gradient, zt_spec_of(x)));
    ZT_TRY(zt_run_task(&(zt_task_call){ZT_TASK_DETERMINANT, &det.spec, &det.view, .x = x}));
    ZT_TRY(zt_combine(ZT_OP_multiply, dout, &det.view, &det.view));
    ZT_TRY(zt_combine(ZT_OP_divide, &zt_one, &det.view, &reciprocal.view));
    ZT_TRY(weighted_inverse(&det.view, x, &gradient.view));
    *holds = true;
    ZT_TRY(require_finite(&reciprocal.view, holds));
    ZT_TRY(require_finite(&gradient.view, holds));
    return *holds ? zt_copy(&gradient.view, dx) : ZT_OK;
}

zt_status zt_det_backward(const zt_view *dout, const zt_view *x, const zt_view *dx) {
    zt_spec result;
    ZT_TRY(zt_det_infer(x, &result));
    ZT_TRY(check_backward(dout, x, dx, &result));
    if (!dx || zt_view_size(dx) == 0)
        return ZT_OK;
    bool is_done = false;
    if (x->shape[x->rank - 1] > SIDE_OF_BLOCKED_COFACTORS)
        ZT_TRY(cofactors_from_inverse(dout, x, &result, dx, &is_done));
    zt_spec cofactors = zt_spec_of(x);
    return is_done
               ? ZT_OK
               : zt_run_task(&(zt_task_call){ZT_TASK_COFACTORS, &cofactors, dx, .x = x, .y = dout});
}

zt_status zt_slogdet_backward(const zt_view *dout, const zt_view *x, const zt_view *dx) {
    zt_spec result;
    ZT_TRY(zt_det_infer(x, &result));
    ZT_TRY(check_backward(dout, x, dx, &result));
    return dx && zt_view_size(dx) > 0 ? weighted_inverse(dout, x, dx) : ZT_OK;
}

/* expm */

zt_status zt_expm_infer(const zt_view *x, zt_spec *result) {
    return zt_cholesky_infer(x, result);
}

zt_status zt_expm(const zt_view *x, const zt_view *out) {
    zt_spec result;
    ZT_TRY(zt_expm_infer(x, &result));
    ZT_TRY(check_forward(x, out, &result));
    return zt_run_task(&(zt_task_call){ZT_TASK_EXPONENTIAL, &result, out, .x = x});
}

/* cholesky */

zt_status zt_cholesky_infer(const zt_view *x, zt_spec *result) {
    ZT_TRY(describe_square("x", x, result));
    return check_size(result);
}

static zt_status factorise(const zt_view *x, bool upper, const zt_spec *result,
                           const zt_view *out) {
    zt_matrix_task task = upper ? ZT_TASK_CHOLESKY_UPPER : ZT_TASK_CHOLESKY_LOWER;
    return zt_run_task(&(zt_task_call){task, result, out, .x = x, .name = "x"});
}

zt_status zt_cholesky(const zt_view *x, bool upper, const zt_view *out) {
    zt_spec result;
    ZT_TRY(zt_cholesky_infer(x, &result));
    ZT_TRY(check_forward(x, out, &result));
    return factorise(x, upper, &result, out);
}

/* Zeroes the lower triangle of `m` and halves its diagonal. */
static zt_status halve_to_upper(const zt_view *m) {
    zt_layout layout;
    zt_view diagonal, half = {&(double){0.5}, ZT_FLOAT64, .flags = ZT_WEAK};
    ZT_TRY(zt_diagonal(m, 0, &layout, &diagonal));
    ZT_TRY(zt_combine(ZT_OP_multiply, &diagonal, &half, &diagonal));
    return zt_triangle(ZT_TRIU, m, 0, m);
}

/* With H for halve_to_upper and S = U^-1 H(dout U^T) U^-T, the gradient is H(S + S^T) (Murray,
 * Differentiation of the Cholesky decomposition, 2016). */
static zt_status upper_cholesky_gradient(const zt_view *dout, const zt_view *x, const zt_view *dx) {
    ZT_SCRATCH(u);
    ZT_SCRATCH(s);
    ZT_SCRATCH(t);
    zt_spec spec = zt_spec_of(x);
    ZT_TRY(allocate_working(&u, spec));
    ZT_TRY(allocate_working(&s, spec));
    ZT_TRY(allocate_working(&t, spec));
    zt_layout layouts[3];
    zt_view u_transposed = zt_transposed(&u.view, &layouts[0]);
    zt_view s_transposed = zt_transposed(&s.view, &layouts[1]);
    zt_view t_transposed = zt_transposed(&t.view, &layouts[2]);
    ZT_TRY(factorise(x, true, &u.spec, &u.view));
    /* The other triangle of the factor is constant, so not even a NaN in dout counts there. */
    ZT_TRY(zt_copy(dout, &t.view));
    ZT_TRY(zt_triangle(ZT_TRIU, &t.view, 0, &t.view));
    ZT_TRY(zt_multiply_matrices(&t.view, &u_transposed, &s.view));
    ZT_TRY(halve_to_upper(&s.view));
    ZT_TRY(zt_solve_triangular(&u.view, &s.view, false, ZT_SINGULAR_NAN, &t.view));
    ZT_TRY(zt_solve_triangular(&u.view, &t_transposed, false, ZT_SINGULAR_NAN, &s.view));
    ZT_TRY(zt_combine(ZT_OP_add, &s.view, &s_transposed, &t.view));
    ZT_TRY(halve_to_upper(&t.view));
    return zt_copy(&t.view, dx);
}

zt_status zt_cholesky_backward(const zt_view *dout, const zt_view *x, bool upper,
                               const zt_view *dx) {
    zt_spec result;
    ZT_TRY(zt_cholesky_infer(x, &result));
    ZT_TRY(check_backward(dout, x, dx, &result));
    if (!dx || zt_view_size(dx) == 0)
        return ZT_OK;
    zt_layout layouts[4];
    ZT_SCRATCH(scalar);
    zt_view views[] = {*dout, *x, *dx};
    ZT_TRY(zt_stage_broadcast(&scalar, dout, &result, NULL, &layouts[3], &views[0]));
    for (int i = 0; !upper && i < 3; i++)
        views[i] = zt_transposed(&views[i], &layouts[i]);
    return upper_cholesky_gradient(&views[0], &views[1], &views[2]);
}
