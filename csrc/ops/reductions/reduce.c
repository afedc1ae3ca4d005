/* Reductions and their gradients, from a call to a device's job. */
#include <math.h>

#include "core/compiler.h"
#include "core/dtype.h"
#include "core/error.h"
#include "ops/device.h"
#include "ops/reductions/complex.h"
#include "ops/staging.h"

/* A pipeline with its arrays, which broadcast to the shape of x. Those left out are NULL. */
typedef struct task {
    zt_pipeline pipeline;
    zt_dtype precision;
    double divisor;
    zt_axis_set axes;
    const zt_view *arrays[ZT_REDUCE_ARRAYS];
} task;

static zt_status launch(const task *t, zt_device device) {
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(device, &backend));
    static const zt_view absent = {.dtype = ZT_BOOL};
    const zt_view *x = t->arrays[ZT_ARRAY_X], *views[ZT_MAX_ARRAYS];
    for (int k = 0; k < ZT_REDUCE_ARRAYS; k++)
        views[k] = t->arrays[k] ? t->arrays[k] : &absent;
    zt_spec kept, reduced;
    for (int axis = 0; axis < x->rank; axis++) {
        kept.shape[axis] = t->axes >> axis & 1 ? 1 : x->shape[axis];
        reduced.shape[axis] = t->axes >> axis & 1 ? x->shape[axis] : 1;
    }

    /* The planner follows the strides of one more view, which is no part of the job. */
    zt_reduce_job job;
    views[ZT_REDUCE_ARRAYS] = x;
    zt_plan_loops(&job.kept, x->rank, kept.shape, views, ZT_MAX_ARRAYS);
    zt_view in_c_order;
    int64_t strides[ZT_MAX_RANK];
    if (t->pipeline == ZT_PIPELINE_ARGMAX || t->pipeline == ZT_PIPELINE_ARGMIN) {
        reduced.dtype = ZT_BOOL;
        reduced.device = device;
        reduced.rank = x->rank;
        in_c_order = zt_dense_view(NULL, &reduced, strides);
        views[ZT_REDUCE_ARRAYS] = &in_c_order;
    }
    zt_plan_loops(&job.reduced, x->rank, reduced.shape, views, ZT_MAX_ARRAYS);
    job.kept.count = job.reduced.count = ZT_REDUCE_ARRAYS;
    job.pipeline = t->pipeline;
    job.precision = t->precision;
    job.divisor = t->divisor;
    job.whole_size = job.kept.size * job.reduced.size;

    return backend->reduce(&job);
}

static unsigned access_of(zt_pipeline pipeline) {
    unsigned access = 0;
    for (const zt_stage *stage = zt_pipelines[pipeline].stages; *stage != ZT_STAGE_none; stage++)
        access |= zt_stages[*stage].access;
    return access;
}

/* Writes through scratch if the output meets an input, or is too narrow to hold an intermediate. */
static zt_status run(task *t) {
    int written = t->arrays[ZT_ARRAY_Y] ? ZT_ARRAY_Y : ZT_ARRAY_PER_ROW;
    const zt_view *out = t->arrays[written];
    bool is_narrow = access_of(t->pipeline) & ZT_READS_Y && out->dtype != t->precision;
    bool meets_an_input = false;
    zt_extent extent = zt_extent_of(out);
    for (int k = 0; k < ZT_REDUCE_ARRAYS; k++)
        if (k != written && t->arrays[k])
            meets_an_input |= zt_extents_meet(extent, zt_extent_of(t->arrays[k]));
    if (!is_narrow && !meets_an_input)
        return launch(t, out->device);

    ZT_SCRATCH(result);
    zt_spec spec = zt_spec_of(out);
    spec.dtype = is_narrow ? t->precision : out->dtype;
    ZT_TRY(zt_scratch_allocate(&result, &spec, out));
    t->arrays[written] = &result.view;
    ZT_TRY(launch(t, out->device));
    return zt_copy(&result.view, out);
}

static zt_status sum_parts_to(const zt_view *x, const zt_view *out) {
    ZT_SCRATCH(copy);
    if (!zt_is_complex(x->dtype) || zt_views_meet(x, out))
        ZT_TRY(zt_stage_copy(&copy, &x, zt_promote(x->dtype, out->dtype), out->device));
    for (int i = 0; i < 2; i++) {
        zt_view part = zt_complex_part(x, i), total = zt_complex_part(out, i);
        ZT_TRY(zt_sum_to(&part, &total));
    }
    return ZT_OK;
}

