/* CUDA graphs, and the copies that give their arrays fixed addresses. */
#include "cuda/block.cuh"
#include "cuda/executor.h"
#include "cuda/words.cuh"

using namespace zt;

namespace {

struct copy_list {
    zt_small_copy copies[ZT_MOST_COPIES];
};

template <class Word> ZT_INLINE void copy_as(const zt_small_copy &copy, const char *source) {
    for (int64_t i = grid_thread(); i < copy.bytes / (int64_t)sizeof(Word); i += grid_threads())
        ((Word *)copy.target)[i] = ((const Word *)source)[i];
}

__global__ void __launch_bounds__(BLOCK) copy_all(const __grid_constant__ copy_list list) {
    const zt_small_copy &copy = list.copies[blockIdx.y];
    const char *source = copy.source ? copy.source : (const char *)copy.value;
    uintptr_t offsets = (uintptr_t)source | (uintptr_t)copy.target | (uintptr_t)copy.bytes;
    if (offsets % sizeof(wide_word) == 0)
        copy_as<wide_word>(copy, source);
    else if (offsets % sizeof(uint32_t) == 0)
        copy_as<uint32_t>(copy, source);
    else
        copy_as<uint8_t>(copy, source);
}

/* The legacy default stream cannot record, and while a stream that is ordered with it did, other
 * threads could not work there. In the relaxed mode cuBLAS may allocate. */
zt_status record_in(cudaStream_t stream, zt_status (*work)(void *), void *context,
                    cudaGraph_t *graph) {
    ZT_CUDA_TRY(cudaStreamBeginCapture, stream, cudaStreamCaptureModeRelaxed);
    use_stream(stream);
    zt_status status = work(context);
    use_stream(cudaStreamLegacy);
    cudaError_t error = cudaStreamEndCapture(stream, graph);
    return status != ZT_OK ? status : checked("cudaStreamEndCapture", error);
}

} // namespace

zt_status zt_cuda_copy_all(const zt_small_copy *copies, int count) {
    copy_list list = {};
    int64_t most = 0;
    for (int k = 0; k < count; k++) {
        list.copies[k] = copies[k];
        most = ZT_MAX(most, copies[k].bytes);
    }
    return launch(copy_all, {dim3(blocks_for(most, BLOCK * sizeof(wide_word)), count)}, list);
}

zt_status zt_cuda_record(zt_status (*work)(void *), void *context, void **made) {
    device_scope scope;
    ZT_TRY(scope.enter());
    cudaStream_t stream;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    ZT_CUDA_TRY(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
    zt_status status = record_in(stream, work, context, &graph);
    if (status == ZT_OK)
        status = checked("cudaGraphInstantiate", cudaGraphInstantiate(&executable, graph, 0));
    if (graph)
        cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
    *made = status == ZT_OK ? executable : nullptr;
    return status;
}

zt_status zt_cuda_replay(void *graph) {
    device_scope scope;
    ZT_TRY(scope.enter());
    ZT_CUDA_TRY(cudaGraphLaunch, (cudaGraphExec_t)graph, ZT_STREAM);
    return ZT_OK;
}

/* One that is still running is freed when it has ended. */
void zt_cuda_forget(void *graph) {
    cudaGraphExecDestroy((cudaGraphExec_t)graph);
}
