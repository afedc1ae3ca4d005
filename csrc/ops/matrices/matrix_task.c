/* From views of any layout to a task's dense arrays, and from its failure to a sentence. */
#include <stdio.h>
#include <string.h>

#include "core/error.h"
#include "ops/matrices/matrix.h"

zt_status zt_read_exponent(const int64_t *address, zt_device device, int64_t *exponent) {
    zt_range range = ZT_NO_EXPECTATION;
    ZT_TRY(zt_integer_range(&(zt_view){(void *)address, ZT_INT64, .device = device}, &range));
    *exponent = range.min;
    return ZT_OK;
}

typedef struct staging {
    const zt_task_call *call;
    int batch_rank;
} staging;

/* Gives a dense item, of the last `item_rank` axes, for each of the batch or one for all. */
static zt_status stage_input(const staging *s, const zt_view *view, int item_rank, zt_dtype dtype,
                             zt_scratch *copy, const void **data, int64_t *step) {
    const zt_spec *result = s->call->result;
    int own_rank = view->rank - item_rank;
    bool varies = false;
    for (int axis = 0; axis < own_rank; axis++)
        varies |= zt_broadcast_stride(view, view->rank, axis) != 0;
    zt_layout layouts[2];
    zt_view source =
        varies ? *view : zt_drop_axes(view, ((zt_axis_set)1 << own_rank) - 1, &layouts[0]);

    zt_spec spec;
    spec.dtype = dtype;
    spec.device = result->device;
    spec.rank = varies ? s->batch_rank : 0;
    memcpy(spec.shape, result->shape, (size_t)spec.rank * sizeof *spec.shape);
    *step = varies;
    for (int axis = own_rank; axis < view->rank; axis++)
        *step *= spec.shape[spec.rank++] = view->shape[axis];

    /* Axes of length 1 that the batch has in front of the operand's own need no copy. */
    if (zt_view_size(&source) == zt_size(spec.rank, spec.shape))
        source = zt_broadcast_view(&source, spec.rank, spec.shape, &layouts[1]);
    zt_view staged;
    ZT_TRY(zt_stage_input(copy, &source, &spec, &staged));
    *data = staged.data;
    return ZT_OK;
}

static zt_status stage_exponents(const staging *s, zt_scratch *copy, zt_matrix_job *job) {
    const void *exponents;
    int64_t step;
    ZT_TRY(stage_input(s, s->call->n, 0, ZT_INT64, copy, &exponents, &step));
    job->exponents = step ? exponents : NULL;
    return step ? ZT_OK : zt_read_exponent(exponents, s->call->result->device, &job->exponent);
}

static bool overlaps_an_input(const zt_task_call *call, const zt_view *out) {
    const zt_view *inputs[] = {call->x, call->y, call->n};
    for (int i = 0; i < 3; i++)
        if (inputs[i] && zt_views_meet(out, inputs[i]))
            return true;
    return false;
}

static zt_status stage_output(const zt_task_call *call, const zt_view *out, zt_dtype dtype,
                              zt_scratch *scratch, void **data) {
    const zt_spec *result = call->result;
    bool apart = !zt_has_shape(out, result->rank, result->shape) || overlaps_an_input(call, out);
    zt_view whole = *out, staged;
    whole.rank = result->rank;
    whole.shape = result->shape;
    ZT_TRY(zt_stage_output(scratch, &whole, dtype, apart, &staged));
    *data = staged.data;
    return ZT_OK;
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
    if (call->is_triangular)
        return ZT_FAIL(ZT_ERROR_MATRIX, "%s is singular%s: its diagonal has a zero", call->name,
                       place);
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
    job.columns = call->task == ZT_TASK_DETERMINANT ? job.side : result->shape[result->rank - 1];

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
        ZT_TRY(stage_exponents(&s, &n, &job));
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
    ZT_TRY(zt_commit_output(&signs, call->signs));
    return out.owner ? zt_sum_to(&out.view, call->out) : ZT_OK;
}
