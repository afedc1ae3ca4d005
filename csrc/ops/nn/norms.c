/* The norms, which differ in how they view x as (samples, groups, channels, positions). */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cpu/fused.h"
#include "ops/host_kernel.h"
#include "ops/nn/positions.h"

typedef struct norm_plan {
    zt_norm_job job;
    zt_spec result, weight, moments;
    /* Whether the kernel is to see the channels first, and each one's elements as a single run. */
    bool swaps_axes;
} norm_plan;

static zt_status normalize_sets(const void *parameters, const zt_view *arrays) {
    zt_norm_job job = *(const zt_norm_job *)parameters;
    job.x = arrays[0].data;
    job.weight = arrays[1].data;
    job.bias = arrays[2].data;
    job.y = arrays[3].data;
    job.mean = arrays[4].data;
    job.variance = arrays[5].data;
    return zt_cpu_normalize(&job);
}

static zt_status differentiate_sets(const void *parameters, const zt_view *arrays) {
    zt_norm_job job = *(const zt_norm_job *)parameters;
    size_t subtotal_bytes = (size_t)(zt_view_size(&arrays[4]) * zt_itemsize(job.dtype));
    job.x = arrays[0].data;
    job.weight = arrays[1].data;
    job.dout = arrays[2].data;
    job.dx = arrays[3].data;
    job.dweight = memset(arrays[4].data, 0, subtotal_bytes);
    job.dbias = memset(arrays[5].data, 0, subtotal_bytes);
    return zt_cpu_normalize(&job);
}

/* Shapes */

static zt_spec some_axes(const zt_spec *spec, int first, int count) {
    zt_spec part = {.dtype = spec->dtype, .device = spec->device, .rank = count};
    memcpy(part.shape, spec->shape + first, (size_t)count * sizeof *part.shape);
    return part;
}

static zt_status plan_last_axes(zt_normalization norm, const zt_view *x, int rank, norm_plan *p) {
    if (rank < 1 || rank >= ZT_MAX_RANK)
        return ZT_FAIL(ZT_ERROR_VALUE, "the rank in the options is %d, but must be from 0 to %d",
                       rank, ZT_MAX_RANK - 1);
    ZT_TRY(zt_describe_real("x", x, rank, &p->result));
    p->moments = some_axes(&p->result, 0, x->rank - rank);
    p->weight = some_axes(&p->result, x->rank - rank, rank);
    p->job.kind = norm == ZT_RMS_NORM  ? ZT_UNIT_RMS
                  : norm == ZT_L2_NORM ? ZT_UNIT_LENGTH
                                       : ZT_STANDARD_SCORE;
    p->job.samples = zt_size(p->moments.rank, p->moments.shape);
    p->job.channels = zt_size(rank, p->weight.shape);
    return ZT_OK;
}

static zt_status plan_channels(zt_normalization norm, const zt_view *x, int64_t groups,
                               norm_plan *p) {
    ZT_TRY(zt_describe_real("x", x, 2, &p->result));
    zt_norm_job *job = &p->job;
    job->samples = x->shape[0];
    job->groups = norm == ZT_GROUP_NORM ? groups : x->shape[1];
    job->positions = zt_size(x->rank - 2, x->shape + 2);
    job->pools_samples = norm == ZT_BATCH_NORM;
    if (norm == ZT_GROUP_NORM && (groups < 0 || x->shape[1] % groups))
        return ZT_FAIL(ZT_ERROR_VALUE,
                       "the channels of x, of shape %s, cannot be split into %" PRId64 " groups",
                       ZT_SHAPE_TEXT(x), groups);
    job->channels = norm == ZT_GROUP_NORM ? x->shape[1] / groups : 1;
    p->weight = some_axes(&p->result, 1, 1);
    p->moments = some_axes(&p->result, job->pools_samples, 2 - job->pools_samples);
    p->moments.shape[p->moments.rank - 1] = job->groups;
    p->swaps_axes = job->pools_samples && job->positions <= ZT_FEW_POSITIONS;
    if (p->swaps_axes) {
        job->positions *= job->samples;
        job->samples = 1;
    }
    return zt_check_spec("the moments", &p->moments);
}

static zt_status plan(zt_normalization norm, const zt_view *x, const zt_norm_options *o,
                      norm_plan *p) {
    ZT_TRY(zt_check_options(o));
    if ((unsigned)norm > ZT_BATCH_NORM)
        return ZT_FAIL(ZT_ERROR_VALUE, "norm has the unknown value %d", (int)norm);
    if (!(o->epsilon >= 0 && isfinite(o->epsilon)))
        return ZT_FAIL(ZT_ERROR_VALUE, "epsilon is %g, but must be finite and not negative",
                       o->epsilon);
    p->job = (zt_norm_job){.epsilon = o->epsilon, .stacks = 1, .groups = 1, .positions = 1};
    p->swaps_axes = false;
    ZT_TRY(norm < ZT_GROUP_NORM ? plan_last_axes(norm, x, o->rank ? o->rank : 1, p)
                                : plan_channels(norm, x, o->groups ? o->groups : 1, p));
    p->job.dtype = zt_working_dtype(p->result.dtype);
    return ZT_OK;
}

