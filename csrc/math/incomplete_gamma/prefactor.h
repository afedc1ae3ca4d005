/* D = x^a e^-x / Gamma(a + 1), the factor that both tails and the density share.
 *
 * It is e^exponent norm. An absolute error in the exponent is a relative one in D, so the exponent
 * is carried as a pair. For large a, Stirling's formula (DLMF 5.11.3) takes out the terms that
 * would cancel:
 *
 *   a < 10    exponent = a log x - x              norm = 1 / Gamma(a + 1)
 *   a >= 10   exponent = a log(x/a) - (x - a)     norm = 1 / (sqrt(2 pi a) Gamma*(a))
 *
 * What still cancels is of the size of x - a. That begins to show from a = 1e30 (float32: 1e13),
 * where one ULP of x is about a standard deviation: errors there reach 220 ULP (float32: 6).
 */
#pragma once

#include "math/coefficients/erfc.h"
#include "math/coefficients/incomplete_gamma.h"
#include "math/exp.h"
#include "math/incomplete_gamma/regions.h"
#include "math/jet.h"
#include "math/log.h"
#include "math/product.h"

/* Below this, D is out of range even when divided by x^2 or multiplied by any finite number. */
#define LEAST_EXPONENT (-4096)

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

/* e^r for |r| <= ln(2) / 2, to the results' precision. The chains are short because little else can
 * run beside them. */
ZT_INLINE vreal prefactor_exp(vreal r) {
    return 1 + v_fma(r * r, POLYNOMIAL_SPLIT(r, prefactor_exp_tail), r);
}

/* (1 / Gamma(1 + f) - 1) / f, for 0 <= f <= 1. */
ZT_INLINE jet rgamma_rise_jet(vreal f) {
    return jet_of(POLYNOMIAL_SPLIT(f, rgamma_rise), POLYNOMIAL_SPLIT(f, rgamma_rise_slope),
                  POLYNOMIAL_SPLIT(f, rgamma_rise_curvature));
}

/* Gamma(a + 1) = a (a - 1) ... (f + 1) Gamma(f + 1), in which every factor is exact. */
ZT_INLINE log_jet small_shape_norm(vreal a) {
    vreal f = a - v_floor(a);
    jet rgamma = jet_fma_line(rgamma_rise_jet(f), f, K(1), jet_constant(K(1)));
    jet product = jet_constant(K(1));
    ZT_UNROLL
    for (int k = 0; k < LARGE_SHAPE - 1; k++) {
        vreal factor = a - K(k);
        product =
            jet_mul_line(product, v_max(factor, K(1)), v_select(v_ge(factor, K(1)), K(1), K(0)));
    }
    return log_jet_div(jet_log(rgamma), jet_log(product));
}

/* The curvature also holds the exponent's, -1/a. */
ZT_INLINE log_jet large_shape_norm(vreal a) {
    jet w = jet_reciprocal_of(a);
    jet log_star = jet_mul(w, JET_POLYNOMIAL(jet_mul(w, w), log_gamma_star_series));
    return log_jet_of(K(NORMAL_PEAK) * v_sqrt(w.value) * prefactor_exp(-log_star.value),
                      v_fma(w.value, K(-0.5), -log_star.slope),
                      v_fma(w.slope, K(-0.5), -log_star.curvature) - w.value);
}

ZT_INLINE log_jet gamma_norm(vreal z) {
    vmask large = is_large_shape(z);
    log_jet norm = log_jet_of(K(1), K(0), K(0));
    if (v_any(large))
        norm = large_shape_norm(z);
    if (!v_all(large))
        norm = log_jet_select(large, norm, small_shape_norm(z));
    return norm;
}

/* e^exponent, with the exponent held within +-LEAST_EXPONENT. */
ZT_INLINE vscaled prefactor_power(vpair exponent) {
    vreal held = v_min(v_max(exponent.hi, K(LEAST_EXPONENT)), K(-LEAST_EXPONENT));
    vreal lo = v_select(v_eq(held, exponent.hi), exponent.lo, K(0));
    exp_argument reduced = exp_reduce(held);
    return scaled(prefactor_exp(reduced.head + (reduced.tail + lo)), reduced.k);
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
