/* T, the probability that Student's t with n degrees of freedom exceeds a given t >= 0.
 *
 * With a = n/2, x = 1 / (1 + t^2/n) and s = -log x, it is I(x; a, 1/2) / 2, and so an integral of
 * e^(-m u) u^(-1/2) H(u) over u > s, where m = a - 1/4 and H(u) = (sinh(u/2) / (u/2))^(-1/2).
 * Integrating H's Taylor series by parts, as in DiDonato and Morris's expansion for a large a,
 * gives
 *
 *   2 T e^(m s) = erfcx(z) + z / (m G sqrt(pi)) sum b_k s^(k - 1),      z^2 = m s,
 *   b_k = H_k + (k + 1/2) b_(k+1) / m,                                  G = 1 + b_1 / (2m).
 *
 * That serves from n = 20 while t^2/n is small. Elsewhere a is first raised by 10 (DLMF 8.17.20),
 * which adds ten positive terms and damps the expansion's error by x^10.
 *
 * The general incomplete beta would do for the value. But its derivatives in a and x cancel to a
 * part in n, whereas here every quantity is smooth in 1/n. */
#pragma once

#include "math/log.h"
#include "math/log1p_remainder.h"
#include "math/mills_ratio.h"
#include "math/prefactor.h"
#include "math/product.h"

#define STUDENT_SHIFT 10

/* In its jets and slopes, the k-th derivative in n comes times n^k, which keeps it in range. */
typedef struct student_tail {
    vreal n, t;
    /* sqrt(n + t^2) */
    vreal radius;
    /* x^a = power e^beyond, where beyond is 0 unless log x^a < LEAST_EXPONENT, and the derivatives
     * of that logarithm. */
    vscaled power;
    vreal beyond, slope, curvature;
    /* T / x^a */
    log_jet ratio;
    /* The density times radius / x^a, and the slope of the density's logarithm over x^a. */
    vreal height, height_slope;
} student_tail;

/* log(1 + t^2/n), and t^2/n in `w`, held below 2^122. */
ZT_INLINE vpair log1p_square(vreal t, vreal n, vreal *w) {
    vreal e = v_max(2 * v_exponent(t) - v_exponent(n), K(-2200)), held = v_min(e, K(120));
    vreal m = v_mantissa(t);
    vpair ratio = pair_scale(pair_div(two_product(m, m), pair_of(v_mantissa(n))), held);
    vreal k = log_reduce_normal(1 + ratio.hi).e, unit = v_pow2(-k);
    vpair f = pair_add(pair(ratio.hi * unit, ratio.lo * unit), two_sum(unit, K(-1)));
    f = two_sum(f.hi, f.lo);
    vpair s = pair_div(f, pair_add_real(f, K(2)));
    *w = pair_round(ratio);
    return pair_normalize(
        pair_add_smaller(pair_mul_real(K_PAIR(LN2), k + (e - held)), twice_atanh_pair(s.hi, s.lo)));
}

/* 2 T e^(m s), with G in `norm`. */
ZT_INLINE jet student_expansion(jet z, jet s, jet over_m, jet *norm) {
    int last = 2 * (ZT_LENGTH(student_series) - 1);
    jet b = jet_constant(v_splat(student_series[last / 2])), sum = b;
    ZT_UNROLL
    for (int k = last - 1; k >= 1; k--) {
        jet step = jet_mul_real(over_m, K(k + 0.5));
        b = k % 2 ? jet_mul(b, step) : jet_fma_real(b, step, v_splat(student_series[k / 2]));
        sum = jet_fma(sum, s, b);
    }
    *norm = jet_fma_real(b, jet_mul_real(over_m, K(0.5)), K(1));
    jet factor = jet_div(jet_mul_real(jet_mul(z, over_m), K(TWO_OVER_SQRT_PI / 2)), *norm);
    return jet_fma(factor, sum, erfcx_jet(z));
}

/* The terms of the shift over the first, and in `product` the eleventh's coefficient. */
ZT_INLINE jet shift_terms(vreal a, jet x, jet *product) {
    jet sum = jet_constant(K(0));
    *product = jet_constant(K(1));
    for (int k = STUDENT_SHIFT - 1; k >= 0; k--) {
        jet inverse = jet_inverse(jet_of(a + K(k + 1), a, K(0)));
        jet ratio = jet_add_real(jet_mul_real(inverse, K(-0.5)), K(1));
        sum = jet_fma_real(jet_mul(ratio, x), sum, K(1));
        *product = jet_mul(*product, ratio);
    }
    return sum;
}

ZT_INLINE vmask is_student_shifted(vreal n, vreal w) {
    return v_lt(n, K(2 * STUDENT_SHIFT)) | v_gt(w, K(LOG1P_REMAINDER_LIMIT));
}

