/* The digamma function. */
#pragma once

#include "math/coefficients/gamma.h"
#include "math/log.h"
#include "math/periodic.h"

/* Nearer to 0 than this, digamma(x) is -1/x to the last place. */
#define DIGAMMA_TINY (REAL_EPSILON / 16)

/* For a finite x >= DIGAMMA_TINY. From STIRLING_FROM on, log x - 1/(2x) and a polynomial in 1/x^2
 * (DLMF 5.11.2). Below, with the root r as a factor, (x - r) (1/(r x) + g(x)): by DLMF 5.7.6 g is
 * the sum of 1/((k + r)(k + x)) over k >= 1, so nothing cancels. Only x - r needs the low part.
 * Worst error found: 3.2 ULP, at 0.4994226462478402 in float64. */
ZT_INLINE vreal digamma_positive(vpair x) {
    vreal inverse = K(1) / x.hi;
    vreal series = v_fma(inverse, POLYNOMIAL_SPLIT(inverse * inverse, digamma_stirling), K(-0.5));
    vreal large = v_fma(series, inverse, log_reduced(log_reduce_normal(x.hi)));

    vreal offset = x.hi - K(DIGAMMA_ROOT_HI), offset_lo = x.lo - K(DIGAMMA_ROOT_LO);
    vreal g = v_fma(offset, rational_at(x.hi, &digamma_slope), K(DIGAMMA_AT_ROOT));
    vreal sum = v_fma(inverse, K(DIGAMMA_INVERSE_ROOT), g);
    return v_select(v_lt(x.hi, K(STIRLING_FROM)), v_fma(offset, sum, offset_lo * sum), large);
}

/* With digamma(1 - x) - pi cot(pi x) for x < 0, within 2.6 ULP of the larger term. Gives an
 * ordinary lane the same bits. */
ZT_NOINLINE vreal digamma_times_anywhere(vreal factor, vreal x) {
    vmask negative = v_lt(x, K(0));
    vreal value = digamma_positive(pair_select(negative, two_sum(K(1), -x), pair_of(x)));
    vreal r = x - v_round(x);
    vpair cotangent = pair_div(periodic_fitted(r, 0), pair_of(r));
    value = v_select(negative, (value - cotangent.lo) - cotangent.hi, value);
    value = v_select(v_le(x, K(REAL_MAX)), value, x);
    return v_select(v_lt(v_abs(x), K(DIGAMMA_TINY)), -factor / x, factor * value);
}

/* factor digamma(x). */
ZT_INLINE vreal digamma_times(vreal factor, vreal x) {
    if (ZT_UNLIKELY(!v_all(v_ge(x, K(DIGAMMA_TINY)) & v_le(x, K(REAL_MAX)))))
        return digamma_times_anywhere(factor, x);
    return factor * digamma_positive(pair_of(x));
}
