/* Errors, the one device, and its streams. */
#include <stdio.h>
#include <stdlib.h>

#include "cuda_runtime.h"

struct emulated_event {
    bool is_recorded;
};

void emulator::fault(const char *reason) {
    fprintf(stderr, "emulated CUDA: %s\n", reason);
    abort();
}

cudaError_t cudaGetLastError() {
    return cudaSuccess;
}

const char *cudaGetErrorName(cudaError_t error) {
    static const char *const names[] = {
        "cudaSuccess",
        "cudaErrorInvalidValue",
        "cudaErrorMemoryAllocation",
        "cudaErrorInvalidConfiguration",
        "cudaErrorInvalidDevice",
        "cudaErrorInvalidResourceHandle",
    };
    return names[error];
}

const char *cudaGetErrorString(cudaError_t) {
    return "refused by the emulator";
}

static int setting(const char *name, int standard) {
    const char *text = getenv(name);
    return text ? atoi(text) : standard;
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = setting("EMULATED_DRIVER", CUDART_VERSION);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    return device == 0 ? cudaSuccess : cudaErrorInvalidDevice;
}

/* So few multiprocessors that grid-stride loops go round on small inputs. */
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
    int card = setting("EMULATED_CARD", 90);
    *value = attribute == cudaDevAttrComputeCapabilityMajor   ? card / 10
             : attribute == cudaDevAttrComputeCapabilityMinor ? card % 10
                                                              : 2;
    return cudaSetDevice(device);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    if (emulator::is_recording(stream))
        emulator::fault("the host waits for a stream that is recording");
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    *event = new emulated_event{false};
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
    event->is_recorded = true;
    return cudaSuccess;
}

/* The only streams are the default ones, which are numbered up to 2. */
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    if (!event->is_recorded)
        emulator::fault("a stream waits for an event that marks nothing");
    return (uintptr_t)stream <= 2 ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}
