/* The edges of the domain, where x = 0, x = inf or a = inf, and what lies outside it.
 *
 * At an edge each result is its limit from inside. At the corners, which have no limit, x decides:
 * Q(a, 0) = 1 and Q(a, inf) = 0 for every a. The methods themselves serve a = 0. */
#pragma once

#include "simd/lanes.h"

/* The nearest arguments that the methods accept. */
ZT_INLINE vreal interior_shape(vreal a) {
    return v_min(v_abs(a), K(REAL_MAX));
}

ZT_INLINE vreal interior_point(vreal x) {
    return v_min(v_max(x, K(REAL_MIN * REAL_EPSILON)), K(REAL_MAX));
}

/* Each row holds a result's limits, in these columns:
 *
 *   x = 0 with a < 1, a = 1, 1 < a < 2, a = 2, a > 2;    x = inf;    a = inf
 *
 * AS_INSIDE marks a limit that varies along its edge, and is reached at the nearest arguments. */
#define AS_INSIDE ((real)NAN)
#define INF ((real)INFINITY)

/* clang-format off */
ZT_TABLE real p_limits[]        = {   0,    0,    0,    0,    0,      1,      0};
ZT_TABLE real p_a_limits[]      = {   0,    0,    0,    0,    0,      0,      0};
ZT_TABLE real p_x_limits[]      = { INF,    1,    0,    0,    0,      0,      0};
ZT_TABLE real p_aa_limits[]     = {   0,    0,    0,    0,    0,      0,      0};
ZT_TABLE real p_ax_limits[]     = {-INF, -INF,    0,    0,    0,      0,      0};
ZT_TABLE real p_xx_limits[]     = {-INF,   -1,  INF,    1,    0,      0,      0};

ZT_TABLE real q_limits[]        = {   1,    1,    1,    1,    1,      0,      1};

ZT_TABLE real log_p_limits[]    = {-INF, -INF, -INF, -INF, -INF,      0,   -INF};
ZT_TABLE real log_p_a_limits[]  = {-INF, -INF, -INF, -INF, -INF,      0,   -INF};
ZT_TABLE real log_p_x_limits[]  = { INF,  INF,  INF,  INF,  INF,      0,    INF};
ZT_TABLE real log_p_aa_limits[] = {AS_INSIDE, AS_INSIDE, AS_INSIDE, AS_INSIDE, AS_INSIDE, 0, 0};
ZT_TABLE real log_p_ax_limits[] = { INF,  INF,  INF,  INF,  INF,      0, AS_INSIDE};
ZT_TABLE real log_p_xx_limits[] = {-INF, -INF, -INF, -INF, -INF,      0,   -INF};

ZT_TABLE real log_q_limits[]    = {   0,    0,    0,    0,    0,   -INF,      0};
ZT_TABLE real log_q_a_limits[]  = {   0,    0,    0,    0,    0,    INF,      0};
ZT_TABLE real log_q_x_limits[]  = {-INF,   -1,    0,    0,    0,     -1,      0};
ZT_TABLE real log_q_aa_limits[] = {   0,    0,    0,    0,    0, AS_INSIDE,   0};
ZT_TABLE real log_q_ax_limits[] = { INF,  INF,    0,    0,    0,      0,      0};
ZT_TABLE real log_q_xx_limits[] = { INF,    0, -INF,   -1,    0,      0,      0};
/* clang-format on */

#undef INF

ZT_INLINE vmask is_interior(vreal a, vreal x) {
    return v_ge(a, K(0)) & v_le(a, K(REAL_MAX)) & v_gt(x, K(0)) & v_le(x, K(REAL_MAX));
}

ZT_NOINLINE vreal substitute_limits(vreal y, vreal dout, vreal a, vreal x, const real *limits) {
    vreal at_zero = K(limits[0]);
    at_zero = v_select(v_ge(a, K(1)), K(limits[1]), at_zero);
    at_zero = v_select(v_gt(a, K(1)), K(limits[2]), at_zero);
    at_zero = v_select(v_ge(a, K(2)), K(limits[3]), at_zero);
    at_zero = v_select(v_gt(a, K(2)), K(limits[4]), at_zero);
    vreal limit = v_select(v_isfinite(x), K(limits[6]), K(limits[5]));
    limit = v_select(v_eq(x, K(0)), at_zero, limit);
    y = v_select(is_interior(a, x) | v_isnan(limit), y, dout * limit);
    return v_select(v_ge(a, K(0)) & v_ge(x, K(0)), y, K(NAN));
}

/* y inside the domain, dout times the limit on its edges, and NaN outside. */
ZT_INLINE vreal with_limits(vreal y, vreal dout, vreal a, vreal x, const real *limits) {
    if (ZT_UNLIKELY(!v_all(is_interior(a, x))))
        y = substitute_limits(y, dout, a, x, limits);
    return y;
}