/* An array of the shape of x, or NULL, with its axes as the kernel is to see them. */
typedef struct arranged {
    zt_view view;
    zt_layout layout;
} arranged;

static const zt_view *arrange(const norm_plan *p, const zt_view *x, arranged *room) {
    if (!x || !p->swaps_axes)
        return x;
    room->view = zt_editable_view(x, &room->layout);
    for (int axis = 0; axis < 2; axis++) {
        room->layout.shape[axis] = x->shape[!axis];
        room->layout.strides[axis] = x->strides[!axis];
    }
    return &room->view;
}

/* The entries */

zt_status zt_normalize_infer(zt_normalization norm, const zt_view *x,
                             const zt_norm_options *options, zt_spec *result, zt_spec *moments) {
    norm_plan p;
    ZT_TRY(plan(norm, x, options, &p));
    *result = p.result;
    if (moments)
        *moments = p.moments;
    return ZT_OK;
}

zt_status zt_normalize(zt_normalization norm, const zt_view *x, const zt_view *weight,
                       const zt_view *bias, const zt_norm_options *options, const zt_view *out,
                       const zt_view *mean, const zt_view *variance) {
    norm_plan p;
    ZT_TRY(plan(norm, x, options, &p));
    ZT_TRY(zt_check_input("x", x, p.result.device));
    ZT_TRY(zt_check_optional_input("weight", weight, &p.weight));
    ZT_TRY(zt_check_optional_input("bias", bias, &p.weight));
    ZT_TRY(zt_check_result(out, &p.result));
    ZT_TRY(zt_check_optional_result(mean, &p.moments));
    ZT_TRY(zt_check_optional_result(variance, &p.moments));
    if ((mean || variance) && p.job.kind != ZT_STANDARD_SCORE)
        return ZT_FAIL(ZT_ERROR_VALUE, "this norm gives no mean or variance");
    if (zt_view_size(x) == 0) {
        ZT_TRY(mean ? zt_copy(&ZT_REAL((double)NAN), mean) : ZT_OK);
        return variance ? zt_copy(&ZT_REAL((double)NAN), variance) : ZT_OK;
    }
    zt_dtype dtype = p.job.dtype;
    arranged rooms[2];
    return zt_call_host_kernel(
        &(zt_host_call){normalize_sets, &p.job, sizeof p.job, p.result.device, .input_count = 3,
                        .arrays = {{arrange(&p, x, &rooms[0]), .dtype = dtype},
                                   {weight ? weight : &zt_one, .dtype = dtype, .shape = &p.weight},
                                   {bias ? bias : &zt_zero, .dtype = dtype, .shape = &p.weight},
                                   {arrange(&p, out, &rooms[1]), .dtype = dtype},
                                   {mean, .dtype = dtype, .shape = &p.moments},
                                   {variance, .dtype = dtype, .shape = &p.moments}}});
}

zt_status zt_normalize_backward(zt_normalization norm, const zt_view *dout, const zt_view *x,
                                const zt_view *weight, const zt_norm_options *options,
                                const zt_view *dx, const zt_view *dweight, const zt_view *dbias) {
    norm_plan p;
    ZT_TRY(plan(norm, x, options, &p));
    ZT_TRY(zt_check_operand("x", x, dx, p.result.device));
    ZT_TRY(zt_check_optional_input("weight", weight, &p.weight));
    ZT_TRY(zt_check_optional_gradient(dweight, &p.weight));
    ZT_TRY(zt_check_optional_gradient(dbias, &p.weight));
    ZT_TRY(zt_check_dout(dout, &p.result));
    if (zt_view_size(x) == 0) {
        ZT_TRY(zt_fill_with_zeros(dweight));
        return zt_fill_with_zeros(dbias);
    }
    ZT_SCRATCH(scalar);
    zt_layout layout;
    zt_view full;
    ZT_TRY(zt_stage_broadcast(&scalar, dout, &p.result, NULL, &layout, &full));
    zt_spec subtotals = {.rank = p.weight.rank + 1};
    subtotals.shape[0] = (p.job.samples - 1) / zt_norm_block(&p.job) + 1;
    memcpy(subtotals.shape + 1, p.weight.shape, (size_t)p.weight.rank * sizeof *p.weight.shape);
    arranged rooms[3];
    x = arrange(&p, x, &rooms[0]);
    zt_spec own = zt_spec_of(x);
    zt_dtype dtype = p.job.dtype;
    return zt_call_host_kernel(
        &(zt_host_call){differentiate_sets, &p.job, sizeof p.job, p.result.device, .input_count = 3,
                        .arrays = {{x, .dtype = dtype},
                                   {weight ? weight : &zt_one, .dtype = dtype, .shape = &p.weight},
                                   {arrange(&p, &full, &rooms[1]), .dtype = dtype},
                                   {arrange(&p, dx, &rooms[2]), .dtype = dtype, .shape = &own},
                                   {dweight, .dtype = dtype, .shape = &subtotals},
                                   {dbias, .dtype = dtype, .shape = &subtotals}}});
}
