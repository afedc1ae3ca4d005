/* The quantile of the beta distribution, and its derivatives by the implicit function theorem.
 * Those are taken at the rounded quantile, which costs them about sqrt(min(a, b)) ULP. */
#pragma once

#include "math/incomplete_beta/derivatives.h"
#include "math/incomplete_beta/quantile_limits.h"
#include "math/incomplete_beta/quantile_search.h"

/* x y at the true quantile. */
ZT_INLINE vscaled quantile_xy(const beta_quantile *q) {
    return product_times(exp_scaled(q->beyond), q->point.x.hi * q->point.y.hi);
}

ZT_NOINLINE vreal beta_quantile_value(vreal a, vreal b, vreal probability, bool upper) {
    beta_quantile q;
    find_beta_quantile(&q, a, b, probability, upper);
    vreal x = v_select(q.mirrored, q.point.y.hi, scaled_times(exp_scaled(q.beyond), q.point.x.hi));
    beta_result result = {upper, false, 0, 0, 0};
    return with_beta_quantile_limits(x, K(1), a, b, probability, result);
}

/* What the derivatives are made of. With L the logarithm of the tail that the search followed, they
 * solve L(u, a, b) = log(probability) for u = logit x, at the quantile's own point. */
typedef struct implicit_terms {
    beta_quantile q;
    beta_tail t;
    vmask upper;
    /* dL/du, once the tail's ratio is set. */
    vreal hazard;
} implicit_terms;

ZT_INLINE void start_terms(implicit_terms *f, vreal a, vreal b, vreal probability, bool upper) {
    find_beta_quantile(&f->q, a, b, probability, upper);
    start_tail(&f->t, &f->q.point);
    /* For such shapes x may be many deviations from the quantile, where one hazard underflows. */
    f->upper = mask_select(v_ge(v_min(a, b), K(NORMAL_FROM)), f->t.upper, follows_upper(&f->q));
}

ZT_INLINE void set_hazard(implicit_terms *f) {
    f->hazard = negated_where(f->upper, scaled_round(logit_hazard(&f->t, f->upper)));
}

/* du/d(shape). The tail's a log x has the rest of the way in it. */
ZT_NOINLINE vreal logit_by_shape(const implicit_terms *f, shape_slopes s) {
    vreal beyond = v_select(s.is_first ^ f->t.upper, f->q.beyond, K(0));
    return -(scaled_round(log_tail_by_shape(&f->t, s, f->upper)) + beyond) / f->hazard;
}

/* (d/d(shape) dL/du) / (dL/du) */
ZT_INLINE vreal hazard_by_shape(const implicit_terms *f, shape_slopes s) {
    return scaled_round(product_over(log_tail_by_shape_and_logit(&f->t, s, f->upper), f->hazard));
}

/* Times du/d(probability), for the caller's probability. */
ZT_INLINE vscaled by_probability(const implicit_terms *f, vscaled s, bool upper) {
    vreal target = v_select(f->upper, f->q.above, f->q.below);
    vmask is_complement = f->upper ^ f->q.mirrored ^ every_lane(upper);
    return product_over(product_over(s, f->hazard), negated_where(is_complement, target));
}

/* Turns x y times a derivative of u into that of the caller's x. */
ZT_INLINE vreal of_callers_x(const implicit_terms *f, vscaled s, vreal dout) {
    vreal y = product_round(s, negated_where(f->q.mirrored, dout));
    return v_select(v_lt(f->q.beyond, K(-EXP_LIMIT)), K(0), y);
}

ZT_NOINLINE vreal beta_quantile_gradient(vreal dout, vreal a, vreal b, vreal probability,
                                         bool upper, int operand) {
    implicit_terms f;
    start_terms(&f, a, b, probability, upper);
    vscaled slope = quantile_xy(&f.q);
    if (operand < 2) {
        shape_slopes s = find_slopes(&f.t, &f.q.point, f.q.mirrored ^ every_lane(operand == 1));
        set_hazard(&f);
        slope = product_times(slope, logit_by_shape(&f, s));
    } else {
        set_ratio(&f.t, ratio_alone(&f.t.region));
        set_hazard(&f);
        slope = by_probability(&f, slope, upper);
    }
    beta_result result = {upper, false, operand == 0, operand == 1, operand == 2};
    return with_beta_quantile_limits(of_callers_x(&f, slope, dout), dout, a, b, probability,
                                     result);
}

ZT_NOINLINE vreal beta_quantile_hessian(vreal a, vreal b, vreal probability, bool upper,
                                        hessian_entry entry) {
    implicit_terms f;
    start_terms(&f, a, b, probability, upper);
    vscaled y = quantile_xy(&f.q);
    vmask first_is_b = f.q.mirrored ^ every_lane(entry.row == 1);
    if (entry.column < 2) {
        shape_curvature k = find_curvature(&f.t, &f.q.point, first_is_b, entry.row != entry.column);
        set_hazard(&f);
        vreal first = logit_by_shape(&f, k.first), second = logit_by_shape(&f, k.second);
        vreal cross =
            v_fma(hazard_by_shape(&f, k.first), second, hazard_by_shape(&f, k.second) * first);
        vreal direct = log_tail_by_shapes(&f.t, &k, f.upper) / f.hazard;
        y = product_times(y, -v_fma(tail_bend(&f.t, f.upper) * first, second, direct + cross));
    } else if (entry.row < 2) {
        shape_slopes s = find_slopes(&f.t, &f.q.point, first_is_b);
        set_hazard(&f);
        vreal sum = v_fma(tail_bend(&f.t, f.upper), logit_by_shape(&f, s), hazard_by_shape(&f, s));
        y = product_times(by_probability(&f, y, upper), -sum);
    } else {
        set_ratio(&f.t, ratio_alone(&f.t.region));
        set_hazard(&f);
        beta_point p = f.q.point;
        p.x = pair_select(is_pinned(&f.q), pair_of(scaled_round(y)), p.x);
        y = product_times(by_probability(&f, by_probability(&f, y, upper), upper),
                          -gap_to_mode(&p));
    }
    beta_result result = {upper, false, order_in(entry, 0), order_in(entry, 1), order_in(entry, 2)};
    return with_beta_quantile_limits(of_callers_x(&f, y, K(1)), K(1), a, b, probability, result);
}
