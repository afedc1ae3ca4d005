/* The gamma function, its reciprocal and its sign, with two derivatives of the first two.
 *
 * All come from the factorial F = Gamma(1 + |x|), and a factor d that holds the nearest pole:
 *
 *   x >= 0    Gamma(x) = F / d          d = x
 *   x < 0     Gamma(x) = 1 / (F d)      d = sin(pi x) / pi        (DLMF 5.5.3)
 *
 * So the reciprocal's derivatives divide by nothing that vanishes at the poles.
 *
 * Worst errors found in float64, in ULP: 3.5 in the values, 3.8 in the first derivatives and 5 in
 * the second. A derivative that crosses zero is measured against its largest term. */
#pragma once

#define ZT_WIDE
#include "math/coefficients/complete_gamma.h"
#include "math/digamma.h"
#include "math/exp_parts.h"
#include "math/hurwitz.h"
#include "math/product.h"

/* The greatest whole number whose factorial is a float64. */
#define LAST_EXACT_FACTORIAL 22

ZT_NOINLINE vreal exact_factorial(vreal n) {
    vreal product = K(1);
    for (int k = 2; k <= LAST_EXACT_FACTORIAL; k++)
        product *= v_select(v_ge(n, K(k)), K(k), K(1));
    return product;
}

/* For 0 <= a <= FACTORIAL_END, by Burnside's form of Stirling's formula, sqrt(2 pi) (b/e)^b with
 * b = a + 1/2. Its remainder is small and smooth down to a = 0, so one method serves. */
ZT_INLINE vscaled real_factorial(vreal a) {
    vpair b = two_sum(a, K(0.5)), log_b = log_pair_normal(b.hi, K(0));
    vfraction remainder = rational_parts(b.hi * b.hi, &burnside_remainder);
    vpair constant =
        fast_two_sum(K(LOG_SQRT_TWO_PI_HI), remainder.above / (remainder.below * b.hi));
    constant.lo += v_fma(b.lo, log_b.hi, K(LOG_SQRT_TWO_PI_LO));
    vpair exponent = pair_add(pair_mul_real(log_b, b.hi), pair_add_real(constant, -b.hi));
    exp_parts e = exp_split_pair(exponent);
    vscaled factorial = scaled(1 + exp_growth(e), e.k);

    vmask is_exact = v_eq(a, v_round(v_min(a, K(LAST_EXACT_FACTORIAL))));
    if (ZT_UNLIKELY(v_any(is_exact)))
        factorial = product_select(is_exact, scaled(exact_factorial(a), K(0)), factorial);
    return factorial;
}

/* 1 or -1, for a whole n. */
ZT_INLINE vreal alternating_sign(vreal n) {
    return v_fma(v_fma(v_floor(n * K(0.5)), K(-2), n), K(-2), K(1));
}

/* Gamma(x) = above 2^e / (below d). For x < 0, `below` takes the sign that d has from round(x). */
typedef struct gamma_factors {
    vmask reflects;
    /* |x|, or 2^53 if that is less, and x - round(x). */
    vreal size, offset;
    vreal above, below, e, d;
} gamma_factors;

ZT_INLINE gamma_factors factor_gamma(vreal x) {
    vreal size = v_min(K(0x1p53), v_abs(x)), n = v_round(x), r = x - n;
    vscaled f = real_factorial(v_min(K(FACTORIAL_END), size));
    gamma_factors g = {v_lt(x, K(0)), size, r, f.m, K(1), f.e, v_min(K(FACTORIAL_END), x)};
    if (v_any(g.reflects)) {
        g.above = v_select(g.reflects, K(1), f.m);
        g.below = v_select(g.reflects, f.m * alternating_sign(n), K(1));
        g.e = v_select(g.reflects, -f.e, f.e);
        g.d = v_select(g.reflects, v_fma(r * r * r, POLYNOMIAL(r * r, sinpi_over_pi_tail), r), g.d);
    }
    return g;
}

/* y, but NaN at the negative integers, where Gamma has no one limit. */
ZT_INLINE vreal except_at_poles(vreal y, vreal x) {
    return v_select(v_lt(x, K(0)) & v_eq(x, v_round(x)), K(NAN), y);
}

