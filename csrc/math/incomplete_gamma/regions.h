/* Which method serves which (a, x), and with how much work.
 *
 * Each method computes one tail, P or Q, that is at most 0.72, so that the other is 1 less that
 * with little loss. The median is near a, except that for small a it is near 2^(-1/a).
 *
 * Small shape, for Q: a < 1 and x < 5/4, where x^a > 1/2. The fraction for Q converges too slowly
 * here, and from x = 5/4 on this series would cancel more than three bits.
 *
 * Uniform, for either: a >= 10, and x within a factor 2 and about 6 standard deviations of a. That
 * near to a, the fractions need ever more terms as a grows.
 *
 * Continued fractions serve the rest: P below x = max(a, 1) + 1/4, or below x = a if a >= 10, and Q
 * from there on.
 */
#pragma once

#include "math/continued_fraction.h"
#include "math/masks.h"
#include "math/prefactor.h"

typedef struct gamma_region {
    vmask upper, small_shape, uniform;
    /* The terms that the fraction needs: at most 80, and 0 where another method serves. */
    vreal depth;
} gamma_region;

/* The depths are envelopes of the measured needs of the value and its derivatives. For large a they
 * depend on `nearness`, the reciprocal of (x - a)^2 / (x + a), alone.
 * A caller that needs no digits of a small Q gets P in the small shapes' region too. */
ZT_INLINE gamma_region find_region(vreal a, vreal x, bool needs_q) {
    vmask large = is_large_shape(a);
    vreal gap = v_abs(x - a), mean = v_fma(x, K(0.5), a * K(0.5));
    vreal inverse = 1 / v_select(large, gap, x), spread = mean * inverse;
    vreal nearness = 2 * spread * inverse;

    gamma_region region;
    region.uniform = large & v_gt(spread, K(1.5)) & v_gt(nearness, K(1.0 / 18));
    region.small_shape =
        every_lane(needs_q) & v_lt(a, K(1)) & v_lt(x, K(1.25)) & v_gt(a * v_exponent(x), K(-1));
    region.upper = region.small_shape | v_ge(x, v_select(large, a, v_max(a, K(1)) + K(0.25)));

    vreal lower_depth = v_min(v_fma(x, K(BY_RESULT(4, 5)), K(BY_RESULT(6, 11))),
                              v_fma(x, K(BY_RESULT(1, 1.5)), K(BY_RESULT(10.5, 17))));
    vreal upper_depth = v_fma(inverse, K(BY_RESULT(26, 90)), K(7));
    vreal large_depth =
        v_min(v_fma(nearness, K(BY_RESULT(64, 256)), K(BY_RESULT(4, 7))), K(BY_RESULT(12, 20)));
    vreal depth = v_select(large, large_depth, v_select(region.upper, upper_depth, lower_depth));
    region.depth = v_select(region.uniform | region.small_shape, K(0), depth);
    return region;
}

/* Lanes with the same number do the same work, and near numbers much the same. */
ZT_INLINE vreal number_region(vreal a, vreal x) {
    vreal strides = strides_for(find_region(a, x, true).depth);
    return v_select(is_large_shape(a), 32 + strides, strides);
}
