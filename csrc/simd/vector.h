/* What the instruction sets with vectors share: GCC's and Clang's vector types. */
#pragma once

#define LANES (VECTOR_BITS / REAL_BITS)

typedef real vreal __attribute__((vector_size(VECTOR_BITS / 8)));
typedef real_bits vuint __attribute__((vector_size(VECTOR_BITS / 8)));

ZT_INLINE vuint v_bits(vreal x) {
    return (vuint)x;
}

ZT_INLINE vreal v_from_bits(vuint bits) {
    return (vreal)bits;
}
