/* Lanes for AVX-512 F, DQ, BW and VL. */
#pragma once

#include <immintrin.h>

#define VECTOR_BITS 512
#define X86(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#define X86_ROUND X86(roundscale)
#define X86_COMPARE BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)

#include "simd/vector.h"
#include "simd/x86.h"

typedef BY_PRECISION(__mmask16, __mmask8) vmask;

ZT_INLINE vreal v_load(const real *p, int64_t n) {
    if (ZT_UNLIKELY(n < LANES))
        return X86(mask_loadu)(K(1), (vmask)((1U << n) - 1), p);
    return X86(loadu)(p);
}

ZT_INLINE void v_store(real *p, int64_t n, vreal x) {
    if (ZT_UNLIKELY(n < LANES))
        X86(mask_storeu)(p, (vmask)((1U << n) - 1), x);
    else
        X86(storeu)(p, x);
}

ZT_INLINE void v_store_mask(uint8_t *p, int64_t n, vmask m) {
    __mmask16 wanted = (__mmask16)((1U << ZT_MIN(n, LANES)) - 1);
    _mm_mask_storeu_epi8(p, wanted, _mm_maskz_set1_epi8(m, 1));
}

ZT_INLINE vmask v_lt(vreal a, vreal b) {
    return X86_COMPARE(a, b, _CMP_LT_OQ);
}

ZT_INLINE vmask v_le(vreal a, vreal b) {
    return X86_COMPARE(a, b, _CMP_LE_OQ);
}

ZT_INLINE vmask v_eq(vreal a, vreal b) {
    return X86_COMPARE(a, b, _CMP_EQ_OQ);
}

ZT_INLINE vmask v_not(vmask m) {
    return (vmask)~m;
}

ZT_INLINE vreal v_select(vmask m, vreal a, vreal b) {
    return X86(mask_blend)(m, b, a);
}

ZT_INLINE unsigned v_mask_bits(vmask m) {
    return m;
}

ZT_INLINE vreal v_lookup(const real *table, vuint index) {
#if REAL_BITS == 32
    return _mm512_permutexvar_ps((__m512i)index, _mm512_loadu_ps(table));
#else
    return _mm512_permutex2var_pd(_mm512_loadu_pd(table), (__m512i)index,
                                  _mm512_loadu_pd(table + 8));
#endif
}

ZT_INLINE vreal v_scale(vreal x, vreal k) {
    return X86(scalef)(x, k);
}

ZT_INLINE vreal v_exponent(vreal x) {
    return X86(getexp)(x);
}

ZT_INLINE vreal v_mantissa(vreal x) {
    return X86(getmant)(x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_src);
}

#if REAL_BITS == 64
/* Newton's method from a 14-bit estimate. Its last step is good to 26 bits, so it is taken a little
 * too long and a little too short: if both round alike, so does the root. Otherwise, which for
 * random x is once in a million, and where the residual could underflow, the divider decides. */
#define v_bulk_sqrt v_newton_sqrt
ZT_INLINE vreal v_newton_sqrt(vreal x) {
    enum { ZEROS_AND_INFINITY = 0x0e };
    vmask is_own_root = _mm512_fpclass_pd_mask(x, ZEROS_AND_INFINITY);
    vreal inverse = _mm512_maskz_rsqrt14_pd(v_not(is_own_root), x);
    vreal root = x * inverse, slope = inverse * K(0.5), error = v_fma(-root, slope, K(0.5));
    root = v_fma(root, error, root);
    slope = v_fma(slope, error, slope);
    root = v_fma(v_fma(-root, root, x), slope, root);
    vreal residual = v_fma(-root, root, x);
    vreal long_step = v_fma(residual, slope * K(1 + 0x1p-20), root);
    vreal short_step = v_fma(residual, slope * K(1 - 0x1p-20), root);
    if (ZT_UNLIKELY(X86_COMPARE(long_step, short_step, _CMP_NEQ_OQ) | v_lt(K(0x1p450), inverse)))
        return v_sqrt(x);
    return v_select(is_own_root, x, long_step);
}
#endif
