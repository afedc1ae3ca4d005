/* What reductions need beyond lanes.h: elements narrower than their lanes, and moves across lanes.
 */
#pragma once

#include "simd/lanes.h"

#if ZT_BITS == REAL_BITS

/* An element in memory. */
typedef real stored;

#ifdef ZT_ISA_avx2
/* Rows end far more often than arrays do, too often for v_load's call out of line. */
ZT_INLINE __m256i first_lanes(int64_t n) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)n * (REAL_BITS / 32)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

/* min(n, LANES) elements, and any number in the other lanes. */
ZT_INLINE vreal v_load_stored(const stored *p, int64_t n) {
#ifdef ZT_ISA_avx2
    return n < LANES ? X86(maskload)(p, first_lanes(n)) : X86(loadu)(p);
#else
    return v_load(p, n);
#endif
}

ZT_INLINE void v_store_stored(stored *p, int64_t n, vreal x) {
#ifdef ZT_ISA_avx2
    n < LANES ? X86(maskstore)(p, first_lanes(n), x) : X86(storeu)(p, x);
#else
    v_store(p, n, x);
#endif
}

#else

typedef float stored;

#ifdef ZT_ISA_avx2
ZT_INLINE __m128i first_floats(int64_t n) {
    return _mm_cmpgt_epi32(_mm_set1_epi32((int)n), _mm_setr_epi32(0, 1, 2, 3));
}
#endif

ZT_INLINE vreal v_load_stored(const stored *p, int64_t n) {
#if defined(ZT_ISA_avx512)
    return _mm512_cvtps_pd(n < LANES ? _mm256_maskz_loadu_ps((vmask)((1U << n) - 1), p)
                                     : _mm256_loadu_ps(p));
#elif defined(ZT_ISA_avx2)
    return _mm256_cvtps_pd(n < LANES ? _mm_maskload_ps(p, first_floats(n)) : _mm_loadu_ps(p));
#elif defined(ZT_ISA_neon)
    return vcvt_f64_f32(n < LANES ? vld1_dup_f32(p) : vld1_f32(p));
#else
    return (real)*p;
#endif
}

ZT_INLINE void v_store_stored(stored *p, int64_t n, vreal x) {
#if defined(ZT_ISA_avx512)
    n < LANES ? _mm256_mask_storeu_ps(p, (vmask)((1U << n) - 1), _mm512_cvtpd_ps(x))
              : _mm256_storeu_ps(p, _mm512_cvtpd_ps(x));
#elif defined(ZT_ISA_avx2)
    n < LANES ? _mm_maskstore_ps(p, first_floats(n), _mm256_cvtpd_ps(x))
              : _mm_storeu_ps(p, _mm256_cvtpd_ps(x));
#elif defined(ZT_ISA_neon)
    if (n < LANES)
        vst1_lane_f32(p, vcvt_f32_f64(x), 0);
    else
        vst1_f32(p, vcvt_f32_f64(x));
#else
    *p = (stored)x;
#endif
}

#endif

/* i in lane i. */
ZT_INLINE vreal v_lane_numbers(void) {
    static const real numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return v_load(numbers, LANES);
}

ZT_INLINE real v_lane(const vreal *x, int64_t lane) {
    return ((const real *)x)[lane];
}

/* The even lanes of a and then of b, or with `parity` 1 the odd ones. */
ZT_INLINE vreal v_alternate(vreal a, vreal b, int parity) {
#if defined(ZT_ISA_avx512)
    vuint picks = v_bits(2 * v_lane_numbers() + (ROUNDING_SHIFT + K(parity)));
    return X86(permutex2var)(a, (__m512i)picks, b);
#elif defined(ZT_ISA_avx2)
    vreal halves = parity ? BY_PRECISION(_mm256_shuffle_ps(a, b, 0xdd), _mm256_unpackhi_pd(a, b))
                          : BY_PRECISION(_mm256_shuffle_ps(a, b, 0x88), _mm256_unpacklo_pd(a, b));
    return (vreal)_mm256_permute4x64_pd((__m256d)halves, 0xd8);
#elif defined(ZT_ISA_neon)
    return parity ? NEON(vuzp2q)(a, b) : NEON(vuzp1q)(a, b);
#else
    return parity ? b : a;
#endif
}

/* The inverse: a0 b0 a1 b1 ..., from the lower halves of a and b or from the `upper` ones. */
ZT_INLINE vreal v_interleave(vreal a, vreal b, int upper) {
#if defined(ZT_ISA_avx512)
    const int start_of_b = LANES, first = upper * LANES / 2;
    vreal half = K(0.5) * v_lane_numbers(), source = v_floor(half);
    vreal picks = source + (half - source) * K(2 * start_of_b) + K(first);
    return X86(permutex2var)(a, (__m512i)v_bits(picks + ROUNDING_SHIFT), b);
#elif defined(ZT_ISA_avx2)
    __m256d low = (__m256d)X86(unpacklo)(a, b), high = (__m256d)X86(unpackhi)(a, b);
    return (vreal)(upper ? _mm256_permute2f128_pd(low, high, 0x31)
                         : _mm256_permute2f128_pd(low, high, 0x20));
#elif defined(ZT_ISA_neon)
    return upper ? NEON(vzip2q)(a, b) : NEON(vzip1q)(a, b);
#else
    return upper ? b : a;
#endif
}
