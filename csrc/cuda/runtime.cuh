/* The host's side of every job: checked calls, launches and scratch memory.
 *
 * All work goes to the first visible GPU and into its legacy default stream, which is also where
 * PyTorch and CuPy work unless told otherwise. Only while a thread records a graph does it have
 * another. */
#pragma once

#include <cuda_runtime.h>

#include "cuda/backend.h"

#define ZT_STREAM zt::stream()

/* Returns from the calling function if a call of the CUDA runtime fails. */
#define ZT_CUDA_TRY(function, ...) ZT_TRY(zt::checked(#function, function(__VA_ARGS__)))

namespace zt {

constexpr int WARP = 32;
constexpr int BLOCK = 256; /* threads, unless a kernel has a reason of its own */

zt_status checked(const char *function, cudaError_t error);

cudaStream_t stream();

/* Sets this thread's stream: one that is recording, or the legacy default one again. */
void use_stream(cudaStream_t stream);

/* For the work that a graph could not repeat, because the host has a part in it. */
zt_status refuse_if_recording();

/* Makes our GPU the thread's current one while it lives, should another library have changed that.
 * What this header declares takes care of it; a call into cuBLAS does not. */
class device_scope {
  public:
    zt_status enter();
    ~device_scope();

  private:
    int previous = 0;
};

int multiprocessors();

/* Blocks for a grid-stride loop over `count` > 0 items: enough to fill the GPU, and no more. */
inline unsigned blocks_for(int64_t count, int64_t per_block = BLOCK) {
    return (unsigned)ZT_MIN(ZT_CEIL_DIV(count, per_block), (int64_t)multiprocessors() * 16);
}

struct launch_shape {
    dim3 blocks, threads = BLOCK;
    size_t shared_bytes = 0; /* for dynamic_shared() */
};

template <class... Parameters, class... Arguments>
zt_status launch(void (*kernel)(Parameters...), launch_shape shape, const Arguments &...arguments) {
    device_scope scope;
    ZT_TRY(scope.enter());
    cudaLaunchConfig_t config = {};
    config.gridDim = shape.blocks;
    config.blockDim = shape.threads;
    config.dynamicSmemBytes = shape.shared_bytes;
    config.stream = ZT_STREAM;
    ZT_CUDA_TRY(cudaLaunchKernelEx, &config, kernel, arguments...);
    return ZT_OK;
}

zt_status clear(void *target, size_t bytes);

/* Device memory for the work that is queued while it lives. */
template <class T> class scratch {
  public:
    T *data = nullptr;

    scratch() = default;
    scratch(const scratch &) = delete;
    ~scratch() { zt_cuda_release(data); }

    zt_status allocate(int64_t count) {
        void *memory;
        ZT_TRY(zt_cuda_allocate((size_t)count * sizeof(T), &memory));
        data = (T *)memory;
        return ZT_OK;
    }
};

} // namespace zt
