/* From views of any layout to a task's dense arrays, and from its failure to a sentence. */
#include <stdio.h>
#include <string.h>

#include "api/matrix.h"
#include "core/error.h"

typedef struct staging {
    const zt_task_call *call;
    int batch_rank;
} staging;

static bool is_dense(const zt_view *view, zt_dtype dtype) {
    int64_t stride = zt_itemsize(dtype);
    for (int axis = view->rank - 1; axis >= 0; stride *= view->shape[axis--])
        if (view->shape[axis] != 1 && view->strides[axis] != stride)
            return false;
    return zt_is_plain(view, dtype);
}

/* Gives a dense item, of the last `item_rank` axes, for each of the batch or one for all. */
static zt_status stage_input(const staging *s, const zt_view *view, int item_rank, zt_dtype dtype,
                             zt_scratch *copy, const void **data, int64_t *step) {
    const zt_spec *result = s->call->result;
    int own_rank = view->rank - item_rank;
    bool varies = false;
    for (int axis = 0; axis < own_rank; axis++)
        varies |= zt_broadcast_stride(view, view->rank, axis) != 0;
    zt_layout layout;
    zt_view source = varies ? *view : zt_drop_axes(view, ((zt_axis_set)1 << own_rank) - 1, &layout);

    zt_spec spec;
    spec.dtype = dtype;
    spec.device = result->device;
    spec.rank = varies ? s->batch_rank : 0;
    memcpy(spec.shape, result->shape, (size_t)spec.rank * sizeof *spec.shape);
    *step = varies;
    for (int axis = own_rank; axis < view->rank; axis++)
        *step *= spec.shape[spec.rank++] = view->shape[axis];

    *data = source.data;
    if (is_dense(&source, dtype) && zt_view_size(&source) == zt_size(spec.rank, spec.shape))
        return ZT_OK;
    ZT_TRY(zt_scratch_allocate(copy, &spec, NULL));
    *data = copy->view.data;
    return zt_copy(&source, &copy->view);
}

static bool overlaps_an_input(const zt_task_call *call, const zt_view *out) {
    const zt_view *inputs[] = {call->x, call->y, call->n};
    zt_extent extent = zt_extent_of(out);
    for (int i = 0; i < 3; i++)
        if (inputs[i] && zt_extents_meet(extent, zt_extent_of(inputs[i])))
            return true;
    return false;
}

static zt_status stage_output(const zt_task_call *call, const zt_view *out, zt_dtype dtype,
                              zt_scratch *scratch, void **data) {
    *data = out->data;
    if (is_dense(out, dtype) && zt_has_shape(out, call->result->rank, call->result->shape) &&
        !overlaps_an_input(call, out))
        return ZT_OK;
    zt_spec spec = *call->result;
    spec.dtype = dtype;
    ZT_TRY(zt_scratch_allocate(scratch, &spec, NULL));
    *data = scratch->view.data;
    return ZT_OK;
}

static zt_status deliver(const zt_scratch *scratch, const zt_view *out) {
    if (!scratch->owner)
        return ZT_OK;
    return zt_has_shape(out, scratch->spec.rank, scratch->spec.shape)
               ? zt_copy(&scratch->view, out)
               : zt_sum_to(&scratch->view, out);
}

/* Names the matrix by its place in the batch of x, which may have been broadcast to the job's. */
static zt_status report(const staging *s, const zt_matrix_job *job, int64_t failure) {
    const zt_task_call *call = s->call;
    int rank = call->x->rank - 2;
    int64_t index[ZT_MAX_RANK];
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t length = call->result->shape[axis + s->batch_rank - rank];
        index[axis] = failure % length % call->x->shape[axis];
        failure /= length;
    }
    char text[ZT_SHAPE_TEXT_SIZE], place[ZT_SHAPE_TEXT_SIZE + 32] = "";
    if (rank > 0)
        snprintf(place, sizeof place, " at batch index %s", zt_format_shape(text, rank, index));

    if (!zt_is_float(job->dtype))
        return ZT_FAIL(ZT_ERROR_OVERFLOW, "the powers of %s%s overflow %s; make it floating",
                       call->name, place, zt_dtype_name(job->exact_dtype));
    if (job->task == ZT_TASK_CHOLESKY_LOWER || job->task == ZT_TASK_CHOLESKY_UPPER)
        return ZT_FAIL(ZT_ERROR_MATRIX, "%s is not positive definite%s", call->name, place);
    return ZT_FAIL(ZT_ERROR_MATRIX, "%s is singular%s; singular=\"nan\" gives NaN for it instead",
                   call->name, place);
}

static zt_dtype job_dtype(zt_dtype dtype) {
    if (zt_is_float(dtype))
        return zt_working_dtype(dtype);
    return zt_kind_of(dtype) == ZT_KIND_SIGNED ? ZT_INT64 : ZT_UINT64;
}

zt_status zt_run_task(const zt_task_call *call) {
    const zt_spec *result = call->result;
    if (zt_size(result->rank, result->shape) == 0)
        return zt_view_size(call->out) ? zt_copy(&zt_zero, call->out) : ZT_OK;

    staging s = {call, result->rank - (call->task == ZT_TASK_DETERMINANT ? 0 : 2)};
    zt_matrix_job job = {.task = call->task,
                         .dtype = job_dtype(result->dtype),
                         .exact_dtype = result->dtype,
                         .count = zt_size(s.batch_rank, result->shape),
                         .side = call->x->shape[call->x->rank - 1]};
    job.columns = call->task == ZT_TASK_SOLVE ? result->shape[result->rank - 1] : job.side;

    ZT_SCRATCH(x);
    ZT_SCRATCH(y);
    ZT_SCRATCH(n);
    ZT_SCRATCH(out);
    ZT_SCRATCH(signs);
    ZT_TRY(stage_input(&s, call->x, 2, job.dtype, &x, &job.x, &job.x_step));
    if (call->y) {
        int item_rank = call->task == ZT_TASK_COFACTORS ? 0 : 2;
        ZT_TRY(stage_input(&s, call->y, item_rank, job.dtype, &y, &job.y, &job.y_step));
    }
    if (call->n && call->n->flags & ZT_WEAK) {
        memcpy(&job.exponent, call->n->data, sizeof job.exponent);
    } else if (call->n) {
        const void *exponents;
        int64_t step;
        ZT_TRY(stage_input(&s, call->n, 0, ZT_INT64, &n, &exponents, &step));
        zt_range range = {0, 0};
        if (step)
            job.exponents = exponents;
        else
            ZT_TRY(zt_integer_range(
                &(zt_view){(void *)exponents, ZT_INT64, .device = result->device}, &range));
        job.exponent = range.min;
    }
    ZT_TRY(stage_output(call, call->out, job.dtype, &out, &job.out));
    if (call->signs)
        ZT_TRY(stage_output(call, call->signs, job.dtype, &signs, &job.signs));

    /* Asking for the outcome makes a device wait, so a power that inverts nothing does not. */
    bool is_floating_power = call->n && zt_is_float(job.dtype);
    int64_t failure = job.count;
    if (call->name && (!is_floating_power || job.exponents || job.exponent < 0))
        job.failure = &failure;

    const zt_backend *backend;
    ZT_TRY(zt_backend_of(result->device, &backend));
    ZT_TRY(is_floating_power && job.side > backend->longest_fused_side
               ? zt_compose_power(&job, result->device)
               : backend->matrix(&job));
    if (failure < job.count)
        return report(&s, &job, failure);
    ZT_TRY(deliver(&signs, call->signs));
    return deliver(&out, call->out);
}
