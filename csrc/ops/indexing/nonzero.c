/* nonzero, whose result's length depends on the data. */
#include <inttypes.h>

#include "core/dtype.h"
#include "core/error.h"
#include "core/op_table.h"
#include "ops/staging.h"

static zt_status stage_mask(zt_scratch *scratch, const zt_view *x, zt_view *mask) {
    zt_spec spec = zt_spec_of(x);
    spec.dtype = ZT_BOOL;
    if (!zt_is_complex(x->dtype))
        return zt_stage_input(scratch, x, &spec, mask);
    ZT_TRY(zt_scratch_allocate(scratch, &spec, NULL));
    *mask = scratch->view;
    zt_view parts[] = {zt_complex_part(x, 0), zt_complex_part(x, 1)};
    return zt_apply(&zt_ops[ZT_OP_logical_or], parts, NULL, mask);
}

static zt_status search(const zt_view *x, zt_nonzero_job *job, int64_t *count) {
    bool is_abstract = x->device == ZT_ABSTRACT;
    *count = is_abstract && zt_flat_length(x) != 0 ? ZT_UNKNOWN : 0;
    if (is_abstract)
        return ZT_STOPPED;
    job->rank = x->rank;
    job->size = zt_view_size(x);
    if (job->size == 0)
        return ZT_OK;
    for (int axis = 0; axis < x->rank; axis++)
        job->shape[axis] = x->shape[axis];
    zt_view mask;
    ZT_SCRATCH(converted);
    ZT_TRY(stage_mask(&converted, x, &mask));
    job->mask = mask.data;
    const zt_backend *backend;
    ZT_TRY(zt_backend_of(x->device, &backend));
    return backend->nonzero(job, count);
}

static zt_status check_operand(const zt_view *x) {
    ZT_TRY(zt_check_input("x", x, x ? x->device : ZT_CPU));
    return x->rank > 0 ? ZT_OK : ZT_FAIL(ZT_ERROR_VALUE, "x has shape (), so no axis to index");
}

zt_status zt_count_nonzero(const zt_view *x, int64_t *count) {
    ZT_TRY(check_operand(x));
    zt_nonzero_job job = {.capacity = -1};
    return search(x, &job, count);
}

/* Stages the outputs from `axis` on, each for as long as its level of the recursion lasts. */
static zt_status write_indices(const zt_view *x, zt_nonzero_job *job, const zt_view *outs,
                               int axis) {
    if (axis == x->rank) {
        int64_t count;
        ZT_TRY(search(x, job, &count));
        if (count != job->capacity)
            return ZT_FAIL(ZT_ERROR_VALUE,
                           "x has %" PRId64 " non-zero elements, but out has length %" PRId64,
                           count, job->capacity);
        return ZT_OK;
    }
    zt_view target;
    ZT_SCRATCH(result);
    ZT_TRY(zt_stage_output(&result, &outs[axis], ZT_INT64, zt_views_meet(&outs[axis], x), &target));
    job->indices[axis] = target.data;
    ZT_TRY(write_indices(x, job, outs, axis + 1));
    return zt_commit_output(&result, &outs[axis]);
}

zt_status zt_nonzero(const zt_view *x, const zt_view *outs) {
    ZT_TRY(check_operand(x));
    ZT_TRY(zt_check_description("out", outs));
    zt_nonzero_job job = {.capacity = zt_view_size(outs)};
    for (int axis = 0; axis < x->rank; axis++)
        ZT_TRY(zt_check_result(&outs[axis], &(zt_spec){ZT_INT64, x->device, 1, {job.capacity}}));
    return write_indices(x, &job, outs, 0);
}
