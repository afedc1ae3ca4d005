/* Powers and roots. */
#pragma once

#include "math/norm.h"
#include "math/pow.h"
#include "math/quotient.h"

ZT_INLINE vreal sqrt_value(vreal x) {
    return v_bulk_sqrt(x);
}

ZT_INLINE vreal sqrt_grad(vreal dout, vreal x) {
    return dout / (2 * v_abs(v_bulk_sqrt(x)));
}

/* Within 1.5 ULP. */
ZT_INLINE vreal rsqrt_value(vreal x) {
    return 1 / v_bulk_sqrt(x);
}

ZT_INLINE vreal rsqrt_grad(vreal dout, vreal x) {
    return over_product(dout, x, -2 * v_sqrt(x));
}

ZT_INLINE vreal reciprocal_value(vreal x) {
    return 1 / x;
}

ZT_INLINE vreal reciprocal_grad(vreal dout, vreal x) {
    return over_product(-dout, x, x);
}

/* hypot */

ZT_INLINE vscaled hypot_scaled(vreal x, vreal y) {
    vscaled sum = squared_norm_scaled(x, y);
    return scaled(v_sqrt(sum.m), sum.e * K(0.5));
}

ZT_NOINLINE vreal hypot_far(vreal x, vreal y) {
    vmask infinite = v_eq(v_abs(x), K(INFINITY)) | v_eq(v_abs(y), K(INFINITY));
    return v_select(infinite, K(INFINITY), scaled_round(hypot_scaled(x, y)));
}

/* Within 1.2 ULP. */
ZT_INLINE vreal hypot_value(vreal x, vreal y) {
    vreal sum = squared_norm(x, y), norm = v_sqrt(sum);
    vmask in_range = squared_norm_is_in_range(sum);
    if (ZT_UNLIKELY(!v_all(in_range)))
        norm = v_select(in_range, norm, hypot_far(x, y));
    return norm;
}

/* Beside an infinite x or a zero y, hypot is |x|, whose gradient at 0 is 0. */
ZT_NOINLINE vreal hypot_grad_far(vreal dout, vreal x, vreal y) {
    vreal gradient = times_scaled_ratio(dout, x, hypot_scaled(x, y));
    gradient = v_select(v_eq(v_abs(x), K(INFINITY)) & v_isfinite(y), v_flipsign(dout, x), gradient);
    return v_select(v_eq(x, K(0)) & v_eq(y, K(0)), K(0), gradient);
}

ZT_INLINE vreal hypot_grad_0(vreal dout, vreal x, vreal y) {
    vreal sum = squared_norm(x, y), slope = x / v_sqrt(sum), gradient = dout * slope;
    vmask in_range = squared_norm_is_in_range(sum) & ratio_is_in_range(slope, x);
    if (ZT_UNLIKELY(!v_all(in_range)))
        gradient = v_select(in_range, gradient, hypot_grad_far(dout, x, y));
    return gradient;
}

ZT_INLINE vreal hypot_grad_1(vreal dout, vreal x, vreal y) {
    return hypot_grad_0(dout, y, x);
}

/* ldexp */

/* 2^y, exact for a whole y. The clamp leaves it out of range beside any two finite factors. */
ZT_INLINE vscaled exp2_scaled(vreal y) {
    vreal limit = K(4 * REAL_MAX_EXPONENT), clamped = v_clamp(y, -limit, limit);
    vreal k = v_round(clamped), fraction = clamped - k;
    return scaled(exp_near_zero(v_fma(fraction, K(LN2_HI), fraction * K(LN2_LO))), k);
}

/* Correctly rounded for a whole y, and otherwise within 1.7 ULP. */
ZT_INLINE vreal ldexp_value(vreal x, vreal y) {
    if (ZT_LIKELY(v_all(v_eq(y - v_round(y), K(0)))))
        return v_scale(x, y);
    return scaled_times(exp2_scaled(y), x);
}

ZT_INLINE vreal ldexp_grad_0(vreal dout, vreal x, vreal y) {
    return ldexp_value(dout, y);
}

ZT_INLINE vreal ldexp_grad_1(vreal dout, vreal x, vreal y) {
    vscaled value = scaled_mul(exp2_scaled(y), scaled_of(x));
    return scaled_times(scaled(value.m * K(LN2_HI), value.e), dout);
}

/* pow */

/* The exponents that arithmetic serves, the commonest first. None has over two significant bits. */
ZT_TABLE real plain_exponents[] = {2, 0.5, -1, 3, -0.5, 1};

ZT_INLINE vmask may_be_plain(vreal y) {
    const real_bits lower_bits = ((real_bits)1 << (REAL_DIGITS - 2)) - 1;
    return v_eq(y, v_from_bits(v_bits(y) & ~lower_bits));
}

