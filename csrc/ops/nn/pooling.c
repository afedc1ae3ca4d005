/* The maxima and means of windows, and their gradients. */
#include <math.h>

#include "ops/nn/windows.h"

enum { GIVEN, GIVEN_INDICES, MADE, MADE_INDICES };

static zt_status pool_planes(const void *parameters, const zt_view *arrays) {
    const zt_window_pooling *p = parameters;
    bool is_adjoint = p->kind >= ZT_ADJOINT_OF_MEANS;
    const zt_view *x = &arrays[is_adjoint ? MADE : GIVEN], *y = &arrays[is_adjoint ? GIVEN : MADE];
    zt_pooling_job job = {
        .sweep.images = zt_size(x->rank - p->windows.rank, x->shape),
        .kind = p->kind,
        .dtype = x->dtype,
        .x = x->data,
        .y = y->data,
        .indices = arrays[is_adjoint ? GIVEN_INDICES : MADE_INDICES].data,
        .counts_padding = p->counts_padding,
        .divisor = p->divisor,
    };
    zt_lay_windows(&p->windows, x, y, job.sweep.axes);
    return zt_cpu_pool(&job);
}

zt_status zt_pool_windows(const zt_window_pooling *p, const zt_view *given, const zt_view *made,
                          const zt_view *indices, zt_dtype dtype) {
    bool is_adjoint = p->kind >= ZT_ADJOINT_OF_MEANS;
    if (zt_view_size(made) == 0)
        return ZT_OK;
    if (zt_view_size(given) == 0) {
        bool has_divisor = is_adjoint || p->counts_padding || p->divisor != 0;
        return zt_copy(&ZT_REAL(has_divisor ? 0 : (double)NAN), made);
    }
    dtype = zt_working_dtype(dtype);
    return zt_call_host_kernel(
        &(zt_host_call){pool_planes, p, sizeof *p, made->device, .input_count = MADE,
                        .arrays = {{given, .dtype = dtype},
                                   {is_adjoint ? indices : NULL, .dtype = ZT_INT64},
                                   {made, .dtype = dtype},
                                   {is_adjoint ? NULL : indices, .dtype = ZT_INT64}}});
}

/* Shapes */

static zt_status describe_sliding(const zt_view *x, const zt_pool_options *o, int a,
                                  zt_window_pooling *p, int64_t *count) {
    zt_window_axis *window = &p->windows.axes[a];
    int axis = x->rank - o->rank + a;
    ZT_TRY(zt_read_window_option("size", o->size[a], 0, &window->taps));
    ZT_TRY(zt_read_window_option("stride", o->stride[a], window->taps, &window->stride));
    ZT_TRY(zt_read_window_option("dilation", o->dilation[a], 1, &window->dilation));
    ZT_TRY(zt_read_window_option("padding", o->padding[a], 0, &window->padding));
    if (window->taps == 0 || 2 * window->padding > window->taps)
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "size is %" PRId64 ", but must be positive and at least twice the padding",
                       window->taps);
    if (p->kind == ZT_MEANS && window->dilation > 1)
        return ZT_FAIL(ZT_ERROR_VALUE, "a mean takes no dilation");
    ZT_TRY(zt_count_windows(x, axis, *window, o->ceil_mode, count));
    /* Taps can step over all the inputs only along an axis that has room for a single window. */
    int64_t first_input =
        (window->dilation - window->padding % window->dilation) % window->dilation;
    if (p->kind == ZT_MAXIMA && first_input >= x->shape[axis])
        return ZT_FAIL(ZT_ERROR_VALUE, "a window holds only the padding of x, of shape %s",
                       ZT_SHAPE_TEXT(x));
    return ZT_OK;
}

static zt_status describe_adaptive(const zt_view *x, const zt_pool_options *o, int a,
                                   zt_window_pooling *p, int64_t *count) {
    p->windows.axes[a] = (zt_window_axis){.stride = 1, .dilation = 1};
    *count = o->size[a];
    if (p->kind == ZT_MAXIMA && *count > 0 && x->shape[x->rank - o->rank + a] == 0)
        return ZT_FAIL(ZT_ERROR_VALUE, "x, of shape %s, has empty windows, which have no maximum",
                       ZT_SHAPE_TEXT(x));
    return ZT_OK;
}

