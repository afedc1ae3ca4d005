/* The driver of tasks on square matrices: a thread for each if they are tiny, the whole GPU for
 * each in turn if they are large and few, and else a block for each. */
#include "cuda/matrix.cuh"

using namespace zt;

namespace {

/* cuSOLVER beats one block from about this side on. It takes one matrix at a time, in a time that
 * is mostly latency and so grows with the side, while a block's grows with its cube. */
constexpr int64_t LONGEST_UNBLOCKED_SIDE = 96;

bool suits_cusolver(const zt_matrix_job &job) {
    int64_t at_once = ZT_MIN(job.count, (int64_t)multiprocessors());
    return job.task != ZT_TASK_COFACTORS &&
           job.side * job.side > LONGEST_UNBLOCKED_SIDE * LONGEST_UNBLOCKED_SIDE * at_once;
}

template <class T> zt_status floating_task(const zt_matrix_job &job) {
    if (job.task == ZT_TASK_EXPONENTIAL)
        return matrix_exponential<T>(job);
    if (job.side <= LONGEST_TINY_SIDE && (job.columns == job.side || job.columns == 1))
        return tiny_matrix_task<T>(job);
    if (job.task == ZT_TASK_POWER || job.task == ZT_TASK_POWER_GRADIENT)
        return block_power<T>(job);
    return suits_cusolver(job) ? large_factorisation<T>(job) : block_factorisation<T>(job);
}

zt_status queue_task(const zt_matrix_job &job) {
    if (!zt_is_float(job.dtype))
        return exact_power(job);
    return job.dtype == ZT_FLOAT32 ? floating_task<float>(job) : floating_task<double>(job);
}

} // namespace

zt_status zt_cuda_matrix(const zt_matrix_job *job) {
    if (!job->failure)
        return queue_task(*job);
    scratch<int64_t> failure;
    ZT_TRY(failure.allocate(1));
    ZT_TRY(zt_cuda_send(failure.data, &job->count, sizeof job->count));
    zt_matrix_job on_device = *job;
    on_device.failure = failure.data;
    ZT_TRY(queue_task(on_device));
    return zt_cuda_transfer(job->failure, failure.data, sizeof *job->failure);
}
