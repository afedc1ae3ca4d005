/* The part of CUDA that the back end uses, for a host compiler. It stands in for the toolkit's
 * header of this name. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <functional>
#include <tuple>

#include "device_functions.h"

#define CUDART_VERSION 13000

/* A library's functions are found by name, as in the real ones. */
#define EMULATED_EXPORT extern "C" __attribute__((visibility("default")))

/* The sanitizer does not look into memcpy. */
#ifdef __SANITIZE_ADDRESS__
extern "C" void *memcpy(void *, const void *, size_t) noexcept asm("checked_memcpy");
#endif

enum cudaError_t {
    cudaSuccess,
    cudaErrorInvalidValue,
    cudaErrorMemoryAllocation,
    cudaErrorInvalidConfiguration,
    cudaErrorInvalidDevice,
    cudaErrorInvalidResourceHandle,
};

cudaError_t cudaGetLastError();
const char *cudaGetErrorName(cudaError_t error);
const char *cudaGetErrorString(cudaError_t error);

/* Devices */

enum cudaDeviceAttr {
    cudaDevAttrMultiProcessorCount,
    cudaDevAttrComputeCapabilityMajor,
    cudaDevAttrComputeCapabilityMinor,
};

cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device);

/* Streams, in which work is done by the time it has been queued */

typedef struct emulated_stream *cudaStream_t;
typedef struct emulated_event *cudaEvent_t;
#define cudaStreamLegacy ((cudaStream_t)1)
enum { cudaEventDisableTiming = 2 };

cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);

/* Memory */

typedef struct emulated_pool *cudaMemPool_t;
enum cudaMemAllocationType { cudaMemAllocationTypePinned = 1 };
enum cudaMemLocationType { cudaMemLocationTypeDevice = 1 };
enum cudaMemPoolAttr { cudaMemPoolAttrReleaseThreshold };
enum cudaMemcpyKind {
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost,
    cudaMemcpyDeviceToDevice,
    cudaMemcpyDefault,
};

struct cudaMemPoolProps {
    cudaMemAllocationType allocType;
    struct {
        cudaMemLocationType type;
        int id;
    } location;
};

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *properties);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void *value);
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes);
cudaError_t cudaMallocFromPoolAsync(void **data, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream);
cudaError_t cudaFreeAsync(void *data, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void *target, int value, size_t bytes, cudaStream_t stream);

/* Graphs */

typedef struct emulated_graph *cudaGraph_t, *cudaGraphExec_t;
enum cudaStreamCaptureMode { cudaStreamCaptureModeRelaxed = 2 };
enum { cudaStreamNonBlocking = 1 };

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *made, cudaGraph_t graph,
                                 unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream);
cudaError_t cudaDeviceGraphMemTrim(int device);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph);

/* Launches */

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

namespace emulator {

struct region {
    void *start;
    size_t bytes;

    bool holds(const void *data) const { return (uintptr_t)data - (uintptr_t)start < bytes; }
};

/* Device memory, and the local memory of the kernels' threads. */
extern const region arena, stacks;

/* Tells the checks of its accesses about the kernel that the calling thread is going to run. */
void watch_kernel(region parameters);

/* Holds the one device, whose memory can be touched only meanwhile. */
struct device_access {
    device_access();
    ~device_access();
};

/* Whether these bytes lie within one allocation. For use during a device_access. */
bool is_device_memory(const void *data, size_t bytes);

/* Whether a graph is being recorded from the stream. */
bool is_recording(cudaStream_t stream);

/* Ends the process, for what a GPU would answer with a fault, a hang or garbage. */
[[noreturn]] void fault(const char *reason);

/* Does the work now, unless the stream is recording a graph, which then keeps it. */
void queue(cudaStream_t stream, std::function<void()> work);

bool is_valid(const cudaLaunchConfig_t &config);

void launch(const cudaLaunchConfig_t &config, void (*thread)(void *), region context);

} // namespace emulator

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Arguments &&...arguments) {
    static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel takes 4 KiB of parameters");
    auto thread = [kernel, copies = std::tuple<Parameters...>(arguments...)] {
        std::apply(kernel, copies);
    };
    if (!emulator::is_valid(*config))
        return cudaErrorInvalidConfiguration;
    emulator::queue(config->stream, [thread, shape = *config]() mutable {
        emulator::launch(shape, [](void *own) { (*(decltype(thread) *)own)(); },
                         {&thread, sizeof thread});
    });
    return cudaSuccess;
}
