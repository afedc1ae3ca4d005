/* The normal distribution's Mills ratio M(x) = Phi(-x) / phi(x) and its derivatives, for x >= 0. */
#pragma once

#include "math/coefficients/log.h"
#include "math/coefficients/normal.h"
#include "math/erfc.h"
#include "math/jet.h"

/* Beyond this Laplace's remainder is too small to see, and its fit could overflow. */
#define LAPLACE_LIMIT BY_PRECISION(0x1p13, 0x1p28)

/* s in Laplace's continued fraction phi(x) / Phi(-x) = x + 1 / (x + s) (DLMF 7.9.1), for x >= 0. */
ZT_INLINE vreal laplace_fraction(vreal x) {
    vfraction t = rational_parts(v_min(K(LAPLACE_LIMIT), x), &laplace_remainder);
    return (t.below + t.below) / v_fma(x, t.below, t.above);
}

/* From M' = y M - 1, which loses under six bits for the y < 8 of the uniform expansions. */
ZT_INLINE jet mills_ratio(jet y) {
    vreal m = 1 / (K(NORMAL_PEAK) * normal_hazard(y.value));
    vreal slope = v_fma(y.value, m, K(-1)), curvature = v_fma(y.value, slope, m);
    return jet_compose(jet_of(m, slope, curvature), y);
}

/* sqrt(2 / pi) M(sqrt(2) z), for a z of any size: Laplace's fraction gives the derivatives without
 * cancellation. */
ZT_INLINE jet erfcx_jet(jet z) {
    vreal value = v_erfcx(z.value), t = z.value * K(SQRT2), s = laplace_fraction(t);
    vreal fall = value / (t + s);
    return jet_compose(jet_of(value, K(-SQRT2) * fall, 2 * s * fall), z);
}
