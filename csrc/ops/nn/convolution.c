/* Convolution, its transpose and their gradients, each of which is one role of the same kernel. */
#include "ops/nn/windows.h"

enum { FIRST_FACTOR, SECOND_FACTOR, BIAS, RESULT };

/* By the role of the result, those of the two factors. */
static const zt_convolution_array factors[][2] = {
    {ZT_WEIGHT, ZT_OUTPUT}, {ZT_INPUT, ZT_OUTPUT}, {ZT_INPUT, ZT_WEIGHT}};

static zt_status convolve_stack(const void *parameters, const zt_view *arrays) {
    const zt_convolving *c = parameters;
    const zt_view *views[3];
    views[factors[c->result][0]] = &arrays[FIRST_FACTOR];
    views[factors[c->result][1]] = &arrays[SECOND_FACTOR];
    views[c->result] = &arrays[RESULT];
    int stack_rank = arrays->rank - 2 - c->windows.rank;
    zt_convolution_job job = {
        .dtype = arrays->dtype,
        .images = views[ZT_INPUT]->shape[stack_rank],
        .groups = c->groups,
        .channels = views[ZT_WEIGHT]->shape[stack_rank + 1],
        .filters = views[ZT_WEIGHT]->shape[stack_rank] / c->groups,
        .result = c->result,
        .bias = arrays[BIAS].data,
    };
    zt_lay_windows(&c->windows, views[ZT_INPUT], views[ZT_OUTPUT], job.axes);
    int64_t count = zt_size(stack_rank, arrays->shape), itemsize = zt_itemsize(job.dtype);
    int64_t bias_bytes = arrays[RESULT].shape[stack_rank + 1] * itemsize;
    double work = (double)zt_view_size(views[ZT_OUTPUT]) * (double)job.channels *
                      (double)ZT_VOLUME(job.axes, taps) +
                  (double)zt_view_size(views[ZT_INPUT]);
    for (int64_t i = 0; i < count; i++) {
        if (work >= ZT_LONG_WORK && zt_is_interrupted())
            return ZT_FAIL(ZT_INTERRUPTED, "the op was interrupted");
        for (int k = 0; k < 3; k++)
            job.arrays[k] = (char *)views[k]->data + zt_view_size(views[k]) / count * i * itemsize;
        ZT_TRY(zt_cpu_convolve(&job));
        job.bias = job.bias ? (const char *)job.bias + bias_bytes : NULL;
    }
    return ZT_OK;
}

zt_status zt_convolve_windows(const zt_convolving *c, const zt_view *const *arrays,
                              const zt_view *bias, zt_dtype dtype) {
    const zt_view *a = arrays[factors[c->result][0]], *b = arrays[factors[c->result][1]];
    const zt_view *out = arrays[c->result];
    if (zt_view_size(out) == 0)
        return ZT_OK;
    if (zt_view_size(a) == 0 || zt_view_size(b) == 0) {
        if (!bias)
            return zt_fill_with_zeros(out);
        zt_axis_set spatial = (((zt_axis_set)1 << c->windows.rank) - 1) << (bias->rank + 1);
        zt_layout layout;
        zt_view terms = zt_insert_axes(bias, spatial | (zt_axis_set)1 << (bias->rank - 1), &layout);
        return zt_copy(&terms, out);
    }
    dtype = zt_working_dtype(dtype);
    return zt_call_host_kernel(&(zt_host_call){convolve_stack, c, sizeof *c, out->device,
                                               .input_count = RESULT,
                                               .arrays = {{a, .dtype = dtype},
                                                          {b, .dtype = dtype},
                                                          {bias, .dtype = dtype},
                                                          {out, .dtype = dtype}}});
}

/* Shapes */

static zt_status lengthen(const zt_view *x, int axis, zt_window_axis window, int64_t extra,
                          int64_t *length) {
    if (extra >= window.stride && extra >= window.dilation)
        return ZT_FAIL(
            ZT_ERROR_VALUE,
            "output_padding is %" PRId64 ", but must be below the stride or the dilation", extra);
    int64_t rest = zt_span_of(window) + extra - 2 * window.padding;
    if (__builtin_mul_overflow(x->shape[axis] - 1, window.stride, length) ||
        __builtin_add_overflow(*length, rest, length) || *length < 0)
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "axis %d of x, of shape %s, would get a negative length or one past 2^63",
                       axis, ZT_SHAPE_TEXT(x));
    return ZT_OK;
}

static zt_status describe_axis(const zt_view *x, const zt_view *weight, const zt_conv_options *o,
                               int a, zt_window_axis *window, int64_t *length) {
    int64_t extra;
    *window = (zt_window_axis){.taps = weight->shape[a + 2]};
    if (window->taps < 1 || window->taps > INT32_MAX)
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "weight has shape %s, but a window must have from 1 to 2^31 - 1 taps",
                       ZT_SHAPE_TEXT(weight));
    ZT_TRY(zt_read_window_option("stride", o->stride[a], 1, &window->stride));
    ZT_TRY(zt_read_window_option("dilation", o->dilation[a], 1, &window->dilation));
    ZT_TRY(zt_read_window_option("padding", o->padding[a], 0, &window->padding));
    ZT_TRY(zt_read_window_option("output_padding", o->output_padding[a], 0, &extra));
    if (o->same_padding && (o->transposed || window->stride > 1 || window->padding))
        return ZT_FAIL(ZT_ERROR_VALUE, "same_padding takes no stride, padding or transposition");
    if (o->transposed)
        return lengthen(x, a + 2, *window, extra, length);
    if (extra)
        return ZT_FAIL(ZT_ERROR_VALUE, "only a transposed convolution takes output_padding");
    if (!o->same_padding)
        return zt_count_windows(x, a + 2, *window, false, length);
    window->padding = (zt_span_of(*window) - 1) / 2;
    *length = x->shape[a + 2];
    return ZT_OK;
}

