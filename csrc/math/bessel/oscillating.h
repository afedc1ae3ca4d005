/* The Bessel functions J0, J1, Y0 and Y1.
 *
 * Below 2, J is a polynomial in x^2, and Y is another plus J log x (DLMF 10.8). From there on they
 * are the cosine and the sine of one phase, times one modulus (DLMF 10.18). The phase is x, reduced
 * exactly, plus a small fitted part. Relative to the modulus, values are within 3.5 ULP and
 * derivatives within 3.5, for x of any size.
 */
#pragma once

#include "math/bessel/fits.h"
#include "math/log.h"
#include "math/trigonometric.h"

/* J or Y of an order, for x >= 2. */
ZT_INLINE vreal oscillation(int order, bool is_y, vreal x) {
    vreal bounded = v_min(K(ASYMPTOTIC_START), x);
    vreal modulus = order ? SETTLING(x, modulus1) : SETTLING(x, modulus0);
    vreal shift = order ? FALLING(bounded, phase1) : FALLING(bounded, phase0);
    /* Taking off pi / 4, or adding it and counting one right angle less, keeps r within pi / 4. */
    quadrant q = quadrant_of(v_min(K(REAL_MAX), x));
    vmask behind = v_lt(q.r.hi + shift, K(0));
    vreal half = v_select(behind, K(0.5), K(-0.5));
    vreal r = v_fma(half, K(RIGHT_ANGLE_HI), q.r.hi) + v_fma(half, K(RIGHT_ANGLE_LO), shift);
    vuint count = v_bits(v_select(behind, v_from_bits(q.count + 3), v_from_bits(q.count)));
    return modulus / v_sqrt(x) * sine(count + (order ? 3 : 0) + (is_y ? 0 : 1), r);
}

/* The derivative of J1 or Y1: J0 - J1 / x, and likewise. */
ZT_INLINE vreal oscillation_slope(bool is_y, vreal x) {
    return oscillation(0, is_y, x) - oscillation(1, is_y, x) / x;
}

ZT_INLINE vmask jy_is_near(vreal x) {
    return v_lt(x, K(JY_SERIES_END));
}

/* J0, J1 / x, Y0 and x Y1. */
ZT_INLINE vreal j0_near(vreal x) {
    return POLYNOMIAL(x * x, j0_series);
}

ZT_INLINE vreal j1_over_x_near(vreal x) {
    return POLYNOMIAL(x * x, j1_series);
}

ZT_INLINE vreal y0_near(vreal x) {
    return v_fma(v_log(x) * K(TWO_OVER_PI), j0_near(x), POLYNOMIAL(x * x, y0_rest));
}

ZT_INLINE vreal x_y1_near(vreal x) {
    vreal logarithm = finite_log(v_log(x)) * K(TWO_OVER_PI);
    vreal rest = v_fma(logarithm, j1_over_x_near(x), POLYNOMIAL(x * x, y1_rest));
    return v_fma(x * x, rest, K(-TWO_OVER_PI));
}

ZT_INLINE vreal j0_value(vreal x) {
    RETURN_EITHER(jy_is_near(v_abs(x)), j0_near(x), oscillation(0, false, v_abs(x)));
}

/* -J1. A small x comes in last, since it may be subnormal. */
ZT_INLINE vreal j0_grad(vreal dout, vreal x) {
    RETURN_EITHER(jy_is_near(v_abs(x)), -dout * j1_over_x_near(x) * x,
                  -dout * v_flipsign(oscillation(1, false, v_abs(x)), x));
}

ZT_INLINE vreal j1_value(vreal x) {
    return j0_grad(K(-1), x);
}

ZT_INLINE vreal j1_grad(vreal dout, vreal x) {
    RETURN_EITHER(jy_is_near(v_abs(x)), dout * (j0_near(x) - j1_over_x_near(x)),
                  dout * oscillation_slope(false, v_abs(x)));
}

ZT_INLINE vreal y0_value(vreal x) {
    RETURN_EITHER(jy_is_near(x), y0_near(x), oscillation(0, true, x));
}

ZT_INLINE vreal y0_grad(vreal dout, vreal x) {
    RETURN_EITHER(jy_is_near(x), over_power(-dout, x_y1_near(x), x, 1),
                  -dout * oscillation(1, true, x));
}

ZT_INLINE vreal y1_value(vreal x) {
    RETURN_EITHER(jy_is_near(x), x_y1_near(x) / v_abs(x), oscillation(1, true, x));
}

ZT_INLINE vreal y1_grad(vreal dout, vreal x) {
    RETURN_EITHER(jy_is_near(x),
                  over_power(dout, v_fma(x * x, finite_log(y0_near(x)), -x_y1_near(x)), x, 2),
                  dout * oscillation_slope(true, x));
}

ZT_SINGULAR(y0)
ZT_SINGULAR(y1)