/* For 2^-1000 <= n <= 2^1000 and a finite t >= 0, with derivatives in n up to `order`. */
ZT_INLINE student_tail find_student_tail(vreal n, vreal t, int order) {
    vreal w, a = n * K(0.5), root = v_sqrt(n), v = 1 / n;
    vpair log = log1p_square(t, n, &w), exponent = pair_mul_real(log, -a);
    vreal x = 1 / (1 + w), y = w * x;
    vmask near = v_le(w, K(LOG1P_REMAINDER_LIMIT)), shifted = is_student_shifted(n, w);
    vreal shift = v_select(shifted, K(STUDENT_SHIFT), K(0));

    /* a s is t^2/2 times log(1 + w) / w, in which form its slope does not cancel for a small w. */
    jet s = jet_of(log.hi, -y, v_fma(y, x, y)), over_n = jet_of(v, -v, v + v);
    jet ratio = jet_of(w, -w, w + w), half = jet_mul(ratio, log1p_remainder(ratio));
    half = jet_add_real(jet_mul_real(half, K(-0.5)), K(0.5));
    half.value = v_select(v_lt(w, K(0x1p-60)), K(0.5), K(0.5) * log.hi / w);
    jet square = jet_select(near, half, jet_mul_line(s, a, a));
    vreal scale = v_select(near, t, K(1));
    jet stretch = jet_sqrt(jet_add_real(jet_mul_real(over_n, 2 * shift - K(0.5)), K(1)));
    jet z = jet_mul_real(jet_mul(jet_sqrt(square), stretch), scale);

    jet norm, over_m = jet_inverse(jet_of(a + (shift - K(0.25)), a, K(0)));
    jet rate = jet_mul_real(s, K(0.25) - shift);
    vreal damping = scaled_round(exp_scaled_pair(pair_mul_real(log, K(0.25) - shift)));
    jet twice = jet_mul(jet_compose(jet_of(damping, damping, damping), rate),
                        student_expansion(z, s, over_m, &norm));

    student_tail tail;
    tail.radius = v_min(K(REAL_MAX), v_select(v_lt(w, K(1)), root, t) / v_sqrt(v_max(x, y)));
    jet peak = jet_div(jet_mul_real(stretch, K(NORMAL_PEAK)), norm);
    if (v_any(shifted)) {
        jet product, sum = shift_terms(a, jet_of(x, x * y, -2 * x * x * y), &product);
        jet total = jet_mul_line(product, a + shift, a);
        /* The first term's coefficient is 1 / (a B(a, 1/2)). */
        jet first = jet_div(jet_mul(peak, jet_sqrt(jet_of(n, n, K(0)))), total);
        vreal sine = t / tail.radius;
        jet terms = jet_mul(jet_mul(first, sum),
                            jet_mul_real(jet_of(K(1), K(-0.5) * x, K(0.75) * x * x), sine));
        twice = jet_select(shifted, jet_add(twice, terms), twice);
        peak = jet_select(shifted, jet_mul_line(jet_div(peak, total), a, a), peak);
    }

    tail.n = n, tail.t = t;
    tail.power = prefactor_power(exponent);
    tail.beyond = v_min(exponent.hi - LEAST_EXPONENT, K(0));
    tail.ratio = jet_log(jet_mul_real(twice, K(0.5)));
    tail.height = peak.value * root;
    tail.height_slope = v_fma(y, K(0.5), peak.slope / peak.value);
    tail.slope = -square.slope * scale * scale;
    tail.curvature = -square.curvature * scale * scale;
    if (order < 1)
        tail.slope = tail.curvature = tail.height_slope = tail.ratio.slope = tail.ratio.curvature =
            K(0);
    return tail;
}

ZT_NOINLINE student_tail student_tail_alone(vreal n, vreal t) {
    return find_student_tail(n, t, 0);
}

ZT_NOINLINE student_tail student_tail_with_derivatives(vreal n, vreal t) {
    return find_student_tail(n, t, 2);
}

/* A larger n is as good as 2^1000 while |t| < 2^470. Below 2^-1000 only the derivatives in n
 * change, and as slowly as log n. */
ZT_INLINE vreal interior_freedom(vreal n) {
    return v_clamp(n, K(0x1p-1000), K(0x1p1000));
}

ZT_INLINE vscaled student_value(const student_tail *tail) {
    return product_times(tail->power, tail->ratio.value);
}

/* The density over T, times the radius: the hazard in asinh(t / sqrt(n)). */
ZT_INLINE vreal student_hazard(const student_tail *tail) {
    return tail->height / tail->ratio.value;
}

/* Minus the slope of the density's logarithm in t, times the radius. */
ZT_INLINE vreal student_decay(const student_tail *tail) {
    return (tail->n + 1) * (tail->t / tail->radius);
}

/* The decay less the hazard. Far out that cancels, but there the hazard is n t / radius over
 * 2F1(1/2, 1; a + 1; -n/t^2), whose series falls fast (DLMF 8.17.8 and 15.8.1). */
ZT_INLINE vreal student_bend(const student_tail *tail) {
    vreal a = tail->n * K(0.5), r = tail->n / tail->t / tail->t, sum = K(1);
    for (int k = 4; k >= 2; k--)
        sum = v_fma(-K(k - 0.5) * r / (a + K(k)), sum, K(1));
    vreal fall = K(0.5) * r / (a + 1) * sum;
    vreal far = tail->t / tail->radius * (1 - tail->n * fall / (1 - fall));
    return v_select(v_lt(r, (a + 1) * K(1e-4)), far, student_decay(tail) - student_hazard(tail));
}
