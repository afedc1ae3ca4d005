/* CUDA C++'s keywords, built-in variables and intrinsics. */
#pragma once

#include <stdint.h>
#include <string.h>

#define __host__
#define __device__
#define __global__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
/* A launch runs on one host thread, a block at a time. Unlike `static`, this goes with `extern`. */
#define __shared__ thread_local

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

/* Threads meeting */

namespace emulator {

int lane();

/* What a thread learns when the lanes of `mask` have each brought a value. */
struct meeting {
    uint64_t value;   /* lane `source`'s, or poison if that is not among them */
    unsigned nonzero; /* the lanes whose value is not 0 */
};

meeting meet(unsigned mask, uint64_t value, int source);

template <class T> T shuffle(unsigned mask, T x, int source) {
    static_assert(sizeof x == 4 || sizeof x == 8, "only words and pairs of them are shuffled");
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof x);
    bits = meet(mask, bits, source).value;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The first lane of this thread's group of `width`. */
int group_start(int width);

} // namespace emulator

int __syncthreads_count(int predicate);

inline void __syncthreads() {
    __syncthreads_count(0);
}

inline int __syncthreads_or(int predicate) {
    return __syncthreads_count(predicate) != 0;
}

inline int __syncthreads_and(int predicate) {
    return __syncthreads_count(!predicate) == 0;
}

inline void __syncwarp(unsigned mask = 0xffffffff) {
    emulator::meet(mask, 0, 0);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
    return emulator::meet(mask, predicate != 0, 0).nonzero;
}

inline int __any_sync(unsigned mask, int predicate) {
    return __ballot_sync(mask, predicate) != 0;
}

inline int __all_sync(unsigned mask, int predicate) {
    return __ballot_sync(mask, !predicate) == 0;
}

template <class T> T __shfl_sync(unsigned mask, T x, int source, int width = 32) {
    return emulator::shuffle(mask, x, emulator::group_start(width) + (source & (width - 1)));
}

template <class T> T __shfl_up_sync(unsigned mask, T x, unsigned distance, int width = 32) {
    int own = emulator::lane(), source = own - (int)distance;
    return emulator::shuffle(mask, x, source < emulator::group_start(width) ? own : source);
}

template <class T> T __shfl_down_sync(unsigned mask, T x, unsigned distance, int width = 32) {
    int own = emulator::lane(), source = own + (int)distance;
    return emulator::shuffle(mask, x, source < emulator::group_start(width) + width ? source : own);
}

template <class T> T __shfl_xor_sync(unsigned mask, T x, int flips, int width = 32) {
    int own = emulator::lane(), source = own ^ flips;
    return emulator::shuffle(mask, x, source < emulator::group_start(width) + width ? source : own);
}

/* Atomics. A thread runs until it meets others, so nothing comes between a load and a store. */

#define EMULATED_ATOMIC(name, T, result) \
    inline T name(T *target, T x) {      \
        T old = *target;                 \
        *target = result;                \
        return old;                      \
    }
#define EMULATED_ATOMICS(T)                          \
    EMULATED_ATOMIC(atomicAdd, T, old + x)           \
    EMULATED_ATOMIC(atomicOr, T, old | x)            \
    EMULATED_ATOMIC(atomicExch, T, x)                \
    EMULATED_ATOMIC(atomicMin, T, x < old ? x : old) \
    EMULATED_ATOMIC(atomicMax, T, x > old ? x : old)
EMULATED_ATOMICS(int)
EMULATED_ATOMICS(unsigned)
EMULATED_ATOMICS(unsigned long long)
EMULATED_ATOMIC(atomicMin, long long, x < old ? x : old)
EMULATED_ATOMIC(atomicMax, long long, x > old ? x : old)

inline unsigned atomicInc(unsigned *target, unsigned last) {
    unsigned old = *target;
    *target = old >= last ? 0 : old + 1;
    return old;
}

inline void __threadfence() {}

/* Bits */

inline unsigned __umulhi(unsigned a, unsigned b) {
    return (unsigned)((uint64_t)a * b >> 32);
}

inline int __popc(unsigned x) {
    return __builtin_popcount(x);
}

inline int __ffs(int x) {
    return __builtin_ffs(x);
}

inline int __clzll(long long x) {
    return x ? __builtin_clzll((unsigned long long)x) : 64;
}