static zt_status describe(zt_pooling kind, const zt_view *x, const zt_pool_options *o,
                          zt_window_pooling *p, zt_spec *result) {
    ZT_TRY(zt_check_options(o));
    ZT_TRY(zt_check_spatial_rank(o->rank));
    ZT_TRY(zt_describe_real("x", x, o->rank, result));
    *p = (zt_window_pooling){.windows.rank = o->rank,
                             .kind = kind,
                             .counts_padding = !o->exclude_padding && !o->adaptive,
                             .divisor = o->divisor};
    int64_t *counts = result->shape + x->rank - o->rank;
    for (int a = 0; a < o->rank; a++)
        ZT_TRY((o->adaptive ? describe_adaptive : describe_sliding)(x, o, a, p, &counts[a]));
    return zt_check_spec("the result", result);
}

static zt_spec in_dtype(zt_spec spec, zt_dtype dtype) {
    spec.dtype = dtype;
    return spec;
}

/* The entries */

static zt_status pool(zt_pooling kind, const zt_view *x, const zt_pool_options *options,
                      const zt_view *out, const zt_view *indices) {
    zt_window_pooling p;
    zt_spec result;
    ZT_TRY(describe(kind, x, options, &p, &result));
    ZT_TRY(zt_check_input("x", x, result.device));
    ZT_TRY(zt_check_result(out, &result));
    zt_spec places = in_dtype(result, ZT_INT64);
    ZT_TRY(zt_check_optional_result(indices, &places));
    return zt_pool_windows(&p, x, out, indices, result.dtype);
}

zt_status zt_max_pool_infer(const zt_view *x, const zt_pool_options *options, zt_spec *result) {
    zt_window_pooling p;
    return describe(ZT_MAXIMA, x, options, &p, result);
}

zt_status zt_max_pool(const zt_view *x, const zt_pool_options *options, const zt_view *out,
                      const zt_view *indices) {
    return pool(ZT_MAXIMA, x, options, out, indices);
}

zt_status zt_max_pool_backward(const zt_view *dout, const zt_view *x,
                               const zt_pool_options *options, const zt_view *dx) {
    zt_window_pooling p;
    zt_spec result;
    ZT_TRY(describe(ZT_MAXIMA, x, options, &p, &result));
    ZT_TRY(zt_check_operand("x", x, dx, result.device));
    ZT_TRY(zt_check_dout(dout, &result));
    if (!dx)
        return ZT_OK;
    ZT_SCRATCH(y);
    ZT_SCRATCH(indices);
    zt_spec values = in_dtype(result, zt_working_dtype(result.dtype));
    zt_spec places = in_dtype(result, ZT_INT64);
    ZT_TRY(zt_scratch_allocate(&y, &values, NULL));
    ZT_TRY(zt_scratch_allocate(&indices, &places, NULL));
    ZT_TRY(zt_pool_windows(&p, x, &y.view, &indices.view, result.dtype));
    ZT_TRY(zt_copy(dout, &y.view));
    p.kind = ZT_ADJOINT_OF_MAXIMA;
    return zt_pool_windows(&p, &y.view, dx, &indices.view, result.dtype);
}

zt_status zt_avg_pool_infer(const zt_view *x, const zt_pool_options *options, zt_spec *result) {
    zt_window_pooling p;
    return describe(ZT_MEANS, x, options, &p, result);
}

zt_status zt_avg_pool(const zt_view *x, const zt_pool_options *options, const zt_view *out) {
    return pool(ZT_MEANS, x, options, out, NULL);
}

zt_status zt_avg_pool_backward(const zt_view *dout, const zt_pool_options *options,
                               const zt_view *gradient) {
    zt_window_pooling p;
    zt_spec result;
    ZT_TRY(zt_check_own_gradient(gradient));
    ZT_TRY(describe(ZT_MEANS, gradient, options, &p, &result));
    ZT_TRY(zt_check_dout(dout, &result));
    ZT_SCRATCH(scalar);
    zt_layout layout;
    zt_view full;
    ZT_TRY(zt_stage_broadcast(&scalar, dout, &result, NULL, &layout, &full));
    p.kind = ZT_ADJOINT_OF_MEANS;
    return zt_pool_windows(&p, &full, gradient, NULL, result.dtype);
}
