/* The polygamma functions of order n >= 1, which are (-1)^(n+1) n! zeta(n + 1, x) with Hurwitz's
 * zeta function (DLMF 25.11.12).
 *
 * All the range, and all the sensitivity to x, lie in the first term n! / x^(n+1). What multiplies
 * it, x^(n+1) zeta(n + 1, x), only rises from 1 at x = 0 towards x/n + 1/2.
 */
#pragma once

#include "math/coefficients/gamma.h"
#include "math/coefficients/hurwitz.h"
#include "math/exp.h"
#include "math/periodic.h"

/* Beyond this the excess is too small to see, and its polynomials could overflow. */
#define ZETA_EXCESS_LIMIT BY_PRECISION(0x1p13, 0x1p32)

/* Between this and its reciprocal, a fitted order's intermediates are all normal numbers. */
#define POLYGAMMA_PLAIN_LIMIT BY_PRECISION(0x1p30, 0x1p38)

/* Past the table, Stirling's sqrt(2 pi n) (n/e)^n e^(1/(12n) - ...). */
ZT_INLINE vscaled factorial_scaled(int n) {
    if (n <= LAST_FITTED_ORDER)
        return scaled(K(factorials[n]), K(0));
    vreal correction = exp_near_zero(rational_at(K(n * n), &lgamma_stirling) / K(n));
    vscaled power = whole_power_scaled(pair_mul_real(K_PAIR(STIRLING_INVERSE_E), K(n)), n);
    return scaled(power.m * v_sqrt(K(STIRLING_TWO_PI) * K(n)) * correction, power.e);
}

/* n x^(n+1) zeta(n + 1, x) - x - n/2, for n <= LAST_FITTED_ORDER and x >= 0. */
ZT_INLINE vfraction zeta_excess_parts(vreal x, int n) {
    return rational_parts(v_min(K(ZETA_EXCESS_LIMIT), x), &zeta_excess[n - 1]);
}

/* y^(n+1) zeta(n + 1, y) by the Euler-Maclaurin formula (DLMF 25.11.43), for y >= n + 10. */
ZT_INLINE vreal zeta_ratio_asymptotic(vreal y, int n) {
    vreal inverse = K(1) / y, square = inverse * inverse, sum = K(0);
    for (int j = ZT_LENGTH(euler_maclaurin); j >= 1; j--)
        sum = v_fma(sum, square * K((n + 2 * j) * (n + 2 * j + 1)), K(euler_maclaurin[j - 1]));
    return y / K(n) + v_fma(sum, K(n + 1) * inverse, K(0.5));
}

/* x^(n+1) zeta(n + 1, x) for a high order: the terms (1 + k/x)^-(n+1), until they are negligible
 * or the asymptotic series can take the rest. One or the other comes within 40 terms. The
 * worst error found in polygamma is 12 ULP. */
ZT_INLINE vreal zeta_ratio_summed(vreal x, int n) {
    vreal start = K(n + 10), sum = K(0), term = K(1), y = x;
    vmask active = v_lt(x, start);
    for (int k = 1; v_any(active); k++) {
        sum = v_select(active, sum + term, sum);
        y = v_select(active, x + K(k), y);
        term = v_select(active, 1 - whole_power_complement(K(k) / (x + K(k)), n + 1), term);
        active = active & v_lt(y, start) & v_gt(term, K(NEGLIGIBLE_SHARE));
    }
    return v_select(v_lt(y, start), sum, v_fma(term, zeta_ratio_asymptotic(y, n), sum));
}

/* zeta(n + 1, x) for any finite x > 0. */
ZT_INLINE vscaled zeta_scaled(vpair x, int n) {
    vreal ratio;
    if (n <= LAST_FITTED_ORDER) {
        vfraction excess = zeta_excess_parts(x.hi, n);
        ratio = (x.hi + (K(0.5 * n) + excess.above / excess.below)) / K(n);
    } else {
        ratio = zeta_ratio_summed(x.hi, n);
    }
    return scaled_div(scaled_of(ratio), whole_power_scaled(x, n + 1));
}

/* zeta(n + 1, x) = P(r) + (-1)^n zeta(n + 1, 1 - x), given the latter, for x < 0 not whole. The
 * periodic term is the larger, unless it is exactly 0. */
ZT_INLINE vscaled zeta_reflected(vreal r, vscaled mirrored, int n) {
    vreal ratio =
        n <= LAST_FITTED_ORDER ? pair_round(periodic_fitted(r, n)) : periodic_summed(r, n);
    vscaled periodic = scaled_div(scaled(ratio, K(0)), whole_power_scaled(pair_of(r), n + 1));
    vreal e = v_select(v_eq(ratio, K(0)), mirrored.e, periodic.e);
    return scaled(periodic.m + v_scale(n % 2 ? -mirrored.m : mirrored.m, mirrored.e - e), e);
}

/* For every x and order, with the power in double words and its exponent apart. */
ZT_NOINLINE vreal polygamma_times_anywhere(vreal factor, vreal x, int n) {
    vmask negative = v_lt(x, K(0));
    vscaled zeta = zeta_scaled(pair_select(negative, two_sum(K(1), -x), pair_of(x)), n);
    vreal r = x - v_round(x);
    if (v_any(negative)) {
        vscaled reflected = zeta_reflected(r, zeta, n);
        zeta.m = v_select(negative, reflected.m, zeta.m);
        zeta.e = v_select(negative, reflected.e, zeta.e);
    }
    vscaled size = scaled_mul(factorial_scaled(n), zeta);
    vreal product = scaled_round(scaled_mul(size, scaled_of(factor)));
    vmask pole = v_le(x, K(0)) & v_eq(r, K(0));
    vreal limit = v_select(pole, K(INFINITY), v_select(v_gt(x, K(0)), K(0), K(NAN)));
    product = v_select(pole | v_not(v_isfinite(x)), factor * limit, product);
    return n % 2 ? product : -product;
}

/* One rational function and one division, for a moderate x > 0 and n <= LAST_FITTED_ORDER. Since x
 * is not shifted, the only error that grows with the order is the power's, which is under n ULP.
 * Worst errors found: 4.2 ULP at n = 1, 5 at n = 4 and 9.3 at n = 12. */
ZT_INLINE vreal polygamma_plain(vreal x, int n) {
    vfraction excess = zeta_excess_parts(x, n);
    vreal above = v_fma(x + K(0.5 * n), excess.below, excess.above);
    return K(n % 2 ? factorials[n - 1] : -factorials[n - 1]) * above /
           (excess.below * whole_power(x, n + 1));
}

/* factor polygamma(x, n). */
ZT_INLINE vreal polygamma_times(vreal factor, vreal x, int n) {
    if (n > LAST_FITTED_ORDER)
        return polygamma_times_anywhere(factor, x, n);
    vreal product = factor * polygamma_plain(x, n);
    vmask plain = v_gt(x, K(1 / POLYGAMMA_PLAIN_LIMIT)) & v_lt(x, K(POLYGAMMA_PLAIN_LIMIT));
    if (ZT_UNLIKELY(!v_all(plain)))
        product = v_select(plain, product, polygamma_times_anywhere(factor, x, n));
    return product;
}
