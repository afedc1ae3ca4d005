/* Both tails by continued fractions, t = a_1 / (b_1 + a_2 / (b_2 + ...)):
 *
 *   Q / (a D) = 1 / (x - a + 1 + t)                a_k = k (a - k)    b_k = x - a + 1 + 2k
 *   P / D = (a + 1 + t) / (a - x + 1 + t)          a_k = k x          b_k = a - x + 1 + k
 *
 * The first is the even part of Legendre's (DLMF 8.9.2). The second is Kummer's M(1, a + 1, x) by
 * its recurrence in both parameters (DLMF 13.3); it converges faster than the power series, by far
 * for large a. They have one form, so one loop serves both.
 *
 * The loop runs from the last term to the first, in which direction rounding errors fade, and keeps
 * t as a numerator and a denominator, so that it never divides. Its length is known beforehand. */
#pragma once

#include "math/incomplete_gamma/ratio.h"
#include "math/incomplete_gamma/regions.h"

/* Terms are in units of a power of two near b_0, which keeps the denominator in range. */
ZT_INLINE jet fraction_tail(vreal a, vreal x, vreal b_0, vmask upper, vreal depth) {
    vreal e = v_exponent(v_max(b_0, K(1))), unit = v_scale(K(1), -e);
    vreal a_start = v_select(upper, a, x) * unit * unit,
          a_fall = v_select(upper, unit * unit, K(0));
    vreal b_start = b_0 * unit, b_rise = v_select(upper, unit + unit, unit);
    vreal b_slope = v_select(upper, -unit, unit);

    int strides = 1;
    vreal k = K(FRACTION_STRIDE);
    for (; v_any(v_gt(depth, k)); k += FRACTION_STRIDE)
        strides++;

    jet above = jet_constant(K(0)), below = jet_constant(K(1));
    for (; strides > 0; strides--) {
        /* Each lane starts at its own depth, whatever its neighbours need. */
        vmask started = v_gt(depth, k);
        above = jet_select(started, above, jet_constant(K(0)));
        below = jet_select(started, below, jet_constant(K(1)));
        ZT_UNROLL
        for (int i = 0; i < FRACTION_STRIDE; i++, k -= 1) {
            jet next = jet_fma_line(below, v_fma(k, b_rise, b_start), b_slope, above);
            above = jet_mul_line(below, k * v_fma(-k, a_fall, a_start), k * a_fall);
            below = next;
        }
    }
    return jet_mul_real(jet_div(above, below), v_pow2(e));
}

ZT_INLINE gamma_ratio fraction_ratio(vreal a, vreal x, vmask upper, vreal depth) {
    vreal b_0 = v_select(upper, x - a, a - x) + 1;
    jet t = fraction_tail(a, x, b_0, upper, depth);
    vreal inverse = 1 / (b_0 + t.value), above = v_select(upper, K(1), a + 1 + t.value);

    /* For P the two sums differ by x, which gives their logarithms' difference without loss. */
    vreal share = v_select(upper, K(1), x / above);
    vreal rise = t.slope + v_select(upper, K(-1), K(1)), log_rise = rise * inverse;
    vreal log_rises = log_rise + v_select(upper, K(0), rise / above);
    vreal curvature = share * v_fma(log_rise, log_rises, -t.curvature * inverse);

    gamma_ratio ratio = {log_jet_of(above * inverse, -share * log_rise, curvature),
                         v_select(upper, t.value, v_fma(-share, 1 + t.value, K(-1)))};
    return ratio;
}
