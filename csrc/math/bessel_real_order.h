/* The modified Bessel functions I_v(x) and K_v(x) of any real order v >= 0: plain, scaled by e^-x
 * and e^x, and as logarithms, with their first and second derivatives in both arguments.
 * bessel_real_order/terms.h maps the methods.
 *
 * Worst errors found in float64, in ULP. Float32's are rounded from float64 lanes, and under 1.
 *
 *                            I      K
 *   values                  12     10
 *   d/dx                   160     30     ive's is a difference; 12 for the other two
 *   d/dv                  1200     40
 *   second derivatives   26000   5000
 */
#pragma once

#define ZT_WIDE
#define ZT_REGIMES
#define ZT_JOINT_GRADIENTS

#include "math/bessel_real_order/results.h"

#define BESSEL_OP(name, kind, form)                                                        \
    ZT_INLINE vreal name##_value(vreal v, vreal x) {                                       \
        return bessel_value(kind, form, v, x);                                             \
    }                                                                                      \
    ZT_INLINE vreal name##_grad_0(vreal dout, vreal v, vreal x) {                          \
        return bessel_gradient(kind, form, 0, dout, v, x);                                 \
    }                                                                                      \
    ZT_INLINE vreal name##_grad_1(vreal dout, vreal v, vreal x) {                          \
        return bessel_gradient(kind, form, 1, dout, v, x);                                 \
    }                                                                                      \
    ZT_INLINE void name##_grads(vreal dout, vreal v, vreal x, vreal *gradients) {          \
        bessel_gradients(kind, form, 3, dout, v, x, gradients);                            \
    }                                                                                      \
    ZT_INLINE vreal name##_regime(unsigned wrt, vreal v, vreal x) {                        \
        return bessel_regime(kind, v, x);                                                  \
    }                                                                                      \
    ZT_INLINE vreal _##name##_hessian_value(vreal v, vreal x, double row, double column) { \
        return bessel_hessian(kind, form, v, x, entry_at(row, column, 2));                 \
    }                                                                                      \
    ZT_INLINE vreal _##name##_hessian_regime(unsigned wrt, vreal v, vreal x, double row,   \
                                             double column) {                              \
        return bessel_regime(kind, v, x);                                                  \
    }                                                                                      \
    ZT_SINGULAR(name)

BESSEL_OP(iv, BESSEL_I, FORM_PLAIN)
BESSEL_OP(ive, BESSEL_I, FORM_SCALED)
BESSEL_OP(log_iv, BESSEL_I, FORM_LOG)
BESSEL_OP(kv, BESSEL_K, FORM_PLAIN)
BESSEL_OP(kve, BESSEL_K, FORM_SCALED)
BESSEL_OP(log_kv, BESSEL_K, FORM_LOG)
