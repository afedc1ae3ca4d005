/* The edges of the quantile's domain, and what lies outside it.
 *
 * A shape that is 0 or infinite holds the quantile at an end. At a probability of 0 the distance
 * from that end is a multiple of the probability's 1/a-th power. */
#pragma once

#include "math/incomplete_beta/limits.h"

/* y inside the domain, dout times the limit on its edges, and NaN outside. */
ZT_NOINLINE vreal with_beta_quantile_limits(vreal y, vreal dout, vreal a, vreal b,
                                            vreal probability, beta_result r) {
    int order = r.in_a + r.in_b + r.in_x;
    vmask to_zero = v_eq(a, K(0)) | v_eq(b, K(INFINITY));
    vmask to_one = v_eq(b, K(0)) | v_eq(a, K(INFINITY));
    vreal held = v_select(to_zero & to_one, K(NAN), v_select(to_one, K(order == 0), K(0)));
    vreal limit = v_select(are_shapes_ordinary(a, b), y, v_select(to_zero | to_one, held, K(NAN)));

    vmask at_edge = v_eq(probability, K(0)) | v_eq(probability, K(1));
    vmask at_one = v_eq(probability, K(r.upper ? 0 : 1));
    vreal edge = v_select(at_one, K(order == 0), K(0));
    if (r.in_x) {
        vreal shape = v_select(at_one, b, a), power = 1 / shape - K(r.in_x);
        power = v_select(v_eq(shape, K(1)), K(0), power);
        /* The exponent 1/a falls with a, which turns the sign of the logarithm that comes down. */
        vmask flips = r.in_x == 2 ? at_one ^ v_gt(shape, K(1)) : every_lane(r.upper);
        vreal sign = negated_where(flips, dout);
        vreal in_own = power_limit(y, -sign, power, 1), in_other = power_limit(y, sign, power, 0);
        edge = v_select(at_one, r.in_b ? in_own : in_other, r.in_a ? in_own : in_other);
        /* A larger other shape holds the quantile nearer to this end. */
        vmask turns =
            v_lt(power, K(0)) & mask_select(at_one, every_lane(r.in_a), every_lane(r.in_b));
        edge = v_select(are_shapes_ordinary(a, b), negated_where(turns, edge), limit);
    }
    limit = v_select(at_edge, edge, limit);
    vmask valid = v_ge(a, K(0)) & v_ge(b, K(0)) & v_ge(probability, K(0)) & v_le(probability, K(1));
    return v_select(valid, limit, K(NAN));
}
