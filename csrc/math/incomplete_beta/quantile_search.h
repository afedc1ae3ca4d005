/* Finds the x at which a tail has a given probability.
 *
 * The search runs in logit x, on the logarithm of the smaller tail, and mostly takes two
 * evaluations. It keeps whichever of x and y is the smaller, so that the derivatives keep their
 * digits where x rounds to 1. Below REAL_MIN the tail is a multiple of x^a, for any b up to 1e290,
 * so the search stops there and notes the rest of the way. */
#pragma once

#include "math/incomplete_beta/tail.h"
#include "math/log_beta.h"
#include "math/normal_quantile.h"
#include "math/quantile_step.h"

/* With both shapes this large, the normal approximation is exact. */
#define NORMAL_FROM 0x1p48

typedef struct beta_quantile {
    /* Mirrored where `mirrored` holds, so that x <= 1/2. */
    beta_point point;
    vmask mirrored;
    /* The logarithm of the true x over the point's: 0 unless that is REAL_MIN. */
    vreal beyond;
    /* The probabilities of the point's two tails. The smaller is exact. */
    vreal below, above;
} beta_quantile;

ZT_INLINE vreal hold_probability(vreal p) {
    return v_select(v_gt(p, K(0)), p, K(0x1p-500));
}

/* logit x - log(a/b) at the normal deviate z (Abramowitz and Stegun 26.5.22). */
ZT_INLINE vreal normal_offset(vreal a, vreal b, vreal z) {
    vreal over_a = 1 / (2 * a - 1), over_b = 1 / (2 * b - 1), over_h = K(0.5) * (over_a + over_b);
    vreal excess = v_fma(z, z, K(-3)) * K(1.0 / 6);
    vreal skew = (over_b - over_a) * (excess + v_fma(over_h, K(-2.0 / 3), K(5.0 / 6)));
    return 2 * v_fma(z, v_sqrt(v_fma(excess, over_h, K(1)) * over_h), skew);
}

/* logit x for the lower tail p <= 1/2. Near either end it inverts the tail's leading power, with
 * one correction. Between, it is the normal approximation or, for a small shape, one round of a
 * fixed point for the factor y^(b - 1). */
ZT_NOINLINE vreal guess_logit(vreal a, vreal given_b, vreal given_p) {
    /* The tail is a multiple of a tiny b, which would magnify the rounding of these logarithms. */
    vreal b = v_max(given_b, v_min(a, K(1)) * K(0x1p-30));
    vreal p = v_min(given_p * (b / given_b), K(0.5));
    vreal log_beta = v_betaln(a, b), c = a + b;
    vreal low = (v_log(p) + v_log(a) + log_beta) / a;
    vreal high = -(log1p_finite(-p) + v_log(b) + log_beta) / b;
    vreal low_error = v_exp(low) * (c / (a + 1));
    vreal high_error = v_exp(-high) * (c / (b + 1));

    vreal z = v_ndtri(p);
    vreal middle = v_clamp(v_log(a / b) + normal_offset(a, b, z), low, high);

    vmask is_skewed = v_lt(v_min(a, b), v_fma(z * z, K(0.125), K(0.75))) & v_lt(b, K(8));
    if (v_any(is_skewed)) {
        vreal least = 1 / (a + 1), y = v_min(v_max(-v_expm1(low), K(0)) + least, K(1));
        vreal log_x = v_min(v_fma((1 - b) / a, v_log(y), low), K(-0.3) * least);
        middle = v_select(is_skewed, log_x - v_log(-v_expm1(log_x)), middle);
    }
    vreal guess = v_select(v_lt(high_error, K(0.3)),
                           high - v_fma(high_error, high_error, high_error), middle);
    guess = v_select(v_lt(low_error, K(0.3)), low + v_fma(low_error, low_error, low_error), guess);
    return v_select(v_isnan(guess), K(0), guess);
}

