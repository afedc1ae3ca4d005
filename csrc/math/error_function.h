/* The error function and its complement. */
#pragma once

#include "math/erfc.h"

/* An odd polynomial near 0, and 1 - erfc once that no longer cancels. Within 1.2 ULP. */
ZT_INLINE vreal erf_value(vreal x) {
    vreal near = v_fma(x, POLYNOMIAL(x * x, erf_tail), x);
    vreal size = v_min(K(BY_PRECISION(4, 6)), v_abs(x));
    vreal far = 1 - exp_join(exp_split(-size * size)) / erfc_hazard(size);
    return v_select(v_lt(size, K(ERF_SERIES_END)), near, v_flipsign(far, x));
}

ZT_INLINE vreal erf_grad(vreal dout, vreal x) {
    exp_parts e = gaussian(v_min(K(GAUSSIAN_END), v_abs(x)), 1);
    return scaled_times(scaled(exp_mantissa_times(e, K(TWO_OVER_SQRT_PI)), e.k), dout);
}

/* The Gaussian over the hazard, reflected for negative x. Within 3.3 ULP. */
ZT_INLINE vreal erfc_value(vreal x) {
    vreal size = v_min(K(GAUSSIAN_END), v_abs(x));
    exp_parts e = gaussian(size, 1);
    vreal tail = v_scale(exp_near_zero(e.r) / erfc_hazard(size), e.k);
    return v_select(v_lt(x, K(0)), 2 - tail, tail);
}

ZT_INLINE vreal erfc_grad(vreal dout, vreal x) {
    return erf_grad(-dout, x);
}
