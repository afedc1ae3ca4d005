/* Lanes for AVX2 with FMA. */
#pragma once

#include <immintrin.h>

#define VECTOR_BITS 256
#define X86(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)
#define X86_ROUND X86(round)

#include "simd/vector.h"
#include "simd/vector_masks.h"
#include "simd/x86.h"

ZT_INLINE vreal v_select(vmask m, vreal a, vreal b) {
    return X86(blendv)(b, a, (vreal)m);
}

ZT_INLINE unsigned v_mask_bits(vmask m) {
    return (unsigned)X86(movemask)((vreal)m);
}

/* Not a gather, which is slow on many processors that lack AVX-512. */
ZT_INLINE vreal v_lookup(const real *table, vuint index) {
#if REAL_BITS == 32
    return v_select(index << 28,
                    _mm256_permutevar8x32_ps(_mm256_loadu_ps(table + 8), (__m256i)index),
                    _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), (__m256i)index));
#else
    vuint i = index % 16;
    return _mm256_setr_pd(table[i[0]], table[i[1]], table[i[2]], table[i[3]]);
#endif
}
