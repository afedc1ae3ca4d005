/* The hyperbolic and circular functions of complex numbers. As in C99, each circular one is a
 * hyperbolic one turned by a right angle. Below, z = x + iy. */
#pragma once

#include "math/complex/exponential.h"
#include "math/hyperbolic.h"

/* a cos y + i b sin y, with the exponents applied last. */
ZT_INLINE vcomplex stretched_cis(vscaled a, vscaled b, vreal y) {
    vcomplex unit = cis(y);
    return c_make(v_scale(a.m * unit.re, a.e), v_scale(b.m * unit.im, b.e));
}

/* `result` where z is finite, and else sinh z or cosh z. There x is as good as sinh x, and |x| + 1
 * as cosh x. */
ZT_NOINLINE vcomplex with_special_values(vcomplex result, vcomplex z, bool is_sinh) {
    vreal odd = z.re, even = v_abs(z.re) + 1;
    return c_select(c_isfinite(z), result,
                    special_stretched_cis(is_sinh ? odd : even, is_sinh ? even : odd, z.im));
}

/* sinh x cos y + i cosh x sin y. Within 3 ULP. */
ZT_NOINLINE vcomplex complex_sinh_value(vcomplex z) {
    vcomplex sinh = stretched_cis(sinh_scaled(z.re), cosh_scaled(z.re), z.im);
    return ZT_LIKELY(v_all(c_isfinite(z))) ? sinh : with_special_values(sinh, z, true);
}

/* cosh x cos y + i sinh x sin y. Within 3 ULP. */
ZT_NOINLINE vcomplex complex_cosh_value(vcomplex z) {
    vcomplex cosh = stretched_cis(cosh_scaled(z.re), sinh_scaled(z.re), z.im);
    return ZT_LIKELY(v_all(c_isfinite(z))) ? cosh : with_special_values(cosh, z, false);
}

/* For a z that is not finite, with `unit` = cis(y). On either axis the other part stays 0. */
ZT_INLINE vcomplex special_tanh(vcomplex z, vcomplex unit) {
    vreal side = v_select(v_isfinite(z.im), v_flipsign(unit.im, unit.re), z.im);
    vcomplex limit = c_make(v_copysign(K(1), z.re), v_copysign(K(0), side));
    vcomplex unknown =
        c_make(v_select(v_eq(z.re, K(0)), z.re, K(NAN)), v_select(v_eq(z.im, K(0)), z.im, K(NAN)));
    return c_select(is_infinite(z.re), limit, unknown);
}

/* (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), whose divisor does not cancel. Both are
 * multiplied by 4w, with w = e^-2|x| and m = 1 - w, to keep them in range:
 * (m (2 - m) + 4i w sin y cos y) / (m^2 + 4w cos^2 y). Within 4 ULP. */
ZT_NOINLINE vcomplex complex_tanh_value(vcomplex z) {
    exp_argument a = exp_reduce(v_max(K(-EXP_LIMIT), -2 * v_abs(z.re)));
    vpair growth = expm1_reduced(a);
    vreal scale = v_pow2(v_max(a.k, K(-2 * REAL_DIGITS)));
    vreal m = v_fma(-scale, growth.lo, v_fma(-scale, growth.hi, 1 - scale));
    vcomplex unit = cis(z.im);
    vreal weight = v_scale(v_fma(pair_round(growth), unit.re, unit.re), a.k + 2);
    vreal divisor = v_fma(weight, unit.re, m * m);
    vcomplex tanh =
        c_make(v_copysign(v_fma(-m, m, m + m) / divisor, z.re), weight * unit.im / divisor);
    if (ZT_LIKELY(v_all(c_isfinite(z))))
        return tanh;
    return c_select(c_isfinite(z), tanh, special_tanh(z, unit));
}

ZT_INLINE vcomplex complex_sinh_grad(vcomplex dout, vcomplex z) {
    return times_conj(dout, complex_cosh_value(z));
}

ZT_INLINE vcomplex complex_cosh_grad(vcomplex dout, vcomplex z) {
    return times_conj(dout, complex_sinh_value(z));
}

/* 1 / cosh^2, since 1 - tanh^2 cancels. */
ZT_INLINE vcomplex complex_tanh_grad(vcomplex dout, vcomplex z) {
    vcomplex cosh = complex_cosh_value(z);
    return over_conj(over_conj(dout, cosh), cosh);
}

ZT_INLINE vcomplex complex_sin_value(vcomplex z) {
    return over_i(complex_sinh_value(times_i(z)));
}

ZT_INLINE vcomplex complex_cos_value(vcomplex z) {
    return complex_cosh_value(times_i(z));
}

ZT_INLINE vcomplex complex_tan_value(vcomplex z) {
    return over_i(complex_tanh_value(times_i(z)));
}

ZT_INLINE vcomplex complex_sin_grad(vcomplex dout, vcomplex z) {
    return times_conj(dout, complex_cos_value(z));
}

ZT_INLINE vcomplex complex_cos_grad(vcomplex dout, vcomplex z) {
    return times_conj(c_negate(dout), complex_sin_value(z));
}

ZT_INLINE vcomplex complex_tan_grad(vcomplex dout, vcomplex z) {
    return complex_tanh_grad(dout, times_i(z));
}
