/* The logarithm of the gamma function and the digamma function, in lanes of their own precision. */
#pragma once

#include "math/digamma.h"
#include "math/hurwitz.h"

/* Beyond this the series in Stirling's formula is too small to see, and its fit could overflow. */
#define STIRLING_LIMIT BY_PRECISION(0x1p13, 0x1p28)

/* For x > -1/2, given |x| reduced for its logarithm. The three methods share that and a division.
 *
 * From STIRLING_FROM on it is Stirling's formula (DLMF 5.11.1). Its log x - 1 would cancel, so that
 * is taken as log(x / 2^1.5) + STIRLING_SLOPE. From 1/2, both roots are factors: u (u - 1) g(1 + u)
 * with u = x - 1. Nearer to 0 the same with u = x gives lgamma(1 + x), and log |x| is subtracted.
 * Worst error found: 3.5 ULP, at 2.7633038 in float32. */
ZT_INLINE vreal lgamma_direct(vreal x, log_argument reduced) {
    vmask near_zero = v_lt(x, K(0.5)), small = v_lt(x, K(STIRLING_FROM));
    reduced.e = v_select(small, reduced.e, reduced.e - K(1.5));

    vreal bounded = v_min(x, K(STIRLING_LIMIT));
    vfraction series = rational_parts(bounded * bounded, &lgamma_stirling);
    vfraction slope = rational_parts(v_select(near_zero, x + 1, x), &lgamma_slope);
    vreal quotient = v_select(small, slope.above, series.above) /
                     v_select(small, slope.below, series.below * bounded);

    /* After the fits, whose operations it would otherwise keep waiting. */
    vreal logarithm = log_reduced(reduced);
    vreal u = v_select(near_zero, x, x - 1), g = v_fma(u - K(0.5), quotient, K(LGAMMA_AT_CENTRE));
    vreal with_roots = v_fma(v_fma(u, u, -u), g, v_select(near_zero, -logarithm, K(0)));

    vreal rest = v_fma(x - K(0.5), K(STIRLING_SLOPE), quotient + K(STIRLING_OFFSET));
    return v_select(small, with_roots, v_fma(x - K(0.5), logarithm, rest));
}

/* For x <= -1/2: log(pi / |x sin(pi x)|) - lgamma(-x), given the latter. Within 2.3 ULP of the
 * larger term. */
ZT_INLINE vreal lgamma_reflected(vreal x, vreal mirrored) {
    vreal r = x - v_round(x), distances = x * r;
    vreal square = pair_round(periodic_fitted(r, 1)) / (distances * distances);
    vreal value = v_fma(log_reduced(log_reduce_normal(square)), K(0.5), -mirrored);
    return v_select(v_eq(x, v_round(x)), K(INFINITY), value);
}

ZT_NOINLINE vreal lgamma_anywhere(vreal x) {
    vmask reflects = v_le(x, K(-0.5));
    vreal value = lgamma_direct(v_select(reflects, -x, x), log_reduce(x));
    return v_select(reflects, lgamma_reflected(x, value), value);
}

/* Gives an ordinary lane the same bits on either path. */
ZT_INLINE vreal lgamma_value(vreal x) {
    if (ZT_UNLIKELY(!v_all(v_ge(x, K(REAL_MIN)) & v_le(x, K(REAL_MAX)))))
        return lgamma_anywhere(x);
    return lgamma_direct(x, log_reduce_normal(x));
}

ZT_INLINE vreal lgamma_grad(vreal dout, vreal x) {
    return digamma_times(dout, x);
}

ZT_INLINE vreal digamma_value(vreal x) {
    return digamma_times(K(1), x);
}

ZT_INLINE vreal digamma_grad(vreal dout, vreal x) {
    return polygamma_times(dout, x, 1);
}

ZT_SINGULAR(lgamma)
ZT_SINGULAR(digamma)
