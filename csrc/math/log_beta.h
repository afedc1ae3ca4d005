/* log |B(a, b)|, by Stirling's formula (DLMF 5.11.1) for each argument that is large enough, so
 * that the terms which would cancel are left out. */
#pragma once

#include "math/coefficients/beta.h"
#include "math/gamma.h"

/* digamma(2), the slope by which the rounding of a + b counts where all three terms vanish. */
#define DIGAMMA_OF_TWO 0.42278433509846713

/* lgamma(z) - (z - 1/2) log z + z - log(2 pi) / 2, for z >= STIRLING_FROM. */
ZT_INLINE vreal stirling_remainder(vreal z) {
    vreal bounded = v_min(z, K(STIRLING_LIMIT));
    vfraction series = rational_parts(bounded * bounded, &lgamma_stirling);
    return series.above / (series.below * z);
}

ZT_NOINLINE vreal lgamma_outlined(vreal x) {
    return lgamma_value(x);
}

/* For finite arguments. Worst error found: 4 ULP of the largest of the result and those of the
 * three log-gammas whose argument is below 6. */
ZT_NOINLINE vreal v_betaln(vreal a, vreal b) {
    vreal low = v_min(a, b), high = v_max(b, a);
    vpair c = two_sum(a, b);
    vmask is_plain = v_not(v_ge(v_min(high, c.hi), K(STIRLING_FROM)));
    vmask is_small = v_not(v_ge(low, K(STIRLING_FROM)));
    vreal y = K(0), of_low = v_any(is_small) ? lgamma_outlined(low) : K(0);
    if (!v_all(is_plain)) {
        vreal log_high = log_reduced(log_reduce_normal(high)), ratio = low / high;
        vreal excess = log1p_finite(ratio), log_c = log_high + excess;
        vreal lead = v_fma(-low, log_c - 1, of_low);
        if (!v_all(is_small)) {
            vreal log_share = log_reduced(log_reduce_normal(ratio)) - excess;
            vreal rest = v_fma(log_c, K(-0.5), K(HALF_LOG_TWO_PI) + stirling_remainder(low));
            lead = v_select(is_small, lead, v_fma(low - K(0.5), log_share, rest));
        }
        y = v_fma(K(0.5) - high, excess, lead) +
            (stirling_remainder(high) - stirling_remainder(c.hi));
    }
    if (v_any(is_plain)) {
        vreal of_sum = v_fma(c.lo, K(DIGAMMA_OF_TWO), lgamma_outlined(c.hi));
        y = v_select(is_plain, of_low + (lgamma_outlined(high) - of_sum), y);
    }
    return y;
}
