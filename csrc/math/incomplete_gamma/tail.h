/* The smaller tail at (a, x), from the methods that the lanes need. All that the ops compute
 * follows from it, so the methods are compiled once for each order of derivative. */
#pragma once

#include "math/incomplete_gamma/continued_fraction.h"
#include "math/incomplete_gamma/limits.h"
#include "math/incomplete_gamma/small_shape.h"
#include "math/incomplete_gamma/uniform.h"

/* The tail T is P = D r, or where `upper` holds Q = a D r. */
typedef struct gamma_tail {
    vreal a, x;
    gamma_prefactor d;
    gamma_ratio ratio;
    vmask upper;
} gamma_tail;

/* With derivatives in a up to `order`; the others are 0. */
ZT_INLINE gamma_tail find_tail(vreal any_a, vreal any_x, int order, bool needs_q) {
    vreal a = interior_shape(any_a), x = interior_point(any_x);
    gamma_region region = find_region(a, x, needs_q);
    gamma_prefactor d = find_prefactor(a, x);

    gamma_ratio ratio = {log_jet_of(K(1), K(0), K(0)), K(0)};
    if (!v_all(region.uniform | region.small_shape))
        ratio = fraction_ratio(a, x, region.upper, region.depth);
    if (v_any(region.uniform))
        ratio = ratio_select(region.uniform, uniform_ratio(a, x, region.upper, d.exponent), ratio);
    if (v_any(region.small_shape))
        ratio = ratio_select(region.small_shape, small_shape_ratio(a, x, d), ratio);

    if (order < 1)
        d.slope = ratio.r.slope = K(0);
    if (order < 2)
        d.curvature = ratio.r.curvature = K(0);
    gamma_tail tail = {a, x, d, ratio, region.upper};
    return tail;
}

ZT_NOINLINE gamma_tail tail_alone(vreal a, vreal x) {
    return find_tail(a, x, 0, true);
}

ZT_NOINLINE gamma_tail tail_with_slope(vreal a, vreal x) {
    return find_tail(a, x, 1, true);
}

/* Taken from Q, the curvature of log P would be a difference of terms as large as log(x)^2. */
ZT_NOINLINE gamma_tail tail_with_curvature(vreal a, vreal x, bool needs_q) {
    return find_tail(a, x, 2, needs_q);
}

/* D r. The derivatives of T are multiples of it in which no 1 / a can overflow or cancel. */
ZT_INLINE vscaled tail_core(const gamma_tail *t) {
    return product_times(t->d.value, t->ratio.r.value);
}

/* T / (D r) */
ZT_INLINE vreal tail_weight(const gamma_tail *t) {
    return v_select(t->upper, t->a, K(1));
}

/* T_a / (D r) */
ZT_INLINE vreal tail_slope_weight(const gamma_tail *t) {
    vreal slope = t->d.slope + t->ratio.r.slope;
    return v_select(t->upper, v_fma(t->a, slope, K(1)), slope);
}

ZT_INLINE vscaled tail_value(const gamma_tail *t) {
    return product_times(tail_core(t), tail_weight(t));
}

ZT_INLINE vscaled tail_slope(const gamma_tail *t) {
    return product_times(tail_core(t), tail_slope_weight(t));
}

ZT_INLINE vscaled tail_curvature(const gamma_tail *t) {
    vreal slope = t->d.slope + t->ratio.r.slope;
    vreal second = v_fma(slope, slope, t->d.curvature + t->ratio.r.curvature);
    return product_times(tail_core(t),
                         v_select(t->upper, v_fma(t->a, second, slope + slope), second));
}

/* 1 - T */
ZT_INLINE vreal other_tail(const gamma_tail *t) {
    return 1 - scaled_round(tail_value(t));
}
