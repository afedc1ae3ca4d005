/* The edges of the domain, where x is 0 or 1 or a shape is infinite, and what lies outside it.
 *
 * At an edge each result is its limit from inside. At the corners, which have none, x decides. The
 * methods themselves serve a shape of 0. Shapes that are both 0 or both infinite give NaN, and so
 * do finite ones whose sum overflows. */
#pragma once

#include "math/hessian.h"
#include "math/incomplete_beta/point.h"

/* A result: which tail, whether its logarithm, and the order of its derivative in each operand. */
typedef struct beta_result {
    bool upper, is_log;
    int in_a, in_b, in_x;
} beta_result;

ZT_INLINE vmask is_inside(vreal a, vreal b, vreal x) {
    return v_ge(v_min(a, b), K(0)) & v_isfinite(a + b) & v_gt(x, K(0)) & v_lt(x, K(1));
}

ZT_INLINE vreal finite_shape(vreal shape) {
    return v_select(v_eq(shape, K(INFINITY)), K(0x1p900), v_abs(shape));
}

/* The nearest point that the methods accept. A limit that is finite is reached there. */
ZT_INLINE beta_point interior_beta_point(vreal a, vreal b, vreal x) {
    beta_point p = point_at(finite_shape(a), finite_shape(b), x);
    p.x = pair_select(v_gt(x, K(0)), p.x, pair_of(K(REAL_MIN)));
    p.y = pair_select(v_lt(x, K(1)), p.y, pair_of(K(REAL_MIN)));
    return p;
}

/* Of a result that behaves as sign x^power log(x)^logs, or is `inside` where that is constant. */
ZT_INLINE vreal power_limit(vreal inside, vreal sign, vreal power, int logs) {
    vmask diverges = v_lt(power, K(0)) | (v_eq(power, K(0)) & every_lane(logs > 0));
    vreal infinity = sign * K(logs % 2 ? -INFINITY : INFINITY);
    return v_select(v_gt(power, K(0)), K(0), v_select(diverges, infinity, inside));
}

/* At x = 0, where the lower tail is a multiple of x^a. `scale` is dout, with the sign of dx. */
ZT_INLINE vreal limit_at_zero(vreal inside, vreal scale, vreal a, beta_result r) {
    int order = r.in_a + r.in_b + r.in_x;
    if (r.is_log && !r.upper) {
        if (r.in_x == 1)
            return r.in_b ? -scale * (finite_shape(a) / (finite_shape(a) + 1))
                          : scale * K(INFINITY);
        return order == 0 || r.in_x == 2 || (order == 1 && r.in_a) ? scale * K(-INFINITY) : inside;
    }
    if (r.in_x == 0)
        return K(order == 0 && r.upper && !r.is_log);
    vmask is_linear = v_eq(a, K(1)) & every_lane(r.in_x == 2);
    vreal sign = negated_where(v_lt(a, K(r.in_x - 1)) ^ every_lane(r.upper), scale);
    return power_limit(inside, sign, v_select(is_linear, K(0), a - K(r.in_x)), r.in_a);
}

/* At a = inf, where the lower tail's logarithm is a log x + (b - 1) log a and terms in b and x. */
ZT_INLINE vreal limit_at_infinity(vreal inside, vreal scale, beta_result r) {
    int order = r.in_a + r.in_b + r.in_x;
    if (r.upper || !r.is_log)
        return K(order == 0 && r.upper && !r.is_log);
    if (order == 2 && r.in_x < 2)
        return r.in_a && !r.in_x ? K(0) : inside;
    return r.in_a ? inside : scale * K(order == 1 ? INFINITY : -INFINITY);
}

ZT_NOINLINE vreal substitute_beta_limits(vreal y, vreal dout, vreal a, vreal b, vreal x,
                                         beta_result r) {
    beta_result mirror = {!r.upper, r.is_log, r.in_b, r.in_a, r.in_x};
    vreal reflected = r.in_x == 1 ? -dout : dout;
    vreal limit = v_select(v_isfinite(a + b), y, K(NAN));
    /* Such a curvature is what is left of 1 / a at the stand-in for infinity. */
    if (r.in_a + r.in_b == 2)
        y = v_select(v_not(v_isfinite(a + b)) & v_lt(v_abs(y), K(0x1p-800)), K(0), y);
    limit = v_select(v_isfinite(b) & v_not(v_isfinite(a)), limit_at_infinity(y, dout, r), limit);
    limit = v_select(v_isfinite(a) & v_not(v_isfinite(b)), limit_at_infinity(y, reflected, mirror),
                     limit);
    limit = v_select(v_eq(x, K(0)), limit_at_zero(y, dout, a, r), limit);
    limit = v_select(v_eq(x, K(1)), limit_at_zero(y, reflected, b, mirror), limit);
    return v_select(v_ge(a, K(0)) & v_ge(b, K(0)) & v_ge(x, K(0)) & v_le(x, K(1)), limit, K(NAN));
}

/* y inside the domain, dout times the limit on its edges, and NaN outside. */
ZT_INLINE vreal with_beta_limits(vreal y, vreal dout, vreal a, vreal b, vreal x, beta_result r) {
    if (ZT_UNLIKELY(!v_all(is_inside(a, b, x))))
        y = substitute_beta_limits(y, dout, a, b, x, r);
    return y;
}
