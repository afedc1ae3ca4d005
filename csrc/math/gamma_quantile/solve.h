/* Finds the quantile, by whichever of three methods a lane needs: the expansion for large shapes,
 * the power law near 0, or else the correction of a guess. */
#pragma once

#include "math/gamma_quantile/cornish_fisher.h"
#include "math/gamma_quantile/guess.h"
#include "math/gamma_quantile/power_law.h"
#include "math/incomplete_gamma/tail.h"

/* One step nearly always does. Far in a tail a guess can need a second, and the third is spare. */
#define QUANTILE_MAX_STEPS 3

typedef struct gamma_quantile {
    vreal x;
    vmask expanded, power_law;
    /* Where it is expanded: the normal deviate, 1 / a, and z / sqrt(a). */
    vreal z, w, eta;
} gamma_quantile;

/* 1 / h, where h is the derivative of the computed tail's logarithm in log x. */
ZT_INLINE vreal inverse_elasticity(const gamma_tail *t) {
    return t->ratio.r.value / v_select(t->upper, K(-1), t->a);
}

/* log(x / y). Near 1 it is 2 atanh((x - y) / (x + y)), which takes one division. */
ZT_INLINE vreal log_of_ratio(vreal x, vreal y) {
    vreal s = (x - y) / (x + y), z = s * s;
    vreal logarithm = s * v_fma(z, POLYNOMIAL_SPLIT(z, log_tail), K(2));
    vmask far = v_gt(v_abs(s), K(3 - 2 * SQRT2));
    if (ZT_UNLIKELY(v_any(far)))
        logarithm = v_select(far, v_log(x / y), logarithm);
    return logarithm;
}

/* One step of order six on log T in u = log x, in which both tails are concave and bend little.
 *
 * With h = (log T)' and b = h' / h = a - x - h, all higher derivatives follow from b' = -x - h b,
 * so one evaluation gives the inverse's Taylor series in Newton's step. b_n is the derivative of b
 * of order n - 1, times that step to the power n. Clears the lanes of `active` that are done. */
ZT_INLINE vreal refine_quantile(gamma_target target, vreal x, vmask *active) {
    gamma_tail t = tail_alone(target.a, x);
    vscaled tail = tail_value(&t);
    vreal wanted = v_scale(v_select(t.upper, target.q, target.p), -tail.e);
    vreal gap = log_of_ratio(v_select(*active, wanted, tail.m), tail.m);
    vreal step = gap * inverse_elasticity(&t), square = step * step, drift = -x * square;

    vreal b_1 = (1 + t.ratio.bend) * step, b_11 = b_1 * b_1;
    vreal b_2 = v_fma(-gap, b_1, drift);
    vreal b_3 = v_fma(-gap, b_11 + b_2, drift * step);
    vreal b_4 = v_fma(-gap, v_fma(b_1, v_fma(b_2, K(3), b_11), b_3), drift * square);
    vreal third = v_fma(b_11, K(2), -b_2);
    vreal fourth = v_fma(b_1, v_fma(b_2, K(7), -6 * b_11), -b_3);
    vreal fifth =
        v_fma(b_11, v_fma(b_11, K(24), -46 * b_2), v_fma(7 * b_2, b_2, v_fma(11 * b_1, b_3, -b_4)));
    vreal series = v_fma(v_fma(v_fma(fifth, K(0.2), fourth), K(0.25), third), K(1.0 / 3), -b_1);
    vreal shift = v_fma(step * K(0.5), series, step);

    x = v_select(*active, v_fma(x * shift, horner_split(shift, exprel_series, 6), x), x);
    vreal size = v_max(v_max(square, b_11), v_abs(b_2));
    *active = *active & v_gt(size, K(BY_RESULT(0x1p-10, 0x1p-18)));
    return x;
}

/* For a target inside the domain. Leaves x as the guess where the power law serves. */
ZT_NOINLINE gamma_quantile solve_quantile(vreal a, vreal p, vreal q) {
    gamma_target target = {a, p, q};
    vmask large = is_large_shape(a);
    gamma_quantile found = {K(1), every_lane(false), every_lane(false), K(0), K(0), K(0)};
    if (v_any(large)) {
        found.z = normal_deviate(target);
        found.w = 1 / v_max(a, K(LARGE_SHAPE));
        found.eta = found.z * v_sqrt(found.w);
        found.expanded = is_expanded(a, found.eta);
        if (!v_all(found.expanded))
            found.x = large_shape_guess(a, found.w, found.eta);
    }
    if (!v_all(large)) {
        found.x = v_select(large, found.x, small_shape_guess(target));
        found.power_law = v_not(large) & v_lt(found.x, K(POWER_LAW_END));
    }
    vmask active = v_not(found.expanded | found.power_law);
    for (int i = 0; i < QUANTILE_MAX_STEPS && v_any(active); i++)
        found.x = refine_quantile(target, found.x, &active);
    if (v_any(found.expanded))
        found.x = v_select(found.expanded, a * cornish_fisher(found.eta, found.w, 0, 0), found.x);
    return found;
}

/* The number of the region in which Wilson and Hilferty's cube puts x, from a rough z. That cube
 * fails for small shapes, where the median tells the two methods near 0 apart. */
ZT_NOINLINE vreal number_quantile_region(vreal a, vreal p, vreal q) {
    log_argument spread = log_reduce_normal(v_max(4 * p * q, K(REAL_MIN)));
    vreal log_spread = v_fma(spread.e, K(LN2_HI), spread.f);
    vreal w = 1 / v_max(a, K(0.25));
    vreal eta = v_copysign(v_sqrt(v_abs(K(1.7) * log_spread * w)), p - q);
    vreal root = v_fma(eta, K(1.0 / 3), v_fma(w, K(-1.0 / 9), K(1))), x = a * root * root * root;
    x = v_select(v_lt(a, K(1)), v_select(v_lt(p, q), K(0), v_max(x, K(1))), x);
    vreal number = number_region(interior_shape(a), v_clamp(x, K(REAL_MIN), K(REAL_MAX)));
    return v_select(is_expanded(a, eta), K(63), number);
}
