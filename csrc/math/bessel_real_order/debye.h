/* Debye's uniform expansion (DLMF 10.41.3, 10.41.4), for a large radius R = hypot(v, x).
 *
 * Its terms U_k(p) / v^k, with p = v / R, are polynomials in q = p^2 over R^k. So it holds down to
 * v = 0, where it is Hankel's. With the upper signs for I, and the series' logarithm expanded:
 *
 *   log f = +-(R - v asinh(v/x)) + constant + G,    G = -log(R) / 2 + sum of Q_k(q) / (+-R)^k
 */
#pragma once

#include "math/bessel_real_order/terms.h"

/* The sum in G, and G's derivatives in r = log R and in q. */
typedef struct debye_sums {
    vreal value, r, rr, q, rq, qq;
} debye_sums;

/* t is +-1 / R. */
ZT_INLINE debye_sums sum_debye(vreal t, vreal q) {
    debye_sums g = {K(0), K(0), K(0), K(0), K(0), K(0)};
    for (int k = DEBYE_TERMS; k > 0; k--) {
        const real *row = debye_polynomials + (k - 1) * (k + 2) / 2;
        vreal value = K(row[k]), slope = K(0), half_curvature = K(0);
        for (int i = k - 1; i >= 0; i--) {
            half_curvature = v_fma(half_curvature, q, slope);
            slope = v_fma(slope, q, value);
            value = v_fma(value, q, K(row[i]));
        }
        g.value = v_fma(g.value, t, value);
        g.r = v_fma(g.r, t, K(-k) * value);
        g.rr = v_fma(g.rr, t, K(k * k) * value);
        g.q = v_fma(g.q, t, slope);
        g.rq = v_fma(g.rq, t, K(-k) * slope);
        g.qq = v_fma(g.qq, t, half_curvature);
    }
    debye_sums sums = {g.value * t, v_fma(g.r, t, K(-0.5)), g.rr * t, g.q * t,
                       g.rq * t,    g.qq * (t + t)};
    return sums;
}

/* For finite v >= 0 and x > 0. An absolute error in the exponent is a relative one in f, so that is
 * found in pairs. Scaling leaves R - x = v s, with s = v / (R + x) and asinh(v/x) = 2 atanh s. */
ZT_INLINE bessel_terms debye(bessel_kind kind, bool is_scaled, vreal v, vreal x) {
    /* The sides a and b are v and x in a unit in which their squares are finite. */
    vreal shift = v_select(v_gt(v_max(v, x), K(0x1p400)), K(600), K(0)), shrink = v_pow2(-shift);
    vreal a = v * shrink, b = x * shrink, sign = K(kind == BESSEL_I ? 1 : -1);
    vpair radius = pair_sqrt(pair_add(two_product(a, a), two_product(b, b)));
    vpair s = pair_div(pair_of(a), pair_add_real(radius, b)), reach = pair_add_real(radius, a);
    vpair steep = pair_add(log_pair_normal(reach.hi, shift), pair_negate(log_pair(x)));
    steep.lo += reach.lo / reach.hi;
    vpair angle = pair_select(v_lt(s.hi, K(0.17)), twice_atanh_pair(s.hi, s.lo), steep);
    vpair lead = pair_add(is_scaled ? pair_mul_real(s, a) : radius, pair_mul_real(angle, -a));
    lead = pair_normalize(lead);

    vreal inverse = 1 / radius.hi, w = inverse * shrink, p = a * inverse, c = b * inverse;
    vreal q = p * p, cc = c * c, grow = sign * v_pow2(shift);
    debye_sums g = sum_debye(sign * w, q);
    /* G_v = h p / R and G_x = j c / R. */
    vreal h = g.r + 2 * cc * g.q, j = g.r - 2 * q * g.q;
    vreal h_r = g.rr + 2 * cc * g.rq, h_q = g.rq - 2 * g.q + 2 * cc * g.qq;
    vreal j_r = g.rr - 2 * q * g.rq, j_q = g.rq - 2 * g.q - 2 * q * g.qq;

    bessel_terms f;
    f.exponent = pair(lead.hi * grow, v_fma(lead.lo, grow, g.value));
    vreal constant = K(kind == BESSEL_I ? INVERSE_TWO_PI : HALF_PI);
    f.factor = pair_of(v_sqrt(constant * inverse) * v_pow2(shift * K(-0.5)));
    f.v = h * p * w - sign * pair_round(angle);
    f.vv = w * (w * ((cc - q) * h + q * (h_r + 2 * cc * h_q)) - sign);
    f.x_pole = v_fma(sign * v, v_min(pair_round(s), K(1)), cc * j);
    f.x_rest = scaled(is_scaled ? K(0) : sign, K(0));
    f.vx_pole = p * (sign + cc * w * (h_r - 2 * (h + q * h_q)));
    f.xx_pole = cc * ((q - cc) * j + cc * (j_r - 2 * q * j_q)) - sign * v * v_min(p, K(1));
    f.xx_rest = K(0);
    return f;
}