/* Correctly rounded, but for 3 and -1/2, which are within 1.5 ULP. */
ZT_INLINE vreal plain_power(vreal x, real y) {
    if (y == 1 || y == -1)
        return y > 0 ? x : 1 / x;
    if (y == 2 || y == 3)
        return y == 2 ? x * x : x * x * x;
    /* Unlike sqrt, pow drops the signs of -0 and -inf. */
    vreal root = v_abs(v_sqrt(v_select(v_eq(x, K(-INFINITY)), -x, x)));
    return y > 0 ? root : 1 / root;
}

/* Each lane's own exponent picks its method, and a method that no lane needs is skipped. */
ZT_INLINE vreal pow_value(vreal x, vreal y) {
    if (!v_any(may_be_plain(y)))
        return v_pow(x, y);
    vreal power = x;
    vmask done = v_lt(K(1), K(0));
    ZT_UNROLL
    for (int i = 0; i < ZT_LENGTH(plain_exponents); i++) {
        vmask matches = v_eq(y, K(plain_exponents[i]));
        if (v_all(matches))
            return plain_power(x, plain_exponents[i]);
        if (v_any(matches)) {
            power = v_select(matches, plain_power(x, plain_exponents[i]), power);
            done = done | matches;
        }
    }
    return v_select(done, power, v_pow(x, y));
}

/* Where x is 0 or infinite, |x|^(y - 1) is 0, 1 or infinite. A power of 0 outweighs any y. */
ZT_NOINLINE vreal pow_grad_0_far(vreal dout, vreal x, vreal y) {
    vreal size = v_abs(x), growth = (y - 1) * (size - 1);
    vscaled ratio = scaled_div(pow_scaled(x, y, log_pair(x)), scaled_of(size));
    vreal limit = v_select(v_gt(growth, K(0)), K(INFINITY), v_select(v_eq(y, K(1)), y, K(0)));
    vmask at_an_end = (v_eq(size, K(0)) | v_eq(size, K(INFINITY))) & v_eq(y, y);
    ratio = scaled(v_select(at_an_end, limit, ratio.m), v_select(at_an_end, K(0), ratio.e));
    vreal factor = v_select(v_eq(ratio.m, K(0)), v_copysign(K(1), y), y);
    vreal gradient = scaled_times(scaled_mul(ratio, scaled_of(factor)), dout);
    /* The divisor has the sign of x, unless y is fractional: then -0 and -inf count as positive. */
    gradient = v_select(v_eq(v_round(y), y), v_flipsign(gradient, x), gradient);
    return v_select(v_eq(y, K(0)), K(0), pow_with_sign(gradient, x, y));
}

/* y x^y / x, since the power would magnify the rounding of y - 1. */
ZT_INLINE vreal pow_grad_0(vreal dout, vreal x, vreal y) {
    vmask squares = v_eq(y, K(2));
    vreal of_square = v_fma(dout, x, dout * x);
    if (v_all(squares))
        return of_square;
    ordinary_power power = pow_ordinary(x, y);
    vreal ratio = y / x, slope = power.size * ratio;
    vreal gradient = pow_ordinary_with_sign(dout * slope, x, y);
    vmask in_range = power.holds & v_isnormal(ratio) & v_isnormal(slope);
    if (ZT_UNLIKELY(!v_all(in_range)))
        gradient = v_select(in_range, gradient, pow_grad_0_far(dout, x, y));
    return v_select(squares, of_square, gradient);
}

/* A power of 0 outweighs an infinite logarithm. */
ZT_NOINLINE vreal pow_grad_1_far(vreal dout, vreal x, vreal y) {
    vpair log = log_pair(x);
    vscaled size = pow_scaled(x, y, log);
    vmask vanishes = v_eq(size.m, K(0)) | (v_eq(x, K(0)) & v_eq(y, K(0)));
    return scaled_times(scaled(v_select(vanishes, K(0), size.m * log.hi), size.e), dout);
}

ZT_INLINE vreal pow_grad_1(vreal dout, vreal x, vreal y) {
    ordinary_power power = pow_ordinary(x, y);
    vreal slope = power.size * power.log, gradient = dout * slope;
    vmask in_range = power.holds & v_isnormal(slope);
    if (ZT_UNLIKELY(!v_all(in_range)))
        gradient = v_select(in_range, gradient, pow_grad_1_far(dout, x, y));
    return v_select(v_lt(x, K(0)), K(NAN), gradient);
}

ZT_SINGULAR(pow)
ZT_SINGULAR(ldexp)
ZT_SINGULAR(sqrt)
ZT_SINGULAR(rsqrt)
ZT_SINGULAR(reciprocal)
