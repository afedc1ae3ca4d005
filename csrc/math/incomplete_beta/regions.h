/* Which method serves which point, and with how much work. They are those of the incomplete gamma
 * function, which is the limit for a large b.
 *
 * A point is first mirrored so that x lies below the mean, for which shapes count as at least 5/4.
 * Each method then computes one tail that is at most 3/4.
 *
 * Small shape, for the upper tail: a < min(b, 1), where (x max(b, 1))^a > 1/2.
 *
 * Uniform, for the lower: a b / c >= 100, and x within 4 standard deviations of the mean. That near
 * to it, the fraction needs ever more terms as the shapes grow.
 *
 * The continued fraction gives the lower tail everywhere else. */
#pragma once

#include "math/continued_fraction.h"
#include "math/incomplete_beta/point.h"

#define UNIFORM_FROM 100

typedef struct beta_region {
    /* Mirrored where `mirrored` holds, with its gap_to_mean. */
    beta_point point;
    vreal gap;
    vmask mirrored, small_shape, uniform;
    /* The terms that the fraction or the series needs: at most 104. */
    vreal depth;
} beta_region;

/* An envelope of the measured needs of the value and its derivatives. Up to k = b the fraction's
 * terms are positive, and converge like those of erfc; from there on, no faster than x^k. */
ZT_INLINE vreal beta_fraction_depth(const beta_point *p, vreal gap) {
    vreal x = p->x.hi, bx = p->b * x, root = v_sqrt(bx);
    vreal positive = 140 * root / v_fma(root, K(1.18), v_max(gap, K(0)) + K(9.5));
    vreal negative = 118 * v_sqrt(x) / v_fma(p->y.hi, p->a + K(3.3), K(0.32) * bx);
    return v_fma(v_max(positive, negative), K(BY_RESULT(0.7, 1)), K(BY_RESULT(4, 7)));
}

ZT_INLINE beta_region find_beta_region(const beta_point *given) {
    vreal gap = gap_to_mean(given);
    vreal lift = v_max(K(1.25) - given->a, K(0)) * given->y.hi -
                 v_max(K(1.25) - given->b, K(0)) * given->x.hi;
    beta_region region;
    region.mirrored = v_lt(gap + lift, K(0));
    region.point = mirrored_where(region.mirrored, *given);
    region.gap = negated_where(region.mirrored, gap);

    const beta_point *p = &region.point;
    vreal variance = p->a * (p->b / (p->a + p->b)), reach = p->x.hi * v_max(p->b, K(1));
    region.uniform = v_ge(variance, K(UNIFORM_FROM)) & v_lt(region.gap, 4 * v_sqrt(variance));
    region.small_shape = v_lt(p->a, v_min(p->b, K(1))) & v_gt(p->a * v_exponent(reach), K(-1));

    vreal series_depth = v_fma(p->x.hi, K(BY_RESULT(32, 68)), K(BY_RESULT(11, 18)));
    vreal depth = v_select(region.small_shape, series_depth, beta_fraction_depth(p, region.gap));
    region.depth = v_select(region.uniform, K(0), v_min(depth, K(104)));
    return region;
}

/* Lanes with the same number do the same work, and near numbers much the same. */
ZT_INLINE vreal number_beta_region(const beta_point *p) {
    beta_region region = find_beta_region(p);
    return strides_for(region.depth) + v_select(region.small_shape, K(32), K(0));
}
