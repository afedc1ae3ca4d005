/* D = x^a e^-x / Gamma(a + 1), the factor that both tails and the density share.
 *
 * It is e^exponent times the norm of math/prefactor.h. An absolute error in the exponent is a
 * relative one in D, so the exponent is carried as a pair. For large a it lacks the terms that
 * would cancel:
 *
 *   a < 10    exponent = a log x - x
 *   a >= 10   exponent = a log(x/a) - (x - a)
 *
 * What still cancels is of the size of x - a. That begins to show from a = 1e30 (float32: 1e13),
 * where one ULP of x is about a standard deviation: errors there reach 220 ULP (float32: 6).
 */
#pragma once

#include "math/log.h"
#include "math/prefactor.h"
#include "math/product.h"

typedef struct gamma_prefactor {
    /* D, with its exponent raised to LEAST_EXPONENT if it is less. */
    vscaled value;
    /* The derivatives of log D in a. */
    vreal slope, curvature;
    vreal exponent;
    /* log x, or log(x/a) for large a. */
    vreal log_x;
} gamma_prefactor;

/* log(x/y) for finite x, y > 0, without rounding the quotient. Float32 results need no low part. */
ZT_INLINE vpair log_quotient(vreal x, vreal y) {
    vreal above = v_mantissa(x), below = v_mantissa(y), e = v_exponent(x) - v_exponent(y);
    vmask high = v_gt(above, below * K(SQRT2)), low = v_gt(below, above * K(SQRT2));
    e += v_select(high, K(1), v_select(low, K(-1), K(0)));
    above = v_select(low, above + above, above);
    below = v_select(high, below + below, below);
    vpair s = pair_div(pair(above - below, K(0)), two_sum(above, below));
    if (ZT_BITS == 32) {
        vreal z = s.hi * s.hi, twice_atanh = s.hi * v_fma(z, POLYNOMIAL_SPLIT(z, log_tail), K(2));
        return pair(v_fma(e, K(LN2_HI), twice_atanh), K(0));
    }
    return pair_add_smaller(pair_mul_real(K_PAIR(LN2), e), twice_atanh_pair(s.hi, s.lo));
}

/* a log_x + shift - x. Its half is summed, so that it overflows only where it must, to -inf. */
ZT_INLINE vpair prefactor_exponent(vreal a, vpair log_x, vreal shift, vreal x) {
    if (ZT_BITS == 32)
        return pair(v_fma(a, log_x.hi, shift - x), K(0));
    vpair rest = two_sum(shift * K(0.5), x * K(-0.5));
    vpair half = pair_normalize(pair_add(pair_mul_real(log_x, a * K(0.5)), rest));
    return pair(v_max(half.hi + half.hi, K(-INFINITY)), half.lo + half.lo);
}

/* For finite a >= 0 and x > 0. */
ZT_INLINE gamma_prefactor find_prefactor(vreal a, vreal x) {
    vmask large = is_large_shape(a);
    vpair log_x = log_quotient(x, v_select(large, a, K(1)));
    vpair exponent = prefactor_exponent(a, log_x, v_select(large, a, K(0)), x);

    log_jet norm = gamma_norm(a);

    gamma_prefactor d;
    d.value = product_times(prefactor_power(exponent), norm.value);
    d.exponent = exponent.hi;
    d.log_x = pair_round(log_x);
    d.slope = d.log_x + norm.slope;
    d.curvature = norm.curvature;
    return d;
}
