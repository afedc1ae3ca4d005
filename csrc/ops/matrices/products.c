/* matmul, tensordot and their gradients: each is a contraction of rearranged views. */
#include <inttypes.h>

#include "core/compiler.h"
#include "core/error.h"
#include "core/op_table.h"
#include "ops/matrices/matrix.h"

/* Points `*input` at a copy if `out`, which may be NULL, overlaps it. */
static zt_status keep_from(const zt_view *out, const zt_view **input, zt_scratch *copy) {
    if (!out || !zt_views_meet(out, *input))
        return ZT_OK;
    ZT_TRY(zt_scratch_copy(copy, *input, (*input)->dtype));
    *input = &copy->view;
    return ZT_OK;
}

/* Gives the result its dtype and device. */
static zt_status describe_factors(const zt_view *a, const zt_view *b, zt_spec *result) {
    ZT_TRY(zt_check_description("a", a));
    ZT_TRY(zt_check_description("b", b));
    zt_view operands[] = {*a, *b};
    result->dtype = zt_common_dtype(operands, 2);
    result->device = zt_common_device(operands, 2);
    result->rank = 0;
    return ZT_OK;
}

static zt_status check_factors(const zt_view *a, const zt_view *b, const zt_view *da,
                               const zt_view *db, const zt_spec *result) {
    ZT_TRY(zt_check_operand("a", a, da, result->device));
    ZT_TRY(zt_check_operand("b", b, db, result->device));
    ZT_TRY(zt_check_weak_range("a", a, result->dtype));
    return zt_check_weak_range("b", b, result->dtype);
}

static zt_status conjugate(const zt_view **factor, zt_device device, zt_scratch *copy) {
    zt_spec spec = zt_spec_of(*factor);
    spec.device = device;
    ZT_TRY(zt_scratch_allocate(copy, &spec, *factor));
    ZT_TRY(zt_combine(ZT_OP_conj, *factor, NULL, &copy->view));
    *factor = &copy->view;
    return ZT_OK;
}

/* Each gradient is made of dout and the other factor's conjugate. Those of db have to outlast the
 * writing of da. */
static zt_status prepare_backward(const zt_view **dout, const zt_view **a, const zt_view **b,
                                  const zt_view *da, const zt_view *db, const zt_spec *result,
                                  zt_scratch *kept_dout, zt_scratch *kept_a, zt_scratch *kept_b) {
    ZT_TRY(check_factors(*a, *b, da, db, result));
    ZT_TRY(zt_check_dout(*dout, result));
    ZT_TRY(keep_from(da, dout, kept_dout));
    bool is_needed = zt_view_size(*a) > 0 && zt_view_size(*b) > 0;
    if (is_needed && da && zt_is_complex((*b)->dtype))
        ZT_TRY(conjugate(b, result->device, kept_b));
    if (is_needed && db && zt_is_complex((*a)->dtype))
        return conjugate(a, result->device, kept_a);
    return keep_from(da, a, kept_a);
}

static zt_status mismatch(const zt_view *a, const zt_view *b, const char *fault) {
    return ZT_FAIL(ZT_ERROR_VALUE, "a has shape %s and b has shape %s: %s", ZT_SHAPE_TEXT(a),
                   ZT_SHAPE_TEXT(b), fault);
}

/* matmul */

zt_status zt_matmul_infer(const zt_view *a, const zt_view *b, zt_spec *result) {
    ZT_TRY(describe_factors(a, b, result));
    if (a->rank == 0 || b->rank == 0)
        return mismatch(a, b, "each needs an axis; use multiply for a scalar");
    if (!zt_may_equal(a->shape[a->rank - 1], b->shape[ZT_MAX(b->rank - 2, 0)]))
        return mismatch(a, b, "a's columns are not as many as b's rows");
    if (!zt_broadcast_with(result, ZT_MAX(a->rank - 2, 0), a->shape) ||
        !zt_broadcast_with(result, ZT_MAX(b->rank - 2, 0), b->shape))
        return mismatch(a, b, "their batches do not broadcast");
    if (a->rank > 1)
        result->shape[result->rank++] = a->shape[a->rank - 2];
    if (b->rank > 1)
        result->shape[result->rank++] = b->shape[b->rank - 1];
    return zt_check_spec("the result", result);
}

zt_status zt_matmul(const zt_view *a, const zt_view *b, const zt_view *out) {
    zt_spec result;
    ZT_TRY(zt_matmul_infer(a, b, &result));
    ZT_TRY(check_factors(a, b, NULL, NULL, &result));
    ZT_TRY(zt_check_result(out, &result));
    return zt_contract(a, b, (zt_index_ranks){a->rank > 1, 1, b->rank > 1}, result.dtype, out);
}

