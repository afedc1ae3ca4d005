/* The tail of the Gaussian, in the forms that other functions are built from.
 *
 * The tail is the Gaussian over a hazard function, which is nearly linear: slope x + c, where c
 * falls from its value at 0 to nothing (DLMF 7.8). Only that fall is approximated, by one rational
 * function for all x. It is at most a fifth of the hazard, which so inherits little of its error.
 */
#pragma once

#include "math/coefficients/erfc.h"
#include "math/exp_parts.h"

/* e^-x^2 / erfc(x), for 0 <= x < 2^REAL_DIGITS. */
ZT_INLINE vreal erfc_hazard(vreal x) {
    vreal fall = POLYNOMIAL(x, erfc_hazard_above) / POLYNOMIAL(x, erfc_hazard_below);
    return v_fma(x, K(ERFC_HAZARD_SLOPE), v_fma(-x, fall, K(1)));
}

/* e^(-x^2/2) / Phi(-x) for the normal distribution Phi, for 0 <= x <= GAUSSIAN_END. */
ZT_INLINE vreal normal_hazard(vreal x) {
    vreal fall = POLYNOMIAL(x, normal_hazard_above) / POLYNOMIAL(x, normal_hazard_below);
    return v_fma(x, K(NORMAL_HAZARD_SLOPE), v_fma(-x, fall, K(2)));
}

/* e^(x^2) erfc(x), for any x >= 0. Within 3 ULP. */
ZT_INLINE vreal v_erfcx(vreal x) {
    vreal far = K(1 / REAL_EPSILON);
    vreal y = K(1) / erfc_hazard(v_min(far, x));
    if (ZT_UNLIKELY(v_any(v_gt(x, far))))
        y = v_select(v_gt(x, far), K(0.5) * K(TWO_OVER_SQRT_PI) / x, y);
    return y;
}

/* e^(-rate x^2) from the exact square, for a rate of 1 or 1/2 and |x| <= GAUSSIAN_END. */
ZT_INLINE exp_parts gaussian(vreal x, double rate) {
    return exp_split_pair(two_product(x * K(-rate), x));
}
