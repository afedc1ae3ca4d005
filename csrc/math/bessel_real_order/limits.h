/* The edges of the domain, where x = 0, x = inf or v = inf, and the arguments that are negative.
 *
 * At an edge each result is its limit from inside; at the corners x decides. ive(0, x) has a kink
 * at 0, where its slope is 0 as that of |x| is. */
#pragma once

#include "math/bessel_real_order/terms.h"
#include "math/masks.h"

typedef enum bessel_form { FORM_PLAIN, FORM_SCALED, FORM_LOG } bessel_form;

/* The value, or a derivative. */
typedef enum bessel_part { PART_VALUE, PART_V, PART_X, PART_VV, PART_VX, PART_XX } bessel_part;

/* The nearest arguments that the methods accept. */
ZT_INLINE vreal interior_order(vreal v) {
    return v_min(v_abs(v), K(REAL_MAX));
}

ZT_INLINE vreal interior_argument(vreal x) {
    return v_min(v_max(v_abs(x), K(REAL_MIN * REAL_EPSILON)), K(REAL_MAX));
}

/* A block for each function, with a row for each part. The columns are:
 *
 *   x = 0 with v = 0, v < 1, v = 1, v < 2, v = 2, v > 2;    x = inf with v = 0, v > 0;    v = inf
 *
 * INSIDE marks a limit that varies along its edge, and is taken at the nearest arguments. */
#define INSIDE NAN
#define INF INFINITY
#define SIX(limit) limit, limit, limit, limit, limit, limit
#define FIVE(limit) limit, limit, limit, limit, limit

/* clang-format off */
ZT_TABLE float bessel_limits[2][3][6][9] = {{
    {   /* iv */
        {   1,    0,    0,   0,     0, 0,     INF,  INF,      0},
        {-INF,    0,    0,   0,     0, 0,       0, -INF,      0},
        {   0,  INF, 0.5F,   0,     0, 0,     INF,  INF,      0},
        { INF,    0,    0,   0,     0, 0,    -INF, -INF,      0},
        { INF, -INF, -INF,   0,     0, 0,       0, -INF,      0},
        {0.5F, -INF,    0, INF, 0.25F, 0,     INF,  INF,      0},
    }, { /* ive */
        {   1,    0,    0,   0,     0, 0,       0,    0,      0},
        {-INF,    0,    0,   0,     0, 0,       0,    0,      0},
        {   0,  INF, 0.5F,   0,     0, 0,       0,    0,      0},
        { INF,    0,    0,   0,     0, 0,       0,    0,      0},
        { INF, -INF, -INF,   0,     0, 0,       0,    0,      0},
        {1.5F, -INF,   -1, INF, 0.25F, 0,       0,    0,      0},
    }, { /* log_iv */
        {   0, FIVE(-INF),                    INF,  INF,   -INF},
        {SIX(-INF),                             0,    0,   -INF},
        {   0, FIVE(INF),                       1,    1,    INF},
        {SIX(INSIDE),                           0,    0,      0},
        {SIX(INF),                              0,    0, INSIDE},
        {0.5F, FIVE(-INF),                      0,    0,   -INF},
    },
}, {
    {   /* kv */
        {SIX(INF),                              0,    0,    INF},
        {   0, FIVE(INF),                       0,    0,    INF},
        {SIX(-INF),                             0,    0,   -INF},
        {SIX(INF),                              0,    0,    INF},
        {   0, FIVE(-INF),                      0,    0,   -INF},
        {SIX(INF),                              0,    0,    INF},
    }, { /* kve */
        {SIX(INF),                              0,    0,    INF},
        {   0, FIVE(INF),                       0,    0,    INF},
        {SIX(-INF),                             0,    0,   -INF},
        {SIX(INF),                              0,    0,    INF},
        {   0, FIVE(-INF),                      0,    0,   -INF},
        {SIX(INF),                              0,    0,    INF},
    }, { /* log_kv */
        {SIX(INF),                           -INF, -INF,    INF},
        {   0, FIVE(INF),                       0,    0,    INF},
        {SIX(-INF),                            -1,   -1,   -INF},
        { INF, FIVE(INSIDE),                    0,    0,      0},
        {   0, FIVE(-INF),                      0,    0, INSIDE},
        {SIX(INF),                              0,    0,    INF},
    },
}};
/* clang-format on */

#undef INSIDE
#undef INF
#undef SIX
#undef FIVE

/* What turns the result at |v| and |x| into that at v and x: 1, -1 or NaN. K is even in v. At a
 * whole order I is even in v and has the order's parity in x, but these give no derivative in v. */
ZT_INLINE vreal reflection(bessel_kind kind, bessel_form form, bessel_part part, vreal v, vreal x) {
    vmask is_direct = v_ge(v, K(0)) & v_ge(x, K(0));
    if (kind == BESSEL_K) {
        vreal mirrored = K(part == PART_V || part == PART_VX ? -1 : 1);
        return v_select(is_direct, K(1), v_select(v_lt(v, K(0)) & v_ge(x, K(0)), mirrored, K(NAN)));
    }
    vreal odd = K(form == FORM_LOG ? NAN : -1);
    vreal sign = v_select(is_odd_number(v), odd, K(1)) * K(part == PART_X ? -1 : 1);
    sign = v_select(v_lt(x, K(0)), sign, v_select(v_isnan(x), x, K(1)));
    bool is_in_v = part == PART_V || part == PART_VV || part == PART_VX;
    sign = is_in_v ? K(NAN) : v_select(v_eq(v - v_floor(v), K(0)), sign, K(NAN));
    return v_select(is_direct, K(1), sign);
}

ZT_NOINLINE vreal substitute_edges(bessel_kind kind, bessel_form form, bessel_part part, vreal y,
                                   vreal dout, vreal v, vreal x) {
    const float *limits = bessel_limits[kind][form][part];
    vreal order = v_abs(v), at_zero = K(limits[0]);
    for (int n = 0; n < 3; n++) {
        at_zero = v_select(v_eq(order, K(n)), K(limits[2 * n]), at_zero);
        at_zero = v_select(v_gt(order, K(n)), K(limits[2 * n + 1]), at_zero);
    }
    vreal limit = v_select(v_isfinite(v), K(NAN), K(limits[8]));
    limit = v_select(v_isfinite(x), limit, v_select(v_eq(v, K(0)), K(limits[6]), K(limits[7])));
    limit = v_select(v_eq(x, K(0)), at_zero, limit);
    return v_select(v_isnan(limit), y, dout * limit) * reflection(kind, form, part, v, x);
}

/* Finishes y, which is dout times the part at the interior arguments. */
ZT_INLINE vreal with_edges(bessel_kind kind, bessel_form form, bessel_part part, vreal y,
                           vreal dout, vreal v, vreal x) {
    if (ZT_UNLIKELY(!v_all(v_ge(v, K(0)) & v_gt(x, K(0)) & v_isfinite(v + x))))
        y = substitute_edges(kind, form, part, y, dout, v, x);
    return y;
}
