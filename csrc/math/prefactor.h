/* The parts of the factor e^exponent / Gamma(z + 1) that the tails of the gamma, beta and t
 * distributions have in front. For a large z, Stirling's formula (DLMF 5.11.3) moves (z/e)^z into
 * the exponent. What stays is the "norm":
 *
 *   z < 10    1 / Gamma(z + 1)
 *   z >= 10   1 / (sqrt(2 pi z) Gamma*(z))
 */
#pragma once

#include "math/coefficients/erfc.h"
#include "math/coefficients/incomplete_gamma.h"
#include "math/exp.h"
#include "math/jet.h"

/* From here on Stirling's series, and Temme's that contains it, reach full precision. */
#define LARGE_SHAPE 10

/* Below this, e^exponent is out of range even when divided by x^2 and times any finite number. */
#define LEAST_EXPONENT (-4096)

ZT_INLINE vmask is_large_shape(vreal a) {
    return v_ge(a, K(LARGE_SHAPE));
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
