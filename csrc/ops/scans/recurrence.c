/* The linear recurrence. Each direction is the transpose of the other, and so is its gradient. */
#include "cpu/recurrence.h"

#include "core/op_table.h"
#include "ops/host_kernel.h"

static zt_status solve(const void *parameters, const zt_view *arrays) {
    zt_recurrence r = *(const zt_recurrence *)parameters;
    r.a = arrays[0].data;
    r.b = arrays[1].data;
    r.y = arrays[2].data;
    return zt_solve_recurrence(&r);
}

static zt_dtype widest(zt_dtype dtype) {
    return zt_is_complex(dtype) ? ZT_COMPLEX128 : ZT_FLOAT64;
}

static zt_status describe(const zt_view *a, const zt_view *b, int64_t axis, zt_spec *result,
                          int *along) {
    ZT_TRY(zt_check_description("a", a));
    ZT_TRY(zt_check_description("b", b));
    const zt_view operands[] = {*a, *b};
    zt_dtype common = zt_common_dtype(operands, 2);
    *result = zt_spec_of(b);
    result->dtype = zt_is_inexact(common) ? common : ZT_FLOAT64;
    result->device = zt_common_device(operands, 2);
    if (!zt_broadcast_with(result, a->rank, a->shape))
        return ZT_FAIL(ZT_ERROR_VALUE, "a has shape %s and b has shape %s, which do not broadcast",
                       ZT_SHAPE_TEXT(a), ZT_SHAPE_TEXT(b));
    ZT_TRY(zt_resolve_axis(axis, result->rank, along));
    return zt_check_spec("the result", result);
}

static zt_status run(const zt_view *a, const zt_view *b, const zt_spec *result, int along,
                     bool reverse, const zt_view *out) {
    if (zt_view_size(out) == 0)
        return ZT_OK;
    zt_recurrence r = {
        .outer = zt_size(along, result->shape),
        .length = result->shape[along],
        .inner = zt_size(result->rank - along - 1, result->shape + along + 1),
        .is_complex = zt_is_complex(result->dtype),
        .reverse = reverse,
        .selects = a->dtype == ZT_BOOL,
    };
    zt_dtype dtype = widest(result->dtype);
    return zt_call_host_kernel(&(zt_host_call){solve, &r, sizeof r, result->device,
                                               .input_count = 2,
                                               .arrays = {{a, .dtype = dtype, .shape = result},
                                                          {b, .dtype = dtype, .shape = result},
                                                          {out, .dtype = dtype}}});
}

zt_status zt_linear_recurrence_infer(const zt_view *a, const zt_view *b, int64_t axis,
                                     zt_spec *result) {
    int along;
    return describe(a, b, axis, result, &along);
}

zt_status zt_linear_recurrence(const zt_view *a, const zt_view *b, int64_t axis, bool reverse,
                               const zt_view *out) {
    zt_spec result;
    int along;
    ZT_TRY(describe(a, b, axis, &result, &along));
    ZT_TRY(zt_check_input("a", a, result.device));
    ZT_TRY(zt_check_input("b", b, result.device));
    ZT_TRY(zt_check_description("out", out));
    if (zt_kind_of(out->dtype) == zt_kind_of(result.dtype))
        result.dtype = out->dtype;
    ZT_TRY(zt_check_result(out, &result));
    return run(a, b, &result, along, reverse, out);
}

/* Link i carries y from one of the positions i - 1 and i to the other. Its term is the gradient of
 * that product, given the `adjoint` at the receiving end. */
static zt_status find_link_terms(const zt_view *adjoint, const zt_view *y, int along, bool reverse,
                                 const zt_view *terms) {
    int64_t links = y->shape[along] - 1;
    zt_layout layouts[4];
    zt_view unused = zt_slice(terms, along, 0, 1, &layouts[0]);
    zt_view used = zt_slice(terms, along, 1, links, &layouts[1]);
    zt_view received = zt_slice(adjoint, along, !reverse, links, &layouts[2]);
    zt_view sent = zt_slice(y, along, reverse, links, &layouts[3]);
    ZT_TRY(zt_fill_with_zeros(&unused));
    return zt_apply_backward(&zt_ops[ZT_OP_multiply], &received, (zt_view[]){sent, sent}, NULL,
                             (const zt_view *[]){&used, NULL});
}

static zt_status sum_into(const zt_view *terms, const zt_view *gradient) {
    zt_view part = zt_part_for(terms, gradient->dtype);
    return zt_sum_to(&part, gradient);
}

zt_status zt_linear_recurrence_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                        int64_t axis, bool reverse, const zt_view *da,
                                        const zt_view *db) {
    zt_spec result;
    int along;
    ZT_TRY(describe(a, b, axis, &result, &along));
    ZT_TRY(zt_check_operand("a", a, da, result.device));
    ZT_TRY(zt_check_operand("b", b, db, result.device));
    ZT_TRY(zt_check_dout(dout, &result));
    if (zt_size(result.rank, result.shape) == 0) {
        ZT_TRY(zt_fill_with_zeros(da));
        return zt_fill_with_zeros(db);
    }
    ZT_SCRATCH(conjugate);
    ZT_SCRATCH(adjoint);
    const zt_view *factors = a;
    result.dtype = widest(result.dtype);
    if (zt_is_complex(a->dtype)) {
        ZT_TRY(zt_stage_copy(&conjugate, &factors, a->dtype, result.device));
        ZT_TRY(zt_apply(&zt_ops[ZT_OP_conj], factors, NULL, factors));
    }
    ZT_TRY(zt_scratch_allocate(&adjoint, &result, NULL));
    ZT_TRY(run(factors, dout, &result, along, !reverse, &adjoint.view));
    if (da) {
        ZT_SCRATCH(y);
        ZT_SCRATCH(terms);
        ZT_TRY(zt_scratch_allocate(&y, &result, NULL));
        ZT_TRY(zt_scratch_allocate(&terms, &result, NULL));
        ZT_TRY(run(a, b, &result, along, reverse, &y.view));
        ZT_TRY(find_link_terms(&adjoint.view, &y.view, along, reverse, &terms.view));
        ZT_TRY(sum_into(&terms.view, da));
    }
    return db ? sum_into(&adjoint.view, db) : ZT_OK;
}