/* Multiplies the odds by e^size, in the lanes that are `active`. */
ZT_NOINLINE void move_quantile(beta_quantile *q, vreal size, vmask active) {
    vreal x = q->point.x.hi, y = q->point.y.hi, growth = v_expm1(size);
    vreal odds = scaled_times(exp_scaled(size), x / y);
    vmask is_short = v_lt(v_abs(size), K(0.25));
    vreal near = v_fma(x * y, growth / v_fma(x, growth, K(1)), x);
    vmask turns = active & mask_select(is_short, v_gt(near, K(0.5)), v_gt(odds, K(1)));
    vreal far = v_select(turns, K(1), odds) / (1 + odds);
    vreal next = v_select(is_short, v_select(turns, 1 - near, near), far);

    beta_point p = mirrored_where(turns, q->point);
    q->point = point_at(p.a, p.b, v_select(active, v_max(next, K(REAL_MIN)), x));
    q->mirrored = q->mirrored ^ turns;
    vreal below = q->below;
    q->below = v_select(turns, q->above, below);
    q->above = v_select(turns, below, q->above);
}

/* For shapes so large that the normal approximation is exact, and a search could not resolve the
 * tail. The first move only comes near the mean, and the second makes up for that. */
ZT_NOINLINE void place_normal_quantile(beta_quantile *q, vmask active) {
    move_quantile(q, v_log(q->point.a / q->point.b), active);
    vreal a = q->point.a, b = q->point.b;
    vreal z = negated_where(v_lt(q->above, q->below), v_ndtri(v_min(q->below, q->above)));
    move_quantile(q, v_fma(gap_to_mean(&q->point), 1 / a + 1 / b, normal_offset(a, b, z)), active);
}

/* log(target / tail). A target near 1 has its digits in its complement. */
ZT_INLINE vreal tail_residual(const beta_quantile *q, const beta_tail *t, vmask upper) {
    vreal target = v_select(upper, q->above, q->below), rest = v_select(upper, q->below, q->above);
    vmask own = is_own(t, upper);
    vscaled value = product_select(own, own_tail(t), scaled(other_beta_tail(t), K(0)));
    vreal residual =
        -log_over(value, target) - v_select(own & v_not(t->region.small_shape), t->d.beyond, K(0));
    vmask is_large = v_gt(target, K(0.5));
    if (ZT_UNLIKELY(v_any(is_large)))
        residual = v_select(is_large, log1p_finite(-rest) - log_beta_tail(t, upper), residual);
    return residual;
}

ZT_INLINE vmask is_pinned(const beta_quantile *q) {
    return v_eq(q->point.x.hi, K(REAL_MIN));
}

/* The tail that the search follows. */
ZT_INLINE vmask follows_upper(const beta_quantile *q) {
    return v_lt(q->above, q->below) & v_not(is_pinned(q));
}

/* An edge of the domain is searched for as a point near it. */
ZT_NOINLINE void find_beta_quantile(beta_quantile *q, vreal a, vreal b, vreal probability,
                                    bool upper) {
    vmask active = are_shapes_ordinary(a, b) & v_ge(probability, K(0)) & v_le(probability, K(1));
    vmask is_large = v_gt(probability, K(0.5));
    q->mirrored = is_large ^ every_lane(upper);
    q->point = mirrored_where(
        q->mirrored, point_at(v_select(active, a, K(1)), v_select(active, b, K(1)), K(0.5)));
    q->below = hold_probability(v_select(is_large, 1 - probability, probability));
    q->above = 1 - q->below;
    q->beyond = K(0);
    vmask is_normal = active & v_ge(v_min(a, b), K(NORMAL_FROM));
    move_quantile(q, guess_logit(q->point.a, q->point.b, q->below), active & v_not(is_normal));
    if (ZT_UNLIKELY(v_any(is_normal)))
        place_normal_quantile(q, is_normal);
    active = active & v_not(is_normal);

    for (int i = 0; i < MAX_QUANTILE_STEPS && v_any(active); i++) {
        beta_tail t;
        find_tail_alone(&t, &q->point);
        vmask of_upper = follows_upper(q);
        vreal gap = negated_where(t.region.mirrored ^ of_upper, t.region.gap);
        quantile_step step = step_to_quantile(tail_residual(q, &t, of_upper),
                                              scaled_round(logit_hazard(&t, of_upper)), gap,
                                              -t.c * q->point.x.hi * q->point.y.hi);
        vmask stays = active & is_pinned(q) & v_not(v_gt(step.size, K(0)));
        q->beyond = v_select(stays, step.size, q->beyond);
        active = active & v_not(stays);
        move_quantile(q, negated_where(of_upper, step.size), active);
        active = active & (v_not(step.is_last) | is_pinned(q));
    }
}
