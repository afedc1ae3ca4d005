#include "ops/staging.h"

#include "core/dtype.h"
#include "core/error.h"

zt_status zt_check_result(const zt_view *out, const zt_spec *result) {
    ZT_TRY(zt_check_input("out", out, result->device));
    ZT_TRY(zt_check_output("out", out));
    if (out->dtype != result->dtype)
        return ZT_FAIL(ZT_ERROR_TYPE, "out is %s, but the result is %s", zt_dtype_name(out->dtype),
                       zt_dtype_name(result->dtype));
    return zt_check_has_shape("out", out, result->rank, result->shape);
}

zt_status zt_check_own_gradient(const zt_view *gradient) {
    return zt_check_gradient(gradient, gradient, gradient ? gradient->device : ZT_CPU);
}

zt_status zt_check_operand(const char *name, const zt_view *operand, const zt_view *gradient,
                           zt_device device) {
    ZT_TRY(zt_check_input(name, operand, device));
    if (gradient && !zt_is_inexact(zt_nominal_dtype(operand)))
        return ZT_FAIL(ZT_ERROR_TYPE, "%s, of dtype %s, has no gradient", name,
                       zt_dtype_name(operand->dtype));
    return gradient ? zt_check_gradient(gradient, operand, device) : ZT_OK;
}

static bool is_plain(const zt_view *view, zt_dtype dtype) {
    return view->dtype == dtype && zt_is_native(view) && zt_is_c_ordered(view);
}

zt_status zt_stage_input(zt_scratch *scratch, const zt_view *x, const zt_spec *spec,
                         zt_view *staged) {
    if (is_plain(x, spec->dtype) && zt_has_shape(x, spec->rank, spec->shape)) {
        *staged = *x;
        return ZT_OK;
    }
    ZT_TRY(zt_scratch_allocate(scratch, spec, NULL));
    ZT_TRY(zt_copy(x, &scratch->view));
    *staged = scratch->view;
    return ZT_OK;
}

zt_status zt_stage_output(zt_scratch *scratch, const zt_view *out, zt_dtype dtype, bool apart,
                          zt_view *staged) {
    *staged = *out;
    if (!apart && is_plain(out, dtype))
        return ZT_OK;
    zt_spec spec = zt_spec_of(out);
    spec.dtype = dtype;
    ZT_TRY(zt_scratch_allocate(scratch, &spec, NULL));
    *staged = scratch->view;
    return ZT_OK;
}

zt_status zt_commit_output(const zt_scratch *scratch, const zt_view *out) {
    return scratch->owner ? zt_copy(&scratch->view, out) : ZT_OK;
}

zt_status zt_stage_broadcast(zt_scratch *scratch, const zt_view *x, const zt_spec *spec,
                             const zt_view *out, zt_layout *layout, zt_view *staged) {
    if (x->device != spec->device || (out && zt_views_meet(x, out))) {
        zt_spec own = zt_spec_of(x);
        own.device = spec->device;
        ZT_TRY(zt_scratch_allocate(scratch, &own, x));
        ZT_TRY(zt_copy(x, &scratch->view));
        x = &scratch->view;
    }
    *staged = zt_broadcast_view(x, spec->rank, spec->shape, layout);
    return ZT_OK;
}

zt_status zt_stage_copy(zt_scratch *scratch, const zt_view **x, zt_dtype dtype, zt_device device) {
    zt_spec spec = zt_spec_of(*x);
    spec.dtype = dtype;
    spec.device = device;
    ZT_TRY(zt_scratch_allocate(scratch, &spec, *x));
    ZT_TRY(zt_copy(*x, &scratch->view));
    *x = &scratch->view;
    return ZT_OK;
}
