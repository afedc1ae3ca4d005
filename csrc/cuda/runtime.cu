/* The GPU, its memory and its stream. */
#include "cuda/runtime.cuh"

static cudaMemPool_t pool;
static int multiprocessor_count;
static thread_local cudaStream_t recording;

namespace zt {

zt_status checked(const char *function, cudaError_t error) {
    if (error == cudaSuccess)
        return ZT_OK;
    return ZT_FAIL(error == cudaErrorMemoryAllocation ? ZT_ERROR_MEMORY : ZT_ERROR_DEVICE,
                   "%s failed: %s (%s)", function, cudaGetErrorString(error),
                   cudaGetErrorName(error));
}

cudaStream_t stream() {
    return recording ? recording : cudaStreamLegacy;
}

void use_stream(cudaStream_t stream) {
    recording = stream == cudaStreamLegacy ? nullptr : stream;
}

zt_status refuse_if_recording() {
    return recording ? ZT_FAIL(ZT_ERROR_DEVICE, "a graph cannot hold the host's work") : ZT_OK;
}

zt_status device_scope::enter() {
    ZT_CUDA_TRY(cudaGetDevice, &previous);
    if (previous != 0)
        ZT_CUDA_TRY(cudaSetDevice, 0);
    return ZT_OK;
}

device_scope::~device_scope() {
    if (previous != 0)
        cudaSetDevice(previous);
}

int multiprocessors() {
    return multiprocessor_count;
}

zt_status clear(void *target, size_t bytes) {
    device_scope scope;
    ZT_TRY(scope.enter());
    ZT_CUDA_TRY(cudaMemsetAsync, target, 0, bytes, ZT_STREAM);
    return ZT_OK;
}

} // namespace zt

zt_status zt_cuda_count_devices(int *count) {
    int driver;
    ZT_CUDA_TRY(cudaDriverGetVersion, &driver);
    if (driver == 0)
        return ZT_FAIL(ZT_ERROR_DEVICE, "no NVIDIA driver is installed");
    ZT_CUDA_TRY(cudaGetDeviceCount, count);
    return ZT_OK;
}

zt_status zt_cuda_check_device(void) {
    int count, major, minor, driver;
    ZT_TRY(zt_cuda_count_devices(&count));
    ZT_CUDA_TRY(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, 0);
    ZT_CUDA_TRY(cudaDeviceGetAttribute, &minor, cudaDevAttrComputeCapabilityMinor, 0);
    ZT_CUDA_TRY(cudaDriverGetVersion, &driver);
    return zt_cuda_check_architecture(10 * major + minor, driver >= CUDART_VERSION);
}

zt_status zt_cuda_start(void) {
    ZT_TRY(zt_cuda_check_device());
    zt::device_scope scope;
    ZT_TRY(scope.enter());
    ZT_CUDA_TRY(cudaDeviceGetAttribute, &multiprocessor_count, cudaDevAttrMultiProcessorCount, 0);

    /* A pool of our own, so that keeping freed memory in it changes nothing for other libraries. */
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    uint64_t kept_bytes = UINT64_MAX;
    ZT_CUDA_TRY(cudaMemPoolCreate, &pool, &properties);
    ZT_CUDA_TRY(cudaMemPoolSetAttribute, pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes);
    return ZT_OK;
}

/* The pool and the graphs each keep the memory that they have used, also in a failed attempt. */
static zt_status release_idle_memory() {
    ZT_TRY(zt::refuse_if_recording());
    ZT_CUDA_TRY(cudaStreamSynchronize, ZT_STREAM);
    ZT_CUDA_TRY(cudaMemPoolTrimTo, pool, 0);
    ZT_CUDA_TRY(cudaDeviceGraphMemTrim, 0);
    return ZT_OK;
}

zt_status zt_cuda_allocate(size_t bytes, void **data) {
    *data = nullptr;
    if (bytes == 0)
        return ZT_OK;
    zt::device_scope scope;
    ZT_TRY(scope.enter());
    for (int attempt = 0; attempt < 2; attempt++) {
        cudaError_t error = cudaMallocFromPoolAsync(data, bytes, pool, ZT_STREAM);
        if (error != cudaErrorMemoryAllocation)
            return zt::checked("cudaMallocFromPoolAsync", error);
        *data = nullptr;
        ZT_TRY(release_idle_memory());
    }
    return ZT_FAIL(ZT_ERROR_MEMORY, "cannot allocate %zu bytes on cuda", bytes);
}

/* This fails only once the context is lost, which the next call that can report it will. */
void zt_cuda_release(void *data) {
    zt::device_scope scope;
    if (data && scope.enter() == ZT_OK)
        cudaFreeAsync(data, ZT_STREAM);
}

zt_status zt_cuda_transfer(void *target, const void *source, size_t bytes) {
    ZT_TRY(zt::refuse_if_recording());
    zt::device_scope scope;
    ZT_TRY(scope.enter());
    ZT_CUDA_TRY(cudaMemcpyAsync, target, source, bytes, cudaMemcpyDefault, ZT_STREAM);
    ZT_CUDA_TRY(cudaStreamSynchronize, ZT_STREAM);
    return ZT_OK;
}

zt_status zt_cuda_send(void *target, const void *source, size_t bytes) {
    ZT_TRY(zt::refuse_if_recording());
    zt::device_scope scope;
    ZT_TRY(scope.enter());
    ZT_CUDA_TRY(cudaMemcpyAsync, target, source, bytes, cudaMemcpyHostToDevice, ZT_STREAM);
    return ZT_OK;
}

zt_status zt_cuda_synchronize(void) {
    ZT_TRY(zt::refuse_if_recording());
    zt::device_scope scope;
    ZT_TRY(scope.enter());
    ZT_CUDA_TRY(cudaStreamSynchronize, ZT_STREAM);
    return ZT_OK;
}

static zt_status wait_through(cudaEvent_t event, cudaStream_t consumer) {
    ZT_CUDA_TRY(cudaEventRecord, event, ZT_STREAM);
    ZT_CUDA_TRY(cudaStreamWaitEvent, consumer, event, 0);
    return ZT_OK;
}

zt_status zt_cuda_hand_over(uintptr_t consumer) {
    zt::device_scope scope;
    ZT_TRY(scope.enter());
    cudaEvent_t event;
    ZT_CUDA_TRY(cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
    zt_status status = wait_through(event, (cudaStream_t)consumer);
    ZT_CUDA_TRY(cudaEventDestroy, event);
    return status;
}
