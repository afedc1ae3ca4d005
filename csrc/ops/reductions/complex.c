#include "ops/reductions/complex.h"

#include <math.h>

#include "core/error.h"
#include "core/op_table.h"
#include "ops/staging.h"

/* Points `*x` at a copy unless it has this dtype and lies apart from `out`, whose parts are written
 * one after the other. */
static zt_status stage(const zt_view **x, zt_dtype dtype, const zt_view *out, zt_scratch *copy) {
    if ((*x)->dtype == dtype && (*x)->device == out->device && !zt_views_meet(*x, out))
        return ZT_OK;
    return zt_stage_copy(copy, x, dtype, out->device);
}

/* Products. Each step multiplies the neighbours along an axis in pairs, and passes the last of an
 * odd length on. So the order is the same in every layout, each partial product is that of a
 * stretch, and the gradient divides by nothing. */

typedef struct pairing {
    zt_view factors[2], last;
    zt_layout layouts[3];
} pairing;

/* The first of `axes` that is longer than 1, or -1. */
static int axis_to_halve(const zt_view *x, zt_axis_set axes) {
    for (int axis = 0; axis < x->rank; axis++)
        if (axes >> axis & 1 && x->shape[axis] > 1)
            return axis;
    return -1;
}

static void pair_up(const zt_view *view, int axis, pairing *p) {
    int64_t length = view->shape[axis];
    for (int i = 0; i < 2; i++) {
        p->factors[i] = zt_slice(view, axis, i, length / 2, &p->layouts[i]);
        p->layouts[i].strides[axis] *= length > 3 ? 2 : 1;
    }
    p->last = zt_slice(view, axis, length - 1, length % 2, &p->layouts[2]);
}

/* Of what one step leaves of this length: the products, as the first factor, and the last. */
static void cut_products(const zt_view *view, int axis, int64_t length, pairing *p) {
    p->factors[0] = zt_slice(view, axis, 0, length / 2, &p->layouts[0]);
    p->last = zt_slice(view, axis, length / 2, length % 2, &p->layouts[2]);
}

static zt_status halve(const zt_view *x, int axis, zt_scratch *shorter) {
    int64_t length = x->shape[axis];
    zt_spec spec = zt_spec_of(x);
    spec.shape[axis] = length - length / 2;
    ZT_TRY(zt_scratch_allocate(shorter, &spec, x));
    pairing from, to;
    pair_up(x, axis, &from);
    cut_products(&shorter->view, axis, length, &to);
    ZT_TRY(zt_apply(&zt_ops[ZT_OP_multiply], from.factors, NULL, &to.factors[0]));
    return zt_copy(&from.last, &to.last);
}

/* `out` has the rank of x. */
static zt_status product(const zt_view *x, zt_axis_set axes, const zt_view *out) {
    int axis = axis_to_halve(x, axes);
    if (axis < 0)
        return zt_copy(x, out);
    ZT_SCRATCH(shorter);
    ZT_TRY(halve(x, axis, &shorter));
    return product(&shorter.view, axes, out);
}

static zt_status halve_backward(const zt_view *dout, const zt_view *x, int axis,
                                const zt_view *dx) {
    pairing given, pairs, gradients;
    cut_products(dout, axis, x->shape[axis], &given);
    pair_up(x, axis, &pairs);
    pair_up(dx, axis, &gradients);
    ZT_TRY(zt_apply_backward(&zt_ops[ZT_OP_multiply], &given.factors[0], pairs.factors, NULL,
                             (const zt_view *[]){&gradients.factors[0], &gradients.factors[1]}));
    return zt_copy(&given.last, &gradients.last);
}

static zt_status product_backward(const zt_view *dout, const zt_view *x, zt_axis_set axes,
                                  const zt_view *dx) {
    int axis = axis_to_halve(x, axes);
    if (axis < 0)
        return zt_copy(dout, dx);
    ZT_SCRATCH(shorter);
    ZT_SCRATCH(gradient);
    ZT_TRY(halve(x, axis, &shorter));
    ZT_TRY(zt_scratch_allocate(&gradient, &shorter.spec, &shorter.view));
    ZT_TRY(product_backward(dout, &shorter.view, axes, &gradient.view));
    return halve_backward(&gradient.view, x, axis, dx);
}

/* The calls */

static zt_status fill_for_nothing(const zt_reduce_call *call, const zt_view *empty,
                                  const zt_view *out) {
    double re = call->rule->of_nothing, parts[2] = {re, isnan(re) ? re : 0};
    zt_view value = {parts, ZT_COMPLEX128, .device = ZT_CPU};
    if (empty && isnan(re))
        ZT_TRY(zt_copy(empty, &value));
    value.flags = ZT_WEAK;
    return zt_copy(&value, out);
}

zt_status zt_reduce_complex(zt_reduction reduction, const zt_reduce_call *call, const zt_view *x,
                            const zt_reduce_options *options, const zt_view *out) {
    if (call->length == 0)
        return fill_for_nothing(call, options->empty, out);
    ZT_SCRATCH(copy);
    ZT_TRY(stage(&x, out->dtype, out, &copy));
    if (reduction == ZT_REDUCE_PROD) {
        zt_layout layout;
        zt_view result = options->axes.keepdims ? *out : zt_insert_axes(out, call->axes, &layout);
        return product(x, call->axes, &result);
    }
    zt_reduce_options real = {.axes = options->axes, .include_initial = options->include_initial};
    for (int i = 0; i < 2; i++) {
        zt_view part = zt_complex_part(x, i), result = zt_complex_part(out, i);
        ZT_TRY(zt_reduce(reduction, &part, &real, &result));
    }
    return ZT_OK;
}

zt_status zt_reduce_complex_backward(zt_reduction reduction, const zt_reduce_call *call,
                                     const zt_view *dout, const zt_view *x,
                                     const zt_reduce_options *options, const zt_view *dx) {
    zt_dtype dtype = call->result.dtype, part_dtype = zt_part_dtype(dtype);
    zt_reduce_options real = {
        .axes = options->axes, .dtype = &part_dtype, .include_initial = options->include_initial};
    if (!zt_is_complex(x->dtype)) {
        zt_view part = zt_real_part(dout);
        return zt_reduce_backward(reduction, &part, x, &real, dx);
    }
    ZT_SCRATCH(dout_copy);
    ZT_TRY(stage(&dout, dtype, dx, &dout_copy));
    if (reduction == ZT_REDUCE_PROD || reduction == ZT_REDUCE_SUM) {
        zt_layout layouts[2];
        zt_view spread = zt_broadcast_view(dout, call->result.rank, call->result.shape, layouts);
        if (!options->axes.keepdims)
            spread = zt_insert_axes(&spread, call->axes, &layouts[1]);
        if (reduction == ZT_REDUCE_SUM)
            return zt_copy(&spread, dx);
        ZT_SCRATCH(copy);
        ZT_TRY(stage(&x, dtype, dx, &copy));
        return product_backward(&spread, x, call->axes, dx);
    }
    /* These are linear, so any view of x's shape can stand for it. */
    zt_view shape = zt_complex_part(x, 0);
    for (int i = 0; i < 2; i++) {
        zt_view part = zt_complex_part(dout, i), gradient = zt_complex_part(dx, i);
        ZT_TRY(zt_reduce_backward(reduction, &part, &shape, &real, &gradient));
    }
    return ZT_OK;
}
