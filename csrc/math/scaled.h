/* Numbers with an exponent of their own, for products whose factors leave the range. */
#pragma once

#include "simd/lanes.h"

/* m 2^e. `e` is whole and finite; `m` is within a few dozen binades of 1, or 0, infinite or NaN. */
typedef struct vscaled {
    vreal m, e;
} vscaled;

ZT_INLINE vscaled scaled(vreal m, vreal e) {
    vscaled s = {m, e};
    return s;
}

ZT_INLINE vscaled scaled_of(vreal x) {
    vreal e = v_exponent(x);
    vmask splits = v_isfinite(e);
    return scaled(v_select(splits, v_mantissa(x), x), v_select(splits, e, K(0)));
}

ZT_INLINE vreal scaled_round(vscaled s) {
    return v_scale(s.m, s.e);
}

ZT_INLINE vscaled scaled_mul(vscaled s, vscaled t) {
    return scaled(s.m * t.m, s.e + t.e);
}

ZT_INLINE vscaled scaled_div(vscaled s, vscaled t) {
    return scaled(s.m / t.m, s.e - t.e);
}

ZT_NOINLINE vreal scaled_times_far(vreal m, vreal e, vreal x) {
    return scaled_round(scaled_mul(scaled(m, e), scaled_of(x)));
}

/* s x, rounded once unless it is subnormal. */
ZT_INLINE vreal scaled_times(vscaled s, vreal x) {
    vreal product = s.m * v_pow2(s.e) * x;
    vmask near = v_lt(v_abs(s.e), K(0.5 * REAL_MAX_EXPONENT));
    if (ZT_UNLIKELY(!v_all(near)))
        product = v_select(near, product, scaled_times_far(s.m, s.e, x));
    return product;
}
