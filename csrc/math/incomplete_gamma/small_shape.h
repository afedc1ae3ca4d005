/* Q for a < 1 and x < 5/4, where P is near 1. By DLMF 8.7.1, P is a product of three factors,
 *
 *   x^a = 1 + a m,    1 / Gamma(1 + a) = 1 + a h,    1 + a j with j = sum (-x)^n / (n! (a + n)),
 *
 * so Q / a follows from m, h and j without ever forming 1 - P, and at a = 0 it is E1(x). */
#pragma once

#include "math/incomplete_gamma/prefactor.h"
#include "math/incomplete_gamma/ratio.h"
#include "math/incomplete_gamma/regions.h"

/* j, nested from its last term and over one denominator. */
ZT_INLINE jet alternating_series(vreal a, vreal x) {
    jet above = jet_constant(K(0)), below = jet_constant(K(1));
    ZT_UNROLL
    for (int n = BY_RESULT(12, 18); n >= 1; n--) {
        vreal factor = a + K(n);
        above = jet_mul_real(jet_fma_line(above, factor, K(1), below), x * K(-1.0 / n));
        below = jet_mul_line(below, factor, K(1));
    }
    return jet_div(above, below);
}

ZT_INLINE gamma_ratio small_shape_ratio(vreal a, vreal x, gamma_prefactor d) {
    jet log_power = jet_of(a * d.log_x, d.log_x, K(0));
    jet m = jet_mul_real(JET_POLYNOMIAL(log_power, exprel_series), d.log_x);
    jet shape = jet_of(a, K(1), K(0));
    jet rise =
        jet_compound(shape, m, jet_compound(shape, rgamma_rise_jet(a), alternating_series(a, x)));
    log_jet prefactor = log_jet_of(scaled_round(d.value), d.slope, d.curvature);
    log_jet r = log_jet_div(jet_log(jet_mul_real(rise, K(-1))), prefactor);
    return central_ratio(a, x, every_lane(true), r);
}
