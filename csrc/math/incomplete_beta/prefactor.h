/* D = x^a y^b Gamma(c + 1) / (Gamma(a + 1) Gamma(b + 1)), the factor that both tails and the
 * density share. It is symmetric, and smooth where a shape is 0.
 *
 * Each gamma function is split as in math/prefactor.h, into a norm and, for a large
 * argument z, the power (z/e)^z. With A for a if that is large and else for 1, and so on, the
 * powers join the exponent as a log(x C/A) + b log(y C/B). Those logarithms vanish at the mean. */
#pragma once

#include "math/digamma_difference.h"
#include "math/incomplete_beta/point.h"
#include "math/log.h"
#include "math/prefactor.h"
#include "math/product.h"

typedef struct beta_prefactor {
    /* With its exponent raised to LEAST_EXPONENT if it is less. */
    vscaled value;
    /* What the exponent was raised by, as a number <= 0. */
    vreal beyond;
} beta_prefactor;

/* a log(x C/A), as a multiple of log 2 and an atanh. A tiny x is scaled up, so that its product
 * with C stays exact. Near the mean, x c - a is taken as x b - (1 - x) a, whose terms are smaller.
 */
ZT_INLINE vpair log_power(vreal a, vreal b, vpair x, vpair total) {
    vmask large = is_large_shape(a);
    vreal base = v_select(large, a, K(1)), lift = v_select(v_lt(x.hi, K(0x1p-900)), K(200), K(0));
    vpair above = pair_mul(pair(x.hi * v_pow2(lift), x.lo), total);
    vreal e = log_reduce_normal(above.hi / base).e;
    vpair excess = pair_add_real(pair_scale(above, -e), -base);
    vpair rest = two_sum(1 - x.hi, two_sum(K(1), -x.hi).lo - x.lo);
    vpair central = pair_add(pair_mul_real(x, b), pair_mul_real(rest, -a));
    excess = pair_select(large & v_eq(e, K(0)) & v_eq(lift, K(0)), central, excess);

    vpair half = two_sum(excess.hi * K(0.5), excess.lo * K(0.5));
    vpair s = pair_div(half, pair_add_real(half, base));
    vpair log =
        pair_add_smaller(pair_mul_real(K_PAIR(LN2), e - lift), twice_atanh_pair(s.hi, s.lo));
    return pair_mul_real(log, a);
}

/* x and y need not sum to 1. */
ZT_NOINLINE beta_prefactor find_beta_prefactor(const beta_point *p) {
    vpair c = two_sum(p->a, p->b);
    vmask large = is_large_shape(c.hi);
    vpair total = pair_select(large, c, pair_of(K(1)));
    vpair unmatched = two_sum(v_select(large & v_not(is_large_shape(p->a)), -p->a, K(0)),
                              v_select(large & v_not(is_large_shape(p->b)), -p->b, K(0)));
    vpair powers = pair_add(log_power(p->a, p->b, p->x, total), log_power(p->b, p->a, p->y, total));
    vpair sum = pair_add(powers, unmatched), exponent = two_sum(sum.hi, sum.lo);
    exponent.hi = v_select(v_isfinite(sum.hi), exponent.hi, sum.hi);

    log_jet below = gamma_norm(c.hi);
    vreal rounding = v_select(large, K(0), below.slope * c.lo);
    vreal norm =
        gamma_norm(p->a).value * gamma_norm(p->b).value / v_fma(below.value, rounding, below.value);

    vreal beyond = v_min(exponent.hi - LEAST_EXPONENT, K(0));
    beta_prefactor d = {product_times(prefactor_power(exponent), norm), beyond};
    return d;
}

/* x^a y^b / B(a, b), which is the density in logit x. */
ZT_INLINE vscaled logit_density(const beta_point *p, vscaled d) {
    vreal low = v_min(p->a, p->b), high = v_max(p->a, p->b);
    return product_times(product_times(d, low), high / (p->a + p->b));
}

/* The derivative of log D in a: log x + digamma(c + 1) - digamma(a + 1). Near the mean its two
 * logarithms would cancel, so there they are one. */
ZT_NOINLINE vreal prefactor_slope(const beta_point *p) {
    vreal shifted = p->a + SERIES_SHIFT;
    vreal rise = -v_fma(p->y.hi, K(SERIES_SHIFT), gap_to_mean(p)) / shifted;
    vmask far = v_lt(rise, K(-0.5));
    vreal log_x = v_select(far, v_log(p->x.hi), K(0));
    return (log_x + log1p_finite(v_select(far, p->b / shifted, rise))) +
           digamma_difference_rest(p->a, p->b);
}
