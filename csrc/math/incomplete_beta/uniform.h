/* Temme's uniform expansion (DLMF 8.18(ii)), for large shapes and x near the mean.
 *
 * With n = a b / c, let -n eta^2 / 2 be the logarithm of x^a y^b over its maximum, and mu the
 * distance (x - mean) c / n. The tail is then a Gaussian integral of f(eta) = eta / mu, just as in
 * incomplete_gamma/uniform.h, whose recurrence serves. Here the Taylor coefficients of f are
 * polynomials in the skew (b - a) / c. The series' radius is at least 3.54, and |eta| < 0.48. */
#pragma once

#include "math/incomplete_beta/regions.h"
#include "math/log1p_remainder.h"
#include "math/mills_ratio.h"

ZT_INLINE jet beta_temme_coefficient(int n, jet skew, jet square) {
    jet even = jet_polynomial(square, beta_temme_series[n], n / 2 + 1);
    return n % 2 ? jet_mul(even, skew) : even;
}

/* F, as in continued_fraction.h. */
ZT_INLINE log_jet beta_uniform_ratio(const beta_region *region, vreal da, vreal db) {
    const beta_point *p = &region->point;
    jet a = jet_of(p->a, da, K(0)), b = jet_of(p->b, db, K(0)), over_c = jet_inverse(jet_add(a, b));
    jet over_a = jet_inverse(a), over_b = jet_inverse(b), w = jet_add(over_a, over_b);
    jet mean = jet_mul(a, over_c), rest = jet_mul(b, over_c);
    jet gap = jet_of(region->gap, v_fma(da, p->y.hi, -db * p->x.hi), K(0));

    /* In this form eta has no 0 / 0 at the mean. */
    jet left = log1p_remainder(jet_mul(jet_mul_real(gap, K(-1)), over_a));
    jet right = log1p_remainder(jet_mul(gap, over_b));
    jet stretch = jet_sqrt(jet_mul_real(jet_fma(rest, left, jet_mul(mean, right)), K(2)));
    jet size = jet_mul(jet_mul(gap, w), stretch), eta = jet_mul_real(size, K(-1));

    int last = ZT_LENGTH(beta_temme_series) - 1;
    jet skew = jet_sub(rest, mean), square = jet_mul(skew, skew);
    jet beta = beta_temme_coefficient(last, skew, square), sum = beta;
    jet previous = jet_constant(K(0));
    ZT_UNROLL
    for (int n = last - 1; n >= 1; n--) {
        jet next =
            jet_fma(previous, jet_mul_real(w, K(n + 1)), beta_temme_coefficient(n, skew, square));
        previous = beta;
        beta = next;
        sum = jet_fma(sum, eta, beta);
    }

    jet root = jet_inverse(jet_sqrt(w)), mills = mills_ratio(jet_mul(size, root));
    jet gaussian_part = jet_mul(jet_mul(jet_fma_real(previous, w, K(1)), root), mills);
    return log_jet_div(jet_log(jet_sub(gaussian_part, sum)), jet_log(rest));
}
