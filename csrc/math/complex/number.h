/* Complex numbers as a pair of real lanes, and their arithmetic.
 *
 * Errors in this directory are normwise: |result - exact| in ULP of |exact|.
 *
 * At infinities, NaN and poles the results are the table in Annex G of C99, which the C library
 * already has, so those lanes go to it one by one. */
#pragma once

#include <complex.h>

#include "math/scaled.h"

typedef struct vcomplex {
    vreal re, im;
} vcomplex;

ZT_INLINE vcomplex c_make(vreal re, vreal im) {
    vcomplex z = {re, im};
    return z;
}

#define C(constant) c_make(K(constant), K(0))

ZT_INLINE vcomplex c_select(vmask m, vcomplex z, vcomplex w) {
    return c_make(v_select(m, z.re, w.re), v_select(m, z.im, w.im));
}

ZT_INLINE vmask c_eq(vcomplex z, vcomplex w) {
    return v_eq(z.re, w.re) & v_eq(z.im, w.im);
}

ZT_INLINE vmask c_iszero(vcomplex z) {
    return c_eq(z, C(0));
}

ZT_INLINE vmask c_isfinite(vcomplex z) {
    return v_isfinite(z.re) & v_isfinite(z.im);
}

ZT_INLINE vmask c_isnan(vcomplex z) {
    return v_isnan(z.re) | v_isnan(z.im);
}

ZT_INLINE vcomplex c_conj(vcomplex z) {
    return c_make(z.re, -z.im);
}

ZT_INLINE vcomplex c_negate(vcomplex z) {
    return c_make(-z.re, -z.im);
}

ZT_INLINE vcomplex times_i(vcomplex z) {
    return c_make(-z.im, z.re);
}

ZT_INLINE vcomplex over_i(vcomplex z) {
    return c_make(z.im, -z.re);
}

/* Unlike the sum with a complex number, it keeps the sign of a zero imaginary part. */
ZT_INLINE vcomplex c_add_real(vcomplex z, vreal x) {
    return c_make(z.re + x, z.im);
}

ZT_INLINE vcomplex c_mul_real(vcomplex z, vreal x) {
    return c_make(z.re * x, z.im * x);
}

/* Range */

/* z 2^k. */
ZT_INLINE vcomplex c_scale(vcomplex z, vreal k) {
    return c_make(v_scale(z.re, k), v_scale(z.im, k));
}

/* That of the larger part, or 0 if it has none. */
ZT_INLINE vreal c_exponent(vcomplex z) {
    return scaled_of(v_max(v_abs(z.re), v_abs(z.im))).e;
}

/* Special values */

typedef double _Complex library_function(double _Complex z);
typedef double _Complex library_operator(double _Complex z, double _Complex w);

typedef union library_number {
    double parts[2];
    double _Complex value;
} library_number;

/* `result`, but unary(z), or without that binary(z, w), in the lanes that are `special`. */
ZT_NOINLINE vcomplex ask_the_library(vcomplex result, vmask special, library_function *unary,
                                     library_operator *binary, vcomplex z, vcomplex w) {
    const vreal vectors[] = {z.re, z.im, w.re, w.im, result.re, result.im};
    real lanes[6][LANES];
    memcpy(lanes, vectors, sizeof lanes);
    for (int i = 0; i < LANES; i++) {
        if (!(v_mask_bits(special) >> i & 1))
            continue;
        library_number x = {{(double)lanes[0][i], (double)lanes[1][i]}};
        library_number y = {{(double)lanes[2][i], (double)lanes[3][i]}};
        x.value = unary ? unary(x.value) : binary(x.value, y.value);
        lanes[4][i] = (real)x.parts[0];
        lanes[5][i] = (real)x.parts[1];
    }
    return c_make(v_load(lanes[4], LANES), v_load(lanes[5], LANES));
}

/* `result` in the lanes that are `ordinary`, and the C library's f(z) in the rest. */
ZT_INLINE vcomplex with_special_values(vcomplex result, vmask ordinary, library_function *f,
                                       vcomplex z) {
    if (ZT_LIKELY(v_all(ordinary)))
        return result;
    return ask_the_library(result, v_not(ordinary), f, NULL, z, z);
}

/* Products */

