#include "exec/capture.h"

#include <string.h>

#include "core/compiler.h"
#include "core/error.h"
#include "core/view.h"
#include "cpu/backend.h"
#include "cpu/matrix.h"

_Thread_local zt_capture *zt_current_capture;

/* Buffers. An address has its top bit set, then the buffer's index, then a signed offset. */

enum { OFFSET_BITS = 38, INDEX_BITS = 63 - OFFSET_BITS };
#define MIDDLE ((int64_t)1 << (OFFSET_BITS - 1))

static zt_status needs_data(void) {
    return ZT_FAIL(ZT_ERROR_DEVICE, "the op needs data, and cannot be prepared");
}

static zt_status add_buffer(zt_buffer buffer, void **address) {
    zt_capture *c = zt_current_capture;
    zt_buffer *all = zt_region_extend(&c->region, c->buffers, c->buffer_count, sizeof *all);
    if (!all || c->buffer_count >> INDEX_BITS || buffer.bytes >= MIDDLE)
        return zt_no_memory_to_prepare();
    c->buffers = all;
    c->buffer_count += c->buffer_count == 0; /* for ZT_BUFFER_NONE */
    buffer.depth = c->depth;
    all[c->buffer_count] = buffer;
    *address = (void *)((uintptr_t)1 << 63 | (uintptr_t)c->buffer_count++ << OFFSET_BITS | MIDDLE);
    return ZT_OK;
}

zt_access zt_locate(const void *address) {
    uintptr_t bits = (uintptr_t)address;
    if (!(bits >> 63))
        return (zt_access){0};
    return (zt_access){.buffer = (int32_t)(bits << 1 >> (OFFSET_BITS + 1)),
                       .offset = (int64_t)(bits % (2 * MIDDLE)) - MIDDLE};
}

zt_status zt_capture_argument(zt_dtype dtype, void **address) {
    int32_t position = zt_current_capture->argument_count++;
    return add_buffer((zt_buffer){ZT_BUFFER_ARGUMENT, dtype, .position = position}, address);
}

zt_status zt_capture_constant(const void *data, size_t bytes, zt_dtype dtype, void **address) {
    if (bytes > 0) {
        void *copy = zt_region_take(&zt_current_capture->region, 1, bytes);
        if (!copy)
            return zt_no_memory_to_prepare();
        data = memcpy(copy, data, bytes);
    }
    return add_buffer((zt_buffer){ZT_BUFFER_CONSTANT, dtype, .data = data, .high = (int64_t)bytes},
                      address);
}

void zt_capture_extent(const zt_view *view, bool is_on_device) {
    zt_buffer *buffer = &zt_current_capture->buffers[zt_locate(view->data).buffer];
    zt_extent extent = zt_extent_of(view);
    bool is_empty = zt_view_size(view) == 0;
    buffer->low = is_empty ? 0 : (int64_t)(extent.low - (uintptr_t)view->data);
    buffer->high = is_empty ? 0 : (int64_t)(extent.high - (uintptr_t)view->data);
    buffer->is_on_device = is_on_device;
}

void zt_capture_result(int32_t buffer) {
    zt_capture *c = zt_current_capture;
    c->buffers[buffer].kind = ZT_BUFFER_RESULT;
    c->buffers[buffer].position = c->result_count++;
}

static zt_status allocate(size_t bytes, void **address) {
    return add_buffer((zt_buffer){ZT_BUFFER_TEMPORARY, .bytes = (int64_t)bytes}, address);
}

static void release(void *address) {}

/* Jobs */

/* A job whose shape and arrays are still to be filled in, or NULL. */
static zt_job *add_job(zt_job_kind kind, int rank, int count) {
    zt_capture *c = zt_current_capture;
    zt_job **all = zt_region_extend(&c->region, c->jobs, c->job_count, sizeof(zt_job *));
    zt_job *job = all ? ZT_NEW(&c->region, zt_job, 1) : NULL;
    zt_access *arrays = job ? ZT_NEW(&c->region, zt_access, count) : NULL;
    int64_t *numbers = arrays ? ZT_NEW(&c->region, int64_t, (int64_t)rank *(count + 1)) : NULL;
    if (!numbers)
        return NULL;
    *job = (zt_job){kind, count, rank, arrays, numbers, .size = 1};
    for (int k = 0; k < count; k++)
        arrays[k].strides = numbers + (ptrdiff_t)rank * (k + 1);
    c->jobs = all;
    return all[c->job_count++] = job;
}

