/* Complex numbers as a pair of real lanes, and their arithmetic.
 *
 * Errors in this directory are normwise: |result - exact| in ULP of |exact|.
 *
 * At infinities, NaN and poles the results are the tables in Annex G of C99. Where those leave a
 * sign open, it may follow that of a NaN among the operands. */
#pragma once

#include "math/arithmetic.h"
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

ZT_INLINE vmask is_infinite(vreal x) {
    return v_eq(v_abs(x), K(INFINITY));
}

/* One infinite part is enough, even if the other is NaN. */
ZT_INLINE vmask c_isinf(vcomplex z) {
    return is_infinite(z.re) | is_infinite(z.im);
}

ZT_INLINE vcomplex c_conj(vcomplex z) {
    return c_make(z.re, negative_value(z.im));
}

ZT_INLINE vcomplex c_negate(vcomplex z) {
    return c_make(negative_value(z.re), negative_value(z.im));
}

ZT_INLINE vcomplex times_i(vcomplex z) {
    return c_make(negative_value(z.im), z.re);
}

ZT_INLINE vcomplex over_i(vcomplex z) {
    return c_make(z.im, negative_value(z.re));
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

/* |z| for a z that is 0 or not finite. */
ZT_INLINE vreal special_modulus(vcomplex z) {
    return v_select(c_isinf(z), K(INFINITY), v_abs(z.re) + v_abs(z.im));
}

/* The sign of a NaN that was computed depends on the processor, and must not show in a result. */
ZT_INLINE vreal zero_for_nan(vreal x) {
    return v_select(v_isnan(x), K(0), x);
}

/* x y, but a zero wherever either is one. */
ZT_INLINE vreal vanishing_product(vreal x, vreal y) {
    vreal zero = v_flipsign(v_copysign(K(0), zero_for_nan(x)), zero_for_nan(y));
    return v_select(v_eq(x, K(0)) | v_eq(y, K(0)), zero, x * y);
}

/* A finite number that points where an infinite z does. Of any other z, the parts that are known.
 */
ZT_INLINE vcomplex direction_of(vcomplex z) {
    z = c_make(zero_for_nan(z.re), zero_for_nan(z.im));
    vcomplex corner = c_make(v_copysign(v_select(is_infinite(z.re), K(1), K(0)), z.re),
                             v_copysign(v_select(is_infinite(z.im), K(1), K(0)), z.im));
    return c_select(c_isinf(z), corner, z);
}

/* Whether neither part tells that z is infinite or zero. */
ZT_INLINE vmask is_all_nan(vcomplex z) {
    return v_isnan(z.re) & v_isnan(z.im);
}

/* Products */

/* Without an FMA, so that it commutes and z conj(z) is real. */
ZT_INLINE vcomplex c_mul_in_range(vcomplex z, vcomplex w) {
    return c_make(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re);
}

/* For a factor that is not finite. An infinity times anything but 0 is an infinity. */
ZT_INLINE vcomplex special_product(vcomplex z, vcomplex w) {
    vcomplex plain = c_mul_in_range(z, w);
    vcomplex infinity = c_mul_real(c_mul_in_range(direction_of(z), direction_of(w)), K(INFINITY));
    return c_select(is_all_nan(plain) & (c_isinf(z) | c_isinf(w)), infinity, plain);
}

ZT_NOINLINE vcomplex c_mul_far(vcomplex z, vcomplex w) {
    vreal j = c_exponent(z), k = c_exponent(w);
    vcomplex product = c_scale(c_mul_in_range(c_scale(z, -j), c_scale(w, -k)), j + k);
    /* The scaling may lose a part that is far below the other. */
    vcomplex plain = c_mul_in_range(z, w);
    product.re = v_select(v_isfinite(plain.re), plain.re, product.re);
    product.im = v_select(v_isfinite(plain.im), plain.im, product.im);
    return c_select(c_isfinite(z) & c_isfinite(w), product, special_product(z, w));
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

/* For a divisor of 0, or an operand that is not finite. */
ZT_INLINE vcomplex special_quotient(vcomplex z, vcomplex w) {
    vcomplex plain = c_div_in_range(z, w);
    vcomplex direction = c_mul_in_range(direction_of(z), c_conj(direction_of(w)));
    vcomplex zero = c_make(v_copysign(K(0), direction.re), v_copysign(K(0), direction.im));
    vcomplex limit = c_select(c_isfinite(z) & c_isinf(w), zero, plain);
    limit = c_select(c_isinf(z) & c_isfinite(w), c_mul_real(direction, K(INFINITY)), limit);
    limit = c_select(c_iszero(w), c_mul_real(z, v_copysign(K(INFINITY), w.re)), limit);
    return c_select(is_all_nan(plain), limit, plain);
}

ZT_NOINLINE vcomplex c_div_far(vcomplex z, vcomplex w) {
    vreal j = c_exponent(z), k = c_exponent(w);
    vcomplex quotient = c_scale(c_div_in_range(c_scale(z, -j), c_scale(w, -k)), j - k);
    vmask is_ordinary = c_isfinite(z) & c_isfinite(w) & v_not(c_iszero(w));
    return c_select(is_ordinary, quotient, special_quotient(z, w));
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
