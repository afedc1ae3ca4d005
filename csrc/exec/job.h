/* A back end's job as it is kept for later: compact, and with buffers in place of addresses. */
#pragma once

#include "core/backend.h"
#include "core/dtype.h"
#include "core/matrix.h"
#include "core/reduction_pipeline.h"

/* Those from ZT_BUFFER_RESULT on can be written to. */
typedef enum zt_buffer_kind {
    ZT_BUFFER_NONE, /* buffer 0, for an array that a job goes without */
    ZT_BUFFER_CONSTANT,
    ZT_BUFFER_ARGUMENT,
    ZT_BUFFER_RESULT,
    ZT_BUFFER_TEMPORARY,
    ZT_BUFFER_WINDOW, /* a part of another buffer, which moves on with each turn of a loop */
} zt_buffer_kind;

typedef struct zt_buffer {
    zt_buffer_kind kind;
    zt_dtype dtype; /* of what was last written to it */
    int depth;      /* how many loops were open when it was made */
    /* Whether a loop that began later writes to it, so that order alone does not tell its life. */
    bool is_carried;
    int64_t bytes;
    const char *data; /* of a constant */
    int32_t position; /* of an argument or a result, among those */
    /* For CUDA: the offsets of a constant's or an argument's bytes, and whether it is there. */
    int64_t low, high;
    bool is_on_device;
} zt_buffer;

/* The constants' bases are NULL, and their offsets are addresses: the host's, or for the uploads a
 * GPU's. The arguments are followed by the results, and those by the windows. */
enum { ZT_BASE_OF_CONSTANTS, ZT_BASE_OF_UPLOADS, ZT_BASE_OF_ARENA, ZT_FIRST_ARGUMENT };

/* An array of a job. Once the arena is laid out, `buffer` is an index into a call's `bases`. */
typedef struct zt_access {
    int32_t buffer;
    zt_dtype dtype;
    int64_t offset;
    int64_t *strides; /* along the job's loops */
    bool is_written;
} zt_access;

typedef enum zt_job_kind {
    ZT_JOB_MAP,
    ZT_JOB_REDUCE,
    ZT_JOB_SUM_TERMS,
    ZT_JOB_RANGE,
    ZT_JOB_IOTA,
    ZT_JOB_TAKE,
    ZT_JOB_PUT, /* as a take, but the one index moves the output and not the source */
    ZT_JOB_SEGMENT,
    ZT_JOB_MATMUL,
    ZT_JOB_MATRIX,
    ZT_JOB_CALL,
    /* The marks of loops come last.
     * A loop's arrays are pairs: where a window starts, with its step as stride, and the window. */
    ZT_JOB_BEGIN_LOOP,
    ZT_JOB_BREAK_UNLESS,
    ZT_JOB_END_LOOP,
} zt_job_kind;

enum { ZT_MATRIX_X, ZT_MATRIX_Y, ZT_MATRIX_EXPONENTS, ZT_MATRIX_OUT, ZT_MATRIX_SIGNS };
enum { ZT_SEGMENT_VALUES, ZT_SEGMENT_IDS, ZT_SEGMENT_OUT };

/* A function of the caller's, for the work that another library does. It gets the inputs and then
 * the outputs, on the executable's device. */
typedef zt_status zt_callee(void *context, const zt_view *arrays, int input_count, int count);
enum { ZT_MOST_CALL_ARRAYS = 9 };

/* The fields of the union mean what they do in the back end's jobs. */
typedef struct zt_job {
    zt_job_kind kind;
    int count, rank;
    zt_access *arrays;
    int64_t *shape, size;
    union {
        struct {
            const zt_op *op;
            unsigned wrt;
            zt_dtype precision, input_dtype, output_dtype;
            int input_count;
            double params[ZT_MAX_PARAMS];
        } map;
        /* The loops are those along a row, and then those from row to row. */
        struct {
            zt_pipeline pipeline;
            zt_dtype precision;
            double divisor;
            int64_t whole_size;
            int row_rank;
        } reduce;
        struct {
            zt_range expected;
            int64_t tag;
        } range;
        zt_iota iota;
        struct {
            int64_t length, stride;
        } take;
        const zt_segment_job *segment;
        struct {
            zt_dtype dtype;
            int64_t rows, inner, columns;
            struct zt_matrix_steps steps[3];
        } matmul;
        const zt_matrix_job *matrix;
        struct {
            zt_callee *callee;
            void *context;
            const zt_view *views; /* without their data */
        } call;
        struct {
            int64_t turns; /* -1 if it goes on until it breaks */
            int32_t end;   /* the index of the job that ends it */
            int depth;     /* how many loops it lies in */
        } loop;
    };
} zt_job;

