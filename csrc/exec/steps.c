/* A call of an executable, and the steps in it that go to a back end's drivers. */
#include <string.h>

#include "core/error.h"
#include "cpu/pool.h"
#include "exec/cuda/executable.h"
#include "exec/groups.h"
#include "math/shapes.h"
#include "ops/elementwise/blocked_sum.h"

ZT_DECLARE_ISAS(zt_machine)

const zt_machine_type *zt_find_machine(void) {
    static const zt_machine_type *const machines[ZT_ISA_COUNT] = {ZT_ISA_ENTRIES(zt_machine)};
    return machines[zt_isa_index()];
}

zt_status zt_execute(const zt_executable *executable, char *arena, int64_t *tag) {
    if (executable->cuda)
        return zt_execute_on_cuda(executable, (char **)arena, tag);
    zt_frame frame = {(zt_register *)(arena + executable->registers_offset), (char **)arena, -1,
                      &zt_cpu_backend};
    frame.bases[ZT_BASE_OF_CONSTANTS] = NULL;
    frame.bases[ZT_BASE_OF_ARENA] = arena;
    memcpy(frame.registers, executable->constants,
           (size_t)executable->constant_count * sizeof(zt_register));
    zt_status status = zt_find_machine()->run(executable->instructions, &frame);
    *tag = frame.tag;
    return status;
}

double zt_work_of(const zt_job *job) {
    double size = (double)job->size;
    if (job->kind == ZT_JOB_MAP && job->map.op)
        return size * (job->map.op->cost + (job->map.wrt != 0)) *
               (double)zt_itemsize(job->map.input_dtype) / 4;
    if (job->kind == ZT_JOB_MATMUL)
        return size * (double)job->matmul.rows * (double)job->matmul.inner *
               (double)job->matmul.columns;
    return size * (job->kind == ZT_JOB_MATRIX ? 4 * (double)job->matrix->side : 8);
}

static char *address_of(const zt_job *job, int array, char *const *bases) {
    return zt_address(bases, job->arrays[array].buffer, job->arrays[array].offset);
}

static void restore(zt_plan *plan, const zt_job *job, char *const *bases) {
    zt_restore_plan(plan, job, 0, job->rank, job->arrays, job->count, bases);
}

static zt_status map(const zt_job *job, char *const *bases, const zt_backend *backend) {
    zt_map_job own;
    own.op = job->map.op;
    own.wrt = job->map.wrt;
    own.precision = job->map.precision;
    own.input_dtype = job->map.input_dtype;
    own.output_dtype = job->map.output_dtype;
    own.input_count = job->map.input_count;
    memcpy(own.params, job->map.params, sizeof own.params);
    restore(&own.plan, job, bases);
    return backend->map(&own);
}

static zt_status reduce(const zt_job *job, const zt_producer *producer, char *const *bases) {
    zt_reduce_job own;
    zt_restore_reduction(&own, job, bases);
    return zt_cpu_reduce_produced(&own, producer);
}

static zt_status sum_terms(const zt_job *job, const zt_producer *producer, char *const *bases) {
    zt_view views[2];
    zt_layout layouts[2];
    bool is_summed = false;
    for (int k = 0; k < 2; k++) {
        const zt_access *a = &job->arrays[k];
        for (int loop = 0; loop < job->rank; loop++) {
            layouts[k].shape[loop] = a->strides[loop] ? job->shape[loop] : 1;
            layouts[k].strides[loop] = a->strides[loop];
            is_summed |= !a->strides[loop];
        }
        views[k] = (zt_view){address_of(job, k, bases), a->dtype, job->rank, layouts[k].shape,
                             layouts[k].strides,        0,        ZT_CPU};
    }
    /* The sum was over axes of length 1 alone, which the job does not keep. */
    zt_layout wider;
    if (!is_summed)
        views[0] = zt_insert_axes(&views[0], 1, &wider);
    return zt_sum_terms(&views[0], producer, &views[1]);
}

static zt_status run_reduction(const zt_step *step, char *const *bases) {
    const zt_job *job = step->job;
    bool is_pipeline = job->kind == ZT_JOB_REDUCE;
    zt_group_producer source;
    if (step->group)
        source = zt_producer_of(step->group, bases,
                                address_of(job, is_pipeline ? ZT_ARRAY_X : 0, bases));
    return (is_pipeline ? reduce : sum_terms)(job, step->group ? &source.producer : NULL, bases);
}

static zt_status check_range(const zt_job *job, zt_frame *frame) {
    zt_plan plan;
    zt_range found;
    restore(&plan, job, frame->bases);
    ZT_TRY(zt_cpu_range(&plan, &found));
    if (found.min >= job->range.expected.min && found.max <= job->range.expected.max)
        return ZT_OK;
    frame->tag = job->range.tag;
    return ZT_UNMET;
}

