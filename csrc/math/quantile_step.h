/* One step towards a quantile, in a variable u in which the density is log-concave.
 *
 * The logarithm L of a tail is then concave too, so Newton's method on it cannot run away. Its
 * higher derivatives follow from the density's alone: with the hazard h = L', the bend
 * k = L'' / L' is the density's log-slope less h. The gamma quantile has a step of a higher
 * order, since its guess is good enough for one evaluation to do. */
#pragma once

#include "math/log.h"
#include "math/product.h"

/* Far more than any quantile has been seen to need. */
#define MAX_QUANTILE_STEPS 40

typedef struct quantile_step {
    vreal size;
    /* Whether the error that it leaves is negligible. */
    vmask is_last;
} quantile_step;

/* log(tail / target), from the quotient, so that it is small when they are close. */
ZT_INLINE vreal log_over(vscaled tail, vreal target) {
    vscaled quotient = product_over(tail, target);
    log_argument reduced = log_reduce(quotient.m);
    reduced.e += quotient.e;
    return log_reduced(reduced);
}

/* Raises L by `residual`, for a tail that grows with u. `log_slope` and `log_curvature` are the
 * density's. The step is exact for a constant k, as in a power's or an exponential's tail, and of
 * the fourth order near the root. */
ZT_INLINE quantile_step step_to_quantile(vreal residual, vreal hazard, vreal log_slope,
                                         vreal log_curvature) {
    vreal k = v_min(log_slope - hazard, K(0)), k_slope = v_fma(-hazard, k, log_curvature);
    vreal newton = residual / hazard, bent = newton * k;
    vreal held = v_clamp(bent, K(-63.0 / 64), K(0x1p100));
    vreal size = v_select(v_gt(v_abs(bent), K(REAL_EPSILON)), log1p_finite(held) / k, newton);
    vreal correction = size * size * k_slope * K(1.0 / 6);
    vreal reach = v_abs(newton) * (1 - k + v_sqrt(v_abs(k_slope)));
    vmask is_last = v_not(v_gt(reach, K(ZT_BITS == 32 ? 0x1p-7 : 0x1p-13))) |
                    v_lt(v_abs(size), K(REAL_EPSILON / 2));
    quantile_step step = {v_select(v_lt(reach, K(1)), v_fma(-correction, size, size), size),
                          is_last};
    return step;
}
