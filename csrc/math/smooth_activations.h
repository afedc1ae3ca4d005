/* The activations with curves in them. Most have one formula for moderate x, and in a tail where
 * they are a multiple of e^x, a rare path that keeps the product in range. The errors given are
 * the worst measured in either precision. */
#pragma once

#include "math/erfc.h"
#include "math/logistic.h"
#include "math/parameter.h"

/* Within 2.5 ULP, as is silu. */
ZT_INLINE vreal sigmoid_value(vreal x) {
    return logistic_times(pair_of(logistic_hold(x)), K(1));
}

/* e / (1 + e)^2 with e = e^-|x|, since y (1 - y) cancels. Within 3.2 ULP. */
ZT_INLINE vreal sigmoid_grad(vreal dout, vreal x) {
    vreal left = leftward(x), e = exp_join(exp_split(left));
    return with_tail(dout * (e / one_plus_squared(e)), pair_of(left), K(1), dout);
}

ZT_INLINE vreal silu_value(vreal x) {
    return logistic_times(pair_of(logistic_hold(x)), x);
}

/* Within 4.8 ULP of its larger term. */
ZT_INLINE vreal silu_grad(vreal dout, vreal x) {
    x = logistic_hold(x);
    return gate_grad(dout, pair_of(x), x);
}

/* log(1 + e^-|x|): what softplus adds to relu. Within 1.9 ULP. */
ZT_INLINE vreal softplus_excess(vreal x) {
    vreal left = leftward(x);
    return with_tail(log1p_unit(exp_join(exp_split(left))), pair_of(left), K(1), K(1));
}

ZT_INLINE vreal log_sigmoid_value(vreal x) {
    return v_min(x, K(-0.0)) - softplus_excess(x);
}

ZT_INLINE vreal log_sigmoid_grad(vreal dout, vreal x) {
    return logistic_times(pair_of(logistic_hold(-x)), dout);
}

/* At the defaults, the exponent needs no pair and the result no division. */
ZT_INLINE bool is_plain_softplus(double beta, double threshold) {
    return beta == 1 && threshold == (double)INFINITY;
}

ZT_INLINE vreal softplus_value(vreal x, double beta, double threshold) {
    if (ZT_LIKELY(is_plain_softplus(beta, threshold)))
        return v_max(x, K(0)) + softplus_excess(x);
    vpair y = exponent_times(x, beta), left = pair_leftward(y);
    vreal excess = log1p_unit(exp_join(exp_split_pair(left))) / K(beta);
    excess = with_tail(excess, left, K(1 / beta), K(1));
    vreal curve = v_select(v_gt(y.hi, K(0)), x, K(-0.0)) + excess;
    return v_select(v_gt(y.hi, K(threshold)), x, curve);
}

ZT_INLINE vreal softplus_grad(vreal dout, vreal x, double beta, double threshold) {
    if (ZT_LIKELY(is_plain_softplus(beta, threshold)))
        return logistic_times(pair_of(logistic_hold(x)), dout);
    vpair y = exponent_times(x, beta);
    vreal curve = logistic_times(pair(logistic_hold(y.hi), y.lo), dout);
    return v_select(v_gt(y.hi, K(threshold)), dout, curve);
}

/* From here on tanh(softplus(x)) is 1; up to here e^4x is finite. */
#define MISH_END BY_PRECISION(16, 32)

/* tanh(log(1 + e)) = h / (1 + h), with e = e^x and h = e + e^2 / 2. The first term of h enters
 * unrounded, as 2^k (1 + q). Within 3.4 ULP. */
ZT_INLINE vreal mish_value(vreal x) {
    exp_parts parts = exp_split(v_min(K(MISH_END), x));
    vreal q = exp_growth(parts), e = exp_join(parts);
    vreal h = v_fma(parts.scale, v_fma(e, v_fma(q, K(0.5), K(0.5)), q), parts.scale);
    return with_tail(x * (h / (1 + h)), pair_of(x), x, K(1));
}

/* (n (n + 2) + 4 x e (e + 1)) / (n + 2)^2, with n = 2h. Within 6.6 ULP of its larger term. */
ZT_INLINE vreal mish_grad(vreal dout, vreal x) {
    vreal held = v_min(K(MISH_END), x);
    vreal e = exp_join(exp_split(held)), n = v_fma(e, e, e + e);
    vreal above = v_fma(n, n + 2, 4 * held * v_fma(e, e, e));
    return with_tail(dout * (above / v_fma(n, n + 4, K(4))), pair_of(x), 1 + x, dout);
}

