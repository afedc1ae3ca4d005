/* Arithmetic on floats. Every value is exact or correctly rounded, floor_divide's aside. */
#pragma once

#include "math/scaled.h"

/* The gradient of a function that is constant between its steps. */
#define FLAT(name, ...)                             \
    ZT_INLINE vreal name(vreal dout, __VA_ARGS__) { \
        return K(0);                                \
    }

ZT_INLINE vreal add_value(vreal x, vreal y) {
    return x + y;
}

ZT_INLINE vreal add_grad_0(vreal dout, vreal x, vreal y) {
    return dout;
}

ZT_INLINE vreal add_grad_1(vreal dout, vreal x, vreal y) {
    return dout;
}

ZT_INLINE vreal subtract_value(vreal x, vreal y) {
    return x - y;
}

ZT_INLINE vreal subtract_grad_0(vreal dout, vreal x, vreal y) {
    return dout;
}

ZT_INLINE vreal subtract_grad_1(vreal dout, vreal x, vreal y) {
    return -dout;
}

ZT_INLINE vreal multiply_value(vreal x, vreal y) {
    return x * y;
}

ZT_INLINE vreal multiply_grad_0(vreal dout, vreal x, vreal y) {
    return dout * y;
}

ZT_INLINE vreal multiply_grad_1(vreal dout, vreal x, vreal y) {
    return dout * x;
}

ZT_INLINE vreal divide_value(vreal x, vreal y) {
    return x / y;
}

ZT_INLINE vreal divide_grad_0(vreal dout, vreal x, vreal y) {
    return dout / y;
}

ZT_NOINLINE vreal divide_grad_1_far(vreal dout, vreal x, vreal y) {
    vscaled divisor = scaled_of(y);
    return -scaled_times(scaled_div(scaled_of(x), scaled_mul(divisor, divisor)), dout);
}

/* -dout x / y^2, within 2 ULP. */
ZT_INLINE vreal divide_grad_1(vreal dout, vreal x, vreal y) {
    vreal square = y * y, slope = x / square, gradient = -dout * slope;
    vmask in_range = v_isnormal(square) & (v_isnormal(slope) | v_eq(x, K(0)));
    if (ZT_UNLIKELY(!v_all(in_range)))
        gradient = v_select(in_range, gradient, divide_grad_1_far(dout, x, y));
    return gradient;
}

/* The parts of a real number. */

ZT_INLINE vreal real_value(vreal x) {
    return x;
}

ZT_INLINE vreal real_grad(vreal dout, vreal x) {
    return dout;
}

ZT_INLINE vreal imag_value(vreal x) {
    return K(0);
}

FLAT(imag_grad, vreal x)

#define conj_value real_value
#define conj_grad real_grad

/* Not -x, whose sign a GPU leaves open for NaN. */
ZT_INLINE vreal negative_value(vreal x) {
    return v_from_bits(v_bits(x) ^ SIGN_BIT);
}

ZT_INLINE vreal negative_grad(vreal dout, vreal x) {
    return -dout;
}

ZT_INLINE vreal sign_value(vreal x) {
    return v_select(v_gt(v_abs(x), K(0)), v_copysign(K(1), x), v_abs(x));
}

FLAT(sign_grad, vreal x)

ZT_INLINE vreal abs_value(vreal x) {
    return v_abs(x);
}

ZT_INLINE vreal abs_grad(vreal dout, vreal x) {
    return v_select(v_gt(v_abs(x), K(0)), v_flipsign(dout, x), v_abs(x));
}

ZT_INLINE vreal copysign_value(vreal x, vreal y) {
    return v_copysign(x, y);
}

ZT_INLINE vreal copysign_grad_0(vreal dout, vreal x, vreal y) {
    return abs_grad(v_flipsign(dout, y), x);
}

FLAT(copysign_grad_1, vreal x, vreal y)

ZT_INLINE vreal square_value(vreal x) {
    return x * x;
}

ZT_INLINE vreal square_grad(vreal dout, vreal x) {
    return v_fma(dout, x, dout * x);
}

