/* An op's parameters, which are doubles of any finite size, as they meet lanes of any precision. */
#pragma once

#include "math/pair.h"
#include "math/scaled.h"

/* Whether c is so near 1 in size that its product with e^x is normal up to EXP_MODERATE. */
ZT_INLINE bool is_modest(double c) {
    return fabs(c) > 0x1p-40 && fabs(c) < 0x1p40;
}

/* c x, with the limit at an infinite x when c is 0. */
ZT_INLINE vreal times_parameter(vreal x, double c) {
    return K(c) * (c == 0 ? v_clamp(x, K(-1), K(1)) : x);
}

ZT_INLINE vscaled parameter_product(double a, double b) {
    return is_modest(a * b) ? scaled(K(a * b), K(0)) : scaled_mul(scaled_of(K(a)), scaled_of(K(b)));
}

/* With the digits that float32 would drop. */
ZT_INLINE vpair parameter_pair(double c) {
    return pair(K(c), K(c - (double)(real)c));
}

/* Drops a low part that is large or NaN, so that the high part can be clamped on its own. */
ZT_INLINE vpair exponent_pair(vreal hi, vreal lo) {
    return pair(hi, v_select(v_lt(v_abs(lo), K(0x1p-10)), lo, K(0)));
}

/* c x and x / c as exponents, whose rounding errors e^x would magnify. */
ZT_INLINE vpair exponent_times(vreal x, double c) {
    return exponent_pair(times_parameter(x, c), pair_mul_real(parameter_pair(c), x).lo);
}

ZT_INLINE vpair exponent_over(vreal x, double c) {
    vpair divisor = parameter_pair(c);
    vreal quotient = x / divisor.hi;
    vreal rest = v_fma(-quotient, divisor.lo, v_fma(-quotient, divisor.hi, x));
    return exponent_pair(quotient, rest / divisor.hi);
}
