/* Lowers an elementwise job that fits a tile to one call of its kernel. Whatever is not a run is
 * first copied to one: a constant now, and anything else in each call. */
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

static void copy(zt_lowering *l, const zt_job *job, zt_access from, zt_access to) {
    bool can_load = zt_can_load(l, &from, to.dtype);
    int64_t size = zt_itemsize(to.dtype);
    if (can_load && size >= 4 && zt_is_one_element(job, &from) && zt_is_dense(job, &to)) {
        zt_instruction repeat = {size == 4 ? ZT_DO_REPEAT_4 : ZT_DO_REPEAT_8, (int32_t)job->size,
                                 .stored = zt_load(l, &from, from.offset, to.dtype)};
        zt_add_store(l, repeat, to);
    } else if (can_load && job->size <= MOST_COPIED_SINGLY &&
               !(job->size > 8 && is_run(job, &from, to.dtype) && zt_is_dense(job, &to))) {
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
        own->arrays[0].is_written = false;
        own->arrays[1].is_written = true;
        zt_add_step(l, own);
    }
}

static zt_access run_to_read(zt_lowering *l, const zt_job *job, const zt_access *array) {
    zt_dtype dtype = job->map.input_dtype;
    if (is_run(job, array, dtype))
        return *array;
    if (l->capture->buffers[array->buffer].kind == ZT_BUFFER_CONSTANT)
        return constant_run(l, job, *array, dtype);
    zt_access run = new_run(l, job, (zt_buffer){ZT_BUFFER_TEMPORARY, .dtype = dtype});
    copy(l, job, *array, run);
    return run;
}

void zt_lower_to_kernel_call(zt_lowering *l, const zt_job *job) {
    if (!job->map.op) {
        copy(l, job, job->arrays[0], job->arrays[1]);
        return;
    }
    zt_kernel_call *call = zt_region_take(&l->capture->region, 1,
                                          sizeof *call + (size_t)job->count * sizeof(zt_access));
    call->kernel = zt_find_kernel(job->map.op->id, job->map.precision, job->map.wrt);
    call->params = job->map.params;
    call->length = job->size;
    call->count = job->count;
    zt_dtype dtype = job->map.output_dtype;
    for (int k = 0; k < job->count; k++) {
        const zt_access *a = &job->arrays[k];
        if (k > 0 && a->strides == job->arrays[0].strides)
            call->runs[k] = call->runs[0]; /* it stands in for an operand that is ignored */
        else if (!a->is_written)
            call->runs[k] = run_to_read(l, job, a);
        else if (is_run(job, a, dtype))
            call->runs[k] = *a;
        else
            call->runs[k] = new_run(l, job, (zt_buffer){ZT_BUFFER_TEMPORARY, .dtype = dtype});
        call->runs[k].is_written = a->is_written;
    }
    l->work += zt_work_of(job);
    zt_add_draft(l, (zt_draft){{ZT_DO_KERNEL, .call = call}, call->runs, .count = job->count});
    for (int k = job->map.input_count; k < job->count; k++)
        if (call->runs[k].buffer != job->arrays[k].buffer)
            copy(l, job, call->runs[k], job->arrays[k]);
}
