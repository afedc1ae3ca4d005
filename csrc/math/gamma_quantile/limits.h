/* The edges of the quantile's domain, where p = 0, q = 0 or a = 0, and what lies outside it.
 *
 * At an edge each result is its limit from inside. At the corners the probability decides: the
 * quantile is 0 at p = 0 and infinite at q = 0 for every a. At a = 0 all else is 0. */
#pragma once

#include "math/gamma_quantile/target.h"

/* Each row holds a result's limits, in these columns:
 *
 *   p = 0 with a < 1/2, a = 1/2, 1/2 < a < 1, a = 1, a > 1;    q = 0
 *
 * At q = 0, x_aa is -trigamma(a), which its function supplies. */
#define INF ((real)INFINITY)

/* clang-format off */
ZT_TABLE real x_limits[]    = {0,                  0,   0,   0,    0,   INF};
ZT_TABLE real x_a_limits[]  = {0,                  0,   0,   0,    0,   INF};
ZT_TABLE real x_p_limits[]  = {0,                  0,   0,   1,  INF,   INF};
ZT_TABLE real x_aa_limits[] = {0,                  0,   0,   0,    0,     0};
ZT_TABLE real x_ap_limits[] = {0,                  0,   0, INF,  INF,   INF};
ZT_TABLE real x_pp_limits[] = {0, 1.5707963267948966, INF,   1, -INF,   INF};
/* clang-format on */

#undef INF

ZT_NOINLINE vreal quantile_limit(vreal a, vreal p, vreal q, const real *limits) {
    vreal at_zero = K(limits[0]);
    at_zero = v_select(v_ge(a, K(0.5)), K(limits[1]), at_zero);
    at_zero = v_select(v_gt(a, K(0.5)), K(limits[2]), at_zero);
    at_zero = v_select(v_ge(a, K(1)), K(limits[3]), at_zero);
    at_zero = v_select(v_gt(a, K(1)), K(limits[4]), at_zero);
    vreal limit = v_select(v_eq(q, K(0)), K(limits[5]), at_zero);
    return v_select(v_ge(a, K(0)) & v_ge(p, K(0)) & v_ge(q, K(0)), limit, K(NAN));
}

/* y inside the domain, dout times the limit on its edges, and NaN outside. */
ZT_INLINE vreal with_quantile_limits(vreal y, vreal dout, gamma_target t, const real *limits) {
    vmask inside = is_interior_target(t);
    if (ZT_UNLIKELY(!v_all(inside)))
        y = v_select(inside, y, dout * quantile_limit(t.a, t.p, t.q, limits));
    return y;
}