/* Without an FMA, so that it commutes and z conj(z) is real. */
ZT_INLINE vcomplex c_mul_in_range(vcomplex z, vcomplex w) {
    return c_make(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re);
}

static double _Complex library_product(double _Complex z, double _Complex w) {
    return z * w;
}

ZT_NOINLINE vcomplex c_mul_far(vcomplex z, vcomplex w) {
    vreal j = c_exponent(z), k = c_exponent(w);
    vcomplex product = c_scale(c_mul_in_range(c_scale(z, -j), c_scale(w, -k)), j + k);
    /* The scaling may lose a part that is far below the other. */
    vcomplex plain = c_mul_in_range(z, w);
    product.re = v_select(v_isfinite(plain.re), plain.re, product.re);
    product.im = v_select(v_isfinite(plain.im), plain.im, product.im);
    vmask special = v_not(c_isfinite(z) & c_isfinite(w));
    return ask_the_library(product, special, NULL, library_product, z, w);
}

/* Within sqrt(5) ULP (Brent, Percival and Zimmermann, 2007). */
ZT_INLINE vcomplex c_mul(vcomplex z, vcomplex w) {
    vcomplex product = c_mul_in_range(z, w);
    vmask in_range = c_isfinite(product);
    if (ZT_UNLIKELY(!v_all(in_range)))
        product = c_select(in_range, product, c_mul_far(z, w));
    return product;
}

/* Quotients */

/* By the ratio of the divisor's parts (Smith, 1962), so that a real divisor divides exactly. */
ZT_INLINE vcomplex c_div_in_range(vcomplex z, vcomplex w) {
    vmask steep = v_gt(v_abs(w.im), v_abs(w.re));
    z = c_select(steep, over_i(z), z);
    w = c_select(steep, over_i(w), w);
    vreal ratio = w.im / w.re, divisor = v_fma(w.im, ratio, w.re);
    return c_make(v_fma(z.im, ratio, z.re) / divisor, v_fma(-z.re, ratio, z.im) / divisor);
}

static double _Complex library_quotient(double _Complex z, double _Complex w) {
    return z / w;
}

ZT_NOINLINE vcomplex c_div_far(vcomplex z, vcomplex w) {
    vreal j = c_exponent(z), k = c_exponent(w);
    vcomplex quotient = c_scale(c_div_in_range(c_scale(z, -j), c_scale(w, -k)), j - k);
    vmask special = v_not(c_isfinite(z) & c_isfinite(w)) | c_iszero(w);
    return ask_the_library(quotient, special, NULL, library_quotient, z, w);
}

/* For any operands, within 3 ULP. */
ZT_INLINE vcomplex c_div(vcomplex z, vcomplex w) {
    vcomplex quotient = c_div_in_range(z, w);
    vreal above = v_abs(z.re) + v_abs(z.im), below = v_abs(w.re) + v_abs(w.im);
    vreal least = K(REAL_MIN / REAL_EPSILON);
    vmask in_range =
        v_isfinite(above + below) & v_ge(below, least) & (v_ge(above, least) | v_eq(above, K(0)));
    if (ZT_UNLIKELY(!v_all(in_range)))
        quotient = c_select(in_range, quotient, c_div_far(z, w));
    return quotient;
}

/* The gradient of a holomorphic function is dout times the conjugate of its derivative. */

ZT_INLINE vreal times_unless_zero(vreal factor, vreal x) {
    return v_select(v_eq(factor, K(0)) & v_eq(x, x), K(0), factor * x);
}

/* A part of dout that is 0 adds nothing, even where a part of z has overflowed. */
ZT_NOINLINE vcomplex times_conj(vcomplex dout, vcomplex z) {
    vcomplex product = c_mul(dout, c_conj(z));
    vmask is_finite = c_isfinite(z);
    if (ZT_LIKELY(v_all(is_finite)))
        return product;
    vreal re = times_unless_zero(dout.re, z.re) + times_unless_zero(dout.im, z.im);
    vreal im = times_unless_zero(dout.im, z.re) - times_unless_zero(dout.re, z.im);
    return c_select(is_finite, product, c_make(re, im));
}

ZT_NOINLINE vcomplex over_conj(vcomplex dout, vcomplex z) {
    return c_div(dout, c_conj(z));
}
