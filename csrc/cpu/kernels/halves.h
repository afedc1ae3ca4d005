/* Loads float16 and bfloat16 elements straight into the lanes, which is exact. */
#pragma once

#include "math/convert.h"
#include "simd/lanes.h"

/* LANES elements. `dtype` should be a constant. */
ZT_INLINE vreal load_halves(const uint16_t *p, zt_dtype dtype) {
    bool is_bfloat = dtype == ZT_BFLOAT16;
#if LANES == 16
    __m256i halves = _mm256_loadu_si256((const void *)p);
    return is_bfloat ? (__m512)_mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16)
                     : _mm512_cvtph_ps(halves);
#elif LANES == 8
    __m128i halves = _mm_loadu_si128((const void *)p);
    __m256 floats = is_bfloat ? (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16)
                              : _mm256_cvtph_ps(halves);
    return BY_PRECISION(floats, _mm512_cvtps_pd(floats));
#elif defined(ZT_ISA_avx2)
    __m128i halves = _mm_loadl_epi64((const void *)p);
    return _mm256_cvtps_pd(is_bfloat ? (__m128)_mm_unpacklo_epi16(_mm_setzero_si128(), halves)
                                     : _mm_cvtph_ps(halves));
#elif defined(ZT_ISA_neon)
    uint16x4_t halves = {0};
    memcpy(&halves, p, LANES * sizeof *p);
    float32x4_t floats = is_bfloat ? vreinterpretq_f32_u32(vshll_n_u16(halves, 16))
                                   : vcvt_f32_f16(vreinterpret_f16_u16(halves));
    return BY_PRECISION(floats, vcvt_f64_f32(vget_low_f32(floats)));
#else
    return (real)(is_bfloat ? float_of_bits((uint32_t)*p << 16) : float_of_half(*p));
#endif
}

/* Fewer than LANES elements, and zeros in the other lanes. */
ZT_NOINLINE vreal load_few_halves(const uint16_t *p, int64_t count, zt_dtype dtype) {
    uint16_t padded[LANES] = {0};
    memcpy(padded, p, (size_t)count * sizeof *p);
    return load_halves(padded, dtype);
}
