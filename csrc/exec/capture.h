/* Capture: ops are called as usual, but on a device that only notes down its jobs. So every op can
 * be prepared for the executor, with the checks, layouts and order of arithmetic that it has in an
 * eager call on the CPU.
 *
 * The device's addresses are not memory. Each names a buffer and an offset in it. An op that has to
 * see data, as `nonzero` does, fails. One that only checks data, as `take` does its indices, leaves
 * the check for the executable to make. */
#pragma once

#include "core/error.h"
#include "exec/job.h"
#include "exec/region.h"

enum { ZT_DEEPEST_LOOP = 32 };

typedef struct zt_capture {
    zt_region region;
    zt_buffer *buffers;
    zt_job **jobs;
    int32_t buffer_count, job_count, argument_count, result_count;
    zt_job *open_loops[ZT_DEEPEST_LOOP];
    int depth;
    /* NULL, unless the jobs are to run on CUDA. */
    const struct zt_cuda_target *cuda;
} zt_capture;

/* Where this thread's jobs on ZT_CAPTURED go, or NULL. A capture starts as all zeros. */
extern _Thread_local zt_capture *zt_current_capture;

extern const zt_backend zt_capture_backend;

static inline zt_status zt_no_memory_to_prepare(void) {
    return ZT_FAIL(ZT_ERROR_MEMORY, "there is no memory to prepare a Program");
}

/* Each gives the address, on the device, of a new buffer. A constant's data must outlive the
 * executable; with `bytes` above 0 that many are copied. Arguments are numbered as they come. */
zt_status zt_capture_argument(zt_dtype dtype, void **address);
zt_status zt_capture_constant(const void *data, size_t bytes, zt_dtype dtype, void **address);

/* For CUDA: tells how far a new argument or constant reaches, and whether it is on the device. */
void zt_capture_extent(const zt_view *view, bool is_on_device);

/* The buffer and the offset that an address stands for. */
zt_access zt_locate(const void *address);

/* Makes a temporary buffer the next result. */
void zt_capture_result(int32_t buffer);

/* The executable stops, and reports `tag`, unless a boolean array is true throughout. */
zt_status zt_capture_requirement(const zt_view *truths, int64_t tag);

/* rows[index] = row, for an int64 index. The executable stops if that is out of range. */
zt_status zt_capture_put(const zt_view *rows, const zt_view *index, const zt_view *row);

/* The context must outlive the executable. The call is left out if nothing reads its outputs. */
zt_status zt_capture_call(zt_callee *callee, void *context, const zt_view *arrays, int input_count,
                          int count);

/* The jobs from here to the matching end are repeated `turns` times, which is at least 1, or with
 * -1 until they break. */
zt_status zt_capture_loop(int64_t turns);

/* Replaces an address by one that lies `step` bytes further on in each turn of the open loop. What
 * `is_written` must be a new buffer, which then outlasts the loop. */
zt_status zt_capture_window(void **address, int64_t step, bool is_written);

zt_status zt_capture_break_unless(const zt_view *truth);
zt_status zt_capture_end_of_loop(void);
