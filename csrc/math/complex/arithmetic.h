/* Arithmetic on complex numbers, and their parts. A real result is given as a complex number. */
#pragma once

#include "math/arithmetic.h"
#include "math/complex/number.h"
#include "math/power.h"

ZT_INLINE vcomplex complex_add_value(vcomplex z, vcomplex w) {
    return c_make(z.re + w.re, z.im + w.im);
}

ZT_INLINE vcomplex complex_add_grad_0(vcomplex dout, vcomplex z, vcomplex w) {
    return dout;
}

ZT_INLINE vcomplex complex_add_grad_1(vcomplex dout, vcomplex z, vcomplex w) {
    return dout;
}

ZT_INLINE vcomplex complex_subtract_value(vcomplex z, vcomplex w) {
    return c_make(z.re - w.re, z.im - w.im);
}

ZT_INLINE vcomplex complex_subtract_grad_0(vcomplex dout, vcomplex z, vcomplex w) {
    return dout;
}

ZT_INLINE vcomplex complex_subtract_grad_1(vcomplex dout, vcomplex z, vcomplex w) {
    return c_negate(dout);
}

ZT_INLINE vcomplex complex_negative_value(vcomplex z) {
    return c_negate(z);
}

ZT_INLINE vcomplex complex_negative_grad(vcomplex dout, vcomplex z) {
    return c_negate(dout);
}

ZT_INLINE vcomplex complex_multiply_value(vcomplex z, vcomplex w) {
    return c_mul(z, w);
}

ZT_INLINE vcomplex complex_multiply_grad_0(vcomplex dout, vcomplex z, vcomplex w) {
    return c_mul(dout, c_conj(w));
}

ZT_INLINE vcomplex complex_multiply_grad_1(vcomplex dout, vcomplex z, vcomplex w) {
    return c_mul(dout, c_conj(z));
}

ZT_INLINE vcomplex complex_square_value(vcomplex z) {
    return c_mul(z, z);
}

ZT_INLINE vcomplex complex_square_grad(vcomplex dout, vcomplex z) {
    return c_mul_real(times_conj(dout, z), K(2));
}

ZT_INLINE vcomplex complex_divide_value(vcomplex z, vcomplex w) {
    return c_div(z, w);
}

ZT_INLINE vcomplex complex_divide_grad_0(vcomplex dout, vcomplex z, vcomplex w) {
    return over_conj(dout, w);
}

/* -dout conj(z / w^2), from the mantissas, since any order of the steps can leave the range. */
ZT_NOINLINE vcomplex complex_divide_grad_1(vcomplex dout, vcomplex z, vcomplex w) {
    vreal i = c_exponent(dout), j = c_exponent(z), k = c_exponent(w);
    vcomplex divisor = c_scale(w, -k), product = times_conj(c_scale(dout, -i), c_scale(z, -j));
    return c_negate(c_scale(over_conj(over_conj(product, divisor), divisor), i + j - 2 * k));
}

ZT_INLINE vcomplex complex_reciprocal_value(vcomplex z) {
    return c_div(C(1), z);
}

ZT_INLINE vcomplex complex_reciprocal_grad(vcomplex dout, vcomplex z) {
    return complex_divide_grad_1(dout, C(1), z);
}

ZT_INLINE vcomplex complex_round_value(vcomplex z, double decimals) {
    return c_make(round_value(z.re, decimals), round_value(z.im, decimals));
}

ZT_INLINE vcomplex complex_round_grad(vcomplex dout, vcomplex z, double decimals) {
    return C(0);
}

/* Parts */

ZT_INLINE vcomplex complex_conj_value(vcomplex z) {
    return c_conj(z);
}

ZT_INLINE vcomplex complex_conj_grad(vcomplex dout, vcomplex z) {
    return c_conj(dout);
}

ZT_INLINE vcomplex complex_real_value(vcomplex z) {
    return c_make(z.re, K(0));
}

ZT_INLINE vcomplex complex_real_grad(vcomplex dout, vcomplex z) {
    return c_make(dout.re, K(0));
}

ZT_INLINE vcomplex complex_imag_value(vcomplex z) {
    return c_make(z.im, K(0));
}

ZT_INLINE vcomplex complex_imag_grad(vcomplex dout, vcomplex z) {
    return c_make(K(0), dout.re);
}

ZT_INLINE vcomplex complex_abs_value(vcomplex z) {
    return c_make(hypot_value(z.re, z.im), K(0));
}

ZT_INLINE vcomplex complex_abs_grad(vcomplex dout, vcomplex z) {
    return c_make(hypot_grad_0(dout.re, z.re, z.im), hypot_grad_1(dout.re, z.re, z.im));
}
