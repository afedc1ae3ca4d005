/* The circular functions and their inverses. */
#pragma once

#include "math/norm.h"
#include "math/polynomial.h"
#include "math/quadrant.h"
#include "math/quotient.h"

/* sin(count pi / 2 + r), from polynomials for sin r and cos r. Within 1.6 ULP. */
ZT_INLINE vreal sine(vuint count, vreal r) {
    vreal z = r * r, sin_r = v_fma(r * z, POLYNOMIAL(z, sin_tail), r);
    vreal cos_r = v_fma(z, POLYNOMIAL(z, cos_tail), K(1));
    vreal half_turns = v_from_bits(count << (REAL_BITS - 2));
    return v_flipsign(v_select(quadrant_is_even(count), sin_r, cos_r), half_turns);
}

ZT_INLINE vreal sin_value(vreal x) {
    quadrant q = quadrant_of(x);
    return v_flipsign(sine(q.count, q.r.hi), x);
}

ZT_INLINE vreal cos_value(vreal x) {
    quadrant q = quadrant_of(x);
    return sine(q.count + 1, q.r.hi);
}

ZT_INLINE vreal sin_grad(vreal dout, vreal x) {
    return dout * cos_value(x);
}

ZT_INLINE vreal cos_grad(vreal dout, vreal x) {
    return -dout * sin_value(x);
}

/* With the polynomial w = 1 - r cot r, tan r = r + r w / (1 - w) in the even quadrants and
 * -cot r = -1 / r + w / r in the odd ones: one division either way. Within 1.8 ULP. */
ZT_INLINE vreal tan_value(vreal x) {
    quadrant q = quadrant_of(x);
    vmask even = quadrant_is_even(q.count);
    vreal r = q.r.hi, z = r * r, w = z * POLYNOMIAL(z, cot_tail);
    vreal quotient = v_select(even, w, K(-1)) / v_select(even, 1 - w, r);
    vreal lead = v_select(even, r, quotient);
    vreal excess = v_select(even, quotient, v_fma(quotient, r, K(1)) - w);
    vreal tangent = lead + v_fma(lead, v_fma(lead, q.r.lo, excess), q.r.lo);
    return v_flipsign(tangent, x);
}

ZT_INLINE vreal tan_grad(vreal dout, vreal x) {
    vreal cosine = cos_value(x);
    return dout / (cosine * cosine);
}

/* count pi / 2 + u + u z tail, for a count of 0, 1 or 2. Splitting pi / 2 at 3 / 2 makes the sum of
 * the leading terms exact wherever it is below 1. */
ZT_INLINE vreal angle_from_series(vreal count, vreal u, vreal z, vreal tail) {
    return v_fma(count, K(1.5), u) + v_fma(u * z, tail, count * K(RIGHT_ANGLE_REST));
}

/* The series of asin |x| up to 1/2, and beyond it that of acos |x| = 2 asin sqrt((1 - |x|) / 2). */
typedef struct arc {
    vmask is_sine;
    vreal u, z, tail;
} arc;

ZT_INLINE arc arc_of(vreal x) {
    vreal size = v_abs(x), gap = 1 - size;
    vmask is_sine = v_le(size, K(0.5));
    vreal z = v_select(is_sine, x * x, gap * K(0.5));
    arc a = {is_sine, v_select(is_sine, size, v_sqrt(gap + gap)), z,
             POLYNOMIAL_SPLIT(z, asin_tail)};
    return a;
}

/* Within 1.3 ULP. */
ZT_INLINE vreal asin_value(vreal x) {
    arc a = arc_of(x);
    vreal count = v_select(a.is_sine, K(0), K(1)), u = v_select(a.is_sine, a.u, -a.u);
    return v_flipsign(angle_from_series(count, u, a.z, a.tail), x);
}

ZT_INLINE vreal asin_grad(vreal dout, vreal x) {
    return dout / v_sqrt(v_fma(-x, x, K(1)));
}

/* Within 1.3 ULP. */
ZT_INLINE vreal acos_value(vreal x) {
    arc a = arc_of(x);
    vreal count = v_select(a.is_sine, K(1), 1 - v_flipsign(K(1), x));
    return angle_from_series(count, v_select(a.is_sine, -x, v_flipsign(a.u, x)), a.z, a.tail);
}

ZT_INLINE vreal acos_grad(vreal dout, vreal x) {
    return asin_grad(-dout, x);
}

/* count pi / 2 + atan u, for |u| <= 1. Near 1 the even and the odd terms cancel, so the largest
 * ones are summed in order. */
ZT_INLINE vreal arctangent(vreal count, vreal u) {
    enum { IN_ORDER = 4 };
    vreal z = u * u, tail = horner_split(z, atan_tail + IN_ORDER, ZT_LENGTH(atan_tail) - IN_ORDER);
    ZT_UNROLL
    for (int i = IN_ORDER - 1; i >= 0; i--)
        tail = v_fma(tail, z, K(atan_tail[i]));
    return angle_from_series(count, u, z, tail);
}

/* Within 1.6 ULP. */
ZT_INLINE vreal atan_value(vreal x) {
    vreal size = v_abs(x);
    vmask steep = v_gt(size, K(1));
    return v_flipsign(arctangent(v_select(steep, K(1), K(0)), v_select(steep, -1 / size, size)), x);
}

ZT_INLINE vreal atan_grad(vreal dout, vreal x) {
    vreal sum = v_fma(x, x, K(1)), gradient = dout / sum;
    vmask overflows = v_eq(sum, K(INFINITY));
    if (ZT_UNLIKELY(v_any(overflows)))
        gradient = v_select(overflows, over_product_far(dout, x, x), gradient);
    return gradient;
}

/* From the nearest axis. Within 1.7 ULP. */
ZT_INLINE vreal atan2_value(vreal y, vreal x) {
    vreal rise = v_abs(y), run = v_abs(x);
    vmask steep = v_gt(rise, run);
    vreal u = v_select(steep, -run, rise) / v_select(steep, rise, run);
    /* Two zeros lie on the x axis, and two infinities on a diagonal. */
    u = v_select(v_eq(rise, run), v_select(v_eq(run, K(0)), K(0), K(1)), u);
    vreal count = v_select(steep, K(1), 1 - v_flipsign(K(1), x));
    return v_flipsign(arctangent(count, v_flipsign(u, x)), y);
}

/* The limit at infinity is 0. The origin has no limit, and gets 0 as other kinks do. */
ZT_NOINLINE vreal atan2_grad_far(vreal dout, vreal y, vreal x) {
    vscaled sum = squared_norm_scaled(x, y);
    vmask flat = v_eq(sum.m, K(0)) | v_eq(sum.m, K(INFINITY));
    return v_select(flat, K(0), times_scaled_ratio(dout, x, sum));
}

ZT_INLINE vreal atan2_grad_0(vreal dout, vreal y, vreal x) {
    vreal sum = squared_norm(x, y), slope = x / sum, gradient = dout * slope;
    vmask in_range = squared_norm_is_in_range(sum) & ratio_is_in_range(slope, x);
    if (ZT_UNLIKELY(!v_all(in_range)))
        gradient = v_select(in_range, gradient, atan2_grad_far(dout, y, x));
    return gradient;
}

ZT_INLINE vreal atan2_grad_1(vreal dout, vreal y, vreal x) {
    return atan2_grad_0(-dout, x, y);
}

ZT_SINGULAR(asin)
ZT_SINGULAR(acos)
