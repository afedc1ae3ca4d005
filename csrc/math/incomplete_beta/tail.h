/* The smaller tail at a point, from the methods that the lanes need, and its derivatives in the
 * shapes. The methods are compiled once for each order of derivative. */
#pragma once

#include "math/hurwitz.h"
#include "math/incomplete_beta/continued_fraction.h"
#include "math/incomplete_beta/prefactor.h"
#include "math/incomplete_beta/small_shape.h"
#include "math/incomplete_beta/uniform.h"
#include "math/log_of_tail.h"

/* T = (b/c) D F, the lower tail at `point`, which is the caller's mirrored where `upper` holds. */
typedef struct beta_tail {
    beta_region region;
    beta_point point;
    vmask upper;
    vreal c;
    beta_prefactor d;
    /* D F */
    vscaled core;
    beta_ratio ratio;
} beta_tail;

/* With derivatives up to `order` along (da, db), which are rates of the caller's own a and b. */
ZT_INLINE beta_ratio find_ratio(const beta_region *region, vreal given_da, vreal given_db,
                                int order) {
    vreal da = v_select(region->mirrored, given_db, given_da);
    vreal db = v_select(region->mirrored, given_da, given_db);
    beta_ratio ratio = {log_jet_of(K(1), K(0), K(0)), K(0)};
    if (!v_all(region->uniform | region->small_shape))
        ratio = beta_fraction_ratio(region, da, db);
    if (v_any(region->uniform))
        ratio.r = log_jet_select(region->uniform, beta_uniform_ratio(region, da, db), ratio.r);
    if (v_any(region->small_shape))
        ratio.r = log_jet_select(region->small_shape, small_shape_tail(region, da, db), ratio.r);
    if (order < 1)
        ratio.r.slope = K(0);
    if (order < 2)
        ratio.r.curvature = K(0);
    return ratio;
}

ZT_NOINLINE beta_ratio ratio_alone(const beta_region *region) {
    return find_ratio(region, K(0), K(0), 0);
}

ZT_NOINLINE beta_ratio ratio_with_slope(const beta_region *region, vreal da, vreal db) {
    return find_ratio(region, da, db, 1);
}

ZT_NOINLINE beta_ratio ratio_with_curvature(const beta_region *region, vreal da, vreal db) {
    return find_ratio(region, da, db, 2);
}

/* Leaves `core` and `ratio` to set_ratio. */
ZT_NOINLINE void start_tail(beta_tail *t, const beta_point *p) {
    t->region = find_beta_region(p);
    t->point = mirrored_where(t->region.small_shape, t->region.point);
    t->upper = t->region.mirrored ^ t->region.small_shape;
    t->c = p->a + p->b;
    t->d = find_beta_prefactor(p);
}

ZT_INLINE void set_ratio(beta_tail *t, beta_ratio ratio) {
    t->ratio = ratio;
    vscaled factor =
        product_select(t->region.small_shape, scaled(K(SMALL_SHAPE_UNIT), K(0)), t->d.value);
    t->core = product_times(factor, ratio.r.value);
}

ZT_INLINE void find_tail_alone(beta_tail *t, const beta_point *p) {
    start_tail(t, p);
    set_ratio(t, ratio_alone(&t->region));
}

ZT_INLINE vscaled own_tail(const beta_tail *t) {
    return product_over(product_times(t->core, t->point.b), t->c);
}

ZT_INLINE vreal other_beta_tail(const beta_tail *t) {
    return 1 - scaled_round(own_tail(t));
}

/* The lanes in which the computed tail is the one asked for. */
ZT_INLINE vmask is_own(const beta_tail *t, vmask upper) {
    return v_not(t->upper ^ upper);
}

/* logit_density over a tail. For the computed tail it is a / F, so D cancels on paper. */
ZT_NOINLINE vscaled logit_hazard(const beta_tail *t, vmask upper) {
    vscaled d = scaled(t->d.value.m * K(1 / SMALL_SHAPE_UNIT), t->d.value.e);
    vscaled factor = product_select(t->region.small_shape, d, scaled(K(1), K(0)));
    vscaled own = product_over(product_times(factor, t->point.a), t->ratio.r.value);
    vscaled other = product_over(logit_density(&t->point, t->d.value), other_beta_tail(t));
    return product_select(is_own(t, upper), own, other);
}

/* x y L'' / L' in x, for the logarithm L of a tail. As a difference it cancels only far out in the
 * computed tail, where the fraction has it. */
