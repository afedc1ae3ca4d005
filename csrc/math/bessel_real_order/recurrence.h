/* K_v(x) inside the circle, by at most 25 steps of the recurrence in the order (DLMF 10.29.1).
 *
 * That is stable upwards. It runs on K and its step, which gives the scaled function's slope
 * without cancellation, and each order is multiplied by x / 2 to stay in range. */
#pragma once

#include "math/bessel_real_order/low_order.h"

/* In the lanes that are `inside`. */
ZT_INLINE bessel_terms k_by_recurrence(bool is_scaled, vreal v, vreal x, vmask inside) {
    vreal steps = v_round(v), mu = v - steps, half_x = x * K(0.5);
    vpair log_two_over_x = pair_negate(log_half(x));
    vmask is_small = v_le(x, K(TEMME_END)), climbs = v_gt(steps, K(0));
    vmask damped = is_small & (climbs | v_gt(mu * log_two_over_x.hi, K(1)));

    low_order low = {jet_constant(K(1)), jet_constant(K(1)), jet_constant(K(1))};
    if (v_any(inside & is_small))
        low = temme(mu, x, log_two_over_x.hi, damped);
    if (v_any(inside & v_not(is_small))) {
        low_order large = quadrature(mu, v_select(is_small, K(DEBYE_RADIUS), x));
        low.k = jet_select(is_small, low.k, large.k);
        low.fall = jet_select(is_small, low.fall, large.fall);
        low.step = jet_select(is_small, low.step, large.step);
    }
    jet k = low.k, step = low.step;
    for (int n = 1; v_any(v_ge(steps, K(n))); n++) {
        jet twice_next = jet_add(step, jet_mul_real(k, x));
        jet next_step = jet_fma_line(twice_next, mu + K(n), K(1), jet_mul_real(step, -half_x));
        k = jet_select(v_ge(steps, K(n)), jet_mul_real(twice_next, K(0.5)), k);
        step = jet_select(v_ge(steps, K(n)), next_step, step);
    }
    jet fall = jet_div(jet_select(climbs, jet_fma_line(k, -v, K(-1), step), low.fall), k);
    log_jet factor = jet_log(k);
    vreal rate = K(is_scaled ? 0 : -1), growth = v_select(is_small, rate + 1, rate) * x;

    bessel_terms f;
    f.exponent = pair_add_real(pair_mul_real(log_two_over_x, v_select(damped, v, steps)), growth);
    f.factor = pair_of(k.value);
    f.v = factor.slope + v_select(damped, log_two_over_x.hi, K(0));
    f.vv = factor.curvature;
    f.x_pole = -fall.value;
    f.x_rest = scaled(rate, K(0));
    f.vx_pole = -fall.slope;
    /* From Bessel's equation. */
    f.xx_pole = v_fma(v - fall.value, v + fall.value, v_fma(1 - 2 * x, fall.value, x));
    f.xx_rest = K(0);
    return f;
}
