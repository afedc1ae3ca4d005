/* The exponential, in the forms that other functions are built from. */
#pragma once

#include "math/coefficients/exp.h"
#include "math/pair.h"
#include "math/polynomial.h"
#include "math/scaled.h"

/* Beyond this, e^x is out of range even when multiplied by any finite number. */
#define EXP_LIMIT (3 * 0.69 * REAL_MAX_EXPONENT)

/* x = k ln 2 + head + tail, with |head| <= ln(2) / 2 exact and the tail tiny. */
typedef struct exp_argument {
    vreal k, head, tail;
} exp_argument;

/* For |x| <= EXP_LIMIT. */
ZT_INLINE exp_argument exp_reduce(vreal x) {
    vreal k = v_fma(x, K(LOG2_E), ROUNDING_SHIFT) - ROUNDING_SHIFT;
    exp_argument reduced = {k, v_fma(k, K(-LN2_HI), x), k * K(-LN2_LO)};
    return reduced;
}

ZT_INLINE vreal exp_near_zero(vreal r) {
    vreal tail = BY_PRECISION(POLYNOMIAL(r, exp_tail), POLYNOMIAL_SPLIT(r, exp_tail));
    return v_fma(v_fma(tail, r, K(1)), r, K(1));
}

/* e^x = 2^k e^r for every x, with a polynomial for e^r in [0.7, 1.42]. Within 1 ULP. */
ZT_INLINE vscaled exp_scaled(vreal x) {
    exp_argument a = exp_reduce(v_clamp(x, K(-EXP_LIMIT), K(EXP_LIMIT)));
    return scaled(exp_near_zero(v_fma(a.k, K(-LN2_LO), a.head)), a.k);
}

/* The same for a pair whose low part is a few ULP of the high part. */
ZT_INLINE vscaled exp_scaled_pair(vpair x) {
    exp_argument a = exp_reduce(v_clamp(x.hi, K(-EXP_LIMIT), K(EXP_LIMIT)));
    vreal lo = v_select(v_lt(v_abs(x.hi), K(EXP_LIMIT)), x.lo, K(0));
    return scaled(exp_near_zero(a.head + v_fma(a.k, K(-LN2_LO), lo)), a.k);
}

ZT_INLINE vreal v_exp(vreal x) {
    return scaled_round(exp_scaled(x));
}

/* e^(head + tail) - 1, whose high part is the head itself and low part under a fifth of that. */
ZT_INLINE vpair expm1_reduced(exp_argument a) {
    vreal r = a.head + a.tail;
    return pair(a.head, v_fma(r * r, POLYNOMIAL_SPLIT(r, expm1_tail), a.tail));
}

/* 2^k ((1 - 2^-k) + (e^r - 1)), in which the sum that cancels is exact. Within 1.5 ULP. */
ZT_INLINE vreal v_expm1(vreal x) {
    exp_argument a = exp_reduce(v_clamp(x, K(-REAL_DIGITS), K(EXP_LIMIT)));
    vpair growth = expm1_reduced(a);
    vreal offset = 1 - v_pow2(-v_min(a.k, K(2 * REAL_DIGITS)));
    return v_copysign(v_scale((offset + growth.hi) + growth.lo, a.k), x);
}
