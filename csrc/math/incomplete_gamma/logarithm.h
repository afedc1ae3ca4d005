/* L = log Q if `upper`, else log P, and its derivatives.
 *
 * Where L is the logarithm of the computed tail T, its derivatives come from the factors of T, so
 * that D cancels on paper: they neither underflow with T nor lose digits far out in the tail.
 * Elsewhere L = log(1 - T), and the quotient rule is safe. */
#pragma once

#include "math/incomplete_gamma/plain.h"
#include "math/log_of_tail.h"

ZT_INLINE vreal log_regularized_gamma(vreal a, vreal x, bool upper) {
    gamma_tail t = tail_alone(a, x);
    vreal beyond = v_min(t.d.exponent - LEAST_EXPONENT, K(0));
    return with_limits(log_of_tail(is_own_tail(&t, upper), tail_value(&t), beyond), K(1), a, x,
                       upper ? log_q_limits : log_p_limits);
}

/* Of log(1 - T), in a. */
ZT_INLINE vscaled other_log_slope(const gamma_tail *t) {
    vscaled slope = tail_slope(t);
    return scaled(-slope.m / other_tail(t), slope.e);
}

/* x L_x / a: the prefactor over the tail asked for, negative if that is Q. */
ZT_INLINE vscaled signed_hazard(const gamma_tail *t, bool upper) {
    vmask own = is_own_tail(t, upper);
    vscaled above = product_select(own, scaled(K(1), K(0)), t->d.value);
    vscaled hazard = product_over(above, v_select(own, t->ratio.r.value, other_tail(t)));
    return scaled(upper ? -hazard.m : hazard.m, hazard.e);
}

/* x L_x */
ZT_INLINE vscaled log_elasticity(const gamma_tail *t, bool upper) {
    vreal weight = upper ? v_select(t->upper, K(1), t->a) : t->a;
    return product_times(signed_hazard(t, upper), weight);
}

ZT_INLINE vreal log_tail_a(vreal dout, vreal a, vreal x, const gamma_tail *t, bool upper) {
    vscaled own = product_over(scaled(tail_slope_weight(t), K(0)), tail_weight(t));
    vscaled value = product_select(is_own_tail(t, upper), own, other_log_slope(t));
    return with_limits(product_round(value, dout), dout, a, x,
                       upper ? log_q_a_limits : log_p_a_limits);
}

ZT_INLINE vreal log_tail_x(vreal dout, vreal a, vreal x, const gamma_tail *t, bool upper) {
    vscaled value = product_over(log_elasticity(t, upper), t->x);
    return with_limits(product_round(value, dout), dout, a, x,
                       upper ? log_q_x_limits : log_p_x_limits);
}

ZT_INLINE vreal log_tail_aa(vreal a, vreal x, bool upper) {
    gamma_tail t = tail_with_curvature(a, x, upper);
    vreal of_weight = upper ? 1 / t.a : K(0), slope = scaled_round(other_log_slope(&t));
    vreal own = v_fma(-of_weight, of_weight, t.d.curvature + t.ratio.r.curvature);
    vreal other = v_fma(-slope, slope, -scaled_round(tail_curvature(&t)) / other_tail(&t));
    return with_limits(v_select(is_own_tail(&t, upper), own, other), K(1), a, x,
                       upper ? log_q_aa_limits : log_p_aa_limits);
}

ZT_INLINE vreal log_tail_ax(vreal a, vreal x, bool upper) {
    gamma_tail t = tail_with_slope(a, x);
    vreal own = upper ? -t.ratio.r.slope : v_fma(-t.a, t.ratio.r.slope, K(1));
    vreal other = density_slope_weight(t.a, t.d.slope - scaled_round(other_log_slope(&t)));
    vscaled value =
        product_times(signed_hazard(&t, upper), v_select(is_own_tail(&t, upper), own, other));
    return with_limits(scaled_round(product_over(value, t.x)), K(1), a, x,
                       upper ? log_q_ax_limits : log_p_ax_limits);
}

ZT_INLINE vreal log_tail_xx(vreal a, vreal x, bool upper) {
    gamma_tail t = tail_alone(a, x);
    vscaled elasticity = log_elasticity(&t, upper);
    vreal other = density_bend(t.a, t.x) - scaled_round(elasticity);
    vscaled value =
        product_times(elasticity, v_select(is_own_tail(&t, upper), t.ratio.bend, other));
    return with_limits(scaled_round(product_over(product_over(value, t.x), t.x)), K(1), a, x,
                       upper ? log_q_xx_limits : log_p_xx_limits);
}
