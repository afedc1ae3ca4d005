/* The modified Bessel functions K0 and K1, plain and scaled by e^x.
 *
 * Below 1/2 each is a polynomial in x^2 plus another times log x (DLMF 10.31). From there on,
 * sqrt(x) times a scaled function settles to a constant. The scaled functions' slopes would cancel
 * there, and have fits of their own. Values are within 3.5 ULP, and derivatives within 5.
 */
#pragma once

#include "math/bessel/fits.h"
#include "math/log.h"

ZT_INLINE vmask k_is_near(vreal x) {
    return v_lt(x, K(K_SERIES_END));
}

/* K0, x K0 and x K1. */
ZT_INLINE vreal k0_near(vreal x) {
    return v_fma(-v_log(x), POLYNOMIAL(x * x, k0_log), POLYNOMIAL(x * x, k0_rest));
}

ZT_INLINE vreal x_k0_near(vreal x) {
    return x * v_min(K(REAL_MAX), k0_near(x));
}

ZT_INLINE vreal x_k1_near(vreal x) {
    vreal z = x * x;
    return v_fma(z, v_fma(finite_log(v_log(x)), POLYNOMIAL(z, k1_log), POLYNOMIAL(z, k1_rest)),
                 K(1));
}

/* y e^x, for 0 <= x < 1/2, where e^x needs no exponent of its own. */
ZT_INLINE vreal times_exp_near(vreal y, vreal x) {
    return v_fma(v_min(K(REAL_MAX), y), x * POLYNOMIAL_SPLIT(x, k_exprel), y);
}

/* settled e^-x / sqrt x. */
ZT_INLINE vscaled k_from_fit(vreal settled, vreal x) {
    return times_exp(settled / v_sqrt(x), v_max(K(-EXP_LIMIT), -x));
}

ZT_INLINE vreal k0_value(vreal x) {
    RETURN_EITHER(k_is_near(x), k0_near(x), scaled_round(k_from_fit(SETTLING(x, k0e), x)));
}

ZT_INLINE vreal k1_value(vreal x) {
    RETURN_EITHER(k_is_near(x), x_k1_near(x) / v_abs(x),
                  scaled_round(k_from_fit(SETTLING(x, k1e), x)));
}

ZT_INLINE vreal k0e_value(vreal x) {
    RETURN_EITHER(k_is_near(x), times_exp_near(k0_near(x), x), SETTLING(x, k0e) / v_sqrt(x));
}

ZT_INLINE vreal k1e_value(vreal x) {
    RETURN_EITHER(k_is_near(x), times_exp_near(x_k1_near(x), x) / v_abs(x),
                  SETTLING(x, k1e) / v_sqrt(x));
}

/* -K1 */
ZT_INLINE vreal k0_grad(vreal dout, vreal x) {
    RETURN_EITHER(k_is_near(x), over_power(-dout, x_k1_near(x), x, 1),
                  scaled_times(k_from_fit(SETTLING(x, k1e), x), -dout));
}

/* -K0 - K1 / x */
ZT_INLINE vreal k1_grad(vreal dout, vreal x) {
    RETURN_EITHER(k_is_near(x), over_power(-dout, v_fma(x, x_k0_near(x), x_k1_near(x)), x, 2),
                  scaled_times(k_from_fit(SETTLING(x, k0e) + SETTLING(x, k1e) / x, x), -dout));
}

/* (K0 - K1) e^x */
ZT_INLINE vreal k0e_grad(vreal dout, vreal x) {
    RETURN_EITHER(k_is_near(x),
                  over_power(-dout, times_exp_near(x_k1_near(x) - x_k0_near(x), x), x, 1),
                  over_power(-dout, SETTLING(x, k0e_slope) / v_sqrt(x), x, 1));
}

/* (K1 - K0 - K1 / x) e^x */
ZT_INLINE vreal k1e_grad(vreal dout, vreal x) {
    RETURN_EITHER(
        k_is_near(x),
        over_power(-dout, times_exp_near(v_fma(1 - x, x_k1_near(x), x * x_k0_near(x)), x), x, 2),
        over_power(-dout, SETTLING(x, k1e_slope) / v_sqrt(x), x, 1));
}

ZT_SINGULAR(k0)
ZT_SINGULAR(k1)
ZT_SINGULAR(k0e)
ZT_SINGULAR(k1e)