/* A factor of matmul as matrices of this rank. */
static zt_view as_matrices(const zt_view *factor, bool is_right, int rank, zt_layout *layout) {
    zt_axis_set added = ((zt_axis_set)1 << (rank - factor->rank)) - 1;
    if (is_right && factor->rank == 1)
        added ^= (zt_axis_set)3 << (rank - 2);
    return zt_insert_axes(factor, added, layout);
}

/* da = dout b^T and db = a^T dout. The batch axes along which the operand was broadcast join the
 * inner index, so that the product itself sums over them. */
zt_status zt_matmul_gradient(const zt_view *dout, const zt_view *a, const zt_view *b, int wrt,
                             zt_dtype dtype, const zt_view *gradient) {
    int rank = ZT_MAX(ZT_MAX(a->rank, b->rank), 2), row = rank - 2, column = rank - 1;
    zt_axis_set missing = (zt_axis_set)(a->rank == 1) << row | (zt_axis_set)(b->rank == 1)
                                                                   << column;
    zt_layout layouts[7];
    zt_view incoming = zt_insert_axes(dout, missing, &layouts[0]);
    zt_view own = as_matrices(gradient, wrt, rank, &layouts[1]);
    zt_view other = as_matrices(wrt ? a : b, !wrt, rank, &layouts[2]);
    other = zt_transposed(&other, &layouts[3]);

    /* first[kept, row, summed, column] second[kept, summed, row, column] */
    int left[ZT_MAX_RANK], right[ZT_MAX_RANK], target[ZT_MAX_RANK], kept = 0;
    for (int axis = 0; axis < row; axis++)
        kept += own.shape[axis] != 1;
    for (int axis = 0, next_kept = 0, next_summed = kept; axis < row; axis++) {
        bool is_summed = own.shape[axis] == 1;
        int slot = is_summed ? next_summed++ : next_kept++;
        left[slot + is_summed] = right[slot] = target[slot] = axis;
    }
    left[kept] = right[row] = target[kept] = row;
    left[column] = right[column] = target[kept + 1] = column;

    zt_view first = zt_select_axes(wrt ? &other : &incoming, left, rank, &layouts[4]);
    zt_view second = zt_select_axes(wrt ? &incoming : &other, right, rank, &layouts[5]);
    zt_view out = zt_select_axes(&own, target, kept + 2, &layouts[6]);
    return zt_contract(&first, &second, (zt_index_ranks){1, row - kept + 1, 1}, dtype, &out);
}

zt_status zt_matmul_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                             const zt_view *da, const zt_view *db) {
    zt_spec result;
    ZT_TRY(zt_matmul_infer(a, b, &result));
    ZT_SCRATCH(kept_dout);
    ZT_SCRATCH(kept_a);
    ZT_SCRATCH(kept_b);
    ZT_TRY(prepare_backward(&dout, &a, &b, da, db, &result, &kept_dout, &kept_a, &kept_b));
    zt_layout layout;
    ZT_SCRATCH(scalar);
    zt_view full;
    ZT_TRY(zt_stage_broadcast(&scalar, dout, &result, NULL, &layout, &full));
    if (da)
        ZT_TRY(zt_matmul_gradient(&full, a, b, 0, result.dtype, da));
    return db ? zt_matmul_gradient(&full, a, b, 1, result.dtype, db) : ZT_OK;
}

/* tensordot */

/* One operand's axes: those summed over, in the order of their pairs, and the free ones. */
typedef struct axis_roles {
    int summed[ZT_MAX_RANK], free[ZT_MAX_RANK];
    int summed_count, free_count;
} axis_roles;

/* Without a list, the summed axes are those from `first` on. */
static zt_status assign_roles(int rank, const int64_t *list, int first, int count,
                              axis_roles *roles) {
    int64_t run[ZT_MAX_RANK];
    for (int i = 0; i < count; i++)
        run[i] = list ? list[i] : first + i;
    zt_axis_set summed;
    ZT_TRY(zt_resolve_axes((zt_axes){run, count, false}, rank, &summed));
    *roles = (axis_roles){.summed_count = count};
    for (int i = 0; i < count; i++)
        ZT_TRY(zt_resolve_axis(run[i], rank, &roles->summed[i]));
    for (int axis = 0; axis < rank; axis++)
        if (!(summed >> axis & 1))
            roles->free[roles->free_count++] = axis;
    return ZT_OK;
}

