/* The regularized incomplete gamma functions P(a, x) and Q = 1 - P (DLMF 8.2.4), their logarithms,
 * and the first and second derivatives of all four. incomplete_gamma/regions.h maps the methods.
 *
 * Worst errors found for a up to 1e8, in ULP:
 *
 *                        float64   float32
 *   values and d/dx           24       0.6
 *   d/da                      44       1.0
 *   second derivatives      1100       5.7
 */
#pragma once

#define ZT_WIDE
#define ZT_REGIMES
#define ZT_JOINT_GRADIENTS

#include "math/incomplete_gamma/logarithm.h"

ZT_NOINLINE vreal tail_regime(vreal a, vreal x) {
    return number_region(interior_shape(a), interior_point(x));
}

/* Q if `upper`, else P. `sign` turns P's derivatives into the op's. */
#define PLAIN_OP(name, upper, sign)                                               \
    ZT_INLINE vreal name##_value(vreal a, vreal x) {                              \
        return regularized_gamma(a, x, upper);                                    \
    }                                                                             \
    ZT_INLINE vreal name##_grad_0(vreal dout, vreal a, vreal x) {                 \
        gamma_tail t = tail_with_slope(a, x);                                     \
        return p_a((sign) * dout, a, x, &t);                                      \
    }                                                                             \
    ZT_INLINE vreal name##_grad_1(vreal dout, vreal a, vreal x) {                 \
        return p_x((sign) * dout, a, x, prefactor_alone(a, x));                   \
    }                                                                             \
    ZT_INLINE void name##_grads(vreal dout, vreal a, vreal x, vreal *gradients) { \
        gamma_tail t = tail_with_slope(a, x);                                     \
        gradients[0] = p_a((sign) * dout, a, x, &t);                              \
        gradients[1] = p_x((sign) * dout, a, x, t.d.value);                       \
    }                                                                             \
    ZT_INLINE vreal name##_regime(unsigned wrt, vreal a, vreal x) {               \
        return wrt == 2 ? K(0) : tail_regime(a, x);                               \
    }

#define LOG_OP(name, upper)                                                       \
    ZT_INLINE vreal name##_value(vreal a, vreal x) {                              \
        return log_regularized_gamma(a, x, upper);                                \
    }                                                                             \
    ZT_INLINE vreal name##_grad_0(vreal dout, vreal a, vreal x) {                 \
        gamma_tail t = tail_with_slope(a, x);                                     \
        return log_tail_a(dout, a, x, &t, upper);                                 \
    }                                                                             \
    ZT_INLINE vreal name##_grad_1(vreal dout, vreal a, vreal x) {                 \
        gamma_tail t = tail_alone(a, x);                                          \
        return log_tail_x(dout, a, x, &t, upper);                                 \
    }                                                                             \
    ZT_INLINE void name##_grads(vreal dout, vreal a, vreal x, vreal *gradients) { \
        gamma_tail t = tail_with_slope(a, x);                                     \
        gradients[0] = log_tail_a(dout, a, x, &t, upper);                         \
        gradients[1] = log_tail_x(dout, a, x, &t, upper);                         \
    }                                                                             \
    ZT_INLINE vreal name##_regime(unsigned wrt, vreal a, vreal x) {               \
        return tail_regime(a, x);                                                 \
    }

#define SECOND_DERIVATIVE(name, value, regime)                      \
    ZT_INLINE vreal name##_value(vreal a, vreal x) {                \
        return value;                                               \
    }                                                               \
    ZT_INLINE vreal name##_regime(unsigned wrt, vreal a, vreal x) { \
        return regime;                                              \
    }

PLAIN_OP(gammainc, false, 1)
PLAIN_OP(gammaincc, true, -1)
LOG_OP(log_gammainc, false)
LOG_OP(log_gammaincc, true)

SECOND_DERIVATIVE(_gammainc_aa, p_aa(a, x), tail_regime(a, x))
SECOND_DERIVATIVE(_gammainc_ax, p_ax(a, x), K(0))
SECOND_DERIVATIVE(_gammainc_xx, p_xx(a, x), K(0))
SECOND_DERIVATIVE(_log_gammainc_aa, log_tail_aa(a, x, false), tail_regime(a, x))
SECOND_DERIVATIVE(_log_gammainc_ax, log_tail_ax(a, x, false), tail_regime(a, x))
SECOND_DERIVATIVE(_log_gammainc_xx, log_tail_xx(a, x, false), tail_regime(a, x))
SECOND_DERIVATIVE(_log_gammaincc_aa, log_tail_aa(a, x, true), tail_regime(a, x))
SECOND_DERIVATIVE(_log_gammaincc_ax, log_tail_ax(a, x, true), tail_regime(a, x))
SECOND_DERIVATIVE(_log_gammaincc_xx, log_tail_xx(a, x, true), tail_regime(a, x))

ZT_SINGULAR(gammainc)
ZT_SINGULAR(gammaincc)
ZT_SINGULAR(log_gammainc)
ZT_SINGULAR(log_gammaincc)
