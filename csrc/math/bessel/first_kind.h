/* The modified Bessel functions I0 and I1, plain and scaled by e^-|x|.
 *
 * 1 / i0e^2 is nearly linear and (x / i1e)^2 nearly cubic, so one fit of each serves every x, and
 * the square root halves its error. The scaled functions' slopes would cancel for large x, and
 * have fits of their own. Values are within 3.5 ULP, and derivatives within 6.
 */
#pragma once

#include "math/bessel/fits.h"

/* 1 / i0e(x) and x / i1e(x), for 0 <= x <= ASYMPTOTIC_START. */
ZT_INLINE vreal i0e_divisor(vreal x) {
    return v_sqrt(GROWING(x, i0e));
}

ZT_INLINE vreal i1e_divisor(vreal x) {
    return v_sqrt(GROWING(x, i1e));
}

ZT_INLINE vreal size_up_to(vreal x, vreal end) {
    return v_min(end, v_abs(x));
}

/* Carries y on from ASYMPTOTIC_START to |x|, along |x|^(-1/2), or for a slope |x|^(-3/2). */
ZT_INLINE vreal extrapolated(vreal y, vreal x, bool is_slope) {
    vmask beyond = v_gt(v_abs(x), K(ASYMPTOTIC_START));
    if (ZT_LIKELY(!v_any(beyond)))
        return y;
    vreal ratio = v_select(beyond, K(ASYMPTOTIC_START) / v_abs(x), K(1));
    return (is_slope ? y * ratio : y) * v_sqrt(ratio);
}

ZT_INLINE vreal i0e_value(vreal x) {
    return extrapolated(v_min(K(1), 1 / i0e_divisor(size_up_to(x, K(ASYMPTOTIC_START)))), x, false);
}

/* 0 at the kink, as for |x|. */
ZT_INLINE vreal i0e_grad(vreal dout, vreal x) {
    vreal size = size_up_to(x, K(ASYMPTOTIC_START));
    vreal slope = v_flipsign(-1 / (i0e_divisor(size) * GROWING(size, i0e_decay)), x);
    return extrapolated(dout * v_select(v_eq(x, K(0)), K(0), slope), x, true);
}

ZT_INLINE vreal i1e_value(vreal x) {
    vreal size = size_up_to(x, K(ASYMPTOTIC_START));
    return extrapolated(v_flipsign(size / i1e_divisor(size), x), x, false);
}

ZT_INLINE vreal i1e_grad(vreal dout, vreal x) {
    vreal size = size_up_to(x, K(ASYMPTOTIC_START));
    vreal divisor = i1e_divisor(size);
    return extrapolated(dout * (GROWING(size, i1e_power) / v_fma(size, divisor, divisor)), x, true);
}

/* The two factors may round to a product under 1, whose logarithm would have the wrong sign. */
ZT_INLINE vreal i0_value(vreal x) {
    vreal size = size_up_to(x, K(EXP_LIMIT));
    return v_max(K(1), scaled_round(times_exp(1 / i0e_divisor(size), size)));
}

/* A small x comes in last, since it may be subnormal. */
ZT_INLINE vreal i0_grad(vreal dout, vreal x) {
    vreal size = size_up_to(x, K(EXP_LIMIT));
    vscaled growth = times_exp(v_max(size, K(1)) / i1e_divisor(size), size);
    return scaled_times(growth, dout) * v_clamp(x, K(-1), K(1));
}

ZT_INLINE vreal i1_value(vreal x) {
    return i0_grad(K(1), x);
}

/* I0 - I1 / x */
ZT_INLINE vreal i1_grad(vreal dout, vreal x) {
    vreal size = size_up_to(x, K(EXP_LIMIT));
    return scaled_times(times_exp(1 / i0e_divisor(size) - 1 / i1e_divisor(size), size), dout);
}

ZT_SINGULAR(i0)
ZT_SINGULAR(i1)
