/* Student's t distribution: its distribution function, that one's logarithm and its inverse, with
 * first and second derivatives in both operands. student/tail.h has the method.
 *
 * Worst errors found for n from 0.01 to 1e12, in ULP:
 *
 *                                            float64   float32
 *   values and d/dt                               10       0.5
 *   the quantile, over its condition number        4       0.5
 *   other first derivatives                      800       0.5
 */
#pragma once

#define ZT_WIDE

#include "math/student/distribution.h"
#include "math/student/quantile.h"

#define DISTRIBUTION_OP(name, is_log)                                                      \
    ZT_INLINE vreal name##_value(vreal n, vreal t) {                                       \
        return student_distribution_value(n, t, is_log);                                   \
    }                                                                                      \
    ZT_INLINE vreal name##_grad_0(vreal dout, vreal n, vreal t) {                          \
        return student_distribution_gradient(dout, n, t, is_log, 0);                       \
    }                                                                                      \
    ZT_INLINE vreal name##_grad_1(vreal dout, vreal n, vreal t) {                          \
        return student_distribution_gradient(dout, n, t, is_log, 1);                       \
    }                                                                                      \
    ZT_INLINE vreal _##name##_hessian_value(vreal n, vreal t, double row, double column) { \
        return student_distribution_hessian(n, t, is_log, entry_at(row, column, 2));       \
    }

DISTRIBUTION_OP(stdtr, false)
DISTRIBUTION_OP(log_stdtr, true)

ZT_INLINE vreal stdtrit_value(vreal n, vreal p) {
    return student_quantile_value(n, p);
}

ZT_INLINE vreal stdtrit_grad_0(vreal dout, vreal n, vreal p) {
    return student_quantile_derivative(dout, n, p, 1, 0);
}

ZT_INLINE vreal stdtrit_grad_1(vreal dout, vreal n, vreal p) {
    return student_quantile_derivative(dout, n, p, 0, 1);
}

ZT_INLINE vreal _stdtrit_hessian_value(vreal n, vreal p, double row, double column) {
    hessian_entry entry = entry_at(row, column, 2);
    return student_quantile_derivative(K(1), n, p, order_in(entry, 0), order_in(entry, 1));
}

ZT_SINGULAR(stdtr)
ZT_SINGULAR(log_stdtr)
ZT_SINGULAR(stdtrit)
