/* The beta function B(a, b) = Gamma(a) Gamma(b) / Gamma(a + b), and its logarithm.
 *
 * B is the reciprocal of the incomplete beta's prefactor at x = y = 1, whose exponent is a pair.
 * Derivatives are differences of digammas, taken without cancellation. Where an argument is
 * negative, all come from the gamma functions' own, and errors count against the largest of those.
 *
 * Worst errors found, in ULP: 6 for B, 4 for its logarithm, and 7 for their derivatives. */
#pragma once

#define ZT_WIDE
#define ZT_REGIMES

#include "math/incomplete_beta/prefactor.h"
#include "math/log_beta.h"

ZT_INLINE vmask is_gamma_pole(vreal x) {
    return v_le(x, K(0)) & v_eq(x, v_floor(x));
}

/* For a whole b > 0, B is (b - 1)! / (a (a + 1) ... (a + b - 1)), which is finite at a whole
 * a <= -b although Gamma(a) is not. There it is (-1)^b B(1 - a - b, b). */
ZT_INLINE vmask do_poles_cancel(vreal a, vreal b) {
    vreal high = v_max(a, b);
    vmask is_natural = v_gt(high, K(0)) & v_eq(high, v_floor(high));
    return is_gamma_pole(v_min(a, b)) & is_natural & v_le(a + b, K(0));
}

/* B(a, inf) is 0 for a > 0, and infinite for a <= 0. */
ZT_NOINLINE vreal betaln_anywhere(vreal a, vreal b) {
    vmask cancels = do_poles_cancel(a, b);
    vreal low = v_min(a, b), high = v_max(a, b);
    vreal y = v_betaln(v_select(cancels, 1 - (a + b), a), v_select(cancels, high, b));
    vmask at_limit = v_eq(high, K(INFINITY)) | (is_gamma_pole(a) | is_gamma_pole(b));
    y = v_select(at_limit & v_not(cancels), v_select(v_gt(low, K(0)), K(-INFINITY), K(INFINITY)),
                 y);
    return v_select(v_gt(a, K(-INFINITY)) & v_gt(b, K(-INFINITY)), y, K(NAN));
}

ZT_INLINE vreal betaln_value(vreal a, vreal b) {
    if (ZT_UNLIKELY(!v_all(are_shapes_ordinary(a, b))))
        return betaln_anywhere(a, b);
    return v_betaln(a, b);
}

/* 1/2 where a + b overflows, else 1. A sum overflows only if both terms exceed 1e291, and there
 * the k-th derivatives of log B are homogeneous of degree 1 - k. */
ZT_INLINE vreal scale_for_sum(vreal a, vreal b) {
    return v_select(v_eq(a + b, K(INFINITY)) & v_isfinite(a) & v_isfinite(b), K(0.5), K(1));
}

/* digamma(a) - digamma(a + b). Its smooth part is linear in a tiny b, which is taken out. */
ZT_NOINLINE vscaled betaln_slope(vreal given_a, vreal given_b) {
    vreal scale = scale_for_sum(given_a, given_b), a = given_a * scale, b = given_b * scale;
    vreal c = a + b, shifted = a + SERIES_SHIFT;
    vreal lifted = v_copysign(v_max(v_abs(b), shifted * K(0x1p-70)), b);
    vreal smooth = v_log1p(lifted / shifted) + digamma_difference_rest(a, lifted);
    /* With the pole b / (a c), over a denominator that keeps the sum in range. */
    vreal unit = v_min(a, K(1)), sum = v_fma(smooth * (c / lifted), unit, unit / a);
    vscaled y = product_over(product_over(product_times(scaled_of(-sum), b), c), unit);
    vmask is_ordinary = v_gt(a, K(0)) & v_gt(c, K(0)) & v_isfinite(c);
    if (ZT_UNLIKELY(!v_all(is_ordinary))) {
        vmask reflects = do_poles_cancel(a, b) & v_lt(a, b);
        vreal difference = digamma_times_anywhere(K(1), v_select(reflects, 1 - a, a)) -
                           digamma_times_anywhere(K(1), v_select(reflects, 1 - c, c));
        difference = v_select(v_eq(a, K(INFINITY)) & v_isfinite(b), K(0), difference);
        y = product_select(is_ordinary, y, scaled_of(difference));
    }
    return y;
}

/* trigamma(a) - trigamma(a + b) */
ZT_INLINE vreal _betaln_aa_value(vreal given_a, vreal given_b) {
    vreal scale = scale_for_sum(given_a, given_b), a = given_a * scale, b = given_b * scale;
    vreal c = a + b, y = v_fma(b / c / a, 1 / a + 1 / c, trigamma_difference(a, b));
    vmask is_ordinary = v_gt(a, K(0)) & v_gt(c, K(0)) & v_isfinite(c);
    if (ZT_UNLIKELY(!v_all(is_ordinary))) {
        vmask reflects = do_poles_cancel(a, b) & v_lt(a, b);
        vreal difference = polygamma_times_anywhere(K(1), v_select(reflects, 1 - c, a), 1) -
                           polygamma_times_anywhere(K(1), v_select(reflects, 1 - a, c), 1);
        y = v_select(is_ordinary, y, difference);
    }
    return y * scale;
}

