/* Quantiles so small that P = x^a / Gamma(1 + a) to the last place, for a < LARGE_SHAPE. They are
 * kept apart from their exponents, since derivatives can be in range where x is not. */
#pragma once

#include "math/gamma_quantile/target.h"
#include "math/prefactor.h"

#define POWER_LAW_END 0x1p-60

typedef struct power_law_quantile {
    vscaled x;
    /* Raised to LEAST_EXPONENT if it is less. */
    vreal log_x;
    /* 1 / Gamma(1 + a) */
    log_jet norm;
} power_law_quantile;

/* log x = (log p + lgamma(1 + a)) / a, as a pair: its absolute error is a relative one in x. */
ZT_NOINLINE power_law_quantile invert_power_law(vreal a, vreal p, vreal q) {
    vpair log_p = log_pair(p);
    log_p = two_sum(log_p.hi, log_p.lo + v_select(v_lt(q, p), ((1 - p) - q) / p, K(0)));
    vreal lead = log_p.hi / a, rest = (v_fma(-lead, a, log_p.hi) + log_p.lo) / a;

    vreal held = v_clamp(a, K(0x1p-100), K(LARGE_SHAPE));
    log_jet norm = small_shape_norm(held);
    vmask below_one = v_lt(a, K(1));
    vreal rise = held * rgamma_rise_jet(v_min(held, K(1))).value;
    vreal log_norm = v_select(below_one, log1p_finite(rise), v_log(norm.value));

    vmask in_range = v_gt(lead, K(LEAST_EXPONENT));
    vpair log_x =
        pair_select(in_range, two_sum(lead, rest - log_norm / held), pair_of(K(LEAST_EXPONENT)));
    power_law_quantile found = {prefactor_power(log_x), log_x.hi, norm};
    return found;
}