ZT_INLINE vreal softsign_value(vreal x) {
    vreal held = v_clamp(x, K(-0x1p60), K(0x1p60));
    return held / (1 + v_abs(held));
}

/* The square of the divisor could overflow. */
ZT_INLINE vreal softsign_grad(vreal dout, vreal x) {
    vreal divisor = 1 + v_abs(x);
    return dout / divisor / divisor;
}

/* x^3 over a polynomial for |x| < 1, where the difference cancels, and (|x| - 1) + 2 / (1 + e^2|x|)
 * beyond. The two share their division. Within 3 ULP. */
ZT_INLINE vreal tanhshrink_value(vreal x) {
    vreal size = v_abs(x), z = x * x;
    vmask near = v_lt(size, K(1));
    vreal far_divisor = exp_join_plus_one(exp_split(v_min(K(EXP_MODERATE), size + size)));
    vreal quotient = v_select(near, size * z, K(2)) /
                     v_select(near, POLYNOMIAL(z, tanhshrink_divisor), far_divisor);
    return v_flipsign(v_max(size - 1, K(0)) + quotient, x);
}

/* tanh |x| = m / (m + 2), with m = e^2|x| - 1. Its square is within 6.7 ULP. */
ZT_INLINE vreal tanhshrink_grad(vreal dout, vreal x) {
    vreal m = exp_join_minus_one(exp_split(v_min(K(EXP_MODERATE), 2 * v_abs(x))));
    vreal t = m / (m + 2);
    return dout * t * t;
}

/* gain x on the right, and depth (e^x - 1) on the left. Within 2 ULP. */
ZT_INLINE vreal exponential_unit(vreal x, double gain, double depth) {
    vreal left = K(depth) * exp_join_minus_one(exp_split(v_max(K(-EXP_MODERATE), x)));
    return v_select(v_lt(x, K(0)), left, K(gain) * x);
}

ZT_INLINE vreal exponential_unit_grad(vreal dout, vreal x, double gain, double depth) {
    exp_parts e = exp_split(x);
    vreal slope = v_select(v_gt(x, K(0)), K(gain), exp_mantissa_times(e, e.scale * K(depth)));
    vmask far = v_le(x, K(is_modest(depth) ? -EXP_MODERATE : 0));
    return with_exponential(dout * slope, far, pair_of(x), K(depth), dout);
}

ZT_INLINE vreal elu_value(vreal x, double alpha) {
    return exponential_unit(x, 1, alpha);
}

ZT_INLINE vreal elu_grad(vreal dout, vreal x, double alpha) {
    return exponential_unit_grad(dout, x, 1, alpha);
}

/* Klambauer, Unterthiner, Mayr and Hochreiter 2017: lambda, and lambda alpha. */
#define SELU_GAIN 1.0507009873554804934
#define SELU_DEPTH 1.7580993408473768599

ZT_INLINE vreal selu_value(vreal x) {
    return exponential_unit(x, SELU_GAIN, SELU_DEPTH);
}

ZT_INLINE vreal selu_grad(vreal dout, vreal x) {
    return exponential_unit_grad(dout, x, SELU_GAIN, SELU_DEPTH);
}

/* A negative alpha makes the exponential grow. A quotient that underflows leaves x as it is. */
ZT_INLINE vreal celu_value(vreal x, double alpha) {
    if (ZT_LIKELY(alpha == 1))
        return elu_value(x, 1);
    vpair y = exponent_over(x, alpha);
    vmask curved = v_lt(x, K(0)) & v_ge(v_abs(y.hi), K(REAL_MIN));
    vreal m = exp_join_minus_one(exp_split_pair(pair(v_max(K(-EXP_MODERATE), y.hi), y.lo)));
    return with_exponential(v_select(curved, K(alpha) * m, x), curved & v_gt(y.hi, K(EXP_MODERATE)),
                            y, K(alpha), K(1));
}

ZT_INLINE vreal celu_grad(vreal dout, vreal x, double alpha) {
    if (ZT_LIKELY(alpha == 1))
        return elu_grad(dout, x, 1);
    vpair y = exponent_over(v_min(K(0), x), alpha);
    vmask far = v_gt(v_abs(y.hi), K(EXP_MODERATE));
    return with_exponential(dout * exp_join(exp_split_pair(y)), far, y, K(1), dout);
}

/* relu(x) - |x| Phi(-|x|), which cancels on neither side. Within 3.2 ULP. */
ZT_INLINE vreal exact_gelu(vreal x) {
    vreal size = v_min(K(GAUSSIAN_END), v_abs(x));
    exp_parts e = gaussian(size, 0.5);
    return v_max(K(-0.0), x) - v_scale(exp_mantissa_times(e, size) / normal_hazard(size), e.k);
}

