/* The inverse hyperbolic and circular functions of complex numbers, in the forms of Kahan's "Branch
 * cuts for complex elementary functions" (1987), which need no care for the signs of zeros. Below,
 * z = x + iy. */
#pragma once

#include "math/complex/exponential.h"
#include "math/complex/root.h"
#include "math/hyperbolic.h"

/* With asin z = u + iv: u = atan2(x, adjacent) and |v| = height. */
typedef struct arcsine {
    vreal adjacent, height;
} arcsine;

/* With s = sqrt(1 - z) and t = sqrt(1 + z), adjacent = Re(s t) and sinh v = Im(conj(s) t). In the
 * first quadrant neither cancels. Far out they are |y| and log 2|z|. */
ZT_NOINLINE arcsine arcsine_of(vcomplex z) {
    vreal x = v_abs(z.re), y = v_abs(z.im);
    vcomplex_pair s = root_in_pairs(two_sum(K(1), -x), y), t = root_in_pairs(two_sum(K(1), x), y);
    arcsine a = {pair_round(pair_add(pair_mul(s.re, t.re), pair_mul(s.im, t.im))),
                 asinh_value(pair_round(pair_add(pair_mul(s.re, t.im), pair_mul(s.im, t.re))))};
    vmask is_near = v_le(x + y, K(1 / REAL_EPSILON));
    if (ZT_UNLIKELY(!v_all(is_near))) {
        /* On the imaginary axis u is 0, even if y is NaN. */
        a.adjacent = v_select(is_near, a.adjacent, v_select(v_eq(x, K(0)), K(1), y));
        a.height = v_select(is_near, a.height, log_abs_far(z) + K(LN2_HI + LN2_LO));
    }
    return a;
}

/* Within 3 ULP, as are the next three. */
ZT_INLINE vcomplex complex_asin_value(vcomplex z) {
    arcsine a = arcsine_of(z);
    return c_make(atan2_value(z.re, a.adjacent), v_copysign(a.height, z.im));
}

ZT_INLINE vcomplex complex_asinh_value(vcomplex z) {
    return times_i(complex_asin_value(over_i(z)));
}

ZT_INLINE vcomplex complex_acos_value(vcomplex z) {
    arcsine a = arcsine_of(z);
    return c_make(atan2_value(a.adjacent, z.re), v_copysign(a.height, negative_value(z.im)));
}

ZT_INLINE vcomplex complex_acosh_value(vcomplex z) {
    arcsine a = arcsine_of(z);
    return c_make(a.height, v_copysign(atan2_value(a.adjacent, z.re), z.im));
}

/* dout / conj(sqrt(z) sqrt(w)). One root of the product would have other cuts. */
ZT_NOINLINE vcomplex over_roots(vcomplex dout, vcomplex z, vcomplex w) {
    return over_conj(over_conj(dout, complex_sqrt_value(z)), complex_sqrt_value(w));
}

ZT_INLINE vcomplex complex_asin_grad(vcomplex dout, vcomplex z) {
    return over_roots(dout, c_add_real(c_negate(z), K(1)), c_add_real(z, K(1)));
}

ZT_INLINE vcomplex complex_asinh_grad(vcomplex dout, vcomplex z) {
    return complex_asin_grad(dout, over_i(z));
}

ZT_INLINE vcomplex complex_acos_grad(vcomplex dout, vcomplex z) {
    return complex_asin_grad(c_negate(dout), z);
}

ZT_INLINE vcomplex complex_acosh_grad(vcomplex dout, vcomplex z) {
    return over_roots(dout, c_add_real(z, K(-1)), c_add_real(z, K(1)));
}

/* For x, y >= 0. Far out, atanh z = 1 / z + i pi / 2. Beside the pole it is log(2 / (1 - z)) / 2.
 */
ZT_NOINLINE vcomplex atanh_far(vcomplex z, vreal angle) {
    vreal near_pole = K(0.5) * (K(LN2_HI + LN2_LO) - log_abs_far(c_add_real(z, K(-1))));
    vmask is_outside = v_gt(z.re + z.im, K(2)) | is_infinite(z.im);
    vcomplex atanh = c_select(is_outside, c_make(c_div(C(1), z).re, K(RIGHT_ANGLE_HI)),
                              c_make(near_pole, angle));
    /* There the real part is 0, even beside a NaN. */
    return c_make(v_select(c_isinf(z) | v_eq(z.re, K(0)), K(0), atanh.re), atanh.im);
}

/* log1p(4x / |1 - z|^2) / 4 + i atan2(2y, 1 - |z|^2) / 2. Within 3 ULP. */
ZT_NOINLINE vcomplex complex_atanh_value(vcomplex z) {
    vreal x = v_abs(z.re), y = v_abs(z.im);
    vpair gap = pair_normalize(squared_norm_pair(two_sum(K(1), -x), y));
    vreal ratio = pair_round(pair_div(pair_of(4 * x), gap));
    vreal angle = K(0.5) * atan2_value(y + y, v_fma(-y, y, v_fma(-x, x, K(1))));
    vcomplex atanh = c_make(K(0.25) * v_log1p(ratio), angle);
    vmask in_range = v_gt(gap.hi, K(REAL_MIN / REAL_EPSILON)) & v_lt(x + y, K(1 / REAL_EPSILON));
    if (ZT_UNLIKELY(!v_all(in_range)))
        atanh = c_select(in_range, atanh, atanh_far(c_make(x, y), angle));
    return c_make(v_copysign(atanh.re, z.re), v_copysign(atanh.im, z.im));
}

ZT_INLINE vcomplex complex_atan_value(vcomplex z) {
    return over_i(complex_atanh_value(times_i(z)));
}

ZT_INLINE vcomplex complex_atanh_grad(vcomplex dout, vcomplex z) {
    return over_conj(over_conj(dout, c_add_real(z, K(1))), c_add_real(c_negate(z), K(1)));
}

ZT_INLINE vcomplex complex_atan_grad(vcomplex dout, vcomplex z) {
    return complex_atanh_grad(dout, times_i(z));
}
