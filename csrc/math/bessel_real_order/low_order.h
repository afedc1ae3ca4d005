/* K_mu(x) for |mu| <= 1/2, from which a recurrence climbs to any order inside the circle.
 *
 * K is even in mu, and both methods are written so that its slope is a multiple of mu. */
#pragma once

#include "math/bessel_real_order/terms.h"
#include "math/exp_parts.h"

/* Each of these times one factor, which the method names. */
typedef struct low_order {
    /* K_mu, and -x (K_mu + dK_mu/dx), which is small beside x K for large x */
    jet k, fall;
    /* x (K_(mu+1) - K_mu) = mu k + fall, a sum that cancels for small x and negative mu */
    jet step;
} low_order;

/* The trapezoid rule for the integral of e^(-x (cosh t - 1)) cosh(mu t) over t > 0 (DLMF 10.32.9),
 * whose factor is e^x. Its error is about e^(x - pi^2 / h), and for x > 1 it has at most 20 nodes.
 */
ZT_INLINE low_order quadrature(vreal mu, vreal x) {
    vreal h = K(9.87) / (x + K(QUADRATURE_DEPTH)), angle = mu * h;
    vreal turn_cosh = POLYNOMIAL(angle * angle, cosh_series);
    vreal turn_sinh = angle * POLYNOMIAL(angle * angle, sinhc_series);
    vreal chord = h * POLYNOMIAL(h * h * K(0.25), sinhc_series), bend = chord * chord;

    jet k = jet_constant(K(0.5)), fall = jet_constant(K(0));
    vreal t = h, cosh_mu_t = turn_cosh, sinh_mu_t = turn_sinh;
    /* y = x (cosh t - 1), from its second differences. */
    vreal stride = x * bend * K(0.5), y = stride, end = K(QUADRATURE_DEPTH + 2);
    for (; v_any(v_lt(y, end)); t += h) {
        vreal weight = v_select(v_lt(y, end), exp_join(exp_split(-v_min(y, end))), K(0));
        jet node = jet_of(cosh_mu_t, t * sinh_mu_t, t * t * cosh_mu_t);
        node = jet_mul_real(node, weight);
        k = jet_add(k, node);
        fall = jet_add(fall, jet_mul_real(node, y));
        stride = v_fma(bend, x + y, stride);
        y += stride;
        vreal next = v_fma(cosh_mu_t, turn_cosh, sinh_mu_t * turn_sinh);
        sinh_mu_t = v_fma(sinh_mu_t, turn_cosh, cosh_mu_t * turn_sinh);
        cosh_mu_t = next;
    }
    low_order f;
    f.k = jet_mul_real(k, h);
    f.fall = jet_mul_real(fall, h);
    f.step = jet_fma_line(f.k, mu, K(1), f.fall);
    return f;
}

/* Temme's series (J. Comput. Phys. 19, 1975) is made of the terms p and q of the power series of
 * I_-mu and I_mu. Here it is written in s = p + q and f = (p - q) / mu, which are even in mu. With
 * sigma = mu log(2/x), the first terms are p = Gamma(1 + mu) e^sigma / 2 and its mirror image. */
typedef struct temme_start {
    jet s, f;
    /* Gamma(1 + mu) = even + mu odd, and sinc = sin(pi mu) / (pi mu). */
    jet even, odd, sinc;
} temme_start;

/* s and f are right for |sigma| <= 1. */
ZT_INLINE temme_start start_temme(vreal mu, vreal log_two_over_x) {
    rgamma_parts parts = split_rgamma(mu);
    jet square = square_jet(mu), even = jet_add_real(parts.even, K(1));
    temme_start t;
    t.sinc = jet_sub(jet_mul(even, even), jet_mul(square, jet_mul(parts.odd, parts.odd)));
    jet inverse = jet_inverse(t.sinc);
    t.even = jet_mul(even, inverse);
    t.odd = jet_mul_real(jet_mul(parts.odd, inverse), K(-1));

    jet sigma_squared = jet_mul_real(square, log_two_over_x * log_two_over_x);
    jet cosh_sigma = JET_POLYNOMIAL(sigma_squared, cosh_series);
    jet sinh_over_mu = jet_mul_real(JET_POLYNOMIAL(sigma_squared, sinhc_series), log_two_over_x);
    t.s = jet_fma(t.even, cosh_sigma, jet_mul(square, jet_mul(t.odd, sinh_over_mu)));
    t.f = jet_fma(t.even, sinh_over_mu, jet_mul(t.odd, cosh_sigma));
    return t;
}

/* The sums of s_k, f_k, k s_k and k f_k, over the `count` terms after the first. */
typedef struct temme_sums {
    jet s, f, ks, kf;
} temme_sums;

ZT_INLINE temme_sums sum_temme(vreal mu, vreal x, jet s, jet f, int count) {
    jet square = square_jet(mu), zero = jet_constant(K(0));
    temme_sums sums = {zero, zero, zero, zero};
    for (int k = 1; k <= count; k++) {
        jet divisor = jet_mul_real(jet_add_real(square, K(-k * k)), K(-4 * k));
        jet ratio = jet_mul_real(jet_inverse(divisor), x * x);
        jet next = jet_mul(jet_add(jet_mul_real(f, K(k)), s), ratio);
        s = jet_mul(jet_fma(square, f, jet_mul_real(s, K(k))), ratio);
        f = next;
        sums.s = jet_add(sums.s, s);
        sums.f = jet_add(sums.f, f);
        sums.ks = jet_add(sums.ks, jet_mul_real(s, K(k)));
        sums.kf = jet_add(sums.kf, jet_mul_real(f, K(k)));
    }
    return sums;
}

/* For x <= 1. The factor is e^-sigma in the `damped` lanes, which must include those with
 * |sigma| > 1, and else 1. It takes the large log x out of the derivatives, where it would cancel.
 */
ZT_INLINE low_order temme(vreal mu, vreal x, vreal log_two_over_x, vmask damped) {
    temme_start t = start_temme(mu, log_two_over_x);
    vreal sigma = mu * log_two_over_x;
    /* Once the damping is this large, x^2 times its square is nothing. */
    vreal e = exp_join(exp_split(v_min(-sigma, K(40))));
    jet damping = jet_of(e, -log_two_over_x * e, log_two_over_x * log_two_over_x * e);
    jet twice_p = jet_fma_line(t.odd, mu, K(1), t.even);
    jet twice_q = jet_mul(jet_fma_line(t.odd, -mu, K(-1), t.even), jet_mul(damping, damping));
    jet s = jet_mul_real(jet_add(twice_p, twice_q), K(0.5));
    jet f = jet_mul(jet_sub(twice_p, twice_q), jet_mul_real(jet_reciprocal_of(mu), K(0.5)));
    f = jet_select(v_gt(v_abs(sigma), K(1)), f, jet_mul(t.f, damping));
    s = jet_select(damped, s, t.s);
    f = jet_select(damped, f, t.f);

    temme_sums sums = sum_temme(mu, x, s, f, TEMME_TERMS);
    low_order k;
    k.k = jet_add(f, sums.f);
    jet rest = jet_sub(jet_sub(sums.s, jet_add(sums.kf, sums.kf)), jet_mul_real(k.k, x));
    k.fall = jet_add(s, rest);
    k.step = jet_add(twice_p, jet_fma_line(sums.f, mu, K(1), rest));
    return k;
}
