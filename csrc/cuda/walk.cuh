/* A loop nest over several arrays, in the form in which a thread finds its place in it. */
#pragma once

#include "cuda/runtime.cuh"

namespace zt {

/* Division by multiplication (Granlund and Montgomery, 1994), for numbers below 2^31. */
struct divisor {
    uint32_t magic, shift;

    static divisor of(int64_t d) {
        uint64_t value = (uint64_t)ZT_MIN(d, (int64_t)1 << 31);
        uint32_t shift = value == 1 ? 0 : (uint32_t)(64 - __builtin_clzll(value - 1));
        return {(uint32_t)(((((uint64_t)1 << shift) - value) << 32) / value + 1), shift};
    }

    __device__ __forceinline__ uint32_t divide(uint32_t n) const {
        return (__umulhi(n, magic) + n) >> shift;
    }
};

/* Up to N arrays. A kernel takes it as `const __grid_constant__`, or each thread would copy it. */
template <int N> struct walk {
    int inner_count;
    int64_t outer_strides[N];
    struct {
        int64_t length;
        divisor by_length;
        int64_t strides[N];
    } inner[ZT_MAX_RANK - 1];

    /* Loop 0 is the innermost, and array k steps through loop i by stride(k, i). No length is 0. */
    template <class Stride>
    static walk over(int rank, const int64_t *lengths, int array_count, Stride stride) {
        walk w = {};
        w.inner_count = ZT_MAX(rank - 1, 0);
        for (int i = 0; i < w.inner_count; i++) {
            w.inner[i].length = lengths[i];
            w.inner[i].by_length = divisor::of(lengths[i]);
        }
        for (int i = 0; i < rank; i++)
            for (int k = 0; k < array_count; k++)
                (i < w.inner_count ? w.inner[i].strides : w.outer_strides)[k] = stride(k, i);
        return w;
    }

    static walk over(const zt_plan &plan) {
        return over(plan.rank, plan.shape, ZT_MIN(plan.count, N),
                    [&](int k, int i) { return plan.arrays[k].strides[i]; });
    }

    /* The offsets of the first M arrays' elements at `position`. That is an int64_t, or a uint32_t
     * below 2^31, which makes for less code. */
    template <class Index, int M>
    __device__ __forceinline__ void locate(Index position, int64_t (&offsets)[M]) const {
        ZT_UNROLL
        for (int k = 0; k < M; k++)
            offsets[k] = 0;
#pragma unroll 1
        for (int i = 0; i < inner_count; i++) {
            Index length = (Index)inner[i].length;
            Index rest = sizeof(Index) == 4 || position <= INT32_MAX
                             ? (Index)inner[i].by_length.divide((uint32_t)position)
                             : position / length;
            ZT_UNROLL
            for (int k = 0; k < M; k++)
                offsets[k] += (position - rest * length) * inner[i].strides[k];
            position = rest;
        }
        ZT_UNROLL
        for (int k = 0; k < M; k++)
            offsets[k] += position * outer_strides[k];
    }
};

} // namespace zt
