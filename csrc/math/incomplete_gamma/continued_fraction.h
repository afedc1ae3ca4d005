/* Both tails by continued fractions, t = a_1 / (b_1 + a_2 / (b_2 + ...)):
 *
 *   Q / (a D) = 1 / (x - a + 1 + t)                a_k = k (a - k)    b_k = x - a + 1 + 2k
 *   P / D = (a + 1 + t) / (a - x + 1 + t)          a_k = k x          b_k = a - x + 1 + k
 *
 * The first is the even part of Legendre's (DLMF 8.9.2). The second is Kummer's M(1, a + 1, x) by
 * its recurrence in both parameters (DLMF 13.3); it converges faster than the power series, by far
 * for large a. */
#pragma once

#include "math/continued_fraction.h"
#include "math/incomplete_gamma/ratio.h"
#include "math/incomplete_gamma/regions.h"

ZT_INLINE gamma_ratio fraction_ratio(vreal a, vreal x, vmask upper, vreal depth) {
    vreal b_0 = v_select(upper, x - a, a - x) + 1;
    vreal fall = v_select(upper, K(1), K(0)), b_slope = 1 - 2 * fall;
    fraction_terms terms = {v_select(upper, a, x), fall, b_0, 1 + fall, fall, b_slope};
    jet t = continued_fraction(terms, depth);
    vreal inverse = 1 / (b_0 + t.value), above = v_select(upper, K(1), a + 1 + t.value);

    /* For P the two sums differ by x, which gives their logarithms' difference without loss. */
    vreal share = v_select(upper, K(1), x / above);
    vreal rise = t.slope + b_slope, log_rise = rise * inverse;
    vreal log_rises = log_rise + v_select(upper, K(0), rise / above);
    vreal curvature = share * v_fma(log_rise, log_rises, -t.curvature * inverse);

    gamma_ratio ratio = {log_jet_of(above * inverse, -share * log_rise, curvature),
                         v_select(upper, t.value, v_fma(-share, 1 + t.value, K(-1)))};
    return ratio;
}