/* Any address of the host's is that of a weak scalar. */
static zt_status set_array(zt_job *job, int k, const void *address, zt_dtype dtype,
                           bool is_written) {
    zt_capture *c = zt_current_capture;
    void *own = (void *)address;
    if (address && !zt_locate(address).buffer)
        ZT_TRY(zt_capture_constant(address, (size_t)zt_itemsize(dtype), dtype, &own));
    zt_access place = zt_locate(own);
    job->arrays[k] =
        (zt_access){place.buffer, dtype, place.offset, job->arrays[k].strides, is_written};
    if (address && is_written) {
        zt_buffer *buffer = &c->buffers[place.buffer];
        if (buffer->kind < ZT_BUFFER_RESULT)
            return ZT_FAIL(ZT_ERROR_VALUE, "an argument or a constant cannot be written to");
        buffer->dtype = dtype;
        buffer->is_carried |= buffer->depth < c->depth;
    }
    return ZT_OK;
}

static void set_loops(zt_job *job, int first_loop, const zt_plan *plan) {
    job->size *= plan->size;
    for (int loop = 0; loop < plan->rank; loop++) {
        job->shape[first_loop + loop] = plan->shape[loop];
        for (int k = 0; k < job->count; k++)
            job->arrays[k].strides[first_loop + loop] = plan->arrays[k].strides[loop];
    }
}

/* A job over one plan, of whose arrays those from `first_written` on are outputs. */
static zt_status add_planned(zt_job_kind kind, const zt_plan *plan, int first_written,
                             zt_job **job) {
    if (!(*job = add_job(kind, plan->rank, plan->count)))
        return zt_no_memory_to_prepare();
    set_loops(*job, 0, plan);
    for (int k = 0; k < plan->count; k++)
        ZT_TRY(set_array(*job, k, plan->arrays[k].data, plan->arrays[k].dtype, k >= first_written));
    return ZT_OK;
}

static zt_status map(const zt_map_job *given) {
    zt_job *job;
    ZT_TRY(add_planned(ZT_JOB_MAP, &given->plan, given->input_count, &job));
    job->map.op = given->op;
    job->map.wrt = given->wrt;
    job->map.precision = given->precision;
    job->map.input_dtype = given->input_dtype;
    job->map.output_dtype = given->output_dtype;
    job->map.input_count = given->input_count;
    if (given->op)
        memcpy(job->map.params, given->params, (size_t)given->op->param_count * sizeof(double));
    return ZT_OK;
}

static zt_status check_range(const zt_plan *plan, const zt_range *range, int64_t tag) {
    zt_job *job;
    ZT_TRY(add_planned(ZT_JOB_RANGE, plan, 1, &job));
    job->range.expected = *range;
    job->range.tag = tag;
    return ZT_OK;
}

static zt_status range(const zt_plan *plan, zt_range *found) {
    zt_access place = zt_locate(plan->arrays[0].data);
    const zt_buffer *buffer = &zt_current_capture->buffers[place.buffer];
    if (buffer->kind != ZT_BUFFER_CONSTANT)
        return found->min <= found->max ? check_range(plan, found, -1) : needs_data();
    zt_plan on_host = *plan;
    on_host.arrays[0].data = (char *)buffer->data + place.offset;
    return zt_cpu_range(&on_host, found);
}

zt_status zt_capture_requirement(const zt_view *truths, int64_t tag) {
    if (zt_view_size(truths) == 0)
        return ZT_OK;
    zt_plan plan;
    zt_plan_loops(&plan, truths->rank, truths->shape, &truths, 1);
    return check_range(&plan, &(zt_range){1, 1}, tag);
}

