/* The normal distribution Phi, its logarithm and its quantile, and the error functions like them.
 *
 * A tail's derivatives are taken from its hazard, which is well conditioned, and never from a
 * Gaussian that underflows with the tail or magnifies the rounding of a quantile.
 *
 * Worst errors found, in ULP of either precision:
 *
 *                  ndtr   log_ndtr   erfcx   quantiles
 *   values          2.6        3.7     2.9         2.9
 *   derivatives     2.5        5.0     4.1         6.6
 */
#pragma once

#include "math/mills_ratio.h"
#include "math/normal_quantile.h"
#include "math/quotient.h"

/* Phi(-x) for 0 <= x <= GAUSSIAN_END, given its hazard. Making up for the rounding of the
 * reciprocal leaves room for log_ndtr, which magnifies this error. */
ZT_INLINE vreal normal_tail(vreal x, vreal hazard) {
    exp_parts e = gaussian(x, 0.5);
    vreal inverse = 1 / hazard, shortfall = v_fma(-inverse, hazard, K(1));
    return v_scale(v_fma(inverse, exp_growth(e) + shortfall, inverse), e.k);
}

/* phi(x) / Phi(-x) - x, for x >= 0. */
ZT_INLINE vreal upper_mean_excess(vreal x) {
    return 1 / (x + laplace_fraction(x));
}

/* The Gaussian over the hazard, reflected for positive x. */
ZT_INLINE vreal ndtr_value(vreal x) {
    vreal size = v_min(K(GAUSSIAN_END), v_abs(x)), tail = normal_tail(size, normal_hazard(size));
    return v_select(v_gt(x, K(0)), 1 - tail, tail);
}

ZT_INLINE vreal ndtr_grad(vreal dout, vreal x) {
    exp_parts e = gaussian(v_min(K(GAUSSIAN_END), v_abs(x)), 0.5);
    return scaled_times(scaled(exp_mantissa_times(e, K(NORMAL_PEAK)), e.k), dout);
}

/* One logarithm serves -x^2/2 - log(hazard) on the left and log(1 - tail) on the right. Past its
 * fit the hazard stays far nearer than shows beside x^2/2. */
ZT_INLINE vreal log_ndtr_value(vreal x) {
    vmask left = v_le(x, K(0));
    vreal size = v_min(v_select(left, K(LAPLACE_LIMIT), K(GAUSSIAN_END)), v_abs(x));
    vreal hazard = normal_hazard(size), tail = normal_tail(v_select(left, K(0), size), hazard);
    vmask doubles = v_gt(tail, K(1 - SQRT2 / 2));
    log_argument of_left = log_reduce_normal(hazard);
    log_argument reduced = {
        v_select(left, of_left.e, v_select(doubles, K(-1), K(0))),
        v_select(left, of_left.f, v_select(doubles, v_fma(tail, K(-2), K(1)), -tail))};
    vreal logarithm = log_reduced(reduced);
    return v_select(left, v_fma(x * K(-0.5), x, -logarithm), -v_abs(logarithm));
}

/* phi(x) / Phi(x): the hazard itself on the left. */
ZT_INLINE vreal log_ndtr_grad(vreal dout, vreal x) {
    vmask left = v_le(x, K(0)), far = v_lt(x, K(-GAUSSIAN_END));
    vreal size = v_min(K(GAUSSIAN_END), v_abs(x)), hazard = normal_hazard(size);
    exp_parts e = gaussian(v_select(left, K(0), size), 0.5);
    vreal m = exp_mantissa_times(e, K(NORMAL_PEAK));
    vreal bell = m * v_pow2(v_max(e.k, K(-2 * REAL_DIGITS)));
    vreal share = v_select(left, hazard, hazard / v_fma(bell, K(-NORMAL_HAZARD_SLOPE), hazard));
    vreal gradient = scaled_times(scaled(m * share, e.k), dout);
    if (ZT_UNLIKELY(v_any(far)))
        gradient = v_select(far, dout * (upper_mean_excess(-x) - x), gradient);
    return gradient;
}