/* Whether an array is dense in the order of the job's walk, so that a position is an index. */
static inline bool zt_is_dense(const zt_job *job, const zt_access *array) {
    int64_t stride = zt_itemsize(array->dtype);
    for (int loop = 0; loop < job->rank; stride *= job->shape[loop++])
        if (array->strides[loop] != stride && job->shape[loop] > 1)
            return false;
    return true;
}

/* Whether a job touches no more of the array than its loops go over. */
static inline bool zt_is_bounded_by_loops(const zt_job *job, const zt_access *array) {
    return job->kind == ZT_JOB_MAP ||
           (job->kind == ZT_JOB_TAKE && array != &job->arrays[ZT_TAKE_SOURCE]);
}

static inline bool zt_start_alike(const zt_access *a, const zt_access *b) {
    return a->buffer == b->buffer && a->offset == b->offset && a->dtype == b->dtype;
}

/* Whether `later` may have to wait for the end of `earlier`, on account of its array a and that
 * one's array b. With `in_step` the jobs go through their walks together, so that an element can be
 * read as soon as it is written. */
static inline bool zt_may_conflict(const zt_job *later, const zt_access *a, const zt_job *earlier,
                                   const zt_access *b, bool in_step) {
    bool follows = in_step && !a->is_written && zt_start_alike(a, b) && zt_is_dense(later, a) &&
                   zt_is_dense(earlier, b);
    return a->buffer == b->buffer && (a->is_written || b->is_written) && !follows;
}

static inline bool zt_is_one_element(const zt_job *job, const zt_access *array) {
    for (int loop = 0; loop < job->rank; loop++)
        if (array->strides[loop] != 0 && job->shape[loop] > 1)
            return false;
    return true;
}

/* The offset in its buffer of the element that the job's walk visits at `position`. */
static inline int64_t zt_offset_at(const zt_job *job, const zt_access *array, int64_t position) {
    int64_t offset = array->offset;
    for (int loop = 0; loop < job->rank; position /= job->shape[loop++])
        offset += position % job->shape[loop] * array->strides[loop];
    return offset;
}

static inline char *zt_address(char *const *bases, int32_t base, int64_t offset) {
    return (char *)((uintptr_t)bases[base] + (uintptr_t)offset);
}

static inline void zt_open_windows(const zt_job *loop, char **bases) {
    const zt_access *arrays = loop->arrays;
    for (int k = 0, count = loop->count; k < count; k += 2)
        bases[arrays[k + 1].buffer] = zt_address(bases, arrays[k].buffer, arrays[k].offset);
}

static inline void zt_move_windows(const zt_job *loop, char **bases) {
    const zt_access *arrays = loop->arrays;
    for (int k = 0, count = loop->count; k < count; k += 2)
        bases[arrays[k + 1].buffer] = zt_address(bases, arrays[k + 1].buffer, arrays[k].strides[0]);
}

/* The plan of some of a job's loops and arrays. Only CUDA looks at their device, for the scalars
 * that it takes from the host. */
static inline void zt_restore_plan(zt_plan *plan, const zt_job *job, int first_loop, int rank,
                                   const zt_access *arrays, int count, char *const *bases) {
    plan->rank = rank;
    plan->count = count;
    plan->size = 1;
    for (int loop = 0; loop < rank; loop++)
        plan->size *= plan->shape[loop] = job->shape[first_loop + loop];
    for (int k = 0; k < count; k++) {
        zt_plan_array *array = &plan->arrays[k];
        array->data = zt_address(bases, arrays[k].buffer, arrays[k].offset);
        array->dtype = arrays[k].dtype;
        array->swapped = false;
        array->device = arrays[k].buffer == ZT_BASE_OF_CONSTANTS ? ZT_CPU : ZT_CUDA;
        for (int loop = 0; loop < rank; loop++)
            array->strides[loop] = arrays[k].strides[first_loop + loop];
    }
}

static inline void zt_restore_reduction(zt_reduce_job *own, const zt_job *job, char *const *bases) {
    own->pipeline = job->reduce.pipeline;
    own->precision = job->reduce.precision;
    own->divisor = job->reduce.divisor;
    own->whole_size = job->reduce.whole_size;
    int along = job->reduce.row_rank;
    zt_restore_plan(&own->reduced, job, 0, along, job->arrays, job->count, bases);
    zt_restore_plan(&own->kept, job, along, job->rank - along, job->arrays, job->count, bases);
}
