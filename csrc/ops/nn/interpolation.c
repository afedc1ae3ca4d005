/* Interpolation to new lengths, and its gradient, which is the same kernel transposed. */
#include <math.h>

#include "ops/nn/windows.h"

_Static_assert((int)ZT_INTERPOLATE_LANCZOS == (int)ZT_FILTER_LANCZOS, "a mode is its filter");

static zt_status resample_planes(const void *parameters, const zt_view *arrays) {
    zt_resampling r = *(const zt_resampling *)parameters;
    r.x = arrays[0].data;
    r.y = arrays[1].data;
    return zt_resample(&r);
}

zt_status zt_resample_axes(zt_resampling r, const zt_view *given, const zt_view *made,
                           zt_dtype dtype) {
    if (zt_view_size(given) == 0 || zt_view_size(made) == 0)
        return zt_fill_with_zeros(made);
    if (zt_has_shape(given, made->rank, made->shape))
        return zt_copy(given, made);
    int first = made->rank - r.rank;
    r.dtype = zt_working_dtype(dtype);
    r.planes = zt_size(first, made->shape);
    for (int a = 0; a < r.rank; a++) {
        r.axes[a].old_length = (r.is_transposed ? made : given)->shape[first + a];
        r.axes[a].new_length = (r.is_transposed ? given : made)->shape[first + a];
    }
    return zt_call_host_kernel(
        &(zt_host_call){resample_planes, &r, sizeof r, made->device, .input_count = 1,
                        .arrays = {{given, .dtype = r.dtype}, {made, .dtype = r.dtype}}});
}

static zt_resampling resampling_of(const zt_view *x, const zt_interpolate_options *o,
                                   const zt_spec *result, bool is_transposed) {
    zt_resampling r = {.rank = o->rank,
                       .filter = (zt_filter)o->mode,
                       .aligns_corners = o->align_corners,
                       .is_transposed = is_transposed};
    for (int a = 0, axis = x->rank - o->rank; a < o->rank; a++, axis++) {
        double old = (double)x->shape[axis], new = (double)result->shape[axis];
        if (o->align_corners)
            r.axes[a].step = new > 1 ? (old - 1) / (new - 1) : 0;
        else
            r.axes[a].step = o->scale_factor[a] != 0 ? 1 / o->scale_factor[a] : old / new;
    }
    return r;
}

zt_status zt_interpolate_infer(const zt_view *x, const zt_interpolate_options *o, zt_spec *result) {
    ZT_TRY(zt_check_options(o));
    ZT_TRY(zt_check_spatial_rank(o->rank));
    ZT_TRY(zt_describe_real("x", x, o->rank, result));
    if ((unsigned)o->mode > ZT_INTERPOLATE_LANCZOS)
        return ZT_FAIL(ZT_ERROR_VALUE, "mode has the unknown value %d", (int)o->mode);
    if (o->mode == ZT_INTERPOLATE_LANCZOS && o->align_corners)
        return ZT_FAIL(ZT_ERROR_VALUE, "the Lanczos filter cannot align the corners");
    for (int a = 0, axis = x->rank - o->rank; a < o->rank; a++, axis++) {
        double scale = o->scale_factor[a], scaled = floor((double)x->shape[axis] * scale);
        if (!(scale >= 0 && scaled < 0x1p63))
            return ZT_FAIL(ZT_ERROR_VALUE,
                           "scale_factor is %g, but must be positive and give a length below 2^63",
                           scale);
        result->shape[axis] = scale != 0 ? (int64_t)scaled : o->size[a];
        if (x->shape[axis] == 0 && result->shape[axis] > 0)
            return ZT_FAIL(ZT_ERROR_VALUE, "axis %d of x, of shape %s, is empty and cannot grow",
                           axis, ZT_SHAPE_TEXT(x));
    }
    return zt_check_spec("the result", result);
}

zt_status zt_interpolate(const zt_view *x, const zt_interpolate_options *options,
                         const zt_view *out) {
    zt_spec result;
    ZT_TRY(zt_interpolate_infer(x, options, &result));
    ZT_TRY(zt_check_input("x", x, result.device));
    ZT_TRY(zt_check_result(out, &result));
    return zt_resample_axes(resampling_of(x, options, &result, false), x, out, result.dtype);
}

zt_status zt_interpolate_backward(const zt_view *dout, const zt_interpolate_options *options,
                                  const zt_view *gradient) {
    zt_spec result;
    ZT_TRY(zt_check_own_gradient(gradient));
    ZT_TRY(zt_interpolate_infer(gradient, options, &result));
    ZT_TRY(zt_check_dout(dout, &result));
    ZT_SCRATCH(scalar);
    zt_layout layout;
    zt_view full;
    ZT_TRY(zt_stage_broadcast(&scalar, dout, &result, NULL, &layout, &full));
    return zt_resample_axes(resampling_of(gradient, options, &result, true), &full, gradient,
                            result.dtype);
}
