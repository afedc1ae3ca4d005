/* The logarithm, in the forms that other functions are built from. All write x as 2^e (1 + f) with
 * 1 + f within a factor sqrt 2 of 1, and use log(1 + f) = 2 atanh(s), s = f / (2 + f). */
#pragma once

#include "math/coefficients/exp.h"
#include "math/coefficients/log.h"
#include "math/pair.h"
#include "math/polynomial.h"

typedef struct log_argument {
    vreal e, f;
} log_argument;

/* The bits above the fraction as a number, plus an offset that the caller subtracts. */
ZT_INLINE vreal exponent_field(vuint bits) {
    return v_from_bits(bits >> (REAL_DIGITS - 1) | v_bits(ROUNDING_SHIFT));
}

#define EXPONENT_FIELD_OF_ONE (ROUNDING_SHIFT + REAL_MAX_EXPONENT)

/* For a positive normal x. The offset makes a mantissa above sqrt 2 carry into the exponent. */
ZT_INLINE log_argument log_reduce_normal(vreal x) {
    const real_bits fraction = ((real_bits)1 << (REAL_DIGITS - 1)) - 1;
    vuint least = v_bits(K(SQRT2 / 2)) + 1, carried = v_bits(x) + (v_bits(K(1)) - least);
    log_argument reduced = {exponent_field(carried) - EXPONENT_FIELD_OF_ONE,
                            v_from_bits((carried & fraction) + least) - 1};
    return reduced;
}

/* At 0 and infinity f is 0 and e infinite; below 0, f is NaN. */
ZT_INLINE log_argument log_reduce_signed(vreal x) {
    if (ZT_LIKELY(v_all(v_ge(x, K(REAL_MIN)) & v_le(x, K(REAL_MAX)))))
        return log_reduce_normal(x);
    log_argument a = log_reduce_normal(v_abs(v_mantissa(x)));
    log_argument reduced = {a.e + v_exponent(x), v_select(v_ge(x, K(0)), a.f, K(NAN))};
    return reduced;
}

/* Of |x|. */
ZT_INLINE log_argument log_reduce(vreal x) {
    return log_reduce_signed(v_abs(x));
}

/* log(1 + f) - f + small. 2s = f - s f leaves the exact f as the logarithm's leading term. */
ZT_INLINE vreal log1p_rest(vreal f, vreal small) {
    vreal s = f / (2 + f), z = s * s;
    return v_fma(s, v_fma(z, POLYNOMIAL(z, log_tail), -f), small);
}

ZT_INLINE vreal log_reduced(log_argument a) {
    return v_fma(a.e, K(LN2_HI), a.f + log1p_rest(a.f, a.e * K(LN2_LO)));
}

/* Within 1.3 ULP. */
ZT_INLINE vreal v_log(vreal x) {
    return log_reduced(log_reduce_signed(x));
}

/* log(x) + small, for a positive normal x: the logarithm of x (1 + small), if that is tiny. */
ZT_INLINE vreal log_plus(vreal x, vreal small) {
    log_argument a = log_reduce_normal(x);
    return v_fma(a.e, K(LN2_HI), a.f + log1p_rest(a.f, v_fma(a.e, K(LN2_LO), small)));
}

/* For finite x > -1. Takes e from the rounded 1 + x, but f from x itself. Within 1.6 ULP. */
ZT_INLINE vreal log1p_finite(vreal x) {
    log_argument a = log_reduce_normal(1 + x);
    vreal scale = v_scale(K(1), -a.e);
    a.f = v_fma(x, scale, scale - 1);
    return log_reduced(a);
}

ZT_INLINE vreal v_log1p(vreal x) {
    vreal y = v_copysign(log1p_finite(x), x);
    vmask ordinary = v_gt(x, K(-1)) & v_lt(x, K(INFINITY));
    if (ZT_UNLIKELY(!v_all(ordinary)))
        y = v_select(ordinary, y, v_log(1 + x));
    return y;
}

/* 2 atanh(s + s_lo) for |s| <= 3 - 2 sqrt 2, with the cubic term carried as a pair too. */
ZT_INLINE vpair twice_atanh_pair(vreal s, vreal s_lo) {
    vpair z = two_product(s, s);
    vreal tail = POLYNOMIAL(z.hi, log_pair_tail);
    vreal factor = v_fma(z.hi, tail, K(TWO_THIRDS_HI));
    vreal factor_lo = v_fma(z.hi, tail, K(TWO_THIRDS_HI) - factor) + K(TWO_THIRDS_LO);
    vpair cubic = pair_mul(pair_mul_real(z, s), pair(factor, factor_lo));
    vreal slope = v_fma(v_fma(z.hi, z.hi, z.hi), K(2), K(2));
    return pair_add_smaller(pair(s + s, s_lo * slope), cubic);
}

/* log(x 2^e) for a positive normal x, as a pair. The mantissa m is taken not from 1 but from the
 * nearest sixteenth c, whose logarithm is tabulated: that leaves t = 2 (m - c) / (m + c) so small
 * that only its first power needs a low part. */
ZT_INLINE vpair log_pair_normal(vreal x, vreal e) {
    const real_bits sixteenth = (real_bits)1 << (REAL_DIGITS - 5);
    vuint mantissa = (v_bits(x) & (16 * sixteenth - 1)) | v_bits(K(1));
    vuint centre = (mantissa + sixteenth / 2) & -sixteenth, i = centre >> (REAL_DIGITS - 5);
    e = exponent_field(v_bits(x) + 17 * sixteenth / 2) - (EXPONENT_FIELD_OF_ONE - e);

    vreal m = v_from_bits(mantissa), c = v_from_bits(centre), d = m - c;
    vreal inverse = 1 / (m + c), t = (d + d) * inverse, z = t * t;
    vreal overshoot = v_fma(t, d, v_fma(t, c + c, -(d + d)));
    vreal rest = v_fma(-overshoot, inverse, v_fma(e, K(LN2_REST), v_lookup(log_centre_lo, i)));
    rest = v_fma(t * z, POLYNOMIAL(z, log_centre_tail), rest);
    vpair lead = fast_two_sum(v_fma(e, K(LN2_SHORT), v_lookup(log_centre_hi, i)), t);
    vpair sum = fast_two_sum(lead.hi, rest);
    return pair(sum.hi, sum.lo + lead.lo);
}

/* log |x|, with a relative error below 2^-63 (float32: 2^-34). The high part is right also for 0,
 * infinity and NaN. */
ZT_INLINE vpair log_pair(vreal x) {
    if (ZT_LIKELY(v_all(v_isnormal(x))))
        return log_pair_normal(v_abs(x), K(0));
    return log_pair_normal(v_abs(v_mantissa(x)), v_exponent(x));
}
