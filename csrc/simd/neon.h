/* Lanes for AArch64's NEON. */
#pragma once

#include <arm_neon.h>

#define VECTOR_BITS 128
#define NEON(name) BY_PRECISION(name##_f32, name##_f64)

#include "simd/vector.h"
#include "simd/vector_masks.h"

ZT_INLINE vreal v_splat(real c) {
    return NEON(vdupq_n)(c);
}

ZT_INLINE vreal v_in_register(vreal x) {
    return x;
}

ZT_INLINE vreal v_fma(vreal a, vreal b, vreal c) {
    return NEON(vfmaq)(c, a, b);
}

ZT_INLINE vreal v_sqrt(vreal x) {
    return NEON(vsqrtq)(x);
}

ZT_INLINE vreal v_floor(vreal x) {
    return NEON(vrndmq)(x);
}

ZT_INLINE vreal v_ceil(vreal x) {
    return NEON(vrndpq)(x);
}

ZT_INLINE vreal v_trunc(vreal x) {
    return NEON(vrndq)(x);
}

ZT_INLINE vreal v_round(vreal x) {
    return NEON(vrndnq)(x);
}

ZT_INLINE vreal v_select(vmask m, vreal a, vreal b) {
    return NEON(vbslq)(m, a, b);
}

/* Not fmin and fmax, which treat NaN and signed zeros differently from the other lanes. */
ZT_INLINE vreal v_min(vreal a, vreal b) {
    return v_select(v_lt(a, b), a, b);
}

ZT_INLINE vreal v_max(vreal a, vreal b) {
    return v_select(v_lt(b, a), a, b);
}

ZT_INLINE unsigned v_mask_bits(vmask m) {
#if REAL_BITS == 32
    return vaddvq_u32(m & (vuint){1, 2, 4, 8});
#else
    return (unsigned)vaddvq_u64(m & (vuint){1, 2});
#endif
}

ZT_INLINE vreal v_lookup(const real *table, vuint index) {
    vreal x;
    ZT_UNROLL
    for (int i = 0; i < LANES; i++)
        x[i] = table[index[i] % 16];
    return x;
}
