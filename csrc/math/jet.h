/* Numbers that carry their first two derivatives in a parameter a, so that each method is written
 * once for the value and the derivatives. The compiler drops the ones that a caller does not read.
 */
#pragma once

#include "simd/lanes.h"

typedef struct jet {
    vreal value, slope, curvature;
} jet;

/* A factor's value, with the derivatives of its logarithm. */
typedef struct log_jet {
    vreal value, slope, curvature;
} log_jet;

ZT_INLINE jet jet_of(vreal value, vreal slope, vreal curvature) {
    jet f = {value, slope, curvature};
    return f;
}

ZT_INLINE log_jet log_jet_of(vreal value, vreal slope, vreal curvature) {
    log_jet f = {value, slope, curvature};
    return f;
}

ZT_INLINE jet jet_constant(vreal value) {
    return jet_of(value, K(0), K(0));
}

ZT_INLINE jet jet_select(vmask m, jet f, jet g) {
    return jet_of(v_select(m, f.value, g.value), v_select(m, f.slope, g.slope),
                  v_select(m, f.curvature, g.curvature));
}

ZT_INLINE log_jet log_jet_select(vmask m, log_jet f, log_jet g) {
    return log_jet_of(v_select(m, f.value, g.value), v_select(m, f.slope, g.slope),
                      v_select(m, f.curvature, g.curvature));
}

ZT_INLINE jet jet_add(jet f, jet g) {
    return jet_of(f.value + g.value, f.slope + g.slope, f.curvature + g.curvature);
}

ZT_INLINE jet jet_sub(jet f, jet g) {
    return jet_of(f.value - g.value, f.slope - g.slope, f.curvature - g.curvature);
}

ZT_INLINE jet jet_add_real(jet f, vreal c) {
    return jet_of(f.value + c, f.slope, f.curvature);
}

ZT_INLINE jet jet_mul_real(jet f, vreal c) {
    return jet_of(f.value * c, f.slope * c, f.curvature * c);
}

/* f (value + slope da) */
ZT_INLINE jet jet_mul_line(jet f, vreal value, vreal slope) {
    return jet_of(f.value * value, v_fma(f.slope, value, f.value * slope),
                  v_fma(f.curvature, value, f.slope * (slope + slope)));
}

/* f (value + slope da) + g */
ZT_INLINE jet jet_fma_line(jet f, vreal value, vreal slope, jet g) {
    return jet_of(v_fma(f.value, value, g.value),
                  v_fma(f.slope, value, v_fma(f.value, slope, g.slope)),
                  v_fma(f.curvature, value, v_fma(f.slope, slope + slope, g.curvature)));
}

ZT_INLINE jet jet_mul(jet f, jet g) {
    jet product = jet_mul_line(f, g.value, g.slope);
    product.curvature = v_fma(f.value, g.curvature, product.curvature);
    return product;
}

/* f g + h */
ZT_INLINE jet jet_fma(jet f, jet g, jet h) {
    h.curvature = v_fma(f.value, g.curvature, h.curvature);
    return jet_fma_line(f, g.value, g.slope, h);
}

/* f g + c */
ZT_INLINE jet jet_fma_real(jet f, jet g, vreal c) {
    jet sum = jet_mul(f, g);
    sum.value = v_fma(f.value, g.value, c);
    return sum;
}

/* ((1 + a f)(1 + a g) - 1) / a, for an a without curvature. */
ZT_INLINE jet jet_compound(jet a, jet f, jet g) {
    return jet_fma(jet_add_real(jet_mul_line(f, a.value, a.slope), K(1)), g, f);
}

ZT_INLINE jet jet_div(jet f, jet g) {
    vreal value = f.value / g.value, inverse = 1 / g.value;
    vreal slope = v_fma(-value, g.slope, f.slope) * inverse;
    vreal rest = v_fma(-2 * slope, g.slope, v_fma(-value, g.curvature, f.curvature));
    return jet_of(value, slope, rest * inverse);
}

/* g(f), given g and its two derivatives at f. */
ZT_INLINE jet jet_compose(jet g, jet f) {
    return jet_of(g.value, g.slope * f.slope,
                  v_fma(g.curvature * f.slope, f.slope, g.slope * f.curvature));
}

ZT_INLINE jet jet_inverse(jet f) {
    return jet_div(jet_constant(K(1)), f);
}

ZT_INLINE jet jet_sqrt(jet f) {
    vreal root = v_sqrt(f.value), inverse = 1 / root, slope = K(0.5) * f.slope * inverse;
    return jet_of(root, slope, v_fma(-slope, slope, K(0.5) * f.curvature) * inverse);
}

/* 1 / a */
ZT_INLINE jet jet_reciprocal_of(vreal a) {
    vreal w = 1 / a;
    return jet_of(w, -w * w, 2 * w * w * w);
}

ZT_INLINE jet jet_polynomial(jet x, const real *coefficients, int count) {
    jet sum = jet_constant(v_splat(coefficients[count - 1]));
    ZT_UNROLL
    for (int i = count - 2; i >= 0; i--)
        sum = jet_fma_real(sum, x, v_splat(coefficients[i]));
    return sum;
}

#define JET_POLYNOMIAL(x, table) jet_polynomial(x, table, ZT_LENGTH(table))

ZT_INLINE log_jet jet_log(jet f) {
    vreal inverse = 1 / f.value, slope = f.slope * inverse;
    return log_jet_of(f.value, slope, v_fma(-slope, slope, f.curvature * inverse));
}

ZT_INLINE log_jet log_jet_div(log_jet f, log_jet g) {
    return log_jet_of(f.value / g.value, f.slope - g.slope, f.curvature - g.curvature);
}