static zt_status iota(const zt_job *job, char *const *bases, const zt_backend *backend) {
    zt_iota_job own;
    own.iota = job->iota;
    restore(&own.plan, job, bases);
    return backend->iota(&own);
}

static zt_status take(const zt_job *job, char *const *bases, const zt_backend *backend) {
    zt_take_job own;
    own.length = job->take.length;
    own.stride = job->take.stride;
    restore(&own.plan, job, bases);
    return backend->take(&own);
}

static zt_status put(const zt_job *job, char *const *bases) {
    int64_t index;
    memcpy(&index, address_of(job, ZT_TAKE_INDICES, bases), sizeof index);
    zt_access arrays[] = {job->arrays[ZT_TAKE_SOURCE], job->arrays[ZT_TAKE_OUT]};
    arrays[1].offset += wrap_index(index, job->take.length) * job->take.stride;
    zt_dtype dtype = arrays[1].dtype;
    return map(&(zt_job){ZT_JOB_MAP, 2, job->rank, arrays, job->shape, job->size,
                         .map = {NULL, 0, dtype, dtype, dtype, .input_count = 1}},
               bases, &zt_cpu_backend);
}

static zt_status segment(const zt_job *job, char *const *bases, const zt_backend *backend) {
    zt_segment_job own = *job->segment;
    own.values.data = address_of(job, ZT_SEGMENT_VALUES, bases);
    own.ids.data = address_of(job, ZT_SEGMENT_IDS, bases);
    own.out = address_of(job, ZT_SEGMENT_OUT, bases);
    return backend->segment(&own);
}

static zt_status matmul(const zt_job *job, char *const *bases, const zt_backend *backend) {
    zt_matmul_job own;
    own.dtype = job->matmul.dtype;
    own.rows = job->matmul.rows;
    own.inner = job->matmul.inner;
    own.columns = job->matmul.columns;
    memcpy(own.steps, job->matmul.steps, sizeof own.steps);
    restore(&own.batch, job, bases);
    return backend->matmul(&own);
}

static zt_status matrix(const zt_job *job, char *const *bases, const zt_backend *backend) {
    zt_matrix_job own = *job->matrix;
    int64_t failure = own.count;
    own.x = address_of(job, ZT_MATRIX_X, bases);
    own.y = address_of(job, ZT_MATRIX_Y, bases);
    own.exponents = (const int64_t *)address_of(job, ZT_MATRIX_EXPONENTS, bases);
    own.out = address_of(job, ZT_MATRIX_OUT, bases);
    own.signs = address_of(job, ZT_MATRIX_SIGNS, bases);
    own.failure = own.failure ? &failure : NULL;
    ZT_TRY(backend->matrix(&own));
    return failure < own.count ? ZT_UNMET : ZT_OK;
}

static zt_status call(const zt_job *job, char *const *bases) {
    zt_view views[ZT_MOST_CALL_ARRAYS];
    int input_count = 0;
    for (int k = 0; k < job->count; k++) {
        views[k] = job->call.views[k];
        views[k].data = address_of(job, k, bases);
        input_count += !job->arrays[k].is_written;
    }
    zt_status status = job->call.callee(job->call.context, views, input_count, job->count);
    return status == ZT_ERROR_MATRIX ? ZT_UNMET : status;
}

zt_status zt_run_job(const zt_job *job, const zt_frame *frame) {
    char *const *bases = frame->bases;
    zt_reduce_job reduction;
    switch (job->kind) {
    case ZT_JOB_MAP:
        return map(job, bases, frame->backend);
    case ZT_JOB_REDUCE:
        zt_restore_reduction(&reduction, job, bases);
        return frame->backend->reduce(&reduction);
    case ZT_JOB_IOTA:
        return iota(job, bases, frame->backend);
    case ZT_JOB_TAKE:
        return take(job, bases, frame->backend);
    case ZT_JOB_SEGMENT:
        return segment(job, bases, frame->backend);
    case ZT_JOB_MATMUL:
        return matmul(job, bases, frame->backend);
    case ZT_JOB_MATRIX:
        return matrix(job, bases, frame->backend);
    default:
        return call(job, bases);
    }
}

zt_status zt_run_step(const zt_step *step, zt_frame *frame) {
    const zt_job *job = step->job;
    char *const *bases = frame->bases;
    if (!job && step->group)
        return zt_run_group(step->group, bases);
    if (!job)
        return zt_is_interrupted() ? ZT_FAIL(ZT_INTERRUPTED, "the call was interrupted") : ZT_OK;
    switch (job->kind) {
    case ZT_JOB_REDUCE:
    case ZT_JOB_SUM_TERMS:
        return run_reduction(step, bases);
    case ZT_JOB_RANGE:
        return check_range(job, frame);
    case ZT_JOB_PUT:
        return put(job, bases);
    default:
        return zt_run_job(job, frame);
    }
}