/* Phi(x) + x phi(x) at -|x|, and 1 minus that on the right. Within 3.6 ULP of its larger term.
 * Where it is `far`, 2^k may not be a normal number. */
ZT_INLINE vreal exact_gelu_grad(vreal dout, vreal x) {
    vreal size = v_min(K(GAUSSIAN_END), v_abs(x));
    exp_parts e = gaussian(size, 0.5);
    vreal factor = v_fma(size, K(-NORMAL_PEAK), K(1) / normal_hazard(size));
    vreal m = exp_mantissa_times(e, factor), left = m * e.scale;
    vmask right = v_gt(x, K(0)), far = v_gt(size, K(BY_PRECISION(13, 37)));
    vreal gradient = dout * v_select(right, 1 - left, left);
    if (ZT_UNLIKELY(v_any(far)))
        gradient = v_select(far, v_select(right, dout, scaled_times_far(m, e.k, dout)), gradient);
    return gradient;
}

/* Keeps the exponent below EXP_MODERATE. */
ZT_INLINE vreal approximate_gelu_hold(vreal x) {
    return v_min(K(BY_PRECISION(7, 16)), x);
}

/* The y for which the approximation is x sigma(y). It is a pair because near x = -1 its rounding
 * errors are doubled, though the condition number there is below 1. */
ZT_INLINE vpair approximate_gelu_exponent(vreal x) {
    vreal z = x * x, factor = v_fma(z, K(GELU_CUBIC), K(GELU_LINEAR_HI));
    vreal rest = v_fma(z, K(GELU_CUBIC), K(GELU_LINEAR_HI) - factor) + K(GELU_LINEAR_LO);
    return pair_mul_real(pair(factor, rest), x);
}

/* As an integer, the flag is tested outside the vector unit. */
ZT_INLINE vreal gelu_value(vreal x, double approximate) {
    if (ZT_LIKELY((int)approximate == 0))
        return exact_gelu(x);
    return logistic_times(approximate_gelu_exponent(approximate_gelu_hold(x)), x);
}

ZT_INLINE vreal gelu_grad(vreal dout, vreal x, double approximate) {
    if (ZT_LIKELY((int)approximate == 0))
        return exact_gelu_grad(dout, x);
    x = approximate_gelu_hold(x);
    vpair y = approximate_gelu_exponent(x);
    return gate_grad(dout, y, v_fma(x * x, x * K(2 * GELU_CUBIC), y.hi));
}

/* m / (m + 2) with m = e^2|y| - 1, in pairs, to leave room for the two products around it.
 * Within 1.6 ULP. Where a x underflows, the result is a b x. */
ZT_INLINE vreal stanh_value(vreal x, double a, double b) {
    vpair y = exponent_times(x, a), left = pair_leftward(y);
    exp_argument reduced = exp_reduce(v_max(K(-EXP_MODERATE), 2 * left.hi));
    reduced.tail = v_fma(left.lo, K(2), reduced.tail);
    vpair growth = expm1_reduced(reduced);
    vreal scale = v_pow2(reduced.k);
    vpair m = fast_two_sum(v_fma(growth.hi, scale, scale - 1), growth.lo * scale);
    vpair t = pair_div(m, pair_add_smaller(pair_of(K(2)), m));
    vreal value = v_flipsign(pair_round(pair_mul(t, parameter_pair(-b))), y.hi);
    vmask linear = v_lt(v_abs(y.hi), K(REAL_MIN));
    if (ZT_UNLIKELY(v_any(linear))) {
        vreal finite = v_clamp(x, K(-REAL_MAX), K(REAL_MAX));
        value = v_select(linear, scaled_times(parameter_product(a, b), finite), value);
    }
    return value;
}

/* 4 a b e / (1 + e)^2 with e = e^-2|a x|. Any factor may be out of range. */
ZT_INLINE vreal stanh_grad(vreal dout, vreal x, double a, double b) {
    vpair left = pair_leftward(exponent_times(x, a));
    vscaled e = exp_scaled_pair(pair(2 * left.hi, 2 * left.lo));
    vreal m = v_select(v_lt(left.hi, K(-EXP_LIMIT / 2)), K(0), 4 * e.m);
    vscaled bell = scaled(m / one_plus_squared(scaled_round(e)), e.e);
    return scaled_times(scaled_mul(bell, parameter_product(a, b)), dout);
}

ZT_SINGULAR(celu)
