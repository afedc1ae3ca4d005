/* The quantiles of the Gaussian, in the forms that other functions are built from.
 *
 * Up to |y| = 0.9987, erfinv(y) / y is a rational function of r = sqrt(1 - y^2), which needs no
 * logarithm. A chord is taken out first, so that the quotient's roundings count for little. In the
 * tails erfinv(y) is nearly sqrt(-log(1 - y^2)) (Giles, "Approximating the erfinv function"). Each
 * caller forms 1 - y^2 from its own argument with one rounding, so a small tail keeps its digits.
 */
#pragma once

#include "math/coefficients/normal_quantile.h"
#include "math/log.h"

/* erfinv(y), or sqrt(2) times that if `is_normal`, given 1 - y^2. Each has its own fit,
 * which saves a rounding. */
ZT_INLINE vreal gaussian_quantile(vreal y, vreal complement, bool is_normal) {
    vreal r = v_sqrt(complement);
    vpair slope = is_normal ? K_PAIR(NDTRI_SLOPE) : K_PAIR(ERFINV_SLOPE);
    vpair chord = is_normal ? K_PAIR(NDTRI_CHORD) : K_PAIR(ERFINV_CHORD);
    vreal bend = is_normal ? POLYNOMIAL(r, ndtri_above) / POLYNOMIAL(r, ndtri_below)
                           : POLYNOMIAL(r, erfinv_above) / POLYNOMIAL(r, erfinv_below);
    vreal rise = v_fma(K(QUANTILE_KNOT) - r, bend, chord.hi);
    vreal x = v_fma(y, slope.hi, y * v_fma(1 - r, rise, v_fma(1 - r, chord.lo, slope.lo)));
    vmask in_tail = v_lt(complement, K(QUANTILE_TAIL_BELOW));
    if (v_any(in_tail)) {
        vreal root = v_sqrt(-v_log(complement)), held = v_min(root, K(QUANTILE_ROOT_END));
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