/* At a pole, this is the sign on its right, or that of a zero. */
ZT_INLINE vmask is_gamma_negative(vreal x) {
    return (v_lt(x, K(0)) & is_odd_number(v_floor(x))) | v_eq(1 / x, K(-INFINITY));
}

/* Gamma(a) Gamma(b) / Gamma(a + b) < 0 */
ZT_INLINE vmask is_quotient_negative(vreal a, vreal b) {
    return is_gamma_negative(a) ^ is_gamma_negative(b) ^ is_gamma_negative(a + b);
}

ZT_NOINLINE vscaled beta_scaled(vreal a, vreal b) {
    beta_point p = {a, b, pair_of(K(1)), pair_of(K(1))};
    vscaled inverse = logit_density(&p, find_beta_prefactor(&p).value);
    vscaled y = scaled(1 / inverse.m, -inverse.e);
    vmask is_ordinary = are_shapes_ordinary(a, b);
    if (ZT_UNLIKELY(!v_all(is_ordinary))) {
        vreal logarithm = betaln_anywhere(a, b);
        vscaled size = product_select(v_isfinite(logarithm), exp_scaled(logarithm),
                                      scaled(v_exp(logarithm), K(0)));
        /* Across a negative pole B changes its sign. It is +inf there, as in SciPy. */
        vmask at_pole = (v_lt(a, K(0)) & is_gamma_pole(a)) | (v_lt(b, K(0)) & is_gamma_pole(b));
        vmask is_negative = mask_select(do_poles_cancel(a, b), is_odd_number(v_max(a, b)),
                                        is_quotient_negative(a, b) & v_not(at_pole));
        y = product_select(is_ordinary, y, scaled(negated_where(is_negative, size.m), size.e));
    }
    return y;
}

ZT_INLINE vreal beta_value(vreal a, vreal b) {
    return scaled_round(beta_scaled(a, b));
}

ZT_INLINE vreal betaln_grad_0(vreal dout, vreal a, vreal b) {
    return product_round(betaln_slope(a, b), dout);
}

ZT_INLINE vreal betaln_grad_1(vreal dout, vreal a, vreal b) {
    return betaln_grad_0(dout, b, a);
}

/* B has a simple zero where a + b alone is a pole, -n. The slope of 1 / Gamma there is (-1)^n n!.
 */
ZT_NOINLINE vscaled slope_at_zero_of_beta(vreal a, vreal b) {
    vscaled size =
        exp_scaled(lgamma_outlined(a) + lgamma_outlined(b) + lgamma_outlined(1 - (a + b)));
    return scaled(negated_where(is_quotient_negative(a, b), size.m), size.e);
}

/* Where an infinite argument has made B zero, so is its slope. That in a is a multiple of a^(-b-1).
 */
ZT_INLINE vreal beta_grad_0(vreal dout, vreal a, vreal b) {
    vscaled value = beta_scaled(a, b), slope = betaln_slope(a, b);
    vreal y = product_round(product_times(scaled(value.m, value.e + slope.e), slope.m), dout);
    vmask at_zero = is_gamma_pole(a + b) & v_not(is_gamma_pole(a) | is_gamma_pole(b));
    if (ZT_UNLIKELY(v_any(at_zero)))
        y = v_select(at_zero, product_round(slope_at_zero_of_beta(a, b), dout), y);
    vreal least_b = v_select(v_eq(a, K(INFINITY)), K(-1), K(0));
    return v_select(v_gt(a, K(0)) & v_gt(b, least_b) & v_eq(a + b, K(INFINITY)), K(0), y);
}

ZT_INLINE vreal beta_grad_1(vreal dout, vreal a, vreal b) {
    return beta_grad_0(dout, b, a);
}

ZT_INLINE vreal betaln_regime(unsigned wrt, vreal a, vreal b) {
    vreal large = v_select(v_ge(a, K(STIRLING_FROM)), K(1), K(0));
    return wrt ? K(0) : v_select(v_ge(b, K(STIRLING_FROM)), large + 1, large);
}

ZT_INLINE vreal beta_regime(unsigned wrt, vreal a, vreal b) {
    return v_select(is_large_shape(a), K(1), K(0)) + v_select(is_large_shape(b), K(2), K(0));
}

ZT_INLINE vreal _betaln_aa_regime(unsigned wrt, vreal a, vreal b) {
    return K(0);
}

ZT_SINGULAR(beta)
ZT_SINGULAR(betaln)