static zt_status reduce(const zt_reduce_job *given) {
    const zt_plan *kept = &given->kept, *reduced = &given->reduced;
    zt_job *job = add_job(ZT_JOB_REDUCE, reduced->rank + kept->rank, ZT_REDUCE_ARRAYS);
    if (!job)
        return zt_no_memory_to_prepare();
    set_loops(job, 0, reduced);
    set_loops(job, reduced->rank, kept);
    job->reduce.pipeline = given->pipeline;
    job->reduce.precision = given->precision;
    job->reduce.divisor = given->divisor;
    job->reduce.whole_size = given->whole_size;
    job->reduce.row_rank = reduced->rank;
    int written = kept->arrays[ZT_ARRAY_Y].data ? ZT_ARRAY_Y : ZT_ARRAY_PER_ROW;
    for (int k = 0; k < ZT_REDUCE_ARRAYS; k++)
        ZT_TRY(set_array(job, k, kept->arrays[k].data, kept->arrays[k].dtype, k == written));
    return ZT_OK;
}

static zt_status sum_terms(const zt_view *terms, const zt_view *gradient) {
    int axes[ZT_MAX_RANK];
    zt_job *job =
        add_job(ZT_JOB_SUM_TERMS, zt_sort_axes(axes, terms->rank, terms->shape, terms), 2);
    if (!job)
        return zt_no_memory_to_prepare();
    for (int loop = 0; loop < job->rank; loop++) {
        job->size *= job->shape[loop] = terms->shape[axes[loop]];
        job->arrays[0].strides[loop] = terms->strides[axes[loop]];
        job->arrays[1].strides[loop] = zt_broadcast_stride(gradient, terms->rank, axes[loop]);
    }
    ZT_TRY(set_array(job, 0, terms->data, terms->dtype, false));
    return set_array(job, 1, gradient->data, gradient->dtype, true);
}

/* The job says only how large an element is, so the source's buffer is asked what it holds. If
 * that has another size, any dtype of the right one will do for a copy. */
static zt_dtype dtype_at(const void *address, int64_t itemsize) {
    zt_dtype dtype = zt_current_capture->buffers[zt_locate(address).buffer].dtype;
    if (dtype == ZT_FLOAT32 && itemsize == 8) /* written by parts; a register cannot hold it */
        return ZT_COMPLEX64;
    while (zt_itemsize(dtype) != itemsize)
        dtype = (dtype + 1) % ZT_DTYPE_COUNT;
    return dtype;
}

/* A copy for each piece, since copies can be fused or left out. */
static zt_status concat_split(const zt_concat_split_job *job) {
    for (const zt_piece *piece = job->pieces; piece < job->pieces + job->count; piece++) {
        int64_t shape[] = {job->rows, piece->width};
        int64_t strides[][2] = {{job->row_stride, job->itemsize},
                                {piece->row_stride, piece->column_stride}};
        char *data[] = {job->whole + piece->start * job->itemsize, piece->data};
        zt_dtype dtype = dtype_at(data[job->joins], job->itemsize);
        zt_view from = {data[job->joins], dtype, 2, shape, strides[job->joins], 0, ZT_CAPTURED};
        zt_view to = {data[!job->joins], dtype, 2, shape, strides[!job->joins], 0, ZT_CAPTURED};
        zt_map_job copy = {NULL, 0, dtype, dtype, dtype, .input_count = 1};
        zt_plan_loops(&copy.plan, 2, shape, (const zt_view *[]){&from, &to}, 2);
        ZT_TRY(map(&copy));
    }
    return ZT_OK;
}

static zt_status iota(const zt_iota_job *given) {
    zt_job *job;
    ZT_TRY(add_planned(ZT_JOB_IOTA, &given->plan, 0, &job));
    job->iota = given->iota;
    return ZT_OK;
}

static zt_status take(const zt_take_job *given) {
    zt_job *job;
    ZT_TRY(add_planned(ZT_JOB_TAKE, &given->plan, ZT_TAKE_OUT, &job));
    job->take.length = given->length;
    job->take.stride = given->stride;
    return ZT_OK;
}

