/* Lowers an elementwise job that fits a tile to one call of its kernel. Whatever is not a run is
 * first copied to one: a constant now, and anything else in each call. */
#include <string.h>

#include "cpu/indeterminate.h"
#include "cpu/tile.h"
#include "exec/lowering.h"

/* Up to this many elements are copied through registers rather than by a driver. */
enum { MOST_COPIED_SINGLY = 24 };

static bool is_run(const zt_job *job, const zt_access *array, zt_dtype dtype) {
    return array->dtype == dtype && zt_is_dense(job, array);
}

/* A dense array of the job's shape in a new buffer. */
static zt_access new_run(zt_lowering *l, const zt_job *job, zt_buffer buffer) {
    zt_access run = {.dtype = buffer.dtype,
                     .strides = ZT_NEW(&l->capture->region, int64_t, job->rank)};
    buffer.bytes = zt_itemsize(buffer.dtype);
    for (int loop = 0; loop < job->rank; buffer.bytes *= job->shape[loop++])
        run.strides[loop] = buffer.bytes;
    run.buffer = zt_add_buffer(l, buffer);
    return run;
}

static zt_access constant_run(zt_lowering *l, const zt_job *job, zt_access from, zt_dtype dtype) {
    char *base = (char *)l->capture->buffers[from.buffer].data;
    char *data = zt_region_take(&l->capture->region, job->size, (size_t)zt_itemsize(dtype));
    zt_plan plan;
    from.buffer = 0;
    zt_restore_plan(&plan, job, 0, job->rank, &from, 1, &base);
    zt_gather(&plan, 0, 0, job->size, data, dtype);
    return new_run(l, job, (zt_buffer){ZT_BUFFER_CONSTANT, dtype, .data = data});
}

static void copy_bytes(int64_t n, void *const *runs, const double *params) {
    memmove(runs[1], runs[0], (size_t)n);
}

static void copy(zt_lowering *l, const zt_job *job, zt_access from, zt_access to) {
    from.is_written = false;
    to.is_written = true;
    bool can_load = zt_can_load(l, &from, to.dtype);
    int64_t size = zt_itemsize(to.dtype);
    if (can_load && size >= 4 && zt_is_one_element(job, &from) && zt_is_dense(job, &to)) {
        zt_instruction repeat = {size == 4 ? ZT_DO_REPEAT_4 : ZT_DO_REPEAT_8, (int32_t)job->size,
                                 .stored = zt_load(l, &from, from.offset, to.dtype)};
        zt_add_store(l, repeat, to);
    } else if (is_run(job, &from, to.dtype) && zt_is_dense(job, &to)) {
        zt_kernel_call *call = ZT_NEW(&l->capture->region, zt_kernel_call, 1);
        *call = (zt_kernel_call){copy_bytes, NULL, job->size * size, 2, {from, to}};
        zt_add_draft(l, (zt_draft){{ZT_DO_KERNEL, .call = call}, call->runs, .count = 2});
    } else if (can_load && job->size <= MOST_COPIED_SINGLY) {
        for (int64_t position = 0; position < job->size; position++)
            zt_store(l, &to, zt_offset_at(job, &to, position),
                     zt_load(l, &from, zt_offset_at(job, &from, position), to.dtype));
        l->usage[to.buffer].is_in_registers = false;
    } else {
        zt_job *own = ZT_NEW(&l->capture->region, zt_job, 1);
        *own = (zt_job){ZT_JOB_MAP,
                        2,
                        job->rank,
                        ZT_NEW(&l->capture->region, zt_access, 2),
                        job->shape,
                        job->size,
                        .map = {NULL, 0, to.dtype, to.dtype, to.dtype, .input_count = 1}};
        own->arrays[0] = from;
        own->arrays[1] = to;
        zt_add_step(l, own);
    }
}

