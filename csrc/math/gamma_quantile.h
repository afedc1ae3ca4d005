/* The inverses in x of the regularized incomplete gamma functions, which are the quantiles of the
 * gamma distribution, with their first and second derivatives. gamma_quantile/solve.h picks the
 * method.
 *
 * Worst errors found, in ULP. A value's is divided by its condition number, if that is above 1.
 *
 *                        float64   float32
 *   values                   8.6       0.6
 *   first derivatives        100       0.6
 *   second derivatives      4200        17
 */
#pragma once

#define ZT_WIDE
#define ZT_REGIMES
#define ZT_JOINT_GRADIENTS

#include "math/gamma_quantile/derivatives.h"
#include "math/gamma_quantile/limits.h"
#include "math/hessian.h"

/* In all of these the probability is q if `upper`, else p. */

ZT_NOINLINE vreal quantile_value(vreal a, vreal probability, bool upper) {
    gamma_target asked = target_of(a, probability, upper), t = interior_target(asked);
    gamma_quantile found = solve_quantile(t.a, t.p, t.q);
    if (v_any(found.power_law))
        found.x =
            v_select(found.power_law, scaled_round(invert_power_law(t.a, t.p, t.q).x), found.x);
    return with_quantile_limits(found.x, K(1), asked, x_limits);
}

ZT_NOINLINE void quantile_gradients(vreal dout, vreal a, vreal probability, bool upper,
                                    vreal *gradients) {
    gamma_target asked = target_of(a, probability, upper), t = interior_target(asked);
    quantile_slopes x = find_quantile_slopes(t.a, t.p, t.q);
    vreal dp = upper ? -dout : dout;
    gradients[0] = with_quantile_limits(product_round(x.a, dout), dout, asked, x_a_limits);
    gradients[1] = with_quantile_limits(product_round(x.p, dp), dp, asked, x_p_limits);
}

ZT_INLINE vreal quantile_gradient(vreal dout, vreal a, vreal probability, bool upper, int wrt) {
    vreal gradients[2];
    quantile_gradients(dout, a, probability, upper, gradients);
    return gradients[wrt];
}

ZT_NOINLINE vreal quantile_hessian(vreal a, vreal probability, bool upper, hessian_entry entry) {
    gamma_target asked = target_of(a, probability, upper), t = interior_target(asked);
    quantile_curvatures x = find_quantile_curvatures(t.a, t.p, t.q);
    if (entry.row == 1)
        return with_quantile_limits(x.pp, K(1), asked, x_pp_limits);
    if (entry.column == 1)
        return with_quantile_limits(x.ap, K(1), asked, x_ap_limits) * K(upper ? -1 : 1);
    vreal y = with_quantile_limits(x.aa, K(1), asked, x_aa_limits);
    vmask at_infinity = v_eq(asked.q, K(0)) & v_ge(a, K(0)) & v_isfinite(a);
    if (ZT_UNLIKELY(v_any(at_infinity))) {
        vreal limit = tail_with_curvature(a, K(1), true).d.curvature - 1 / a / a;
        y = v_select(at_infinity, limit, y);
    }
    return y;
}

ZT_INLINE vreal quantile_regime(vreal a, vreal probability, bool upper) {
    gamma_target t = target_of(a, probability, upper);
    return number_quantile_region(t.a, t.p, t.q);
}

#define QUANTILE_OP(name, upper)                                                                   \
    ZT_INLINE vreal name##_value(vreal a, vreal probability) {                                     \
        return quantile_value(a, probability, upper);                                              \
    }                                                                                              \
    ZT_INLINE vreal name##_grad_0(vreal dout, vreal a, vreal probability) {                        \
        return quantile_gradient(dout, a, probability, upper, 0);                                  \
    }                                                                                              \
    ZT_INLINE vreal name##_grad_1(vreal dout, vreal a, vreal probability) {                        \
        return quantile_gradient(dout, a, probability, upper, 1);                                  \
    }                                                                                              \
    ZT_INLINE void name##_grads(vreal dout, vreal a, vreal probability, vreal *gradients) {        \
        quantile_gradients(dout, a, probability, upper, gradients);                                \
    }                                                                                              \
    ZT_INLINE vreal name##_regime(unsigned wrt, vreal a, vreal probability) {                      \
        return quantile_regime(a, probability, upper);                                             \
    }                                                                                              \
    ZT_INLINE vreal _##name##_hessian_value(vreal a, vreal probability, double row,                \
                                            double column) {                                       \
        return quantile_hessian(a, probability, upper, entry_at(row, column, 2));                  \
    }                                                                                              \
    ZT_INLINE vreal _##name##_hessian_regime(unsigned wrt, vreal a, vreal probability, double row, \
                                             double column) {                                      \
        return quantile_regime(a, probability, upper);                                             \
    }                                                                                              \
    ZT_SINGULAR(name)

QUANTILE_OP(gammaincinv, false)
QUANTILE_OP(gammainccinv, true)