static zt_status pair_axes(const zt_view *a, const zt_view *b, zt_axis_pairs axes, axis_roles *of_a,
                           axis_roles *of_b, zt_spec *result) {
    ZT_TRY(describe_factors(a, b, result));
    if (axes.count < 0 || axes.count > ZT_MIN(a->rank, b->rank))
        return ZT_FAIL(ZT_ERROR_VALUE, "cannot sum over %" PRId64 " axes of shapes %s and %s",
                       axes.count, ZT_SHAPE_TEXT(a), ZT_SHAPE_TEXT(b));
    int count = (int)axes.count, rank = a->rank + b->rank - 2 * count;
    ZT_TRY(assign_roles(a->rank, axes.a, a->rank - count, count, of_a));
    ZT_TRY(assign_roles(b->rank, axes.b, 0, count, of_b));
    for (int i = 0; i < count; i++)
        if (!zt_may_equal(a->shape[of_a->summed[i]], b->shape[of_b->summed[i]]))
            return ZT_FAIL(ZT_ERROR_VALUE,
                           "axis %d of a, of shape %s, is not as long as axis %d of b, of shape %s",
                           of_a->summed[i], ZT_SHAPE_TEXT(a), of_b->summed[i], ZT_SHAPE_TEXT(b));
    for (int i = 0; i < ZT_MIN(rank, ZT_MAX_RANK); i++)
        result->shape[i] = i < of_a->free_count ? a->shape[of_a->free[i]]
                                                : b->shape[of_b->free[i - of_a->free_count]];
    result->rank = rank;
    return zt_check_spec("the result", result);
}

static zt_view arranged(const zt_view *view, const axis_roles *roles, bool summed_first,
                        zt_layout *layout) {
    int order[ZT_MAX_RANK];
    for (int i = 0; i < roles->summed_count; i++)
        order[i + (summed_first ? 0 : roles->free_count)] = roles->summed[i];
    for (int i = 0; i < roles->free_count; i++)
        order[i + (summed_first ? roles->summed_count : 0)] = roles->free[i];
    return zt_select_axes(view, order, view->rank, layout);
}

zt_status zt_tensordot_infer(const zt_view *a, const zt_view *b, zt_axis_pairs axes,
                             zt_spec *result) {
    axis_roles of_a, of_b;
    return pair_axes(a, b, axes, &of_a, &of_b, result);
}

zt_status zt_tensordot(const zt_view *a, const zt_view *b, zt_axis_pairs axes, const zt_view *out) {
    zt_spec result;
    axis_roles of_a, of_b;
    ZT_TRY(pair_axes(a, b, axes, &of_a, &of_b, &result));
    ZT_TRY(check_factors(a, b, NULL, NULL, &result));
    ZT_TRY(zt_check_result(out, &result));
    zt_layout layouts[2];
    zt_view left = arranged(a, &of_a, false, &layouts[0]);
    zt_view right = arranged(b, &of_b, true, &layouts[1]);
    zt_index_ranks ranks = {of_a.free_count, of_a.summed_count, of_b.free_count};
    return zt_contract(&left, &right, ranks, result.dtype, out);
}

zt_status zt_tensordot_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                zt_axis_pairs axes, const zt_view *da, const zt_view *db) {
    zt_spec result;
    axis_roles of_a, of_b;
    ZT_TRY(pair_axes(a, b, axes, &of_a, &of_b, &result));
    ZT_SCRATCH(kept_dout);
    ZT_SCRATCH(kept_a);
    ZT_SCRATCH(kept_b);
    ZT_TRY(prepare_backward(&dout, &a, &b, da, db, &result, &kept_dout, &kept_a, &kept_b));
    zt_layout layouts[3];
    ZT_SCRATCH(scalar);
    zt_view full;
    ZT_TRY(zt_stage_broadcast(&scalar, dout, &result, NULL, &layouts[0], &full));
    if (da) {
        zt_view right = arranged(b, &of_b, false, &layouts[1]);
        zt_view out = arranged(da, &of_a, false, &layouts[2]);
        zt_index_ranks ranks = {of_a.free_count, of_b.free_count, of_a.summed_count};
        ZT_TRY(zt_contract(&full, &right, ranks, result.dtype, &out));
    }
    if (db) {
        zt_view left = arranged(a, &of_a, true, &layouts[1]);
        zt_view out = arranged(db, &of_b, true, &layouts[2]);
        zt_index_ranks ranks = {of_a.summed_count, of_a.free_count, of_b.free_count};
        ZT_TRY(zt_contract(&left, &full, ranks, result.dtype, &out));
    }
    return ZT_OK;
}
