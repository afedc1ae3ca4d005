/* The derivatives of the quantile in a and p.
 *
 * The implicit function theorem is applied to log T(a, e^u) = log t, for the computed tail T and
 * its probability t. So the prefactor cancels on paper: nothing underflows with it, and it does not
 * magnify the rounding of x. With h the derivative of log T in u, and bend = h_u / h - 1,
 *
 *   u_a = -(log T)_a / h       x_aa = -x ((log T)_aa / h + (2 h_a / h + bend u_a) u_a)
 *   x_a = x u_a                x_ap = -x_p (h_a / h + bend u_a)
 *   x_p = x / (t |h|)          x_pp = x_p^2 (x - a + 1) / x
 */
#pragma once

#include "math/gamma_quantile/solve.h"

/* Each derivative in a comes times `weight`, which keeps it in range for a tiny shape. */
typedef struct implicit_terms {
    vscaled x, x_p;
    vreal weight, bend;
    /* u_a, h_a / h, and (log T)_aa / h. */
    vreal drift, rate_slope, curvature;
} implicit_terms;

ZT_INLINE implicit_terms terms_of_tail(gamma_target target, const gamma_tail *t) {
    vreal inverse = inverse_elasticity(t), weight = tail_weight(t);
    vreal curvature = t->d.curvature + t->ratio.r.curvature;
    implicit_terms terms;
    terms.x = scaled(t->x, K(0));
    terms.x_p =
        product_over(scaled(t->x * v_abs(inverse), K(0)), v_select(t->upper, target.q, target.p));
    terms.weight = weight;
    terms.bend = t->ratio.bend;
    terms.drift = -tail_slope_weight(t) * inverse;
    terms.rate_slope = v_fma(-weight, t->ratio.r.slope, v_select(t->upper, K(0), 1 / t->a));
    terms.curvature = inverse * v_select(t->upper, v_fma(t->a * t->a, curvature, K(-1)), curvature);
    return terms;
}

/* Replaces the terms in the lanes that are `chosen`, where log P = a u - lgamma(1 + a). */
ZT_NOINLINE void take_power_law_terms(implicit_terms *terms, const gamma_target *t, vmask chosen) {
    power_law_quantile law = invert_power_law(t->a, t->p, t->q);
    terms->x = product_select(chosen, law.x, terms->x);
    terms->x_p = product_select(chosen, product_over(product_over(law.x, t->a), t->p), terms->x_p);
    terms->weight = v_select(chosen, t->a, terms->weight);
    terms->bend = v_select(chosen, K(-1), terms->bend);
    terms->drift = v_select(chosen, -(law.log_x + law.norm.slope), terms->drift);
    terms->rate_slope = v_select(chosen, K(1), terms->rate_slope);
    terms->curvature = v_select(chosen, t->a * law.norm.curvature, terms->curvature);
}

ZT_INLINE implicit_terms find_implicit_terms(gamma_target target, const gamma_quantile *found,
                                             int order) {
    gamma_tail t = order == 1 ? tail_with_slope(target.a, found->x)
                              : tail_with_curvature(target.a, found->x, true);
    implicit_terms terms = terms_of_tail(target, &t);
    if (v_any(found->power_law))
        take_power_law_terms(&terms, &target, found->power_law);
    return terms;
}

/* The derivative of the normal deviate in p. */
ZT_INLINE vscaled deviate_slope(gamma_target t, vreal z) {
    return product_over(scaled(K(NORMAL_HAZARD_SLOPE) / normal_hazard(v_abs(z)), K(0)),
                        v_min(t.p, t.q));
}

typedef struct quantile_slopes {
    vscaled a, p;
} quantile_slopes;

ZT_NOINLINE quantile_slopes find_quantile_slopes(vreal a, vreal p, vreal q) {
    gamma_target target = {a, p, q};
    gamma_quantile found = solve_quantile(a, p, q);
    quantile_slopes x = {scaled(K(1), K(0)), scaled(K(1), K(0))};
    if (!v_all(found.expanded)) {
        implicit_terms t = find_implicit_terms(target, &found, 1);
        x.a = product_over(product_times(t.x, t.drift), t.weight);
        x.p = t.x_p;
    }
    if (v_any(found.expanded)) {
        vreal x_a = cornish_fisher(found.eta, found.w, 1, 0);
        vreal x_z = v_sqrt(a) * cornish_fisher(found.eta, found.w, 0, 1);
        x.a = product_select(found.expanded, scaled(x_a, K(0)), x.a);
        x.p =
            product_select(found.expanded, product_times(deviate_slope(target, found.z), x_z), x.p);
    }
    return x;
}

typedef struct quantile_curvatures {
    vreal aa, ap, pp;
} quantile_curvatures;

ZT_INLINE quantile_curvatures implicit_curvatures(vreal a, implicit_terms t) {
    vreal cross = v_fma(t.bend, t.drift, t.rate_slope);
    vscaled aa = product_times(t.x, -v_fma(cross + t.rate_slope, t.drift, t.curvature));
    vscaled pp = scaled_mul(scaled_div(t.x_p, t.x), scaled_of(-density_bend(a, scaled_round(t.x))));
    quantile_curvatures x = {
        scaled_round(product_over(product_over(aa, t.weight), t.weight)),
        scaled_round(product_over(product_times(t.x_p, -cross), t.weight)),
        product_round(scaled(pp.m, pp.e + t.x_p.e), t.x_p.m),
    };
    return x;
}

/* The deviate's second derivative in p is z times the square of its first. */
ZT_INLINE quantile_curvatures expanded_curvatures(gamma_target t, const gamma_quantile *found) {
    vreal eta = found->eta, w = found->w, z = found->z;
    vscaled z_p = deviate_slope(t, z);
    vreal z_root = v_select(v_eq(z, K(0)), K(0), z * v_sqrt(t.a));
    vreal bend = v_fma(z_root, cornish_fisher(eta, w, 0, 1), cornish_fisher(eta, w, 0, 2));
    quantile_curvatures x = {
        w * cornish_fisher(eta, w, 2, 0),
        product_round(z_p, v_sqrt(w) * cornish_fisher(eta, w, 1, 1)),
        product_round(scaled_mul(z_p, z_p), bend),
    };
    return x;
}

ZT_NOINLINE quantile_curvatures find_quantile_curvatures(vreal a, vreal p, vreal q) {
    gamma_target target = {a, p, q};
    gamma_quantile found = solve_quantile(a, p, q);
    quantile_curvatures x = {K(0), K(0), K(0)};
    if (!v_all(found.expanded))
        x = implicit_curvatures(a, find_implicit_terms(target, &found, 2));
    if (v_any(found.expanded)) {
        quantile_curvatures expanded = expanded_curvatures(target, &found);
        x.aa = v_select(found.expanded, expanded.aa, x.aa);
        x.ap = v_select(found.expanded, expanded.ap, x.ap);
        x.pp = v_select(found.expanded, expanded.pp, x.pp);
    }
    return x;
}
