/* First guesses, to about three digits. */
#pragma once

#include "math/coefficients/gamma_quantile.h"
#include "math/exp_parts.h"
#include "math/gamma_quantile/target.h"

/* Below this in size, e^u - 1 and log(1 + u) are u to more digits than a guess needs. */
#define GUESS_LINEAR 0x1p-26

/* A guess is one long chain of operations, which these two shorten. */

/* To six digits, for 0 < x <= 1. */
ZT_INLINE vreal rough_log(vreal x) {
    log_argument reduced = log_reduce_normal(x * K(0x1p64));
    return v_fma(reduced.f, POLYNOMIAL_SPLIT(reduced.f, rough_log_terms),
                 (reduced.e - 64) * K(LN2_HI));
}

/* To four digits, of its difference from 1 too, where it is a normal number. */
ZT_INLINE vreal rough_exp(vreal x) {
    exp_parts e = exp_split(x);
    return v_fma(e.scale * e.r, POLYNOMIAL_SPLIT(e.r, rough_exp_terms), e.scale);
}

/* For a < LARGE_SHAPE. The quantile y of the distribution (1 - e^-y)^a has the right form in both
 * tails, and is exact at a = 1. What is left is a polynomial in two bounded variables. */
ZT_INLINE vreal small_shape_guess(gamma_target t) {
    vreal log_power = v_select(v_lt(t.q, K(GUESS_LINEAR)), -t.q, rough_log(t.p)) / t.a;
    vreal power = rough_exp(v_max(log_power, K(-100)));
    vreal rest = v_select(v_gt(log_power, K(-GUESS_LINEAR)), -log_power, 1 - power);
    vreal y = -rough_log(v_max(rest, K(REAL_MIN * REAL_EPSILON)));
    y = v_select(v_lt(power, K(GUESS_LINEAR)), power, y);

    vreal s = v_sqrt(3 / (3 + y)), shape = t.a / (t.a + 8), sum = K(0);
    ZT_UNROLL
    for (int i = GUESS_ROWS - 1; i >= 0; i--)
        sum = v_fma(sum, shape,
                    horner(s, small_shape_guess_terms + i * GUESS_COLUMNS, GUESS_COLUMNS, 1));
    return v_fma((t.a - 1) * s * y, sum, y);
}

/* For a >= LARGE_SHAPE, with w = 1 / a and eta = z / sqrt(a). These are the first two terms of
 * Temme's asymptotic inversion (Math. Comp. 58, 1992), rearranged for log(x / a). */
ZT_INLINE vreal large_shape_guess(vreal a, vreal w, vreal eta) {
    vreal radius = v_sqrt(v_fma(eta, eta, K(25))), v = eta / radius;
    vreal second = w * POLYNOMIAL_SPLIT(v, temme_second_term);
    return a * rough_exp(v_fma(eta * radius, POLYNOMIAL_SPLIT(v, temme_first_term), second));
}
