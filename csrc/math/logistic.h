/* The logistic function sigma(y) = 1 / (1 + e^-y), its derivative and its integral. All three are
 * e^y below -EXP_MODERATE, so the main path needs no care for range.
 *
 * The argument is a pair, for those that are products. A constant low part of 0 costs nothing. */
#pragma once

#include "math/coefficients/activations.h"
#include "math/exp_parts.h"

/* -|y|, in one operation. */
ZT_INLINE vreal leftward(vreal y) {
    return v_from_bits(v_bits(y) | SIGN_BIT);
}

ZT_INLINE vpair pair_leftward(vpair y) {
    return pair(leftward(y.hi), v_flipsign(-y.lo, y.hi));
}

/* On the right, sigma is 1 long before its argument is held. */
ZT_INLINE vreal logistic_hold(vreal y) {
    return v_min(K(EXP_MODERATE), y);
}

/* e^-y. From here on, y must have been held. */
ZT_INLINE exp_parts decay(vpair y) {
    exp_parts e = exp_split(-y.hi);
    e.r = e.r - y.lo;
    return e;
}

/* (1 + e)^2, without rounding 1 + e. */
ZT_INLINE vreal one_plus_squared(vreal e) {
    return v_fma(e, e + 2, K(1));
}

/* factor sigma(y) */
ZT_INLINE vreal logistic_times(vpair y, vreal factor) {
    return with_tail(factor / exp_join_plus_one(decay(y)), y, factor, K(1));
}

/* dout (sigma(y) + w sigma'(y)): the gradient of x sigma(y), given w = x dy/dx. */
ZT_INLINE vreal gate_grad(vreal dout, vpair y, vreal w) {
    vreal e = exp_join(decay(y)), d = 1 + e;
    return with_tail(dout * (v_fma(w, e, d) / (d * d)), y, 1 + w, dout);
}

/* log(1 + t) = 2 atanh(s), s = t / (2 + t), for t in [0, 1], which needs no reduction. */
ZT_INLINE vreal log1p_unit(vreal t) {
    vreal s = t / (2 + t), z = s * s;
    return v_fma(s, v_fma(z, POLYNOMIAL(z, log1p_unit_tail), -t), t);
}
