/* The arguments of the incomplete beta function, in a form that treats its two tails alike.
 *
 * Throughout this folder y = 1 - x and c = a + b. The upper tail at a point is the lower tail at
 * its mirror image, in which a and x trade places with b and y. */
#pragma once

#include "math/masks.h"
#include "math/pair.h"

/* x and y are both exact, and positive. */
typedef struct beta_point {
    vreal a, b;
    vpair x, y;
} beta_point;

ZT_INLINE vmask are_shapes_ordinary(vreal a, vreal b) {
    return v_gt(a, K(0)) & v_gt(b, K(0)) & v_isfinite(a + b);
}

ZT_INLINE beta_point point_at(vreal a, vreal b, vreal x) {
    beta_point p = {a, b, pair_of(x), fast_two_sum(K(1), -x)};
    return p;
}

ZT_INLINE beta_point mirrored_where(vmask m, beta_point p) {
    beta_point q = {v_select(m, p.b, p.a), v_select(m, p.a, p.b), pair_select(m, p.y, p.x),
                    pair_select(m, p.x, p.y)};
    return q;
}

/* a y - b x, with one rounding even where it cancels. */
ZT_INLINE vreal weighted_gap(vpair a, vpair b, const beta_point *p) {
    return pair_round(pair_add(pair_mul(p->y, a), pair_negate(pair_mul(p->x, b))));
}

/* c (mean - x), which is also the slope of log(x^a y^b) in logit x. */
ZT_INLINE vreal gap_to_mean(const beta_point *p) {
    return weighted_gap(pair_of(p->a), pair_of(p->b), p);
}

/* (c - 2) (mode - x), which is the slope of the density's logarithm in logit x. */
ZT_INLINE vreal gap_to_mode(const beta_point *p) {
    return weighted_gap(two_sum(p->a, K(-1)), two_sum(p->b, K(-1)), p);
}
