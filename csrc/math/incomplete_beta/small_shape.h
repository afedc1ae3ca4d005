/* The upper tail for a < min(b, 1), where the lower is near b/c. By DLMF 8.17.7 the lower tail is
 *
 *   (b/c) x^a Gamma(c + 1) / (Gamma(a + 1) Gamma(b + 1)) (1 + a j),
 *
 * with j the sum of (1 - b)_n x^n / (n! (a + n)) over n >= 1. Each factor after the first is 1 plus
 * a times a "rise". Compounding the rises gives (b/c) (1 + a r), so that the upper tail is
 * (a/c) (1 - b r), and no difference from 1 is ever taken. */
#pragma once

#include "math/digamma_difference.h"
#include "math/incomplete_beta/regions.h"
#include "math/log.h"
#include "math/log1p_remainder.h"
#include "math/prefactor.h"

/* More than r can be, so that b r / SMALL_SHAPE_UNIT stays in range. */
#define SMALL_SHAPE_UNIT 1024.0

/* j, nested from its last term and over one denominator. */
ZT_INLINE jet binomial_series(jet a, jet b, vreal x, vreal depth) {
    jet above = jet_constant(K(0)), below = jet_constant(K(1));
    int left = common_depth(depth);
    for (vreal n = K(left); left > 0; left -= FRACTION_STRIDE) {
        vmask started = v_gt(depth, n);
        above = jet_select(started, above, jet_constant(K(0)));
        below = jet_select(started, below, jet_constant(K(1)));
        ZT_UNROLL
        for (int i = 0; i < FRACTION_STRIDE; i++, n -= 1) {
            vreal factor = a.value + n;
            above = jet_fma_line(above, factor, a.slope, below);
            above = jet_mul_line(above, (n - b.value) * x, -b.slope * x);
            below = jet_mul_line(below, factor * n, a.slope * n);
        }
    }
    return jet_div(above, below);
}

/* log(x^a Gamma(z + a) / Gamma(z)) / a for z >= LARGE_SHAPE, by Stirling's series, of which the two
 * values differ by a divided difference. */
ZT_INLINE jet log_rise(jet a, jet z, vreal x) {
    jet end = jet_add(z, a), u = jet_inverse(z), v = jet_inverse(end), step = jet_mul(a, u);
    jet uu = jet_mul(u, u), vv = jet_mul(v, v);
    int last = ZT_LENGTH(log_gamma_star_series) - 1;
    jet series = jet_constant(v_splat(log_gamma_star_series[last])), quotient = jet_constant(K(0));
    for (int i = last - 1; i >= 0; i--) {
        quotient = jet_fma(quotient, vv, series);
        series = jet_fma_real(series, uu, v_splat(log_gamma_star_series[i]));
    }
    jet drop = jet_mul(jet_mul(u, v), jet_fma(jet_mul(jet_add(u, v), v), quotient, series));

    jet half = jet_mul_real(u, K(0.5)), bent = jet_mul(step, log1p_remainder(step));
    jet loss = jet_fma(jet_add_real(half, K(-1)), bent, jet_mul_real(half, K(-1)));
    vreal lift = v_select(v_lt(x, K(REAL_MIN)), K(200), K(0)), rate = end.slope * v.value;
    log_argument reduced = log_reduce_normal(x * v_pow2(lift) * end.value);
    reduced.e -= lift;
    return jet_add(jet_of(log_reduced(reduced), rate, -rate * rate), jet_sub(loss, drop));
}

/* 1 - b r, which is D F at the mirrored point, in units of SMALL_SHAPE_UNIT. */
ZT_INLINE log_jet small_shape_tail(const beta_region *region, vreal da, vreal db) {
    const beta_point *p = &region->point;
    jet a = jet_of(p->a, da, K(0)), b = jet_of(p->b, db, K(0));

    /* The exponent is under 2, and the series takes half of it. */
    jet half = jet_mul_real(log_rise(a, jet_add_real(b, K(LARGE_SHAPE)), p->x.hi), K(0.5));
    jet root = jet_mul(half, JET_POLYNOMIAL(jet_mul(a, half), exprel_series));
    jet series = binomial_series(a, b, p->x.hi, v_select(region->small_shape, region->depth, K(0)));
    jet rest = jet_compound(a, jet_compose(rgamma_rise_jet(p->a), a), series);
    jet above = jet_compound(a, jet_compound(a, root, root), rest);

    /* What the shift of b brought in: the product of 1 + a / (b + k). */
    jet below = jet_constant(K(0));
    for (int k = LARGE_SHAPE - 1; k >= 1; k--)
        below = jet_compound(a, jet_inverse(jet_add_real(b, K(k))), below);
    jet fall = jet_div(jet_sub(below, above), jet_fma_real(a, below, K(1)));
    return jet_log(
        jet_fma_real(jet_mul_real(b, K(1 / SMALL_SHAPE_UNIT)), fall, K(1 / SMALL_SHAPE_UNIT)));
}
