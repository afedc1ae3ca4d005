/* The lower tail is (b/c) D F, where F = 2F1(c, 1; a + 1; x) (DLMF 8.17.8). With g = a y - b x,
 *
 *   F = 1 + c x / (g + 1 + t)          a_k = k (b - k) x          b_k = g + 1 + k (1 + x)
 *
 * in the notation of math/continued_fraction.h. This is Euler's fraction for 2F1 (DLMF 15.7). It
 * takes more terms than the usual one (DLMF 8.17.22), but they need no division, and only g can
 * cancel. Its limits are the two fractions of the incomplete gamma function. */
#pragma once

#include "math/incomplete_beta/regions.h"

/* What each method delivers. */
typedef struct beta_ratio {
    /* F, or for a small shape a multiple of D F. */
    log_jet r;
    /* x y L'' / L' in x, where L is the logarithm of the tail. Only the fraction gives it. */
    vreal bend;
} beta_ratio;

/* The jets follow the line along which the shapes change at the rates `da` and `db`. */
ZT_INLINE beta_ratio beta_fraction_ratio(const beta_region *region, vreal da, vreal db) {
    const beta_point *p = &region->point;
    vreal x = p->x.hi, y = p->y.hi, c = p->a + p->b;
    fraction_terms terms = {p->b * x, x, region->gap + 1, 1 + x, db * x, v_fma(da, y, -db * x)};
    jet t = continued_fraction(terms, v_select(region->small_shape, K(0), region->depth));
    jet below = jet_add(jet_of(terms.b_0, terms.b_slope, K(0)), t);
    jet f = jet_add_real(jet_div(jet_of(c * x, (da + db) * x, K(0)), below), K(1));

    vreal inverse = 1 / (p->a + 1 + t.value);
    vreal pull = v_fma(-t.value, (c - 1) * inverse, (1 - p->b) * inverse);
    beta_ratio ratio = {jet_log(f), v_fma(x, pull, -y)};
    return ratio;
}
