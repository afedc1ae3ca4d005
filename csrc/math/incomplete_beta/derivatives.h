/* The first and second derivatives of either tail and of its logarithm, inside the domain.
 *
 * Those of the computed tail T = (b/c) D F follow from its factors, with the pole of log b taken
 * out on paper. So they neither underflow with T nor cancel as a shape tends to 0. For log(1 - T)
 * the quotient rule is safe. A derivative "in logit x" is x y times the one in x. */
#pragma once

#include "math/incomplete_beta/tail.h"

ZT_INLINE vscaled scaled_negated_where(vmask m, vscaled s) {
    return scaled(negated_where(m, s.m), s.e);
}

ZT_INLINE vscaled over_xy(const beta_point *p, vscaled s) {
    return product_over(s, p->x.hi * p->y.hi);
}

/* A factor of D can overflow only where D is 0. */
ZT_INLINE vreal kept_finite(vreal x) {
    return v_clamp(x, K(-REAL_MAX), K(REAL_MAX));
}

/* In one shape. */

/* The slope of log T, times min(b, 1) if it is in b. */
ZT_INLINE vreal regular_slope(const beta_tail *t, shape_slopes s) {
    vreal b = t->point.b, pole = t->point.a / t->c / v_max(b, K(1));
    return v_select(s.is_first, s.core - 1 / t->c, v_fma(v_min(b, K(1)), s.core, pole));
}

ZT_NOINLINE vscaled tail_by_shape(const beta_tail *t, shape_slopes s, vmask upper) {
    vreal weight = v_select(s.is_first, t->point.b, v_max(t->point.b, K(1)));
    vscaled factor = product_over(product_times(t->core, weight), t->c);
    return product_times(factor, negated_where(t->upper ^ upper, regular_slope(t, s)));
}

ZT_NOINLINE vscaled log_tail_by_shape(const beta_tail *t, shape_slopes s, vmask upper) {
    vmask own = is_own(t, upper);
    vscaled above = product_select(own, scaled_of(regular_slope(t, s)), tail_by_shape(t, s, upper));
    vreal unit = v_select(s.is_first, K(1), v_min(t->point.b, K(1)));
    return product_over(above, v_select(own, unit, other_beta_tail(t)));
}

/* In two shapes. */

/* c times the derivative of b/c. */
ZT_INLINE vreal weight_slope(const beta_tail *t, shape_slopes s) {
    return v_select(s.is_first, -t->point.b, t->point.a) / t->c;
}

ZT_INLINE vscaled tail_by_shapes(const beta_tail *t, const shape_curvature *k, vmask upper) {
    vreal first = k->first.core, second = k->second.core, pole = 1 / t->c;
    vreal of_weight = v_fma(weight_slope(t, k->first), second - pole,
                            weight_slope(t, k->second) * (first - pole));
    vreal sum = kept_finite(v_fma(t->point.b, v_fma(first, second, k->core), of_weight));
    return product_times(product_over(t->core, t->c), negated_where(t->upper ^ upper, sum));
}

ZT_NOINLINE vreal log_tail_by_shapes(const beta_tail *t, const shape_curvature *k, vmask upper) {
    vreal b = t->point.b, pole = 1 / t->c;
    vreal of_weight = v_select(k->first.is_first | k->second.is_first, pole * pole,
                               -(t->point.a / t->c / b) * (1 / b + pole));
    vreal first = scaled_round(log_tail_by_shape(t, k->first, upper));
    vreal second = scaled_round(log_tail_by_shape(t, k->second, upper));
    vreal other = scaled_round(tail_by_shapes(t, k, upper)) / other_beta_tail(t);
    return v_select(is_own(t, upper), k->core + of_weight, v_fma(-first, second, other));
}

/* In a shape and in logit x. */

/* Of the lower tail, for which it is the density's slope in the shape. */
ZT_NOINLINE vscaled density_by_shape(const beta_tail *t, shape_slopes s) {
    vreal shape = v_select(s.is_first, t->point.a, t->point.b);
    vreal share = v_select(s.is_first, t->point.b, t->point.a) / t->c;
    return product_times(product_times(t->d.value, share), kept_finite(v_fma(shape, s.d, share)));
}

ZT_NOINLINE vscaled log_tail_by_shape_and_logit(const beta_tail *t, shape_slopes s, vmask upper) {
    vscaled hazard = scaled_negated_where(upper, logit_hazard(t, upper));
    vreal rest = other_beta_tail(t), slope = scaled_round(log_tail_by_shape(t, s, upper));
    vreal shape = v_select(s.is_first, t->point.a, t->point.b);
    vreal share = v_select(s.is_first, t->point.b, t->point.a) / t->c;
    vreal sum = negated_where(upper, kept_finite(v_fma(shape, s.d - slope, share)));
    vscaled other = product_over(product_times(product_times(t->d.value, share), sum), rest);
    vscaled own = product_times(hazard, v_select(s.is_first, 1 / t->point.a, K(0)) - s.f);
    return product_select(is_own(t, upper), own, other);
}