ZT_INLINE vreal floor_value(vreal x) {
    return v_floor(x);
}

FLAT(floor_grad, vreal x)

ZT_INLINE vreal ceil_value(vreal x) {
    return v_ceil(x);
}

FLAT(ceil_grad, vreal x)

ZT_INLINE vreal trunc_value(vreal x) {
    return v_trunc(x);
}

FLAT(trunc_grad, vreal x)

/* As NumPy does it: scale by the power of ten, round, and scale back. */
ZT_NOINLINE vreal round_to_decimals(vreal x, double decimals) {
    double power = 1, factor = 10;
    for (int n = (int)ZT_MIN(fabs(decimals), 511); n; n /= 2, factor *= factor)
        power *= n % 2 ? factor : 1;
    vreal unit = K(power), shifted = decimals > 0 ? x * unit : x / unit, whole = v_round(shifted);
    vreal y = v_select(v_eq(whole, K(0)), whole, decimals > 0 ? whole / unit : whole * unit);
    return v_select(v_isfinite(shifted), y, x);
}

ZT_INLINE vreal round_value(vreal x, double decimals) {
    return ZT_LIKELY(decimals == 0) ? v_round(x) : round_to_decimals(x, decimals);
}

FLAT(round_grad, vreal x, double decimals)

/* a - trunc(a / b) b exactly, for a >= 0, b > 0 and a quotient that the lanes can count to. */
ZT_INLINE vreal modulo_step(vreal a, vreal b) {
    vreal rest = v_fma(-v_trunc(a / b), b, a);
    return v_select(v_lt(rest, K(0)), rest + b, rest);
}

/* C's fmod by long division, in digits of nearly a whole significand: at most 42 steps. */
ZT_INLINE vreal truncated_remainder(vreal x, vreal y) {
    vreal divisor = v_abs(y);
    vreal rest = v_select(v_isfinite(x) & v_gt(divisor, K(0)), v_abs(x), K(NAN));
    for (vmask left; v_any(left = v_ge(rest, divisor));) {
        vreal excess = v_exponent(rest) - v_exponent(divisor) - (REAL_DIGITS - 3);
        vreal shift = v_select(left & v_gt(excess, K(0)), excess, K(0));
        rest = v_select(left, modulo_step(rest, v_scale(divisor, shift)), rest);
    }
    return v_copysign(rest, x);
}

ZT_INLINE vreal remainder_value(vreal x, vreal y) {
    vreal rest = truncated_remainder(x, y);
    return v_select(v_lt(v_flipsign(rest, y), K(0)), rest + y, v_copysign(rest, y));
}

/* Python's definition: the quotient that goes with the remainder. */
ZT_INLINE vreal floor_divide_value(vreal x, vreal y) {
    vreal rest = truncated_remainder(x, y), quotient = (x - rest) / y;
    quotient = v_select(v_lt(v_flipsign(rest, y), K(0)), quotient - 1, quotient);
    vreal whole = v_floor(quotient);
    whole = v_select(v_gt(quotient - whole, K(0.5)), whole + 1, whole);
    return v_select(v_eq(y, K(0)), x / y, v_flipsign(v_copysign(whole, x), y));
}

FLAT(floor_divide_grad_0, vreal x, vreal y)
FLAT(floor_divide_grad_1, vreal x, vreal y)

ZT_INLINE vreal remainder_grad_0(vreal dout, vreal x, vreal y) {
    return dout;
}

ZT_INLINE vreal remainder_grad_1(vreal dout, vreal x, vreal y) {
    vreal quotient = floor_divide_value(x, y), gradient = -dout * quotient;
    vmask overflows = v_eq(v_abs(quotient), K(INFINITY));
    if (ZT_UNLIKELY(v_any(overflows))) {
        vreal far = scaled_times(scaled_div(scaled_of(x), scaled_of(y)), -dout);
        gradient = v_select(overflows, far, gradient);
    }
    return gradient;
}

ZT_SINGULAR(divide)
ZT_SINGULAR(remainder)
