/* Temme's uniform expansion (DLMF 8.12), for large a and x near it.
 *
 * Let -a eta^2 / 2 be the prefactor's exponent, with eta of the sign of x - a. Then Q is a Gaussian
 * integral of f(eta) = eta / (x/a - 1). Integrating f's Taylor series by parts gives
 *
 *   Q / D or P / D = Gamma*(a) sqrt(a) M(|eta| sqrt(a)) +- sum beta_n eta^n,
 *   beta_(n-1) = f_n + (n + 1) beta_(n+1) / a,        Gamma*(a) = 1 + beta_1 / a,
 *
 * where M is the normal distribution's Mills ratio. This form of Gil, Segura and Temme's needs one
 * row of coefficients instead of a table. The series' radius is 3.54, and here |eta| < 0.79. */
#pragma once

#include "math/incomplete_gamma/prefactor.h"
#include "math/incomplete_gamma/ratio.h"
#include "math/mills_ratio.h"

/* At fixed x, eta' = -1 / (a f). The series for f has no 0 / 0 at x = a. */
ZT_INLINE jet uniform_eta(vreal w, vreal exponent, vreal sign) {
    vreal eta = sign * v_sqrt(v_abs(2 * exponent * w));
    jet f = JET_POLYNOMIAL(jet_of(eta, K(1), K(0)), temme_series);
    vreal inverse = 1 / f.value, slope = -w * inverse;
    return jet_of(eta, slope, -slope * v_fma(slope * inverse, f.slope, w));
}

ZT_INLINE gamma_ratio uniform_ratio(vreal a, vreal x, vmask upper, vreal exponent) {
    vreal sign = v_select(upper, K(1), K(-1)), sqrt_a = v_sqrt(a);
    jet w = jet_reciprocal_of(a), eta = uniform_eta(w.value, exponent, sign);

    int last = ZT_LENGTH(temme_series) - 1;
    jet beta = jet_constant(v_splat(temme_series[last])), sum = beta;
    jet previous = jet_constant(K(0));
    ZT_UNROLL
    for (int n = last - 1; n >= 1; n--) {
        jet next = jet_fma_real(previous, jet_mul_real(w, K(n + 1)), v_splat(temme_series[n]));
        previous = beta;
        beta = next;
        sum = jet_fma(sum, eta, beta);
    }

    vreal root_slope = K(0.5) * sqrt_a * w.value;
    jet root = jet_of(sqrt_a, root_slope, K(-0.5) * root_slope * w.value);
    jet mills = mills_ratio(jet_mul(jet_mul_real(eta, sign), root));
    jet gamma_star = jet_fma_real(previous, w, K(1));
    log_jet r = jet_log(jet_fma(jet_mul(gamma_star, root), mills, jet_mul_real(sum, sign)));
    r = log_jet_select(upper, log_jet_div(r, log_jet_of(a, w.value, w.slope)), r);
    return central_ratio(a, x, upper, r);
}
