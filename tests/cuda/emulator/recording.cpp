/* Graphs, which keep the work that is queued in a stream while it records. */
#include <vector>

#include "cuda_runtime.h"

struct emulated_graph {
    std::vector<std::function<void()>> nodes;
};

struct emulated_stream {
    emulated_graph *recorded = nullptr;
};

extern "C" {
__attribute__((visibility("default"))) int64_t emulated_graph_launches;
}

static bool is_default(cudaStream_t stream) {
    return (uintptr_t)stream <= 2;
}

bool emulator::is_recording(cudaStream_t stream) {
    return !is_default(stream) && stream->recorded;
}

void emulator::queue(cudaStream_t stream, std::function<void()> work) {
    if (is_recording(stream))
        stream->recorded->nodes.push_back(std::move(work));
    else if (is_default(stream))
        work();
    else
        fault("work goes into a stream that is not ordered with the default one");
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    if (flags != cudaStreamNonBlocking)
        emulator::fault("other threads' work in the legacy stream would spoil a recording");
    *stream = new emulated_stream;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    if (is_default(stream) || stream->recorded)
        return cudaErrorInvalidResourceHandle;
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    if (is_default(stream) || stream->recorded)
        return cudaErrorInvalidValue;
    stream->recorded = new emulated_graph;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    if (!emulator::is_recording(stream))
        return cudaErrorInvalidValue;
    *graph = stream->recorded;
    stream->recorded = nullptr;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *made, cudaGraph_t graph, unsigned long long) {
    *made = new emulated_graph(*graph);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    emulated_graph_launches++;
    for (const auto &node : graph->nodes)
        emulator::queue(stream, node);
    return cudaSuccess;
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
    return cudaSetDevice(device);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return graph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
    return cudaGraphDestroy(graph);
}
