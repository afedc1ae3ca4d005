/* Functions that compare complex numbers, or choose among them. The order is NumPy's: by the real
 * parts, and then by the imaginary ones. A number with a NaN in either part has no place in it. */
#pragma once

#include "math/complex/number.h"

ZT_INLINE vmask complex_equal_value(vcomplex z, vcomplex w) {
    return c_eq(z, w);
}

ZT_INLINE vmask complex_not_equal_value(vcomplex z, vcomplex w) {
    return v_not(c_eq(z, w));
}

ZT_INLINE vmask complex_less_value(vcomplex z, vcomplex w) {
    return (v_lt(z.re, w.re) & v_eq(z.im, z.im) & v_eq(w.im, w.im)) |
           (v_eq(z.re, w.re) & v_lt(z.im, w.im));
}

ZT_INLINE vmask complex_less_equal_value(vcomplex z, vcomplex w) {
    return complex_less_value(z, w) | c_eq(z, w);
}

ZT_INLINE vmask complex_greater_value(vcomplex z, vcomplex w) {
    return complex_less_value(w, z);
}

ZT_INLINE vmask complex_greater_equal_value(vcomplex z, vcomplex w) {
    return complex_less_equal_value(w, z);
}

ZT_INLINE vmask complex_isnan_value(vcomplex z) {
    return c_isnan(z);
}

ZT_INLINE vmask complex_isinf_value(vcomplex z) {
    return c_isinf(z);
}

ZT_INLINE vmask complex_isfinite_value(vcomplex z) {
    return c_isfinite(z);
}

ZT_INLINE vcomplex complex_maximum_value(vcomplex z, vcomplex w) {
    return c_select(c_isnan(z) | complex_less_equal_value(w, z), z, w);
}

ZT_INLINE vcomplex nan_where(vmask undefined, vcomplex gradient) {
    return c_select(undefined, c_make(K(NAN), K(NAN)), gradient);
}

/* Ties share the gradient equally. */
ZT_INLINE vcomplex complex_maximum_grad_0(vcomplex dout, vcomplex z, vcomplex w) {
    vcomplex share = c_select(c_eq(z, w), c_mul_real(dout, K(0.5)), C(0));
    return nan_where(c_isnan(z) | c_isnan(w), c_select(complex_less_value(w, z), dout, share));
}

ZT_INLINE vcomplex complex_maximum_grad_1(vcomplex dout, vcomplex z, vcomplex w) {
    return complex_maximum_grad_0(dout, w, z);
}

ZT_INLINE vcomplex complex_minimum_value(vcomplex z, vcomplex w) {
    return c_select(c_isnan(z) | complex_less_equal_value(z, w), z, w);
}

ZT_INLINE vcomplex complex_minimum_grad_0(vcomplex dout, vcomplex z, vcomplex w) {
    return complex_maximum_grad_1(dout, z, w);
}

ZT_INLINE vcomplex complex_minimum_grad_1(vcomplex dout, vcomplex z, vcomplex w) {
    return complex_maximum_grad_0(dout, z, w);
}

ZT_INLINE vcomplex complex_clip_value(vcomplex z, vcomplex low, vcomplex high) {
    return complex_minimum_value(complex_maximum_value(z, low), high);
}

ZT_INLINE vcomplex complex_clip_gradient(vmask chosen, vcomplex dout, vcomplex z, vcomplex low,
                                         vcomplex high) {
    return nan_where(c_isnan(z) | c_isnan(low) | c_isnan(high), c_select(chosen, dout, C(0)));
}

/* On a bound the gradient goes to z. */
ZT_INLINE vcomplex complex_clip_grad_0(vcomplex dout, vcomplex z, vcomplex low, vcomplex high) {
    vmask chosen = complex_less_equal_value(low, z) & complex_less_equal_value(z, high);
    return complex_clip_gradient(chosen, dout, z, low, high);
}

ZT_INLINE vcomplex complex_clip_grad_1(vcomplex dout, vcomplex z, vcomplex low, vcomplex high) {
    vmask chosen = complex_less_value(z, low) & complex_less_equal_value(low, high);
    return complex_clip_gradient(chosen, dout, z, low, high);
}

ZT_INLINE vcomplex complex_clip_grad_2(vcomplex dout, vcomplex z, vcomplex low, vcomplex high) {
    vmask chosen = complex_less_value(high, z) | complex_less_value(high, low);
    return complex_clip_gradient(chosen, dout, z, low, high);
}

ZT_INLINE vcomplex complex_where_value(vcomplex condition, vcomplex z, vcomplex w) {
    return c_select(v_eq(condition.re, K(0)), w, z);
}

ZT_INLINE vcomplex complex_where_grad_0(vcomplex dout, vcomplex condition, vcomplex z, vcomplex w) {
    return C(0);
}

ZT_INLINE vcomplex complex_where_grad_1(vcomplex dout, vcomplex condition, vcomplex z, vcomplex w) {
    return complex_where_value(condition, dout, C(0));
}

ZT_INLINE vcomplex complex_where_grad_2(vcomplex dout, vcomplex condition, vcomplex z, vcomplex w) {
    return complex_where_value(condition, C(0), dout);
}