/* 1 / (d Gamma(x)), which is finite and not 0. */
ZT_INLINE vscaled rgamma_without_root(const gamma_factors *g) {
    return scaled(g->below / g->above, -g->e);
}

/* The derivative of d. */
ZT_INLINE vreal root_slope(const gamma_factors *g) {
    vreal r = g->offset, z = r * r, roots = v_fma(-2 * r, 2 * r, K(1));
    return v_select(g->reflects, v_fma(roots * z, POLYNOMIAL(z, cospi_without_roots), roots), K(1));
}

/* -d digamma(x), which is 1 at the poles. */
ZT_INLINE vreal pole_free_digamma(const gamma_factors *g) {
    vreal x = v_max(K(DIGAMMA_TINY), g->size);
    vreal psi = digamma_positive(pair_select(g->reflects, two_sum(K(1), g->size), pair_of(x)));
    return v_select(g->reflects, v_fma(-g->d, psi, root_slope(g)), -x * psi);
}

/* Exact at the whole numbers up to 22. */
ZT_INLINE vreal gamma_value(vreal x) {
    gamma_factors g = factor_gamma(x);
    return except_at_poles(v_scale(g.above / (g.below * g.d), g.e), x);
}

ZT_INLINE vreal gamma_grad(vreal dout, vreal x) {
    gamma_factors g = factor_gamma(x);
    vscaled residue = scaled(-pole_free_digamma(&g) * g.above, g.e);
    return except_at_poles(
        product_round(product_over(product_over(residue, g.below * g.d), g.d), dout), x);
}

ZT_INLINE vreal rgamma_value(vreal x) {
    gamma_factors g = factor_gamma(x);
    vreal value = v_scale(g.below * g.d / g.above, -g.e);
    return v_select(g.reflects, value + 0, value);
}

ZT_INLINE vreal rgamma_grad(vreal dout, vreal x) {
    gamma_factors g = factor_gamma(x);
    return product_round(product_times(rgamma_without_root(&g), pole_free_digamma(&g)), dout);
}

ZT_INLINE vreal gammasgn_value(vreal x) {
    vreal sign = v_select(v_lt(x, K(0)), alternating_sign(v_floor(x)), v_copysign(K(1), x));
    return except_at_poles(v_select(v_isnan(x), x, sign), x);
}

ZT_INLINE vreal gammasgn_grad(vreal dout, vreal x) {
    return K(0);
}

/* The second derivative of Gamma(x), or of its reciprocal. With A = digamma(1 + |x|) and B the
 * trigamma function there, negated for x < 0, they are
 *
 *   Gamma(x) ((d' - d A)^2 + 1 + d^2 B) / d^2
 *   (d'' - 2 d' A + d (A^2 - B)) / (d Gamma(x)),   where d'' is 0 or -pi^2 d
 */
ZT_NOINLINE vreal gamma_curvature(vreal x, bool of_reciprocal) {
    gamma_factors g = factor_gamma(x);
    vreal a = digamma_positive(two_sum(K(1), g.size)), b = polygamma_plain(1 + g.size, 1);
    vreal d = g.d, slope = root_slope(&g);
    if (of_reciprocal) {
        vreal rest = v_fma(a, a, v_select(g.reflects, b - K(PI_SQUARED), -b));
        return product_round(rgamma_without_root(&g), v_fma(d, rest, -2 * slope * a));
    }
    vreal w = v_fma(-d, a, slope);
    vreal sum = v_fma(w, w, v_fma(d * d, v_select(g.reflects, -b, b), K(1)));
    vscaled value = product_over(scaled(sum * g.above, g.e), g.below * d);
    return except_at_poles(scaled_round(product_over(product_over(value, d), d)), x);
}

ZT_INLINE vreal _gamma_xx_value(vreal x) {
    return gamma_curvature(x, false);
}

ZT_INLINE vreal _rgamma_xx_value(vreal x) {
    return gamma_curvature(x, true);
}

ZT_SINGULAR(gamma)
ZT_SINGULAR(rgamma)
