/* The continued fractions of the incomplete gamma and beta functions, which have one form:
 *
 *   t = a_1 / (b_1 + a_2 / (b_2 + ...))      a_k = k (a_start - k a_fall)      b_k = b_0 + k b_rise
 *
 * The loop runs from the last term to the first, in which direction rounding errors fade, and keeps
 * t as a numerator and a denominator, so that it never divides. Its length is known beforehand. */
#pragma once

#include "math/jet.h"

/* Picks a depth or a tolerance by the precision of the results, since the lanes are float64 for
 * both. Truncation errors stay below about 2^-28 and 2^-52. */
#define BY_RESULT(narrow, wide) (ZT_BITS == 32 ? (narrow) : (wide))

/* A depth is rounded up to a multiple of this. */
#define FRACTION_STRIDE 4

typedef struct fraction_terms {
    vreal a_start, a_fall, b_0, b_rise;
    /* The derivatives of a_start and b_0, which are linear in the jets' parameter. */
    vreal a_slope, b_slope;
} fraction_terms;

ZT_INLINE vreal strides_for(vreal depth) {
    return v_ceil(depth * K(1.0 / FRACTION_STRIDE));
}

/* The depth that serves every lane. */
ZT_INLINE int common_depth(vreal depth) {
    int common = FRACTION_STRIDE;
    while (v_any(v_gt(depth, K(common))))
        common += FRACTION_STRIDE;
    return common;
}

/* Terms are in units of a power of two near b_0, which keeps the denominator in range. */
ZT_INLINE jet continued_fraction(fraction_terms f, vreal depth) {
    vuint power = v_bits(v_min(v_max(f.b_0, K(1)), K(1 / REAL_MIN))) & v_bits(K(INFINITY));
    vreal unit = v_from_bits(v_bits(K(1)) - power + v_bits(K(1)));
    vreal a_start = f.a_start * unit * unit, a_fall = f.a_fall * unit * unit;
    vreal b_start = f.b_0 * unit, b_rise = f.b_rise * unit;
    vreal a_slope = f.a_slope * unit * unit, b_slope = f.b_slope * unit;

    jet above = jet_constant(K(0)), below = jet_constant(K(1));
    int left = common_depth(depth);
    for (vreal k = K(left); left > 0; left -= FRACTION_STRIDE) {
        /* Each lane starts at its own depth, whatever its neighbours need. */
        vmask started = v_gt(depth, k);
        above = jet_select(started, above, jet_constant(K(0)));
        below = jet_select(started, below, jet_constant(K(1)));
        ZT_UNROLL
        for (int i = 0; i < FRACTION_STRIDE; i++, k -= 1) {
            jet next = jet_fma_line(below, v_fma(k, b_rise, b_start), b_slope, above);
            above = jet_mul_line(below, k * v_fma(-k, a_fall, a_start), k * a_slope);
            below = next;
        }
    }
    return jet_mul_real(jet_div(above, below), v_from_bits(power));
}
