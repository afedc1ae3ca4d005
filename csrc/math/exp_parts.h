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

/* e^r - 1, to the absolute accuracy that e^r needs. */
ZT_INLINE vreal exp_growth(exp_parts e) {
    return v_fma(e.r * e.r, POLYNOMIAL_SPLIT(e.r, exp_tail), e.r);
}

/* factor e^r, without rounding e^r first. */
ZT_INLINE vreal exp_mantissa_times(exp_parts e, vreal factor) {
    return v_fma(factor, exp_growth(e), factor);
}

/* e^x, where that is a normal number. */
ZT_INLINE vreal exp_join(exp_parts e) {
    return exp_mantissa_times(e, e.scale);
}

/* 1 + e^x, where e^x is a normal number. float32 gains from fewer operations, and float64 from a
 * shorter chain of them. */
ZT_INLINE vreal exp_join_plus_one(exp_parts e) {
    return v_fma(e.scale, BY_PRECISION(exp_near_zero(e.r), 1 + exp_growth(e)), K(1));
}

/* e^x - 1, where e^x is a normal number. */
ZT_INLINE vreal exp_join_minus_one(exp_parts e) {
    return v_fma(e.scale, v_fma(e.r * e.r, POLYNOMIAL_SPLIT(e.r, expm1_tail), e.r), e.scale - 1);
}

/* a b e^x for any x, which makes it slow. The exponential's 0 prevails over an infinite factor. */
ZT_NOINLINE vreal exp_times_far(vreal hi, vreal lo, vreal a, vreal b) {
    vscaled product =
        scaled_mul(scaled_mul(exp_scaled_pair(pair(hi, lo)), scaled_of(a)), scaled_of(b));
    vreal zero = K(0) * v_clamp(product.m, K(-1), K(1));
    return v_select(v_lt(hi, K(-EXP_LIMIT)), zero, scaled_round(product));
}

/* `middle`, but a b e^x in the lanes that are `far`. */
ZT_INLINE vreal with_exponential(vreal middle, vmask far, vpair x, vreal a, vreal b) {
    if (ZT_UNLIKELY(v_any(far)))
        return v_select(far, exp_times_far(x.hi, x.lo, a, b), middle);
    return middle;
}

/* The same for the lanes in which x is below -EXP_MODERATE. */
ZT_INLINE vreal with_tail(vreal middle, vpair x, vreal a, vreal b) {
    return with_exponential(middle, v_lt(x.hi, K(-EXP_MODERATE)), x, a, b);
}
