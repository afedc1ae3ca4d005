/* z^w = e^(w log z), with the exponent carried in pairs. Small whole powers are products instead,
 * so that i^2 is exactly -1. */
#pragma once

#include "math/complex/exponential.h"
#include "math/complex/root.h"
#include "math/hyperbolic.h"

/* Up to this, the power of a mantissa is in float32's range. */
enum { LARGEST_MULTIPLIED_POWER = 64 };

ZT_INLINE vcomplex_pair pairs_of(vcomplex z) {
    vcomplex_pair p = {pair_of(z.re), pair_of(z.im)};
    return p;
}

ZT_INLINE vpair sum_of_products(vpair a, vpair b, vpair c, vpair d) {
    vpair sum = pair_add(pair_mul(a, b), pair_mul(c, d));
    return two_sum(sum.hi, sum.lo);
}

ZT_NOINLINE vcomplex_pair mul_in_pairs(vcomplex_pair p, vcomplex_pair q) {
    vcomplex_pair product = {sum_of_products(p.re, q.re, pair_negate(p.im), q.im),
                             sum_of_products(p.re, q.im, p.im, q.re)};
    return product;
}

/* By squaring, for a whole n. */
ZT_NOINLINE vcomplex whole_complex_power(vcomplex z, vreal n) {
    vreal e = c_exponent(z), left = v_abs(n);
    vcomplex_pair square = pairs_of(c_scale(z, -e)), power = pairs_of(C(1));
    for (;; square = mul_in_pairs(square, square)) {
        vreal half = v_floor(K(0.5) * left);
        vmask is_odd = v_gt(left, half + half);
        if (v_any(is_odd)) {
            vcomplex_pair product = mul_in_pairs(power, square);
            power.re = pair_select(is_odd, product.re, power.re);
            power.im = pair_select(is_odd, product.im, power.im);
        }
        left = half;
        if (!v_any(v_gt(left, K(0))))
            break;
    }
    vcomplex mantissa = c_make(power.re.hi, power.im.hi);
    vmask inverts = v_lt(n, K(0));
    if (v_any(inverts))
        mantissa = c_select(inverts, c_div_in_range(C(1), mantissa), mantissa);
    return c_scale(mantissa, e * n);
}

/* cos r or sin(r) / r for |r| <= pi / 4, from Taylor's series in the nested form
 * 1 - r^2 / (k (k + 1)) (1 - ...), with k from `first` = 1 or 2. */
ZT_INLINE vpair taylor_in_pairs(vpair square, int first) {
    vpair sum = pair_of(K(1));
    for (int k = first + BY_PRECISION(10, 18); k >= first; k -= 2) {
        vpair term = pair_div(pair_mul(square, sum), pair_of(K(k * (k + 1))));
        sum = pair_normalize(pair_add_real(pair_negate(term), K(1)));
    }
    return sum;
}

/* The angle of z in pairs: turning z back by the rounded angle leaves the rest. */
ZT_INLINE vpair angle_in_pairs(vcomplex z) {
    vreal angle = atan2_value(z.im, z.re);
    quadrant q = quadrant_of(angle);
    z = turned(c_make(z.re, v_abs(z.im)), -q.count);
    vpair square = pair_mul(q.r, q.r);
    vpair cos = taylor_in_pairs(square, 1), sin = pair_mul(q.r, taylor_in_pairs(square, 2));
    vreal across = sum_of_products(pair_of(z.im), cos, pair_of(-z.re), sin).hi;
    return pair(angle, v_flipsign(across / v_fma(z.re, cos.hi, z.im * sin.hi), angle));
}

/* For a finite z other than 0. Near the unit circle z is left unscaled, lest the parts cancel. */
ZT_INLINE vcomplex_pair log_in_pairs(vcomplex z) {
    vreal e = c_exponent(z);
    e = v_select(v_lt(v_abs(e), K(4)), K(0), e);
    z = c_scale(z, -e);
    vpair sum = pair_normalize(squared_norm_pair(pair_of(z.re), z.im));
    vpair twice = pair_add_real(log_pair_normal(sum.hi, e + e), sum.lo / sum.hi);
    vcomplex_pair log = {pair_mul_real(twice, K(0.5)), angle_in_pairs(z)};
    return log;
}

ZT_NOINLINE vcomplex power_by_log(vcomplex z, vcomplex_pair w) {
    vcomplex_pair t = mul_in_pairs(w, log_in_pairs(z));
    vscaled size = exp_scaled_pair(t.re);
    vcomplex unit = cis(t.im.hi);
    /* A low part that is not small belongs to an angle that has no digits left. */
    vreal rest = v_select(v_lt(v_abs(t.im.lo), K(NEGLIGIBLE_ROOT)), t.im.lo, K(0));
    unit = c_make(v_fma(-rest, unit.im, unit.re), v_fma(rest, unit.re, unit.im));
    return c_scale(c_mul_real(unit, size.m), size.e);
}

/* Plainly e^(w log z). An unknown angle is as good as an infinite one, whose sign is certain. */
ZT_INLINE vcomplex special_power(vcomplex z, vcomplex w) {
    vcomplex t = c_mul(w, complex_log_value(z));
    return complex_exp_value(c_make(t.re, v_select(v_isnan(t.im), K(INFINITY), t.im)));
}

/* z^(w + shift), with that sum exact. z^0 is 1, and 0^w is 0 where w has a positive real part.
 * Within 4 ULP up to |w log z| = 100. Far beyond, the pairs' rounding errors show. */
ZT_NOINLINE vcomplex shifted_power(vcomplex z, vcomplex w, vreal shift) {
    vcomplex_pair exponent = {two_sum(w.re, shift), pair_of(w.im)};
    vmask is_finite = c_isfinite(z) & c_isfinite(w), is_zero = c_iszero(z);
    w.re = exponent.re.hi;
    vmask is_whole = c_eq(w, c_make(v_round(w.re), K(0))) & v_eq(exponent.re.lo, K(0)) &
                     v_le(v_abs(w.re), K(LARGEST_MULTIPLIED_POWER));
    vcomplex power = v_all(is_whole) ? z : power_by_log(z, exponent);
    if (v_any(is_whole))
        power = c_select(is_whole, whole_complex_power(z, v_select(is_whole, w.re, K(0))), power);
    vmask special = v_not(is_finite) | is_zero | c_isnan(power); /* as where w log z overflows */
    if (ZT_UNLIKELY(v_any(special))) {
        power = c_select(special, special_power(z, w), power);
        power = c_select(c_iszero(w), C(1), c_select(is_zero & v_gt(w.re, K(0)), C(0), power));
    }
    /* The scaling would lose a part of z that is far below the other. */
    return c_select(is_whole & c_eq(w, C(1)) & v_not(is_zero), z, power);
}

ZT_INLINE vcomplex complex_pow_value(vcomplex z, vcomplex w) {
    return shifted_power(z, w, K(0));
}

ZT_INLINE vcomplex complex_pow_grad_0(vcomplex dout, vcomplex z, vcomplex w) {
    return c_select(c_iszero(w), C(0), times_conj(times_conj(dout, w), shifted_power(z, w, K(-1))));
}

ZT_INLINE vcomplex complex_pow_grad_1(vcomplex dout, vcomplex z, vcomplex w) {
    vmask is_flat = c_iszero(z) & (v_gt(w.re, K(0)) | c_iszero(w));
    vcomplex gradient = times_conj(times_conj(dout, complex_log_value(z)), complex_pow_value(z, w));
    return c_select(is_flat, C(0), gradient);
}
