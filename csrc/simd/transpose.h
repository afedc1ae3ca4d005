/* Transposing a square block of vectors in registers. */
#pragma once

#include "simd/lanes.h"

#if LANES > 1
/* a0 b0 a1 b1 ... from the lower halves of a and b, or from the upper ones. */
ZT_INLINE vreal v_interleave(vreal a, vreal b, bool upper) {
#if defined(ZT_ISA_avx512)
    vuint index;
    ZT_UNROLL
    for (int i = 0; i < LANES; i++)
        index[i] = (real_bits)(i / 2 + i % 2 * LANES + upper * LANES / 2);
    return X86(permutex2var)(a, (__m512i)index, b);
#elif defined(ZT_ISA_avx2)
    vreal low = X86(unpacklo)(a, b), high = X86(unpackhi)(a, b);
    return upper ? X86(permute2f128)(low, high, 0x31) : X86(permute2f128)(low, high, 0x20);
#else
    return upper ? NEON(vzip2q)(a, b) : NEON(vzip1q)(a, b);
#endif
}
#endif

/* Lane j of vector i becomes lane i of vector j. Each perfect shuffle rotates the bits of an
 * element's position by one, so log2(LANES) of them exchange its row and its column. */
ZT_INLINE void v_transpose_block(vreal *block) {
#if LANES > 1
    ZT_UNROLL
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vreal shuffled[LANES];
        ZT_UNROLL
        for (int i = 0; i < LANES; i++)
            shuffled[i] = v_interleave(block[i / 2], block[i / 2 + LANES / 2], i % 2);
        ZT_UNROLL
        for (int i = 0; i < LANES; i++)
            block[i] = shuffled[i];
    }
#endif
}
