/* The quantiles of the Gaussian, in the forms that other functions are built from.
 *
 * With w = -log(1 - y^2), erfinv(y) / y is smooth in w, and in the tails erfinv(y) is nearly
 * sqrt(w) (Giles, "Approximating the erfinv function"). Each caller forms 1 - y^2 from its own
 * argument with one rounding, so a small tail probability keeps its digits. */
#pragma once

#include "math/coefficients/normal_quantile.h"
#include "math/log.h"

/* erfinv(y), or sqrt(2) times that if `is_normal`, given 1 - y^2. Each has its own polynomial,
 * which saves a rounding. */
ZT_INLINE vreal gaussian_quantile(vreal y, vreal complement, bool is_normal) {
    vreal w = -v_log(complement), t = w - K(QUANTILE_TAIL_FROM / 2);
    vpair slope = is_normal ? K_PAIR(NDTRI_SLOPE) : K_PAIR(ERFINV_SLOPE);
    vreal rise = is_normal ? POLYNOMIAL_SPLIT(t, ndtri_centre) : POLYNOMIAL_SPLIT(t, erfinv_centre);
    vreal x = v_fma(y, slope.hi, y * v_fma(w, rise, slope.lo));
    vmask in_tail = v_gt(w, K(QUANTILE_TAIL_FROM));
    if (v_any(in_tail)) {
        vreal root = v_sqrt(w), held = v_min(root, K(QUANTILE_ROOT_END));
        vpair unit = is_normal ? K_PAIR(QUANTILE_SQRT2) : pair_of(K(1));
        vreal rest = v_fma(rational_at(held - 2, &erfinv_tail), unit.hi, held * unit.lo);
        x = v_select(in_tail, v_flipsign(v_fma(root, unit.hi, rest), y), x);
    }
    return x;
}

ZT_INLINE vreal v_erfinv(vreal y) {
    return gaussian_quantile(y, v_fma(-y, y, K(1)), false);
}

ZT_INLINE vreal v_erfcinv(vreal c) {
    return gaussian_quantile(1 - c, v_fma(-c, c, c + c), false);
}

/* The x with Phi(x) = p. */
ZT_INLINE vreal v_ndtri(vreal p) {
    return gaussian_quantile(v_fma(p, K(2), K(-1)), 4 * v_fma(-p, p, p), true);
}
