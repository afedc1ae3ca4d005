/* Between packets as they lie in memory and the values that a kernel works on. */
#pragma once

#include <type_traits>

#include "cuda/element.cuh"

namespace zt {

/* A float16 or a bfloat16. Which, a kernel learns as it runs, and so serves both. */
struct narrow_float {
    uint16_t bits;
};

template <class T, bool narrow>
using stored_as = std::conditional_t<narrow && std::is_same_v<T, float>, narrow_float, T>;

/* A packet in whole registers. Splitting it into smaller elements would wait for its load. */
template <class T, int N> struct sealed {
    static constexpr size_t BYTES = N * sizeof(T);
    using word = std::conditional_t<sizeof(T) < 4 && BYTES >= 4, uint32_t, T>;

    packet<word, BYTES / sizeof(word)> words;

    __device__ __forceinline__ void gather(const char *first, int64_t stride) {
        T elements[N];
        ZT_UNROLL
        for (int i = 0; i < N; i++)
            elements[i] = *(const T *)(first + i * stride);
        memcpy(&words, elements, BYTES);
    }
};

template <class Stored, int N, class T>
ZT_INLINE void unpack(const sealed<Stored, N> &source, zt_dtype, T *x) {
    packet<Stored, N> p;
    memcpy(&p, &source, sizeof p);
    ZT_UNROLL
    for (int i = 0; i < N; i++)
        x[i] = convert<T>(p.elements[i]);
}

template <class T, int N> ZT_INLINE void pack(const T *x, zt_dtype, packet<T, N> &p) {
    ZT_UNROLL
    for (int i = 0; i < N; i++)
        p.elements[i] = x[i];
}

/* 16-bit floats are rounded in pairs, the first in the low half, which a GPU from sm_80 on does
 * several times as fast. As in math/convert.h, NaN keeps its sign. */
template <zt_dtype dtype> ZT_INLINE uint32_t round_pair(float first, float second) {
#if __CUDA_ARCH__ >= 800
    uint32_t pair;
    if constexpr (dtype == ZT_FLOAT16)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair | (__byte_perm(bits_of_float(first), bits_of_float(second), 0x7632) & 0x80008000);
#else
    uint32_t low = convert<type_of<dtype>>(first).bits, high = convert<type_of<dtype>>(second).bits;
    return low | high << 16;
#endif
}

template <int N> ZT_INLINE void unpack(const sealed<narrow_float, N> &p, zt_dtype dtype, float *x) {
    const uint32_t *pairs = p.words.elements;
    if (dtype == ZT_FLOAT16) {
        ZT_UNROLL
        for (int i = 0; i < N; i++)
            x[i] = float_of_half((uint16_t)(pairs[i / 2] >> i % 2 * 16));
    } else {
        ZT_UNROLL
        for (int i = 0; i < N; i++)
            x[i] = float_of_bits(i % 2 ? pairs[i / 2] & 0xffff0000 : pairs[i / 2] << 16);
    }
}

template <int N> ZT_INLINE void pack(const float *x, zt_dtype dtype, packet<narrow_float, N> &p) {
    uint32_t pairs[N / 2];
    if (dtype == ZT_FLOAT16) {
        ZT_UNROLL
        for (int i = 0; i < N; i += 2)
            pairs[i / 2] = round_pair<ZT_FLOAT16>(x[i], x[i + 1]);
    } else {
        ZT_UNROLL
        for (int i = 0; i < N; i += 2)
            pairs[i / 2] = round_pair<ZT_BFLOAT16>(x[i], x[i + 1]);
    }
    memcpy(&p, pairs, sizeof p);
}

} // namespace zt
