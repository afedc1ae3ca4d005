#include "ops/indexing/indices.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/dtype.h"
#include "core/error.h"

zt_status zt_check_index_dtype(const char *name, const zt_view *indices) {
    ZT_TRY(zt_check_description(name, indices));
    if (!zt_is_integer(zt_nominal_dtype(indices)))
        return ZT_FAIL(ZT_ERROR_TYPE, "%s must be integers, not %s", name,
                       zt_dtype_name(indices->dtype));
    return ZT_OK;
}

static zt_status check_range(const char *name, const zt_view *indices, bool is_unsigned,
                             int64_t length, bool wraps) {
    const char *among = wraps ? "elements along the axis" : "segments";
    if (length == ZT_UNKNOWN)
        return ZT_OK;
    /* This much is clear without the data. */
    if (length == 0)
        return ZT_FAIL(ZT_ERROR_INDEX, "%s is not empty, and so is out of range for 0 %s", name,
                       among);
    int64_t least = wraps && !is_unsigned ? -length : 0;
    zt_range range = {least, length - 1};
    ZT_TRY(zt_integer_range(indices, &range));
    bool too_low = range.min < least;
    if (!too_low && range.max < length)
        return ZT_OK;
    char index[24];
    if (too_low && is_unsigned)
        snprintf(index, sizeof index, "%" PRIu64, (uint64_t)range.min);
    else
        snprintf(index, sizeof index, "%" PRId64, too_low ? range.min : range.max);
    return ZT_FAIL(ZT_ERROR_INDEX, "%s holds %s, which is out of range for %" PRId64 " %s", name,
                   index, length, among);
}

zt_status zt_check_indices(const char *name, const zt_view *indices, zt_device device,
                           int64_t length, bool wraps) {
    ZT_TRY(zt_check_input(name, indices, device));
    if (zt_view_size(indices) == 0)
        return ZT_OK;
    if (indices->flags & ZT_HUGE)
        return ZT_FAIL(ZT_ERROR_INDEX, "%s is %g, which is past the limit of 64 bits", name,
                       *(const double *)indices->data);
    zt_layout layout;
    zt_view distinct = zt_distinct_view(indices, &layout);
    return check_range(name, &distinct, indices->dtype == ZT_UINT64, length, wraps);
}

zt_status zt_stage_indices(zt_scratch *scratch, const char *name, const zt_view *indices,
                           zt_device device, int64_t length, bool wraps, zt_view *staged) {
    ZT_TRY(zt_check_indices(name, indices, device, length, wraps));
    *staged = *indices;
    if (zt_view_size(indices) == 0 ||
        (zt_itemsize(indices->dtype) == sizeof(int64_t) && zt_is_native(indices)))
        return ZT_OK;
    zt_layout layout;
    zt_view distinct = zt_distinct_view(indices, &layout);
    zt_spec spec = zt_spec_of(&distinct);
    spec.dtype = ZT_INT64;
    spec.device = device;
    ZT_TRY(zt_scratch_allocate(scratch, &spec, &distinct));
    ZT_TRY(zt_copy(&distinct, &scratch->view));
    *staged = scratch->view;
    return ZT_OK;
}

zt_status zt_take_strided(const zt_view *source, const zt_view *indices, int64_t length,
                          int64_t stride, const zt_view *out) {
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(out->device, &backend));
    zt_take_job job;
    job.length = length;
    job.stride = stride;
    zt_plan_loops(&job.plan, out->rank, out->shape, (const zt_view *[]){source, indices, out}, 3);
    return backend->take(&job);
}

/* Integers of either sign wrap alike, so uint64 can be read as int64 without conversion. */
static zt_dtype signed_alike(zt_dtype dtype) {
    return dtype == ZT_UINT64 ? ZT_INT64 : dtype;
}

/* `x` where it lies, unless no strides give it the job's three axes or it is on another device. */
static zt_status stage_segment_input(zt_scratch *scratch, const zt_view *x, zt_spec spec,
                                     const zt_segment_job *job, zt_segment_input *input) {
    const int64_t shape[] = {job->outer, job->count, job->inner};
    zt_layout spread_layout, layout;
    zt_view spread, cube;
    ZT_TRY(zt_stage_broadcast(scratch, x, &spec, NULL, &spread_layout, &spread));
    if (!zt_restride(&spread, 3, shape, &layout, &cube)) {
        spec.dtype = x->dtype;
        ZT_TRY(zt_stage_input(scratch, x, &spec, &spread));
        zt_restride(&spread, 3, shape, &layout, &cube);
    }
    *input = (zt_segment_input){cube.data, cube.dtype, cube.flags & ZT_SWAPPED, {0}};
    for (int axis = 0; axis < 3; axis++)
        input->strides[axis] = zt_broadcast_stride(&cube, 3, axis);
    return ZT_OK;
}

/* Complex numbers are summed a part at a time. */
static zt_status run_on_parts(const zt_segment_job *job, const zt_view *values, const zt_view *ids,
                              zt_spec spec, const zt_view *out) {
    ZT_SCRATCH(result);
    zt_view target;
    bool overlaps = zt_views_meet(out, values) || zt_views_meet(out, ids);
    ZT_TRY(zt_stage_output(&result, out, out->dtype, overlaps, &target));
    spec.dtype = zt_part_dtype(spec.dtype);
    for (int i = 0; i < 2; i++) {
        zt_segment_job own = *job;
        if (job->empty)
            own.empty = (const char *)job->empty + i * zt_itemsize(spec.dtype);
        zt_view part = zt_complex_part(values, i), total = zt_complex_part(&target, i);
        ZT_TRY(zt_run_segments(&own, &part, ids, &spec, &total));
    }
    return zt_commit_output(&result, out);
}

zt_status zt_run_segments(zt_segment_job *job, const zt_view *values, const zt_view *ids,
                          const zt_spec *spec, const zt_view *out) {
    if (zt_is_complex(spec->dtype))
        return run_on_parts(job, values, ids, *spec, out);
    ZT_SCRATCH(staged_ids);
    ZT_SCRATCH(staged_values);
    ZT_SCRATCH(result);
    ZT_TRY(stage_segment_input(&staged_ids, ids, *spec, job, &job->ids));
    ZT_TRY(stage_segment_input(&staged_values, values, *spec, job, &job->values));
    zt_view target;
    bool overlaps = zt_views_meet(out, values) || zt_views_meet(out, ids);
    ZT_TRY(zt_stage_output(&result, out, spec->dtype, overlaps, &target));
    job->out = target.data;
    job->ids.dtype = signed_alike(job->ids.dtype);
    job->dtype = job->op == ZT_SEGMENT_SUM ? signed_alike(spec->dtype) : spec->dtype;
    if (job->values.dtype == spec->dtype)
        job->values.dtype = job->dtype;
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(out->device, &backend));
    ZT_TRY(backend->segment(job));
    return zt_commit_output(&result, out);
}
