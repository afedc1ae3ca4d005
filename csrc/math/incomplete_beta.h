/* The regularized incomplete beta function I(x; a, b) (DLMF 8.17.2), its complement, their
 * logarithms and their inverses, with first and second derivatives in every operand.
 * incomplete_beta/regions.h maps the methods.
 *
 * Worst errors found for shapes up to 1e6, in ULP:
 *
 *                                            float64   float32
 *   values and d/dx                               16       0.5
 *   quantiles, over their condition number         4       0.5
 *   other first derivatives                     1600       0.6
 */
#pragma once

#define ZT_WIDE
#define ZT_REGIMES

#include "math/incomplete_beta/functions.h"
#include "math/incomplete_beta/quantile.h"

ZT_NOINLINE vreal beta_tail_regime(vreal a, vreal b, vreal x) {
    beta_point p = interior_beta_point(a, b, x);
    return number_beta_region(&p);
}

/* The region of a quantile is not known beforehand, but its shapes tell much of it. */
ZT_NOINLINE vreal beta_quantile_regime(vreal a, vreal b, vreal probability) {
    vreal low = v_clamp(v_exponent(v_min(a, b)), K(-2), K(7)) + 2;
    return v_select(v_ge(low, K(0)), low + low + v_select(is_large_shape(v_max(a, b)), K(1), K(0)),
                    K(0));
}

#define GRADIENT_OF(name, kind, operand, ...)                                      \
    ZT_INLINE vreal name##_grad_##operand(vreal dout, vreal a, vreal b, vreal x) { \
        return kind##_gradient(dout, a, b, x, __VA_ARGS__, operand);               \
    }

/* An op and its private row of second derivatives, from the functions whose names start with
 * `kind`. */
#define BETA_OP(name, kind, ...)                                                                  \
    ZT_INLINE vreal name##_value(vreal a, vreal b, vreal x) {                                     \
        return kind##_value(a, b, x, __VA_ARGS__);                                                \
    }                                                                                             \
    GRADIENT_OF(name, kind, 0, __VA_ARGS__)                                                       \
    GRADIENT_OF(name, kind, 1, __VA_ARGS__)                                                       \
    GRADIENT_OF(name, kind, 2, __VA_ARGS__)                                                       \
    ZT_INLINE vreal name##_regime(unsigned wrt, vreal a, vreal b, vreal x) {                      \
        return kind##_regime(a, b, x);                                                            \
    }                                                                                             \
    ZT_INLINE vreal _##name##_hessian_value(vreal a, vreal b, vreal x, double row,                \
                                            double column) {                                      \
        return kind##_hessian(a, b, x, __VA_ARGS__, entry_at(row, column, 3));                    \
    }                                                                                             \
    ZT_INLINE vreal _##name##_hessian_regime(unsigned wrt, vreal a, vreal b, vreal x, double row, \
                                             double column) {                                     \
        return kind##_regime(a, b, x);                                                            \
    }                                                                                             \
    ZT_SINGULAR(name)

BETA_OP(betainc, beta_tail, false, false)
BETA_OP(betaincc, beta_tail, true, false)
BETA_OP(log_betainc, beta_tail, false, true)
BETA_OP(log_betaincc, beta_tail, true, true)
BETA_OP(betaincinv, beta_quantile, false)
BETA_OP(betainccinv, beta_quantile, true)
