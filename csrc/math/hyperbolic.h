/* The hyperbolic functions and their inverses. */
#pragma once

#include "math/coefficients/hyperbolic.h"
#include "math/exp.h"
#include "math/log.h"
#include "math/quotient.h"

/* Below this, x^2 is lost beside 1; above its reciprocal, 1 is lost beside x^2. */
#define NEGLIGIBLE_ROOT BY_PRECISION(0x1p-13, 0x1p-27)

/* Up to here, a few times x^2 is in range. */
#define LARGE_ROOT BY_PRECISION(0x1p60, 0x1p500)

/* 4^-k for k >= 0, or anything negligible once that is. */
ZT_INLINE vreal quarter_power(vreal k) {
    return v_pow2(-2 * v_min(k, K(REAL_DIGITS)));
}

/* With |x| = k ln 2 + r, 2^(k - 1) ((1 - 4^-k) cosh r + (1 + 4^-k) sinh r). The two functions of r
 * are the even and odd terms of e^r, and nothing cancels where k = 0. Within 1.5 ULP. */
ZT_INLINE vscaled sinh_scaled(vreal x) {
    exp_argument a = exp_reduce(v_min(K(EXP_LIMIT), v_abs(x)));
    vreal r = a.head + a.tail, z = r * r;
    vreal even = z * horner(z, expm1_tail, ZT_LENGTH(expm1_tail), 2);
    vreal odd = v_fma(r * z, horner(z, expm1_tail + 1, ZT_LENGTH(expm1_tail) - 1, 2), a.tail);
    vreal less = 1 - quarter_power(a.k), more = 1 + quarter_power(a.k);
    vreal twice = less + v_fma(more, a.head, v_fma(less, even, more * odd));
    return scaled(v_flipsign(twice, x), a.k - 1);
}

/* 2^(k - 1) (e^r + 4^-k / e^r). Within 1.4 ULP. */
ZT_INLINE vscaled cosh_scaled(vreal x) {
    vscaled e = exp_scaled(v_abs(x));
    return scaled(e.m + quarter_power(e.e) / e.m, e.e - 1);
}

ZT_INLINE vreal sinh_value(vreal x) {
    return scaled_round(sinh_scaled(x));
}

ZT_INLINE vreal sinh_grad(vreal dout, vreal x) {
    return scaled_times(cosh_scaled(x), dout);
}

ZT_INLINE vreal cosh_value(vreal x) {
    return scaled_round(cosh_scaled(x));
}

ZT_INLINE vreal cosh_grad(vreal dout, vreal x) {
    return scaled_times(sinh_scaled(x), dout);
}

/* size = k ln(2) / 2 + head + tail, with |head| <= ln(2) / 4 exact and the tail tiny. w is 2^-k, if
 * that is a normal number. */
typedef struct tanh_argument {
    vreal w, head, tail;
} tanh_argument;

ZT_INLINE tanh_argument tanh_reduce(vreal size) {
    vreal shift = ROUNDING_SHIFT + REAL_MAX_EXPONENT;
    vreal shifted = v_fma(size, K(-2 * LOG2_E), shift), minus_k = shifted - shift;
    tanh_argument reduced = {v_from_bits(v_bits(shifted) << (REAL_DIGITS - 1)),
                             v_fma(minus_k, K(HALF_LN2), size), minus_k * K(HALF_LN2_REST)};
    return reduced;
}

/* With a polynomial t = tanh(head + tail), the addition theorem gives
 * ((1 - w) + t (1 + w)) / ((1 + w) + t (1 - w)). Its rounding errors count for little once the
 * estimate (1 - w)^2 is taken out of it. Float32 holds ln 2 so nearly that it needs no tail.
 * Within 1.7 ULP. */
ZT_INLINE vreal tanh_value(vreal x) {
    tanh_argument a = tanh_reduce(v_min(K(0.5 * REAL_DIGITS), v_abs(x)));
    vreal w = a.w, z = a.head * a.head, cube = a.head * z, series = POLYNOMIAL(z, tanh_tail);
    vreal t = BY_PRECISION(v_fma(cube, series, a.head), a.head + v_fma(cube, series, a.tail));
    vreal excess = v_fma(t, v_fma(w, w - 3, K(4)), w * (1 - w)) / v_fma(t, 1 - w, 1 + w);
    return v_flipsign(v_fma(w, excess, v_fma(w, w - 2, K(1))), x);
}

