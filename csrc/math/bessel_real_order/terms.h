/* What each method finds of I_v(x) or K_v(x), and which method serves where. */
#pragma once

#include "math/coefficients/bessel_real_order.h"
#include "math/jet.h"
#include "math/log.h"
#include "math/product.h"

typedef enum bessel_kind { BESSEL_I, BESSEL_K } bessel_kind;

/* The function f, and the derivatives of its logarithm. Those in x are polynomials in 1 / x, kept
 * as their coefficients since x may be tiny. The compiler drops what a caller does not read. */
typedef struct bessel_terms {
    /* f = e^exponent factor */
    vpair exponent, factor;
    vreal v, vv;
    /* x_pole / x + x_rest */
    vreal x_pole;
    vscaled x_rest;
    /* vx_pole / x */
    vreal vx_pole;
    /* xx_pole / x^2 + xx_rest */
    vreal xx_pole, xx_rest;
} bessel_terms;

ZT_INLINE bessel_terms blank_terms(void) {
    vreal o = K(0);
    bessel_terms f = {{o, o}, {o, o}, o, o, o, {o, o}, o, o, o};
    return f;
}

ZT_INLINE bessel_terms terms_select(vmask m, bessel_terms s, bessel_terms t) {
    t.exponent = pair_select(m, s.exponent, t.exponent);
    t.factor = pair_select(m, s.factor, t.factor);
    t.v = v_select(m, s.v, t.v);
    t.vv = v_select(m, s.vv, t.vv);
    t.x_pole = v_select(m, s.x_pole, t.x_pole);
    t.x_rest = product_select(m, s.x_rest, t.x_rest);
    t.vx_pole = v_select(m, s.vx_pole, t.vx_pole);
    t.xx_pole = v_select(m, s.xx_pole, t.xx_pole);
    t.xx_rest = v_select(m, s.xx_rest, t.xx_rest);
    return t;
}

/* Debye's expansion serves outside a circle. Inside it, I has its power series, and K has Temme's
 * series up to x = TEMME_END and a quadrature from there on. */
#define TEMME_END 1

ZT_INLINE vmask is_in_circle(vreal v, vreal x) {
    return v_lt(v_fma(v, v, x * x), K(DEBYE_RADIUS * DEBYE_RADIUS));
}

/* Where the slope of I in v is too small a difference of the power series' terms. */
ZT_INLINE vmask is_nearly_even(vreal v, vreal x) {
    return v_lt(v, K(0.25)) & v_gt(x, K(TEMME_END)) & is_in_circle(v, x);
}

/* Lanes with the same number do the same work, and near numbers much the same. */
ZT_NOINLINE vreal bessel_regime(bessel_kind kind, vreal v, vreal x) {
    v = v_abs(v), x = v_abs(x);
    vreal work = kind == BESSEL_K ? v_select(v_gt(x, K(TEMME_END)), 1 + v_round(v), 63 - v_round(v))
                                  : v_select(is_nearly_even(v, x), K(63),
                                             1 + 3 * v_floor(x * K(0.5)) + v_floor(v * K(1.0 / 9)));
    return v_select(is_in_circle(v, x), work, K(0));
}

/* log(x / 2) */
ZT_INLINE vpair log_half(vreal x) {
    return pair_normalize(pair_add(log_pair(x), pair_negate(K_PAIR(LN2))));
}

/* mu^2, whose slope is a multiple of mu. So is that of any function of it, which therefore keeps
 * its digits as mu goes to 0. */
ZT_INLINE jet square_jet(vreal mu) {
    return jet_of(mu * mu, mu + mu, K(2));
}

/* 1 / Gamma(1 + mu) = 1 + even + mu odd for |mu| <= 1/2, in which both parts are even in mu. */
typedef struct rgamma_parts {
    jet even, odd;
} rgamma_parts;

ZT_INLINE rgamma_parts split_rgamma(vreal mu) {
    jet square = square_jet(mu);
    rgamma_parts parts = {jet_mul(square, JET_POLYNOMIAL(square, rgamma_even_series)),
                          JET_POLYNOMIAL(square, rgamma_odd_series)};
    return parts;
}