zt_status zt_capture_put(const zt_view *rows, const zt_view *index, const zt_view *row) {
    zt_view first = {rows->data,      rows->dtype,       rows->rank - 1,
                     rows->shape + 1, rows->strides + 1, .device = ZT_CAPTURED};
    if (rows->rank == 0 || index->rank > 0 || index->dtype != ZT_INT64 ||
        !zt_has_shape(row, first.rank, first.shape))
        return ZT_FAIL(ZT_ERROR_VALUE, "the row or its index does not fit");
    zt_plan plan;
    zt_plan_loops(&plan, 0, NULL, &index, 1);
    ZT_TRY(check_range(&plan, &(zt_range){-rows->shape[0], rows->shape[0] - 1}, -1));
    if (zt_view_size(rows) == 0)
        return ZT_OK;
    zt_job *job;
    zt_plan_loops(&plan, first.rank, first.shape, (const zt_view *[]){row, index, &first}, 3);
    ZT_TRY(add_planned(ZT_JOB_PUT, &plan, ZT_TAKE_OUT, &job));
    job->take.length = rows->shape[0];
    job->take.stride = rows->strides[0];
    return ZT_OK;
}

static zt_status segment(const zt_segment_job *given) {
    zt_region *region = &zt_current_capture->region;
    zt_segment_job *kept = ZT_NEW(region, zt_segment_job, 1);
    void *empty = kept ? zt_region_take(region, 1, ZT_MAX_ITEMSIZE) : NULL;
    zt_job *job = empty ? add_job(ZT_JOB_SEGMENT, 0, 3) : NULL;
    if (!job)
        return zt_no_memory_to_prepare();
    *kept = *given;
    if (given->empty)
        kept->empty = memcpy(empty, given->empty, (size_t)zt_itemsize(given->dtype));
    job->segment = kept;
    job->size = given->outer * ZT_MAX(given->count, given->segments) * given->inner;
    ZT_TRY(set_array(job, ZT_SEGMENT_VALUES, given->values.data, given->values.dtype, false));
    ZT_TRY(set_array(job, ZT_SEGMENT_IDS, given->ids.data, given->ids.dtype, false));
    return set_array(job, ZT_SEGMENT_OUT, given->out, given->dtype, true);
}

static zt_status nonzero(const zt_nonzero_job *job, int64_t *count) {
    return needs_data();
}

static zt_status matmul(const zt_matmul_job *given) {
    zt_job *job;
    ZT_TRY(add_planned(ZT_JOB_MATMUL, &given->batch, 2, &job));
    job->matmul.dtype = given->dtype;
    job->matmul.rows = given->rows;
    job->matmul.inner = given->inner;
    job->matmul.columns = given->columns;
    memcpy(job->matmul.steps, given->steps, sizeof given->steps);
    return ZT_OK;
}

/* It is taken to succeed, and the executable stops if it does not. */
static zt_status matrix(const zt_matrix_job *given) {
    zt_matrix_job *kept = ZT_NEW(&zt_current_capture->region, zt_matrix_job, 1);
    zt_job *job = kept ? add_job(ZT_JOB_MATRIX, 0, 5) : NULL;
    if (!job)
        return zt_no_memory_to_prepare();
    *kept = *given;
    job->matrix = kept;
    job->size = given->count * given->side * given->columns;
    if (given->failure)
        *given->failure = given->count;
    ZT_TRY(set_array(job, ZT_MATRIX_X, given->x, given->dtype, false));
    ZT_TRY(set_array(job, ZT_MATRIX_Y, given->y, given->dtype, false));
    ZT_TRY(set_array(job, ZT_MATRIX_EXPONENTS, given->exponents, ZT_INT64, false));
    ZT_TRY(set_array(job, ZT_MATRIX_OUT, given->out, given->dtype, true));
    return set_array(job, ZT_MATRIX_SIGNS, given->signs, given->dtype, given->signs != NULL);
}

