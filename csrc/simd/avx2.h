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
