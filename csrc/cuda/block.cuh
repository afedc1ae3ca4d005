/* What the threads of a one-dimensional grid do together. */
#pragma once

#include <string.h>

#include "cuda/runtime.cuh"

extern __shared__ __align__(16) char zt_dynamic_shared[];

namespace zt {

constexpr unsigned WHOLE_WARP = 0xffffffff;

/* for (int64_t i = grid_thread(); i < n; i += grid_threads()) */
ZT_INLINE int64_t grid_thread() {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

ZT_INLINE int64_t grid_threads() {
    return (int64_t)gridDim.x * blockDim.x;
}

/* The launch's `shared_bytes`. */
template <class T> ZT_INLINE T *dynamic_shared() {
    return (T *)zt_dynamic_shared;
}

/* The `x` of another lane, for any plain type. The whole warp calls it. */
template <class T> ZT_INLINE T shuffle(T x, unsigned lane) {
    uint32_t words[ZT_CEIL_DIV(sizeof x, 4)] = {};
    memcpy(words, &x, sizeof x);
    ZT_UNROLL
    for (uint32_t &word : words)
        word = __shfl_sync(WHOLE_WARP, word, (int)lane);
    memcpy(&x, words, sizeof x);
    return x;
}

/* Combines each `width` adjacent lanes, a power of two, and gives all of them the result.
 * `combine` is commutative. The whole warp calls it. */
template <class T, class Combine> ZT_INLINE T warp_reduce(T x, Combine combine, int width = WARP) {
    for (int distance = 1; distance < width; distance *= 2)
        x = combine(x, shuffle(x, (threadIdx.x ^ distance) % WARP));
    return x;
}

/* The same for a block of a power of two of whole warps. Every thread calls it. */
template <class T, class Combine> ZT_INLINE T block_reduce(T x, Combine combine) {
    __shared__ T of_warps[WARP];
    unsigned warps = blockDim.x / WARP;
    x = warp_reduce(x, combine);
    __syncthreads(); /* an earlier call may still be reading */
    if (threadIdx.x % WARP == 0)
        of_warps[threadIdx.x / WARP] = x;
    __syncthreads();
    return warp_reduce(of_warps[threadIdx.x % warps], combine, (int)warps);
}

} // namespace zt