zt_status zt_capture_call(zt_callee *callee, void *context, const zt_view *arrays, int input_count,
                          int count) {
    zt_region *region = &zt_current_capture->region;
    zt_view *views = ZT_NEW(region, zt_view, count);
    zt_layout *layouts = views ? ZT_NEW(region, zt_layout, count) : NULL;
    zt_job *job = layouts ? add_job(ZT_JOB_CALL, 0, count) : NULL;
    if (!job)
        return zt_no_memory_to_prepare();
    job->call.callee = callee;
    job->call.context = context;
    job->call.views = views;
    for (int k = 0; k < count; k++) {
        const zt_view *array = &arrays[k];
        int64_t size = zt_view_size(array);
        views[k] = (zt_view){NULL,
                             array->dtype,
                             array->rank,
                             layouts[k].shape,
                             layouts[k].strides,
                             .device = zt_current_capture->cuda ? ZT_CUDA : ZT_CPU};
        for (int axis = 0; axis < array->rank; axis++) {
            layouts[k].shape[axis] = array->shape[axis];
            layouts[k].strides[axis] = array->strides[axis];
        }
        job->size += size;
        ZT_TRY(set_array(job, k, size ? array->data : NULL, array->dtype, k >= input_count));
    }
    return ZT_OK;
}

const zt_backend zt_capture_backend = {
    .allocate = allocate,
    .release = release,
    .map = map,
    .range = range,
    .reduce = reduce,
    .summed_block_bytes = ZT_CPU_SUMMED_BLOCK_BYTES,
    .sum_terms = sum_terms,
    .concat_split = concat_split,
    .iota = iota,
    .take = take,
    .segment = segment,
    .nonzero = nonzero,
    .matmul = matmul,
    .matrix = matrix,
    .longest_fused_side = ZT_LONGEST_FUSED_SIDE,
};

/* Loops */

zt_status zt_capture_loop(int64_t turns) {
    zt_capture *c = zt_current_capture;
    if (c->depth == ZT_DEEPEST_LOOP)
        return ZT_FAIL(ZT_ERROR_VALUE, "loops can be prepared only %d deep", ZT_DEEPEST_LOOP);
    zt_job *job = add_job(ZT_JOB_BEGIN_LOOP, 0, 0);
    if (!job)
        return zt_no_memory_to_prepare();
    job->loop.turns = turns;
    job->loop.depth = c->depth;
    c->open_loops[c->depth++] = job;
    return ZT_OK;
}

zt_status zt_capture_window(void **address, int64_t step, bool is_written) {
    zt_capture *c = zt_current_capture;
    zt_job *loop = c->open_loops[c->depth - 1];
    zt_access *all = zt_region_extend(&c->region, loop->arrays, loop->count / 2, 2 * sizeof *all);
    zt_access whole = zt_locate(*address);
    if (!all || !(whole.strides = ZT_NEW(&c->region, int64_t, 1)))
        return zt_no_memory_to_prepare();
    whole.strides[0] = step;
    whole.is_written = is_written;
    c->buffers[whole.buffer].depth -= is_written;
    ZT_TRY(add_buffer((zt_buffer){ZT_BUFFER_WINDOW, .dtype = c->buffers[whole.buffer].dtype},
                      address));
    loop->arrays = all;
    all[loop->count++] = whole;
    all[loop->count++] = zt_locate(*address);
    return ZT_OK;
}

zt_status zt_capture_break_unless(const zt_view *truth) {
    zt_job *job = add_job(ZT_JOB_BREAK_UNLESS, 0, 1);
    return job ? set_array(job, 0, truth->data, ZT_BOOL, false) : zt_no_memory_to_prepare();
}

zt_status zt_capture_end_of_loop(void) {
    zt_capture *c = zt_current_capture;
    zt_job *loop = c->open_loops[--c->depth];
    loop->loop.end = c->job_count;
    for (int k = 0; k < loop->count; k += 2)
        c->buffers[loop->arrays[k].buffer].dtype = c->buffers[loop->arrays[k + 1].buffer].dtype;
    return add_job(ZT_JOB_END_LOOP, 0, 0) ? ZT_OK : zt_no_memory_to_prepare();
}
