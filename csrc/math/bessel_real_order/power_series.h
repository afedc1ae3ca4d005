/* I_v(x) = (x/2)^v S / Gamma(v + 1), with S the sum of z^k / (k! (v + 1)_k) and z = x^2 / 4
 * (DLMF 10.25.2). The terms are positive, and inside the circle at most 42 of them count. */
#pragma once

#include "math/bessel_real_order/terms.h"

/* Gamma(v + 1) / Gamma(mu + 1), for a whole v - mu. Every factor is exact. */
ZT_INLINE jet rising_product(vreal v) {
    jet product = jet_constant(K(1));
    for (vreal left = v_round(v); v_any(v_gt(left, K(0))); left -= 1, v -= 1)
        product = jet_select(v_gt(left, K(0)), jet_mul_line(product, v, K(1)), product);
    return product;
}

ZT_INLINE bessel_terms power_series(bool is_scaled, vreal v, vreal x) {
    /* The 1 is left out of S and of 1 / Gamma, so that a logarithm near 0 keeps its digits. */
    jet term = jet_constant(K(1)), rise = jet_constant(K(0)), in_z = rise;
    vreal z = x * x * K(0.25);
    for (int k = 1; v_any(v_gt(term.value, K(0))); k++) {
        z = v_select(v_gt(term.value, rise.value * K(SERIES_TOLERANCE)), z, K(0));
        term = jet_mul(term, jet_reciprocal_of(v + K(k)));
        in_z = jet_add(in_z, term);
        term = jet_mul_real(term, z * K(1.0 / k));
        rise = jet_add(rise, term);
    }
    vreal mu = v - v_round(v);
    rgamma_parts parts = split_rgamma(mu);
    jet sum = jet_add_real(rise, K(1)), product = rising_product(v);
    jet excess = jet_fma(jet_fma_line(parts.odd, mu, K(1), parts.even), sum, rise);
    log_jet factor = log_jet_div(jet_log(jet_add_real(excess, K(1))), jet_log(product));
    /* I_(v+1) / (x I_v) */
    jet ratio = jet_mul_real(jet_div(in_z, sum), K(0.5));
    vreal rate = K(is_scaled ? -1 : 0), growth = x * ratio.value;
    vpair log_x = log_half(x);

    bessel_terms f;
    f.exponent = pair_add_real(pair_mul_real(log_x, v), rate * x);
    f.factor = pair_div(two_sum(K(1), excess.value), pair_of(product.value));
    f.v = log_x.hi + factor.slope;
    f.vv = factor.curvature;
    f.x_pole = v;
    /* Doubled, because half of a subnormal x would round. */
    f.x_rest = scaled(v_fma(x, 2 * ratio.value, 2 * rate), K(-1));
    f.vx_pole = v_fma(x * x, ratio.slope, K(1));
    f.xx_pole = -v;
    f.xx_rest = v_fma(-growth, growth, 1 - (2 * v + 1) * ratio.value);
    return f;
}