/* `c` gets the role of the result. */
static zt_status describe(const zt_view *x, const zt_view *weight, const zt_conv_options *options,
                          zt_convolving *c, zt_spec *result) {
    const zt_conv_options *o = options ? options : &(const zt_conv_options){.groups = 0};
    ZT_TRY(zt_describe_real("x", x, 3, result));
    ZT_TRY(zt_describe_another("weight", weight, 3, &result->dtype));
    if (x->rank != weight->rank || x->rank > 2 + ZT_MAX_SPATIAL_RANK)
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "x has shape %s and weight has shape %s, but they must have one rank, of 3 "
                       "to 5",
                       ZT_SHAPE_TEXT(x), ZT_SHAPE_TEXT(weight));
    *c = (zt_convolving){.windows.rank = x->rank - 2,
                         .result = o->transposed ? ZT_INPUT : ZT_OUTPUT};
    ZT_TRY(zt_read_window_option("groups", o->groups, 1, &c->groups));
    int64_t widths[] = {weight->shape[0], 0};
    if (widths[0] % c->groups || __builtin_mul_overflow(weight->shape[1], c->groups, &widths[1]) ||
        x->shape[1] != widths[!o->transposed])
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "x has shape %s, whose channels do not suit a weight of shape %s in %" PRId64
                       " groups",
                       ZT_SHAPE_TEXT(x), ZT_SHAPE_TEXT(weight), c->groups);
    result->shape[1] = widths[o->transposed];
    for (int a = 0; a < c->windows.rank; a++)
        ZT_TRY(describe_axis(x, weight, o, a, &c->windows.axes[a], &result->shape[a + 2]));
    return zt_check_spec("the result", result);
}

static zt_spec bias_of(const zt_spec *result) {
    return (zt_spec){result->dtype, result->device, 1, {result->shape[1]}};
}

/* The entries */

zt_status zt_conv_infer(const zt_view *x, const zt_view *weight, const zt_conv_options *options,
                        zt_spec *result) {
    zt_convolving c;
    return describe(x, weight, options, &c, result);
}

zt_status zt_conv(const zt_view *x, const zt_view *weight, const zt_view *bias,
                  const zt_conv_options *options, const zt_view *out) {
    zt_convolving c;
    zt_spec result;
    ZT_TRY(describe(x, weight, options, &c, &result));
    zt_spec channels = bias_of(&result);
    ZT_TRY(zt_check_input("x", x, result.device));
    ZT_TRY(zt_check_input("weight", weight, result.device));
    ZT_TRY(zt_check_optional_input("bias", bias, &channels));
    ZT_TRY(zt_check_result(out, &result));
    const zt_view *arrays[] = {x, weight, x};
    arrays[c.result] = out;
    return zt_convolve_windows(&c, arrays, bias, result.dtype);
}

/* Points `*input` at a copy if one gradient would overwrite it before the next has read it. */
static zt_status keep_from(const zt_view *dx, const zt_view *dweight, const zt_view **input,
                           zt_scratch *copy) {
    if ((dx && zt_views_meet(dx, *input)) || (dweight && zt_views_meet(dweight, *input)))
        return zt_stage_copy(copy, input, (*input)->dtype, (*input)->device);
    return ZT_OK;
}

zt_status zt_conv_backward(const zt_view *dout, const zt_view *x, const zt_view *weight,
                           const zt_conv_options *options, const zt_view *dx,
                           const zt_view *dweight, const zt_view *dbias) {
    zt_convolving c;
    zt_spec result;
    ZT_TRY(describe(x, weight, options, &c, &result));
    zt_spec channels = bias_of(&result);
    ZT_TRY(zt_check_operand("x", x, dx, result.device));
    ZT_TRY(zt_check_operand("weight", weight, dweight, result.device));
    ZT_TRY(zt_check_optional_gradient(dbias, &channels));
    ZT_TRY(zt_check_dout(dout, &result));

    ZT_SCRATCH(dense);
    ZT_SCRATCH(kept_dout);
    ZT_SCRATCH(kept_x);
    zt_view full;
    result.dtype = zt_working_dtype(result.dtype);
    ZT_TRY(zt_stage_input(&dense, dout, &result, &full));
    dout = &full;
    ZT_TRY(keep_from(dx, dweight, &dout, &kept_dout));
    ZT_TRY(keep_from(dweight ? dx : NULL, NULL, &x, &kept_x));

    zt_convolution_array own = c.result == ZT_OUTPUT ? ZT_INPUT : ZT_OUTPUT;
    const zt_view *arrays[] = {dout, weight, dout};
    if (dx) {
        arrays[c.result = own] = dx;
        ZT_TRY(zt_convolve_windows(&c, arrays, NULL, result.dtype));
    }
    if (dweight) {
        arrays[own] = x;
        arrays[c.result = ZT_WEIGHT] = dweight;
        ZT_TRY(zt_convolve_windows(&c, arrays, NULL, result.dtype));
    }
    if (!dbias)
        return ZT_OK;
    zt_layout layout;
    zt_view sums = zt_insert_axes(dbias, (((zt_axis_set)1 << c.windows.rank) - 1) << 1, &layout);
    return zt_sum_to(dout, &sums);
}
