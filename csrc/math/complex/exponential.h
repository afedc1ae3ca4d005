/* Exponentials and logarithms of complex numbers. Below, z = x + iy. */
#pragma once

#include "math/complex/number.h"
#include "math/exponential.h"
#include "math/norm.h"
#include "math/trigonometric.h"

/* z turned by `count` right angles. */
ZT_INLINE vcomplex turned(vcomplex z, vuint count) {
    z = c_select(quadrant_is_even(count), z, times_i(z));
    vreal half_turns = v_from_bits(count << (REAL_BITS - 2));
    return c_make(v_flipsign(z.re, half_turns), v_flipsign(z.im, half_turns));
}

/* cos y + i sin y from one reduction, whose low part keeps each within 1 ULP. */
ZT_INLINE vcomplex cis(vreal y) {
    quadrant q = quadrant_of(y);
    vreal r = q.r.hi, z = r * r;
    vreal sin_r = r + v_fma(r * z, POLYNOMIAL(z, sin_tail), q.r.lo);
    vreal cos_r = 1 + v_fma(z, POLYNOMIAL(z, cos_tail), -r * q.r.lo);
    vcomplex unit = turned(c_make(cos_r, sin_r), q.count);
    return c_make(unit.re, v_flipsign(unit.im, y));
}

/* a cos y + i b sin y, where one of the three is not finite. A zero factor wins over all, and an
 * infinite `a` stays infinite in any direction. */
ZT_NOINLINE vcomplex special_stretched_cis(vreal a, vreal b, vreal y) {
    vmask has_angle = v_isfinite(y);
    vcomplex unit = c_select(has_angle, cis(v_abs(y)), c_make(K(NAN), K(NAN)));
    vreal re =
        v_select(is_infinite(a) & v_not(has_angle), K(INFINITY), vanishing_product(a, unit.re));
    return c_make(re, v_flipsign(vanishing_product(b, unit.im), y));
}

/* e^x (cos y + i sin y), with the exponent applied last. Within 3 ULP. */
ZT_NOINLINE vcomplex complex_exp_value(vcomplex z) {
    vscaled size = exp_scaled(z.re);
    vcomplex exp = c_scale(c_mul_real(cis(z.im), size.m), size.e);
    if (ZT_LIKELY(v_all(c_isfinite(z))))
        return exp;
    vreal limit = v_select(v_eq(z.re, K(-INFINITY)), K(0), v_abs(z.re) + 1);
    return c_select(c_isfinite(z), exp, special_stretched_cis(limit, limit, z.im));
}

ZT_INLINE vcomplex complex_exp_grad(vcomplex dout, vcomplex z) {
    return times_conj(dout, complex_exp_value(z));
}

/* The real part is expm1(x) cos y - (1 - cos y), where 1 - cos y = sin^2 y / (1 + cos y) does not
 * cancel. From |x| = 1 on, nor does e^z - 1. Within 3.5 ULP. */
ZT_INLINE vcomplex complex_expm1_value(vcomplex z) {
    vcomplex unit = cis(z.im);
    vreal growth = v_expm1(z.re);
    vreal versine = v_select(v_gt(unit.re, K(0)), unit.im * unit.im / (1 + unit.re), 1 - unit.re);
    vcomplex near = c_make(v_fma(growth, unit.re, -versine), v_fma(growth, unit.im, unit.im));
    vmask is_near = v_lt(v_abs(z.re), K(1)) & v_isfinite(z.im);
    near.im = v_copysign(near.im, unit.im);
    return v_all(is_near) ? near : c_select(is_near, near, c_add_real(complex_exp_value(z), K(-1)));
}

ZT_INLINE vcomplex complex_expm1_grad(vcomplex dout, vcomplex z) {
    return complex_exp_grad(dout, z);
}