static zt_access run_for(zt_lowering *l, const zt_job *job, const zt_access *array,
                         zt_dtype dtype) {
    if (!array->buffer || is_run(job, array, dtype))
        return *array;
    if (l->capture->buffers[array->buffer].kind == ZT_BUFFER_CONSTANT)
        return constant_run(l, job, *array, dtype);
    zt_access run = new_run(l, job, (zt_buffer){ZT_BUFFER_TEMPORARY, .dtype = dtype});
    if (!array->is_written)
        copy(l, job, *array, run);
    run.is_written = array->is_written;
    return run;
}

void zt_add_kernel_call(zt_lowering *l, zt_kernel_call given, const zt_job *const *walks,
                        const zt_dtype *dtypes) {
    zt_kernel_call *call = ZT_NEW(&l->capture->region, zt_kernel_call, 1);
    *call = given;
    for (int k = 0; k < call->count; k++) {
        const zt_access *a = &walks[k]->arrays[k];
        bool is_dout_again = k > 0 && a->strides == walks[0]->arrays[0].strides;
        call->runs[k] = is_dout_again ? call->runs[0] : run_for(l, walks[k], a, dtypes[k]);
    }
    l->work += zt_work_of(walks[0]);
    zt_add_draft(l, (zt_draft){{ZT_DO_KERNEL, .call = call}, call->runs, .count = call->count});
    for (int k = 0; k < call->count; k++)
        if (call->runs[k].is_written && call->runs[k].buffer != walks[k]->arrays[k].buffer)
            copy(l, walks[k], call->runs[k], walks[k]->arrays[k]);
}

/* Does a job on constants now, and makes its buffer one too. That is mostly a gradient's seed. */
static bool fold(zt_lowering *l, const zt_job *job, zt_kernel *kernel) {
    int count = job->map.input_count;
    zt_access out = job->arrays[count];
    zt_buffer buffer = l->capture->buffers[out.buffer];
    if (job->count > count + 1 || buffer.kind != ZT_BUFFER_TEMPORARY || buffer.is_carried ||
        l->usage[out.buffer].writes > 1 || !is_run(job, &out, job->map.output_dtype) ||
        buffer.bytes != job->size * zt_itemsize(out.dtype))
        return false;
    for (int k = 0; k < count; k++)
        if (l->capture->buffers[job->arrays[k].buffer].kind != ZT_BUFFER_CONSTANT)
            return false;
    void *runs[ZT_MAX_ARRAYS] = {NULL};
    for (int k = 0; k < count; k++) {
        zt_access run = constant_run(l, job, job->arrays[k], job->map.input_dtype);
        runs[k] = (char *)l->capture->buffers[run.buffer].data;
    }
    uint64_t reports = zt_indeterminate_count();
    runs[count] = kernel ? zt_region_take(&l->capture->region, 1, (size_t)buffer.bytes) : runs[0];
    if (kernel)
        kernel(job->size, runs, job->map.params);
    if (zt_indeterminate_count() != reports)
        return false;
    buffer.kind = ZT_BUFFER_CONSTANT;
    buffer.data = runs[count];
    l->capture->buffers[out.buffer] = buffer;
    return true;
}

void zt_lower_to_kernel_call(zt_lowering *l, const zt_job *job) {
    const zt_op *op = job->map.op;
    zt_kernel *kernel = op ? zt_find_kernel(op->id, job->map.precision, job->map.wrt) : NULL;
    if (fold(l, job, kernel))
        return;
    if (!op) {
        copy(l, job, job->arrays[0], job->arrays[1]);
        return;
    }
    zt_dtype dtypes[ZT_MAX_ARRAYS];
    for (int k = 0; k < ZT_MAX_ARRAYS; k++)
        dtypes[k] = k < job->map.input_count ? job->map.input_dtype : job->map.output_dtype;
    zt_add_kernel_call(l, (zt_kernel_call){kernel, job->map.params, job->size, .count = job->count},
                       (const zt_job *[]){job, job, job, job, job}, dtypes);
}
