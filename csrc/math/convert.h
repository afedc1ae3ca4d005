/* Conversion of one element between dtypes. With constant dtypes the switches fold away. */
#pragma once

#include <math.h>
#include <string.h>

#include "core/compiler.h"
#include "ztensor/types.h"

ZT_INLINE uint32_t bits_of_float(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

ZT_INLINE float float_of_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* bits / 2^shift to nearest, ties to even. */
ZT_INLINE uint32_t shift_rounding(uint32_t bits, int shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

#ifdef __CUDA_ARCH__

/* The GPU has instructions for these, but they drop the sign of NaN. */

ZT_INLINE float float_of_half(uint16_t half) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
    return float_of_bits(bits_of_float(x) | (half & 0x8000U) << 16);
}

ZT_INLINE uint16_t half_of_float(float x) {
    uint16_t half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
    return (uint16_t)(half | (bits_of_float(x) >> 16 & 0x8000));
}

#else

ZT_INLINE float float_of_half(uint16_t half) {
    uint32_t size = half & 0x7fffU, rebiased = (size << 13) + (112U << 23);
    uint32_t bits = size >= 0x7c00 ? rebiased + (112U << 23) : rebiased;
    bits = size < 0x400 ? bits_of_float((float)(int32_t)size * 0x1p-24F) : bits;
    return float_of_bits(bits | (half & 0x8000U) << 16);
}

ZT_INLINE uint16_t half_of_float(float x) {
    uint32_t size = bits_of_float(x) & 0x7fffffff;
    uint32_t half = ZT_MIN(shift_rounding(size - (112U << 23), 13), 0x7c00U);
    /* The last place of 0.5 is the spacing of the subnormal halves. */
    half = size < 113U << 23 ? bits_of_float(fabsf(x) + 0.5F) - bits_of_float(0.5F) : half;
    half = size > 0x7f800000 ? 0x7e00 : half;
    return (uint16_t)(half | (bits_of_float(x) >> 16 & 0x8000));
}

#endif

ZT_INLINE uint16_t bfloat_of_float(float x) {
    uint32_t bits = bits_of_float(x);
#if __CUDA_ARCH__ >= 800
    uint16_t bfloat;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bfloat) : "f"(x));
    return (uint16_t)(bfloat | (bits >> 16 & 0x8000));
#else
    return (uint16_t)(x != x ? bits >> 16 | 0x40 : shift_rounding(bits, 16));
#endif
}

/* Rounding to odd, after which rounding to a 16-bit float is as if it were the only one. */
ZT_INLINE float float_to_odd(double x) {
    float nearest = (float)x;
    uint32_t toward_zero = bits_of_float(nearest) - (fabs((double)nearest) > fabs(x));
    return float_of_bits(toward_zero | ((double)nearest != x));
}

/* Truncates. NaN gives 0, and what 64 bits cannot hold their nearest end; narrower dtypes wrap. */
ZT_INLINE int64_t integer_of_real(double x, zt_dtype to) {
    if (to == ZT_UINT64 && x >= 0x1p63)
        return (int64_t)(x < 0x1p64 ? (uint64_t)x : UINT64_MAX);
    if (fabs(x) < 0x1p63)
        return (int64_t)x;
    return x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
}

/* Any element, without loss: `whole` holds bool and integers, the rest everything else. */
typedef struct zt_element {
    zt_dtype dtype;
    int64_t whole;
    double re, im;
} zt_element;

#define LOAD_AS(type, field, expression)   \
    {                                      \
        type stored;                       \
        memcpy(&stored, p, sizeof stored); \
        element.field = expression;        \
    }                                      \
    break

ZT_INLINE zt_element load_element(const void *p, zt_dtype dtype) {
    zt_element element = {dtype, 0, 0, 0};
    float parts[2];
    switch (dtype) {
        /* clang-format off */
    case ZT_BOOL:     LOAD_AS(uint8_t, whole, stored != 0);
    case ZT_UINT8:    LOAD_AS(uint8_t, whole, stored);
    case ZT_UINT16:   LOAD_AS(uint16_t, whole, stored);
    case ZT_UINT32:   LOAD_AS(uint32_t, whole, stored);
    case ZT_INT8:     LOAD_AS(int8_t, whole, (int64_t)stored);
    case ZT_INT16:    LOAD_AS(int16_t, whole, stored);
    case ZT_INT32:    LOAD_AS(int32_t, whole, stored);
    case ZT_UINT64:
    case ZT_INT64:    LOAD_AS(int64_t, whole, stored);
    case ZT_FLOAT16:  LOAD_AS(uint16_t, re, (double)float_of_half(stored));
    case ZT_BFLOAT16: LOAD_AS(uint16_t, re, (double)float_of_bits((uint32_t)stored << 16));
    case ZT_FLOAT32:  LOAD_AS(float, re, (double)stored);
    case ZT_FLOAT64:  LOAD_AS(double, re, stored);
    /* clang-format on */
    case ZT_COMPLEX64:
        memcpy(parts, p, sizeof parts);
        element.re = (double)parts[0];
        element.im = (double)parts[1];
        break;
    case ZT_COMPLEX128:
        memcpy(&element.re, p, sizeof(double));
        memcpy(&element.im, (const char *)p + sizeof(double), sizeof(double));
        break;
    }
    return element;
}

#define ELEMENT_AS(type, x)                               \
    ((x).dtype > ZT_INT64     ? (type)(x).re              \
     : (x).dtype == ZT_UINT64 ? (type)(uint64_t)(x).whole \
                              : (type)(x).whole)

#define STORE_AS(type, ...)                  \
    {                                        \
        const type stored[] = {__VA_ARGS__}; \
        memcpy(p, stored, sizeof stored);    \
    }                                        \
    break

ZT_INLINE void store_element(void *p, zt_dtype dtype, zt_element x) {
    bool is_whole = x.dtype <= ZT_INT64;
    int64_t whole = is_whole ? x.whole : integer_of_real(x.re, dtype);
    float single = ELEMENT_AS(float, x);
    float unrounded = x.dtype == ZT_FLOAT32 ? single : float_to_odd(ELEMENT_AS(double, x));
    switch (dtype) {
        /* clang-format off */
    case ZT_BOOL:       STORE_AS(uint8_t, (uint8_t)(is_whole ? x.whole != 0 : x.re != 0 || x.im != 0));
    case ZT_UINT8:
    case ZT_INT8:       STORE_AS(uint8_t, (uint8_t)whole);
    case ZT_UINT16:
    case ZT_INT16:      STORE_AS(uint16_t, (uint16_t)whole);
    case ZT_UINT32:
    case ZT_INT32:      STORE_AS(uint32_t, (uint32_t)whole);
    case ZT_UINT64:
    case ZT_INT64:      STORE_AS(int64_t, whole);
    case ZT_FLOAT16:    STORE_AS(uint16_t, half_of_float(unrounded));
    case ZT_BFLOAT16:   STORE_AS(uint16_t, bfloat_of_float(unrounded));
    case ZT_FLOAT32:    STORE_AS(float, single);
    case ZT_FLOAT64:    STORE_AS(double, ELEMENT_AS(double, x));
    case ZT_COMPLEX64:  STORE_AS(float, single, (float)x.im);
    case ZT_COMPLEX128: STORE_AS(double, ELEMENT_AS(double, x), x.im);
        /* clang-format on */
    }
}
