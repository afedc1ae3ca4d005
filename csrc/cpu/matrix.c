/* The driver of tasks on batches of square matrices. For inv:
 *
 *     (1000, 4, 4)    threads take ranges of the batch, and a kernel inverts a matrix in each lane
 *     (2, 200, 200)   each matrix goes to the provider, which under Python is NumPy's LAPACK
 *
 * A singular matrix does not stop the batch. The job reports the index of the first one, and its
 * caller decides whether that is an error. */
#include <stdatomic.h>
#include <string.h>

#include "core/compiler.h"
#include "core/error.h"
#include "cpu/backend.h"
#include "cpu/matrix.h"
#include "cpu/pool.h"

typedef zt_matrix_kernel *zt_matrix_tasks_type;
ZT_EACH_FLOAT(ZT_DECLARE_DTYPE, zt_matrix_tasks)
static const zt_matrix_tasks_type *const kernels[ZT_FLOAT64 + 1][ZT_ISA_COUNT] = {
    ZT_EACH_FLOAT(ZT_DTYPE_ENTRIES, zt_matrix_tasks)};

/* The kernels factorise without blocking for the cache, so past about this side OpenBLAS wins.
 * Cholesky's method has no pivots, and keeps its sums in registers. */
enum { LONGEST_UNBLOCKED_SIDE = 96, LONGEST_UNBLOCKED_CHOLESKY = 320 };

bool zt_is_for_the_provider(int64_t side) {
    return zt_matrix_provider && side > LONGEST_UNBLOCKED_SIDE;
}

static bool find_routine(const zt_matrix_job *job, zt_routine *routine) {
    switch (job->task) {
    case ZT_TASK_SOLVE:
        *routine = job->y ? ZT_ROUTINE_SOLVE : ZT_ROUTINE_INVERSE;
        return true;
    case ZT_TASK_DETERMINANT:
        *routine = job->signs ? ZT_ROUTINE_SLOGDET : ZT_ROUTINE_DET;
        return true;
    case ZT_TASK_CHOLESKY_LOWER:
        *routine = ZT_ROUTINE_CHOLESKY_LOWER;
        return job->side > LONGEST_UNBLOCKED_CHOLESKY;
    case ZT_TASK_CHOLESKY_UPPER:
        *routine = ZT_ROUTINE_CHOLESKY_UPPER;
        return job->side > LONGEST_UNBLOCKED_CHOLESKY;
    default:
        return false;
    }
}

static zt_status provide(const zt_matrix_job *job, zt_routine routine, int64_t *failure) {
    zt_spec square = {job->dtype, ZT_CPU, 2, {job->side, job->side}};
    zt_spec result = {job->dtype, ZT_CPU, 2, {job->side, job->columns}};
    result.rank = job->task == ZT_TASK_DETERMINANT ? 0 : 2;
    int64_t size = zt_itemsize(job->dtype), square_strides[2], strides[2];
    for (int64_t i = 0; i < job->count; i++) {
        zt_view views[3], *out = views;
        *out++ = zt_dense_view((char *)job->x + i * job->x_step * size, &square, square_strides);
        if (job->y)
            *out++ = zt_dense_view((char *)job->y + i * job->y_step * size, &result, strides);
        else if (job->signs)
            *out++ = zt_dense_view((char *)job->signs + i * size, &result, strides);
        *out = zt_dense_view((char *)job->out + i * zt_spec_bytes(&result), &result, strides);
        zt_status status = zt_matrix_provider(routine, views);
        if (status == ZT_ERROR_MATRIX) {
            *failure = ZT_MIN(*failure, i);
            /* A failed matrix gives NaNs, and all bits set is a NaN in either precision. */
            memset(out->data, 0xff, (size_t)zt_spec_bytes(&result));
        } else if (status != ZT_OK) {
            return status;
        }
    }
    return ZT_OK;
}

typedef struct batch {
    const zt_matrix_job *job;
    zt_matrix_kernel *kernel;
    _Atomic int64_t failure;
} batch;

static void run_kernel(void *context, int64_t begin, int64_t end) {
    batch *b = context;
    int64_t failure = b->kernel(b->job, begin, end), first = b->failure;
    while (failure < first && !atomic_compare_exchange_weak(&b->failure, &first, failure)) {
    }
}

static double cost_of(const zt_matrix_job *job) {
    /* A factorisation takes the time of three products. */
    double products = job->task == ZT_TASK_EXPONENTIAL ? 16 : 3;
    if (job->task == ZT_TASK_POWER || job->task == ZT_TASK_POWER_GRADIENT) {
        int64_t typical = job->exponents ? job->exponents[job->count / 2] | 15 : job->exponent;
        products = (typical < 0 ? products : 1) + zt_power_products(zt_magnitude(typical));
        products *= job->task == ZT_TASK_POWER_GRADIENT ? 3 : 1;
    }
    double entries = (double)job->side * (double)ZT_MAX(job->side, job->columns);
    double per_step = zt_is_float(job->dtype) ? (double)zt_itemsize(job->dtype) / 24 : 16;
    bool only_substitutes = job->task == ZT_TASK_LU_SOLVE ||
                            job->task == ZT_TASK_LU_SOLVE_TRANSPOSED ||
                            job->task == ZT_TASK_LOWER_SOLVE || job->task == ZT_TASK_UPPER_SOLVE;
    int64_t steps = only_substitutes ? ZT_MIN(job->side, job->columns) : job->side;
    return products * entries * (double)(steps + 4) * per_step;
}

zt_status zt_cpu_matrix(const zt_matrix_job *job) {
    int64_t failure = job->count;
    zt_routine routine;
    if (zt_is_for_the_provider(job->side) && find_routine(job, &routine)) {
        ZT_TRY(provide(job, routine, &failure));
    } else {
        batch b = {job, zt_exact_powers, job->count};
        if (zt_is_float(job->dtype))
            b.kernel = *kernels[job->dtype][zt_isa_index()];
        /* Small matrices go one to a lane, so threads take whole vectors of them. */
        int64_t grain = job->side <= ZT_MOST_LANES ? ZT_MOST_LANES : 1;
        if (job->task == ZT_TASK_EXPONENTIAL && job->side > ZT_LONGEST_FUSED_SIDE)
            run_kernel(&b, 0, job->count); /* on this thread, as the provider needs */
        else
            ZT_TRY(zt_parallel_for(job->count, grain, cost_of(job), run_kernel, &b));
        failure = b.failure;
    }
    if (failure == ZT_NO_ROOM)
        return ZT_FAIL(ZT_ERROR_MEMORY, "cannot allocate room to work on the matrices");
    if (failure < 0)
        return (zt_status)-failure;
    if (job->failure)
        *job->failure = failure;
    return ZT_OK;
}
