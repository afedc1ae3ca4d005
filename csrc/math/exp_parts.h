/* The exponential without care for range, for functions that treat their tails apart anyway. */
#pragma once

#include "math/exp.h"

/* Up to this in size, e^x and its square are normal numbers, and e^-|x| is nothing beside 1. */
#define EXP_MODERATE (0.34 * REAL_MAX_EXPONENT)

/* e^x = 2^k e^r with |r| <= ln(2) / 2. `scale` is 2^k if that is a normal number. */
typedef struct exp_parts {
    vreal k, scale, r;
} exp_parts;

/* The shift that rounds k also adds the exponent's bias, which saves v_pow2's addition. */
ZT_INLINE exp_parts exp_split(vreal x) {
    vreal shift = ROUNDING_SHIFT + REAL_MAX_EXPONENT;
    vreal shifted = v_fma(x, K(LOG2_E), shift), k = shifted - shift;
    exp_parts e = {k, v_from_bits(v_bits(shifted) << (REAL_DIGITS - 1)),
                   v_fma(k, K(-LN2_LO), v_fma(k, K(-LN2_HI), x))};
    return e;
}

ZT_INLINE exp_parts exp_split_pair(vpair x) {
    exp_parts e = exp_split(x.hi);
    e.r = v_fma(e.k, K(-LN2_HI), x.hi) + v_fma(e.k, K(-LN2_LO), x.lo);
    return e;
}

/* e^x, where that is a normal number. */
ZT_INLINE vreal exp_join(exp_parts e) {
    return e.scale * exp_near_zero(e.r);
}

/* 1 + e^x, where e^x is a normal number. */
ZT_INLINE vreal exp_join_plus_one(exp_parts e) {
    return v_fma(e.scale, exp_near_zero(e.r), K(1));
}

/* factor e^r, without rounding e^r first. */
ZT_INLINE vreal exp_mantissa_times(exp_parts e, vreal factor) {
    return v_fma(factor, v_fma(e.r * e.r, POLYNOMIAL(e.r, exp_tail), e.r), factor);
}