ZT_INLINE vpair squared_norm_pair(vpair x, vreal y) {
    vpair square = two_product(x.hi, x.hi);
    square.lo = v_fma(x.hi + x.hi, x.lo, square.lo);
    return pair_add(square, two_product(y, y));
}

/* log(sum 2^e) / 2. The low part matters only near 1, where 2 - sum is near enough to 1 / sum. */
ZT_INLINE vreal half_log(vpair sum, vreal e) {
    log_argument a = log_reduce_normal(sum.hi);
    a.e = a.e + e;
    vreal small = v_fma(a.e, K(LN2_LO), sum.lo * v_max(2 - sum.hi, K(0)));
    return K(0.5) * v_fma(a.e, K(LN2_HI), a.f + log1p_rest(a.f, small));
}

/* log |z| for any z. */
ZT_NOINLINE vreal log_abs_far(vcomplex z) {
    vreal e = c_exponent(z);
    vcomplex mantissa = c_scale(z, -e);
    vreal log = half_log(squared_norm_pair(pair_of(mantissa.re), mantissa.im), e + e);
    return v_select(c_iszero(z), K(-INFINITY), v_select(c_isfinite(z), log, special_modulus(z)));
}

/* log(z + low), for a `low` that is below the last place of x. The square of the modulus is carried
 * as a pair, so that nothing is lost where it is near 1. Within 3 ULP. */
ZT_NOINLINE vcomplex log_of_sum(vcomplex z, vreal low) {
    vpair sum = squared_norm_pair(pair(z.re, low), z.im);
    vcomplex log = c_make(half_log(sum, K(0)), atan2_value(z.im, z.re));
    vmask in_range = squared_norm_is_in_range(sum.hi);
    if (ZT_UNLIKELY(!v_all(in_range)))
        log.re = v_select(in_range, log.re, log_abs_far(z));
    return log;
}

ZT_INLINE vcomplex complex_log_value(vcomplex z) {
    return log_of_sum(z, K(0));
}

ZT_INLINE vcomplex complex_log_grad(vcomplex dout, vcomplex z) {
    return over_conj(dout, z);
}

ZT_INLINE vcomplex complex_log1p_value(vcomplex z) {
    vpair x = two_sum(K(1), z.re);
    return log_of_sum(c_make(x.hi, z.im), x.lo);
}

ZT_INLINE vcomplex complex_log1p_grad(vcomplex dout, vcomplex z) {
    return over_conj(dout, c_add_real(z, K(1)));
}

ZT_INLINE vcomplex complex_log2_value(vcomplex z) {
    return c_mul_real(complex_log_value(z), K(LOG2_E));
}

ZT_INLINE vcomplex complex_log2_grad(vcomplex dout, vcomplex z) {
    return c_mul_real(over_conj(dout, z), K(LOG2_E));
}

ZT_INLINE vcomplex complex_log10_value(vcomplex z) {
    return c_mul_real(complex_log_value(z), K(LOG10_E_HI));
}

ZT_INLINE vcomplex complex_log10_grad(vcomplex dout, vcomplex z) {
    return over_conj(c_mul_real(dout, K(LOG10_E_HI)), z);
}

ZT_INLINE vcomplex unless_xlogy_vanishes(vcomplex result, vcomplex z, vcomplex w) {
    return c_select(c_iszero(z) & v_not(c_isnan(w)), C(0), result);
}

ZT_INLINE vcomplex complex_xlogy_value(vcomplex z, vcomplex w) {
    return unless_xlogy_vanishes(c_mul(z, complex_log_value(w)), z, w);
}

ZT_INLINE vcomplex complex_xlogy_grad_0(vcomplex dout, vcomplex z, vcomplex w) {
    return times_conj(dout, complex_log_value(w));
}

ZT_INLINE vcomplex complex_xlogy_grad_1(vcomplex dout, vcomplex z, vcomplex w) {
    return unless_xlogy_vanishes(times_conj(dout, c_div(z, w)), z, w);
}