zt_status zt_sum_to(const zt_view *x, const zt_view *out) {
    ZT_TRY(zt_check_output("out", out));
    ZT_TRY(zt_check_input("x", x, out->device));
    ZT_TRY(zt_check_broadcasts_to("out", out, x->rank, x->shape));
    if (zt_has_shape(out, x->rank, x->shape))
        return zt_copy(x, out);
    if (zt_is_complex(out->dtype))
        return sum_parts_to(x, out);
    if (zt_is_inexact(x->dtype) && zt_kind_of(out->dtype) < zt_kind_of(x->dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "out is %s, which cannot take a sum of %s",
                       zt_dtype_name(out->dtype), zt_dtype_name(x->dtype));
    if (zt_view_size(x) == 0)
        return zt_copy(&zt_zero, out);

    zt_dtype common = zt_is_float(out->dtype) ? zt_promote(x->dtype, out->dtype) : x->dtype;
    task t = {ZT_PIPELINE_SUM, zt_working_dtype(common), 1, 0,
              .arrays = {[ZT_ARRAY_X] = x, [ZT_ARRAY_PER_ROW] = out}};
    for (int axis = 0; axis < x->rank; axis++)
        t.axes |= (zt_axis_set)(zt_broadcast_stride(out, x->rank, axis) == 0) << axis;
    return run(&t);
}

/* What the values and the gradients share */

static double divisor_of(zt_reduction reduction, const zt_reduce_call *call, double correction) {
    if (reduction == ZT_REDUCE_VAR || reduction == ZT_REDUCE_STD)
        return fmax((double)call->length - correction, 0);
    return reduction == ZT_REDUCE_MEAN ? (double)call->length : 1;
}

/* Elements become the result's dtype before they are reduced. Integers that are only added or
 * multiplied need not, since wrapping the result comes to the same. */
static zt_dtype precision_of(const zt_reduce_call *call, const zt_view *x) {
    bool wraps_later =
        zt_is_integer(call->result.dtype) && !zt_is_float(x->dtype) && !call->rule->per_element;
    bool is_index = call->rule->gives == ZT_GIVES_INDEX;
    return zt_working_dtype(wraps_later || is_index ? x->dtype : call->result.dtype);
}

/* The drivers convert to the precision, but a 16-bit float result asks for more rounding, and
 * the truth of a complex number for both its parts. */
static zt_status round_elements(const zt_reduce_call *call, const zt_view **x, zt_scratch *room) {
    zt_dtype dtype = call->result.dtype;
    if ((zt_working_dtype(dtype) != dtype || zt_is_complex((*x)->dtype)) && (*x)->dtype != dtype) {
        ZT_TRY(zt_scratch_copy(room, *x, dtype));
        *x = &room->view;
    }
    return ZT_OK;
}

/* `length` elements along an axis, from `first` on in steps of 1 or -1. */
static zt_view stretch(const zt_view *view, const zt_spec *shape, int axis, int64_t first,
                       int64_t length, int step, zt_layout *layout) {
    zt_view part = zt_broadcast_view(view, shape->rank, shape->shape, layout);
    part.data = (char *)part.data + first * layout->strides[axis];
    layout->shape[axis] = length;
    layout->strides[axis] *= step;
    return part;
}

/* Values */

static zt_status check_out(const zt_view *out, const zt_spec *result) {
    ZT_TRY(zt_check_input("out", out, result->device));
    ZT_TRY(zt_check_output("out", out));
    if (out->dtype != result->dtype)
        return ZT_FAIL(ZT_ERROR_TYPE, "out is %s, and the result is %s", zt_dtype_name(out->dtype),
                       zt_dtype_name(result->dtype));
    return zt_check_has_shape("out", out, result->rank, result->shape);
}

static zt_status fill_for_nothing(const zt_reduction_rule *rule, const zt_view *empty,
                                  const zt_view *out) {
    double real = rule->of_nothing;
    int64_t whole;
    zt_view value = {&real, ZT_FLOAT64, 0, NULL, NULL, 0, ZT_CPU};
    if (empty && isnan(real)) {
        /* Only a weak scalar can fill an array on another device. */
        if (zt_is_integer(out->dtype))
            value = (zt_view){&whole, out->dtype == ZT_UINT64 ? ZT_UINT64 : ZT_INT64, .rank = 0};
        ZT_TRY(zt_copy(empty, &value));
    }
    value.flags = ZT_WEAK;
    return zt_copy(&value, out);
}

static zt_status accumulate(const task *whole, const zt_reduce_call *call, const zt_view *out) {
    int axis = __builtin_ctzll(call->axes);
    int64_t initial = out->shape[axis] - call->length;
    zt_layout layouts[3];
    zt_view sums = stretch(out, &call->result, axis, initial, call->length, 1, &layouts[0]);
    zt_view zeros = stretch(out, &call->result, axis, 0, initial, 1, &layouts[1]);
    zt_view x = zt_broadcast_view(whole->arrays[ZT_ARRAY_X], sums.rank, sums.shape, &layouts[2]);
    task t = *whole;
    t.arrays[ZT_ARRAY_X] = &x;
    t.arrays[ZT_ARRAY_Y] = &sums;
    ZT_TRY(run(&t));
    return initial ? zt_copy(&zt_zero, &zeros) : ZT_OK;
}

zt_status zt_reduce(zt_reduction reduction, const zt_view *x, const zt_reduce_options *options,
                    const zt_view *out) {
    zt_reduce_call call;
    ZT_TRY(zt_check_reduction(&call, reduction, x, options));
    ZT_TRY(zt_check_input("x", x, x->device));
    ZT_TRY(check_out(out, &call.result));
    if (zt_view_size(out) == 0)
        return ZT_OK;
    if (zt_is_complex(out->dtype))
        return zt_reduce_complex(reduction, &call, x, options, out);
    if (call.length == 0)
        return fill_for_nothing(call.rule, options->empty, out);

    ZT_SCRATCH(rounded);
    ZT_TRY(round_elements(&call, &x, &rounded));
    task t = {call.rule->forward, precision_of(&call, x),
              divisor_of(reduction, &call, options->correction), call.axes,
              .arrays = {[ZT_ARRAY_X] = x}};
    if (reduction == ZT_REDUCE_CUMULATIVE_SUM)
        return accumulate(&t, &call, out);
    zt_layout layout;
    bool has_axes = call.rule->per_element || options->axes.keepdims;
    zt_view result = has_axes ? *out : zt_insert_axes(out, call.axes, &layout);
    t.arrays[call.rule->per_element ? ZT_ARRAY_Y : ZT_ARRAY_PER_ROW] = &result;
    return run(&t);
}

/* Gradients */

/* An element is in every sum from its own on, so its gradient accumulates dout backwards. */
static zt_status accumulate_backwards(task t, const zt_reduce_call *call, const zt_view *dout) {
    int axis = __builtin_ctzll(call->axes);
    int64_t length = call->length, last = call->result.shape[axis] - 1;
    zt_spec shape = call->result;
    shape.shape[axis] = length;
    zt_layout layouts[2];
    zt_view x = stretch(dout, &call->result, axis, last, length, -1, &layouts[0]);
    zt_view y = stretch(t.arrays[ZT_ARRAY_Y], &shape, axis, length - 1, length, -1, &layouts[1]);
    t.arrays[ZT_ARRAY_X] = &x;
    t.arrays[ZT_ARRAY_Y] = &y;
    return run(&t);
}

/* Spares the back ends a dout in host memory. */
static zt_status move_to_device(const zt_view **dout, zt_device device, zt_scratch *room) {
    if ((*dout)->device == device)
        return ZT_OK;
    ZT_TRY(zt_scratch_allocate(room, &(zt_spec){.dtype = ZT_FLOAT64, .device = device}, NULL));
    ZT_TRY(zt_copy(*dout, &room->view));
    *dout = &room->view;
    return ZT_OK;
}

zt_status zt_reduce_backward(zt_reduction reduction, const zt_view *dout, const zt_view *x,
                             const zt_reduce_options *options, const zt_view *dx) {
    zt_reduce_call call;
    ZT_TRY(zt_check_reduction(&call, reduction, x, options));
    const zt_reduction_rule *rule = call.rule;
    if (rule->backward == ZT_PIPELINE_NONE || !zt_is_inexact(x->dtype))
        return ZT_FAIL(ZT_ERROR_TYPE, "the %s of an x of %s has no gradient", rule->name,
                       zt_dtype_name(x->dtype));
    ZT_TRY(zt_check_input("x", x, x->device));
    ZT_TRY(zt_check_dout(dout, &call.result));
    ZT_TRY(zt_check_gradient(dx, x, x->device));
    if (zt_view_size(dx) == 0 || !zt_is_inexact(call.result.dtype))
        return zt_copy(&zt_zero, dx);
    if (zt_is_complex(call.result.dtype))
        return zt_reduce_complex_backward(reduction, &call, dout, x, options, dx);

    ZT_SCRATCH(moved);
    ZT_SCRATCH(rounded);
    ZT_TRY(move_to_device(&dout, dx->device, &moved));
    task t = {rule->backward, precision_of(&call, x),
              divisor_of(reduction, &call, options->correction), call.axes,
              .arrays = {[ZT_ARRAY_Y] = dx}};
    if (reduction == ZT_REDUCE_CUMULATIVE_SUM)
        return accumulate_backwards(t, &call, dout);

    zt_layout layouts[2];
    zt_view spread = zt_broadcast_view(dout, call.result.rank, call.result.shape, &layouts[0]);
    if (!rule->per_element && !options->axes.keepdims)
        spread = zt_insert_axes(&spread, call.axes, &layouts[1]);
    if (reduction == ZT_REDUCE_SUM)
        return zt_copy(&spread, dx);
    ZT_TRY(round_elements(&call, &x, &rounded));
    t.arrays[ZT_ARRAY_X] = x;
    t.arrays[rule->per_element ? ZT_ARRAY_DOUT : ZT_ARRAY_PER_ROW] = &spread;
    return run(&t);
}
