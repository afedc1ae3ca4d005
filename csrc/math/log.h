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

/* Of |x|. At 0 and infinity f is 0 and e infinite. */
ZT_INLINE log_argument log_reduce(vreal x) {
    vreal m = v_abs(v_mantissa(x)), e = v_exponent(x);
    vmask high = v_gt(m, K(SQRT2));
    log_argument reduced = {v_select(high, e + 1, e), v_select(high, m * K(0.5), m) - 1};
    return reduced;
}

/* 2s = f - s f leaves the exact f as the leading term. */
ZT_INLINE vreal log_reduced(log_argument a) {
    vreal s = a.f / (2 + a.f), z = s * s;
    vreal rest = v_fma(s, v_fma(z, POLYNOMIAL(z, log_tail), -a.f), a.e * K(LN2_LO));
    return v_fma(a.e, K(LN2_HI), a.f + rest);
}

/* Within 1.3 ULP. */
ZT_INLINE vreal v_log(vreal x) {
    return v_select(v_lt(x, K(0)), K(NAN), log_reduced(log_reduce(x)));
}

/* For finite x > -1. Takes e from the rounded 1 + x, but f from x itself. Within 1.6 ULP. */
ZT_INLINE vreal log1p_finite(vreal x) {
    log_argument a = log_reduce(1 + x);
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

/* log(1 + f) with s and the cubic term carried as pairs. */
ZT_INLINE vpair log1p_pair_reduced(vreal f) {
    vreal inverse = K(1) / (2 + f), s = f * inverse;
    vreal s_lo = v_fma(-s, f, v_fma(s, K(-2), f)) * inverse;
    vpair z = two_product(s, s);
    vreal tail = POLYNOMIAL(z.hi, log_pair_tail);
    vreal factor = v_fma(z.hi, tail, K(TWO_THIRDS_HI));
    vreal factor_lo = v_fma(z.hi, tail, K(TWO_THIRDS_HI) - factor) + K(TWO_THIRDS_LO);
    vpair cubic = pair_mul(pair_mul_real(z, s), pair(factor, factor_lo));
    vreal slope = v_fma(v_fma(z.hi, z.hi, z.hi), K(2), K(2));
    return pair_add_smaller(pair(s + s, s_lo * slope), cubic);
}

/* log |x| for finite non-zero x, with a relative error below 2^-64 (float32: 2^-34). */
ZT_INLINE vpair log_pair(vreal x) {
    log_argument a = log_reduce(x);
    return pair_add_smaller(pair_mul_real(K_PAIR(LN2), a.e), log1p_pair_reduced(a.f));
}