/* E[Z - x | Z > x] for a standard normal Z, which is phi(x) / Phi(-x) - x. The higher derivatives
 * of log_ndtr and erfcx are written in it, since that difference would cancel. */
ZT_NOINLINE vreal _normal_mean_excess_value(vreal x) {
    return v_select(v_lt(x, K(0)), log_ndtr_grad(K(1), -x) - x, upper_mean_excess(x));
}

/* With the excess r, it is (r + x) r - 1, or r (r - s) by Laplace's fraction. */
ZT_INLINE vreal _normal_mean_excess_grad(vreal dout, vreal x) {
    vreal r = _normal_mean_excess_value(v_max(K(-GAUSSIAN_END), x));
    vreal left = v_fma(r + v_max(K(-GAUSSIAN_END), x), r, K(-1));
    return dout * v_select(v_lt(x, K(0)), left, r * (r - laplace_fraction(x)));
}

/* 2 e^(x^2) - erfcx(-x) for negative x. */
ZT_INLINE vreal erfcx_value(vreal x) {
    vreal y = v_erfcx(v_abs(x));
    vmask reflects = v_lt(x, K(0));
    if (v_any(reflects)) {
        exp_parts e = gaussian(v_clamp(x, K(-GAUSSIAN_END), K(0)), -1);
        y = v_select(reflects, v_scale(exp_mantissa_times(e, K(2)), e.k) - y, y);
    }
    return y;
}

/* 2 x erfcx(x) - 2 / sqrt(pi) would cancel. At t = sqrt(2) |x| it is -2 / sqrt(pi) over
 * 1 + t (t + s), and for negative x the reflection adds a term of the same sign. */
ZT_INLINE vreal erfcx_grad(vreal dout, vreal x) {
    vreal size = v_abs(x), t = size * K(SQRT2);
    vreal half = v_fma(size, size, v_fma(t * K(0.5), laplace_fraction(t), K(0.5)));
    vreal gradient = dout * (K(-TWO_OVER_SQRT_PI / 2) / half);
    vmask far = v_gt(size, K(1 / REAL_EPSILON)), reflects = v_lt(x, K(0));
    if (ZT_UNLIKELY(v_any(far)))
        gradient = v_select(far, over_product_far(dout * K(-TWO_OVER_SQRT_PI / 2), x, x), gradient);
    if (v_any(reflects)) {
        vreal held = v_clamp(x, K(-GAUSSIAN_END), K(0));
        exp_parts e = gaussian(held, -1);
        vreal growth = scaled_times(scaled(exp_mantissa_times(e, 4 * held), e.k), dout);
        gradient = v_select(reflects, v_select(far, growth, growth + gradient), gradient);
    }
    return gradient;
}

/* dout / (scale e^-x^2) at the x >= 0 with erfc(x) = tails. */
ZT_INLINE vreal over_gaussian(vreal dout, vreal tails, real scale) {
    vreal x = v_min(K(QUANTILE_ROOT_END), v_erfcinv(tails));
    return over_product(dout, v_abs(tails), K(scale) * erfc_hazard(x));
}

ZT_INLINE vreal ndtri_value(vreal p) {
    return v_ndtri(p);
}

ZT_INLINE vreal ndtri_grad(vreal dout, vreal p) {
    return over_gaussian(dout, 2 * v_min(1 - p, p), NORMAL_PEAK);
}

ZT_INLINE vreal erfinv_value(vreal y) {
    return v_erfinv(y);
}

ZT_INLINE vreal erfinv_grad(vreal dout, vreal y) {
    return over_gaussian(dout, 1 - v_abs(y), TWO_OVER_SQRT_PI);
}

ZT_INLINE vreal erfcinv_value(vreal y) {
    return v_erfcinv(y);
}

ZT_INLINE vreal erfcinv_grad(vreal dout, vreal y) {
    return over_gaussian(-dout, v_min(2 - y, y), TWO_OVER_SQRT_PI);
}

ZT_SINGULAR(erfcx)
ZT_SINGULAR(ndtri)
ZT_SINGULAR(erfinv)
ZT_SINGULAR(erfcinv)