ZT_NOINLINE vreal tail_bend(const beta_tail *t, vmask upper) {
    vmask by_fraction = is_own(t, upper) & v_not(t->region.uniform | t->region.small_shape);
    vreal mode = negated_where(t->upper, gap_to_mode(&t->point));
    vreal difference = mode - negated_where(upper, scaled_round(logit_hazard(t, upper)));
    return v_select(by_fraction, negated_where(upper, t->ratio.bend), difference);
}

ZT_NOINLINE vreal log_beta_tail(const beta_tail *t, vmask upper) {
    vmask own = is_own(t, upper);
    vscaled value = own_tail(t);
    vreal beyond = v_select(own & v_not(t->region.small_shape), t->d.beyond, K(0));
    return log_of_tail(own, value, beyond);
}

/* Derivatives in the shapes. */

/* Of one shape: the derivatives of the logarithms of D, of F and of their product. */
typedef struct shape_slopes {
    /* Where the shape is the a of the tail's own point. */
    vmask is_first;
    vreal d, f, core;
} shape_slopes;

/* The jets move each shape at about the rate that doubles its effect: a large one by its own size,
 * and a small one by 1 / |log x|. That keeps them in range, and a mixed derivative in proportion.
 */
ZT_INLINE vreal shape_rate(const beta_tail *t, vreal shape) {
    const beta_point *p = &t->region.point;
    vreal of_small = 4 / v_max(-v_exponent(p->x.hi), K(4));
    return v_max(shape, v_select(t->region.small_shape & v_eq(shape, p->a), of_small, K(1)));
}

/* `slope` is the method's, per unit of the caller's a, or b where `of_b` holds. */
ZT_NOINLINE shape_slopes slopes_from(const beta_tail *t, vmask of_b, vreal slope) {
    vmask is_first = is_own(t, of_b), whole = t->region.small_shape;
    beta_point p = mirrored_where(v_not(is_first), t->point);
    vreal d = prefactor_slope(&p);
    shape_slopes s = {is_first, d, v_select(whole, slope - d, slope),
                      v_select(whole, slope, slope + d)};
    return s;
}

/* Sets the tail's ratio too. */
ZT_INLINE shape_slopes find_slopes(beta_tail *t, const beta_point *p, vmask of_b) {
    vreal rate = shape_rate(t, v_select(of_b, p->b, p->a));
    set_ratio(t,
              ratio_with_slope(&t->region, v_select(of_b, K(0), rate), v_select(of_b, rate, K(0))));
    return slopes_from(t, of_b, t->ratio.r.slope / rate);
}

typedef struct shape_curvature {
    shape_slopes first, second;
    /* Of log(D F), in those two shapes. */
    vreal core;
} shape_curvature;

/* In one shape twice, or if `is_mixed` in both. That derivative is what the diagonal has beyond the
 * two axes. Sets the tail's ratio too. */
ZT_NOINLINE shape_curvature find_curvature(beta_tail *t, const beta_point *p, vmask first_is_b,
                                           bool is_mixed) {
    vreal shape = v_select(first_is_b, p->b, p->a), other = v_select(first_is_b, p->a, p->b);
    vreal rate = shape_rate(t, shape), other_rate = shape_rate(t, other);
    vreal da = v_select(first_is_b, K(0), rate), db = v_select(first_is_b, rate, K(0));
    set_ratio(t, ratio_with_curvature(&t->region, da, db));
    shape_curvature k;
    k.first = k.second = slopes_from(t, first_is_b, t->ratio.r.slope / rate);
    vreal of_d;
    if (is_mixed) {
        vreal a_rate = shape_rate(t, p->a), b_rate = shape_rate(t, p->b);
        log_jet across = ratio_with_curvature(&t->region, a_rate - da, b_rate - db).r;
        vreal diagonal = ratio_with_curvature(&t->region, a_rate, b_rate).r.curvature;
        k.second = slopes_from(t, v_not(first_is_b), across.slope / other_rate);
        k.core = K(0.5) * (diagonal - t->ratio.r.curvature - across.curvature) / rate / other_rate;
        of_d = polygamma_times(K(1), t->c + 1, 1);
    } else {
        k.core = t->ratio.r.curvature / rate / rate;
        of_d = -trigamma_difference(shape, other);
    }
    k.core += v_select(t->region.small_shape, K(0), of_d);
    return k;
}
