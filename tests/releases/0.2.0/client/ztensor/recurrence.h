/* First-order linear recurrences, such as a discounted sum or an exponential moving average. */
#ifndef ZTENSOR_RECURRENCE_H
#define ZTENSOR_RECURRENCE_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Solves for y along `axis` of the shape that a and b broadcast to:
 *
 *   forwards    y[i] = b[i] + a[i] y[i - 1]
 *   in reverse  y[i] = b[i] + a[i + 1] y[i + 1]
 *
 * Either way a[i] links positions i - 1 and i, so a[0] is not used. A y of zero hands on zero even
 * if `a` is infinite or NaN, and so does a bool `a` that is false, whatever y is.
 *
 * The result has the operands' common dtype, or float64 for integers. The arithmetic is in double
 * precision, and `out` may have any floating dtype, or for a complex result any complex one. A
 * gradient that is NULL is not computed. */
zt_status zt_linear_recurrence_infer(const zt_view *a, const zt_view *b, int64_t axis,
                                     zt_spec *result);
zt_status zt_linear_recurrence(const zt_view *a, const zt_view *b, int64_t axis, bool reverse,
                               const zt_view *out);
zt_status zt_linear_recurrence_backward(const zt_view *dout, const zt_view *a, const zt_view *b,
                                        int64_t axis, bool reverse, const zt_view *da,
                                        const zt_view *db);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
