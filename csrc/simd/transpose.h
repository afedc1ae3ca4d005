/* Transposing a square block of vectors in registers. Shuffles within 128-bit parts are the cheap
 * ones, so those parts are transposed first, and then moved whole. */
#pragma once

#include "simd/lanes.h"

#if LANES > 1
enum { PART_LANES = 128 / REAL_BITS, PARTS = LANES / PART_LANES };

/* In each part, a0 b0 a1 b1 ... from its lower halves in a and b, or from the upper ones. */
ZT_INLINE vreal v_interleave_in_parts(vreal a, vreal b, bool upper) {
#ifdef ZT_ISA_neon
    return upper ? NEON(vzip2q)(a, b) : NEON(vzip1q)(a, b);
#else
    return upper ? X86(unpackhi)(a, b) : X86(unpacklo)(a, b);
#endif
}

/* The even parts of a and then of b, or the odd ones. */
ZT_INLINE vreal v_alternate_parts(vreal a, vreal b, bool odd) {
#if defined(ZT_ISA_avx512)
    return (vreal)(odd ? _mm512_shuffle_f64x2((__m512d)a, (__m512d)b, 0xdd)
                       : _mm512_shuffle_f64x2((__m512d)a, (__m512d)b, 0x88));
#elif defined(ZT_ISA_avx2)
    return odd ? X86(permute2f128)(a, b, 0x31) : X86(permute2f128)(a, b, 0x20);
#else
    return odd ? b : a;
#endif
}

/* Transposes the lanes of each part, or the parts, of `count` vectors that lie `step` apart. Each
 * round rotates the bits of an item's position by one, until row and column have changed places. */
ZT_INLINE void transpose_items(vreal *first, int step, int count, bool whole_parts) {
    ZT_UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)count); round++) {
        vreal v[4];
        ZT_UNROLL
        for (int i = 0; i < count; i++)
            v[i] = first[i * step];
        ZT_UNROLL
        for (int i = 0; i < count; i++)
            first[i * step] =
                whole_parts
                    ? v_alternate_parts(v[2 * i % count], v[2 * i % count + 1], 2 * i >= count)
                    : v_interleave_in_parts(v[i / 2], v[(i + count) / 2], i % 2);
    }
}
#endif

/* Lane j of vector i becomes lane i of vector j. */
ZT_INLINE void v_transpose_block(vreal *block) {
#if LANES > 1
    ZT_UNROLL
    for (int i = 0; i < LANES; i += PART_LANES)
        transpose_items(block + i, 1, PART_LANES, false);
    ZT_UNROLL
    for (int i = 0; i < PART_LANES; i++)
        transpose_items(block + i, PART_LANES, PARTS, true);
#endif
}
