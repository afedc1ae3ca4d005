/* P, Q and the derivatives of P. Those of Q are their negatives. */
#pragma once

#include "math/incomplete_gamma/tail.h"

/* The lanes in which the computed tail is the one asked for. */
ZT_INLINE vmask is_own_tail(const gamma_tail *t, bool upper) {
    return upper ? t->upper : v_not(t->upper);
}

/* Turns a derivative of the computed tail into one of P. */
ZT_INLINE vscaled of_lower_tail(const gamma_tail *t, vscaled s) {
    return scaled(v_select(t->upper, -s.m, s.m), s.e);
}

ZT_INLINE vreal regularized_gamma(vreal a, vreal x, bool upper) {
    gamma_tail t = tail_alone(a, x);
    vreal value = scaled_round(tail_value(&t));
    value = v_select(is_own_tail(&t, upper), value, 1 - value);
    return with_limits(value, K(1), a, x, upper ? q_limits : p_limits);
}

ZT_INLINE vreal p_a(vreal dout, vreal a, vreal x, const gamma_tail *t) {
    return with_limits(product_round(of_lower_tail(t, tail_slope(t)), dout), dout, a, x,
                       p_a_limits);
}

ZT_INLINE vreal p_aa(vreal a, vreal x) {
    gamma_tail t = tail_with_curvature(a, x, false);
    return with_limits(scaled_round(of_lower_tail(&t, tail_curvature(&t))), K(1), a, x,
                       p_aa_limits);
}

/* P_x is the density a D / x, so derivatives in x need the prefactor alone. */
ZT_NOINLINE vscaled prefactor_alone(vreal a, vreal x) {
    return find_prefactor(interior_shape(a), interior_point(x)).value;
}

ZT_INLINE vscaled gamma_density(vreal a, vreal x, vscaled d) {
    return product_over(product_times(d, a), x);
}

/* (a f)' / f, given (log f)'. It could overflow only where D is 0, and is kept finite there. */
ZT_INLINE vreal density_slope_weight(vreal a, vreal log_slope) {
    return v_max(v_fma(a, log_slope, K(1)), K(-REAL_MAX));
}

ZT_INLINE vreal p_x(vreal dout, vreal a, vreal x, vscaled d) {
    return with_limits(product_round(gamma_density(a, x, d), dout), dout, a, x, p_x_limits);
}

ZT_INLINE vreal p_ax(vreal a, vreal x) {
    gamma_prefactor d = find_prefactor(interior_shape(a), interior_point(x));
    vscaled value = product_over(product_times(d.value, density_slope_weight(a, d.slope)), x);
    return with_limits(scaled_round(value), K(1), a, x, p_ax_limits);
}

ZT_INLINE vreal p_xx(vreal a, vreal x) {
    vscaled density = gamma_density(a, x, prefactor_alone(a, x));
    vscaled value = product_over(product_times(density, density_bend(a, x)), x);
    return with_limits(scaled_round(value), K(1), a, x, p_xx_limits);
}