/* 4 e / (1 + e)^2 with e = e^-2|x|, since 1 - tanh^2 cancels. */
ZT_INLINE vreal tanh_grad(vreal dout, vreal x) {
    vscaled e = exp_scaled(-2 * v_abs(x));
    vreal mean = v_fma(e.m, v_pow2(v_max(e.e, K(-2 * REAL_DIGITS)) - 1), K(0.5));
    return scaled_times(scaled(e.m / (mean * mean), e.e), dout);
}

/* log(a + root), given their sum and the residual that root^2 falls short of its radicand by. The
 * sum's low part and Newton's correction to the root enter together, relative to the sum. */
ZT_INLINE vreal log_of_root_sum(vpair sum, vreal root, vreal residual) {
    vreal twice = root + root;
    return log_plus(sum.hi, v_fma(twice, sum.lo, residual) / v_fma(twice, sum.hi, K(REAL_MIN)));
}

/* log 2x, which asinh and acosh become for large x. */
ZT_NOINLINE vreal log_of_twice(vreal x) {
    log_argument a = log_reduce_signed(x);
    a.e = a.e + 1;
    return log_reduced(a);
}

/* log(|x| + sqrt(x^2 + 1)). Within 1 ULP. */
ZT_INLINE vreal asinh_value(vreal x) {
    vreal size = v_abs(x), root = v_sqrt(v_fma(x, x, K(1)));
    vreal residual = v_fma(x, x, v_fma(-root, root, K(1)));
    vreal y = log_of_root_sum(fast_two_sum(root, size), root, residual);
    vmask large = v_gt(size, K(LARGE_ROOT));
    if (ZT_UNLIKELY(v_any(large)))
        y = v_select(large, log_of_twice(size), y);
    return v_flipsign(v_select(v_lt(size, K(NEGLIGIBLE_ROOT)), size, y), x);
}

ZT_INLINE vreal asinh_grad(vreal dout, vreal x) {
    vreal size = v_abs(x);
    return dout / v_select(v_gt(size, K(1 / NEGLIGIBLE_ROOT)), size, v_sqrt(v_fma(x, x, K(1))));
}

/* log(x + sqrt(x^2 - 1)). Within 1 ULP. */
ZT_INLINE vreal acosh_value(vreal x) {
    vpair square = two_product(x, x);
    vreal root = v_sqrt(v_fma(x, v_abs(x), K(-1)));
    vreal residual = v_fma(-root, root, square.hi - 1) + square.lo;
    vreal y = log_of_root_sum(fast_two_sum(x, root), root, residual);
    vmask large = v_gt(x, K(LARGE_ROOT));
    if (ZT_UNLIKELY(v_any(large)))
        y = v_select(large, log_of_twice(x), y);
    return y;
}

/* x |x| is negative, and its root NaN, also for x <= -1. */
ZT_INLINE vreal acosh_grad(vreal dout, vreal x) {
    vreal root = v_sqrt(v_fma(x, v_abs(x), K(-1)));
    return dout / v_select(v_gt(x, K(1 / NEGLIGIBLE_ROOT)), x, root);
}

/* log(u) / 2 with u = (1 + |x|) / (1 - |x|). The division's residual is added over 1 + |x|, for
 * whose reciprocal a parabola is near enough. Within 1 ULP. */
ZT_INLINE vreal atanh_value(vreal x) {
    vreal size = v_abs(x);
    vpair above = fast_two_sum(K(1), size), below = fast_two_sum(K(1), -size);
    vreal u = above.hi / below.hi;
    vreal residual = v_fma(-u, below.lo, v_fma(-u, below.hi, above.hi) + above.lo);
    vreal y = K(0.5) * log_plus(u, residual * v_fma(K(0.5) * size, size, below.hi));
    y = v_select(v_lt(size, K(1)), y, v_select(v_eq(size, K(1)), K(INFINITY), K(NAN)));
    return v_flipsign(v_select(v_lt(size, K(NEGLIGIBLE_ROOT)), size, y), x);
}

ZT_INLINE vreal atanh_grad(vreal dout, vreal x) {
    return over_nonnegative(dout, v_fma(-x, x, K(1)));
}

ZT_SINGULAR(sinh)
ZT_SINGULAR(cosh)
ZT_SINGULAR(acosh)
ZT_SINGULAR(atanh)
